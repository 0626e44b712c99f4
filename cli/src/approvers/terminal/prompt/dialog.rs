//! Reading the answer to one request.
//!
//! A prompt arrives while its reader may be typing to the agent. So it listens only once the
//! keyboard has been quiet for half a second, takes nothing but a whole answer and Enter, and waits
//! for quiet again after anything else. A line that was begun before it listened is no answer, however
//! long the pause in it: its last word may well be "a".

use std::time::{Duration, Instant};

use super::keys::{Key, Keyboard};
use crate::protocol::approval::{Choice, Request};

const PAUSE: Duration = Duration::from_millis(500);
const LONGEST_ANSWER: usize = 1000;

#[derive(Debug, PartialEq, Eq)]
pub enum Reaction {
    /// With the reason for a denial, if one was typed.
    Answer(Choice, Option<String>),
    Interrupt,
    Suspend,
    /// Input that the terminal sent for the program behind the prompt.
    PassOn(Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Attention {
    /// The first half second, in which nothing has been typed so far.
    Opening,
    Discarding,
    Listening,
}

pub struct Dialog {
    pub request: Request,
    /// Why the last answer did not count.
    pub(super) complaint: Option<String>,
    pub(super) attention: Attention,
    pub(super) typed: Vec<u8>,
    pub(super) scroll: usize,
    /// The line that is being typed was begun for the agent, or for another request.
    line_began_earlier: bool,
    keyboard: Keyboard,
    last_key: Instant,
}

impl Dialog {
    pub fn new(request: Request, now: Instant) -> Self {
        Self {
            request,
            complaint: None,
            attention: Attention::Opening,
            typed: Vec::new(),
            scroll: 0,
            line_began_earlier: false,
            keyboard: Keyboard::new(),
            last_key: now,
        }
    }

    /// For a prompt that arrives in the middle of a line for the agent, or for another prompt.
    pub fn inherit_line(&mut self) {
        self.line_began_earlier = true;
    }

    /// Whether a line is begun, and neither entered nor erased.
    pub fn is_mid_line(&self) -> bool {
        self.line_began_earlier || !self.typed.is_empty()
    }

    /// Call it when no input is waiting: keys that were not read yet are no pause.
    pub fn idle(&mut self, now: Instant) {
        if now.duration_since(self.last_key) >= PAUSE {
            self.attention = Attention::Listening;
            self.keyboard.paused();
        }
    }

    /// Keys after an answer are dropped.
    pub fn input(&mut self, bytes: &[u8], now: Instant) -> Vec<Reaction> {
        let mut reactions = Vec::new();
        for key in self.keyboard.decode(bytes) {
            if !matches!(key, Key::Report(_)) {
                self.last_key = now;
            }
            reactions.extend(self.press(key));
            if reactions.last().is_some_and(|last| !matches!(last, Reaction::PassOn(_))) {
                break;
            }
        }
        reactions
    }

    /// Says why an answer did not count, and waits for a pause again.
    pub fn complain(&mut self, complaint: String) {
        self.complaint = Some(complaint);
        self.attention = Attention::Discarding;
        self.end_line();
    }

    fn end_line(&mut self) {
        self.typed.clear();
        self.line_began_earlier = false;
    }

    fn press(&mut self, key: Key) -> Option<Reaction> {
        if matches!(key, Key::Interrupt | Key::Suspend | Key::EraseAll) {
            self.end_line();
        }
        match key {
            Key::Report(bytes) => return Some(Reaction::PassOn(bytes)),
            Key::Interrupt => return Some(Reaction::Interrupt),
            Key::Suspend => return Some(Reaction::Suspend),
            Key::Scroll(lines) => self.scroll = self.scroll.saturating_add_signed(lines),
            _ if self.attention != Attention::Listening => {
                self.attention = Attention::Discarding;
                self.line_began_earlier = matches!(key, Key::Byte(_) | Key::Erase | Key::EraseWord);
            }
            Key::Pasted => self.complain("Pasted text is no answer: type it.".into()),
            Key::Byte(byte) if self.typed.len() < LONGEST_ANSWER => self.typed.push(byte),
            Key::Byte(_) => {}
            Key::Erase => while self.typed.pop().is_some_and(|byte| byte.leading_ones() == 1) {},
            Key::EraseWord => {
                let space = self.typed.trim_ascii_end().iter().rposition(|&byte| byte == b' ');
                self.typed.truncate(space.map_or(0, |at| at + 1));
            }
            Key::EraseAll => {}
            Key::EndOfInput => return Some(Reaction::Answer(Choice::Deny, None)),
            Key::Enter if self.line_began_earlier => {
                self.complain(
                    "That line was begun before this prompt. Now type your answer.".into(),
                );
            }
            Key::Enter => return self.submit(),
        }
        None
    }

    fn submit(&mut self) -> Option<Reaction> {
        let line = String::from_utf8_lossy(&self.typed).into_owned();
        self.end_line();
        let (word, reason) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let named = |choice: &&Choice| {
            [choice.name(), &choice.name()[..1]].iter().any(|name| name.eq_ignore_ascii_case(word))
        };
        match (self.request.offers().iter().find(named), reason.trim()) {
            _ if word.is_empty() => Some(Reaction::Answer(Choice::Deny, None)),
            (Some(&choice), "") => Some(Reaction::Answer(choice, None)),
            (Some(Choice::Deny), reason) => {
                Some(Reaction::Answer(Choice::Deny, Some(reason.into())))
            }
            _ => {
                self.complain("Type one of the letters in brackets, then Enter.".into());
                None
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Types each text after its pause in milliseconds, and returns all the reactions.
    fn react(choices: &[Choice], script: &[(u64, &str)]) -> Vec<Reaction> {
        let request = Request { choices: choices.to_vec(), ..Request::default() };
        let mut now = Instant::now();
        let mut dialog = Dialog::new(request, now);
        let step = |&(pause, text): &(u64, &str)| {
            now += Duration::from_millis(pause);
            dialog.idle(now);
            dialog.input(text.as_bytes(), now)
        };
        script.iter().flat_map(step).collect()
    }

    fn answer(choice: Choice) -> [Reaction; 1] {
        [Reaction::Answer(choice, None)]
    }

    #[test]
    fn an_answer_is_a_letter_or_its_word_and_enter() {
        for (text, choice) in [
            ("o\r", Choice::Once),
            ("S\n", Choice::Session),
            (" always \r", Choice::Always),
            ("é\x7fo\x1bOM", Choice::Once),
            ("o\x15\r", Choice::Deny),
            ("\r", Choice::Deny),
            ("\x04", Choice::Deny),
        ] {
            assert_eq!(react(&Choice::ALL, &[(500, text)]), answer(choice), "{text:?}");
        }
    }

    #[test]
    fn a_denial_can_carry_a_reason() {
        let expected = Reaction::Answer(Choice::Deny, Some("keep it".into()));
        assert_eq!(react(&Choice::ALL, &[(500, "d keep it\r")]), [expected]);
    }

    #[test]
    fn erasing_a_word_leaves_the_rest_of_the_line() {
        let expected = Reaction::Answer(Choice::Deny, Some("use plan a".into()));
        assert_eq!(react(&Choice::ALL, &[(500, "d use plan b\x17a\r")]), [expected]);
    }

    #[test]
    fn keys_for_the_agent_leave_a_line_begun_until_it_is_entered_or_erased() {
        use super::super::ends_mid_line;
        assert!(ends_mid_line(b"go with plan ") && ends_mid_line(b"one\rtwo\x1b[I"));
        assert!(!ends_mid_line(b"") && !ends_mid_line(b"go\r\x1b[I") && !ends_mid_line(b"go\x15"));
    }

    #[test]
    fn typing_without_a_pause_never_answers() {
        let mut script = vec![(499, "o\r"); 20];
        assert_eq!(react(&Choice::ALL, &script), []);
        script.push((500, "s\r"));
        assert_eq!(react(&Choice::ALL, &script), answer(Choice::Session));
    }

    #[test]
    fn a_sentence_or_a_paste_is_no_answer_and_neither_is_what_follows_it() {
        for text in ["a better way\r", "ok\r", "\x1b[200~o\r\x1b[201~"] {
            assert_eq!(react(&Choice::ALL, &[(500, text), (100, "\r"), (100, "o\r")]), []);
        }
    }

    #[test]
    fn the_end_of_a_line_that_was_begun_earlier_is_no_answer() {
        let mut script = vec![(100, "go with plan "), (5000, "a\r")];
        assert_eq!(react(&Choice::ALL, &script), []);
        script.push((500, "o\r"));
        assert_eq!(react(&Choice::ALL, &script), answer(Choice::Once));
    }

    #[test]
    fn a_choice_that_is_not_offered_is_no_answer() {
        assert_eq!(react(&[Choice::Once, Choice::Deny], &[(500, "a\r")]), []);
    }

    #[test]
    fn the_escape_key_does_not_swallow_the_answer() {
        assert_eq!(react(&Choice::ALL, &[(0, "\x1b"), (500, "o\r")]), answer(Choice::Once));
    }

    #[test]
    fn the_terminals_replies_are_passed_on_and_are_not_typing() {
        let reactions = react(&Choice::ALL, &[(400, "\x1b[3;1R"), (100, "o\r")]);
        let expected =
            [Reaction::PassOn(b"\x1b[3;1R".to_vec()), Reaction::Answer(Choice::Once, None)];
        assert_eq!(reactions, expected);
    }
}
