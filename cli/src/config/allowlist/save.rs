//! Saving a changed allowlist in `shim.yaml`.
//!
//! A list in our file replaces Hermes's, so the first change starts from the inherited entries.

use std::io::ErrorKind;

use anyhow::{Context, bail};

use super::{AllowlistEntry, edit};
use crate::base::atomic_file;
use crate::base::encoding;
use crate::base::paths::Paths;
use crate::config::load::MAX_FILE;
use crate::config::{Config, ConfigError, TEMPLATE, lock_file};

/// Saves those of `entries` that are not in force yet, and returns how many that were.
pub fn add(paths: &Paths, entries: &[AllowlistEntry]) -> anyhow::Result<usize> {
    change(paths, |list| {
        for entry in entries {
            if !list.contains(entry) {
                list.push(entry.clone());
            }
        }
    })
}

/// Returns whether the entry was in force.
pub fn remove(paths: &Paths, entry: &AllowlistEntry) -> anyhow::Result<bool> {
    Ok(change(paths, |list| list.retain(|other| other != entry))? > 0)
}

/// Returns by how many entries the list grew or shrank.
fn change(paths: &Paths, apply: impl FnOnce(&mut Vec<AllowlistEntry>)) -> anyhow::Result<usize> {
    let file = paths.config_file();
    let unchanged = || format!("cannot save {}, which stays as it was", file.display());
    let _lock = atomic_file::lock(&lock_file(paths)).with_context(unchanged)?;
    let mut entries = Config::load(paths)?.allowlist.0;
    let before = entries.len();
    apply(&mut entries);
    if entries.len() == before {
        return Ok(0);
    }
    let text = match encoding::read(&file, MAX_FILE) {
        Ok(old) if old.lossy => bail!("{}: save it as UTF-8 first", unchanged()),
        Ok(old) => old.text,
        Err(error) if error.kind() == ErrorKind::NotFound => TEMPLATE.into(),
        Err(cause) => return Err(ConfigError::Unreadable { file, cause }.into()),
    };
    let edited = edit::with_entries(&text, &entries).with_context(unchanged)?;
    atomic_file::replace(&file, edited.as_bytes()).with_context(unchanged)?;
    Ok(entries.len().abs_diff(before))
}
