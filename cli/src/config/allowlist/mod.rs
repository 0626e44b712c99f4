//! `command_allowlist`: the findings that are allowed without a question.
//!
//! An entry is either text in one of Hermes Agent's three forms, or the narrow mapping that the
//! answer `always` saves. Each finding needs an entry of its own, so one never covers whatever
//! else a command does.

pub(crate) mod edit;
mod entry;
mod save;
mod words;

use std::path::Path;

use hermes_shim_rules::{Finding, Verdict};

pub use entry::AllowlistEntry;
pub use save::{add, remove};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allowlist(Vec<AllowlistEntry>);

impl Allowlist {
    /// The entry that allows `finding`, which was found in the shell text `command`.
    pub fn covers(
        &self,
        finding: &Finding,
        command: &str,
        workspace: Option<&Path>,
    ) -> Option<&AllowlistEntry> {
        if finding.verdict == Verdict::Block {
            return None;
        }
        self.iter().find(|entry| entry.covers(finding, command, workspace))
    }

    /// The entries that allow a whole rule or program.
    pub fn broad(&self) -> impl Iterator<Item = &AllowlistEntry> {
        self.iter().filter(|entry| entry.is_broad())
    }

    pub fn iter(&self) -> std::slice::Iter<'_, AllowlistEntry> {
        self.0.iter()
    }

    pub fn contains(&self, entry: &AllowlistEntry) -> bool {
        self.0.contains(entry)
    }

    /// Adds the entry in memory only.
    pub fn insert(&mut self, entry: AllowlistEntry) {
        if !self.contains(&entry) {
            self.0.push(entry);
        }
    }

    pub(super) fn keep_only(&mut self, other: &Self) {
        self.0.retain(|entry| other.contains(entry));
    }
}

impl FromIterator<AllowlistEntry> for Allowlist {
    fn from_iter<I: IntoIterator<Item = AllowlistEntry>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

#[cfg(test)]
mod tests;
