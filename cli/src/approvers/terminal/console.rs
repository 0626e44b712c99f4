//! Prompts on a terminal that nothing else is using: that of `watch`, or of a shell whose line is
//! being checked.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::poll::PollFlags;
use nix::sys::signal::Signal;

use super::device::{Terminal, wait};
use super::inbox::Inbox;
use super::prompt::{Dialog, Key, Keyboard, Placement, Reaction, View, card, wants_colour};
use super::signals::Signals;
use crate::protocol::approval::{Event, Request};

const TICK: Duration = Duration::from_millis(50);

/// Why a console stopped prompting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parting {
    /// What it was told to wait for has happened.
    Done,
    /// Ctrl-C, a signal or a hang-up.
    Interrupted,
}

pub struct Console {
    terminal: Terminal,
    signals: Signals,
    /// A shell's line editor cannot cope with its checker being stopped.
    may_stop: bool,
    shown: Option<(Dialog, View)>,
    /// The last prompt ended in the middle of a line, whose rest is no answer to the next.
    is_mid_line: bool,
}

impl Console {
    /// On the terminal that is standard input. Call it before starting threads.
    pub fn on_stdin() -> io::Result<Self> {
        Self::new(Terminal::behind(io::stdin().as_fd())?, true)
    }

    /// On the controlling terminal, for a shell's line editor. Call it before starting threads.
    pub fn for_shell() -> io::Result<Self> {
        Self::new(Terminal::controlling()?, false)
    }

    fn new(terminal: Terminal, may_stop: bool) -> io::Result<Self> {
        Ok(Self { terminal, signals: Signals::catch()?, may_stop, shown: None, is_mid_line: false })
    }

    /// An empty card that fits the terminal.
    pub fn card(&self) -> card::Card {
        card::Card::new(self.terminal.size().columns, wants_colour())
    }

    /// Prompts for each request in turn, until `done` polls readable. `on_arrival` hears of each
    /// batch of new requests.
    pub fn attend(
        &mut self,
        inbox: &mut Inbox,
        done: Option<BorrowedFd<'_>>,
        mut on_arrival: impl FnMut(&[Request]),
    ) -> io::Result<Parting> {
        let mut has_keyboard = false;
        let parting = loop {
            if !has_keyboard && self.terminal.is_foreground() {
                self.terminal.read_keys();
                has_keyboard = true;
            }
            if has_keyboard {
                self.draw(inbox)?;
            }
            let watched = [
                Some(self.signals.as_fd()),
                Some(inbox.as_fd()),
                Some(self.terminal.as_fd()).filter(|_| has_keyboard),
                done,
            ];
            let limit = (self.shown.is_some() || !has_keyboard).then_some(TICK);
            let [_, _, keys, done] = wait(watched.map(|fd| Some((fd?, PollFlags::POLLIN))), limit)?;
            let mut signals: Vec<_> = self.signals.take().iter().map(|it| it.signal).collect();
            if !keys.is_empty() {
                signals.extend(self.on_input(inbox)?);
            } else if let Some((dialog, _)) = &mut self.shown {
                dialog.idle(Instant::now());
            }
            on_arrival(&self.on_events(inbox)?);
            if signals.iter().any(|signal| ends(*signal)) {
                break Parting::Interrupted;
            }
            if !done.is_empty() {
                break Parting::Done;
            }
            if signals.contains(&Signal::SIGTSTP) && self.may_stop {
                self.close("")?;
                self.terminal.restore();
                self.signals.stop(Signal::SIGTSTP, true);
                has_keyboard = false;
            }
            has_keyboard &= !signals.contains(&Signal::SIGCONT);
        };
        // A terminal that has hung up has nothing to clear.
        let _ = self.close("");
        self.terminal.restore();
        Ok(parting)
    }

    /// Shows `lines` and `question`, and returns the line that is typed then, unless it is
    /// interrupted. What was typed ahead or is pasted does not count.
    pub fn ask_line(&mut self, lines: &[String], question: &str) -> io::Result<Option<String>> {
        self.terminal.read_keys();
        // It fails only for a terminal that has hung up, which the next write reports.
        let _ = nix::sys::termios::tcflush(&self.terminal, nix::sys::termios::FlushArg::TCIFLUSH);
        self.write(&format!("\x07\r\n{}\r\n{question}", lines.join("\r\n")))?;
        let mut keyboard = Keyboard::new();
        let mut typed = String::new();
        let answer = 'reading: loop {
            let watched = [self.signals.as_fd(), self.terminal.as_fd()];
            let [_, keys] = wait(watched.map(|fd| Some((fd, PollFlags::POLLIN))), None)?;
            let input = if keys.is_empty() { Some(Vec::new()) } else { self.read() };
            let is_ended = self.signals.take().iter().any(|caught| ends(caught.signal));
            let Some(input) = input.filter(|_| !is_ended) else { break None };
            for key in keyboard.decode(&input) {
                match key {
                    Key::Enter => break 'reading Some(typed),
                    Key::Interrupt | Key::EndOfInput => break 'reading None,
                    Key::Erase if typed.pop().is_some() => self.write("\x08 \x08")?,
                    Key::Byte(byte) if byte.is_ascii() => {
                        typed.push(char::from(byte));
                        self.terminal.write_all(&[byte])?;
                    }
                    _ => {}
                }
            }
        };
        self.write("\r\n")?;
        self.terminal.restore();
        Ok(answer)
    }

    fn draw(&mut self, inbox: &Inbox) -> io::Result<()> {
        let Some(oldest) = inbox.waiting().front() else { return Ok(()) };
        let begin = || (Dialog::new(oldest.clone(), Instant::now()), View::new(Placement::Inline));
        let (dialog, view) = self.shown.get_or_insert_with(begin);
        if std::mem::take(&mut self.is_mid_line) {
            dialog.inherit_line();
        }
        dialog.request.commands = oldest.commands;
        let text = view.draw(dialog, self.terminal.size(), inbox.waiting().len() - 1);
        self.write(&text)
    }

    /// Returns the signal that the keys stand for, if any.
    fn on_input(&mut self, inbox: &mut Inbox) -> io::Result<Option<Signal>> {
        let Some(input) = self.read() else { return Ok(Some(Signal::SIGHUP)) };
        let Some((dialog, _)) = &mut self.shown else {
            let keys = Keyboard::new().decode(&input);
            self.is_mid_line &= !keys.contains(&Key::Enter);
            return Ok(keys.iter().find_map(|key| match key {
                Key::Interrupt | Key::EndOfInput => Some(Signal::SIGINT),
                Key::Suspend => Some(Signal::SIGTSTP),
                _ => None,
            }));
        };
        match dialog.input(&input, Instant::now()).pop() {
            Some(Reaction::Interrupt) => return Ok(Some(Signal::SIGINT)),
            Some(Reaction::Suspend) => return Ok(Some(Signal::SIGTSTP)),
            Some(Reaction::Answer(choice, reason)) => {
                let is_open =
                    |inbox: &Inbox, id| inbox.waiting().iter().any(|it| it.approval_id == id);
                let id = dialog.request.approval_id.clone();
                match inbox.answer(&id, choice, reason) {
                    Err(rejection) if is_open(inbox, id) => dialog.complain(rejection.to_string()),
                    Err(rejection) => self.close(&rejection.to_string())?,
                    Ok(note) => self.close(&note)?,
                }
            }
            Some(Reaction::PassOn(_)) | None => {}
        }
        Ok(None)
    }

    /// Returns the requests that are new.
    fn on_events(&mut self, inbox: &mut Inbox) -> io::Result<Vec<Request>> {
        let mut arrived = Vec::new();
        for event in inbox.receive() {
            let shown = self.shown.as_ref().map(|(dialog, _)| &dialog.request.approval_id);
            match event {
                Event::Required(request) => arrived.push(*request),
                Event::Resolved(resolution) if shown == Some(&resolution.approval_id) => {
                    self.close(&card::ending(&resolution))?;
                }
                Event::Resolved(_) | Event::Shared { .. } => {}
            }
        }
        Ok(arrived)
    }

    fn close(&mut self, ending: &str) -> io::Result<()> {
        match self.shown.take() {
            Some((dialog, mut view)) => {
                self.is_mid_line = dialog.is_mid_line();
                self.write(&view.close(ending))
            }
            None => Ok(()),
        }
    }

    /// `None` after a hang-up.
    fn read(&self) -> Option<Vec<u8>> {
        let mut input = vec![0; 4096];
        let length = self.terminal.read(&mut input).unwrap_or(0);
        input.truncate(length);
        (length > 0 || !self.terminal.has_hung_up()).then_some(input)
    }

    fn write(&self, text: &str) -> io::Result<()> {
        self.terminal.write_all(text.as_bytes())
    }
}

fn ends(signal: Signal) -> bool {
    matches!(signal, Signal::SIGHUP | Signal::SIGINT | Signal::SIGQUIT | Signal::SIGTERM)
}

/// Writes to the controlling terminal, whatever its modes. `text` must be escaped already.
pub fn tell(text: &str) {
    if let Ok(terminal) = Terminal::controlling() {
        // There is nowhere else to say it.
        let _ = terminal.write_all(text.replace('\n', "\r\n").as_bytes());
    }
}
