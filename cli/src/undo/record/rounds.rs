//! Rounds of looks: which open paths are due, and which steps that ends.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::ledger::{Ledger, OpenPath};
use super::workers::Ticket;
use super::{Lane, Recorder};
use crate::base::procfs::ProcessId;
use crate::base::sync::lock;
use crate::undo::Error;
use crate::undo::model::{Class, Event, StepKey, StepKind, Time};

/// A step that has made no call for this long has its paths looked at, although it goes on.
const QUIET_COMMAND: Duration = Duration::from_secs(1);
/// A person may edit what the agent has just written, and only what has been seen can be merged.
const QUIET_AGENT: Duration = Duration::from_millis(200);
/// With more open paths than this, a step's are looked at while it works, to bound the memory.
const MOST_OPEN: usize = 10_000;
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
                _ => {
                    self.workers.wait(&ticket, FOREVER);
                }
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
        self.close_paths(&self.due_paths(mount, occasion), occasion);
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

    fn due_paths(&self, mount: Option<&Path>, occasion: Occasion) -> Vec<PathBuf> {
        let ledger = self.ledger();
        let due = ledger
            .paths
            .iter()
            .filter(|(_, open)| open.mount.as_deref() == mount && is_due(&ledger, open, occasion));
        due.map(|(path, _)| path.to_owned()).collect()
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
            open.writers == 0 || open.calls.iter().any(|call| !ledger.is_in_flight(call))
        }
        _ if step.is_over => true,
        _ => {
            // Until it is looked at, other people's changes of a database count as the step's.
            let last_call = if open.is_database() { open.last_call } else { step.last_call };
            !is_being_written && (ledger.paths.len() > MOST_OPEN || last_call.elapsed() > quiet)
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
