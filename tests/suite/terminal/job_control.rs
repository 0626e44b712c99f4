//! To the shell, `exec` is the agent.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{agent_with_cue, wait_for_file};
use crate::harness::{Bench, Tmux, wait_for};

const READS_A_LINE: &str = "#!/bin/bash\necho started; read line; echo \"got=$line.\"\n";

#[test]
fn output_is_whole_and_a_daemon_that_holds_the_terminal_is_not_waited_for() {
    require!("tmux");
    let bench = Bench::new();
    let daemon = "(until [ -e stop ] || [ ! -e data ]; do sleep 0.05; done; echo >alive) &";
    bench.script("agent", &format!("#!/bin/sh\n{daemon}\nseq 100000\nexit 7\n"));
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent; echo status=$?");
    tmux.wait_for("End with `hermes-shim stop`.\nstatus=7");
    tmux.wait_for("99999\n100000\nhermes-shim: ");
    bench.write("stop", "");
    wait_for_file(&bench, "alive");
}

#[test]
fn ctrl_c_ends_the_agent_and_the_script_that_runs_it() {
    require!("tmux");
    let bench = Bench::new();
    bench.script("agent", READS_A_LINE);
    let tmux = Tmux::bash(&bench);
    tmux.enter("bash -c 'hermes-shim exec -- ./agent; touch next'");
    tmux.wait_for("started");
    tmux.press(&["C-c"]);
    tmux.run("echo status=$?");
    tmux.wait_for("status=130");
    assert!(!bench.exists("next"));
}

#[test]
fn ctrl_z_and_fg_work_also_under_a_script_and_in_a_pipeline() {
    require!("tmux");
    let bench = Bench::new();
    bench.script("agent", READS_A_LINE);
    let guarded = "hermes-shim exec -- ./agent";
    for line in [guarded, &format!("sh -c '{guarded}; :'"), &format!("{guarded} | cat")] {
        let tmux = Tmux::bash(&bench);
        tmux.enter(line);
        tmux.wait_for("started");
        tmux.press(&["C-z"]);
        tmux.wait_for("Stopped");
        tmux.enter("fg");
        tmux.wait_for_cursor_line(str::is_empty);
        tmux.type_text("hello\r");
        tmux.wait_for("got=hello.");
    }
}

#[test]
fn vim_can_be_suspended_at_a_prompt_and_the_prompt_comes_back() {
    require!("tmux", "vim");
    let bench = Bench::new();
    bench.write("notes", "first line\n");
    agent_with_cue(&bench, "exec vim -u NONE -n notes");
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent");
    tmux.wait_for("first line");
    bench.write("go", "");
    tmux.wait_for_question();
    tmux.press(&["C-z"]);
    tmux.wait_for("Stopped");
    tmux.enter("fg");
    tmux.answer("o");
    tmux.wait_for("first line");
    assert_eq!(wait_for_file(&bench, "done"), "0\n");
    tmux.type_text(":q\r");
    tmux.wait_for_shell();
}

#[test]
fn ctrl_z_does_nothing_where_no_shell_could_continue_the_agent() {
    require!("tmux");
    let bench = Bench::new();
    bench.script("agent", READS_A_LINE);
    let tmux = Tmux::start(&bench, &["hermes-shim", "exec", "--", "./agent"]);
    tmux.wait_for("started");
    tmux.press(&["C-z"]);
    tmux.wait_for("^Z");
    tmux.type_text("hello\r");
    tmux.wait_for("got=hello.");
}

#[test]
fn a_background_job_leaves_the_keyboard_alone_and_prompts_after_fg() {
    require!("tmux");
    let bench = Bench::new();
    agent_with_cue(&bench, "echo started; read line; echo \"got=$line.\"");
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent &");
    tmux.wait_for("started");
    tmux.type_text("touch go\r");
    tmux.wait_for("a background job waits for approval");
    tmux.type_text("fg\r");
    tmux.answer("o");
    assert_eq!(wait_for_file(&bench, "done"), "0\n");
    tmux.wait_for_state("#{alternate_on}", "0");
    tmux.type_text("hello\r");
    tmux.wait_for("got=hello.");
}

#[test]
fn a_job_that_reads_in_the_background_is_stopped_each_time() {
    require!("tmux");
    let bench = Bench::new();
    // The reader is not the agent itself, and the whole group must stop.
    bench.script("agent", "#!/bin/sh\necho started; line=$(head -n1); echo \"got=$line.\"\n");
    for line in ["hermes-shim exec -- ./agent", "hermes-shim exec -- ./agent | cat"] {
        let tmux = Tmux::bash(&bench);
        tmux.enter(line);
        tmux.wait_for("started");
        tmux.press(&["C-z"]);
        for _ in 0..2 {
            tmux.run("clear; bg; wait %1; echo status=$?; jobs -l");
            assert!(tmux.wait_for("status=149").contains("Stopped (tty input)"));
        }
        tmux.enter("fg");
        tmux.wait_for_cursor_line(str::is_empty);
        tmux.type_text("hello\r");
        tmux.wait_for("got=hello.");
    }
}

#[test]
fn a_request_is_told_of_while_the_job_is_stopped() {
    require!("tmux");
    let bench = Bench::new();
    agent_with_cue(&bench, "echo started; read line");
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent");
    tmux.wait_for("started");
    tmux.press(&["C-z"]);
    tmux.wait_for("Stopped");
    bench.write("go", "");
    tmux.wait_for(&format!("hermes-shim approve {}", super::waiting_request(&bench)));
    tmux.type_text("fg\r");
    tmux.answer("o");
    assert_eq!(wait_for_file(&bench, "done"), "0\n");
}

#[test]
fn a_background_job_that_sets_the_modes_is_stopped() {
    require!("tmux");
    let bench = Bench::new();
    bench
        .script("agent", "#!/bin/bash\nstty -icanon; echo raw; read -n1 key; echo \"got=$key.\"\n");
    let tmux = Tmux::bash(&bench);
    tmux.enter("set -b; hermes-shim exec -- ./agent &");
    tmux.wait_for("Stopped");
    tmux.type_text("fg\rx");
    tmux.wait_for("got=x.");
}

#[test]
fn type_ahead_reaches_the_agent_once_with_its_end_of_file() {
    require!("tmux");
    let bench = Bench::new();
    let tmux = Tmux::bash(&bench);
    tmux.enter("echo; until [ -e go ]; do sleep 0.05; done; hermes-shim exec -- tr a-z A-Z");
    tmux.wait_for_cursor_line(str::is_empty);
    tmux.type_text("ahead\r\x04");
    tmux.wait_for("ahead");
    bench.write("go", "");
    tmux.wait_for_shell();
    assert!(tmux.screen().contains("\nahead\nAHEAD\n"), "{}", tmux.screen());
}

#[test]
fn a_line_that_was_pasted_with_the_command_brings_no_end_of_file() {
    require!("tmux");
    let bench = Bench::new();
    bench.write("agent", "read a; echo got=$a.; read b; echo got=$b.");
    let tmux = Tmux::bash(&bench);
    tmux.wait_for_shell();
    tmux.type_text("hermes-shim exec -- sh agent\rone\r");
    tmux.wait_for("got=one.");
    tmux.type_text("two\r");
    tmux.wait_for("got=two.");
}

#[test]
fn type_ahead_that_the_agent_leaves_goes_to_the_shell_where_the_kernel_permits() {
    require!("tmux");
    let bench = Bench::new();
    let probe = format!("{} 2>said; echo done >>said", bench.compile("type_in.c", &[]));
    let _probe = Tmux::start(&bench, &["sh", "-c", &probe]);
    let is_permitted = wait_for_file(&bench, "said") == "done\n";
    bench.script("agent", READS_A_LINE);
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent");
    tmux.wait_for("started");
    tmux.type_text("mine\recho $((6 * 7))th\r");
    tmux.wait_for("got=mine.");
    if is_permitted {
        tmux.wait_for("42th");
    }
    tmux.enter("echo $((7 * 7))th");
    assert_eq!(tmux.wait_for("49th").contains("42th"), is_permitted);
}

#[test]
fn a_paste_larger_than_any_buffer_arrives_whole() {
    require!("tmux");
    let bench = Bench::new();
    let text: String = (0..40_000).map(|number| format!("{number}\n")).collect();
    let file = bench.write("text", &text);
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- sh -c 'echo $((1 + 1))go; tee copy'");
    tmux.wait_for("2go");
    tmux.control(&["load-buffer", file.to_str().unwrap(), ";", "paste-buffer"]);
    tmux.press(&["C-d"]);
    tmux.wait_for_shell();
    assert!(bench.read("copy") == text);
}

#[test]
fn a_signal_to_the_job_reaches_the_agent() {
    require!("tmux");
    let bench = Bench::new();
    bench.script(
        "agent",
        "#!/bin/sh\ntrap 'exit 9' TERM; echo started; while :; do sleep 0.05; done\n",
    );
    let tmux = Tmux::bash(&bench);
    tmux.enter("sh -c 'echo $$ >pid; exec hermes-shim exec -- ./agent'; echo status=$?");
    tmux.wait_for("started");
    kill(Pid::from_raw(bench.read("pid").trim().parse().unwrap()), Signal::SIGTERM).unwrap();
    tmux.wait_for("status=9");
}

#[test]
fn a_hang_up_reaches_the_agent_and_ends_exec() {
    require!("tmux");
    let bench = Bench::new();
    bench.script(
        "agent",
        "#!/bin/sh\ntrap 'echo >hup; exit' HUP; echo started; while :; do sleep 0.05; done\n",
    );
    let tmux = Tmux::start(&bench, &["hermes-shim", "exec", "--", "./agent"]);
    tmux.wait_for("started");
    let stat = format!("/proc/{}/stat", tmux.state("#{pane_pid}"));
    drop(tmux);
    wait_for_file(&bench, "hup");
    let has_ended = || std::fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z "));
    wait_for("exec to end", || has_ended().then_some(()));
}
