//! Runs the examples that each rule carries.

use crate::judge::{Judge, Policy};
use crate::world::{Elsewhere, Scene};

/// An example that its rule gets wrong.
#[derive(Debug, PartialEq, Eq)]
pub struct WrongExample {
    pub rule: String,
    pub command: String,
    /// It is listed under `catches`, and not under `passes`.
    pub should_match: bool,
}

impl Judge {
    /// Judges every example as `check` would in an imaginary `/home/user/project`, so that the
    /// result does not depend on the machine or the settings.
    pub fn wrong_examples(&self) -> Vec<WrongExample> {
        let scene = Scene {
            cwd: "/home/user/project".into(),
            home: "/home/user".into(),
            hermes_home: "/home/user/.hermes".into(),
            workspace: Some("/home/user/project".into()),
            in_session: true,
            ..Scene::default()
        };
        let guard_paths = ["shim.yaml", "shim"].map(|name| scene.hermes_home.join(name)).to_vec();
        let packs = self.policy().packs.clone();
        let mut wrong = Vec::new();
        for profile in [crate::Profile::Balanced, crate::Profile::Strict] {
            let packs = packs.clone();
            let guard_paths = guard_paths.clone();
            let judge = Judge::new(Policy { profile, packs, guard_paths, ..Policy::default() });
            for rule in judge.rules().into_iter().filter(|rule| rule.profile == profile) {
                let catches = rule.catches.iter().map(|command| (command, true));
                for (command, should_match) in
                    catches.chain(rule.passes.iter().map(|command| (command, false)))
                {
                    let findings = judge.text(command.as_bytes(), &scene, &Elsewhere).findings;
                    if findings.iter().any(|finding| finding.rule == rule.id) != should_match {
                        wrong.push(WrongExample {
                            rule: rule.id.clone(),
                            command: command.clone(),
                            should_match,
                        });
                    }
                }
            }
        }
        wrong
    }
}

#[cfg(test)]
mod tests {
    use crate::{Judge, Policy};

    #[test]
    fn every_example_is_judged_as_its_rule_says() {
        let wrong = Judge::new(Policy::default()).wrong_examples();
        let lines: Vec<String> = wrong.iter().map(|example| format!("{example:?}")).collect();
        assert!(wrong.is_empty(), "{}", lines.join("\n"));
    }
}
