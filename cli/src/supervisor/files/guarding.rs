//! Picking out the changes that the judge must see: those of protected paths, and the one that
//! takes a step past the limit of a person's files outside the workspace.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use hermes_shim_preload::change::{Action, detail};
use hermes_shim_rules::files::{MOST_LOST_OUTSIDE, Place, Places, Verb, is_draft, may_be_precious};
use hermes_shim_rules::{GATE, Judge};

use super::handling::{Event, Handled};
use super::{Actor, Files, State};
use crate::base::sync::lock;
use crate::protocol::question::{Report, Subject};
use crate::supervisor::Examiner;
use crate::supervisor::grants::Claimant;
use crate::undo::spot::{self, Spot};
use crate::undo::{Coverage, StepId, repository_of};

const OUR_HOOK: &[u8] = b"hermes-shim";
const LARGEST_SETTINGS: u64 = 4 << 20;

pub struct Concern {
    pub subject: Subject,
    /// The path that the verdict holds for, for the rest of the step. With none, it is about the limit.
    pub key: Option<PathBuf>,
}

impl Event {
    /// What the call does to each path, under each of its spellings.
    fn deeds(&self) -> Vec<(Verb, &Path)> {
        let verb = match self.action {
            Action::Mode => Verb::Adjust,
            Action::Make if self.has(detail::FOLDER) => Verb::Adjust,
            Action::Remove => Verb::Remove,
            Action::Rename => Verb::Move,
            _ => Verb::Write,
        };
        let first = Some((verb, self.first.as_path())).filter(|_| self.action != Action::Link);
        let second = self.second.as_deref().map(|second| (Verb::Write, second));
        let is_second = |path: &Path| {
            self.second.as_ref().is_some_and(|second| second.file_name() == path.file_name())
        };
        let named = self
            .named
            .iter()
            .filter(|named| **named != self.first && Some(*named) != self.second.as_ref());
        let named = named.filter_map(|named| {
            if is_second(named) { second } else { first }.map(|(verb, _)| (verb, named.as_path()))
        });
        // A name that a person knows comes first.
        named.chain(second).chain(first).collect()
    }

    /// The existing file whose content the call does away with.
    fn victim(&self) -> Option<&Path> {
        match self.action {
            Action::Remove if !self.has(detail::FOLDER) => Some(&self.first),
            Action::Open if self.has(detail::TRUNCATES) && !self.has(detail::NEW) => {
                Some(&self.first)
            }
            Action::Truncate => Some(&self.first),
            Action::Rename if !self.has(detail::EXCHANGES) => self.second.as_deref(),
            _ => None,
        }
    }

    /// The deeds that the judge might mind, as far as names tell.
    fn doubtful_deeds(&self, actor: &Actor, judge: &Judge, places: &Places) -> Vec<(Verb, &Path)> {
        let is_flagged = |path: &Path| {
            hermes_shim_gate::Table::new(GATE).flags_write(path.as_os_str().as_encoded_bytes())
        };
        let is_emptied =
            actor.is_shell && self.action == Action::Open && self.has(detail::TRUNCATES);
        if is_emptied
            && !self.has(detail::NEW)
            && may_be_precious(&self.first)
            && !judge.may_protect(places, &self.first)
        {
            return vec![(Verb::Empty, &self.first)];
        }
        let may_be = |path: &PathBuf| is_flagged(path) || judge.protects_more_paths();
        if self.has(detail::JUDGED)
            || self.action != Action::Rename
                && ![&self.first].into_iter().chain(&self.second).chain(&self.named).any(may_be)
        {
            return Vec::new();
        }
        let mut deeds = self.deeds();
        deeds.retain(|&(verb, path)| {
            if judge.may_be_guards(places, verb, path) {
                return !actor.is_ours;
            }
            let is_scratch_clone = repository_of(path)
                .is_some_and(|repository| places.of(repository) == Place::Unsaved);
            verb != Verb::Adjust
                && judge.may_protect(places, path)
                && !is_scratch_clone
                && !actor.habits.owns(places, path)
                && !(is_draft(path) && is_fresh(path))
                && (!actor.habits.has_settings_at(places, path) || self.takes_our_hook(verb, path))
        });
        deeds
    }

    /// What a file is rewritten with in place cannot be known beforehand. Undo has the old one.
    fn takes_our_hook(&self, verb: Verb, settings: &Path) -> bool {
        let has_hook = |path: &Path| {
            let mut text = Vec::new();
            let read = path.canonicalize().and_then(|path| {
                Spot::open(&path)?.read()?.take(LARGEST_SETTINGS).read_to_end(&mut text)
            });
            read.is_ok() && memchr::memmem::find(&text, OUR_HOOK).is_some()
        };
        match verb {
            Verb::Write => {
                self.action == Action::Rename && has_hook(settings) && !has_hook(&self.first)
            }
            _ => has_hook(settings),
        }
    }
}

/// Whether nothing is there, or something that was made a moment ago: a name alone makes no draft.
fn is_fresh(path: &Path) -> bool {
    let born = Spot::open(path).ok().and_then(|spot| spot.born());
    born.is_none_or(|born| born.elapsed().is_ok_and(|age| age.as_secs() < 600))
}

impl Files {
    /// A quick look, by names alone.
    pub(super) fn may_concern(&self, state: &State, actor: &Actor, event: &Event) -> bool {
        let places = &state.coverage.places;
        event.victim().is_some_and(|path| places.is_persons_outside(path))
            || !event.doubtful_deeds(actor, self.examiner.rules().judge(false), places).is_empty()
    }

    /// `None` if the change may go on.
    pub(super) fn screen(
        &self,
        state: &mut State,
        id: StepId,
        actor: &Actor,
        event: &Event,
    ) -> Option<Handled> {
        let is_granted = |path: &Path| {
            lock(&self.grants)
                .reaches(Claimant { ancestry: &actor.ancestry, is_orphan: actor.is_orphan }, path)
        };
        let (places, step, program) =
            (&state.coverage.places, state.steps.with_id(id)?, actor.process.name.clone());
        let rules = self.examiner.rules();
        for (verb, path) in event.doubtful_deeds(actor, rules.judge(false), places) {
            // One verdict serves all of a repository.
            let key = repository_of(path).unwrap_or(path);
            match step.verdict_on(key) {
                Some(true) => {}
                Some(false) => return Some(Handled::Refused(String::new())),
                None if !rules.judge(false).may_be_guards(places, verb, path)
                    && is_granted(path) => {}
                None => {
                    let subject = Subject::File { program, verb, path: path.to_owned() };
                    return Some(Handled::NeedsVerdict(
                        id,
                        Concern { subject, key: Some(key.to_owned()) },
                    ));
                }
            }
        }
        let is_exempt = actor.is_restoring
            || actor.habits.is_version_control
            || step.may_lose_more == Some(true);
        let victim = event.victim().filter(|path| !is_exempt && places.is_persons_outside(path))?;
        let look = spot::look(victim).ok()?.filter(|look| look.is_file() && look.size > 0)?;
        let is_sessions = match &state.recorder {
            Some(recorder) => recorder.has_made_file(victim, &look),
            None => Spot::open(victim)
                .ok()?
                .born()
                .is_some_and(|born| born > self.examiner.settings().began),
        };
        if is_sessions || step.lost_outside.iter().any(|lost| lost == victim) || is_granted(victim)
        {
            return None;
        }
        if step.may_lose_more == Some(false) {
            return Some(Handled::Refused(String::new()));
        }
        if step.lost_outside.len() < MOST_LOST_OUTSIDE {
            step.lost_outside.push(victim.to_owned());
            return None;
        }
        let folders: BTreeSet<&Path> = step
            .lost_outside
            .iter()
            .map(PathBuf::as_path)
            .chain([victim])
            .filter_map(Path::parent)
            .collect();
        let mut folders: Vec<PathBuf> = folders.into_iter().map(Path::to_owned).collect();
        folders.dedup_by(|inner, outer| inner.starts_with(outer));
        let subject = Subject::MassDelete { program, command: step.command.to_string(), folders };
        Some(Handled::NeedsVerdict(id, Concern { subject, key: None }))
    }
}

/// What a judge that has no supervisor must see of a report.
pub fn concerns_alone(examiner: &Examiner, actor: &Actor, report: &Report) -> Vec<Subject> {
    let (settings, rules) = (examiner.settings(), examiner.rules());
    let places = Coverage::new(&settings.paths, settings.workspace.as_deref(), &[]).places;
    let Some(event) = Event::of(actor, report, actor.process.id.pid) else { return Vec::new() };
    let subject = |(verb, path): (Verb, &Path)| Subject::File {
        program: actor.process.name.clone(),
        verb,
        path: path.to_owned(),
    };
    event.doubtful_deeds(actor, rules.judge(false), &places).into_iter().map(subject).collect()
}
