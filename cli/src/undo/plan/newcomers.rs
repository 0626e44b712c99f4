//! Finding somebody else's files in a folder that is to move back.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Obstacle;
use super::picture::follow;
use super::retrace::{Attempt, Retracing};
use crate::base::clock::epoch_ms;
use crate::undo::classify::Treatment;
use crate::undo::disk::{Location, walk};
use crate::undo::git::{Git, layout};
use crate::undo::model::{Change, Class, FileState, Time};

/// A moved folder is searched this far for what it has gained.
const MOST_SEARCHED: usize = 100_000;
/// Commits count in seconds, so the last few up to a time may have come just after it.
const MOST_COMMITS: usize = 5;

impl Retracing<'_> {
    /// Somebody else's files would move along.
    pub fn check_nothing_is_gained(&mut self, change: &Change, path: &Path) -> Attempt {
        let inode = self.picture.inode_at(path)?.map(|id| self.picture.inode(id));
        let origin =
            inode.filter(|it| it.state.is_folder() && !self.force).and_then(|it| it.origin.clone());
        let Some(origin) = origin else { return Ok(()) };
        let states = self.selection.history.iter().filter_map(|it| it.as_file()?.after.as_ref());
        let moved_in = self.selection.history.iter().filter_map(|it| Some(&it.as_move()?.moved));
        let recorded: HashSet<_> = states.chain(moved_in).map(FileState::identity).collect();
        let since = change.time;
        let moves = self.selection.history.iter().rev();
        let moves = moves.filter_map(|it| it.as_move().map(|to| (&*to.to, &*it.path, to.swaps)));
        let first_name = |path: &Path| follow(path, moves.clone());
        let began = self.selection.history.first().map_or(since, |first| first.time);
        let committed = LazyCell::new(|| committed_files(&first_name(&origin), began));
        let mut gained = None;
        let mut searched = 0;
        // What cannot be searched is not known to have gained anything, and a move destroys nothing.
        let _ = walk(&origin, |inner, state| {
            searched += 1;
            let is_born_since = || {
                let born = Location::open(inner).and_then(|location| location.born());
                born.is_ok_and(|born| epoch_ms(born) as i64 > since / 1000)
            };
            let is_saved = || {
                matches!(
                    self.classifier.treatment_of(inner, state),
                    Treatment::Saved(Class::Shown, None)
                )
            };
            if state.ctime / 1000 > since
                && !recorded.contains(&state.identity())
                && is_born_since()
                && is_saved()
                // An editor or `sed -i` gives an old file a new inode.
                && !committed.contains(&first_name(inner))
            {
                gained.get_or_insert(inner.strip_prefix(&origin).unwrap_or(inner).to_owned());
            }
            gained.is_none()
                && searched < MOST_SEARCHED
                && !(state.is_folder() && layout::is_repository_at(inner))
        });
        match gained {
            Some(name) => Err(Obstacle::conflict(format!(
                "it has gained {}, or that was saved anew",
                name.display()
            ))
            .into()),
            None => Ok(()),
        }
    }
}

/// The files below a folder that git had at a time. The record does not know
/// what was in a folder that moved.
fn committed_files(folder: &Path, time: Time) -> HashSet<PathBuf> {
    let mut files = HashSet::new();
    let work_tree = folder.ancestors().skip(1).find(|it| it.join(".git").exists());
    let Some(work_tree) = work_tree else { return files };
    let git = Git::in_work_tree(work_tree);
    let limit = format!("--before=@{}", time / 1_000_000);
    let count = format!("--max-count={MOST_COMMITS}");
    // What git cannot tell of counts as somebody else's.
    let commits = git.output(&["rev-list", &count, &limit, "HEAD"]).unwrap_or_default();
    for commit in String::from_utf8_lossy(&commits).lines() {
        let words = ["--literal-pathspecs", "ls-tree", "-rz", "--name-only", commit, "--"];
        let mut args: Vec<&OsStr> = words.iter().map(AsRef::as_ref).collect();
        args.push(folder.as_os_str());
        let listing = git.output(&args).unwrap_or_default();
        let names = listing.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        files.extend(names.map(|name| work_tree.join(OsStr::from_bytes(name))));
        if !files.is_empty() {
            break;
        }
    }
    files
}
