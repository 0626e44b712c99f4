//! The names and values in a file, each with its place, so that one value can be replaced and
//! every other byte kept.

use std::ops::Range;

use hermes_shim_rules::masking::{Source, mask_at};

pub struct NamedValue {
    pub name: String,
    /// Without its quotes.
    pub value: Range<usize>,
    pub is_quoted: bool,
}

impl NamedValue {
    pub fn with_quotes(&self) -> Range<usize> {
        let width = usize::from(self.is_quoted);
        self.value.start - width..self.value.end + width
    }
}

pub fn of(text: &[u8], source: Source) -> Vec<NamedValue> {
    match source {
        Source::Env => in_env_file(text),
        Source::Settings | Source::State => in_any_format(text),
    }
}

/// Lines that are commented out count too: an old key is often still valid.
fn in_env_file(text: &[u8]) -> Vec<NamedValue> {
    let mut entries = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let line = start..line_end(text, start);
        let entry = assignment(text, line.clone());
        start = 1 + entry.as_ref().map_or(line.end, |entry| line_end(text, entry.value.end));
        entries.extend(entry);
    }
    entries
}

fn assignment(text: &[u8], line: Range<usize>) -> Option<NamedValue> {
    let equals = line.start + memchr::memchr(b'=', &text[line.clone()])?;
    let name = name_before(text, line.start + text[line.start..equals].trim_ascii_end().len())?;
    let start = skip_blanks(text, equals + 1);
    let is_comment = text[line.start..].trim_ascii_start().starts_with(b"#");
    let limit = if is_comment { line.end } else { text.len() };
    if let Some(value) = quoted(&text[..limit], start) {
        return Some(NamedValue { name, value, is_quoted: true });
    }
    let rest = &text[equals + 1..line.end];
    let comment = rest.windows(2).position(|pair| matches!(pair, [b' ' | b'\t', b'#']));
    let end = equals + 1 + rest[..comment.unwrap_or(rest.len())].trim_ascii_end().len();
    Some(NamedValue { name, value: start.min(end)..end, is_quoted: false })
}

/// Every `name = value`, `name: value`, `--name value` and `password value`, also inside another's
/// value. That reads INI, TOML, YAML, JSON, netrc, a URL's query and a connection string alike.
pub fn in_any_format(text: &[u8]) -> Vec<NamedValue> {
    let mut entries = Vec::new();
    for (at, &byte) in text.iter().enumerate() {
        if !b"=:, \t".contains(&byte) {
            continue;
        }
        let blanks =
            text[..at].iter().rev().take(LONGEST_GAP).take_while(|it| **it == b' ').count();
        let Some(name) = name_before(text, at - blanks) else { continue };
        let is_option = name.starts_with("--");
        let is_label = match byte {
            b'=' => true,
            b':' => name != "REDACTED" && !text[at..].starts_with(b"://"),
            b',' => is_option,
            _ => blanks == 0 && (is_option || name == "password"),
        };
        if !is_label {
            continue;
        }
        let mut start = skip_blanks(text, at + 1);
        if byte == b',' {
            start = text.len() - text[start..].trim_ascii_start().len();
        }
        let name = name.trim_start_matches('-').to_owned();
        let window = &text[..text.len().min(start + LONGEST_VALUE)];
        entries.push(match quoted(&window[..line_end(window, start)], start) {
            Some(value) => NamedValue { name, value, is_quoted: true },
            None => {
                // In an INI file, only a blank ends a value.
                let is_alone = text[..at - blanks].ends_with(format!("\n{name}").as_bytes());
                let ends: &[u8] = if is_alone { b"" } else { b",;&}]\"'\\" };
                NamedValue { name, value: start..word_end(window, start, ends), is_quoted: false }
            }
        });
    }
    entries.retain(|entry| !matches!(&text[entry.value.clone()], b"" | b"=" | b"[" | b"{"));
    entries
}

const LONGEST_GAP: usize = 40;
const LONGEST_NAME: usize = 128;
const LONGEST_VALUE: usize = 16 << 10;

/// The name that ends at `end`, in quotes or not.
fn name_before(text: &[u8], end: usize) -> Option<String> {
    let before = match &text[..end] {
        [before @ .., b'\\', b'"'] | [before @ .., b'"' | b'\''] | before => before,
    };
    let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
    let length = before.iter().rev().take(LONGEST_NAME).take_while(is_in_name).count();
    (length > 0).then(|| String::from_utf8_lossy(&before[before.len() - length..]).into_owned())
}

/// What lies between a quote at `start` and the one that closes it.
fn quoted(text: &[u8], start: usize) -> Option<Range<usize>> {
    let quote = *text.get(start).filter(|byte| b"\"'".contains(byte))?;
    let mut at = start + 1;
    while *text.get(at)? != quote {
        at += if quote == b'"' && text[at] == b'\\' { 2 } else { 1 };
    }
    Some(start + 1..at)
}

fn word_end(text: &[u8], mut at: usize, ends: &[u8]) -> usize {
    while text.get(at).is_some_and(|byte| !byte.is_ascii_whitespace() && !ends.contains(byte)) {
        at += mask_at(&text[at..]).map_or(1, str::len);
    }
    at
}

fn line_end(text: &[u8], from: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &text[from..]).map_or(text.len(), |length| from + length)
}

fn skip_blanks(text: &[u8], from: usize) -> usize {
    from + text[from..].iter().take_while(|byte| b" \t".contains(byte)).count()
}
