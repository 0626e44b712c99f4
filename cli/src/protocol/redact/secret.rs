//! Where a secret starts.
//!
//! Each test looks back at most [`LOOK_BEHIND`] bytes, and ahead at most [`LOOK_AHEAD`] bytes and
//! never past a blank. A stream can thus pass on each word as soon as it has ended.

use super::context::{Context, LOOK_BEHIND};
use super::extent::{Extent, continues_word, is_key_byte, substitutes};

pub const LOOK_AHEAD: usize = 4096;

/// The prefixes that issuers give their keys, and the fewest bytes that follow in a real one.
const PREFIXES: &[(&str, usize)] = &[
    ("sk-", 8),
    ("sk_live_", 8),
    ("sk_test_", 8),
    ("ghp_", 6),
    ("gho_", 6),
    ("ghu_", 6),
    ("ghs_", 6),
    ("ghr_", 6),
    ("github_pat_", 6),
    ("glpat-", 12),
    ("xoxb-", 10),
    ("xoxp-", 10),
    ("xapp-", 10),
    // Longer than a SHA-256 in capitals.
    ("EAA", 62),
    ("AKIA", 16),
    ("AIza", 30),
];
const NAME_ENDINGS: &[&str] = &[
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "secret_key_base",
];
/// Options that always take a value, so that the next word cannot be a command.
const OPTIONS: &[&str] =
    &["--password", "--token", "--secret", "--api-key", "--access-token", "--client-secret"];

/// The secret that starts at the first byte of `rest`, if one does.
#[inline]
pub fn starting(before: &[u8], rest: &[u8], context: &Context<'_>) -> Option<Extent> {
    match before {
        // The end of an escape such as `\n` also ends a word.
        [.., b'\\', b'n' | b't' | b'r'] | [] => prefixed_key(rest),
        [.., last] if last.is_ascii_alphanumeric() => None,
        [.., b' ' | b'\t'] if matches!(rest[0], b' ' | b'\t') => None,
        [.., b'=' | b':' | b' ' | b'\t' | b'"' | b'\''] => {
            let ahead = &rest[..rest.len().min(LOOK_AHEAD)];
            labelled(before, ahead, context).or_else(|| prefixed_key(rest))
        }
        _ => prefixed_key(rest),
    }
}

fn prefixed_key(rest: &[u8]) -> Option<Extent> {
    if matches!(rest[0], b'M'..=b'O') {
        return is_discord_token(rest).then_some(Extent::DottedKey);
    }
    if !matches!(rest[0], b's' | b'g' | b'x' | b'A' | b'E' | b'e') {
        return None;
    }
    let has = |prefix: &str, least: usize| {
        let body = rest.strip_prefix(prefix.as_bytes()).and_then(|body| body.get(..least));
        body.is_some_and(|body| body.iter().copied().all(is_key_byte))
    };
    let is_dotted = || rest.iter().take(LOOK_AHEAD).find(|b| !is_key_byte(**b)) == Some(&b'.');
    if has("eyJ", 14) && is_dotted() {
        return Some(Extent::DottedKey);
    }
    let is_key = |(prefix, least): &(&str, usize)| {
        has(prefix, *least) && !is_made_of_words(&rest[prefix.len()..])
    };
    PREFIXES.iter().any(is_key).then_some(Extent::Key)
}

/// Whether what follows a key's prefix is a name that a person chose, as in `sk-learn-notes-2024-q3`.
/// Every issuer's key has a long random part, and nobody can approve a name that is hidden.
fn is_made_of_words(rest: &[u8]) -> bool {
    let length = rest.iter().take(LOOK_AHEAD).take_while(|byte| is_key_byte(**byte)).count();
    let is_word = |part: &[u8]| {
        let digits = part.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let letters = &part[..part.len() - digits];
        let is_spelled = letters.iter().enumerate().all(|(at, letter)| {
            letter.is_ascii_lowercase() || at == 0 && digits == 0 && letter.is_ascii_uppercase()
        });
        is_spelled && part.len() <= 16 && digits <= if letters.is_empty() { 8 } else { 4 }
    };
    rest[..length].split(|byte| matches!(byte, b'-' | b'_')).all(is_word)
}

/// The bot's id, a time and a signature, each in base64, with dots between.
fn is_discord_token(rest: &[u8]) -> bool {
    let mut parts = rest[..rest.len().min(64)].split(|byte| *byte == b'.');
    let mut is_whole = |lengths: std::ops::RangeInclusive<usize>| {
        parts.next().is_some_and(|part| {
            lengths.contains(&part.len()) && part.iter().copied().all(is_key_byte)
        })
    };
    is_whole(23..=28)
        && is_whole(6..=7)
        && parts.next().is_some_and(|signature| {
            signature.get(..27).is_some_and(|start| start.iter().copied().all(is_key_byte))
        })
}

/// A value that the text before it marks as secret.
fn labelled(all_before: &[u8], rest: &[u8], context: &Context<'_>) -> Option<Extent> {
    let before = &all_before[all_before.len().saturating_sub(LOOK_BEHIND)..];
    if let Some(password) = url_password(before, rest) {
        let is_quoted = matches!(context.quoting(all_before), Ok(Some(_)));
        let is_safe = |at: usize| {
            if is_quoted { !substitutes(&password[at..]) } else { continues_word(&password[at..]) }
        };
        let length = (0..password.len()).take_while(|at| is_safe(*at)).count();
        return (!is_variable(rest)).then_some(Extent::Exactly(length));
    }
    let (lead, quote) = match before {
        [lead @ .., b'\\', quote @ b'"'] | [lead @ .., quote @ (b'"' | b'\'')] => {
            (lead, Some(*quote))
        }
        _ => (before, None),
    };
    let name = label(lead, quote.is_some(), rest)?;
    if context.runs_variable(name) || quote != Some(b'\'') && is_variable(rest) {
        return None;
    }
    let is_escaped = before.len() - lead.len() == 2;
    let up_to_quote = &all_before[..all_before.len() - (before.len() - lead.len())];
    Some(match (quote, context.quoting(up_to_quote)) {
        (Some(quote), Ok(open)) if open != Some(quote) && !is_escaped => {
            Extent::Quoted { quote, nested: open.is_some() }
        }
        // An argument such as `'DB_PASSWORD=two words'`.
        (None, Ok(Some(b'\''))) if is_quoted_variable(lead, name) => {
            Extent::Quoted { quote: b'\'', nested: false }
        }
        _ => Extent::Word,
    })
}

/// The name, option or scheme with which `lead` ends, if it marks what follows as secret.
fn label<'a>(lead: &'a [u8], is_quoted: bool, rest: &[u8]) -> Option<&'a [u8]> {
    let trimmed = trim_blanks(lead);
    let has_blank = trimmed.len() < lead.len();
    match trimmed {
        // In `key= rm x` the value is empty, and the next word runs.
        [head @ .., b'='] if !has_blank => {
            let name = last_name(head);
            (is_secret_name(name) && rest[0] != b'=').then_some(name)
        }
        [head @ .., b' ', b'='] if is_quoted => Some(last_name(trim_blanks(head)))
            .filter(|name| is_secret_name(name) && !name.eq_ignore_ascii_case(b"key")),
        [head @ .., b':'] => {
            let field = head.strip_suffix(b"\"").or_else(|| head.strip_suffix(b"'"));
            let field = field.map(|field| field.strip_suffix(b"\\").unwrap_or(field));
            let name = last_name(field.unwrap_or(head));
            let opens_quote = matches!(head[..head.len() - name.len()], [.., b'"' | b'\'']);
            let is_header = has_blank && opens_quote && name.contains(&b'-');
            let is_field = is_quoted && !name.eq_ignore_ascii_case(b"key");
            ((is_field || is_header) && is_secret_name(name)).then_some(name)
        }
        _ if has_blank && rest[0] != b'-' => {
            let word = last_name(trimmed);
            let is_option = OPTIONS.iter().any(|option| option.as_bytes() == word);
            let head = &trimmed[..trimmed.len() - word.len()];
            (is_option || is_scheme(head, word, rest)).then_some(word)
        }
        _ => None,
    }
}

/// Whether `word` is an HTTP authorization scheme, and not the user in `sudo -u bearer rm`.
fn is_scheme(head: &[u8], word: &[u8], rest: &[u8]) -> bool {
    let is = |scheme: &str| word.eq_ignore_ascii_case(scheme.as_bytes());
    if !is("bearer") && !is("basic") && !is("token") && !is("bot") {
        return false;
    }
    let in_header = trim_blanks(head).strip_suffix(b":").is_some_and(|header| {
        let name = last_name(header);
        ends_with(name, "authorization") && !header[..header.len() - name.len()].ends_with(b"=")
    });
    let token = &rest[..rest.iter().take_while(|b| is_key_byte(**b) || **b == b'.').count()];
    let looks_random =
        token.len() >= 16 || token.len() >= 6 && token.iter().any(u8::is_ascii_digit);
    in_header
        || is("bearer")
            && (matches!(head, [.., b'"' | b'\'']) || looks_random && !head.ends_with(b"="))
}

/// What stands between `scheme://user:` and the last `@` before the host.
fn url_password<'a>(before: &[u8], rest: &'a [u8]) -> Option<&'a [u8]> {
    let ends_authority = |byte: &u8| *byte <= b' ' || b"/\"'".contains(byte);
    let head = before.strip_suffix(b":")?;
    let slash = head.iter().rposition(|byte| ends_authority(byte) || *byte == b':')?;
    if !head[..=slash].ends_with(b"://") {
        return None;
    }
    let authority = rest.split(ends_authority).next()?;
    Some(&authority[..authority.iter().rposition(|byte| *byte == b'@')?])
}

fn is_secret_name(name: &[u8]) -> bool {
    let numbering = name.iter().rev().take_while(|b| b.is_ascii_digit() || **b == b'_').count();
    let name = &name[..name.len() - numbering];
    // `key` must be a word of its own, unlike in `monkey`.
    let is_key = ends_with(name, "key")
        && match name[..name.len() - 3] {
            [.., last] => {
                !last.is_ascii_alphabetic()
                    || last.is_ascii_lowercase() && name[name.len() - 3] == b'K'
            }
            [] => true,
        };
    is_key || NAME_ENDINGS.iter().any(|ending| ends_with(name, ending))
}

fn is_quoted_variable(lead: &[u8], name: &[u8]) -> bool {
    let head = lead.strip_suffix(b"=").and_then(|head| head.strip_suffix(name));
    head.is_some_and(|head| head.ends_with(b"'")) && !name.iter().any(u8::is_ascii_lowercase)
}

/// `$NAME` is where a secret is kept, and no secret itself.
fn is_variable(rest: &[u8]) -> bool {
    matches!(rest, [b'$', b'A'..=b'Z' | b'a'..=b'z' | b'_', ..])
}

fn last_name(text: &[u8]) -> &[u8] {
    &text[text.iter().rposition(|byte| !is_key_byte(*byte)).map_or(0, |at| at + 1)..]
}

fn trim_blanks(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|byte| !matches!(byte, b' ' | b'\t')).map_or(0, |at| at + 1)]
}

fn ends_with(text: &[u8], ending: &str) -> bool {
    let start = text.len().checked_sub(ending.len());
    start.is_some_and(|start| text[start..].eq_ignore_ascii_case(ending.as_bytes()))
}
