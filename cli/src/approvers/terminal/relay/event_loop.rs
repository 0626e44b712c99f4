//! The relay's loop: copying bytes, and showing a prompt while requests wait.

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::poll::PollFlags;
use nix::sys::signal::Signal;
use nix::sys::termios::SpecialCharacterIndices::{VINTR, VSUSP};

use super::bell::{self, Bell};
use super::job::Job;
use super::line::Line;
use super::overlay::Overlay;
use super::screen::Screen;
use super::{Agent, Exit, News};
use crate::approvers::terminal::device::wait;
use crate::approvers::terminal::inbox::Inbox;
use crate::approvers::terminal::prompt::{Reaction, UnfinishedLine, card};
use crate::approvers::terminal::signals::Signals;
use crate::base::text::announce;
use crate::protocol::approval::{Choice, Event};

/// How often to look at what has no event: the countdown, a pause in typing, the foreground.
const TICK: Duration = Duration::from_millis(50);
/// How long a prompt waits for the agent to finish an escape sequence, or to get a whole paste.
const COURTESY: Duration = Duration::from_secs(1);
/// How long the agent gets to notice a false size, or to act on Ctrl-Z.
const MOMENT: Duration = Duration::from_millis(200);
/// The agent runs on behind a prompt until it has written this much.
const MOST_HELD: usize = 16 << 20;

pub struct EventLoop {
    pub(super) line: Line,
    pub(super) screen: Screen,
    pub(super) signals: Signals,
    pub(super) job: Job,
    session_dir: PathBuf,
    inbox: Option<Inbox>,
    overlay: Option<Overlay>,
    unfinished: Option<UnfinishedLine>,
    /// The agent's output that has not been shown yet.
    held: Vec<u8>,
    /// How the request that is shown ended.
    ending: String,
    prompt_due: Option<Instant>,
    no_prompt_before: Instant,
    no_input_before: Instant,
    true_size_due: Option<Instant>,
}

impl EventLoop {
    pub fn new(line: Line, session_dir: &Path) -> io::Result<Self> {
        let signals = Signals::catch()?;
        let inbox = Inbox::of_session(session_dir)
            .inspect_err(|error| announce(format_args!("no prompt can appear here: {error}")))
            .ok();
        Ok(Self {
            screen: Screen::new(line.terminal.size()),
            line,
            signals,
            job: Job::default(),
            session_dir: session_dir.to_owned(),
            inbox,
            overlay: None,
            unfinished: None,
            held: Vec::new(),
            ending: String::new(),
            prompt_due: None,
            no_prompt_before: Instant::now(),
            no_input_before: Instant::now(),
            true_size_due: None,
        })
    }

    pub fn run(mut self, agent: &mut dyn Agent) -> io::Result<Exit> {
        self.follow_foreground();
        self.line.pass_on_type_ahead();
        agent.start();
        let exit = self.relay(agent);
        self.finish(exit.as_ref().ok().copied());
        exit
    }

    fn relay(&mut self, agent: &mut dyn Agent) -> io::Result<Exit> {
        loop {
            let [signals, news, events, terminal, pty] = self.wait(agent)?;
            if !signals.is_empty() {
                self.on_signals(agent);
            }
            self.follow_foreground();
            if terminal.intersects(PollFlags::POLLHUP | PollFlags::POLLERR) {
                self.line.hang_up();
            } else if terminal.contains(PollFlags::POLLIN) {
                self.on_input();
            } else if let Some(overlay) = &mut self.overlay {
                overlay.dialog.idle(Instant::now());
            }
            if let Some(pty) = self.line.pty.as_ref().filter(|_| pty.contains(PollFlags::POLLIN)) {
                pty.read_output(&mut self.held);
            }
            if !events.is_empty() {
                self.on_events();
            }
            if !news.is_empty() {
                match agent.news()? {
                    News::Stopped(signal) => self.stop_with(signal, agent),
                    News::Exited(code) => return Ok(self.true_exit(code, agent)),
                    News::Killed(signal) => return Ok(Exit::Signal(signal)),
                }
            }
            if self.overlay.is_none() {
                self.follow_modes(agent);
            }
            self.stop_background_reader(agent);
            self.update_screen();
            self.line.send();
        }
    }

    fn wait(&self, agent: &dyn Agent) -> io::Result<[PollFlags; 5]> {
        let line = &self.line;
        let now = Instant::now();
        let wanted = |read: bool, write: bool| {
            let mut flags = PollFlags::empty();
            flags.set(PollFlags::POLLIN, read);
            flags.set(PollFlags::POLLOUT, write);
            flags
        };
        let is_muted = now < self.no_input_before;
        let reads_keys =
            line.is_attached && !is_muted && (line.to_agent.is_empty() || self.overlay.is_some());
        let reads_output = line.to_terminal.is_empty() && self.held.len() < MOST_HELD;
        let terminal = (line.terminal.as_fd(), wanted(reads_keys, !line.to_terminal.is_empty()));
        let is_timed =
            !line.is_attached || is_muted || self.waiting() > 0 || self.true_size_due.is_some();
        wait(
            [
                Some((self.signals.as_fd(), PollFlags::POLLIN)),
                Some((agent.fd(), PollFlags::POLLIN)),
                self.inbox.as_ref().map(|inbox| (inbox.as_fd(), PollFlags::POLLIN)),
                line.pty.as_ref().map(|_| terminal),
                line.pty
                    .as_ref()
                    .map(|pty| (pty.as_fd(), wanted(reads_output, !line.to_agent.is_empty()))),
            ],
            (is_timed && line.pty.is_some()).then_some(TICK),
        )
    }

    fn waiting(&self) -> usize {
        self.inbox.as_ref().map_or(0, |inbox| inbox.waiting().len())
    }

    pub(super) fn start_bell(&self) -> Option<Bell> {
        let known = self.inbox.as_ref()?.waiting().iter();
        Bell::start(self.line.terminal.as_fd(), &self.session_dir, known).ok()
    }

    fn on_input(&mut self) {
        let Some(overlay) = &mut self.overlay else {
            let now = Instant::now();
            if let Some(unfinished) = self.unfinished.as_mut().filter(|it| it.goes_on(now)) {
                let input = self.line.read().unwrap_or_default();
                self.line.to_agent.extend(unfinished.swallow(&input, now));
            } else if !(self.line.agent_wants_input() && self.line.read_for_agent()) {
                self.no_input_before = Instant::now() + TICK;
            }
            return;
        };
        let input = self.line.read().unwrap_or_default();
        for reaction in overlay.dialog.input(&input, Instant::now()) {
            match reaction {
                Reaction::PassOn(bytes) => self.line.to_agent.extend(bytes),
                Reaction::Answer(choice, reason) => self.answer(choice, reason),
                Reaction::Interrupt => {
                    // First, or a script would go on to its next command.
                    self.line.press(VINTR, Signal::SIGINT);
                    self.answer(Choice::Deny, None);
                }
                Reaction::Suspend => {
                    self.close_prompt();
                    self.line.press(VSUSP, Signal::SIGTSTP);
                    self.no_prompt_before = Instant::now() + MOMENT;
                }
            }
        }
    }

    fn answer(&mut self, choice: Choice, reason: Option<String>) {
        let (Some(inbox), Some(overlay)) = (&mut self.inbox, &mut self.overlay) else { return };
        match inbox.answer(&overlay.dialog.request.approval_id, choice, reason) {
            Ok(note) => self.ending = note,
            Err(rejection) => {
                self.ending = rejection.to_string();
                overlay.dialog.complain(rejection.to_string());
            }
        }
    }

    fn on_events(&mut self) {
        let shown = self.overlay.as_ref().map(|overlay| overlay.dialog.request.approval_id.clone());
        for event in self.inbox.iter_mut().flat_map(Inbox::receive) {
            match event {
                Event::Resolved(resolution) if Some(&resolution.approval_id) == shown.as_ref() => {
                    self.ending = card::ending(&resolution);
                }
                Event::Required(request) if !self.line.is_attached => {
                    self.line.show(bell::notice(&request).as_bytes());
                }
                _ => {}
            }
        }
    }

    /// Shows the oldest request, or else the agent's output.
    fn update_screen(&mut self) {
        let now = Instant::now();
        let oldest = self.inbox.as_ref().and_then(|inbox| inbox.waiting().front());
        let oldest = oldest.filter(|_| self.line.is_attached && now >= self.no_prompt_before);
        match (oldest, &mut self.overlay) {
            (None, _) => self.close_prompt(),
            (Some(request), Some(overlay)) => {
                if request.approval_id != overlay.dialog.request.approval_id {
                    overlay.turn_to(
                        request.clone(),
                        &std::mem::take(&mut self.ending),
                        &mut self.line,
                    );
                }
                overlay.dialog.request.commands = request.commands;
            }
            (Some(request), None) => {
                let request = request.clone();
                self.show_held();
                let due = *self.prompt_due.get_or_insert(now + COURTESY);
                if now >= due || (self.screen.is_at_boundary() && !self.line.is_mid_paste()) {
                    self.no_input_before = now;
                    let mut overlay = Overlay::open(request, &mut self.line, &self.screen);
                    let answers_another = self.unfinished.take().is_some_and(|it| it.goes_on(now));
                    if self.line.take_begun_line() || answers_another {
                        overlay.dialog.inherit_line();
                    }
                    self.overlay = Some(overlay);
                }
            }
        }
        let others = self.waiting().saturating_sub(1);
        if let Some(overlay) = &mut self.overlay {
            overlay.draw(&mut self.line, others);
        } else if self.true_size_due.take_if(|due| now >= *due).is_some() {
            self.resize();
        }
    }

    /// Gives the screen back if a prompt has it, and shows what the agent wrote meanwhile.
    pub(super) fn close_prompt(&mut self) {
        self.prompt_due = None;
        let Some(overlay) = self.overlay.take() else { return self.show_held() };
        self.unfinished = overlay.dialog.is_mid_line().then(|| UnfinishedLine::new(Instant::now()));
        self.screen.resize(self.line.terminal.size());
        overlay.close(&std::mem::take(&mut self.ending), &mut self.line, &self.screen);
        self.show_held();
        // A change of size is the one request to redraw that every full-screen program heeds.
        let needs_redraw = self.screen.needs_redraw();
        self.line.copy_size(u16::from(needs_redraw));
        self.true_size_due = needs_redraw.then(|| Instant::now() + MOMENT);
    }

    /// Waits while a prompt is up: agents ask for the cursor's position when the size changes, and
    /// some give up if no reply comes.
    pub(super) fn resize(&mut self) {
        if self.overlay.is_none() {
            self.screen.resize(self.line.terminal.size());
            self.line.copy_size(0);
        }
    }

    /// Shows all that the agent has written. Bounded, since a daemon may never stop writing.
    pub(super) fn drain(&mut self) {
        const MORE_THAN_A_PTY_HOLDS: usize = 256 << 10;
        let limit = self.held.len() + MORE_THAN_A_PTY_HOLDS;
        if let Some(pty) = &self.line.pty {
            while self.held.len() < limit && pty.read_output(&mut self.held) {}
        }
        self.close_prompt();
    }

    fn show_held(&mut self) {
        if !self.held.is_empty() {
            self.screen.observe(&self.held);
            self.line.show(&std::mem::take(&mut self.held));
        }
    }
}
