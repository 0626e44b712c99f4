//! Judges deletes, whichever program makes them.

use std::collections::{BTreeMap, HashSet};

use super::output::is_regenerable_name;
use super::{Filter, Selection, basename, is_listed, join, parent};
use crate::eval::{Damage, Eval};
use crate::finding::Stake;
use crate::pack::builtin::lists;
use crate::value::{self, OUTPUT, STAR};
use crate::world::FileKind;

/// Deleting this many files that git cannot restore asks.
pub(crate) const MANY_FILES: usize = 5;

/// How a program deletes.
#[derive(Clone, Copy)]
pub(crate) struct Removal {
    pub recursive: bool,
    /// The rule for which even one ordinary file is too much.
    pub rule: Option<&'static str>,
}

impl Removal {
    pub const FILES: Self = Self { recursive: false, rule: None };
    pub const RECURSIVE: Self = Self { recursive: true, rule: None };
}

/// What one command would destroy, by rule.
#[derive(Default)]
pub(super) struct Losses {
    by_rule: BTreeMap<String, Damage>,
    /// Ordinary files, each with the target that names it.
    files: Vec<(String, String)>,
    has_many_operands: bool,
}

impl Losses {
    pub fn add(&mut self, rule: &str, target: &str, path: &str) {
        let damage = self.by_rule.entry(rule.to_owned()).or_default();
        if damage.targets.last().is_none_or(|last| last != target) {
            damage.targets.push(target.to_owned());
        }
        if value::is_exact(path) {
            damage.stakes.push(Stake::Tree(value::to_path(path)));
        }
    }
}

impl Eval<'_> {
    pub fn remove(&mut self, operands: &[&str], how: Removal) {
        let mut losses = Losses { has_many_operands: operands.len() > 1, ..Losses::default() };
        for operand in operands.iter().filter(|operand| !operand.is_empty()) {
            if let Some(selection) = self.selection_in(operand) {
                self.weigh_selection(&selection, operand, how, &mut losses);
            } else if let Some(operand) = self.on_host(operand) {
                self.weigh_operand(&operand, how, &mut losses);
            }
        }
        if how.recursive
            && let Some(all) = self.emptied_vital_folder(operands)
        {
            losses.add("hardline.delete", &all, &all);
        }
        self.count_files(&mut losses);
        self.report_losses(losses);
    }

    /// An exec shows `~/*` only as the names that it matched.
    fn emptied_vital_folder(&self, operands: &[&str]) -> Option<String> {
        if !self.setting.live || self.setting.container.is_some() || operands.len() < MANY_FILES {
            return None;
        }
        let first = self.resolve(operands[0], false);
        let folder = parent(&first);
        let all = Some(join(folder, &STAR.to_string())).filter(|all| self.is_vital(all))?;
        let named: HashSet<String> =
            operands.iter().map(|path| self.resolve(path, false)).collect();
        let mut names = self.names_in(folder)?;
        names.retain(|name| !name.starts_with('.'));
        let is_named = |name: &String| named.contains(&join(folder, name));
        (names.len() >= MANY_FILES && names.iter().all(is_named)).then_some(all)
    }

    pub(super) fn report_losses(&mut self, losses: Losses) {
        for (rule, damage) in losses.by_rule {
            self.report_outside(&rule, damage);
        }
    }

    fn weigh_operand(&self, operand: &str, how: Removal, losses: &mut Losses) {
        let target = self.resolve(operand, false);
        if how.recursive && self.is_vital(&target) {
            return losses.add("hardline.delete", &target, &target);
        }
        // `src/**/*.rs` is a search. A shell's exec will show what it makes of it.
        if let Some((root, name)) = target.split_once(&format!("/{STAR}{STAR}/"))
            && !self.setting.sensed
            && !how.recursive
            && !name.contains('/')
            && name.chars().count() > 1
        {
            let filter = Filter::named(vec![value::to_glob(name)]);
            let found = Selection {
                roots: vec![if root.is_empty() { "/" } else { root }.to_owned()],
                filter,
            };
            return self.weigh_selection(&found, "", how, losses);
        }
        // What a program lists may be any number of files.
        let is_list = operand.starts_with(OUTPUT) && operand.chars().all(value::is_hole);
        let how = Removal { rule: how.rule.or(is_list.then_some("delete.bulk")), ..how };
        let is_glob = value::has_wildcard(&target);
        let is_folder = |path: &String| self.kind_of(path) == Some(FileKind::Folder);
        let names_files = is_listed(lists::PLAIN_FILES, basename(&target))
            && !self.matches_of(&target).iter().any(is_folder);
        let how = Removal { recursive: how.recursive && !names_files, ..how };
        let is_anywhere = target.starts_with(value::is_hole)
            && !is_regenerable_name(&value::unglobbed(basename(&target)));
        let outside = is_glob
            && !self.names_one_file(&target)
            && (is_anywhere || target.starts_with('/') && self.in_workspace(&target).is_none());
        // `**/*` is every file of a tree.
        let of_glob = match how.recursive || is_glob && value::unglobbed(&target).ends_with("/**/*")
        {
            true => is_glob.then_some("delete.recursive"),
            false => outside.then_some("delete.glob"),
        };
        let how = Removal { rule: how.rule.or(of_glob), ..how };
        let mut paths = self.matches_of(&target);
        if !self.setting.live && (paths.is_empty() || outside) {
            paths.push(target.clone());
        }
        for path in paths {
            let path =
                if is_glob && operand.ends_with('/') { self.resolve(&path, true) } else { path };
            self.weigh(&path, &target, how, losses);
        }
    }

    /// Whether a pattern such as `index.db*` stands for one file with its side files.
    fn names_one_file(&self, pattern: &str) -> bool {
        let Some(file) = pattern.strip_suffix(STAR).filter(|file| value::is_exact(file)) else {
            return false;
        };
        let belongs = |path: &String| path == file || main_file(path) == Some(file);
        (is_listed(lists::DATABASES, basename(file)) || self.kind_of(file) == Some(FileKind::File))
            && self.matches_of(pattern).iter().all(belongs)
    }

    /// Sorts one resolved path into the losses. `target` is how the command names it.
    pub(super) fn weigh(&self, path: &str, target: &str, how: Removal, losses: &mut Losses) {
        let kind = self.kind_of(path);
        if kind.is_none() && self.setting.live && value::is_exact(path) {
            return;
        }
        if how.recursive && path != target && self.is_vital(path) {
            return losses.add("hardline.delete", path, path);
        }
        let may_be_folder = match kind {
            // What the text itself wrote is a file.
            None => !self.files.contains_key(path) || self.destinations.contains(path),
            Some(kind) => kind == FileKind::Folder,
        };
        let is_tree = how.recursive && may_be_folder;
        if kind == Some(FileKind::Folder) && !is_tree {
            return;
        }
        if self.touches_guard(path, is_tree) {
            // Clearing a temp folder would cut the session off, but is not aimed at it.
            let in_passing =
                (losses.has_many_operands || path != target) && self.is_temporary(path);
            return losses.add(
                if in_passing { "delete.recursive" } else { "guard.files" },
                path,
                path,
            );
        }
        if let Some(rule) = self.protection_of(path, true) {
            return losses.add(rule, target, path);
        }
        if path.starts_with("/dev/") && !path.starts_with("/dev/shm/") && !self.is_temporary(path) {
            return losses.add("protected.system", target, path);
        }
        if !is_tree && how.rule != Some("delete.shred") && self.is_irreplaceable(path) {
            return losses.add("delete.precious", path, path);
        }
        let rule = match how.rule {
            Some(rule) => rule,
            None if is_tree => "delete.recursive",
            None if is_regenerable_name(basename(path)) && self.in_workspace(path).is_some() => {
                return;
            }
            None => return losses.files.push((path.to_owned(), target.to_owned())),
        };
        if self.is_scratch(path) {
            return;
        }
        if !value::has_hole(path) {
            losses.add(rule, target, path);
        } else if !self.setting.sensed && !self.lineage().recipe {
            losses.add("delete.unresolved", target, path);
        }
    }

    fn count_files(&self, losses: &mut Losses) {
        let mut files = std::mem::take(&mut losses.files);
        if files.is_empty() {
            return;
        }
        let in_bulk = self.is_run_in_bulk() && !self.setting.spelled_out;
        if !in_bulk && files.len() < MANY_FILES || self.lineage().recipe {
            return;
        }
        files.retain(|(path, _)| {
            !(self.is_scratch(path) || value::has_hole(path) && (self.setting.sensed || !in_bulk))
        });
        if !in_bulk {
            let all: HashSet<String> = files.iter().map(|(path, _)| path.clone()).collect();
            let is_side_file = |path: &str| main_file(path).is_some_and(|main| all.contains(main));
            files.retain(|(path, _)| !is_side_file(path) && !self.is_restorable(path));
        }
        if in_bulk || files.len() >= MANY_FILES {
            let rule = if in_bulk { "delete.bulk" } else { "delete.many" };
            for (path, target) in &files {
                losses.add(rule, target, path);
            }
        }
    }
}

/// The file that this one would be a side file of, such as `x.db` for `x.db-wal`.
fn main_file(path: &str) -> Option<&str> {
    lists::SIDE_FILES.iter().find_map(|ending| path.strip_suffix(ending))
}
