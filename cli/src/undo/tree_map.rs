//! A map from absolute paths that can give all that lies below one.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::model::Name;

/// In the order of their bytes, which puts a folder before all that is in it.
#[derive(Clone, Debug, PartialEq)]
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

    pub fn insert(&mut self, path: &Path, value: V) -> Option<V> {
        self.0.insert(key(path).into(), value)
    }

    pub fn remove(&mut self, path: &Path) -> Option<V> {
        self.0.remove(key(path))
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(&V) -> bool) {
        self.0.retain(|_, value| keeps(value));
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Path, &V)> {
        self.0.iter().map(|(key, value)| (path(key), value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Path, &mut V)> {
        self.0.iter_mut().map(|(key, value)| (path(key), value))
    }

    /// What lies strictly below a folder.
    pub fn below(&self, folder: &Path) -> impl Iterator<Item = (&Path, &V)> + use<'_, V> {
        let folder = key(folder).strip_suffix(b"/").unwrap_or(key(folder));
        // `0` is the byte after the slash.
        let [start, end] = [b"/", b"0"].map(|next| Box::from([folder, next].concat()));
        self.0.range(start..end).map(|(key, value)| (path(key), value))
    }

    /// The entry at a path, or at the nearest folder above it.
    pub fn nearest<'p>(&self, path: &'p Path) -> Option<(&'p Path, &V)> {
        if self.is_empty() {
            return None;
        }
        path.ancestors().find_map(|above| Some((above, self.get(above)?)))
    }

    /// Takes out all at and below a path.
    pub fn take_from(&mut self, top: &Path) -> Vec<(PathBuf, V)> {
        let own = self.get(top).map(|_| top);
        let below = self.below(top).map(|(path, _)| path);
        let paths: Vec<PathBuf> = own.into_iter().chain(below).map(Path::to_owned).collect();
        paths.into_iter().filter_map(|path| self.remove(&path).map(|value| (path, value))).collect()
    }

    /// Follows a rename. What was at `to` goes the other way in a swap, and is dropped otherwise.
    pub fn rename(&mut self, from: &Path, to: &Path, swaps: bool) {
        let moved = self.take_from(from);
        let displaced = self.take_from(to);
        for (path, value) in moved {
            self.insert(&rebase(&path, from, to).unwrap_or(path), value);
        }
        for (path, value) in displaced.into_iter().filter(|_| swaps) {
            self.insert(&rebase(&path, to, from).unwrap_or(path), value);
        }
    }
}

/// As a list of pairs, since a key of JSON cannot hold every name.
impl<V: Serialize> Serialize for TreeMap<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(|(path, value)| (Name::from(path), value)))
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for TreeMap<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let pairs = Vec::<(Name, V)>::deserialize(deserializer)?;
        Ok(Self(pairs.into_iter().map(|(name, value)| (name.bytes().into(), value)).collect()))
    }
}

/// As `Path::starts_with`, for plain paths, and much quicker.
pub fn lies_in(path: &Path, folder: &Path) -> bool {
    key(folder) == b"/" || matches!(key(path).strip_prefix(key(folder)), Some([] | [b'/', ..]))
}

/// Where `path` is once `from` has moved to `to`, if it moves along.
pub fn rebase(moving: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    let rest = key(moving).strip_prefix(key(from)).filter(|_| lies_in(moving, from))?;
    Some(path(&[key(to), rest].concat()).to_owned())
}
