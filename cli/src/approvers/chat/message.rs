//! A chat message as styled pieces of text. It is never markup, so nothing in it needs quoting.

use crate::base::text::escape;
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

/// The same, with its line breaks kept.
pub fn lines(text: &str, limit: usize) -> String {
    shorten(&text.split('\n').map(escape).collect::<Vec<_>>().join("\n"), limit)
}

/// Leaves out the middle, and says so: the end of a command matters as much as its start.
fn shorten(text: &str, limit: usize) -> String {
    if length(text) <= limit {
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
            let shown = lines(&format!("start{}end", filler.repeat(5000)), 101);
            assert!(shown.starts_with("start") && shown.ends_with("end"), "{shown}");
            assert!(shown.contains("left out") && length(&shown) <= 101, "{shown}");
        }
    }

    #[test]
    fn only_a_block_keeps_line_breaks() {
        assert_eq!(lines("a\r\nb\u{202e}", 100), "a\\r\nb\\u{202e}");
        assert_eq!(line("a\nb", 100), "a\\nb");
    }
}
