//! One report: whether it needs a verdict, and its record.

use std::cell::OnceCell;

use hermes_shim_preload::change::{Action, detail};

use super::guarding::{Concern, Matter};
use super::reported::ReportedCall;
use super::{Actor, Files};
use crate::base::sync::lock;
use crate::base::text::{escape, size};
use crate::protocol::question::{Report, Subject};
use crate::undo::disk::{holders, mounts};
use crate::undo::model::{DelegatedWrite, StepKey};
use crate::undo::{Caller, NeedsTime, Pace, Receipt, Unsaved};

/// A step that deletes this much is told that no room has come free, or an agent that was asked to
/// make room would delete more.
const MUCH: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// Posted, and not waited for.
    Note,
    /// Posted, and waited for. The answer can carry no message.
    Board,
    Socket,
    /// From this thread, as we count them.
    Backstop(i32),
}

pub enum Handled {
    Done,
    Notice(String),
    Refused(String),
    /// The call is not on record.
    NeedsVerdict(StepKey, Concern),
    /// The call is not on record, and must be handled again patiently.
    NeedsTime,
}

/// Keeps a step from ending while one of its calls is being handled.
struct Occupied<'a> {
    files: &'a Files,
    actor: &'a Actor,
    step: OnceCell<StepKey>,
}

impl Occupied<'_> {
    fn step(&self) -> StepKey {
        *self.step.get_or_init(|| {
            loop {
                let key = self.files.step_of(self.actor);
                if let Some(step) = lock(&self.files.steps).with_key(key) {
                    step.waiting += 1;
                    return key;
                }
            }
        })
    }
}

impl Drop for Occupied<'_> {
    fn drop(&mut self) {
        let Some(&key) = self.step.get() else { return };
        if let Some(step) = lock(&self.files.steps).with_key(key) {
            step.waiting -= 1;
            step.keep_alive();
        }
    }
}

impl Files {
    pub(super) fn handle(
        &self,
        actor: &Actor,
        report: &Report,
        route: Route,
        pace: Pace,
    ) -> Handled {
        let action = report.summary.action;
        match self.recorder.get() {
            Some(recorder) if action == Action::Failed => {
                recorder.conclude_failed(actor.process.id, report.summary.thread)
            }
            Some(recorder) => recorder.conclude(actor.process.id, report.summary.thread),
            None => {}
        }
        // Outside the sandbox there are only its launchers.
        if self.examiner.settings().is_sandboxed && actor.foreign_view.is_none() {
            return Handled::Done;
        }
        if route != Route::Note {
            mounts::refresh();
        }
        let thread =
            if let Route::Backstop(thread) = route { thread } else { actor.process.id.pid };
        match action {
            Action::Failed | Action::Written if report.is_editors() => {
                if pace == Pace::Quick {
                    return Handled::NeedsTime;
                }
                if let Some(recorder) = self.recorder() {
                    recorder.conclude_delegated(report.summary.thread, action == Action::Written);
                }
            }
            Action::Failed | Action::Written | Action::Checkpoint | Action::Settle => {}
            Action::Unseen => self.note_unseen(actor, &report.first),
            // It may be what lies below the process's own mount. To look, we would wait for the
            // process, which waits for us. Whoever writes through the mount reports that.
            _ if !report.summary.has(detail::UNRESOLVED)
                && mounts::is_slow(&report.first)
                && holders::serves_files(actor.process.id) => {}
            _ if pace == Pace::Quick && ReportedCall::may_be_slow(report) => {
                return Handled::NeedsTime;
            }
            _ => {
                if let Some(call) = ReportedCall::of(actor, report, thread) {
                    return self.guard_and_save(actor, report, &call, route, pace);
                }
            }
        }
        Handled::Done
    }

    fn guard_and_save(
        &self,
        actor: &Actor,
        report: &Report,
        call: &ReportedCall,
        route: Route,
        pace: Pace,
    ) -> Handled {
        if call.is_scaffolding(actor, &self.classifier.places) {
            return Handled::Done;
        }
        let occupied = Occupied { files: self, actor, step: OnceCell::new() };
        if route != Route::Note
            && !call.has(detail::CROSSES)
            && self.may_concern(actor, call)
            && let Some(handled) = self.screen(occupied.step(), actor, call)
        {
            return handled;
        }
        if actor.is_restoring || !self.examiner.settings().saves_files() {
            return Handled::Done;
        }
        let Some(recorder) = self.recorder() else {
            let is_saved = self.classifier.unsaved_by_name(&call.first, &actor.policy).is_none();
            return match is_saved && self.is_promised(actor) {
                true => broken_promise(&call.first, "the store cannot be written"),
                false => Handled::Done,
            };
        };
        self.refresh_folders_for(actor);
        let thread = report.summary.thread;
        let text = report.editors_text().map(|(size, sum)| (size, sum.into()));
        let caller = Caller {
            delegated: report.is_editors().then_some(DelegatedWrite { id: thread, text }),
            process: actor.process.id,
            thread,
            policy: &actor.policy,
            step: &|| occupied.step(),
            looks_possible: call.looks_possible,
        };
        let mut receipt = match recorder.record(&caller, call.operation(), pace) {
            Ok(receipt) => receipt,
            Err(NeedsTime) => return Handled::NeedsTime,
        };
        if !receipt.followed.is_empty() {
            self.publish_places(receipt.followed.iter().map(|path| (path.as_path(), true)));
        }
        let Some(&step) = occupied.step.get().filter(|_| route != Route::Note) else {
            return Handled::Done;
        };
        if let Err(error) = recorder.flush() {
            let cause = format!("the undo store cannot be written: {error}");
            self.note_trouble(cause.clone());
            let victim = call
                .victim()
                .filter(|path| super::reported::status(path).is_some_and(|it| it.size > 0));
            receipt.unsaved =
                victim.map(|path| Unsaved { path: path.to_owned(), cause, is_loss: true });
        }
        let handled = self.answer(step, actor, receipt, route);
        if !matches!(handled, Handled::Done | Handled::Notice(_)) {
            recorder.conclude_failed(actor.process.id, thread);
        }
        handled
    }

    fn is_promised(&self, actor: &Actor) -> bool {
        lock(&self.promised).iter().any(|&process| actor.descends_from(process))
    }

    /// What the caller is told, now that its call is on record.
    fn answer(&self, key: StepKey, actor: &Actor, receipt: Receipt, route: Route) -> Handled {
        let is_promised = self.is_promised(actor);
        let mut steps = lock(&self.steps);
        let Some(step) = steps.with_key(key) else { return Handled::Done };
        if is_promised && !std::mem::replace(&mut step.is_promised, true) {
            self.recorder.get().inspect(|recorder| recorder.promise(key));
        }
        match receipt.unsaved {
            Some(Unsaved { path, cause, .. }) if is_promised => {
                return broken_promise(&path, &cause);
            }
            Some(Unsaved { path, cause, is_loss: true }) if !self.is_granted(actor, &path) => {
                match step.may_lose_unsaved {
                    Some(true) => {}
                    Some(false) => return Handled::Refused(String::new()),
                    None => {
                        let program = actor.process.name.clone();
                        let subject = Subject::UnsavedDelete {
                            program,
                            command: step.command.to_string(),
                            path,
                            cause,
                        };
                        return Handled::NeedsVerdict(
                            key,
                            Concern { subject, matter: Matter::Unsaved },
                        );
                    }
                }
            }
            _ => {}
        }
        step.linked_bytes = step.linked_bytes.map(|bytes| bytes + receipt.linked_bytes);
        match step.linked_bytes.take_if(|bytes| *bytes > MUCH && route != Route::Board) {
            Some(bytes) => Handled::Notice(format!(
                "hermes-shim: what this command deletes ({} so far) is kept for undo, so it frees no space yet. \
                 Delete nothing more to make room: the user can free it with `hermes-shim forget`.\n",
                size(bytes)
            )),
            None => Handled::Done,
        }
    }
}

fn broken_promise(path: &std::path::Path, cause: &str) -> Handled {
    Handled::Refused(format!(
        "hermes-shim: refused to destroy {}: the command ran without a question because its files would be saved, \
         and this one cannot be ({cause}). Ask the user how to go on.\n",
        escape(&path.to_string_lossy())
    ))
}
