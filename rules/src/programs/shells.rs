//! Shells: where their text comes from.

use crate::eval::{Call, Damage, Eval, Setting};
use crate::value::{self, OUTPUT};

impl Eval<'_> {
    /// Runs text in a new shell. `arguments` start with `$0`.
    pub fn start_shell(&mut self, text: &str, arguments: Vec<String>, stdin: &str) -> String {
        self.in_new_shell(arguments, |eval| eval.source(text, stdin))
    }

    pub(super) fn in_new_shell(
        &mut self,
        arguments: Vec<String>,
        work: impl FnOnce(&mut Self) -> String,
    ) -> String {
        let enter = |setting: &mut Setting| {
            setting.descend(true);
            setting.shells += 1;
        };
        let output = self.within(enter, |eval| {
            eval.in_shell(|eval| {
                eval.set_arguments(arguments);
                work(eval)
            })
        });
        self.status = None;
        output
    }

    pub(super) fn shell(&mut self, call: &Call<'_>) -> String {
        let args = &call.args;
        // `+o name` and `+e` are options too.
        let mut operands = args.after(0);
        if operands.first().is_some_and(|word| word.starts_with('+')) {
            let at = call.words.len() - operands.len();
            let skip = if matches!(operands[0], "+o" | "+O") { 2 } else { 1 };
            let rest = call.words[..at].iter().chain(call.words.iter().skip(at + skip));
            return self.invoke(
                &[call.name.to_owned()].iter().chain(rest).cloned().collect::<Vec<_>>(),
                call.stdin,
            );
        }
        if operands.first() == Some(&"-") {
            operands = &operands[1..];
        }
        let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
        if args.has("-c") {
            let (text, rest) = match (args.value("-c"), operands) {
                (Some(text), rest) => (text, rest),
                (None, [text, rest @ ..]) => (*text, rest),
                (None, []) => return OUTPUT.into(),
            };
            return self.shell_text(text, owned(rest), call.stdin);
        }
        let (text, stdin, arguments) = match operands.first().filter(|_| !args.has("-s")) {
            Some(file) => (self.contents_or_input(file, call.stdin), call.stdin, owned(operands)),
            None => (call.stdin.to_owned(), "", owned(&[&[call.name], operands].concat())),
        };
        // No exec shows what a shell reads, but its own execs are seen.
        let output = self.within(
            |setting| setting.sensed = false,
            |eval| eval.start_shell(&text, arguments, stdin),
        );
        if operands.is_empty() && text.chars().all(value::is_hole) {
            value::SHELL.into()
        } else {
            output
        }
    }

    fn shell_text(&mut self, text: &str, arguments: Vec<String>, stdin: &str) -> String {
        // An agent may wrap a command twice: a script of its own hands over to a second shell.
        let is_wrapper = self.setting.agent_wrapper;
        let wraps_again = is_wrapper && self.setting.shells == 0 && text.contains("\nexec ");
        if !is_wrapper {
            self.report("strict.shell-text", Damage::default());
        }
        if self.setting.shells == 0 {
            self.screen_text(text);
        }
        self.within(
            |setting| setting.agent_wrapper = wraps_again,
            |eval| eval.start_shell(text, arguments, stdin),
        )
    }

    /// Runs a file that the same text has written, by its `#!` line.
    pub fn run_written_file(&mut self, text: &str, argv: &[String], stdin: &str) -> String {
        let line = text.strip_prefix("#!").and_then(|rest| rest.lines().next()).unwrap_or("sh");
        let words = line.split_whitespace().chain(argv.iter().map(String::as_str));
        self.invoke_words(&words.collect::<Vec<_>>(), stdin)
    }
}
