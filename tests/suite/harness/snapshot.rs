//! A tree's bytes, modes, links and folders, to be compared. Of a repository, only the files
//! count that git does not keep its refs, its logs, its objects and its index in.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const GITS_OWN: [&str; 9] = [
    "objects",
    "index",
    "refs",
    "packed-refs",
    "logs",
    "ORIG_HEAD",
    "AUTO_MERGE",
    "COMMIT_EDITMSG",
    "FETCH_HEAD",
];

#[derive(Debug, PartialEq)]
pub struct Snapshot(BTreeMap<PathBuf, String>);

pub fn snapshot(root: &Path) -> Snapshot {
    let mut found = BTreeMap::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            // What they hold is a part of their database.
            let is_log = path.ends_with("x.db-wal") || path.ends_with("x.db-shm");
            if !is_log && !GITS_OWN.iter().any(|name| path.ends_with(Path::new(".git").join(name)))
            {
                let meta = path.symlink_metadata().unwrap();
                folders.extend(meta.is_dir().then(|| path.clone()));
                found.insert(path, meta);
            }
        }
    }
    let mut first_names = HashMap::new();
    let describe = |(path, meta): (PathBuf, fs::Metadata)| {
        let name = path.strip_prefix(root).unwrap().to_owned();
        let content = match meta.is_file() {
            true => {
                let mut digest = DefaultHasher::new();
                fs::read(&path).unwrap().hash(&mut digest);
                let first = first_names.entry(meta.ino()).or_insert(name.clone());
                format!("{} bytes, {:x}, first named {first:?}", meta.len(), digest.finish())
            }
            false => format!("{:?}", fs::read_link(&path).ok()),
        };
        (name, format!("{:o} {content}", meta.mode()))
    };
    Snapshot(found.into_iter().map(describe).collect())
}

impl Snapshot {
    pub fn differences(&self, wanted: &Self) -> Vec<String> {
        let paths: std::collections::BTreeSet<_> = self.0.keys().chain(wanted.0.keys()).collect();
        let differing = paths.into_iter().filter(|path| self.0.get(*path) != wanted.0.get(*path));
        differing
            .map(|path| format!("{path:?} is {:?}, not {:?}", self.0.get(path), wanted.0.get(path)))
            .collect()
    }
}
