//! The real parent of a program that runs outside the filter.

use std::ffi::{CString, OsStr};
use std::fs;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use anyhow::{Context, ensure};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::SigSet;
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{self, Pid};

use super::{
    Greeting, Outcome, Place, Request, TO_BACKGROUND, TO_FOREGROUND, TO_GROUP, receive,
    receive_descriptor, send,
};
use crate::backstop::privileged::may_start_outside;
use crate::base::exit::OWN_FAILURE;
use crate::base::procfs;
use crate::base::sys::{self, descriptor, inheritance, process};
use crate::launch::holder;
use crate::launch::witness::Witness;
use crate::session::membership;

/// How often a stand-in is woken until it has taken the last status.
const WAKE_EVERY_MS: u16 = 100;
const THIS_PROCESS: Pid = Pid::from_raw(0);

/// For the keeper, in which all signals are blocked. Returns the parent's pid.
pub fn fork_parent(stand_in: i32, channel: UnixStream) -> io::Result<i32> {
    process::fork(|| {
        sys::start::set_title(c"shim-parent", "hermes-shim: parent of a privileged program");
        descriptor::close_all_but(&[channel.as_fd()]);
        match Parent::start(stand_in, &channel) {
            Ok(parent) => parent.watch().map_or(OWN_FAILURE, |()| 0),
            Err(error) => {
                // If this fails, the stand-in has gone.
                let _ = send(&channel, &Outcome::Err(format!("{error:#}")));
                OWN_FAILURE
            }
        }
    })
}

struct Parent<'a> {
    channel: &'a UnixStream,
    stand_in: i32,
    program: i32,
    /// If not, the program leads a group of its own, in a session that we lead.
    shares_group: bool,
    terminal: Option<OwnedFd>,
    /// The group that gets the terminal when the caller's job gets its own. The program may be a shell.
    foreground: Pid,
    signals: SignalFd,
}

/// What the stand-in has sent.
struct Order {
    request: Request,
    file: OwnedFd,
    folder: OwnedFd,
    terminal: Option<OwnedFd>,
    descriptors: Vec<(RawFd, OwnedFd)>,
}

impl<'a> Parent<'a> {
    fn start(stand_in: i32, channel: &'a UnixStream) -> anyhow::Result<Self> {
        if let Some(run_id) = membership::run_id_of(stand_in) {
            membership::mark(0, &run_id);
        }
        // That works only within our own session.
        let group = unistd::getpgid(Some(Pid::from_raw(stand_in)));
        let shares_group = group.and_then(|group| unistd::setpgid(THIS_PROCESS, group)).is_ok();
        send(channel, &Greeting { pid: std::process::id() as i32, shares_group })?;

        let mut order = Order::receive(channel).context("its descriptors cannot be passed on")?;
        ensure!(
            may_start_outside(order.file.as_fd(), &order.request.argv),
            "somebody other than root could replace it"
        );
        join_cgroups_of(stand_in).context("it cannot be put into its caller's cgroup")?;
        if !shares_group {
            unistd::setsid()?;
        }
        let terminal = order.terminal.take();
        if let Some(terminal) = &terminal {
            descriptor::take_terminal(terminal.as_fd())?;
        }
        let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
        let signals = SignalFd::with_flags(&SigSet::all(), flags)?;
        let program = process::fork(|| {
            let name = order.request.argv.first().cloned().unwrap_or_default();
            let Err(error) = order.become_program(shares_group, terminal.as_ref());
            holder::report(Path::new(OsStr::from_bytes(&name)), &error)
        })?;
        if !shares_group {
            // Whichever of us is first makes the group, so that no signal to it comes too early.
            let _ = unistd::setpgid(Pid::from_raw(program), THIS_PROCESS);
        }
        // What came before the fork has not reached the program.
        while signals.read_signal()?.is_some() {}
        // If the stand-in has gone, `watch` ends the program.
        let _ = send(channel, &Outcome::Ok(()));
        let foreground = Pid::from_raw(program);
        Ok(Self { channel, stand_in, program, shares_group, terminal, foreground, signals })
    }

    fn watch(mut self) -> io::Result<()> {
        let mut witness = Witness::default();
        loop {
            let options = libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED;
            while let Some((_, status)) = process::wait(self.program, options) {
                // If the stand-in has gone, the next read tells.
                let _ = self.channel.write_all(&status.to_le_bytes());
                if libc::WIFCONTINUED(status) {
                    process::signal(self.stand_in, libc::SIGCONT);
                } else if !libc::WIFSTOPPED(status) {
                    return self.leave();
                }
            }
            let sources = [self.signals.as_fd(), self.channel.as_fd()];
            let mut sources = sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            poll(&mut sources, PollTimeout::NONE)?;
            let has_order = sources[1].any() == Some(true);
            // Drained before an order is read, as that may be about the same signal.
            while let Some(signal) = self.signals.read_signal()? {
                witness.note(signal.ssi_signo as i32);
            }
            if !has_order {
                continue;
            }
            let mut order = [0];
            if self.channel.read_exact(&mut order).is_err() {
                // Only SIGKILL ends the stand-in without a word, and it was meant for the program.
                self.signal(libc::SIGKILL, true);
                process::wait(self.program, 0);
                return Ok(());
            }
            match order[0] {
                TO_FOREGROUND => self.bring_to_foreground(),
                TO_BACKGROUND => self.take_terminal(),
                order => self.pass_on(order, &mut witness),
            }
        }
    }

    fn pass_on(&self, order: u8, witness: &mut Witness) {
        let signal = i32::from(order & !TO_GROUP);
        let has_it = witness.take(signal)
            && unistd::getpgid(Some(Pid::from_raw(self.program))) == Ok(unistd::getpgrp());
        if !has_it {
            self.signal(signal, order & TO_GROUP != 0);
        }
    }

    fn bring_to_foreground(&self) {
        if let Some(terminal) = &self.terminal
            && unistd::tcgetpgrp(terminal) == Ok(unistd::getpgrp())
        {
            // The first group may have ended meanwhile, and the terminal may have hung up.
            let _ = unistd::tcsetpgrp(terminal, self.foreground)
                .or_else(|_| unistd::tcsetpgrp(terminal, Pid::from_raw(self.program)));
            process::signal(-self.foreground.as_raw(), libc::SIGCONT);
        }
        self.signal(libc::SIGCONT, true);
    }

    /// From now on, the kernel stops the program when it reads the terminal.
    fn take_terminal(&mut self) {
        if let Some(terminal) = &self.terminal
            && let Ok(group) = unistd::tcgetpgrp(terminal)
            && group != unistd::getpgrp()
            && unistd::tcsetpgrp(terminal, unistd::getpgrp()).is_ok()
        {
            self.foreground = group;
        }
    }

    fn signal(&self, signal: i32, to_group: bool) {
        let leads_group = to_group && !self.shares_group;
        process::signal(if leads_group { -self.program } else { self.program }, signal);
    }

    /// Waits until the stand-in hangs up: it may have stopped itself just as the program went on.
    fn leave(mut self) -> io::Result<()> {
        // When we exit, the terminal's foreground group gets SIGHUP. That must not be a daemon's.
        self.take_terminal();
        let mut hang_up = [PollFd::new(self.channel.as_fd(), PollFlags::empty())];
        while poll(&mut hang_up, WAKE_EVERY_MS)? == 0 {
            process::signal(self.stand_in, libc::SIGCONT);
        }
        Ok(())
    }
}

impl Order {
    fn receive(channel: &UnixStream) -> io::Result<Self> {
        let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most, most)?;
        let request: Request = receive(channel)?;
        let file = receive_descriptor(channel)?;
        let folder = receive_descriptor(channel)?;
        let terminal = request.place.map(|_| receive_descriptor(channel)).transpose()?;
        let mut descriptors = Vec::new();
        for &number in &request.numbers {
            descriptors.push((number, receive_descriptor(channel)?));
        }
        Ok(Self { request, file, folder, terminal, descriptors })
    }

    fn become_program(
        self,
        shares_group: bool,
        terminal: Option<&OwnedFd>,
    ) -> io::Result<std::convert::Infallible> {
        if !shares_group {
            unistd::setpgid(THIS_PROCESS, THIS_PROCESS)?;
        }
        if let Some(terminal) = terminal
            && self.request.place == Some(Place::Foreground)
        {
            unistd::tcsetpgrp(terminal, unistd::getpgrp())?;
        }
        let entered = unistd::fchdir(self.folder);
        let file = inheritance::place_descriptors(self.descriptors, self.file)?;
        // Only now does stderr lead to the caller.
        entered?;
        let argv: Vec<CString> =
            self.request.argv.into_iter().map(CString::new).collect::<Result<_, _>>()?;
        self.request.attributes.apply()?;
        Err(inheritance::exec_file(file.as_fd(), &argv, &self.request.env))
    }
}

/// A caller's cgroup may hold limits, which the program must not shed.
fn join_cgroups_of(pid: i32) -> io::Result<()> {
    let theirs = fs::read_to_string(procfs::path(pid, "cgroup")).unwrap_or_default();
    let are_ours = || fs::read_to_string("/proc/self/cgroup").unwrap_or_default() == theirs;
    if let Some(path) = theirs.lines().find_map(|line| line.strip_prefix("0::"))
        && !are_ours()
    {
        fs::write(format!("/sys/fs/cgroup{path}/cgroup.procs"), "0")?;
    }
    if are_ours() { Ok(()) } else { Err(io::Error::other("it is one of version 1")) }
}
