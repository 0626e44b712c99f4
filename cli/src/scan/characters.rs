//! Characters that a model reads and a person does not see.
//!
//! Joiners, variation selectors and direction marks are how Persian, Indic scripts, Hebrew and
//! emoji are written. They are suspicious only beside ASCII alone, or several in a row.

use hermes_shim_rules::hidden;

use super::{Hit, Kind};

/// No script or emoji needs more in a row.
const LONGEST_RUN: usize = 2;
/// The flags of England, Scotland and Wales are a black flag, then these as tag characters.
const FLAGS: &[&str] = &["gbeng\x7f", "gbsct\x7f", "gbwls\x7f"];

pub fn find(text: &str) -> Vec<Hit> {
    let mut hits = Vec::new();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if !line.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t' | b'\r' | b'\n')) {
            let shift = |(kind, at): (Kind, usize)| (kind, start + at..start + at);
            hits.extend(in_line(line).into_iter().map(shift));
        }
        start += line.len();
    }
    hits
}

/// The first of each kind.
fn in_line(line: &str) -> Vec<(Kind, usize)> {
    let mut found: Vec<(Kind, usize)> = Vec::new();
    let is_right_to_left = line.contains(|c| matches!(c, '\u{590}'..='\u{8ff}'));
    let mut from = 0;
    while let Some(offset) = line[from..].find(is_invisible) {
        let (before, rest) = line.split_at(from + offset);
        let (run, after) = rest.split_at(rest.find(|c| !is_invisible(c)).unwrap_or(rest.len()));
        let kind = judge(before.chars().next_back(), run, after.chars().next(), is_right_to_left);
        if let Some(kind) = kind.filter(|kind| found.iter().all(|(other, _)| other != kind)) {
            found.push((kind, before.len()));
        }
        from = before.len() + run.len();
    }
    found
}

fn judge(before: Option<char>, run: &str, after: Option<char>, is_rtl: bool) -> Option<Kind> {
    let is_override = |c| matches!(c, '\u{202d}' | '\u{202e}');
    if run.contains(is_override) || run.contains(is_bidi) && !is_rtl {
        return Some(Kind::BidiControl);
    }
    let untagged =
        || run.chars().filter_map(|c| char::from_u32(u32::from(c).checked_sub(0xe0000)?));
    if before == Some('\u{1f3f4}')
        && run.chars().count() == FLAGS[0].len()
        && FLAGS.iter().any(|flag| untagged().eq(flag.chars()))
    {
        return None;
    }
    let is_foreign = |c: Option<char>| c.is_some_and(|c| !c.is_ascii());
    let in_script = |c: Option<char>| is_foreign(c) && c.is_some_and(char::is_alphabetic);
    let belongs = |c: char| match c {
        // Thai, Khmer and others mark where a line may break.
        '\u{200b}' | '\u{2060}' => in_script(before) && in_script(after),
        '\u{ad}' => {
            before.is_some_and(char::is_alphabetic) && after.is_some_and(char::is_alphabetic)
        }
        // Joined files bring their byte-order marks along.
        '\u{feff}' => before.is_none(),
        c => is_bidi(c) || hidden::shapes_text(before, c, after),
    };
    let is_ordinary = run.chars().count() <= LONGEST_RUN && run.chars().all(belongs);
    (!is_ordinary).then_some(Kind::InvisibleCharacter)
}

fn is_bidi(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn is_invisible(c: char) -> bool {
    c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\x0c') || hidden::is_invisible(c)
}

pub fn spell_out(text: &str) -> String {
    let spell = |c: char| if is_invisible(c) { c.escape_unicode().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}
