//! What git tracks: such a value is no secret, and such a file gets none put back.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use super::learning::Candidate;
use crate::session::world::{git, git_command};

const GIT_PATIENCE: Duration = Duration::from_secs(2);

/// Whether `git add -A` would begin to track it.
pub fn is_unignored(file: &Path) -> bool {
    let Some((folder, name)) = file.parent().zip(file.file_name()) else { return false };
    let words = ["--literal-pathspecs", "ls-files", "--others", "--exclude-standard", "--"];
    let args: Vec<_> = words.iter().map(AsRef::as_ref).chain([name]).collect();
    git(folder, &args, GIT_PATIENCE).is_some_and(|listed| !listed.is_empty())
}

pub fn is_tracked(file: &Path) -> bool {
    let Some((folder, name)) = file.parent().zip(file.file_name()) else { return false };
    let args = ["--literal-pathspecs".as_ref(), "ls-files".as_ref(), "--".as_ref(), name];
    git(folder, &args, GIT_PATIENCE).is_some_and(|listed| !listed.is_empty())
}

/// The values that stand in git's index. They go to git through a pipe, as all can read a command
/// line. `None` if git cannot say in time.
pub fn tracked_among(workspace: &Path, candidates: &[Candidate]) -> Option<HashSet<String>> {
    let mut git = git_command(workspace);
    git.args(["-c", "grep.lineNumber=false", "-c", "grep.column=false", "grep", "--no-color"]);
    git.args(["--cached", "-I", "-h", "-o", "-F", "-f", "-"]);
    git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = git.spawn().ok()?;
    let mut input = child.stdin.take()?;
    let mut output = child.stdout.take()?;
    let spellings: BTreeSet<&String> =
        candidates.iter().flat_map(|candidate| [&candidate.value, &candidate.written]).collect();
    let patterns: String = spellings.into_iter().map(|value| format!("{value}\n")).collect();
    let (sender, answer) = mpsc::channel();
    let converse = move || {
        input.write_all(patterns.as_bytes())?;
        drop(input);
        let mut found = Vec::new();
        output.read_to_end(&mut found)?;
        sender.send(found).map_err(io::Error::other)
    };
    let found = std::thread::Builder::new().spawn(converse).ok();
    let found = found.and_then(|_| answer.recv_timeout(GIT_PATIENCE).ok());
    // It has ended already, unless the time ran out.
    let _ = child.kill();
    let _ = child.wait();
    Some(String::from_utf8_lossy(&found?).lines().map(str::to_owned).collect())
}
