//! The files that `find` and its kin select, and what deleting them would lose.

use super::output::is_regenerable_name;
use super::remove::{Losses, Removal};
use super::{FileTest, basename, is_listed, join};
use crate::eval::{Eval, Origin};
use crate::glob;
use crate::pack::builtin::lists;
use crate::value::{self, STAR};
use crate::world::FileKind;

/// A search is followed through this many entries. Past them, it is judged by its terms alone.
const LONGEST_WALK: usize = 50_000;

#[derive(Clone, Debug)]
pub(crate) struct Selection {
    /// Absolute and resolved.
    pub roots: Vec<String>,
    pub filter: Filter,
}

/// What is known of all that a search selects. It may select less, never more.
#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    /// Each has a name, or lies in a folder with a name, that matches one of these globs.
    pub names: Option<Vec<String>>,
    /// It leaves out some of the files under its roots.
    pub narrowed: bool,
    pub only_folders: bool,
    pub only_empty: bool,
    /// Nothing inside a folder of such a name.
    pub skipped: Vec<String>,
    pub max_depth: Option<usize>,
    /// Each passes all of these.
    pub tests: Vec<FileTest>,
    /// It may select what a walk of its roots does not show, as through symbolic links.
    pub reaches_further: bool,
}

impl Filter {
    pub fn named(patterns: Vec<String>) -> Self {
        let selects_all = patterns.iter().any(|pattern| pattern == "*");
        Self {
            narrowed: !selects_all,
            names: (!selects_all).then_some(patterns),
            ..Self::default()
        }
    }

    pub fn narrowed() -> Self {
        Self { narrowed: true, ..Self::default() }
    }

    pub fn and(mut self, other: Self) -> Self {
        self.skipped.extend(other.skipped.iter().cloned());
        self.skipped.truncate(32);
        self.tests.extend(other.tests.iter().cloned());
        self.tests.truncate(32);
        Self {
            names: if other.is_regenerable() || self.names.is_none() {
                other.names
            } else {
                self.names
            },
            narrowed: self.narrowed || other.narrowed,
            only_folders: self.only_folders || other.only_folders,
            only_empty: self.only_empty || other.only_empty,
            skipped: self.skipped,
            max_depth: self.max_depth.or(other.max_depth),
            tests: self.tests,
            reaches_further: self.reaches_further || other.reaches_further,
        }
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            names: self
                .names
                .zip(other.names)
                .map(|(a, b)| [a, b].concat())
                .filter(|all| all.len() <= 256),
            narrowed: self.narrowed && other.narrowed,
            only_folders: self.only_folders && other.only_folders,
            only_empty: self.only_empty && other.only_empty,
            skipped: Vec::new(),
            max_depth: self.max_depth.max(other.max_depth),
            tests: Vec::new(),
            reaches_further: self.reaches_further || other.reaches_further,
        }
    }

    fn is_regenerable(&self) -> bool {
        self.names.as_ref().is_some_and(|names| names.iter().all(|name| is_regenerable_name(name)))
    }
}

impl Eval<'_> {
    /// A hole for what a search finds.
    pub fn select(&mut self, roots: &[&str], follow: bool, filter: Filter) -> String {
        let on_host = roots.iter().filter_map(|root| self.on_host(root));
        let roots = on_host.map(|root| self.resolve(&root, follow)).collect();
        self.hole(Origin::Found(Selection { roots, filter }.into()))
    }

    /// The selection that a value starts with.
    pub fn selection_in(&self, text: &str) -> Option<std::rc::Rc<Selection>> {
        self.origins_in(text).find_map(|origin| match origin {
            Origin::Found(selection) => Some(selection.clone()),
            _ => None,
        })
    }

    /// The same text after a filter has dropped some of its lines.
    pub fn narrow(&mut self, text: String, by: Filter) -> String {
        let Some(selection) = self.selection_in(&text) else { return text };
        let filter = selection.filter.clone().and(by);
        let narrowed =
            self.hole(Origin::Found(Selection { roots: selection.roots.clone(), filter }.into()));
        let mark = text.chars().find(|&mark| matches!(self.origin(mark), Some(Origin::Found(_))));
        mark.map_or(text.clone(), |mark| text.replacen(mark, &narrowed, 1))
    }

    pub(super) fn weigh_selection(
        &self,
        selection: &Selection,
        operand: &str,
        how: Removal,
        losses: &mut Losses,
    ) {
        let mut filter = selection.filter.clone();
        let rule = how.rule.unwrap_or("delete.bulk");
        if filter.only_folders && (filter.only_empty || !how.recursive) {
            return;
        }
        // `{}/node_modules` selects by that name, and `{}.bak` selects something else.
        if operand.chars().nth(1).is_some() {
            let name = Some(basename(operand)).filter(|name| !value::has_hole(name));
            filter.names = name.map(|name| vec![value::to_glob(name)]);
            filter.narrowed = true;
            filter.tests.clear();
            // Such a path may exist although the search finds nothing.
            filter.reaches_further = true;
        }
        filter.narrowed |= filter.max_depth.is_some() && !how.recursive;
        for pattern in &selection.roots {
            let mut roots = self.matches_of(pattern);
            if roots.is_empty() && !self.setting.live || self.is_vital(pattern) {
                roots = vec![pattern.clone()];
            }
            for root in &roots {
                self.weigh_root(
                    root,
                    &filter,
                    Removal { recursive: how.recursive, rule: Some(rule) },
                    losses,
                );
            }
        }
    }

    fn weigh_root(&self, root: &str, filter: &Filter, how: Removal, losses: &mut Losses) {
        let everything = join(root, STAR.encode_utf8(&mut [0; 4]));
        if !filter.narrowed && self.is_vital(&everything) {
            return losses.add("hardline.delete", root, root);
        }
        if self.is_temporary(root) || self.is_temporary(&everything) {
            return;
        }
        let tree = Removal { recursive: true, ..how };
        let Some(names) = &filter.names else {
            if self.finds_nothing(root, filter) {
                return;
            }
            // A search that may spare the guard's files is not refused outright for holding them.
            if filter.narrowed && self.touches_guard(root, true) && !self.touches_guard(root, false)
            {
                return losses.add(how.rule.unwrap_or("delete.bulk"), root, root);
            }
            return self.weigh(root, root, tree, losses);
        };
        let in_workspace = self.in_workspace(root).is_some();
        let are_leftovers =
            !how.recursive && names.iter().all(|name| is_listed(lists::LEFTOVERS, name));
        if (filter.is_regenerable() || are_leftovers)
            && in_workspace
            && !self.tracks_name(root, names)
        {
            return;
        }
        if self.finds_nothing(root, filter) {
            return;
        }
        let may_walk = self.setting.live || filter.is_regenerable() && in_workspace;
        match may_walk.then(|| self.walk(root, filter, names)).flatten() {
            Some(found) => {
                for path in &found {
                    self.weigh(path, root, tree, losses);
                }
            }
            None if value::has_hole(root) => self.weigh(root, root, tree, losses),
            None if in_workspace && self.is_scratch(root) => {}
            None => losses.add(how.rule.unwrap_or("delete.bulk"), root, &everything),
        }
    }

    /// The outermost paths under `root` that have one of the names.
    fn walk(&self, root: &str, filter: &Filter, names: &[String]) -> Option<Vec<String>> {
        if !value::is_exact(root) {
            return None;
        }
        let is_named = |patterns: &[String], path: &str| {
            patterns.iter().any(|pattern| glob::matches_folded(pattern, basename(path)))
        };
        let mut found = Vec::new();
        let mut pending = vec![(root.to_owned(), 0)];
        for _ in 0..LONGEST_WALK {
            let Some((path, depth)) = pending.pop() else { return Some(found) };
            if is_named(names, &path) {
                found.push(path);
            } else if filter.max_depth.is_none_or(|most| depth < most)
                && !is_named(&filter.skipped, &path)
                && self.kind_of(&path) == Some(FileKind::Folder)
            {
                pending.extend(
                    self.names_in(&path)?.iter().map(|name| (join(&path, name), depth + 1)),
                );
            }
        }
        None
    }
}
