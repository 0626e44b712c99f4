//! Whether a command that names a test environment really gets a test database.
//!
//! The name alone proves nothing: without `.env.testing`, Laravel uses `.env` and says nothing.

use std::collections::BTreeSet;

use super::Eval;
use crate::pack::schema::{ProgramEntry, TestSettings};
use crate::{glob, value};

const LARGEST_SETTINGS: usize = 1 << 18;

impl Eval<'_> {
    /// Whether the variables and files that an entry asks for make its command harmless.
    pub(super) fn is_harmless_here(&self, entry: &ProgramEntry) -> bool {
        let has_variables = entry.harmless_env.iter().any(|terms| self.has_environment(terms));
        match &entry.test_settings {
            Some(settings) => {
                (has_variables || entry.harmless_env.is_empty()) && self.has_test_database(settings)
            }
            None => has_variables,
        }
    }

    fn has_environment(&self, terms: &str) -> bool {
        terms.split_whitespace().all(|term| match term.split_once('=') {
            Some((name, wanted)) => self.variable(name).as_deref() == Some(wanted),
            None => self.variable(term.trim_start_matches('!')).is_none() == term.starts_with('!'),
        })
    }

    fn has_test_database(&self, settings: &TestSettings) -> bool {
        let own = self.lines_like(&settings.file, &settings.lines);
        let is_copy = |usual: &String| self.lines_like(usual, &settings.lines) == own;
        let overrides = |condition: &String| match condition.split_once(':') {
            Some((file, line)) => !self.lines_like(file, &[line.to_owned()]).is_empty(),
            None => self.settings_path(condition).and_then(|path| self.kind_of(&path)).is_some(),
        };
        !own.is_empty()
            && !settings.differs_from.iter().any(is_copy)
            && !settings.overridden_by.iter().any(overrides)
    }

    fn settings_path(&self, file: &str) -> Option<String> {
        Some(self.resolve(&self.on_host(file)?, true)).filter(|path| value::is_exact(path))
    }

    /// The lines of a file that match one of the globs, without their quotes and blanks.
    fn lines_like(&self, file: &str, globs: &[String]) -> BTreeSet<String> {
        let Some(path) = self.settings_path(file) else { return BTreeSet::new() };
        let stored = || self.world.read_start(&value::to_path(&path), LARGEST_SETTINGS);
        let text = self.files.get(&path).cloned().or_else(|| Some(stored()?.text));
        let plain = |line: &str| {
            line.trim_start().trim_start_matches("export ").replace([' ', '\t', '"', '\''], "")
        };
        let lines = text.iter().flat_map(|text| text.lines()).map(plain);
        lines.filter(|line| globs.iter().any(|wanted| glob::matches(wanted, line))).collect()
    }
}
