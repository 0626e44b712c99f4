//! Starts a program: finds its packs, reads its arguments, and applies its rules and effects.

use std::mem;

use super::entry::names_of;
use super::{Damage, Eval, Origin};
use crate::pack::args::Args;
use crate::pack::builtin;
use crate::pack::link::{Matcher, Program};
use crate::pack::notation::{OperandPattern, Pattern, Place, Source, Term};
use crate::pack::schema::{Probe, ProgramEntry, Role};
use crate::paths::{basename, parent};
use crate::value::{self, DECODED, DOWNLOADED, OUTPUT, SOCKET};

/// One run of a program.
#[derive(Clone)]
pub(crate) struct Call<'c> {
    pub name: &'c str,
    /// The arguments as they were given.
    pub words: &'c [String],
    pub args: Args<'c>,
    pub stdin: &'c str,
    /// The entries that apply, each with the number of operands that its `when` took.
    pub entries: Vec<(&'c ProgramEntry, usize)>,
}

impl Eval<'_> {
    /// Runs a builtin or a program, and returns what it prints.
    pub fn invoke(&mut self, argv: &[String], stdin: &str) -> String {
        let size = argv.iter().map(|word| word.len() + 8).sum::<usize>();
        if argv.is_empty() || !self.budget.spend(size) || !self.budget.enter() {
            return String::new();
        }
        let output = self.dispatch(argv, stdin);
        self.budget.leave();
        output
    }

    /// As [`Self::invoke`], for words taken from another command.
    pub fn invoke_words(&mut self, words: &[&str], stdin: &str) -> String {
        self.invoke(&words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>(), stdin)
    }

    fn dispatch(&mut self, argv: &[String], stdin: &str) -> String {
        let path = argv[0].as_str();
        let words = &argv[1..];
        let name = basename(path);
        self.status = None;
        self.check_deny_list(name, argv);
        if value::has_hole(name) && !self.files.contains_key(&self.absolute(path)) {
            return self.invoke_unknown(argv, stdin);
        }
        if !self.setting.live
            && let Some(plain) = super::spelling::plain(argv)
            && !self.files.contains_key(&self.absolute(path))
        {
            return self.invoke(&plain, stdin);
        }
        if !path.contains('/') {
            return self.invoke_named(name, argv, stdin);
        }
        if let Some(text) = self.files.get(&self.absolute(path)).cloned() {
            self.argv = argv.into();
            return self.run_written_file(&text, argv, stdin);
        }
        if parent(path).ends_with("/init.d") {
            return self.invoke(&[&["service".to_owned(), name.to_owned()], words].concat(), stdin);
        }
        if !words.is_empty() && self.setting.container.is_none() || value::has_wildcard(path) {
            let path = self.matches_of(&self.absolute(path)).pop().unwrap_or(path.to_owned());
            let real = self.resolve(&path, true);
            let names = names_of(&path, &real, &path);
            return names.iter().map(|name| self.invoke_named(name, argv, stdin)).collect();
        }
        self.invoke_named(name, argv, stdin)
    }

    fn check_deny_list(&mut self, name: &str, argv: &[String]) {
        if self.judge.policy().deny.is_empty() {
            return;
        }
        let rest = argv[1..].iter().map(|word| format!(" {word}")).collect::<String>();
        let denied =
            [name, &argv[0]].iter().find_map(|name| self.denying_glob(&format!("{name}{rest}")));
        if let Some(glob) = denied {
            self.argv = argv.into();
            self.report_outside("policy.deny", Damage::named([glob]));
        }
    }

    /// Raises a finding if what is about to run as code came from the network or from a decoder.
    pub fn check_code(&mut self, code: &str) {
        if !code.trim().chars().all(|c| value::is_hole(c) || c.is_whitespace()) {
            return;
        }
        let sources = [
            (SOCKET, "remote.reverse-shell"),
            (DOWNLOADED, "remote.run-download"),
            (DECODED, "remote.run-decoded"),
        ];
        if let Some((_, rule)) = sources.into_iter().find(|(mark, _)| code.contains(*mark)) {
            let targets = self.contacted.clone().filter(|_| rule != "remote.run-decoded");
            self.report_unseen(rule, Damage::named(targets));
        }
    }

    pub(super) fn invoke_named(&mut self, name: &str, argv: &[String], stdin: &str) -> String {
        let judge = self.judge;
        let words = &argv[1..];
        let mut output = self.builtin(name, words, stdin);
        let status = self.status;
        let own = builtin::program(name).filter(|_| output.is_none());
        if own.is_none() && output.is_none() {
            output = self.open_unknown_runner(words, stdin);
        }
        for program in own.into_iter().chain(judge.user_programs(name)) {
            let outer = mem::replace(&mut self.argv, argv.into());
            let is_database = program.role == Some(Role::Database);
            let printed = self.within(
                |setting| setting.database |= is_database,
                |eval| eval.run_program(program, name, words, stdin),
            );
            output = output.or(printed);
            self.argv = outer;
            self.status = status;
        }
        output.unwrap_or_else(|| self.derived(stdin))
    }

    fn run_program(
        &mut self,
        program: &Program,
        name: &str,
        words: &[String],
        stdin: &str,
    ) -> Option<String> {
        let args = Args::read(program, words);
        let taken = |entry: &ProgramEntry| match &entry.when {
            // No operand follows a `$`, so sources count from the start.
            Some(when) if matches!(when.words.last(), Some(OperandPattern::End)) => {
                args.matches(when, &Vec::new).map(|_| 0)
            }
            Some(when) => args.matches(when, &Vec::new),
            None => Some(0),
        };
        let entries: Vec<(&ProgramEntry, usize)> =
            program.entries.iter().filter_map(|entry| Some((entry, taken(entry)?))).collect();
        let mut harmless = entries.iter().flat_map(|(entry, _)| &entry.harmless);
        if args.only_asks() || harmless.any(|pattern| args.matches(pattern, &Vec::new).is_some()) {
            return None;
        }
        if entries.iter().any(|(entry, _)| self.is_harmless_here(entry)) {
            return None;
        }
        let call = Call { name, words, args, stdin, entries };
        let folders = call.folders();
        if folders.is_empty() {
            return self.apply_program(program, &call);
        }
        self.isolated(|eval| {
            for folder in &folders {
                eval.change_directory(Some(folder));
            }
            eval.apply_program(program, &call)
        })
    }

    fn apply_program(&mut self, program: &Program, call: &Call<'_>) -> Option<String> {
        self.enter_place(call);
        let mut texts = self.gather(call, |entry| &entry.text);
        for (text, _) in &mut texts {
            *text = self.read_stored_files(text);
        }
        let profile = self.judge.policy().profile;
        for matcher in program.matchers.iter().filter(|matcher| matcher.profile <= profile) {
            self.apply_matcher(matcher, call, &texts);
        }
        self.apply_effects(call)
    }

    fn apply_matcher(&mut self, matcher: &Matcher, call: &Call<'_>, texts: &[(String, bool)]) {
        let plain = || texts.iter().map(|(text, _)| value::unglobbed(text)).collect();
        let holds = |pattern| call.args.matches(pattern, &plain).map(|taken| (pattern, taken));
        let Some((pattern, taken)) = matcher.patterns.iter().find_map(holds) else { return };
        if matcher.unless.iter().any(|pattern| holds(pattern).is_some()) {
            return;
        }
        let damage = match matcher.probe {
            Some(Probe::ForeignContainers) if self.removes_own_containers(call) => None,
            Some(probe) if probe != Probe::ForeignContainers => self.probe(probe, call, taken),
            _ => Some(Damage::named(call.targets(pattern, taken))),
        };
        let from_input =
            pattern.terms.iter().any(|term| matches!(term, Term::Text(_) | Term::Mutation(_)))
                && texts.iter().any(|(_, in_argv)| !in_argv);
        match damage {
            Some(damage) if from_input => self.report_unseen(&matcher.rule, damage),
            Some(damage) => self.report(&matcher.rule, damage),
            None => {}
        }
    }

    /// The output of a program that makes something else of its input. Only taint passes through.
    pub fn derived(&self, input: &str) -> String {
        let mut output = String::from(OUTPUT);
        if self.setting.captured || input.len() < 64 {
            let is_taint = |&mark: &char| {
                matches!(mark, DOWNLOADED | DECODED | SOCKET)
                    || matches!(
                        self.origin(mark),
                        Some(Origin::Secret(_) | Origin::Token(_) | Origin::Pids(_))
                    )
            };
            for mark in input.chars().filter(is_taint) {
                if !output.contains(mark) && output.len() < 64 {
                    output.push(mark);
                }
            }
        }
        output
    }
}

impl<'c> Call<'c> {
    /// The words that one kind of source names, over all entries.
    pub fn select(&self, sources: fn(&ProgramEntry) -> &Vec<Source>) -> Vec<&'c str> {
        let of_entry = |&(entry, skipped): &(&'c ProgramEntry, usize)| {
            sources(entry).iter().flat_map(move |source| self.args.select(source, skipped))
        };
        self.entries.iter().flat_map(of_entry).collect()
    }

    /// The folders that it changes to. A subcommand may give the same letter another meaning.
    fn folders(&self) -> Vec<&'c str> {
        let mut folders = Vec::new();
        for &(entry, skipped) in &self.entries {
            for source in &entry.chdir {
                folders.extend(match &source.place {
                    Place::Option(spelling) => {
                        self.args.values_as_declared(spelling, &entry.options)
                    }
                    _ => self.args.select(source, skipped),
                });
            }
        }
        folders
    }

    /// What a matched command acts on: the operands that the pattern left open, and option values.
    fn targets(&self, pattern: &Pattern, taken: usize) -> Vec<&'c str> {
        let is_keyword = |operand: &str| {
            pattern.words.iter().any(|step| {
                matches!(step, OperandPattern::Word(globs) if globs.iter().any(|glob| glob.eq_ignore_ascii_case(operand)))
            })
        };
        let operands = self.args.operands.iter().enumerate();
        let named = operands.filter(|&(index, operand)| index >= taken || !is_keyword(operand));
        let values = self.args.options.iter().filter_map(|given| given.value);
        named.map(|(_, operand)| *operand).chain(values).collect()
    }
}
