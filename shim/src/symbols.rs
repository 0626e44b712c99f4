//! Finding the next definition of a function without `dlsym`, which locks and allocates.
//!
//! So a hook can look its function up when it is first called, and a process pays nothing at its
//! start for the dozens that it never calls. The search ends at libc, so it meets only objects that
//! were loaded with the program, and those are never unloaded. Nor does the library need libdl,
//! which a build for an old glibc would load into every process.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ops::ControlFlow::{self, Break, Continue};

use libc::{Elf64_Phdr, Elf64_Sym};

use crate::strings::c_str;

const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_DEBUG: usize = 21;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const STT_FUNC: u8 = 2;
/// Marks a version that only old programs get.
const HIDDEN_VERSION: u16 = 0x8000;

/// The start of the loader's `struct link_map`, which debuggers rely on too.
#[repr(C)]
struct Object {
    base: usize,
    name: *const c_char,
    dynamic: *const [usize; 2],
    next: *const Object,
}

unsafe extern "C" {
    static _DYNAMIC: [usize; 2];
}

pub struct Found {
    pub address: *mut c_void,
    /// No other library stands between us and libc.
    pub is_libcs: bool,
}

pub fn find_next(name: &CStr) -> Option<Found> {
    let mut is_past_us = false;
    let mut found = None;
    each_object(&mut |object| {
        if !is_past_us {
            is_past_us = object.is_ours();
            return Continue(());
        }
        // SAFETY: the loader keeps the objects that it lists mapped.
        let is_libcs = unsafe { object.lookup(c"__libc_start_main") }.is_some();
        // SAFETY: the same.
        found = unsafe { object.lookup(name) }.map(|address| Found { address, is_libcs });
        if found.is_some() || is_libcs { Break(()) } else { Continue(()) }
    });
    found
}

/// Whether [`find_next`] takes no lock, and so may be called in a signal handler.
pub fn is_lock_free() -> bool {
    // SAFETY: it reads only what the loader keeps mapped.
    unsafe { first_object() }.is_some()
}

/// This library's path, as the loader was given it.
pub fn own_path() -> Option<&'static CStr> {
    let mut name = core::ptr::null();
    each_object(&mut |object| {
        if !object.is_ours() {
            return Continue(());
        }
        name = object.name;
        Break(())
    });
    // SAFETY: null, or a name that the loader keeps for good.
    unsafe { c_str(name) }
}

type Visitor<'a> = &'a mut dyn FnMut(&Object) -> ControlFlow<()>;

/// Shows `visit` the loaded objects, in the order in which the loader searches them.
fn each_object(mut visit: Visitor<'_>) {
    // SAFETY: the loader keeps its list mapped, and `visit` outlives the call that is given it.
    unsafe {
        let mut next = first_object();
        if next.is_none() {
            libc::dl_iterate_phdr(Some(visit_described), (&raw mut visit).cast());
        }
        while let Some(object) = next.filter(|object| visit(object).is_continue()) {
            next = object.next.as_ref();
        }
    }
}

unsafe extern "C" fn visit_described(
    info: *mut libc::dl_phdr_info,
    _size: usize,
    visit: *mut c_void,
) -> c_int {
    // SAFETY: the loader describes a mapped object, and `visit` comes from `each_object`.
    unsafe {
        let info = &*info;
        let headers = core::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
        let Some(dynamic) = headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC) else {
            return 0;
        };
        let object = Object {
            base: info.dlpi_addr as usize,
            name: info.dlpi_name,
            dynamic: info.dlpi_addr.wrapping_add(dynamic.p_vaddr) as *const _,
            next: core::ptr::null(),
        };
        (*visit.cast::<Visitor<'_>>())(&object).is_break().into()
    }
}

/// `None` for the rare program that gives debuggers no way to the list.
unsafe fn first_object() -> Option<&'static Object> {
    // SAFETY: the kernel and the loader say where the program's headers are mapped.
    unsafe {
        let start = libc::getauxval(libc::AT_PHDR);
        let count = libc::getauxval(libc::AT_PHNUM);
        let headers = core::slice::from_raw_parts(start as *const Elf64_Phdr, count as usize);
        let address = |kind: u32| Some(headers.iter().find(|one| one.p_type == kind)?.p_vaddr);
        let base = start.wrapping_sub(address(libc::PT_PHDR)?);
        let debug = entry(base.wrapping_add(address(libc::PT_DYNAMIC)?) as *const _, DT_DEBUG)?;
        // `struct r_debug` has a version, and then the list.
        let [_, list] = (debug as *const [usize; 2]).as_ref()?;
        (*list as *const Object).as_ref()
    }
}

unsafe fn entry(mut dynamic: *const [usize; 2], tag: usize) -> Option<usize> {
    loop {
        // SAFETY: a dynamic section ends with the tag 0.
        match unsafe { *dynamic.as_ref()? } {
            [0, _] => return None,
            [found, value] if found == tag => return Some(value),
            _ => dynamic = dynamic.wrapping_add(1),
        }
    }
}

impl Object {
    fn is_ours(&self) -> bool {
        self.dynamic == &raw const _DYNAMIC
    }

    unsafe fn table<T>(&self, tag: usize) -> Option<*const T> {
        // SAFETY: passed on from the caller.
        let value = unsafe { entry(self.dynamic, tag) }?;
        // glibc adds the base where it can write.
        Some(if value < self.base { value + self.base } else { value } as *const T)
    }

    unsafe fn lookup(&self, name: &CStr) -> Option<*mut c_void> {
        // SAFETY: the tables are those that the loader itself searches, read in the same way.
        unsafe {
            let symbols = self.table::<Elf64_Sym>(DT_SYMTAB)?;
            let names = self.table::<c_char>(DT_STRTAB)?;
            let versions = self.table::<u16>(DT_VERSYM);
            let defined_at = |index: u32| {
                let symbol = &*symbols.add(index as usize);
                let is_it = symbol.st_shndx != 0
                    && symbol.st_info & 0xf == STT_FUNC
                    && versions.is_none_or(|all| *all.add(index as usize) & HIDDEN_VERSION == 0)
                    && CStr::from_ptr(names.add(symbol.st_name as usize)) == name;
                is_it.then(|| self.base.wrapping_add(symbol.st_value as usize) as *mut c_void)
            };
            let Some(table) = self.table::<u32>(DT_GNU_HASH) else {
                return (0..*self.table::<u32>(DT_HASH)?.add(1)).find_map(defined_at);
            };
            let bucket_count = *table;
            let first_hashed = *table.add(1);
            let bloom_words = *table.add(2);
            let step = |hash: u32, &byte: &u8| hash.wrapping_mul(33).wrapping_add(byte.into());
            let hash = name.to_bytes().iter().fold(5381, step);
            let buckets = table.add(4 + 2 * bloom_words as usize);
            let mut index = *buckets.add(hash.checked_rem(bucket_count)? as usize);
            loop {
                let link = *buckets.add((bucket_count + index.checked_sub(first_hashed)?) as usize);
                if let Some(address) = (link | 1 == hash | 1).then(|| defined_at(index)).flatten() {
                    return Some(address);
                }
                index = (link & 1 == 0).then_some(index + 1)?;
            }
        }
    }
}
