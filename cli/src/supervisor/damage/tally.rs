//! The counts so far, and how they are put into words.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use super::examples::Examples;
use crate::base::text::size;
use crate::protocol::approval::Damage;

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Counts {
    /// The trees that would go, as far as the walk has reached them.
    pub trees: Counter,
    /// In those trees.
    pub files: Counter,
    pub bytes: Counter,
    pub changed_in_trees: Counter,
    pub untracked_in_trees: Counter,
    /// Of the repositories in those trees.
    pub unpushed: Counter,
    /// What git commands would discard.
    pub changed: Counter,
    pub untracked: Counter,
    pub untracked_bytes: Counter,
    pub commits: Counter,
}

pub struct Tally {
    pub counts: Counts,
    pub examples: Examples,
    deadline: Instant,
    partial: AtomicBool,
}

impl Tally {
    pub fn until(deadline: Instant) -> Self {
        Self {
            counts: Counts::default(),
            examples: Examples::default(),
            deadline,
            partial: AtomicBool::new(false),
        }
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Whether to stop counting. Asked only with work left, so a yes makes the counts partial.
    pub fn is_late(&self) -> bool {
        let is_late = self.time_left().is_zero();
        if is_late {
            self.mark_partial();
        }
        is_late
    }

    pub fn mark_partial(&self) {
        self.partial.store(true, Relaxed);
    }

    pub fn damage(&self) -> Damage {
        let counts = &self.counts;
        let partial = self.partial.load(Relaxed);
        let changed = counts.changed_in_trees.get();
        let untracked = counts.untracked_in_trees.get();
        // Git may be ahead of the walk.
        let files = counts.files.get().max(changed + untracked);
        let mut summary = Vec::new();
        let mut say = |count: u64, noun: &str, rest: &str| {
            if count > 0 {
                let at_least = if partial { "at least " } else { "" };
                let plural = if count == 1 { "" } else { "s" };
                summary.push(format!("{at_least}{count} {noun}{plural}{rest}"));
            }
        };
        let unsaved = match (changed, untracked) {
            (0, 0) => String::new(),
            (_, 0) => format!(": {changed} with uncommitted changes"),
            (0, _) => format!(": {untracked} untracked"),
            _ => format!(": {changed} with uncommitted changes, {untracked} untracked"),
        };
        say(files, "file", &format!(" ({}){unsaved}", size(counts.bytes.get())));
        say(counts.unpushed.get(), "commit", " that no remote has");
        say(counts.changed.get(), "file", " with uncommitted changes");
        let untracked_size = format!(" ({})", size(counts.untracked_bytes.get()));
        say(counts.untracked.get(), "untracked file", &untracked_size);
        say(counts.commits.get(), "commit", "");
        Damage {
            files: files + counts.changed.get() + counts.untracked.get(),
            bytes: counts.bytes.get().saturating_add(counts.untracked_bytes.get()),
            uncommitted: changed + counts.changed.get(),
            untracked: untracked + counts.untracked.get(),
            commits: counts.commits.get() + counts.unpushed.get(),
            partial,
            summary,
        }
    }
}
