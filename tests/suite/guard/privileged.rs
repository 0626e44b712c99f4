//! Programs that need privileges work under the backstop, as ordinary children of their callers.

use super::backstop::STATIC;
use crate::harness::{BY_DEFAULT, Run, User, Way, until, wait_for};

/// Shows that the script says the same, and says something, with the guard and without.
#[track_caller]
fn assert_as_unguarded(user: &User, text: &str) -> String {
    let control = user.job(Way::Unguarded, text).run().expect_status(0);
    assert!(!control.stdout.is_empty(), "{control:#?}");
    for way in BY_DEFAULT {
        assert_eq!(user.job(way, text).run(), control, "{way:?}");
    }
    control.stdout
}

#[test]
fn sudo_works_although_the_backstop_is_on() {
    let Some(user) = User::new() else { return };
    let text =
        "grep -E '^(NoNewPrivs|Seccomp):' /proc/self/status; echo piped | sudo cat; sudo id -u";
    for way in BY_DEFAULT {
        let done = user.job(way, text).run().expect_silence();
        assert_eq!(done.stdout, "NoNewPrivs:\t1\nSeccomp:\t2\npiped\n0\n", "{way:?}");
    }
    user.sh("hermes-shim exec -- sudo id -u").expect_silence().expect_stdout("0\n");
}

#[test]
fn every_kind_of_privilege_is_kept() {
    let Some(user) = User::new() else { return };
    user.bench.write("~/.hermes/.env", "SUDO_PASSWORD=secret\n");
    let said = assert_as_unguarded(
        &user,
        "setuid-id -u; setgid-id -g; capable-grep CapEff /proc/self/status
         podman -c 'grep NoNewPrivs /proc/self/status; sudo id -u'
         echo secret | setsid -w sudo -S -p '' -u daemon id -u
         env -i /usr/bin/sudo /usr/bin/id -u; perl -e 'system q(setuid-id -u); exec qw(sudo id -u)'",
    );
    assert_eq!(said, "0\n1\nCapEff:\t0000000000002000\nNoNewPrivs:\t0\n0\n1\n0\n0\n0\n");
}

#[test]
fn it_inherits_what_a_child_would() {
    let Some(user) = User::new() else { return };
    user.bench.write(
        "report",
        "pwd; umask; ulimit -Sn; ulimit -Hc; nice; echo \"$ODD\" \"$@\"; cat <&7
         cat /proc/self/oom_score_adj /proc/self/personality; cut -d' ' -f41 /proc/self/stat
         grep -E '^Sig(Ign|Blk)' /proc/self/status
         for fd in 0 1 2 3 4 5 6 7 8 9; do [ ! -e /proc/$$/fd/$fd ] || echo open $fd; done",
    );
    let said = assert_as_unguarded(
        &user,
        "cd data; umask 027; ulimit -Sn 99; ulimit -Hc 0; trap '' USR1 PIPE
         echo 900 >/proc/self/oom_score_adj
         for apart in env 'setsid -w'; do
             ODD='a b=c' $apart nice -n 3 chrt -b 0 setarch -R \\
                 podman ../report '' 'two words' 7<precious 4>/dev/null <&-
         done",
    );
    assert!(said.contains("0027\n99\n0\n") && said.contains("a day's work"), "{said}");
}

#[test]
fn a_program_that_starts_itself_again_finds_itself() {
    let Some(user) = User::new() else { return };
    user.bench.write("again", "exec /proc/self/exe -c 'echo again'");
    // Outside the backstop, as the user's own copy, and in a confinement, where the holder steps in.
    let said = assert_as_unguarded(
        &user,
        "podman again; cp /bin/dash chrome; ./chrome again; setpriv --no-new-privs podman again",
    );
    assert_eq!(said, "again\n".repeat(3));
}

#[test]
fn it_ends_as_a_child_would() {
    let Some(user) = User::new() else { return };
    let said = assert_as_unguarded(
        &user,
        &format!(
            "sudo sh -c 'exit 7'; echo $?
             perl -e 'system \"podman\", \"-c\", q(kill -USR2 $$); print $? & 127, \"\\n\"'
             rm -f closed; podman -c 'exec >&-; {}' | {{ cat; echo closed | tee closed; }}",
            until("closed")
        ),
    );
    assert_eq!(said, "7\n12\nclosed\n");
}

#[test]
fn it_is_not_stopped_where_no_shell_could_continue_it() {
    let Some(user) = User::new() else { return };
    assert_as_unguarded(&user, "setsid -w podman -c 'kill -TSTP $$; echo on'");
}

#[test]
fn its_real_parent_has_ended_when_its_caller_goes_on() {
    let Some(user) = User::new() else { return };
    let text = "for round in $(seq 20); do
                    parent=$(podman -c 'echo $PPID')
                    if read -r _ _ state _ </proc/$parent/stat; then echo $state; fi
                done 2>/dev/null";
    let done = user.job(Way::Backstop, text).run().expect_silence();
    assert!(done.stdout.lines().all(|state| matches!(state, "Z" | "X")), "{done:#?}");
}

#[test]
fn a_signal_reaches_it_once_and_it_ends_with_its_stand_in() {
    for apart in ["", "setsid"] {
        let Some(user) = User::new() else { return };
        // Real-time signals are queued, and come in order, so each one that arrives is counted.
        user.bench.write(
            "count",
            r"use POSIX;
              sigaction(40, POSIX::SigAction->new(sub { syswrite STDOUT, qq(counted\n); mkdir 'got' . ++$n }));
              sigaction(41, POSIX::SigAction->new(sub { mkdir 'last' }));
              symlink $$, 'program'; mkdir 'ready';
              sleep 1 while -d $ENV{HOME};",
        );
        user.bench.write(
            "job",
            format!("{apart} perl -e 'symlink $$, q(stand-in); setpgrp; exec @ARGV' podman -c 'exec perl count'"),
        );
        let text = format!(
            "hermes-shim exec -- sh job & {}; stand_in=$(readlink stand-in); program=$(readlink program)
             [ $stand_in != $program ]
             kill -40 $stand_in; {}; kill -40 -$stand_in; {}; kill -41 $stand_in; {}
             kill -KILL $stand_in; while [ -e /proc/$program ]; do sleep 0.02; done; wait",
            until("ready"),
            until("got1"),
            until("got2"),
            until("last"),
        );
        let mut command = user.bench.command("unshare");
        command.args(["--pid", "--mount-proc", "--kill-child", "setsid"]).args(user.prefix());
        let done = command.args(["sh", "-ec", &text]).run().expect_status(0);
        assert_eq!(done.stdout, "counted\ncounted\n", "{apart}");
    }
}

#[test]
fn a_signal_to_the_caller_s_group_reaches_what_it_started_and_one_to_the_stand_in_does_not() {
    let Some(user) = User::new() else { return };
    user.bench.write(
        "family",
        r"$who = fork ? 'program' : 'child';
          $SIG{USR1} = sub { mkdir qq($who-usr1) }; $SIG{USR2} = sub { mkdir qq($who-usr2); $done = 1 };
          mkdir qq($who-ready); select undef, undef, undef, 0.02 until $done;",
    );
    user.bench.write(
        "job",
        "setsid perl -e 'symlink $$, q(stand-in); exec @ARGV' podman -c 'exec perl family'",
    );
    let text = format!(
        "hermes-shim exec -- sh job & {}; {}; stand_in=$(readlink stand-in)
         kill -USR1 $stand_in; {}; kill -USR2 -$stand_in; {}; {}; wait",
        until("program-ready"),
        until("child-ready"),
        until("program-usr1"),
        until("program-usr2"),
        until("child-usr2"),
    );
    let mut command = user.bench.command("unshare");
    command.args(["--pid", "--mount-proc", "--kill-child", "setsid"]).args(user.prefix());
    command.args(["sh", "-ec", &text]).run().expect_status(0);
    assert!(!user.bench.exists("child-usr1"));
}

#[test]
fn a_wrapper_stays_under_the_guard_if_it_can_and_else_says_that_its_agent_is_not() {
    let Some(user) = User::new() else { return };
    user.bench.write("job", "rm -r data");
    user.sh("hermes-shim exec -- ssh-agent sh job").expect_status(126);
    assert!(user.bench.exists("data/precious"));
    let done = user.sh("hermes-shim exec -- sudo echo claude").expect_status(0);
    assert!(done.stderr.contains("is NOT guarded"), "{done:#?}");
}

#[test]
fn in_a_folder_that_the_user_may_not_enter_it_gets_its_one_line() {
    let Some(user) = User::new() else { return };
    let done = user
        .sh("mkdir n; cd n; hermes-shim exec -- sh -c 'perl -e \"chmod 0, q(.)\"; setuid-id -u'");
    assert!(
        done.stderr.contains("may not enter") && done.stderr.contains("--backstop off"),
        "{done:#?}"
    );
}

#[test]
fn it_is_judged_first_stays_a_member_and_marks_its_step() {
    for way in BY_DEFAULT {
        let Some(user) = User::new() else { return };
        user.bench.write("inner", "rm -r data; hermes-shim yolo --on");
        let text = "sudo rm -r data; echo $?; podman inner; echo $?; sudo touch made";
        let done = user.job(way, text).run().expect_refusal().expect_stdout("126\n126\n");
        assert!(user.bench.exists("data/precious") && user.bench.exists("made"), "{done:#?}");
        user.sh("hermes-shim changes").expect_stdout("perhaps incomplete").expect_stdout("sudo");
    }
}

#[test]
fn one_approval_covers_what_it_starts() {
    let Some(user) = User::new() else { return };
    user.bench.write("job", "sh -c 'podman -c \"rm -r data\"; rm -rf data'");
    let running = user.command(&["hermes-shim", "exec", "--wait", "--", "sh", "job"]).start();
    let id = wait_for("a request", || {
        user.sh("hermes-shim pending --json").json()[0]["approval_id"].as_str().map(String::from)
    });
    user.sh(&format!("hermes-shim approve {id}")).expect_status(0);
    running.finish().expect_silence();
    assert!(!user.bench.exists("data"));
}

#[test]
fn a_static_parent_gets_sudo_if_it_keeps_the_environment() {
    require!("busybox");
    let Some(user) = User::new() else { return };
    let raw = user.bench.compile("raw.c", &STATIC);
    user.job(Way::Backstop, "busybox env sudo id -u").run().expect_silence().expect_stdout("0\n");
    let done = user.job(Way::Backstop, &format!("{raw} exec $(command -v setuid-id) -u")).run();
    let done = done.expect_stdout("4242").expect_stderr("cannot step in");
    assert_eq!(done.expect_stderr("--backstop off").stderr.lines().count(), 1);
}

#[test]
fn a_file_that_is_not_roots_alone_runs_in_place_with_one_line() {
    let Some(user) = User::new() else { return };
    for program in ["daemons-id", "replaceable-id"] {
        let done = user.job(Way::Backstop, &format!("{program} -u")).run().expect_stdout("4242");
        let done = done.expect_stderr("could replace it").expect_stderr("--backstop off");
        assert_eq!(done.stderr.lines().count(), 1);
    }
    // Neither a copy nor a link makes another program a listed one.
    let text = "cp /bin/grep podman; ln -s /bin/grep snap
                ./podman NoNewPrivs /proc/self/status; ./snap NoNewPrivs /proc/self/status";
    user.job(Way::Backstop, text).run().expect_silence().expect_stdout(":\t1\nNoNewPrivs:\t1\n");
}

#[test]
fn where_the_kernel_refuses_the_backstop_no_privilege_is_lost() {
    let Some(user) = User::new() else { return };
    let occupier = user.bench.compile("listener.c", &["-DKEEP_PRIVILEGES"]);
    for way in BY_DEFAULT {
        let text = format!("{} setuid-id -u; {0} env setuid-id -u", user.starter(way));
        let mut command = user.bench.command(&occupier);
        let done = command.arg("/usr/bin/env").args(user.prefix()).args(["sh", "-c", &text]).run();
        done.expect_stdout("0\n0\n").expect_stderr("the kernel refuses the backstop");
    }
}
