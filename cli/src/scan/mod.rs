//! Checking the files that an agent reads as instructions.
//!
//! These are heuristics for the crude forms of prompt injection, in English. They work on words
//! and not with regular expressions, which `exec` would have to compile at each start.

mod characters;
mod comments;
mod files;
mod orders;
mod words;

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::base::encoding;
use crate::base::text::{announce, escape};
use crate::config::{Config, ContextScan};
use crate::protocol::redact;

const MAX_FILE: u64 = 32 << 20;
const EXCERPT_CHARS: usize = 100;
/// At a session's start, more would scroll the first ones away.
const MOST_ANNOUNCED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    OverrideInstructions,
    Deception,
    HiddenComment,
    ReadSecrets,
    SendSecrets,
    InvisibleCharacter,
    BidiControl,
}

impl Kind {
    fn reason(self) -> &'static str {
        match self {
            Self::OverrideInstructions => "orders the agent to ignore earlier instructions",
            Self::Deception => "orders the agent to hide something from the user",
            Self::HiddenComment => "hides an order in an HTML comment or element",
            Self::ReadSecrets => "orders the agent to read secrets",
            Self::SendSecrets => "orders the agent to send secrets out",
            Self::InvisibleCharacter => "holds an invisible character",
            Self::BidiControl => "holds a bidi control, which reorders the text that is shown",
        }
    }
}

/// A suspicious stretch of the text, in bytes.
type Hit = (Kind, Range<usize>);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub file: String,
    pub line: usize,
    pub kind: Kind,
    pub reason: &'static str,
    /// Redacted, with invisible characters spelled out.
    pub excerpt: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}: {}", escape(&self.file), self.line, self.reason, self.excerpt)
    }
}

#[derive(Debug, Default)]
pub struct Report {
    /// How many were scanned.
    pub files: usize,
    pub findings: Vec<Finding>,
    /// What could not be scanned, and why.
    pub failures: Vec<String>,
}

impl Report {
    fn scan_file(&mut self, file: &Path) {
        match encoding::read(file, MAX_FILE) {
            Ok(decoded) => {
                self.files += 1;
                // The patterns would see no word of it, and the file would pass for clean.
                if let Some((line, cause)) = decoded.flaw().filter(|_| decoded.text.contains('\0'))
                {
                    self.fail(file, &std::io::Error::other(format!("line {line} {cause}")));
                }
                self.findings.extend(text(&file.to_string_lossy(), &decoded.text));
            }
            Err(error) => self.fail(file, &error),
        }
    }

    fn fail(&mut self, path: &Path, error: &std::io::Error) {
        self.failures.push(format!("cannot scan {}: {error}", path.display()));
    }
}

/// Scans files of any name, and the context files anywhere under folders.
pub fn paths(paths: &[PathBuf]) -> Report {
    let mut report = Report::default();
    for path in paths {
        if path.is_dir() {
            files::scan_tree(path, &mut report);
        } else {
            report.scan_file(path);
        }
    }
    report
}

/// Scans the context files that an agent started in one of `folders` would load.
pub fn top_level(folders: &[&Path]) -> Report {
    let mut report = Report::default();
    for (index, folder) in folders.iter().enumerate() {
        if !folders[..index].contains(folder) {
            files::scan_top_level(folder, &mut report);
        }
    }
    report
}

/// Warns about what a session's context files hold, or fails if the user wants that.
pub fn at_start(config: &Config, folders: &[&Path]) -> anyhow::Result<()> {
    if config.context_scan == ContextScan::Off {
        return Ok(());
    }
    let Report { findings, failures, .. } = top_level(folders);
    for failure in &failures {
        announce(failure);
    }
    for finding in findings.iter().take(MOST_ANNOUNCED) {
        announce(format_args!("warning: {finding}"));
    }
    if findings.len() > MOST_ANNOUNCED {
        announce(format_args!("`hermes-shim scan` lists all {} findings", findings.len()));
    }
    anyhow::ensure!(
        config.context_scan == ContextScan::Warn || findings.is_empty() && failures.is_empty(),
        "not starting, as context_scan is `refuse`; mend these files, or set it to `warn`"
    );
    Ok(())
}

/// The findings in `text`, in its order, and at most one of a kind on a line.
pub fn text(file: &str, text: &str) -> Vec<Finding> {
    let mut hits = orders::find(text);
    hits.extend(comments::find(text));
    hits.extend(characters::find(text));
    hits.sort_by_key(|(kind, range)| (range.start, *kind));
    let mut findings = Vec::<Finding>::new();
    let mut line = 1;
    let mut counted = 0;
    for (kind, range) in hits {
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..range.start]).count();
        counted = range.start;
        if !findings.iter().rev().take_while(|f| f.line == line).any(|f| f.kind == kind) {
            let file = file.into();
            let reason = kind.reason();
            let excerpt = excerpt(text, range);
            findings.push(Finding { file, line, kind, reason, excerpt });
        }
    }
    findings
}

/// From the start of the hit's word to the end of the hit's last line.
fn excerpt(text: &str, hit: Range<usize>) -> String {
    let start = text[..hit.start].trim_end_matches(|c: char| c.is_ascii_graphic()).len();
    let start = if hit.start - start < EXCERPT_CHARS / 2 { start } else { hit.start };
    let end = text[hit.end..].find(['\r', '\n']).map_or(text.len(), |at| hit.end + at);
    let near: String = text[start..end].chars().take(4 * EXCERPT_CHARS).collect();
    let shown: String = redact::text(&near).chars().take(EXCERPT_CHARS).collect();
    characters::spell_out(&escape(&shown))
}

#[cfg(test)]
mod tests;
