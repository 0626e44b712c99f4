//! Taking a journal over: for a session's first supervisor, for its next one, or after a crash.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::holding::Holding;
use super::ledger::{
    Ledger, OpenPath, OpenRepository, PendingRename, Saved, StepProgress, mount_of,
};
use super::workers::Workers;
use super::{Host, Occasion, Recorder};
use crate::base::procfs::Process;
use crate::session::Settings;
use crate::undo::classify::Classifier;
use crate::undo::disk::{mounts, state_at};
use crate::undo::journal::Writer;
use crate::undo::model::{Class, StepKind};
use crate::undo::store::{Indexer, Store};
use crate::undo::{Error, apply};

/// When all of a session was killed, a file that changed this many microseconds after its last
/// line still counts as changed by the session.
const AFTERMATH: i64 = 2_000_000;

struct NoSession;

impl Host for NoSession {
    fn catch_up(&self) {}
    fn watches_dropped(&self) {}
    fn trouble(&self, _: String) {}
}

impl Recorder {
    pub fn open(
        settings: &Settings,
        classifier: Arc<Classifier>,
        host: Box<dyn Host>,
    ) -> Result<Arc<Self>, Error> {
        let store = Store::new(&settings.paths).with_limits(&settings.undo);
        let journal = store.begin(settings)?;
        let recorder = Self::resume(store, &settings.run_id, journal, classifier, host)?;
        if recorder.is_busy() {
            if let Some(own) = Process::current() {
                recorder.ledger().await_lost_calls(own.id);
            }
            recorder.close(Occasion::Boundary);
        }
        Ok(recorder)
    }

    fn resume(
        store: Store,
        name: &str,
        journal: Writer,
        classifier: Arc<Classifier>,
        host: Box<dyn Host>,
    ) -> Result<Arc<Self>, Error> {
        let mut indexer = Indexer::new(&store, name);
        let mut ledger = Ledger::new(journal);
        if indexer.has_more_than_a_header()? {
            indexer.catch_up(i64::MAX)?;
            adopt(&mut ledger, &indexer);
        }
        Ok(Arc::new(Self {
            holding: Holding::new(&store, name, store.limits().max_copy),
            store,
            classifier,
            ledger: Mutex::new(ledger),
            databases: Default::default(),
            pushes: Default::default(),
            indexer: Mutex::new(indexer),
            workers: Workers::new(),
            host,
        }))
    }
}

/// Nothing is known of what happened to the open paths meanwhile, so each is saved again if need be.
fn adopt(ledger: &mut Ledger, indexer: &Indexer) {
    let fold = indexer.fold();
    ledger.has_gaps = true;
    for (&step, header) in &fold.steps {
        let header = Arc::new(header.clone());
        let progress =
            StepProgress { header, is_in_journal: true, is_over: true, last_call: Instant::now() };
        ledger.steps.insert(step, progress);
    }
    for (path, span) in fold.spans.iter() {
        let mut open = OpenPath::new(&span.intent, ledger.next_serial());
        if open.saved != Saved::Start {
            open.saved = Saved::Nothing;
        }
        // Its lease will tell.
        open.writers = u32::from(open.delegation.is_none());
        open.is_foreign = span.is_foreign;
        open.mount = mount_of(path);
        ledger.paths.insert(path, open);
    }
    for (&time, (intent, moving)) in &fold.renames {
        let mount = mount_of(&intent.path);
        ledger.renames.push(PendingRename {
            time,
            intent: intent.clone(),
            moving: moving.clone(),
            occupant: fold.spans.get(&moving.to).and_then(|span| span.intent.state.clone()),
            call: None,
            mount,
        });
    }
    for (path, (span, state)) in fold.repositories.iter() {
        let before = Arc::new((state.clone(), Vec::new()));
        let open = OpenRepository {
            step: span.intent.step,
            before,
            serial: 0,
            mount: mount_of(path),
            writers: Vec::new(),
        };
        ledger.repositories.insert(path, open);
    }
    for (path, _) in fold.externals.iter() {
        ledger.leave_external(path, false);
    }
    for path in &fold.followed {
        ledger.followed.insert(path, Class::Shown);
    }
}

/// Brings the index up to date with a journal whose writer has died. With `is_over`, it is removed.
pub fn recover(store: &Store, name: &str, journal: Writer, is_over: bool) -> Result<(), Error> {
    let last_line = journal.modified()?;
    let classifier = Arc::new(Classifier::new(store.paths(), None, &[]));
    let recorder = Recorder::resume(store.clone(), name, journal, classifier, Box::new(NoSession))?;
    recorder.resolve_renames(None);
    let mut ledger = recorder.ledger();
    let is_restoring = ledger.steps.values().any(|step| {
        matches!(step.header.kind, StepKind::Undo | StepKind::Redo | StepKind::Restore)
    });
    for (path, open) in ledger.paths.iter_mut().filter(|(path, _)| !mounts::is_slow(path)) {
        if is_restoring {
            apply::remove_draft_beside(path, name);
        }
        let state = state_at(path).unwrap_or_default().filter(|state| !state.is_folder());
        let is_late = state.is_some_and(|state| state.ctime / 1000 > last_line + AFTERMATH);
        open.is_foreign |= is_late && open.delegation.is_none();
    }
    // Somebody may have committed since, and refs do not say when they moved.
    let repositories: Vec<_> =
        ledger.repositories.iter().map(|(path, it)| (path.to_owned(), it.step)).collect();
    for (path, step) in
        repositories.into_iter().filter(|(path, _)| is_changed_after(path, last_line))
    {
        let cause = format!("the session was killed while git worked in {}", path.display());
        ledger.repositories.remove(&path);
        ledger.journal.add(&crate::undo::model::Event::Released { path: path.as_path().into() });
        ledger.add_for(step, &crate::undo::model::Event::Gap { step, cause });
    }
    let cut_off: Vec<_> = ledger.steps.keys().copied().collect();
    drop(ledger);
    let mut sessions = store.paths().runtime_dirs().filter_map(|it| Settings::read(&it.join(name)));
    if sessions.any(|settings| settings.take_unreported_sign()) {
        for &step in &cut_off {
            recorder.gap(step, "the supervisor was killed, and a program went on unsaved");
        }
        if cut_off.is_empty() {
            recorder.note_unreported();
        }
    }
    if is_over { recorder.finish() } else { recorder.bring_up_to_date(Occasion::Reader) }
}

/// Git makes and removes a lock in a repository's folder for nearly all that it does.
fn is_changed_after(repository: &std::path::Path, last_line: i64) -> bool {
    let state = state_at(repository).unwrap_or_default();
    state.is_some_and(|state| state.mtime / 1000 > last_line + AFTERMATH)
}
