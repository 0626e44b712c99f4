//! The process that the caller takes for the program: it passes signals on, stops when the program
//! stops, and ends as the program ended.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use hermes_shim_preload::backstop::Privilege;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use nix::unistd::{AccessFlags, access};

use super::group::GroupMember;
use super::terminal::Relay;
use super::{
    Greeting, Outcome, Place, Request, TO_BACKGROUND, TO_FOREGROUND, TO_GROUP, receive, send,
    send_descriptor,
};
use crate::approvers::terminal::{Exit, News};
use crate::backstop::confinement::Obstacle;
use crate::backstop::filter::START_OUTSIDE;
use crate::backstop::privileged::{Need, explain};
use crate::base::procfs::Status;
use crate::base::sys::inheritance::{self, Attributes};
use crate::base::sys::{descriptor, process, seccomp};
use crate::base::text::{announce, escape};
use crate::launch::keeper::front;
use crate::protocol::question::Program;
use crate::session::environment::Environment;
use crate::session::membership;

/// A pty tells nobody when its modes change.
const MODES_EVERY_MS: u16 = 50;

enum Failure {
    /// The program would have no privileges without us either.
    Confined,
    /// In another namespace it has its privileges only there, if any.
    Elsewhere,
    /// It completes "it runs without its privileges, as".
    Because(String),
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Because(format!("it could not be started outside the backstop ({error})"))
    }
}

/// For a program that has had its verdict. Returns only if it is to run in this process's place.
pub fn stand_in_if_needed(program: &Program, env: &Environment) {
    let Some(need) = Need::of(&program.real_path, &program.argv) else { return };
    if !process::is_under_backstop() {
        return;
    }
    match StandIn::start(program, env) {
        Ok(stand_in) => process::exit_at_once(front::imitate(stand_in.follow())),
        Err(Failure::Confined) if need == Need::Own(Privilege::Identity) => announce(format_args!(
            "{} runs without its privileges, as it is below a process that has confined itself. \
             That holds with `--backstop off` too.",
            escape(&program.path.file_name().unwrap_or_default().to_string_lossy())
        )),
        Err(Failure::Confined | Failure::Elsewhere) => {}
        Err(Failure::Because(cause)) => {
            // A closed stderr is the caller's choice.
            let _ = io::stderr().write_all(explain(&program.path, &cause).as_bytes());
        }
    }
}

struct StandIn {
    channel: UnixStream,
    parent: Greeting,
    signals: SignalFd,
    terminal: Option<Relay>,
    /// Only if the program has a process group of its own.
    group: Option<GroupMember>,
    /// A process has sent us a signal that stops, and has chosen who else gets it.
    was_told_to_stop: bool,
}

impl StandIn {
    fn start(program: &Program, env: &Environment) -> Result<Self, Failure> {
        let attributes = Attributes::own()?;
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let started = Self::start_blocked(program, env, attributes);
        if started.is_err() {
            mask.thread_set_mask()?;
        }
        started
    }

    fn start_blocked(
        program: &Program,
        env: &Environment,
        attributes: Attributes,
    ) -> Result<Self, Failure> {
        // For `pkill`, and for the supervisor's note on the step.
        let name = program.path.file_name().unwrap_or_default();
        nix::sys::prctl::set_name(&CString::new(name.as_bytes())?)?;
        let channel = ask_for_parent()?;
        if access(".", AccessFlags::X_OK).is_err() {
            return Err(Failure::Because("you may not enter the current folder".into()));
        }
        let file = open_path(&program.real_path)?;
        let folder = open_path("/proc/self/cwd".as_ref())?;
        let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
        let signals = SignalFd::with_flags(&SigSet::all(), flags)?;
        let parent: Greeting = receive(&channel)?;
        let terminal = if parent.shares_group { None } else { Relay::open()? };

        let inherited = inheritance::descriptors();
        let request = Request {
            argv: program.argv.clone(),
            env: env.0.clone(),
            attributes,
            numbers: inherited.iter().map(AsRawFd::as_raw_fd).collect(),
            place: terminal.as_ref().map(Relay::place),
        };
        send(&channel, &request)?;
        let mut sent = vec![file.as_fd(), folder.as_fd()];
        sent.extend(terminal.as_ref().map(Relay::slave));
        for fd in inherited {
            sent.push(terminal.as_ref().map_or(fd, |terminal| terminal.in_place_of(fd)));
        }
        for fd in sent {
            send_descriptor(&channel, fd)?;
        }
        receive::<Outcome>(&channel)?.map_err(Failure::Because)?;
        Ok(Self { channel, parent, signals, terminal, group: None, was_told_to_stop: false })
    }

    /// The caller must exit without returning, as all its descriptors are closed.
    fn follow(mut self) -> Exit {
        let mut own = vec![self.channel.as_fd(), self.signals.as_fd()];
        own.extend(self.terminal.iter().flat_map(Relay::descriptors));
        descriptor::close_all_but(&own);
        front::release_streams();
        if !self.parent.shares_group {
            // Without it, a signal to the group reaches the program alone.
            self.group = GroupMember::start().ok();
        }
        let parents_end = process::pidfd(self.parent.pid);
        // Only SIGKILL ends the parent without a word.
        let exit = self.await_end().unwrap_or(Exit::Signal(libc::SIGKILL));
        self.group = None;
        // If the parent outlived us, it would count as something that the caller has left running.
        if let Ok(parents_end) = parents_end
            && self.channel.shutdown(Shutdown::Both).is_ok()
        {
            let mut source = [PollFd::new(parents_end.as_fd(), PollFlags::POLLIN)];
            // If this fails, it ends a moment after us.
            let _ = poll(&mut source, PollTimeout::NONE);
        }
        if let Some(terminal) = self.terminal {
            terminal.finish();
        }
        exit
    }

    fn await_end(&mut self) -> io::Result<Exit> {
        loop {
            let mut patience = PollTimeout::NONE;
            if let Some(terminal) = &mut self.terminal {
                terminal.relay();
                patience = MODES_EVERY_MS.into();
            }
            let mut sources = vec![self.channel.as_fd(), self.signals.as_fd()];
            sources.extend(self.terminal.iter().flat_map(Relay::sources));
            let mut sources: Vec<PollFd<'_>> =
                sources.into_iter().map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
            poll(&mut sources, patience)?;
            // Before SIGCONT is passed on, or the program would be stopped again at its next read.
            let has_come_forward = self.follow_job() == Some(Place::Foreground);
            while let Some(signal) = self.signals.read_signal()? {
                self.pass_on(&signal);
            }
            let mut stopped_by = None;
            while self.has_news()? {
                let mut status = [0; 4];
                self.channel.read_exact(&mut status)?;
                stopped_by = match i32::from_le_bytes(status) {
                    status if libc::WIFCONTINUED(status) => None,
                    status => match front::news_of(status) {
                        News::Stopped(signal) => Some(signal),
                        News::Exited(status) => return Ok(Exit::Code(status)),
                        News::Killed(signal) => return Ok(Exit::Signal(signal)),
                    },
                };
            }
            if let Some(signal) = stopped_by.filter(|_| !has_come_forward) {
                self.stop(signal);
            }
        }
    }

    /// Returns the new place of the caller's job, if it has moved.
    fn follow_job(&mut self) -> Option<Place> {
        let place = self.terminal.as_mut()?.follow_job()?;
        self.order(if place == Place::Foreground { TO_FOREGROUND } else { TO_BACKGROUND });
        Some(place)
    }

    /// Stops as the program has, and returns when we are continued.
    fn stop(&mut self, signal: i32) {
        let was_told = std::mem::take(&mut self.was_told_to_stop);
        if let Some(terminal) = &mut self.terminal {
            terminal.give_back();
            if !was_told && signal != libc::SIGSTOP {
                // A terminal stops a whole job. A script that ran on would keep it from its shell.
                process::signal(0, signal);
            }
        }
        process::suffer(signal);
        let was_continued = Status::read(std::process::id() as i32)
            .is_some_and(|status| status.has_bit("ShdPnd", libc::SIGCONT - 1));
        // The kernel does not stop a job that has no shell to continue it. In a group of its own,
        // the program was stopped all the same.
        if !was_continued && !self.parent.shares_group {
            self.order(TO_FOREGROUND);
        }
    }

    fn order(&mut self, order: u8) {
        // If the parent has gone, the next read tells.
        let _ = self.channel.write_all(&[order]);
    }

    fn has_news(&self) -> io::Result<bool> {
        let mut source = [PollFd::new(self.channel.as_fd(), PollFlags::POLLIN)];
        Ok(poll(&mut source, PollTimeout::ZERO)? == 1)
    }

    fn pass_on(&mut self, signal: &siginfo) {
        let number = signal.ssi_signo as i32;
        if number == libc::SIGCHLD || signal.ssi_pid as i32 == self.parent.pid {
            return;
        }
        let is_groups = self.group.as_mut().is_some_and(|group| group.take(number));
        let is_terminals = signal.ssi_code == libc::SI_KERNEL && number != libc::SIGALRM;
        if is_terminals && self.terminal.as_ref().is_some_and(|terminal| terminal.repeat(number)) {
            return;
        }
        self.was_told_to_stop |= matches!(number, libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU);
        // A job that was stopped as a whole must go on as a whole.
        let reach = if is_groups || is_terminals || number == libc::SIGCONT { TO_GROUP } else { 0 };
        self.order(number as u8 | reach);
    }
}

fn ask_for_parent() -> Result<UnixStream, Failure> {
    // A filter of the caller's own might end us for a call that it does not know.
    if membership::is_confined() {
        return Err(Failure::Confined);
    }
    let error = match seccomp::ask_for_descriptor(START_OUTSIDE) {
        Ok(channel) => return Ok(channel.into()),
        Err(error) => error,
    };
    let because = |cause: &str| Failure::Because(cause.into());
    Err(match error.raw_os_error().and_then(Obstacle::from_number) {
        Some(Obstacle::Confined) => because("its limit on file locks (`ulimit -x`) was changed"),
        Some(Obstacle::Elsewhere) => Failure::Elsewhere,
        Some(Obstacle::NoKeeper) => because("the session's keeper could not start it"),
        Some(Obstacle::OldKernel) => because("starting it outside the backstop needs Linux 5.9"),
        None if error.raw_os_error() == Some(libc::EINVAL) => {
            because("a session of root's starts nothing outside the backstop")
        }
        None => error.into(),
    })
}

fn open_path(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_PATH).open(path)
}
