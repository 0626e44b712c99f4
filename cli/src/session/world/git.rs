//! Runs git so that looking at a repository runs nothing that the repository chose.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use super::output::run_until;

/// With these, git reads the files of the work tree.
const COMPARES_FILES: [&str; 3] = ["status", "--modified", "diff-index"];

/// `git` in a folder, with no monitor, locks, network or settings inherited from a caller.
pub fn git_command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_bytes().starts_with(b"GIT_")) {
        git.env_remove(name);
    }
    git.env_remove("LD_PRELOAD").env_remove("HERMES_SHIM_SESSION");
    git.env("GIT_ALLOW_PROTOCOL", "").env("LC_ALL", "C").current_dir(folder);
    git.args(["--no-optional-locks", "-c", "core.fsmonitor=false"]);
    git
}

/// The output of a git command, if it succeeds in time.
pub fn git(folder: &Path, args: &[impl AsRef<OsStr>], patience: Duration) -> Option<Vec<u8>> {
    let deadline = Instant::now() + patience;
    let mut git = git_command(folder);
    if args.iter().any(|arg| COMPARES_FILES.iter().any(|word| arg.as_ref() == *word)) {
        disable_filters(&mut git, folder, deadline)?;
    }
    git.args(args);
    output(git, deadline)
}

/// To compare a file, git runs the repository's filters on it. `None` if they cannot be listed.
pub fn disable_filters(git: &mut Command, folder: &Path, deadline: Instant) -> Option<()> {
    let mut list = git_command(folder);
    list.args(["config", "--list", "-z", "--name-only"]);
    let keys = output(list, deadline)?;
    let filters: Vec<&[u8]> =
        keys.split(|&byte| byte == 0).filter(|key| key.starts_with(b"filter.")).collect();
    git.env("GIT_CONFIG_COUNT", filters.len().to_string());
    for (index, key) in filters.into_iter().enumerate() {
        git.env(format!("GIT_CONFIG_KEY_{index}"), OsStr::from_bytes(key));
        git.env(format!("GIT_CONFIG_VALUE_{index}"), "");
    }
    Some(())
}

fn output(git: Command, deadline: Instant) -> Option<Vec<u8>> {
    run_until(git, deadline).and_then(|(bytes, succeeded)| succeeded.then_some(bytes))
}
