//! The functions that we stand in front of: libc's, or another preloaded library's.
//!
//! They are looked up when the library loads, because `dlsym` locks and allocates.

use core::ffi::{CStr, c_int, c_long, c_void};
use core::marker::PhantomData;
use core::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

use libc::{FILE, c_char, pid_t, posix_spawn_file_actions_t, posix_spawnattr_t};

use crate::strings::Strings;
use crate::{symbols, sys};

/// A function of type `F`, once it has been found.
pub struct Next<F>(AtomicPtr<c_void>, PhantomData<F>);

impl<F: Copy> Next<F> {
    const fn unknown() -> Self {
        Self(AtomicPtr::new(core::ptr::null_mut()), PhantomData)
    }

    pub fn get(&self) -> Option<F> {
        let address = self.0.load(Relaxed);
        // SAFETY: `F` is the function pointer type of the symbol that was stored.
        (!address.is_null()).then(|| unsafe { core::mem::transmute_copy(&address) })
    }
}

/// A function that is looked up when it is first needed: its address, doubled, plus 1 if it is libc's.
pub struct Lazy(AtomicUsize);

/// A function whose arguments are all integers or pointers.
#[derive(Clone, Copy)]
pub struct Function {
    address: usize,
    pub is_libcs: bool,
}

/// An identifier as a C string.
macro_rules! name {
    ($name:ident) => {
        const {
            match CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => c"",
            }
        }
    };
}
pub(crate) use name;

impl Lazy {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    #[inline(never)]
    pub fn get(&self, name: &CStr) -> Option<Function> {
        if self.0.load(Relaxed) == 0 {
            let found = symbols::find_next(name)?;
            self.0.store((found.address as usize) << 1 | usize::from(found.is_libcs), Relaxed);
        }
        let word = self.0.load(Relaxed);
        Some(Function { address: word >> 1, is_libcs: word & 1 == 1 })
    }
}

impl Function {
    /// For a function that fails with -1.
    ///
    /// # Safety
    /// The arguments must be valid for it.
    pub unsafe fn call(self, args: [usize; 5]) -> sys::Result<usize> {
        // SAFETY: passed on from the caller.
        match unsafe { self.invoke(args) } as c_int {
            -1 => Err(sys::errno()),
            value => Ok(value as usize),
        }
    }

    /// For a function that fails with a null pointer.
    ///
    /// # Safety
    /// The arguments must be valid for it.
    pub unsafe fn call_for_pointer(self, args: [usize; 5]) -> sys::Result<usize> {
        // SAFETY: passed on from the caller.
        Some(unsafe { self.invoke(args) }).filter(|&pointer| pointer != 0).ok_or_else(sys::errno)
    }

    unsafe fn invoke(self, [a, b, c, d, e]: [usize; 5]) -> usize {
        type Variadic = unsafe extern "C" fn(usize, ...) -> usize;
        // SAFETY: on both machines such arguments travel in registers, variadic or not, and a
        // function ignores those that it does not take.
        unsafe { core::mem::transmute::<usize, Variadic>(self.address)(a, b, c, d, e) }
    }
}

/// The first argument receives a pid, or a pidfd.
pub type Spawn = unsafe extern "C" fn(
    *mut pid_t,
    *const c_char,
    *const posix_spawn_file_actions_t,
    *const posix_spawnattr_t,
    Strings<'_>,
    Strings<'_>,
) -> c_int;
type Execve = unsafe extern "C" fn(*const c_char, Strings<'_>, Strings<'_>) -> c_int;
type OnPath = unsafe extern "C" fn(*const c_char) -> c_int;
type Popen = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut FILE;
type Sigqueue = unsafe extern "C" fn(pid_t, c_int, libc::sigval) -> c_int;
type Syscall = unsafe extern "C" fn(c_long, usize, usize, usize, usize, usize, usize) -> c_long;

pub static EXECVE: Next<Execve> = Next::unknown();
pub static POSIX_SPAWN: Next<Spawn> = Next::unknown();
pub static PIDFD_SPAWN: Next<Spawn> = Next::unknown();
pub static SYSTEM: Next<OnPath> = Next::unknown();
pub static POPEN: Next<Popen> = Next::unknown();
pub static KILL: Next<unsafe extern "C" fn(pid_t, c_int) -> c_int> = Next::unknown();
pub static SIGQUEUE: Next<Sigqueue> = Next::unknown();
pub static CHROOT: Next<OnPath> = Next::unknown();
/// Never null, as assembly jumps through it, and allocators call `syscall` before we are loaded.
pub static SYSCALL: AtomicPtr<c_void> = AtomicPtr::new(bare_syscall as Syscall as *mut c_void);

pub fn find_all() {
    find(&EXECVE.0, c"execve");
    find(&POSIX_SPAWN.0, c"posix_spawn");
    find(&SYSTEM.0, c"system");
    find(&POPEN.0, c"popen");
    find(&KILL.0, c"kill");
    find(&SIGQUEUE.0, c"sigqueue");
    find(&CHROOT.0, c"chroot");
    find(&SYSCALL, c"syscall");
    // A lookup that fails allocates, and leaves its error for the program's next `dlerror`.
    if glibc_minor() >= 39 {
        find(&PIDFD_SPAWN.0, c"pidfd_spawn");
    }
}

/// The N of glibc 2.N, and 0 for another libc. Not `gnu_get_libc_version`, which musl lacks.
fn glibc_minor() -> u8 {
    const GNU_LIBC_VERSION: c_int = 2;
    let mut name = [0_u8; 16];
    // SAFETY: it writes no more than the length that it is given.
    unsafe { libc::confstr(GNU_LIBC_VERSION, name.as_mut_ptr().cast(), name.len()) };
    match name {
        [_, _, _, _, _, b' ', b'2', b'.', tens @ b'0'..=b'9', ones @ b'0'..=b'9', ..] => {
            (tens - b'0') * 10 + (ones - b'0')
        }
        _ => 0,
    }
}

fn find(slot: &AtomicPtr<c_void>, name: &CStr) {
    // SAFETY: the name is NUL-terminated.
    let address = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) };
    if !address.is_null() {
        slot.store(address, Relaxed);
    }
}

/// Calls the next `syscall`.
///
/// # Safety
/// The arguments must be valid for that call.
pub unsafe fn syscall(number: c_long, [a, b, c, d, e, f]: [usize; 6]) -> c_long {
    // SAFETY: the slot always holds such a function; the caller vouches for the arguments.
    unsafe {
        core::mem::transmute::<*mut c_void, Syscall>(SYSCALL.load(Relaxed))(
            number, a, b, c, d, e, f,
        )
    }
}

unsafe extern "C" fn bare_syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    // SAFETY: the program vouches for its own arguments.
    match unsafe { sys::call(number, [a, b, c, d, e, f]) } {
        Ok(value) => value as c_long,
        Err(error) => sys::fail(error).into(),
    }
}

/// Whether the next `execve` and `kill` are libc's own, so that making the system calls ourselves
/// takes nothing from another library.
pub fn only_libc_follows() -> bool {
    unsafe extern "C" fn holds_all(
        object: *mut libc::dl_phdr_info,
        _: usize,
        _: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes one object, and its program headers are mapped.
        let (base, segments) = unsafe {
            let object = &*object;
            (
                object.dlpi_addr,
                core::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()),
            )
        };
        let in_libc = libc::__errno_location as *mut c_void;
        let addresses = [in_libc, EXECVE.0.load(Relaxed), KILL.0.load(Relaxed)];
        let holds = |segment: &libc::Elf64_Phdr| {
            let start = base.wrapping_add(segment.p_vaddr);
            addresses.iter().all(|&address| (address as u64).wrapping_sub(start) < segment.p_memsz)
        };
        segments.iter().any(holds).into()
    }
    // SAFETY: the callback reads only what the loader hands it.
    unsafe { libc::dl_iterate_phdr(Some(holds_all), core::ptr::null_mut()) != 0 }
}
