//! `exec` behaves as if it were not there.

use nix::sys::signal::Signal;

use crate::harness::{Bench, GUARDED, Run, Way, send_signal, skip, until, wait_for};

#[test]
fn streams_and_status_pass_through() {
    for way in GUARDED {
        let done = Bench::new()
            .guarded(way, &["sh", "-c", "cat; echo oops >&2; exit 42"])
            .input("in\0put")
            .run();
        assert_eq!((done.status, &*done.stdout, &*done.stderr), (42, "in\0put", "oops\n"));
    }
}

#[test]
fn death_by_a_signal_passes_through() {
    for signal in [9, 15, 40] {
        let bench = Bench::new();
        bench.write("job", format!("kill -{signal} $$"));
        bench.guarded(Way::Backstop, &["sh", "job"]).run().expect_status(-signal);
    }
}

#[test]
fn a_missing_or_unrunnable_command_has_the_shells_status() {
    let bench = Bench::new();
    bench
        .shim(&["exec", "--", "no-such-program"])
        .run()
        .expect_status(127)
        .expect_stderr("no-such-program");
    bench
        .shim(&["exec", "--", "data/precious"])
        .run()
        .expect_status(126)
        .expect_stderr("Permission denied");
}

#[test]
fn dispositions_and_descriptors_are_inherited_as_they_are() {
    let bench = Bench::new();
    for setup in ["", "trap '' PIPE HUP; exec 7<data/precious <&-; umask 027;"] {
        for probe in ["grep -E '^(Sig(Ign|Blk)|Umask)' /proc/self/status", "ls /proc/self/fd"] {
            let show =
                |way| bench.sh(&format!("{setup} {} {probe}", bench.prefix(way).join(" "))).stdout;
            for way in GUARDED {
                assert_eq!(show(way), show(Way::Unguarded), "{way:?} {setup}");
            }
        }
    }
}

#[test]
fn what_the_agent_closes_is_closed_for_the_other_side_at_once() {
    for way in GUARDED {
        for (close, line) in [
            ("<&-", "{ yes || echo closed >seen; } | AGENT"),
            (">&-", "AGENT | { cat; echo closed >seen; }"),
            (">&- 2>&-", "AGENT 2>&1 | { cat; echo closed >seen; }"),
            ("7>&-", "AGENT 7>&1 >/dev/null | { cat; echo closed >seen; }"),
        ] {
            let bench = Bench::new();
            bench.write("agent", format!("exec {close}; {}", until("seen")));
            bench.sh(&line.replace("AGENT", &format!("{} sh agent", bench.prefix(way).join(" "))));
            assert_eq!(bench.read("seen"), "closed\n");
        }
    }
}

#[test]
fn a_signal_arrives_once_whether_sent_to_the_process_or_its_group() {
    for target in ["$!", "-$!"] {
        let bench = Bench::new();
        if !bench.can_isolate() {
            return skip("`unshare` cannot make a pid namespace");
        }
        let counter = bench.compile("count_signals.c", &[]);
        let guarded = bench.prefix(Way::Library).join(" ");
        let text = format!(
            "setsid {guarded} {counter} & {}; kill -40 {target}; kill -41 $!; wait $!",
            until("ready")
        );
        bench.isolated(Way::Unguarded, &["sh", "-c", &text]).run().expect_status(1);
    }
}

fn state(pid: i32) -> Option<char> {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(") ")?.1.chars().next()
}

fn start_agent(bench: &Bench) -> (crate::harness::Background, i32) {
    let text = format!("echo $$ >pid; touch ready; {}", until("end"));
    let running = bench.guarded(Way::Library, &["sh", "-c", &text]).start();
    bench.await_file("ready");
    (running, bench.read("pid").trim().parse().unwrap())
}

#[test]
fn stopping_and_continuing_reach_both() {
    let bench = Bench::new();
    let (running, agent) = start_agent(&bench);
    let front = running.child.id() as i32;
    send_signal(front, Signal::SIGTSTP);
    wait_for("both to stop", || {
        (state(front) == Some('T') && state(agent) == Some('T')).then_some(())
    });
    send_signal(front, Signal::SIGCONT);
    bench.write("end", "");
    running.finish().expect_silence();
}

#[test]
fn killing_exec_kills_the_agent_and_leaves_nothing() {
    let bench = Bench::new();
    let (running, agent) = start_agent(&bench);
    let session = bench.session_dir();
    drop(running);
    wait_for("the end", || (state(agent).is_none() && !session.exists()).then_some(()));
}

#[test]
fn a_daemon_outlives_the_agent_and_stays_guarded() {
    for way in GUARDED {
        let bench = Bench::new();
        bench.write(
            "daemon",
            format!("{}; rm -r data 2>refusal; /bin/echo $? >status; touch done", until("go")),
        );
        bench.guarded(way, &["setsid", "-f", "sh", "daemon"]).run().expect_silence();
        let session = bench.session_dir();
        bench.write("go", "");
        bench.await_file("done");
        assert_eq!(bench.read("status"), "126\n");
        assert!(bench.exists("data/precious") && bench.read("refusal").contains("nobody is there"));
        wait_for("the session to end", || (!session.exists()).then_some(()));
    }
}

#[test]
fn a_session_is_logged_and_tidied_by_the_time_exec_returns() {
    let bench = Bench::new();
    bench.shim(&["exec", "--", "sh", "-c", "exit 3"]).run().expect_status(3);
    let records = bench.audit();
    assert_eq!((records.len(), &records[1]["status"]), (2, &3.into()), "{records:?}");
    assert_eq!(bench.root.path().join("run/hermes-shim").read_dir().unwrap().count(), 0);
    assert_eq!(
        (bench.own_processes("shim-keeper"), bench.own_processes("shim-supervisor")),
        (vec![], vec![])
    );
}
