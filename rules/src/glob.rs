//! Shell-style patterns: `*`, `?`, `[…]` and backslash escapes. `*` matches `/` too.

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Shell,
    Folded,
    Plain,
}

/// Whether all of `text` matches.
pub fn matches(pattern: &str, text: &str) -> bool {
    run(pattern, text, Reading::Shell)
}

/// As [`matches`], ignoring the case of ASCII letters.
pub fn matches_folded(pattern: &str, text: &str) -> bool {
    run(pattern, text, Reading::Folded)
}

/// As [`matches`], for an allowlist's entries, which are often commands that were pasted whole. A
/// backslash, `[^` and `[:name:]` mean nothing special, and an unclosed `[` makes all of it literal.
pub fn matches_plain(pattern: &str, text: &str) -> bool {
    let mut rest = pattern;
    while let Some(open) = rest.find('[') {
        let Some(length) = measure_class(&rest.as_bytes()[open..], Reading::Plain) else {
            return pattern == text;
        };
        rest = &rest[open + length..];
    }
    run(pattern, text, Reading::Plain)
}

pub fn has_wildcard(pattern: &str) -> bool {
    pattern.bytes().any(|byte| matches!(byte, b'*' | b'?' | b'['))
}

/// Only the latest `*` is ever retried, so time is at most the product of the lengths.
fn run(pattern: &str, text: &str, reading: Reading) -> bool {
    let mut p = 0;
    let mut t = 0;
    let mut retry = None;
    while t < text.len() {
        if pattern.as_bytes().get(p) == Some(&b'*') {
            p += 1;
            if p == pattern.len() {
                return true;
            }
            retry = Some((p, t));
        } else if let Some((read, taken)) = step(pattern, p, text, t, reading) {
            (p, t) = (p + read, t + taken);
        } else if let Some((after_star, from)) = retry {
            (p, t) = (after_star, from + 1);
            retry = Some((p, t));
        } else {
            return false;
        }
    }
    pattern.as_bytes()[p..].iter().all(|&byte| byte == b'*')
}

/// If the pattern's element at `p` takes the text at `t`: its length, and how many bytes it takes.
fn step(pattern: &str, p: usize, text: &str, t: usize, reading: Reading) -> Option<(usize, usize)> {
    let byte = text.as_bytes()[t];
    let fold = reading == Reading::Folded;
    let same = |other: u8| other == byte || fold && other.eq_ignore_ascii_case(&byte);
    let character = || text.get(t..)?.chars().next();
    let rest = &pattern.as_bytes()[p..];
    match *rest {
        [] => None,
        [b'?', ..] => Some((1, character()?.len_utf8())),
        [b'\\', escaped, ..] if reading != Reading::Plain => same(escaped).then_some((2, 1)),
        [b'[', ..] => {
            let Some(length) = measure_class(rest, reading) else {
                return same(b'[').then_some((1, 1));
            };
            let negated = is_negated(rest, reading);
            let class = pattern.get(p + 1 + usize::from(negated)..p + length - 1)?;
            let character = character()?;
            let holds = |character| class_holds(class, character, reading);
            let found = holds(character)
                || fold
                    && (holds(character.to_ascii_lowercase())
                        || holds(character.to_ascii_uppercase()));
            (found != negated).then_some((length, character.len_utf8()))
        }
        [literal, ..] => same(literal).then_some((1, 1)),
    }
}

fn is_negated(class: &[u8], reading: Reading) -> bool {
    class.get(1) == Some(&b'!') || class.get(1) == Some(&b'^') && reading != Reading::Plain
}

/// The length of the `[…]` that `pattern` starts with, if it is closed.
pub fn class_length(pattern: &[u8]) -> Option<usize> {
    measure_class(pattern, Reading::Shell)
}

fn measure_class(pattern: &[u8], reading: Reading) -> Option<usize> {
    const LONGEST: usize = 128;
    let mut at = 1 + usize::from(is_negated(pattern, reading));
    at += usize::from(pattern.get(at) == Some(&b']'));
    while at < LONGEST {
        match pattern.get(at..)? {
            [b']', ..] => return Some(at + 1),
            [b'[', b':', rest @ ..] if reading != Reading::Plain => {
                at += rest.iter().take(8).position(|&byte| byte == b']').map_or(1, |end| end + 3);
            }
            _ => at += 1,
        }
    }
    None
}

fn class_holds(mut class: &str, character: char, reading: Reading) -> bool {
    loop {
        let mut ahead = class.chars();
        let Some(first) = ahead.next() else { return false };
        let holds;
        (holds, class) = match (first, ahead.next(), ahead.next()) {
            ('[', Some(':'), _) if reading != Reading::Plain => {
                let (name, rest) = class[2..].split_once(']').unwrap_or((&class[2..], ""));
                (named_class_holds(name, character), rest)
            }
            (_, Some('-'), Some(last)) => ((first..=last).contains(&character), ahead.as_str()),
            _ => (first == character, &class[first.len_utf8()..]),
        };
        if holds {
            return true;
        }
    }
}

fn named_class_holds(name: &str, character: char) -> bool {
    match name {
        "digit:" => character.is_ascii_digit(),
        "alpha:" => character.is_ascii_alphabetic(),
        "alnum:" => character.is_ascii_alphanumeric(),
        "upper:" => character.is_ascii_uppercase(),
        "lower:" => character.is_ascii_lowercase(),
        "space:" | "blank:" => character.is_ascii_whitespace(),
        _ => character.is_ascii_graphic(),
    }
}

#[cfg(test)]
mod tests {
    use super::{matches, matches_folded, matches_plain};

    #[test]
    fn an_allowlists_entry_has_no_escapes() {
        for (pattern, text, expected) in [
            (r"find * -exec rm {} \;", r"find a -exec rm {} \;", true),
            (r"rm \*", r"rm \x", true),
            (r"rm \*", "rm *", false),
            ("rm [^a]", "rm ^", true),
            ("rm [^a]", "rm b", false),
            ("rm [!a]", "rm b", true),
            ("rm [[:digit:]]", "rm 1", false),
            ("rm -[rR] **a", "rm -R x/data", true),
            ("[ -f *", "[ -f x", false),
        ] {
            assert_eq!(matches_plain(pattern, text), expected, "{pattern} on {text}");
        }
    }

    #[test]
    fn patterns_match_as_in_a_shell() {
        let cases = [
            ("*.rs", "main.rs", true),
            ("*.rs", "main.rsx", false),
            ("a*b*c", "a-b-b-c", true),
            ("?", "é", true),
            ("[é]", "è", false),
            ("*[à-ï]", "aé", true),
            ("*??", "é", false),
            ("[a-c]x", "bx", true),
            ("[!a-c]x", "bx", false),
            ("[]]", "]", true),
            ("[[:digit:]]*", "7up", true),
            ("[", "[", true),
            ("\\*", "x", false),
            ("\\*", "*", true),
            ("", "x", false),
        ];
        for (pattern, text, expected) in cases {
            assert_eq!(matches(pattern, text), expected, "{pattern} on {text}");
        }
        assert!(matches_folded("flush[a-z]*", "FLUSHALL") && !matches("flush*", "FLUSHALL"));
    }
}
