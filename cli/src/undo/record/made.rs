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

    /// Somebody else's file arrives, so the folders that hold it are no longer the session's alone.
    pub(super) fn disown_folders_above(&self, path: &Path) {
        for folder in path.ancestors().skip(1).take_while(|folder| self.has_made_folder(folder)) {
            let state = (!mounts::is_slow(folder)).then(|| state_at(folder));
            let mut ledger = self.ledger();
            if let Some(open) = ledger.paths.get_mut(folder) {
                open.is_made = false;
            }
            if let Some(Ok(Some(state))) = state {
                ledger.made.remove(&state.identity());
            }
        }
    }

    /// Whether the session made this folder, and has moved nobody else's file into it.
    pub(super) fn has_made_folder(&self, folder: &Path) -> bool {
        if let Some(open) = self.ledger().paths.get(folder) {
            return open.is_made;
        }
        let state = (!mounts::is_slow(folder)).then(|| state_at(folder));
        matches!(state, Some(Ok(Some(state))) if self.has_made_file(folder, &state))
    }

    /// Whether the session made the path and all in it. `None` where the journal cannot tell.
    pub fn has_made(&self, path: &Path) -> Option<bool> {
        self.resolve_renames(None);
        let state = state_at(path).ok()??;
        let is_saved = |path: &Path, state: &FileState| {
            matches!(self.classifier.treatment_of(path, state), Treatment::Saved(..))
        };
        let mut is_all_made = self.has_made_file(path, &state);
        if !is_all_made && !is_saved(path, &state) {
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
                is_all_made &= searched < MOST_SEARCHED && (is_made || !is_saved(inner, state));
                is_all_made && !is_repository
            });
            is_all_made &= walked.is_ok();
        }
        (is_all_made || !self.ledger().has_gaps).then_some(is_all_made)
    }
}
