//! The terminal ioctls that nix does not wrap.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use nix::errno::Errno;
use nix::pty::Winsize;
use nix::sys::signal::Signal;

pub fn size(terminal: impl AsFd) -> io::Result<Winsize> {
    let mut size = Winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: TIOCGWINSZ writes one `winsize`, and `size` outlives the call.
    let status = unsafe { libc::ioctl(terminal.as_fd().as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
    check(status).map(|()| size)
}

/// If the size changes, the terminal's foreground group gets SIGWINCH.
pub fn set_size(terminal: impl AsFd, size: &Winsize) -> io::Result<()> {
    // SAFETY: TIOCSWINSZ reads one `winsize`, and `size` outlives the call.
    check(unsafe { libc::ioctl(terminal.as_fd().as_raw_fd(), libc::TIOCSWINSZ, size) })
}

/// Makes each read of a pty's master start with a status byte, which is zero before data.
pub fn enable_packets(master: impl AsFd) -> io::Result<()> {
    let on: libc::c_int = 1;
    // SAFETY: TIOCPKT reads one `int`, and `on` outlives the call.
    check(unsafe { libc::ioctl(master.as_fd().as_raw_fd(), libc::TIOCPKT, &on) })
}

/// Sends SIGINT, SIGQUIT or SIGTSTP to a pty's foreground group, as its key would.
pub fn signal_foreground(master: impl AsFd, signal: Signal) -> io::Result<()> {
    let number = signal as libc::c_ulong;
    // SAFETY: TIOCSIG takes its argument by value and touches no memory of ours.
    check(unsafe { libc::ioctl(master.as_fd().as_raw_fd(), libc::TIOCSIG, number) })
}

/// Puts a byte into the terminal's input queue. Many kernels are built to refuse this.
pub fn push_input(terminal: impl AsFd, byte: u8) -> io::Result<()> {
    // SAFETY: TIOCSTI reads one byte, and `byte` outlives the call.
    check(unsafe { libc::ioctl(terminal.as_fd().as_raw_fd(), libc::TIOCSTI, &byte) })
}

fn check(status: libc::c_int) -> io::Result<()> {
    Errno::result(status).map(drop).map_err(io::Error::from)
}
