//! From a journal's events to changes. It is pure, and serves a running session and a crashed one.
//!
//! An intent opens a **span** at its path, with the state that it found. The next look at that
//! path closes the span, and if the two states differ, that is a change. So nothing depends on
//! whether a call succeeded, or was ever made. Only a rename needs its result.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::model::{
    Change, ChangeId, Content, Edit, Event, ExternalEdit, ExternalState, FileEdit, FileState,
    Intent, Move, Name, RepositoryEdit, RepositoryState, SessionHeader, StepHeader, StepKey, Time,
    Unit,
};
use super::tree_map::TreeMap;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub time: Time,
    /// Its path is the one that it had then. A rename moves only its place in the fold.
    pub intent: Intent,
    pub is_foreign: bool,
}

/// What the index has to take in.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "nearly every one is a change")]
pub enum Output {
    Change { step: StepKey, change: Change, happened: Time, reverts: Vec<ChangeId> },
    Gap { step: StepKey, cause: String },
    Delayed { step: StepKey, cause: String },
    Promised(StepKey),
    Shredded(PathBuf),
    Marked { step: StepKey, changes: Vec<ChangeId>, passed: Vec<i64>, undo: Option<i64> },
    End(StepKey),
}

impl Output {
    pub fn step(&self) -> Option<StepKey> {
        match self {
            Self::Change { step, .. }
            | Self::Gap { step, .. }
            | Self::Delayed { step, .. }
            | Self::Marked { step, .. }
            | Self::Promised(step)
            | Self::End(step) => Some(*step),
            Self::Shredded(_) => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fold {
    pub session: Option<SessionHeader>,
    /// A step stays here until [`Self::forget_step`], so that its outputs can be filed.
    pub steps: BTreeMap<StepKey, StepHeader>,
    /// By where their files are now.
    pub spans: TreeMap<Span>,
    pub renames: BTreeMap<Time, (Intent, Move)>,
    pub repositories: TreeMap<(Span, RepositoryState)>,
    /// The last state of each database and remote, and the span that began with it, if one is open.
    #[serde(default)]
    pub externals: TreeMap<(ExternalState, Option<Span>)>,
    pub followed: Vec<Name>,
}

impl Fold {
    pub fn feed(&mut self, time: Time, event: Event, outputs: &mut Vec<Output>) {
        match event {
            Event::Session(header) => self.session = Some(header),
            Event::Begin { step, header } => {
                self.steps.insert(step, header);
            }
            Event::Intent(intent) => {
                let path = intent.path.clone();
                self.see(time, &path, intent.state.as_ref(), None, outputs);
                self.spans.insert(&path, Span { time, intent, is_foreign: false });
            }
            Event::Seen { path, state, unit } => {
                self.see(time, &path, state.as_ref(), unit, outputs);
            }
            Event::Foreign { path } => {
                if let Some(span) = self.spans.get_mut(&path) {
                    span.is_foreign = true;
                }
            }
            Event::Released { path } => {
                self.spans.remove(&path);
                self.repositories.remove(&path);
            }
            Event::Completed { path, reverts } => {
                let repository = self.repositories.get_mut(&path).map(|(span, _)| span);
                if let Some(span) = repository.or(self.spans.get_mut(&path)) {
                    span.intent.reverts = reverts;
                }
            }
            Event::Continued { path, step } => {
                if let Some(span) = self.spans.get_mut(&path) {
                    span.intent.step = step;
                    span.intent.is_held_open = true;
                }
            }
            Event::StartRead { path, content } => {
                let span = self.spans.get_mut(&path);
                if let Some(before) = span.and_then(|span| span.intent.state.as_mut())
                    && matches!(before.content, Content::Start(_))
                {
                    before.content = content;
                }
            }
            Event::Moving { intent, moving } => {
                self.renames.insert(time, (intent, moving));
            }
            Event::Moved { rename, has_happened } => {
                if let Some((intent, moving)) = self.renames.remove(&rename)
                    && has_happened
                {
                    self.rename(time, intent, moving, outputs);
                }
            }
            Event::RepositoryIntent { intent, state } => {
                let path = intent.path.clone();
                self.repositories.insert(&path, (Span { time, intent, is_foreign: false }, *state));
            }
            Event::RepositorySeen { path, state, objects } => {
                if let Some((span, before)) = self.repositories.remove(&path) {
                    let edit =
                        RepositoryEdit { objects, ..RepositoryEdit::between(before, *state) };
                    close_repository(span.time, span.intent, edit, outputs);
                }
            }
            Event::ExternalState { path, state } => {
                if let Some((before, Some(span))) = self.externals.remove(&path)
                    && !before.value.is_like(&state.value)
                {
                    let edit = ExternalEdit::Changed {
                        before: Box::new(before),
                        after: Some(state.value.clone()),
                    };
                    outputs.push(output(
                        span.time,
                        time,
                        span.intent,
                        Edit::External(Box::new(edit)),
                    ));
                }
                self.externals.insert(&path, (*state, None));
            }
            Event::ExternalIntent(intent) => {
                if let Some((state, span)) = self.externals.get_mut(&intent.path) {
                    // A push's span has a key of its own, and its change is the remote's.
                    let intent = Intent { path: state.value.path().as_path().into(), ..intent };
                    *span = Some(Span { time, intent, is_foreign: false });
                }
            }
            Event::ExternalLeft { path, is_known } => {
                if let Some((before, span)) = self.externals.get_mut(&path)
                    && let Some(mut span) = span.take().filter(|_| !is_known)
                {
                    // An undo that was killed may have put nothing back.
                    span.intent.reverts.clear();
                    let edit =
                        ExternalEdit::Changed { before: Box::new(before.clone()), after: None };
                    outputs.push(output(
                        span.time,
                        span.time,
                        span.intent,
                        Edit::External(Box::new(edit)),
                    ));
                }
                // Only a database's state serves the next step too.
                if self.externals.get_mut(&path).is_some_and(|(state, _)| state.value.is_refs()) {
                    self.externals.remove(&path);
                }
            }
            Event::ExternalNote { step, path, note } => {
                outputs.push(output(
                    time,
                    time,
                    Intent::new(step, path, None),
                    Edit::External(note),
                ));
            }
            Event::RepositoryObjects { intent, objects } => {
                let edit = RepositoryEdit { objects, ..RepositoryEdit::default() };
                close_repository(time, intent, edit, outputs);
            }
            Event::Gap { step, cause } => outputs.push(Output::Gap { step, cause }),
            Event::Delayed { step, cause } => outputs.push(Output::Delayed { step, cause }),
            Event::Promised { step } => outputs.push(Output::Promised(step)),
            Event::Followed { path } => self.followed.push(path),
            Event::Shredded { path } => outputs.push(Output::Shredded(path.0)),
            Event::Marked { step, changes, passed, undo } => {
                outputs.push(Output::Marked { step, changes, passed, undo });
            }
            Event::End { step } => outputs.push(Output::End(step)),
        }
    }

    pub fn forget_step(&mut self, step: StepKey) {
        self.steps.remove(&step);
    }

    /// The content that open spans found, which the store must not let go.
    pub fn contents(&self) -> impl Iterator<Item = &Content> {
        let files = self.spans.iter().filter_map(|(_, span)| span.intent.state.as_ref());
        let indexes = self.repositories.iter().filter_map(|(_, (_, state))| state.index.as_ref());
        let externals = self.externals.iter().map(|(_, (state, _))| &state.bytes);
        files.chain(indexes).map(|state| &state.content).chain(externals)
    }

    fn see(
        &mut self,
        time: Time,
        path: &Path,
        state: Option<&FileState>,
        unit: Option<Unit>,
        outputs: &mut Vec<Output>,
    ) {
        if let Some(mut span) = self.spans.remove(path) {
            span.intent.unit = span.intent.unit.or(unit);
            close(time, span, state.cloned(), outputs);
        }
        // Nothing lies below what is no folder.
        if !state.is_some_and(FileState::is_folder) {
            for (_, span) in self.spans.take_from(path) {
                close(time, span, None, outputs);
            }
        }
    }

    fn rename(&mut self, time: Time, intent: Intent, moving: Move, outputs: &mut Vec<Output>) {
        if !moving.swaps {
            self.see(time, &moving.to, None, None, outputs);
        }
        self.spans.rename(&intent.path, &moving.to, moving.swaps);
        self.repositories.rename(&intent.path, &moving.to, moving.swaps);
        outputs.push(output(time, time, intent, Edit::Move(moving)));
    }
}

fn close(time: Time, mut span: Span, after: Option<FileState>, outputs: &mut Vec<Output>) {
    let mut edit =
        FileEdit { before: span.intent.state.take(), after, is_foreign: span.is_foreign };
    if edit.is_nothing() {
        // An undo has written anew what was there already.
        if !span.intent.reverts.is_empty()
            && edit.before.as_ref().map(FileState::stamp)
                != edit.after.as_ref().map(FileState::stamp)
        {
            let changes = span.intent.reverts;
            outputs.push(Output::Marked {
                step: span.intent.step,
                changes,
                passed: Vec::new(),
                undo: None,
            });
        }
        return;
    }
    if let Some(before) = &mut edit.before
        && matches!(before.content, Content::Start(_))
    {
        before.content = Content::Lost("it was gone before its start could be read".into());
    }
    let happened = match &edit.after {
        Some(after) if span.intent.is_held_open => (after.mtime / 1000).min(time).max(span.time),
        _ => span.time,
    };
    outputs.push(output(span.time, happened, span.intent, Edit::File(edit)));
}

fn close_repository(time: Time, intent: Intent, edit: RepositoryEdit, outputs: &mut Vec<Output>) {
    if !edit.is_nothing() {
        outputs.push(output(time, time, intent, Edit::Repository(Box::new(edit))));
    } else if !intent.reverts.is_empty() {
        // An undo has only put objects back.
        outputs.push(Output::Marked {
            step: intent.step,
            changes: intent.reverts,
            passed: Vec::new(),
            undo: None,
        });
    }
}

fn output(time: Time, happened: Time, intent: Intent, edit: Edit) -> Output {
    let change =
        Change { class: intent.class, unit: intent.unit, ..Change::new(time, &intent.path, edit) };
    Output::Change { step: intent.step, change, happened, reverts: intent.reverts }
}

#[cfg(test)]
mod tests;
