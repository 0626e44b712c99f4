//! The functions that open or create a file. One that only reads costs two comparisons.

use core::ffi::{CStr, c_char, c_int};

use libc::FILE;

use super::files::{Arguments, conclude, make_call, pad, six};
use super::redirection;
use crate::change::{CHANGING_FLAGS, CREAT_FLAGS, Call, Change, Operand, detail};
use crate::next::{Function, Lazy, name};
use crate::strings::c_str;
use crate::sys::{self, Errno, Fd};
use crate::{files, install_script, session};

const CWD: usize = libc::AT_FDCWD as usize;

/// Defines hooks from `name(parameters) => handler(arguments)`.
macro_rules! hooks {
    ($($($name:ident)|+: $parameters:tt -> $result:ty => $handler:ident $arguments:tt;)+) => {
        $($(hooks!(@one $name $parameters $result, $handler $arguments);)+)+
    };
    (@one $name:ident ($($parameter:ident),+) $result:ty, $handler:ident ($($argument:expr),*)) => {
        #[cfg_attr(preloaded, unsafe(no_mangle))]
        unsafe extern "C" fn $name($($parameter: usize),+) -> $result {
            static NEXT: Lazy = Lazy::new();
            // SAFETY: the program's own arguments.
            unsafe { $handler(NEXT.get(name!($name)), pad([$($parameter),+]), $($argument),*) }
        }
    };
}

hooks! {
    open | open64: (path, flags, mode) -> c_int => on_open([CWD, path, flags, mode, 0]);
    openat | openat64: (dir, path, flags, mode) -> c_int => on_open([dir, path, flags, mode, 0]);
    __open_2 | __open64_2: (path, flags) -> c_int => on_open([CWD, path, flags, 0, 0]);
    __openat_2 | __openat64_2: (dir, path, flags) -> c_int => on_open([dir, path, flags, 0, 0]);
    openat2: (dir, path, how, size) -> c_int => on_openat2();
    creat | creat64: (path, mode) -> c_int => on_open([CWD, path, CREAT_FLAGS as usize, mode, 0]);
    fopen | fopen64: (path, mode) -> *mut FILE => on_stream(false);
    freopen | freopen64: (path, mode, stream) -> *mut FILE => on_stream(true);
    mkstemp | mkstemp64: (template) -> c_int => on_temporary_file();
    mkostemp | mkostemp64 | mkstemps | mkstemps64: (template, more) -> c_int => on_temporary_file();
    mkostemps | mkostemps64: (template, length, flags) -> c_int => on_temporary_file();
    mkdtemp: (template) -> usize => on_temporary_folder();
}

/// `direct` are the arguments for `openat`.
#[inline(never)]
unsafe fn on_open(next: Option<Function>, given: Arguments, direct: Arguments) -> c_int {
    // SAFETY: passed on from the caller.
    let mut perform = |marked: bool| unsafe {
        match next.filter(|_| !marked) {
            Some(next) => next.call(given),
            None => make_call(libc::SYS_openat, direct, marked),
        }
    };
    if direct[2] as c_int & CHANGING_FLAGS == 0 {
        let opened = perform(false);
        if let Ok(fd) = opened
            && !install_script::may_read(Operand { dir: direct[0] as c_int, name: Some(direct[1]) })
        {
            drop(Fd(fd as c_int));
            return sys::fail(Errno(libc::EACCES));
        }
        return conclude(opened);
    }
    let can_mark = next.is_none_or(|next| next.is_libcs);
    // SAFETY: passed on from the caller.
    conclude(unsafe { open_to_change(direct, can_mark, &mut perform) })
}

#[inline(never)]
unsafe fn open_to_change(
    direct: Arguments,
    can_mark: bool,
    perform: files::Perform<'_>,
) -> sys::Result<usize> {
    let Some(mut change) = Call::OpenAt.change(six(direct)) else { return perform(false) };
    if change.first.dir == libc::AT_FDCWD && redirection::is_shell() {
        // SAFETY: a shell gives a valid path.
        match unsafe { c_str(direct[1] as *const c_char) }.and_then(redirection::verdict_on) {
            Some(false) => return Err(Errno(libc::EACCES)),
            Some(true) => change.details |= detail::JUDGED,
            None => {}
        }
    }
    files::guard(change, can_mark, perform)
}

/// glibc has this function since 2.43. Before that, only a program that looks for it can call ours.
unsafe fn on_openat2(next: Option<Function>, given: Arguments) -> c_int {
    // SAFETY: passed on from the caller.
    let mut perform = |marked: bool| unsafe {
        match next.filter(|_| !marked) {
            Some(next) => next.call(given),
            None => make_call(libc::SYS_openat2, given, marked),
        }
    };
    let mut described = given;
    // SAFETY: `struct open_how` begins with the flags.
    described[2] = unsafe { (given[2] as *const usize).as_ref() }.map_or(0, |flags| *flags);
    let can_mark = next.is_none_or(|next| next.is_libcs);
    conclude(match Call::OpenAt2.change(six(described)) {
        Some(change) => files::guard(change, can_mark, &mut perform),
        // The filter cannot read the flags, so it would report a mere read too.
        None => perform(can_mark && session::loaded().is_some_and(|it| it.ticket.backstop)),
    })
}

unsafe fn on_stream(next: Option<Function>, given: Arguments, reopens: bool) -> *mut FILE {
    let [path, mode, ..] = given;
    // SAFETY: the program's own arguments.
    unsafe {
        let mode = c_str(mode as *const c_char).unwrap_or_default();
        let flags = flags_of(mode);
        let direct = [CWD, path, flags as usize, 0o666, 0];
        let mut perform = |marked: bool| match marked {
            true => open_stream(direct, mode),
            false => next.ok_or(Errno(libc::ENOSYS))?.call_for_pointer(given),
        };
        let is_plain = mode.to_bytes().iter().all(|letter| b"rwa+bxe".contains(letter));
        let can_mark = !reopens && is_plain && next.is_some_and(|next| next.is_libcs);
        let guard = |change: Change| files::guard(change, can_mark, &mut perform);
        let result = Call::OpenAt.change(six(direct)).map(guard);
        let result = result.unwrap_or_else(|| {
            let stream = perform(false)?;
            if !install_script::may_read(Operand { dir: libc::AT_FDCWD, name: Some(path) }) {
                libc::fclose(stream as *mut FILE);
                return Err(Errno(libc::EACCES));
            }
            Ok(stream)
        });
        result.map_err(sys::fail).unwrap_or(0) as *mut FILE
    }
}

/// `fopen`, with an `open` that can carry the backstop's mark.
unsafe fn open_stream(direct: Arguments, mode: &CStr) -> sys::Result<usize> {
    // SAFETY: passed on from the caller; the stream takes the descriptor over.
    unsafe {
        let file = Fd(make_call(libc::SYS_openat, direct, true)? as c_int);
        if direct[2] as c_int & (libc::O_APPEND | libc::O_RDWR) == libc::O_APPEND {
            // As in libc: a pipe or a terminal has no end to seek.
            let _ = sys::call(libc::SYS_lseek, [file.0 as usize, 0, libc::SEEK_END as usize]);
        }
        let stream = libc::fdopen(file.0, mode.as_ptr());
        if stream.is_null() {
            return Err(sys::errno());
        }
        core::mem::forget(file);
        Ok(stream as usize)
    }
}

fn flags_of(mode: &CStr) -> c_int {
    let letters = mode.to_bytes().split(|&letter| letter == b',').next().unwrap_or_default();
    let when = |letter: u8, flag: c_int| if letters.contains(&letter) { flag } else { 0 };
    let (access, more) = match letters.first() {
        Some(b'w') => (libc::O_WRONLY, libc::O_CREAT | libc::O_TRUNC),
        Some(b'a') => (libc::O_WRONLY, libc::O_CREAT | libc::O_APPEND),
        Some(b'r') => (libc::O_RDONLY, 0),
        _ => return libc::O_RDONLY,
    };
    let access = if letters.contains(&b'+') { libc::O_RDWR } else { access };
    access | more | when(b'x', libc::O_EXCL) | when(b'e', libc::O_CLOEXEC)
}

unsafe fn on_temporary_file(next: Option<Function>, given: Arguments) -> c_int {
    // SAFETY: passed on from the caller.
    let mut create = |_| unsafe { next.ok_or(Errno(libc::ENOSYS))?.call(given) };
    // SAFETY: passed on from the caller.
    conclude(unsafe { with_template(given, detail::WRITES, &mut create) })
}

unsafe fn on_temporary_folder(next: Option<Function>, given: Arguments) -> usize {
    // SAFETY: passed on from the caller.
    let mut create = |_| unsafe { next.ok_or(Errno(libc::ENOSYS))?.call_for_pointer(given) };
    // SAFETY: passed on from the caller.
    unsafe { with_template(given, detail::FOLDER, &mut create) }.map_err(sys::fail).unwrap_or(0)
}

/// A failed try has filled the template in, so each starts from a copy of the original.
unsafe fn with_template(
    [template, ..]: Arguments,
    details: u16,
    create: files::Perform<'_>,
) -> sys::Result<usize> {
    // SAFETY: the program's own template, which it lets libc write to.
    let Some(original) = (unsafe { c_str(template as *const c_char) }) else {
        return create(false);
    };
    crate::buffer::with_joined(&[original.to_bytes()], |copy| {
        files::guard_temporary(template, details, &mut |marked| {
            // SAFETY: the copy has the template's length.
            unsafe { copy.as_ptr().copy_to(template as *mut c_char, copy.count_bytes()) };
            create(marked)
        })
    })?
}
