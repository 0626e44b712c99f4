//! `exec` with some of its streams piped or redirected.

use nix::sys::signal::Signal;

use super::{agent_with_cue, wait_for_file};
use crate::harness::{Bench, Tmux, send_signal, wait_for};

#[test]
fn only_the_streams_that_were_the_terminal_are_one() {
    require!("tmux");
    let bench = Bench::new();
    bench.script(
        "agent",
        "#!/bin/sh\nfor fd in 0 1 2; do [ -t $fd ] && s=${s}t || s=${s}-; done\necho $s >>seen\n",
    );
    let tmux = Tmux::bash(&bench);
    tmux.run(
        "g='hermes-shim exec -- ./agent'; $g; $g | cat; $g 2>log; echo | $g; $g </dev/null &>log",
    );
    assert_eq!(bench.read("seen"), "ttt\nt-t\ntt-\n-tt\n---\n");
}

#[test]
fn under_tee_lines_stay_straight_typing_works_and_a_prompt_appears() {
    require!("tmux");
    let bench = Bench::new();
    bench.script(
        "agent",
        "#!/bin/sh\necho one; echo two; read name; rm -rf $name; echo gone; cat\n",
    );
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent | tee log");
    tmux.wait_for("\none\ntwo\n");
    tmux.type_text("datx\x7fa\r");
    tmux.answer("o");
    assert!(tmux.wait_for("gone").contains("\ntwo\ndata\n"));
    tmux.type_text("a\rb\r\x04");
    tmux.wait_for_shell();
    assert_eq!(bench.read("log"), "one\ntwo\ngone\na\nb\n");
    assert!(!bench.exists("data"));
}

#[test]
fn a_password_stays_hidden_and_raw_keys_arrive_when_output_goes_to_a_file() {
    require!("tmux");
    let bench = Bench::new();
    let agent = "#!/bin/bash\nread -sp 'word? ' word; read -n1 -p 'key? ' key; echo $word $key\n";
    bench.script("agent", agent);
    let tmux = Tmux::bash(&bench);
    tmux.enter("stty -g >before; hermes-shim exec -- ./agent >out; stty -g >after");
    tmux.wait_for("word?");
    tmux.type_text("secret\r");
    tmux.wait_for("key?");
    tmux.type_text("k");
    tmux.wait_for_shell();
    assert_eq!(bench.read("out"), "secret k\n");
    assert!(!tmux.screen().contains("secret"));
    assert_eq!(bench.read("before"), bench.read("after"));
}

#[test]
fn piped_input_is_the_agents_and_never_an_answer() {
    require!("tmux");
    let bench = Bench::new();
    bench.script(
        "agent",
        "#!/bin/sh\nrm -rf data; read a; echo \"$a?\"; read b </dev/tty; echo \"$a$b.\"\n",
    );
    let tmux = Tmux::bash(&bench);
    tmux.enter("yes o | hermes-shim exec -- ./agent");
    tmux.answer("d");
    tmux.wait_for("\no?");
    tmux.type_text("k\r");
    tmux.wait_for("ok.");
    assert!(bench.exists("data"));
}

#[test]
fn a_pager_keeps_its_keys_and_steps_aside_for_a_prompt() {
    require!("tmux", "less");
    let bench = Bench::new();
    agent_with_cue(&bench, "seq 1000 1100; until [ -e done ]; do sleep 0.05; done");
    let tmux = Tmux::bash(&bench);
    tmux.enter("stty -g >before; hermes-shim exec -- ./agent | less; stty -g >after");
    tmux.wait_for("1028");
    tmux.type_text(" ");
    tmux.wait_for("1057");
    bench.write("go", "");
    tmux.answer("o");
    assert_eq!(wait_for_file(&bench, "done"), "0\n");
    tmux.wait_for("1057");
    tmux.type_text(" ");
    tmux.wait_for("1086");
    tmux.type_text("q");
    assert_eq!(wait_for_file(&bench, "after"), bench.read("before"));
}

#[test]
fn ctrl_c_reaches_the_whole_pipeline() {
    require!("tmux");
    let bench = Bench::new();
    let script =
        "#!/bin/sh\ntrap 'echo >$1; exit' INT; echo $1 runs >&2; while :; do sleep 0.05; done\n";
    bench.script("agent", script);
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent left | ./agent right");
    tmux.wait_for("left runs");
    tmux.wait_for("right runs");
    tmux.press(&["C-c"]);
    tmux.wait_for_shell();
    assert!(bench.exists("left") && bench.exists("right"));
}

#[test]
fn ctrl_c_counts_even_if_the_end_of_the_input_overtakes_it() {
    require!("tmux");
    for (trap, status) in [("-", "130\n"), ("'exit 130'", "130\n"), ("''", "0\n")] {
        let bench = Bench::new();
        bench.script("agent", &format!("#!/bin/sh\ntrap {trap} INT; echo started; cat; exit\n"));
        bench.write("front", "echo $$ >pid; exec hermes-shim exec -- ./agent");
        let line = "trap : INT; { echo fed; exec sleep 600; } | sh front; echo $? >status";
        let tmux = Tmux::start(&bench, &["bash", "-c", line]);
        tmux.wait_for("started\nfed");
        // Stopped, `exec` loses the race for certain. The agent's end continues it.
        let front: i32 = bench.read("pid").trim().parse().unwrap();
        send_signal(front, Signal::SIGSTOP);
        let stat = || std::fs::read_to_string(format!("/proc/{front}/stat")).unwrap();
        wait_for("it to stop", || stat().contains(") T ").then_some(()));
        tmux.press(&["C-c"]);
        assert_eq!(wait_for_file(&bench, "status"), status, "trap {trap}");
    }
}

#[test]
fn an_agent_that_handles_ctrl_c_keeps_its_own_status() {
    require!("tmux");
    let bench = Bench::new();
    let agent = "trap 'trap - INT; exit 3' INT; echo started; while :; do sleep 0.05; done";
    bench.write("agent", agent);
    let tmux = Tmux::bash(&bench);
    tmux.enter("sleep 600 | hermes-shim exec -- sh agent");
    tmux.wait_for("started");
    tmux.press(&["C-c"]);
    tmux.run("echo status=$?");
    tmux.wait_for("status=3");
}

#[test]
fn a_pipe_that_the_agent_closes_is_closed_in_a_terminal_too() {
    require!("tmux");
    let bench = Bench::new();
    bench.write("agent", "exec <&- >&-; until [ -e read ] && [ -e written ]; do sleep 0.05; done");
    let tmux = Tmux::bash(&bench);
    tmux.run("{ yes; touch written; } | hermes-shim exec -- sh agent | { cat; touch read; }");
    assert!(bench.exists("read") && bench.exists("written"));
}
