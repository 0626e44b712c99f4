//! The judge's interface.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::eval::Eval;
use crate::finding::{Finding, Profile, Verdict};
use crate::pack::link::Program;
use crate::pack::{Pack, Rule, builtin};
use crate::world::{Exec, Scene, World};
use crate::{glob, net};

/// What the user has configured.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub profile: Profile,
    /// Commands to block, as case-insensitive globs.
    pub deny: Vec<String>,
    pub urls: net::UrlPolicy,
    pub packs: Vec<Pack>,
    /// The guard's own files and folders, which nothing in a session may change.
    pub guard_paths: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Judgement {
    pub findings: Vec<Finding>,
    /// What the caller should be told before a command runs, which stops nothing.
    pub remark: Option<String>,
}

impl Judgement {
    pub fn verdict(&self) -> Verdict {
        self.findings.iter().map(|finding| finding.verdict).max().unwrap_or(Verdict::Allow)
    }
}

/// What a policy adds to the built-in gate.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GateExtension {
    /// Basenames of which the judge must see every exec.
    pub programs: Vec<String>,
    /// The policy names programs by pattern, so the judge must see all execs.
    pub everything: bool,
}

#[derive(Debug)]
pub struct Judge {
    policy: Policy,
    /// The programs of the user's packs, by name or glob.
    added: Vec<(String, Program)>,
}

impl Judge {
    pub fn new(mut policy: Policy) -> Self {
        policy.profile = policy.profile.max(Profile::Balanced);
        Self { added: policy.packs.iter().flat_map(Pack::programs).collect(), policy }
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Judges shell text.
    pub fn text(&self, text: &[u8], scene: &Scene, world: &dyn World) -> Judgement {
        Eval::new(self, scene, world).judge_text(text)
    }

    /// Judges a program that is about to start.
    pub fn exec(&self, exec: &Exec<'_>, scene: &Scene, world: &dyn World) -> Judgement {
        Eval::new(self, scene, world).judge_exec(exec)
    }

    /// Judges a shell's redirection to a file.
    pub fn write(&self, path: &Path, scene: &Scene, world: &dyn World) -> Judgement {
        Eval::new(self, scene, world).judge_write(path)
    }

    pub fn gate_extension(&self) -> GateExtension {
        let denied = self.policy.deny.iter().filter_map(|glob| glob.split_whitespace().next());
        let denied = denied.map(|word| word.rsplit('/').next().unwrap_or(word));
        let mut names: BTreeSet<String> =
            denied.flat_map(|name| [name.to_owned(), name.to_lowercase()]).collect();
        names.extend(self.added.iter().map(|(name, _)| name.clone()));
        let (globs, programs): (Vec<_>, _) =
            names.into_iter().partition(|name| glob::has_wildcard(name));
        GateExtension { programs, everything: !globs.is_empty() }
    }

    pub fn rule(&self, id: &str) -> Option<&Rule> {
        builtin::rule(id).or_else(|| self.user_rules().find(|rule| rule.id == id))
    }

    /// The built-in rules by id, then the user's.
    pub fn rules(&self) -> Vec<&Rule> {
        let mut rules: Vec<&Rule> = builtin::rules().collect();
        rules.extend(self.user_rules());
        rules
    }

    /// The ids of the rules that stand for one of Hermes Agent's pattern descriptions.
    pub fn rules_for_hermes(&self, description: &str) -> Vec<&'static str> {
        rules_for_hermes(description)
    }

    /// A finding of the rule `id`.
    ///
    /// # Panics
    /// If there is no such rule.
    pub fn finding(&self, id: &str, targets: Vec<String>, program: &str, command: &str) -> Finding {
        let rule = self.rule(id).unwrap_or_else(|| panic!("no pack defines the rule `{id}`"));
        rule.finding(targets, program, command)
    }

    pub(crate) fn user_rules(&self) -> impl Iterator<Item = &Rule> {
        self.policy.packs.iter().flat_map(Pack::rules)
    }

    pub(crate) fn user_programs(&self, name: &str) -> impl Iterator<Item = &Program> {
        let named = self.added.iter().filter(move |(pattern, _)| glob::matches(pattern, name));
        named.map(|(_, program)| program)
    }
}

/// The ids of the built-in rules that stand for one of Hermes Agent's pattern descriptions.
pub fn rules_for_hermes(description: &str) -> Vec<&'static str> {
    let named = |rule: &&Rule| rule.hermes.iter().any(|own| own.eq_ignore_ascii_case(description));
    builtin::rules().filter(named).map(|rule| rule.id.as_str()).collect()
}

impl Rule {
    pub(crate) fn finding(&self, targets: Vec<String>, program: &str, command: &str) -> Finding {
        Finding {
            rule: self.id.clone(),
            verdict: self.verdict,
            description: self.description.clone(),
            alternative: self.alternative.clone(),
            targets,
            place: None,
            program: program.to_owned(),
            command: command.to_owned(),
            span: None,
            stakes: Vec::new(),
        }
    }
}
