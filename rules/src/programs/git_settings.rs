//! What git prints, and what its aliases and settings make it run.

use crate::eval::{Call, Eval};
use crate::pack::builtin::lists;
use crate::paths::Filter;

/// No more than this many `GIT_CONFIG_KEY_n` variables are read.
const MAX_SETTINGS: usize = 16;

impl Eval<'_> {
    /// Opens aliases, and notes that the repository may have changed.
    pub(super) fn git_command(&mut self, call: &Call<'_>) -> Option<String> {
        let subcommand = *call.args.operands.first()?;
        if subcommand == "rev-parse" && call.args.has("--show-toplevel") {
            return Some(format!("{}\n", self.work_tree(&self.cwd())?));
        }
        if let ["config", ref words @ ..] = call.args.operands[..]
            && let [.., key, text] = words
        {
            self.export(&variable_for(key), (*text).to_owned());
        }
        if let ["mv", .., destination] = call.args.operands[..] {
            self.fill(&self.resolve(destination, true));
        }
        let settings = self.git_settings(call);
        self.run_git_helpers(&settings);
        let lists_files =
            subcommand == "diff" && call.words.iter().any(|word| word == "--name-only");
        if lists_files && self.setting.captured && !self.setting.live {
            return Some(self.select(&["."], false, Filter::narrowed()) + "\n");
        }
        if lists::GIT_READERS.contains(&subcommand) {
            return None;
        }
        let changed_before = std::mem::replace(&mut self.git_changed, true);
        self.switched_branch |=
            matches!(subcommand, "checkout" | "switch") && call.args.dashes.is_none();
        let stashes_all = matches!(call.args.operands[..], ["stash"] | ["stash", "push"])
            && !call.args.has_any(&["-k", "--keep-index", "-p", "--patch", "-S", "--staged"]);
        self.stashed_in =
            (stashes_all && !changed_before && !self.setting.uncertain).then(|| self.cwd());
        if lists::GIT_COMMANDS.contains(&subcommand) {
            return None;
        }
        self.isolated(|eval| {
            // Settings pass on to the git that an alias starts.
            for (key, text) in settings {
                eval.export(&variable_for(&key), text);
            }
            let key = format!("alias.{subcommand}");
            // With a sensor, the command that an alias stands for is seen when git starts it.
            let looks_up = !eval.setting.guarded && !eval.setting.live;
            let alias = eval.variable(&variable_for(&key)).or_else(|| {
                looks_up.then(|| eval.git(&eval.cwd(), &["config", "--get", &key]))?
            })?;
            eval.git_changed = changed_before;
            let alias = alias.trim();
            let text =
                alias.strip_prefix('!').map_or_else(|| format!("git {alias}"), str::to_owned);
            let after = call.words.iter().skip_while(|word| *word != subcommand).cloned();
            Some(eval.start_shell(&format!("{text} \"$@\""), after.collect(), call.stdin))
        })
    }

    /// The keys and values that the environment and the options give, the last one winning.
    pub(super) fn git_settings(&self, call: &Call<'_>) -> Vec<(String, String)> {
        let pairs = |option| call.args.values(option).filter_map(|pair| pair.split_once('='));
        let named = pairs("--config-env")
            .filter_map(|(key, name)| Some((key.to_owned(), self.variable(name)?)));
        let given = pairs("-c").map(|(key, text)| (key.to_owned(), text.to_owned()));
        self.git_settings_in_variables().chain(named).chain(given).collect()
    }

    pub(super) fn git_settings_in_variables(&self) -> impl Iterator<Item = (String, String)> {
        (0..MAX_SETTINGS).map_while(|number| {
            let key = self.variable(&format!("GIT_CONFIG_KEY_{number}"))?;
            Some((key, self.variable(&format!("GIT_CONFIG_VALUE_{number}"))?))
        })
    }

    /// Judges the editors, pagers and the like that the text sets. A sensor sees them start.
    fn run_git_helpers(&mut self, settings: &[(String, String)]) {
        if self.setting.guarded {
            return;
        }
        for (key, text) in settings {
            if lists::GIT_HELPER_KEYS.iter().any(|known| known.eq_ignore_ascii_case(key)) {
                self.start_shell(text.trim_start_matches('!'), Vec::new(), "");
            }
        }
        for name in lists::GIT_HELPER_VARIABLES {
            if let Some(text) = self.variable(name).filter(|text| !text.is_empty()) {
                self.isolated(|eval| {
                    // The helper may itself be git.
                    eval.export(name, String::new());
                    eval.start_shell(&text, Vec::new(), "")
                });
            }
        }
    }
}

/// A setting is kept among the variables, under a name that no text can set.
fn variable_for(key: &str) -> String {
    format!(" git {}", key.to_ascii_lowercase())
}
