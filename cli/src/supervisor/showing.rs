//! Which text stands for a command in a prompt, a refusal and the log.

use hermes_shim_rules::{Finding, quote_argv};

use super::Case;
use crate::audit::{self, How};
use crate::protocol::question::{Question, Subject};

/// Agents wrap each command in a script of their own. Past this length, or a single line, the
/// flagged commands say more than the whole text.
const LONGEST_WHOLE: usize = 300;
const LONGEST: usize = 16 << 10;

pub struct Shown {
    pub command: String,
    pub cwd: String,
    /// The whole text that is judged, when that is what is shown, without any `sh -c` around it.
    whole: Option<String>,
}

impl Shown {
    pub fn of(question: &Question, findings: &[Finding]) -> Self {
        let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let texts = match &question.subject {
            Subject::Exec(program) => {
                let command = quote_argv(&program.argv);
                let inner = program.shell_text().map_or_else(|| command.clone(), lossy);
                Some((command, inner))
            }
            Subject::Text { text, .. } => Some((lossy(text), lossy(text))),
            Subject::Signal { .. } | Subject::Write(_) => None,
        };
        let is_brief =
            |inner: &str| inner.len() <= LONGEST_WHOLE && !inner.trim_end().contains('\n');
        let (mut command, whole) = match texts.filter(|(_, inner)| is_brief(inner)) {
            Some((command, inner)) => (command, Some(inner)),
            None => {
                (distinct(findings.iter().map(|finding| finding.command.as_str())).join("; "), None)
            }
        };
        shorten(&mut command, LONGEST);
        Self { command, cwd: question.cwd.to_string_lossy().into_owned(), whole }
    }

    /// The text that an allowlist's commands and globs are compared with.
    pub fn text_for<'a>(&'a self, finding: &'a Finding) -> &'a str {
        self.whole.as_deref().unwrap_or(&finding.command)
    }

    pub fn decision(
        &self,
        id: &str,
        case: &Case,
        allowed: bool,
        how: How,
    ) -> audit::DecisionRecord {
        audit::DecisionRecord {
            approval_id: Some(id.to_owned()),
            command: self.command.clone(),
            cwd: self.cwd.clone(),
            pid: case.ancestry.first().map(|caller| caller.id.pid),
            findings: case.findings.clone(),
            allowed,
            how,
            by: None,
            choice: None,
            reason: None,
        }
    }
}

/// The first of each, in order.
pub fn distinct<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    texts.filter(|text| seen.insert(*text)).collect()
}

/// Cuts a text to about `limit` bytes, and says how much is missing.
pub fn shorten(text: &mut String, limit: usize) {
    if text.len() > limit {
        let end = (0..=limit).rev().find(|&index| text.is_char_boundary(index)).unwrap_or(0);
        let missing = text.len() - end;
        text.truncate(end);
        text.push_str(&format!("… ({missing} more bytes)"));
    }
}
