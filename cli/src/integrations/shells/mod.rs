//! Checking each line that a person types, before their shell runs it.
//!
//! `init` prints a script that hooks the shell's line editor. On Enter, the script pipes the line
//! to `check-line`, whose exit status says whether to run it. The scripts know nothing of rules,
//! and the checker knows nothing of line editors.

mod aliases;
mod checker;
mod fish;
mod line;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use checker::may_run;
pub use line::Line;

/// The commands that `--agents` starts under `exec`.
const AGENTS: &str = "claude codex gemini opencode hermes";
/// What is said of a function that the user has under one of those names.
const KEPT: &str = "is kept, and is not guarded. Have it run: hermes-shim exec -- COMMAND";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Shell {
    /// The script that makes this shell check its lines with `binary`.
    pub fn script(self, binary: &Path, wraps_agents: bool) -> Vec<u8> {
        let (checks, wrappers) = match self {
            Self::Bash => (include_str!("init.bash"), include_str!("agents.bash")),
            Self::Zsh => (include_str!("init.zsh"), include_str!("agents.zsh")),
            Self::Fish => (include_str!("init.fish"), include_str!("agents.fish")),
        };
        let mut template = checks.to_owned();
        if wraps_agents {
            template += &wrappers.replace("@AGENTS@", AGENTS).replace("@KEPT@", KEPT);
        }
        let parts: Vec<&[u8]> = template.split("@BINARY@").map(str::as_bytes).collect();
        parts.join(&*self.quote(binary.as_os_str().as_bytes()))
    }

    fn quote(self, text: &[u8]) -> Vec<u8> {
        let mut quoted = vec![b'\''];
        for &byte in text {
            match byte {
                b'\'' => quoted.extend(br"'\''"),
                b'\\' if self == Self::Fish => quoted.extend(br"\\"),
                _ => quoted.push(byte),
            }
        }
        quoted.push(b'\'');
        quoted
    }
}
