//! The supervisor's part in masking: taking over the output of tool commands, masking text for
//! hooks, and finding the commands that misuse a mask.

mod capture;
mod notified;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once, OnceLock};
use std::time::Duration;

use capture::{Capture, Output};
use hermes_shim_preload::change::{Action, Summary, detail};
use hermes_shim_preload::wire::{masking, reply};
use hermes_shim_rules::Finding;
use hermes_shim_rules::masking::{Audience, Place, masks_in, misused_in_exec, misused_in_text};
use nix::poll::{PollFd, PollFlags, poll};
pub use notified::Notified;

use super::sensors::Hurried;
use super::{Examiner, Supervisor, showing};
use crate::base::procfs::{self, Process, ProcessId, split_entry};
use crate::base::sync::lock;
use crate::base::sys::descriptor;
use crate::config::Mask;
use crate::protocol::mask;
use crate::protocol::question::{Masking as Request, Program, Question, Report};
use crate::session::membership;
use crate::session::programs;
use crate::supervisor::secrets::{Reach, Relay, Relays, Vault};

/// A build writes files by the thousand, and one look serves for many.
const WATCHING_PAUSE: Duration = Duration::from_millis(10);
/// The kernel tells of a close just before the file ceases to count as open.
const RETRY_MS: u16 = 30;
/// For a change of which another thread took the news, and for a value that goes to a new place.
const RECHECK_MS: u16 = 2000;

pub struct Masking {
    examiner: Arc<Examiner>,
    vault: OnceLock<Arc<Mutex<Vault>>>,
    relays: Relays,
    /// Held while values are put back, so that no command starts meanwhile.
    restoring: Mutex<()>,
    watching: Once,
    /// The latest command that may write masks to a file.
    writer: Mutex<Option<ProcessId>>,
}

/// A way to reach the standard streams of a process that stands still.
pub trait Streams {
    fn borrow(&self, stream: u8) -> io::Result<OwnedFd>;
    /// `streams` has a bit for each that is to be replaced.
    fn replace(&self, streams: u8, replacement: OwnedFd) -> io::Result<()>;
}

/// The library does as it is told over the socket.
impl Streams for UnixStream {
    fn borrow(&self, stream: u8) -> io::Result<OwnedFd> {
        descriptor::send(self, stream, None)?;
        descriptor::receive(self)?.1.ok_or_else(|| io::ErrorKind::InvalidData.into())
    }

    fn replace(&self, streams: u8, replacement: OwnedFd) -> io::Result<()> {
        descriptor::send(self, streams, Some(replacement.as_fd()))
    }
}

impl Masking {
    pub fn new(examiner: Arc<Examiner>) -> Self {
        Self {
            examiner,
            vault: OnceLock::new(),
            relays: Relays::default(),
            restoring: Mutex::default(),
            watching: Once::new(),
            writer: Mutex::default(),
        }
    }

    /// `None` if the session does not mask. The first caller waits while the secrets are learned.
    fn vault(&self) -> Option<&Arc<Mutex<Vault>>> {
        let settings = self.examiner.settings();
        let open = || Arc::new(Mutex::new(Vault::new(settings)));
        (settings.mask != Mask::Off).then(|| self.vault.get_or_init(open))
    }

    /// Learns the secrets in the files that are known to have changed.
    pub fn catch_up(&self) {
        if let Some(vault) = self.vault() {
            lock(vault).catch_up();
        }
    }

    /// Also those that a command could print which starts in this folder, with this environment.
    fn inspect(&self, cwd: &Path, env: &[(OsString, OsString)]) {
        if let Some(vault) = self.vault() {
            lock(vault).inspect(cwd, env);
        }
    }

    /// For what an editor is about to read or run. Its output comes later, as text to be masked.
    fn expect(&self, asker: i32, cwd: &Path, names: &str) -> io::Result<()> {
        let entries = std::fs::read(procfs::path(asker, "environ"))?;
        let env: Vec<_> = entries.split(|byte| *byte == 0).filter_map(split_entry).collect();
        self.inspect(cwd, &env);
        if let Some(vault) = self.vault() {
            let places: Vec<Place> = names.split_terminator('\0').map(Place::from_text).collect();
            lock(vault).expect(cwd, &places);
        }
        Ok(())
    }

    /// Masks the output if it is for the model. Returns whether the matter is settled for all that
    /// the program starts, too.
    fn take_over(
        &self,
        caller: &Process,
        cwd: &Path,
        capture: &Capture,
        streams: &dyn Streams,
    ) -> bool {
        let Some(shared) = self.vault() else { return false };
        let start = capture.start();
        let is_tools_shell = start.is_detached && start.is_shell;
        let is_helper = !is_tools_shell && lock(shared).is_key_helper(start.command);
        let audience = if is_helper { Audience::Agent } else { start.audience() };
        if audience == Audience::Agent {
            return !capture.is_launcher;
        }
        let is_command = audience == Audience::Model;
        lock(shared).expect(cwd, &start.places());
        // A server, or a shell that is fed commands, runs for long enough to meet a later secret.
        let is_needless = mask::current().is_empty() && !lock(shared).has_notices();
        if is_command && is_needless && !start.takes_input && !start.names_source() {
            return true;
        }
        let notices = if is_command { lock(shared).take_notices() } else { String::new() };
        for (index, output) in capture.outputs.iter().enumerate() {
            // No protocol runs over standard error.
            let audience = if output.stream == 2 { Audience::Model } else { audience };
            let notices = if index + 1 == capture.outputs.len() { &notices } else { "" };
            if let Err(error) = self.relay(caller, output, audience, notices, streams, shared) {
                if is_gone(&error) {
                    break;
                }
                let notice = format!("a command's output is not masked: {error}");
                // The failure has freed the descriptor that this needs, unless there was none.
                let say = |output: OwnedFd| writeln!(File::from(output), "hermes-shim: {notice}");
                if is_command && streams.borrow(output.stream).and_then(say).is_err() {
                    lock(shared).tell(notice);
                } else {
                    self.examiner.notice(notice);
                }
            }
        }
        // If it may write masks to a file, each program that it starts next must find the values back.
        let text = start.command.as_bytes();
        let may_write =
            masks_in(text).next().is_some() || showing::written_by_file_tool(text).is_some();
        if may_write {
            *lock(&self.writer) = Some(caller.id);
        }
        !may_write
    }

    fn relay(
        &self,
        caller: &Process,
        output: &Output,
        audience: Audience,
        notices: &str,
        streams: &dyn Streams,
        vault: &Arc<Mutex<Vault>>,
    ) -> io::Result<()> {
        let mut destination = File::from(streams.borrow(output.stream)?);
        destination.write_all(notices.as_bytes())?;
        let takes_input = output.streams & 1 != 0;
        let (relay, replacement) = Relay::new(destination.into(), audience, takes_input)?;
        self.relays.start(relay, caller.id, vault)?;
        streams.replace(output.streams, replacement)
    }

    /// The finding for a program that would take a mask for its value, or lose a value to a mask.
    pub fn misuse(&self, caller: &Process, question: &Question) -> Option<Finding> {
        let program = question.subject.program()?;
        let vault = self.vault.get()?;
        // An agent's arguments may be a prompt that speaks of a mask.
        let is_first = caller.id == self.examiner.settings().agent && !program.spawns;
        let names = programs::names(&program.real_path, &program.argv);
        if is_first || programs::agent_among(&names).is_some() {
            return None;
        }
        let (rule, target) = match misused_mask(program) {
            Some(mask) => ("secret.mask-as-value", mask),
            None => {
                let written = showing::written_by_file_tool(program.shell_text()?)?;
                let path = question.cwd.join(OsStr::from_bytes(&written));
                let loses = lock(vault).would_lose_secret(&path);
                loses.then(|| ("secret.rewrite", path.to_string_lossy().into_owned()))?
            }
        };
        let rules = self.examiner.rules();
        let name = programs::file_name(&program.path);
        let command = showing::meant(&program.argv);
        let name = if program.shell_text().is_some() { command.split(' ').next()? } else { &name };
        Some(rules.judge(false).finding(rule, vec![target], name, &command))
    }
}

impl Supervisor {
    pub(super) fn serve_masking(
        self: &Arc<Self>,
        mut stream: &UnixStream,
        peer: i32,
        request: &Request,
    ) -> io::Result<()> {
        stream.write_all(&[reply::WAITING])?;
        match request {
            Request::Offer(question) => {
                let caller = Process::read(peer);
                let is_in_command = caller.is_some_and(|it| self.take_offer(&it, question, stream));
                stream.write_all(&[if is_in_command { masking::IN_COMMAND } else { reply::ALLOW }])
            }
            Request::Settle => {
                self.masking.relays.settle();
                self.restore_masks(peer);
                stream.write_all(&[reply::ALLOW])
            }
            Request::Text => {
                let text = mask::read_sized(&mut Hurried::new(stream))?;
                let subject = mask::read_sized(&mut Hurried::new(stream))?;
                let subject =
                    Some(Path::new(OsStr::from_bytes(&subject))).filter(|it| it.is_absolute());
                self.masking.inspect(&self.settings().cwd, &[]);
                self.restore_masks(self.settings().agent.pid);
                let masked = match self.masking.vault() {
                    Some(vault) => lock(vault).mask_result(&text, subject),
                    None => text,
                };
                mask::write_sized(&mut stream, &masked)
            }
            Request::Expect => {
                let cwd = mask::read_sized(&mut Hurried::new(stream))?;
                let names = mask::read_sized(&mut Hurried::new(stream))?;
                let cwd = Path::new(OsStr::from_bytes(&cwd));
                self.masking.expect(peer, cwd, &String::from_utf8_lossy(&names))?;
                stream.write_all(&[reply::ALLOW])
            }
            Request::Restore => {
                let path = mask::read_sized(&mut Hurried::new(stream))?;
                let text = mask::read_sized(&mut Hurried::new(stream))?;
                if Process::read(peer).is_none_or(|caller| membership::is_member(&caller)) {
                    return Err(io::ErrorKind::PermissionDenied.into());
                }
                match Vault::restore_text(OsStr::from_bytes(&path).as_ref(), &text) {
                    Ok(restored) => {
                        mask::write_sized(&mut stream, b"")?;
                        mask::write_sized(&mut stream, &restored)
                    }
                    Err(objection) => mask::write_sized(&mut stream, objection.as_bytes()),
                }
            }
        }
    }

    /// Returns whether the program's descendants need make no offer.
    pub(super) fn take_offer(
        self: &Arc<Self>,
        caller: &Process,
        question: &Question,
        streams: &dyn Streams,
    ) -> bool {
        let Some(program) = question.subject.program() else { return false };
        let path = match program.path == question.cwd {
            true => caller.link("exe").unwrap_or_default(),
            false => program.path.canonicalize().unwrap_or_else(|_| program.path.clone()),
        };
        let ancestry = self.examiner.ancestry(caller);
        let capture = Capture::of(self.settings(), &ancestry, &path, &program.argv);
        if capture.is_some() {
            self.masking.inspect(&question.cwd, &question.env);
        }
        self.restore_masks(caller.parent);
        capture
            .is_some_and(|capture| self.masking.take_over(caller, &question.cwd, &capture, streams))
    }

    /// Puts values back as soon as a file is closed: the user's own programs read it too, and the
    /// step that wrote it is still open.
    fn watch_for_masks(self: &Arc<Self>) {
        let Some(vault) = self.masking.vault() else { return };
        let Some(events) = lock(vault).events() else { return };
        loop {
            let limit = if lock(vault).has_unrestored() { RETRY_MS } else { RECHECK_MS };
            // After a failure, looking is as right as after an event.
            let waited = poll(&mut [PollFd::new(events.as_fd(), PollFlags::POLLIN)], limit);
            let is_quiet = waited == Ok(0) && limit == RECHECK_MS;
            let reach = if is_quiet { Reach::Shown } else { Reach::InPlace };
            let command = *lock(&self.masking.writer);
            let writer = command.filter(|it| it.find().is_some()).unwrap_or(self.settings().agent);
            self.restore_masks_within(reach, writer.pid);
            std::thread::sleep(WATCHING_PAUSE);
        }
    }

    /// Puts values back where their masks have been written. For undo, that is a write by `writer`,
    /// and so a part of its step if that is still open.
    pub(super) fn restore_masks(self: &Arc<Self>, writer: i32) {
        self.restore_masks_within(Reach::All, writer);
    }

    fn restore_masks_within(self: &Arc<Self>, reach: Reach, writer: i32) {
        self.masking.watching.call_once(|| {
            let supervisor = Arc::clone(self);
            // Without it, values are still put back before the next command.
            let _ = std::thread::Builder::new().spawn(move || supervisor.watch_for_masks());
        });
        // An agent's start does not wait for the secrets to be learned.
        let Some(vault) = self.masking.vault.get() else { return };
        let _restoring = lock(&self.masking.restoring);
        let paths = lock(vault).take_restorable(reach);
        for path in paths {
            if let Some((actor, real)) =
                self.files.actor_of_thread(writer).zip(path.canonicalize().ok())
            {
                let details = detail::WRITES | detail::JUDGED;
                let summary = Summary { action: Action::Open, details, thread: writer, actor: 0 };
                let report = Report {
                    summary,
                    first: real,
                    second: PathBuf::new(),
                    flagged: PathBuf::new(),
                };
                self.change_file(&actor, &report, None, &mut || true);
            }
            lock(vault).restore(&path, reach);
        }
        // No command may follow that could be told.
        let notices = lock(vault).take_unlogged();
        for notice in notices {
            self.notice(notice);
        }
    }
}

/// Whether the command was killed as it started. One that gave up waiting has said so itself.
fn is_gone(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof)
}

fn misused_mask(program: &Program) -> Option<String> {
    program.argv.iter().find(|word| masks_in(word).next().is_some())?;
    let masker = mask::current();
    let is_known = |mask: &str| masker.has_mask(mask);
    match program.shell_text() {
        Some(_) => misused_in_text(showing::meant(&program.argv).as_bytes(), &is_known),
        None => misused_in_exec(&program.argv, &is_known),
    }
}
