//! Which records an undo or a redo takes back. They are given in the order in which they were made.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::Scope;
use super::groups::database_files;
use crate::undo::format::{Look, Op, StepId};
use crate::undo::git;
use crate::undo::history::{History, Record, Step};
use crate::undo::tree_map::TreeMap;

pub fn for_undo<'h>(
    history: &'h History,
    scope: Scope,
    paths: &[PathBuf],
) -> anyhow::Result<Vec<&'h Record>> {
    let standing =
        || history.records_of(0).iter().filter(|record| record.is_effective() && !record.is_undone);
    let of_steps = |is_meant: &dyn Fn(StepId) -> bool| {
        standing().filter(|record| is_meant(record.change.step)).collect::<Vec<_>>()
    };
    let last_first = || history.steps.iter().rev().filter(|step| step.has_work_to_undo());
    let chosen = match scope {
        Scope::Last if paths.is_empty() => {
            last_first().next().map_or(Vec::new(), |last| of_steps(&|step| step == last.id))
        }
        Scope::Last => {
            let mut all = BTreeMap::new();
            for path in paths {
                let has_it = |step: &&Step| {
                    let moved_along = |file: &crate::undo::FileChange| {
                        file.to.is_some() && path.starts_with(&file.path)
                    };
                    step.files.iter().any(|file| {
                        !file.is_undone
                            && (file.is_within(std::slice::from_ref(path)) || moved_along(file))
                    })
                };
                let Some(last) = last_first().find(has_it) else { continue };
                let records =
                    concerning(of_steps(&|step| step == last.id), std::slice::from_ref(path));
                all.extend(records.into_iter().map(|record| (record.change.id, record)));
            }
            all.into_values().collect()
        }
        Scope::Step(number) => {
            let id = history.step(number)?.id;
            concerning(of_steps(&|step| step == id), paths)
        }
        Scope::Since(number) => {
            let first = history.step(number)?.id;
            let numbers: BTreeMap<StepId, u32> =
                history.steps.iter().map(|step| (step.id, step.number)).collect();
            concerning(
                of_steps(&|step| numbers.get(&step).map_or(step > first, |&own| own >= number)),
                paths,
            )
        }
        Scope::All => concerning(of_steps(&|_| true), paths),
    };
    Ok(spare_objects(chosen, standing()))
}

pub fn for_redo(history: &History, journal: u32) -> Vec<&Record> {
    let standing = || {
        history
            .records_of(journal)
            .iter()
            .filter(|record| record.is_effective() && !record.is_undone)
    };
    spare_objects(standing().collect(), standing())
}

/// The listed steps that the records belong to, or that they had taken back.
pub fn steps_of<'h>(history: &'h History, chosen: &[&Record]) -> Vec<&'h Step> {
    let reverted: HashSet<_> = chosen.iter().flat_map(|record| &record.change.reverts).collect();
    let originals =
        history.records_of(0).iter().filter(|record| reverted.contains(&record.change.id));
    let ids: HashSet<StepId> =
        chosen.iter().copied().chain(originals).map(|record| record.change.step).collect();
    history.steps.iter().filter(|step| ids.contains(&step.id)).collect()
}

/// Undo removes no object of git's but with its whole repository, and then those of later steps too.
fn spare_objects<'h>(
    mut chosen: Vec<&'h Record>,
    standing: impl Iterator<Item = &'h Record>,
) -> Vec<&'h Record> {
    let is_new_object = |record: &Record| {
        record.change.before.is_none()
            && record.change.op != Op::Witness
            && git::is_object(&record.change.path)
    };
    chosen.retain(|record| !is_new_object(record));
    let is_new_repository = |record: &&&Record| {
        let is_named_so = record.change.path.as_os_str().as_encoded_bytes().ends_with(b".git");
        is_named_so
            && record.change.op == Op::Create
            && record.look_after().is_none_or(Look::is_folder)
    };
    let created: BTreeMap<&Path, _> = chosen
        .iter()
        .rev()
        .filter(is_new_repository)
        .map(|record| (&*record.change.path, record.change.id))
        .collect();
    let goes_along = |record: &&Record| {
        let repository =
            git::repository_of(&record.change.path).and_then(|repository| created.get(repository));
        is_new_object(record) && repository.is_some_and(|&id| id < record.change.id)
    };
    let objects: Vec<&Record> = standing.filter(goes_along).collect();
    // A witness speaks only for a step that changes its repository.
    let changed: HashSet<_> = chosen
        .iter()
        .filter(|record| record.change.op != Op::Witness && git::is_state(&record.change.path))
        .map(|record| record.change.step)
        .collect();
    chosen.retain(|record| {
        record.change.op != Op::Witness
            || record.change.id.0 > 0
            || changed.contains(&record.change.step)
    });
    chosen.extend(objects);
    chosen.sort_by_key(|record| record.change.id);
    chosen
}

/// The records about these paths, and those without which they could not go back.
fn concerning<'h>(mut records: Vec<&'h Record>, paths: &[PathBuf]) -> Vec<&'h Record> {
    if paths.is_empty() {
        return records;
    }
    let mut names = TreeMap::default();
    for path in paths {
        let repository = git::repository_of(path).filter(|_| git::is_state(path));
        database_files(path)
            .iter()
            .map(PathBuf::as_path)
            .chain(repository)
            .for_each(|path| names.insert(path, ()));
    }
    let moves: Vec<(&Path, &Path)> = records
        .iter()
        .filter_map(|record| Some((record.change.from.as_deref()?, &*record.change.path)))
        .collect();
    for &(from, to) in moves.iter().chain(moves.iter().rev()) {
        if names.nearest(from).or(names.nearest(to)).is_some() || names.below(from).next().is_some()
        {
            names.insert(from, ());
            names.insert(to, ());
        }
    }
    records.retain(|record| {
        let is_deleted_folder = record.change.op == Op::Remove
            && record.change.before.as_ref().is_some_and(Look::is_folder);
        names.nearest(&record.change.path).is_some()
            || is_deleted_folder && names.below(&record.change.path).next().is_some()
    });
    records
}
