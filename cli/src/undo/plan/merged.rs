//! What a merge would make of a file, for a person to read before agreeing to it.

use std::path::Path;

use super::{Bytes, Plan, Work};
use crate::base::paths::Paths;
use crate::undo::disk::{Location, Source};
use crate::undo::error::Result;
use crate::undo::redaction::redacted;
use crate::undo::{Diff, lines};

impl Plan {
    /// From the file as it is to the merged one, with secrets redacted. `None` if the plan merges
    /// nothing at this path, or the file comes there only as the plan runs.
    pub fn diff_of_merge(&self, path: &Path, secrets_of: &Paths) -> Result<Option<Diff>> {
        let mut works = self.actions.iter().rev().filter(|action| action.path == path);
        let merged = works.find_map(|action| match &action.work {
            Work::Put { bytes: Bytes::Merged(merged), .. } => Some(merged),
            _ => None,
        });
        let Some(merged) = merged else { return Ok(None) };
        if self.index.holds_credentials(&[path.to_owned()], secrets_of)? {
            return Ok(Some(Diff::Note("a credential file, whose content is not shown".into())));
        }
        let present = Location::open(path).and_then(|location| Source::open(&location)?.bytes());
        let Ok(present) = present else { return Ok(None) };
        let hunks = lines::hunks(&redacted(&present)?, &redacted(merged)?);
        Ok(Some(match hunks.is_empty() {
            true => Diff::Note("only secrets differ".into()),
            false => Diff::Hunks(String::from_utf8_lossy(&hunks).into_owned()),
        }))
    }
}
