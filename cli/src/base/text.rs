//! Showing other people's text on a terminal without letting it act.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;

use hermes_shim_rules::hidden::{is_invisible, shapes_text};

/// Spells out control, invisible and direction-changing characters, newlines included. Those
/// that emoji and scripts are written with stay.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        // What was spelled out ends in ASCII, so nothing invisible is kept after it.
        let before = shown.chars().next_back();
        match character {
            '\n' => shown.push_str("\\n"),
            '\r' => shown.push_str("\\r"),
            '\t' => shown.push_str("\\t"),
            c if c.is_ascii_control() => shown.push_str(&format!("\\x{:02x}", u32::from(c))),
            c if shapes_text(before, c, characters.peek().copied()) => shown.push(c),
            c if is_hidden(c) => shown.extend(c.escape_unicode()),
            c => shown.push(c),
        }
    }
    Cow::Owned(shown)
}

/// As [`escape`], for text that somebody is to approve: what only looks like a space is spelled
/// out too.
pub fn spell_out(text: &str) -> String {
    const BLANK_BRAILLE: char = '\u{2800}';
    let mut shown = String::with_capacity(text.len());
    for character in escape(text).chars() {
        if character == BLANK_BRAILLE || character.is_whitespace() && character != ' ' {
            shown.extend(character.escape_unicode());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// A path or another name, shown so that no other name looks the same, also in a list: one with
/// a space that is easy to miss, a comma or an escape stands in quotes.
pub fn distinct_name(name: &str) -> String {
    let has_odd_space = name.starts_with(' ') || name.ends_with(' ') || name.contains("  ");
    if !has_odd_space && !name.contains([',', '"', '\\']) && spell_out(name) == name {
        return name.to_owned();
    }
    format!("\"{}\"", spell_out(&name.replace('\\', "\\\\").replace('"', "\\\"")))
}

fn is_hidden(character: char) -> bool {
    character.is_control()
        || is_invisible(character)
        || matches!(character, '\u{2028}' | '\u{2029}')
}

/// The first items, and how many others there are: `a, b and 7 more`.
pub fn list_some(items: &[impl AsRef<str>], most: usize) -> String {
    let named: Vec<&str> = items.iter().take(most).map(AsRef::as_ref).collect();
    match items.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// A number of bytes, for people.
pub fn size(bytes: u64) -> String {
    let units = [(40, "TB"), (30, "GB"), (20, "MB"), (10, "KB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None if bytes == 1 => "1 byte".into(),
        None => format!("{bytes} bytes"),
    }
}

/// Tells the user something on stderr. A closed stderr is no reason to stop.
pub fn announce(message: impl Display) {
    let message = message.to_string();
    log::warn!("{message}");
    let lines: Vec<Cow<'_, str>> = message.lines().map(escape).collect();
    // A closed stderr is the caller's choice.
    let _ = std::io::stderr().write_all(format!("hermes-shim: {}\n", lines.join("\n")).as_bytes());
}

#[cfg(test)]
mod tests {
    use super::{distinct_name, escape};

    #[test]
    fn names_that_differ_look_different() {
        for (name, shown) in [
            ("/p/my notes", "/p/my notes"),
            ("/p/a ", r#""/p/a ""#),
            ("/p/a  b", r#""/p/a  b""#),
            ("/p/a, /p/b", r#""/p/a, /p/b""#),
            ("a\nb", r#""a\nb""#),
            ("a\\nb", r#""a\\nb""#),
            ("a\u{a0}b\u{3164}\u{2800}", r#""a\u{a0}b\u{3164}\u{2800}""#),
        ] {
            assert_eq!(distinct_name(name), shown);
        }
    }

    #[test]
    fn terminal_controls_are_spelled_out() {
        assert_eq!(escape("a\x1b[2K\r\n\u{9b}\u{202e}"), "a\\x1b[2K\\r\\n\\u{9b}\\u{202e}");
    }

    #[test]
    fn all_that_the_judge_flags_is_spelled_out() {
        for character in ('\0'..=char::MAX).filter(|&character| super::is_invisible(character)) {
            let text = format!("r{character}m");
            assert!(hermes_shim_rules::hidden::scan(text.as_bytes()).is_some(), "{character:?}");
            assert_eq!(escape(&text), format!("r{}m", character.escape_unicode()));
        }
        assert_eq!(escape("é\u{3164}"), "é\\u{3164}");
    }

    #[test]
    fn ordinary_text_is_kept() {
        assert_eq!(escape("naïve 日本語 👩‍💻"), "naïve 日本語 👩‍💻");
    }
}
