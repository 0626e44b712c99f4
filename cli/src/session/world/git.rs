//! Runs git so that looking at a repository runs nothing that the repository chose.

use std::ffi::OsStr;
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

const LARGEST_OUTPUT: usize = 64 << 20;
/// With these, git reads the files of the work tree.
const COMPARES_FILES: [&str; 4] = ["status", "--modified", "diff-index", "diff-files"];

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

fn output(mut git: Command, deadline: Instant) -> Option<Vec<u8>> {
    let mut child =
        git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let bytes = child.stdout.take().and_then(|pipe| read_until(pipe, deadline));
    if bytes.is_none() {
        let _ = child.kill();
    }
    let succeeded = child.wait().is_ok_and(|status| status.success());
    bytes.filter(|_| succeeded)
}

fn read_until(mut pipe: impl Read + AsFd, deadline: Instant) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut buffer = vec![0; 1 << 16];
    while bytes.len() <= LARGEST_OUTPUT {
        let left = PollTimeout::try_from(deadline.checked_duration_since(Instant::now())?).ok()?;
        if poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], left)
            .is_ok_and(|ready| ready > 0)
        {
            match pipe.read(&mut buffer).ok()? {
                0 => return Some(bytes),
                length => bytes.extend(&buffer[..length]),
            }
        }
    }
    None
}
