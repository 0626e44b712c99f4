//! After the calls: writing down what became of each open path.
//!
//! A path that a descriptor or a call of the session can still change is never let go. Its present
//! state then opens the next span.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::delegated::Answer;
use super::examining::{Finding, Survey};
use super::ledger::{Ledger, OpenPath, is_command};
use super::{Occasion, Recorder};
use crate::undo::model::{Content, Event, FileState, Intent, StepHeader, StepKey, StepKind};

/// Of more paths than this at once, the new files keep only their sums.
const MOST_COPIED: usize = 500;
const BATCH: usize = 128;

impl Recorder {
    /// The paths are in the order of a [`TreeMap`](crate::undo::tree_map::TreeMap).
    pub(super) fn close_paths(&self, paths: &[PathBuf], occasion: Occasion) {
        let mut heirs = HashMap::new();
        // Children first, as the fold closes all below a path that is no folder any more.
        for batch in paths.rchunks(BATCH) {
            let mut survey = Survey::new(occasion, paths.len() <= MOST_COPIED);
            let mut findings = Vec::new();
            for path in batch.iter().rev() {
                if let Some(open) = self.still_open(path) {
                    let finding = self.examine(&mut survey, path, &open);
                    findings.push((path, open, finding));
                }
            }
            // Whoever wrote before we looked is known after this.
            self.host.catch_up();
            let mut ledger = self.ledger();
            for (path, open, finding) in findings {
                self.write_finding(&mut ledger, path, &open, finding, &mut heirs);
            }
        }
    }

    /// For a caller who handles a report, and so must not take in others.
    pub(super) fn close_now(&self, paths: &[PathBuf]) {
        let mut survey = Survey::new(Occasion::Tick, paths.len() <= MOST_COPIED);
        let mut heirs = HashMap::new();
        for path in paths.iter().rev() {
            if let Some(open) = self.still_open(path) {
                let finding = self.examine(&mut survey, path, &open);
                self.write_finding(&mut self.ledger(), path, &open, finding, &mut heirs);
            }
        }
    }

    /// A folder is about to get another mode, which may hide the modes below it from us.
    pub(super) fn close_modes_below(&self, folder: &Path) {
        let ledger = self.ledger();
        let is_only_mode = |open: &OpenPath| {
            open.writers == 0
                && !open.is_removed
                && open.before.as_ref().is_some_and(|it| it.content == Content::Unread)
        };
        let below = ledger.paths.below(folder).filter(|(_, open)| is_only_mode(open));
        let paths: Vec<PathBuf> = below.map(|(path, _)| path.to_owned()).collect();
        drop(ledger);
        self.close_now(&paths);
    }

    /// The path's record, with only the calls that may be still to come.
    fn still_open(&self, path: &Path) -> Option<OpenPath> {
        let ledger = self.ledger();
        let mut open = ledger.paths.get(path)?.clone();
        open.calls.retain(|call| ledger.is_in_flight(call));
        if open.is_database() && is_command(&ledger.steps, open.step) {
            open.is_suspect = false;
            open.may_be_shared = true;
        }
        Some(open)
    }

    fn write_finding(
        &self,
        ledger: &mut Ledger,
        path: &Path,
        examined: &OpenPath,
        finding: Finding,
        heirs: &mut HashMap<(StepKey, bool), StepKey>,
    ) {
        let is_current = ledger.paths.get(path).is_some_and(|open| {
            let is_being_written = open.is_suspect && !examined.is_suspect && !open.is_foreign;
            open.serial == examined.serial && (!is_being_written || open.is_database())
        });
        let is_moving = ledger.renames.iter().any(|rename| rename.concerns(path));
        let current = (is_current && !is_moving).then(|| ledger.paths.remove(path)).flatten();
        let Some(mut open) = current else {
            for content in finding.state.iter().map(|state| &state.content).chain(&finding.start) {
                self.holding.release(content);
            }
            return;
        };
        open.calls.clone_from(&examined.calls);
        let is_foreign = open.is_foreign || finding.is_foreign;
        if let Some(state) = &finding.state {
            match open.is_made && (!is_foreign || finding.is_nothing) {
                true => ledger.note_made(state),
                false => drop(ledger.made.remove(&state.identity())),
            }
        }
        // A close may have been heard while the file was read.
        open.writers =
            finding.writers.saturating_sub(examined.writers.saturating_sub(open.writers));
        if finding.is_nothing && finding.stays_open {
            if !open.is_held_open && ledger.steps.get(&open.step).is_none_or(|step| step.is_over) {
                open.step = heir_of(ledger, &open, heirs);
                open.is_held_open = true;
                ledger.add_for(open.step, &Event::Continued { path: path.into(), step: open.step });
            }
            open.is_foreign &= finding
                .state
                .as_ref()
                .zip(open.before.as_ref())
                .is_some_and(|(now, before)| !before.is_untouched(now));
            open.is_suspect = false;
            let was_answered = examined.delegation.as_ref().map(|it| it.answer);
            if let Some(delegation) = &mut open.delegation
                && was_answered == Some(Answer::Written)
            {
                delegation.answer = Answer::Buffered;
            }
            ledger.paths.insert(path, open);
            return;
        }
        // It was kept open only for a call, which turns out not to be the one that changed it.
        let is_somebody_elses =
            is_foreign && open.is_held_open && open.holder.is_none() && open.delegation.is_none();
        if finding.is_nothing || is_somebody_elses {
            ledger.journal.add(&Event::Released { path: path.into() });
            return;
        }
        if let Some(content) = finding.start {
            ledger.journal.add(&Event::StartRead { path: path.into(), content });
        }
        if is_foreign {
            log::info!("somebody else may have changed {} during its step", path.display());
            ledger.note_foreign(path, &open);
        }
        if let Some(new_name) = &finding.moved_to {
            let cause = format!(
                "somebody moved {} to {} while the session had it open, so writes to it are not saved",
                path.display(),
                new_name.display()
            );
            ledger.add_for(open.step, &Event::Gap { step: open.step, cause });
        }
        let Finding { state, unit, stays_open, .. } = finding;
        if !state.as_ref().is_some_and(FileState::is_folder) {
            ledger.paths.take_from(path);
        }
        if !stays_open {
            ledger.journal.add(&Event::Seen { path: path.into(), state, unit });
            return;
        }
        let is_over = ledger.steps.get(&open.step).is_none_or(|step| step.is_over);
        let step = if is_over { heir_of(ledger, &open, heirs) } else { open.step };
        let intent = Intent {
            class: open.class,
            unit: open.unit.as_deref().cloned(),
            is_held_open: is_over,
            ..Intent::new(step, path.into(), state)
        };
        let next = OpenPath {
            calls: open.calls,
            writers: open.writers,
            holder: open.holder,
            is_watched: open.is_watched,
            folder_watch: open.folder_watch,
            is_made: open.is_made && !is_foreign,
            may_be_gone: open.may_be_gone && !examined.calls.is_empty(),
            is_removed: open.is_removed && !is_foreign && intent.state.is_some(),
            ..OpenPath::new(&intent, ledger.next_serial())
        };
        ledger.add_for(step, &Event::Intent(intent));
        ledger.paths.insert(path, next);
    }
}

/// The step for what a descriptor writes after the step that opened it.
fn heir_of(
    ledger: &mut Ledger,
    open: &OpenPath,
    heirs: &mut HashMap<(StepKey, bool), StepKey>,
) -> StepKey {
    let holder =
        open.holder.as_ref().filter(|_| open.writers > 0).map(|(_, header)| Arc::clone(header));
    let key = (open.step, holder.is_some());
    if let Some(&heir) = heirs.get(&key).filter(|heir| ledger.steps.contains_key(heir)) {
        return heir;
    }
    let own = ledger.steps.get(&open.step).map(|step| Arc::clone(&step.header));
    let mut header = holder.or(own).map_or_else(StepHeader::unknown, |header| (*header).clone());
    if !header.is_burst {
        header.kind = StepKind::Background;
    }
    let heir = ledger.begin_step(Arc::new(header), true);
    heirs.insert(key, heir);
    heir
}
