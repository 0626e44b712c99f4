//! Counting what a command would destroy, for the prompt.
//!
//! Two threads count, one walking folders and one asking git, so that neither starves the other.
//! They add to a shared tally as they go. The caller takes what is there when time is up, and so
//! returns on time even if a thread hangs on a dead file system.

mod examples;
mod git;
mod tally;
mod walk;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use hermes_shim_rules::Stake;

use crate::protocol::approval::Damage;
use git::Git;
use tally::Tally;
use walk::is_work_tree;

/// Files are named as seen from `cwd`.
pub fn measure(stakes: &[Stake], cwd: &Path, limit: Duration) -> Damage {
    if stakes.is_empty() {
        return Damage::default();
    }
    let job = Arc::new(Job::new(stakes, limit));
    let (done, finished) = mpsc::channel();
    let parts: [fn(&Job); 2] = [Job::walk, Job::ask_git];
    for part in parts {
        let job = Arc::clone(&job);
        let done = done.clone();
        // A thread that cannot start never reports, which leaves the counts partial.
        let _ = std::thread::Builder::new().name("damage".into()).spawn(move || {
            part(&job);
            // Nobody listens once the time is up.
            let _ = done.send(());
        });
    }
    drop(done);
    if !parts.iter().all(|_| finished.recv_timeout(job.tally.time_left()).is_ok()) {
        job.tally.mark_partial();
    }
    let mut damage = job.tally.damage();
    damage.summary.extend(job.tally.examples.in_words(cwd));
    let all = job.trees.len() as u64;
    let reached = job.tally.counts.trees.get();
    if reached < all {
        damage.summary.push(format!("not counted in time: {} of {all} targets", all - reached));
    }
    damage
}

struct Job {
    /// None lies inside another.
    trees: Vec<PathBuf>,
    others: Vec<Stake>,
    tally: Tally,
}

impl Job {
    fn new(stakes: &[Stake], limit: Duration) -> Self {
        let mut trees = Vec::new();
        let mut others = Vec::new();
        for stake in stakes {
            match stake {
                Stake::Tree(path) => trees.push(path.clone()),
                other if !others.contains(other) => others.push(other.clone()),
                _ => {}
            }
        }
        trees.sort();
        trees.dedup_by(|inner, outer| inner.starts_with(outer));
        Self { trees, others, tally: Tally::until(Instant::now() + limit) }
    }

    fn walk(&self) {
        for tree in &self.trees {
            walk::count(tree, &self.tally);
        }
    }

    fn ask_git(&self) {
        let git = |dir| Git { dir, tally: &self.tally };
        for stake in &self.others {
            match stake {
                Stake::Tree(_) | Stake::Push { .. } => {}
                Stake::Uncommitted { dir, pathspecs } => git(dir).count_uncommitted(pathspecs),
                Stake::Untracked { dir, pathspecs, ignored } => {
                    git(dir).count_untracked(pathspecs, *ignored);
                }
                Stake::Commits { dir, revisions } => git(dir).count_commits(revisions),
            }
        }
        // The walk looks after the repositories that lie inside a tree.
        let mut by_repository: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
        for tree in self.trees.iter().take_while(|_| !self.tally.is_late()) {
            if let Some(root) = tree.ancestors().skip(1).find(|dir| is_work_tree(dir))
                && !is_work_tree(tree)
                && let Ok(inside) = tree.strip_prefix(root)
            {
                by_repository.entry(root).or_default().push(inside);
            }
        }
        for (root, paths) in by_repository {
            git(root).count_unsaved_in(&paths);
        }
    }
}

#[cfg(test)]
mod tests;
