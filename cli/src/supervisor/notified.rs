//! Answering the calls that the backstop reports, with the same gate and judge as the library's.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hermes_shim_preload::change;
use hermes_shim_preload::ticket::{self, Ticket};
use hermes_shim_preload::wire::target;
use nix::poll::{PollFd, PollFlags, poll};

use super::Supervisor;
use super::pool::{self, MOST_THREADS};
use crate::backstop::Access;
use crate::backstop::caller::Caller;
use crate::backstop::codex;
use crate::backstop::filter::{self, Abi, Watched};
use crate::base::procfs::{self, Process, ProcessId, split_entry};
use crate::base::sync::lock;
use crate::base::sys::process;
use crate::base::sys::seccomp::{Call, Listener};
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
        move |call| {
            // A call that got no answer would hang for good.
            if let Some((abi, Watched::File(change))) = filter::identify(call.arch, call.number) {
                let allowed =
                    catch_unwind(AssertUnwindSafe(|| backstop.allows_change(&call, abi, change)));
                // After EPERM, some agents try again in a way that they think will work.
                return backstop.listener.answer(&call, allowed.unwrap_or(true), libc::EACCES);
            }
            let allowed =
                catch_unwind(AssertUnwindSafe(|| backstop.allows(&call))).unwrap_or(false);
            backstop.listener.answer(&call, allowed, libc::EPERM);
        },
    );
}

impl Backstop {
    fn allows_change(&self, call: &Call, abi: &Abi, change: change::Call) -> bool {
        let report = Caller::new(call.thread, abi.pointer_size, &self.access)
            .report(change, abi.arguments(call));
        let report = report.inspect_err(|error| self.note_unreadable(call, error)).ok().flatten();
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
        let Some(signal_argument) = watched.signal_argument() else {
            let (dir, args) = if watched == Watched::Execve {
                (libc::AT_FDCWD, &args[..])
            } else {
                (args[0] as i32, &args[1..])
            };
            return self.exec_question(&mut caller, dir, args);
        };
        let (id, number) = (args[0] as i32, args[signal_argument] as i32);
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
            let _ = stderr.write_all(message.as_bytes());
        }
    }
}
