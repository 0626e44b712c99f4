//! sudo in a real terminal: its password prompt, Ctrl-C and Ctrl-Z.

use crate::harness::{Run, Tmux, User, Way, until, wait_for};

const SHELL: &str = "env PS1='ready: ' bash --norc -i";

fn start<'a>(user: &'a User, text: &str) -> Tmux<'a> {
    let prefix = user.prefix();
    let mut argv: Vec<&str> = prefix.iter().map(String::as_str).collect();
    argv.extend(["sh", "-c", text]);
    Tmux::start(&user.bench, &argv)
}

/// A shell in a terminal that was made inside the session.
fn start_inside(user: &User) -> Tmux<'_> {
    start(user, &format!("exec hermes-shim exec -- script -qc \"{SHELL}\" /dev/null"))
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
        wait_for("the program to read again", || {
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
    let tmux = start_inside(&user);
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
    wait_for("the answer to arrive", || {
        tmux.type_text("true\r");
        tmux.screen().contains("said-true").then_some(())
    });
    assert_keys_work(&tmux);
}

#[test]
fn two_programs_on_one_terminal_leave_its_modes_as_they_were() {
    require!("script");
    let Some(user) = User::new() else { return };
    // Each wants keys until it ends, and the one that began first ends first.
    user.bench.write("first", format!("printf one: >/dev/tty; {}", until("go")));
    user.bench.write("second", "printf two: >/dev/tty; cat");
    let tmux = start_inside(&user);
    let pipeline = format!("podman first | {{ {}; podman second; }}", until("next"));
    user.bench
        .write("job", format!("old=$(stty -g); {pipeline}; [ $old = $(stty -g) ]; echo status=$?"));
    tmux.enter("sh job");
    tmux.wait_for("one:");
    user.bench.write("next", "");
    tmux.wait_for("two:");
    user.bench.write("go", "");
    tmux.wait_for("status=0");
}

#[test]
fn two_programs_that_ask_at_once_each_get_a_whole_line() {
    require!("script");
    let Some(user) = User::new() else { return };
    user.bench
        .write("ask", "exec <>/dev/tty >&0; stty -echo; echo $1?; read a; stty echo; echo got-$a.");
    let tmux = start_inside(&user);
    tmux.enter("podman ask one | podman ask two");
    tmux.wait_for("one?");
    tmux.wait_for("two?");
    for answer in ["the-first-long-password", "the-second-long-password"] {
        for key in answer.chars().chain(['\r']) {
            tmux.type_text(&key.to_string());
        }
        tmux.wait_for(&format!("got-{answer}."));
    }
}

#[test]
fn in_the_background_it_is_stopped_when_it_wants_keys() {
    require!("script");
    let Some(user) = User::new() else { return };
    user.bench.write("ask", format!("{}; read a; echo got-$a >&2", until("piped")));
    let tmux = start_inside(&user);
    for (command, answer, result) in [
        ("podman ask | tee piped", "one\r", "got-one"),
        ("podman ask >/dev/null", "two\r", "got-two"),
        ("podman ask", "three\r", "got-three"),
        ("sudo -u daemon id -u", "", "Password:"),
    ] {
        tmux.run("printf '\\033c'");
        // The shell waits until the job stops.
        tmux.enter(&format!("{command} & wait; echo stop$((1))ped; fg"));
        tmux.wait_for("stop1ped");
        tmux.type_text(answer);
        tmux.wait_for(result);
    }
    give_password(&tmux);
    tmux.wait_for("\n1\n");
}

#[test]
fn ctrl_z_stops_the_script_that_started_it() {
    require!("script");
    let Some(user) = User::new() else { return };
    user.bench.write("job", "sudo sh -c 'echo begun; read a'; echo ended");
    let tmux = start_inside(&user);
    tmux.enter("sh job");
    tmux.wait_for("begun");
    tmux.press(&["C-z"]);
    tmux.wait_for("Stopped");
    tmux.enter("fg");
    // A line that is typed while the terminal changes hands may lose its end.
    wait_for("the script to go on", || {
        tmux.press(&["Enter"]);
        tmux.control(&["capture-pane", "-p", "-S-"]).contains("ended").then_some(())
    });
}

#[test]
fn it_gets_the_keys_that_it_reads_and_leaves_those_for_the_shell() {
    require!("script");
    let Some(user) = User::new() else { return };
    user.bench.write("ask", "echo sure? >&2; read a </dev/tty; echo got-$a");
    user.bench.write(
        "polls",
        "echo polling; perl -e 'select $r = chr 1, $w, $e, undef'; read a; echo got-$a",
    );
    user.bench.write(
        "job",
        format!("echo waiting; {}; podman -c 'sleep 0.2'; read a; echo kept-$a", until("go")),
    );
    let tmux = start_inside(&user);
    for (command, sign, answer) in
        [("podman ask | cat", "sure?", "one"), ("podman polls", "polling", "two")]
    {
        tmux.enter(command);
        tmux.wait_for(sign);
        tmux.type_text(&format!("{answer}\r"));
        tmux.wait_for(&format!("got-{answer}"));
    }
    tmux.enter("sh job");
    tmux.wait_for("waiting");
    tmux.type_text("ahead\r");
    tmux.wait_for("ahead");
    user.bench.write("go", "");
    tmux.wait_for("kept-ahead");
}

#[test]
fn an_end_of_file_reaches_it_and_what_it_leaves_running_can_still_write() {
    require!("script");
    let Some(user) = User::new() else { return };
    user.bench.write("leaves", format!("cat; {{ {}; echo late; }} &", until("go")));
    user.bench.write("inner", format!("podman leaves; touch go; {}", until("seen")));
    // At the end of its own input, `script` types an end of file.
    let running = user.job(Way::Backstop, "script -qec 'sh inner' /dev/null </dev/null").start();
    wait_for("its output", || running.stdout().contains("late").then_some(()));
    user.bench.write("seen", "");
    assert_eq!(running.finish().stdout, "late\r\n");
}
