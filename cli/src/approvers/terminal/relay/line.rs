//! The line between the person's terminal and the agent's: bytes, modes and size.
//!
//! When the agent's standard input and output are both the terminal, the agent is its sole user.
//! The terminal is then made raw, and the pty does the echoing and editing.
//!
//! Otherwise the terminal is shared, as with `tee` or a pager, and raw mode would break those
//! programs. Then the terminal keeps doing the echoing and editing, the pty is told so (EXTPROC), and
//! modes that the agent sets on the pty are copied to the terminal. Keys are read only when they
//! seem meant for the agent.

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use memchr::memmem;
use nix::sys::signal::Signal;
use nix::sys::termios::{InputFlags, LocalFlags, OutputFlags, SpecialCharacterIndices, Termios};

use super::pty::Pty;
use crate::approvers::terminal::device::{Terminal, is_transient};
use crate::approvers::terminal::prompt::{PASTE_END, PASTE_START};
use crate::base::sys::tty;

/// The size of a terminal's input queue.
const QUEUE: usize = 4096;

pub struct Line {
    pub terminal: Terminal,
    /// Closed when the terminal hangs up, which passes the hang-up on.
    pub pty: Option<Pty>,
    /// Which of standard input, output and error are the terminal.
    pub streams: [bool; 3],
    pub to_agent: Vec<u8>,
    pub to_terminal: Vec<u8>,
    /// Whether we are in the foreground, and have set the terminal's modes.
    pub is_attached: bool,
    first_modes: Termios,
    /// The pty's modes when we last looked.
    agent_modes: Termios,
    recent_input: Vec<u8>,
    last_input: Option<Instant>,
    /// Since the last prompt.
    has_new_keys: bool,
}

impl Line {
    /// Also returns the pty's slave.
    pub fn open(terminal: Terminal, streams: [bool; 3]) -> io::Result<(Self, OwnedFd)> {
        let is_shared = !(streams[0] && streams[1]);
        let mut modes = terminal.modes()?;
        if (is_shared || !terminal.is_foreground()) && !is_canonical(&modes) {
            // These are the modes of a pager or of the shell's line editor.
            modes.input_flags |= InputFlags::ICRNL;
            modes.local_flags |=
                LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG | LocalFlags::IEXTEN;
        }
        modes.local_flags.set(LocalFlags::EXTPROC, is_shared);
        let (pty, slave) = Pty::open(&modes, &tty::size(&terminal)?)?;
        let modes = pty.modes()?;
        let line = Self {
            terminal,
            pty: Some(pty),
            streams,
            to_agent: Vec::new(),
            to_terminal: Vec::new(),
            is_attached: false,
            first_modes: modes.clone(),
            agent_modes: modes,
            recent_input: Vec::new(),
            last_input: None,
            has_new_keys: false,
        };
        Ok((line, slave))
    }

    pub fn is_shared(&self) -> bool {
        !(self.streams[0] && self.streams[1])
    }

    pub fn attach(&mut self) {
        self.is_attached = true;
        if !self.is_shared() {
            // Going raw would turn a Ctrl-D that is queued into a zero byte.
            while self.terminal.modes().is_ok_and(|modes| is_canonical(&modes))
                && self.terminal.has_input()
                && self.read_for_agent()
            {}
            self.terminal.make_raw();
        } else if self.agent_changed_modes() {
            self.copy_modes();
        }
    }

    /// Queues what was typed before the agent starts, without echoing it a second time.
    pub fn pass_on_type_ahead(&mut self) {
        if self.is_attached && !self.is_shared() && self.terminal.has_input() {
            self.read_for_agent();
        }
        if let Some(pty) = self.pty.as_ref().filter(|_| !self.to_agent.is_empty()) {
            pty.write_echoed_input(&mut self.to_agent);
        }
    }

    pub fn detach(&mut self) {
        if self.is_shared() && self.has_rival() {
            self.terminal.disown_modes();
        }
        self.terminal.restore();
        self.is_attached = false;
    }

    /// Looks for a change to the pty's modes, and returns whether there was one.
    pub fn follow_modes(&mut self) -> bool {
        let Some(pty) = &self.pty else { return false };
        let Ok(mut modes) = pty.modes() else { return false };
        if self.is_shared() && !modes.local_flags.contains(LocalFlags::EXTPROC) {
            modes.local_flags |= LocalFlags::EXTPROC;
            pty.set_modes(&modes);
        }
        let changed = !same(&modes, &self.agent_modes);
        self.agent_modes = modes;
        if changed && self.is_shared() && self.is_attached {
            self.copy_modes();
        }
        changed
    }

    fn copy_modes(&mut self) {
        let mut modes = self.agent_modes.clone();
        modes.local_flags.remove(LocalFlags::EXTPROC);
        self.terminal.set_modes(&modes);
    }

    fn agent_changed_modes(&self) -> bool {
        !same(&self.agent_modes, &self.first_modes)
    }

    /// Whether another program has set up a shared terminal for its own reading.
    pub fn has_rival(&self) -> bool {
        let reading = |modes: &Termios| modes.local_flags & (LocalFlags::ICANON | LocalFlags::ECHO);
        self.terminal.modes().is_ok_and(|modes| reading(&modes) != reading(&self.agent_modes))
    }

    /// Whether input that waits at the terminal should go to the agent now.
    pub fn agent_wants_input(&self) -> bool {
        let Some(pty) = &self.pty else { return false };
        if !self.is_shared() {
            return true;
        }
        // EXTPROC keeps no line ends, so that lines and end-of-file have to go one by one.
        if is_canonical(&self.agent_modes) && (pty.has_unread_input() || !self.to_agent.is_empty())
        {
            return false;
        }
        pty.has_reader() || ((self.streams[0] || self.agent_changed_modes()) && !self.has_rival())
    }

    /// Returns whether anything was read.
    pub fn read_for_agent(&mut self) -> bool {
        let Some(mut input) = self.read() else { return false };
        if let Some(modes) = self.terminal.modes().ok().filter(is_canonical) {
            // Lines that were pasted into a shell's line editor still end in carriage returns.
            let ends_line = matches!(input.last(), Some(b'\n' | b'\r'));
            // Only Ctrl-D ends any other read. It has to be typed again for the pty.
            if input.is_empty() || !(self.is_shared() || ends_line) {
                input.push(modes.control_chars[SpecialCharacterIndices::VEOF as usize]);
            }
        }
        self.to_agent.extend_from_slice(&input);
        self.recent_input.extend_from_slice(&input);
        self.recent_input.drain(..self.recent_input.len().saturating_sub(QUEUE));
        self.last_input = Some(Instant::now());
        self.has_new_keys = true;
        true
    }

    /// Whether a line for the agent is begun. It is asked once for each prompt, which then takes the line over.
    pub fn take_begun_line(&mut self) -> bool {
        std::mem::take(&mut self.has_new_keys)
            && crate::approvers::terminal::prompt::ends_mid_line(&self.recent_input)
    }

    pub fn read(&mut self) -> Option<Vec<u8>> {
        let mut input = vec![0; QUEUE];
        match self.terminal.read(&mut input) {
            Ok(length @ 1..) => input.truncate(length),
            _ if self.terminal.has_hung_up() => {
                self.hang_up();
                return None;
            }
            Ok(0) => input.clear(),
            Err(_) => return None,
        }
        Some(input)
    }

    pub fn typed_lately(&self) -> bool {
        self.last_input.is_some_and(|then| then.elapsed() < Duration::from_secs(1))
    }

    /// Whether the last key was this special one, and only the pty has acted on it.
    pub fn last_key_was(&self, key: SpecialCharacterIndices) -> bool {
        !self.is_shared()
            && self.recent_input.last() == Some(&self.first_modes.control_chars[key as usize])
    }

    /// Whether the agent has been sent the start of a paste and not yet its end.
    pub fn is_mid_paste(&self) -> bool {
        let last = |marker| memmem::rfind(&self.recent_input, marker);
        self.typed_lately() && last(PASTE_START) > last(PASTE_END)
    }

    /// Presses Ctrl-C or Ctrl-Z for the agent.
    pub fn press(&mut self, key: SpecialCharacterIndices, signal: Signal) {
        let Some(pty) = &self.pty else { return };
        let byte = self.first_modes.control_chars[key as usize];
        if !pty.modes().is_ok_and(|modes| modes.local_flags.contains(LocalFlags::ISIG)) {
            self.to_agent.push(byte);
        } else if tty::signal_foreground(pty, signal).is_ok() {
            self.recent_input.push(byte);
        }
    }

    pub fn show(&mut self, mut output: &[u8]) {
        let adds_returns = OutputFlags::OPOST | OutputFlags::ONLCR;
        let is_raw = self.is_attached && !self.is_shared();
        if !is_raw && self.terminal.modes().is_ok_and(|it| it.output_flags.contains(adds_returns)) {
            // The pty has added the carriage returns that the terminal will add again.
            while let Some(at) = memmem::find(output, b"\r\n") {
                self.to_terminal.extend_from_slice(&output[..at]);
                self.to_terminal.push(b'\n');
                output = &output[at + 2..];
            }
        }
        self.to_terminal.extend_from_slice(output);
    }

    /// Writes what can be written without waiting, both ways.
    pub fn send(&mut self) {
        let Some(pty) = &self.pty else { return self.to_terminal.clear() };
        if !self.to_agent.is_empty() {
            pty.write_input(&mut self.to_agent);
        }
        if !self.to_terminal.is_empty() {
            match self.terminal.write(&self.to_terminal) {
                Ok(count) => drop(self.to_terminal.drain(..count)),
                Err(error) if is_transient(&error) => {}
                Err(_) => self.hang_up(),
            }
        }
    }

    /// Gives the pty the terminal's size, less `narrower_by` columns.
    pub fn copy_size(&self, narrower_by: u16) {
        if let (Some(pty), Ok(mut size)) = (&self.pty, tty::size(&self.terminal)) {
            size.ws_col = size.ws_col.saturating_sub(narrower_by);
            // A pty that has been closed has no size.
            let _ = tty::set_size(pty, &size);
        }
    }

    /// Returns to the terminal what was typed ahead for the shell, where the kernel permits it.
    pub fn return_unread_input(&mut self) {
        let Some(pty) = self.pty.as_ref().filter(|_| self.is_attached) else { return };
        let unread = pty.take_unread_input();
        // The agent can put bytes of its own into its queue, and those must not reach the shell.
        let alike = |(a, b): (&u8, &u8)| a == b || (*a, *b) == (b'\n', b'\r');
        if unread.len() <= self.recent_input.len()
            && unread.iter().rev().zip(self.recent_input.iter().rev()).all(alike)
        {
            for byte in unread.iter() {
                // Many kernels forbid it, and then the keys must be typed again.
                if tty::push_input(&self.terminal, *byte).is_err() {
                    break;
                }
            }
        }
    }

    pub fn hang_up(&mut self) {
        self.pty = None;
        self.is_attached = false;
        self.to_terminal.clear();
    }
}

fn is_canonical(modes: &Termios) -> bool {
    modes.local_flags.contains(LocalFlags::ICANON)
}

fn same(a: &Termios, b: &Termios) -> bool {
    (a.input_flags, a.output_flags, a.local_flags, a.control_chars)
        == (b.input_flags, b.output_flags, b.local_flags, b.control_chars)
}
