//! A map from absolute paths that can give all that lies below one.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// In the order of their bytes, which puts a folder before all that is in it.
pub struct TreeMap<V>(BTreeMap<Box<[u8]>, V>);

impl<V> Default for TreeMap<V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

fn key(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

fn path(key: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(key))
}

impl<V> TreeMap<V> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, path: &Path) -> Option<&V> {
        self.0.get(key(path))
    }

    pub fn get_mut(&mut self, path: &Path) -> Option<&mut V> {
        self.0.get_mut(key(path))
    }

    pub fn insert(&mut self, path: &Path, value: V) {
        self.0.insert(key(path).into(), value);
    }

    pub fn remove(&mut self, path: &Path) -> Option<V> {
        self.0.remove(key(path))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Path, &V)> {
        self.0.iter().map(|(key, value)| (path(key), value))
    }

    /// What lies strictly below a folder.
    pub fn below(&self, folder: &Path) -> impl Iterator<Item = (&Path, &V)> + use<'_, V> {
        // `0` is the byte after the slash.
        let [start, end] = [b"/", b"0"].map(|next| Box::from([key(folder), next].concat()));
        self.0.range(start..end).map(|(key, value)| (path(key), value))
    }

    /// The paths in use at and below one.
    pub fn paths_from(&self, top: &Path) -> Vec<PathBuf> {
        let own = self.get(top).map(|_| top);
        own.into_iter().chain(self.below(top).map(|(path, _)| path)).map(Path::to_owned).collect()
    }

    /// The entry at a path, or at the nearest folder above it.
    pub fn nearest<'p>(&self, path: &'p Path) -> Option<(&'p Path, &V)> {
        path.ancestors().find_map(|above| Some((above, self.get(above)?)))
    }

    /// Takes out all at and below `from`, each with the path that it would have at `to`.
    pub fn take_moved(&mut self, from: &Path, to: &Path) -> Vec<(PathBuf, V)> {
        let paths = self.paths_from(from).into_iter();
        paths.filter_map(|old| Some((rebase(&old, from, to)?, self.remove(&old)?))).collect()
    }
}

/// Where `path` is once `from` has moved to `to`, if it moves along.
pub fn rebase(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    let rest = path.strip_prefix(from).ok()?;
    Some(if rest.as_os_str().is_empty() { to.to_owned() } else { to.join(rest) })
}
