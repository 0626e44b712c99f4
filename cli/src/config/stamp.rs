//! Telling with one `stat` whether a file has changed.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Stamp {
    path: PathBuf,
    /// `None` for a missing file.
    state: Option<State>,
}

/// Inode, size, and the time of the last change, which unlike the mtime nobody can set back.
type State = (u64, u64, i64, i64);

impl Stamp {
    pub fn missing(path: &Path) -> Self {
        Self { path: path.to_owned(), state: None }
    }

    pub fn of(path: &Path, meta: &fs::Metadata) -> Self {
        Self { path: path.to_owned(), state: Some(state(meta)) }
    }

    pub fn is_stale(&self) -> bool {
        state_of(&self.path) != self.state
    }

    /// The path, and its change time in nanoseconds, or 0 if it was missing.
    pub fn changed(&self) -> (&Path, i64) {
        let in_nanoseconds =
            |(.., seconds, rest): State| seconds.wrapping_mul(1_000_000_000).wrapping_add(rest);
        (&self.path, self.state.map_or(0, in_nanoseconds))
    }

    pub fn renew(&mut self) {
        self.state = state_of(&self.path);
    }
}

fn state_of(path: &Path) -> Option<State> {
    fs::metadata(path).ok().as_ref().map(state)
}

fn state(meta: &fs::Metadata) -> State {
    (meta.ino(), meta.len(), meta.ctime(), meta.ctime_nsec())
}
