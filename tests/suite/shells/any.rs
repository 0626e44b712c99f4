//! What holds in bash, zsh and fish alike.

use super::{Shell, expect_working};
use crate::harness::{BINARY, Bench, Run, Tmux};

macro_rules! in_each_shell {
    ($($test:ident),+ $(,)?) => {
        in_each_shell!(@ bash Bash $($test)+);
        in_each_shell!(@ zsh Zsh $($test)+);
        in_each_shell!(@ fish Fish $($test)+);
    };
    (@ $module:ident $shell:ident $($test:ident)+) => {
        mod $module {
            $(#[test]
            fn $test() {
                require!("tmux", stringify!($module));
                super::$test(super::Shell::$shell, &super::Bench::new());
            })+
        }
    };
}

in_each_shell!(
    a_denied_line_runs_no_part_and_can_be_recalled,
    session_lasts_as_long_as_the_shell,
    a_denied_block_or_paste_runs_no_part,
    an_approved_block_is_asked_about_once,
    a_hardline_line_needs_the_confirming_word,
    aliases_are_judged_as_expanded,
    the_shell_stays_itself,
    vi_mode_is_guarded,
    ctrl_c_at_the_prompt_cancels_the_line,
    a_missing_or_crashing_binary_warns_once,
    broken_settings_leave_the_shell_usable_and_guarded,
    inside_a_session_a_line_is_asked_about_once_and_hardline_holds,
);

/// The program is a decoy, which only writes a marker.
const HARDLINE: &str = "./mkfs.ext4 /dev/sda";

fn decoy(bench: &Bench) {
    bench.script("mkfs.ext4", "#!/bin/sh\ntouch formatted\n");
}

fn a_denied_line_runs_no_part_and_can_be_recalled(shell: Shell, bench: &Bench) {
    let tmux = shell.start(bench, &shell.load_line("hermes-shim"));
    tmux.enter("touch first; rm -rf data; touch last");
    tmux.wait_for("1 file");
    tmux.answer("");
    tmux.wait_for_shell();
    assert!(bench.exists("data") && !bench.exists("first") && !bench.exists("last"));
    tmux.press(&["Up"]);
    tmux.wait_for_cursor_line(|line| line == "ready: touch first; rm -rf data; touch last");
    tmux.press(&["C-j"]);
    tmux.answer("o");
    expect_working(&tmux);
    assert!(!bench.exists("data") && bench.exists("first") && bench.exists("last"));
    let log = bench.shim(&["log", "--json"]).run().stdout;
    assert!(log.contains("\"allowed\":false") && log.contains("\"allowed\":true"), "{log}");
}

fn session_lasts_as_long_as_the_shell(shell: Shell, bench: &Bench) {
    bench.sh("cp -r data more; cp -r data last");
    let tmux = shell.start(bench, "");
    tmux.enter("rm -rf data");
    tmux.answer("s");
    tmux.run("rm -rf more");
    assert!(!bench.exists("data") && !bench.exists("more"));
    let other = shell.start(bench, "");
    other.enter("rm -rf last");
    other.wait_for_question();
}

fn block(shell: Shell) -> [&'static str; 4] {
    let open = shell.pick("if true; then", "if true; then", "if true");
    let close = shell.pick("fi", "fi", "end");
    [open, "touch first", "rm -rf data", close]
}

fn type_block(shell: Shell, tmux: &Tmux<'_>) {
    tmux.wait_for_shell();
    for line in block(shell) {
        tmux.wait_for_cursor_line(|line| matches!(line, "ready:" | "more:" | ""));
        tmux.type_text(line);
        tmux.wait_for_cursor_line(|shown| shown.ends_with(line));
        tmux.press(&["Enter"]);
    }
}

fn a_denied_block_or_paste_runs_no_part(shell: Shell, bench: &Bench) {
    let tmux = shell.start(bench, "");
    type_block(shell, &tmux);
    tmux.answer("d");
    tmux.wait_for_shell();
    tmux.press(&["Up"]);
    tmux.wait_for_cursor_line(|line| line.ends_with(block(shell)[3]));
    tmux.press(&["C-c"]);
    expect_working(&tmux);
    tmux.wait_for_shell();
    tmux.paste("touch first\nrm -rf data\ntouch last");
    tmux.wait_for("touch last");
    tmux.press(&["Enter"]);
    tmux.answer("d");
    expect_working(&tmux);
    assert!(bench.exists("data") && !bench.exists("first") && !bench.exists("last"));
}

fn an_approved_block_is_asked_about_once(shell: Shell, bench: &Bench) {
    let tmux = shell.start(bench, "");
    type_block(shell, &tmux);
    tmux.answer("o");
    expect_working(&tmux);
    assert!(!bench.exists("data") && bench.exists("first"));
}

fn a_hardline_line_needs_the_confirming_word(shell: Shell, bench: &Bench) {
    decoy(bench);
    let tmux = shell.start(bench, "");
    for (word, runs) in [("o", false), ("override", true)] {
        tmux.enter(HARDLINE);
        tmux.wait_for_cursor_line(|line| line.ends_with("Enter to cancel:"));
        tmux.type_text(&format!("{word}\r"));
        expect_working(&tmux);
        assert_eq!(bench.exists("formatted"), runs);
    }
    assert_eq!(bench.shim(&["log", "--json"]).run().stdout.matches("\"allowed\"").count(), 2);
}

fn aliases_are_judged_as_expanded(shell: Shell, bench: &Bench) {
    let tmux =
        shell.start(bench, "alias wipe='rm -rf'\nalias tidy='wipe data'\nalias shred='echo'");
    tmux.run("shred data/precious");
    tmux.enter("true && tidy");
    tmux.wait_for("rm -rf data");
    tmux.answer("d");
    expect_working(&tmux);
    assert_eq!(bench.read("data/precious"), "a day's work\n");
}

fn the_shell_stays_itself(shell: Shell, bench: &Bench) {
    let tmux = shell.start(bench, "");
    tmux.run(shell.pick("cd data; name=kept", "cd data; name=kept", "cd data; set name kept"));
    tmux.run("sh -c 'exit 7' last-word");
    tmux.run(shell.pick(
        "echo $? $_ $name *",
        "echo $? $_ $name *",
        "echo $status last-word $name *",
    ));
    tmux.wait_for("7 last-word kept precious");
    tmux.enter("sh -c 'echo $0ing; read a; echo $a$a' runn");
    tmux.wait_for("running");
    tmux.press(&["C-z"]);
    tmux.enter("fg");
    tmux.wait_for_cursor_line(str::is_empty);
    tmux.type_text("ab\r");
    tmux.wait_for("abab");
    assert!(!bench.root.path().join("run/hermes-shim").exists(), "harmless lines need no session");
}

fn vi_mode_is_guarded(shell: Shell, bench: &Bench) {
    let vi = "fish_vi_key_bindings; function fish_mode_prompt; end";
    let tmux = shell.start(bench, shell.pick("set -o vi", "bindkey -v", vi));
    tmux.enter("rm -rf data");
    tmux.answer("d");
    tmux.wait_for_shell();
    tmux.type_text("rm -rf data\x1b");
    tmux.wait_for_state("#{cursor_x}", "17");
    tmux.press(&["Enter"]);
    tmux.answer("d");
    expect_working(&tmux);
    assert!(bench.exists("data"));
}

fn ctrl_c_at_the_prompt_cancels_the_line(shell: Shell, bench: &Bench) {
    let tmux = shell.start(bench, "");
    tmux.enter("rm -rf data");
    tmux.wait_for_question();
    tmux.press(&["C-c"]);
    expect_working(&tmux);
    assert!(bench.exists("data"));
}

fn a_missing_or_crashing_binary_warns_once(shell: Shell, bench: &Bench) {
    for damage in
        ["rm guard", "rm guard; printf '#!/bin/sh\\nkill -ABRT $$' >guard; chmod +x guard"]
    {
        bench.sh(&format!("rm -f guard; cp {BINARY} guard"));
        let tmux = shell.start(bench, &shell.load_line("./guard"));
        tmux.wait_for_shell();
        bench.sh(damage);
        tmux.run("printf '%s-%s\\n' first line");
        tmux.run("printf '%s-%s\\n' second line");
        let screen = tmux.wait_for("second-line");
        assert!(screen.contains("first-line"), "{screen}");
        assert_eq!(screen.matches("the guard is off").count(), 1, "{screen}");
        assert!(screen.contains("second line\nsecond-line\nready:"), "{screen}");
    }
}

fn broken_settings_leave_the_shell_usable_and_guarded(shell: Shell, bench: &Bench) {
    bench.write("~/.hermes/shim.yaml", "aprovals: {}\n");
    let tmux = shell.start(bench, "");
    expect_working(&tmux);
    tmux.enter("rm -rf data");
    assert!(tmux.wait_for("Enter to cancel:").contains("shim.yaml"));
    tmux.press(&["Enter"]);
    expect_working(&tmux);
    assert!(bench.exists("data"));
}

fn inside_a_session_a_line_is_asked_about_once_and_hardline_holds(shell: Shell, bench: &Bench) {
    decoy(bench);
    shell.configure(bench, "");
    let tmux = Tmux::start(bench, &["hermes-shim", "exec", "--", shell.name()]);
    tmux.enter("touch first; rm -rf data");
    tmux.answer("d");
    expect_working(&tmux);
    assert!(!bench.exists("first"));
    tmux.enter("rm -rf data");
    tmux.answer("o");
    expect_working(&tmux);
    assert!(!bench.exists("data"));
    tmux.run(HARDLINE);
    assert!(!tmux.wait_for("hermes-shim:").contains("override"));
    expect_working(&tmux);
    assert!(!bench.exists("formatted"));
}
