//! A picture of the disk as the actions so far would leave it. Paths are read into it when needed.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::{Bytes, Expected, Obstacle};
use crate::undo::disk::{Cursor, Location, Source, sqlite, state_at};
use crate::undo::model::{Content, FileState, Sum};
use crate::undo::tree_map::{TreeMap, rebase};

/// A larger file is not read to know it again, if nothing at all has happened to it.
const LARGEST_REREAD: u64 = 8 << 20;

pub type InodeId = usize;

/// A file, a folder or a link, under however many names.
pub struct Inode {
    pub state: FileState,
    /// Where it is on the disk. `None` if an action makes it.
    pub origin: Option<PathBuf>,
    /// Where its bytes are, once an action has replaced them.
    pub bytes: Option<Bytes>,
    /// No action has changed it yet.
    pub is_as_found: bool,
    /// What it has held in this plan. A change by one of its names is seen late under the others.
    pub former: Vec<FileState>,
}

/// One name.
#[derive(Clone, Default)]
pub struct Slot {
    pub inode: Option<InodeId>,
    /// The action that last wrote or removed it, if that can still be turned into another.
    pub amendable: Option<usize>,
    /// It has been moved since that action.
    pub is_moved: bool,
    /// A newer change of it is left alone, so older ones are too.
    pub is_stuck: bool,
}

#[derive(Default)]
pub struct Picture {
    slots: TreeMap<Slot>,
    inodes: Vec<Inode>,
    /// The files on the disk that have several names.
    shared: HashMap<(u64, u64), InodeId>,
    moves: Vec<(PathBuf, PathBuf, bool)>,
    cursor: Cursor,
}

impl Picture {
    pub fn slot(&mut self, path: &Path) -> Result<Slot, Obstacle> {
        if let Some(slot) = self.slots.get(path) {
            return Ok(slot.clone());
        }
        let Some((parent, name)) = path.parent().zip(path.file_name()) else {
            let root = FileState { mode: libc::S_IFDIR | 0o755, ..FileState::default() };
            let slot =
                Slot { inode: Some(self.add(root, Some(path.to_owned()))), ..Slot::default() };
            self.slots.insert(path, slot.clone());
            return Ok(slot);
        };
        let folder = self.slot(parent)?.inode.map(|id| &self.inodes[id]);
        let origin = folder.filter(|it| it.state.is_folder()).and_then(|it| it.origin.as_ref());
        let mut slot = Slot::default();
        if let Some(origin) = origin.map(|origin| origin.join(name))
            && let Some((location, state)) = self.cursor.observe(&origin).map_err(unreadable)?
            && !is_part_of_database(&origin, &location)
        {
            let known = self.shared.get(&state.identity()).copied();
            let is_shared = state.has_other_names().then_some(state.identity());
            let id = known.unwrap_or_else(|| self.add(state, Some(origin)));
            self.shared.extend(is_shared.map(|identity| (identity, id)));
            slot.inode = Some(id);
        }
        self.slots.insert(path, slot.clone());
        Ok(slot)
    }

    pub fn inode_at(&mut self, path: &Path) -> Result<Option<InodeId>, Obstacle> {
        Ok(self.slot(path)?.inode)
    }

    pub fn inode(&self, id: InodeId) -> &Inode {
        &self.inodes[id]
    }

    pub fn inode_mut(&mut self, id: InodeId) -> &mut Inode {
        &mut self.inodes[id]
    }

    pub fn add(&mut self, state: FileState, origin: Option<PathBuf>) -> InodeId {
        let is_as_found = origin.is_some();
        self.inodes.push(Inode { state, origin, bytes: None, is_as_found, former: Vec::new() });
        self.inodes.len() - 1
    }

    /// Gives a name to another inode, or to none. All below it goes.
    pub fn set(&mut self, path: &Path, inode: Option<InodeId>, amendable: Option<usize>) {
        let former = self.slots.get(path).and_then(|slot| slot.inode);
        if let Some(former) = former.map(|id| &mut self.inodes[id].state).filter(|it| it.is_file())
        {
            former.links = former.links.saturating_sub(1);
        }
        self.slots.take_from(path);
        self.slots.insert(path, Slot { inode, amendable, ..Slot::default() });
    }

    pub fn slot_mut(&mut self, path: &Path) -> Option<&mut Slot> {
        self.slots.get_mut(path)
    }

    pub fn rename(&mut self, from: &Path, to: &Path, swaps: bool) {
        self.slots.rename(from, to, swaps);
        if !swaps {
            self.slots.insert(from, Slot::default());
        }
        for path in [from, to] {
            if let Some(slot) = self.slots.get_mut(path) {
                slot.is_moved = true;
            }
        }
        self.moves.push((from.to_owned(), to.to_owned(), swaps));
    }

    /// What an action at this inode's path must find.
    pub fn expected(&self, inode: Option<InodeId>) -> Expected {
        match inode.map(|id| &self.inodes[id]) {
            None => Expected::Nothing,
            Some(inode) if inode.is_as_found => Expected::Found(Box::new(FileState {
                content: Content::Unread,
                ..inode.state.clone()
            })),
            Some(_) => Expected::Earlier,
        }
    }

    /// The paths in a folder.
    pub fn children(&mut self, folder: &Path) -> Result<Vec<PathBuf>, Obstacle> {
        let origin = self.inode_at(folder)?.and_then(|id| self.inodes[id].origin.clone());
        if let Some(origin) = origin {
            for name in Location::open(&origin).and_then(|it| it.names()).map_err(unreadable)? {
                self.slot(&folder.join(name))?;
            }
        }
        let present = self.slots.below(folder).filter(|(_, slot)| slot.inode.is_some());
        Ok(present
            .map(|(path, _)| path)
            .filter(|it| it.parent() == Some(folder))
            .map(Path::to_owned)
            .collect())
    }

    /// How many moves there have been, for [`Self::path_since`].
    pub fn move_count(&self) -> usize {
        self.moves.len()
    }

    /// What a path is called after the later moves.
    pub fn path_since(&self, path: &Path, move_count: usize) -> PathBuf {
        follow(
            path,
            self.moves[move_count..].iter().map(|(from, to, swaps)| (&**from, &**to, *swaps)),
        )
    }

    /// The file on the disk, if it still has its own bytes.
    pub fn source(&self, id: InodeId) -> Option<io::Result<Source>> {
        let inode = &self.inodes[id];
        let origin = inode.origin.as_ref().filter(|_| inode.bytes.is_none())?;
        Some(Location::open(origin).and_then(|location| Source::open(&location)))
    }

    /// Whether it is the same kind of thing as `recorded`, with the same bytes or target.
    pub fn has_content_of(&mut self, id: InodeId, recorded: &FileState) -> Result<bool, Obstacle> {
        let state = &self.inodes[id].state;
        if state.kind() != recorded.kind() || !state.is_file() {
            return Ok(state.has_content_of(recorded));
        }
        let is_database = state.database.is_some() || recorded.database.is_some();
        let has_stamp = state.size == recorded.size && state.mtime == recorded.mtime;
        let Content::Summed(sum) = recorded.content else {
            let is_same_whole =
                recorded.content.key().is_some() && state.content == recorded.content;
            return Ok(is_same_whole || has_stamp && state.database == recorded.database);
        };
        if state.content == Content::Unread && (state.size == recorded.size || is_database) {
            if state.size > LARGEST_REREAD && !is_database && recorded.is_untouched(state) {
                return Ok(true);
            }
            if let Some(source) = self.source(id) {
                let own: Sum = source.and_then(|source| source.sum()).map_err(unreadable)?;
                self.inodes[id].state.content = Content::Summed(own);
            }
        }
        Ok(match &self.inodes[id].state.content {
            Content::Summed(own) => *own == sum,
            _ => has_stamp,
        })
    }
}

/// A database's log is no file of its own: it is saved, moved and removed with the database.
fn is_part_of_database(path: &Path, location: &Location) -> bool {
    let is_database =
        |main: PathBuf| state_at(&main).is_ok_and(|it| it.is_some_and(|it| it.database.is_some()));
    sqlite::database_named_by(path).is_some_and(is_database) && sqlite::may_be_companion(location)
}

/// Where a path is after some renames, each from a path, to another, and perhaps as a swap.
pub fn follow<'m>(path: &Path, moves: impl Iterator<Item = (&'m Path, &'m Path, bool)>) -> PathBuf {
    let mut path = path.to_owned();
    for (from, to, swaps) in moves {
        let swapped = || rebase(&path, to, from).filter(|_| swaps);
        path = rebase(&path, from, to).or_else(swapped).unwrap_or(path);
    }
    path
}

pub fn unreadable(error: io::Error) -> Obstacle {
    Obstacle::lasting(format!("it cannot be read: {error}"))
}
