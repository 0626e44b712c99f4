//! Lists, pipelines, branches, loops and functions.
//!
//! A condition that is not known runs every branch, each from the same state, and then merges what
//! they assigned. `a && b` counts as certain unless `a` is a test: `b` is meant to happen.

use std::mem;

use super::variables::{ARGUMENTS, Changes};
use super::{Damage, Eval};
use crate::shell;
use crate::shell::ast::{Command, CommandKind, Connector, Pipeline, Script, Statement, Word};
use crate::value::{self, UNKNOWN};

/// A longer loop runs once, with its variable standing for all of its words.
const UNROLLED_ROUNDS: usize = 8;

impl Eval<'_> {
    /// The text's syntax tree, and whether bash would accept it.
    pub(super) fn parse(&mut self, text: &str) -> Option<(Script, bool)> {
        // A syntax tree is many times the size of its text.
        if !self.budget.spend(text.len() * 4) {
            return None;
        }
        let parsed = match shell::parse(text.as_bytes()) {
            Err(error) if !error.is_limit() => {
                shell::parse_lenient(text.as_bytes()).map(|script| (script, false))
            }
            strict => strict.map(|script| (script, true)),
        };
        parsed.map_err(|error| self.budget.exhaust(error)).ok()
    }

    /// Runs text in the shell in hand, as `eval` does.
    pub fn source(&mut self, text: &str, stdin: &str) -> String {
        let Some((script, _)) = self.parse(&value::unglobbed(text)) else { return String::new() };
        let in_source = mem::replace(&mut self.in_source, false);
        let output = self.script(&script, stdin);
        self.in_source = in_source;
        output
    }

    /// Runs `work` as a whole shell: its traps fire at its end, and its variables end with it.
    pub fn in_shell(&mut self, work: impl FnOnce(&mut Self) -> String) -> String {
        let functions = mem::take(&mut self.functions);
        let output = self.subshell(|eval| {
            let output = work(eval);
            eval.run_uncalled_functions();
            output
        });
        self.functions = functions;
        output
    }

    pub(super) fn subshell(&mut self, work: impl FnOnce(&mut Self) -> String) -> String {
        self.isolated(|eval| {
            let outer = mem::take(&mut eval.traps);
            let output = work(eval);
            let status = eval.status;
            while let Some((signal, text)) =
                eval.traps.pop().filter(|_| eval.budget.exhausted.is_none())
            {
                let on_exit = matches!(signal.as_str(), "EXIT" | "0");
                eval.within(|setting| setting.uncertain |= !on_exit, |eval| eval.source(&text, ""));
            }
            (eval.traps, eval.status) = (outer, status);
            output
        })
    }

    /// A shell that lives on may call a function later, where no sensor would see it.
    fn run_uncalled_functions(&mut self) {
        if self.setting.sensed || self.setting.shells > 0 {
            return;
        }
        let uncalled = self.functions.iter().filter(|(_, (_, called))| !called);
        let mut names: Vec<String> = uncalled.map(|(name, _)| name.clone()).collect();
        names.retain(|name| !self.traps.iter().any(|(_, text)| text.contains(name)));
        names.sort_unstable();
        for name in names {
            self.isolated(|eval| eval.call_function(&[name, UNKNOWN.into()], ""));
        }
    }

    pub(super) fn script(&mut self, script: &Script, stdin: &str) -> String {
        let mut output = String::new();
        for statement in &script.statements {
            let printed = if statement.background {
                let detach = |setting: &mut super::Setting| {
                    setting.detached = true;
                    setting.forks += 1;
                };
                self.within(detach, |eval| eval.isolated(|eval| eval.statement(statement, stdin)))
            } else {
                self.statement(statement, stdin)
            };
            self.collect(&mut output, &printed);
        }
        output
    }

    fn collect(&mut self, output: &mut String, printed: &str) {
        if self.setting.captured && self.budget.spend(printed.len()) {
            output.push_str(printed);
        }
    }

    fn statement(&mut self, statement: &Statement, stdin: &str) -> String {
        let output = self.pipeline(&statement.first, stdin);
        if self.status.is_some() || statement.rest.is_empty() || !is_test(&statement.first) {
            return self.chain(&statement.rest, output, stdin);
        }
        let (output, changes) = self.branch(|eval| eval.chain(&statement.rest, output, stdin));
        self.merge(&[changes, Changes::new()]);
        output
    }

    /// Runs the pipelines after `&&` and `||`, and adds to the output so far.
    fn chain(&mut self, rest: &[(Connector, Pipeline)], mut output: String, stdin: &str) -> String {
        for (connector, pipeline) in rest {
            let before = self.status;
            let runs = before.map(|succeeded| succeeded == (*connector == Connector::And));
            if runs == Some(false) && self.setting.sensed {
                continue;
            }
            if runs == Some(true) || runs.is_none() && *connector == Connector::And {
                let printed = self.pipeline(pipeline, stdin);
                self.collect(&mut output, &printed);
            } else {
                let (printed, changes) = self.branch(|eval| eval.pipeline(pipeline, stdin));
                self.merge(&[changes, Changes::new()]);
                output = if output.is_empty() { printed } else { output };
            }
            self.status = self.status.filter(|_| runs == Some(true));
        }
        output
    }

    fn pipeline(&mut self, pipeline: &Pipeline, stdin: &str) -> String {
        let output = match pipeline.commands.as_slice() {
            [only] => self.command(only, stdin),
            stages => {
                let mut flow = stdin.to_owned();
                for (index, stage) in stages.iter().enumerate() {
                    let pipe = |setting: &mut super::Setting| {
                        setting.captured |= index + 1 < stages.len();
                        setting.forks += 1;
                    };
                    flow =
                        self.within(pipe, |eval| eval.isolated(|eval| eval.command(stage, &flow)));
                }
                flow
            }
        };
        self.status = self.status.map(|succeeded| succeeded != pipeline.negated);
        output
    }

    fn command(&mut self, command: &Command, stdin: &str) -> String {
        if !self.budget.enter() {
            return String::new();
        }
        let outer = self.span.clone();
        if self.in_source {
            self.span = Some(command.span.clone());
        }
        let output = match &command.kind {
            CommandKind::Simple { assignments, words } => {
                self.simple(assignments, words, &command.redirects, stdin)
            }
            kind => self.redirected(&command.redirects, &[], stdin, &mut |eval, stdin| {
                eval.compound(kind, stdin)
            }),
        };
        self.span = outer;
        self.budget.leave();
        output
    }

    fn compound(&mut self, kind: &CommandKind, stdin: &str) -> String {
        self.status = None;
        match kind {
            CommandKind::Simple { .. } => {}
            CommandKind::Subshell(body) => return self.subshell(|eval| eval.script(body, stdin)),
            CommandKind::Group(body) => return self.script(body, stdin),
            CommandKind::Coprocess(body) => return self.isolated(|eval| eval.command(body, "")),
            CommandKind::If { branches, otherwise } => {
                return self.conditional(branches, otherwise.as_ref(), stdin);
            }
            CommandKind::While { until, condition, body } => {
                self.script(condition, stdin);
                let endless = self.status == Some(!until);
                return self.repeat(body, endless, stdin);
            }
            CommandKind::ArithmeticFor { header, body } => {
                self.arithmetic(header);
                return self.repeat(body, false, stdin);
            }
            CommandKind::For { variable, words, body } => {
                return self.for_loop(variable, words.as_deref(), body, stdin);
            }
            CommandKind::Case { subject, arms } => {
                self.expand_text(subject);
                let run = |arm: &shell::ast::CaseArm| {
                    for pattern in &arm.patterns {
                        self.expand_text(pattern);
                    }
                    self.branch(|eval| eval.script(&arm.body, stdin))
                };
                let (outputs, mut changes): (Vec<_>, Vec<_>) = arms.iter().map(run).unzip();
                changes.push(Changes::new());
                self.merge(&changes);
                return outputs.concat();
            }
            CommandKind::Test(words) => {
                let words: Vec<String> = words.iter().map(|word| self.expand_text(word)).collect();
                // `[[ a == b* ]]` matches a pattern, which `test` knows nothing of.
                let plain = !words.iter().any(|word| crate::glob::has_wildcard(word));
                self.status = self.test(&words).filter(|_| plain);
            }
            CommandKind::Arithmetic(expression) => self.arithmetic(expression),
            CommandKind::Function { name, body } => {
                self.functions.insert(value::reclaim(name).into_owned(), (body.clone(), false));
            }
        }
        String::new()
    }

    /// Runs what may or may not run, and returns its assignments without applying them.
    fn branch(&mut self, work: impl FnOnce(&mut Self) -> String) -> (String, Changes) {
        let doubt = |setting: &mut super::Setting| {
            setting.uncertain = true;
            setting.forks = 0;
        };
        let result = self.within(doubt, |eval| eval.tentatively(work));
        self.status = None;
        result
    }

    fn conditional(
        &mut self,
        branches: &[(Script, Script)],
        otherwise: Option<&Script>,
        stdin: &str,
    ) -> String {
        let mut outputs = String::new();
        let mut changes = Vec::new();
        let nothing = Script::default();
        let last = [(None, otherwise.unwrap_or(&nothing))];
        for (condition, body) in branches.iter().map(|(test, body)| (Some(test), body)).chain(last)
        {
            let in_doubt = !changes.is_empty();
            let holds = condition.map_or(Some(true), |condition| {
                self.within(
                    |setting| setting.uncertain |= in_doubt,
                    |eval| eval.script(condition, stdin),
                );
                // Without a sensor, a wrong guess would let the other branch pass unseen.
                self.status.filter(|_| self.setting.sensed)
            });
            match holds {
                Some(false) => continue,
                Some(true) if !in_doubt => return self.script(body, stdin),
                _ => {}
            }
            let (output, changed) = self.branch(|eval| eval.script(body, stdin));
            self.collect(&mut outputs, &output);
            changes.push(changed);
            if holds == Some(true) {
                break;
            }
        }
        self.merge(&changes);
        outputs
    }

    fn repeat(&mut self, body: &Script, certain: bool, stdin: &str) -> String {
        if certain {
            return self.script(body, stdin);
        }
        let (output, changes) = self.branch(|eval| eval.script(body, stdin));
        self.merge(&[changes, Changes::new()]);
        output
    }

    fn for_loop(
        &mut self,
        name: &str,
        words: Option<&[Word]>,
        body: &Script,
        stdin: &str,
    ) -> String {
        let mut rounds = match words {
            Some(words) => self.expand_words(words),
            None => self.arguments(),
        };
        if rounds.len() > UNROLLED_ROUNDS || self.setting.loops > 1 {
            rounds = vec![self.either(rounds)];
        }
        let mut output = String::new();
        for round in rounds {
            let certain = value::is_exact(&round);
            self.set(name, round);
            let printed =
                self.within(|setting| setting.loops += 1, |eval| eval.repeat(body, certain, stdin));
            self.collect(&mut output, &printed);
        }
        output
    }

    /// Calls the function that `argv` names, if there is one.
    pub(super) fn call_function(&mut self, argv: &[String], stdin: &str) -> Option<String> {
        let name = argv.first()?;
        let (body, called) = self.functions.get_mut(name)?;
        *called = true;
        let body = body.clone();
        if let Some(&(_, forks)) = self.calls.iter().find(|(caller, _)| caller == name) {
            // A walk that forks for each folder ends with its arguments.
            let may_end = self.setting.uncertain && argv.len() > 1;
            if self.setting.forks > forks && !may_end {
                self.argv = argv.into();
                self.report_unseen("system.fork-bomb", Damage::named([name]));
            }
            return Some(value::OUTPUT.into());
        }
        self.calls.push((name.clone(), self.setting.forks));
        let arguments = self.variables.get(ARGUMENTS).cloned();
        self.variables.hidden.push(vec![(ARGUMENTS.to_owned(), arguments)]);
        self.set_arguments(argv.to_vec());
        let output = self.command(&body, stdin);
        for (name, old) in self.variables.hidden.pop().into_iter().flatten().rev() {
            self.variables.put(&name, old);
        }
        self.calls.pop();
        self.status = None;
        Some(output)
    }
}

/// Whether a pipeline is run for its answer, so that failing is as likely as succeeding.
fn is_test(pipeline: &Pipeline) -> bool {
    pipeline.commands.last().is_some_and(|command| match &command.kind {
        CommandKind::Test(_) | CommandKind::Arithmetic(_) => true,
        CommandKind::Simple { words, .. } => {
            matches!(words.first().and_then(Word::bare), Some(b"[" | b"test" | b"grep"))
        }
        _ => false,
    })
}
