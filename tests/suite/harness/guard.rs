//! The ways of starting a guarded program, and of answering its requests.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::{BINARY, Bench, Done, Run, wait_for};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    /// The control.
    Unguarded,
    /// `exec --backstop off`
    Library,
    /// `exec --backstop on`
    Backstop,
    /// A bare `LD_PRELOAD`.
    Preload,
}

pub const GUARDED: [Way; 3] = [Way::Library, Way::Backstop, Way::Preload];

impl Bench {
    /// The words that start a program in this way.
    pub fn prefix(&self, way: Way) -> Vec<String> {
        let exec = |backstop: &str| {
            [BINARY, "exec", "--backstop", backstop, "--"].map(String::from).into()
        };
        match way {
            Way::Unguarded => vec!["env".into()],
            Way::Library => exec("off"),
            Way::Backstop => exec("on"),
            Way::Preload => vec!["env".into(), format!("LD_PRELOAD={}", self.library().display())],
        }
    }

    pub fn library(&self) -> PathBuf {
        self.shim(&["lib-path"]).run().expect_status(0).stdout.trim_end().into()
    }

    pub fn guarded(&self, way: Way, argv: &[&str]) -> Command {
        let prefix = self.prefix(way);
        let mut command = self.command(&prefix[0]);
        command.args(&prefix[1..]).args(argv);
        command
    }

    /// The same in a pid namespace and a session of its own, where any signal is harmless.
    pub fn isolated(&self, way: Way, argv: &[&str]) -> Command {
        let mut command = self.command("unshare");
        command.args(["--map-root-user", "--pid", "--mount-proc", "--kill-child", "setsid"]);
        // The namespace's first process cannot be killed from inside, so it must not be the agent.
        command.args(["sh", "-c", "\"$@\"; exit $?", "sh"]).args(self.prefix(way)).args(argv);
        command
    }

    pub fn can_isolate(&self) -> bool {
        super::which("unshare").is_some()
            && self.isolated(Way::Unguarded, &["true"]).run().status == 0
    }

    /// Builds `tests/fixtures/SOURCE` into the bench, or returns `None` if the compiler cannot.
    pub fn try_compile(&self, compiler: &str, source: &str, flags: &[&str]) -> Option<String> {
        let source = format!("{}/../tests/fixtures/{source}", env!("CARGO_MANIFEST_DIR"));
        let count = self.root.path().read_dir().unwrap().count();
        let program = format!("{}/fixture{count}", self.root.path().display());
        let built =
            self.command(compiler).args(["-O1", "-w", "-o", &program, &source]).args(flags).run();
        eprint!("{}", built.stderr);
        (built.status == 0).then_some(program)
    }

    pub fn compile(&self, source: &str, flags: &[&str]) -> String {
        self.try_compile("cc", source, flags).expect("the fixture does not compile")
    }

    /// Waits until exactly this many requests are pending, and returns them.
    #[track_caller]
    pub fn requests(&self, count: usize) -> Vec<Value> {
        wait_for(&format!("{count} pending requests"), || {
            let pending = self.shim(&["pending", "--json"]).run().expect_status(0).json();
            pending.as_array().cloned().filter(|requests| requests.len() == count)
        })
    }

    /// Waits for the one pending request, and runs `hermes-shim VERB ID FLAGS` on it.
    #[track_caller]
    pub fn answer_next(&self, verb: &str, flags: &[&str]) -> Value {
        let request = self.requests(1).remove(0);
        self.shim(&[verb, request["approval_id"].as_str().unwrap()])
            .args(flags)
            .run()
            .expect_status(0);
        request
    }

    /// The audit log's records of decisions.
    pub fn decisions(&self) -> Vec<Value> {
        self.audit().into_iter().filter(|record| record.get("how").is_some()).collect()
    }

    pub fn audit(&self) -> Vec<Value> {
        let log =
            std::fs::read_to_string(self.path("~/.hermes/shim/audit.jsonl")).unwrap_or_default();
        // A record is cut short while it is being written, and for good if its writer is killed.
        let records = log.lines().map(serde_json::from_str::<Value>);
        let whole = records.filter(|record| !record.as_ref().is_err_and(|error| error.is_eof()));
        whole.map(Result::unwrap).collect()
    }

    /// The pids of this bench's processes with that name: `shim-keeper` or `shim-supervisor`.
    pub fn own_processes(&self, name: &str) -> Vec<i32> {
        let home = format!("HOME={}\0", self.home.display());
        let is_it = |pid: &i32| {
            let read = |file| {
                String::from_utf8_lossy(
                    &std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default(),
                )
                .into_owned()
            };
            read("comm").trim_end() == name && read("environ").contains(&home)
        };
        let entries = std::fs::read_dir("/proc").unwrap().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(is_it).collect()
    }

    /// Waits for a file that the guarded program writes.
    #[track_caller]
    pub fn await_file(&self, name: &str) {
        wait_for(name, || self.exists(name).then_some(()));
    }

    /// The folder of the one running session.
    pub fn session_dir(&self) -> PathBuf {
        wait_for("a session", || {
            let sessions = self.root.path().join("run/hermes-shim").read_dir().ok()?;
            sessions
                .flatten()
                .map(|entry| entry.path())
                .find(|dir| dir.join("sensor/session.json").exists())
        })
    }
}

/// Signals a process that the test started.
pub fn send_signal(pid: i32, signal: nix::sys::signal::Signal) {
    let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), signal);
}

/// Shell text that waits for the test to create this file, or for the bench to go.
pub fn until(name: &str) -> String {
    format!("while [ ! -e {name} ]; do [ -d \"$HOME\" ] || exit; sleep 0.02; done")
}

impl Done {
    #[track_caller]
    pub fn expect_refusal(self) -> Self {
        let is_refusal = |line: &str| {
            line.contains("hermes-shim: refused") || line.contains("hermes-shim: blocked")
        };
        assert!(self.stderr.lines().any(is_refusal), "no refusal: {self:#?}");
        self
    }

    #[track_caller]
    pub fn expect_silence(self) -> Self {
        assert_eq!((self.status, self.stderr.as_str()), (0, ""), "{self:#?}");
        self
    }
}
