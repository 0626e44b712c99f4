//! Masking output of any length, however it is cut into reads.

use super::masker::Found;
use super::{Masker, colour};

/// Ordinary text often ends in this much of some secret.
const LONGEST_COINCIDENCE: usize = 4;
/// A password may begin with the words in which a prompt ends.
const LONGEST_PHRASE: usize = 20;

/// Holds back only an end that may be the start of a secret.
#[derive(Default)]
pub struct Stream {
    tail: Vec<u8>,
    /// How much of the tail was passed on all the same.
    released: usize,
}

impl Stream {
    /// Takes more input, and appends to `out` what can be decided by now. The masker may know more
    /// secrets from one call to the next.
    pub fn push(&mut self, masker: &Masker, input: &[u8], out: &mut Vec<u8>) {
        if self.tail.is_empty() {
            return self.pass(masker, input, false, out);
        }
        let mut text = std::mem::take(&mut self.tail);
        text.extend_from_slice(input);
        self.pass(masker, &text, false, out);
    }

    /// Whether what is held back is most likely the end of a prompt or a line, for which somebody
    /// may be waiting.
    pub fn holds_by_coincidence(&self) -> bool {
        if self.released == self.tail.len() {
            return false;
        }
        let shown = colour::without_codes(&self.tail);
        let is_plain = shown.len() <= LONGEST_PHRASE && is_plain(&shown);
        shown.len() <= LONGEST_COINCIDENCE || is_plain || shown.ends_with(b"\n")
    }

    /// Passes on what is held back. If it was the start of a secret, the rest will still be masked.
    pub fn release(&mut self, masker: &Masker, out: &mut Vec<u8>) {
        if masker.secrets_in(&self.tail).next().is_some() {
            let text = std::mem::take(&mut self.tail);
            return self.pass(masker, &text, true, out);
        }
        out.extend_from_slice(&self.tail[self.released..]);
        self.released = self.tail.len();
    }

    fn pass(&mut self, masker: &Masker, text: &[u8], is_whole: bool, out: &mut Vec<u8>) {
        let released = self.released;
        let unsent = |start: usize, end: usize| &text[start.max(released).min(end)..end];
        let mut from = 0;
        let tail_start = loop {
            match masker.find(text, from, is_whole) {
                Some(Found::Secret(place, mask)) => {
                    out.extend_from_slice(unsent(from, place.start));
                    out.extend_from_slice(mask.as_bytes());
                    from = place.end;
                }
                Some(Found::Unfinished(start)) => break start,
                None => break text.len(),
            }
        };
        out.extend_from_slice(unsent(from, tail_start));
        self.tail = text[tail_start..].to_vec();
        self.released = released.saturating_sub(tail_start);
    }
}

/// Words or a number, as the start of a key hardly ever is.
fn is_plain(text: &[u8]) -> bool {
    let is_word = |word: &[u8]| match word {
        [first, rest @ ..] => {
            first.is_ascii_alphabetic() && rest.iter().all(u8::is_ascii_lowercase)
        }
        [] => true,
    };
    text.iter().all(u8::is_ascii_digit) || text.split(|byte| b"-_.: ".contains(byte)).all(is_word)
}
