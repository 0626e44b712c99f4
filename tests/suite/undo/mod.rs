//! Saving files and taking changes back, through real programs.

mod accidents;
mod classes;
mod commands;
mod conflicts;
mod disks;
mod guarding;
mod history;
mod kills;
mod outsiders;
mod property;
mod questions;
mod races;
mod repositories;
mod sandboxes;
mod saving;
mod steps;
mod store;
mod transparency;
mod units;

use serde_json::Value;

use crate::harness::{Bench, Done, Run, Way};

impl Bench {
    /// An agent that gives each text to a shell of its own, under YOLO.
    fn agent(&self, way: Way, commands: &[impl AsRef<str>]) -> std::process::Command {
        let mut agent = self
            .guarded(way, &["sh", "-c", "for command; do sh -c \"$command\"; done; true", "agent"]);
        agent.args(commands.iter().map(AsRef::as_ref)).env("HERMES_YOLO_MODE", "1");
        agent
    }

    #[track_caller]
    fn act(&self, way: Way, commands: &[impl AsRef<str>]) -> Done {
        self.agent(way, commands).run().expect_status(0)
    }

    #[track_caller]
    fn steps(&self) -> Vec<Value> {
        self.shim(&["changes", "--json"]).run().expect_status(0).json()["steps"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// Each step's changes, as `kind path`, with the path from the project.
    #[track_caller]
    fn changes(&self) -> Vec<Vec<String>> {
        let line = |change: &Value| {
            let path = change["path"]
                .as_str()
                .unwrap()
                .replace(&format!("{}/", self.project.display()), "");
            let unsaved = if change["saved"] == true { "" } else { " (not saved)" };
            format!(
                "{} {}{unsaved}",
                change["kind"].as_str().unwrap(),
                path.replace(self.home.to_str().unwrap(), "~")
            )
        };
        self.steps()
            .iter()
            .map(|step| step["changes"].as_array().unwrap().iter().map(line).collect())
            .collect()
    }

    fn undo(&self, args: &[&str]) -> Done {
        self.shim(&["undo"]).args(args).run()
    }

    fn index(&self) -> rusqlite::Connection {
        self.shim(&["sessions"]).run().expect_status(0);
        rusqlite::Connection::open(self.path("~/.hermes/shim/undo/v2/index.db")).unwrap()
    }

    /// How many old versions the store has the bytes of.
    fn copies(&self) -> i64 {
        let sql = "SELECT count(*) FROM contents WHERE lost IS NULL
                   AND id NOT IN (SELECT content FROM uses GROUP BY content HAVING NOT max(is_needed_by_undo))";
        self.index().query_row(sql, [], |row| row.get(0)).unwrap()
    }

    /// Whether any chunk of the store holds this text.
    fn stores(&self, text: &str) -> bool {
        let index = self.index();
        let mut chunks = index.prepare("SELECT bytes FROM chunks").unwrap();
        let chunks = chunks.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap();
        let mut unpacked = chunks.map(|chunk| zstd::decode_all(&chunk.unwrap()[..]).unwrap());
        let on_disk =
            self.command("grep").args(["-rq", text]).arg(self.path("~/.hermes/shim/undo")).run();
        on_disk.status == 0 || unpacked.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }

    fn keep_store_in(&self, folder: &std::path::Path) {
        std::os::unix::fs::symlink(folder, self.path("~/.hermes")).unwrap();
    }

    fn configure(&self, undo: &str) {
        self.write("~/.hermes/shim.yaml", format!("undo: {{{undo}}}\n"));
    }
}
