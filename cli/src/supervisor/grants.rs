//! What a session's answers cover. `always` is the allowlist's business.

use std::path::Path;
use std::time::{Duration, Instant};

use hermes_shim_rules::Finding;

use crate::base::procfs::{Process, ProcessId, current_tick};

/// How long a background job can still use the grant of a process that has ended.
const AFTERLIFE: Duration = Duration::from_secs(60);
/// How long an approved line of text may take to reach its exec.
const LINE_LIFE: Duration = Duration::from_secs(600);
const TIDY_EVERY: Duration = Duration::from_secs(1);

/// For a process and its descendants.
struct Once {
    process: ProcessId,
    group: i32,
    given_at_tick: u64,
    seen_alive: Instant,
    findings: Vec<Finding>,
    /// Nobody answered: it only keeps one command from being logged at each of its execs.
    automatic: bool,
}

/// For what a long-lived shell or agent starts next.
struct Line {
    owner: ProcessId,
    given: Instant,
    findings: Vec<Finding>,
}

#[derive(Default)]
pub struct Grants {
    once: Vec<Once>,
    lines: Vec<Line>,
    session: Vec<Finding>,
    tidied: Option<Instant>,
}

/// Who is asking.
#[derive(Clone, Copy)]
pub struct Claimant<'a> {
    /// The process, its parent, and so on.
    pub ancestry: &'a [Process],
    /// The process that started the oldest of those has ended.
    pub is_orphan: bool,
}

impl Once {
    fn is_held_by(&self, Claimant { ancestry, is_orphan }: Claimant<'_>) -> bool {
        let left_behind = is_orphan
            && ancestry.first().is_some_and(|caller| caller.group == self.group)
            && ancestry.last().is_some_and(|oldest| oldest.id.start >= self.given_at_tick);
        left_behind || ancestry.iter().any(|process| process.id == self.process)
    }
}

impl Grants {
    pub fn grant_once(&mut self, process: &Process, findings: &[Finding], automatic: bool) {
        self.tidy();
        self.once.push(Once {
            process: process.id,
            group: process.group,
            given_at_tick: current_tick(),
            seen_alive: Instant::now(),
            findings: findings.to_vec(),
            automatic,
        });
    }

    /// Takes the place of the owner's previous line.
    pub fn grant_line(&mut self, owner: ProcessId, findings: &[Finding]) {
        self.lines.retain(|line| line.owner != owner && line.given.elapsed() < LINE_LIFE);
        self.lines.push(Line { owner, given: Instant::now(), findings: findings.to_vec() });
    }

    pub fn grant_session(&mut self, findings: &[Finding]) {
        self.session.extend_from_slice(findings);
    }

    /// After YOLO or an allowlist entry has gone, what they allowed must ask again.
    pub fn revoke_automatic(&mut self) {
        self.once.retain(|grant| !grant.automatic);
    }

    /// Whether this command was already allowed, at an earlier exec or as text.
    pub fn take_once(&mut self, claimant: Claimant<'_>, finding: &Finding) -> bool {
        let descends_from =
            |id: ProcessId| claimant.ancestry.iter().any(|process| process.id == id);
        let Some(caller) = claimant.ancestry.first() else { return false };
        let holds = |grant: &Once| {
            // What a standing answer let pass as text may turn out to reach somewhere else.
            let covers = if grant.automatic { Finding::extends_to } else { Finding::covers };
            grant.is_held_by(claimant)
                && grant.findings.iter().any(|granted| covers(granted, finding))
        };
        if self.once.iter().any(holds) {
            return true;
        }
        let lines = self
            .lines
            .iter_mut()
            .filter(|line| descends_from(line.owner) && line.given.elapsed() < LINE_LIFE);
        for line in lines {
            let Some(index) = line.findings.iter().position(|granted| granted.covers(finding))
            else {
                continue;
            };
            // The owner lives on, so a finding that has now come true whole passes to its process.
            if finding.covers(&line.findings[index]) {
                let used = line.findings.remove(index);
                if caller.id != line.owner {
                    self.grant_once(caller, &[used], false);
                }
            }
            return true;
        }
        false
    }

    /// Whether a command that was allowed, for whatever rule, has this path among its targets.
    pub fn reaches(&self, claimant: Claimant<'_>, path: &Path) -> bool {
        let is_line_of = |line: &&Line| {
            claimant.ancestry.iter().any(|process| process.id == line.owner)
                && line.given.elapsed() < LINE_LIFE
        };
        let of_lines = self.lines.iter().filter(is_line_of).flat_map(|line| &line.findings);
        let held = self.once.iter().filter(|grant| grant.is_held_by(claimant));
        held.flat_map(|grant| &grant.findings).chain(of_lines).any(|granted| granted.reaches(path))
    }

    pub fn session_covers(&self, finding: &Finding, workspace: Option<&Path>) -> bool {
        let in_workspace = workspace.is_some_and(|workspace| finding.is_within(workspace));
        self.session.iter().any(|granted| {
            granted.rule == finding.rule && (in_workspace || granted.extends_to(finding))
        })
    }

    fn tidy(&mut self) {
        if self.tidied.is_some_and(|last| last.elapsed() < TIDY_EVERY) {
            return;
        }
        self.tidied = Some(Instant::now());
        self.once.retain_mut(|grant| {
            if grant.process.find().is_some() {
                grant.seen_alive = Instant::now();
                return true;
            }
            !grant.automatic && grant.seen_alive.elapsed() < AFTERLIFE
        });
    }
}

#[cfg(test)]
mod tests;
