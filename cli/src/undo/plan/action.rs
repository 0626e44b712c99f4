//! What a plan is made of.

use std::path::{Path, PathBuf};

use crate::undo::model::{Change, ChangeId, Class, Content, FileState, RepositoryEdit, Unit};

#[derive(Clone, Debug)]
pub struct Action {
    /// As it is called when its turn comes.
    pub path: PathBuf,
    pub expected: Expected,
    pub work: Work,
    /// The changes that it takes back, newest first.
    pub reverts: Vec<ChangeId>,
    pub class: Class,
    pub unit: Option<Unit>,
}

/// What must be at an action's path, or it is not done.
#[derive(Clone, Debug)]
pub enum Expected {
    Nothing,
    /// What the plan found there.
    Found(Box<FileState>),
    /// Whatever an earlier action has left there.
    Earlier,
}

#[derive(Clone, Debug)]
pub enum Work {
    /// Makes a file, a link or a folder, in the place of what is there.
    Put {
        wanted: Box<FileState>,
        bytes: Bytes,
        method: Method,
    },
    /// Gives the file at `existing` this name too.
    Link {
        existing: PathBuf,
    },
    Remove,
    /// Removes what a tool can make again, without saving it.
    Discard,
    SetMode {
        mode: u32,
        owner: (u32, u32),
    },
    Move {
        to: PathBuf,
        swaps: bool,
    },
    /// Its `after` is how the repository stands. `phrases` say what it does.
    Repository {
        edit: Box<RepositoryEdit>,
        /// The bytes of the index that it wants.
        index: Bytes,
        phrases: Vec<String>,
    },
    External(Box<super::ExternalWork>),
    /// All is as wanted already.
    Nothing,
    Leave(Obstacle),
}

/// Where a regular file's bytes come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Bytes {
    /// The store has them, or it is no regular file.
    Stored,
    Merged(Vec<u8>),
    /// They are the start of the file that is there.
    Start,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// It is prepared under another name, and then renamed.
    Rename,
    /// The file has other names, which must get the content too.
    InPlace,
    /// A program has the database open, so SQLite must write it.
    Backup,
}

/// Why something is left alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub cause: String,
    pub yields_to_force: bool,
}

impl Obstacle {
    /// Somebody's later work is in the way.
    pub fn conflict(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), yields_to_force: true }
    }

    pub fn lasting(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), yields_to_force: false }
    }

    /// `lock` is a path from the repository's folder.
    pub fn git_at_work(lock: &Path) -> Self {
        Self::lasting(format!(
            "git is at work in it, as its {} says; wait, or delete that file if no git is running",
            lock.display()
        ))
    }
}

impl From<std::io::Error> for Obstacle {
    fn from(error: std::io::Error) -> Self {
        Self::lasting(match error.raw_os_error() {
            Some(libc::EROFS) => "its file system is read-only".into(),
            Some(libc::EACCES | libc::EPERM) => "you may not change it".into(),
            _ => error.to_string(),
        })
    }
}

impl Action {
    /// For a change, which it does not yet take back.
    pub fn of(change: &Change, path: &Path, expected: Expected, work: Work) -> Self {
        let path = path.to_owned();
        Self {
            path,
            expected,
            work,
            reverts: Vec::new(),
            class: change.class,
            unit: change.unit.clone(),
        }
    }
}

impl Work {
    /// Whether it is done whole or not at all, even if the undo is killed.
    pub fn is_atomic(&self) -> bool {
        !matches!(self, Self::Repository { .. } | Self::Put { method: Method::InPlace, .. })
    }

    /// What it cannot do without.
    pub fn stored_content(&self) -> Option<&Content> {
        match self {
            Self::Put { wanted, bytes: Bytes::Stored, .. } if wanted.is_file() => {
                Some(&wanted.content)
            }
            Self::Repository { edit, index: Bytes::Stored, .. } => {
                edit.before.index.as_ref().map(|index| &index.content)
            }
            _ => None,
        }
    }
}
