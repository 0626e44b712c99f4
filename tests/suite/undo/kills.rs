//! `kill -9` at the moments when the journal knows least. `make stress` tries random ones.

use nix::sys::signal::Signal;

use crate::harness::{Bench, Run, Way, send_signal, snapshot, until, wait_for};

/// Each changes a file again under the record of its first change. Making another file shows that
/// the call before it is over.
const TWO_CHANGES: [[&str; 2]; 4] = [
    ["exec 3> data/precious", "echo new >&3"],
    ["exec 3<> data/precious; : > made", "echo new >&3"],
    [": >> data/precious; : > made", "echo new > data/precious"],
    ["echo new > data/precious", "rm data/precious"],
];

/// One shell runs the parts, with a look at `changes` between them. Then `victims` are killed.
fn expect_undone_after_kill(parts: &[&str], victims: &[&str], flags: &[&str]) {
    let bench = Bench::new();
    let before = snapshot(&bench.project);
    let paused = |(part, done)| format!("{part}; echo; {}; ", until(&format!("../go{done}")));
    let text: String = parts.iter().zip(1..).map(paused).collect();
    let running = bench.guarded(Way::Library, &["sh", "-c", &text]).start();
    for done in 1..=parts.len() {
        wait_for("a part to end", || (running.stdout().len() == done).then_some(()));
        if done < parts.len() {
            bench.shim(&["changes"]).run().expect_status(0);
            bench.write(&format!("../go{done}"), "");
        }
    }
    // Stopped first, so that neither can clear up after the other.
    let pids: Vec<i32> = victims.iter().flat_map(|name| bench.own_processes(name)).collect();
    pids.iter().for_each(|&pid| send_signal(pid, Signal::SIGSTOP));
    pids.iter().rev().for_each(|&pid| send_signal(pid, Signal::SIGKILL));
    bench.shim(&["changes"]).run().expect_status(0);
    bench.write(&format!("../go{}", parts.len()), "");
    running.finish();
    let done = bench.shim(&[&["undo", "--all"], flags].concat()).run();
    assert_eq!(snapshot(&bench.project), before, "{parts:?} {done:#?}");
}

#[test]
fn what_changes_after_it_was_listed_outlasts_the_supervisor() {
    for parts in TWO_CHANGES {
        expect_undone_after_kill(&parts, &["shim-supervisor"], &[]);
    }
}

/// Whose the last write was can then be told only by its time, which a test must not count on.
#[test]
fn what_changes_after_it_was_listed_outlasts_the_keeper_too() {
    for parts in TWO_CHANGES {
        expect_undone_after_kill(&parts, &["shim-keeper", "shim-supervisor"], &["--force"]);
    }
}

#[test]
fn a_file_that_moves_while_it_is_written_outlasts_the_supervisor() {
    let text = "exec 3>> data/precious; echo more >&3; mv data/precious moved; echo most >&3";
    expect_undone_after_kill(&[text], &["shim-supervisor"], &[]);
}
