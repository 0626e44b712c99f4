//! A terminal of ours in the place of the one that an agent gave its command.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::{self, LocalFlags, SetArg, SpecialCharacterIndices, Termios};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use rustix::termios::{tcgetwinsize, tcsetwinsize};

/// A terminal holds no more.
const LONGEST_INPUT: usize = 4096;

/// While it lives, the agent's terminal passes every byte as it is, and ours does the echoing.
pub struct Terminal {
    agents: File,
    modes: Termios,
    pub takes_input: bool,
    /// What the agent has typed, and the command has no room for yet.
    typed: Vec<u8>,
}

impl Terminal {
    /// Also returns our terminal's master and its slave.
    pub fn in_place_of(agents: &File, takes_input: bool) -> io::Result<(Self, File, OwnedFd)> {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
        unlockpt(&master)?;
        let name = ptsname(&master, Vec::new())?.to_string_lossy().into_owned();
        let slave =
            File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(name)?;
        let modes = termios::tcgetattr(agents)?;
        termios::tcsetattr(&slave, SetArg::TCSANOW, &modes)?;
        let mut raw = modes.clone();
        if takes_input {
            termios::cfmakeraw(&mut raw);
        }
        raw.output_flags.remove(termios::OutputFlags::OPOST);
        let mut terminal =
            Self { agents: agents.try_clone()?, modes, takes_input, typed: Vec::new() };
        termios::tcsetattr(agents, SetArg::TCSANOW, &raw)?;
        terminal.copy_size(&master)?;
        let master = File::from(master);
        if takes_input && is_readable(agents) {
            terminal.pass_early_input(&master, &slave)?;
        }
        Ok((terminal, master, slave.into()))
    }

    /// For what was typed before we came. The agent's terminal has echoed it already, and keeps each
    /// end of input in it as a zero byte.
    fn pass_early_input(&mut self, mut master: &File, slave: &File) -> io::Result<()> {
        let mut keys = [0; LONGEST_INPUT];
        let length = self.agents.read(&mut keys)?;
        let keys = &mut keys[..length];
        if self.modes.local_flags.contains(LocalFlags::ICANON) {
            for key in keys.iter_mut().filter(|key| **key == 0) {
                *key = self.modes.control_chars[SpecialCharacterIndices::VEOF as usize];
            }
        }
        let mut silent = self.modes.clone();
        silent.local_flags.remove(LocalFlags::ECHO | LocalFlags::ECHONL);
        termios::tcsetattr(slave, SetArg::TCSANOW, &silent)?;
        master.write_all(keys)?;
        // To ask makes the kernel take the keys in now, and not once the echo is back.
        is_readable(slave);
        Ok(termios::tcsetattr(slave, SetArg::TCSANOW, &self.modes)?)
    }

    /// The kernel signals the command if the size is new.
    pub fn copy_size(&self, master: impl AsFd) -> io::Result<()> {
        Ok(tcsetwinsize(master, tcgetwinsize(&self.agents)?)?)
    }

    pub fn has_typed(&self) -> bool {
        !self.typed.is_empty()
    }

    /// Call it when the agent's terminal is readable, or when there is typed input left.
    pub fn pass_input(&mut self, mut master: &File) -> io::Result<()> {
        if self.typed.is_empty() {
            let mut keys = [0; LONGEST_INPUT];
            let length = self.agents.read(&mut keys)?;
            self.typed.extend_from_slice(&keys[..length]);
        }
        let taken = master.write(&self.typed)?;
        self.typed.drain(..taken);
        Ok(())
    }
}

fn is_readable(terminal: &File) -> bool {
    let mut polled = [PollFd::new(terminal.as_fd(), PollFlags::POLLIN)];
    poll(&mut polled, PollTimeout::ZERO).is_ok() && polled[0].revents() == Some(PollFlags::POLLIN)
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // It fails only if the agent has closed the terminal.
        let _ = termios::tcsetattr(&self.agents, SetArg::TCSANOW, &self.modes);
    }
}
