//! Taking back the change of one file: exactly if it is as the change left it, else by a merge.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::picture::{InodeId, unreadable};
use super::retrace::{Attempt, Retracing};
use super::select::Selection;
use super::{Action, Bytes, Method, Obstacle, Work};
use crate::undo::disk::holders::{self, Holder};
use crate::undo::disk::{sqlite, state_at, walk};
use crate::undo::merge::{self, Failure, LARGEST_TEXT};
use crate::undo::model::{Change, Content, FileEdit, FileState, Sum, UnitKind};

/// The search for a file's other names gives up after this many, and a copy is restored instead.
const MOST_SEARCHED: usize = 300_000;

type Identity = (u64, u64);

/// What is known of files that have several names.
#[derive(Default)]
pub struct Links {
    /// From an inode that an earlier undo made, to the one that it stands for.
    stands_for: HashMap<Identity, Identity>,
    shared: HashSet<Identity>,
    /// Names that each may have, with how many moves the plan had made by then.
    names: HashMap<Identity, Vec<(PathBuf, usize)>>,
    has_searched: bool,
}

impl Links {
    pub fn new(selection: &Selection) -> Self {
        let mut links = Self::default();
        let edits =
            || selection.history.iter().filter_map(|change| Some((change, change.as_file()?)));
        if !edits()
            .any(|(_, edit)| edit.before.iter().chain(&edit.after).any(FileState::has_other_names))
        {
            return links;
        }
        let by_id: HashMap<_, _> = edits().map(|(change, edit)| (change.id, edit)).collect();
        for (change, edit) in edits() {
            let undoing = change.undone_by.and_then(|reversal| by_id.get(&reversal.change?));
            if let Some((made, former)) =
                undoing.and_then(|it| it.after.as_ref()).zip(edit.before.as_ref())
            {
                let made = links.first(made.identity());
                let former = links.first(former.identity());
                links.stands_for.extend((made != former).then_some((made, former)));
            }
        }
        let states = edits().flat_map(|(_, edit)| edit.before.iter().chain(&edit.after));
        links.shared =
            states.filter(|it| it.has_other_names()).map(|it| links.first(it.identity())).collect();
        links
    }

    fn first(&self, mut identity: Identity) -> Identity {
        while let Some(former) = self.stands_for.get(&identity) {
            identity = *former;
        }
        identity
    }

    fn note(&mut self, identity: Identity, path: &Path, move_count: usize) {
        let first = self.first(identity);
        if self.shared.contains(&first) {
            self.names.entry(first).or_default().push((path.to_owned(), move_count));
        }
    }
}

impl Retracing<'_> {
    pub fn take_back_file(&mut self, change: &Change, edit: &FileEdit, path: &Path) -> Attempt {
        if let Some((before, after)) = edit.before.as_ref().zip(edit.after.as_ref()) {
            let is_relinked = before.identity() != after.identity()
                && (before.has_other_names() || after.has_other_names());
            if before.has_content_of(after) && !is_relinked {
                return self.take_back_mode(change, before, after, path);
            }
        }
        let present = self.picture.inode_at(path)?;
        if !edit.is_foreign && self.is_as_left(present, edit.after.as_ref())? {
            let wanted = self.with_later_mode(edit, present);
            let at = self.replace(change, path, wanted, Bytes::Stored, edit.is_shared())?;
            self.actions[at].reverts.push(change.id);
            return Ok(());
        }
        if self.is_same(present, edit.before.as_ref())? {
            return match edit.before.as_ref().zip(edit.after.as_ref().or(edit.before.as_ref())) {
                Some((before, after)) => self.take_back_mode(change, before, after, path),
                None => {
                    self.mark_undone(change, path);
                    Ok(())
                }
            };
        }
        let (wanted, bytes, wiped) = match self.merged(edit, present)? {
            Ok(merged) => {
                let content = Content::Summed(Sum::of(&merged));
                let size = merged.len() as u64;
                let wanted =
                    self.with_later_mode(edit, present).map(|it| FileState { content, size, ..it });
                (wanted, Bytes::Merged(merged), Vec::new())
            }
            Err(_) if self.force => {
                if present.is_some_and(|id| self.picture.inode(id).state.is_folder()) {
                    self.remove_whole(change, path)?;
                }
                (edit.before.clone(), Bytes::Stored, self.wiped_at(path))
            }
            Err(cause) => return Err(self.conflict(edit, cause)?.into()),
        };
        let at = self.replace(change, path, wanted, bytes, edit.is_shared())?;
        self.actions[at].reverts.extend(wiped.into_iter().chain([change.id]));
        Ok(())
    }

    /// Puts a version in the place of whatever is there, but a folder.
    pub fn put_version(
        &mut self,
        change: &Change,
        path: &Path,
        version: &FileState,
    ) -> Attempt<usize> {
        if self.picture.inode_at(path)?.is_some_and(|id| self.picture.inode(id).state.is_folder()) {
            return Err(Obstacle::lasting("a folder is there").into());
        }
        self.replace(
            change,
            path,
            Some(FileState { links: 1, ..version.clone() }),
            Bytes::Stored,
            true,
        )
    }

    /// `--force` is suggested only where it would help.
    fn conflict(&self, edit: &FileEdit, cause: String) -> Attempt<Obstacle> {
        let content = edit.before.as_ref().filter(|before| before.is_file()).map(|it| &it.content);
        Ok(
            match content
                .map(|content| self.exclusions.lack(self.index, content))
                .transpose()?
                .flatten()
            {
                Some(lack) => Obstacle::lasting(format!("it is not saved: {lack}")),
                None => Obstacle::conflict(cause),
            },
        )
    }

    fn is_as_left(&mut self, present: Option<InodeId>, after: Option<&FileState>) -> Attempt<bool> {
        let was_so = present.zip(after).is_some_and(|(id, after)| {
            self.picture.inode(id).former.iter().any(|former| former.has_content_of(after))
        });
        Ok(was_so || self.is_same(present, after)?)
    }

    fn is_same(&mut self, present: Option<InodeId>, recorded: Option<&FileState>) -> Attempt<bool> {
        let Some((id, recorded)) = present.zip(recorded) else {
            return Ok(present.is_none() && recorded.is_none());
        };
        Ok(self.picture.has_content_of(id, recorded)? || self.has_rows_of(id, recorded)?)
    }

    /// A database that SQLite has restored differs from its backup in a few counters.
    fn has_rows_of(&self, id: InodeId, recorded: &FileState) -> Attempt<bool> {
        let are_databases =
            self.picture.inode(id).state.database.is_some() && recorded.database.is_some();
        let Some(source) = self.picture.source(id).filter(|_| are_databases) else {
            return Ok(false);
        };
        let source = source.map_err(unreadable)?;
        if self.index.availability(&recorded.content)? != Ok(source.length()) {
            return Ok(false);
        }
        let blank = |hasher: &mut blake3::Hasher, piece: &[u8]| {
            let mut piece = piece.to_vec();
            for field in sqlite::BOOKKEEPING.into_iter().filter(|_| hasher.count() == 0) {
                piece.get_mut(field).unwrap_or_default().fill(0);
            }
            hasher.update(&piece);
            Ok(())
        };
        let mut live = blake3::Hasher::new();
        let mut stored = blake3::Hasher::new();
        source.pieces(|piece, _| blank(&mut live, piece)).map_err(unreadable)?;
        let is_read =
            self.index.stream(&recorded.content, |piece| blank(&mut stored, piece))?.is_ok();
        Ok(is_read && live.finalize() == stored.finalize())
    }

    /// The state before the edit. A mode that somebody has set since stays.
    fn with_later_mode(&self, edit: &FileEdit, present: Option<InodeId>) -> Option<FileState> {
        let mut wanted = edit.before.clone()?;
        if let Some((inode, after)) =
            present.map(|id| self.picture.inode(id)).zip(edit.after.as_ref())
            && after.kind() == wanted.kind()
            && inode.state.mode != after.mode
            && inode.former.is_empty()
        {
            wanted.mode = inode.state.mode;
        }
        Some(wanted)
    }

    /// The file as it would be without the edit, or why that cannot be said.
    fn merged(
        &self,
        edit: &FileEdit,
        present: Option<InodeId>,
    ) -> Attempt<Result<Vec<u8>, String>> {
        let refuse = |cause: &str| Ok(Err(cause.to_owned()));
        let (before, after, id) = match (&edit.before, &edit.after, present) {
            _ if edit.is_foreign => return refuse("somebody else changed it while the step ran"),
            (_, _, None) => return refuse("it has been deleted since"),
            (_, None, _) => return refuse("something else has its name now"),
            (None, ..) => return refuse("it has been changed since"),
            (Some(before), Some(after), Some(id)) => (before, after, id),
        };
        let is_text = |state: &FileState| {
            state.is_file() && state.size <= LARGEST_TEXT && state.database.is_none()
        };
        let inode = self.picture.inode(id);
        if ![before, after, &inode.state].into_iter().all(is_text) {
            return refuse("it has been changed since");
        }
        let now = match (self.picture.source(id), &inode.bytes) {
            (Some(source), _) => {
                Ok(source.and_then(|source| source.bytes()).map_err(unreadable)?)
            }
            (_, Some(Bytes::Merged(merged))) => Ok(merged.clone()),
            _ => self.index.read(&inode.state.content)?,
        };
        let (Ok(before), Ok(after), Ok(now)) =
            (self.index.read(&before.content)?, self.index.read(&after.content)?, now)
        else {
            return refuse("it has been changed since");
        };
        match merge::carry_over(&after, &before, &now) {
            Ok(merged) => Ok(Ok(merged)),
            Err(Failure::NoText) => refuse("it has been changed since"),
            Err(Failure::Clash) => refuse("the same lines have been changed since"),
        }
    }

    fn take_back_mode(
        &mut self,
        change: &Change,
        before: &FileState,
        after: &FileState,
        path: &Path,
    ) -> Attempt {
        let id = match self.picture.inode_at(path) {
            Ok(id) => id.ok_or(Obstacle::lasting("it has been deleted since"))?,
            // It lies in a folder that can be searched again only once that has its mode back.
            Err(_) if path.ancestors().skip(1).any(|folder| self.own_folders.contains(folder)) => {
                let work = Work::SetMode { mode: before.mode, owner: before.owner };
                self.push(Action {
                    reverts: vec![change.id],
                    ..Action::of(change, path, super::Expected::Earlier, work)
                });
                return Ok(());
            }
            Err(obstacle) => return Err(obstacle.into()),
        };
        let inode = self.picture.inode(id);
        // A folder that was made only to hold something gets its own mode back.
        let is_stand_in = inode.origin.is_none() && inode.state.is_folder();
        if inode.state.has_mode_of(before) || before.has_mode_of(after) && !is_stand_in {
            self.mark_undone(change, path);
            return Ok(());
        }
        if inode.state.kind() != before.kind() {
            return Err(Obstacle::lasting("something else has taken its place").into());
        }
        let was_so =
            inode.state.mode == after.mode || inode.former.iter().any(|it| it.mode == after.mode);
        if !was_so && inode.state.mode != before.mode && !is_stand_in && !self.force {
            return Err(Obstacle::conflict("its mode has been changed since").into());
        }
        self.check_can_change_inode(id, false)?;
        let work = Work::SetMode { mode: before.mode, owner: before.owner };
        let action = Action::of(change, path, self.picture.expected(Some(id)), work);
        self.push(Action { reverts: vec![change.id], ..action });
        let inode = self.picture.inode_mut(id);
        if inode.state.has_other_names() {
            inode.former.push(inode.state.clone());
        }
        inode.state.mode = before.mode;
        inode.state.owner = before.owner;
        inode.is_as_found = false;
        // An action that came before this one must not have the last word on the mode.
        if let Some(slot) = self.picture.slot_mut(path) {
            slot.amendable = None;
        }
        Ok(())
    }

    /// Returns the action that completes it. `in_place` says that all its names were changed.
    pub fn replace(
        &mut self,
        change: &Change,
        path: &Path,
        wanted: Option<FileState>,
        bytes: Bytes,
        in_place: bool,
    ) -> Attempt<usize> {
        let mut present = self.picture.inode_at(path)?;
        let is_folder = |this: &Self, id: Option<InodeId>| {
            id.is_some_and(|id| this.picture.inode(id).state.is_folder())
        };
        let holders = self.database_holders(path, present, wanted.as_ref())?;
        if is_folder(self, present) {
            let removal = self.remove_folder(change, path)?;
            present = None;
            if wanted.is_none() {
                return Ok(removal);
            }
        }
        let Some(wanted) = wanted else { return self.remove_file(change, path) };
        if wanted.is_folder() && present.is_some() {
            self.remove_file(change, path)?;
            present = None;
        }
        let has_other_names =
            present.is_some_and(|id| self.picture.inode(id).state.has_other_names());
        let method = match present {
            Some(_) if !holders.is_empty() => Method::Backup,
            Some(_) if in_place && has_other_names && wanted.is_file() => Method::InPlace,
            _ => Method::Rename,
        };
        self.check_no_stray_log(change, path, &wanted)?;
        if let Some(id) = present {
            self.check_can_save(id, method == Method::Rename)?;
        }
        match present.filter(|_| method != Method::Rename) {
            Some(id) => self.check_can_change_inode(id, true)?,
            None => self.make_folders_above(change, path)?,
        }
        if method == Method::Backup {
            let holders = holders::in_words(&holders);
            self.remarks.push(format!(
                "{} is open in {holders}, which will see the restored rows",
                path.display()
            ));
        } else if wanted.database.is_some()
            && present.is_none_or(|id| self.picture.inode(id).state.database.is_none())
        {
            self.remove_stray_logs(change, path)?;
        }
        if method == Method::Rename
            && let Some((existing, id)) = self.other_name_of(&wanted, path)?
        {
            return Ok(self.link(change, path, existing, id));
        }
        let bytes = self.best_bytes(present, &wanted, bytes)?;
        self.put(change, path, wanted, bytes, method)
    }

    /// A file that has only been added to can be cut back without a copy.
    fn best_bytes(
        &self,
        present: Option<InodeId>,
        wanted: &FileState,
        bytes: Bytes,
    ) -> Attempt<Bytes> {
        let (Some(id), Bytes::Stored, Content::Summed(sum)) = (present, &bytes, &wanted.content)
        else {
            return Ok(bytes);
        };
        if self.exclusions.lack(self.index, &wanted.content)?.is_none() {
            return Ok(bytes);
        }
        let inode = self.picture.inode(id);
        let origin =
            inode.origin.as_ref().filter(|_| matches!(inode.bytes, None | Some(Bytes::Start)));
        let start = origin.map(|origin| {
            let source =
                crate::undo::disk::Source::open(&crate::undo::disk::Location::open(origin)?)?;
            source.start(wanted.size).sum()
        });
        Ok(if start.is_some_and(|start| start.is_ok_and(|start| start == *sum)) {
            Bytes::Start
        } else {
            bytes
        })
    }

    fn put(
        &mut self,
        change: &Change,
        path: &Path,
        wanted: FileState,
        bytes: Bytes,
        method: Method,
    ) -> Attempt<usize> {
        let slot = self.picture.slot(path)?;
        let work = Work::Put { wanted: Box::new(wanted.clone()), bytes: bytes.clone(), method };
        let is_alone = slot.inode.is_none_or(|id| !self.picture.inode(id).state.has_other_names());
        let at = match slot.amendable.filter(|_| is_alone && !wanted.is_folder()) {
            Some(at) => {
                self.actions[at].work = work;
                at
            }
            None => self.push(Action::of(change, path, self.picture.expected(slot.inode), work)),
        };
        self.links.note(wanted.identity(), path, self.picture.move_count());
        let amendable = (!wanted.is_folder() && method != Method::InPlace).then_some(at);
        let is_moved = slot.is_moved && slot.amendable == Some(at);
        match slot.inode.filter(|_| method != Method::Rename || bytes == Bytes::Start) {
            Some(id) => {
                let inode = self.picture.inode_mut(id);
                let links = inode.state.links;
                let former = std::mem::replace(&mut inode.state, FileState { links, ..wanted });
                inode.former.extend((method == Method::InPlace).then_some(former));
                inode.bytes = Some(bytes);
                inode.is_as_found = false;
            }
            None => {
                let id = self.picture.add(FileState { links: 1, ..wanted }, None);
                self.picture.inode_mut(id).bytes = Some(bytes);
                self.picture.set(path, Some(id), amendable);
            }
        }
        if let Some(slot) = self.picture.slot_mut(path) {
            slot.amendable = amendable;
            slot.is_moved = is_moved;
        }
        Ok(at)
    }

    pub fn remove_file(&mut self, change: &Change, path: &Path) -> Attempt<usize> {
        let slot = self.picture.slot(path)?;
        if let Some(id) = slot.inode {
            self.check_can_save(id, true)?;
            self.check_can_change_names_beside(path)?;
        }
        // One that has been moved since it was written must still be there for that move.
        let at = match slot.amendable.filter(|_| !slot.is_moved) {
            Some(at) => {
                let was_there = !matches!(self.actions[at].expected, super::Expected::Nothing);
                self.actions[at].work = if was_there { Work::Remove } else { Work::Nothing };
                at
            }
            _ if slot.inode.is_none() => {
                self.push(Action::of(change, path, super::Expected::Nothing, Work::Nothing))
            }
            _ => {
                self.push(Action::of(change, path, self.picture.expected(slot.inode), Work::Remove))
            }
        };
        self.picture.set(path, None, Some(at));
        Ok(at)
    }

    fn link(&mut self, change: &Change, path: &Path, existing: PathBuf, id: InodeId) -> usize {
        // Both names must get what the action before this one writes.
        if let Some(slot) = self.picture.slot_mut(&existing) {
            slot.amendable = None;
        }
        let present = self.picture.slot_mut(path).and_then(|slot| slot.inode);
        let at = self.push(Action::of(
            change,
            path,
            self.picture.expected(present),
            Work::Link { existing },
        ));
        let state = &mut self.picture.inode_mut(id).state;
        state.links += 1;
        let identity = state.identity();
        self.links.note(identity, path, self.picture.move_count());
        self.picture.set(path, Some(id), None);
        at
    }

    /// Another name of the very file that is wanted, if that is still as it was.
    fn other_name_of(
        &mut self,
        wanted: &FileState,
        path: &Path,
    ) -> Attempt<Option<(PathBuf, InodeId)>> {
        if !wanted.has_other_names() {
            return Ok(None);
        }
        if !std::mem::replace(&mut self.links.has_searched, true) {
            self.search_for_names(path);
        }
        let names = self.links.names.get(&self.links.first(wanted.identity())).cloned();
        for (name, move_count) in names.unwrap_or_default().into_iter().rev() {
            let name = self.picture.path_since(&name, move_count);
            let Ok(Some(id)) = self.picture.inode_at(&name) else { continue };
            let state = &self.picture.inode(id).state;
            let is_it = self.links.first(state.identity()) == self.links.first(wanted.identity());
            if name != path
                && is_it
                && state.mode == wanted.mode
                && self.picture.has_content_of(id, wanted) == Ok(true)
            {
                return Ok(Some((name, id)));
            }
        }
        Ok(None)
    }

    /// No file system can say where a file's other names are, so the workspace is searched.
    fn search_for_names(&mut self, near: &Path) {
        let place =
            self.selection.session.as_ref().map(|session| session.header.place().to_path_buf());
        let nearby =
            near.parent().filter(|folder| place.as_ref().is_none_or(|it| !folder.starts_with(it)));
        let store = self.index.store().root();
        let mut searched = 0;
        let moved = self.selection.history.iter().filter_map(Change::as_move).map(|it| &*it.to);
        let moved_out = moved.filter(|to| place.as_ref().is_none_or(|it| !to.starts_with(it)));
        let moved_out: HashSet<&Path> = moved_out.collect();
        for file in &moved_out {
            if let Ok(Some(state)) = state_at(file) {
                self.links.note(state.identity(), file, 0);
            }
        }
        for folder in place.as_deref().into_iter().chain(nearby).chain(moved_out) {
            // What cannot be searched gives no name, and a copy is restored.
            let _ = walk(folder, |path, state| {
                searched += 1;
                if state.is_file() {
                    self.links.note(state.identity(), path, 0);
                }
                searched < MOST_SEARCHED && path != store
            });
        }
    }

    /// The programs that have the database at a path open. Only SQLite may write to that, and only
    /// into the file that they hold.
    fn database_holders(
        &mut self,
        path: &Path,
        present: Option<InodeId>,
        wanted: Option<&FileState>,
    ) -> Attempt<Vec<Holder>> {
        let present = present.map(|id| self.picture.inode(id));
        let is_database = present.is_some_and(|it| it.state.database.is_some());
        let wants_database = wanted.is_some_and(|it| it.database.is_some());
        if !is_database && !wants_database {
            return Ok(Vec::new());
        }
        let origin = present.and_then(|it| it.origin.clone());
        let holders = holders::of_file(origin.as_deref().unwrap_or(path));
        let cause = match holders.iter().any(|holder| holder.holds_deleted) {
            _ if holders.is_empty() => return Ok(holders),
            true => "still has the deleted database open; end it first",
            false if is_database && wants_database && origin.is_some() => return Ok(holders),
            false => "has the database open; end it first",
        };
        Err(Obstacle::lasting(format!("{} {cause}", holders::in_words(&holders))).into())
    }

    /// A database that moves under a program would be parted from its log.
    pub fn check_database_is_free(&mut self, path: &Path) -> Attempt {
        let present = self.picture.inode_at(path)?;
        self.database_holders(path, present, None).map(drop)
    }

    fn check_no_stray_log(&mut self, change: &Change, path: &Path, wanted: &FileState) -> Attempt {
        let goes_with_it = change.unit.as_ref().is_some_and(|unit| unit.kind == UnitKind::Database);
        let Some(database) =
            sqlite::database_named_by(path).filter(|_| !goes_with_it && wanted.is_file())
        else {
            return Ok(());
        };
        let inode = self.picture.inode_at(&database)?.map(|id| self.picture.inode(id));
        match inode.is_some_and(|it| it.state.database.is_some() && it.is_as_found) {
            true => Err(Obstacle::lasting(format!(
                "it would not match {}",
                database.file_name().unwrap_or_default().display()
            ))
            .into()),
            false => Ok(()),
        }
    }

    /// SQLite would apply the log of a database that is gone to the one that comes back.
    fn remove_stray_logs(&mut self, change: &Change, database: &Path) -> Attempt {
        for suffix in sqlite::COMPANIONS {
            let mut log = database.as_os_str().to_owned();
            log.push(suffix);
            let log = PathBuf::from(log);
            let origin =
                self.picture.inode_at(&log)?.and_then(|id| self.picture.inode(id).origin.clone());
            let location =
                origin.and_then(|origin| crate::undo::disk::Location::open(&origin).ok());
            if location.is_some_and(|location| sqlite::may_be_companion(&location)) {
                self.remove_file(change, &log)?;
                // The database must not be written before this.
                if let Some(slot) = self.picture.slot_mut(database) {
                    slot.amendable = None;
                }
            }
        }
        Ok(())
    }
}
