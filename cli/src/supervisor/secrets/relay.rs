//! Carrying one output of a command to the agent, with its secrets masked.
//!
//! The command writes to a pipe or a terminal of ours. An agent may read as soon as it has seen the
//! command's exit, so the library holds that news back until [`Relays::settle`] has returned.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use hermes_shim_rules::masking::Audience;
use memchr::memmem;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::eventfd::{EfdFlags, EventFd};
use nix::sys::socket::{setsockopt, sockopt};

use super::Vault;
use super::terminal::Terminal;
use crate::base::procfs::ProcessId;
use crate::base::sync::lock;
use crate::protocol::mask::{self, Stream};

const CHUNK: usize = 64 << 10;
/// No pipe holds more, unless root has enlarged it.
const LARGEST_PIPE: usize = 1 << 20;
/// How long the last letters of a prompt wait to see whether they begin a secret.
const HESITATION_MS: u16 = 25;
/// Nothing tells us when the agent resizes a terminal that is not our own.
const RESIZE_CHECK_MS: u16 = 100;
/// For a disk that stalls.
const SETTLING: Duration = Duration::from_secs(10);
/// An MCP server's first message is its answer to `initialize`.
const LONGEST_PREAMBLE: usize = 64 << 10;

pub struct Relay {
    source: File,
    shared: Arc<Shared>,
    terminal: Option<Terminal>,
    audience: Audience,
    passed: usize,
    stream: Stream,
    masked: Vec<u8>,
}

/// What [`Relays::settle`] needs of a relay.
struct Shared {
    destination: File,
    command_ended: EventFd,
    progress: Arc<Progress>,
}

/// Whether all is passed on that was written before the command ended.
#[derive(Default)]
struct Progress {
    is_settled: Mutex<bool>,
    changed: Condvar,
}

/// A relay that has not been settled, and whose command it serves. It does not keep the destination
/// open, or the agent would wait for the end of its input.
type Unsettled = (ProcessId, std::sync::Weak<Shared>, Arc<Progress>);

#[derive(Default)]
pub struct Relays(Mutex<Vec<Unsettled>>);

impl Relay {
    /// Also returns what the command is to have in the place of `destination`.
    pub fn new(
        destination: OwnedFd,
        audience: Audience,
        takes_input: bool,
    ) -> io::Result<(Self, OwnedFd)> {
        let destination = File::from(destination);
        let (terminal, source, replacement) = if destination.is_terminal() {
            let (terminal, master, slave) = Terminal::in_place_of(&destination, takes_input)?;
            (Some(terminal), master, slave)
        } else {
            let (reader, writer) = io::pipe()?;
            (None, OwnedFd::from(reader).into(), writer.into())
        };
        fcntl(&source, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let command_ended = EventFd::from_flags(EfdFlags::EFD_CLOEXEC)?;
        let relay = Self {
            source,
            shared: Arc::new(Shared { destination, command_ended, progress: Arc::default() }),
            terminal,
            audience,
            passed: 0,
            stream: Stream::default(),
            masked: Vec::new(),
        };
        Ok((relay, replacement))
    }

    /// Ends when either side closes. The other then finds its own end closed, as it would have.
    fn run(&mut self, vault: &Mutex<Vault>) -> io::Result<()> {
        let mut buffer = vec![0; CHUNK];
        loop {
            let [from_command, from_agent, ended] = self.wait()?;
            if from_agent.intersects(PollFlags::POLLERR | PollFlags::POLLHUP) {
                return Ok(());
            }
            if let Some(terminal) = &mut self.terminal {
                terminal.copy_size(&self.source)?;
                if from_agent.contains(PollFlags::POLLIN) || terminal.has_typed() {
                    // It fails while the command has no room, and once it has closed the terminal.
                    let _ = terminal.pass_input(&self.source);
                }
            }
            let has_ended = !ended.is_empty();
            let mut left = if has_ended { LARGEST_PIPE } else { 1 };
            while left > 0 {
                match self.source.read(&mut buffer) {
                    Ok(length @ 1..) => {
                        self.pass(&buffer[..length], vault)?;
                        left = left.saturating_sub(length);
                    }
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                    // A terminal reports its end as an error.
                    Ok(0) | Err(_) => return self.release(vault),
                }
            }
            if has_ended || from_command.is_empty() && self.stream.holds_by_coincidence() {
                self.release(vault)?;
            }
            if has_ended {
                self.shared.command_ended.read()?;
                self.shared.progress.settle();
            }
        }
    }

    fn wait(&self) -> io::Result<[PollFlags; 3]> {
        let has_typed = self.terminal.as_ref().is_some_and(Terminal::has_typed);
        let listens = self.terminal.as_ref().is_some_and(|it| it.takes_input) && !has_typed;
        let when = |wanted: bool, flag| if wanted { flag } else { PollFlags::empty() };
        let mut polled = [
            PollFd::new(
                self.source.as_fd(),
                PollFlags::POLLIN | when(has_typed, PollFlags::POLLOUT),
            ),
            PollFd::new(self.shared.destination.as_fd(), when(listens, PollFlags::POLLIN)),
            PollFd::new(self.shared.command_ended.as_fd(), PollFlags::POLLIN),
        ];
        let limit = match self.stream.holds_by_coincidence() {
            true => HESITATION_MS.into(),
            false if self.terminal.is_some() => RESIZE_CHECK_MS.into(),
            false => PollTimeout::NONE,
        };
        match poll(&mut polled, limit) {
            Ok(_) | Err(Errno::EINTR) => {
                Ok(polled.map(|it| it.revents().unwrap_or(PollFlags::empty())))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn pass(&mut self, chunk: &[u8], vault: &Mutex<Vault>) -> io::Result<()> {
        self.audience = self.audience_after(chunk);
        self.passed = self.passed.saturating_add(chunk.len());
        if self.audience != Audience::Model {
            return self.shared.send(chunk);
        }
        // The command may have just written the file that it prints.
        lock(vault).catch_up();
        self.masked.clear();
        self.stream.push(&mask::current(), chunk, &mut self.masked);
        lock(vault).note_shown(&self.masked);
        self.shared.send(&self.masked)
    }

    /// A language server counts the bytes of its messages, which a mask would change.
    fn audience_after(&self, chunk: &[u8]) -> Audience {
        match self.audience {
            settled @ (Audience::Model | Audience::Agent) => settled,
            _ if chunk.starts_with(b"Content-") => Audience::Agent,
            Audience::ModelUnlessFramed => Audience::Model,
            _ if memmem::find(chunk, b"\"jsonrpc\"").is_some() => Audience::Model,
            _ if self.passed > LONGEST_PREAMBLE => Audience::Agent,
            undecided => undecided,
        }
    }

    fn release(&mut self, vault: &Mutex<Vault>) -> io::Result<()> {
        self.masked.clear();
        self.stream.release(&mask::current(), &mut self.masked);
        if !self.masked.is_empty() {
            lock(vault).note_shown(&self.masked);
        }
        self.shared.send(&self.masked)
    }
}

impl Shared {
    fn send(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match (&self.destination).write(bytes) {
                Ok(length) => bytes = &bytes[length..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.has_room(PollTimeout::NONE);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn has_room(&self, limit: PollTimeout) -> bool {
        poll(&mut [PollFd::new(self.destination.as_fd(), PollFlags::POLLOUT)], limit) == Ok(1)
    }

    /// Makes room for what was in our pipe when the command ended. Without us it would have had to
    /// fit before the command could end.
    fn enlarge(&self) {
        // Each fails for the other kind, and both for a terminal, which is read to its end.
        let _ = fcntl(&self.destination, FcntlArg::F_SETPIPE_SZ(LARGEST_PIPE as i32));
        let _ = setsockopt(&self.destination, sockopt::SndBuf, &LARGEST_PIPE);
    }
}

impl Progress {
    fn settle(&self) {
        *lock(&self.is_settled) = true;
        self.changed.notify_all();
    }

    fn is_settled_within(&self, limit: Duration) -> bool {
        let waited = self.changed.wait_timeout_while(lock(&self.is_settled), limit, |it| !*it);
        waited.map_or(true, |(is_settled, _)| *is_settled)
    }
}

impl Relays {
    pub fn start(
        &self,
        mut relay: Relay,
        command: ProcessId,
        vault: &Arc<Mutex<Vault>>,
    ) -> io::Result<()> {
        let progress = Arc::clone(&relay.shared.progress);
        let entry = (command, Arc::downgrade(&relay.shared), Arc::clone(&progress));
        let vault = Arc::clone(vault);
        std::thread::Builder::new().spawn(move || {
            // An error is the agent's end closing or filling up, which the command is about to feel.
            let _ = relay.run(&vault);
            drop(relay);
            progress.settle();
        })?;
        let mut unsettled = lock(&self.0);
        unsettled.retain(|(.., progress)| !*lock(&progress.is_settled));
        unsettled.push(entry);
        Ok(())
    }

    /// Returns when all that ended commands wrote has reached the agent, or waits only for its read.
    pub fn settle(&self) {
        let mut ended = lock(&self.0).clone();
        ended.retain(|(command, _, progress)| {
            !*lock(&progress.is_settled) && command.find().is_none()
        });
        let deadline = Instant::now() + SETTLING;
        for (_, shared, progress) in ended {
            if let Some(shared) = shared.upgrade() {
                // It fails only when the counter is full, and then the relay wakes all the same.
                let _ = shared.command_ended.write(1);
            }
            while !progress.is_settled_within(Duration::from_millis(1)) && Instant::now() < deadline
            {
                let Some(shared) = shared.upgrade().filter(|it| !it.has_room(PollTimeout::ZERO))
                else {
                    continue;
                };
                shared.enlarge();
                if !shared.has_room(PollTimeout::ZERO) {
                    break;
                }
            }
        }
    }
}
