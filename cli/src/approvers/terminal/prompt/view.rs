//! Drawing a dialog: its card, and below it the line on which the answer is typed.

use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use super::card::{Card, wrap};
use super::dialog::{Attention, Dialog};
use crate::approvers::terminal::device::Size;
use crate::base::text::escape;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// On a screen of its own. It never scrolls that screen, so scroll margins do not matter.
    Screen,
    /// Below what was printed before, where it stays.
    Inline,
}

/// Remembers what it drew for one dialog, in order to send only what changes.
pub struct View {
    placement: Placement,
    card: Vec<String>,
    size: Option<Size>,
    /// How many commands the card stands for.
    commands: usize,
    drawn: Vec<String>,
    drawn_complaint: Option<String>,
}

impl View {
    pub fn new(placement: Placement) -> Self {
        Self {
            placement,
            card: Vec::new(),
            size: None,
            commands: 0,
            drawn: Vec::new(),
            drawn_complaint: None,
        }
    }

    /// The text that brings the terminal up to date. `others` requests wait behind this one.
    pub fn draw(&mut self, dialog: &mut Dialog, size: Size, others: usize) -> String {
        let mut text = String::from(if self.size.is_none() { "\x07" } else { "" });
        if self.size != Some(size) || self.commands != dialog.request.commands {
            self.card = Card::new(size.columns, wants_colour()).request(&dialog.request);
            match self.placement {
                Placement::Screen => text += "\x1b[H\x1b[J",
                Placement::Inline if self.size.is_none() => {
                    text += &format!("\r\n{}\r\n", self.card.join("\r\n"));
                }
                Placement::Inline if self.commands != dialog.request.commands => {
                    let shared = dialog.request.shared_by();
                    text += &self.close(shared.as_deref().unwrap_or("One command waits now"));
                }
                Placement::Inline => {}
            }
            self.commands = dialog.request.commands;
            self.size = Some(size);
            self.drawn.clear();
        }
        let width = usize::from(size.columns).saturating_sub(1);
        let answer_line = answer_line(dialog, width, others);
        match self.placement {
            Placement::Screen => self.draw_screen(dialog, size, answer_line, &mut text),
            Placement::Inline => self.draw_inline(dialog, answer_line, &mut text),
        }
        text
    }

    /// The text that ends the dialog. Inline, `ending` takes the place of the answer line.
    pub fn close(&mut self, ending: &str) -> String {
        match self.placement {
            Placement::Screen => String::new(),
            Placement::Inline => format!("{}{}\r\n", self.erase_line(), escape(ending)),
        }
    }

    fn draw_screen(&mut self, dialog: &mut Dialog, size: Size, answer: String, text: &mut String) {
        let room = usize::from(size.rows).saturating_sub(2);
        let hidden = self.card.len().saturating_sub(room);
        dialog.scroll = dialog.scroll.min(hidden);
        let notice = match &dialog.complaint {
            Some(complaint) => escape(complaint).into_owned(),
            None if hidden > 0 => format!("[{hidden} more lines: the arrow keys scroll]"),
            None => String::new(),
        };
        let mut lines: Vec<_> = self.card.iter().skip(dialog.scroll).take(room).cloned().collect();
        let mut notice = wrap(&notice, usize::from(size.columns).saturating_sub(1));
        notice.resize(notice.len().clamp(1, 1 + room - lines.len()), String::new());
        lines.extend(notice);
        lines.push(answer);
        if lines == self.drawn {
            return;
        }
        for (row, line) in lines.iter().enumerate() {
            if self.drawn.get(row) != Some(line) || row + 1 == lines.len() {
                // Writing to a string cannot fail.
                let _ = write!(text, "\x1b[{};1H\x1b[K{line}", row + 1);
            }
        }
        *text += "\x1b[J";
        self.drawn = lines;
    }

    fn draw_inline(&mut self, dialog: &Dialog, answer: String, text: &mut String) {
        if dialog.complaint != self.drawn_complaint {
            *text += &self.close(dialog.complaint.as_deref().unwrap_or_default());
            self.drawn_complaint.clone_from(&dialog.complaint);
        }
        if self.drawn.first() != Some(&answer) {
            *text += &(self.erase_line() + &answer);
            self.drawn = vec![answer];
        }
    }

    fn erase_line(&mut self) -> String {
        match self.drawn.pop() {
            Some(line) if is_dumb() => format!("\r{}\r", " ".repeat(line.width())),
            Some(_) => "\r\x1b[K".into(),
            None => String::new(),
        }
    }
}

/// The choices, the time left and what was typed, in the longest form that fits.
fn answer_line(dialog: &Dialog, width: usize, others: usize) -> String {
    let names = dialog.request.offers().into_iter().map(|choice| choice.name().split_at(1));
    let (letters, words): (Vec<_>, Vec<_>) =
        names.map(|(letter, rest)| (letter, format!("[{letter}]{rest}"))).unzip();
    let letters = letters.join("/");
    let words = words.join(" | ");
    let left = dialog.request.seconds_left();
    let end = match dialog.attention {
        // The choices appear when they can be typed, unless someone is typing already.
        Attention::Opening => return String::new(),
        Attention::Discarding => "(pause typing first)".into(),
        Attention::Listening => format!("> {}", escape(&String::from_utf8_lossy(&dialog.typed))),
    };
    let queue = if others > 0 { format!(", {others} more waiting") } else { String::new() };
    let forms = [
        format!("{words}  ({left} s left{queue}) {end}"),
        format!("{}  ({left} s left{queue}) {end}", words.replace(" | ", " ")),
        format!("{words}  ({left} s left) {end}"),
        format!("{letters} ({left} s) {end}"),
    ];
    let fitting = forms.iter().find(|form| form.width() <= width).cloned();
    fitting.or_else(|| wrap(&forms[3], width).pop()).unwrap_or_default()
}

/// Whether the terminal knows no escape sequences.
pub fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|term| term == "dumb")
}

pub fn wants_colour() -> bool {
    !is_dumb() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
