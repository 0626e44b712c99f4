//! Every `name = value`, `name: value`, `--name value` and `password value`, also inside another's
//! value. That reads INI, TOML, YAML, JSON, netrc, a URL's query and a connection string alike.

use std::ops::Range;

use hermes_shim_rules::masking::{is_secret_name, mask_at};

use super::{LONGEST_NAME, LONGEST_VALUE, NamedValue, line_end, name_before, skip_blanks};

const LONGEST_GAP: usize = 40;
/// What an HTTP header puts before a credential.
const SCHEMES: [&str; 3] = ["bearer ", "basic ", "token "];
/// Besides a blank, these end a value that stands among others.
const DELIMITERS: &[u8] = b",;&}]\"'\\";

/// A name, and what follows it.
struct Label<'a> {
    name: &'a str,
    value_start: usize,
    /// Besides a blank, these end the value unless it is quoted.
    delimiters: &'static [u8],
}

pub fn in_any_format(text: &[u8]) -> Vec<NamedValue> {
    labelled_in(text, 0..text.len())
}

/// The entries whose names end in a part of the text. Their values may reach beyond it.
pub fn labelled_in(text: &[u8], part: Range<usize>) -> Vec<NamedValue> {
    let mut entries = Vec::new();
    for at in part {
        if let Some(label) = label_at(text, at) {
            let window = &text[..text.len().min(label.value_start + LONGEST_VALUE)];
            let is_whole =
                |it: &NamedValue| it.value.end < window.len() || window.len() == text.len();
            entries.extend(values(window, &label).into_iter().filter(is_whole));
        }
    }
    entries.retain(|entry| !matches!(&text[entry.value.clone()], b"" | b"="));
    entries
}

pub fn without_scheme(value: &str) -> &str {
    &value[scheme_length(value.as_bytes())..]
}

fn scheme_length(value: &[u8]) -> usize {
    let is_there = |scheme: &&str| {
        value.get(..scheme.len()).is_some_and(|it| it.eq_ignore_ascii_case(scheme.as_bytes()))
    };
    SCHEMES.into_iter().find(is_there).map_or(0, str::len)
}

/// If a separator stands at `at`, with a name before it.
fn label_at(text: &[u8], at: usize) -> Option<Label<'_>> {
    let separator = text[at];
    if !b"=:, \t".contains(&separator) {
        return None;
    }
    let name_end = without_last_blanks(&text[..at]).len();
    let name = name_before(text, name_end)?;
    let is_option = name.starts_with("--");
    let is_quoted = !text[..name_end].ends_with(name.as_bytes());
    let before = &text[..name_end - name.len()];
    let after = &text[at + 1..];
    let is_spaced = matches!(after.first(), Some(b' ' | b'\t'));
    let value_start = match separator {
        // A shell's `${NAME:-default}`.
        b':' if before.ends_with(b"${") => matches!(after, [b'-' | b'=', ..]).then_some(at + 2)?,
        // A host or a user is no name, or a secret would move when that is edited.
        b':' if before.ends_with(b"//") || after.starts_with(b"//") => return None,
        b':' if is_quoted || is_spaced || is_secret_name(name) => skip_blanks(text, at + 1),
        b'=' => skip_blanks(text, at + 1),
        b',' if is_option => text.len() - after.trim_ascii_start().len(),
        b' ' | b'\t' if name_end == at && (is_option || name == "password") => {
            skip_blanks(text, at + 1)
        }
        _ => return None,
    };
    let has_own_line =
        without_last_blanks(before).ends_with(b"\n") || before.is_empty() && is_spaced;
    let delimiters: &[u8] = match separator {
        _ if has_own_line && !is_quoted => b"",
        b' ' | b'\t' if !is_option => b"\"",
        _ => DELIMITERS,
    };
    Some(Label { name: name.trim_start_matches('-'), value_start, delimiters })
}

fn without_last_blanks(text: &[u8]) -> &[u8] {
    let blanks = text.iter().rev().take(LONGEST_GAP).take_while(|byte| b" \t".contains(byte));
    &text[..text.len() - blanks.count()]
}

/// One, or those of a list. A table has none: what is in it has names of its own.
fn values(text: &[u8], label: &Label<'_>) -> Vec<NamedValue> {
    let Label { name, value_start: start, delimiters } = *label;
    let opens = |byte: &u8| byte.is_ascii_whitespace() || b"\"'[]{}\\".contains(byte);
    match &text[start..] {
        [b'[', next, ..] if opens(next) && is_secret_name(name) => items(text, name, start + 1),
        [b'[' | b'{', next, ..] if opens(next) => Vec::new(),
        // JSON inside JSON.
        [b'\\', b'"', ..] => vec![word(text, name, start + 2, DELIMITERS)],
        [b'"' | b'\'', ..] => {
            let quoted = NamedValue::quoted(name, &text[..line_end(text, start)], start);
            vec![quoted.unwrap_or_else(|| word(text, name, start, delimiters))]
        }
        _ => vec![word(text, name, start, delimiters)],
    }
}

fn items(text: &[u8], name: &str, mut at: usize) -> Vec<NamedValue> {
    let mut entries = Vec::new();
    loop {
        at += text[at..].iter().take_while(|it| it.is_ascii_whitespace() || **it == b',').count();
        let Some(entry) = NamedValue::quoted(name, text, at) else { return entries };
        at = entry.with_quotes().end;
        entries.push(entry);
    }
}

fn word(text: &[u8], name: &str, from: usize, delimiters: &[u8]) -> NamedValue {
    let start = from + scheme_length(&text[from..]);
    let mut end = start;
    while text.get(end).is_some_and(|it| !it.is_ascii_whitespace() && !delimiters.contains(it)) {
        end += unbroken_length(&text[end..]);
    }
    NamedValue::unquoted(name, start..end)
}

/// No delimiter counts inside a mask or a shell's `${NAME}`.
fn unbroken_length(text: &[u8]) -> usize {
    if text.starts_with(b"${") {
        let end = text.iter().take(LONGEST_NAME).position(|byte| b"}\n".contains(byte));
        return end.filter(|end| text[*end] == b'}').map_or(1, |end| end + 1);
    }
    mask_at(text).map_or(1, str::len)
}
