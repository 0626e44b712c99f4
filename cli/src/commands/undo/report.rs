//! What an undo or a redo has done, for a person.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;

use super::names::{Namer, count};
use super::outline::outline;
use super::output::{Output, WARNING};
use crate::base::text::escape;
use crate::undo::model::{SessionHeader, UnitKind};
use crate::undo::{Done, Left, Outcome, Report, Request, Scope};

const MOST_LEFT_SHOWN: usize = 200;

pub struct Telling<'a> {
    pub report: &'a Report,
    pub session: &'a SessionHeader,
    pub namer: &'a Namer,
    pub request: &'a Request,
    /// The next command finds it without `--session`.
    pub is_here: bool,
}

impl Telling<'_> {
    pub fn print(&self, out: &mut Output) -> io::Result<()> {
        let report = self.report;
        let is_redo = self.request.scope == Scope::Redo;
        let verb = if is_redo { "redo" } else { "undo" };
        if report.steps.is_empty() && report.done.is_empty() && report.left.is_empty() {
            return out.line(format_args!("Nothing to {verb}."));
        }
        let did = match (report.is_dry_run, is_redo) {
            (true, _) => format!("Would {verb}"),
            (false, true) => "Redid".into(),
            (false, false) => "Undid".into(),
        };
        let part = match (report.is_complete(), report.done.is_empty()) {
            (true, _) => "",
            (false, true) => "nothing of ",
            (false, false) => "a part of ",
        };
        out.line(format_args!("{did} {part}{}:", self.steps()))?;
        if report.done.is_empty() && report.is_complete() {
            out.line("  no file had to be changed")?;
        }
        self.print_done(out)?;
        print_left(out, self.namer, &report.left)?;
        self.print_hints(out, is_redo)
    }

    fn steps(&self) -> String {
        let all = &self.report.steps;
        let sessions: HashSet<i64> = all.iter().map(|step| step.session).collect();
        if sessions.len() > 1 {
            return format!("{} of {} sessions", count(all.len(), "step"), sessions.len());
        }
        let numbers = self.report.step_numbers();
        let steps = match numbers[..] {
            [] => "changes".into(),
            [only] => format!("step {only}"),
            [first, .., last] if (last - first) as usize + 1 == numbers.len() => {
                format!("steps {first} to {last}")
            }
            _ => count(all.len(), "step"),
        };
        format!("{steps} of session {}", self.session.run_id)
    }

    fn print_done(&self, out: &mut Output) -> io::Result<()> {
        let mut plain: BTreeMap<(Outcome, bool), Vec<&Path>> = BTreeMap::new();
        let mut units: BTreeMap<&Path, Vec<&Done>> = BTreeMap::new();
        for done in &self.report.done {
            let repository = done.unit.as_ref().filter(|unit| unit.kind == UnitKind::Repository);
            match repository.filter(|unit| done.path.starts_with(&*unit.root)) {
                Some(unit) => units.entry(&unit.root).or_default().push(done),
                None if !done.phrases.is_empty() => units.entry(&done.path).or_default().push(done),
                None => plain.entry((done.outcome, done.is_merged)).or_default().push(&done.path),
            }
        }
        for ((outcome, is_merged), paths) in plain {
            let (lines, left_out) = outline(&paths, self.session.place());
            for line in lines {
                let mut text = format!("  {:<8} {}", word(outcome), self.namer.name(line.path));
                if line.items.len() > 1 {
                    text += &format!("/ ({})", count(line.items.len(), "path"));
                }
                if is_merged {
                    text += " (merged: later edits stay)";
                }
                out.line(text)?;
            }
            if !left_out.is_empty() {
                out.line(format_args!("  and {} more", left_out.len()))?;
            }
        }
        for (root, all) in units {
            let own = all.iter().find(|done| done.path == root);
            let outcome = own.map_or(Outcome::Restored, |own| own.outcome);
            out.line(format_args!("  {:<8} {}", word(outcome), self.namer.name(root)))?;
            for phrase in all.iter().flat_map(|done| &done.phrases) {
                out.line(format_args!("           {}", escape(phrase)))?;
            }
        }
        Ok(())
    }

    fn print_hints(&self, out: &mut Output, is_redo: bool) -> io::Result<()> {
        let report = self.report;
        let session = format!(" --session {}", self.session.run_id);
        if self.request.force && !report.is_dry_run && !report.done.is_empty() {
            out.line("What this replaced is kept: `hermes-shim versions PATH` lists it.")?;
        }
        if report.is_complete() {
            let opposite = if is_redo { "undo" } else { "redo" };
            let flag = if self.is_here { "" } else { &session };
            return match report.is_dry_run {
                true => Ok(()),
                false => out.line(format_args!("`hermes-shim {opposite}{flag}` takes this back.")),
            };
        }
        let may_force = !self.request.force && !self.request.by_session;
        if may_force && report.left.iter().any(|left| left.yields_to_force) {
            out.line("With --force, what has been changed since is saved and then replaced.")?;
        }
        match report.step_numbers().first().filter(|&&first| !is_redo && first > 1) {
            Some(first) => out.line(format_args!(
                "To skip it and go further back, name an earlier step: `hermes-shim undo --step {}{session}`.",
                first - 1
            )),
            None => Ok(()),
        }
    }
}

pub fn print_left(out: &mut Output, namer: &Namer, left: &[Left]) -> io::Result<()> {
    let warning = out.paint(WARNING, "left alone");
    for left in left.iter().take(MOST_LEFT_SHOWN) {
        out.line(format_args!("  {warning} {}: {}", namer.name(&left.path), escape(&left.cause)))?;
    }
    if left.len() > MOST_LEFT_SHOWN {
        out.line(format_args!("  and {} more; --json lists all", left.len() - MOST_LEFT_SHOWN))?;
    }
    Ok(())
}

fn word(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Restored => "restored",
        Outcome::Moved => "moved to",
        Outcome::Mode => "mode of",
        Outcome::Removed => "removed",
    }
}
