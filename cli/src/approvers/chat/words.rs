//! Reading a typed answer.

use crate::protocol::approval::Choice;

const APPROVING: [&str; 5] = ["yes", "y", "approve", "ok", "go"];
const DENYING: [&str; 4] = ["no", "n", "deny", "cancel"];

#[derive(Debug, PartialEq, Eq)]
pub struct Typed<'a> {
    pub choice: Choice,
    pub approval_id: Option<&'a str>,
    pub reason: Option<&'a str>,
}

/// Reads `WORD [ID]` or `deny [ID] REASON`. A sentence that merely starts with one of the words,
/// such as "yes, but not that folder" or "no idea", is no answer.
pub fn read(text: &str, is_id: impl Fn(&str) -> bool) -> Option<Typed<'_>> {
    let (word, rest) = first_word(text);
    let word = word.trim_start_matches('/').trim_end_matches(['.', '!']).to_lowercase();
    let choice = match word.as_str() {
        word if APPROVING.contains(&word) => Choice::Once,
        word if DENYING.contains(&word) => Choice::Deny,
        _ => return None,
    };
    let (approval_id, rest) = match first_word(rest) {
        (id, rest) if is_id(id) => (Some(id), rest),
        _ => (None, rest),
    };
    let reason = Some(rest).filter(|rest| !rest.is_empty());
    let takes_reason = choice == Choice::Deny && (word == "deny" || approval_id.is_some());
    (reason.is_none() || takes_reason).then_some(Typed { choice, approval_id, reason })
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(text: &str) -> Option<(Choice, Option<&str>, Option<&str>)> {
        read(text, |id| id == "a1").map(|it| (it.choice, it.approval_id, it.reason))
    }

    #[test]
    fn a_word_alone_answers() {
        for text in ["yes", "Y", " approve\n", "OK.", "Go!", "/approve"] {
            assert_eq!(parts(text), Some((Choice::Once, None, None)), "{text}");
        }
        for text in ["no", "N", "Deny", "cancel"] {
            assert_eq!(parts(text), Some((Choice::Deny, None, None)), "{text}");
        }
    }

    #[test]
    fn an_id_and_a_reason_may_follow() {
        assert_eq!(parts("yes a1"), Some((Choice::Once, Some("a1"), None)));
        assert_eq!(parts("no a1 not now"), Some((Choice::Deny, Some("a1"), Some("not now"))));
        assert_eq!(parts("deny not now"), Some((Choice::Deny, None, Some("not now"))));
    }

    #[test]
    fn a_sentence_is_no_answer() {
        for text in ["", "ok?", "yes but wait", "go away", "no idea", "yesterday", "yes a1 if"] {
            assert_eq!(parts(text), None, "{text}");
        }
    }
}
