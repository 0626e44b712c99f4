//! Env files, which shells and dotenv libraries each read in their own way.

use std::ops::Range;

use memchr::memmem;

use super::any_format::labelled_in;
use super::{LONGEST_VALUE, NamedValue, line_end, name_before, skip_blanks};

/// Each line's assignment, and whatever has a name in the rest of the line. Comments count too: an
/// old key is often still valid.
pub fn entries(text: &[u8]) -> Vec<NamedValue> {
    let mut entries = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let line = start..line_end(text, start);
        let Some((equals, entry)) = assignment(text, line.clone()) else {
            start = line.end + 1;
            entries.extend(labelled_in(text, line));
            continue;
        };
        let after = entry.with_quotes().end..line_end(text, entry.value.end);
        start = after.end + 1;
        entries.push(entry);
        entries.extend(labelled_in(text, line.start..equals));
        entries.extend(labelled_in(text, after));
    }
    entries
}

/// Also returns the place of its equals sign.
fn assignment(text: &[u8], line: Range<usize>) -> Option<(usize, NamedValue)> {
    let equals = line.start + memchr::memchr(b'=', &text[line.clone()])?;
    let name = name_before(text, line.start + text[line.start..equals].trim_ascii_end().len())?;
    let start = skip_blanks(text, equals + 1);
    let reach = &text[..furthest_end(text, &line)];
    let entry = in_quotes(name, reach, start, line.end)
        .or_else(|| in_armour(name, reach, start))
        .or_else(|| in_backticks(name, &text[..line.end], start))
        .unwrap_or_else(|| NamedValue::unquoted(name, bare_value(&text[..line.end], equals + 1)));
    Some((equals, entry))
}

/// How far a value may reach that starts in this line. In a comment, that is to the comment's end.
fn furthest_end(text: &[u8], line: &Range<usize>) -> usize {
    let is_comment = |start: usize| text.get(skip_blanks(text, start)) == Some(&b'#');
    let limit = text.len().min(line.end + LONGEST_VALUE);
    if !is_comment(line.start) {
        return limit;
    }
    let mut breaks = memchr::memchr_iter(b'\n', &text[line.end..limit]).map(|at| line.end + at);
    breaks.find(|at| !is_comment(at + 1)).unwrap_or(limit)
}

/// A quote that somebody forgot to close must not swallow the lines up to the next one.
fn in_quotes(name: &str, text: &[u8], start: usize, first_line_end: usize) -> Option<NamedValue> {
    let entry = NamedValue::quoted(name, text, start)?;
    let end = entry.with_quotes().end;
    let next = if end > first_line_end { skip_blanks(text, end) } else { end };
    text.get(next).is_none_or(|byte| b" \t\r\n;,#".contains(byte)).then_some(entry)
}

/// A key that was pasted in without quotes.
fn in_armour(name: &str, text: &[u8], start: usize) -> Option<NamedValue> {
    let body = text[start..].strip_prefix(b"-----BEGIN ")?;
    let last_line = text.len() - body.len() + memmem::find(body, b"-----END ")?;
    Some(NamedValue::unquoted(name, start..line_end(text, last_line)))
}

/// They are quotes to dotenv. With a blank between them, they hold a shell's command.
fn in_backticks(name: &str, line: &[u8], start: usize) -> Option<NamedValue> {
    let rest = line[start..].strip_prefix(b"`")?;
    let length = memchr::memchr2(b'`', b' ', rest).filter(|length| rest[*length] == b'`')?;
    Some(NamedValue { name: name.to_owned(), value: start + 1..start + 1 + length, quote: "`" })
}

/// Up to a comment, or to the end of a shell's statement.
fn bare_value(line: &[u8], from: usize) -> Range<usize> {
    let word_end = from + shell_word(&line[from..]).map_or(0, |(_, length)| length);
    let rest = &line[word_end..];
    let comment = rest.windows(2).position(|pair| matches!(pair, [b' ' | b'\t', b'#']));
    let length = match rest {
        [b';'] | [b';', b' ', ..] => 0,
        _ => rest[..comment.unwrap_or(rest.len())].trim_ascii_end().len(),
    };
    let end = word_end + length;
    skip_blanks(line, from).min(end)..end
}

/// What else a program may take an unquoted value for: a shell's word, or what stands before a `#`.
pub fn other_readings(written: &str) -> Vec<String> {
    let word = shell_word(written.as_bytes()).and_then(|(word, _)| String::from_utf8(word).ok());
    let before_comment = written.split_once('#').map(|(before, _)| before.to_owned());
    word.into_iter().chain(before_comment).filter(|reading| reading != written).collect()
}

/// The first word without its quotes and escapes, and its length with them. `None` if a quote stays
/// open.
fn shell_word(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    let mut word = Vec::new();
    let mut open = None;
    let mut bytes = text.iter().copied().enumerate().peekable();
    while let Some((at, byte)) = bytes.next() {
        let next = bytes.peek().map(|(_, next)| *next);
        match (open, byte) {
            (None, b' ' | b'\t' | b';') => return Some((word, at)),
            (None, b'$') if at == 0 && next == Some(b'\'') => {}
            (None, b'\'' | b'"') => open = Some(byte),
            (Some(quote), _) if quote == byte => open = None,
            (Some(b'"'), b'\\') if !matches!(next, Some(b'"' | b'$' | b'`' | b'\\')) => {
                word.push(byte);
            }
            (None | Some(b'"'), b'\\') => word.extend(bytes.next().map(|(_, escaped)| escaped)),
            _ => word.push(byte),
        }
    }
    open.is_none().then_some((word, text.len()))
}
