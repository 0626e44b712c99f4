//! What the judge answers.

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Ordered by strictness, so that combining verdicts is `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allow,
    Ask,
    /// Holds whatever the mode, YOLO or an allowlist says.
    Block,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Block => "block",
        }
    }
}

/// Which rules apply. Ordered by strictness.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    /// The judge takes it for `Balanced`. A session that saves files asks less with it.
    Relaxed,
    #[default]
    Balanced,
    Strict,
}

/// One reason to stop a command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// Stable id, such as `git.reset-hard`.
    pub rule: String,
    pub verdict: Verdict,
    pub description: String,
    /// What to do instead.
    pub alternative: String,
    /// What the command acts on: absolute paths, or names such as a branch or a service.
    pub targets: Vec<String>,
    /// The database, repository or remote that those names belong to, as the command gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    /// The program that does the damage, with its wrappers opened.
    pub program: String,
    /// The simple command that does the damage, as shell text. Past 4 KB it is cut, and says so.
    pub command: String,
    /// Where that command stands in the judged text, in bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<Range<usize>>,
    /// What would be lost, for a prompt to measure.
    #[serde(skip)]
    pub stakes: Vec<Stake>,
}

/// Ends the note that counts what is left out of a finding's command.
pub(crate) const CUT_END: &str = " left out]";

impl Finding {
    pub fn is_command_cut(&self) -> bool {
        self.command.ends_with(CUT_END)
    }

    /// Whether its command is `whole`, or all that it kept of it.
    pub fn stands_for(&self, whole: &str) -> bool {
        match self.command.rsplit_once('…').filter(|_| self.is_command_cut()) {
            Some((kept, _)) => whole.starts_with(kept),
            None => self.command == whole,
        }
    }
}

/// Something that a command would destroy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stake {
    /// A file, or a folder with all that is in it.
    Tree(PathBuf),
    /// The changes to tracked files that `pathspecs` (all, if empty) select, seen from `dir`.
    Uncommitted { dir: PathBuf, pathspecs: Vec<String> },
    /// The untracked files that `pathspecs` select, and the ignored ones too if `ignored`.
    Untracked { dir: PathBuf, pathspecs: Vec<String>, ignored: bool },
    /// The commits that `git rev-list` prints for `revisions` in `dir`.
    Commits { dir: PathBuf, revisions: Vec<String> },
    /// What `git ARGS` in `dir` would force or delete on a remote. If it `is_preceded` by other git
    /// commands, those may change that.
    Push { dir: PathBuf, args: Vec<String>, is_preceded: bool },
}
