//! Whether the changes of a branch or a stash live on elsewhere, although its commits do not.
//!
//! Patches are compared file by file, since git's own ways to try a merge write objects.

use std::collections::HashSet;

use super::git::Repository;

/// Options for a bare patch, for which git runs nothing that the repository chose.
const PATCH: [&str; 7] =
    ["-p", "-U0", "--full-index", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color"];
/// Changes to more files than this count as lost.
const MOST_FILES: usize = 500;
/// Only this many commits that touch those files are searched.
const MOST_COMMITS: &str = "--max-count=300";

/// What a patch does to one file.
struct Change<'p> {
    header: &'p str,
    /// The id of the new contents.
    result: Option<&'p str>,
    /// The lines that it adds and removes, and a new mode.
    lines: HashSet<&'p str>,
}

impl<'p> Change<'p> {
    fn all_in(patches: &'p str) -> Vec<Self> {
        let mut changes: Vec<Self> = Vec::new();
        let mut in_hunk = false;
        for line in patches.split('\n') {
            if line.starts_with("diff --git ") {
                changes.push(Self { header: line, result: None, lines: HashSet::new() });
                in_hunk = false;
            }
            let Some(change) = changes.last_mut() else { continue };
            in_hunk |= line.starts_with("@@");
            if let Some(ids) = line.strip_prefix("index ") {
                change.result = ids.split(' ').next().and_then(|ids| ids.split("..").nth(1));
            } else if in_hunk && line.starts_with(['+', '-']) || line.starts_with("new mode ") {
                change.lines.insert(line);
            }
        }
        changes
    }

    fn is_part_of(&self, other: &Self) -> bool {
        self.header == other.header
            && (self.result.is_some() && self.result == other.result
                || !self.lines.is_empty() && self.lines.is_subset(&other.lines))
    }
}

impl Repository<'_, '_> {
    /// Whether commits of the `kept` revisions make all the changes that only `tip` has.
    pub(super) fn is_squashed(&self, tip: &str, kept: &[&str]) -> bool {
        let search = || {
            let own =
                self.ask(&[&["rev-list", "--boundary", tip, "--not"], kept, &["--"]].concat())?;
            let base = own.lines().find_map(|line| line.strip_prefix('-'))?;
            let (patch, files) = self.patch(base, tip).filter(|(patch, _)| !patch.is_empty())?;
            Some(is_within(&patch, &self.patches_since(base, kept, &files)?))
        };
        search() == Some(true)
    }

    /// Whether the work tree, or a commit since, has all the changes of a stash.
    pub(super) fn is_applied(&self, stash: &str) -> bool {
        let search = || {
            let parents = self.ask(&["rev-parse", &format!("{stash}^@")])?;
            let parents: Vec<&str> = parents.lines().collect();
            let base = *parents.first()?;
            if parents.get(2).is_some_and(|untracked| self.has_files_of(untracked) != Some(true)) {
                return None;
            }
            let (patch, files) = self.patch(base, stash)?;
            if patch.is_empty() {
                return Some(parents.len() > 2);
            }
            let paths: Vec<&str> = files.iter().map(String::as_str).collect();
            let current =
                self.ask(&[&["diff-index"], &PATCH[..], &[base, "--"], &paths].concat())?;
            Some(
                is_within(&patch, &current)
                    || is_within(
                        &patch,
                        &self.patches_since(base, &["HEAD", "--branches"], &files)?,
                    ),
            )
        };
        search() == Some(true)
    }

    /// The patch between two commits, and its files as pathspecs.
    fn patch(&self, from: &str, to: &str) -> Option<(String, Vec<String>)> {
        let diff =
            |options: &[&str]| self.ask(&[&["diff-tree", "-r"], options, &[from, to]].concat());
        let names = diff(&["-z", "--name-only", "--no-renames"])?;
        let files: Vec<String> =
            names.split_terminator('\0').map(|name| format!(":(top,literal){name}")).collect();
        (files.len() <= MOST_FILES).then(|| Some((diff(&PATCH)?, files)))?
    }

    fn patches_since(&self, base: &str, kept: &[&str], files: &[String]) -> Option<String> {
        let excluded = format!("^{base}");
        let mut args =
            vec!["log", "--format=", "--no-show-signature", "--full-history", MOST_COMMITS];
        // Settings could change the headers, which are compared.
        args.extend(["--no-relative", "--src-prefix=a/", "--dst-prefix=b/", &excluded]);
        args.extend(PATCH.iter().chain(kept).copied().chain(["--"]));
        args.extend(files.iter().map(String::as_str));
        self.ask(&args)
    }

    /// Whether each file of a commit is in the work tree, just as it is there.
    fn has_files_of(&self, commit: &str) -> Option<bool> {
        let listing = self.ask(&["ls-tree", "-r", "-z", "--full-tree", commit])?;
        let root = self.root.as_deref()?;
        let mut ids = Vec::new();
        let mut args = vec!["hash-object", "--no-filters", "--"];
        for entry in listing.split_terminator('\0') {
            let (description, name) = entry.split_once('\t')?;
            ids.push(description.rsplit(' ').next()?);
            args.push(name);
        }
        let found = (ids.len() <= MOST_FILES).then(|| self.eval.git(root, &args))??;
        Some(found.lines().eq(ids))
    }
}

fn is_within(patch: &str, others: &str) -> bool {
    let others = Change::all_in(others);
    Change::all_in(patch).iter().all(|change| others.iter().any(|other| change.is_part_of(other)))
}
