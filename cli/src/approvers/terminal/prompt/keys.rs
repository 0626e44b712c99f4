//! What the bytes from a terminal mean while a prompt is up.

use crate::approvers::terminal::sequences::{Control, Piece, Splitter};

pub const PASTE_START: &[u8] = b"\x1b[200~";
pub const PASTE_END: &[u8] = b"\x1b[201~";

#[derive(Debug, PartialEq, Eq)]
pub enum Key {
    Byte(u8),
    Enter,
    Erase,
    EraseWord,
    EraseAll,
    Interrupt,
    Suspend,
    EndOfInput,
    /// By this many lines; negative is up.
    Scroll(isize),
    /// Pasted text, which is never an answer.
    Pasted,
    /// No key, but the terminal's reply to a query, or news of its focus.
    Report(Vec<u8>),
}

pub struct Keyboard {
    splitter: Splitter,
    pasting: bool,
}

impl Keyboard {
    pub fn new() -> Self {
        Self { splitter: Splitter::for_keyboard(), pasting: false }
    }

    /// After a pause, an escape was the Escape key, and a paste is over.
    pub fn paused(&mut self) {
        self.splitter.reset();
        self.pasting = false;
    }

    pub fn decode(&mut self, bytes: &[u8]) -> Vec<Key> {
        let mut keys = Vec::new();
        self.splitter.split(bytes, |piece| match piece {
            Piece::Sequence(PASTE_START) => self.pasting = true,
            Piece::Sequence(PASTE_END) => self.pasting = false,
            _ if self.pasting => keys.push(Key::Pasted),
            Piece::Text(text) => keys.extend(text.iter().filter_map(|&byte| plain(byte))),
            Piece::Sequence(sequence) => keys.extend(escaped(sequence)),
        });
        keys
    }
}

/// Whether these keys leave a line begun.
pub fn ends_mid_line(typed: &[u8]) -> bool {
    let keys = Keyboard::new().decode(typed);
    let last = keys.iter().rfind(|key| !matches!(key, Key::Report(_) | Key::Scroll(_)));
    matches!(last, Some(Key::Byte(_) | Key::Erase | Key::EraseWord | Key::Pasted))
}

fn plain(byte: u8) -> Option<Key> {
    Some(match byte {
        b'\r' | b'\n' => Key::Enter,
        0x08 | 0x7f => Key::Erase,
        0x17 => Key::EraseWord,
        0x15 => Key::EraseAll,
        0x03 => Key::Interrupt,
        0x04 => Key::EndOfInput,
        0x1a => Key::Suspend,
        0x20.. => Key::Byte(byte),
        _ => return None,
    })
}

fn escaped(sequence: &[u8]) -> Option<Key> {
    const PAGE: isize = 10;
    Some(match &sequence[1..] {
        b"OM" => Key::Enter,
        b"[A" | b"OA" => Key::Scroll(-1),
        b"[B" | b"OB" => Key::Scroll(1),
        b"[5~" => Key::Scroll(-PAGE),
        b"[6~" => Key::Scroll(PAGE),
        [b']' | b'P' | b'_', ..] => Key::Report(sequence.to_vec()),
        _ => {
            let control = Control::parse(sequence)?;
            let is_report = control.marker == Some(b'?') || b"RcntyIO".contains(&control.action);
            is_report.then(|| Key::Report(sequence.to_vec()))?
        }
    })
}
