//! The library's part in the backstop: installing its filter, and noticing the programs that its
//! `no_new_privs` would keep from working.

use core::ffi::{CStr, c_int, c_ulong};

use crate::environment::{self, Child};
use crate::helper;
use crate::session::Session;
use crate::strings::{Strings, c_str};
use crate::sys;
use crate::ticket::Ticket;

const INSTRUCTION_SIZE: usize = size_of::<libc::sock_filter>();

/// Puts a BPF program on this thread and its future descendants. Returns the listener.
pub fn install_filter(filter: &[u8], sets_no_new_privs: bool) -> sys::Result<c_int> {
    if sets_no_new_privs {
        // SAFETY: takes no pointer.
        unsafe { sys::call(libc::SYS_prctl, [libc::PR_SET_NO_NEW_PRIVS as usize, 1]) }?;
    }
    let program = libc::sock_fprog {
        len: (filter.len() / INSTRUCTION_SIZE) as u16,
        filter: filter.as_ptr().cast_mut().cast(),
    };
    let attempt = |flags: c_ulong| {
        // Before Linux 5.16 any filter would otherwise switch on slow Spectre mitigations.
        let flags =
            flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        let mode = libc::SECCOMP_SET_MODE_FILTER as usize;
        // SAFETY: the kernel copies the program, from any address.
        unsafe { sys::call(libc::SYS_seccomp, [mode, flags as usize, &raw const program as usize]) }
    };
    // That flag needs Linux 5.19.
    let listener = attempt(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| attempt(0))?;
    Ok(listener as c_int)
}

/// What a program's file would give to whoever runs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privilege {
    /// It is setuid or setgid.
    Identity,
    Capabilities,
}

pub fn privilege_of(program: &CStr) -> Option<Privilege> {
    let status = sys::status(libc::AT_FDCWD, program.as_ptr() as usize, 0).ok()?;
    if changes_identity(&status) {
        return Some(Privilege::Identity);
    }
    let args = [program.as_ptr() as usize, c"security.capability".as_ptr() as usize];
    // SAFETY: two C strings, and with a size of 0 the kernel writes nothing.
    unsafe { sys::call(libc::SYS_getxattr, args) }.ok().map(|_| Privilege::Capabilities)
}

fn changes_identity(file: &libc::stat) -> bool {
    const SETS_GROUP: u32 = libc::S_ISGID | libc::S_IXGRP;
    let sets_user = file.st_mode & libc::S_ISUID != 0 && file.st_uid != sys::user();
    let sets_group = file.st_mode & SETS_GROUP == SETS_GROUP && file.st_gid != sys::group();
    (sets_user || sets_group) && file.st_mode & libc::S_IFMT == libc::S_IFREG
}

/// A setuid program that loads the library has been started without its privileges, by a parent that
/// the library cannot enter. So the holder takes its place before its `main`. Returns if it does not.
pub fn hand_over_if_setuid(session: &Session, argv: Strings<'_>) {
    // SAFETY: the kernel gives the path as a C string on the first stack.
    let Some(path) = (unsafe { c_str(libc::getauxval(libc::AT_EXECFN) as *const _) }) else {
        return;
    };
    let file = sys::status(libc::AT_FDCWD, path.as_ptr() as usize, 0);
    if file.is_ok_and(|file| changes_identity(&file)) {
        // Without the holder, the program runs as it is.
        let _ = environment::with_guard(
            session,
            Strings::environment(),
            Child::Holder(path),
            &mut |envp| session.with_holder(&mut |holder| Err(helper::exec(holder, argv, envp))),
        );
    }
}

/// Lets the supervisor read this process's calls. That lasts across an exec, but not across a fork.
pub fn admit_tracer(ticket: &Ticket<'_>) {
    if let Some(tracer) = ticket.tracer() {
        // SAFETY: takes no pointer. If it fails, the supervisor says what it cannot read.
        let _ = unsafe { sys::call(libc::SYS_prctl, [libc::PR_SET_PTRACER as usize, tracer]) };
    }
}
