//! What an undo did, whole or shortened for a person.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::protocol::redact;
use crate::undo::git::layout::named_repository as repository_of;
use crate::undo::{Outcome, Report};

/// `undo --json`, redacted and with counts.
#[derive(Serialize)]
pub struct Reply<'a> {
    run_id: &'a str,
    dry_run: bool,
    steps: Vec<u32>,
    done: Vec<Done>,
    left: Vec<Left>,
    warnings: Vec<String>,
    done_counts: BTreeMap<Outcome, usize>,
    left_count: usize,
}

#[derive(Serialize)]
struct Done {
    path: String,
    action: Outcome,
    /// How many paths it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<usize>,
}

#[derive(Serialize)]
struct Left {
    path: String,
    cause: String,
}

impl<'a> Reply<'a> {
    /// With a `limit`, it has no more rows than that for each action.
    pub fn new(run_id: &'a str, report: &Report, limit: Option<usize>) -> Self {
        let done: Vec<(PathBuf, Outcome)> =
            report.done.iter().map(|it| (it.path.clone(), it.outcome)).collect();
        let mut done_counts = BTreeMap::new();
        done.iter().for_each(|(_, deed)| *done_counts.entry(*deed).or_default() += 1);
        let whole = |(path, action): &(PathBuf, Outcome)| Done {
            path: shown(path),
            action: *action,
            count: None,
        };
        let left = report.left.iter().take(limit.unwrap_or(usize::MAX));
        Self {
            run_id,
            dry_run: report.is_dry_run,
            steps: report.step_numbers(),
            done: limit
                .map_or_else(|| done.iter().map(whole).collect(), |limit| summed_up(&done, limit)),
            left: left
                .map(|left| Left { path: shown(&left.path), cause: redact::text(&left.cause) })
                .collect(),
            warnings: report.warnings.iter().map(|warning| redact::text(warning)).collect(),
            done_counts,
            left_count: report.left.len(),
        }
    }
}

/// A folder or a repository stands for what is in it, so that a big one hides nothing beside it.
fn summed_up(done: &[(PathBuf, Outcome)], limit: usize) -> Vec<Done> {
    let all: HashMap<_, _> = done.iter().map(|(path, deed)| (path.as_os_str(), deed)).collect();
    let mut tops: BTreeMap<Outcome, BTreeMap<_, usize>> = BTreeMap::new();
    for (path, deed) in done {
        let own = repository_of(path).unwrap_or(path);
        let top = own.ancestors().filter(|it| all.get(it.as_os_str()) == Some(&deed)).last();
        *tops.entry(*deed).or_default().entry(top.unwrap_or(own).as_os_str()).or_default() += 1;
    }
    let rows = tops.into_iter().flat_map(|(action, paths)| {
        let row =
            move |(path, count)| Done { path: shown(Path::new(path)), action, count: Some(count) };
        paths.into_iter().take(limit).map(row)
    });
    rows.collect()
}

fn shown(path: &Path) -> String {
    redact::text(&path.to_string_lossy())
}
