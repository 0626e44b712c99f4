//! Job control: to the shell, this process stands for the agent.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::poll::PollFlags;
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::SpecialCharacterIndices::{VINTR, VQUIT};
use nix::unistd::Pid;

use super::event_loop::EventLoop;
use super::{Agent, Exit};
use crate::approvers::terminal::device::wait;
use crate::approvers::terminal::signals::Caught;
use crate::base::sys::tty;

/// What a background reader has just forked may leave the group before that is stopped.
const TIME_TO_DETACH: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Job {
    /// The agent was told to stop by a signal to this process.
    stop_was_forwarded: bool,
    /// It was told to stop for using the terminal from the background.
    is_being_stopped: bool,
    /// Since when it has been reading from the background.
    reads_since: Option<Instant>,
    /// No shell could continue the job, so the kernel does not stop it.
    is_orphaned: bool,
    /// Ctrl-C or Ctrl-\ was passed on, and should be the agent's end.
    fatal_key: Option<Signal>,
}

impl EventLoop {
    /// Polled, because `fg` sends no signal to a job that is running.
    pub(super) fn follow_foreground(&mut self) {
        match (self.line.is_attached, self.line.terminal.is_foreground()) {
            (false, true) if self.line.pty.is_some() => {
                self.line.attach();
                self.resize();
            }
            (true, false) => self.line.detach(),
            _ => {}
        }
    }

    /// A program that sets the terminal's modes from the background is stopped, before it can
    /// paint over the shell. The pty cannot know that it is in the background, so this does it.
    pub(super) fn follow_modes(&mut self, agent: &mut dyn Agent) {
        let needs_following = self.line.is_shared() || !self.line.is_attached;
        if needs_following && self.line.follow_modes() && !self.line.terminal.is_foreground() {
            self.job.is_being_stopped = true;
            agent.signal_group(Signal::SIGTTOU as i32);
        }
    }

    /// The same goes for a program that reads the terminal from the background.
    pub(super) fn stop_background_reader(&mut self, agent: &mut dyn Agent) {
        let reads = !(self.line.is_attached || self.job.is_being_stopped || self.job.is_orphaned)
            && self.line.pty.as_ref().is_some_and(|pty| pty.has_reader());
        self.job.reads_since = reads.then(|| self.job.reads_since.unwrap_or_else(Instant::now));
        if self.job.reads_since.is_some_and(|since| since.elapsed() >= TIME_TO_DETACH) {
            self.job.is_being_stopped = true;
            agent.signal_group(Signal::SIGTTIN as i32);
        }
    }

    /// Ctrl-C reaches the rest of a pipeline before we can pass it on. The agent may then end by
    /// itself, at the end of its input, when that key would have ended it first.
    pub(super) fn true_exit(&mut self, code: u8, agent: &dyn Agent) -> Exit {
        let pending = self.signals.take().into_iter().filter(is_fatal_key);
        let key = self.job.fatal_key.into_iter().chain(pending.map(|caught| caught.signal));
        key.map(|signal| signal as i32)
            .find(|signal| !agent.heeds(*signal))
            .map_or(Exit::Code(code), Exit::Signal)
    }

    pub(super) fn on_signals(&mut self, agent: &mut dyn Agent) {
        for caught in self.signals.take() {
            // We are awake, so this only echoes a SIGCONT of ours. Passed on, it could undo the next stop.
            let is_echo = caught.signal == Signal::SIGCONT && caught.sender == agent.parent();
            if !is_echo {
                self.on_signal(caught, agent);
            }
        }
    }

    fn on_signal(&mut self, caught: Caught, agent: &mut dyn Agent) {
        use Signal::{SIGCONT, SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
        if is_fatal_key(&caught) {
            self.job.fatal_key = Some(caught.signal).filter(|key| !agent.heeds(*key as i32));
        }
        self.job.stop_was_forwarded |= matches!(caught.signal, SIGTSTP | SIGTTIN | SIGTTOU);
        match (caught.signal, &self.line.pty) {
            (SIGWINCH, _) => self.resize(),
            (SIGCONT, _) => {
                // After a SIGSTOP that we could not see coming, the shell has set its own modes.
                self.close_prompt();
                self.line.is_attached = false;
                self.follow_foreground();
                (self.job.stop_was_forwarded, self.job.is_being_stopped) = (false, false);
                self.job.reads_since = None;
                agent.signal_group(SIGCONT as i32);
            }
            (SIGINT | SIGQUIT | SIGTSTP, Some(pty)) if caught.from_kernel => {
                // It fails when no job is left to take the signal.
                let _ = tty::signal_foreground(pty, caught.signal);
            }
            (signal, _) => agent.signal(signal as i32),
        }
    }

    /// Stops as the agent has, and continues it when the shell continues us.
    pub(super) fn stop_with(&mut self, signal: i32, agent: &mut dyn Agent) {
        self.drain();
        self.flush();
        self.line.follow_modes();
        self.line.detach();
        let bell = self.start_bell();
        let was_for_terminal = matches!(signal, libc::SIGTTIN | libc::SIGTTOU);
        if was_for_terminal && self.job.is_being_stopped && self.line.terminal.is_foreground() {
            // `fg` came in between, and sent no signal. So look as late as can be.
            self.job.is_being_stopped = false;
            self.follow_foreground();
            return agent.signal_group(libc::SIGCONT);
        }
        let signal = Signal::try_from(signal).unwrap_or(Signal::SIGSTOP);
        // A stop from the keyboard would have reached the whole job, such as a script that runs us.
        let from_outside = signal == Signal::SIGSTOP && !self.line.typed_lately();
        let own_signal = if signal == Signal::SIGSTOP { Signal::SIGTSTP } else { signal };
        self.signals.stop(own_signal, !from_outside && !self.job.stop_was_forwarded);
        drop(bell);
        let mut caught = self.signals.take();
        if !from_outside && !caught.iter().any(|caught| caught.signal == Signal::SIGCONT) {
            // We were not stopped, as no shell could continue us. Nor would the agent have been.
            self.job.is_orphaned = true;
            caught.push(Caught { signal: Signal::SIGCONT, from_kernel: false, sender: 0 });
        }
        for signal in caught {
            self.on_signal(signal, agent);
        }
    }

    /// Leaves the terminal as the next program expects it. `exit` is `None` if the agent was lost.
    pub(super) fn finish(&mut self, exit: Option<Exit>) {
        self.drain();
        // A program that ends well may mean its modes to stay, as `tput civis` does.
        if exit != Some(Exit::Code(0)) && self.line.is_attached {
            self.line.show(self.screen.abandon().as_bytes());
        }
        self.flush();
        self.line.return_unread_input();
        self.line.detach();
        // Ctrl-C would have reached a script that runs us too, and ended its loop.
        for (key, signal) in [(VINTR, Signal::SIGINT), (VQUIT, Signal::SIGQUIT)] {
            if exit == Some(Exit::Signal(signal as i32)) && self.line.last_key_was(key) {
                // We are in that group, so it cannot fail.
                let _ = kill(Pid::from_raw(0), signal);
            }
        }
    }

    /// Waits until the terminal has taken all output, or a signal says to give up.
    fn flush(&mut self) {
        use Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
        self.line.send();
        while !self.line.to_terminal.is_empty() {
            let terminal = (self.line.terminal.as_fd(), PollFlags::POLLOUT);
            let ends = |it: &Caught| matches!(it.signal, SIGHUP | SIGINT | SIGQUIT | SIGTERM);
            if wait([Some(terminal), Some((self.signals.as_fd(), PollFlags::POLLIN))], None)
                .is_err()
                || self.signals.take().iter().any(ends)
            {
                return;
            }
            self.line.send();
        }
    }
}

fn is_fatal_key(caught: &Caught) -> bool {
    caught.from_kernel && matches!(caught.signal, Signal::SIGINT | Signal::SIGQUIT)
}
