//! Wrappers: programs that run another command. They are opened, and never flagged for themselves.

use crate::eval::{Call, Damage, Eval, Setting};
use crate::pack::builtin::lists;
use crate::pack::notation::Place;
use crate::pack::schema::ProgramEntry;
use crate::value::{self, OUTPUT};
use crate::world::Elsewhere;

impl Setting {
    /// Moves on to a child process. `watched` is whether the sensors follow it there.
    pub fn descend(&mut self, watched: bool) {
        self.guarded &= watched;
        self.sensed |= self.guarded;
    }
}

impl Eval<'_> {
    /// Runs what an entry says that its program runs.
    pub fn open_payload(
        &mut self,
        call: &Call<'_>,
        entry: &ProgramEntry,
        skipped: usize,
    ) -> Option<String> {
        // No sensor follows a script's here-document to another machine.
        if entry.remote
            && call.stdin.chars().eq([OUTPUT])
            && let Some(input) = self.read_own_input()
        {
            return self.open_payload(&Call { stdin: &input, ..call.clone() }, entry, skipped);
        }
        if let Some(other) = &entry.same_as {
            let mut subcommand = call.args.operands[..skipped].iter().peekable();
            let rest = call
                .words
                .iter()
                .map(String::as_str)
                .filter(|word| subcommand.next_if_eq(&word).is_none());
            return Some(
                self.invoke_words(&other.split(' ').chain(rest).collect::<Vec<_>>(), call.stdin),
            );
        }
        if let Some(text) = &entry.does {
            return Some(self.act_as(text, call.args.after(skipped), call.stdin));
        }
        if let Some(name) = entry.command.iter().find_map(|it| call.args.select(it, skipped).pop())
        {
            return Some(self.run_child(&[&[name], call.args.after(skipped)].concat(), call.stdin));
        }
        if let Some(first) = entry.container {
            let payload = call.args.after(skipped + first - 1);
            return Some(match call.args.after(skipped).first().filter(|_| entry.remote) {
                Some(name) => self.elsewhere(name, |eval| eval.open_pod(payload, call.stdin)),
                None => self.open_container(call, payload),
            });
        }
        if entry.runs.is_none() && entry.shell.is_empty() {
            return None;
        }
        let change = |setting: &mut Setting| {
            setting.detached |= entry.detaches;
            setting.guarded &= !entry.remote && !entry.unwatched;
        };
        self.within(change, |eval| match entry.remote {
            true => {
                let host = call.args.after(skipped).first().copied().unwrap_or(call.name);
                eval.elsewhere(host, |eval| eval.run_payload(call, entry, skipped))
            }
            false => eval.run_payload(call, entry, skipped),
        })
    }

    fn run_payload(
        &mut self,
        call: &Call<'_>,
        entry: &ProgramEntry,
        skipped: usize,
    ) -> Option<String> {
        let mut output = None;
        let argv = entry.runs.map_or(&[][..], |first| call.args.after(skipped + first - 1));
        if !argv.is_empty() {
            output = Some(self.run_child(argv, call.stdin));
        }
        for source in &entry.shell {
            let from_input = source.place == Place::Stdin;
            if from_input && output.is_some() {
                continue;
            }
            let mut texts = self.gather_from(call, std::slice::from_ref(source), skipped);
            if matches!(source.place, Place::From(_)) && !texts.is_empty() {
                texts = vec![(
                    texts.iter().map(|(text, _)| text.as_str()).collect::<Vec<_>>().join(" "),
                    true,
                )];
            }
            for (text, in_argv) in texts {
                // A helper that a setting names does not get the program's input.
                let stdin = if from_input || source.key.is_some() { "" } else { call.stdin };
                let printed = self.within(
                    |setting| setting.sensed &= in_argv,
                    |eval| eval.start_shell(&text, Vec::new(), stdin),
                );
                output = Some(printed);
            }
        }
        output
    }

    /// Opens `TOOL run … -- COMMAND` for a tool that no pack knows. A sensor would see it start.
    pub fn open_unknown_runner(&mut self, words: &[String], stdin: &str) -> Option<String> {
        if self.setting.guarded {
            return None;
        }
        let (own, command) = words.split_at(words.iter().position(|word| word == "--")?);
        let runs = own.iter().any(|word| lists::RUNNER_VERBS.contains(&word.as_str()));
        let command: Vec<&str> = command.iter().map(String::as_str).collect();
        runs.then(|| self.run_child(&command, stdin))
    }

    /// Runs a wrapper's command.
    pub fn run_child(&mut self, argv: &[&str], stdin: &str) -> String {
        let mut argv = argv.strip_prefix(&["--"]).unwrap_or(argv).to_vec();
        // Package runners take `tool@version`.
        if let Some(name) = argv.first_mut() {
            *name = name
                .rfind('@')
                .filter(|&at| at > 0 && !name[at..].contains('/'))
                .map_or(*name, |at| &name[..at]);
        }
        self.within(|setting| setting.descend(true), |eval| eval.invoke_words(&argv, stdin))
    }

    /// Runs `work` on another machine, of which nothing is known.
    pub fn elsewhere<T>(&mut self, host: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        let home = self.landmarks().home.clone();
        let world = std::mem::replace(&mut self.world, &Elsewhere);
        let files = std::mem::take(&mut self.files);
        let away = |setting: &mut Setting| {
            setting.remote = Some(host.into());
            setting.live = false;
            setting.guarded = false;
        };
        let result = self.within(away, |eval| {
            eval.isolated(|eval| {
                eval.set_cwd(home);
                work(eval)
            })
        });
        (self.world, self.files) = (world, files);
        result
    }

    pub(super) fn env(&mut self, call: &Call<'_>) -> String {
        let mut words = call.args.after(0);
        if words.first() == Some(&"-") {
            words = &words[1..];
        }
        if let Some(text) = call.args.value("-S") {
            let arguments = [call.name].iter().chain(words).map(|&word| word.to_owned()).collect();
            return self.start_shell(&format!("env {text} \"$@\""), arguments, call.stdin);
        }
        if words.is_empty() {
            return self.environment_dump();
        }
        self.run_with_assignments(words, call.stdin)
    }

    fn run_with_assignments(&mut self, words: &[&str], stdin: &str) -> String {
        let assignments = words
            .iter()
            .map_while(|word| word.split_once('=').filter(|(name, _)| !name.contains([' ', '/'])));
        self.isolated(|eval| {
            let count = assignments.map(|(name, text)| eval.export(name, text.to_owned())).count();
            eval.run_child(&words[count..], stdin)
        })
    }

    pub(super) fn sudo(&mut self, call: &Call<'_>) -> String {
        if call.args.has("-S") && !self.scene.sudo_password_set {
            self.report("hardline.sudo-password", Damage::default());
        }
        let words = call.args.after(0);
        if call.args.has("-e") || call.name == "sudoedit" {
            for file in words {
                self.write(file);
            }
            return OUTPUT.into();
        }
        // The loader drops the library for a setuid program.
        self.within(
            |setting| setting.guarded = false,
            |eval| match words {
                [] if call.args.has_any(&["-s", "-i"]) => eval.run_child(&["sh"], call.stdin),
                [text] if call.args.has_any(&["-s", "-i"]) && !value::has_hole(text) => {
                    eval.start_shell(text, Vec::new(), call.stdin)
                }
                _ => eval.run_with_assignments(words, call.stdin),
            },
        )
    }
}
