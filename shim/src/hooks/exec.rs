//! The `exec` family.

use core::ffi::{CStr, c_char, c_int};

use super::session;
use crate::arch::variadic_to_array;
use crate::buffer::{with_array, with_text};
use crate::launch::{self, Dir, Launch, Start};
use crate::program::{self, PATH_ROOM};
use crate::session::Session;
use crate::strings::{Strings, c_str, is_absolute};
use crate::sys::{self, Errno};
use crate::wire::CLEARED;
use crate::{helper, next};

/// An exec returns only when it fails.
type Failure = sys::Result<()>;

fn report(failure: Failure) -> c_int {
    failure.map_or_else(sys::fail, |()| -1)
}

/// # Safety
/// `path` is null or a C string.
unsafe fn given<'a>(path: *const c_char) -> sys::Result<&'a CStr> {
    // SAFETY: passed on from the caller.
    unsafe { c_str(path) }.ok_or(Errno(libc::EFAULT))
}

fn exec(path: &CStr, argv: Strings<'_>, envp: Strings<'_>) -> Failure {
    let session = session()?;
    let launch = Launch { path, argv, envp, dir: Dir::Current, spawns: false };
    launch::guard(session, launch, &mut |start, envp| match start {
        Start::Program { judged } => pass_on(session, judged, path, argv, envp),
        Start::Holder => hold(session, argv, envp),
    })
}

fn hold(session: &Session, argv: Strings<'_>, envp: Strings<'_>) -> Failure {
    session.with_holder(&mut |holder| pass_on(session, true, holder, argv, envp))
}

fn pass_on(
    session: &Session,
    judged: bool,
    path: &CStr,
    argv: Strings<'_>,
    envp: Strings<'_>,
) -> Failure {
    if judged && session.marks(&next::EXECVE) {
        return Err(helper::exec(path, argv, envp));
    }
    // SAFETY: a C string and two string arrays.
    unsafe { next::EXECVE.get().ok_or(Errno(libc::ENOSYS))?(path.as_ptr(), argv, envp) };
    Err(sys::errno())
}

/// Searches `PATH`, and gives a file that the kernel does not recognise to the shell.
fn exec_searching(file: &CStr, argv: Strings<'_>, envp: Strings<'_>) -> Failure {
    program::search(file.to_bytes(), &mut |path| match exec(path, argv, envp) {
        Err(Errno(libc::ENOEXEC)) => {
            let args = [c"/bin/sh", path].into_iter().chain(argv.iter().skip(1));
            with_array(args, |argv| exec(c"/bin/sh", argv, envp))?
        }
        failure => failure,
    })
}

fn exec_at(dir: c_int, name: &CStr, argv: Strings<'_>, envp: Strings<'_>, flags: c_int) -> Failure {
    let session = session()?;
    with_text(PATH_ROOM + name.count_bytes(), |path| {
        let through_descriptor = dir != libc::AT_FDCWD && !is_absolute(name.to_bytes());
        let mut is_named = false;
        if through_descriptor {
            // The descriptor may close before the holder runs, so prefer the file's name.
            is_named = path.push_path_of(dir).is_ok() && !path.as_bytes().ends_with(b" (deleted)");
            if !is_named {
                path.truncate(0);
                path.push_descriptor_path(dir)?;
            }
            path.push(if name.is_empty() { b"" } else { b"/" })?;
        }
        path.push(name.to_bytes())?;
        let launch = Launch { path: path.as_c_str(), argv, envp, dir: Dir::Current, spawns: false };
        launch::guard(session, launch, &mut |start, envp| match start {
            Start::Program { judged } => {
                // Without /proc we saw no program, so the backstop must still look.
                let mark = if judged && (is_named || !through_descriptor) { CLEARED } else { 0 };
                let name = name.as_ptr();
                let argv = argv.as_ptr();
                let envp = envp.as_ptr();
                let name = name as usize;
                let argv = argv as usize;
                let envp = envp as usize;
                let args = [dir as usize, name, argv, envp, flags as usize, mark as usize];
                // SAFETY: a C string and two string arrays.
                unsafe { sys::call(libc::SYS_execveat, args) }.map(drop)
            }
            Start::Holder => {
                if through_descriptor && !is_named {
                    sys::keep_across_exec(dir)?;
                }
                hold(session, argv, envp)
            }
        })
    })
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn execve(path: *const c_char, argv: Strings<'_>, envp: Strings<'_>) -> c_int {
    // SAFETY: the program's own argument.
    unsafe { on_execve(path, argv, envp) }
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn execv(path: *const c_char, argv: Strings<'_>) -> c_int {
    // SAFETY: the program's own argument.
    unsafe { on_execl(path, argv) }
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn execvp(file: *const c_char, argv: Strings<'_>) -> c_int {
    // SAFETY: the program's own argument.
    unsafe { on_execlp(file, argv) }
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn execvpe(file: *const c_char, argv: Strings<'_>, envp: Strings<'_>) -> c_int {
    // SAFETY: the program's own argument.
    report(unsafe { given(file) }.and_then(|file| exec_searching(file, argv, envp)))
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn fexecve(fd: c_int, argv: Strings<'_>, envp: Strings<'_>) -> c_int {
    if fd < 0 || argv.as_ptr().is_null() || envp.as_ptr().is_null() {
        return sys::fail(Errno(libc::EINVAL));
    }
    report(exec_at(fd, c"", argv, envp, libc::AT_EMPTY_PATH))
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn execveat(
    dir: c_int,
    name: *const c_char,
    argv: Strings<'_>,
    envp: Strings<'_>,
    flags: c_int,
) -> c_int {
    // SAFETY: the program's own argument.
    unsafe { on_execveat(dir, name, argv, envp, flags) }
}

variadic_to_array!(execl => on_execl);
variadic_to_array!(execlp => on_execlp);
variadic_to_array!(execle => on_execle);

// Hooks share these private functions. A call of an exported one could be interposed in turn.

pub unsafe fn on_execve(path: *const c_char, argv: Strings<'_>, envp: Strings<'_>) -> c_int {
    // SAFETY: the program's own argument.
    report(unsafe { given(path) }.and_then(|path| exec(path, argv, envp)))
}

pub unsafe fn on_execveat(
    dir: c_int,
    name: *const c_char,
    argv: Strings<'_>,
    envp: Strings<'_>,
    flags: c_int,
) -> c_int {
    // SAFETY: the program's own argument.
    report(unsafe { given(name) }.and_then(|name| exec_at(dir, name, argv, envp, flags)))
}

unsafe extern "C" fn on_execl(path: *const c_char, argv: Strings<'_>) -> c_int {
    // SAFETY: the program's own argument.
    unsafe { on_execve(path, argv, Strings::environment()) }
}

unsafe extern "C" fn on_execlp(file: *const c_char, argv: Strings<'_>) -> c_int {
    // SAFETY: the program's own argument.
    report(
        unsafe { given(file) }.and_then(|file| exec_searching(file, argv, Strings::environment())),
    )
}

unsafe extern "C" fn on_execle(path: *const c_char, argv: Strings<'_>) -> c_int {
    // SAFETY: `execle` is given the environment right after the arguments' terminator.
    unsafe {
        let envp = *argv.as_ptr().add(argv.iter().count() + 1);
        on_execve(path, argv, Strings::new(envp.cast()))
    }
}
