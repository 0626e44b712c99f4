//! One report: what it is about, whether it needs a verdict, and its record.

use std::path::{Path, PathBuf};

use hermes_shim_preload::change::{Action, detail};
use hermes_shim_rules::files::{Places, only_reads};

use super::guarding::Concern;
use super::locate::{Located, locate};
use super::{Actor, Files, State};
use crate::protocol::question::{FORETOLD, Report};
use crate::undo::{Doer, Ending, Look, Operation, StepId, Store, spot};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// Posted, and not waited for.
    Note,
    /// Posted, and waited for. The answer can carry no message.
    Board,
    Socket,
    Backstop,
}

pub enum Handled {
    Done,
    Notice(String),
    Refused(String),
    /// Nothing has been recorded. The concern's step stays open until it has its verdict.
    NeedsVerdict(StepId, Concern),
    /// Nothing has been recorded, as the board cannot carry the answer.
    NeedsSocket,
}

/// A report, with its paths as we see them.
pub struct Event {
    pub action: Action,
    pub first: PathBuf,
    pub second: Option<PathBuf>,
    /// Other spellings, which may be protected where the real path is not.
    pub named: Vec<PathBuf>,
    /// What is at the first path.
    pub look: Option<Look>,
    pub details: u16,
    looks_possible: bool,
}

impl Event {
    /// `None` if the call will fail, or changes nothing that we can see.
    pub fn of(actor: &Actor, report: &Report, thread: i32) -> Option<Self> {
        let (summary, has_second) =
            (report.summary, matches!(report.summary.action, Action::Rename | Action::Link));
        let flagged = Some(report.flagged.clone()).filter(|path| path.is_absolute());
        let second = has_second.then(|| report.second.clone());
        let (action, details) = (summary.action, summary.details);
        let mut event = Self {
            action,
            first: report.first.clone(),
            second,
            named: flagged.into_iter().collect(),
            look: None,
            details,
            looks_possible: true,
        };
        if summary.has(detail::UNRESOLVED) || actor.foreign_view.is_some() {
            event.locate(actor, thread)?;
        }
        let is_plain = |path: &Path| {
            path.is_absolute()
                && memchr::memmem::find(path.as_os_str().as_encoded_bytes(), b"/..")
                    .is_none_or(|_| path.iter().all(|name| name != ".."))
        };
        (is_plain(&event.first) && event.second.as_deref().is_none_or(is_plain)).then_some(event)
    }

    fn locate(&mut self, actor: &Actor, thread: i32) -> Option<()> {
        let is_foreign = actor.foreign_view.is_some();
        let first = locate(thread, is_foreign, &self.first, self.has(detail::FOLLOWS));
        let second = self.second.as_ref().map(|second| locate(thread, is_foreign, second, false));
        let (first, second) = match (first, second) {
            (Some(first), Some(second)) => (first, Some(second?)),
            // The source of a link may have no name yet.
            (None, Some(_)) if self.action == Action::Link => {
                (self.action, self.first, self.details) = (Action::Make, self.second.take()?, 0);
                return self.locate(actor, thread);
            }
            (first, _) => (first?, None),
        };
        // The pid may have gone to a process that sees more.
        if is_foreign && actor.process.link("ns/mnt") != actor.foreign_view {
            return None;
        }
        let changes_names = !matches!(self.action, Action::Open | Action::Truncate | Action::Mode);
        let is_in_reach = |one: &Located| one.is_shared() && one.is_writable(changes_names);
        if second.as_ref().is_some_and(|second| {
            first.is_on_another_mount(second) && self.action == Action::Rename
        }) || is_foreign && !(is_in_reach(&first) && second.as_ref().is_none_or(is_in_reach))
        {
            return None;
        }
        self.looks_possible = !changes_names
            || first.is_in_open_folder() && second.as_ref().is_none_or(Located::is_in_open_folder);
        self.named.push(first.named);
        (self.first, self.second) = (first.path, second.map(|second| second.path));
        Some(())
    }

    pub fn has(&self, detail: u16) -> bool {
        self.details & detail != 0
    }

    /// Looks at the paths, and says whether the call can change them.
    pub fn will_change(&mut self) -> bool {
        if self.has(detail::NEW) {
            return matches!(self.action, Action::Open | Action::Make);
        }
        self.look = spot::look(&self.first).ok().flatten();
        let target = self.second.as_ref().and_then(|second| spot::look(second).ok()?);
        match (self.action, &self.look) {
            (Action::Open, None) => self.has(detail::CREATES),
            (Action::Open, Some(look)) => {
                look.is_file()
                    && !self.has(detail::EXCLUSIVE)
                    && self.has(detail::WRITES | detail::TRUNCATES)
            }
            (Action::Make, look) => look.is_none(),
            (Action::Link, _) => target.is_none(),
            (_, None) => false,
            (Action::Truncate, Some(look)) => look.is_file(),
            (Action::Remove, Some(look)) => look.is_folder() == self.has(detail::FOLDER),
            (Action::Rename, Some(_)) if self.has(detail::EXCHANGES) => target.is_some(),
            (Action::Rename, Some(look)) => target.is_none_or(|target| {
                !self.has(detail::EXCLUSIVE) && target.is_folder() == look.is_folder()
            }),
            _ => true,
        }
    }

    /// Whether it only sets up, or takes down unused, what the program needs for itself.
    fn is_scaffolding(&self, actor: &Actor, places: &Places) -> bool {
        let is_folder = self.has(detail::FOLDER) || self.look.as_ref().is_some_and(Look::is_folder);
        let loses_nothing = match self.action {
            Action::Open | Action::Make => self.look.is_none(),
            Action::Remove => is_folder || self.look.as_ref().is_some_and(|look| look.size == 0),
            action => action == Action::Mode,
        };
        loses_nothing && actor.habits.is_scaffolding(places, &self.first, is_folder)
    }

    fn operation(&self) -> Operation<'_> {
        let (path, to, opens) = (
            self.first.as_path(),
            self.second.as_deref().unwrap_or(&self.first),
            self.has(detail::WRITES),
        );
        match self.action {
            Action::Open | Action::Make if self.look.is_none() => {
                Operation::Create { path, is_folder: self.has(detail::FOLDER), opens }
            }
            Action::Remove => Operation::Remove(path),
            Action::Mode => Operation::Mode(path),
            Action::Link => Operation::Link { from: path, to },
            Action::Rename => {
                Operation::Rename { from: path, to, exchanges: self.has(detail::EXCHANGES) }
            }
            _ => Operation::Write { path, appends: self.has(detail::APPENDS), opens },
        }
    }
}

impl State {
    pub fn conclude(&mut self, actor: &Actor, report: &Report, has_failed: bool) {
        let ending = if has_failed { Ending::Failure } else { Ending::NextCall };
        self.recorder.iter_mut().for_each(|recorder| {
            recorder.conclude(actor.process.id, report.summary.thread, ending)
        });
    }

    fn covers(&mut self, actor: &Actor, event: &Event) -> bool {
        let (coverage, habits) = (&mut self.coverage, &actor.habits);
        match &event.second {
            Some(to) if event.action == Action::Link => coverage.covers(to, habits),
            Some(to) => coverage.covers_any_of(&event.first, habits) || coverage.covers(to, habits),
            None => coverage.covers(&event.first, habits),
        }
    }
}

impl Files {
    /// `thread` is one of the actor's, as we count them.
    pub(super) fn handle(
        &self,
        state: &mut State,
        actor: &Actor,
        report: &Report,
        thread: i32,
        route: Route,
    ) -> Handled {
        let action = report.summary.action;
        state.conclude(actor, report, action == Action::Failed);
        // Outside the sandbox there are only its launchers.
        if self.examiner.settings().is_sandboxed && actor.foreign_view.is_none() {
            return Handled::Done;
        }
        let handled = match action {
            Action::Failed | Action::Checkpoint | Action::Settle => Handled::Done,
            Action::Unseen => self.note_unseen(state, actor, &report.first),
            _ => Event::of(actor, report, thread).map_or(Handled::Done, |event| {
                self.guard_and_save(state, actor, report, event, route)
            }),
        };
        if route != Route::Note {
            self.flush(state);
        }
        handled
    }

    fn guard_and_save(
        &self,
        state: &mut State,
        actor: &Actor,
        report: &Report,
        mut event: Event,
        route: Route,
    ) -> Handled {
        let is_covered = !actor.is_restoring && state.covers(actor, &event);
        let may_concern = route != Route::Note && self.may_concern(state, actor, &event);
        if !is_covered && !may_concern
            || !event.will_change()
            || event.is_scaffolding(actor, &state.coverage.places)
        {
            return Handled::Done;
        }
        let (id, ended) = state.steps.of(actor);
        self.end_steps(state, &ended);
        state
            .steps
            .with_id(id)
            .into_iter()
            .for_each(|step| step.keep_alive(report.summary.thread == FORETOLD));
        match may_concern.then(|| self.screen(state, id, actor, &event)).flatten() {
            Some(Handled::NeedsVerdict(..)) if route == Route::Board => {
                return Handled::NeedsSocket;
            }
            Some(Handled::NeedsVerdict(id, concern)) => {
                state.steps.with_id(id).into_iter().for_each(|step| step.waiting += 1);
                return Handled::NeedsVerdict(id, concern);
            }
            Some(refused) => return refused,
            None if !is_covered => return Handled::Done,
            None => {}
        }
        let failure = self.save(state, id, actor, report, &event, route);
        let is_promised = || state.promised.iter().any(|&process| actor.descends_from(process));
        let handled = match failure.filter(|_| is_promised()) {
            Some(cause) => Handled::Refused(format!(
                "hermes-shim: refused to destroy {}: profile relaxed let the command run because its files would be saved, \
                 and this one cannot be ({cause}). Ask the user how to go on.\n",
                crate::base::text::escape(&event.second.unwrap_or(event.first).to_string_lossy())
            )),
            None if route == Route::Note => return Handled::Done,
            None => match state.steps.with_id(id).map(|step| &mut step.notice) {
                Some(Some(_)) if route == Route::Board => Handled::NeedsSocket,
                notice => {
                    return notice.and_then(Option::take).map_or(Handled::Done, Handled::Notice);
                }
            },
        };
        state.conclude(actor, report, true);
        handled
    }

    /// Returns why the old content is not saved.
    fn save(
        &self,
        state: &mut State,
        id: StepId,
        actor: &Actor,
        report: &Report,
        event: &Event,
        route: Route,
    ) -> Option<String> {
        self.open_recorder(state);
        let (Some(recorder), Some(step)) = (&mut state.recorder, state.steps.with_id(id)) else {
            return Some("the store cannot be written".into());
        };
        if route != Route::Note && !event.has(detail::NEW) {
            recorder.hear_news();
        }
        let doer = Doer {
            step: id,
            command: &step.command,
            process: actor.process.id,
            thread: report.summary.thread,
            habits: &actor.habits,
            reports_failure: route != Route::Backstop,
            looks_possible: event.looks_possible,
        };
        let receipt = recorder.before(&doer, event.operation(), &mut state.coverage);
        step.notice = step.notice.take().or(receipt.notice);
        let shredded = recorder.take_shredded();
        if !shredded.is_empty() && self.flush(state) {
            let _ = Store::new(&self.examiner.settings().paths)
                .forget_paths(&shredded, "it was shredded");
        }
        let covered = state.coverage.take_newly_covered();
        if !covered.is_empty() {
            self.publish_places(state, covered.iter().map(|folder| (folder.as_path(), true)));
        }
        receipt.failure.or_else(|| {
            (route != Route::Note && !self.flush(state))
                .then(|| "the journal cannot be written".into())
        })
    }

    fn note_unseen(&self, state: &mut State, actor: &Actor, program: &Path) -> Handled {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        if !only_reads(&name) && !actor.habits.probes(&name) && !self.examiner.settings().backstop {
            let (id, ended) = state.steps.of(actor);
            self.end_steps(state, &ended);
            self.open_recorder(state);
            let cause = format!("it ran {name}, whose changes only the backstop can see");
            state
                .recorder
                .iter_mut()
                .zip(state.steps.with_id(id))
                .for_each(|(recorder, step)| recorder.gap(id, &step.command, &cause));
        }
        Handled::Done
    }
}
