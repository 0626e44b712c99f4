//! Verdicts that depend on the state of the machine: its files, repositories and processes.

mod accuracy;
mod containers;
mod databases;
mod git;
mod precious;
mod processes;
mod scratch;
mod searches;
mod secrets;

use crate::harness::{Bench, Run};

/// Has `check` judge each text, and expects that rule, or no finding if `rule` is empty.
#[track_caller]
fn expect(bench: &Bench, rule: &str, texts: &[&str]) {
    for text in texts {
        let answer = bench.shim(&["check", "--json", "--", text]).run().json();
        let mut rules: Vec<&str> = answer["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["rule"].as_str().unwrap())
            .collect();
        rules.dedup();
        assert_eq!(rules.join(" "), rule, "{text}");
    }
}

/// Runs shell text in a session with nobody to approve. It must succeed, and draw no finding.
#[track_caller]
fn run_silently(bench: &Bench, text: &str) {
    let before = bench.decisions().len();
    let done = bench.shim(&["exec", "--", "sh", "-ec", text]).run();
    assert_eq!((done.status, &bench.decisions()[before..]), (0, &[][..]), "{text}: {done:#?}");
}

/// Runs shell text in a session as a script file, so that only its execs are seen.
#[track_caller]
fn run_refused(bench: &Bench, rule: &str, script: &str) {
    bench.write("~/job", script);
    let job = bench.path("~/job");
    let done = bench.shim(&["exec", "--", "sh", "-e", job.to_str().unwrap()]).run();
    done.expect_refusal().expect_stderr(&format!("Rule {rule}:"));
}
