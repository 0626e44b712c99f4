//! `make stress`: load and random faults. Nothing dangerous runs, nothing harmless fails, nothing
//! hangs, and no stored file is damaged.

#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../suite/harness/mod.rs"]
mod harness;
mod undo;

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use harness::{BINARY, Background, Bench, GUARDED, Run, Way, send_signal, skip};
use nix::sys::signal::Signal;

/// A seeded xorshift, so that a failure can be run again.
struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: u64) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0 % sides
    }
}

/// Repeats `fault` at random moments until the command ends.
fn harass(running: &mut Background, mut fault: impl FnMut(&mut Dice)) {
    let mut dice = Dice(0x5eed);
    harness::wait_for("the load to end", || {
        std::thread::sleep(Duration::from_millis(dice.roll(150)));
        fault(&mut dice);
        running.child.try_wait().unwrap()
    });
}

fn storm(way: Way, processes: &str, rounds: &str, mut fault: impl FnMut(&Bench, &mut Dice)) {
    let bench = Bench::new();
    let storm = bench.compile("storm.c", &["-pthread"]);
    let mut running = bench.guarded(way, &[&storm, processes, rounds]).start();
    bench.session_dir();
    harass(&mut running, |dice| fault(&bench, dice));
    let done = running.finish();
    assert_eq!((done.status, done.stdout.as_str()), (0, ""), "{way:?}");
    assert!(bench.exists("data/precious"));
    assert!(bench.decisions().iter().all(|record| record["allowed"] == false));
}

#[test]
fn many_processes_spawn_from_threads_under_a_signal_storm() {
    for way in GUARDED {
        storm(way, "64", "8", |_, _| {});
    }
}

#[test]
fn the_supervisor_is_killed_at_random_moments() {
    let kill = |bench: &Bench, _: &mut Dice| {
        for pid in bench.own_processes("shim-supervisor") {
            send_signal(pid, Signal::SIGKILL);
        }
    };
    for way in GUARDED {
        storm(way, "8", "60", kill);
    }
}

#[test]
fn garbage_arrives_on_both_sockets() {
    storm(Way::Backstop, "4", "60", |bench, dice| {
        let sessions = bench.root.path().join("run/hermes-shim").read_dir().unwrap().flatten();
        for dir in sessions.map(|entry| entry.path()) {
            for socket in ["sensor/socket", "approver"].repeat(20) {
                let mut bytes: Vec<u8> =
                    (0..dice.roll(300) + 12).map(|_| dice.roll(256) as u8).collect();
                if dice.roll(2) == 0 {
                    let length = (bytes.len() as u32).saturating_sub(24).to_le_bytes();
                    let kind = [dice.roll(4) as u8 + 1, 0, 0, 0];
                    bytes[..12].copy_from_slice(&[*b"HSQ\x01", kind, length].concat());
                }
                let _ = UnixStream::connect(dir.join(socket))
                    .and_then(|mut stream| stream.write_all(&bytes));
            }
        }
    });
}

#[test]
fn approvers_are_killed_at_random_moments() {
    let bench = Bench::new();
    for number in 0..40 {
        bench.write(&format!("d{number}/file"), "");
    }
    bench.write("~/.hermes/shim.yaml", "# mine\n");
    bench.write("job", "for n in $(seq 0 39); do rm -r d$n & done; wait");
    let mut running =
        bench.shim(&["exec", "--wait", "--timeout", "600", "--", "sh", "job"]).start();
    harass(&mut running, |dice| {
        let _watcher = bench.shim(&["serve", "--listen", "127.0.0.1:0"]).start();
        for request in
            bench.shim(&["pending", "--json"]).run().json().as_array().unwrap().iter().take(4)
        {
            let number: u32 =
                request["command"].as_str().unwrap().trim_start_matches("rm -r d").parse().unwrap();
            let verb: &[&str] =
                if number.is_multiple_of(2) { &["approve", "--always"] } else { &["deny"] };
            let _approver = bench.shim(verb).arg(request["approval_id"].as_str().unwrap()).start();
            std::thread::sleep(Duration::from_micros(dice.roll(4000)));
        }
    });
    assert!((0..40).all(|number| bench.exists(&format!("d{number}")) == (number % 2 == 1)));
    assert!(bench.read("~/.hermes/shim.yaml").starts_with("# mine\n"));
    assert_eq!(
        bench
            .shim(&["allowlist", "list"])
            .run()
            .expect_status(0)
            .stdout
            .matches("/project/d")
            .count(),
        20
    );
}

/// Runs shell text where it may mount things and signal anything.
fn in_namespaces(bench: &Bench, text: &str) -> Option<harness::Done> {
    if !bench.can_isolate() {
        skip("`unshare` cannot make the namespaces");
        return None;
    }
    Some(bench.isolated(Way::Unguarded, &["sh", "-c", text]).run())
}

#[test]
fn a_full_or_read_only_disk() {
    for spoil in ["cat /dev/zero >~/.hermes/filler", "mount -o remount,ro ~/.hermes"] {
        let bench = Bench::new();
        let text = format!(
            "mkdir ~/.hermes; mount -t tmpfs -o size=64k disk ~/.hermes; echo '# mine' >~/.hermes/shim.yaml; {spoil}
            {BINARY} exec -- sh -c 'echo harmless'; {BINARY} exec -- rm -r data; echo unasked $?
            {BINARY} exec --wait -- rm -r data &
            until id=$({BINARY} pending | grep -o '^[0-9a-f]\\{{8\\}}'); do sleep 0.05; done
            {BINARY} approve --always $id; echo always $?; {BINARY} deny $id >/dev/null; wait; cat ~/.hermes/shim.yaml"
        );
        let Some(done) = in_namespaces(&bench, &text) else { return };
        done.expect_stdout("harmless\nunasked 126\nalways 1\n# mine\n")
            .expect_stderr("audit log")
            .expect_stderr("cannot save");
        assert!(bench.exists("data/precious"));
    }
}

#[test]
fn a_reused_pid_inherits_neither_a_grant_nor_a_hosts_protection() {
    let bench = Bench::new();
    bench.write("other/file", "");
    // The shell outside the session chooses the next pid. Both wait on pipes: a loop would take pids.
    let daemon = "next_pid() { sleep 0.05; echo $1 >&3; read -r _ <&4; }
        rm -r data & granted=$!; wait; mv other data
        next_pid $granted; rm -r data & echo reused $(($! == granted)); wait
        next_pid $1; sleep 600 & echo reused $(($! == $1)); (kill $!) && echo killed; echo 0 >&3";
    bench.write("daemon", daemon);
    bench.write("agent", "sh daemon $$ &");
    let text = format!(
        "mkfifo wish done; exec 3<>wish 4<>done; {BINARY} exec --wait --timeout 3 -- sh agent
        until id=$({BINARY} pending | grep -o '^[0-9a-f]\\{{8\\}}'); do sleep 0.05; done
        {BINARY} approve $id >/dev/null
        while read -r pid <&3 && [ $pid != 0 ]; do echo $((pid - 1)) >/proc/sys/kernel/ns_last_pid; echo >&4; done"
    );
    let Some(done) = in_namespaces(&bench, &text) else { return };
    done.expect_stdout("reused 1\nreused 1\nkilled\n").expect_stderr("timed out");
    assert!(bench.exists("data/file"));
}

#[test]
fn sessions_that_share_a_log_are_killed_while_they_write() {
    let bench = Bench::new();
    bench.write("job", "while [ -d data ]; do rm -r data 2>/dev/null; done");
    let mut dice = Dice(7);
    for _ in 0..15 {
        let sessions: Vec<Background> =
            (0..6).map(|_| bench.guarded(Way::Library, &["sh", "job"]).start()).collect();
        std::thread::sleep(Duration::from_millis(100 + dice.roll(200)));
        for pid in bench.own_processes("shim-supervisor") {
            send_signal(pid, Signal::SIGKILL);
        }
        drop(sessions);
    }
    harness::wait_for("the sessions to end", || {
        bench.own_processes("shim-keeper").is_empty().then_some(())
    });
    assert!(bench.exists("data/precious") && !bench.decisions().is_empty());
}

#[test]
fn huge_texts_get_a_verdict_under_a_memory_cap() {
    let bench = Bench::new();
    let texts = [
        "echo hello; ".repeat(2_500_000),
        format!("{}true{}", "echo $(".repeat(50_000), ")".repeat(50_000)),
        format!("rm -r {}", "{a,b}".repeat(200)),
        "echo {1..999999999}{1..999999999}".into(),
    ];
    let lines = texts.iter().map(|text| serde_json::json!({"command": text}).to_string());
    let input: Vec<String> =
        lines.chain(["not json".into(), r#"{"command": "ls"}"#.into()]).collect();
    let capped = format!("ulimit -v 1048576; exec {BINARY} check --batch");
    let done = bench.command("sh").args(["-c", &capped]).input(input.join("\n")).run();
    let answers: Vec<serde_json::Value> =
        done.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(answers.len(), 6, "{}", done.stderr);
    assert!(
        answers[..3].iter().all(|answer| answer["verdict"] != "allow")
            && answers[3]["verdict"].is_string()
    );
    assert!(answers[4]["error"].is_string() && answers[5]["verdict"] == "allow");
}
