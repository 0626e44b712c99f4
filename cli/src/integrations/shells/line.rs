//! What a shell's script tells the checker.
//!
//! The fields end in NUL: the earlier lines of an unfinished command, the line that was just
//! entered, and then any number of aliases, each as `NAME=VALUE` after a letter: `a`, or `g` if it
//! applies to every word.

use std::io::Write;
use std::process::{Command, Stdio};

use hermes_shim_rules::shell;

use super::aliases::Aliases;
use super::{Shell, fish};

pub struct Line {
    /// The whole command so far, with its aliases expanded.
    pub text: Vec<u8>,
    shell: Shell,
    /// Whether several lines were entered at once.
    is_paste: bool,
}

impl Line {
    pub fn decode(shell: Shell, input: &[u8]) -> Option<Self> {
        let mut fields = input.strip_suffix(b"\0")?.split(|byte| *byte == 0);
        let earlier = fields.next()?;
        let entered = fields.next()?;
        let entered = entered.strip_suffix(b"\n").unwrap_or(entered);
        let as_bash = |text: &[u8]| match shell {
            Shell::Fish => fish::requote(text),
            _ => text.to_vec(),
        };
        let mut aliases = Aliases::new(shell);
        for (kind, pair) in fields.filter_map(<[u8]>::split_first) {
            if let Some(equals @ 1..) = memchr::memchr(b'=', pair) {
                aliases.define(&pair[..equals], &as_bash(&pair[equals + 1..]), *kind == b'g');
            }
        }
        let text = aliases.expand(&as_bash(&[earlier, entered].concat()));
        Some(Self { text, shell, is_paste: entered.contains(&b'\n') })
    }

    /// Whether the shell will run nothing yet, because the command goes on or has a syntax error.
    /// A wrong yes would let a command through, so the shell's own parser has to agree with ours.
    pub fn is_unfinished(&self, shell_pid: i32) -> bool {
        // The first lines of a paste run even if the last is unfinished. Fish asks about no such line.
        if self.is_paste || self.shell == Shell::Fish {
            return false;
        }
        // An open quote, here-document or backslash swallows the `fi`.
        let wrapped = [b"if :; then :\n", &*self.text, b"\nfi\n"].concat();
        shell::parse(&wrapped).is_err() && self.shell_rejects(&wrapped, shell_pid) == Some(true)
    }

    fn shell_rejects(&self, text: &[u8], shell_pid: i32) -> Option<bool> {
        let mut command = Command::new(format!("/proc/{shell_pid}/exe"));
        command.args(if self.shell == Shell::Bash {
            ["-O", "extglob", "-n"]
        } else {
            ["-f", "-s", "-n"]
        });
        command.env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut parser = command.spawn().ok()?;
        // The parser may stop reading at the first fault. Its status tells.
        let _ = parser.stdin.take()?.write_all(text);
        parser.wait().ok()?.code().map(|code| matches!(code, 1 | 2))
    }
}
