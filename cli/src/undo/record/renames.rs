//! Renames. Most only put a draft in a file's place, and are recorded as two changes of content.
//! The others are moves, which need no copy at any size, but are not known until they are made.

use std::path::{Path, PathBuf};

use super::intents::{Recording, Target, Touch};
use super::ledger::{Call, Effect, Ledger, OpenPath, PendingRename, Saved, mount_of};
use super::{Caller, Receipt, Recorder};
use crate::undo::classify::{Subject, Treatment};
use crate::undo::disk::{mounts, sqlite, state_at};
use crate::undo::model::{Class, Content, Event, FileState, Intent, Move, Unit};
use crate::undo::tree_map::{lies_in, rebase};
use crate::undo::{NeedsTime, Pace};

/// A larger file is not copied just to show what it replaces as one change.
const LARGEST_COPIED: u64 = 8 << 20;

type Listing = (Class, Option<Unit>);

fn listing_of(treatment: &Treatment) -> Option<Listing> {
    match treatment {
        Treatment::Saved(class, unit) => Some((*class, unit.clone())),
        _ => None,
    }
}

impl Recorder {
    pub(super) fn rename(
        &self,
        caller: &Caller<'_>,
        from: &Path,
        to: &Path,
        swaps: bool,
        pace: Pace,
    ) -> Result<Receipt, NeedsTime> {
        self.resolve_renames_before(from, pace)?;
        self.resolve_renames_before(to, pace)?;
        let carries_saved = self.holds_saved_places(from) || swaps && self.holds_saved_places(to);
        if !carries_saved && self.is_out_of_sight(from, caller) && self.is_out_of_sight(to, caller)
        {
            return Ok(Receipt::default());
        }
        let source = Target::at(from, pace)?;
        let mut target = Target::at(to, pace)?;
        if target.path == source.path {
            // Only the case of its name changes.
            target = Target { path: to.to_owned(), found: None };
        }
        let Some(moved) = source.state().cloned() else { return Ok(Receipt::default()) };
        let is_same_file = target.state().is_some_and(|it| it.identity() == moved.identity());
        if is_same_file || from == to || caller.policy.shreds {
            return Ok(Receipt::default());
        }
        let arrived = Target { path: target.path.clone(), found: source.found.clone() };
        let left_database = self.database_beside(&source, pace)?;
        let entered_database = self.database_beside(&arrived, pace)?;
        if left_database.is_some() || entered_database.is_some() {
            let from = (source, left_database);
            return self.move_log(caller, from, (target, entered_database), pace);
        }
        let origin = self.treatment(&source.path, source.subject(), caller, pace)?;
        let arriving = Subject { is_database: target.subject().is_database, ..source.subject() };
        let destination = self.treatment(&target.path, arriving, caller, pace);
        self.classifier.note_creation(to, moved.is_folder());
        let destination = destination?;
        if self.only_refreshes_index(&destination, &source, &target) {
            return Ok(Receipt::default());
        }
        let origin = self.attend_repository(origin, &source, Touch::Leave, caller, pace)?;
        let destination =
            self.attend_repository(destination, &target, Touch::Replace, caller, pace)?;
        let is_new = self.is_new(&source, caller);
        let origin_listing = match origin {
            Treatment::Temporary | Treatment::ToolMade => Some((Class::Origin, None)),
            _ => listing_of(&origin),
        };
        let target_listing = listing_of(&destination);
        let leaves_saved = listing_of(&origin).is_some() || carries_saved;
        // Cargo and pytest make their folders under another name.
        let is_tools_folder = is_new && origin == Treatment::ToolMade;
        if !leaves_saved && target_listing.is_none() || is_tools_folder {
            return Ok(Receipt::default());
        }
        let recording = self.recording(caller, pace);
        let is_copied = moved.size <= LARGEST_COPIED
            && !moved.has_other_names()
            && moved.database.is_none()
            && target_listing.is_some()
            && (target.found.is_some() || !leaves_saved)
            && (is_new || source.found.as_ref().is_some_and(|(it, _)| it.read().is_ok()));
        // SQLite would write another database's log into it, so a move would not keep it whole.
        let meets_strange_log = moved.database.is_some()
            && moved.size <= self.holding.max_copy()
            && sqlite::has_log_beside(&target.path);
        let is_replaced = is_new || is_copied || meets_strange_log || origin_listing.is_none();
        if !swaps && !moved.is_folder() && is_replaced {
            return self.replace(&recording, (source, origin_listing), (target, target_listing));
        }
        let listing = listing_of(&origin).or(target_listing.clone()).unwrap_or_default();
        // It is listed unless it stays among what is folded.
        let listing =
            target_listing.clone().filter(|(class, _)| *class == Class::Shown).unwrap_or(listing);
        let mut follows = self.followed_after_move(&source.path, &target.path);
        if swaps {
            follows.extend(self.followed_after_move(&target.path, &source.path));
        }
        match (&origin, &destination) {
            (_, Treatment::Temporary | Treatment::ToolMade) => follows.push(target.path.clone()),
            (Treatment::Temporary | Treatment::ToolMade, _) if swaps => {
                follows.push(source.path.clone());
            }
            _ => {}
        }
        let occupant = target.state().cloned();
        let moving = Move { to: target.path.as_path().into(), moved, swaps };
        let replaced =
            target_listing.filter(|_| target.found.is_some() && !swaps).map(|it| (target, it));
        let mut receipt =
            self.begin_move(&recording, source, listing, (moving, occupant), replaced)?;
        for path in &follows {
            self.follow(path);
        }
        receipt.followed = follows;
        Ok(receipt)
    }

    /// The new names of what is followed below a folder that is about to move.
    fn followed_after_move(&self, from: &Path, to: &Path) -> Vec<PathBuf> {
        let ledger = self.ledger();
        let followed = ledger.followed.below(from).filter(|(_, class)| **class != Class::Origin);
        followed.filter_map(|(path, _)| rebase(path, from, to)).collect()
    }

    fn follow(&self, path: &Path) {
        let mut ledger = self.ledger();
        ledger.followed.insert(path, Class::Shown);
        ledger.journal.add(&Event::Followed { path: path.into() });
    }

    /// A saved file that gets another name in an unsaved place can be overwritten by that name.
    pub(super) fn follow_link(
        &self,
        caller: &Caller<'_>,
        from: &Path,
        to: &Path,
        pace: Pace,
    ) -> Result<Option<Receipt>, NeedsTime> {
        if self.is_out_of_sight(from, caller) {
            return Ok(None);
        }
        let origin = self.treatment(from, Subject::default(), caller, pace)?;
        let destination = self.treatment(to, Subject::default(), caller, pace)?;
        if origin != Treatment::Saved(Class::Shown, None)
            || !matches!(destination, Treatment::Temporary | Treatment::ToolMade)
        {
            return Ok(None);
        }
        self.follow(to);
        Ok(Some(Receipt { followed: vec![to.to_owned()], ..Receipt::default() }))
    }

    /// What is copied in from an unsaved place and then deleted there goes back there.
    pub(super) fn cross(
        &self,
        caller: &Caller<'_>,
        from: &Path,
        to: &Path,
        pace: Pace,
    ) -> Result<Receipt, NeedsTime> {
        let origin = self.treatment(from, Subject::default(), caller, pace)?;
        let destination = self.treatment(to, Subject::default(), caller, pace)?;
        if matches!(origin, Treatment::Temporary | Treatment::ToolMade)
            && listing_of(&destination).is_some()
        {
            self.ledger().followed.insert(from, Class::Origin);
        }
        Ok(Receipt::default())
    }

    /// A rename that takes a SQLite database's log away, or gives it one, changes that database.
    /// Each end comes with the database that lies beside it.
    fn move_log(
        &self,
        caller: &Caller<'_>,
        (source, left): (Target, Option<Target>),
        (target, entered): (Target, Option<Target>),
        pace: Pace,
    ) -> Result<Receipt, NeedsTime> {
        let has_logs_name = |end: &Target| sqlite::database_named_by(&end.path).is_some();
        let mut touches = Vec::new();
        match entered {
            // A database that has just moved takes its log along.
            Some(database) if has_logs_name(&source) && self.is_on_record(&database.path) => {}
            Some(database) => touches.push((database, Touch::Log)),
            None if has_logs_name(&target) => {}
            None => touches.push((target, Touch::Replace)),
        }
        match left {
            Some(database) => touches.push((database, Touch::Log)),
            None if has_logs_name(&source) => {}
            None => touches.push((source, Touch::Leave)),
        }
        touches.retain(|(end, touch)| *touch != Touch::Log || end.found.is_some());
        let recording = self.recording(caller, pace);
        let mut prepared = Vec::new();
        for (target, touch) in touches {
            let treatment = self.treatment(&target.path, target.subject(), caller, pace)?;
            if let Some(listing) = listing_of(&treatment) {
                prepared.push(self.prepare(&recording, target, touch, listing)?);
            }
        }
        let mut ledger = self.ledger();
        let mut receipt = Receipt::default();
        for touch in prepared {
            receipt.unsaved =
                self.commit(&mut ledger, &recording, touch).unsaved.or(receipt.unsaved);
        }
        Ok(receipt)
    }

    fn is_on_record(&self, database: &Path) -> bool {
        let is_held =
            |open: &OpenPath| open.before.as_ref().is_some_and(|it| it.content != Content::Unread);
        self.ledger().paths.get(database).is_some_and(|open| open.is_database() && is_held(open))
    }

    fn holds_saved_places(&self, folder: &Path) -> bool {
        let mut places = self.classifier.places.folders().iter();
        let ledger = self.ledger();
        places.any(|(place, is_saved)| *is_saved && lies_in(place, folder))
            || ledger.followed.below(folder).next().is_some()
            || ledger.paths.below(folder).any(|(_, open)| open.before.is_some())
    }

    /// Whether it is proved that the caller's step has made this file or folder.
    fn is_new(&self, source: &Target, caller: &Caller<'_>) -> bool {
        let Some(state) = source.state() else { return false };
        let step = self.ledger().paths.get(&source.path).and_then(|open| {
            let is_own = state.is_folder() && open.saved == Saved::Whole || open.has_written(state);
            (open.before.is_none() && is_own).then_some(open.step)
        });
        step.is_some_and(|step| step == (caller.step)())
    }

    fn replace(
        &self,
        recording: &Recording<'_>,
        (source, origin): (Target, Option<Listing>),
        (target, destination): (Target, Option<Listing>),
    ) -> Result<Receipt, NeedsTime> {
        let from = source.path.clone();
        let to = target.path.clone();
        let is_unrecorded = origin.is_none();
        // The link comes last, so that none stays behind if the copy needs time.
        let left =
            origin.map(|it| self.prepare(recording, source, Touch::Leave, it)).transpose()?;
        let replaced = destination
            .map(|it| self.prepare(recording, target, Touch::Replace, it))
            .transpose()?;
        let mut ledger = self.ledger();
        let carried = ledger.paths.get(&from).map(|open| (open.writers, open.holder.clone()));
        let left = left.map(|left| self.commit(&mut ledger, recording, left)).unwrap_or_default();
        let Some(replaced) = replaced else { return Ok(left) };
        let receipt = self.commit(&mut ledger, recording, replaced);
        let is_made = is_unrecorded || ledger.paths.get(&from).is_some_and(|open| open.is_made);
        if let Some(open) = ledger.paths.get_mut(&to) {
            (open.writers, open.holder) = carried.unwrap_or_default();
            open.is_made &= is_made;
        }
        Ok(receipt)
    }

    fn begin_move(
        &self,
        recording: &Recording<'_>,
        source: Target,
        (class, unit): Listing,
        (moving, occupant): (Move, Option<FileState>),
        replaced: Option<(Target, Listing)>,
    ) -> Result<Receipt, NeedsTime> {
        let path = source.path.clone();
        let mut touches = Vec::new();
        if moving.moved.database.is_some_and(|stamp| stamp.log_size > 0) {
            // It may leave its log behind.
            touches.push(self.prepare(recording, source, Touch::Log, (class, unit.clone()))?);
        }
        let is_replacing = replaced.is_some();
        if let Some((target, listing)) = replaced {
            // A move closes the span at its target, which then cannot stand for what is there now.
            touches.push(self.prepare(recording, target, Touch::Replace, listing)?);
        }
        let mut ledger = self.ledger();
        let mut receipt = Receipt::default();
        for touch in touches {
            receipt = self.commit(&mut ledger, recording, touch);
        }
        let arriving =
            [Some(&*moving.to).filter(|_| !is_replacing), Some(&*path).filter(|_| moving.swaps)];
        for arriving in arriving.into_iter().flatten() {
            if !mounts::is_slow(arriving) {
                ledger.watch.add(arriving, None);
            }
            if ledger.watch.covers(arriving) {
                *ledger.arrivals.entry(arriving.to_owned()).or_default() += 1;
            }
        }
        let step = recording.step;
        let intent = Intent { class, unit, ..Intent::new(step, path.as_path().into(), None) };
        let time =
            ledger.add_for(step, &Event::Moving { intent: intent.clone(), moving: moving.clone() });
        let call = Call {
            thread: (recording.caller.process, recording.caller.thread),
            serial: recording.serial,
            effect: Effect::Name,
            found: None,
        };
        ledger.renames.push(PendingRename {
            time,
            intent,
            moving,
            occupant,
            call: Some(call),
            mount: mount_of(&path),
        });
        Ok(receipt)
    }

    /// The names above and below a path must be settled before anything more is recorded of it.
    pub(super) fn resolve_renames_before(&self, path: &Path, pace: Pace) -> Result<(), NeedsTime> {
        let ledger = self.ledger();
        let Some(rename) = ledger.renames.iter().find(|it| it.concerns(path) || it.lies_in(path))
        else {
            return Ok(());
        };
        let mount = rename.mount.clone();
        drop(ledger);
        match pace.allows_access_to(path) {
            Ok(()) => self.resolve_renames(mount.as_deref()),
            Err(_) if pace == Pace::Unwaited => {}
            Err(needs_time) => return Err(needs_time),
        }
        Ok(())
    }

    /// Finds out which of the announced renames on a mount have been made, or never will be.
    pub(super) fn resolve_renames(&self, mount: Option<&Path>) {
        let ledger = self.ledger();
        let mut pending = Vec::new();
        for rename in ledger.renames.iter().filter(|rename| rename.mount.as_deref() == mount) {
            let call = rename.call.clone().filter(|call| ledger.is_in_flight(call));
            pending.push(PendingRename { call, ..rename.clone() });
        }
        drop(ledger);
        for rename in pending {
            let time = rename.time;
            let mut has_happened = rename.has_happened();
            let lives = |call: &Call| call.thread.0.find().is_some();
            let is_in_flight = !has_happened && rename.call.as_ref().is_some_and(lives);
            if !has_happened && !is_in_flight {
                // Its process may have made the call and ended in between.
                has_happened = rename.has_happened();
            }
            let mut ledger = self.ledger();
            if let Some(at) = ledger.renames.iter().position(|rename| rename.time == time)
                && (has_happened || !is_in_flight)
            {
                self.settle_rename(&mut ledger, at, has_happened);
            }
        }
    }

    pub(super) fn settle_rename(&self, ledger: &mut Ledger, at: usize, has_happened: bool) {
        let PendingRename { time, intent, moving, .. } = ledger.renames.remove(at);
        let from = &*intent.path;
        let to = &*moving.to;
        if !has_happened {
            ledger.take_arrival(to);
            ledger.journal.add(&Event::Moved { rename: time, has_happened });
            return;
        }
        ledger.journal.add(&Event::Moved { rename: time, has_happened });
        ledger.paths.rename(from, to, moving.swaps);
        ledger.repositories.rename(from, to, moving.swaps);
        for path in [from, to] {
            let folder_watch = ledger.watch.of(path);
            if let Some(open) = ledger.paths.get_mut(path) {
                open.folder_watch = folder_watch;
            }
        }
        // The move is taken back before these spans are, so they must end as the move found them.
        for path in from.ancestors().chain(to.ancestors()) {
            if let Some(open) = ledger.paths.get_mut(path).filter(|open| open.saved != Saved::Start)
            {
                open.saved = Saved::Nothing;
            }
        }
        if moving.moved.is_folder() || moving.swaps {
            ledger.watch.rename(from, to, moving.swaps);
            self.classifier.note_move(from, to, moving.swaps);
        }
        if ledger.followed.nearest(to).is_none() || !moving.swaps {
            ledger.followed.take_from(from);
        }
    }
}

impl PendingRename {
    /// The backstop hears of no failure, and a program whose rename fails often copies and deletes.
    fn has_happened(&self) -> bool {
        let is_moved = |state: &FileState| state.identity() == self.moving.moved.identity();
        let is_new = |state: &FileState| {
            is_moved(state)
                || self.occupant.as_ref().is_none_or(|it| it.identity() != state.identity())
        };
        let has_left =
            state_at(&self.intent.path).is_ok_and(|state| !state.as_ref().is_some_and(is_moved));
        has_left && state_at(&self.moving.to).is_ok_and(|state| state.as_ref().is_some_and(is_new))
    }
}
