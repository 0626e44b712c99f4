//! A copy of a full-screen agent's screen, from which to paint it again after a prompt.
//!
//! A terminal has one alternate screen, so a prompt has to overwrite the agent's. The copy is a
//! [`vt100`] screen, helped with the sequences that curses programs use and that crate lacks.

use std::num::NonZeroU16;

use crate::approvers::terminal::device::Size;
use crate::approvers::terminal::sequences::Control;

/// What `_` to `~` stand for in the DEC line-drawing character set.
const LINE_DRAWING: &str = " ◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";
const INSERT_MODE: &[u16] = &[4];
const SHIFT_OUT: u8 = 0x0e;
const SHIFT_IN: u8 = 0x0f;

pub struct Picture {
    parser: vt100::Parser<Gaps>,
    /// Whether G0 and G1 hold the line-drawing set, and which of them is in use.
    draws_lines: [bool; 2],
    shift: usize,
    margins: Vec<u8>,
}

/// Notes that the agent drew something that the copy does not hold.
struct Gaps(bool);

impl vt100::Callbacks for Gaps {
    fn unhandled_csi(
        &mut self,
        _: &mut vt100::Screen,
        marker: Option<u8>,
        _: Option<u8>,
        parameters: &[&[u16]],
        action: char,
    ) {
        // Blinking, hidden, struck out, and kinds of underline. Switching them off loses nothing.
        let is_style =
            |style: &&[u16]| matches!(style, [5 | 6 | 8 | 9 | 21 | 53 | 58, ..] | [4, _]);
        self.0 |= match (marker, action) {
            (None, 'm') => parameters.iter().any(is_style),
            (None, 'h') => parameters.contains(&INSERT_MODE),
            // Moves by tab stop or by distance.
            (None, _) => "gIZae".contains(action),
            _ => false,
        };
    }
}

impl Picture {
    pub fn new(size: Size) -> Self {
        let (rows, columns) = dimensions(size);
        let parser = vt100::Parser::new_with_callbacks(rows, columns, 0, Gaps(false));
        Self { parser, draws_lines: [false; 2], shift: 0, margins: Vec::new() }
    }

    pub fn resize(&mut self, size: Size) {
        let (rows, columns) = dimensions(size);
        if self.parser.screen().size() != (rows, columns) {
            self.parser.set_size(rows, columns);
            self.margins.clear();
        }
    }

    pub fn text(&mut self, text: &[u8]) {
        if self.draws_lines == [false; 2] && self.shift == 0 && !text.contains(&SHIFT_OUT) {
            return self.parser.process(text);
        }
        for &byte in text {
            let glyph = byte.checked_sub(b'_').filter(|_| self.draws_lines[self.shift]);
            match (byte, glyph.and_then(|index| LINE_DRAWING.chars().nth(index.into()))) {
                (SHIFT_OUT | SHIFT_IN, _) => self.shift = usize::from(byte == SHIFT_OUT),
                (_, Some(glyph)) => self.parser.process(glyph.encode_utf8(&mut [0; 4]).as_bytes()),
                (_, None) => self.parser.process(&[byte]),
            }
        }
    }

    pub fn sequence(&mut self, sequence: &[u8]) {
        match &sequence[1..] {
            [b'(', set] => self.draws_lines[0] = *set == b'0',
            [b')', set] => self.draws_lines[1] = *set == b'0',
            b"D" => self.parser.process(b"\n"),
            b"E" => self.parser.process(b"\r\n"),
            b"[s" => self.parser.process(b"\x1b7"),
            b"[u" => self.parser.process(b"\x1b8"),
            // Links, images, and drawing without wrapping.
            [b']', b'8', b';', ..] | [b'_', b'G', ..] | b"[?7l" => {
                self.parser.callbacks_mut().0 = true
            }
            [b']' | b'P' | b'_' | b'^' | b'X', ..] => {}
            _ => {
                let sets_margins = |it: Control<'_>| {
                    it.action == b'r' && it.marker.is_none() && !it.has_intermediate()
                };
                if Control::parse(sequence).is_some_and(sets_margins) {
                    self.margins = sequence.to_vec();
                }
                self.parser.process(sequence);
            }
        }
    }

    /// Whether only the agent itself can bring back all that it drew.
    pub fn has_gaps(&self) -> bool {
        self.parser.callbacks().0
    }

    /// Paints the cells. It needs a terminal in its default modes.
    pub fn paint(&self) -> String {
        format!("\x1b[r{}", self.parser.screen().contents_formatted())
    }

    /// Brings back the margins, the cursor, the pen and the character sets.
    pub fn pen(&self) -> String {
        let screen = self.parser.screen();
        let mut text = String::from_utf8_lossy(&self.margins).into_owned();
        text += &(screen.cursor_state_formatted() + &screen.attributes_formatted());
        text += if self.draws_lines[0] { "\x1b(0" } else { "" };
        text += if self.shift == 1 { "\x0e" } else { "" };
        text
    }
}

/// Bounded, because any number can be set as a terminal's size.
fn dimensions(size: Size) -> (NonZeroU16, NonZeroU16) {
    let bound = |length: u16| NonZeroU16::new(length.clamp(2, 1000)).unwrap_or(NonZeroU16::MIN);
    (bound(size.rows), bound(size.columns))
}
