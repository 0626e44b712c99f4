//! `log` and `redact`.

use std::io::{Read, Write};
use std::process::Stdio;

use crate::harness::{Bench, Run, wait_for};

const LOG: &str = "~/.hermes/shim/audit.jsonl";
/// Format 1, which every later release must read.
const STORED: &str = r#"{"version":1,"time":"2026-01-01T10:00:00.000Z","run_id":"aa","event":"session.start","kind":"exec","command":"agent","cwd":"/w","pid":7,"workspace":"/w","mode":"manual","yolo":false}
{"version":1,"time":"2026-01-02T10:00:00.000Z","run_id":"aa","event":"decision","approval_id":"r1","command":"git reset --hard \u001b[2K","cwd":"/w","pid":8,"findings":[{"rule":"git.reset-hard","verdict":"ask","description":"d","alternative":"a","targets":[],"program":"git","command":"git reset --hard"}],"allowed":false,"how":"person","by":"cli","choice":"deny","reason":"no"}
{"version":1,"time":"2026-01-0
{"version":2,"time":"2026-01-03T10:00:00.000Z","run_id":"bb","event":"from.the.future"}
{"version":1,"time":"2026-01-04T10:00:00.000Z","run_id":"aa","event":"session.end","status":0}
"#;

#[test]
fn the_log_is_filtered_and_shown_as_text() {
    let bench = Bench::new();
    assert_eq!(bench.shim(&["log"]).run().expect_status(0).stdout, "");
    bench.write(LOG, STORED);
    let all = bench.shim(&["log"]).run().expect_status(0).expect_stderr("1 damaged line");
    all.expect_stdout(
        "refused  git reset --hard \\x1b[2K  (git.reset-hard; person, cli, deny, no)",
    );
    for (filter, days) in [
        (&["--denied"][..], "2"),
        (&["--allowed"], ""),
        (&["--rule", "git"], "2"),
        (&["--rule", "git.reset"], ""),
        (&["--how", "timeout"], ""),
        (&["--session", "aa", "-n", "2"], "24"),
        (&["--since", "2026-01-03"], "34"),
    ] {
        let shown = bench.shim(&["log", "--json"]).args(filter).run().expect_status(0).stdout;
        let day = |line: &str| line.split_once("2026-01-0").unwrap().1[..1].to_owned();
        assert_eq!(shown.lines().map(day).collect::<String>(), days, "{filter:?}");
    }
}

#[test]
fn following_goes_on_after_a_rotation() {
    let bench = Bench::new();
    let follower = bench.shim(&["log", "--follow"]).start();
    bench.write(LOG, STORED);
    wait_for("the stored records", || follower.stdout().contains("status 0").then_some(()));
    bench.sh("cd ~/.hermes/shim; mv audit.jsonl audit.jsonl.1");
    bench.write(LOG, STORED.replace("\"status\":0", "\"status\":3"));
    wait_for("the new records", || follower.stdout().contains("status 3").then_some(()));
    assert_eq!(follower.stdout().lines().count(), 8);
}

#[test]
fn redact_leaves_binary_data_alone() {
    let bench = Bench::new();
    let noise: Vec<u8> =
        (0..300_000u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    bench.write("in", [&noise[..], b"\0token=abc\0", &noise].concat());
    bench.sh("hermes-shim redact <in >out");
    let expected = [&noise[..], b"\0token=[REDACTED]\0", &noise].concat();
    assert!(std::fs::read(bench.path("out")).unwrap() == expected);
}

#[test]
fn redact_streams_and_joins_a_secret_across_reads() {
    let bench = Bench::new();
    let mut command = bench.shim(&["redact"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut output = child.stdout.take().unwrap();
    input.write_all(b"key: gh").unwrap();
    let mut early = [0; 5];
    output.read_exact(&mut early).unwrap();
    input.write_all(b"p_0123456789abcdef end").unwrap();
    drop(input);
    assert_eq!(&early, b"key: ");
    assert_eq!(std::io::read_to_string(output).unwrap(), "[REDACTED] end");
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_session_logs_its_start_its_findings_and_its_end_without_secrets() {
    let bench = Bench::new();
    bench.shim(&["exec", "--", "sh", "-c", "token=hunter2;rm -r data"]).run().expect_status(126);
    wait_for("the session's end", || bench.read(LOG).contains("session.end").then_some(()));
    let events: Vec<_> = bench.audit().into_iter().map(|mut line| line["event"].take()).collect();
    assert_eq!(events, ["session.start", "decision", "session.end"]);
    assert!(!bench.read(LOG).contains("hunter2"));
    bench.shim(&["log", "--how", "nobody_there"]).run().expect_stdout("[REDACTED];rm -r data");
}
