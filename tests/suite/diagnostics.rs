//! `HERMES_SHIM_LOG`.

use std::os::unix::fs::MetadataExt;

use nix::sys::signal::Signal;

use crate::harness::{Bench, GUARDED, Run, Way, send_signal, until, wait_for};

const VARIABLE: &str = "HERMES_SHIM_LOG";
const LOG: &str = "~/.hermes/shim/diagnostic.log";

/// Waits for a line that has all these parts.
#[track_caller]
fn await_line(bench: &Bench, parts: &[&str]) -> String {
    wait_for(&format!("a line with {parts:?}"), || {
        let log = std::fs::read_to_string(bench.path(LOG)).ok()?;
        log.lines().find(|line| parts.iter().all(|part| line.contains(part))).map(String::from)
    })
}

#[test]
fn a_session_can_be_followed_from_its_start_to_its_end() {
    let bench = Bench::new();
    bench.write("job", "sh -c 'echo \"harmless\"'; rm -r data");
    let mut command = bench.shim(&["exec", "--wait", "--backstop=off", "--", "sh", "job"]);
    let running = command.env(VARIABLE, "debug").start();
    let request = bench.answer_next("deny", &[]);
    running.finish().expect_status(126);

    let id = request["approval_id"].as_str().unwrap();
    let session = request["run_id"].as_str().unwrap();
    let rule = request["findings"][0]["rule"].as_str().unwrap();
    let start = await_line(&bench, &[session, "keeper[", "library on, backstop off, undo on"]);
    assert!(humantime::parse_rfc3339(start.split(' ').next().unwrap()).is_ok(), "{start}");
    await_line(&bench, &["DEBUG", session, "supervisor[", "allow: echo \"harmless\""]);
    await_line(&bench, &[&format!("ask ({rule}): rm -r data")]);
    await_line(&bench, &[&format!("request {id} waits: rm -r data")]);
    await_line(&bench, &[&format!("decision {id} refuses ({rule}; person; answer deny; by ")]);
    await_line(&bench, &[session, "end with status 126"]);
    assert_eq!(bench.path(LOG).metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn the_agent_sees_nothing_of_it() {
    for way in GUARDED {
        let bench = Bench::new();
        let mut command = bench.guarded(way, &["sh", "-c", "hermes-shim check ls; echo \"done\""]);
        let done = command.env(VARIABLE, "1").run().expect_silence();
        assert_eq!(done.stdout, "allow\ndone\n");
        await_line(&bench, &["start of "]);
    }
}

#[test]
fn a_restart_of_the_supervisor_is_logged_with_its_cause() {
    let bench = Bench::new();
    bench.write("job", until("go"));
    let running = bench.guarded(Way::Library, &["sh", "job"]).env(VARIABLE, "warn").start();
    let pid = wait_for("a supervisor", || bench.own_processes("shim-supervisor").pop());
    send_signal(pid, Signal::SIGKILL);
    await_line(&bench, &["WARN", "keeper[", &format!("supervisor {pid} ended with status 137")]);
    bench.write("go", "");
    running.finish().expect_status(0);
    assert!(!bench.read(LOG).contains("INFO"));
}

#[test]
fn secrets_stay_out_and_text_stays_text() {
    const KEY: &str = "q7Zr2LmX9vKp4TnB8wYc3HdF6jGs1RaE";
    let bench = Bench::new();
    bench.write(".env", format!("PAYMENTS_KEY={KEY}\n"));
    let text = format!("password=hunter2\n: '{KEY}' '\x1b[2Jlast'");
    let mut command = bench.shim(&["exec", "--mask=on", "--", "sh", "-c", &text]);
    command.env(VARIABLE, "debug").run().expect_refusal();
    await_line(&bench, &["password=[REDACTED]\\n", "[REDACTED:PAYMENTS_KEY]", "\\x1b[2Jlast"]);
    await_line(&bench, &["end with status 126"]);
    let log = bench.read(LOG);
    assert!(!log.contains(KEY) && !log.contains("hunter2") && !log.contains('\x1b'), "{log}");
}

#[test]
fn a_hook_logs_what_it_lets_pass() {
    let bench = Bench::new();
    let call = serde_json::json!({
        "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "ls -l"}
    });
    let mut hook = bench.shim(&["hook", "claude"]);
    hook.env(VARIABLE, " Debug\r").input(call.to_string()).run().expect_silence();
    await_line(&bench, &["hook[", "allow: ls -l"]);
}

#[test]
fn it_is_off_unless_asked_for_and_a_bad_setting_gets_a_message() {
    let bench = Bench::new();
    bench.shim(&["exec", "--", "true"]).run().expect_silence();
    for off in ["", "0", "off"] {
        bench.shim(&["check", "ls"]).env(VARIABLE, off).run().expect_silence();
    }
    let done = bench.shim(&["check", "ls"]).env(VARIABLE, "loud").run().expect_status(0);
    done.expect_stderr("HERMES_SHIM_LOG is `loud`. Set it to debug, info, warn or error");
    assert!(!bench.exists(LOG));

    std::fs::create_dir_all(bench.path(LOG)).unwrap();
    let done = bench.shim(&["exec", "--", "true"]).env(VARIABLE, "info").run().expect_status(0);
    done.expect_stderr("cannot write the diagnostic log");
}
