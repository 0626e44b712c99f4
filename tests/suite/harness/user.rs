//! A user who is not root, has no `no_new_privs`, and has real sudo. See `tests/fixtures/as_user.sh`.

use std::process::Command;

use super::{BINARY, Bench, Done, Run, Way, skip, which};

/// The ways in which people start a session without choosing a backstop.
pub const BY_DEFAULT: [Way; 2] = [Way::Backstop, Way::Preload];

pub struct User {
    pub bench: Bench,
}

impl User {
    /// `None`, with the test named as skipped, where such a user cannot be made.
    pub fn new() -> Option<Self> {
        let bench = Bench::new();
        let missing =
            ["sudo", "unshare", "setpriv", "setcap"].into_iter().find(|it| which(it).is_none());
        if let Some(program) = missing {
            skip(&format!("{program} is not installed"));
            return None;
        }
        if nix::sys::prctl::get_no_new_privs() == Ok(true)
            || bench.command("unshare").args(["--mount", "--net", "true"]).run().status != 0
        {
            skip("only root, with its privileges, can make a user with sudo");
            return None;
        }
        // Root unpacks the library, once for all tests.
        bench.library();
        bench.sh("cd ../..; mkdir system; chmod 755 .");
        Some(Self { bench })
    }

    /// The words that run a command as the user, who gets all that is in the bench's home by now.
    pub fn prefix(&self) -> Vec<String> {
        // A preloaded session may be still ending, and its files, which are the user's, come and go.
        self.bench.sh("cd ../..; chown -hR 4242:4242 home run tmp || true");
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/as_user.sh");
        let root = self.bench.root.path().to_str().unwrap();
        ["unshare", "--mount", "--net", "sh", script, root, BINARY, env!("CARGO_TARGET_TMPDIR")]
            .map(String::from)
            .into()
    }

    pub fn command(&self, argv: &[&str]) -> Command {
        let prefix = self.prefix();
        let mut command = self.bench.command(&prefix[0]);
        command.args(&prefix[1..]).args(argv);
        command
    }

    /// Shell text that starts a program in this way. [`Way::Backstop`] is `exec` with no flag.
    pub fn starter(&self, way: Way) -> String {
        let library =
            self.bench.root.path().join("system/cache/hermes-shim/current/libhermes_shim.so");
        match way {
            Way::Unguarded => "env".into(),
            Way::Library => "hermes-shim exec --backstop off --".into(),
            Way::Backstop => "hermes-shim exec --".into(),
            Way::Preload => format!("env LD_PRELOAD={}", library.display()),
        }
    }

    /// The script `job`, with this text, as an agent.
    pub fn job(&self, way: Way, text: &str) -> Command {
        self.bench.write("job", text);
        self.command(&["sh", "-c", &format!("exec {} sh job", self.starter(way))])
    }

    /// Runs unguarded shell text.
    #[track_caller]
    pub fn sh(&self, text: &str) -> Done {
        self.command(&["sh", "-ec", text]).run()
    }
}
