//! From what a person asks for to the changes that are to be taken back.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::names::{Alias, aliases_of};
use super::{Request, Scope};
use crate::undo::error::{Error, Result};
use crate::undo::listing::fill_unread;
use crate::undo::model::{
    Change, ChangeId, Class, Content, Edit, ExternalEdit, ExternalValue, FileEdit, StepKind, Time,
    external_title,
};
use crate::undo::store::{Index, Session, Step};
use crate::undo::tree_map::{TreeMap, lies_in};

#[derive(Default)]
pub struct Selection {
    pub place: PathBuf,
    /// Databases and remotes go back too.
    pub reaches_outside: bool,
    /// The steps that are asked for, also those with nothing to take back.
    pub asked_for: HashSet<i64>,
    pub session: Option<Session>,
    /// Every change from the oldest selected one on, whoever made it, in the order of their times.
    pub history: Vec<Change>,
    /// The steps of `history`.
    pub steps: HashMap<i64, Step>,
    /// Where in `history` each selected change is.
    positions: HashMap<ChangeId, usize>,
    pub aliases: Vec<Alias>,
    /// The steps that a person is told of.
    pub reported: Vec<Step>,
    pub passed: Vec<i64>,
    pub undo: Option<i64>,
    /// What was asked for and is not on record.
    pub gaps: Vec<String>,
    pub notes: Vec<String>,
}

/// The content that taking a change back needs from the store.
pub fn needed_content(change: &Change) -> Option<&Content> {
    match &change.edit {
        Edit::File(edit) => edit.before.as_ref().filter(|it| it.is_file()).map(|it| &it.content),
        Edit::Repository(edit) => edit.before.index.as_ref().map(|index| &index.content),
        Edit::Move(_) | Edit::External(_) => None,
    }
}

fn is_note(change: &Change) -> bool {
    matches!(&change.edit, Edit::External(edit) if edit.is_note())
}

/// A database or a remote of which the state before the step is on record.
fn is_saved_outside(change: &Change) -> bool {
    matches!(&change.edit, Edit::External(edit) if matches!(**edit, ExternalEdit::Changed { .. }))
}

impl Selection {
    pub fn new(index: &Index, request: &Request) -> Result<Self> {
        let place = index.place_of(&request.cwd, request.workspace.as_deref())?;
        let needs_session =
            matches!(request.scope, Scope::Step(_) | Scope::SinceStep(_) | Scope::Session);
        let session = match &request.session {
            Some(id) => Some(index.session(id)?),
            None if needs_session => index.latest_session(&place)?,
            None => None,
        };
        let mut selection =
            Self { place, session, reaches_outside: request.external, ..Self::default() };
        if !request.paths.is_empty() {
            let moves = index.moves()?;
            selection.aliases =
                request.paths.iter().flat_map(|path| aliases_of(path, &moves)).collect();
        }
        let mut chosen = Vec::new();
        let mut steps = Vec::new();
        for (step, aliases) in selection.steps_asked_for(index, request)? {
            selection.asked_for.insert(step.id);
            let changes = index.changes_of(step.id)?;
            let picked = selection.pick(request, &step, &changes, &aliases);
            let has_gaps = request.paths.is_empty() && !step.gaps.is_empty() && !step.is_passed;
            if has_gaps && step.kind != StepKind::Background {
                selection.note_gaps(&step, request);
            }
            if !picked.is_empty() || has_gaps && step.kind != StepKind::Background {
                steps.push(step);
            }
            chosen.extend(picked.into_iter().map(|change| (change.id, change.time)));
        }
        if let Some(oldest) = chosen.iter().map(|(_, time)| *time).min() {
            selection.load_history(
                index,
                oldest,
                chosen.into_iter().map(|(id, _)| id).collect(),
            )?;
        }
        selection.describe(index, request, steps)?;
        selection.note_unknown_paths(index, request)?;
        if let Scope::SinceTime(time) = request.scope {
            selection.note_reversals_since(index, time)?;
        }
        Ok(selection)
    }

    pub fn is_selected(&self, change: &Change) -> bool {
        self.positions.contains_key(&change.id)
    }

    pub fn selected(&self, id: ChangeId) -> Option<&Change> {
        self.positions.get(&id).map(|&position| &self.history[position])
    }

    pub fn all_selected(&self) -> impl DoubleEndedIterator<Item = &Change> {
        self.history.iter().filter(|change| self.is_selected(change))
    }

    /// Whether an undo or a redo made it.
    pub fn is_reversal(&self, change: &Change) -> bool {
        self.steps.get(&change.step).is_some_and(|step| step.kind.is_reversal())
    }

    /// Each with the names that its changes must have. With no name, all count.
    fn steps_asked_for(
        &mut self,
        index: &Index,
        request: &Request,
    ) -> Result<Vec<(Step, Vec<Alias>)>> {
        let session_id = self.session.as_ref().map(|session| session.id);
        let steps = match (request.scope, &self.session) {
            (Scope::Latest, _) if !request.paths.is_empty() => {
                return self.latest_of_each_path(index, request);
            }
            (Scope::Latest, _) => Vec::from_iter(self.latest_step(index, session_id)?),
            (Scope::Redo, _) => {
                let undo = index.undo_to_redo(&self.place, session_id)?;
                if request.by_session && undo.as_ref().is_some_and(|undo| !undo.by_session) {
                    return Err(Error::PersonsUndo);
                }
                self.undo = undo.as_ref().map(|undo| undo.id);
                Vec::from_iter(undo)
            }
            (Scope::SinceTime(time), None) => index.steps_since(&self.place, time)?,
            (Scope::SinceTime(time), Some(session)) => {
                index.steps_of(session.id)?.into_iter().filter(|step| step.time >= time).collect()
            }
            (_, None) => Vec::new(),
            (Scope::Step(number), Some(session)) => vec![index.step(session, number)?],
            (Scope::SinceStep(number), Some(session)) => {
                index.step(session, number)?;
                index
                    .steps_of(session.id)?
                    .into_iter()
                    .filter(|step| step.number >= number)
                    .collect()
            }
            (Scope::Session, Some(session)) => index.steps_of(session.id)?,
        };
        Ok(steps.into_iter().map(|step| (step, self.aliases.clone())).collect())
    }

    /// With `--external`, a step also counts if its database could not be read afterwards. One in the
    /// background is only named, as what a pool has written cannot be told from a person's own rows.
    fn latest_step(&mut self, index: &Index, session: Option<i64>) -> Result<Option<Step>> {
        let mut latest = index.step_to_undo(&self.place, session)?;
        let mut passed_over = None;
        for change in index.changes_at(ExternalValue::root())? {
            if change.is_undone() || !is_saved_outside(&change) {
                continue;
            }
            let step = index.step_by_id(change.step)?;
            let is_in_reach = match session {
                Some(session) => step.session == session,
                None => index.session_by_id(step.session)?.header.place().0 == self.place,
            };
            let is_later = latest.as_ref().is_none_or(|latest| latest.time < step.time);
            if !is_in_reach || !is_later || step.kind.is_reversal() {
                continue;
            }
            if self.reaches_outside && step.kind != StepKind::Background {
                latest = Some(step);
                passed_over = None;
            } else {
                passed_over = Some((step, change));
            }
        }
        let Some((step, change)) = passed_over else { return Ok(latest) };
        self.notes.push(format!(
            "{} stays as it is; `undo --step {} --external` takes it back to before that step",
            external_title(&change.path).unwrap_or_default(),
            step.number
        ));
        Ok(latest)
    }

    /// All changes at or below a path, under any of its names.
    fn recorded_at(&self, index: &Index, path: &Path) -> Result<Vec<Change>> {
        let moves = index.moves()?;
        let mut found = Vec::new();
        for alias in self.aliases.iter().filter(|alias| alias.given == path) {
            let candidates =
                index.changes_at(&alias.name)?.into_iter().chain(moves.iter().cloned());
            found.extend(candidates.filter(|change| alias.covers(change)));
        }
        Ok(found)
    }

    fn latest_of_each_path(
        &self,
        index: &Index,
        request: &Request,
    ) -> Result<Vec<(Step, Vec<Alias>)>> {
        let mut by_step: BTreeMap<i64, (Step, Vec<Alias>)> = BTreeMap::new();
        let mut is_on_record = false;
        let mut steps: HashMap<i64, Step> = HashMap::new();
        for path in &request.paths {
            let mut latest: Option<((bool, i64), i64)> = None;
            for change in self.recorded_at(index, path)? {
                if let Entry::Vacant(place) = steps.entry(change.step) {
                    place.insert(index.step_by_id(change.step)?);
                }
                let step = &steps[&change.step];
                let is_in_reach = match &self.session {
                    Some(session) => step.session == session.id,
                    // An agent reaches only its own workspace.
                    None => {
                        !request.by_session
                            || index.session_by_id(step.session)?.header.place().0 == self.place
                    }
                };
                if !is_in_reach || step.kind.is_reversal() {
                    continue;
                }
                is_on_record = true;
                // A folder's last change is not a heartbeat in it.
                let is_shown =
                    step.is_shown && change.class == Class::Shown || change.path == *path;
                let rank = ((is_shown, step.time), step.id);
                if !change.is_undone() && latest.is_none_or(|latest| latest < rank) {
                    latest = Some(rank);
                }
            }
            if let Some((_, id)) = latest {
                let (_, aliases) =
                    by_step.entry(id).or_insert_with(|| (steps[&id].clone(), Vec::new()));
                aliases.extend(self.aliases.iter().filter(|alias| alias.given == *path).cloned());
            }
        }
        match request.paths.first() {
            Some(path) if !is_on_record => Err(Error::UnknownPath(path.clone())),
            _ => Ok(by_step.into_values().collect()),
        }
    }

    fn pick<'c>(
        &self,
        request: &Request,
        step: &Step,
        changes: &'c [Change],
        aliases: &[Alias],
    ) -> Vec<&'c Change> {
        let standing = || changes.iter().filter(|change| !change.is_undone());
        if !aliases.is_empty() {
            return with_all_that_belongs(
                changes,
                standing().filter(|it| aliases.iter().any(|alias| alias.covers(it))),
            );
        }
        let is_named = matches!(request.scope, Scope::Step(_) | Scope::Redo);
        let is_wanted = |change: &&Change| match change.class {
            _ if request.external && is_saved_outside(change) => {
                is_named || step.kind != StepKind::Background
            }
            _ if is_note(change) => false,
            _ if step.kind == StepKind::Background => is_named,
            Class::Own => is_named && !step.is_shown,
            _ => true,
        };
        standing().filter(is_wanted).collect()
    }

    fn note_gaps(&mut self, step: &Step, request: &Request) {
        for gap in &step.gaps {
            self.gaps.push(format!(
                "step {} may have changed more than is on record: {gap}",
                step.number
            ));
        }
        if request.scope != Scope::Latest {
            self.passed.push(step.id);
        }
    }

    /// A path that is neither on the disk nor on record is mistyped, or was lost unsaved.
    fn note_unknown_paths(&mut self, index: &Index, request: &Request) -> Result<()> {
        for path in request.paths.iter().filter(|path| path.symlink_metadata().is_err()) {
            if self.recorded_at(index, path)?.is_empty() {
                self.gaps.push(Error::UnknownPath(path.clone()).to_string());
            }
        }
        Ok(())
    }

    /// Only steps go back. So a file is not as it was at that time if an undo or a redo has since
    /// reached past it, unless one of each has.
    fn note_reversals_since(&mut self, index: &Index, time: Time) -> Result<()> {
        let mut undone = BTreeSet::new();
        let mut redone = BTreeSet::new();
        for change in index.changes_reversed_across(&self.place, time)? {
            if self.aliases.is_empty() || self.aliases.iter().any(|alias| alias.covers(&change)) {
                let is_of_undo = index.step_by_id(change.step)?.kind.is_reversal();
                let paths = if is_of_undo { &mut redone } else { &mut undone };
                paths.extend(change.paths().map(Path::to_owned));
            }
        }
        for (paths, others, done, cure) in
            [(&undone, &redone, "an undo", "redo"), (&redone, &undone, "a redo", "undo PATH")]
        {
            if let Some(path) = paths.difference(others).next() {
                self.gaps.push(format!(
                    "what {done} has done since to earlier steps stays, as in {}; `hermes-shim {cure}` takes that back",
                    external_title(path).unwrap_or_else(|| path.display().to_string())
                ));
            }
        }
        Ok(())
    }

    fn load_history(
        &mut self,
        index: &Index,
        oldest: i64,
        mut chosen: HashSet<ChangeId>,
    ) -> Result<()> {
        self.history = index.changes_since(oldest)?;
        fill_unread(&mut self.history);
        let mut touched = TreeMap::default();
        let mut shared = HashSet::new();
        for change in &self.history {
            if let Entry::Vacant(place) = self.steps.entry(change.step) {
                place.insert(index.step_by_id(change.step)?);
            }
        }
        let has_background = self.steps.values().any(|step| step.kind == StepKind::Background);
        for (position, change) in self.history.iter().enumerate() {
            // What a command has left running goes on where the command began.
            let step = &self.steps[&change.step];
            let follows_on = step.kind == StepKind::Background
                && self.undo.is_none()
                && !change.is_undone()
                && touched
                    .nearest(&change.path)
                    .is_some_and(|(_, session)| *session == step.session);
            // A half-written file must first be as the undo that was cut off found it.
            let is_shared = change.as_file().is_some_and(FileEdit::is_shared);
            let is_cut_off = step.kind.is_reversal()
                && is_shared
                && !change.is_undone()
                && shared.contains(&change.path)
                && !index.has_taken_back(change.id)?;
            if chosen.remove(&change.id) || follows_on || is_cut_off {
                shared.extend(is_shared.then_some(&change.path));
                self.positions.insert(change.id, position);
                let is_whole = change
                    .as_file()
                    .is_some_and(|edit| edit.before.as_ref().is_none_or(|it| !it.is_folder()));
                if has_background && is_whole {
                    touched.insert(&change.path, step.session);
                }
            }
        }
        Ok(())
    }

    fn describe(&mut self, index: &Index, request: &Request, mut steps: Vec<Step>) -> Result<()> {
        if let Some(undo) = self.undo {
            steps = index.steps_undone_by(undo)?;
            self.session = Some(index.session_by_id(index.step_by_id(undo)?.session)?);
        }
        steps.sort_by_key(|step| step.time);
        if let Some(latest) = steps.last().filter(|_| self.undo.is_none()) {
            self.session = Some(index.session_by_id(latest.session)?);
        } else if self.session.is_none() {
            self.session = index.latest_session(&self.place)?;
        }
        let is_range =
            matches!(request.scope, Scope::Session | Scope::SinceStep(_) | Scope::SinceTime(_));
        let stays = |change: &&Change| {
            let step = &self.steps[&change.step];
            let is_folded = step.kind == StepKind::Background && change.class == Class::Shown;
            is_folded
                && !change.is_undone()
                && !self.is_selected(change)
                && steps.iter().any(|it| it.session == step.session)
        };
        if let Some(change) =
            self.history.iter().find(stays).filter(|_| is_range && request.paths.is_empty())
        {
            self.notes.push(format!(
                "what programs in the background have changed stays, such as {}; name a path to take that back",
                change.path.display()
            ));
        }
        self.reported = steps;
        Ok(())
    }
}

/// Adds the step's changes without which these make no sense: the rest of their units, the other
/// ends of their moves, and the folders that were deleted with them.
fn with_all_that_belongs<'c>(
    all: &'c [Change],
    named: impl Iterator<Item = &'c Change>,
) -> Vec<&'c Change> {
    let mut picked: HashSet<ChangeId> = named.map(|change| change.id).collect();
    let moves: Vec<&Change> = all.iter().filter(|change| change.as_move().is_some()).collect();
    loop {
        let chosen = || all.iter().filter(|change| picked.contains(&change.id));
        let units: HashSet<_> = chosen().filter_map(|change| change.unit.as_ref()).collect();
        let above: HashSet<&Path> =
            chosen().flat_map(|change| change.path.ancestors().skip(1)).collect();
        let moved: Vec<&&Change> =
            moves.iter().filter(|change| picked.contains(&change.id)).collect();
        let belongs = |change: &&Change| {
            let is_deletion = change.as_file().is_some_and(|edit| edit.after.is_none());
            let is_other_end = |moved: &&&Change| {
                moved.as_move().is_some_and(|it| change.paths().any(|path| lies_in(path, &it.to)))
            };
            change.unit.as_ref().is_some_and(|unit| units.contains(unit))
                || is_deletion
                    && above.contains(&*change.path)
                    && moves
                        .iter()
                        .all(|it| it.as_move().is_none_or(|it| !lies_in(&change.path, &it.to)))
                || moved.iter().any(is_other_end)
        };
        let more = all.iter().filter(|change| !change.is_undone() && !picked.contains(&change.id));
        let more: Vec<ChangeId> = more.filter(belongs).map(|change| change.id).collect();
        if more.is_empty() {
            return all.iter().filter(|change| picked.contains(&change.id)).collect();
        }
        picked.extend(more);
    }
}
