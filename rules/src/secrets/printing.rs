//! Secrets that a command prints for the agent to read.

use hermes_shim_gate::Table;

use super::contents::{private_key_in, secret_values_in, tokens_in};
use super::files::{is_env_name, logins};
use crate::eval::{Call, Damage, Eval, Origin};
use crate::hosts::is_shell;
use crate::pack::builtin::lists;
use crate::pack::notation::Place;
use crate::paths::{basename, is_listed, join};
use crate::value;
use crate::world::FileKind;

/// A command is followed through this many files that may be secret.
const MOST_FILES: usize = 64;
const PRINT: &str = "secret.print";

fn names_secret(path: &str) -> bool {
    Table::new(crate::GATE).names_secret(value::unglobbed(path).as_bytes())
}

impl Eval<'_> {
    /// A mark for the contents of a file at this absolute path, if it may be secret.
    pub fn verbatim(&mut self, path: &str) -> String {
        if names_secret(path) {
            self.hole(Origin::Verbatim(path.to_owned()))
        } else {
            String::new()
        }
    }

    /// Judges what a program shows. If something reads that, returns the marks that go on to it.
    pub fn show_files(&mut self, call: &Call<'_>) -> String {
        let mut from_files = String::new();
        let mut from_input = "";
        for &(entry, skipped) in &call.entries {
            for source in &entry.shows {
                if source.place == Place::Stdin {
                    from_input = call.stdin;
                    continue;
                }
                // The gate sees no more than the words of an exec.
                let is_bare_exec = self.is_exec && self.setting.shells == 0;
                let mut files = call.args.select(source, skipped);
                files.retain(|file| !is_bare_exec || names_secret(file));
                for file in files.into_iter().take(MOST_FILES) {
                    let path = self.absolute(file);
                    from_files +=
                        &self.files.get(&path).cloned().unwrap_or_else(|| self.verbatim(&path));
                }
            }
        }
        if self.setting.captured {
            let is_verbatim = |&mark: &char| {
                matches!(self.origin(mark), Some(Origin::Verbatim(_) | Origin::Credential(_)))
            };
            return from_files
                .chars()
                .chain(from_input.chars())
                .filter(is_verbatim)
                .take(MOST_FILES)
                .collect();
        }
        self.print(&from_files);
        self.within(|setting| setting.sensed = false, |eval| eval.print(from_input));
        String::new()
    }

    /// Judges text that nothing in the command reads.
    pub fn print(&mut self, text: &str) {
        let helper = self.origins_in(text).find_map(|origin| match origin {
            Origin::Credential(program) => Some(program.clone()),
            _ => None,
        });
        if helper.is_some() && !self.output_is_read_above() {
            self.report_unseen("secret.print-stored", Damage::named(helper));
        }
        for path in self.verbatim_files(text) {
            let Some(rule) = self.rule_for_printing(&path) else { continue };
            if !self.output_is_read_above() {
                self.report(rule, Damage::named([path]));
            }
        }
    }

    /// The output of a program that prints a stored credential. Other programs run these all the time
    /// and read the answer, so only shell text is judged.
    pub fn printed_credential(&mut self, program: &str) -> String {
        let mark = self.hole(Origin::Credential(program.to_owned()));
        let is_bare_exec = self.is_exec && self.setting.shells == 0;
        if !is_bare_exec && !self.setting.captured {
            self.print(&mark);
        }
        mark
    }

    /// The files whose very contents are in a value.
    pub(super) fn verbatim_files(&self, text: &str) -> Vec<String> {
        let named = self.origins_in(text).filter_map(|origin| match origin {
            Origin::Verbatim(path) => Some(self.resolve(path, false)),
            _ => None,
        });
        let mut files = Vec::new();
        for pattern in named.take(MOST_FILES) {
            let matches = self.matches_of(&pattern);
            let is_folder = self.kind_of(&pattern) == Some(FileKind::Folder);
            if is_folder && self.homes().is_among(&pattern, logins()) {
                let names = self.names_in(&pattern).into_iter().flatten();
                files.extend(names.map(|name| join(&pattern, &name)));
            }
            files.extend(if matches.is_empty() { vec![pattern] } else { matches });
        }
        files
    }

    pub(super) fn rule_for_printing(&self, path: &str) -> Option<&'static str> {
        let name = value::unglobbed(basename(path));
        let kind = self.kind_of(&self.resolve(path, true));
        let is_assumed = kind.is_none() && !self.setting.live;
        // What may not be looked at shows as a folder, and sudo could print it.
        let is_closed = kind == Some(FileKind::Folder) && self.names_in(path).is_none();
        if is_listed(lists::PUBLIC_FILES, &name)
            || !(kind == Some(FileKind::File) || is_assumed || is_closed)
        {
            return None;
        }
        let homes = self.homes();
        if is_env_name(&name) {
            return Some(if homes.is_among(path, lists::AGENT_ENV_FILES) {
                PRINT
            } else {
                "strict.print-env"
            });
        }
        let is_login = is_listed(lists::LOGIN_FILES, &name) && homes.holds_secret(path);
        if homes.is_among(path, logins()) {
            let has_secret = |text: String| {
                private_key_in(&text)
                    .or(tokens_in(&text).next())
                    .or(secret_values_in(&text).next())
                    .is_some()
            };
            let by_contents = || {
                self.text_of(path)
                    .map_or_else(|| !homes.is_among(path, lists::PLAIN_SETTINGS), has_secret)
            };
            return (is_login || self.is_private_key(path) || by_contents()).then_some(PRINT);
        }
        let is_named_key = (is_assumed || is_closed)
            && is_listed(lists::POSSIBLE_KEYS, &name)
            && name.contains('.')
            && name.contains("key")
            && !name.contains("pub");
        // A key that the session made, or that is committed for tests, is nobody's secret.
        let is_throwaway = || {
            self.is_temporary(path)
                || kind.is_some() && self.is_fresh(path)
                || self.is_restorable(path)
        };
        ((is_login || is_named_key || self.is_private_key(path)) && !is_throwaway())
            .then_some(PRINT)
    }

    /// Whether the exec's output goes to a pipe or a file that its own tool command has set up.
    fn output_is_read_above(&self) -> bool {
        let hosts = &self.scene.hosts;
        let is_tool = |process: &crate::world::Process| {
            is_shell(basename(&value::import_os(&process.exe)))
                || !hosts.is_empty() && !hosts.contains(&process.pid)
        };
        let mut is_below_agent = true;
        let mut above = self.ancestors().enumerate().take_while(|(index, process)| {
            let goes_on =
                is_below_agent && (*index == 0 && self.scene.pid.is_some() || is_tool(process));
            is_below_agent = self.scene.agent != Some(process.pid);
            goes_on
        });
        self.is_exec
            && above.any(|(_, process)| self.world.shares_output(process.pid) == Some(false))
    }
}
