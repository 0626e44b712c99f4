//! Text that may be only partly known.
//!
//! A value is a string in which characters of Unicode's last private plane are marks. A mark stands
//! for a byte that is not UTF-8, for a wildcard that the shell would expand, or for a **hole**:
//! text that only the run will show. Marks survive concatenation, splitting and being parsed again,
//! so `sh -c "rm -r $x"` and `curl … | sh` need no machinery of their own.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

/// A variable that nothing has set.
pub const UNKNOWN: char = '\u{100000}';
/// What some program prints, or a file holds.
pub const OUTPUT: char = '\u{100001}';
pub const DOWNLOADED: char = '\u{100002}';
pub const DECODED: char = '\u{100003}';
pub const SOCKET: char = '\u{100004}';
/// The random part of a name from `mktemp`.
pub const FRESH: char = '\u{100005}';
pub const NUMBER: char = '\u{100006}';
/// `$$`
pub const OWN_PID: char = '\u{100007}';
/// `$PPID`
pub const PARENT_PID: char = '\u{100008}';
/// What a shell prints that takes its commands from its input.
pub const SHELL: char = '\u{100009}';
/// Holes from here on are numbered, and the evaluator keeps their origins.
const NUMBERED: u32 = 0x10_0010;

/// An unquoted `*`.
pub const STAR: char = '\u{10fe00}';
/// An unquoted `?`.
pub const ANY_ONE: char = '\u{10fe01}';
/// An unquoted `[` that opens a class.
pub const CLASS: char = '\u{10fe02}';
const RAW_BYTES: u32 = 0x10_ff00;

/// How a hole is shown to people.
pub const SHOWN_HOLE: char = '…';

pub fn numbered_hole(number: usize) -> Option<char> {
    char::from_u32(NUMBERED.checked_add(number.try_into().ok()?)?).filter(|&mark| is_hole(mark))
}

pub fn hole_number(mark: char) -> Option<usize> {
    u32::from(mark).checked_sub(NUMBERED).filter(|_| is_hole(mark)).map(|number| number as usize)
}

pub fn is_hole(character: char) -> bool {
    (UNKNOWN..STAR).contains(&character)
}

pub fn is_wildcard(character: char) -> bool {
    (STAR..=CLASS).contains(&character)
}

pub fn has_marks(value: &str) -> bool {
    value.as_bytes().contains(&0xf4)
}

pub fn has_hole(value: &str) -> bool {
    has_marks(value) && value.contains(is_hole)
}

pub fn has_wildcard(value: &str) -> bool {
    has_marks(value) && value.contains(is_wildcard)
}

/// Whether it is free of holes and wildcards.
pub fn is_exact(value: &str) -> bool {
    !has_marks(value) || !value.contains(|c| is_hole(c) || is_wildcard(c))
}

/// Takes in bytes from outside. What looks like a mark becomes raw bytes, so none can be forged.
pub fn import(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) if !has_marks(text) => Cow::Borrowed(text),
        _ => Cow::Owned(decode(bytes, false)),
    }
}

pub fn import_os(name: impl AsRef<OsStr>) -> String {
    import(name.as_ref().as_bytes()).into_owned()
}

/// Takes back bytes that were made from a value, with its marks.
pub fn reclaim(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| Cow::Owned(decode(bytes, true)), Cow::Borrowed)
}

fn decode(bytes: &[u8], keep_marks: bool) -> String {
    let raw = |&byte: &u8| char::from_u32(RAW_BYTES + u32::from(byte));
    let mut value = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character < UNKNOWN || keep_marks {
                value.push(character);
            } else {
                value.extend(character.encode_utf8(&mut [0; 4]).as_bytes().iter().filter_map(raw));
            }
        }
        value.extend(chunk.invalid().iter().filter_map(raw));
    }
    value
}

/// The bytes that a value stands for, with wildcards as they were written and `hole` for each hole.
pub fn export(value: &str, hole: &str) -> Vec<u8> {
    if !has_marks(value) {
        return value.as_bytes().to_vec();
    }
    let mut bytes = Vec::with_capacity(value.len());
    for character in value.chars().map(unmark_wildcard) {
        match u32::from(character).checked_sub(RAW_BYTES) {
            Some(byte) => bytes.push(byte as u8),
            None if is_hole(character) => bytes.extend(hole.as_bytes()),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

pub fn to_path(value: &str) -> PathBuf {
    OsString::from_vec(export(value, "*")).into()
}

/// The value as a person should read it.
pub fn show(value: &str) -> String {
    let mut named = value.replace(OWN_PID, "$$").replace(PARENT_PID, "$PPID");
    // One unknown text may carry several marks.
    let mut after_hole = false;
    named.retain(|character| {
        let is_repeat = after_hole && is_hole(character);
        after_hole = is_hole(character);
        !is_repeat
    });
    String::from_utf8_lossy(&export(&named, SHOWN_HOLE.encode_utf8(&mut [0; 4]))).into_owned()
}

pub fn unmark_wildcard(character: char) -> char {
    match character {
        STAR => '*',
        ANY_ONE => '?',
        CLASS => '[',
        other => other,
    }
}

/// The value with its wildcards as plain characters, as a program gets them when nothing matches.
pub fn unglobbed(value: &str) -> String {
    value.chars().map(unmark_wildcard).collect()
}

/// Appends unquoted text, marking its wildcards.
pub fn push_unquoted(value: &mut String, text: &str) {
    if !crate::glob::has_wildcard(text) {
        return value.push_str(text);
    }
    let last_bracket = text.rfind(']');
    value.extend(text.char_indices().map(|(at, character)| match character {
        '*' => STAR,
        '?' => ANY_ONE,
        '[' if last_bracket.is_some_and(|end| end > at + 1) => CLASS,
        other => other,
    }));
}

/// The glob that matches whatever the value could be.
pub fn to_glob(value: &str) -> String {
    let mut pattern = String::with_capacity(value.len());
    for character in value.chars() {
        if matches!(character, '*' | '?' | '[' | '\\') {
            pattern.push('\\');
        }
        pattern.push(if is_hole(character) { '*' } else { unmark_wildcard(character) });
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::{DOWNLOADED, export, has_hole, import};

    #[test]
    fn any_bytes_come_back_unchanged_and_forge_no_hole() {
        let forged = DOWNLOADED.to_string();
        for bytes in [&b"plain"[..], b"\xff\xfe/x", "é\u{10ffff}".as_bytes(), forged.as_bytes()] {
            let value = import(bytes);
            assert!(!has_hole(&value));
            assert_eq!(export(&value, ""), bytes);
        }
    }
}
