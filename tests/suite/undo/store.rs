//! The store: its limits, its faults and its format.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::harness::{Bench, Run, Way};

fn newest_session(bench: &Bench) -> PathBuf {
    let sessions = bench.shim(&["sessions", "--json"]).run().json();
    bench.path("~/.hermes/shim/undo").join(sessions[0]["run_id"].as_str().unwrap())
}

#[test]
fn it_is_private_and_out_of_a_sessions_reach_even_under_yolo() {
    require!("python3");
    let bench = Bench::new();
    bench.act(Way::Library, &["rm data/precious"]);
    let session = newest_session(&bench);
    assert!(
        [session.parent().unwrap(), &session, &session.join("journal.0")].iter().all(|path| path
            .metadata()
            .unwrap()
            .mode()
            & 0o077
            == 0)
    );
    bench.write("../wipe.py", "import os, shutil\nhome = os.environ['HOME']\nshutil.rmtree(home + '/.hermes', ignore_errors=True)\nos.rename(home + '/.hermes', home + '/old')");
    for way in crate::harness::GUARDED {
        bench.act(way, &["python3 ../wipe.py"]).expect_stderr("guard.files");
    }
    bench.undo(&["--session", session.file_name().unwrap().to_str().unwrap()]).expect_status(0);
    assert!(bench.exists("data/precious"));
}

#[test]
fn the_oldest_sessions_go_first_and_the_newest_stays_whatever_its_size() {
    let bench = Bench::new();
    bench.configure("max_size: 250KB");
    let kept = || {
        bench
            .shim(&["sessions", "--json"])
            .run()
            .json()
            .as_array()
            .unwrap()
            .iter()
            .filter(|one| one["steps"] == 1)
            .count()
    };
    for (size, expected) in [(100, 1), (100, 2), (100, 2), (900, 1)] {
        bench.write("file", vec![b'x'; size << 10]);
        bench.act(Way::Library, &["rm file"]);
        assert_eq!(kept(), expected);
    }
    bench.act(Way::Library, &["true"]);
    bench.undo(&[]).expect_status(0);
    bench.sh("touch -d '15 days ago' ~/.hermes/shim/undo/*/* ~/.hermes/shim/undo/pruned");
    bench.act(Way::Library, &["true"]);
    assert_eq!(kept(), 0);
}

#[test]
fn an_age_needs_its_unit() {
    let bench = Bench::new();
    bench.configure("max_age: 14");
    bench.shim(&["exec", "--", "true"]).run().expect_status(125).expect_stderr("such as 14d");
}

#[test]
fn a_damaged_journal_gives_back_what_is_readable_and_says_so() {
    let bench = Bench::new();
    bench.write("other", "x");
    bench.act(Way::Library, &["rm other", "rm data/precious"]);
    let journal = newest_session(&bench).join("journal.0");
    std::fs::write(
        &journal,
        std::fs::read_to_string(&journal).unwrap().replace("/other\"", "/othex\""),
    )
    .unwrap();
    bench.shim(&["changes"]).run().expect_stderr("is damaged").expect_stdout("data/precious");
    bench.undo(&["--all"]).expect_stderr("is damaged");
    assert!(bench.exists("data/precious") && !bench.exists("othex"));
}

#[test]
fn a_session_of_a_newer_release_is_left_alone() {
    let bench = Bench::new();
    bench.act(Way::Library, &["rm data/precious"]);
    let header = newest_session(&bench).join("session.json");
    std::fs::write(
        &header,
        std::fs::read_to_string(&header).unwrap().replace("\"version\":1", "\"version\":2"),
    )
    .unwrap();
    bench.undo(&[]).expect_status(1).expect_stderr("newer release");
    bench.shim(&["forget", "--all"]).run().expect_stderr("newer release");
    bench.configure("max_age: 0s");
    bench.act(Way::Library, &["touch new"]);
    assert_eq!(bench.copies(), 1);
}

#[test]
fn version_1_of_the_format_opens_and_is_undone() {
    let bench = Bench::new();
    let id = "5a3b1e01";
    let session = format!("~/.hermes/shim/undo/{id}");
    let project = bench.project.to_str().unwrap();
    let lines = include_str!("../../cases/undo-1.jsonl")
        .lines()
        .map(|line| line.replace("PROJECT", project));
    let mut lines: Vec<String> = lines.collect();
    bench.write(&format!("{session}/session.json"), lines.remove(0));
    let summed = lines
        .iter()
        .map(|line| format!("{:08x} {line}\n", xxhash_rust::xxh3::xxh3_64(line.as_bytes()) as u32));
    bench.write(&format!("{session}/journal.0"), summed.collect::<String>());
    bench.write(&format!("{session}/files/0.0/1"), "old\n");
    assert_eq!(bench.changes(), [["deleted notes 100%.md"]]);
    bench.undo(&[]).expect_status(0);
    assert_eq!(
        (bench.read("notes 100%.md"), bench.path("notes 100%.md").metadata().unwrap().mtime()),
        ("old\n".into(), 1_700_000_000)
    );
}

#[test]
fn a_store_that_cannot_be_written_is_announced_and_stops_nothing() {
    for way in crate::harness::GUARDED {
        let bench = Bench::new();
        bench.write("~/.hermes/shim/undo", "not a folder");
        let done = bench
            .guarded(way, &["sh", "-ec", "rm data/precious; echo > new"])
            .run()
            .expect_status(0)
            .expect_stderr("cannot be undone");
        assert_eq!(done.stderr.lines().count(), 1, "{done:#?}");
    }
}
