//! Splits a terminal's byte stream into text and whole escape sequences.
//!
//! Parser crates report what a sequence means and drop its bytes. A relay needs the bytes, and
//! needs to know where it may cut in.

use memchr::{memchr, memchr3};

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;
/// Aborts a sequence.
pub const CAN: u8 = 0x18;
/// Of a longer sequence, such as an image, only the start is kept.
const LONGEST: usize = 4096;

#[derive(Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(&'a [u8]),
    Sequence(&'a [u8]),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Text,
    Escape,
    /// After `ESC [`, or a keyboard's `ESC O`.
    Control,
    /// In an OSC, DCS, APC, PM or SOS string.
    String,
    StringEscape,
}

#[derive(Default)]
pub struct Splitter {
    state: State,
    sequence: Vec<u8>,
    from_keyboard: bool,
    /// How many bytes the last UTF-8 character still lacks.
    lacking: usize,
}

impl Splitter {
    pub fn for_keyboard() -> Self {
        Self { from_keyboard: true, ..Self::default() }
    }

    /// Whether the stream stands between two characters or sequences.
    pub fn is_at_boundary(&self) -> bool {
        self.state == State::Text && self.lacking == 0
    }

    /// Gives up on an unfinished sequence.
    pub fn reset(&mut self) {
        (self.state, self.lacking) = (State::Text, 0);
    }

    pub fn split(&mut self, mut bytes: &[u8], mut each: impl FnMut(Piece<'_>)) {
        while !bytes.is_empty() {
            let run = match self.state {
                State::Text => memchr(ESC, bytes).unwrap_or(bytes.len()),
                State::String => memchr3(ESC, BEL, CAN, bytes).unwrap_or(bytes.len()),
                _ => 0,
            };
            let (taken, rest) = bytes.split_at(run.max(1));
            bytes = rest;
            if run > 0 && self.state == State::Text {
                self.count_lacking(taken);
                each(Piece::Text(taken));
            } else if run > 0 {
                self.keep(taken);
            } else if self.advance(taken[0]) {
                each(Piece::Sequence(&self.sequence));
            }
        }
    }

    /// Returns whether `byte` ends a sequence.
    fn advance(&mut self, byte: u8) -> bool {
        if self.state == State::StringEscape && byte != b'\\' {
            // The escape broke off the string, and begins a sequence of its own.
            self.state = State::Text;
            self.advance(ESC);
        }
        let bare = self.state == State::Escape && self.sequence.len() == 1;
        self.state = match (self.state, byte) {
            (State::String, ESC) => State::StringEscape,
            (_, ESC) => {
                self.sequence.clear();
                self.lacking = 0;
                State::Escape
            }
            (_, CAN) => State::Text,
            (_, b'[') if bare => State::Control,
            (_, b'O') if bare && self.from_keyboard => State::Control,
            (_, b']' | b'P' | b'_' | b'^' | b'X') if bare => State::String,
            (State::Escape, 0x20..=0x2f) => State::Escape,
            (State::Control, 0x20..=0x3f) => State::Control,
            _ => State::Text,
        };
        self.keep(&[byte]);
        self.state == State::Text && byte != CAN
    }

    fn keep(&mut self, bytes: &[u8]) {
        let room = LONGEST - self.sequence.len();
        self.sequence.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn count_lacking(&mut self, text: &[u8]) {
        for byte in &text[text.len().saturating_sub(4)..] {
            self.lacking = match byte.leading_ones() {
                1 => self.lacking.saturating_sub(1),
                length @ 2..=4 => length as usize - 1,
                _ => 0,
            };
        }
    }
}

/// A sequence that starts with `ESC [`.
pub struct Control<'a> {
    /// One of `<=>?`, if the parameters start with it.
    pub marker: Option<u8>,
    parameters: &'a [u8],
    pub action: u8,
}

impl<'a> Control<'a> {
    pub fn parse(sequence: &'a [u8]) -> Option<Self> {
        let (&action, body) = sequence.strip_prefix(b"\x1b[")?.split_last()?;
        let marker = body.first().copied().filter(|byte| b"<=>?".contains(byte));
        Some(Self { marker, parameters: &body[usize::from(marker.is_some())..], action })
    }

    /// Whether a byte such as `$` or a space stands before the action and changes its meaning.
    pub fn has_intermediate(&self) -> bool {
        self.parameters.last().is_some_and(|byte| *byte < b'0')
    }

    /// A parameter that is left out, or is no plain number, counts as zero.
    pub fn numbers(&self) -> impl Iterator<Item = u16> + 'a {
        let number = |digits| str::from_utf8(digits).ok()?.parse().ok();
        self.parameters.split(|byte| *byte == b';').map(move |digits| number(digits).unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use super::{Piece, Splitter};

    fn sequences(chunks: std::slice::Chunks<'_, u8>) -> (Vec<u8>, Vec<Vec<u8>>) {
        let mut splitter = Splitter::default();
        let mut text = Vec::new();
        let mut found = Vec::new();
        for chunk in chunks {
            splitter.split(chunk, |piece| match piece {
                Piece::Text(bytes) => text.extend_from_slice(bytes),
                Piece::Sequence(bytes) => found.push(bytes.to_vec()),
            });
        }
        (text, found)
    }

    #[test]
    fn pieces_do_not_depend_on_where_reads_end() {
        let stream = b"a\x1b[?1;25hb\x1b]0;title\x07c\x1bPq#\x1b\\\x1b(0d\x1b]8;\x1b7\x1b[1\x18e";
        let expected: [&[u8]; 5] =
            [b"\x1b[?1;25h", b"\x1b]0;title\x07", b"\x1bPq#\x1b\\", b"\x1b(0", b"\x1b7"];
        for length in 1..stream.len() {
            let (text, found) = sequences(stream.chunks(length));
            assert_eq!(text, b"abcde");
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn there_is_no_boundary_inside_a_character_or_a_sequence() {
        let mut splitter = Splitter::default();
        let boundaries = "日\x1b[mx".bytes().map(|byte| {
            splitter.split(&[byte], |_| {});
            splitter.is_at_boundary()
        });
        assert!(boundaries.eq([false, false, true, false, false, true, true]));
    }
}
