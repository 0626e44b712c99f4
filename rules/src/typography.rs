//! What word processors, chat programs and web pages do to text that is pasted into a setting.
//!
//! A pattern with a curly quote or a no-break space looks right, and matches no command.

use crate::hidden::is_invisible;

const DOUBLE_QUOTES: [char; 7] = ['"', '“', '”', '„', '‟', '«', '»'];
const SINGLE_QUOTES: [char; 5] = ['\'', '‘', '’', '‚', '‛'];
/// Why a pattern has [`readings`], for a message.
pub const CAUSE: &str = "a typographic quote or dash, an unusual space or an invisible character";
/// Each dash that may stand for one hyphen or for two doubles the readings.
const MOST_READINGS: usize = 16;

pub fn is_dash(character: char) -> bool {
    matches!(character, '-' | '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{fe63}' | '\u{ff0d}')
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() || is_invisible(character)
}

pub fn trim_start(text: &str) -> &str {
    text.trim_start_matches(is_blank)
}

/// Without the characters that are drawn as nothing.
pub fn visible(text: &str) -> String {
    text.chars().filter(|character| !is_invisible(*character)).collect()
}

/// Without the blanks around it, and without the quotes, of any style, that hold all of it.
pub fn unquoted(text: &str) -> &str {
    let text = text.trim_matches(is_blank);
    let inside = |quotes: &[char]| {
        let inside = text.strip_prefix(quotes)?.strip_suffix(quotes)?;
        // An apostrophe inside may be of another style than the ends.
        let ends = [text.chars().next()?, text.chars().next_back()?];
        (!inside.contains(ends)).then(|| inside.trim_matches(is_blank))
    };
    inside(&DOUBLE_QUOTES).or_else(|| inside(&SINGLE_QUOTES)).unwrap_or(text)
}

/// With plain quotes, hyphens and single spaces, and nothing invisible.
pub fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for character in text.trim_matches(is_blank).chars() {
        match character {
            c if c.is_ascii_graphic() => plain.push(c),
            c if is_invisible(c) => {}
            c if c.is_whitespace() => plain.extend((!plain.ends_with(' ')).then_some(' ')),
            c if is_dash(c) => plain.push('-'),
            c if DOUBLE_QUOTES.contains(&c) => plain.push('"'),
            c if SINGLE_QUOTES.contains(&c) => plain.push('\''),
            '∗' | '⁎' => plain.push('*'),
            '…' => plain.push_str("..."),
            // The full-width forms that East Asian keyboards type.
            c @ '！'..='～' => plain.extend(char::from_u32(u32::from(c) - 0xfee0)),
            c => plain.push(c),
        }
    }
    plain
}

/// With each character that only looks plain spelled out, for a message.
pub fn spelled_out(text: &str) -> String {
    let spell = |c: char| match c != ' ' && is_blank(c) {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    text.chars().map(spell).collect()
}

/// What a pattern for a command may have been meant as, beside what it says.
pub fn readings(pattern: &str) -> Vec<String> {
    let is_ordinary = pattern.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if is_ordinary && !pattern.contains("  ") && unquoted(pattern) == pattern.trim()
        || is_deliberate(pattern)
    {
        return Vec::new();
    }
    let text = visible(unquoted(pattern));
    let mut spellings = vec![String::new()];
    for piece in text.split_inclusive([' ', '\u{a0}', '\t', '|', '!']) {
        // `–force` was `--force`, and `–rf` was `-rf`.
        let rest = piece.strip_prefix(|c| c != '-' && is_dash(c));
        let is_word = |rest: &&str| rest.bytes().take_while(u8::is_ascii_alphabetic).count() > 1;
        let long = rest.filter(is_word).filter(|_| spellings.len() < MOST_READINGS);
        let long = long.map(|rest| spellings.iter().map(move |start| format!("{start}--{rest}")));
        let longer: Vec<String> = long.into_iter().flatten().collect();
        for start in &mut spellings {
            start.push_str(piece);
        }
        spellings.extend(longer);
    }
    let mut readings: Vec<String> = spellings.iter().map(|spelling| plain(spelling)).collect();
    // `“*”` must not come to mean every command.
    readings.retain(|reading| reading != pattern && reading.contains(|c| c != '*' && c != ' '));
    readings
}

/// `git commit*—*` and `[“”]` are after those very characters. Read plainly they would block far more.
fn is_deliberate(pattern: &str) -> bool {
    let is_odd = |part: &str| !part.is_ascii() || part.contains('\t') || part.contains("  ");
    let parts: Vec<&str> = pattern.split('*').collect();
    let mut between_stars = parts.iter().skip(1).take(parts.len().saturating_sub(2));
    let mut classes = pattern.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0));
    between_stars.any(|part| is_odd(part) && !plain(part).contains(char::is_alphanumeric))
        || classes.any(|class| is_odd(class) || class == " ")
}

#[cfg(test)]
mod tests {
    use super::readings;

    #[test]
    fn pasted_patterns_get_their_plain_readings() {
        for pattern in
            ["“git push*”", "'git push*'", "git\u{a0}push*", "git  pu\u{200b}sh＊", "git\tpush*"]
        {
            assert_eq!(readings(pattern), ["git push*"], "{pattern}");
        }
        assert_eq!(readings("rm –r —force"), ["rm -r -force", "rm -r --force"]);
        assert_eq!(readings("docker‑compose –-all"), ["docker-compose --all"]);
        assert_eq!(readings("say “a b”*"), ["say \"a b\"*"]);
        assert_eq!(readings(&"–all ".repeat(40)).len(), 16);
    }

    #[test]
    fn other_patterns_get_none() {
        let deliberate = ["git commit*—*", "git commit* – *", "*\u{200b}*", "rm [–]rf", "a[ ]  b"];
        for pattern in
            ["git push -f*", "rm données*", "echo '*", "“*”", ""].into_iter().chain(deliberate)
        {
            assert_eq!(readings(pattern), [""; 0], "{pattern}");
        }
    }
}
