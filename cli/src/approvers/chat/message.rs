//! A chat message as styled pieces of text. Each platform quotes them for its own markup.

use crate::base::text::{escape, spell_out};
use crate::protocol::approval::Choice;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Bold,
    /// Fixed width, and never turned into a link.
    Code,
    /// The same, as a paragraph of its own.
    Block,
}

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub pieces: Vec<(Style, String)>,
    pub buttons: Vec<Button>,
}

#[derive(Clone, Debug)]
pub struct Button {
    pub label: &'static str,
    pub approval_id: String,
    pub choice: Choice,
}

/// What a platform's messages can hold.
pub struct Format {
    pub longest: usize,
    /// The length that the platform counts, with its markup.
    pub length: fn(&Message) -> usize,
    pub most_buttons: usize,
    pub can_edit: bool,
}

impl Format {
    pub fn fits(&self, message: &Message) -> bool {
        (self.length)(message) <= self.longest
    }
}

impl Button {
    /// What comes back when it is pressed.
    pub fn data(&self) -> String {
        format!("{}:{}", self.choice.name(), self.approval_id)
    }
}

impl Message {
    pub fn plain(text: impl Into<String>) -> Self {
        let mut message = Self::default();
        message.add(Style::Plain, text);
        message
    }

    pub fn add(&mut self, style: Style, text: impl Into<String>) -> &mut Self {
        let text = text.into();
        if !text.is_empty() {
            self.pieces.push((style, text));
        }
        self
    }

    pub fn text(&self) -> String {
        self.pieces.iter().map(|(_, text)| text.as_str()).collect()
    }

    pub fn length(&self) -> usize {
        self.pieces.iter().map(|(_, text)| length(text)).sum()
    }
}

/// Chat services count UTF-16 code units.
pub fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

/// Other people's text as one inert line, no longer than `limit`.
pub fn line(text: &str, limit: usize) -> String {
    shorten(&escape(text), limit)
}

/// Other people's text, whole and inert, with its line breaks kept.
pub fn lines(text: &str) -> String {
    text.split('\n').map(spell_out).collect::<Vec<_>>().join("\n")
}

pub fn is_within(text: &str, limit: usize) -> bool {
    text.encode_utf16().nth(limit).is_none()
}

/// Leaves out the middle, and says so: the end of a command matters as much as its start.
pub fn shorten(text: &str, limit: usize) -> String {
    if is_within(text, limit) {
        return text.to_owned();
    }
    let gap = |count: usize| format!(" […{count} characters left out…] ");
    let each_end = limit.saturating_sub(length(&gap(text.len()))) / 2;
    let head = &text[..bytes_within(text.chars(), each_end)];
    let tail = &text[text.len() - bytes_within(text.chars().rev(), each_end)..];
    let left_out = text[head.len()..text.len() - tail.len()].chars().count();
    format!("{head}{}{tail}", gap(left_out))
}

/// The size in bytes of as many `characters` as fit in `limit`.
fn bytes_within(characters: impl Iterator<Item = char>, limit: usize) -> usize {
    let mut used = 0;
    let fits = |character: &char| {
        used += character.len_utf16();
        used <= limit
    };
    characters.take_while(fits).map(char::len_utf8).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_keeps_both_ends_within_the_limit() {
        for filler in ["a", "é", "🦀", "\x1b"] {
            let shown = line(&format!("start{}end", filler.repeat(5000)), 101);
            assert!(shown.starts_with("start") && shown.ends_with("end"), "{shown}");
            assert!(shown.contains("left out") && length(&shown) <= 101, "{shown}");
        }
    }

    #[test]
    fn only_a_block_keeps_line_breaks() {
        assert_eq!(lines("a\r\nb\u{202e}"), "a\\r\nb\\u{202e}");
        assert_eq!(line("a\nb", 100), "a\\nb");
    }
}
