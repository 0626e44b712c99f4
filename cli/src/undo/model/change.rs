//! A change: what one step did to one path.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Content, ExternalEdit, FileState, Name, RepositoryEdit, Time, is_default};

pub type ChangeId = i64;

/// How a saved change is listed and undone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    #[default]
    Shown,
    /// Ignored build output. It is folded, and goes back with its step.
    Output,
    /// What an agent writes in its own folder. It is folded, and goes back only when named.
    Own,
    /// Where a file came from that was moved in from an unsaved place. It is not listed.
    Origin,
}

/// Files that go back together or not at all.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unit {
    pub kind: UnitKind,
    pub root: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnitKind {
    /// A git repository's own folder.
    Repository,
    /// The folder in which another program keeps its data, such as jj or a database server.
    Store,
    /// A SQLite database whose log was saved as a file of its own, as format 1 did.
    Database,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    File(FileEdit),
    Move(Move),
    /// The change's path is the repository's own folder.
    Repository(Box<RepositoryEdit>),
    /// The change's path is an [`super::external_path`].
    External(Box<ExternalEdit>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileEdit {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<FileState>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<FileState>,
    /// Somebody else may have written too, so `after` is not known to be the step's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_foreign: bool,
}

/// The change's path went elsewhere, with all that is in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub to: Name,
    pub moved: FileState,
    /// What was at `to` went the other way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub swaps: bool,
}

/// What took a change back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reversal {
    pub step: i64,
    /// `None` if nothing had to be done.
    pub change: Option<ChangeId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// This and `step` are given by the index.
    pub id: ChangeId,
    pub step: i64,
    /// When `path` was its name, and the state before was true. It orders all changes.
    pub time: Time,
    pub path: PathBuf,
    pub class: Class,
    pub unit: Option<Unit>,
    pub edit: Edit,
    pub undone_by: Option<Reversal>,
}

impl FileEdit {
    /// Whether the path is as it was.
    pub fn is_nothing(&self) -> bool {
        match (&self.before, &self.after) {
            (None, None) => true,
            (Some(before), Some(after)) => {
                let is_relinked = before.identity() != after.identity()
                    && (before.has_other_names() || after.has_other_names());
                before.has_content_of(after) && before.has_mode_of(after) && !is_relinked
            }
            _ => false,
        }
    }

    /// Whether the file has grown in place, and so may still begin as it did.
    pub fn is_append(&self) -> bool {
        let states = self.before.as_ref().zip(self.after.as_ref());
        states
            .is_some_and(|(before, after)| before.inode == after.inode && before.size < after.size)
    }

    /// Whether it changed a file through one of several names, and so under all of them.
    pub fn is_shared(&self) -> bool {
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => {
                before.has_other_names() && before.identity() == after.identity()
            }
            _ => false,
        }
    }
}

impl Edit {
    /// All that it may keep in the store.
    pub fn contents(&self) -> Vec<&Content> {
        match self {
            Self::File(edit) => {
                edit.before.iter().chain(&edit.after).map(|state| &state.content).collect()
            }
            Self::Move(_) => Vec::new(),
            Self::Repository(edit) => edit.contents(),
            Self::External(edit) => edit.contents(),
        }
    }
}

impl Change {
    pub fn new(time: Time, path: &Path, edit: Edit) -> Self {
        Self {
            id: 0,
            step: 0,
            time,
            path: path.to_owned(),
            class: Class::Shown,
            unit: None,
            edit,
            undone_by: None,
        }
    }

    pub fn as_file(&self) -> Option<&FileEdit> {
        match &self.edit {
            Edit::File(edit) => Some(edit),
            _ => None,
        }
    }

    pub fn as_move(&self) -> Option<&Move> {
        match &self.edit {
            Edit::Move(moved) => Some(moved),
            _ => None,
        }
    }

    /// Its path, and where that went.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        std::iter::once(&*self.path).chain(self.as_move().map(|moved| &*moved.to))
    }

    pub fn is_undone(&self) -> bool {
        self.undone_by.is_some()
    }
}
