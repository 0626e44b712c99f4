//! Whether a search would find anything at all, by a look at the files.

use super::{Filter, basename, join};
use crate::eval::Eval;
use crate::world::FileKind;
use crate::{glob, value};

/// With more entries than this, a search counts as finding something.
const LONGEST_SEARCH: usize = 200_000;
const MINUTE: u64 = 60;
const DAY: u64 = 24 * 60 * MINUTE;

/// A test of `find` that the judge can apply. It passes all that find's own would, and a little more.
#[derive(Clone, Debug)]
pub(crate) enum FileTest {
    Kind(FileKind),
    Name(String),
    /// In seconds.
    AgeAtLeast(u64),
    AgeAtMost(u64),
    /// In bytes.
    SizeAtLeast(u64),
    SizeAtMost(u64),
    Empty,
}

impl FileTest {
    /// The tests for one of find's options and its value. With none, every file may pass.
    pub fn of(option: &str, argument: &str) -> Vec<Self> {
        match (option, argument) {
            ("-type", "f") => vec![Self::Kind(FileKind::File)],
            ("-type", "d") => vec![Self::Kind(FileKind::Folder)],
            ("-type", "l") => vec![Self::Kind(FileKind::Link)],
            ("-mtime", _) => range(argument, DAY, Self::AgeAtLeast, Self::AgeAtMost),
            ("-mmin", _) => range(argument, MINUTE, Self::AgeAtLeast, Self::AgeAtMost),
            ("-size", _) => {
                let units = [('c', 1), ('k', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)];
                let with_unit = |(letter, unit)| Some((argument.strip_suffix(letter)?, unit));
                let (count, unit) =
                    units.into_iter().find_map(with_unit).unwrap_or((argument, 512));
                range(count, unit, Self::SizeAtLeast, Self::SizeAtMost)
            }
            _ => Vec::new(),
        }
    }
}

/// Reads `+N`, `-N` or `N`. Find rounds in several ways, so each bound is one unit wider.
fn range(
    argument: &str,
    unit: u64,
    at_least: fn(u64) -> FileTest,
    at_most: fn(u64) -> FileTest,
) -> Vec<FileTest> {
    let Ok(count) = argument.trim_start_matches(['+', '-']).parse::<u64>() else {
        return Vec::new();
    };
    let lower = at_least(count.saturating_sub(1).saturating_mul(unit));
    let upper = at_most(count.saturating_add(1).saturating_mul(unit));
    match argument.as_bytes()[0] {
        b'+' => vec![lower],
        b'-' => vec![upper],
        _ => vec![lower, upper],
    }
}

impl Eval<'_> {
    /// Whether it is certain that nothing under `root` passes the filter.
    pub(super) fn finds_nothing(&self, root: &str, filter: &Filter) -> bool {
        // Without a sensor, nobody looks again after an earlier command has put files there.
        let may_change = self.wrote_files || self.git_changed || !self.destinations.is_empty();
        if filter.reaches_further || may_change && !self.setting.live {
            return false;
        }
        let is_named = |patterns: &[String], path: &str| {
            patterns.iter().any(|pattern| glob::matches_folded(pattern, basename(path)))
        };
        let is_wanted =
            |path: &str| filter.names.as_ref().is_none_or(|names| is_named(names, path));
        // `-path` also selects by the name of a folder above the root.
        let root_is_wanted = is_wanted(root) || root.split('/').any(is_wanted);
        let mut pending = vec![(root.to_owned(), 0, root_is_wanted)];
        for _ in 0..LONGEST_SEARCH {
            let Some((path, depth, has_name)) = pending.pop() else { return true };
            let Some(kind) = self.kind_of(&path) else { return false };
            if has_name && filter.tests.iter().all(|test| self.may_pass(test, &path, kind)) {
                return false;
            }
            if kind == FileKind::Folder && filter.max_depth.is_none_or(|most| depth < most) {
                let Some(names) = self.names_in(&path) else { return false };
                for name in names {
                    pending.push((join(&path, &name), depth + 1, has_name || is_wanted(&name)));
                }
            }
        }
        false
    }

    fn may_pass(&self, test: &FileTest, path: &str, kind: FileKind) -> bool {
        let measures = || self.world.measure(&value::to_path(path));
        match *test {
            FileTest::Kind(wanted) => kind == wanted,
            FileTest::Name(ref pattern) => glob::matches_folded(pattern, basename(path)),
            FileTest::AgeAtLeast(least) => measures().is_none_or(|it| it.age.as_secs() >= least),
            FileTest::AgeAtMost(most) => measures().is_none_or(|it| it.age.as_secs() <= most),
            FileTest::SizeAtLeast(least) => measures().is_none_or(|it| it.size >= least),
            FileTest::SizeAtMost(most) => measures().is_none_or(|it| it.size <= most),
            FileTest::Empty if kind == FileKind::Folder => {
                self.names_in(path).is_none_or(|names| names.is_empty())
            }
            FileTest::Empty => measures().is_none_or(|it| it.size == 0),
        }
    }
}
