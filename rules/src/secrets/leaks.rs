//! Searches the files that are about to be committed or published.

use super::contents::{is_distinctive, private_key_in, secret_values_in, tokens_in};
use super::files::is_env_name;
use crate::eval::Eval;
use crate::pack::builtin::lists;
use crate::paths::{basename, is_listed, join};

/// The search ends with this many files that hold secrets.
const MOST_LEAKS: usize = 16;

/// A file, or the lines that are added to one.
pub(super) struct Outgoing {
    pub path: String,
    /// Where it goes, there is no such file yet.
    pub is_new: bool,
    /// `None` for what the file holds now.
    pub text: Option<String>,
}

impl Eval<'_> {
    /// The files with a secret. `is_known` tells whether some text is there already.
    pub(super) fn leaks(
        &self,
        files: impl IntoIterator<Item = Outgoing>,
        is_known: impl Fn(&str) -> bool,
    ) -> Vec<String> {
        let own_values = std::cell::LazyCell::new(|| self.values_of_env_files());
        let leaks = |Outgoing { path, is_new, text }: Outgoing| {
            let name = basename(&path);
            let text = text.or_else(|| self.text_of(&path));
            let has_settings = text.as_deref().is_none_or(|text| {
                text.lines().any(|line| !line.trim_start().starts_with('#') && line.contains('='))
            });
            let text = text.unwrap_or_default();
            let is_env = is_env_name(name)
                && (is_listed(lists::PRIVATE_ENV_FILES, name) && has_settings
                    || secret_values_in(&text).any(is_distinctive));
            let copied = own_values.iter().map(String::as_str).filter(|value| text.contains(value));
            let mut secrets =
                private_key_in(&text).into_iter().chain(tokens_in(&text)).chain(copied);
            let is_leak = is_new && (is_env || is_listed(lists::PRIVATE_KEYS, name))
                || self
                    .verbatim_files(&text)
                    .iter()
                    .any(|file| self.rule_for_printing(file).is_some())
                || secrets.any(|secret| !is_known(secret));
            is_leak.then_some(path)
        };
        let mut paths: Vec<String> = files.into_iter().filter_map(leaks).take(MOST_LEAKS).collect();
        paths.sort_unstable();
        paths.dedup();
        paths
    }

    /// The secrets of the project's own `.env`, which get copied into examples and sources.
    fn values_of_env_files(&self) -> Vec<String> {
        let mut folders = vec![self.cwd()];
        folders.extend(self.work_tree(&folders[0]).map(|root| root.to_string()));
        folders.dedup();
        let files =
            folders.iter().flat_map(|folder| [".env", ".env.local"].map(|name| join(folder, name)));
        let mut values = Vec::new();
        for text in files.filter_map(|file| self.text_of(&file)) {
            values.extend(
                secret_values_in(&text).filter(|value| is_distinctive(value)).map(str::to_owned),
            );
        }
        values.truncate(256);
        values
    }
}
