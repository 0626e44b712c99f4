//! What sessions did to files, kept in memory so that paging through a large one stays quick.

pub mod files;
pub mod report;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde::Serialize;

use crate::base::paths::Paths;
use crate::base::sync::lock;
use crate::undo::{FileChange, History, Session, Step, Store};
use files::Counts;

/// Each may hold a hundred thousand files.
const JOURNALS_KEPT: usize = 3;
/// A journal that keeps growing is read again only after this many times as long as reading took.
const REST_FACTOR: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Exact,
    /// For what is asked again every few seconds.
    Recent,
}

pub struct Journal {
    pub history: History,
    /// What the whole session did to each file, on balance.
    pub files: Vec<FileChange>,
    revision: u64,
    recent_until: Instant,
}

/// A session in a list.
#[derive(Clone, Default, Serialize)]
pub struct Summary {
    steps: usize,
    counts: Counts,
    bytes: u64,
    can_undo: bool,
    can_redo: bool,
    warning: Option<String>,
}

pub struct Journals {
    pub store: Store,
    /// The last used first. It stays locked during a read, so that each is made once.
    kept: Mutex<VecDeque<Arc<Journal>>>,
    /// By run id, with the revision that each is of.
    summaries: Mutex<HashMap<String, (u64, Summary)>>,
}

impl Journals {
    pub fn new(paths: &Paths) -> Self {
        Self { store: Store::new(paths), kept: Mutex::default(), summaries: Mutex::default() }
    }

    /// The stored sessions. What is kept of any other is dropped, since it has been forgotten.
    pub fn sessions(&self) -> std::io::Result<HashMap<String, Session>> {
        let all = self.store.sessions()?.into_iter();
        let all: HashMap<_, _> = all.map(|it| (it.header.run_id.clone(), it)).collect();
        lock(&self.summaries).retain(|run_id, _| all.contains_key(run_id));
        Ok(all)
    }

    pub fn read(&self, session: &Session, freshness: Freshness) -> anyhow::Result<Arc<Journal>> {
        self.store.checkpoint(session);
        let mut kept = lock(&self.kept);
        let is_its = |it: &Arc<Journal>| it.history.session.header.run_id == session.header.run_id;
        let is_recent = |old: &Journal| {
            freshness == Freshness::Recent
                && Instant::now() < old.recent_until
                && self.store.is_running(session)
        };
        let old = kept.iter().position(is_its).and_then(|at| kept.remove(at));
        let journal = match old.filter(|old| old.revision == session.revision() || is_recent(old)) {
            Some(old) => old,
            None => Arc::new(self.read_anew(session)?),
        };
        kept.push_front(Arc::clone(&journal));
        kept.truncate(JOURNALS_KEPT);
        Ok(journal)
    }

    fn read_anew(&self, session: &Session) -> anyhow::Result<Journal> {
        let (began, revision) = (Instant::now(), session.revision());
        let history = self.store.history(session)?;
        let files = history.net_changes();
        let recent_until = Instant::now() + began.elapsed() * REST_FACTOR;
        Ok(Journal { history, files, revision, recent_until })
    }

    /// After an undo, whose effect must show at once.
    pub fn drop_kept(&self, run_id: &str) {
        lock(&self.kept).retain(|journal| journal.history.session.header.run_id != run_id);
    }

    pub fn summary(&self, session: &Session) -> Summary {
        self.store.checkpoint(session);
        let run_id = &session.header.run_id;
        let known = |revision: u64| {
            let summaries = lock(&self.summaries);
            summaries.get(run_id).filter(|(of, _)| *of == revision).map(|(_, it)| it.clone())
        };
        if let Some(summary) = known(session.revision()) {
            return summary;
        }
        let journal = match self.read(session, Freshness::Recent) {
            Ok(journal) => journal,
            Err(error) => return Summary { warning: Some(format!("{error:#}")), ..<_>::default() },
        };
        let Journal { history, files, revision, .. } = &*journal;
        let summary = known(*revision).unwrap_or_else(|| Summary {
            steps: history.steps.len(),
            counts: Counts::of(files),
            bytes: session.size(),
            can_undo: history.steps.iter().any(Step::has_work_to_undo),
            can_redo: history.can_redo(),
            warning: history.warning(),
        });
        lock(&self.summaries).insert(run_id.clone(), (*revision, summary.clone()));
        summary
    }
}
