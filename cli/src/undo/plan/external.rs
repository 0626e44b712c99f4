//! Taking back what a step did to a database or a remote, only if that is still as the step left it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::retrace::{Attempt, Retracing, Stop};
use super::{Action, Expected, Obstacle, Work};
use crate::undo::Error;
use crate::undo::external::{Client, Git, Tips, Trouble};
use crate::undo::model::{Change, Edit, ExternalEdit, ExternalState, ExternalValue};

/// How long one look at a database or a remote may take.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub struct ExternalWork {
    pub wanted: ExternalState,
    /// What must be there when its turn comes.
    pub expected: ExternalValue,
    /// The folder whose `.env` has the password.
    pub project: PathBuf,
}

/// Each database and remote as the actions so far would leave it.
#[derive(Default)]
pub struct Externals {
    values: HashMap<PathBuf, ExternalValue>,
    /// The action that loads each database.
    loads: HashMap<PathBuf, usize>,
}

impl From<Trouble> for Obstacle {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Changed => Self::lasting("it has changed just now; try again"),
            other => Self::lasting(other.to_string()),
        }
    }
}

impl ExternalWork {
    pub fn phrases(&self) -> Vec<String> {
        self.expected.changes_to(&self.wanted.value)
    }
}

impl Retracing<'_> {
    pub fn take_back_external(
        &mut self,
        change: &Change,
        edit: &ExternalEdit,
    ) -> Result<(), Error> {
        match self.plan_external(change, edit) {
            Ok(()) => {}
            Err(Stop::Fault(error)) => return Err(error),
            Err(Stop::Leave(obstacle)) => {
                let action =
                    Action::of(change, &change.path, Expected::Earlier, Work::Leave(obstacle));
                self.push(Action { reverts: vec![change.id], ..action });
            }
        }
        Ok(())
    }

    fn plan_external(&mut self, change: &Change, edit: &ExternalEdit) -> Attempt {
        let ExternalEdit::Changed { before, after } = edit else { return Ok(()) };
        if !self.selection.reaches_outside {
            return Err(Obstacle::lasting(
                "it is not a file, so it goes back only with --external",
            )
            .into());
        }
        let before: &ExternalState = before;
        let path = &change.path;
        let present = self.present_value(path, &before.value)?;
        if present.is_like(&before.value) {
            match self.externals.loads.get(path) {
                Some(&load) => self.actions[load].reverts.push(change.id),
                None => {
                    let action = Action::of(change, path, Expected::Earlier, Work::Nothing);
                    self.push(Action { reverts: vec![change.id], ..action });
                }
            }
            return Ok(());
        }
        let after = after.clone().map(|after| self.with_own_pushes(change, after, &present));
        if let Some(cause) =
            later_work(&before.value, after.as_ref(), &present).filter(|_| !self.force)
        {
            return Err(Obstacle::conflict(cause).into());
        }
        if before.bytes != Default::default()
            && let Err(cause) = self.index.verify(&before.bytes)?
        {
            return Err(Obstacle::lasting(format!("it is not saved: {cause}")).into());
        }
        let mut reverts = self.wiped_at(path);
        reverts.push(change.id);
        self.note_value(path, before.value.clone());
        // A database is loaded once, with the oldest of its states.
        if let Some(&load) = self.externals.loads.get(path)
            && let Work::External(work) = &mut self.actions[load].work
        {
            work.wanted = before.clone();
            self.actions[load].reverts.extend(reverts);
            return Ok(());
        }
        let project = self.selection.place.clone();
        let work = Work::External(Box::new(ExternalWork {
            wanted: before.clone(),
            expected: present,
            project,
        }));
        let at = self.push(Action { reverts, ..Action::of(change, path, Expected::Earlier, work) });
        if matches!(before.value, ExternalValue::Database { .. }) {
            self.externals.loads.insert(path.clone(), at);
        }
        Ok(())
    }

    /// The refs as the steps that go back have left them: their ordinary pushes may have built on a
    /// forced one. A commit of anybody else's breaks that chain.
    fn with_own_pushes(
        &self,
        forced: &Change,
        mut left: ExternalValue,
        present: &ExternalValue,
    ) -> ExternalValue {
        let (ExternalValue::Refs { tips, .. }, ExternalValue::Refs { tips: present, .. }) =
            (&mut left, present)
        else {
            return left;
        };
        let is_own = |later: &&Change| {
            later.time > forced.time && self.selection.asked_for.contains(&later.step)
        };
        for (name, tip) in tips {
            for later in self.selection.history.iter().filter(is_own) {
                if let Edit::External(edit) = &later.edit
                    && let ExternalEdit::Pushed { from, commit } = &**edit
                    && from == tip
                    && present.get(name) != Some(tip)
                {
                    *tip = Some(commit.clone());
                }
            }
        }
        left
    }

    /// What the database is, or the refs that `like` has.
    fn present_value(
        &mut self,
        path: &Path,
        like: &ExternalValue,
    ) -> Result<ExternalValue, Obstacle> {
        let deadline = Instant::now() + PATIENCE;
        let scratch = &self.index.store().scratch_folder()?;
        match (like, self.externals.values.get(path)) {
            (ExternalValue::Database { .. }, Some(known)) => Ok(known.clone()),
            (ExternalValue::Database { database, .. }, None) => {
                let (client, probe) = Client::reach(database, &self.selection.place, deadline)?;
                let file = tempfile::tempfile_in(scratch)?;
                let contents =
                    probe.map(|probe| client.dump(&probe, &file, deadline)).transpose()?;
                Ok(ExternalValue::Database { database: database.clone(), contents })
            }
            (ExternalValue::Refs { remote, tips: names }, known) => {
                let mut tips = remote.visit(&Git::until(deadline)?, scratch)?.tips(names);
                if let Some(ExternalValue::Refs { tips: planned, .. }) = known {
                    let shared = planned.iter().filter(|(name, _)| names.contains_key(*name));
                    tips.extend(shared.map(|(name, tip)| (name.clone(), tip.clone())));
                }
                Ok(ExternalValue::Refs { remote: remote.clone(), tips })
            }
        }
    }

    fn note_value(&mut self, path: &Path, value: ExternalValue) {
        match (self.externals.values.get_mut(path), value) {
            (Some(ExternalValue::Refs { tips: known, .. }), ExternalValue::Refs { tips, .. }) => {
                known.extend(tips)
            }
            (_, value) => drop(self.externals.values.insert(path.to_owned(), value)),
        }
    }
}

/// What somebody has done since the step, which taking it back would undo too.
fn later_work(
    before: &ExternalValue,
    after: Option<&ExternalValue>,
    present: &ExternalValue,
) -> Option<String> {
    let Some(after) = after else {
        return Some(
            "it could not be read after the step, so what has changed may be somebody else's"
                .into(),
        );
    };
    if let (
        ExternalValue::Refs { tips: old, .. },
        ExternalValue::Refs { tips: left, .. },
        ExternalValue::Refs { tips, .. },
    ) = (before, after, present)
    {
        let is_among = |name: &String, known: &Tips| known.get(name) == tips.get(name);
        let moved = tips.keys().find(|name| !is_among(name, old) && !is_among(name, left))?;
        return Some(format!("somebody has pushed to {moved} since"));
    }
    (!after.is_like(present))
        .then(|| format!("it has changed since ({})", after.changes_to(present).join("; ")))
}
