//! Requests, answers, and what an answer covers.

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::harness::{Background, Bench, Run, send_signal, until, wait_for};

pub fn waiting(bench: &Bench, script: &str) -> Background {
    bench.write("job", script);
    bench.shim(&["exec", "--wait", "--timeout", "600", "--", "sh", "job"]).start()
}

fn id(request: &Value) -> &str {
    request["approval_id"].as_str().unwrap()
}

/// How many of the supervisor's threads wait with a time limit, as one does for each waiting
/// command. Nothing else shows that a command has joined a request.
fn waiting_threads(bench: &Bench) -> usize {
    let supervisor = bench.own_processes("shim-supervisor")[0];
    let threads = std::fs::read_dir(format!("/proc/{supervisor}/task")).unwrap().flatten();
    let calls = threads.filter_map(|it| std::fs::read_to_string(it.path().join("syscall")).ok());
    let is_timed_wait = |call: &String| {
        call.starts_with(&format!("{} ", libc::SYS_futex)) && call.split(' ').nth(4) != Some("0x0")
    };
    calls.filter(is_timed_wait).count()
}

#[test]
fn a_request_shows_what_is_at_stake() {
    let bench = Bench::new();
    let running = waiting(&bench, "rm -r data");
    let request = bench.answer_next("approve", &[]);
    running.finish().expect_silence();
    assert!(!bench.exists("data"));
    assert_eq!(request["command"], "rm -r data");
    assert_eq!(request["choices"], serde_json::json!(["once", "session", "always", "deny"]));
    assert_eq!(request["cwd"], bench.project.to_str().unwrap());
    assert_eq!((&request["damage"]["files"], &request["damage"]["bytes"]), (&1.into(), &13.into()));
    assert_eq!(
        (&request["chain"][0]["name"], &request["chain"][1]["name"]),
        (&"sh".into(), &"rm".into())
    );
    let record = bench.decisions().remove(0);
    assert_eq!(
        (&record["how"], &record["by"], &record["choice"]),
        (&"person".into(), &"cli".into(), &"once".into())
    );
}

#[test]
fn a_denial_carries_its_reason_to_the_agent() {
    let bench = Bench::new();
    let running = waiting(&bench, "rm -r data");
    bench.answer_next("deny", &["--reason", "move it to \x1b[8mthe attic"]);
    running
        .finish()
        .expect_status(126)
        .expect_stderr("The user denied it: move it to \\x1b[8mthe attic");
    assert!(bench.exists("data/precious"));
}

#[test]
fn one_command_asks_once() {
    for backstop in ["off", "on"] {
        for text in [
            "env nice timeout 600 sh -c 'rm -r data'",
            "find . -name data -prune -exec rm -r {} +",
            "rm -r d*a; true",
            "echo data | xargs rm -r",
            &format!("({}; rm -r data; touch done) &", until("go")),
        ] {
            let bench = Bench::new();
            let running = bench
                .shim(&["exec", "--wait", "--backstop", backstop, "--", "sh", "-c", text])
                .start();
            bench.answer_next("approve", &[]);
            running.finish().expect_silence();
            if text.ends_with('&') {
                bench.write("go", "");
                bench.await_file("done");
            }
            assert!(!bench.exists("data"), "{text}");
            assert_eq!(bench.decisions().len(), 1, "{text}");
        }
    }
}

#[test]
fn once_covers_neither_another_target_nor_the_next_command() {
    let bench = Bench::new();
    bench.write("other/file", "");
    bench.write("name", "other");
    let running =
        waiting(&bench, "sh -c 'rm -r data; rm -r $(cat name)'; mv other data; rm -r data");
    bench.answer_next("approve", &[]);
    assert_eq!(bench.answer_next("deny", &[])["command"], "rm -r other");
    assert_eq!(bench.answer_next("deny", &[])["command"], "rm -r data");
    running.finish().expect_status(126);
    assert!(bench.exists("data/file"));
}

#[test]
fn once_does_not_cover_a_daemons_next_command() {
    let bench = Bench::new();
    bench.write("other/file", "");
    let daemon = format!("{}; rm -r data; mv other data; rm -r data; touch done", until("go"));
    bench.write("daemon", daemon);
    waiting(&bench, "sh daemon &").finish();
    bench.write("go", "");
    bench.answer_next("approve", &[]);
    bench.answer_next("deny", &[]);
    bench.await_file("done");
    assert!(bench.exists("data/file"));
}

#[test]
fn session_covers_the_rule_in_the_workspace_only() {
    let bench = Bench::new();
    bench.write("other/file", "");
    bench.write("~/outside/file", "");
    let running = waiting(&bench, "rm -r data; rm -r other; rm -r ../outside");
    bench.answer_next("approve", &["--session"]);
    assert_eq!(bench.answer_next("deny", &[])["command"], "rm -r ../outside");
    running.finish();
    assert!(!bench.exists("other") && bench.exists("~/outside/file"));
    bench.write("other/file", "");
    bench.shim(&["exec", "--", "rm", "-r", "other"]).run().expect_status(126);
}

#[test]
fn always_covers_these_targets_in_later_sessions() {
    let bench = Bench::new();
    bench.write("~/.hermes/shim.yaml", "# mine\n");
    let running = waiting(&bench, "rm -r data");
    let request = bench.answer_next("approve", &["--always"]);
    running.finish().expect_silence();
    let saved = bench.read("~/.hermes/shim.yaml");
    assert!(
        saved.contains("# mine") && saved.contains(request["always"][0].as_str().unwrap()),
        "{saved}"
    );
    bench.write("data/precious", "");
    bench.write("other/file", "");
    bench.shim(&["exec", "--", "rm", "-r", "data"]).run().expect_silence();
    bench.shim(&["exec", "--", "rm", "-r", "other"]).run().expect_status(126);
}

#[test]
fn identical_requests_share_a_prompt_and_the_first_answer_wins() {
    let bench = Bench::new();
    bench.write("other/file", "");
    let script = format!(
        "rm -rf data & rm -rf data & rm -rf data & {}; rm -r other; wait; {}",
        until("go"),
        until("end")
    );
    let running = waiting(&bench, &script);
    bench.requests(1);
    wait_for("all three to wait", || (waiting_threads(&bench) >= 3).then_some(()));
    bench.write("go", "");
    let requests = bench.requests(2);
    bench.shim(&["deny", id(&requests[0])]).run().expect_status(0);
    bench
        .shim(&["approve", id(&requests[0])])
        .run()
        .expect_status(1)
        .expect_stderr("already answered");
    assert_eq!(bench.answer_next("approve", &[])["command"], "rm -r other");
    bench.write("end", "");
    assert_eq!(running.finish().stderr.matches(id(&requests[0])).count(), 3);
    assert!(bench.exists("data/precious") && !bench.exists("other"));
}

#[test]
fn a_request_is_withdrawn_when_its_process_dies() {
    let bench = Bench::new();
    let running = waiting(&bench, &format!("rm -r data; {}", until("end")));
    let request = bench.requests(1).remove(0);
    send_signal(request["chain"][1]["pid"].as_i64().unwrap() as i32, Signal::SIGKILL);
    bench.requests(0);
    bench.shim(&["approve", id(&request)]).run().expect_status(1);
    bench.write("end", "");
    running.finish();
    assert_eq!(bench.decisions()[0]["how"], "withdrawn");
}

#[test]
fn silence_denies_and_a_late_approval_passes_once() {
    for flags in [&["--wait", "--timeout", "0.2"][..], &[]] {
        let bench = Bench::new();
        bench.write("spare/file", "");
        let again = "rm -rf data; echo $?; rm -r data; echo $?; mv spare data; rm -r data; echo $?";
        bench.write("job", format!("rm -r data; touch refused; {}; {again}", until("go")));
        let running = bench.shim(&["exec"]).args(flags).args(["--", "sh", "job"]).start();
        bench.await_file("refused");
        let expired = bench.shim(&["pending", "--expired", "--json"]).run().json();
        assert!(running.stderr().contains(&format!("hermes-shim approve {}", id(&expired[0]))));
        bench.shim(&["approve", id(&expired[0])]).run().expect_status(0).expect_stdout("late");
        bench.write("go", "");
        assert_eq!(running.finish().stdout, "126\n0\n126\n");
    }
}

#[test]
fn a_waiting_command_freezes_neither_node_nor_python() {
    require!("node", "python3");
    let node = "const rm = require('child_process').spawn('rm', ['-r', 'data']); require('fs').writeFileSync('alive', '')";
    let spawn = "import os\npid = os.posix_spawnp('rm', ['rm', '-r', 'data'], os.environ)\nopen('alive', 'w')\nos.waitpid(pid, 0)";
    let thread = "import os, subprocess, threading, time\n\
        threading.Thread(target=subprocess.run, args=[['rm', '-r', 'data']]).start()\n\
        while os.path.exists('source'): time.sleep(0.02)\nsubprocess.run('touch alive', shell=True)";
    for (program, source) in [("node", node), ("python3", spawn), ("python3", thread)] {
        let bench = Bench::new();
        bench.write("source", source);
        let running = waiting(&bench, &format!("{program} source"));
        bench.requests(1);
        std::fs::remove_file(bench.path("source")).unwrap();
        bench.await_file("alive");
        bench.answer_next("approve", &[]);
        running.finish().expect_silence();
        assert!(!bench.exists("data"));
    }
}

#[test]
fn nothing_in_a_session_can_approve() {
    require!("python3");
    let client = "import json, socket, sys\n\
        s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1])\n\
        answer = {'approval_id': sys.argv[2], 'choice': 'once', 'by': 'agent'}\n\
        s.sendall(json.dumps({'version': 1, 'call': {'answer': answer}}).encode() + b'\\n')\n\
        print(s.recv(999))";
    let bench = Bench::new();
    bench.write("client.py", client);
    let shim = crate::harness::BINARY;
    let python = crate::harness::which("python3").unwrap();
    let python = python.display();
    let script = format!(
        "rm -r data & {}; . ./request
        {shim} approve $id; env -i setsid -w {shim} approve $id
        {python} client.py $socket $id
        (env -i setsid -f {python} client.py $socket $id) | cat
        touch tried; wait",
        until("go")
    );
    let running = waiting(&bench, &script);
    let request = bench.requests(1).remove(0);
    bench.write(
        "request",
        format!("id={} socket={}/approver", id(&request), bench.session_dir().display()),
    );
    bench.write("go", "");
    bench.await_file("tried");
    bench.answer_next("deny", &[]);
    let done = running.finish();
    assert_eq!(
        (done.stderr.matches("blocked").count(), done.stdout.matches("forbidden").count()),
        (2, 2),
        "{done:#?}"
    );
    assert!(bench.exists("data/precious"));
}

#[test]
fn an_orphan_without_library_or_environment_still_cannot_approve() {
    let bench = Bench::new();
    let raw = bench.compile("raw.c", &["-static", "-nostdlib"]);
    // Or the orphan's shell would not even start.
    bench.write("~/.hermes/shim.yaml", "backstop: off");
    let running = waiting(&bench, "rm -r data");
    let request = bench.requests(1).remove(0);
    let runtime = format!("XDG_RUNTIME_DIR={}/run", bench.root.path().display());
    let approve = format!(
        "HOME={}; {}; {runtime} {} approve {} 2>said; touch tried",
        bench.home.display(),
        until("go"),
        crate::harness::BINARY,
        id(&request)
    );
    bench
        .guarded(
            crate::harness::Way::Preload,
            &["setsid", "-f", &raw, "exec", "/bin/sh", "-c", &approve],
        )
        .run();
    bench.write("go", "");
    bench.await_file("tried");
    assert!(bench.read("said").contains("inside a guarded session"), "{}", bench.read("said"));
    bench.answer_next("deny", &[]);
    running.finish().expect_status(126);
}

#[test]
fn two_hundred_requests_wait_at_once_and_each_gets_its_own_answer() {
    let bench = Bench::new();
    for number in 0..200 {
        bench.write(&format!("d{number}/file"), "");
    }
    let running = waiting(&bench, "for n in $(seq 0 199); do rm -r d$n & done; wait");
    for request in bench.requests(200) {
        let number: u32 =
            request["command"].as_str().unwrap().trim_start_matches("rm -r d").parse().unwrap();
        bench
            .shim(&[if number.is_multiple_of(2) { "approve" } else { "deny" }, id(&request)])
            .run()
            .expect_status(0);
    }
    running.finish();
    assert!((0..200).all(|number| bench.exists(&format!("d{number}")) == (number % 2 == 1)));
}
