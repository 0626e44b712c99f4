//! Showing other people's text on a terminal without letting it act.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;

/// Spells out control, invisible and direction-changing characters, newlines included.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        match character {
            '\n' => shown.push_str("\\n"),
            '\r' => shown.push_str("\\r"),
            '\t' => shown.push_str("\\t"),
            c if c.is_ascii_control() => shown.push_str(&format!("\\x{:02x}", u32::from(c))),
            c if is_hidden(c) => shown.extend(c.escape_unicode()),
            c => shown.push(c),
        }
    }
    Cow::Owned(shown)
}

fn is_hidden(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Tells the user something on stderr. A closed stderr is no reason to stop.
pub fn announce(message: impl Display) {
    let message = message.to_string();
    let lines: Vec<Cow<'_, str>> = message.lines().map(escape).collect();
    let _ = std::io::stderr().write_all(format!("hermes-shim: {}\n", lines.join("\n")).as_bytes());
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn terminal_controls_are_spelled_out() {
        assert_eq!(escape("a\x1b[2K\r\n\u{9b}\u{202e}"), "a\\x1b[2K\\r\\n\\u{9b}\\u{202e}");
    }

    #[test]
    fn ordinary_text_is_kept() {
        assert_eq!(escape("naïve 日本語 👩‍💻"), "naïve 日本語 👩‍💻");
    }
}
