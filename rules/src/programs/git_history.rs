//! The commits that dropping a stash, or deleting or moving a branch, would lose.

use super::git::Repository;
use crate::eval::{Call, Damage};

impl Repository<'_, '_> {
    pub(super) fn stash(&self, all: bool, named: &[&str]) -> Option<Damage> {
        let list = self.ask(&["stash", "list", "--format=%H"]);
        let name = if all { "refs/stash" } else { named.first().copied().unwrap_or("stash@{0}") };
        let is_kept = match list.as_deref() {
            None => false,
            Some("") => self.eval.setting.live,
            Some(list) if all => list.lines().all(|stash| self.is_applied(stash)),
            Some(_) if name.parse::<u32>().is_ok() => self.is_applied(&format!("stash@{{{name}}}")),
            Some(_) => self.is_applied(name),
        };
        let revisions: &[&str] =
            if all { &["--walk-reflogs", name] } else { &["--max-count=1", name] };
        (!is_kept).then(|| Damage {
            targets: vec![name.to_owned()],
            stakes: vec![self.commits(revisions)],
        })
    }

    /// The branches with commits that no other branch or tag, nor `kept`, holds.
    pub(super) fn branches(&self, names: &[&str], kept: Option<&str>) -> Option<Damage> {
        let excluded: Vec<String> = names.iter().map(|name| format!("--exclude={name}")).collect();
        let mut damage = Damage::default();
        for name in names.iter().filter(|name| !self.waits(&[name])) {
            let tip = format!("refs/heads/{name}");
            let mut dropped = vec![tip.as_str(), "--not", kept.unwrap_or("HEAD")];
            dropped.extend(excluded.iter().take(64).map(String::as_str).chain([
                "--branches",
                "--remotes",
                "--tags",
            ]));
            // A branch that git does not know is lost only where it counts as existing.
            let is_missing = || match self.eval.git(&self.folder, &["branch", "--list", name]) {
                Some(list) => list.is_empty() && (self.eval.setting.live || kept.is_some()),
                None => kept.is_some(),
            };
            // Git refuses to delete the current branch, so such text is meant for another state.
            let is_current = || {
                let current = self.ask(&["branch", "--show-current"]);
                current.is_some_and(|current| current.trim() == *name)
            };
            let has_own_commits = self.has_commits(&dropped).unwrap_or_else(|| !is_missing());
            if has_own_commits && !self.is_squashed(&tip, &dropped[2..])
                || !self.eval.setting.live && kept.is_none() && is_current()
            {
                damage.targets.push((*name).to_owned());
                damage.stakes.push(self.commits(&dropped));
            }
        }
        (!damage.targets.is_empty()).then_some(damage)
    }

    /// `branch -f`, `branch -M`, `checkout -B` and `switch -C` move a branch that may exist.
    pub(super) fn branch_reset(&self, call: &Call<'_>, operands: &[&str]) -> Option<Damage> {
        let named = call.args.value("-B").or(call.args.value("--force-create"));
        let (name, start) = match (named, operands) {
            (Some(name), _) => (name, operands.first().copied()),
            (None, [name, start, ..]) if call.args.operands[0] == "update-ref" => {
                (name.strip_prefix("refs/heads/")?, Some(*start))
            }
            (None, [old, new]) if call.args.has_any(&["-M", "-m", "-C", "-c"]) => {
                (*new, Some(*old))
            }
            (None, [name, rest @ ..]) => (*name, rest.first().copied()),
            (None, []) => return None,
        };
        self.branches(&[name], Some(start.unwrap_or("HEAD")))
    }
}
