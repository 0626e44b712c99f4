//! What an approval of one finding extends to.

use std::path::Path;

use crate::finding::{Finding, Stake, Verdict};
use crate::glob;
use crate::pack::builtin::lists;
use crate::value::SHOWN_HOLE;

impl Finding {
    /// Whether `later` is the same damage, seen again further down the process tree.
    ///
    /// The text `find src -exec rm {} +` and the `rm` that it starts raise different rules, and
    /// `rm -r *` has its glob expanded. So all deletes count as one rule, and a target covers what
    /// it matches and what lies inside it.
    pub fn covers(&self, later: &Finding) -> bool {
        let both = |group: &str| self.rule.starts_with(group) && later.rule.starts_with(group);
        // A command that stops a server was approved for the signal that it sends to it.
        if later.rule == "kill.bystander" && lists::STOPPING_RULES.contains(&self.rule.as_str()) {
            return true;
        }
        let same_damage = self.rule == later.rule || both("delete.");
        if !same_damage || later.verdict == Verdict::Block {
            return false;
        }
        if later.targets.is_empty() {
            return self.targets.is_empty();
        }
        let mut own: Vec<&str> = self.targets.iter().map(String::as_str).collect();
        own.sort_unstable();
        later.targets.iter().all(|target| {
            own.binary_search(&target.as_str()).is_ok()
                || own.iter().any(|approved| reaches(approved, target))
        })
    }

    /// Whether an answer that outlasts its command holds for `later` too. Many databases have a
    /// table of one name, and a name that was not known when it was shown stands for no other.
    pub fn extends_to(&self, later: &Finding) -> bool {
        let has_its_names = || later.targets.iter().all(|target| self.targets.contains(target));
        self.covers(later) && self.place == later.place && (self.place.is_none() || has_its_names())
    }

    /// Whether one of its targets is or holds the path.
    pub fn reaches(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        let paths = || self.targets.iter().filter(|target| target.starts_with('/'));
        paths().any(|target| *target == path) || paths().any(|target| reaches(target, &path))
    }

    /// Whether all that it would damage lies in `workspace`.
    pub fn is_within(&self, workspace: &Path) -> bool {
        let inside = |target: &String| Path::new(target).starts_with(workspace);
        let local_work = |stake: &Stake| match stake {
            Stake::Uncommitted { dir, .. } | Stake::Untracked { dir, .. } => {
                dir.starts_with(workspace)
            }
            Stake::Tree(_) | Stake::Commits { .. } | Stake::Push { .. } => false,
        };
        !self.targets.is_empty() && self.targets.iter().all(inside)
            || !self.stakes.is_empty() && self.stakes.iter().all(local_work)
    }
}

fn reaches(approved: &str, target: &str) -> bool {
    let pattern = approved.replace(SHOWN_HOLE, "*");
    if !approved.starts_with('/') {
        return glob::matches(&pattern, target);
    }
    let mut names = target.split('/');
    pattern.trim_end_matches('/').split('/').all(|wanted| {
        names.next().is_some_and(|name| name == wanted || glob::matches(wanted, name))
    })
}
