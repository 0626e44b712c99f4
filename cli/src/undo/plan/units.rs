//! What belongs together goes back together, or not at all.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use hermes_shim_rules::files::names;

use super::retrace::Absorbed;
use super::select::Selection;
use super::{Action, Obstacle, Work};
use crate::undo::disk::{holders, walk};
use crate::undo::git::layout;
use crate::undo::model::{Change, ChangeId, FileState, Time, Unit, UnitKind};
use crate::undo::tree_map::{TreeMap, rebase};

/// A file's time lags the clock by up to a tick.
pub const TICK: Time = 20_000;

/// Leaves out each unit of which an action leaves a part alone.
pub fn exclude_broken(
    selection: &Selection,
    actions: &[Action],
    excluded: &mut HashMap<ChangeId, Obstacle>,
) {
    let mut broken: HashMap<&Unit, Obstacle> = HashMap::new();
    for action in actions {
        let (Work::Leave(obstacle), Some(unit)) = (&action.work, &action.unit) else { continue };
        let cause = match action.path.strip_prefix(&*unit.root) {
            Ok(inner) if !inner.as_os_str().is_empty() => {
                format!("{}: {}", inner.display(), obstacle.cause)
            }
            _ => obstacle.cause.clone(),
        };
        let first = broken.entry(unit).or_insert(Obstacle { cause, ..obstacle.clone() });
        first.yields_to_force &= obstacle.yields_to_force;
    }
    for change in selection.all_selected() {
        if let Some(obstacle) = change.unit.as_ref().and_then(|unit| broken.get(unit)) {
            excluded.entry(change.id).or_insert_with(|| obstacle.clone());
        }
    }
}

/// Jujutsu keeps its commits in the repository beside its store, under refs that an undo would
/// take away. So while such a store is left alone, that repository is too.
pub fn exclude_repositories_behind_stores(
    selection: &Selection,
    excluded: &mut HashMap<ChangeId, Obstacle>,
) {
    let mut needed: HashMap<PathBuf, Obstacle> = HashMap::new();
    for change in selection.all_selected() {
        let Some((unit, obstacle)) = change.unit.as_ref().zip(excluded.get(&change.id)) else {
            continue;
        };
        let name = unit.root.file_name().unwrap_or_default().to_string_lossy();
        if unit.kind == UnitKind::Store && names::is_backed_by_git(&name) {
            let cause = format!("it goes back only together with {name}");
            let obstacle = Obstacle { cause, ..obstacle.clone() };
            needed.entry(unit.root.with_file_name(".git")).or_insert(obstacle);
        }
    }
    for change in selection.all_selected() {
        if let Some(obstacle) = change.unit.as_ref().and_then(|unit| needed.get(&*unit.root)) {
            excluded.entry(change.id).or_insert_with(|| obstacle.clone());
        }
    }
}

/// A file may look as it did before only because another branch is checked out. So while its
/// repository is left alone, it does not count as taken back.
pub fn unmark_beside_left_repositories(actions: &mut Vec<Action>) {
    let left = actions.iter().filter(|action| matches!(action.work, Work::Leave(_)));
    let units = left.filter_map(|action| action.unit.as_ref());
    let repositories = units.filter(|unit| unit.kind == UnitKind::Repository);
    let work_trees: HashSet<PathBuf> =
        repositories.filter_map(|unit| unit.root.parent().map(Path::to_owned)).collect();
    actions.retain(|action| {
        !matches!(action.work, Work::Nothing)
            || !work_trees.iter().any(|work_tree| action.path.starts_with(work_tree))
    });
}

/// Another program's store goes back only if nothing in it has changed since, and nothing uses it.
pub fn stores_in_the_way(selection: &Selection) -> HashMap<ChangeId, Obstacle> {
    let mut verdicts: HashMap<&Unit, Option<Obstacle>> = HashMap::new();
    let mut excluded = HashMap::new();
    for change in selection.all_selected() {
        let Some(unit) = change.unit.as_ref().filter(|unit| unit.kind == UnitKind::Store) else {
            continue;
        };
        let verdict = verdicts.entry(unit).or_insert_with(|| {
            let users = holders::of_folder(&unit.root);
            let cause = match foreign_file(selection, change, &unit.root, &unit.root, |_| true) {
                _ if !users.is_empty() => {
                    format!("{} is using it; end that first", holders::in_words(&users))
                }
                Some(name) => format!("it goes back only whole, and {name} has been changed since"),
                None => return None,
            };
            Some(Obstacle::lasting(cause))
        });
        excluded.extend(verdict.clone().map(|obstacle| (change.id, obstacle)));
    }
    excluded
}

/// A file in a unit's folder that has been written since `first`, and not by the steps that go back.
/// The folder was at `recorded` then, and is at `folder` on the disk.
pub fn foreign_file(
    selection: &Selection,
    first: &Change,
    recorded: &Path,
    folder: &Path,
    matters: impl Fn(&Path) -> bool,
) -> Option<String> {
    let mut periods = Vec::new();
    let mut root = recorded.to_owned();
    for change in selection.history.iter().filter(|it| it.time >= first.time) {
        let recorded = root.clone();
        if let Some(moved) = change.as_move() {
            root = rebase(&root, &change.path, &moved.to).unwrap_or(root);
        }
        let Ok(inner) = change.path.strip_prefix(&recorded) else { continue };
        let step = &selection.steps[&change.step];
        if !selection.is_selected(change) && !change.is_undone() && !step.kind.is_reversal() {
            let name = if inner.file_name().is_some() { inner } else { &recorded };
            return Some(name.display().to_string());
        }
        periods.push(step.began - TICK..=step.ended);
    }
    periods.dedup();
    let mut found = None;
    // A folder that is not there has no such file.
    let _ = walk(folder, |path, state: &FileState| {
        // Mercurial dates a file a second ahead when it writes it twice in one.
        let written = state.mtime.min(state.ctime) / 1000;
        let inner = path.strip_prefix(folder).unwrap_or(path);
        if !state.is_folder()
            && written > first.time
            && matters(inner)
            && !periods.iter().any(|it| it.contains(&written))
        {
            found.get_or_insert(inner.display().to_string());
        }
        found.is_none()
    });
    found
}

/// A repository that the steps made goes whole, with the objects that no change lists. If they have
/// deleted it again, nothing of it has to come back.
pub fn inside_new_repositories(selection: &Selection) -> Absorbed {
    let units = selection.all_selected().filter_map(|change| change.unit.as_ref());
    let roots: HashSet<&Path> =
        units.filter(|unit| unit.kind == UnitKind::Repository).map(|unit| &*unit.root).collect();
    let is_repository =
        |path: &Path| roots.contains(layout::shared_folder(path)) || layout::is_repository_at(path);
    let mut absorbed = Absorbed::new();
    let mut latest: TreeMap<ChangeId> = TreeMap::default();
    // Those that a move has left or entered, each with how many of its changes came before that.
    let mut crossed: HashMap<ChangeId, usize> = HashMap::new();
    for change in selection.all_selected() {
        let edit = change.as_file();
        let makes_folder = edit.is_some_and(|it| {
            it.after.as_ref().is_some_and(FileState::is_folder)
                && !it.before.as_ref().is_some_and(FileState::is_folder)
        });
        let owner = latest.nearest(&change.path).map(|(root, id)| (root.to_owned(), *id));
        if let Some((root, id)) = owner {
            let ends_it = change.path == root && edit.is_some_and(|it| it.after.is_none());
            let leaves_it = change.paths().any(|path| path == root) && change.as_move().is_some()
                || !change.paths().all(|path| path.starts_with(&root));
            if ends_it {
                latest.remove(&root);
            }
            if let Some(&earlier) = crossed.get(&id).filter(|_| ends_it) {
                // It comes back file by file as far as that move, which needs it, and then goes whole.
                absorbed.entry(id).or_default().truncate(earlier);
            } else if !leaves_it {
                absorbed.entry(id).or_default().push(change.id);
                continue;
            }
        } else if makes_folder && is_repository(&change.path) {
            latest.insert(&change.path, change.id);
            absorbed.insert(change.id, Vec::new());
        }
        if let Some(moved) = change.as_move() {
            for (_, id) in change.paths().filter_map(|path| latest.nearest(path)) {
                crossed.entry(*id).or_insert(absorbed[id].len());
            }
            latest.rename(&change.path, &moved.to, moved.swaps);
        }
    }
    absorbed
}
