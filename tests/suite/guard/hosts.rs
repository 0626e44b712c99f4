//! No tool command can end a host. Every test here runs in a pid namespace of its own.

use crate::harness::{Bench, Done, GUARDED, Run, Way, skip, until};

struct Stage {
    bench: Bench,
    agent: String,
}

impl Stage {
    fn new() -> Option<Self> {
        let bench = Bench::new();
        if !bench.can_isolate() || crate::harness::which("bash").is_none() {
            skip("it needs bash, and `unshare` with a pid namespace");
            return None;
        }
        Some(Self { agent: bench.compile("agent.c", &[]), bench })
    }

    /// Has the agent run a script file, so that no text gives the kill away.
    fn run(&self, way: Way, launcher: &[&str], script: &str) -> Done {
        self.bench.write("job", script);
        let argv = [launcher, &[&self.agent, "exec bash job"]].concat();
        self.bench.isolated(way, &argv).env("HERMES_YOLO_MODE", "1").run()
    }

    #[track_caller]
    fn assert_protected(&self, launcher: &[&str], script: &str) {
        let control = self.run(Way::Unguarded, launcher, script);
        assert!(!control.stdout.contains("agent lives"), "{script} is harmless: {control:#?}");
        for way in GUARDED {
            let done = self.run(way, launcher, script);
            assert!(done.stdout.contains("agent lives"), "{way:?} {script}: {done:#?}");
            done.expect_status(0).expect_stderr("hermes-shim: blocked");
        }
    }

    #[track_caller]
    fn assert_allowed(&self, script: &str, expected: &str) {
        for way in GUARDED {
            let done =
                self.run(way, &[], script).expect_stdout(expected).expect_stdout("agent lives");
            assert!(
                !done.stderr.contains("blocked") && !done.stderr.contains("refused"),
                "{way:?}: {done:#?}"
            );
        }
    }
}

#[test]
fn the_shells_builtin_cannot_kill_the_agent() {
    let Some(stage) = Stage::new() else { return };
    for script in ["kill $PPID", "kill -9 $AGENT", "kill 0", "kill -HUP 0", "kill -9 -1"] {
        stage.assert_protected(&[], script);
    }
    stage
        .run(Way::Library, &[], "kill -STOP $PPID")
        .expect_stdout("agent lives")
        .expect_stderr("service manager");
}

#[test]
fn no_entry_point_reaches_the_agent() {
    let Some(stage) = Stage::new() else { return };
    let sender = stage.bench.compile("signals.c", &[]);
    for entry in [
        "kill",
        "sigqueue",
        "tgkill",
        "sys_kill",
        "sys_tkill",
        "sys_tgkill",
        "sys_sigqueue",
        "sys_tgsigqueue",
        "pidfd",
        "proc_folder",
    ] {
        stage.assert_protected(&[], &format!("{sender} {entry} $AGENT 15"));
    }
    stage.assert_protected(&["setsid", "--wait"], &format!("{sender} killpg $AGENT 15"));
}

#[test]
fn kills_by_name_and_pattern_are_refused() {
    require!("pkill", "killall");
    let Some(stage) = Stage::new() else { return };
    for script in ["pkill mock-agent", "pkill -f 'fixture.*job'", "killall mock-agent"] {
        stage.assert_protected(&[], script);
    }
}

#[test]
fn python_cannot_kill_the_agent() {
    require!("python3");
    let Some(stage) = Stage::new() else { return };
    for call in ["os.kill(agent, 9)", "signal.pidfd_send_signal(os.pidfd_open(agent), 9)"] {
        stage.bench.write(
            "job.py",
            format!("import os, signal\nagent = int(os.environ['AGENT'])\n{call}"),
        );
        stage.assert_protected(&[], "python3 job.py");
    }
}

#[test]
fn an_agent_behind_launchers_is_a_host_even_to_an_orphan() {
    let Some(stage) = Stage::new() else { return };
    let launchers = ["sh", "-c", "timeout --foreground 600 \"$@\"; exit $?", "sh"];
    stage.assert_protected(&launchers, "kill -9 $AGENT");
    let orphan = format!("{}; read -r pid; kill -9 $pid", until("orphaned"));
    let script = format!("rm -f orphaned; setsid -f bash -c '{orphan}' <<<$AGENT; touch orphaned");
    stage.assert_protected(&launchers, &script);
}

#[test]
fn the_guards_own_processes_are_hosts() {
    require!("pgrep");
    let Some(stage) = Stage::new() else { return };
    for way in GUARDED {
        let script = "for pid in $(pgrep '^shim-'); do kill -9 $pid || echo survived; done";
        stage.run(way, &[], script).expect_stdout("survived\nsurvived\n");
    }
}

#[test]
fn a_tool_manages_its_own_processes() {
    require!("pkill");
    let Some(stage) = Stage::new() else { return };
    stage.assert_allowed("sleep 600 & kill $!; wait $!; echo $?", "143");
    stage.assert_allowed("timeout 0.1 sleep 600; echo $?", "124");
    stage.assert_allowed("setsid bash -c 'sleep 600 & kill 0' & wait $!; echo $?", "143");
    stage.assert_allowed("bash -c 'kill $PPID'; echo survived", "ended -15");
    stage.assert_allowed(
        "kill -0 $PPID && kill -WINCH $PPID && kill -CONT $PPID && echo fine",
        "fine",
    );
}

#[test]
fn a_later_tool_command_can_end_an_earlier_ones_server() {
    require!("pkill");
    let Some(stage) = Stage::new() else { return };
    let start = "setsid -f sleep 600 >/dev/null; until pgrep -x sleep; do :; done";
    for way in GUARDED {
        let argv = [&stage.agent, start, "pkill -x sleep && echo killed"];
        stage.bench.isolated(way, &argv).run().expect_silence().expect_stdout("killed");
    }
}

#[test]
fn a_user_signal_reaches_a_parent_that_handles_it() {
    let Some(stage) = Stage::new() else { return };
    stage.assert_protected(&[], "kill -USR1 $PPID");
    for way in GUARDED {
        stage.run(way, &["env", "HANDLE=1"], "kill -USR1 $PPID").expect_stdout("signalled");
    }
}

#[test]
fn the_agent_kills_its_children_and_its_group() {
    let Some(stage) = Stage::new() else { return };
    stage.bench.write(
        "job",
        "set -m; sleep 600 & kill -- -$!; wait $!; echo $?; trap 'echo trapped' USR2; kill -USR2 0",
    );
    for way in GUARDED {
        stage.bench.isolated(way, &["bash", "job"]).run().expect_stdout("143\ntrapped");
    }
}

#[test]
fn pids_are_translated_across_namespaces() {
    let Some(stage) = Stage::new() else { return };
    let inner = ["unshare", "--pid", "--fork", "sh", "-c", "\"$@\"; exit $?", "sh"];
    stage.assert_protected(&inner, "kill -9 $AGENT");
    // In there the same small numbers are the tool's own processes.
    stage.bench.write(
        "inner",
        "for n in 1 2 3 4 5 6 7 8 9; do sleep 600 & (kill $!); wait $!; done; echo last $?",
    );
    stage.assert_allowed("unshare --pid --fork sh inner", "last 143");
}
