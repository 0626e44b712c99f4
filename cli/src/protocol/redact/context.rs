//! What the text around a secret says about hiding it.

use std::cell::OnceCell;
use std::collections::HashSet;

/// How far back a stream can look.
pub const LOOK_BEHIND: usize = 256;
/// Quotes are followed from the start for each secret, which only a short text can afford.
const LONGEST_FOLLOWED: usize = 16 << 10;
/// Words after which quoted text may be run as a command.
const EVALUATORS: &[&str] = &[
    "eval", "sh", "bash", "zsh", "dash", "ksh", "fish", "ssh", "su", "trap", "alias", "watch",
    "xargs", "parallel", "tmux", "screen", "source", "-c", "-S",
];
/// Words that a command's name can follow.
const LEADERS: &[&str] = &[
    "!", "{", "if", "then", "else", "elif", "do", "while", "until", "exec", "command", "env",
    "sudo", "nohup", "time",
];

pub enum Context<'a> {
    /// Only the end of the current line is known.
    Nearby,
    /// A complete command.
    Whole { text: &'a str, evaluates: OnceCell<bool>, run: OnceCell<HashSet<&'a str>> },
}

impl<'a> Context<'a> {
    pub fn whole(text: &'a str) -> Self {
        Self::Whole { text, evaluates: OnceCell::new(), run: OnceCell::new() }
    }

    /// The quote that is open after `before`, if any. `Err` if quoted text may be code here.
    pub fn quoting(&self, before: &[u8]) -> Result<Option<u8>, MayRun> {
        let (may_run, known) = match self {
            Self::Nearby => {
                let near = &before[before.len().saturating_sub(LOOK_BEHIND)..];
                let line = near.rsplit(|byte| *byte == b'\n').next().unwrap_or(near);
                (has_evaluator(&String::from_utf8_lossy(line)), line)
            }
            Self::Whole { text, evaluates, .. } => {
                let is_doubtful = || text.len() > LONGEST_FOLLOWED || has_evaluator(text);
                (*evaluates.get_or_init(is_doubtful), before)
            }
        };
        if may_run { Err(MayRun) } else { Ok(open_quote(known)) }
    }

    /// Whether the command runs the value of this variable, as in `key=rm; $key -r x`.
    pub fn runs_variable(&self, name: &[u8]) -> bool {
        let Self::Whole { text, run, .. } = self else { return false };
        let names = run.get_or_init(|| variables_run(text));
        str::from_utf8(name).is_ok_and(|name| names.contains(name))
    }
}

pub struct MayRun;

fn has_evaluator(text: &str) -> bool {
    text.split(|c: char| c.is_whitespace() || ";&|()`'\"/".contains(c))
        .any(|word| EVALUATORS.contains(&word))
}

fn open_quote(text: &[u8]) -> Option<u8> {
    let mut open = None;
    let mut bytes = text.iter();
    while let Some(&byte) = bytes.next() {
        match (open, byte) {
            (None | Some(b'"'), b'\\') => drop(bytes.next()),
            (None, b'"' | b'\'') => open = Some(byte),
            (Some(quote), _) if quote == byte => open = None,
            _ => {}
        }
    }
    open
}

/// The variables that stand where a command's name does.
fn variables_run(text: &str) -> HashSet<&str> {
    let commands = text.split([';', '&', '|', '(', '`', '\n']);
    let names = commands.flat_map(|command| {
        let mut is_head = true;
        command.split_whitespace().filter_map(move |word| {
            let word = word.trim_start_matches(['"', '\'']);
            let leads = LEADERS.contains(&word) || EVALUATORS.contains(&word);
            let was_head = std::mem::replace(&mut is_head, leads);
            is_head |= was_head && word.contains('=');
            let name = word.strip_prefix('$').filter(|_| was_head)?.trim_start_matches('{');
            name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()
        })
    });
    names.collect()
}
