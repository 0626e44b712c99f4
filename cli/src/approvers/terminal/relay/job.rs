//! Job control: to the shell, this process stands for the agent.

use std::os::fd::AsFd;

use nix::poll::PollFlags;
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::SpecialCharacterIndices::{VINTR, VQUIT};
use nix::unistd::Pid;

use super::event_loop::EventLoop;
use super::{Agent, Exit};
use crate::approvers::terminal::device::wait;
use crate::approvers::terminal::signals::Caught;
use crate::base::sys::tty;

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
            agent.signal(Signal::SIGTTOU as i32);
        }
    }

    pub(super) fn on_signal(&mut self, caught: Caught, agent: &mut dyn Agent) {
        use Signal::{SIGCONT, SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
        self.stop_was_forwarded |= matches!(caught.signal, SIGTSTP | SIGTTIN | SIGTTOU);
        match (caught.signal, &self.line.pty) {
            (SIGWINCH, _) => self.resize(),
            (SIGCONT, _) => {
                // After a SIGSTOP that we could not see coming, the shell has set its own modes.
                self.close_prompt();
                self.line.is_attached = false;
                self.follow_foreground();
                self.stop_was_forwarded = false;
                agent.resume();
            }
            (SIGINT | SIGQUIT | SIGTSTP, Some(pty)) if caught.from_kernel => {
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
        let signal = Signal::try_from(signal).unwrap_or(Signal::SIGSTOP);
        // A stop from the keyboard would have reached the whole job, such as a script that runs us.
        let from_outside = signal == Signal::SIGSTOP && !self.line.typed_lately();
        let own_signal = if signal == Signal::SIGSTOP { Signal::SIGTSTP } else { signal };
        self.signals.stop(own_signal, !from_outside && !self.stop_was_forwarded);
        let mut caught = self.signals.take();
        if !from_outside && !caught.iter().any(|caught| caught.signal == Signal::SIGCONT) {
            // We were not stopped, as no shell could continue us. Nor would the agent have been.
            caught.push(Caught { signal: Signal::SIGCONT, from_kernel: false });
        }
        caught.into_iter().for_each(|caught| self.on_signal(caught, agent));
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
