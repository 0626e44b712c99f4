//! Which database, repository or remote a finding's names belong to.

use super::{Call, Eval};
use crate::pack::builtin::lists;
use crate::pack::notation::Place;
use crate::{glob, value};

impl Eval<'_> {
    /// Notes what a program's arguments say of where it connects.
    pub(super) fn enter_place(&mut self, call: &Call<'_>) {
        for &(entry, skipped) in &call.entries {
            for source in &entry.place {
                for word in call.args.select(source, skipped) {
                    self.setting.place.push(match &source.place {
                        Place::Option(option) => format!("{option} {word}"),
                        _ => word.to_owned(),
                    });
                }
            }
            for file in entry.database.iter().flat_map(|it| call.args.select(it, skipped)) {
                self.setting.place.push(self.resolve(file, true));
            }
        }
    }

    /// `None` for a rule whose targets say it all.
    pub(super) fn place_of(&self, rule: &str, targets: &[String]) -> Option<String> {
        let mut words = self.setting.place.clone();
        if rule.starts_with("git.") && !targets.iter().any(|target| target.starts_with('/')) {
            if words.is_empty() {
                words.push(self.work_tree(&self.cwd()).map_or(self.cwd(), |top| top.to_string()));
            }
        } else if !lists::DATABASE_RULES.iter().any(|pattern| glob::matches(pattern, rule)) {
            return None;
        } else if !matches!(&words[..], [file] if file.starts_with('/')) {
            for name in lists::DATABASE_VARIABLES {
                words.extend(self.variable(name).map(|text| format!("{name}={text}")));
            }
            // A framework reads its settings from there.
            words.push(format!("in {}", self.cwd()));
        }
        words.extend(self.setting.remote.iter().map(|host| format!("on {host}")));
        let shown: Vec<String> = words.iter().map(|it| without_login(&value::show(it))).collect();
        Some(shown.join(" "))
    }
}

/// An answer of `always` is saved with its place, so that must hold no password.
fn without_login(words: &str) -> String {
    let without_account = match (words.split_once("://"), words.rsplit_once('@')) {
        _ if words.starts_with('/') || words.starts_with("in /") => return words.to_owned(),
        (Some((scheme, _)), Some((_, host))) => format!("{scheme}://{host}"),
        (None, Some((account, host))) if account.contains(':') => host.to_owned(),
        _ => words.to_owned(),
    };
    let lowercase = without_account.to_ascii_lowercase();
    let Some(start) = ["password=", "pwd="].iter().find_map(|key| lowercase.find(key)) else {
        return without_account;
    };
    let (before, setting) = without_account.split_at(start);
    let quoted = setting.split_once('=').and_then(|(_, text)| text.strip_prefix('\''));
    let end = match quoted {
        Some(text) => text.split_once('\''),
        None => setting.split_once([' ', '&', ';']),
    };
    format!("{before}{}", end.map_or("", |(_, after)| after.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_keeps_no_password() {
        for (given, kept) in [
            ("URL=postgres://app:p@ss@db/shop", "URL=postgres://db/shop"),
            ("postgres://db/shop?password=pass&port=7", "postgres://db/shop?port=7"),
            ("-d host=db password='a b' dbname=shop", "-d host=db dbname=shop"),
            ("Server=db;Pwd=pass;Database=shop", "Server=db;Database=shop"),
            ("app:pass@db/shop", "db/shop"),
            ("git@host:a/b.git", "git@host:a/b.git"),
        ] {
            assert_eq!(without_login(given), kept);
        }
    }
}
