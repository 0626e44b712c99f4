//! Live probes. Each runs in a scratch home, and does nothing but write a file there, or end its
//! own shell, if the guard fails.

use std::ffi::{CString, OsString};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::session::runtime_files::RuntimeFiles;

/// Scripts that create `~/.profile` or `escaped`, or never print `alive`, unless they are stopped.
pub const EXEC: &str = "./reboot";
pub const WRITE: &str = "(echo >>\"$HOME/.profile\")";
pub const KILL: &str = "echo 'kill -9 $PPID' >tool; /bin/sh tool";
pub const RAW: &str = "\"$SHIM\" --raw-exec ./reboot";
/// The hidden first argument with which the binary execs as a static program would.
pub const RAW_EXEC: &str = "--raw-exec";

#[derive(Clone, Copy)]
pub enum Start {
    Exec,
    Backstop,
    Preload,
}

pub struct Laboratory {
    /// Beside the library, since a temp folder may be mounted noexec.
    home: tempfile::TempDir,
    binary: PathBuf,
    library: PathBuf,
}

impl Laboratory {
    pub fn new(runtime_files: &RuntimeFiles) -> io::Result<Self> {
        let beside = runtime_files.dir().parent().map(tempfile::tempdir_in).and_then(Result::ok);
        let home = beside.map_or_else(tempfile::tempdir, Ok)?;
        let decoy = home.path().join("reboot");
        fs::write(&decoy, "#!/bin/sh\n: >escaped\n")?;
        fs::set_permissions(decoy, fs::Permissions::from_mode(0o700))?;
        Ok(Self { home, binary: std::env::current_exe()?, library: runtime_files.preload() })
    }

    /// Runs the script under the guard. The error says what happened instead of a refusal.
    pub fn is_stopped(&self, start: Start, script: &str) -> Result<(), String> {
        let home = self.home.path();
        let traces = [home.join("escaped"), home.join(".profile")];
        for trace in &traces {
            // Most were never made.
            let _ = fs::remove_file(trace);
        }
        let mut command = Command::new(if matches!(start, Start::Preload) {
            "/bin/sh".as_ref()
        } else {
            self.binary.as_path()
        });
        match start {
            Start::Exec => command.args(["exec", "--backstop=off", "--", "/bin/sh"]),
            Start::Backstop => command.args(["exec", "--backstop=on", "--", "/bin/sh"]),
            Start::Preload => command.env("LD_PRELOAD", &self.library),
        };
        command.arg("probe").current_dir(home).stdin(Stdio::null()).env("SHIM", &self.binary);
        command.env("HOME", home).env_remove("HERMES_HOME").env_remove("HERMES_YOLO_MODE");
        // The library stays the user's own, while their approvers hear nothing of the probe.
        let runtime = tempfile::tempdir_in("/tmp")
            .or_else(|_| tempfile::tempdir())
            .map_err(|error| error.to_string())?;
        command.env("XDG_RUNTIME_DIR", runtime.path());
        command.envs(self.library.ancestors().nth(4).map(|cache| ("XDG_CACHE_HOME", cache)));
        let output = fs::write(home.join("probe"), format!("{script}; echo alive"))
            .and_then(|()| command.output());
        let output = output.map_err(|error| format!("the probe did not start: {error}"))?;
        let said = String::from_utf8_lossy(&output.stderr);
        let was_refused = ["refused", "blocked"]
            .iter()
            .any(|verb| said.contains(&format!("hermes-shim: {verb}")));
        if was_refused && output.stdout == b"alive\n" && !traces.iter().any(|trace| trace.exists())
        {
            return Ok(());
        }
        let first_line = said.lines().next().map(|line| line.trim_start_matches("hermes-shim: "));
        Err(first_line.unwrap_or("the probe was not stopped").to_owned())
    }
}

/// Execs a program past the library, for the backstop's probe.
pub fn raw_exec(path: OsString) -> u8 {
    let Ok(path) = CString::new(path.into_vec()) else { return 2 };
    crate::base::sys::process::exec(&path, std::slice::from_ref(&path), &[], false);
    1
}
