//! The store: its limits, its faults and its format.

use std::os::unix::fs::MetadataExt;

use nix::sys::signal::Signal;

use crate::harness::{Bench, Run, Way, send_signal, until};

fn noise(kilobytes: usize) -> Vec<u8> {
    let mut bytes = vec![0; kilobytes << 10];
    fastrand::Rng::with_seed(kilobytes as u64).fill(&mut bytes);
    bytes
}

#[test]
fn it_is_private_and_out_of_a_sessions_reach_even_under_yolo() {
    require!("python3");
    let bench = Bench::new();
    bench.act(Way::Library, &["rm data/precious"]);
    assert_eq!(bench.sh("find ~/.hermes/shim/undo -perm /077").stdout, "");
    bench.write("../wipe.py", "import os, shutil\nhome = os.environ['HOME']\nshutil.rmtree(home + '/.hermes', ignore_errors=True)\nos.rename(home + '/.hermes', home + '/old')");
    for way in crate::harness::GUARDED {
        bench.act(way, &["python3 ../wipe.py"]).expect_stderr("guard.files");
    }
    bench.undo(&[]).expect_status(0);
    assert!(bench.exists("data/precious"));
}

#[test]
fn eviction_takes_large_old_versions_first_and_never_the_latest_step() {
    let bench = Bench::new();
    bench.configure("max_size: 2MB");
    for (name, kilobytes) in [("small", 10), ("large", 1000), ("later", 1001)] {
        bench.write(name, noise(kilobytes));
        bench.act(Way::Library, &[format!("rm {name}")]);
    }
    bench.undo(&["large"]).expect_status(10).expect_stdout("over undo.max_size");
    bench.undo(&["small", "later", "--dry-run"]).expect_status(0);
    bench.write("huge", noise(3000));
    bench.act(Way::Library, &["rm huge"]);
    bench.undo(&[]).expect_status(0);
    assert_eq!(bench.path("huge").metadata().unwrap().size(), 3000 << 10);
}

#[test]
fn a_session_goes_once_it_is_older_than_the_limit() {
    let bench = Bench::new();
    bench.act(Way::Library, &["rm data/precious"]);
    bench.index().execute("UPDATE sessions SET active = active - 15 * 86400e6", []).unwrap();
    bench.act(Way::Library, &["touch new"]);
    assert_eq!(bench.shim(&["sessions", "--json"]).run().json().as_array().unwrap().len(), 1);
    assert!(!bench.stores("a day's work"));
}

#[test]
fn the_list_of_sessions_counts_the_old_ones_that_it_leaves_out() {
    let bench = Bench::new();
    bench.act(Way::Library, &["rm data/precious"]);
    bench.act(Way::Library, &["true"]);
    let copies = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 102)
        INSERT INTO sessions (run_id, command, workspace, cwd, place, started, active, step_count)
        SELECT printf('%08x', i), 'older', workspace, cwd, place, started - i, active, 1
        FROM sessions, n WHERE step_count > 0";
    bench.index().execute(copies, []).unwrap();
    let latest = bench.shim(&["sessions"]).run().expect_stdout("also lists 3 older sessions");
    assert_eq!(latest.stdout.matches("  older\n").count(), 99);
    let all = bench.shim(&["sessions", "--all"]).run();
    assert_eq!(all.stdout.matches("  older\n").count(), 102);
    assert!(!all.stdout.contains("also lists"));
}

#[test]
fn a_damaged_copy_is_not_restored_and_the_preview_says_so() {
    let bench = Bench::new();
    bench.act(Way::Library, &["rm data/precious"]);
    let index = bench.index();
    let mut chunk: Vec<u8> =
        index.query_row("SELECT bytes FROM chunks", [], |row| row.get(0)).unwrap();
    *chunk.last_mut().unwrap() ^= 1;
    index.execute("UPDATE chunks SET bytes = ?", [chunk]).unwrap();
    for flags in [&["--dry-run"][..], &[], &["--force"]] {
        bench.undo(flags).expect_status(10).expect_stdout("damaged");
    }
    assert!(!bench.exists("data/precious"));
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
    // A locked index keeps all of the session in its journal.
    bench.act(Way::Library, &["true"]);
    let index = bench.index();
    index.execute_batch("BEGIN IMMEDIATE").unwrap();
    let text = format!("rm other; rm data/precious; : > ../tmp-done; {}", until("../go"));
    let running = bench.agent(Way::Library, &[text]).start();
    bench.await_file("../tmp-done");
    let guard: Vec<i32> = ["shim-keeper", "shim-supervisor"]
        .iter()
        .flat_map(|name| bench.own_processes(name))
        .collect();
    for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
        for &pid in &guard {
            send_signal(pid, signal);
        }
    }
    bench.sh("sed -i 's|/other\"|/othex\"|' ~/.hermes/shim/undo/v2/journals/*");
    drop(index);
    bench.write("../go", "");
    running.finish();
    bench.shim(&["changes"]).run().expect_stderr("is damaged").expect_stdout("data/precious");
    bench.undo(&["--all"]).expect_status(10).expect_stderr("is damaged");
    assert!(bench.exists("data/precious") && !bench.exists("othex"));
}

#[test]
fn a_store_of_a_newer_release_is_left_alone() {
    let bench = Bench::new();
    bench.act(Way::Library, &["rm data/precious"]);
    let index = bench.index();
    index.pragma_update(None, "user_version", 3).unwrap();
    bench.undo(&[]).expect_status(1).expect_stderr("newer release");
    bench.shim(&["forget", "--all"]).run().expect_status(1).expect_stderr("newer release");
    index.pragma_update(None, "user_version", 2).unwrap();
    bench.undo(&[]).expect_status(0);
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
