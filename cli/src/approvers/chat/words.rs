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

/// Reads `WORD [ID]`, `approve always [ID]` or `deny [ID] REASON`. A sentence that merely starts
/// with one of the words, such as "yes, but not that folder" or "no idea", is no answer.
pub fn read(text: &str, is_id: impl Fn(&str) -> bool) -> Option<Typed<'_>> {
    let (word, rest) = first_word(text);
    let word = bare(word);
    let (second, after) = first_word(rest);
    let (choice, rest) = match (word.as_str(), lasting(&bare(second))) {
        ("approve", Some(choice)) => (choice, after),
        (word, _) if APPROVING.contains(&word) => (Choice::Once, rest),
        (word, _) if DENYING.contains(&word) => (Choice::Deny, rest),
        (word, _) => (lasting(word)?, rest),
    };
    let (next, after) = first_word(rest);
    // An id that is copied from a message brings its markup along.
    let (approval_id, rest) = match next.trim_matches('`') {
        id if is_id(id) => (Some(id), after),
        _ => (None, rest),
    };
    let reason = Some(rest).filter(|rest| !rest.is_empty());
    let takes_reason = choice == Choice::Deny && (word == "deny" || approval_id.is_some());
    (reason.is_none() || takes_reason).then_some(Typed { choice, approval_id, reason })
}

fn bare(word: &str) -> String {
    word.trim_start_matches('/').trim_end_matches(['.', '!']).to_lowercase()
}

fn lasting(word: &str) -> Option<Choice> {
    [Choice::Session, Choice::Always].into_iter().find(|choice| choice.name() == word)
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
    fn the_lasting_answers_can_be_typed() {
        assert_eq!(parts("Always"), Some((Choice::Always, None, None)));
        assert_eq!(parts("/approve session `a1`"), Some((Choice::Session, Some("a1"), None)));
        for text in ["always ask me", "no always", "approve always if"] {
            assert_eq!(parts(text), None, "{text}");
        }
    }

    #[test]
    fn a_sentence_is_no_answer() {
        for text in ["", "ok?", "yes but wait", "go away", "no idea", "yesterday", "yes a1 if"] {
            assert_eq!(parts(text), None, "{text}");
        }
    }
}
