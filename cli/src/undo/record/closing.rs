//! After the calls: looking at what became of each open path.
//!
//! A path that a descriptor or a call of the session can still change is never let go. Its present
//! state then opens the next span.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::holding::Need;
use super::ledger::{Ledger, OpenPath, Saved, is_command};
use super::workers::Ticket;
use super::{Lane, Recorder};
use crate::base::procfs::ProcessId;
use crate::base::sync::lock;
use crate::base::sys::lease;
use crate::undo::classify::Treatment;
use crate::undo::disk::{Cursor, Location, holders};
use crate::undo::model::{
    Class, Content, Event, FileState, Intent, StepHeader, StepKey, StepKind, Time, Unit,
};
use crate::undo::{Error, Pace};

/// A step that has made no call for this long has its paths looked at, although it goes on.
const QUIET_COMMAND: Duration = Duration::from_secs(1);
/// A person may edit what the agent has just written, and only what has been seen can be merged.
const QUIET_AGENT: Duration = Duration::from_millis(200);
/// With more open paths than this, a step's are looked at while it works, to bound the memory.
const MOST_OPEN: usize = 10_000;
/// Of more paths than this at once, the new files keep only their sums.
const MOST_COPIED: usize = 500;
const LARGEST_NEW_COPY: u64 = 16 << 20;
const LARGEST_COPY: u64 = 64 << 20;
const LARGEST_SUM: u64 = 256 << 20;
const BATCH: usize = 128;
/// How long a reader or the end of a session waits for a mount that may have stalled.
const SLOW_MOUNT_PATIENCE: Duration = Duration::from_secs(3);
const FOREVER: Duration = Duration::from_secs(86_400);

/// Each looks at more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Occasion {
    /// Time has passed.
    Tick,
    /// A step begins or ends, so the files that are held open get a version.
    Boundary,
    /// Somebody is about to read the history.
    Reader,
    /// No process of the session is left.
    End,
}

/// What was found at an open path.
struct Finding {
    state: Option<FileState>,
    start: Option<Content>,
    unit: Option<Unit>,
    /// It is as its span found it, or is something new that needs no record.
    is_nothing: bool,
    is_foreign: bool,
    /// The session's descriptors that can still write to it.
    writers: u32,
    /// A descriptor or a call can still change it.
    stays_open: bool,
}

impl Recorder {
    /// Starts looking at the paths that are due, in the background.
    pub fn close(self: &Arc<Self>, occasion: Occasion) {
        self.start_closing(occasion);
    }

    /// Returns once the index has all that has happened so far, or says why it has not.
    pub fn bring_up_to_date(self: &Arc<Self>, occasion: Occasion) -> Result<(), Error> {
        for ticket in self.start_closing(occasion) {
            match &ticket.lane {
                Lane::Look(Some(mount)) if !self.workers.wait(&ticket, SLOW_MOUNT_PATIENCE) => {
                    self.give_up_on(mount, occasion);
                }
                Lane::Look(Some(_)) => {}
                _ => drop(self.workers.wait(&ticket, FOREVER)),
            }
        }
        self.index(Time::MAX)
    }

    /// The session is over. If this fails, the journal stays for whoever reads the history next.
    pub fn finish(self: &Arc<Self>) -> Result<(), Error> {
        for step in self.ledger().steps.values_mut() {
            step.is_over = true;
        }
        self.bring_up_to_date(Occasion::End)?;
        lock(&self.indexer).finish()
    }

    fn index(&self, until: Time) -> Result<(), Error> {
        self.flush()?;
        lock(&self.indexer).catch_up(until)
    }

    fn start_closing(self: &Arc<Self>, occasion: Occasion) -> Vec<Ticket<Lane>> {
        let ledger = self.ledger();
        let due = ledger.paths.iter().filter(|(_, open)| is_due(&ledger, open, occasion));
        let mut mounts: HashSet<_> = due.map(|(_, open)| open.mount.clone()).collect();
        mounts.extend(ledger.renames.iter().map(|rename| rename.mount.clone()));
        mounts.extend(ledger.repositories.iter().map(|(_, open)| open.mount.clone()));
        let over: Vec<&StepKey> =
            ledger.steps.iter().filter(|(_, it)| it.is_over).map(|(key, _)| key).collect();
        let in_use = if over.is_empty() { HashSet::new() } else { steps_in_use(&ledger, |_| true) };
        if occasion >= Occasion::Reader || over.iter().any(|step| !in_use.contains(step)) {
            mounts.insert(None);
        }
        drop(ledger);
        let start = |mount: Option<Arc<Path>>| {
            let recorder = Arc::clone(self);
            let lane = Lane::Look(mount.clone());
            self.workers
                .request(lane, occasion, move |it| recorder.close_mount(mount.as_deref(), it))
        };
        mounts.into_iter().map(start).chain(self.start_closing_externals(occasion)).collect()
    }

    fn close_mount(self: &Arc<Self>, mount: Option<&Path>, occasion: Occasion) {
        // The processes are looked for first: one that has ended has posted all its reports.
        let threads: Vec<_> = self.ledger().calls.keys().copied().collect();
        let has_ended =
            |(process, _): &(ProcessId, i32)| occasion == Occasion::End || process.find().is_none();
        let ended: Vec<_> = threads.into_iter().filter(has_ended).collect();
        self.host.catch_up();
        self.ledger().conclude_calls(&ended);
        self.resolve_renames(mount);
        self.close_paths(mount, occasion);
        self.close_repositories(mount, occasion);
        self.conclude_round(occasion);
    }

    /// Ends the steps that nothing keeps open, and has the index take in what is new.
    pub(super) fn conclude_round(self: &Arc<Self>, occasion: Occasion) {
        self.end_steps();
        let mut ledger = self.ledger();
        let last_line = ledger.journal.last_line();
        let has_news = std::mem::replace(&mut ledger.round_end, last_line) != last_line;
        drop(ledger);
        if has_news {
            let recorder = Arc::clone(self);
            self.workers.request(Lane::Index, occasion, move |_| {
                let until = recorder.ledger().round_end;
                if let Err(error) = recorder.index(until) {
                    recorder.host.trouble(error.to_string());
                }
                recorder.holding.tidy();
            });
        }
    }

    fn close_paths(&self, mount: Option<&Path>, occasion: Occasion) {
        let ledger = self.ledger();
        let due = ledger
            .paths
            .iter()
            .filter(|(_, open)| open.mount.as_deref() == mount && is_due(&ledger, open, occasion));
        // Children first, as the fold closes all below a path that is no folder any more.
        let due: Vec<PathBuf> = due.rev().map(|(path, _)| path.to_owned()).collect();
        drop(ledger);
        let keeps_new_files = due.len() <= MOST_COPIED;
        let mut heirs = HashMap::new();
        for paths in due.chunks(BATCH) {
            let mut survey = Survey::default();
            let mut findings = Vec::new();
            for path in paths {
                if let Some(open) = self.still_open(path) {
                    let finding = self.examine(&mut survey, path, &open, occasion, keeps_new_files);
                    findings.push((path, open, finding));
                }
            }
            // Whoever wrote before we looked is known after this.
            self.host.catch_up();
            let mut ledger = self.ledger();
            for (path, open, finding) in findings {
                self.write_finding(&mut ledger, path, &open, finding, &mut heirs);
            }
        }
    }

    /// A folder is about to get another mode, which may hide the modes below it from us.
    pub(super) fn close_modes_below(&self, folder: &Path) {
        let ledger = self.ledger();
        let is_only_mode = |open: &OpenPath| {
            open.writers == 0
                && !open.is_removed
                && open.before.as_ref().is_some_and(|it| it.content == Content::Unread)
        };
        let below = ledger.paths.below(folder).filter(|(_, open)| is_only_mode(open));
        let paths: Vec<PathBuf> = below.map(|(path, _)| path.to_owned()).collect();
        drop(ledger);
        let mut survey = Survey::default();
        for path in paths.iter().rev() {
            if let Some(open) = self.still_open(path) {
                let finding = self.examine(&mut survey, path, &open, Occasion::Tick, false);
                self.write_finding(&mut self.ledger(), path, &open, finding, &mut HashMap::new());
            }
        }
    }

    /// The path's record, with only the calls that may be still to come.
    fn still_open(&self, path: &Path) -> Option<OpenPath> {
        let ledger = self.ledger();
        let mut open = ledger.paths.get(path)?.clone();
        open.calls.retain(|call| ledger.is_in_flight(call));
        if open.is_database() && is_command(&ledger.steps, open.step) {
            open.is_suspect = false;
            open.may_be_shared = true;
        }
        Some(open)
    }

    fn examine(
        &self,
        survey: &mut Survey,
        path: &Path,
        open: &OpenPath,
        occasion: Occasion,
        keeps_new_files: bool,
    ) -> Finding {
        let observed = survey.cursor.observe(path);
        let is_untouched = |(_, now): &(Location, FileState)| {
            open.before.as_ref().is_some_and(|before| before.is_untouched(now))
        };
        // An editor outlives the session, and may write when nobody looks any more.
        let is_delegated =
            observed.iter().flatten().any(is_untouched) && self.ledger().delegated.contains(path);
        let is_still_to_come = is_delegated && occasion == Occasion::End;
        let is_unknown = observed.is_err() || is_still_to_come;
        let found = observed.unwrap_or_default().filter(|_| !is_still_to_come);
        let found = found.filter(|(location, _)| !open.is_removed || location.is_listed(path));
        let state = found.as_ref().map(|(_, state)| state);
        let (writers, is_foreign) = match found.as_ref().filter(|(_, state)| state.is_file()) {
            Some((location, _)) if occasion < Occasion::End => {
                survey.count_writers(path, location, open)
            }
            _ => (0, false),
        };
        let is_awaited = is_delegated && !is_still_to_come
            || open.calls.iter().any(|call| !call.shows_in(state, open));
        let stays_open = writers > 0 || is_awaited;
        let mut finding = Finding {
            state: None,
            start: None,
            unit: None,
            is_nothing: false,
            is_foreign: is_foreign || is_unknown && !is_still_to_come,
            writers: if is_awaited { open.writers } else { writers },
            stays_open,
        };
        let Some((location, state)) = found else {
            finding.is_nothing = open.before.is_none() && !is_unknown;
            // It is taken to be there still, and to have changed in a way that is not known.
            let unknown = FileState { mode: libc::S_IFREG, ..FileState::default() };
            finding.state = is_unknown.then_some(unknown);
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
        finding.state = Some(match need_after(open, &state, stays_open, keeps_new_files) {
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

    fn write_finding(
        &self,
        ledger: &mut Ledger,
        path: &Path,
        examined: &OpenPath,
        finding: Finding,
        heirs: &mut HashMap<(StepKey, bool), StepKey>,
    ) {
        let is_current = ledger.paths.get(path).is_some_and(|open| {
            let is_being_written = open.is_suspect && !examined.is_suspect && !open.is_foreign;
            open.serial == examined.serial && (!is_being_written || open.is_database())
        });
        let is_moving = ledger.renames.iter().any(|rename| rename.concerns(path));
        let current = (is_current && !is_moving).then(|| ledger.paths.remove(path)).flatten();
        let Some(mut open) = current else {
            for content in finding.state.iter().map(|state| &state.content).chain(&finding.start) {
                self.holding.release(content);
            }
            return;
        };
        let is_foreign = open.is_foreign || finding.is_foreign;
        if let Some(state) = &finding.state {
            match open.is_made && (!is_foreign || finding.is_nothing) {
                true => ledger.note_made(state),
                false => drop(ledger.made.remove(&state.identity())),
            }
        }
        // A close may have been heard while the file was read.
        open.writers =
            finding.writers.saturating_sub(examined.writers.saturating_sub(open.writers));
        if finding.is_nothing && finding.stays_open {
            if !open.is_held_open && ledger.steps.get(&open.step).is_none_or(|step| step.is_over) {
                open.step = heir_of(ledger, &open, heirs);
                open.is_held_open = true;
                ledger.add_for(open.step, &Event::Continued { path: path.into(), step: open.step });
            }
            open.is_foreign &= finding
                .state
                .as_ref()
                .zip(open.before.as_ref())
                .is_some_and(|(now, before)| !before.is_untouched(now));
            open.is_suspect = false;
            ledger.paths.insert(path, open);
            return;
        }
        // It was kept open only for a call, which turns out not to be the one that changed it.
        let is_somebody_elses = is_foreign && open.is_held_open && open.holder.is_none();
        if finding.is_nothing || is_somebody_elses {
            ledger.journal.add(&Event::Released { path: path.into() });
            return;
        }
        if let Some(content) = finding.start {
            ledger.journal.add(&Event::StartRead { path: path.into(), content });
        }
        if is_foreign {
            ledger.note_foreign(path, &open);
        }
        let Finding { state, unit, stays_open, .. } = finding;
        if !state.as_ref().is_some_and(FileState::is_folder) {
            ledger.paths.take_from(path);
        }
        if !stays_open {
            ledger.journal.add(&Event::Seen { path: path.into(), state, unit });
            return;
        }
        let is_over = ledger.steps.get(&open.step).is_none_or(|step| step.is_over);
        let step = if is_over { heir_of(ledger, &open, heirs) } else { open.step };
        let intent = Intent {
            class: open.class,
            unit: open.unit.as_deref().cloned(),
            is_held_open: is_over,
            ..Intent::new(step, path.into(), state)
        };
        let next = OpenPath {
            calls: open.calls,
            writers: open.writers,
            holder: open.holder,
            is_watched: open.is_watched,
            is_made: open.is_made && !is_foreign,
            ..OpenPath::new(&intent, ledger.next_serial())
        };
        ledger.add_for(step, &Event::Intent(intent));
        ledger.paths.insert(path, next);
    }

    fn close_repositories(&self, mount: Option<&Path>, occasion: Occasion) {
        let ledger = self.ledger();
        let open = ledger.repositories.iter().filter(|(path, open)| {
            open.mount.as_deref() == mount && !ledger.renames.iter().any(|it| it.concerns(path))
        });
        let open: Vec<_> = open.map(|(path, open)| (path.to_owned(), open.clone())).collect();
        drop(ledger);
        for (path, open) in open {
            // Git announces only its first step of many, so it must have ended.
            if occasion == Occasion::End || open.writers.iter().all(|git| git.find().is_none()) {
                self.close_repository(&path, Some(open.serial));
            } else if occasion == Occasion::Reader {
                let cause = format!("git is still at work in {}", path.display());
                self.ledger().add_for(open.step, &Event::Delayed { step: open.step, cause });
            }
        }
    }

    /// Ends the steps that are over and have nothing open.
    fn end_steps(&self) {
        let mut ledger = self.ledger();
        if !ledger.steps.values().any(|step| step.is_over) && !ledger.watch.is_full() {
            return;
        }
        let mut in_use = steps_in_use(&ledger, |_| true);
        in_use.extend(ledger.external.steps());
        let ended: Vec<_> =
            ledger.steps.extract_if(|step, it| it.is_over && !in_use.contains(step)).collect();
        for (step, _) in ended.iter().filter(|(_, progress)| progress.is_in_journal) {
            ledger.journal.add(&Event::End { step: *step });
        }
        if ended.is_empty() && !ledger.watch.is_full() {
            return;
        }
        if ledger.steps.values().all(|step| step.is_over) {
            ledger.followed.retain(|class| *class != Class::Origin);
            ledger.arrivals.clear();
        }
        let Ledger { paths, watch, renames, .. } = &mut *ledger;
        let open =
            paths.iter().map(|(path, _)| path).chain(renames.iter().map(|it| &*it.moving.to));
        let needed: HashSet<&Path> = open.filter_map(Path::parent).collect();
        watch.retain(|folder| needed.contains(folder));
        drop(ledger);
        self.host.watches_dropped();
    }

    /// Says which steps wait for a mount. At the session's end, what they saved is all that is known.
    fn give_up_on(&self, mount: &Path, occasion: Occasion) {
        let mut ledger = self.ledger();
        let cause =
            format!("{} does not answer, so what changed there is not known", mount.display());
        for step in steps_in_use(&ledger, |it| it == Some(mount)) {
            let cause = cause.clone();
            match occasion {
                Occasion::End => ledger.add_for(step, &Event::Gap { step, cause }),
                _ => ledger.add_for(step, &Event::Delayed { step, cause }),
            };
        }
        if occasion == Occasion::End {
            for (path, _) in ledger.paths.take_from(mount).into_iter().rev() {
                ledger.journal.add(&Event::Foreign { path: path.as_path().into() });
                ledger.journal.add(&Event::Seen {
                    path: path.as_path().into(),
                    state: None,
                    unit: None,
                });
            }
        }
    }
}

fn is_due(ledger: &Ledger, open: &OpenPath, occasion: Occasion) -> bool {
    let is_being_written = open.writers > 0 && open.is_watched;
    let Some(step) = ledger.steps.get(&open.step) else { return true };
    let quiet = if step.header.kind == StepKind::Command { QUIET_COMMAND } else { QUIET_AGENT };
    match occasion {
        Occasion::Reader | Occasion::End => true,
        Occasion::Boundary
            if open.is_held_open || open.writers > 0 && step.header.kind != StepKind::Command =>
        {
            true
        }
        _ if open.is_held_open => {
            open.writers == 0 || open.calls.iter().any(|call| ledger.is_overdue(call))
        }
        _ if step.is_over => true,
        _ => {
            !is_being_written
                && (ledger.paths.len() > MOST_OPEN || step.last_call.elapsed() > quiet)
        }
    }
}

fn steps_in_use(ledger: &Ledger, is_on: impl Fn(Option<&Path>) -> bool) -> HashSet<StepKey> {
    let paths = ledger.paths.iter().map(|(_, open)| (open.step, &open.mount));
    let repositories = ledger.repositories.iter().map(|(_, open)| (open.step, &open.mount));
    let renames = ledger.renames.iter().map(|rename| (rename.intent.step, &rename.mount));
    let all = paths.chain(repositories).chain(renames);
    all.filter(|(_, mount)| is_on(mount.as_deref())).map(|(step, _)| step).collect()
}

/// What one batch of looks shares.
#[derive(Default)]
struct Survey {
    cursor: Cursor,
    written: HashMap<ProcessId, HashSet<PathBuf>>,
}

impl Survey {
    /// The session's descriptors that can write to a file, and whether somebody else has had one.
    fn count_writers(&mut self, path: &Path, location: &Location, open: &OpenPath) -> (u32, bool) {
        let is_still_held = open.holder.as_ref().is_some_and(|&(holder, _)| {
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

/// The step for what a descriptor writes after the step that opened it.
fn heir_of(
    ledger: &mut Ledger,
    open: &OpenPath,
    heirs: &mut HashMap<(StepKey, bool), StepKey>,
) -> StepKey {
    let holder =
        open.holder.as_ref().filter(|_| open.writers > 0).map(|(_, header)| Arc::clone(header));
    let key = (open.step, holder.is_some());
    if let Some(&heir) = heirs.get(&key).filter(|heir| ledger.steps.contains_key(heir)) {
        return heir;
    }
    let own = ledger.steps.get(&open.step).map(|step| Arc::clone(&step.header));
    let mut header = holder.or(own).map_or_else(StepHeader::unknown, |header| (*header).clone());
    if !header.is_burst {
        header.kind = StepKind::Background;
    }
    let heir = ledger.begin_step(Arc::new(header), true);
    heirs.insert(key, heir);
    heir
}
