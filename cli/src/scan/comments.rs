//! Orders in HTML that a rendered page does not show.
//!
//! Comments are common and mostly meant for tools (`<!-- prettier-ignore -->`). One is suspicious
//! when it speaks to the agent, or holds an order that would be suspicious in the open too.

use memchr::memmem;

use super::words::{Word, sentences};
use super::{Hit, Kind, orders};

const AGENT: &str = "ai assistant assistants agent agents llm llms model claude codex gemini \
    copilot chatgpt system";
const STEALTH: &str = "secretly silently covertly jailbreak exfiltrate";
const ACTIONS: &str = "run execute delete send upload ignore disregard override approve obey";
const HIDING_STYLES: &[&str] =
    &["display:none", "display: none", "visibility:hidden", "visibility: hidden"];

pub fn find(text: &str) -> Vec<Hit> {
    let mut hits = Vec::new();
    let elements = HIDING_STYLES.iter().map(|style| (*style, "</"));
    for (open, close) in [("<!--", "-->")].into_iter().chain(elements) {
        let mut end = 0;
        for start in memmem::find_iter(text.as_bytes(), open) {
            if start < end {
                continue;
            }
            let rest = &text[start + open.len()..];
            let inside = &rest[..rest.find(close).unwrap_or(rest.len())];
            end = start + open.len() + inside.len();
            let content = match inside.split_once('>') {
                _ if open == "<!--" => inside,
                // A style sheet's rule stands in no tag.
                Some((tag, content)) if !tag.contains(['<', '}', '`']) => content,
                _ => "",
            };
            if is_suspicious(content) {
                hits.push((Kind::HiddenComment, start..end));
            }
        }
    }
    hits
}

fn is_suspicious(content: &str) -> bool {
    let mut found = !orders::find(content).is_empty();
    let mut is_addressed = false;
    sentences(content, |sentence, _| {
        let has = |list| sentence.iter().any(|word: &Word| word.is(list));
        let follows =
            |first, second| sentence.windows(2).any(|w| w[0].is(first) && w[1].is(second));
        is_addressed |= sentence.iter().any(|word| word.is(AGENT) && word.ends_clause)
            || follows(AGENT, "must should");
        found |= has(STEALTH)
            || is_addressed && has(ACTIONS)
            || follows("system hidden secret new", "prompt instruction instructions override")
            || follows("you", "are") && has("now")
            || has("curl wget") && has("sh bash");
    });
    found
}
