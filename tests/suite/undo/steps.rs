//! What counts as a step, and what it is called.

use crate::harness::{Bench, GUARDED, Run, Way, until, wait_for};

#[test]
fn each_tool_command_is_a_step_with_its_own_text() {
    for way in GUARDED {
        let bench = Bench::new();
        bench.write("notes", "mine");
        bench.act(
            way,
            &[
                "cd data && rm precious",
                "cat notes",
                "echo TOKEN=hunter2hunter2 > notes; mkdir new; mv notes new/",
            ],
        );
        assert_eq!(
            bench.changes(),
            [&["deleted data/precious"][..], &["changed new/notes", "moved notes", "created new"]],
            "{way:?}"
        );
        let steps = bench.steps();
        assert_eq!(
            (&steps[0]["step"], &steps[0]["command"]),
            (&1.into(), &"cd data && rm precious".into())
        );
        assert!(
            steps[1]["step"] == 2 && !steps[1]["command"].as_str().unwrap().contains("hunter2"),
            "{steps:#?}"
        );
    }
}

#[test]
fn an_agents_own_burst_ends_at_a_tool_command() {
    require!("python3");
    let bench = Bench::new();
    let agent = "import os; open('a', 'w').close(); open('b', 'w').close(); os.system('true'); os.remove('a')";
    bench.guarded(Way::Library, &["python3", "-Sc", agent]).run().expect_silence();
    assert_eq!(bench.changes(), [&["created a", "created b"][..], &["deleted a"]]);
}

#[test]
fn a_shell_that_the_gate_clears_is_a_step_even_after_it_has_become_its_command() {
    require!("perl", "bash");
    let bench = Bench::new();
    let agent = "system 'bash', '-c', qq(mkdir $_) for qw(a b c)";
    bench.guarded(Way::Library, &["perl", "-e", agent]).run().expect_silence();
    let commands: Vec<_> = bench.steps().iter().map(|step| step["command"].clone()).collect();
    assert_eq!(commands, ["mkdir a", "mkdir b", "mkdir c"]);
}

#[test]
fn a_pause_ends_the_step_of_a_process_that_lives_on_and_not_that_of_a_tool_command() {
    // The pause itself is what is tested.
    let text = "echo one > data/precious; sleep 2.5; echo two > data/precious";
    let bench = Bench::new();
    let tool_command = Bench::new();
    let running = tool_command.agent(Way::Library, &[text]).start();
    bench.guarded(Way::Library, &["sh", "-c", text]).run().expect_silence();
    assert_eq!(bench.changes(), [["changed data/precious"], ["changed data/precious"]]);
    bench.undo(&[]).expect_status(0);
    assert_eq!(bench.read("data/precious"), "one\n");
    running.finish().expect_status(0);
    assert_eq!(tool_command.changes(), [["changed data/precious"]]);
}

#[test]
fn a_step_that_leaves_all_as_it_was_is_not_listed_and_keeps_no_copy() {
    require!("git", "sqlite3");
    for way in GUARDED {
        let bench = Bench::new();
        bench.sh("git init -q; git add .; git commit -qm one; sqlite3 x.db 'pragma journal_mode = wal; create table t (v)'; touch data/precious");
        let quiet = [
            "sqlite3 x.db 'select * from t'",
            "git status",
            "touch x.db; sed -i s/none/x/ data/precious",
            "mkdir t; echo > t/f; rm -r t",
        ];
        bench.act(way, &[&quiet[..], &["mkdir last"]].concat());
        assert_eq!(bench.changes(), [["created last"]], "{way:?}");
        assert_eq!((bench.steps()[0]["step"].as_u64(), bench.copies()), (Some(1), 0), "{way:?}");
    }
}

#[test]
fn a_running_session_shows_its_changes_and_can_be_undone() {
    let bench = Bench::new();
    let agent =
        bench.agent(Way::Library, &[format!("rm data/precious; {}", until("../go"))]).start();
    wait_for("the delete", || (!bench.exists("data/precious")).then_some(()));
    assert_eq!(bench.changes(), [["deleted data/precious"]]);
    assert_eq!(bench.shim(&["sessions", "--json"]).run().json()[0]["running"], true);
    bench.undo(&[]).expect_status(0);
    bench.write("../go", "");
    agent.finish().expect_status(0);
    assert!(bench.exists("data/precious") && bench.steps()[0]["undone"] == true);
}

#[test]
fn a_step_that_ran_a_static_program_unseen_says_so() {
    let bench = Bench::new();
    let Some(unlink) = bench.try_compile("cc", "raw_unlink.c", &["-static"]) else {
        return crate::harness::skip("the compiler cannot link statically");
    };
    bench.act(Way::Library, &[format!("{unlink} data/precious")]);
    assert_eq!(bench.steps()[0]["incomplete"], true);
    bench.shim(&["changes"]).run().expect_stdout("perhaps incomplete");

    let bench_with_backstop = Bench::new();
    bench_with_backstop.act(Way::Backstop, &[format!("{unlink} data/precious")]);
    assert_eq!(bench_with_backstop.steps()[0]["incomplete"], false);
    assert_eq!(bench_with_backstop.changes(), [["deleted data/precious"]]);
}

#[test]
fn what_a_descriptor_writes_after_its_step_goes_back_with_that_step() {
    let bench = Bench::new();
    let daemon = format!("(echo early; {}; echo late) > data/precious &", until("later"));
    bench.act(
        Way::Library,
        &[
            format!("{daemon} until grep -q early data/precious; do sleep 0.01; done"),
            "touch later".into(),
        ],
    );
    wait_for("the session's end", || bench.own_processes("shim-keeper").is_empty().then_some(()));
    assert_eq!(bench.read("data/precious"), "early\nlate\n");
    bench.undo(&["--all"]).expect_status(0);
    assert_eq!(bench.read("data/precious"), "a day's work\n");
}

#[test]
fn an_agent_that_starts_itself_once_more_makes_a_step_of_each_burst() {
    require!("python3");
    let bench = Bench::new();
    let agent = "import subprocess, sys
if len(sys.argv) == 1: sys.exit(subprocess.call([sys.executable, '-S', sys.argv[0], 'again']))
open('first', 'w').close()
subprocess.run(['sh', '-c', 'echo > second'], stdin=subprocess.DEVNULL, capture_output=True)
open('third', 'w').close()";
    bench.write("../agent.py", agent);
    bench.guarded(Way::Library, &["python3", "../agent.py"]).run().expect_status(0);
    assert_eq!(bench.changes(), [["created first"], ["created second"], ["created third"]]);
}
