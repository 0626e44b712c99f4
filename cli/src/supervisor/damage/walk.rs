//! Counting the files in a tree, with one open folder for each level and no list of them.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::examples::Loss;
use super::git::Git;
use super::tally::Tally;

/// Each level holds a descriptor, and the supervisor needs most of its own.
const MAX_DEPTH: usize = 64;

/// Symbolic links are counted and not followed, as a delete would treat them.
pub fn count(tree: &Path, tally: &Tally) {
    if tally.is_late() {
        return;
    }
    tally.counts.trees.add(1);
    let in_repository = tree.ancestors().skip(1).any(is_work_tree);
    match fs::symlink_metadata(tree) {
        Ok(meta) if meta.is_dir() => count_folder(tree, 0, in_repository, tally),
        Ok(meta) => count_file(&meta, (!in_repository).then(|| tree.into()), tally),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => tally.mark_partial(),
        Err(_) => {}
    }
}

pub fn is_work_tree(folder: &Path) -> bool {
    folder.join(".git").exists()
}

/// `loose` is the path of a file that lies in no repository.
fn count_file(meta: &Metadata, loose: Option<PathBuf>, tally: &Tally) {
    if let Some(path) = loose {
        tally.examples.offer(Loss::Untracked, path);
    }
    tally.counts.files.add(1);
    tally.counts.bytes.add(meta.len());
}

fn count_folder(folder: &Path, depth: usize, in_repository: bool, tally: &Tally) {
    let Some(entries) = fs::read_dir(folder).ok().filter(|_| depth < MAX_DEPTH) else {
        return tally.mark_partial();
    };
    let in_repository = in_repository || is_work_tree(folder);
    let mut has_git = false;
    for entry in entries.map_while(Result::ok).take_while(|_| !tally.is_late()) {
        has_git |= entry.file_name() == ".git";
        match entry.metadata() {
            Ok(meta) if meta.is_dir() => {
                count_folder(&entry.path(), depth + 1, in_repository, tally)
            }
            Ok(meta) => count_file(&meta, (!in_repository).then(|| entry.path()), tally),
            Err(_) => {}
        }
    }
    if has_git {
        Git { dir: folder, tally }.count_unsaved_in(&[Path::new(".")]);
    }
    if folder.ends_with(".git") {
        Git { dir: folder, tally }.count_unpushed();
    }
}
