//! Follows what the agent has done to the screen, in order to lend it to a prompt and give it back.
//!
//! An agent on the normal screen is easy: the prompt goes to the alternate one, and the terminal
//! keeps the rest. Only while the agent is itself on the alternate screen is a [`Picture`] kept.

use super::modes::Modes;
use super::picture::Picture;
use crate::approvers::terminal::device::Size;
use crate::approvers::terminal::sequences::{CAN, Control, Piece, Splitter};

const ENTER_ALTERNATE: &str = "\x1b[?1049h";
const LEAVE_ALTERNATE: &str = "\x1b[?1049l";
/// The default style and character set.
const PLAIN_PEN: &str = "\x1b[m\x1b(B\x0f";

pub struct Screen {
    splitter: Splitter,
    modes: Modes,
    picture: Option<Picture>,
    size: Size,
}

impl Screen {
    pub fn new(size: Size) -> Self {
        Self { splitter: Splitter::default(), modes: Modes::default(), picture: None, size }
    }

    /// Takes note of output on its way to the terminal.
    pub fn observe(&mut self, output: &[u8]) {
        let Self { splitter, modes, picture, size } = self;
        splitter.split(output, |piece| match piece {
            Piece::Text(text) => {
                if let Some(picture) = picture {
                    picture.text(text);
                }
            }
            Piece::Sequence(b"\x1bc") => (*modes, *picture) = (Modes::default(), None),
            Piece::Sequence(sequence) => {
                let control = Control::parse(sequence);
                if let Some(control) = &control {
                    modes.observe(control);
                }
                match (control.as_ref().and_then(enters_alternate), picture.as_mut()) {
                    (Some(true), None) => *picture = Some(Picture::new(*size)),
                    (Some(false), _) => *picture = None,
                    (None, Some(picture)) => picture.sequence(sequence),
                    _ => {}
                }
            }
        });
    }

    pub fn resize(&mut self, size: Size) {
        self.size = size;
        if let Some(picture) = &mut self.picture {
            picture.resize(size);
        }
    }

    /// Whether other output can come now without landing inside a character or a sequence.
    pub fn is_at_boundary(&self) -> bool {
        self.splitter.is_at_boundary()
    }

    pub fn is_alternate(&self) -> bool {
        self.picture.is_some()
    }

    /// Whether the agent should be made to redraw after [`Self::give_back`].
    pub fn needs_redraw(&self) -> bool {
        self.picture.as_ref().is_some_and(Picture::has_gaps)
    }

    pub fn modes(&self) -> &Modes {
        &self.modes
    }

    /// The text that readies the screen for a prompt.
    pub fn borrow(&self) -> String {
        let enter = if self.is_alternate() { "" } else { ENTER_ALTERNATE };
        format!("{}{enter}{}{PLAIN_PEN}", self.abort_sequence(), self.modes.suspend())
    }

    /// The text that undoes [`Self::borrow`] and all that the prompt drew.
    pub fn give_back(&self) -> String {
        match &self.picture {
            Some(picture) => picture.paint() + &self.modes.resume() + &picture.pen(),
            // Cleared for a terminal that turns out to have no alternate screen.
            None => format!("\x1b[H\x1b[J{}{LEAVE_ALTERNATE}", self.modes.resume()),
        }
    }

    /// The text that tidies up after an agent that had no chance to.
    pub fn abandon(&self) -> String {
        let leave = if self.is_alternate() {
            format!("\x1b[r{PLAIN_PEN}{LEAVE_ALTERNATE}")
        } else {
            "".into()
        };
        format!("{}{}{leave}", self.abort_sequence(), self.modes.reset())
    }

    fn abort_sequence(&self) -> String {
        if self.is_at_boundary() { String::new() } else { char::from(CAN).into() }
    }
}

/// Whether a sequence enters or leaves the alternate screen, if it does either.
fn enters_alternate(control: &Control<'_>) -> Option<bool> {
    let switches = control.marker == Some(b'?')
        && matches!(control.action, b'h' | b'l')
        && control.numbers().any(|mode| matches!(mode, 47 | 1047 | 1049));
    switches.then_some(control.action == b'h')
}

#[cfg(test)]
mod tests {
    use super::{Screen, Size};

    /// A panic in the screen model would take the agent's terminal away.
    #[test]
    fn arbitrary_output_and_sizes_leave_a_screen_to_give_back() {
        let pieces = [
            "日",
            "e\u{301}",
            "\u{301}",
            "wide text",
            "\n",
            "\r",
            "\t",
            "\x08",
            "\x0e",
            "\x0f",
            "\x1b7",
            "\x1b8",
            "\x1bM",
            "\x1b(0",
            "\x1b[?6h",
            "\x1b[?6l",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut below = |bound: usize| random.usize(..bound);
        let mut screen = Screen::new(Size { rows: 5, columns: 5 });
        screen.observe(b"\x1b[?1049h");
        for _ in 0..100_000 {
            match below(20) {
                0 => screen.resize(Size { rows: below(8) as u16, columns: below(8) as u16 }),
                1 => assert!(screen.give_back().starts_with("\x1b[r")),
                2..10 => {
                    let action = char::from(b"@ABCDEFGHJKLMPSTXbdfr`"[below(22)]);
                    screen.observe(format!("\x1b[{};{}{action}", below(10), below(10)).as_bytes());
                }
                _ => screen.observe(pieces[below(pieces.len())].as_bytes()),
            }
        }
    }
}
