//! Characters that make a command look different from what it is.
//!
//! Only raw characters count. The text `\033[2K` hides nothing from the person who reads the
//! command, and raw colours, joiners inside emoji or Persian words, and direction marks are ordinary.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A terminal control that moves the cursor, erases or conceals.
    Escape,
    /// An override, embedding or isolate, which shows text in another order.
    Bidi,
    /// A character with no width, inside ASCII text.
    Invisible,
}

impl Kind {
    /// The id of the rule that reports it.
    pub fn rule(self) -> &'static str {
        match self {
            Self::Escape => "hidden.terminal-escape",
            Self::Bidi => "hidden.bidi-control",
            Self::Invisible => "hidden.invisible-character",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hidden {
    pub kind: Kind,
    /// The byte at which it starts.
    pub at: usize,
}

/// The first place where `text` hides something.
pub fn scan(text: &[u8]) -> Option<Hidden> {
    if text.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\t' | b'\n')) {
        return None;
    }
    let mut start = 0;
    for chunk in text.utf8_chunks() {
        let valid = chunk.valid();
        // The last character that can be seen.
        let mut previous = None;
        for (at, character) in valid.char_indices() {
            if let Some(kind) = hides(previous, character, &valid[at + character.len_utf8()..]) {
                return Some(Hidden { kind, at: start + at });
            }
            if !is_invisible(character) {
                previous = Some(character);
            }
        }
        start += valid.len() + chunk.invalid().len();
    }
    None
}

fn hides(previous: Option<char>, character: char, after: &str) -> Option<Kind> {
    let (kind, hides) = match character {
        '\x1b' => (Kind::Escape, !is_harmless_escape(after)),
        '\x08' | '\u{9b}' | '\u{9d}' => (Kind::Escape, true),
        // What follows a carriage return is drawn over the start of the line.
        '\r' => {
            (Kind::Escape, !matches!(after.as_bytes(), [] | [b'\n' | b'\r' | b'\'' | b'"', ..]))
        }
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => (Kind::Bidi, true),
        // Tags spell out ASCII unseen. Their one honest use follows the black flag emoji.
        '\u{e0000}'..='\u{e007f}' => (Kind::Invisible, previous != Some('🏴')),
        _ if is_invisible(character) => {
            let touches_ascii = previous.is_some_and(|seen| seen.is_ascii())
                && after.chars().next().is_none_or(|next| next.is_ascii() || is_invisible(next));
            // A quoted one on its own is being searched for, and a keycap is a digit with a selector.
            let stands_alone = matches!(previous, Some('\'' | '"' | '/' | '['))
                && after.starts_with(['\'', '"', '/', ']']);
            (Kind::Invisible, touches_ascii && !stands_alone)
        }
        _ => return None,
    };
    hides.then_some(kind)
}

/// Colours and styles, except "conceal"; and an escape character that starts no sequence.
fn is_harmless_escape(after: &str) -> bool {
    let Some(sequence) = after.strip_prefix('[') else {
        return matches!(
            after.as_bytes(),
            [] | [b'\\' | b'\'' | b'"' | b' ' | b'\n', ..] | [b'(', b'B', ..]
        );
    };
    let rest = sequence.trim_start_matches(|character| matches!(character, '0'..='9' | ';' | ':'));
    let mut parameters = sequence[..sequence.len() - rest.len()]
        .split(';')
        .map(|number| number.trim_start_matches('0'));
    while let Some(parameter) = parameters.next() {
        match parameter {
            "8" => return false,
            // An extended colour takes one more number, or three.
            "38" | "48" | "58" => drop(if parameters.next() == Some("2") {
                parameters.nth(2)
            } else {
                parameters.next()
            }),
            _ => {}
        }
    }
    rest.starts_with('m')
}

/// Unicode's default-ignorable characters, which are drawn as nothing.
pub fn is_invisible(character: char) -> bool {
    matches!(character,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
        | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
        | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fff8}'
        | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

/// Whether an invisible character joins or shapes its neighbours, as emoji and many scripts need.
pub fn shapes_text(before: Option<char>, character: char, after: Option<char>) -> bool {
    let follows_script = before.is_some_and(|before| !before.is_ascii());
    match character {
        '\u{200c}' | '\u{200d}' | '\u{180b}'..='\u{180f}' | '\u{34f}' | '\u{17b4}' | '\u{17b5}' => {
            follows_script
        }
        // A keycap emoji starts with an ASCII digit.
        '\u{fe00}'..='\u{fe0f}' => follows_script || after == Some('\u{20e3}'),
        '\u{e0100}'..='\u{e01ef}' => follows_script && before.is_some_and(char::is_alphabetic),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_hides_text() {
        for (text, kind, at) in [
            ("ls \x1b[8m; a", Kind::Escape, 3),
            ("ls \x1b[1;08m; a", Kind::Escape, 3),
            ("a #\x1b[2K\x1b[1Gls", Kind::Escape, 3),
            ("a \x1b]8;;http://a\x07", Kind::Escape, 2),
            ("a #\rls", Kind::Escape, 3),
            ("a\x08b", Kind::Escape, 1),
            ("é \u{202e}txt.sh", Kind::Bidi, 3),
            ("cu\u{200b}rl", Kind::Invisible, 2),
            ("ls é\u{e0072}\u{e006d}", Kind::Invisible, 5),
        ] {
            assert_eq!(scan(text.as_bytes()), Some(Hidden { kind, at }), "{text:?}");
        }
        assert_eq!(scan(b"\xff\xfe\x08"), Some(Hidden { kind: Kind::Escape, at: 2 }));
    }

    #[test]
    fn ordinary_text_passes() {
        for text in [
            r"printf '\033[2K\r'",
            "echo '\x1b[1;38;5;8mgrey\x1b[38;2;8;8;8m\x1b[0m'",
            "a\r\nb\r\n",
            "tr -d '\r'",
            "echo 'naïve 👩\u{200d}💻 ❤\u{fe0f} 1\u{fe0f}\u{20e3} می\u{200c}خواهم שלום\u{200f}'",
            "echo 🏴\u{e0067}\u{e0062}\u{e007f}",
            "\u{feff}ls",
            "sed 's/\u{200b}//g'",
        ] {
            assert_eq!(scan(text.as_bytes()), None, "{text:?}");
        }
    }
}
