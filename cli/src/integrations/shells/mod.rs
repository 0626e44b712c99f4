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

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Shell {
    /// The script that makes this shell check its lines with `binary`.
    pub fn script(self, binary: &Path) -> Vec<u8> {
        let template = match self {
            Self::Bash => include_str!("init.bash"),
            Self::Zsh => include_str!("init.zsh"),
            Self::Fish => include_str!("init.fish"),
        };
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
