//! Word expansion: braces, tildes, substitutions and field splitting.
//!
//! Wildcards are only marked here. Whoever takes a word for a path expands them.

use std::mem;

use super::Eval;
use super::braces::{self, Piece};
use super::limits::{MAX_BRACE_WORDS, WORD_COST};
use super::redirect::PIPES;
use crate::shell::ast::{Part, Script, Word};
use crate::value::{self, NUMBER, OUTPUT};

/// The fields of a word, as they are being built.
pub(super) struct Fields {
    done: Vec<String>,
    /// The field in hand. `""` starts one, and an unquoted empty value does not.
    open: Option<String>,
    /// Unquoted values are split and have their wildcards marked.
    splits: bool,
}

impl Fields {
    pub fn new(splits: bool) -> Self {
        Self { done: Vec::new(), open: None, splits }
    }

    pub fn push_quoted(&mut self, text: &str) {
        self.open.get_or_insert_default().push_str(text);
    }

    fn push_literal(&mut self, text: &str) {
        match self.splits {
            true => value::push_unquoted(self.open.get_or_insert_default(), text),
            false => self.push_quoted(text),
        }
    }

    fn push_split(&mut self, text: &str, separators: &str) {
        for (index, piece) in text.split(|c| separators.contains(c)).enumerate() {
            if index > 0 {
                self.end_field();
            }
            if !piece.is_empty() {
                self.push_literal(piece);
            }
        }
    }

    pub fn end_field(&mut self) {
        self.done.extend(self.open.take());
    }

    pub fn finish(mut self) -> Vec<String> {
        self.end_field();
        self.done
    }
}

impl Eval<'_> {
    pub(super) fn expand_words(&mut self, words: &[Word]) -> Vec<String> {
        let mut fields = Fields::new(true);
        for word in words {
            if self.budget.exhausted.is_some() {
                break;
            }
            if braces::has_braces(&word.parts) {
                self.expand_braces(word, &mut fields);
            } else {
                self.expand_parts(&word.parts, &mut fields);
            }
            fields.end_field();
        }
        fields.finish()
    }

    /// Expands a word that stays one word, such as the value of an assignment.
    pub(super) fn expand_text(&mut self, word: &Word) -> String {
        let mut fields = Fields::new(false);
        self.expand_parts(&word.parts, &mut fields);
        fields.finish().join(" ")
    }

    /// Runs the substitutions in an arithmetic expression. Its variables become unknown numbers.
    pub(super) fn arithmetic(&mut self, expression: &Word) {
        let text = self.expand_text(expression);
        if text.contains(['=', '+', '-']) {
            let names = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            for name in names.filter(|name| name.starts_with(char::is_alphabetic)).take(8) {
                self.set(name, NUMBER.into());
            }
        }
        self.status = None;
    }

    /// Runs `work` with the input that substitutions inherit.
    pub(super) fn with_input<T>(&mut self, stdin: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        if *self.input == *stdin || !self.budget.spend(stdin.len()) {
            return work(self);
        }
        let outer = mem::replace(&mut self.input, stdin.into());
        let result = work(self);
        self.input = outer;
        result
    }

    fn expand_braces(&mut self, word: &Word, fields: &mut Fields) {
        let Ok(words) = braces::expand(&word.parts) else {
            if self.setting.sensed && self.setting.guarded {
                // The exec will show the words. Substitutions in them run before that.
                self.expand_text(word);
                return fields.push_quoted(value::UNKNOWN.encode_utf8(&mut [0; 4]));
            }
            return self
                .budget
                .exhaust(format_args!("its braces make more than {MAX_BRACE_WORDS} words"));
        };
        self.budget.spend(words.len() * WORD_COST);
        for pieces in words {
            let mut first = true;
            let both_unquoted = |a: &Piece<'_>, b: &Piece<'_>| {
                matches!((a, b), (Piece::Unquoted(_), Piece::Unquoted(_)))
            };
            for run in pieces.chunk_by(both_unquoted) {
                if let [Piece::Part(part)] = run {
                    self.expand_part(part, fields);
                } else {
                    let unquoted = run.iter().filter_map(|piece| match piece {
                        Piece::Unquoted(character) => Some(character),
                        Piece::Part(_) => None,
                    });
                    self.literal(&unquoted.collect::<String>(), first, fields);
                }
                first = false;
            }
            fields.end_field();
        }
    }

    pub(super) fn expand_parts(&mut self, parts: &[Part], fields: &mut Fields) {
        for (index, part) in parts.iter().enumerate() {
            match part {
                Part::Literal(text) => self.literal(&value::reclaim(text), index == 0, fields),
                other => self.expand_part(other, fields),
            }
        }
    }

    fn literal(&mut self, text: &str, starts_word: bool, fields: &mut Fields) {
        if !self.budget.spend(text.len() + WORD_COST) {
            return;
        }
        // bash also expands the tilde in an argument that looks like an assignment: `of=~/x`.
        let name =
            text.find("=~").filter(|&at| text[..at].bytes().all(|b| b.is_ascii_alphanumeric()));
        let (before, after) = text.split_at(name.map_or(0, |at| at + 1));
        match self.tilde(after).filter(|_| starts_word) {
            Some((home, rest)) => {
                fields.push_quoted(&(before.to_owned() + &home));
                fields.push_literal(rest);
            }
            None => fields.push_literal(text),
        }
    }

    /// The folder that a leading tilde names, and the rest of the text.
    pub fn tilde<'t>(&self, text: &'t str) -> Option<(String, &'t str)> {
        let text = text.strip_prefix('~')?;
        let (user, rest) = text.split_at(text.find(['/', ':']).unwrap_or(text.len()));
        let folder = match user {
            "" => self.variable("HOME")?,
            "+" => self.cwd(),
            "-" => self.variable("OLDPWD").unwrap_or(value::UNKNOWN.into()),
            _ if user.starts_with(char::is_alphabetic) && self.budget.look(100) => {
                self.world.home_of(user).map_or_else(|| format!("/home/{user}"), value::import_os)
            }
            _ => return None,
        };
        Some((folder, rest))
    }

    fn expand_part(&mut self, part: &Part, fields: &mut Fields) {
        match part {
            Part::Literal(text) | Part::Quoted(text) => {
                self.push_value(&value::reclaim(text), true, fields);
            }
            Part::Parameter { parameter, quoted } => {
                if self.budget.enter() {
                    self.parameter(parameter, *quoted, fields);
                    self.budget.leave();
                }
            }
            Part::Command { script, quoted } => {
                let output = self.capture(script);
                self.push_value(output.trim_end_matches('\n'), *quoted, fields);
            }
            Part::Arithmetic(expression) => {
                self.expand_text(expression);
                fields.push_quoted(NUMBER.encode_utf8(&mut [0; 4]));
            }
            Part::Process { script, output } => {
                let printed = self.capture(script);
                let name = format!("{PIPES}{}", 63 + self.files.len());
                if *output && self.budget.spend(1 << 16) {
                    self.readers.insert(name.clone(), script.clone());
                }
                self.files.insert(name.clone(), if *output { OUTPUT.into() } else { printed });
                fields.push_quoted(&name);
            }
            Part::Array(_) => {}
        }
    }

    pub(super) fn push_value(&mut self, text: &str, quoted: bool, fields: &mut Fields) {
        if !self.budget.spend(text.len() + WORD_COST) {
            return;
        }
        if quoted || !fields.splits {
            return fields.push_quoted(text);
        }
        let separators = self.variable("IFS").filter(|ifs| ifs.len() < 16).unwrap_or_default();
        if self.budget.spend(text.matches(|c| separators.contains(c)).count() * WORD_COST) {
            fields.push_split(text, &separators);
        }
    }

    fn capture(&mut self, script: &Script) -> String {
        let stdin = self.input.clone();
        let capture = |setting: &mut super::Setting| setting.captured = true;
        self.within(capture, |eval| eval.subshell(|eval| eval.script(script, &stdin)))
    }
}
