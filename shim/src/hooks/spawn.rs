//! `posix_spawn`, `pidfd_spawn`, and their twins that search `PATH`.
//!
//! Before glibc 2.39 `pidfd_spawn` fails with ENOSYS, as libc's own does on an old kernel.

use core::ffi::{CStr, c_char, c_int};

use libc::{pid_t, posix_spawn_file_actions_t as FileActions, posix_spawnattr_t as Attributes};

use super::{session, spawn_actions};
use crate::buffer::with_joined;
use crate::launch::{self, Dir, Launch, Start};
use crate::strings::{Strings, base_name, c_str, is_absolute};
use crate::sys::{self, Errno};
use crate::{next, program};

struct Spawn<'a> {
    next: next::Spawn,
    pid: *mut pid_t,
    actions: *const FileActions,
    attributes: *const Attributes,
    argv: Strings<'a>,
    envp: Strings<'a>,
    dir: Dir<'a>,
}

impl Spawn<'_> {
    fn call(&self, path: &CStr, envp: Strings<'_>) -> sys::Result<()> {
        // SAFETY: the program's own arguments, with a C string and a string array of ours.
        match unsafe {
            (self.next)(self.pid, path.as_ptr(), self.actions, self.attributes, self.argv, envp)
        } {
            0 => Ok(()),
            error => Err(Errno(error)),
        }
    }

    fn guarded(&self, path: &CStr) -> sys::Result<()> {
        let launch = Launch { path, argv: self.argv, envp: self.envp, dir: self.dir, spawns: true };
        let session = session()?;
        // SAFETY: the program's own file actions.
        unsafe { spawn_actions::guard_opens(self.actions) }?;
        launch::guard(session, launch, &mut |start, envp| match start {
            Start::Program { .. } => self.call(path, envp),
            Start::Holder => session.with_holder(&mut |holder| self.call(holder, envp)),
        })
    }

    /// File actions must run only once, so the search is done before anything is spawned.
    fn searching(&self, file: &CStr) -> sys::Result<()> {
        if base_name(file.to_bytes()) != file.to_bytes() {
            return self.guarded(file);
        }
        let mut spawned = Ok(());
        program::search(file.to_bytes(), &mut |path| {
            match self.dir {
                Dir::Changed(dir) if !is_absolute(path.to_bytes()) => {
                    with_joined(&[dir.to_bytes(), b"/", path.to_bytes()], sys::check_executable)??;
                }
                _ => sys::check_executable(path)?,
            }
            spawned = self.guarded(path);
            Ok(())
        })?;
        spawned
    }
}

macro_rules! hook {
    ($name:ident => $method:ident, $next:ident) => {
        #[cfg_attr(preloaded, unsafe(no_mangle))]
        unsafe extern "C" fn $name(
            pid: *mut pid_t,
            path: *const c_char,
            actions: *const FileActions,
            attributes: *const Attributes,
            argv: Strings<'_>,
            envp: Strings<'_>,
        ) -> c_int {
            // Loading the session finds the function, if another constructor runs before ours.
            if let Err(error) = session() {
                return error.0;
            }
            let Some(next) = next::$next.get() else { return libc::ENOSYS };
            // SAFETY: the program's own arguments.
            let (path, dir) = unsafe { (c_str(path), spawn_actions::directory(actions)) };
            let spawn = Spawn { next, pid, actions, attributes, argv, envp, dir };
            path.map_or(libc::EFAULT, |path| spawn.$method(path).err().map_or(0, |error| error.0))
        }
    };
}

hook!(posix_spawn => guarded, POSIX_SPAWN);
hook!(posix_spawnp => searching, POSIX_SPAWN);
hook!(pidfd_spawn => guarded, PIDFD_SPAWN);
hook!(pidfd_spawnp => searching, PIDFD_SPAWN);
