//! Which paths the session has made. Birth times cannot tell: other programs make files meanwhile.

use std::path::Path;

use super::Recorder;
use crate::undo::classify::Treatment;
use crate::undo::disk::{mounts, state_at, walk};
use crate::undo::model::FileState;

/// A larger folder is not searched, and counts as the user's.
const MOST_SEARCHED: usize = 200_000;

impl Recorder {
    pub fn has_made_file(&self, path: &Path, state: &FileState) -> bool {
        self.ledger().has_made(path, state)
    }

    /// Whether a cache's tag would cover only what the session has made.
    pub(super) fn may_be_tagged(&self, tag: &Path) -> bool {
        let Some(folder) = tag.parent() else { return false };
        let is_made = self.ledger().paths.get(folder).map(|open| open.is_made);
        if is_made == Some(false) || mounts::is_slow(folder) {
            return is_made == Some(true);
        }
        let Ok(Some(state)) = state_at(folder) else { return is_made == Some(true) };
        let mut is_all_made = self.has_made_file(folder, &state);
        // Nobody waits for a new tag, so the reports of what came after it may be still unread.
        let tagged = state_at(tag).unwrap_or_default().map_or(i64::MAX, |tag| tag.ctime);
        let mut searched = 0;
        if is_all_made {
            // What has gone meanwhile needs no saving.
            let _ = walk(folder, |inner, state| {
                searched += 1;
                let is_made =
                    inner == tag || state.mtime >= tagged || self.has_made_file(inner, state);
                is_all_made &=
                    searched < MOST_SEARCHED && (is_made || !self.is_saved(inner, state));
                is_all_made
            });
        }
        is_all_made
    }

    fn is_saved(&self, path: &Path, state: &FileState) -> bool {
        matches!(self.classifier.treatment_of(path, state), Treatment::Saved(..))
    }

    /// Whether the session made the path and all in it. `None` where the journal cannot tell.
    pub fn has_made(&self, path: &Path) -> Option<bool> {
        self.resolve_renames(None);
        let state = state_at(path).ok()??;
        let mut is_all_made = self.has_made_file(path, &state);
        if !is_all_made && !self.is_saved(path, &state) {
            return None;
        }
        // By its name, as `rm -r` takes away early what shows it to be a repository.
        if is_all_made && state.is_folder() && !path.ends_with(".git") {
            let mut searched = 0;
            let walked = walk(path, |inner, state| {
                searched += 1;
                let is_made = self.has_made_file(inner, state);
                // What git writes into a repository that the session made is not recorded as files.
                let is_repository =
                    state.is_folder() && crate::undo::git::layout::is_repository_at(inner);
                is_all_made &=
                    searched < MOST_SEARCHED && (is_made || !self.is_saved(inner, state));
                is_all_made && !is_repository
            });
            is_all_made &= walked.is_ok();
        }
        (is_all_made || !self.ledger().has_gaps).then_some(is_all_made)
    }
}
