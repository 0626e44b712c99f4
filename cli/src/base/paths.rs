//! Where the guard keeps its files.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::unistd::{User, geteuid};
use serde::{Deserialize, Serialize};

use super::hermes;

/// A socket's path holds 107 bytes, and the session's folder and the socket's name need 32.
const LONGEST_RUNTIME_PATH: usize = 75;

/// What makes a folder the home of our settings.
pub const SETTINGS: [&str; 3] = ["shim.yaml", "shim/rules", "shim/pairing.json"];

/// Fixed when a session starts, so that a child's environment cannot move them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Paths {
    pub home: PathBuf,
    /// `$HERMES_HOME`, by default `~/.hermes`. It holds our own files, whatever Hermes's profile.
    pub hermes_home: PathBuf,
    #[serde(default)]
    pub hermes: hermes::Folders,
    /// Where sessions may keep their sockets, best first.
    pub runtime_candidates: Vec<PathBuf>,
}

impl Paths {
    pub fn from_env() -> Self {
        let home = absolute_var("HOME")
            .or_else(|| Some(User::from_uid(geteuid()).ok()??.dir))
            .unwrap_or_else(|| "/".into());
        let hermes_home = match std::env::var_os("HERMES_HOME").filter(|value| !value.is_empty()) {
            Some(value) => match Path::new(&value).strip_prefix("~") {
                Ok(rest) => home.join(rest),
                Err(_) => std::path::absolute(&value).unwrap_or_else(|_| value.into()),
            },
            None => home.join(".hermes"),
        };
        let hermes = hermes::Folders::find(&hermes_home);
        // Hermes points the variable at its profile, and its hooks and commands inherit that.
        let hermes_home = match hermes::root_above(&hermes_home) {
            Some(root) if holds_settings(root) && !holds_settings(&hermes_home) => root.to_owned(),
            _ => hermes_home,
        };
        let uid = geteuid();
        let runtime = absolute_var("XDG_RUNTIME_DIR").unwrap_or(format!("/run/user/{uid}").into());
        let mut runtime_candidates = vec![
            runtime.join("hermes-shim"),
            format!("/tmp/hermes-shim-{uid}").into(),
            hermes_home.join("shim/run"),
        ];
        // A colon would end the socket's field in the session's ticket.
        runtime_candidates.retain(|path| {
            path.to_str()
                .is_some_and(|path| path.len() <= LONGEST_RUNTIME_PATH && !path.contains(':'))
        });
        Self { home, hermes_home, hermes, runtime_candidates }
    }

    /// Does what `hermes -p NAME` does. Returns whether there is such a profile.
    pub fn choose_hermes_profile(&mut self, name: &str) -> bool {
        let root = hermes::root_above(&self.hermes_home).unwrap_or(&self.hermes_home);
        let default = name.trim().eq_ignore_ascii_case("default").then(|| root.to_owned());
        let Some(folder) = default.or_else(|| hermes::profile_folder(root, name)) else {
            return false;
        };
        self.hermes.profile = Some(folder).filter(|folder| *folder != self.hermes_home);
        true
    }

    /// The folder that Hermes takes its settings from.
    pub fn hermes_profile(&self) -> &Path {
        self.hermes.profile.as_ref().unwrap_or(&self.hermes_home)
    }

    pub fn config_file(&self) -> PathBuf {
        self.hermes_home.join("shim.yaml")
    }

    /// Hermes Agent's own settings, which we read and never write.
    pub fn hermes_config_file(&self) -> PathBuf {
        self.hermes_profile().join("config.yaml")
    }

    /// Holds the audit log, the user's rule packs and pairing data.
    pub fn data_dir(&self) -> PathBuf {
        self.hermes_home.join("shim")
    }

    /// The runtime folders that exist and are this user's alone.
    pub fn runtime_dirs(&self) -> impl Iterator<Item = &Path> {
        self.runtime_candidates.iter().map(PathBuf::as_path).filter(|path| is_private(path))
    }

    /// The runtime folders that somebody else made first, or that others can enter.
    pub fn shunned_runtime_dirs(&self) -> impl Iterator<Item = &Path> {
        let before_ours = self.runtime_candidates.iter().take_while(|path| !is_private(path));
        before_ours.map(PathBuf::as_path).filter(|path| path.symlink_metadata().is_ok())
    }

    /// The best runtime folder that is this user's alone, made if need be.
    pub fn make_runtime_dir(&self) -> io::Result<&Path> {
        let usable = |path: &&PathBuf| {
            // It may exist already. What is there is checked below.
            let _ = if path.starts_with(&self.hermes_home) {
                create_private_dir(path)
            } else {
                DirBuilder::new().mode(0o700).create(path)
            };
            is_private(path) && nix::unistd::access(*path, nix::unistd::AccessFlags::W_OK).is_ok()
        };
        self.runtime_candidates.iter().find(usable).map(PathBuf::as_path).ok_or_else(|| {
            io::Error::other(
                "found no private folder for the session's sockets; \
                 set XDG_RUNTIME_DIR to a writable folder of your own",
            )
        })
    }
}

/// Makes `path` and its missing parents, readable by this user alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// The value of an environment variable, if it is an absolute path.
pub fn absolute_var(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

fn holds_settings(folder: &Path) -> bool {
    SETTINGS.iter().any(|name| folder.join(name).exists())
}

fn is_private(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|meta| {
        meta.is_dir() && meta.uid() == geteuid().as_raw() && meta.mode() & 0o077 == 0
    })
}

/// Finds a program as `execvp` would.
pub fn find_program(name: &std::ffi::OsStr) -> io::Result<PathBuf> {
    let runnable = |path: PathBuf| {
        let is_file = fs::metadata(&path)?.is_file();
        nix::unistd::access(&path, nix::unistd::AccessFlags::X_OK)?;
        if is_file { Ok(path) } else { Err(io::Error::from_raw_os_error(libc::EACCES)) }
    };
    if name.is_empty() || name.as_encoded_bytes().contains(&b'/') {
        return runnable(name.into());
    }
    let mut failure = io::Error::new(io::ErrorKind::NotFound, "command not found");
    for dir in std::env::split_paths(&std::env::var_os("PATH").unwrap_or("/bin:/usr/bin".into())) {
        match runnable(dir.join(name)) {
            Ok(path) => return Ok(path),
            Err(error) if dir.join(name).is_file() => failure = error,
            Err(_) => {}
        }
    }
    Err(failure)
}
