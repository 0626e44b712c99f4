//! The libraries among the runtime files, as bytes.

pub const BYTES: &[u8] = include_bytes!(env!("HERMES_SHIM_LIBRARY"));

/// The smallest shared object that glibc loads into a 32-bit x86 program.
pub fn empty_for_i386() -> Vec<u8> {
    const DYNAMIC: u32 = 52 + 3 * 32;
    const SYMBOLS: u32 = DYNAMIC + 5 * 8;
    const END: u32 = SYMBOLS + 16;
    let parts: [&[u32]; 7] = [
        // ELF, 32-bit, little-endian; a shared object for i386 with three program headers.
        &[0x464c_457f, 0x0001_0101, 0, 0, 3 | 3 << 16, 1, 0, 52, 0, 0, 52 | 32 << 16, 3, 0],
        &[libc::PT_LOAD, 0, 0, 0, END, END, libc::PF_R | libc::PF_W, 4096],
        &[libc::PT_DYNAMIC, DYNAMIC, DYNAMIC, DYNAMIC, 40, 40, libc::PF_R | libc::PF_W, 4],
        // Without this one the loader would make the program's stack executable.
        &[libc::PT_GNU_STACK, 0, 0, 0, 0, 0, libc::PF_R | libc::PF_W, 16],
        // DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT and DT_NULL.
        &[5, SYMBOLS, 6, SYMBOLS, 10, 1, 11, 16],
        &[0, 0],
        // The null symbol, which serves as the empty string too.
        &[0; 4],
    ];
    parts.concat().into_iter().flat_map(u32::to_le_bytes).collect()
}
