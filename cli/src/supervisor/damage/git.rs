//! The counts that only git can give. Its output is counted as it comes, and never kept.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};
use std::time::Instant;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::examples::Loss;
use super::tally::{Counter, Tally};
use super::walk::is_work_tree;

/// Keeps a command line far below the kernel's limit.
const PATHS_A_CALL: usize = 256;

pub struct Git<'a> {
    pub dir: &'a Path,
    pub tally: &'a Tally,
}

impl Git<'_> {
    /// Counts what is changed or untracked under `paths`, which are relative to the folder.
    pub fn count_unsaved_in(&self, paths: &[&Path]) {
        let counts = &self.tally.counts;
        for paths in paths.chunks(PATHS_A_CALL) {
            let Some(mut git) = self.status(&["--untracked-files=all", "--ignored=matching"])
            else {
                return self.tally.mark_partial();
            };
            git.env("GIT_LITERAL_PATHSPECS", "1").args(paths);
            self.each(git, 0, |line| match self.note(self.dir, paths, line) {
                Some(Loss::Untracked) => counts.untracked_in_trees.add(1),
                Some(Loss::Uncommitted) => counts.changed_in_trees.add(1),
                Some(Loss::Ignored) | None => {}
            });
        }
    }

    pub fn count_uncommitted(&self, pathspecs: &[String]) {
        let Some(mut git) = self.status(&["--untracked-files=no"]) else {
            return self.tally.mark_partial();
        };
        git.args(pathspecs);
        let root = self.dir.ancestors().find(|dir| is_work_tree(dir)).unwrap_or(self.dir);
        self.each(git, 0, |line| {
            self.note(root, &[], line);
            self.tally.counts.changed.add(1);
        });
    }

    /// Offers the file in a line of `git status` as an example, unless it is gone already.
    fn note(&self, root: &Path, asked: &[&Path], line: &[u8]) -> Option<Loss> {
        let loss = match line {
            [b'?', ..] => Loss::Untracked,
            [b'!', ..] => Loss::Ignored,
            [b'D', ..] | [_, b'D', ..] => return None,
            _ => Loss::Uncommitted,
        };
        let path = Path::new(OsStr::from_bytes(line.get(3..)?));
        // Git names an ignored folder even if only something inside it was asked for.
        let inside = asked.iter().find(|it| loss == Loss::Ignored && it.starts_with(path));
        self.tally.examples.offer(loss, root.join(inside.unwrap_or(&path)));
        Some(loss)
    }

    pub fn count_untracked(&self, pathspecs: &[String], with_ignored: bool) {
        let mut git = self.command(&["ls-files", "-z", "--others"]);
        git.args((!with_ignored).then_some("--exclude-standard")).arg("--").args(pathspecs);
        self.each(git, 0, |name| {
            let path = self.dir.join(OsStr::from_bytes(name));
            let meta = path.symlink_metadata();
            self.tally.examples.offer(Loss::Untracked, path);
            self.tally.counts.untracked.add(1);
            self.tally.counts.untracked_bytes.add(meta.map_or(0, |meta| meta.len()));
        });
    }

    pub fn count_commits(&self, revisions: &[String]) {
        self.count_revisions(revisions, &self.tally.counts.commits);
    }

    pub fn count_unpushed(&self) {
        self.count_revisions(&["--branches", "--not", "--remotes"], &self.tally.counts.unpushed);
    }

    fn count_revisions(&self, revisions: &[impl AsRef<OsStr>], counter: &Counter) {
        let mut git = self.command(&["rev-list"]);
        git.args(revisions).arg("--");
        self.each(git, b'\n', |_| counter.add(1));
    }

    /// `git status`, ready for pathspecs.
    fn status(&self, which: &[&str]) -> Option<Command> {
        let options = ["--porcelain", "-z", "--no-renames", "--ignore-submodules=all"];
        let mut git = self.command(&["status"]);
        git.args(which).args(options).arg("--");
        let deadline = Instant::now() + self.tally.time_left();
        crate::session::world::disable_filters(&mut git, self.dir, deadline).map(|()| git)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut git = crate::session::world::git_command(self.dir);
        git.args(args);
        git
    }

    /// Gives `visit` each record that `git` prints before time is up.
    fn each(&self, mut git: Command, separator: u8, mut visit: impl FnMut(&[u8])) {
        if self.tally.is_late() {
            return;
        }
        git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let Ok(mut child) = git.spawn() else { return };
        if let Some(pipe) = child.stdout.take() {
            for record in BufReader::new(Timed { pipe, tally: self.tally }).split(separator) {
                let Ok(record) = record else {
                    self.tally.mark_partial();
                    // It fails only if git has ended already.
                    let _ = child.kill();
                    break;
                };
                visit(&record);
            }
        }
        // Only its output counts. This reaps it.
        let _ = child.wait();
    }
}

/// A pipe whose reads fail when time is up.
struct Timed<'a> {
    pipe: ChildStdout,
    tally: &'a Tally,
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let wait = PollTimeout::try_from(self.tally.time_left()).unwrap_or(PollTimeout::MAX);
        let ready = poll(&mut [PollFd::new(self.pipe.as_fd(), PollFlags::POLLIN)], wait)?;
        if ready == 0 || self.tally.is_late() {
            return Err(ErrorKind::TimedOut.into());
        }
        self.pipe.read(buffer)
    }
}
