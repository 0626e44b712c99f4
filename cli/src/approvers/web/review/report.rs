//! What an undo did or would do, whole or shortened for a person.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::files::shown;
use crate::base::paths::Paths;
use crate::protocol::redact;
use crate::undo::model::{UnitKind, external_title};
use crate::undo::{Diff, Done, Error, Outcome, Plan, Report};

/// `undo --json`, redacted and with counts.
#[derive(Serialize)]
pub struct Reply {
    run_id: Option<String>,
    dry_run: bool,
    plan: String,
    steps: Vec<u32>,
    step_count: usize,
    done: Vec<DoneRow>,
    left: Vec<LeftRow>,
    warnings: Vec<String>,
    complete: bool,
    done_counts: BTreeMap<Outcome, usize>,
    left_count: usize,
    force_helps: bool,
    external_left: bool,
}

#[derive(Serialize)]
struct DoneRow {
    path: String,
    action: Outcome,
    /// How many paths it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    merged: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<Diff>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    refs: Vec<String>,
    #[serde(skip)]
    exact_path: PathBuf,
}

#[derive(Serialize)]
struct LeftRow {
    path: String,
    cause: String,
    force_helps: bool,
}

impl Reply {
    /// With a `limit`, it has no more rows than that for each action.
    pub fn new(run_id: Option<&str>, report: &Report, plan: String, limit: Option<usize>) -> Self {
        let mut done_counts = BTreeMap::new();
        for done in &report.done {
            *done_counts.entry(done.outcome).or_default() += 1;
        }
        let left = report.left.iter().take(limit.unwrap_or(usize::MAX)).map(|left| LeftRow {
            path: shown(&left.path),
            cause: redact::text(&left.cause),
            force_helps: left.yields_to_force,
        });
        let own_run_id = report.session.as_ref().map(|session| &*session.run_id);
        Self {
            run_id: run_id.or(own_run_id).map(str::to_owned),
            dry_run: report.is_dry_run,
            plan,
            steps: report.step_numbers(),
            step_count: report.steps.len(),
            done: match limit {
                Some(limit) => summed_up(&report.done, limit),
                None => report.done.iter().map(|it| DoneRow::new(&it.path, &[it])).collect(),
            },
            left: left.collect(),
            warnings: report.warnings.iter().map(|warning| redact::text(warning)).collect(),
            complete: report.is_complete(),
            done_counts,
            left_count: report.left.len(),
            force_helps: report.left.iter().any(|left| left.yields_to_force),
            external_left: report.left.iter().any(|left| external_title(&left.path).is_some()),
        }
    }

    pub fn add_diffs_of_merges(&mut self, plan: &Plan, secrets_of: &Paths) -> Result<(), Error> {
        for row in self.done.iter_mut().filter(|row| row.merged) {
            row.diff = plan.diff_of_merge(&row.exact_path, secrets_of)?;
        }
        Ok(())
    }
}

impl DoneRow {
    /// All of `members` have one outcome.
    fn new(path: &Path, members: &[&Done]) -> Self {
        let phrases = members.iter().flat_map(|done| &done.phrases);
        Self {
            path: shown(path),
            action: members[0].outcome,
            count: None,
            merged: members.iter().any(|done| done.is_merged),
            diff: None,
            refs: phrases.map(|phrase| redact::text(phrase)).collect(),
            exact_path: path.to_owned(),
        }
    }
}

/// A folder or a repository stands for what is in it, so that a big one hides nothing beside it.
fn summed_up(all: &[Done], limit: usize) -> Vec<DoneRow> {
    let outcomes: HashMap<&OsStr, Outcome> =
        all.iter().map(|done| (done.path.as_os_str(), done.outcome)).collect();
    let mut groups: BTreeMap<Outcome, BTreeMap<&OsStr, Vec<&Done>>> = BTreeMap::new();
    for done in all {
        let repository = done.unit.as_ref().filter(|unit| unit.kind == UnitKind::Repository);
        let root = repository.map(|unit| &*unit.root).filter(|root| done.path.starts_with(root));
        let own = root.unwrap_or(&done.path);
        let shares_outcome = |path: &&Path| outcomes.get(path.as_os_str()) == Some(&done.outcome);
        let top = own.ancestors().filter(shares_outcome).last().unwrap_or(own);
        groups.entry(done.outcome).or_default().entry(top.as_os_str()).or_default().push(done);
    }
    let mut rows = Vec::new();
    for (path, members) in groups.into_values().flat_map(|tops| tops.into_iter().take(limit)) {
        rows.push(DoneRow { count: Some(members.len()), ..DoneRow::new(path.as_ref(), &members) });
    }
    rows
}
