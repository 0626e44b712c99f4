//! Secrets that `git add` or `git commit` would newly take in.
//!
//! Unlike a loss of work, what git cannot answer here counts as harmless: these commands are run all day.

use super::leaks::Outgoing;
use crate::eval::{Call, Damage, Eval};
use crate::paths::{below, join};
use crate::value;
use crate::world::FileKind;

impl Eval<'_> {
    pub fn staged_secrets(&self, call: &Call<'_>, taken: usize) -> Option<Damage> {
        let root = self.repository_to_search(call)?;
        let args = &call.args;
        let paths = match args.after(taken) {
            [] if args.has_any(&["-A", "-u", "--pathspec-from-file"]) => &[":/"],
            [] => return None,
            paths => paths,
        };
        let others: &[&str] = match (args.has("-u"), args.has("-f")) {
            (true, _) => &[],
            (false, true) => &["--others"],
            (false, false) => &["--others", "--exclude-standard"],
        };
        // An earlier command of the text may yet ignore them.
        let is_settled = args.has("-f") || !self.files.keys().any(|file| file.ends_with("ignore"));
        let mut files = self.unstaged(if is_settled { others } else { &[] }, paths);
        if !self.setting.live && is_settled {
            files.extend(self.files_to_come(paths, args.has("-f")));
        }
        self.new_to(&root, "--cached", files)
    }

    pub fn committed_secrets(&self, call: &Call<'_>, taken: usize) -> Option<Damage> {
        let root = self.repository_to_search(call).filter(|_| !self.git_changed)?;
        let options =
            ["-U0", "--no-ext-diff", "--no-textconv", "--no-color", "--no-prefix", "--no-renames"];
        let diff = [&["-c", "core.quotePath=false", "diff", "--cached"], &options[..]].concat();
        let mut files = additions(&root, &self.git(&root, &diff)?);
        let paths = if call.args.has("-a") { &[":/"] } else { call.args.after(taken) };
        if !paths.is_empty() {
            files.extend(self.unstaged(&[], paths));
        }
        self.new_to(&root, "HEAD", files)
    }

    /// `cargo publish --allow-dirty` packs what `git add` would.
    pub fn secrets_in_crate(&self, call: &Call<'_>) -> Option<Damage> {
        let root = self.repository_to_search(call)?;
        self.new_to(&root, "HEAD", self.unstaged(&["--others", "--exclude-standard"], &["."]))
    }

    /// The work tree, unless the exec will be judged, or nobody will see the commit.
    fn repository_to_search(&self, call: &Call<'_>) -> Option<String> {
        // Agents take their checkpoints with a repository or an index of their own.
        let has_own_index =
            self.variable("GIT_INDEX_FILE").is_some_and(|file| !file.ends_with("/index"));
        if self.setting.sensed
            || self.setting.container.is_some()
            || has_own_index
            || self.names_another_repository(call)
        {
            return None;
        }
        let root = self.work_tree(&self.cwd()).map_or_else(|| self.cwd(), |root| root.to_string());
        (!self.is_temporary(&root)).then_some(root)
    }

    /// The changed files among the pathspecs, and the untracked ones that `others` lists.
    fn unstaged(&self, others: &[&str], paths: &[&str]) -> Vec<Outgoing> {
        let args = [&["ls-files", "-z", "-t", "--modified"], others, &["--"], paths].concat();
        let listing = self.git(&self.cwd(), &args).unwrap_or_default();
        let file = |entry: &str| {
            let (tag, name) = entry.split_once(' ')?;
            let path = self.absolute(name);
            let is_file = self.kind_of(&path) == Some(FileKind::File);
            is_file.then_some(Outgoing { path, is_new: tag == "?", text: None })
        };
        listing.split_terminator('\0').filter_map(file).collect()
    }

    /// Where no sensor follows: the files that the text writes, and named ones that do not exist.
    fn files_to_come(&self, paths: &[&str], is_forced: bool) -> Vec<Outgoing> {
        let named: Vec<String> =
            paths.iter().map(|path| self.absolute(path.trim_start_matches(":/"))).collect();
        let missing =
            named.iter().filter(|path| value::is_exact(path) && !self.files.contains_key(*path));
        let missing = missing.filter(|path| self.kind_of(path).is_none()).map(|path| (path, None));
        let written = self
            .files
            .iter()
            .filter(|(file, _)| named.iter().any(|path| below(file, path).is_some()));
        let is_ignored = |path: &str| {
            !is_forced && self.git(&self.cwd(), &["check-ignore", "-q", "--", path]).is_some()
        };
        missing
            .chain(written.map(|(path, text)| (path, Some(text.clone()))))
            .filter(|(path, _)| !is_ignored(path))
            .map(|(path, text)| Outgoing {
                path: path.clone(),
                is_new: !self.holds_tracked(path),
                text,
            })
            .collect()
    }

    /// `known` names the tree that the files are compared with.
    fn new_to(&self, root: &str, known: &str, files: Vec<Outgoing>) -> Option<Damage> {
        let is_known = |secret: &str| {
            // Other users can read a command line, so git gets only the end.
            let piece = secret
                .get(secret.len() - (secret.len() / 2).clamp(10, 24).min(secret.len())..)
                .unwrap_or(secret);
            let has =
                |tree: &str| self.git(root, &["grep", "-qF", "-e", piece, tree, "--"]).is_some();
            has(known) || has("MERGE_HEAD")
        };
        let is_encrypted = |path: &String| {
            let filter =
                self.git(root, &["check-attr", "-z", "filter", "--", path]).unwrap_or_default();
            filter
                .split('\0')
                .nth(2)
                .is_some_and(|name| name.contains("crypt") || name.contains("sops"))
        };
        let mut targets = self.leaks(files, is_known);
        targets.retain(|path| !is_encrypted(path));
        (!targets.is_empty()).then(|| Damage::named(targets))
    }
}

/// The lines that a patch adds to each file.
fn additions(root: &str, patch: &str) -> Vec<Outgoing> {
    let of_file = |piece: &str| {
        let (names, rest) = piece.trim_start_matches("diff --git ").split_once('\n')?;
        let (header, hunks) = rest.split_once("\n@@").unwrap_or((rest, ""));
        let added: Vec<&str> = hunks.lines().filter_map(|line| line.strip_prefix('+')).collect();
        Some(Outgoing {
            // The name stands there twice.
            path: join(root, names.get(..names.len() / 2)?.trim_matches('"')),
            is_new: header.starts_with("new file"),
            text: Some(added.join("\n")),
        })
    };
    patch.split("\ndiff --git ").filter_map(of_file).collect()
}
