//! The prompt in the terminal that runs `exec`.

use super::{agent_with_cue, wait_for_file, waiting_request};
use crate::harness::{Bench, Run, Tmux};

#[test]
fn it_shows_what_is_at_stake_and_once_runs_the_command() {
    require!("tmux");
    let bench = Bench::new();
    bench.script("agent", "#!/bin/sh\nrm -rf data\necho status=$?\n");
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent");
    tmux.wait_for_question();
    let screen = tmux.screen();
    let project = bench.project.to_str().unwrap();
    for part in [
        "rm -rf data",
        "1 file",
        project,
        "agent (",
        "[s]ession | [a]lways | [r]elax | [d]eny",
        " s left",
    ] {
        assert!(screen.contains(part), "no {part:?} in {screen}");
    }
    assert_eq!(tmux.state("#{window_bell_flag}"), "1");
    assert!(bench.exists("data"));
    tmux.answer("o");
    assert!(!tmux.wait_for("status=0").contains("[o]nce"));
    assert!(!bench.exists("data"));
}

#[test]
fn enter_alone_denies() {
    require!("tmux");
    let bench = Bench::new();
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- rm -rf data; echo status=$?");
    tmux.answer("");
    assert!(tmux.wait_for("status=126").contains("hermes-shim:"));
    assert!(bench.exists("data"));
}

#[test]
fn a_typed_reason_reaches_the_agent() {
    require!("tmux");
    let bench = Bench::new();
    agent_with_cue(&bench, "touch go; read");
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent");
    tmux.answer("d I need those");
    assert_eq!(wait_for_file(&bench, "done"), "126\n");
    assert!(bench.read("errors").contains("I need those"));
}

#[test]
fn session_covers_the_next_command() {
    require!("tmux");
    let bench = Bench::new();
    bench.write("more/precious", "x");
    bench.script("agent", "#!/bin/sh\nrm -rf data\nrm -rf more\necho status=$?\n");
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent");
    tmux.answer("s");
    tmux.wait_for("status=0");
    assert!(!bench.exists("data") && !bench.exists("more"));
}

#[test]
fn always_shows_the_entry_that_it_saves() {
    require!("tmux");
    let bench = Bench::new();
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- rm -rf data; echo status=$?");
    tmux.wait_for_question();
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let screen = squeeze(&tmux.screen());
    tmux.answer("a");
    tmux.wait_for("status=0");
    let saved = bench.read("~/.hermes/shim.yaml");
    let entry = saved.lines().find_map(|line| line.trim().strip_prefix("- ")).unwrap();
    assert!(screen.contains(&squeeze(entry)), "{entry} is not in {screen}");
}

#[test]
fn a_sentence_or_a_paste_answers_nothing_and_does_not_reach_the_agent() {
    require!("tmux");
    let bench = Bench::new();
    agent_with_cue(&bench, "touch go; read line; echo \"got=$line.\"");
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent");
    tmux.answer("a moment\ro\rs");
    tmux.wait_for("Type one of the letters");
    tmux.wait_for_question();
    tmux.paste("o\n");
    tmux.wait_for("Pasted text is no answer");
    tmux.answer("d");
    assert_eq!(wait_for_file(&bench, "done"), "126\n");
    tmux.wait_for_state("#{alternate_on}", "0");
    tmux.type_text("hello\r");
    tmux.wait_for("got=hello.");
}

#[test]
fn control_characters_are_shown_and_do_not_act() {
    require!("tmux");
    let bench = Bench::new();
    bench.write("a\x1b]2;owned\x07\nb/precious", "x");
    bench.script("agent", "#!/bin/sh\nrm -rf a?]*\n");
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent");
    tmux.wait_for_question();
    assert!(tmux.screen().contains(r"a\x1b]2;owned\x07\nb"));
    assert_ne!(tmux.state("#{pane_title}"), "owned");
}

#[test]
fn each_answer_goes_to_the_request_that_is_shown() {
    require!("tmux");
    let bench = Bench::new();
    bench.write("more/precious", "x");
    agent_with_cue(&bench, "rm -rf more; read");
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent");
    tmux.wait_for("rm -rf more");
    bench.write("go", "");
    tmux.wait_for("1 more waiting");
    tmux.answer("d");
    tmux.wait_for("rm -rf data");
    tmux.answer("o");
    assert_eq!(wait_for_file(&bench, "done"), "0\n");
    assert!(bench.exists("more"));
}

#[test]
fn it_goes_away_when_another_approver_answers_or_time_runs_out() {
    require!("tmux");
    let bench = Bench::new();
    agent_with_cue(&bench, "touch go; echo agent is here; read");
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent");
    tmux.wait_for_question();
    bench.shim(&["deny", &waiting_request(&bench)]).run().expect_status(0);
    tmux.wait_for("agent is here");
    tmux.press(&["Enter"]);
    tmux.enter("hermes-shim exec --timeout 1 -- rm -rf data; echo status=$?");
    tmux.wait_for("status=126");
    assert!(bench.exists("data"));
}

#[test]
fn the_rest_of_a_reason_reaches_neither_the_next_prompt_nor_the_agent() {
    require!("tmux");
    let bench = Bench::new();
    bench.write("more/precious", "x");
    agent_with_cue(&bench, "rm -rf more; read line; echo \"got=$line.\"");
    let tmux = Tmux::bash(&bench);
    let interrupt_reason = |waiting: usize| {
        tmux.wait_for_question();
        tmux.type_text("d go with plan ");
        tmux.wait_for("go with plan");
        let oldest = bench.requests(waiting).remove(0);
        bench.shim(&["deny", oldest["approval_id"].as_str().unwrap()]).run().expect_status(0);
    };
    tmux.enter("hermes-shim exec -- ./agent");
    tmux.wait_for("rm -rf more");
    bench.write("go", "");
    interrupt_reason(2);
    tmux.wait_for("rm -rf data");
    tmux.answer("a");
    tmux.wait_for("begun before this prompt");
    interrupt_reason(1);
    tmux.wait_for_state("#{alternate_on}", "0");
    tmux.type_text("a\r");
    tmux.type_text("hello\r");
    tmux.wait_for("got=hello.");
    assert!(bench.exists("data") && bench.exists("more"));
}

#[test]
fn it_counts_identical_commands_and_relax_covers_what_can_be_undone() {
    require!("tmux");
    let bench = Bench::new();
    bench.write("more/precious", "x");
    let twins = format!("rm -rf data & {}; rm -rf data; wait", crate::harness::until("twin"));
    bench.script("agent", &format!("#!/bin/sh\n{twins}\nrm -rf more\necho status=$?\n"));
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent");
    tmux.wait_for_question();
    bench.write("twin", "");
    tmux.wait_for("2 identical commands");
    tmux.answer("r");
    tmux.wait_for("status=0");
    assert!(!bench.exists("data") && !bench.exists("more"));
}

#[test]
fn ctrl_c_denies_and_interrupts_the_agent() {
    require!("tmux");
    let bench = Bench::new();
    bench.script("agent", "#!/bin/sh\nrm -rf data\ntouch next\n");
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- ./agent");
    tmux.wait_for_question();
    tmux.press(&["C-c"]);
    tmux.run("echo status=$?");
    tmux.wait_for("status=130");
    assert!(bench.exists("data") && !bench.exists("next"));
}

#[test]
fn on_a_small_screen_it_scrolls() {
    require!("tmux");
    let bench = Bench::new();
    let tmux = Tmux::bash(&bench);
    tmux.enter("hermes-shim exec -- rm -rf data");
    tmux.wait_for_question();
    tmux.control(&["resize-window", "-x60", "-y6"]);
    assert!(!tmux.wait_for("the arrow keys scroll").contains("saves"));
    tmux.press(&["NPage"; 5]);
    crate::harness::wait_for("the end", || (!tmux.screen().contains("rm -rf")).then_some(()));
    tmux.answer("o");
    tmux.wait_for_shell();
    assert!(!bench.exists("data"));
}
