//! Looking at what has become of an open path. Files are read without the ledger's lock.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::delegated::{Delegation, Progress, Sight};
use super::holding::Need;
use super::ledger::{OpenPath, Saved};
use super::{Occasion, Recorder};
use crate::base::procfs::ProcessId;
use crate::base::sys::lease;
use crate::undo::Pace;
use crate::undo::classify::Treatment;
use crate::undo::disk::{Cursor, Location, holders, mounts, state_at};
use crate::undo::model::{Class, Content, FileState, Unit};

const LARGEST_NEW_COPY: u64 = 16 << 20;
const LARGEST_COPY: u64 = 64 << 20;
const LARGEST_SUM: u64 = 256 << 20;

/// What was found at an open path.
#[derive(Default)]
pub struct Finding {
    pub state: Option<FileState>,
    pub start: Option<Content>,
    pub unit: Option<Unit>,
    /// It is as its span found it, or is something new that needs no record.
    pub is_nothing: bool,
    pub is_foreign: bool,
    /// The session's descriptors that can still write to it.
    pub writers: u32,
    /// A descriptor or a call can still change it.
    pub stays_open: bool,
    /// Where somebody else has moved it, while the session can still write to it.
    pub moved_to: Option<PathBuf>,
}

/// What one batch of looks shares.
pub struct Survey {
    occasion: Occasion,
    /// Otherwise new files keep only their sums.
    keeps_new_files: bool,
    cursor: Cursor,
    /// The folder whose watch was renewed last.
    watched: Option<PathBuf>,
    written: HashMap<ProcessId, HashSet<PathBuf>>,
}

impl Recorder {
    pub(super) fn examine(&self, survey: &mut Survey, path: &Path, open: &OpenPath) -> Finding {
        let Ok(found) = survey.cursor.observe(path) else {
            // It is taken to be there still, and to have changed in a way that is not known.
            let unknown = FileState { mode: libc::S_IFREG, ..FileState::default() };
            return Finding { state: Some(unknown), is_foreign: true, ..Finding::default() };
        };
        let found = found.filter(|(location, _)| !open.is_removed || location.is_listed(path));
        if found.is_some() && open.folder_watch.is_some() {
            self.look_at_folder_of(survey, path);
        }
        let Some(delegation) = &open.delegation else {
            return self.examine_found(survey, path, open, found);
        };
        let sight = self.sight_of(delegation, open, found.as_ref());
        let state = found.as_ref().map(|(_, state)| state);
        match delegation.progress(sight, survey.occasion == Occasion::End) {
            Progress::Over => self.examine_found(survey, path, open, found),
            Progress::Mixed => {
                Finding { is_foreign: true, ..self.examine_found(survey, path, open, found) }
            }
            Progress::Pending => {
                Finding { is_nothing: true, stays_open: true, ..Finding::default() }
            }
            Progress::Promised => {
                Finding { state: delegation.promised_state(state), ..Finding::default() }
            }
        }
    }

    fn look_at_folder_of(&self, survey: &mut Survey, path: &Path) {
        let mut ledger = self.ledger();
        if ledger.renames.iter().any(|rename| rename.concerns(path)) {
            return;
        }
        if survey.watched.as_deref() != path.parent() {
            survey.watched = path.parent().map(Path::to_owned);
            ledger.watch.add(path, None);
        }
        ledger.check_folder(path);
    }

    fn sight_of(
        &self,
        delegation: &Delegation,
        open: &OpenPath,
        found: Option<&(Location, FileState)>,
    ) -> Sight {
        let Some((location, state)) = found else {
            return if open.before.is_none() { Sight::Untouched } else { Sight::Other };
        };
        let is_as_asked = match delegation.write.text {
            None => state.is_folder(),
            Some((size, _)) if size != state.size => false,
            Some((_, sum)) => self
                .holding
                .hold(location, state.clone(), Need::Sum, Pace::Patient)
                .is_ok_and(|read| read.content == Content::Summed(sum)),
        };
        if is_as_asked {
            Sight::AsAsked
        } else if open.before.as_ref().is_some_and(|before| before.is_untouched(state)) {
            Sight::Untouched
        } else {
            Sight::Other
        }
    }

    fn examine_found(
        &self,
        survey: &mut Survey,
        path: &Path,
        open: &OpenPath,
        found: Option<(Location, FileState)>,
    ) -> Finding {
        let state = found.as_ref().map(|(_, state)| state);
        let (writers, is_foreign) = match found.as_ref().filter(|(_, state)| state.is_file()) {
            Some((location, _)) if survey.occasion < Occasion::End => {
                survey.count_writers(path, location, open)
            }
            _ => (0, false),
        };
        let is_awaited = open.calls.iter().any(|call| !call.shows_in(state, open));
        let stays_open = writers > 0 || is_awaited;
        let mut finding = Finding {
            is_foreign,
            writers: if is_awaited { open.writers } else { writers },
            stays_open,
            ..Finding::default()
        };
        let Some((location, state)) = found else {
            finding.is_nothing = open.before.is_none();
            // The session announces each delete and each rename.
            if open.before.is_some() && open.is_watched && !open.may_be_gone && !is_awaited {
                finding.is_foreign = true;
                finding.moved_to = new_name_of(open);
            }
            return finding;
        };
        if let Some(before) = &open.before {
            finding.is_nothing = is_as_before(before, &state, open, stays_open)
                // A large file that is written all day would be copied all day.
                || stays_open && open.is_held_open && state.size > LARGEST_COPY && state.database.is_none();
        } else {
            match self.classifier.treatment_of(path, &state) {
                Treatment::ToolMade if open.class != Class::Origin && !self.is_followed(path) => {
                    finding.is_nothing = true;
                    finding.stays_open = false;
                }
                Treatment::Saved(_, unit) => finding.unit = unit,
                _ => {}
            }
        }
        if finding.is_nothing {
            finding.state = Some(state);
            return finding;
        }
        if let Some(before) =
            open.before.as_ref().filter(|it| matches!(it.content, Content::Start(_)))
        {
            finding.start = Some(self.holding.hold_start(path, before));
        }
        finding.state = Some(match need_after(open, &state, stays_open, survey.keeps_new_files) {
            Some(need) => {
                self.holding.hold(&location, state.clone(), need, Pace::Patient).unwrap_or(state)
            }
            None => state,
        });
        finding
    }

    fn is_followed(&self, path: &Path) -> bool {
        self.ledger().followed.nearest(path).is_some()
    }
}

impl Survey {
    pub fn new(occasion: Occasion, keeps_new_files: bool) -> Self {
        Self {
            occasion,
            keeps_new_files,
            cursor: Cursor::default(),
            watched: None,
            written: HashMap::new(),
        }
    }

    /// The session's descriptors that can write to a file, and whether somebody else has had one.
    fn count_writers(&mut self, path: &Path, location: &Location, open: &OpenPath) -> (u32, bool) {
        let is_still_held = open.holder.as_ref().is_some_and(|&(holder, _)| {
            let has_closed = |files: &HashSet<PathBuf>| open.writers == 0 && files.contains(path);
            if self.written.get(&holder).is_some_and(has_closed) {
                // The list may be older than that close.
                self.written.remove(&holder);
            }
            self.written.entry(holder).or_insert_with(|| holders::written_by(holder)).contains(path)
        });
        if is_still_held {
            // With no writer left by our count, somebody else's close was taken for ours.
            return (open.writers.max(1), open.writers == 0 && !open.may_be_shared);
        }
        if open.writers == 0 && !open.is_suspect {
            return (0, false);
        }
        // A child may have the descriptor. A lease cannot tell for another user's file, or on a network.
        match location.read().ok().and_then(|file| lease::has_writer(&file)) {
            Some(true) => (open.writers, open.writers == 0),
            _ => (0, false),
        }
    }
}

/// The name under which its holder has the file open now.
fn new_name_of(open: &OpenPath) -> Option<PathBuf> {
    let (holder, _) = open.holder.as_ref().filter(|_| open.writers > 0)?;
    let identity = open.before.as_ref()?.identity();
    let is_it = |path: &PathBuf| {
        !mounts::is_slow(path)
            && matches!(state_at(path), Ok(Some(it)) if it.identity() == identity)
    };
    holders::written_by(*holder).into_iter().find(is_it)
}

/// Whether the file is known to be as its span found it, without reading it.
fn is_as_before(before: &FileState, now: &FileState, open: &OpenPath, stays_open: bool) -> bool {
    match open.saved {
        // Our own link has moved its `ctime`.
        Saved::ByLink => before.stamp() == now.stamp() && before.has_mode_of(now),
        // What a mapping writes moves no time, and shows when the file is let go.
        _ => {
            before.is_untouched(now)
                && (stays_open
                    || !now.is_file()
                    || now.size > LARGEST_COPY && now.database.is_some())
        }
    }
}

/// How much is kept of what a step has left.
fn need_after(
    open: &OpenPath,
    state: &FileState,
    stays_open: bool,
    keeps_new_files: bool,
) -> Option<Need> {
    let was_read = open.before.as_ref().map(|before| before.content != Content::Unread);
    if stays_open || state.database.is_some() && was_read != Some(false) {
        return Some(Need::FreshCopy);
    }
    let is_shown = open.class == Class::Shown;
    match was_read {
        Some(false) if open.before.as_ref().is_some_and(|it| it.stamp() == state.stamp()) => None,
        None if !is_shown => None,
        None if keeps_new_files && state.size <= LARGEST_NEW_COPY => Some(Need::FreshCopy),
        Some(_) if is_shown && keeps_new_files && state.size <= LARGEST_COPY => {
            Some(Need::FreshCopy)
        }
        // What was opened for writing may have been mapped, so its times prove nothing.
        Some(_) if open.saved == Saved::Whole && !is_lost(open) => Some(Need::Sum),
        _ => (state.size <= LARGEST_SUM).then_some(Need::Sum),
    }
}

fn is_lost(open: &OpenPath) -> bool {
    open.before.as_ref().is_some_and(|before| matches!(before.content, Content::Lost(_)))
}
