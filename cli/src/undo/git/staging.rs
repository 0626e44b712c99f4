//! What an index stages, path by path. Git reads and writes a copy, so any form of index will do.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use super::Git;
use crate::undo::model::Name;

/// Each path's entries, as `MODE OBJECT STAGE`. A path in a conflict has several.
#[derive(Clone, Default, PartialEq)]
pub struct Staging(BTreeMap<Vec<u8>, Vec<String>>);

impl Staging {
    /// An index with no bytes stages nothing.
    pub fn of_index(repository: &Path, index: &[u8]) -> io::Result<Self> {
        let (_folder, git) = with_copy(repository, index)?;
        Ok(Self::parse(&git.output(&["ls-files", "--stage", "-z"])?, str::to_owned))
    }

    pub fn of_commit(repository: &Path, commit: &Name) -> io::Result<Self> {
        let listing = Git::of(repository).output(&["ls-tree", "-rz", &commit.to_string_lossy()])?;
        Ok(Self::parse(&listing, |entry| {
            let mode = entry.split(' ').next().unwrap_or_default();
            let object = entry.rsplit(' ').next().unwrap_or_default();
            format!("{mode} {object} 0")
        }))
    }

    fn parse(listing: &[u8], as_entry: impl Fn(&str) -> String) -> Self {
        let mut staging = Self::default();
        for line in listing.split(|&byte| byte == 0) {
            let Some(tab) = memchr::memchr(b'\t', line) else { continue };
            let entry = as_entry(&String::from_utf8_lossy(&line[..tab]));
            staging.0.entry(line[tab + 1..].to_vec()).or_default().push(entry);
        }
        staging
    }

    /// Makes the change that leads from `from` to `to`. Returns the paths that it leaves, as they
    /// are staged like neither.
    pub fn carry_over(&mut self, from: &Self, to: &Self) -> Vec<Vec<u8>> {
        let mut clashes = Vec::new();
        for path in from.differences(to) {
            if self.0.get(path) == from.0.get(path) {
                self.adopt(path, to);
            } else if self.0.get(path) != to.0.get(path) {
                clashes.push(path.clone());
            }
        }
        clashes
    }

    pub fn adopt(&mut self, path: &[u8], other: &Self) {
        match other.0.get(path) {
            Some(entries) => self.0.insert(path.to_vec(), entries.clone()),
            None => self.0.remove(path),
        };
    }

    /// The bytes of an index that stages this. It is made from `index`, which stages `old`, so that
    /// the other entries keep their flags and times.
    pub fn write_over(&self, repository: &Path, index: &[u8], old: &Self) -> io::Result<Vec<u8>> {
        let mut removals = Vec::new();
        let mut additions = Vec::new();
        for path in self.differences(old) {
            if let Some(entry) = old.0.get(path).and_then(|entries| entries.first()) {
                let object = entry.split(' ').nth(1).unwrap_or_default();
                removals.extend([b"0 ", object.as_bytes(), b"\t", path, b"\0"].concat());
            }
            for entry in self.0.get(path).into_iter().flatten() {
                additions.extend([entry.as_bytes(), b"\t", path, b"\0"].concat());
            }
        }
        let (folder, git) = with_copy(repository, index)?;
        let args = ["-c", "core.splitIndex=false", "update-index", "-z", "--index-info"];
        git.feed(&args, &[removals, additions].concat())?;
        fs::read(folder.path().join("index"))
    }

    fn differences<'s>(&'s self, other: &'s Self) -> BTreeSet<&'s Vec<u8>> {
        let paths = self.0.keys().chain(other.0.keys());
        paths.filter(|path| self.0.get(*path) != other.0.get(*path)).collect()
    }
}

/// The copy is not in the store, which git may not write from inside a session.
fn with_copy(repository: &Path, index: &[u8]) -> io::Result<(TempDir, Git)> {
    let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
    let copy = folder.path().join("index");
    if !index.is_empty() {
        fs::write(&copy, index)?;
    }
    Ok((folder, Git::of(repository).with_index(copy)))
}
