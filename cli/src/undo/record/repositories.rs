//! Recording what git does to a repository, as its state before and after.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::holding::Holding;
use super::intents::{Target, Touch};
use super::ledger::{OpenRepository, mount_of};
use super::{Caller, Recorder};
use crate::undo::classify::{Treatment, repository_unit};
use crate::undo::git::snapshot::{self, Snapshot};
use crate::undo::git::{index, layout};
use crate::undo::model::{
    Class, Content, Event, Intent, RepositoryEdit, RepositoryState, StepKey, UnitKind,
};
use crate::undo::tree_map::lies_in;
use crate::undo::{NeedsTime, Pace};

impl Recorder {
    /// Does what a touch in a repository needs, and says how to treat the file itself.
    pub(super) fn attend_repository(
        &self,
        treatment: Treatment,
        target: &Target,
        touch: Touch,
        caller: &Caller<'_>,
        pace: Pace,
    ) -> Result<Treatment, NeedsTime> {
        if matches!(treatment, Treatment::GitObject(_)) {
            // Undo tells by a step's time which objects are its own.
            (caller.step)();
        }
        match &treatment {
            // Git prepares each change in a new file, and then renames that.
            Treatment::GitState(_) if matches!(touch, Touch::Create { .. } | Touch::Mode) => {}
            Treatment::GitState(_) if target.subject().is_folder => {}
            Treatment::GitState(repository) if self.pushes.is_receiving(repository) => {}
            Treatment::GitState(repository) => {
                let is_on_record = self.open_repository(repository, caller, pace)?;
                let as_file = Treatment::Saved(Class::Shown, Some(repository_unit(repository)));
                return Ok(if is_on_record { treatment } else { as_file });
            }
            // `git gc` is about to drop what the step has made unreachable.
            Treatment::GitObject(repository) if touch == Touch::Remove && !is_temporary(target) => {
                self.close_repositories_in(layout::shared_folder(repository), pace)?;
                if layout::holds_objects(repository, &target.path) {
                    self.hold_dangling_commits(repository, caller, pace)?;
                }
            }
            Treatment::Saved(_, Some(unit))
                if unit.kind == UnitKind::Repository
                    && touch == Touch::Remove
                    && caller.policy.may_remove_whole(&unit.root) =>
            {
                self.close_repositories_in(&unit.root, pace)?;
                self.hold_objects_of_work_tree(&target.path, caller, pace)?;
            }
            _ => {}
        }
        Ok(treatment)
    }

    /// `git status` rewrites the index for the sake of its cache of times.
    pub(super) fn only_refreshes_index(
        &self,
        destination: &Treatment,
        source: &Target,
        target: &Target,
    ) -> bool {
        let digest = |target: &Target| {
            let bytes = index::load(&target.found.as_ref()?.0).ok()?;
            Some(index::staged_digest(&bytes))
        };
        matches!(destination, Treatment::GitState(it) if target.path == it.join("index"))
            && digest(source).is_some_and(|new| digest(target) == Some(new))
    }

    /// Whether the repository's state is on record. If not, its files must be.
    fn open_repository(
        &self,
        path: &Path,
        caller: &Caller<'_>,
        pace: Pace,
    ) -> Result<bool, NeedsTime> {
        let step = (caller.step)();
        let mut ledger = self.ledger();
        let serial = ledger.announce((caller.process, caller.thread), step);
        if let Some(open) = ledger.repositories.get_mut(path).filter(|open| open.step == step) {
            open.serial = serial;
            if !open.writers.contains(&caller.process) {
                open.writers.push(caller.process);
            }
            return Ok(true);
        }
        drop(ledger);
        if pace != Pace::Patient {
            return Err(NeedsTime);
        }
        self.close_repository(path, None);
        let Ok(snapshot) = Snapshot::take(path) else { return Ok(false) };
        let state = held_state(&self.holding, &snapshot);
        let mut ledger = self.ledger();
        if let Some(open) = ledger.repositories.get_mut(path) {
            // Another process came at the same time, and its state is the earlier one.
            open.serial = serial;
            open.writers.push(caller.process);
            return Ok(true);
        }
        let is_own = caller.policy.is_own_state(&self.classifier.places, path);
        let intent = Intent {
            class: if is_own { Class::Own } else { Class::Shown },
            unit: Some(repository_unit(path)),
            ..Intent::new(step, path.into(), None)
        };
        ledger.add_for(step, &Event::RepositoryIntent { intent, state: Box::new(state) });
        let before = Arc::new((snapshot.state, snapshot.index));
        let open = OpenRepository {
            step,
            before,
            serial,
            mount: mount_of(path),
            writers: vec![caller.process],
        };
        ledger.repositories.insert(path, open);
        Ok(true)
    }

    /// A linked work tree's folder is about to be removed. The repository stays, and would drop the
    /// objects that only this HEAD and this index lead to.
    fn hold_objects_of_work_tree(
        &self,
        removed: &Path,
        caller: &Caller<'_>,
        pace: Pace,
    ) -> Result<(), NeedsTime> {
        let Some(folder) =
            removed.parent().filter(|folder| layout::shared_folder(folder) != *folder)
        else {
            return Ok(());
        };
        // The first of these to go finds the folder whole.
        let names = ["HEAD", "index", "commondir"];
        if !names.iter().any(|name| removed.ends_with(name))
            || !names.iter().all(|name| folder.join(name).exists())
        {
            return Ok(());
        }
        if pace != Pace::Patient {
            return Err(NeedsTime);
        }
        let shared = layout::shared_folder(folder);
        let revisions = Snapshot::take(folder).and_then(|own| {
            let checkout = RepositoryState { refs: Default::default(), ..own.state.clone() };
            let edit = RepositoryEdit::between(checkout, RepositoryState::default());
            Snapshot::take(shared)?.revisions_lost_by(shared, &edit, &own.index)
        });
        // A repository that git cannot read is being deleted as a whole, with its objects.
        let Some(revisions) = revisions.ok().filter(|revisions| !revisions.is_empty()) else {
            return Ok(());
        };
        self.hold_objects(shared, &revisions, (caller.step)());
        Ok(())
    }

    /// Git is about to drop objects. A commit may have lost its last name in a way that no edit
    /// records: it was in a reflog, or under a remote's branch, or its ref was deleted as a file.
    fn hold_dangling_commits(
        &self,
        repository: &Path,
        caller: &Caller<'_>,
        pace: Pace,
    ) -> Result<(), NeedsTime> {
        let step = (caller.step)();
        if self.ledger().collecting.get(repository) == Some(&step) {
            return Ok(());
        }
        if pace != Pace::Patient {
            return Err(NeedsTime);
        }
        match snapshot::dangling_revisions(repository) {
            Ok(revisions) if revisions.is_empty() => {}
            Ok(revisions) => self.hold_objects(repository, &revisions, step),
            Err(error) => self.gap(step, &format!("what git collected is not known: {error}")),
        }
        self.ledger().collecting.insert(repository.to_owned(), step);
        Ok(())
    }

    fn hold_objects(&self, repository: &Path, revisions: &[u8], step: StepKey) {
        let objects = self.holding.hold_output(|file| snapshot::pack(repository, revisions, file));
        let intent = Intent {
            unit: Some(repository_unit(repository)),
            ..Intent::new(step, repository.into(), None)
        };
        self.ledger().add_for(step, &Event::RepositoryObjects { intent, objects });
    }

    fn close_repositories_in(&self, folder: &Path, pace: Pace) -> Result<(), NeedsTime> {
        let ledger = self.ledger();
        let paths = ledger.repositories.iter().map(|(path, _)| path.to_owned());
        let paths: Vec<_> = paths.filter(|path| lies_in(path, folder)).collect();
        drop(ledger);
        for path in paths {
            if pace != Pace::Patient {
                return Err(NeedsTime);
            }
            self.close_repository(&path, None);
        }
        Ok(())
    }

    /// With `serial`, it stays open if another change has been announced since that one.
    pub(super) fn close_repository(&self, path: &Path, serial: Option<u64>) {
        let Some(open) = self.ledger().repositories.get(path).cloned() else { return };
        let (before, old_index) = &*open.before;
        let seen = edit_since(&self.holding, path, before, old_index);
        let mut ledger = self.ledger();
        let is_current = ledger.repositories.get(path).is_some_and(|now| {
            Arc::ptr_eq(&now.before, &open.before) && serial.is_none_or(|it| it == now.serial)
        });
        // It has moved away under git's hands, and is looked at again under its new name.
        let is_moving = seen.is_err() && ledger.renames.iter().any(|it| it.concerns(path));
        if !is_current || is_moving {
            if let Ok((_, objects)) = &seen {
                self.holding.release(objects);
            }
            return;
        }
        ledger.repositories.remove(path);
        match seen {
            Ok((state, objects)) => {
                ledger.journal.add(&Event::RepositorySeen {
                    path: path.into(),
                    state: Box::new(state),
                    objects,
                });
            }
            Err(error) => {
                let cause = format!("the repository {} cannot be read: {error}", path.display());
                ledger.journal.add(&Event::Released { path: path.into() });
                ledger.add_for(open.step, &Event::Gap { step: open.step, cause });
            }
        }
    }
}

/// The snapshot's state, with its index held.
pub fn held_state(holding: &Holding, snapshot: &Snapshot) -> RepositoryState {
    let mut state = snapshot.state.clone();
    if let Some(index) = &mut state.index {
        index.content = holding.hold_bytes(&snapshot.index);
    }
    state
}

/// The repository's state now, and the objects that only its earlier state leads to.
pub fn edit_since(
    holding: &Holding,
    repository: &Path,
    before: &RepositoryState,
    old_index: &[u8],
) -> io::Result<(RepositoryState, Content)> {
    let now = Snapshot::take(repository)?;
    let edit = RepositoryEdit::between(before.clone(), now.state.clone());
    let objects = match now.revisions_lost_by(repository, &edit, old_index) {
        Ok(revisions) if revisions.is_empty() => Content::Unread,
        Ok(revisions) => holding.hold_output(|file| snapshot::pack(repository, &revisions, file)),
        Err(error) => Content::Lost(error.to_string()),
    };
    // Undo needs the new index too, to tell the step's entries from those that are staged later.
    let state = if edit.changes_index() { held_state(holding, &now) } else { now.state };
    Ok((state, objects))
}

/// Git writes each new object under another name first.
fn is_temporary(target: &Target) -> bool {
    let name = target.path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b"tmp_") || name.starts_with(b".tmp") || name.ends_with(b".keep")
}
