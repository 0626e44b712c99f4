//! A scratch home and project for each test, and ways to run things in them.

mod guard;
pub mod postgres;
mod process;
pub mod signals;
mod snapshot;
mod tmux;
mod user;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use guard::{GUARDED, Way, send_signal, until};
pub use process::{Background, Done, Run};
pub use snapshot::snapshot;
pub use tmux::Tmux;
pub use user::{BY_DEFAULT, User};

pub const BINARY: &str = env!("CARGO_BIN_EXE_hermes-shim");
/// Only a bound for hangs: no test measures time.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Leaves the test unless all these programs are installed.
macro_rules! require {
    ($($program:expr),+) => {
        $(if $crate::harness::which($program).is_none() {
            return $crate::harness::skip(&format!("{} is not installed", $program));
        })+
    };
}

/// Names the running test as skipped. In CI that is a failure.
pub fn skip(reason: &str) {
    use std::io::Write;
    let line = format!("SKIPPED {}: {reason}\n", std::thread::current().name().unwrap_or("?"));
    assert!(std::env::var_os("CI").is_none(), "{line}");
    // Not `eprint!`, which the test runner would swallow.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

pub fn which(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&search_path()).map(|dir| dir.join(program)).find(|path| path.is_file())
}

/// The binary under test, then system folders: version managers' wrappers need the real home.
fn search_path() -> String {
    let own = Path::new(BINARY).parent().unwrap().display();
    format!("{own}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:{}", std::env::var("PATH").unwrap())
}

/// Polls until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    let is_emulated = std::env::var_os("EMULATED").is_some();
    let is_under_load = env!("CARGO_CRATE_NAME") == "stress";
    let patience = if is_emulated || is_under_load { 10 * PATIENCE } else { PATIENCE };
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < patience, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(if is_emulated { 200 } else { 10 }));
    }
}

/// A scratch home with a project in it. The project holds `data/precious`.
pub struct Bench {
    pub root: tempfile::TempDir,
    pub home: PathBuf,
    pub project: PathBuf,
}

impl Bench {
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("hs").tempdir_in("/tmp").unwrap();
        let home = root.path().join("home");
        let bench = Self { project: home.join("project"), home, root };
        bench.write("data/precious", "a day's work\n");
        for dir in ["run", "tmp"] {
            fs::create_dir(bench.root.path().join(dir)).unwrap();
        }
        bench
    }

    /// A path in the project, or in the home if it starts with `~/`.
    pub fn path(&self, name: &str) -> PathBuf {
        name.strip_prefix("~/").map_or_else(|| self.project.join(name), |rest| self.home.join(rest))
    }

    pub fn exists(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes an executable file.
    pub fn script(&self, name: &str, content: &str) -> PathBuf {
        // Copied by another process: a descriptor open for writing here could leak into another
        // test's fork, and running the file would then fail with ETXTBSY.
        let draft = self.write(&format!("{name}.draft"), content);
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
        self.command("cp").arg(&draft).arg(self.path(name)).run().expect_status(0);
        fs::remove_file(draft).unwrap();
        self.path(name)
    }

    /// An unguarded program, in the project, with an environment that points only at the bench.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        signals::reset_for_children();
        let mut command = Command::new(program);
        command.current_dir(&self.project).stdin(Stdio::null()).env_clear();
        command.env("PATH", search_path()).env("HOME", &self.home).env("LANG", "C.UTF-8");
        command.env("XDG_RUNTIME_DIR", self.root.path().join("run"));
        command.env("TMPDIR", self.root.path().join("tmp"));
        command.env("HERMES_MANAGED_DIR", self.root.path().join("managed"));
        // Shared, so that the library and the holder are unpacked once.
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test");
            command.env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
        }
        command
    }

    /// `hermes-shim ARGS`
    pub fn shim(&self, args: &[&str]) -> Command {
        let mut command = self.command(BINARY);
        command.args(args);
        command
    }

    /// Runs unguarded shell text that must succeed.
    #[track_caller]
    pub fn sh(&self, text: &str) -> Done {
        self.command("sh").args(["-ec", text]).run().expect_status(0)
    }
}
