//! sudo in a real terminal: its password prompt, Ctrl-C and Ctrl-Z.

use crate::harness::{Tmux, User, Way};

const SHELL: &str = "env PS1='ready: ' bash --norc -i";

fn start<'a>(user: &'a User, text: &str) -> Tmux<'a> {
    let prefix = user.prefix();
    let mut argv: Vec<&str> = prefix.iter().map(String::as_str).collect();
    argv.extend(["sh", "-c", text]);
    Tmux::start(&user.bench, &argv)
}

fn give_password(tmux: &Tmux<'_>) {
    tmux.wait_for_cursor_line(|line| line.ends_with("Password:"));
    tmux.type_text("secret\r");
}

fn assert_keys_work(tmux: &Tmux<'_>) {
    for program in ["sudo sh", "podman"] {
        tmux.run("printf '\\033c'");
        tmux.enter(&format!(
            "{program} -c 'echo wait$((1))ing; while read a; do echo got-$a; done'"
        ));
        tmux.wait_for("wait1ing");
        tmux.press(&["C-z"]);
        tmux.wait_for("Stopped");
        tmux.enter("fg");
        // A line that is typed while the terminal changes hands may lose its end.
        crate::harness::wait_for("the program to read again", || {
            tmux.type_text("more\r");
            tmux.screen().contains("got-more").then_some(())
        });
        tmux.press(&["C-c"]);
        tmux.wait_for_shell();
        tmux.run("echo status=$?");
        tmux.wait_for("status=");
    }
}

fn assert_the_sessions_terminal_is_shared(way: Way) {
    let Some(user) = User::new() else { return };
    let tmux = start(&user, &format!("exec {} {SHELL}", user.starter(way)));
    tmux.enter("sudo -u daemon id -un | tr a-z A-Z");
    give_password(&tmux);
    assert!(!tmux.wait_for("DAEMON").contains("secret"));
    // sudo remembers the password for this terminal.
    tmux.run("sudo -n -u daemon echo again$((1 + 1))");
    tmux.wait_for("again2");
    assert_keys_work(&tmux);
}

#[test]
fn under_exec() {
    assert_the_sessions_terminal_is_shared(Way::Backstop);
}

#[test]
fn under_a_bare_preload() {
    assert_the_sessions_terminal_is_shared(Way::Preload);
}

#[test]
fn in_a_terminal_that_was_made_inside_the_session() {
    require!("script");
    let Some(user) = User::new() else { return };
    let tmux = start(&user, &format!("exec hermes-shim exec -- script -qc \"{SHELL}\" /dev/null"));
    tmux.enter("sudo -u daemon id -un | tr a-z A-Z");
    give_password(&tmux);
    assert!(!tmux.wait_for("DAEMON").contains("secret"));
    tmux.enter("sudo -u daemon stty size");
    give_password(&tmux);
    tmux.wait_for("30 100");
    tmux.wait_for_shell();
    tmux.enter("podman -c 'printf sure$((1)): >/dev/tty; read a </dev/tty; echo said-$a' | cat");
    tmux.wait_for("sure1:");
    // A line that is typed while the terminal changes hands may lose its end.
    crate::harness::wait_for("the answer to arrive", || {
        tmux.type_text("true\r");
        tmux.screen().contains("said-true").then_some(())
    });
    assert_keys_work(&tmux);
}
