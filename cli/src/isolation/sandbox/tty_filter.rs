//! A seccomp filter against typing into the terminal.
//!
//! With `TIOCSTI` a sandboxed program could leave a command for the user's shell to run.
//! Bubblewrap's own remedy, a new session, would cost the agent its Ctrl-C and its resizing.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};

const TIOCSTI: u32 = 0x5412;
const TIOCLINUX: u32 = 0x541c;
/// Each calling convention's `AUDIT_ARCH`, and its number for `ioctl`: x86-64, x32, i386, AArch64
/// and ARM. All are little-endian.
const IOCTL: &[(u32, u32)] = &[
    (0xc000_003e, 16),
    (0xc000_003e, 0x4000_0202),
    (0x4000_0003, 54),
    (0xc000_00b7, 29),
    (0x4000_0028, 54),
];
/// Offsets in `seccomp_data`. Of the request, the kernel looks at the lower half only.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const REQUEST: u32 = 24;

/// The filter as `bwrap --seccomp` reads it.
pub fn program() -> Vec<u8> {
    let load = |offset| instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0, offset);
    let skip =
        |value, if_equal, if_not| instruction(BPF_JMP | BPF_JEQ | BPF_K, if_equal, if_not, value);
    let answer = |action| instruction(BPF_RET | BPF_K, 0, 0, action);
    let allow = answer(libc::SECCOMP_RET_ALLOW);
    let refuse = answer(libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);
    // The number is tested first, so that the kernel can cache its answer for every other call.
    let for_convention = |&(arch, number): &(u32, u32)| {
        [
            load(ARCH),
            skip(arch, 0, 6),
            load(NUMBER),
            skip(number, 0, 4),
            load(REQUEST),
            skip(TIOCSTI, 1, 0),
            skip(TIOCLINUX, 0, 1),
            refuse,
        ]
    };
    IOCTL.iter().flat_map(for_convention).chain([allow]).flatten().collect()
}

fn instruction(code: u32, if_true: u8, if_false: u8, operand: u32) -> [u8; 8] {
    let [a, b] = (code as u16).to_ne_bytes();
    let [c, d, e, f] = operand.to_ne_bytes();
    [a, b, if_true, if_false, c, d, e, f]
}
