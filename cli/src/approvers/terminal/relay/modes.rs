//! The terminal modes that an agent has switched by escape sequence, as far as they would disturb
//! a prompt or the shell that comes after it.

use std::fmt::Write;

use crate::approvers::terminal::sequences::Control;

const ORIGIN: u16 = 6;
const AUTO_WRAP: u16 = 7;
const CURSOR: u16 = 25;
const PASTE: u16 = 2004;
const MOUSE: [u16; 5] = [9, 1000, 1001, 1002, 1003];
const SYNCHRONIZED_OUTPUT: u16 = 2026;
const WIN32_INPUT: u16 = 9001;
/// Arrow keys, focus reports, mouse encodings, and reports of the theme and the size. A prompt
/// copes with these.
const HARMLESS: [u16; 8] = [1, 1004, 1005, 1006, 1015, 1016, 2031, 2048];

#[derive(Default)]
pub struct Modes {
    /// The DEC private modes that are not at their default, in the order in which they changed.
    changed: Vec<u16>,
    /// How many entries the agent has pushed on the kitty keyboard protocol's stack.
    keyboard_depth: u16,
    uses_keyboard_protocol: bool,
    /// xterm's modifyOtherKeys.
    other_keys: u16,
}

impl Modes {
    pub fn observe(&mut self, control: &Control<'_>) {
        let mut numbers = control.numbers();
        match (control.marker, control.action) {
            (Some(b'?'), b'h' | b'l') => {
                for number in numbers {
                    self.set(number, control.action == b'h');
                }
            }
            (Some(b'>'), b'u') => {
                self.keyboard_depth = self.keyboard_depth.saturating_add(1);
                self.uses_keyboard_protocol = true;
            }
            (Some(b'='), b'u') => self.uses_keyboard_protocol = true,
            (Some(b'<'), b'u') => {
                let popped = numbers.next().unwrap_or(0).max(1);
                self.keyboard_depth = self.keyboard_depth.saturating_sub(popped);
            }
            (Some(b'>'), b'm') if numbers.next() == Some(4) => {
                self.other_keys = numbers.next().unwrap_or(0);
            }
            _ => {}
        }
    }

    fn set(&mut self, mode: u16, on: bool) {
        // The mouse modes are one setting, and resetting any of them ends it.
        let is_mouse = MOUSE.contains(&mode);
        self.changed.retain(|old| *old != mode && !(is_mouse && MOUSE.contains(old)));
        let is_known = is_mouse
            || HARMLESS.contains(&mode)
            || [ORIGIN, AUTO_WRAP, CURSOR, PASTE, SYNCHRONIZED_OUTPUT, WIN32_INPUT].contains(&mode);
        if is_known && on != default(mode) {
            self.changed.push(mode);
        }
    }

    /// Gives a prompt a visible cursor, plain keys and marked pastes, and the mouse back for
    /// selecting text.
    pub fn suspend(&self) -> String {
        let mut text = switch(self.disturbing(), default);
        text += &switch([PASTE].into_iter(), |_| true);
        if self.uses_keyboard_protocol {
            text += "\x1b[>0u";
        }
        if self.other_keys != 0 {
            text += "\x1b[>4;0m";
        }
        text
    }

    /// Undoes [`Self::suspend`].
    pub fn resume(&self) -> String {
        let mut text = switch([PASTE].into_iter(), |_| false);
        text += &switch(self.disturbing(), |mode| !default(mode));
        if self.uses_keyboard_protocol {
            text += "\x1b[<u";
        }
        if self.other_keys != 0 {
            // Writing to a string cannot fail, here or below.
            let _ = write!(text, "\x1b[>4;{}m", self.other_keys);
        }
        text
    }

    /// Switches off what an agent that died has left on.
    pub fn reset(&self) -> String {
        let mut text = switch(self.changed.iter().copied(), default);
        if self.keyboard_depth > 0 {
            let _ = write!(text, "\x1b[<{}u", self.keyboard_depth);
        }
        if self.other_keys != 0 {
            text += "\x1b[>4;0m";
        }
        text
    }

    fn disturbing(&self) -> impl Iterator<Item = u16> {
        self.changed.iter().copied().filter(|mode| !HARMLESS.contains(mode))
    }
}

fn default(mode: u16) -> bool {
    matches!(mode, AUTO_WRAP | CURSOR)
}

fn switch(modes: impl Iterator<Item = u16>, on: impl Fn(u16) -> bool) -> String {
    modes.map(|mode| format!("\x1b[?{mode}{}", if on(mode) { 'h' } else { 'l' })).collect()
}

#[cfg(test)]
mod tests {
    use super::{Control, Modes};

    fn after(sequences: &[&str]) -> Modes {
        let mut modes = Modes::default();
        for sequence in sequences {
            modes.observe(&Control::parse(format!("\x1b[{sequence}").as_bytes()).unwrap());
        }
        modes
    }

    #[test]
    fn keyboard_protocols_are_put_aside_and_brought_back() {
        let modes = after(&[">7u", ">4;2m", "?2004h"]);
        assert!(modes.suspend().ends_with("\x1b[?2004h\x1b[>0u\x1b[>4;0m"));
        assert!(modes.resume().ends_with("\x1b[?2004h\x1b[<u\x1b[>4;2m"));
        assert_eq!(modes.reset(), "\x1b[?2004l\x1b[<1u\x1b[>4;0m");
    }

    #[test]
    fn an_agent_that_tidied_up_leaves_nothing_to_reset() {
        let modes = after(&["?1000;1002h", "?25l", ">1u", "<u", "?25h", "?1000l", ">4;2m", ">4m"]);
        assert_eq!(modes.reset(), "");
    }
}
