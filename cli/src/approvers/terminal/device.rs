//! The person's terminal.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::{self, OutputFlags, SetArg, Termios};
use nix::unistd::{getpgrp, tcgetpgrp};

use crate::base::sys::tty;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub rows: u16,
    pub columns: u16,
}

/// Dropping it restores the modes that it was found in.
pub struct Terminal {
    file: File,
    found_in: Option<Termios>,
}

impl Terminal {
    pub fn controlling() -> io::Result<Self> {
        Ok(Self { file: open("/dev/tty")?, found_in: None })
    }

    /// The terminal that `stream` leads to. It is opened anew, because making the stream itself
    /// non-blocking would affect every process that shares it.
    pub fn behind(stream: BorrowedFd<'_>) -> io::Result<Self> {
        let own = match tcgetpgrp(stream) {
            Ok(_) => open("/dev/tty"),
            Err(_) => open(format!("/proc/self/fd/{}", stream.as_raw_fd())),
        };
        // After `su` the device belongs to another user.
        let file = own.or_else(|_| stream.try_clone_to_owned().map(File::from))?;
        Ok(Self { file, found_in: None })
    }

    /// A terminal that is not the controlling one has no background.
    pub fn is_foreground(&self) -> bool {
        tcgetpgrp(&self.file).map_or(true, |group| group == getpgrp())
    }

    pub fn has_hung_up(&self) -> bool {
        self.modes().is_err()
    }

    /// A terminal that reports no size is taken for 80 by 24.
    pub fn size(&self) -> Size {
        let (rows, columns) = tty::size(&self.file).map_or((0, 0), |it| (it.ws_row, it.ws_col));
        let or = |value, default| if value == 0 { default } else { value };
        Size { rows: or(rows, 24), columns: or(columns, 80) }
    }

    pub fn modes(&self) -> io::Result<Termios> {
        Ok(termios::tcgetattr(&self.file)?)
    }

    /// Fails only after a hang-up, which the next read reports.
    pub fn set_modes(&mut self, modes: &Termios) {
        if self.found_in.is_none() {
            self.found_in = self.modes().ok();
        }
        // A terminal that has hung up has no modes.
        let _ = termios::tcsetattr(&self.file, SetArg::TCSANOW, modes);
    }

    /// Passes every byte through unchanged, both ways.
    pub fn make_raw(&mut self) {
        self.make_raw_with(|_| OutputFlags::empty());
    }

    /// Delivers each key at once and unechoed, and goes on processing output.
    pub fn read_keys(&mut self) {
        self.make_raw_with(|modes| modes.output_flags);
    }

    fn make_raw_with(&mut self, output: impl Fn(&Termios) -> OutputFlags) {
        let Ok(before) = self.modes() else { return };
        let mut raw = before.clone();
        termios::cfmakeraw(&mut raw);
        (raw.output_flags, raw.control_flags) = (output(&before), before.control_flags);
        self.set_modes(&raw);
    }

    /// In the background the modes are another job's, and stay as they are.
    pub fn restore(&mut self) {
        if let Some(modes) = self.found_in.take().filter(|_| self.is_foreground()) {
            // A terminal that has hung up has no modes.
            let _ = termios::tcsetattr(&self.file, SetArg::TCSANOW, &modes);
        }
    }

    /// Leaves the modes to whoever changed them after us.
    pub fn disown_modes(&mut self) {
        self.found_in = None;
    }

    pub fn has_input(&self) -> bool {
        is_readable(self.as_fd())
    }

    /// Whether another process is blocked reading this terminal, and so would get the next key.
    pub fn has_reader(&self) -> bool {
        has_reader(self.as_fd())
    }

    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.file).read(buffer)
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        (&self.file).write(bytes)
    }

    pub fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.write(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(error) if is_transient(&error) => {
                    wait([Some((self.as_fd(), PollFlags::POLLOUT))], None)?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl AsFd for Terminal {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.restore();
    }
}

/// Opens a terminal device, non-blocking and without making it the controlling one.
pub fn open(path: impl AsRef<Path>) -> io::Result<File> {
    let flags = libc::O_NOCTTY | libc::O_NONBLOCK;
    OpenOptions::new().read(true).write(true).custom_flags(flags).open(path)
}

/// Linux lets one process at a time read a terminal, so that an empty, non-blocking read fails
/// exactly when another read is under way.
pub fn has_reader(terminal: BorrowedFd<'_>) -> bool {
    use nix::fcntl::{FcntlArg, fcntl};
    fcntl(terminal, FcntlArg::F_GETFL).is_ok_and(|flags| flags & libc::O_NONBLOCK != 0)
        && nix::unistd::read(terminal, &mut []) == Err(Errno::EAGAIN)
}

pub fn is_readable(fd: BorrowedFd<'_>) -> bool {
    wait([Some((fd, PollFlags::POLLIN))], Some(Duration::ZERO))
        .is_ok_and(|[ready]| ready == PollFlags::POLLIN)
}

pub fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

/// Waits until one of the descriptors is ready, and returns what each is ready for.
pub fn wait<const N: usize>(
    watched: [Option<(BorrowedFd<'_>, PollFlags)>; N],
    limit: Option<Duration>,
) -> io::Result<[PollFlags; N]> {
    let mut fds: Vec<_> = watched.iter().flatten().map(|&(fd, on)| PollFd::new(fd, on)).collect();
    let timeout = limit.map(|limit| u16::try_from(limit.as_millis()).unwrap_or(u16::MAX));
    match poll(&mut fds, PollTimeout::from(timeout)) {
        Ok(_) | Err(Errno::EINTR) => {}
        Err(error) => return Err(error.into()),
    }
    let mut results = fds.iter().map(PollFd::revents);
    Ok(watched.map(|entry| entry.and_then(|_| results.next()?).unwrap_or(PollFlags::empty())))
}
