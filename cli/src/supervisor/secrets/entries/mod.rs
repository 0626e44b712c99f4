//! The names and values in a file, each with its place, so that one value can be replaced and
//! every other byte kept.

mod any_format;
mod env_file;

use std::ops::Range;

pub use any_format::{in_any_format, without_scheme};
pub use env_file::other_readings;
use hermes_shim_rules::masking::Source;

const LONGEST_NAME: usize = 128;
const LONGEST_VALUE: usize = 16 << 10;
const QUOTES: [&str; 4] = ["\"\"\"", "'''", "\"", "'"];

pub struct NamedValue {
    pub name: String,
    /// Without its quotes.
    pub value: Range<usize>,
    /// Empty if it has none.
    pub quote: &'static str,
}

impl NamedValue {
    fn unquoted(name: &str, value: Range<usize>) -> Self {
        Self { name: name.to_owned(), value, quote: "" }
    }

    /// For what lies between a quote at `start` and the one that closes it.
    fn quoted(name: &str, text: &[u8], start: usize) -> Option<Self> {
        let rest = text.get(start..)?;
        let quote = QUOTES.into_iter().find(|quote| rest.starts_with(quote.as_bytes()))?;
        let first = start + quote.len();
        let mut at = first;
        while !text.get(at..)?.starts_with(quote.as_bytes()) {
            at += if *text.get(at)? == b'\\' && quote.starts_with('"') { 2 } else { 1 };
        }
        Some(Self { name: name.to_owned(), value: first..at, quote })
    }

    pub fn with_quotes(&self) -> Range<usize> {
        self.value.start - self.quote.len()..self.value.end + self.quote.len()
    }
}

pub fn of(text: &[u8], source: Source) -> Vec<NamedValue> {
    match source {
        Source::Env => env_file::entries(text),
        Source::Settings | Source::State => in_any_format(text),
    }
}

/// At least those whose values hold one of these ascending places. An agent's state may be
/// megabytes long, and is rewritten all the time.
pub fn near(text: &[u8], source: Source, places: impl Iterator<Item = usize>) -> Vec<NamedValue> {
    if source == Source::Env {
        return env_file::entries(text);
    }
    let mut entries = Vec::new();
    let mut searched = 0;
    for place in places {
        let from = searched.max(place.saturating_sub(LONGEST_VALUE));
        entries.extend(any_format::labelled_in(text, from..place));
        searched = place;
    }
    entries
}

/// The name that ends at `end`, in quotes or not.
fn name_before(text: &[u8], end: usize) -> Option<&str> {
    let before = match &text[..end] {
        [before @ .., b'\\', b'"'] | [before @ .., b'"' | b'\''] | before => before,
    };
    let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
    let length = before.iter().rev().take(LONGEST_NAME).take_while(is_in_name).count();
    str::from_utf8(&before[before.len() - length..]).ok().filter(|name| !name.is_empty())
}

fn line_end(text: &[u8], from: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &text[from..]).map_or(text.len(), |length| from + length)
}

fn skip_blanks(text: &[u8], from: usize) -> usize {
    from + text[from..].iter().take_while(|byte| b" \t".contains(byte)).count()
}
