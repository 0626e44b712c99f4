//! A prompt over the agent's screen. It stays up from one request to the next.

use std::time::Instant;

use nix::sys::termios::Termios;

use super::line::Line;
use super::rivals::PausedRivals;
use super::screen::Screen;
use crate::approvers::terminal::prompt::{Dialog, Placement, View, is_dumb};
use crate::protocol::approval::Request;

pub struct Overlay {
    pub dialog: Dialog,
    view: View,
    placement: Placement,
    /// The modes of a shared terminal, to go back to.
    modes_before: Option<Termios>,
    _rivals: Option<PausedRivals>,
}

impl Overlay {
    pub fn open(request: Request, line: &mut Line, screen: &Screen) -> Self {
        let is_contested = line.is_shared() && (line.has_rival() || line.terminal.has_reader());
        let rivals = is_contested.then(PausedRivals::pause);
        let modes_before = line.terminal.modes().ok().filter(|_| line.is_shared());
        if line.is_shared() {
            line.terminal.read_keys();
        }
        // Output that comes through a pipe cannot be held back, and would be lost with the
        // alternate screen.
        let has_screen = screen.is_alternate() || (line.streams[1] && has_alternate_screen());
        let placement = if has_screen { Placement::Screen } else { Placement::Inline };
        match placement {
            Placement::Screen => line.show(screen.borrow().as_bytes()),
            Placement::Inline if is_dumb() => {}
            Placement::Inline => line.show(screen.modes().suspend().as_bytes()),
        }
        let dialog = Dialog::new(request, Instant::now());
        let view = View::new(placement);
        Self { dialog, view, placement, modes_before, _rivals: rivals }
    }

    pub fn draw(&mut self, line: &mut Line, others: usize) {
        let text = self.view.draw(&mut self.dialog, line.terminal.size(), others);
        line.show(text.as_bytes());
    }

    /// Ends the dialog that is shown, and begins another.
    pub fn turn_to(&mut self, request: Request, ending: &str, line: &mut Line) {
        line.show(self.view.close(ending).as_bytes());
        let was_mid_line = self.dialog.is_mid_line();
        self.dialog = Dialog::new(request, Instant::now());
        self.view = View::new(self.placement);
        if was_mid_line {
            self.dialog.inherit_line();
        }
    }

    pub fn close(mut self, ending: &str, line: &mut Line, screen: &Screen) {
        line.show(self.view.close(ending).as_bytes());
        match self.placement {
            Placement::Screen => line.show(screen.give_back().as_bytes()),
            Placement::Inline if is_dumb() => {}
            Placement::Inline => line.show(screen.modes().resume().as_bytes()),
        }
        line.send();
        if let Some(modes) = self.modes_before.as_ref().filter(|_| line.terminal.is_foreground()) {
            line.terminal.set_modes(modes);
        }
    }
}

fn has_alternate_screen() -> bool {
    let term = std::env::var("TERM").unwrap_or_default();
    let lacks_it = matches!(&*term, "dumb" | "linux" | "ansi") || term.starts_with("vt");
    // GNU screen has one only if it is configured to.
    !lacks_it && std::env::var_os("STY").is_none()
}
