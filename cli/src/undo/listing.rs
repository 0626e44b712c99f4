//! Changes as people are shown them: on balance, and with what is not saved.

use std::collections::HashMap;
use std::path::Path;

use super::error::Result;
use super::model::{Change, Class, Content, Edit, ExternalEdit, FileState, Name, StepKind};
use super::net::{FileChange, Kind, net};
use super::store::{Index, Step};
use super::tree_map::rebase;
use crate::base::text::list_some;

/// How many files of each kind a step's title names.
const MOST_NAMED: usize = 3;

/// A step with what it did.
pub struct ListedStep {
    pub step: Step,
    /// Deletions first, then by path.
    pub files: Vec<FileChange>,
}

impl ListedStep {
    /// One that ran an unseen program and shows no change has nothing to undo.
    pub fn is_undone(&self) -> bool {
        self.files.iter().any(|file| file.is_undone)
            && self.files.iter().all(|file| file.is_undone || file.is_note())
    }

    /// Its command. An agent's own file operations have none, and go by what they changed.
    pub fn title(&self) -> String {
        if self.step.kind != StepKind::Agent || self.files.is_empty() {
            return self.step.command.clone();
        }
        let is_telling = |file: &&FileChange| !file.is_folder && file.class == Class::Shown;
        let mut files: Vec<&FileChange> = self.files.iter().filter(is_telling).collect();
        if files.is_empty() {
            files.extend(&self.files);
        }
        let mut phrases = Vec::new();
        for files in files.chunk_by(|one, other| one.kind == other.kind) {
            let verb = match files[0].kind {
                Kind::Changed => "edited",
                Kind::Mode => "set the mode of",
                kind => kind.name(),
            };
            let names = files.iter().filter_map(|file| file.path.file_name());
            let names: Vec<_> = names.map(|name| name.to_string_lossy()).collect();
            phrases.push(format!("{verb} {}", list_some(&names, MOST_NAMED)));
        }
        format!("the agent {}", phrases.join("; "))
    }
}

impl Index {
    pub fn listed(&self, step: Step) -> Result<ListedStep> {
        let files = self.listing(self.changes_of(step.id)?)?;
        Ok(ListedStep { step, files })
    }

    /// What these steps together did to each file. With `standing`, without what has been undone.
    pub fn net_of(&self, steps: &[Step], standing: bool) -> Result<Vec<FileChange>> {
        let mut changes = Vec::new();
        for step in steps {
            changes.extend(self.changes_of(step.id)?);
        }
        changes.sort_by_key(|change| change.time);
        if standing {
            self.keep_standing(&mut changes)?;
        }
        let mut files = Vec::new();
        for file in self.listing(changes)? {
            // The steps may have taken their own edit out again, around somebody else's.
            let is_as_it_was = file.edits.len() > 1
                && self.texts(&file, None)?.is_ok_and(|texts| texts.old == texts.new);
            if !is_as_it_was {
                files.push(file);
            }
        }
        Ok(files)
    }

    /// Drops what has been undone. What was changed under the new name of an undone move gets the
    /// old one, as the undo has taken it along. `changes` are in the order of their times.
    fn keep_standing(&self, changes: &mut Vec<Change>) -> Result<()> {
        let undoing = |change: &Change| change.undone_by?.change;
        let is_undone_move = |it: &&Change| it.as_move().is_some() && undoing(it).is_some();
        let undone: Vec<Change> = changes.iter().filter(is_undone_move).cloned().collect();
        changes.retain(|change| !change.is_undone());
        if undone.is_empty() {
            return Ok(());
        }
        let times: HashMap<_, _> = self.moves()?.iter().map(|it| (it.id, it.time)).collect();
        for away in undone.iter().rev() {
            let back = undoing(away).and_then(|id| times.get(&id));
            let Some((moved, &back)) = away.as_move().zip(back) else { continue };
            let old_name = |path: &Path| rebase(path, &moved.to, &away.path);
            let first = changes.partition_point(|change| change.time <= away.time);
            for change in changes[first..].iter_mut().take_while(|change| change.time < back) {
                if let Some(path) = old_name(&change.path) {
                    change.path = path;
                }
                if let Edit::Move(later) = &mut change.edit
                    && let Some(to) = old_name(&later.to)
                {
                    later.to = Name(to);
                }
            }
        }
        Ok(())
    }

    /// `changes` are in the order of their times.
    pub fn listing(&self, mut changes: Vec<Change>) -> Result<Vec<FileChange>> {
        fill_unread(&mut changes);
        let mut files = net(&changes);
        for file in &mut files {
            file.unsaved = self.cause_of_loss(file)?;
        }
        Ok(files)
    }

    fn cause_of_loss(&self, file: &FileChange) -> Result<Option<String>> {
        if let Some(edit) = &file.external {
            return match &**edit {
                ExternalEdit::Unsaved { cause } => Ok(Some(cause.clone())),
                ExternalEdit::Changed { before, .. } if before.bytes != Content::Unread => {
                    Ok(self.availability(&before.bytes)?.err())
                }
                _ => Ok(None),
            };
        }
        let needed = match &file.refs {
            Some(refs) => {
                let index = refs.before.index.iter().map(|index| &index.content);
                index.chain([&refs.objects]).filter(|it| **it != Content::Unread).collect()
            }
            None if file.kind == Kind::Mode => Vec::new(),
            None => Vec::from_iter(file.before().filter(|it| it.is_file()).map(|it| &it.content)),
        };
        for content in needed {
            let is_only_cut_back = file
                .edits
                .first()
                .is_some_and(|edit| edit.is_append() && matches!(content, Content::Summed(_)));
            match self.availability(content)? {
                // What was only added to can be cut back to its sum.
                Err(cause) if cause == super::store::ONLY_SUMMED && is_only_cut_back => {}
                Err(cause) => return Ok(Some(cause)),
                Ok(_) => {}
            }
        }
        Ok(None)
    }
}

/// A file that one change did not read is often known from another that found it with the same stamp.
pub fn fill_unread(changes: &mut [Change]) {
    fn states(change: &mut Change) -> impl Iterator<Item = &mut FileState> {
        let (before, after) = match &mut change.edit {
            Edit::File(edit) => (edit.before.as_mut(), edit.after.as_mut()),
            _ => (None, None),
        };
        before.into_iter().chain(after).filter(|state| state.is_file() && state.database.is_none())
    }
    let mut known: HashMap<_, Option<Content>> = HashMap::new();
    for state in changes.iter_mut().flat_map(states).filter(|it| it.content == Content::Unread) {
        known.insert(state.stamp(), None);
    }
    if known.is_empty() {
        return;
    }
    for state in changes.iter_mut().flat_map(states).filter(|it| it.content.key().is_some()) {
        if let Some(content) = known.get_mut(&state.stamp()) {
            content.get_or_insert_with(|| state.content.clone());
        }
    }
    for state in changes.iter_mut().flat_map(states).filter(|it| it.content == Content::Unread) {
        state.content = known.get(&state.stamp()).cloned().flatten().unwrap_or_default();
    }
}
