//! Secrets in a gist, a release or an npm package.

use super::leaks::Outgoing;
use crate::eval::{Call, Damage, Eval};
use crate::glob;
use crate::paths::{below, join};
use crate::value;
use crate::world::FileKind;

/// npm never packs these.
const NEVER_PACKED: [&str; 3] = [".git", "node_modules", ".npmrc"];
const MOST_FOLDERS_DEEP: usize = 32;

/// The lines of an ignore file, or a package's `files`, and the folder that they count from.
#[derive(Clone)]
struct Patterns {
    folder: String,
    lines: Vec<String>,
}

impl Patterns {
    /// What the last line that matches a path, or a folder above it, says.
    fn select(&self, path: &str) -> Option<bool> {
        let names: Vec<&str> = below(path, &self.folder)?.split('/').collect();
        self.lines.iter().rev().find_map(|line| {
            let pattern = line.trim_start_matches('!').trim_end_matches('/');
            let is_match = match pattern.contains('/') {
                true => starts_with(
                    &names,
                    &pattern
                        .split('/')
                        .filter(|name| !matches!(*name, "" | "."))
                        .collect::<Vec<_>>(),
                ),
                false => names.iter().any(|name| glob::matches(pattern, name)),
            };
            is_match.then(|| !line.starts_with('!'))
        })
    }
}

/// Whether the first names match the globs. The first `**` skips any number of names.
fn starts_with(names: &[&str], globs: &[&str]) -> bool {
    let fits = |names: &[&str], globs: &[&str]| {
        names.len() >= globs.len()
            && globs.iter().zip(names).all(|(glob, name)| glob::matches(glob, name))
    };
    match globs.iter().position(|glob| *glob == "**") {
        Some(at) => {
            fits(names, &globs[..at])
                && (at..names.len()).any(|from| fits(&names[from..], &globs[at + 1..]))
        }
        None => fits(names, globs),
    }
}

impl Eval<'_> {
    /// Files that are secret by their names are judged wherever they are sent.
    pub fn secrets_in_sent_files(&mut self, call: &Call<'_>) -> Option<Damage> {
        let mut files = Vec::new();
        for file in call.select(|entry| &entry.sends) {
            if file == "-" {
                let text = Some(call.stdin.to_owned());
                files.push(Outgoing { path: "its input".to_owned(), is_new: true, text });
                self.setting.sensed &= call.stdin.chars().all(value::is_hole);
                continue;
            }
            for path in self.matches_of(&self.absolute(file.split('#').next().unwrap_or(file))) {
                let text = self.files.get(&path).cloned();
                files.push(Outgoing { path, is_new: true, text });
            }
        }
        files.retain(|file| !self.holds_credentials(&file.path));
        damage_of(self.leaks(files, |_| false))
    }

    pub fn secrets_in_npm_package(&self, call: &Call<'_>, taken: usize) -> Option<Damage> {
        if self.setting.sensed {
            return None;
        }
        let named = call.args.after(taken).first().copied().or(call.args.value("--prefix"));
        let root = self.resolve(named.unwrap_or("."), true);
        let manifest: serde_json::Value =
            serde_json::from_str(&self.text_of(&join(&root, "package.json"))?).ok()?;
        let listed = manifest["files"].as_array().map(|entries| {
            let anchored = |entry: &str| match entry.strip_prefix('!') {
                Some(excluded) => format!("!{excluded}"),
                None => format!("/{entry}"),
            };
            let lines = entries.iter().filter_map(|entry| entry.as_str()).map(anchored).collect();
            Patterns { folder: root.clone(), lines }
        });
        let mut paths = Vec::new();
        // Beside a list, the ignore file of the package's own folder counts for nothing.
        self.walk_package(&root, listed.is_none(), &[], &mut paths);
        paths.retain(|path| listed.as_ref().is_none_or(|listed| listed.select(path) == Some(true)));
        let files = paths.into_iter().map(|path| Outgoing { path, is_new: true, text: None });
        damage_of(self.leaks(files, |_| false))
    }

    fn walk_package(
        &self,
        folder: &str,
        reads_ignores: bool,
        outer: &[Patterns],
        files: &mut Vec<String>,
    ) {
        let ignores = [".npmignore", ".gitignore"].iter().filter(|_| reads_ignores);
        let text =
            ignores.filter_map(|name| self.text_of(&join(folder, name))).next().unwrap_or_default();
        let lines =
            text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let own = Patterns { folder: folder.to_owned(), lines: lines.map(str::to_owned).collect() };
        let ignored = [outer, &[own]].concat();
        for name in self.names_in(folder).into_iter().flatten() {
            let path = join(folder, &name);
            let is_ignored = ignored.iter().rev().find_map(|patterns| patterns.select(&path));
            match self.kind_of(&path) {
                _ if NEVER_PACKED.contains(&name.as_str()) || is_ignored == Some(true) => {}
                Some(FileKind::File) => files.push(path),
                Some(FileKind::Folder) if ignored.len() < MOST_FOLDERS_DEEP => {
                    self.walk_package(&path, true, &ignored, files)
                }
                _ => {}
            }
        }
    }
}

fn damage_of(leaks: Vec<String>) -> Option<Damage> {
    (!leaks.is_empty()).then(|| Damage::named(leaks))
}
