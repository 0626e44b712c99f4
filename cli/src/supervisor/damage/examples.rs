//! A few of the files that git cannot restore. A name says more than a count.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::base::sync::lock;

const NAMED: usize = 4;

/// Why a file would be lost, the most likely to be missed first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    Uncommitted,
    /// Or in no repository at all.
    Untracked,
    Ignored,
}

/// It keeps one more than it names, to know that there are more.
#[derive(Default)]
pub struct Examples(Mutex<BTreeSet<(Loss, PathBuf)>>);

impl Examples {
    pub fn offer(&self, loss: Loss, path: PathBuf) {
        let mut best = lock(&self.0);
        best.insert((loss, path));
        if best.len() > NAMED + 1 {
            best.pop_last();
        }
    }

    /// Paths below `cwd` are given from there.
    pub fn in_words(&self, cwd: &Path) -> Option<String> {
        let best = lock(&self.0);
        let name = |path: &Path| path.strip_prefix(cwd).unwrap_or(path).display().to_string();
        let names: Vec<String> = best.iter().take(NAMED).map(|(_, path)| name(path)).collect();
        let more = if best.len() > NAMED { " and more" } else { "" };
        (!names.is_empty()).then(|| format!("git cannot restore {}{more}", names.join(", ")))
    }
}
