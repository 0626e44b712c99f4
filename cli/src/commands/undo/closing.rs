//! What `exec` waits for when it ends, and what it says on a terminal.

use std::collections::HashSet;
use std::io::IsTerminal;

use super::names::{brief, count};
use crate::base::text::{announce, list_some, size};
use crate::session::{Settings, leftovers};
use crate::undo::model::Class;
use crate::undo::{Kind, Store};

/// Past this many changes, the index's own counts are given, so that nobody waits for the line.
const MOST_READ: i64 = 10_000;
const MOST_NAMED: usize = 3;

pub fn sum_up(settings: &Settings) {
    // What the user does next, such as a commit, must not be taken for the last step's doing.
    Store::new(&settings.paths).with_limits(&settings.undo).await_record_of(&settings.run_id);
    if !std::io::stderr().is_terminal() {
        return;
    }
    // `changes` says what is wrong with a store that cannot be read.
    if let Some(Ok(Some(losses))) = settings.saves_files().then(|| losses(settings)) {
        announce(format_args!(
            "{losses}. See `hermes-shim changes`; take back with `hermes-shim undo`."
        ));
    }
    let left: Vec<String> = leftovers::of(settings).iter().map(|it| brief(&it.command)).collect();
    if !left.is_empty() {
        announce(format_args!(
            "{} left running: {}. End with `hermes-shim stop`.",
            count(left.len(), "process"),
            list_some(&left, MOST_NAMED)
        ));
    }
}

fn losses(settings: &Settings) -> anyhow::Result<Option<String>> {
    let index = Store::new(&settings.paths).with_limits(&settings.undo).history()?.index;
    let session = index.session(&settings.run_id)?;
    let held = size(session.bytes);
    let is_loss = |kind: Kind| matches!(kind, Kind::Deleted | Kind::Changed);
    let Some(mut changes) = index.few_changes_in(session.id, MOST_READ)? else {
        let lost = session.counts.iter().filter(|(kind, _)| is_loss(**kind));
        let lost: usize = lost.map(|(_, number)| number).sum();
        let text = format!("{} deleted or overwritten ({held} held)", count(lost, "path"));
        return Ok((lost > 0).then_some(text));
    };
    changes.retain(|change| change.class == Class::Shown && !change.is_undone());
    changes.sort_by_key(|change| change.step);
    let mut lost = HashSet::new();
    let mut unsaved = HashSet::new();
    for step in changes.chunk_by(|one, other| one.step == other.step) {
        for file in index.listing(step.to_vec())? {
            let is_plain =
                !file.is_folder && file.repository().is_none() && file.external.is_none();
            if is_plain && is_loss(file.kind) {
                unsaved.extend(file.unsaved.map(|_| file.path.clone()));
                lost.insert(file.path);
            }
        }
    }
    let unsaved = match unsaved.len() {
        0 => String::new(),
        number => format!(", {number} not saved"),
    };
    let text =
        format!("{} deleted or overwritten ({held} held{unsaved})", count(lost.len(), "file"));
    Ok((!lost.is_empty()).then_some(text))
}
