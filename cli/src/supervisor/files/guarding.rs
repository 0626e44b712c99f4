//! Picking out the changes that the judge must see: those of protected paths, and the one that
//! takes a step past the limit of a person's files outside the workspace.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use hermes_shim_preload::change::{Action, detail};
use hermes_shim_rules::files::{
    MOST_LOST_OUTSIDE, Place, Places, Verb, is_draft, is_repository_core, may_be_precious,
};
use hermes_shim_rules::{GATE, Judge};

use super::recording::Handled;
use super::reported::{ReportedCall, status};
use super::{Actor, Files};
use crate::base::sync::lock;
use crate::protocol::question::{Report, Subject};
use crate::supervisor::Examiner;
use crate::supervisor::grants::Claimant;
use crate::undo::Classifier;
use crate::undo::disk::Location;
use crate::undo::git::layout::named_repository;
use crate::undo::model::StepKey;

const OUR_HOOK: &[u8] = b"hermes-shim";
const LARGEST_SETTINGS: u64 = 4 << 20;

pub struct Concern {
    pub subject: Subject,
    pub matter: Matter,
}

/// What a verdict holds for, for the rest of the step.
pub enum Matter {
    Path(PathBuf),
    MassDelete,
    /// Destroying what cannot be saved.
    Unsaved,
}

impl ReportedCall {
    /// What the call does to each path, under each of its spellings.
    fn effects(&self) -> Vec<(Verb, &Path)> {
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
    pub fn victim(&self) -> Option<&Path> {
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

    /// The effects that the judge might mind, as far as names tell.
    fn doubtful_effects(
        &self,
        actor: &Actor,
        judge: &Judge,
        places: &Places,
    ) -> Vec<(Verb, &Path)> {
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
        let mut effects = self.effects();
        effects.retain(|&(verb, path)| {
            if judge.may_be_guards(places, verb, path) {
                return !actor.is_ours;
            }
            let is_scratch_clone = named_repository(path)
                .is_some_and(|repository| places.of(repository) != Place::Saved);
            verb != Verb::Adjust
                && judge.may_protect(places, path)
                && !is_scratch_clone
                && !actor.policy.owns(places, path)
                && !(is_draft(path) && is_fresh(path))
                && (!actor.policy.has_settings_at(places, path) || self.takes_our_hook(verb, path))
        });
        effects
    }

    /// What a file is rewritten with in place cannot be known beforehand. Undo has the old one.
    fn takes_our_hook(&self, verb: Verb, settings: &Path) -> bool {
        let has_hook = |path: &Path| {
            let mut text = Vec::new();
            let read = path.canonicalize().and_then(|path| {
                Location::open(&path)?.read()?.take(LARGEST_SETTINGS).read_to_end(&mut text)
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
    let born = Location::open(path).and_then(|location| location.born());
    born.map_or(true, |born| born.elapsed().is_ok_and(|age| age.as_secs() < 600))
}

impl Files {
    /// A quick look, by names alone.
    pub(super) fn may_concern(&self, actor: &Actor, call: &ReportedCall) -> bool {
        let places = &self.classifier.places;
        call.victim().is_some_and(|path| places.is_persons_outside(path))
            || !call.doubtful_effects(actor, self.examiner.rules().judge(false), places).is_empty()
    }

    /// Whether a person has just allowed the actor's command to destroy this path.
    pub(super) fn is_granted(&self, actor: &Actor, path: &Path) -> bool {
        lock(&self.grants)
            .reaches(Claimant { ancestry: &actor.ancestry, is_orphan: actor.is_orphan }, path)
    }

    /// `None` if the change may go on.
    pub(super) fn screen(
        &self,
        key: StepKey,
        actor: &Actor,
        call: &ReportedCall,
    ) -> Option<Handled> {
        let places = &self.classifier.places;
        let program = actor.process.name.clone();
        let rules = self.examiner.rules();
        for (verb, path) in call.doubtful_effects(actor, rules.judge(false), places) {
            // A verdict on its core serves all of a repository.
            let repository = named_repository(path);
            let has_at_core = |top: &&Path| path.strip_prefix(top).is_ok_and(is_repository_core);
            let judged = repository.filter(has_at_core).unwrap_or(path);
            let mut steps = lock(&self.steps);
            let step = steps.with_key(key)?;
            let verdict = repository.and_then(|it| step.verdict_on(it)).or(step.verdict_on(path));
            drop(steps);
            match verdict {
                Some(true) => {}
                Some(false) => return Some(Handled::Refused(String::new())),
                None if !rules.judge(false).may_be_guards(places, verb, path)
                    && self.is_granted(actor, path) => {}
                None => {
                    let subject = Subject::File { program, verb, path: path.to_owned() };
                    return Some(Handled::NeedsVerdict(
                        key,
                        Concern { subject, matter: Matter::Path(judged.to_owned()) },
                    ));
                }
            }
        }
        let is_exempt = actor.is_restoring || actor.policy.is_version_control;
        let victim = call.victim().filter(|path| !is_exempt && places.is_persons_outside(path))?;
        let state = status(victim).filter(|state| state.is_file() && state.size > 0)?;
        let is_sessions = match self.recorder() {
            Some(recorder) => recorder.has_made_file(victim, &state),
            None => {
                let born = Location::open(victim).and_then(|location| location.born());
                born.is_ok_and(|born| born > self.examiner.settings().began)
            }
        };
        if is_sessions || self.is_granted(actor, victim) {
            return None;
        }
        let mut steps = lock(&self.steps);
        let step = steps.with_key(key)?;
        if step.may_lose_more == Some(true) || step.lost_outside.iter().any(|lost| lost == victim) {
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
        Some(Handled::NeedsVerdict(key, Concern { subject, matter: Matter::MassDelete }))
    }
}

/// What a judge that has no supervisor must see of a report.
pub fn concerns_alone(examiner: &Examiner, actor: &Actor, report: &Report) -> Vec<Subject> {
    let settings = examiner.settings();
    let rules = examiner.rules();
    let places = Classifier::new(&settings.paths, settings.workspace.as_deref(), &[]).places;
    let Some(call) = ReportedCall::of(actor, report, actor.process.id.pid) else {
        return Vec::new();
    };
    let subject = |(verb, path): (Verb, &Path)| Subject::File {
        program: actor.process.name.clone(),
        verb,
        path: path.to_owned(),
    };
    call.doubtful_effects(actor, rules.judge(false), &places).into_iter().map(subject).collect()
}
