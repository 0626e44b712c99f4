//! The functions that we stand in front of: libc's, or another preloaded library's.
//!
//! Each is looked up when it is first needed, so that a process pays only for those that it calls.

use core::ffi::{CStr, c_int, c_long, c_void};
use core::marker::PhantomData;
use core::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

use libc::{FILE, c_char, pid_t, posix_spawn_file_actions_t, posix_spawnattr_t};

use crate::strings::Strings;
use crate::{symbols, sys};

/// A function of type `F`, by its name.
pub struct Next<F>(Lazy, &'static CStr, PhantomData<F>);

impl<F: Copy> Next<F> {
    const fn named(name: &'static CStr) -> Self {
        Self(Lazy::new(), name, PhantomData)
    }

    pub fn get(&self) -> Option<F> {
        // SAFETY: `F` is the function pointer type of the symbol of that name.
        self.0.get(self.1).map(|found| unsafe { core::mem::transmute_copy(&found.address) })
    }

    pub fn is_libcs(&self) -> bool {
        self.0.get(self.1).is_some_and(|found| found.is_libcs)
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

pub static EXECVE: Next<Execve> = Next::named(c"execve");
pub static POSIX_SPAWN: Next<Spawn> = Next::named(c"posix_spawn");
pub static PIDFD_SPAWN: Next<Spawn> = Next::named(c"pidfd_spawn");
pub static SYSTEM: Next<OnPath> = Next::named(c"system");
pub static POPEN: Next<Popen> = Next::named(c"popen");
pub static KILL: Next<unsafe extern "C" fn(pid_t, c_int) -> c_int> = Next::named(c"kill");
pub static SIGQUEUE: Next<Sigqueue> = Next::named(c"sigqueue");
pub static CHROOT: Next<OnPath> = Next::named(c"chroot");
/// Never null, as assembly jumps through it, and allocators call `syscall` before we are loaded.
pub static SYSCALL: AtomicPtr<c_void> = AtomicPtr::new(bare_syscall as Syscall as *mut c_void);

/// Assembly needs `syscall` at hand, and each forked child would fault the tables in anew for
/// `execve`. Where a search takes a lock, those for signal handlers are found now too.
pub fn find_first() {
    EXECVE.get();
    if let Some(found) = symbols::find_next(c"syscall") {
        SYSCALL.store(found.address, Relaxed);
    }
    if !symbols::is_lock_free() {
        KILL.get();
        SIGQUEUE.get();
    }
}

/// Not `gnu_get_libc_version`, which musl lacks.
pub fn is_glibc() -> bool {
    const GNU_LIBC_VERSION: c_int = 2;
    let errno = sys::errno();
    // SAFETY: with a length of 0 it writes nothing.
    let length = unsafe { libc::confstr(GNU_LIBC_VERSION, core::ptr::null_mut(), 0) };
    sys::fail(errno);
    length > 0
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
