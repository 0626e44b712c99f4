//! What only the kernel can see.

use nix::sys::signal::Signal;

use crate::harness::{BINARY, Bench, Run, Way, send_signal, skip, which};

pub const STATIC: [&str; 3] = ["-static", "-nostdlib", "-fno-stack-protector"];

fn assert_raw_exec_is_refused(bench: &Bench, raw: &str) {
    let delete = [raw, "exec", "/bin/rm", "-r", "data"];
    bench.shim(&["exec", "--"]).args(delete).run().expect_status(libc::EPERM).expect_refusal();
    bench
        .guarded(Way::Backstop, &[raw, "exec", "/bin/echo", "fine"])
        .run()
        .expect_silence()
        .expect_stdout("fine");
    bench.write("job", "/bin/rm -r data");
    bench.guarded(Way::Backstop, &[raw, "exec", "/bin/sh", "job"]).run().expect_refusal();
    assert!(bench.exists("data/precious"));
    bench.guarded(Way::Library, &delete).run().expect_stderr("is not guarded");
    assert!(!bench.exists("data"));
}

#[test]
fn a_static_program_is_found_and_guarded() {
    let bench = Bench::new();
    assert_raw_exec_is_refused(&bench, &bench.compile("raw.c", &STATIC));
}

#[cfg(target_arch = "x86_64")]
#[test]
fn calls_of_32_bits_are_guarded_and_x32_is_refused() {
    let bench = Bench::new();
    let raw = bench.compile("raw.c", &STATIC);
    bench.guarded(Way::Backstop, &[&raw, "x32", "/bin/true"]).run().expect_status(libc::ENOSYS);
    let narrow = bench.compile("raw.c", &[&STATIC[..], &["-m32", "-fno-pic"]].concat());
    if !bench
        .command(&narrow)
        .args(["exec", "/bin/true"])
        .status()
        .is_ok_and(|status| status.success())
    {
        return skip("the kernel runs no 32-bit programs");
    }
    assert_raw_exec_is_refused(&bench, &narrow);
}

#[test]
fn a_raw_kill_cannot_end_the_agent() {
    let bench = Bench::new();
    let raw = bench.compile("raw.c", &STATIC);
    bench.write("job", format!("{raw} kill; echo lives $?"));
    bench.guarded(Way::Unguarded, &["sh", "job"]).run().expect_status(-9);
    bench
        .guarded(Way::Backstop, &["sh", "job"])
        .run()
        .expect_stdout("lives 1")
        .expect_stderr("blocked");
}

#[test]
fn the_need_is_seen_through_interpreter_lines_and_launchers() {
    let bench = Bench::new();
    let raw = bench.compile("raw.c", &STATIC);
    bench.script("agent", &format!("#!{raw} quit\n"));
    bench.script("codex", "#!/bin/sh\necho \"$@\"\n");
    for argv in [&["./agent"][..], &["env", "A=1", &raw, "exec", "/bin/true"], &["./codex", "exec"]]
    {
        bench.guarded(Way::Library, argv).run().expect_stderr("a static program");
    }
    bench
        .guarded(Way::Backstop, &["./codex"])
        .run()
        .expect_stdout("--no-daemon")
        .expect_stderr("shared daemon");
}

#[test]
fn an_approved_raw_exec_runs_and_a_dead_caller_is_withdrawn() {
    let bench = Bench::new();
    let raw = bench.compile("raw.c", &STATIC);
    bench.write(
        "job",
        format!("{raw} exec /bin/rm -r data; {raw} exec /bin/sh -c '/bin/rm -rf data; true'"),
    );
    let running = bench.shim(&["exec", "--wait", "--backstop", "on", "--", "sh", "job"]).start();
    let first = bench.requests(1).remove(0);
    send_signal(first["chain"][1]["pid"].as_i64().unwrap() as i32, Signal::SIGKILL);
    crate::harness::wait_for("the second request", || {
        (bench.requests(1)[0] != first).then_some(())
    });
    bench.answer_next("approve", &[]);
    running.finish().expect_status(0);
    assert!(!bench.exists("data"));
    assert_eq!(
        bench.decisions().iter().map(|record| &record["how"]).collect::<Vec<_>>(),
        ["withdrawn", "person"]
    );
}

#[test]
fn a_call_in_flight_survives_its_supervisor() {
    let bench = Bench::new();
    let raw = bench.compile("raw.c", &STATIC);
    let running =
        bench.shim(&["exec", "--wait", "--", &raw, "exec", "/bin/rm", "-r", "data"]).start();
    let first = bench.requests(1).remove(0);
    send_signal(bench.own_processes("shim-supervisor")[0], Signal::SIGKILL);
    crate::harness::wait_for("it to be asked again", || {
        (bench.requests(1)[0] != first).then_some(())
    });
    bench.answer_next("approve", &[]);
    running.finish().expect_status(0);
    assert!(!bench.exists("data"));
}

#[test]
fn a_library_cut_off_from_the_socket_is_asked_for() {
    let bench = Bench::new();
    if which("bwrap").is_none()
        || bench.command("bwrap").args(["--bind", "/", "/", "true"]).run().status != 0
    {
        return skip("bubblewrap does not work here");
    }
    // In there the project has another path, and the session's folder is gone.
    let run = bench.root.path().join("run");
    let elsewhere = bench.root.path().join("tmp");
    let run = run.display();
    let elsewhere = elsewhere.display();
    bench.write("inner", "sh -c 'echo fine'; rm -r data; echo $?; rm -r data; echo $?");
    bench.write(
        "job",
        format!("bwrap --dev-bind / / --unshare-pid --tmpfs {run} --bind . {elsewhere} sh inner"),
    );
    let running = bench.shim(&["exec", "--wait", "--backstop", "on", "--", "sh", "job"]).start();
    bench.answer_next("deny", &[]);
    bench.answer_next("approve", &[]);
    running.finish().expect_stdout("fine\n126\n0\n").expect_refusal();
    assert!(!bench.exists("data"));
}

/// Root without the right to trace others or to install a filter for free is much like any user.
fn unprivileged(bench: &Bench) -> std::process::Command {
    let mut command = bench.command("setpriv");
    if nix::unistd::geteuid().is_root() {
        command.arg("--bounding-set=-sys_admin,-sys_ptrace");
    }
    command.arg(BINARY);
    command
}

#[test]
fn an_unreadable_caller_goes_on_and_is_logged() {
    require!("setpriv");
    let bench = Bench::new();
    let raw = bench.compile("raw.c", &STATIC);
    unprivileged(&bench)
        .args(["exec", "--backstop", "on", "--", &raw, "hide", "/bin/echo", "fine"])
        .run()
        .expect_stdout("fine");
    assert!(bench.read("~/.hermes/shim/audit.jsonl").contains("cannot read the memory"));
}

#[test]
fn on_fails_where_the_kernel_refuses_and_auto_says_so() {
    let bench = Bench::new();
    let raw = bench.compile("raw.c", &STATIC);
    let occupier = bench.compile("listener.c", &[]);
    let exec = |when| {
        bench
            .command(&occupier)
            .args([BINARY, "exec", "--backstop", when, "--", &raw, "exec", "/bin/true"])
            .run()
    };
    exec("on").expect_status(125).expect_stderr("the kernel refuses the backstop");
    exec("auto").expect_status(0).expect_stderr("is not guarded");
}
