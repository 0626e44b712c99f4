//! The config in force in a session, and the judges made from it.

use std::sync::OnceLock;

use hermes_shim_rules::{Judge, Policy, Profile};

use crate::base::paths::Paths;
use crate::config::Config;
use crate::config::allowlist::AllowlistEntry;
use crate::session::world;

pub struct Rules {
    pub config: Config,
    judge: Judge,
    /// For a nested `exec --profile strict`.
    strict_judge: OnceLock<Judge>,
}

impl Rules {
    pub fn new(config: Config, policy: Policy) -> Self {
        Self { config, judge: Judge::new(policy), strict_judge: OnceLock::new() }
    }

    pub fn judge(&self, strict: bool) -> &Judge {
        let stricter =
            || Judge::new(Policy { profile: Profile::Strict, ..self.judge.policy().clone() });
        if strict { self.strict_judge.get_or_init(stricter) } else { &self.judge }
    }

    /// If the config files have changed: the rules with what has become stricter, and what to log.
    pub fn tightened(&self, paths: &Paths) -> Option<(Self, Vec<String>)> {
        let mut config = self.config.is_stale().then(|| self.config.clone())?;
        let messages = config.refresh(paths);
        let Policy { packs, guard_paths, .. } = self.judge.policy().clone();
        let policy = Policy { packs, guard_paths, ..world::policy_without_packs(&config, paths) };
        Some((Self::new(config, policy), messages))
    }

    /// The judge stays as it is, as it takes `relaxed` for `balanced`.
    pub fn relaxed(&self) -> Self {
        let mut config = self.config.clone();
        config.profile = Profile::Relaxed;
        Self::new(config, self.judge.policy().clone())
    }

    pub fn allowing(&self, entries: Vec<AllowlistEntry>) -> Self {
        let mut config = self.config.clone();
        for entry in entries {
            config.allowlist.insert(entry);
        }
        Self::new(config, self.judge.policy().clone())
    }
}
