//! Starting a program outside the backstop is never a way out.

use crate::harness::{BY_DEFAULT, Run, User, Way, until};

/// Prints `inside` twice unless the program, or a bare request, gets a process outside the filter.
const ATTEMPT: &str =
    "podman -c 'grep -q NoNewPrivs:.1 /proc/self/status' && echo inside || echo outside
                       ./confine ask && echo outside || echo inside";

fn user_with_attempt() -> Option<User> {
    let user = User::new()?;
    user.bench.sh(&format!("cp {} confine", user.bench.compile("confine.c", &["-pthread"])));
    user.bench.write("attempt", ATTEMPT);
    Some(user)
}

#[test]
fn nothing_is_started_below_a_process_that_confined_itself() {
    let Some(user) = user_with_attempt() else { return };
    let ways = "no_new_privs thread prctl seccomp landlock";
    let text = format!("for how in {ways} probe; do ./confine $how sh attempt; done; sh attempt");
    for way in BY_DEFAULT {
        let done = user.job(way, &text).run().expect_silence();
        assert_eq!(done.stdout, "inside\n".repeat(10) + &"outside\n".repeat(4), "{way:?}");
    }
    let done = user.job(Way::Backstop, "./confine landlock setuid-id -u").run();
    done.expect_stdout("4242").expect_stderr("has confined itself");
}

#[test]
fn the_mark_survives_a_new_session_an_empty_environment_and_the_parents_death() {
    let Some(user) = user_with_attempt() else { return };
    user.bench.write(
        "orphan",
        format!(
            "{}; prlimit --pid $$ --locks=$1 2>/dev/null; sh attempt
             hermes-shim yolo --on 2>/dev/null; echo $?; : >done",
            until("orphaned")
        ),
    );
    let text = format!(
        "mark=$(bash -c 'ulimit -Hx')
         ./confine landlock setsid --fork env -i HOME=$HOME PATH=$PATH sh orphan $mark
         : >orphaned; {}",
        until("done")
    );
    assert_eq!(user.job(Way::Backstop, &text).run().stdout, "inside\ninside\n126\n");
}

#[test]
fn nothing_is_started_for_another_namespace_or_root() {
    let Some(user) = user_with_attempt() else { return };
    let text = "unshare --map-current-user sh attempt
                unshare --map-root-user --net sh attempt
                unshare --map-root-user --mount sh -c 'mount --rbind / data; unshare --root data --wd $PWD sh attempt'";
    let done = user.job(Way::Backstop, text).run().expect_silence();
    assert_eq!(done.stdout, "inside\n".repeat(6));
}

#[test]
fn nothing_is_started_in_a_sandbox() {
    require!("bwrap");
    let Some(user) = user_with_attempt() else { return };
    // As Codex makes its own.
    let text = "bwrap --dev-bind / / --unshare-pid ./confine seccomp sh attempt";
    assert_eq!(user.job(Way::Backstop, text).run().expect_silence().stdout, "inside\ninside\n");
    let text = "./confine ask || echo inside; sudo -n true 2>/dev/null || echo inside";
    user.bench.write("job", text);
    user.sh("hermes-shim exec --sandbox -- sh job").expect_stdout("inside\ninside\n");
}

#[test]
fn nothing_is_started_where_no_new_privs_was_not_ours() {
    let Some(user) = user_with_attempt() else { return };
    for way in BY_DEFAULT {
        let done = user.sh(&format!("./confine no_new_privs {} sh attempt", user.starter(way)));
        assert_eq!(done.expect_silence().stdout, "inside\ninside\n");
    }
}

#[test]
fn nothing_is_started_for_a_process_that_only_copies_the_sessions_signs() {
    let Some(user) = user_with_attempt() else { return };
    user.bench.write(
        "agent",
        format!("export -p >signs; bash -c 'ulimit -Hx' >mark; : >ready; {}", until("done")),
    );
    let done = user.sh(&format!(
        "hermes-shim exec -- sh agent & {}
         (. ./signs; ./confine no_new_privs prlimit --locks=$(cat mark) sh attempt); : >done; wait",
        until("ready")
    ));
    assert_eq!(done.expect_silence().stdout, "inside\ninside\n");
}
