//! The recorder: before a call destroys something, it holds on to it and writes an intent to the
//! journal. Later it looks at the path again, and writes what it has seen. It decides nothing about
//! what has changed, and drops nothing: that is left to the [fold](super::fold).
//!
//! Files are read without its lock, so a slow one holds up only the program that touches it.

mod closing;
mod databases;
mod delegated;
mod examining;
mod external;
mod holding;
mod intents;
mod ledger;
mod made;
mod opening;
mod pushes;
mod renames;
mod repositories;
mod resuming;
mod rounds;
mod watch;
mod workers;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use hermes_shim_rules::files::ProgramPolicy;
pub(super) use holding::{Holding, Need, held_path};
use ledger::Ledger;
pub(super) use repositories::{edit_since, held_state};
pub(super) use resuming::recover;
pub use rounds::Occasion;
use watch::Notice;
use workers::Workers;

use super::classify::Classifier;
use super::model::{DelegatedWrite, Event, StepHeader, StepKey, StepKind};
use super::store::{Indexer, Store};
use crate::base::procfs::ProcessId;
use crate::base::sync::lock;

/// What a call is about to do. Paths are absolute, with no link in them.
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    /// Nothing is there. `opens` says that it gets a descriptor that can write.
    Create {
        path: &'a Path,
        is_folder: bool,
        opens: bool,
    },
    Open {
        path: &'a Path,
        appends: bool,
        truncates: bool,
        opens: bool,
    },
    Truncate(&'a Path),
    Remove(&'a Path),
    /// Changes the mode or the owner.
    Mode(&'a Path),
    Link {
        from: &'a Path,
        to: &'a Path,
    },
    Rename {
        from: &'a Path,
        to: &'a Path,
        swaps: bool,
    },
    /// A rename between two file systems, which the program will do by copying and deleting.
    Cross {
        from: &'a Path,
        to: &'a Path,
    },
}

pub struct Caller<'a> {
    pub process: ProcessId,
    pub thread: i32,
    pub policy: &'a ProgramPolicy,
    /// It is asked only for a call that is recorded.
    pub step: &'a dyn Fn() -> StepKey,
    /// A failure would be reported, or is unlikely. Otherwise a hard link could stay behind, and
    /// somebody else's change could be taken for this call's.
    pub looks_possible: bool,
    /// The caller's editor makes the call.
    pub delegated: Option<DelegatedWrite>,
}

#[derive(Debug, Default)]
pub struct Receipt {
    /// What the call is about to destroy without a copy.
    pub unsaved: Option<Unsaved>,
    /// The size of a file that is held by a link, and so frees no space.
    pub linked_bytes: u64,
    /// The unsaved places in which something is now saved.
    pub followed: Vec<PathBuf>,
}

#[derive(Debug)]
pub struct Unsaved {
    pub path: PathBuf,
    pub cause: String,
    /// The call deletes or empties a file that a person would miss.
    pub is_loss: bool,
}

/// What the recorder needs of the supervisor.
pub trait Host: Send + Sync {
    /// Takes in the reports that nobody waits for, between [`Recorder::read_news`] and
    /// [`Recorder::hear`]: a new file's report is posted before the kernel tells of the file.
    fn catch_up(&self);
    /// Folders are no longer watched, so the next new file in each must be waited for.
    fn watches_dropped(&self);
    fn trouble(&self, message: String);
}

/// What the kernel has told of writes, and the recorder has not heard yet.
pub struct News(Vec<Notice>);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Lane {
    /// Looks at the paths on a slow mount, or on all local ones.
    Look(Option<Arc<Path>>),
    /// Looks at databases and remotes.
    External,
    Index,
}

pub struct Recorder {
    store: Store,
    classifier: Arc<Classifier>,
    holding: Holding,
    ledger: Mutex<Ledger>,
    databases: databases::Databases,
    pushes: pushes::Pushes,
    indexer: Mutex<Indexer>,
    workers: Arc<Workers<Lane, Occasion>>,
    host: Box<dyn Host>,
}

impl Recorder {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    pub fn begin_step(&self, header: StepHeader) -> StepKey {
        log::info!("a step begins ({:?}): {}", header.kind, header.command);
        self.ledger().begin_step(Arc::new(header), false)
    }

    /// Its paths are looked at when the recorder is next asked to close.
    pub fn end_step(&self, step: StepKey) {
        if let Some(progress) = self.ledger().steps.get_mut(&step) {
            progress.is_over = true;
        }
    }

    /// The step may have changed more than is recorded.
    pub fn gap(&self, step: StepKey, cause: &str) {
        log::warn!("a step may have changed more than is recorded: {cause}");
        let mut ledger = self.ledger();
        ledger.has_gaps = true;
        ledger.add_for(step, &Event::Gap { step, cause: cause.to_owned() });
    }

    /// Nothing is known of the program, so the gap gets a step of its own.
    pub fn note_unreported(&self) {
        let step = self.begin_step(StepHeader::new(StepKind::Command, "(unknown)"));
        self.gap(step, "a program could not reach the supervisor, and went on unsaved");
        self.end_step(step);
    }

    /// The step runs without a question because what it destroys is saved.
    pub fn promise(&self, step: StepKey) {
        self.ledger().add_for(step, &Event::Promised { step });
    }

    pub fn read_news(&self) -> News {
        News(self.ledger().watch.read())
    }

    pub fn hear(&self, news: News) {
        if !news.0.is_empty() {
            self.ledger().hear(news.0);
        }
    }

    /// Writes out what is recorded. No call that destroys something may go on before this.
    pub fn flush(&self) -> io::Result<()> {
        self.store.with_reserve(|| self.ledger().journal.flush())
    }

    /// Whether anything is still to be looked at or ended.
    pub fn is_busy(&self) -> bool {
        !self.ledger().steps.is_empty()
    }
}
