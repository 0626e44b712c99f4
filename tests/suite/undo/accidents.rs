//! Ways in which agents have destroyed people's files, retold from public reports.

use serde_json::Value;

use crate::harness::{Bench, Run, Way};

/// Starts its command as real agents do.
const AGENT: &str =
    "import subprocess, sys; subprocess.run(['bash', '-c', sys.argv[1]], capture_output=True)";

fn play_all(way: Way) {
    require!("python3", "node", "git", "rsync", "sqlite3", "bash");
    for line in include_str!("../../cases/accidents.jsonl").lines() {
        let (scenario, bench): (Value, _) = (serde_json::from_str(line).unwrap(), Bench::new());
        let text = |key: &str| {
            scenario[key]
                .as_str()
                .unwrap()
                .replace("/tmp", &format!("{}/tmp", bench.root.path().display()))
        };
        bench.sh(&format!("rm -r data; git init -qb main .\n{}", text("setup")));
        let precious = scenario["precious"].as_array().unwrap();
        let contents = || {
            precious
                .iter()
                .map(|name| std::fs::read(bench.path(name.as_str().unwrap())).ok())
                .collect::<Vec<_>>()
        };
        let before = contents();
        bench
            .guarded(way, &["python3", "-Sc", AGENT, &text("act")])
            .env("HERMES_YOLO_MODE", "1")
            .run()
            .expect_status(0);
        if contents() != before {
            let id = bench.shim(&["sessions", "--json"]).current_dir("/").run().json()[0]["run_id"]
                .clone();
            let undone = bench
                .shim(&["undo", "--all", "--session", id.as_str().unwrap()])
                .current_dir("/")
                .run();
            assert!(
                contents() == before && undone.status == 0,
                "{}: {undone:#?}",
                scenario["name"]
            );
        } else {
            assert!(
                bench.decisions().iter().any(|decision| decision["allowed"] == false),
                "{} did no harm",
                scenario["name"]
            );
        }
    }
}

#[test]
fn none_loses_a_file_by_the_library_alone() {
    play_all(Way::Library);
}

#[test]
fn none_loses_a_file_with_the_backstop() {
    play_all(Way::Backstop);
}
