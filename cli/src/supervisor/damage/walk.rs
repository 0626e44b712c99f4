//! Counting the files in a tree, with one open folder for each level and no list of them.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::Path;

use super::git::Git;
use super::tally::Tally;

/// Each level holds a descriptor, and the supervisor needs most of its own.
const MAX_DEPTH: usize = 64;

/// Symbolic links are counted and not followed, as a delete would treat them.
pub fn count(tree: &Path, tally: &Tally) {
    match fs::symlink_metadata(tree) {
        _ if tally.is_late() => {}
        Ok(meta) if meta.is_dir() => count_folder(tree, 0, tally),
        Ok(meta) => count_file(&meta, tally),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => tally.mark_partial(),
        Err(_) => {}
    }
}

fn count_file(meta: &Metadata, tally: &Tally) {
    tally.counts.files.add(1);
    tally.counts.bytes.add(meta.len());
}

fn count_folder(folder: &Path, depth: usize, tally: &Tally) {
    let Some(entries) = fs::read_dir(folder).ok().filter(|_| depth < MAX_DEPTH) else {
        return tally.mark_partial();
    };
    let mut is_work_tree = false;
    for entry in entries.map_while(Result::ok).take_while(|_| !tally.is_late()) {
        is_work_tree |= entry.file_name() == ".git";
        match entry.metadata() {
            Ok(meta) if meta.is_dir() => count_folder(&entry.path(), depth + 1, tally),
            Ok(meta) => count_file(&meta, tally),
            Err(_) => {}
        }
    }
    if is_work_tree {
        Git { dir: folder, tally }.count_unsaved_in(&[Path::new(".")]);
    }
    if folder.ends_with(".git") {
        Git { dir: folder, tally }.count_unpushed();
    }
}
