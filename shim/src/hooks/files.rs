//! The functions that remove, rename, make or change a path, each with the system call behind it.

use core::ffi::{CStr, c_int, c_long};

use crate::change::{COLUMNS, Call};
use crate::files;
use crate::next::Lazy;
use crate::sys::{self, Errno};
use crate::wire::CLEARED;

const CWD: usize = libc::AT_FDCWD as usize;
const NO_FOLLOW: usize = libc::AT_SYMLINK_NOFOLLOW as usize;

/// The arguments of a function or a system call. Those that it does not take are ignored.
pub type Arguments = [usize; 5];

/// Defines hooks from `name(parameters) => SYS_call(arguments)`. All are integers or pointers,
/// which both machines pass alike.
macro_rules! hooks {
    ($($($name:ident)|+: $parameters:tt => $number:ident $arguments:tt;)+) => {
        $($(hooks!(@one $name $parameters $number $arguments);)+)+
    };
    (@one $name:ident ($($parameter:ident),+) $number:ident ($($argument:expr),+)) => {
        #[cfg_attr(preloaded, unsafe(no_mangle))]
        unsafe extern "C" fn $name($($parameter: usize),+) -> c_int {
            static NEXT: Lazy = Lazy::new();
            let name = $crate::next::name!($name);
            let given = pad([$($parameter),+]);
            let direct = pad([$($argument),+]);
            // SAFETY: the program's own arguments.
            unsafe { on_function(&NEXT, name, given, libc::$number, direct) }
        }
    };
}

hooks! {
    unlink: (path) => SYS_unlinkat(CWD, path, 0);
    unlinkat: (dir, path, flags) => SYS_unlinkat(dir, path, flags);
    rmdir: (path) => SYS_unlinkat(CWD, path, libc::AT_REMOVEDIR as usize);
    rename: (from, to) => SYS_renameat2(CWD, from, CWD, to, 0);
    renameat: (dir, from, to_dir, to) => SYS_renameat2(dir, from, to_dir, to, 0);
    renameat2: (dir, from, to_dir, to, flags) => SYS_renameat2(dir, from, to_dir, to, flags);
    mkdir: (path, mode) => SYS_mkdirat(CWD, path, mode);
    mkdirat: (dir, path, mode) => SYS_mkdirat(dir, path, mode);
    mkfifo: (path, mode) => SYS_mknodat(CWD, path, mode | libc::S_IFIFO as usize, 0);
    mkfifoat: (dir, path, mode) => SYS_mknodat(dir, path, mode | libc::S_IFIFO as usize, 0);
    symlink: (target, path) => SYS_symlinkat(target, CWD, path);
    symlinkat: (target, dir, path) => SYS_symlinkat(target, dir, path);
    link: (from, to) => SYS_linkat(CWD, from, CWD, to, 0);
    linkat: (dir, from, to_dir, to, flags) => SYS_linkat(dir, from, to_dir, to, flags);
    truncate | truncate64: (path, length) => SYS_truncate(path, length);
    ftruncate | ftruncate64: (fd, length) => SYS_ftruncate(fd, length);
    fallocate | fallocate64: (fd, mode, offset, length) => SYS_fallocate(fd, mode, offset, length);
    chmod: (path, mode) => SYS_fchmodat(CWD, path, mode);
    fchmod: (fd, mode) => SYS_fchmod(fd, mode);
    chown: (path, user, group) => SYS_fchownat(CWD, path, user, group, 0);
    lchown: (path, user, group) => SYS_fchownat(CWD, path, user, group, NO_FOLLOW);
    fchown: (fd, user, group) => SYS_fchown(fd, user, group);
    fchownat: (dir, path, user, group, flags) => SYS_fchownat(dir, path, user, group, flags);
    setxattr: (path, name, value, size, flags) => SYS_setxattr(path, name, value, size, flags);
    lsetxattr: (path, name, value, size, flags) => SYS_lsetxattr(path, name, value, size, flags);
    fsetxattr: (fd, name, value, size, flags) => SYS_fsetxattr(fd, name, value, size, flags);
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn fchmodat(dir: usize, path: usize, mode: usize, flags: usize) -> c_int {
    static NEXT: Lazy = Lazy::new();
    let given = [dir, path, mode, flags, 0];
    // SAFETY: the program's own arguments.
    unsafe {
        match flags as c_int {
            0 => on_function(&NEXT, c"fchmodat", given, libc::SYS_fchmodat, given),
            _ => on_composite(&NEXT, c"fchmodat", given, Call::FchmodAt2, given),
        }
    }
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn lchmod(path: usize, mode: usize) -> c_int {
    static NEXT: Lazy = Lazy::new();
    // SAFETY: the program's own arguments.
    unsafe { on_composite(&NEXT, c"lchmod", pad([path, mode]), Call::Lchown, pad([path])) }
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn remove(path: usize) -> c_int {
    static NEXT: Lazy = Lazy::new();
    let status = sys::status(libc::AT_FDCWD, path, libc::AT_SYMLINK_NOFOLLOW);
    let is_folder = status.is_ok_and(|status| status.st_mode & libc::S_IFMT == libc::S_IFDIR);
    let direct = pad([CWD, path, usize::from(is_folder) * libc::AT_REMOVEDIR as usize]);
    // SAFETY: the program's own argument.
    unsafe { on_function(&NEXT, c"remove", pad([path]), libc::SYS_unlinkat, direct) }
}

pub fn pad<const N: usize>(given: [usize; N]) -> Arguments {
    core::array::from_fn(|index| given.get(index).copied().unwrap_or(0))
}

/// Guards a function that is no more than the system call `number` with the arguments `direct`.
#[inline(never)]
unsafe fn on_function(
    next: &Lazy,
    name: &CStr,
    given: Arguments,
    number: c_long,
    direct: Arguments,
) -> c_int {
    let function = next.get(name);
    // SAFETY: passed on from the caller.
    let mut perform = |marked: bool| unsafe {
        match function.filter(|_| !marked) {
            Some(function) => function.call(given),
            None => make_call(number, direct, marked),
        }
    };
    let can_mark = function.is_none_or(|function| function.is_libcs);
    let call = Call::from_number(COLUMNS[0], number as u32);
    conclude(guard(call, direct, can_mark, &mut perform))
}

/// Guards a function that libc builds from several calls, and that does what `call` would.
unsafe fn on_composite(
    next: &Lazy,
    name: &CStr,
    given: Arguments,
    call: Call,
    like: Arguments,
) -> c_int {
    // SAFETY: passed on from the caller.
    let mut perform = |_| unsafe { next.get(name).ok_or(Errno(libc::ENOSYS))?.call(given) };
    conclude(guard(Some(call), like, false, &mut perform))
}

/// Guards a call that is made through `syscall()`.
pub unsafe fn on_syscall(number: c_long, given: Arguments) -> c_long {
    let call = Call::from_number(COLUMNS[0], number as u32);
    let mut described = given;
    if call == Some(Call::OpenAt2) {
        // SAFETY: `struct open_how` begins with the flags.
        described[2] = unsafe { (given[2] as *const usize).as_ref() }.map_or(0, |flags| *flags);
    }
    // SAFETY: the program's own arguments.
    let mut perform = |marked: bool| unsafe { make_call(number, given, marked) };
    let result = match call.and_then(|call| call.change(six(described))) {
        Some(change) => files::guard(change, true, &mut perform),
        None => perform(true),
    };
    conclude(result).into()
}

fn guard(
    call: Option<Call>,
    args: Arguments,
    can_mark: bool,
    perform: files::Perform<'_>,
) -> sys::Result<usize> {
    match call.and_then(|call| call.change(six(args))) {
        Some(change) => files::guard(change, can_mark, perform),
        None => perform(false),
    }
}

pub fn six([a, b, c, d, e]: Arguments) -> [usize; 6] {
    [a, b, c, d, e, 0]
}

pub unsafe fn make_call(
    number: c_long,
    [a, b, c, d, e]: Arguments,
    marked: bool,
) -> sys::Result<usize> {
    // As libc does: a sandbox's filter may know only the older call.
    let number = if number == libc::SYS_renameat2 && e as c_int == 0 { RENAMEAT } else { number };
    // SAFETY: passed on from the caller. None of these calls reads a sixth argument.
    unsafe { sys::call(number, [a, b, c, d, e, if marked { CLEARED as usize } else { 0 }]) }
}

pub const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

pub fn conclude(result: sys::Result<usize>) -> c_int {
    result.map_or_else(sys::fail, |value| value as c_int)
}
