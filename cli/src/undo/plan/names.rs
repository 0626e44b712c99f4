//! The names that a path has had, as folders above it were moved.

use std::path::{Path, PathBuf};

use crate::undo::model::{Change, Time};
use crate::undo::tree_map::{lies_in, rebase};

/// What a path that a person gave was called for a while.
#[derive(Clone, Debug)]
pub struct Alias {
    pub given: PathBuf,
    pub name: PathBuf,
    from: Time,
    until: Time,
}

impl Alias {
    pub fn covers(&self, change: &Change) -> bool {
        (self.from..=self.until).contains(&change.time)
            && change.paths().any(|path| lies_in(path, &self.name))
    }

    /// What the person would call a path under this name.
    pub fn as_given(&self, path: &Path) -> Option<PathBuf> {
        rebase(path, &self.name, &self.given)
    }
}

/// `moves` are in the order of their times. A move of the path itself gives it no other name: that
/// move is its last change.
pub fn aliases_of(path: &Path, moves: &[Change]) -> Vec<Alias> {
    let own =
        Alias { given: path.to_owned(), name: path.to_owned(), from: Time::MIN, until: Time::MAX };
    let standing =
        || moves.iter().filter(|it| !it.is_undone()).filter_map(|it| Some((it, it.as_move()?)));
    let mut later = vec![own.clone()];
    for (change, moved) in standing() {
        let carried = later.iter().filter(|alias| alias.name != change.path);
        let names: Vec<_> =
            carried.filter_map(|alias| rebase(&alias.name, &change.path, &moved.to)).collect();
        add(&mut later, names, &Alias { from: change.time, ..own.clone() });
    }
    let mut earlier = vec![own.clone()];
    for (change, moved) in standing().rev() {
        let carried = earlier.iter().filter(|alias| alias.name != *moved.to);
        let names: Vec<_> =
            carried.filter_map(|alias| rebase(&alias.name, &moved.to, &change.path)).collect();
        add(&mut earlier, names, &Alias { until: change.time, ..own.clone() });
    }
    later.extend(earlier.into_iter().skip(1));
    later
}

fn add(aliases: &mut Vec<Alias>, names: Vec<PathBuf>, like: &Alias) {
    for name in names {
        if aliases.iter().all(|alias| alias.name != name) {
            aliases.push(Alias { name, ..like.clone() });
        }
    }
}
