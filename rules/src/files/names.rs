//! What the name of a file or a folder says about who made it.

use std::path::{Path, PathBuf};

use super::places::is_named;
use crate::pack::builtin::lists;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FolderRole {
    /// A tool's cache, all of which it can make again.
    Cache,
    /// Only a tool uses this name.
    ToolMade,
    /// Builds write here, but so do people.
    Output,
    /// A program keeps its data here, in files that belong together.
    Store,
}

pub fn role_of_folder(name: &str) -> Option<FolderRole> {
    let roles = [
        (lists::CACHE_FOLDERS, FolderRole::Cache),
        (lists::TOOL_FOLDERS, FolderRole::ToolMade),
        (lists::OUTPUT_FOLDERS, FolderRole::Output),
        (lists::STORE_FOLDERS, FolderRole::Store),
    ];
    roles.into_iter().find(|(list, _)| is_named(list, name)).map(|(_, role)| role)
}

/// The pattern by which a file may be a build's output.
pub fn output_pattern(name: &str) -> Option<&'static str> {
    lists::OUTPUT_FILES.iter().copied().find(|pattern| is_named(&[pattern], name))
}

/// Whether the name is a `.env`'s or a database's, and no example that a package comes with.
pub fn is_always_saved(name: &str) -> bool {
    name.contains('.')
        && is_named(lists::ALWAYS_SAVED, name)
        && !is_named(lists::PUBLIC_FILES, name)
}

/// A folder that holds one of these is another program's store.
pub fn store_markers() -> &'static [&'static str] {
    lists::STORE_MARKERS
}

/// What a real store has beside this marker. It is empty unless people use the name too.
pub fn signs_beside(marker: &str) -> impl Iterator<Item = &'static str> {
    let entries = lists::STORE_SIGNS.iter().filter_map(|entry| entry.split_once('='));
    entries.filter(move |(name, _)| *name == marker).map(|(_, sign)| sign)
}

/// Whether a store of this name keeps its commits in the git repository beside it.
pub fn is_backed_by_git(store: &str) -> bool {
    lists::GIT_BACKED_STORES.contains(&store)
}

/// Each marker of a tool, with the path from beside it to a folder that the tool has made.
pub fn tool_markers() -> impl Iterator<Item = (&'static str, &'static str)> {
    lists::TOOL_MARKERS.iter().filter_map(|entry| entry.split_once('='))
}

/// The markers that would show that a tool has made this folder.
pub fn markers_for(folder: &Path) -> impl Iterator<Item = PathBuf> {
    tool_markers().filter_map(move |(marker, made)| {
        let root = made.rsplit('/').try_fold(folder, |inner, pattern| {
            is_named(&[pattern], inner.file_name()?.to_str()?).then(|| inner.parent())?
        })?;
        Some(root.join(marker))
    })
}
