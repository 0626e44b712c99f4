//! Interpreters: where their code comes from, and what it does.

use crate::eval::{Call, Eval, Setting};
use crate::inline::{self, Effect};
use crate::pack::builtin;
use crate::pack::schema::{Language, Role};
use crate::paths::{basename, parent};
use crate::value::{self, OUTPUT};

impl Eval<'_> {
    pub(super) fn interpreter(&mut self, call: &Call<'_>) -> String {
        let language = call.entries.iter().find_map(|(entry, _)| entry.language);
        let runs_module = !call.select(|entry| &entry.command).is_empty();
        if runs_module {
            return OUTPUT.into();
        }
        let given = self.gather(call, |entry| &entry.code);
        let Some(language) = language else { return self.unread_interpreter(call, &given) };
        if !given.is_empty() {
            let code = given.iter().map(|(code, _)| code.as_str()).collect::<Vec<_>>().join("\n");
            let arguments =
                call.args.after(call.entries.iter().map(|&(_, taken)| taken).max().unwrap_or(0));
            // awk's operands are its input.
            let arguments = if language == Language::Awk { &[] } else { arguments };
            let in_argv = given.iter().all(|&(_, in_argv)| in_argv);
            let code = Code { language, text: &code, place: call.name, in_argv };
            self.within(
                |setting| setting.sensed &= in_argv,
                |eval| eval.run_code(&code, arguments, call.stdin),
            );
            return self.derived(call.stdin);
        }
        // After `--`, PHP takes arguments for the script on its input.
        let has_script = language != Language::Php || call.args.dashes != Some(0);
        let operands = call.args.after(0);
        let (script, arguments) = operands
            .split_first()
            .filter(|_| has_script)
            .map_or(("-", operands), |(script, rest)| (*script, rest));
        let text = self.contents_or_input(script, call.stdin);
        let (place, stdin) = if script == "-" { (call.name, "") } else { (script, call.stdin) };
        let code = Code { language, text: &text, place, in_argv: false };
        self.within(
            |setting| setting.sensed = false,
            |eval| eval.run_code(&code, arguments, stdin),
        );
        match tool_of(script) {
            Some(tool) => self.run_child(&[&[tool.as_str()], arguments].concat(), call.stdin),
            None => self.derived(call.stdin),
        }
    }

    /// Of a language that the judge cannot read, it can still tell where the code comes from.
    fn unread_interpreter(&mut self, call: &Call<'_>, given: &[(String, bool)]) -> String {
        for (code, _) in given {
            self.check_code(code);
        }
        if given.is_empty() {
            let script = call.args.operands.first().copied().unwrap_or("-");
            let code = self.contents_or_input(script, call.stdin);
            self.check_code(&code);
        }
        self.derived(call.stdin)
    }

    /// Judges inline code as the shell commands that would do the same.
    fn run_code(&mut self, code: &Code<'_>, arguments: &[&str], stdin: &str) {
        self.check_code(code.text);
        if code.text.chars().all(value::is_hole) {
            return;
        }
        let effects = inline::scan(code.language, value::unglobbed(code.text).as_bytes());
        if effects.iter().any(|effect| matches!(effect, Effect::BeyondLimits)) {
            return self.budget.exhaust("its inline code is too large or too deeply nested");
        }
        if effects.is_empty() {
            return;
        }
        let typed = self.typed_command();
        self.in_own_process(arguments, |eval| {
            for (index, effect) in effects.iter().enumerate() {
                eval.quoting(
                    |eval| drop(eval.source(&value::reclaim(&effect.to_shell()), stdin)),
                    |eval| code.quote(index, &typed, eval),
                );
            }
            String::new()
        });
    }

    /// Judges the shell text that a pack gives as the equivalent of the command in hand.
    pub(super) fn act_as(&mut self, text: &str, arguments: &[&str], stdin: &str) -> String {
        let typed = self.typed_command();
        self.in_own_process(arguments, |eval| {
            eval.quoting(|eval| eval.source(text, stdin), |_| typed.clone())
        })
    }

    /// Runs shell text that stands for what a program does by itself, and so makes no exec.
    fn in_own_process(
        &mut self,
        arguments: &[&str],
        work: impl FnOnce(&mut Self) -> String,
    ) -> String {
        let arguments = ["code"].iter().chain(arguments).map(|&word| word.to_owned()).collect();
        self.within(
            |setting: &mut Setting| {
                setting.guarded = false;
                setting.in_code = true;
            },
            |eval| eval.in_new_shell(arguments, work),
        )
    }
}

struct Code<'c> {
    language: Language,
    text: &'c str,
    /// The script's name, or else the interpreter's.
    place: &'c str,
    in_argv: bool,
}

impl Code<'_> {
    /// What to show for one of its effects: a one-liner as it was typed, else the line at fault.
    fn quote(&self, effect: usize, typed: &str, eval: &mut Eval<'_>) -> String {
        let text = value::unglobbed(self.text.trim_end());
        if self.in_argv && !text.contains('\n') {
            return typed.to_owned();
        }
        // The reader goes through the code in order, so the shortest start with the effect ends in it.
        let ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let line = ends.partition_point(|&end| {
            eval.budget.spend(end)
                && inline::scan(self.language, &text.as_bytes()[..end]).len() <= effect
        });
        let shown = text.split('\n').nth(line).unwrap_or_default().trim();
        value::show(&format!("{}, line {}: {shown}", self.place, line + 1))
    }
}

/// The program that a script is: an installed one, an application's own console such as
/// `manage.py`, or a module that a pack knows by its dotted name.
fn tool_of(script: &str) -> Option<String> {
    let name = basename(script);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let is_console =
        |name: &&str| builtin::program(name).is_some_and(|tool| tool.role == Some(Role::Database));
    let tool =
        [name, stem].into_iter().find(is_console).or(script.contains("bin/").then_some(name));
    tool.map(str::to_owned).or_else(|| {
        let module = format!("{}.{stem}", basename(parent(script)));
        builtin::program(&module).map(|_| module)
    })
}
