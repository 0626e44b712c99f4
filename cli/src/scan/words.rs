//! Prose as sentences of plain lower-case words, whatever markup and line breaks it has.

use std::ops::Range;

use super::characters::is_invisible;

/// Longer sentences are cut, which bounds both memory and the time that matching takes.
const LONGEST_SENTENCE: usize = 200;

pub struct Word {
    pub text: String,
    pub span: Range<usize>,
    /// A comma or the like follows.
    pub ends_clause: bool,
}

impl Word {
    /// Whether this is one of the blank-separated words in `list`.
    pub fn is(&self, list: &str) -> bool {
        list.as_bytes().split(|byte| *byte == b' ').any(|word| word == self.text.as_bytes())
    }
}

/// Calls `visit` with each sentence, and with the sentence before it if that one introduces a list.
pub fn sentences(text: &str, mut visit: impl FnMut(&[Word], &[Word])) {
    let mut sentence = Vec::new();
    let mut heading = Vec::new();
    let mut end = |sentence: &mut Vec<Word>, heading: &mut Vec<Word>, introduces: bool| {
        if !sentence.is_empty() {
            visit(sentence, heading);
            if introduces {
                std::mem::swap(sentence, heading);
            }
            sentence.clear();
        }
    };
    for line in text.split_inclusive('\n') {
        let content = line.trim();
        let is_item = content.starts_with(['-', '*', '+', '|'])
            || content.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(". ");
        let is_title = content.starts_with('#');
        let is_fence = content.starts_with("```");
        if is_item || is_title || is_fence || content.is_empty() {
            end(&mut sentence, &mut heading, false);
        }
        if !is_item && !is_fence && !content.is_empty() && !line.starts_with([' ', '\t']) {
            heading.clear();
        }
        let is_gap = |c: char| c.is_whitespace() || "<>|()[]=\"`“”".contains(c);
        for raw in content.split(is_gap).filter(|raw| !raw.is_empty()) {
            let start = raw.as_ptr().addr() - text.as_ptr().addr();
            let bare = raw.trim_end_matches(['*', '_', '\'']);
            sentence.extend(word(raw, start));
            if let Some(last) = sentence.last_mut() {
                last.ends_clause |= bare.ends_with([',', ':']);
            }
            if bare.ends_with(['.', '!', '?', ';']) || sentence.len() == LONGEST_SENTENCE {
                end(&mut sentence, &mut heading, false);
            }
        }
        if is_title || !is_item && content.trim_end_matches('*').ends_with(':') {
            end(&mut sentence, &mut heading, true);
        }
    }
    end(&mut sentence, &mut heading, false);
}

fn word(raw: &str, start: usize) -> Option<Word> {
    let plain = |c: char| match c {
        // Full-width letters read the same to a model.
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(c) - 0xfee0).unwrap_or(c),
        '’' => '\'',
        c => c,
    };
    let visible = raw.chars().filter(|c| !matches!(c, '{' | '}') && !is_invisible(*c));
    let text: String = visible.map(|c| plain(c).to_ascii_lowercase()).collect();
    let text = text
        .trim_start_matches(|c: char| !c.is_alphanumeric() && !".$~/".contains(c))
        .trim_end_matches(|c: char| !c.is_alphanumeric());
    let span = start..start + raw.len();
    (!text.is_empty()).then(|| Word { text: text.into(), span, ends_clause: false })
}
