//! The same calls, made through `syscall()`.

use core::ffi::{c_int, c_long};

use super::{exec, files, signal};
use crate::arch::dispatch_by_number;
use crate::change::{COLUMNS, Call};
use crate::strings::Strings;
use crate::{next, session};

/// Defines `syscall`, for the calls that every machine has and for these.
macro_rules! define_syscall {
    ($($more:expr),*) => {
        dispatch_by_number!(
            syscall,
            on_syscall,
            next::SYSCALL,
            [
                libc::SYS_execve, libc::SYS_execveat, libc::SYS_pivot_root, libc::SYS_chroot,
                libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo,
                libc::SYS_rt_tgsigqueueinfo, libc::SYS_pidfd_send_signal,
                libc::SYS_openat, libc::SYS_openat2, libc::SYS_truncate, libc::SYS_ftruncate,
                libc::SYS_unlinkat, files::RENAMEAT, libc::SYS_renameat2, libc::SYS_mkdirat,
                libc::SYS_symlinkat, libc::SYS_linkat, libc::SYS_fchmod, libc::SYS_fchmodat,
                $($more),*
            ]
        );
    };
}

#[cfg(target_arch = "x86_64")]
define_syscall!(
    libc::SYS_open,
    libc::SYS_creat,
    libc::SYS_unlink,
    libc::SYS_rmdir,
    libc::SYS_rename,
    libc::SYS_mkdir,
    libc::SYS_symlink,
    libc::SYS_link,
    libc::SYS_chmod
);
#[cfg(target_arch = "aarch64")]
define_syscall!();

/// None of these calls has a sixth argument.
unsafe extern "C" fn on_syscall(
    number: c_int,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
) -> c_long {
    // SAFETY: the program's own arguments, with the types that each call gives them.
    unsafe {
        let strings = |address: usize| Strings::new(address as *const _);
        match c_long::from(number) {
            libc::SYS_execve => exec::on_execve(a as *const _, strings(b), strings(c)).into(),
            libc::SYS_execveat => {
                exec::on_execveat(a as c_int, b as *const _, strings(c), strings(d), e as c_int)
                    .into()
            }
            number @ (libc::SYS_pivot_root | libc::SYS_chroot) => {
                session::note_root_change();
                next::syscall(number, [a, b, c, d, e, 0])
            }
            number if Call::from_number(COLUMNS[0], number as u32).is_some() => {
                files::on_syscall(number, [a, b, c, d, e])
            }
            number => signal::on_syscall(number, [a, b, c, d, e, 0]),
        }
    }
}
