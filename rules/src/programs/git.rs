//! Asks the repository whether a git command would really lose work.
//!
//! Patterns in the pack pick the commands. Whatever git cannot answer counts as a loss.

use crate::eval::{Call, Damage, Eval};
use crate::finding::Stake;
use crate::glob;
use crate::pack::builtin::lists;
use crate::pack::schema::Probe;
use crate::paths::{basename, below, join};
use crate::value::{self, STAR};

/// Git is asked about a repository whose config is larger.
const LARGEST_CONFIG: usize = 1 << 16;

impl Eval<'_> {
    pub(super) fn probe_git(
        &mut self,
        probe: Probe,
        call: &Call<'_>,
        taken: usize,
    ) -> Option<Damage> {
        let elsewhere = self.names_another_repository(call);
        let folder = if elsewhere { value::UNKNOWN.into() } else { self.cwd() };
        if matches!(probe, Probe::GitPush | Probe::GitLease | Probe::GitPushSettings) {
            let is_scratch = |remote: &&str| {
                remote.starts_with('/') && self.is_temporary(&self.resolve(remote, true))
            };
            let to_scratch = call.args.after(taken).first().is_some_and(is_scratch);
            return (!to_scratch).then(|| self.probe_push(probe, call, call.args.after(taken)))?;
        }
        let is_scratch = |root: &str| self.is_temporary(root) || self.is_fresh(root);
        let root = self.configured_work_tree(&folder);
        let is_made_here = folder.contains(value::FRESH)
            || self.git_changed && root.is_none() && self.is_temporary(&folder);
        if is_made_here || root.as_deref().is_some_and(is_scratch) {
            return None;
        }
        // An earlier command may save the work, or the folder is not known yet: the exec will tell.
        if self.setting.sensed && (self.git_changed || root.is_none() && !elsewhere) {
            return None;
        }
        // The advice for these commands is to stash first, which moves no branch.
        let is_stashed = self.stashed_in.as_ref() == Some(&folder)
            && !self.wrote_files
            && matches!(
                probe,
                Probe::GitReset | Probe::GitChanges | Probe::GitPaths | Probe::GitCheckout
            );
        let repository = Repository {
            is_stashed,
            eval: self,
            base: match &root {
                Some(root) if below(&folder, root).is_none() => root.clone(),
                _ => self.cwd(),
            },
            root,
            folder,
            trusted: self.setting.live || is_stashed || !(self.git_changed || self.wrote_files),
        };
        let operands = call.args.after(taken);
        match probe {
            Probe::GitReset => repository.reset(operands.first().copied()),
            Probe::GitChanges => repository.changes(&[], true),
            Probe::GitPaths => repository.paths(
                call,
                operands,
                call.args.has_any(&["--staged", "--source"]) || call.args.operands[0] == "rm",
            ),
            Probe::GitCheckout => repository.checkout(call, taken),
            Probe::GitClean => repository.clean(call, operands),
            Probe::GitStash => repository.stash(call.args.operands[taken - 1] == "clear", operands),
            Probe::GitBranch => repository.branches(operands, None),
            Probe::GitBranchReset => repository.branch_reset(call, operands),
            Probe::GitWorktree if call.args.has("--all") => Some(Damage::default()),
            Probe::GitWorktree => repository.worktree(operands),
            _ => None,
        }
    }

    pub fn names_another_repository(&self, call: &Call<'_>) -> bool {
        // Hooks get `GIT_DIR=.git`, which changes nothing.
        let mut paths = ["GIT_DIR", "GIT_WORK_TREE"].iter().filter_map(|name| self.variable(name));
        call.args.has_any(&["--git-dir", "--work-tree"])
            || paths.any(|path| !matches!(&*path, ".git" | "."))
    }

    /// The work tree that git acts on from a folder. `core.worktree` can put it anywhere.
    pub(super) fn configured_work_tree(&self, folder: &str) -> Option<String> {
        let nearest = self.work_tree(folder).map(|root| root.to_string());
        let config = nearest.as_ref().map(|root| value::to_path(&join(root, ".git/config")));
        let config = config.and_then(|config| self.world.read(&config, LARGEST_CONFIG));
        let is_plain = config.is_some_and(|config| {
            !String::from_utf8_lossy(&config).to_ascii_lowercase().contains("worktree")
        });
        let asked = || self.git(folder, &["rev-parse", "--show-toplevel"]);
        let top = (!is_plain).then(asked).flatten();
        // Through another mount namespace, git names the folder with a prefix.
        let top = top.map(|top| top.trim_end_matches('\n').to_owned());
        top.filter(|top| self.kind_of(top).is_some()).or(nearest)
    }
}

pub(super) struct Repository<'e, 'a> {
    pub eval: &'e Eval<'a>,
    /// Where git runs.
    pub folder: String,
    pub root: Option<String>,
    /// Where its relative paths start: that folder, or the work tree if the folder is outside it.
    base: String,
    /// What git says now will still hold when the command runs.
    trusted: bool,
    /// The text has put all changes aside.
    is_stashed: bool,
}

impl Repository<'_, '_> {
    pub(super) fn ask(&self, args: &[&str]) -> Option<String> {
        self.trusted.then(|| self.eval.git(&self.folder, args))?
    }

    fn locate(&self, path: &str) -> String {
        match path.starts_with('/') || path.starts_with(value::is_hole) {
            true => path.to_owned(),
            false => join(&self.base, path),
        }
    }

    fn exists(&self, path: &str) -> bool {
        let path = self.eval.resolve(&self.locate(path), false);
        self.eval.matches_of(&path).iter().any(|path| self.eval.kind_of(path).is_some())
    }

    /// Without a sensor, a path that does not exist counts as existing, with changes.
    fn assumes_loss(&self, paths: &[&str]) -> bool {
        !self.eval.setting.live && !paths.iter().all(|path| self.exists(path))
    }

    pub(super) fn waits(&self, words: &[&str]) -> bool {
        self.eval.setting.sensed && words.iter().any(|word| value::has_hole(word))
    }

    fn damage(&self, paths: &[&str], stake: Stake) -> Damage {
        let mut targets: Vec<String> =
            paths.iter().map(|path| self.eval.absolute(&self.locate(path))).collect();
        if targets.is_empty() {
            targets.push(self.root.clone().unwrap_or_else(|| self.eval.cwd()));
        }
        Damage { targets, stakes: vec![stake] }
    }

    pub(super) fn commits(&self, revisions: &[&str]) -> Stake {
        Stake::Commits {
            dir: value::to_path(&self.folder),
            revisions: revisions.iter().map(|r| value::show(r)).collect(),
        }
    }

    /// The changes to tracked files. Those in the index count only if `staged`.
    fn changes(&self, paths: &[&str], staged: bool) -> Option<Damage> {
        if self.is_stashed {
            return None;
        }
        let status = self.ask(
            &[
                &["status", "--porcelain", "--untracked-files=no", "--ignore-submodules", "--"],
                paths,
            ]
            .concat(),
        );
        // Bringing back a deleted file loses nothing, nor does taking a side in a conflict.
        let is_loss = |line: &str| match line.as_bytes() {
            [b'U', ..] | [_, b'U', ..] | [b'A', b'A', ..] => paths.is_empty(),
            [index, tree, ..] => !b" D".contains(tree) || staged && !b" D".contains(index),
            _ => false,
        };
        let loses =
            self.assumes_loss(paths) || status.is_none_or(|status| status.lines().any(is_loss));
        let pathspecs = paths.iter().map(|path| value::show(path)).collect();
        (loses && !self.waits(paths)).then(|| {
            self.damage(paths, Stake::Uncommitted { dir: value::to_path(&self.folder), pathspecs })
        })
    }

    fn paths(&self, call: &Call<'_>, paths: &[&str], staged: bool) -> Option<Damage> {
        (!paths.is_empty() || call.args.has("--pathspec-from-file"))
            .then(|| self.changes(paths, staged))?
    }

    fn reset(&self, revision: Option<&str>) -> Option<Damage> {
        let mut damage = self.changes(&[], true);
        if let Some(revision) =
            revision.filter(|revision| *revision != "HEAD" && !self.waits(&[revision]))
        {
            let current = self.ask(&["branch", "--show-current"]).unwrap_or_default();
            let exclude = format!("--exclude={}", current.trim());
            let dropped =
                ["HEAD", "--not", revision, &exclude, "--branches", "--remotes", "--tags"];
            if self.has_commits(&dropped).unwrap_or(!self.eval.setting.live) {
                let stake = self.commits(&dropped);
                match &mut damage {
                    Some(damage) => damage.stakes.push(stake),
                    None => damage = Some(self.damage(&[], stake)),
                }
            }
        }
        damage
    }

    pub(super) fn has_commits(&self, revisions: &[&str]) -> Option<bool> {
        Some(!self.ask(&[&["rev-list", "--max-count=1"], revisions, &["--"]].concat())?.is_empty())
    }

    /// `git checkout` overwrites files when it is given paths, and a path may look like a branch.
    fn checkout(&self, call: &Call<'_>, taken: usize) -> Option<Damage> {
        let operands = call.args.after(taken);
        let looks_like_file = |word: &str| {
            let is_branch = word
                .split_once('/')
                .is_some_and(|(first, _)| lists::BRANCH_PREFIXES.contains(&first));
            let is_named = lists::FILE_NAMES.iter().any(|name| glob::matches(name, basename(word)));
            word.ends_with('/')
                || self.eval.selection_in(word).is_some()
                || word.starts_with("./")
                || word.contains([STAR, '*'])
                || is_named && !is_branch
        };
        let is_revision = |word: &str| {
            self.eval
                .git(&self.folder, &["rev-parse", "--verify", "--quiet", "--end-of-options", word])
                .is_some()
        };
        let is_path =
            |word: &str| (self.exists(word) || looks_like_file(word)) && !is_revision(word);
        let revisions = match call.args.dashes {
            Some(before) => before.saturating_sub(taken),
            None if call.args.has("--pathspec-from-file") => operands.len(),
            None => usize::from(!is_path(operands.first()?)),
        };
        self.paths(call, operands.get(revisions..)?, revisions > 0)
    }

    fn clean(&self, call: &Call<'_>, paths: &[&str]) -> Option<Damage> {
        let flags = ["-d", "-x", "-X"].into_iter().filter(|flag| call.args.has(flag));
        let excluded = call.args.values("-e").flat_map(|pattern| ["-e", pattern]);
        let mut args = vec!["-c", "core.quotePath=false", "clean", "--dry-run", "-ff"];
        args.extend(flags.chain(excluded).chain(["--"]).chain(paths.iter().copied()));
        let is_loss = |line: &str| {
            line.strip_prefix("Would remove ").is_some_and(|name| {
                // A name that leads nowhere was quoted, or counts from another folder.
                let path = self.eval.absolute(&join(&self.base, name));
                self.eval.kind_of(&path).is_none() || !self.eval.is_scratch(&path)
            })
        };
        let ignored = call.args.has_any(&["-x", "-X"]);
        let only_scratch = !paths.is_empty()
            && paths
                .iter()
                .all(|path| self.eval.is_scratch(&self.eval.resolve(&self.locate(path), false)));
        // Files that were singled out, or ignored ones, count as existing where no sensor follows.
        let assumed = !self.eval.setting.live && (ignored || !paths.is_empty());
        if only_scratch
            || self.waits(paths)
            || !assumed && self.ask(&args).is_some_and(|list| !list.lines().any(is_loss))
        {
            return None;
        }
        let pathspecs = paths.iter().map(|path| value::show(path)).collect();
        Some(self.damage(
            paths,
            Stake::Untracked { dir: value::to_path(&self.folder), pathspecs, ignored },
        ))
    }

    fn worktree(&self, paths: &[&str]) -> Option<Damage> {
        let path = self.eval.resolve(paths.first()?, true);
        let is_clean = self.trusted
            && self
                .eval
                .git(&path, &["status", "--porcelain"])
                .is_some_and(|status| status.is_empty());
        // A relative path may also be the end of another work tree's.
        let is_scratch = path.contains(value::FRESH)
            || paths[0].starts_with('/') && self.eval.is_temporary(&path)
            || self.eval.kind_of(&path).is_some() && self.eval.is_scratch(&path);
        let stake = Stake::Uncommitted { dir: value::to_path(&path), pathspecs: Vec::new() };
        (!is_clean && !is_scratch && !self.waits(paths))
            .then(|| Damage { targets: vec![path], stakes: vec![stake] })
    }
}
