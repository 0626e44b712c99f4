//! Running a command with a bound on its time, and checking what it did.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};

use super::wait_for;

pub trait Run {
    /// Starts the command in a process group of its own, with its output captured.
    fn start(&mut self) -> Background;

    /// Gives the command this standard input.
    fn input(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self;

    #[track_caller]
    fn run(&mut self) -> Done {
        self.start().finish()
    }
}

impl Run for Command {
    fn start(&mut self) -> Background {
        let stdout = tempfile::tempfile().unwrap();
        let stderr = tempfile::tempfile().unwrap();
        self.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        Background { child: self.process_group(0).spawn().unwrap(), stdout, stderr }
    }

    fn input(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes.as_ref()).unwrap();
        file.rewind().unwrap();
        self.stdin(file)
    }
}

/// A running command, killed when dropped.
pub struct Background {
    pub child: Child,
    stdout: File,
    stderr: File,
}

impl Background {
    pub fn stdout(&self) -> String {
        contents(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        contents(&self.stderr)
    }

    #[track_caller]
    pub fn finish(mut self) -> Done {
        let exit = wait_for("a command to end", || self.child.try_wait().unwrap());
        let status = exit.code().unwrap_or_else(|| -exit.signal().unwrap());
        Done { status, stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("stdout: {}\nstderr: {}", self.stdout(), self.stderr());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn contents(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[derive(Debug, PartialEq)]
pub struct Done {
    /// The exit status, or minus the signal that ended it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Done {
    #[track_caller]
    pub fn expect_status(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn expect_stdout(self, part: &str) -> Self {
        assert!(self.stdout.contains(part), "no {part:?} in stdout: {self:#?}");
        self
    }

    #[track_caller]
    pub fn expect_stderr(self, part: &str) -> Self {
        assert!(self.stderr.contains(part), "no {part:?} in stderr: {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}
