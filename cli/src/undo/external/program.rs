//! Running git and PostgreSQL's programs, for a limited time.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::protocol::redact;

const LONGEST_COMPLAINT: usize = 300;

/// Why something outside cannot be read or put back, and what would help.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Trouble {
    #[error("{0} took too long")]
    Slow(String),
    /// Somebody has changed it, and so it is left alone.
    #[error("it has changed since")]
    Changed,
    #[error("{0}")]
    Failed(String),
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// A program in a process group of its own, which ends when this is dropped.
pub struct Running {
    name: String,
    pub child: Child,
    errors: File,
}

impl Running {
    pub fn start(command: &mut Command) -> Result<Self, Trouble> {
        let path = std::path::Path::new(command.get_program());
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let errors = memory_file()?;
        command.env_remove("LD_PRELOAD").env_remove("HERMES_SHIM_SESSION");
        let child = command.stderr(errors.try_clone()?).process_group(0).spawn();
        let child =
            child.map_err(|error| Trouble::Failed(format!("{name} cannot be run: {error}")))?;
        Ok(Self { name, child, errors })
    }

    pub fn wait(&mut self, deadline: Instant) -> Result<ExitStatus, Trouble> {
        let began = Instant::now();
        loop {
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            if Instant::now() > deadline {
                return Err(Trouble::Slow(self.name.clone()));
            }
            let pause = began.elapsed() / 20;
            std::thread::sleep(pause.clamp(Duration::from_micros(300), Duration::from_millis(20)));
        }
    }

    pub fn succeed(&mut self, deadline: Instant) -> Result<(), Trouble> {
        if self.wait(deadline)?.success() { Ok(()) } else { Err(self.complaint()) }
    }

    /// What it has said of its failure.
    pub fn complaint(&mut self) -> Trouble {
        let said = text_of(&mut self.errors).unwrap_or_else(|error| error.to_string());
        let is_cause = |line: &&str| {
            ["error:", "fatal:", "rejected"].iter().any(|word| line.to_lowercase().contains(word))
        };
        let line =
            said.lines().find(is_cause).or(said.lines().next()).unwrap_or("it failed").trim();
        let line: String = redact::command(line).chars().take(LONGEST_COMPLAINT).collect();
        Trouble::Failed(match line.starts_with(&self.name) {
            true => line,
            false => format!("{}: {line}", self.name),
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            // Neither can fail for a child that has not been waited for.
            let _ = killpg(Pid::from_raw(self.child.id() as i32), Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

/// What a program prints, and what it has said if it fails.
pub fn attempt(
    command: &mut Command,
    input: &str,
    deadline: Instant,
) -> Result<(String, Option<Trouble>), Trouble> {
    let mut printed = memory_file()?;
    let mut running = Running::start(command.stdin(input_of(input)?).stdout(printed.try_clone()?))?;
    let failure = (!running.wait(deadline)?.success()).then(|| running.complaint());
    Ok((text_of(&mut printed)?, failure))
}

/// What a program prints, if it succeeds.
pub fn output(command: &mut Command, input: &str, deadline: Instant) -> Result<String, Trouble> {
    let (printed, failure) = attempt(command, input, deadline)?;
    failure.map_or(Ok(printed), Err)
}

pub fn input_of(text: &str) -> io::Result<Stdio> {
    let mut file = memory_file()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file.into())
}

/// Unlike a pipe, it never fills, so nobody has to read while the program runs.
pub fn memory_file() -> io::Result<File> {
    Ok(memfd_create("output", MemfdFlags::CLOEXEC)?.into())
}

fn text_of(file: &mut File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
