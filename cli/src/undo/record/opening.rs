//! Opening a span: holding on to what a touch would destroy, and writing the intent.

use std::path::PathBuf;
use std::sync::Arc;

use super::holding::{Need, SMALL};
use super::intents::{Recording, Target, Touch};
use super::ledger::{Call, Effect, Ledger, OpenPath, Saved};
use super::{Caller, Receipt, Recorder, Unsaved};
use crate::undo::disk::mounts;
use crate::undo::model::{Class, Content, Event, FileState, Intent, StepKey, Unit};
use crate::undo::{NeedsTime, Pace};

const SHREDDED: &str = "it was shredded";

/// A touch whose slow work is done.
pub(super) struct Prepared {
    path: PathBuf,
    touch: Touch,
    call: Call,
    /// `None` if the open span covers it.
    intent: Option<Intent>,
    start: Option<Content>,
}

impl Touch {
    fn effect(self) -> Effect {
        match self {
            Self::Create { opens: true } | Self::Open { opens: true, .. } => Effect::Open,
            Self::Open { .. } | Self::Truncate | Self::Mode | Self::Log => Effect::Inode,
            Self::Create { .. } | Self::Remove | Self::Leave | Self::Replace => Effect::Name,
        }
    }

    fn empties(self) -> bool {
        matches!(
            self,
            Self::Open { truncates: true, .. } | Self::Truncate | Self::Remove | Self::Replace
        )
    }
}

impl Recorder {
    /// Holds what the touch would destroy, unless the open span covers it.
    pub(super) fn prepare(
        &self,
        recording: &Recording<'_>,
        target: Target,
        touch: Touch,
        (class, unit): (Class, Option<Unit>),
    ) -> Result<Prepared, NeedsTime> {
        let Recording { caller, step, serial, pace } = *recording;
        let call = Call {
            thread: (caller.process, caller.thread),
            serial,
            effect: touch.effect(),
            found: target.state().map(|state| (state.inode, state.ctime)),
        };
        let Target { path, found } = target;
        let mut ledger = self.ledger();
        // The watch must be there before the call. It cannot hear what other machines write.
        if pace != Pace::Unwaited && !mounts::is_slow(&path) {
            ledger.watch.add(&path, found.as_ref().map(|(location, _)| location));
            if found.is_some() {
                ledger.check_folder(&path);
            }
        }
        ledger.attach(&path, &call);
        let open = ledger.paths.get(&path);
        let state = found.as_ref().map(|(_, state)| state);
        let may_be_covered = !caller.policy.shreds && caller.delegated.is_none();
        if may_be_covered && open.is_some_and(|open| covers(open, step, touch, state)) {
            return Ok(Prepared { path, touch, call, intent: None, start: None });
        }
        let is_in_use = open.is_some_and(|open| {
            open.writers > 0
                || open.calls.iter().any(|it| it.serial != serial && ledger.is_in_flight(it))
        });
        let unread_start =
            open.filter(|open| open.saved == Saved::Start).and_then(|it| it.before.clone());
        drop(ledger);
        if unread_start.is_some() && pace == Pace::Quick {
            return Err(NeedsTime);
        }
        let start =
            unread_start.filter(|_| found.is_some()).map(|it| self.holding.hold_start(&path, &it));
        let state = match found {
            None => None,
            Some((_, state)) if caller.policy.shreds && touch != Touch::Mode => {
                Some(FileState { content: Content::Lost(SHREDDED.into()), ..state })
            }
            Some((location, state)) => {
                let state = match self.need_of(touch, &state, caller, is_in_use) {
                    Some(need) => self.holding.hold(&location, state, need, pace)?,
                    None => state,
                };
                // Somebody else was quicker to delete it, so this call destroys nothing.
                let has_gone = matches!(state.content, Content::Lost(_))
                    && matches!(location.status(), Ok(None));
                (!has_gone).then_some(state)
            }
        };
        let intent = Intent {
            class,
            unit,
            delegated: caller.delegated,
            ..Intent::new(step, path.as_path().into(), state)
        };
        Ok(Prepared { path, touch, call, intent: Some(intent), start })
    }

    /// `is_in_use` says that another call or a descriptor of the session can still write the file.
    fn need_of(
        &self,
        touch: Touch,
        state: &FileState,
        caller: &Caller<'_>,
        is_in_use: bool,
    ) -> Option<Need> {
        let is_large = state.size > SMALL.min(self.store.limits().max_copy);
        let is_log = is_large && state.database.is_none() && !state.has_other_names();
        Some(match touch {
            Touch::Open { appends: true, .. } if is_log && !is_in_use => Need::Start,
            _ if is_in_use => Need::Copy,
            Touch::Mode => return None,
            Touch::Remove | Touch::Replace if caller.looks_possible => Need::Link,
            _ => Need::Copy,
        })
    }

    pub(super) fn commit(
        &self,
        ledger: &mut Ledger,
        recording: &Recording<'_>,
        prepared: Prepared,
    ) -> Receipt {
        let Prepared { path, touch, call, intent, start } = prepared;
        if let Some(content) = start {
            ledger.journal.add(&Event::StartRead { path: path.as_path().into(), content });
        }
        let mut receipt = Receipt::default();
        if let Some(intent) = intent {
            log::debug!("recorded before {touch:?}: {}", path.display());
            if let Some(state) = &intent.state {
                receipt.linked_bytes = match state.content {
                    Content::Held(held) if held.is_link => state.size,
                    _ => 0,
                };
                if recording.caller.policy.shreds {
                    ledger.journal.add(&Event::Shredded { path: intent.path.clone() });
                }
            }
            open_span(ledger, intent, &call);
        }
        let header = ledger.steps.get(&recording.step).map(|step| Arc::clone(&step.header));
        if matches!(touch, Touch::Create { .. }) {
            ledger.watch.remove(&path);
        }
        let folder_watch = ledger.watch.of(&path);
        let is_watched = folder_watch.is_some();
        if touch == Touch::Replace && is_watched {
            *ledger.arrivals.entry(path.clone()).or_default() += 1;
        }
        let Some(open) = ledger.paths.get_mut(&path) else { return receipt };
        open.folder_watch = folder_watch;
        match touch {
            Touch::Remove | Touch::Leave | Touch::Replace => {
                // The kernel tells nothing more of a file that has lost its name.
                open.writers = 0;
                open.may_be_gone |= touch != Touch::Replace;
                open.is_removed = touch != Touch::Replace && recording.caller.looks_possible;
            }
            Touch::Create { .. } => {
                open.is_removed = false;
                open.is_watched = is_watched;
                open.is_suspect = false;
                if open.saved != Saved::Start {
                    open.saved = Saved::Whole;
                }
            }
            _ => {}
        }
        if call.effect == Effect::Open && recording.caller.looks_possible {
            if open.writers == 0 {
                open.holder = header.map(|header| (recording.caller.process, header));
            }
            open.writers += 1;
        }
        if let Some(FileState { content: Content::Lost(cause), size, inode, .. }) = &open.before
            && call.found.is_some_and(|(found, _)| found == *inode)
            && cause != SHREDDED
        {
            log::warn!("{} is not saved: {cause}", path.display());
            let is_loss =
                touch.empties() && *size > 0 && open.class == Class::Shown && !open.is_made;
            receipt.unsaved = Some(Unsaved { path, cause: cause.clone(), is_loss });
        }
        receipt
    }
}

/// Whether the open span needs nothing more before this touch. That takes proof.
fn covers(open: &OpenPath, step: StepKey, touch: Touch, state: Option<&FileState>) -> bool {
    if open.step != step || open.is_foreign || open.delegation.is_some() {
        return false;
    }
    let was_folder = open.before.as_ref().is_some_and(FileState::is_folder);
    let Some(state) = state else {
        // A folder that is made again is another folder, and what it held must be closed first.
        return !was_folder
            && open.saved != Saved::Start
            && (open.is_removed || open.saved == Saved::Whole);
    };
    match touch {
        Touch::Mode => open.saved != Saved::Nothing,
        Touch::Log => open.saved == Saved::Whole,
        Touch::Open { appends: true, .. } => matches!(open.saved, Saved::Start | Saved::Whole),
        _ if state.is_folder() => open.before.is_none() && open.saved == Saved::Whole,
        // A file that cannot be saved now could not be a moment later.
        _ if open.before.as_ref().is_some_and(|it| {
            it.stamp() == state.stamp() && matches!(it.content, Content::Lost(_))
        }) =>
        {
            !matches!(touch, Touch::Remove | Touch::Replace)
        }
        _ => open.has_written(state),
    }
}

/// Writes the intent, and hands on what is known of the path's descriptors and calls.
fn open_span(ledger: &mut Ledger, intent: Intent, call: &Call) {
    let path = intent.path.clone();
    let mut open = OpenPath::new(&intent, ledger.next_serial());
    open.is_watched = ledger.watch.covers(&path);
    if let Some(state) = &intent.state {
        open.is_made = ledger.has_made(&path, state);
        // Undo will need the folders for this, so they must not come and go unrecorded.
        for folder in path.ancestors().skip(1) {
            if let Some(folder) = ledger.paths.get_mut(folder) {
                folder.saved = Saved::Nothing;
            }
        }
    }
    match ledger.paths.remove(&path) {
        Some(earlier) => {
            if earlier.is_foreign {
                ledger.note_foreign(&path, &earlier);
            }
            if intent.state.is_some() {
                open.writers = earlier.writers;
                open.holder = earlier.holder;
            }
            open.calls = earlier.calls;
        }
        None => open.calls.push(call.clone()),
    }
    if !intent.state.as_ref().is_some_and(FileState::is_folder) {
        ledger.paths.take_from(&path);
    }
    ledger.add_for(intent.step, &Event::Intent(intent));
    ledger.paths.insert(&path, open);
}
