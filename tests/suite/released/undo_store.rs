//! The undo store of format 1, with the workspace before and after its two sessions. The later
//! session's only step had been undone.

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::harness::{Bench, Run, snapshot};

const RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/released/ffdf0da");

/// The samples, with their `/home/user` moved to the bench's home.
fn upgraded() -> Bench {
    let bench = Bench::new();
    bench.sh(&format!(
        "rm -r data; mkdir -p ~/.hermes ~/before ~/after
        unpack() {{ tar xzf {RELEASE}/$1.tar.gz --no-same-owner -C $2; }}
        unpack hermes-home ~/.hermes; unpack before ~/before; unpack after ~/after; unpack after ."
    ));
    let home = bench.home.to_str().unwrap();
    for name in bench.sh("find ~/.hermes -name session.json -o -name 'journal.*'").stdout.lines() {
        let moved = std::fs::read_to_string(name).unwrap().replace("/home/user", home);
        let summed =
            |line: &str| format!("{:08x} {}\n", xxh3_64(&line.as_bytes()[9..]) as u32, &line[9..]);
        let text =
            if name.ends_with(".json") { moved } else { moved.lines().map(summed).collect() };
        std::fs::write(name, text).unwrap();
    }
    bench
}

#[test]
fn its_sessions_are_listed_as_they_were() {
    require!("tar");
    let listed = upgraded().shim(&["sessions", "--json"]).run().expect_status(0).json();
    let released: Value =
        serde_json::from_str(include_str!("../../released/ffdf0da/sessions.json")).unwrap();
    for (position, session) in released.as_array().unwrap().iter().enumerate() {
        for field in ["run_id", "command", "started", "steps", "changes"] {
            assert_eq!(listed[position][field], session[field]);
        }
    }
}

#[test]
fn it_undoes_and_redoes_whole() {
    require!("tar");
    let bench = upgraded();
    let run = |args: &[&str]| bench.shim(args).run().expect_status(0);
    for _ in 0..2 {
        run(&["undo", "--all", "--session", "e5c7be6f"]);
        assert_eq!(snapshot(&bench.project), snapshot(&bench.path("~/before")));
        run(&["redo", "--session", "e5c7be6f"]);
        assert_eq!(snapshot(&bench.project), snapshot(&bench.path("~/after")));
    }
    run(&["redo", "--session", "6142e5b0"]);
    assert_eq!(bench.read("keep.txt"), "wrong\n");
    for _ in 0..6 {
        run(&["undo"]);
    }
    assert_eq!(snapshot(&bench.project), snapshot(&bench.path("~/before")));
}

#[test]
fn a_session_that_the_old_release_still_writes_is_converted_only_later() {
    require!("tar");
    let bench = upgraded();
    let lock =
        std::fs::File::open(bench.path("~/.hermes/shim/undo/e5c7be6f/writing.lock")).unwrap();
    lock.lock().unwrap();
    bench.shim(&["sessions"]).run().expect_stderr("an older release still records it");
    assert!(bench.exists("~/.hermes/shim/undo/e5c7be6f/journal.0"));
    lock.unlock().unwrap();
    bench.shim(&["sessions"]).run().expect_stdout("e5c7be6f");
    assert!(!bench.exists("~/.hermes/shim/undo/e5c7be6f"));
}
