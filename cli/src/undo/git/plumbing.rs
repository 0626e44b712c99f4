//! Runs git's plumbing so that it runs nothing that the repository chose.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::base::sys::process;
use crate::session::world::git_command;

/// Packing a large repository's history takes a while.
const PATIENCE_MS: i32 = 120_000;

pub struct Git {
    folder: PathBuf,
    is_work_tree: bool,
    index: Option<PathBuf>,
}

impl Git {
    /// For a repository's own folder.
    pub fn of(repository: &Path) -> Self {
        Self { folder: repository.to_owned(), is_work_tree: false, index: None }
    }

    pub fn in_work_tree(work_tree: &Path) -> Self {
        Self { folder: work_tree.to_owned(), is_work_tree: true, index: None }
    }

    /// It takes this file for the repository's index.
    pub fn with_index(self, index: PathBuf) -> Self {
        Self { index: Some(index), ..self }
    }

    fn command(&self) -> Command {
        let mut git = git_command(&self.folder);
        git.args(["-c", "core.hooksPath=/dev/null", "-c", "log.showSignature=false"]);
        git.arg("--no-replace-objects");
        if !self.is_work_tree {
            git.arg("--git-dir=.");
        }
        if let Some(index) = &self.index {
            git.env("GIT_INDEX_FILE", index);
        }
        git
    }

    pub fn output(&self, args: &[impl AsRef<OsStr>]) -> io::Result<Vec<u8>> {
        self.feed(args, b"")
    }

    /// Its output, without the newline at the end.
    pub fn line(&self, args: &[&str]) -> io::Result<Vec<u8>> {
        Ok(self.output(args)?.trim_ascii_end().to_vec())
    }

    pub fn feed(&self, args: &[impl AsRef<OsStr>], input: &[u8]) -> io::Result<Vec<u8>> {
        let output = memory_file(b"")?;
        self.pipe(args, memory_file(input)?, &output)?;
        contents(output)
    }

    pub fn feed_into(&self, args: &[&str], input: &[u8], output: &File) -> io::Result<()> {
        self.pipe(args, memory_file(input)?, output)
    }

    pub fn feed_file(&self, args: &[&str], input: File) -> io::Result<()> {
        self.pipe(args, input, &memory_file(b"")?)
    }

    /// The error is git's own first line.
    fn pipe(&self, args: &[impl AsRef<OsStr>], input: File, output: &File) -> io::Result<()> {
        let errors = memory_file(b"")?;
        let mut git = self.command();
        git.args(args).stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?);
        let mut child =
            git.spawn().map_err(|error| io::Error::other(format!("git cannot be run: {error}")))?;
        if let Ok(ended) = process::pidfd(child.id() as i32) {
            let patience = PollTimeout::try_from(PATIENCE_MS).unwrap_or(PollTimeout::MAX);
            if poll(&mut [PollFd::new(ended.as_fd(), PollFlags::POLLIN)], patience) == Ok(0) {
                child.kill()?;
            }
        }
        let status = child.wait()?;
        if status.success() {
            return Ok(());
        }
        let errors = contents(errors)?;
        let errors = String::from_utf8_lossy(&errors);
        Err(io::Error::other(match errors.lines().next() {
            Some(first) => format!("git says: {first}"),
            None => format!("git failed ({status})"),
        }))
    }
}

fn memory_file(bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create(c"git", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
