//! A simple command: assignments, words and redirections.

use super::Eval;
use crate::shell::ast::{Assignment, Part, Redirect, Word};
use crate::value::{self, UNKNOWN};

/// Builtins whose arguments are assignments, and so are not split.
const DECLARATIONS: [&[u8]; 5] = [b"export", b"local", b"declare", b"typeset", b"readonly"];

impl Eval<'_> {
    pub(super) fn simple(
        &mut self,
        assignments: &[Assignment],
        words: &[Word],
        redirects: &[Redirect],
        stdin: &str,
    ) -> String {
        self.status = None;
        // Each command of a group scans the input that they share.
        self.budget.spend(stdin.len() / 16);
        if let Some(builtin) =
            words.first().and_then(Word::bare).filter(|b| DECLARATIONS.contains(b))
        {
            self.declare(builtin, &words[1..]);
            return self.redirected(redirects, &[], stdin, &mut |_, _| String::new());
        }
        let mut argv = self.with_input(stdin, |eval| eval.expand_words(words));
        if let Some(first) = words.first() {
            self.name_program(first, &mut argv);
        }
        if argv.is_empty() {
            for assignment in assignments {
                self.with_input(stdin, |eval| eval.assign(assignment, false));
            }
            self.status = None;
            // `$(<file)` prints the file.
            let reads = assignments.is_empty() && !redirects.is_empty();
            let print = |stdin: &str| if reads { stdin.to_owned() } else { String::new() };
            return self.redirected(redirects, &[], "", &mut |_, stdin| print(stdin));
        }
        let old = |assignment: &Assignment| self.variables.get(&assignment.name).cloned();
        let hidden: Vec<_> = assignments.iter().map(old).collect();
        for assignment in assignments {
            self.assign(assignment, true);
        }
        let output = self.for_each_reading(argv, &mut |eval, argv| {
            eval.redirected(redirects, argv, stdin, &mut |eval, stdin| eval.run(argv, stdin))
        });
        for (assignment, old) in assignments.iter().zip(hidden) {
            self.variables.put(&assignment.name, old);
        }
        output
    }

    /// Runs a function, a builtin or a program.
    pub(super) fn run(&mut self, argv: &[String], stdin: &str) -> String {
        self.call_function(argv, stdin).unwrap_or_else(|| self.invoke(argv, stdin))
    }

    fn assign(&mut self, assignment: &Assignment, export: bool) {
        let Assignment { name, index, append, value } = assignment;
        if let Some(index) = index {
            self.expand_text(index);
        }
        let mut old = match *append || index.is_some() {
            true => self.items(name).map_or_else(Vec::new, |items| items.to_vec()),
            false => Vec::new(),
        };
        self.budget.spend(old.iter().map(|item| item.len() + super::limits::WORD_COST).sum());
        match value.parts.as_slice() {
            [Part::Array(words)] => old.extend(self.expand_words(words)),
            _ => {
                let text = self.expand_text(value);
                match old.first_mut().filter(|_| index.is_none()) {
                    Some(first) => first.push_str(&text),
                    None => old.push(text),
                }
            }
        }
        self.set_items(name, old, export);
    }

    fn declare(&mut self, builtin: &[u8], words: &[Word]) {
        let mut export = builtin == b"export";
        let is_local = !export && builtin != b"readonly";
        for word in words {
            let text = self.expand_text(word);
            if text.starts_with('-') {
                export |= text.contains('x');
                continue;
            }
            let (name, assigned) =
                text.split_once('=').map_or((&*text, None), |(n, v)| (n, Some(v)));
            if name.contains(' ') {
                continue;
            }
            let old = self.variables.get(name).cloned();
            if let Some(hidden) = self.variables.hidden.last_mut().filter(|_| is_local) {
                hidden.push((name.to_owned(), old));
            }
            let items = match (word.parts.last(), assigned) {
                (Some(Part::Array(words)), _) => self.expand_words(words),
                (_, Some(_)) if name.ends_with('+') => vec![UNKNOWN.into()],
                (_, Some(assigned)) => vec![self.expand_tilde_after_equals(word, assigned)],
                (_, None) => match self.items(name) {
                    Some(items) => items.to_vec(),
                    None => continue,
                },
            };
            self.set_items(name.trim_end_matches('+'), items, export);
        }
    }

    fn expand_tilde_after_equals(&self, word: &Word, assigned: &str) -> String {
        let unquoted = matches!(word.parts.first(), Some(Part::Literal(bytes)) if value::reclaim(bytes).contains("=~"));
        self.tilde(assigned)
            .filter(|_| unquoted)
            .map_or(assigned.to_owned(), |(home, rest)| home + rest)
    }
}
