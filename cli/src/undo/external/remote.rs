//! The refs of a remote repository: reading them, keeping their commits, and pushing them back.
//!
//! All of it happens in a scratch repository that only borrows the objects of the user's own. So no
//! ref of the user's moves, no setting of theirs runs, and it works after their clone is gone.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::git::{Git, anonymous, without_secrets};
use super::program::{Running, Trouble, attempt, input_of, output};
use super::push::push_urls;
use crate::base::text::list_some;

const AUTHORS_NAMED: usize = 3;
const LOOK_UP: [&str; 2] = ["cat-file", "--batch-check=%(objectname)"];

/// Refs by their full names, each with its object, or with none if it does not exist.
pub type Tips = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remote {
    /// With no password or token in it.
    pub url: String,
    /// The git folder of the clone that pushed.
    pub repository: PathBuf,
    object_format: String,
}

/// The commits that a remote loses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostCommits {
    pub count: usize,
    /// Whoever wrote the most comes first.
    pub authors: Vec<String>,
}

/// One contact with a remote.
pub struct Visit {
    git: Git,
    url: String,
    scratch: tempfile::TempDir,
    /// The objects of a shallow or partial clone. They tell what stays, but spare us no fetch.
    incomplete: Option<PathBuf>,
    /// All that it had when the visit began, with `HEAD`.
    advertised: BTreeMap<String, String>,
}

impl Remote {
    pub fn new(url: String, repository: PathBuf, object_format: &str) -> Self {
        Self { url: without_secrets(&url), repository, object_format: object_format.to_owned() }
    }

    /// The scratch repository is made in `folder`.
    pub fn visit(&self, git: &Git, folder: &Path) -> Result<Visit, Trouble> {
        let scratch = tempfile::Builder::new().prefix("remote").tempdir_in(folder)?;
        let mut visit = Visit {
            git: git.clone(),
            url: self.url_to_log_in(git),
            scratch,
            incomplete: None,
            advertised: BTreeMap::new(),
        };
        let format = format!("--object-format={}", self.object_format);
        visit.run(&["init", "--quiet", "--bare", "--template=", &format], "")?;
        visit.borrow_from(&self.repository)?;
        let listed = visit.run(&["ls-remote", "remote"], "")?;
        let pairs = listed.lines().filter_map(|line| line.split_once('\t'));
        visit.advertised = pairs.map(|(object, name)| (name.into(), object.into())).collect();
        Ok(visit)
    }

    /// A token in the URL is not stored, but the clone's settings may still have it.
    fn url_to_log_in(&self, git: &Git) -> String {
        let mut list = git.command(&self.repository);
        let listed = output(list.args(["--git-dir=.", "remote", "-v"]), "", git.deadline);
        // The clone may be gone.
        let mut known = push_urls(&listed.unwrap_or_default()).into_iter();
        known.find(|url| without_secrets(url) == self.url).unwrap_or_else(|| self.url.clone())
    }

    pub fn title(&self) -> String {
        anonymous(&self.url)
    }
}

impl Visit {
    fn command(&self, args: &[&str]) -> std::process::Command {
        let mut command = self.git.command(self.scratch.path());
        // The URL may hold a token, which other users could read in our arguments.
        command.env("GIT_DIR", self.scratch.path()).env("HERMES_SHIM_URL", &self.url);
        command.arg("--config-env=remote.remote.url=HERMES_SHIM_URL").args(args);
        command
    }

    fn run(&self, args: &[&str], input: &str) -> Result<String, Trouble> {
        output(&mut self.command(args), input, self.git.deadline)
    }

    /// A command that also sees the objects of an incomplete clone.
    fn with_clone(&self, args: &[&str]) -> std::process::Command {
        let mut command = self.command(args);
        command.envs(self.incomplete.iter().map(|it| ("GIT_ALTERNATE_OBJECT_DIRECTORIES", it)));
        command
    }

    /// Only what the clone lacks has to be fetched, provided that it has all that its commits lead to.
    fn borrow_from(&mut self, repository: &Path) -> std::io::Result<()> {
        let objects = repository.join("objects");
        let mut packs = fs::read_dir(objects.join("pack")).into_iter().flatten().flatten();
        let is_partial = packs.any(|it| it.path().extension().is_some_and(|it| it == "promisor"));
        if is_partial || repository.join("shallow").is_file() {
            self.incomplete = Some(objects);
        } else if objects.is_dir() {
            let list = self.scratch.path().join("objects/info/alternates");
            fs::write(list, [objects.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
        }
        Ok(())
    }

    /// The present values of these refs.
    pub fn tips(&self, of: &Tips) -> Tips {
        of.keys().map(|name| (name.clone(), self.advertised.get(name).cloned())).collect()
    }

    /// Whether a ref still leads to a commit that it had. `false` too if that cannot be told.
    pub fn still_has(&self, name: &String, old: &str) -> bool {
        let Some(present) = self.advertised.get(name) else { return false };
        let mut check = self.with_clone(&["merge-base", "--is-ancestor", old, present]);
        self.fetch([name].into_iter()).is_ok() && output(&mut check, "", self.git.deadline).is_ok()
    }

    fn fetch<'a>(&self, names: impl Iterator<Item = &'a String>) -> Result<(), Trouble> {
        let wanted: Vec<_> = names.filter_map(|name| self.advertised.get_key_value(name)).collect();
        let objects: Vec<&String> = wanted.iter().map(|(_, object)| *object).collect();
        let present = self.present(self.command(&LOOK_UP), &objects)?;
        let lacking = wanted.iter().filter(|(_, object)| !present.contains(object));
        let refspecs: String =
            lacking.map(|(name, _)| format!("+{name}:refs/kept/{name}\n")).collect();
        if !refspecs.is_empty() {
            let fetch =
                ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--stdin", "remote"];
            self.run(&fetch, &refspecs)?;
        }
        Ok(())
    }

    /// Those of the objects that are at hand.
    fn present(
        &self,
        mut look_up: std::process::Command,
        objects: &[&String],
    ) -> Result<Vec<String>, Trouble> {
        let names: String = objects.iter().map(|object| format!("{object}\n")).collect();
        let found = output(&mut look_up, &names, self.git.deadline)?;
        Ok(found.lines().filter(|line| !line.contains(' ')).map(String::from).collect())
    }

    /// The revisions that the refs lead to now, without those that `spared` lead to.
    fn revisions(&self, refs: &Tips, spared: &[&String]) -> Result<String, Trouble> {
        self.fetch(refs.keys())?;
        let now = self.tips(refs).into_values().flatten().map(|object| format!("{object}\n"));
        let spared = self
            .present(self.with_clone(&LOOK_UP), spared)?
            .into_iter()
            .map(|object| format!("^{object}\n"));
        Ok(now.chain(spared).collect())
    }

    /// The commits that no branch or tag would have, as far as we know them, if its refs became `next`.
    pub fn lost_by(&self, next: &Tips) -> Result<LostCommits, Trouble> {
        let stays = |name: &String| {
            !next.contains_key(name.trim_end_matches("^{}"))
                && (name.starts_with("refs/heads/") || name.starts_with("refs/tags/"))
        };
        let others =
            self.advertised.iter().filter(|(name, _)| stays(name)).map(|(_, object)| object);
        let spared: Vec<&String> = next.values().flatten().chain(others).collect();
        let revisions = self.revisions(next, &spared)?;
        if self.tips(next).values().all(Option::is_none) {
            return Ok(LostCommits::default());
        }
        let mut log = self.with_clone(&["log", "--stdin", "--format=%an"]);
        let names = output(&mut log, &revisions, self.git.deadline)?;
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for name in names.lines() {
            *counts.entry(name).or_default() += 1;
        }
        let mut authors: Vec<String> = counts.keys().map(ToString::to_string).collect();
        authors.sort_by_key(|author| std::cmp::Reverse(counts[author.as_str()]));
        Ok(LostCommits { count: names.lines().count(), authors })
    }

    /// Writes a pack of all that it would take to put the refs back, once they have become `next`.
    /// That leaves out what `next` leads to, and the default branch unless that is among the refs.
    pub fn keep(&self, next: &Tips, pack: &File, max_copy: u64) -> Result<(), Trouble> {
        let now = self.tips(next);
        let is_affected = |head: &&String| now.values().flatten().any(|object| object == *head);
        let head = self.advertised.get("HEAD").filter(|head| !is_affected(head));
        let spared: Vec<&String> = next.values().flatten().chain(head).collect();
        let revisions = self.revisions(next, &spared)?;
        let mut command = self.with_clone(&["pack-objects", "--quiet", "--revs", "--stdout"]);
        command.stdin(input_of(&revisions)?).stdout(pack.try_clone()?);
        Running::start(&mut command)?.succeed(self.git.deadline)?;
        if pack.metadata()?.len() > max_copy {
            return Err(Trouble::Failed("the commits are larger than undo.max_copy".into()));
        }
        Ok(())
    }

    /// Takes in a pack that [`Self::keep`] wrote.
    pub fn unpack(&self, pack: &File) -> Result<(), Trouble> {
        let mut command = self.command(&["index-pack", "--stdin"]);
        command.stdin(pack.try_clone()?).stdout(std::process::Stdio::null());
        Running::start(&mut command)?.succeed(self.git.deadline)
    }

    /// Gives the refs these values, provided that each is still what it was when the visit began.
    pub fn put_back(&self, wanted: &Tips) -> Result<(), Trouble> {
        // What the packs leave out, the remote still has.
        self.fetch(wanted.keys().chain([&"HEAD".to_owned()]))?;
        let mut args = Vec::new();
        for (name, object) in
            wanted.iter().filter(|(name, it)| self.advertised.get(*name) != it.as_ref())
        {
            let present = self.advertised.get(name).map_or("", String::as_str);
            args.push(format!("--force-with-lease={name}:{present}"));
            args.push(format!("{}:{name}", object.as_deref().unwrap_or_default()));
        }
        if args.is_empty() {
            return Ok(());
        }
        let push = |options: &[&str]| {
            let mut push = self.command(&[
                "push",
                "--porcelain",
                "--no-verify",
                "--no-signed",
                "--no-follow-tags",
            ]);
            attempt(push.args(options).arg("remote").args(&args), "", self.git.deadline)
        };
        let (report, failure) = match push(&["--atomic"])? {
            (_, Some(Trouble::Failed(why))) if why.contains("does not support --atomic") => {
                push(&[])?
            }
            result => result,
        };
        let rejected = report.lines().filter(|line| line.starts_with('!'));
        let reasons: Vec<&str> = rejected.filter_map(|line| line.rsplit('\t').next()).collect();
        match (failure, reasons.first()) {
            (None, _) => Ok(()),
            _ if reasons.iter().any(|reason| reason.contains("stale info")) => {
                Err(Trouble::Changed)
            }
            // The remote's own words say more than git's summary of them.
            (Some(Trouble::Failed(said)), Some(_)) if said.starts_with("git: remote: ") => {
                Err(Trouble::Failed(said.replacen("git: remote: ", "the remote refuses it: ", 1)))
            }
            (_, Some(reason)) => Err(Trouble::Failed(format!("the remote refuses it: {reason}"))),
            (Some(failure), None) => Err(failure),
        }
    }
}

impl LostCommits {
    /// Such as "2 commits by Ann and Bo".
    pub fn in_words(&self) -> String {
        let authors: Vec<&str> = self.authors.iter().map(String::as_str).collect();
        match self.count {
            0 => "no commit".into(),
            1 => format!("1 commit by {}", list_some(&authors, AUTHORS_NAMED)),
            count => format!("{count} commits by {}", list_some(&authors, AUTHORS_NAMED)),
        }
    }
}
