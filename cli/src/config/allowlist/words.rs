//! An entry for those who do not read YAML: its id, and what it allows in a sentence.

use hermes_shim_rules::{Judge, Policy};
use ring::digest::{SHA256, digest};

use super::AllowlistEntry;
use super::entry::NO_WORKSPACE;
use crate::base::text::list_some;

const TARGETS_NAMED: usize = 3;
const ID_BYTES: usize = 8;

impl AllowlistEntry {
    /// It depends on the entry alone, so an id never comes to mean another entry.
    pub fn id(&self) -> String {
        let hash = digest(&SHA256, self.to_yaml().as_bytes());
        hash.as_ref()[..ID_BYTES].iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// What the entry allows, as a phrase that can follow "Allows".
    pub fn in_words(&self) -> String {
        let scope = match self {
            Self::Text(text) if self.reach().contains(text.as_str()) => return self.reach(),
            Self::Text(text) => return format!("{}: {text}", self.reach()),
            Self::Scoped(scope) => scope,
        };
        let what = match (&scope.targets, &scope.command) {
            (Some(targets), None) => format!("on {}", list_some(targets, TARGETS_NAMED)),
            (Some(targets), Some(command)) => {
                format!("for `{command}` on {}", list_some(targets, TARGETS_NAMED))
            }
            (None, Some(command)) => format!("for `{command}`"),
            (None, None) => "on any target".into(),
        };
        let sessions = match scope.workspace.as_deref() {
            None => "in every session".into(),
            Some(NO_WORKSPACE) => "in sessions outside a project".into(),
            Some(workspace) => format!("in sessions in {workspace}"),
        };
        let at = scope.place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
        format!("the rule {} {what}{at}, {sessions}", scope.rule)
    }

    /// What the entry's rule guards against, if it names a built-in one.
    pub fn danger(&self) -> Option<String> {
        let (Self::Text(id) | Self::Scoped(super::entry::Scope { rule: id, .. })) = self;
        Judge::new(Policy::default()).rule(id).map(|rule| rule.description.clone())
    }
}
