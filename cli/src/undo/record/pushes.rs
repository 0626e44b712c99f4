//! Recording pushes: what a forced one takes from its remote is kept, and an ordinary one is noted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::{Occasion, Recorder};
use crate::base::procfs::ProcessId;
use crate::base::sync::lock;
use crate::undo::external::{
    Forced, Git, Push, Tips, Trouble, is_ancestor, pushed_to, tracking_refs,
};
use crate::undo::model::{
    Content, Event, ExternalEdit, ExternalState, ExternalValue, Intent, StepKey, external_path,
};

/// How long a push waits for its save, and how long the look after it may take.
const PATIENCE: Duration = Duration::from_secs(9);

#[derive(Default)]
pub struct Pushes {
    open: Mutex<Vec<OpenPush>>,
    /// The remotes of those pushes that are folders on this machine.
    receivers: Mutex<Vec<(ProcessId, PathBuf)>>,
}

impl Pushes {
    /// What a push does to a remote is recorded as a push, also where we could see its files change.
    pub fn is_receiving(&self, repository: &Path) -> bool {
        let mut receivers = lock(&self.receivers);
        receivers.retain(|(push, _)| push.find().is_some());
        receivers.iter().any(|(_, folder)| folder == repository)
    }
}

/// A push that has been let through, and whose outcome is not on record yet.
struct OpenPush {
    step: StepKey,
    process: ProcessId,
    repository: PathBuf,
    tracking_refs: BTreeMap<String, String>,
    /// Each with the values that its refs had.
    forced: Vec<(Forced, Tips)>,
}

impl OpenPush {
    fn pin(&self) -> PathBuf {
        external_path(&format!("push {} {}", self.process.pid, self.process.start))
    }

    /// Each push has spans of its own, as several may go to one remote at once.
    fn span(&self, forced: &Forced) -> PathBuf {
        let ProcessId { pid, start } = self.process;
        external_path(&format!("push {pid} {start} to {}", forced.remote.title()))
    }
}

impl Recorder {
    /// `process` is about to become the push. If this fails, the push may force what is not saved.
    pub fn before_push(
        &self,
        step: StepKey,
        process: ProcessId,
        push: &Push,
        is_confined: bool,
    ) -> Result<(), Trouble> {
        self.close_pushes(Occasion::Tick);
        let git = Git::until(Instant::now() + PATIENCE)?;
        // Outside a repository, it fails by itself.
        let Ok(repository) = push.repository(&git) else { return Ok(()) };
        let tracking_refs = tracking_refs(&git, &repository)?;
        let mut open = OpenPush { step, process, repository, tracking_refs, forced: Vec::new() };
        self.ledger().pin_step(&open.pin(), Some(step));
        let saved = match push.may_force(&git) {
            Ok(true) if is_confined => Err(Trouble::Failed("git runs in a sandbox".into())),
            Ok(true) => self.save_forced(&mut open, push, &git),
            other => other.map(drop),
        };
        if saved.is_ok() {
            let folders = push.folders_it_may_reach(&git).into_iter();
            lock(&self.pushes.receivers).extend(folders.map(|folder| (process, folder)));
        }
        lock(&self.pushes.open).push(open);
        saved
    }

    fn save_forced(&self, open: &mut OpenPush, push: &Push, git: &Git) -> Result<(), Trouble> {
        for forced in push.forced(git)? {
            let visit = forced.remote.visit(git, &self.store.scratch_folder()?)?;
            let state = self.holding.hold_refs(&forced.remote, &visit, &forced.tips)?;
            let path = open.span(&forced);
            let mut ledger = self.ledger();
            ledger
                .journal
                .add(&Event::ExternalState { path: path.as_path().into(), state: Box::new(state) });
            ledger.open_external(Intent::new(open.step, path.as_path().into(), None));
            let before = visit.tips(&forced.tips);
            open.forced.push((forced, before));
        }
        Ok(())
    }

    /// Looks at the outcome of each push that has ended.
    pub(super) fn close_pushes(&self, occasion: Occasion) {
        // The lock is kept, so that a push which follows finds the one before it on record.
        let mut pushes = lock(&self.pushes.open);
        let has_ended =
            |push: &mut OpenPush| occasion == Occasion::End || push.process.find().is_none();
        for push in pushes.extract_if(.., has_ended) {
            let git = Git::until(Instant::now() + PATIENCE);
            for (forced, before) in &push.forced {
                self.close_forced(&push.span(forced), forced, before, git.as_ref().ok());
            }
            if let Ok(git) = &git {
                self.note_advanced(&push, git);
            }
            self.ledger().pin_step(&push.pin(), None);
        }
    }

    fn close_forced(&self, path: &Path, forced: &Forced, before: &Tips, git: Option<&Git>) {
        let visit =
            git.and_then(|git| forced.remote.visit(git, &self.store.scratch_folder().ok()?).ok());
        let Some(visit) = visit else { return self.ledger().leave_external(path, false) };
        let present = visit.tips(&forced.tips);
        // A third value is somebody else's, since. They have built on what the push left, or on
        // what it failed to replace.
        let left = |(name, planned): (&String, &Option<String>)| {
            let old = &before[name];
            let has_failed = present[name] == *old
                || present[name] != *planned
                    && old.as_ref().is_some_and(|old| visit.still_has(name, old));
            (name.clone(), if has_failed { old.clone() } else { planned.clone() })
        };
        let value = ExternalValue::Refs {
            remote: forced.remote.clone(),
            tips: forced.tips.iter().map(left).collect(),
        };
        let state = Box::new(ExternalState::new(value, Content::Unread));
        let mut ledger = self.ledger();
        ledger.journal.add(&Event::ExternalState { path: path.into(), state });
        ledger.leave_external(path, true);
    }

    fn note_advanced(&self, push: &OpenPush, git: &Git) {
        let is_forced = |branch: &str| {
            let mut names = push.forced.iter().flat_map(|(forced, _)| forced.tips.keys());
            names.any(|name| {
                name.strip_prefix("refs/heads/")
                    .is_some_and(|it| branch.ends_with(&format!("/{it}")))
            })
        };
        // A repository that is gone has no commit left to undo.
        for (branch, commit) in tracking_refs(git, &push.repository).unwrap_or_default() {
            if push.tracking_refs.get(&branch) != Some(&commit)
                && !is_forced(&branch)
                && push
                    .tracking_refs
                    .get(&branch)
                    .is_none_or(|old| is_ancestor(git, &push.repository, old, &commit))
                && pushed_to(git, &push.repository, &branch).is_some()
            {
                let path = external_path(&format!("remote branch {branch}"));
                let from = push.tracking_refs.get(&branch).cloned();
                let note = ExternalEdit::Pushed { from, commit };
                self.ledger().note_external(push.step, &path, note);
            }
        }
    }
}
