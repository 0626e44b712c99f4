//! Shell text that provably holds nothing for the judge.
//!
//! It is plain words, or a list of such commands: no quote, expansion, pipe or redirection, and
//! nothing that the shell itself acts on. Any word may be the program that a launcher before it
//! starts, so each must pass the gate with the words after it. The programs meet the gate again
//! when they start.

use crate::Table;
use crate::format::{FLAGGED, SECRETS};

/// The work grows with the square of the number of words.
const MOST_BYTES: usize = 400;
const SEPARATORS: [&[u8]; 3] = [b";", b"&&", b"||"];
/// The reserved words and builtins of dash and bash that do more than print or test.
const SHELL_WORDS: &[u8] = b". alias bg bind builtin case command compgen complete coproc declare \
    disown do done elif else enable esac eval exec export fc fg fi for function hash history if jobs \
    kill let local mapfile printf read readarray readonly select set shopt source suspend then trap \
    typeset unalias unset until while";

impl Table<'_> {
    /// Whether the judge must see `sh -c TEXT`. `adds` says which programs a user's rules name.
    pub fn flags_text(&self, text: &[u8], adds: impl Fn(&[u8]) -> bool) -> bool {
        let is_separator = |word: &[u8]| SEPARATORS.contains(&word);
        // `a;` is two words.
        let mut words = text
            .split(|&byte| byte == b' ')
            .flat_map(|word| word.strip_suffix(b";").map_or([word, b""], |word| [word, b";"]))
            .filter(|word| !word.is_empty());
        if text.len() > MOST_BYTES {
            return true;
        }
        let mut is_first = true;
        while let Some(word) = words.next() {
            let name = word.rsplit(|&byte| byte == b'/').next().unwrap_or(word);
            let arguments = words.clone().take_while(|word| !is_separator(word));
            let is_flagged = match is_separator(word) {
                true => is_first,
                false => {
                    !word.iter().all(is_plain)
                        || is_first && is_syntax(word)
                        || is_shell_word(word) && word != b"."
                        || adds(name)
                        || self.prints_files(name)
                        || self.flags_program(false, word, arguments)
                }
            };
            if is_flagged {
                return true;
            }
            is_first = is_separator(word);
        }
        false
    }

    /// Which file that is can depend on the folder, and only the judge knows that.
    fn prints_files(&self, name: &[u8]) -> bool {
        self.step(self.walk(self.starts().0, name.iter().copied()), SECRETS) == FLAGGED
    }
}

/// Whether text that the gate clears is more than one command.
pub fn is_list(text: &[u8]) -> bool {
    text.iter().any(|&byte| matches!(byte, b';' | b'&' | b'|'))
}

fn is_plain(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric()
        || matches!(byte, b'_' | b'-' | b'.' | b'/' | b',' | b':' | b'+' | b'=')
}

/// In a command's first place: an assignment, an option of the shell's own, or `.`.
fn is_syntax(word: &[u8]) -> bool {
    matches!(word, [b'-' | b'+', ..] | b".") || word.contains(&b'=')
}

fn is_shell_word(word: &[u8]) -> bool {
    SHELL_WORDS.split(|&byte| byte == b' ').any(|known| known == word)
}
