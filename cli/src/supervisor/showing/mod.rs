//! Which text stands for a command in a prompt, a refusal and the log. None of it is cut here:
//! a surface that has no room for all of it says how much it leaves out.

mod wrapper;

use hermes_shim_rules::{Finding, is_simple_command, quote_argv};

use super::Case;
use crate::audit::{self, How};
use crate::protocol::question::{Question, Subject};

/// Past this length, or a single line, a script's flagged commands say more than its whole text.
const LONGEST_BRIEF: usize = 300;

/// What an agent meant by running `argv`: a shell's text without the agent's wrapper, or else the
/// arguments themselves. It is not redacted.
pub fn meant(argv: &[Vec<u8>]) -> String {
    match wrapper::shell_text(argv) {
        Some(text) => {
            let text = opened(text).unwrap_or_else(|| lossy(text));
            file_tool(&text).unwrap_or(text)
        }
        None => quote_argv(argv),
    }
}

/// The file that a shell's text writes, if it is an agent's file tool.
pub fn written_by_file_tool(text: &[u8]) -> Option<Vec<u8>> {
    memchr::memmem::find(text, b"trap - EXIT")?;
    wrapper::written_file(&wrapper::open(text)?)
}

fn opened(text: &[u8]) -> Option<String> {
    wrapper::open(text).map(|inner| lossy(&inner))
}

/// What stands for the script of a file tool, whose temp file means nothing to a person.
fn file_tool(text: &str) -> Option<String> {
    wrapper::written_file(text.as_bytes()).map(|path| quote_argv(&[b"write_file".to_vec(), path]))
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn is_brief(text: &str) -> bool {
    text.len() <= LONGEST_BRIEF && !text.trim_end().contains('\n')
}

#[derive(Default)]
pub struct Shown {
    pub command: String,
    /// The script, when `command` is only its flagged part.
    pub script: Option<String>,
    pub cwd: String,
    /// The brief text that is judged, without any `sh -c` around it.
    whole: Option<String>,
}

impl Shown {
    pub fn of(question: &Question, findings: &[Finding]) -> Self {
        let shown = match &question.subject {
            Subject::Exec(program) => match program.shell_text() {
                // So a program starts a shell for a command; `sh -c` is how one is written by hand.
                Some(text) if program.argv.len() == 3 && program.argv[0].starts_with(b"/") => {
                    Self::of_text(lossy(text), text, findings)
                }
                Some(text) => Self::of_text(quote_argv(&program.argv), text, findings),
                None => {
                    let command = meant(&program.argv);
                    let whole = is_brief(&command).then(|| command.clone());
                    Self { command, whole, ..Self::default() }
                }
            },
            Subject::Text { text, .. } => Self::of_text(lossy(text), text, findings),
            _ => Self { command: flagged(findings), ..Self::default() },
        };
        Self { cwd: question.cwd.to_string_lossy().into_owned(), ..shown }
    }

    /// `as_given` is `text` with the shell that runs it.
    fn of_text(as_given: String, text: &[u8], findings: &[Finding]) -> Self {
        // What is flagged must not be thrown away with the wrapper.
        let holds = |inner: &str, finding: &Finding| {
            // Inline code acts as a program that nobody typed, and its command names the interpreter.
            let typed = finding.command.split([' ', ',']).next().unwrap_or_default();
            inner.contains(&finding.program) || inner.contains(typed)
        };
        let holds_all = |inner: &String| findings.iter().all(|finding| holds(inner, finding));
        let (command, text, whole) = match opened(text).filter(holds_all) {
            Some(inner) => {
                let whole = is_simple_command(inner.as_bytes()).then(|| inner.clone());
                (inner.clone(), inner, whole)
            }
            None => (as_given, lossy(text), Some(lossy(text))),
        };
        let is_only_the_write =
            matches!(findings, [it] if it.program == "mv" && it.targets.len() == 1);
        if let Some(command) = is_only_the_write.then(|| file_tool(&text)).flatten() {
            return Self { command, ..Self::default() };
        }
        if is_brief(&text) {
            return Self { command, whole, ..Self::default() };
        }
        if is_simple_command(text.as_bytes()) || findings.iter().any(Finding::is_command_cut) {
            return Self { command: text, ..Self::default() };
        }
        Self { command: flagged(findings), script: Some(text), ..Self::default() }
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
            asked: None,
        }
    }
}

fn flagged(findings: &[Finding]) -> String {
    distinct(findings.iter().map(|finding| finding.command.as_str())).join("; ")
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

#[cfg(test)]
mod tests;
