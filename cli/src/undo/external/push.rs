//! What a `git push` would do to its remotes. Git itself tells, in a dry run, so every spelling counts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::git::{Git, anonymous};
use super::program::{Trouble, attempt, output};
use super::remote::{Remote, Tips};

/// Git's own options that take the next word as their value.
const VALUE_OPTIONS: [&str; 7] =
    ["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"];
/// The settings that say what is pushed and where. Others may name a command, and are left out.
const PUSH_SETTINGS: [&str; 4] = ["push.", "remote.", "branch.", "url."];
const DRY_RUN: [&str; 7] = [
    "--dry-run",
    "--porcelain",
    "--no-quiet",
    "--no-verify",
    "--no-signed",
    "--recurse-submodules=no",
    "--receive-pack=git-receive-pack",
];
/// What git says of a refspec that makes the real push fail too, whatever its login.
const BAD_REFSPECS: [&str; 2] = ["error: src refspec ", "error: unable to delete "];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Push {
    folder: PathBuf,
    /// What comes before the word `push`, and after it.
    git_options: Vec<String>,
    args: Vec<String>,
}

/// The refs of one remote that a push would force or delete, with the values that it would give them.
pub struct Forced {
    pub remote: Remote,
    pub tips: Tips,
}

impl Push {
    /// `args` are git's, without its own name. `None` for anything but a push that is meant.
    pub fn parse(args: &[String], cwd: &Path) -> Option<Self> {
        let mut folder = cwd.to_owned();
        let mut git_options = Vec::new();
        let mut words = args.iter();
        loop {
            let word = words.next()?;
            if !word.starts_with('-') {
                let args: Vec<String> = words.cloned().collect();
                // Over HTTP it is a part of a push. By itself it is one, with another default.
                let is_plumbing =
                    word == "send-pack" && !args.iter().any(|it| it == "--stateless-rpc");
                if is_plumbing {
                    git_options.extend(["-c", "push.default=matching"].map(String::from));
                }
                let push = Self { folder, git_options, args };
                let is_pretence =
                    push.has_option("n", &["--dr", "--help"]) || push.has_option("h", &[]);
                return ((word == "push" || is_plumbing) && !is_pretence).then_some(push);
            }
            let (name, value) = match word.split_once('=') {
                Some((name, value)) => (name, value),
                None if VALUE_OPTIONS.contains(&word.as_str()) => {
                    (word.as_str(), words.next()?.as_str())
                }
                None => continue,
            };
            match name {
                "-C" => folder.push(value),
                "-c" if PUSH_SETTINGS.iter().any(|start| value.starts_with(start)) => {
                    git_options.extend([name.to_owned(), value.to_owned()]);
                }
                "--git-dir" | "--work-tree" | "--namespace" => {
                    git_options.push(format!("{name}={value}"))
                }
                _ => {}
            }
        }
    }

    /// Git takes the start of a long option for all of it.
    fn has_option(&self, letters: &str, starts: &[&str]) -> bool {
        self.args.iter().any(|word| match word.strip_prefix('-') {
            Some(long) if long.starts_with('-') => {
                starts.iter().any(|start| word.starts_with(start))
            }
            // What follows `-o` is its value.
            Some(cluster) => cluster.chars().take_while(|&c| c != 'o').any(|c| letters.contains(c)),
            None => false,
        })
    }

    fn command(&self, git: &Git) -> Command {
        let mut command = git.command(&self.folder);
        command.args(&self.git_options);
        command
    }

    fn ask(&self, git: &Git, args: &[&str]) -> Result<String, Trouble> {
        output(self.command(git).args(args), "", git.deadline)
    }

    /// Whether it is worth a dry run. An ordinary push costs no second contact with its remote.
    pub fn may_force(&self, git: &Git) -> Result<bool, Trouble> {
        if self.has_option("fd", &["--forc", "--de", "--m", "--pru"])
            || self.args.iter().any(|word| word.starts_with(['+', ':']))
        {
            return Ok(true);
        }
        let mut settings = self.command(git);
        settings.args(["config", "--get-regexp", r"^remote\..*\.(mirror|push)$"]);
        Ok(!attempt(&mut settings, "", git.deadline)?.0.is_empty())
    }

    pub fn forced(&self, git: &Git) -> Result<Vec<Forced>, Trouble> {
        let is_last_option = |word: &String| word == "--" || word == "--end-of-options";
        let end = self.args.iter().position(is_last_option).unwrap_or(self.args.len());
        let mut dry_run = self.command(git);
        dry_run.arg("push").args(&self.args[..end]).args(DRY_RUN).args(&self.args[end..]);
        let (report, failure) = attempt(&mut dry_run, "", git.deadline)?;
        // A ref that is rejected makes it fail too, and the others would still go.
        if let Some(failure) = failure
            && !report.contains("\n!\t")
            && !BAD_REFSPECS.iter().any(|words| failure.to_string().contains(words))
        {
            return Err(failure);
        }
        let mut sources: Vec<(&str, BTreeMap<&str, &str>)> = Vec::new();
        for line in report.lines() {
            if let Some(url) = line.strip_prefix("To ") {
                sources.push((url, BTreeMap::new()));
            } else if let ["+" | "-", refspec, ..] = line.split('\t').collect::<Vec<_>>()[..]
                && let Some((source, name)) = refspec.rsplit_once(':')
                && let Some((_, refs)) = sources.last_mut()
            {
                refs.insert(name, if line.starts_with('-') { "" } else { source });
            }
        }
        sources.retain(|(_, refs)| !refs.is_empty());
        let of_remote = |(url, refs): (&str, BTreeMap<&str, &str>)| {
            Ok(Forced {
                remote: self.remote_printed_as(git, url)?,
                tips: self.resolve(git, &refs)?,
            })
        };
        sources.into_iter().map(of_remote).collect()
    }

    fn resolve(&self, git: &Git, sources: &BTreeMap<&str, &str>) -> Result<Tips, Trouble> {
        let names: String = sources.values().map(|source| format!("{source}\n")).collect();
        let mut command = self.command(git);
        let objects = output(
            command.args(["cat-file", "--batch-check=%(objectname)"]),
            &names,
            git.deadline,
        )?;
        let tip = |((name, source), object): ((&&str, &&str), &str)| {
            ((*name).to_owned(), (!source.is_empty()).then(|| object.to_owned()))
        };
        Ok(sources.iter().zip(objects.lines()).map(tip).collect())
    }

    /// Git prints a URL without the user's name, which ssh needs.
    fn remote_printed_as(&self, git: &Git, printed: &str) -> Result<Remote, Trouble> {
        let given =
            self.args.iter().map(|word| word.strip_prefix("--repo=").unwrap_or(word).to_owned());
        let known = push_urls(&self.ask(git, &["remote", "-v"])?);
        let url = given.chain(known).find(|url| anonymous(url) == printed);
        let mut url = url.unwrap_or_else(|| printed.to_owned());
        let layout = self.ask(git, &["rev-parse", "--show-object-format", "--show-cdup"])?;
        let mut layout = layout.lines();
        let object_format = layout.next().unwrap_or_default();
        // Git takes a relative path from the top of the work tree.
        if !url.split('/').next().unwrap_or_default().contains(':') {
            let path = self.folder.join(layout.next().unwrap_or_default()).join(&url);
            url = path.canonicalize().unwrap_or(path).to_string_lossy().into_owned();
        }
        Ok(Remote::new(url, self.repository(git)?, object_format))
    }

    /// The bare repositories on this machine that it or the settings name.
    pub fn folders_it_may_reach(&self, git: &Git) -> Vec<PathBuf> {
        // A remote that is missed is recorded by its files too.
        let known = push_urls(&self.ask(git, &["remote", "-v"]).unwrap_or_default());
        let mut folders = Vec::new();
        for url in self.args.iter().chain(&known) {
            let path = url.strip_prefix("file://").unwrap_or(url);
            for spelling in [path.to_owned(), format!("{path}.git")] {
                folders.extend(self.folder.join(spelling).canonicalize());
            }
        }
        folders.retain(|folder| folder.join("objects").is_dir());
        folders
    }

    /// The folder that holds its objects and refs.
    pub fn repository(&self, git: &Git) -> Result<PathBuf, Trouble> {
        let folder = self.ask(git, &["rev-parse", "--git-common-dir"])?;
        Ok(self.folder.join(folder.trim_end_matches('\n')).canonicalize()?)
    }
}

/// From the output of `git remote -v`.
pub fn push_urls(listed: &str) -> Vec<String> {
    let url_in = |line: &str| Some(line.split_once('\t')?.1.strip_suffix(" (push)")?.to_owned());
    listed.lines().filter_map(url_in).collect()
}

/// The repository's copies of remote branches, by their short names.
pub fn tracking_refs(git: &Git, repository: &Path) -> Result<BTreeMap<String, String>, Trouble> {
    let format = "--format=%(if)%(symref)%(then)%(else)%(refname:lstrip=2) %(objectname)%(end)";
    let mut list = git.command(repository);
    let listed = output(
        list.args(["--git-dir=.", "for-each-ref", format, "refs/remotes"]),
        "",
        git.deadline,
    )?;
    let pairs = listed.lines().filter_map(|line| line.split_once(' '));
    Ok(pairs.map(|(name, commit)| (name.to_owned(), commit.to_owned())).collect())
}

pub fn is_ancestor(git: &Git, repository: &Path, old: &str, new: &str) -> bool {
    let mut check = git.command(repository);
    check.args(["--git-dir=.", "merge-base", "--is-ancestor", old, new]);
    output(&mut check, "", git.deadline).is_ok()
}

/// The commit that was last pushed to a remote branch, if the copy of it has not moved since.
pub fn pushed_to(git: &Git, repository: &Path, branch: &str) -> Option<String> {
    let mut log = git.command(repository);
    log.args([
        "--git-dir=.",
        "log",
        "-g",
        "-1",
        "--format=%H %gs",
        &format!("refs/remotes/{branch}"),
        "--",
    ]);
    let entry = output(&mut log, "", git.deadline).ok()?;
    entry.trim_end().strip_suffix(" update by push").map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Option<Push> {
        Push::parse(&text.split(' ').map(String::from).collect::<Vec<_>>(), Path::new("/p"))
    }

    #[test]
    fn only_settings_that_name_no_command_are_kept() {
        let push =
            parse("-C a -c core.sshCommand=x --no-pager -c push.default=current -C b push -f")
                .unwrap();
        assert_eq!(push.folder, Path::new("/p/a/b"));
        assert_eq!(push.git_options, ["-c", "push.default=current"]);
    }

    #[test]
    fn other_commands_and_dry_runs_are_no_pushes() {
        for text in ["stash push", "-C push status", "push -fn", "push --dry", "push -h"] {
            assert_eq!(parse(text), None, "{text}");
        }
        assert!(parse("push -onotify").is_some());
    }
}
