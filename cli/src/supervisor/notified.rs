//! Answering the calls that the backstop reports, with the same gate and judge as the library's.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hermes_shim_preload::backstop::Privilege;
use hermes_shim_preload::change;
use hermes_shim_preload::ticket::{self, Ticket};
use hermes_shim_preload::wire::target;
use nix::poll::{PollFd, PollFlags, poll};

use super::Supervisor;
use super::masking::Notified;
use super::pool::{self, MOST_THREADS};
use crate::backstop::caller::Caller;
use crate::backstop::filter::{self, Abi, Watched};
use crate::backstop::privileged::{self, Need};
use crate::backstop::{Access, codex, confinement, need};
use crate::base::procfs::{self, Process, ProcessId, split_entry};
use crate::base::sync::lock;
use crate::base::sys::process;
use crate::base::sys::seccomp::{Call, Listener};
use crate::base::text::escape;
use crate::protocol::question::{Program, Question, Ruling, Subject};

const PIDFD_SIGNAL_PROCESS_GROUP: u64 = 4;
/// A shell whose exec fails tries the same name in the next folder of `PATH` within this time.
const PATH_SEARCH: Duration = Duration::from_secs(1);

/// Who, with which arguments, and when.
type Refused = (ProcessId, Vec<Vec<u8>>, Instant);

struct Backstop {
    supervisor: Arc<Supervisor>,
    listener: Listener,
    access: Access,
    ticket: Vec<u8>,
    just_refused: Mutex<Vec<Refused>>,
    /// The programs whose memory we could not read, so that each is logged once.
    unreadable: Mutex<Vec<String>>,
}

/// Serves the listener from other threads, beginning with what a dead supervisor left unanswered.
pub fn serve(supervisor: Arc<Supervisor>, listener: Listener, access: Access) {
    let leftovers = match listener.was_used() {
        true => {
            (0..MOST_THREADS).filter_map(|slot| Some((slot, listener.unanswered(slot)?))).collect()
        }
        false => Vec::new(),
    };
    let ticket = supervisor.settings().ticket();
    let (just_refused, unreadable) = Default::default();
    let backstop =
        Arc::new(Backstop { supervisor, listener, access, ticket, just_refused, unreadable });
    let receiver = Arc::clone(&backstop);
    pool::start(
        leftovers,
        move |slot| receiver.listener.receive(slot),
        move |call| backstop.answer(&call),
    );
}

impl Backstop {
    /// Answers even after a panic, as the call would else hang for good.
    fn answer(&self, call: &Call) {
        match filter::identify(call.arch, call.number) {
            Some((abi, Watched::File(change))) => {
                let allowed =
                    catch_unwind(AssertUnwindSafe(|| self.allows_change(call, abi, change)));
                // After EPERM, some agents try again in a way that they think will work.
                self.listener.answer(call, allowed.unwrap_or(true), libc::EACCES);
            }
            Some((abi, watched)) if watched.is_about_confinement() => {
                let answered = catch_unwind(AssertUnwindSafe(|| {
                    let args = abi.arguments(call);
                    self.supervisor.answer_about_confinement(
                        &self.listener,
                        &self.access,
                        call,
                        watched,
                        args,
                    );
                }));
                if answered.is_err() {
                    self.listener.answer(call, false, libc::EPERM);
                }
            }
            _ => {
                let allowed = catch_unwind(AssertUnwindSafe(|| self.allows(call)));
                self.listener.answer(call, allowed.unwrap_or(false), libc::EPERM);
            }
        }
    }

    fn allows_change(&self, call: &Call, abi: &Abi, change: change::Call) -> bool {
        let report = Caller::new(call.thread, abi.pointer_size, &self.access)
            .report(change, abi.arguments(call));
        if let Err(error) = &report {
            self.note_unreadable(call, error);
            self.mark_unreadable(call, error);
        }
        let report = report.ok().flatten();
        let Some((report, actor)) = report
            .and_then(|report| Some((report, self.supervisor.files.actor_of_thread(call.thread)?)))
        else {
            return true;
        };
        if !self.listener.still_waits(call) {
            return false;
        }
        let answer = self.supervisor.change_file(&actor, &report, Some(call.thread), &mut || {
            self.listener.still_waits(call)
        });
        self.tell(call, &actor.process, &answer.message);
        answer.is_allowed
    }

    fn allows(&self, call: &Call) -> bool {
        let question = match self.question(call) {
            Ok(Some(question)) => question,
            Ok(None) => return true,
            Err(error) => {
                self.note_unreadable(call, &error);
                return true;
            }
        };
        let caller = Process::of_thread(call.thread);
        // From here on we know that what we read was this caller's, and not a new owner's of its pid.
        let Some(caller) = caller.filter(|_| self.listener.still_waits(call)) else { return false };
        let argv = match &question.subject {
            Subject::Exec(program) => Some(&program.argv),
            Subject::Signal { target: target::PID, id, .. }
                if *id == caller.id.pid && caller.shares_our_pids() =>
            {
                return true;
            }
            _ => None,
        };
        if argv.is_some_and(|argv| self.was_just_refused(caller.id, argv)) {
            return false;
        }
        match self.supervisor.rule(&caller, &question, &mut || self.listener.still_waits(call)) {
            Ruling::Allow { notice } => self.tell(call, &caller, &notice),
            Ruling::AllowWithout(_) => {}
            Ruling::Hold => return false,
            Ruling::Refuse(message) => {
                lock(&self.just_refused)
                    .extend(argv.map(|argv| (caller.id, argv.clone(), Instant::now())));
                self.tell(call, &caller, &message);
                // Codex shows the model the stderr of a command that died, but not of one that
                // failed to start.
                if argv.is_some()
                    && codex::is_forked_child(&caller)
                    && self.listener.still_waits(call)
                {
                    process::signal(caller.id.pid, libc::SIGKILL);
                }
                return false;
            }
        }
        true
    }

    /// `None` for a call that needs no verdict.
    fn question(&self, call: &Call) -> io::Result<Option<Question>> {
        let Some((abi, watched)) = filter::identify(call.arch, call.number) else {
            return Ok(None);
        };
        let args = abi.arguments(call);
        let mut caller = Caller::new(call.thread, abi.pointer_size, &self.access);
        if watched == Watched::Connect {
            let settings = self.supervisor.settings();
            return super::connections::question(settings, call.thread, &mut caller, args);
        }
        let Some(signal_argument) = watched.signal_argument() else {
            let (dir, args) = if watched == Watched::Execve {
                (libc::AT_FDCWD, &args[..])
            } else {
                (args[0] as i32, &args[1..])
            };
            return self.exec_question(call, &mut caller, dir, args);
        };
        let id = args[0] as i32;
        let number = args[signal_argument] as i32;
        let target = match watched {
            Watched::SignalPidfd if args[3] & PIDFD_SIGNAL_PROCESS_GROUP != 0 => {
                target::PIDFD_GROUP
            }
            Watched::SignalPidfd => target::PIDFD,
            _ if watched != Watched::Kill && id <= 0 => return Ok(None),
            _ => target::PID,
        };
        let subject = Subject::Signal { target, id, number };
        Ok(Some(Question {
            cwd: caller.cwd(),
            env: Vec::new(),
            subject,
            strict: false,
            can_wait: true,
        }))
    }

    /// `args` are the path, the arguments and the environment.
    fn exec_question(
        &self,
        call: &Call,
        caller: &mut Caller<'_>,
        dir: i32,
        args: &[u64],
    ) -> io::Result<Option<Question>> {
        let name = caller.string(args[0])?;
        let path = caller.locate(dir, &name);
        let Some(real_path) = caller.follow_links(&path) else { return Ok(None) };
        let program = Program {
            path,
            real_path,
            argv: caller.strings(args[1])?,
            spawns: false,
            is_agent: false,
        };
        let ticket =
            Ticket::parse(&self.ticket).unwrap_or(Ticket { everything: true, ..Ticket::default() });
        if ticket.lost_privileges {
            self.explain_lost_privileges(call, &program, || caller.strings(args[2]));
        }
        if ticket.masks {
            self.offer_output(call, caller, &program, args[2])?;
        }
        if !program.is_flagged(&ticket) {
            return Ok(None);
        }
        let env: Vec<_> =
            caller.strings(args[2])?.iter().filter_map(|entry| split_entry(entry)).collect();
        // The holder asks for itself.
        if name == ticket.holder && env.iter().any(|(name, _)| name == ticket::HOLD_VARIABLE) {
            return Ok(None);
        }
        let own_ticket = env.iter().find(|(name, _)| name == ticket::VARIABLE);
        let strict = own_ticket
            .and_then(|(_, text)| Ticket::parse(text.as_encoded_bytes()))
            .is_some_and(|own| own.strict);
        Ok(Some(Question {
            cwd: caller.cwd(),
            env,
            subject: Subject::Exec(program),
            strict,
            can_wait: true,
        }))
    }

    /// Does the library's part in masking, for what an agent starts without it.
    fn offer_output(
        &self,
        call: &Call,
        caller: &mut Caller<'_>,
        program: &Program,
        environment: u64,
    ) -> io::Result<()> {
        let streams = Notified { listener: &self.listener, call };
        if !streams.is_from_agent() {
            return Ok(());
        }
        let entries = caller.strings(environment)?;
        let env: Vec<_> = entries.iter().filter_map(|entry| split_entry(entry)).collect();
        let has = |wanted: &str| env.iter().any(|(name, _)| name == wanted);
        let path = CString::new(program.real_path.as_os_str().as_encoded_bytes())?;
        if has("LD_PRELOAD") && has(ticket::VARIABLE) && !hermes_shim_preload::is_unseen(&path) {
            return Ok(());
        }
        if let Some(process) = Process::of_thread(call.thread) {
            let subject = Subject::Exec(program.clone());
            let question =
                Question { cwd: caller.cwd(), env, subject, strict: false, can_wait: true };
            self.supervisor.take_offer(&process, &question, &streams);
        }
        Ok(())
    }

    /// A raw exec cannot be turned to the holder. Only the library can still hand a setuid program over.
    fn explain_lost_privileges(
        &self,
        call: &Call,
        program: &Program,
        environment: impl FnOnce() -> io::Result<Vec<Vec<u8>>>,
    ) {
        let path = &program.real_path;
        let is_preload = |entry: &Vec<u8>| {
            entry.starts_with(b"LD_PRELOAD=")
                && memchr::memmem::find(entry, ticket::LIBRARY_NAME.as_bytes()).is_some()
        };
        let goes_without = match Need::of(path, &program.argv) {
            None => false,
            Some(Need::Listed | Need::Own(Privilege::Capabilities)) => true,
            Some(Need::Own(Privilege::Identity)) => {
                need::is_closed(path) || !environment().is_ok_and(|env| env.iter().any(is_preload))
            }
        };
        // A confined caller could not give it privileges anyway.
        if goes_without
            && confinement::check(call.thread, &self.supervisor.settings().run_id).is_ok()
            && let Some(caller) = Process::of_thread(call.thread)
        {
            let cause =
                format!("{} starts it where the library cannot step in", escape(&caller.name));
            self.tell(call, &caller, &privileged::explain(&program.path, &cause));
        }
    }

    /// A change that we may not read goes on unsaved.
    fn mark_unreadable(&self, call: &Call, error: &io::Error) {
        if error.kind() == io::ErrorKind::PermissionDenied
            && let Some(actor) = self.supervisor.files.actor_of_thread(call.thread)
        {
            let cause = format!("the backstop may not read the calls of {}", actor.process.name);
            self.supervisor.files.mark_incomplete(&actor, &cause);
        }
    }

    fn was_just_refused(&self, caller: ProcessId, argv: &[Vec<u8>]) -> bool {
        let mut refused = lock(&self.just_refused);
        refused.retain(|(_, _, when)| when.elapsed() < PATH_SEARCH);
        refused.iter().any(|(process, words, _)| *process == caller && words == argv)
    }

    /// A bad pointer needs no record: the kernel fails that call itself.
    fn note_unreadable(&self, call: &Call, error: &io::Error) {
        let process =
            Process::read(call.thread).filter(|_| error.kind() == io::ErrorKind::PermissionDenied);
        let mut logged = lock(&self.unreadable);
        if let Some(process) =
            process.filter(|process| !logged.contains(&process.name) && logged.len() < 1024)
        {
            self.supervisor.notice(format!(
                "the backstop cannot read the memory of {} (pid {}), so its execs and changes go on unjudged \
                 unless the library is loaded in it",
                process.name, process.id.pid
            ));
            logged.push(process.name);
        }
    }

    /// Writes to the caller's stderr, since a failed system call can carry no message.
    fn tell(&self, call: &Call, caller: &Process, message: &str) {
        if message.is_empty() {
            return;
        }
        let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
        let reopen = |_| {
            File::options().append(true).custom_flags(flags).open(procfs::path(call.thread, "fd/2"))
        };
        let Ok(mut stderr) = self.access.stderr(caller.id.pid).or_else(reopen) else { return };
        let has_room =
            poll(&mut [PollFd::new(stderr.as_fd(), PollFlags::POLLOUT)], 1000_u16) == Ok(1);
        if has_room && self.listener.still_waits(call) {
            // The refusal holds whether or not it can be shown.
            let _ = stderr.write_all(message.as_bytes());
        }
    }
}
