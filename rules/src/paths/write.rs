//! Judges writes to files and devices.

use super::git_folder::work_tree_of;
use super::{components, is_listed, is_regenerable_name, join};
use crate::eval::{Damage, Eval};
use crate::files::Verb;
use crate::finding::Stake;
use crate::pack::builtin::{self, lists};
use crate::pack::schema::Logic;
use crate::value::{self, STAR};

impl Eval<'_> {
    /// Judges a write through any link at the path, as `>` and `cp` make it.
    pub fn write(&mut self, file: &str) {
        self.change(file, true);
    }

    /// Judges a change to a path. With `follow`, to the file that a link there leads to as well.
    pub fn change(&mut self, file: &str, follow: bool) {
        if matches!(file, "" | "-" | "/dev/null" | "/dev/stdout" | "/dev/stderr" | "/dev/tty") {
            return;
        }
        self.wrote_files = true;
        let named = match self.selection_in(file).filter(|_| file.starts_with(value::is_hole)) {
            Some(found) => found.roots.iter().map(|root| join(root, &STAR.to_string())).collect(),
            None => {
                let Some(file) = self.on_host(file) else { return };
                let pattern = self.resolve(&file, false);
                let mut paths = self.matches_of(&pattern);
                if value::has_wildcard(&pattern) {
                    paths.insert(0, pattern);
                }
                paths
            }
        };
        for path in named {
            let real = if follow { self.resolve(&path, true) } else { path.clone() };
            let paths = if real == path { vec![&path] } else { vec![&path, &real] };
            let rule = if self.is_block_device(&real) {
                Some("disk.write")
            } else if paths.iter().any(|path| self.touches_guard(path, false)) {
                Some("guard.files")
            } else {
                paths.iter().find_map(|path| self.protection_of(path, false))
            };
            if let Some(rule) = rule.map(str::to_owned) {
                let exists = self.kind_of(&real) == Some(crate::world::FileKind::File);
                let stakes =
                    exists.then(|| Stake::Tree(value::to_path(&real))).into_iter().collect();
                self.report_outside(&rule, Damage { targets: vec![path.clone()], stakes });
                if !value::is_exact(&path) {
                    return;
                }
            }
        }
    }

    /// Judges what a running program does to one path, whose folders may be links.
    pub fn operate_on(&mut self, verb: Verb, named: &str) {
        if verb == Verb::Empty {
            return self.replace(named, None);
        }
        let real = self.resolve(named, verb == Verb::Write);
        // Clearing a temp folder or a cache takes the guard's files there along, and does no harm.
        let is_stored = |path: &str| self.in_hermes_home(path) || verb == Verb::Write;
        let is_guards =
            |path: &str| self.touches_guard(path, verb == Verb::Move) && is_stored(path);
        let is_kernels = !real.starts_with("/dev/shm/")
            && ["/proc", "/sys", "/dev"].iter().any(|top| super::below(&real, top).is_some());
        let rule = match verb {
            _ if is_guards(named) || is_guards(&real) => Some("guard.files"),
            Verb::Adjust => None,
            _ if is_kernels => None,
            _ => {
                [named, &real].iter().find_map(|path| self.protection_of(path, verb != Verb::Write))
            }
        };
        if rule == Some("protected.git") && verb == Verb::Remove && self.may_clear_away(&real) {
            return;
        }
        if let Some(rule) = rule.map(str::to_owned) {
            let stakes = self.kind_of(&real).map(|_| Stake::Tree(value::to_path(&real)));
            let damage =
                Damage { targets: vec![named.to_owned()], stakes: stakes.into_iter().collect() };
            self.report_outside(&rule, damage);
        }
    }

    /// Whether the running program may delete a repository's file. A refusal would come when the
    /// folder around it is half gone, and the file is saved.
    fn may_clear_away(&self, path: &str) -> bool {
        // All that `rm` deletes was weighed as it started.
        let is_weighed = builtin::program(self.typed_program())
            .is_some_and(|it| it.entries.iter().any(|entry| entry.logic == Some(Logic::Remove)));
        let is_fetched = |name: &str| {
            is_regenerable_name(name)
                || is_listed(lists::IGNORED_OUTPUTS, name)
                || is_listed(lists::PROJECT_TEMP, name)
        };
        let inner = work_tree_of(path).and_then(|root| self.in_workspace(root));
        is_weighed || inner.is_some_and(|inner| components(inner).any(is_fetched))
    }

    /// The rule that protects a path, unless the path is in a repository that is itself scratch.
    pub fn protection_of(&self, path: &str, removing: bool) -> Option<&str> {
        let rule = self.protecting_rule(path)?;
        let repository = work_tree_of(path).filter(|_| rule == "protected.git");
        let is_scratch = |root: &str| {
            self.is_temporary(root)
                || self.is_fresh(&join(root, ".git")) && self.kind_of(root).is_some()
                || removing && self.is_fresh(path)
        };
        (!repository.is_some_and(is_scratch)).then_some(rule)
    }

    /// Judges formatting or wiping. An image file is an ordinary file.
    pub fn format(&mut self, device: &str) {
        let Some(device) = self.on_host(device) else { return };
        let path = self.resolve(&device, true);
        let is_unknown =
            path.chars().all(value::is_hole) || path.starts_with("/dev/") && value::has_hole(&path);
        if self.is_block_device(&path) {
            self.report_outside("disk.format", Damage::named([path]));
        } else if is_unknown && !self.setting.sensed {
            self.report_outside("disk.unresolved", Damage::named([path]));
        } else {
            self.write(&device);
            self.replace(&device, None);
        }
    }
}
