//! `exec --sandbox`.

use std::net::TcpListener;
use std::os::unix::fs::symlink;

use nix::sys::signal::Signal;

use crate::harness::{Bench, Done, Run, send_signal, skip, until};

/// A bench, or the end of the test where bubblewrap cannot make a sandbox.
macro_rules! bench_or_skip {
    () => {{
        require!("bwrap");
        let bench = Bench::new();
        let probe = ["--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"];
        if bench.command("bwrap").args(probe).run().status != 0 {
            return skip("bubblewrap cannot make a sandbox here");
        }
        bench
    }};
}

/// Runs shell text in the sandbox. With YOLO, so that only the sandbox can stop it.
fn sandboxed(bench: &Bench, options: &[&str], script: &str) -> Done {
    let mut exec = bench.shim(&["exec", "--sandbox"]);
    exec.env("HERMES_YOLO_MODE", "1").args(options).args(["--", "sh", "-c", script]).run()
}

/// Builds a fixture as `./NAME` in the project, since the sandbox has a `/tmp` of its own.
fn compile(bench: &Bench, name: &str, source: &str) {
    bench.command("cp").args([&bench.compile(source, &[]), name]).run().expect_status(0);
}

#[test]
fn raw_system_calls_reach_nothing_outside() {
    let bench = bench_or_skip!();
    compile(&bench, "unlink", "raw_unlink.c");
    let beside = bench.write("~/beside", "x");
    bench.write("~/granted/file", "x");
    let in_tmp = bench.write("../../tmp/file", "x").canonicalize().unwrap();
    symlink(&bench.home, bench.path("link")).unwrap();
    let beside = beside.display();
    let in_tmp = in_tmp.display();
    let targets = format!("../beside link/beside /proc/1/root{beside} {in_tmp} ../granted/file");
    let script = format!("test -e {beside} && ./unlink data/precious {targets}");
    assert_eq!(sandboxed(&bench, &[], &script).expect_status(0).stdout, "data/precious\n");
    assert_eq!(
        sandboxed(&bench, &["--allow-write", "../granted"], &script).stdout,
        "../granted/file\n"
    );
    assert!(bench.exists("~/beside") && bench.exists("../../tmp/file"));
}

#[test]
fn it_has_no_privileges_and_sees_only_its_own_processes() {
    let bench = bench_or_skip!();
    let outside = bench.command("sleep").arg("600").start();
    let script = format!("cat /proc/self/status; test ! -e /proc/{}", outside.child.id());
    let shown = sandboxed(&bench, &[], &script).expect_status(0).expect_stdout("NoNewPrivs:\t1");
    shown.expect_stdout("CapEff:\t0000000000000000").expect_stdout("SigBlk:\t0000000000000000");
}

#[test]
fn temp_folders_are_its_own_and_limited() {
    let bench = bench_or_skip!();
    let script = "for d in /tmp /var/tmp /run; do echo $(($(stat -fc '%b*%S' $d) >> 20)); done";
    assert_eq!(sandboxed(&bench, &[], script).stdout, "512\n256\n64\n");
    bench.write("~/.hermes/shim.yaml", "sandbox: {tmp_size: 1MB}");
    sandboxed(&bench, &[], "head -c 2000000 /dev/zero >$(mktemp)").expect_stderr("No space left");
}

#[test]
fn credentials_and_the_guard_are_hidden_even_in_a_writable_home() {
    let bench = bench_or_skip!();
    for name in [".ssh/id", ".netrc", "dotfiles/aws/id", ".hermes/.env", ".codex/auth.json"] {
        bench.write(&format!("~/{name}"), "hidden\n");
    }
    bench.write("~/.hermes/shim.yaml", "# hidden\n");
    bench.write("~/.hermes/shim/pairing", "hidden\n");
    bench.write("~/notes", "open\n");
    symlink("dotfiles/aws", bench.path("~/.aws")).unwrap();
    let script = "grep -rhs -e hidden -e open ~; find $XDG_RUNTIME_DIR -name approver";
    for options in [&[][..], &["--allow-write", ".."], &["--allow-write", "../.hermes"]] {
        assert_eq!(sandboxed(&bench, options, script).stdout, "open\n", "{options:?}");
    }
}

#[test]
fn named_credential_files_are_read_only() {
    let bench = bench_or_skip!();
    bench.write("~/.hermes/config.yaml", "terminal: {credential_files: [mine, ~/.ssh/deploy]}");
    bench.write("SKILL.md", "---\nrequired_credential_files:\n  - path: skill.json\n---\n");
    for (name, text) in [(".hermes/mine", "a"), (".ssh/deploy", "b"), (".hermes/skill.json", "c")] {
        bench.write(&format!("~/{name}"), text);
    }
    let script = "cd; cat .hermes/mine .ssh/deploy .hermes/skill.json; echo x >.hermes/mine";
    let shown = sandboxed(&bench, &["--skill", "SKILL.md"], script).expect_stderr("Read-only");
    assert_eq!(shown.stdout, "abc");
    for name in ["../.ssh/deploy", ".env", "shim", "/etc/hostname", "."] {
        bench.write("SKILL.md", format!("---\nrequired_credential_files: [{name}]\n---\n"));
        let refused = sandboxed(&bench, &["--skill", "SKILL.md"], "true").expect_status(125);
        refused.expect_stderr("only files of its own");
    }
}

#[test]
fn hermes_cannot_change_the_settings_of_its_profile() {
    let bench = bench_or_skip!();
    let fixed = ["active_profile", "profiles/work/config.yaml", "profiles/work/.env"];
    for (name, text) in fixed.into_iter().zip(["work", "", "A=1\n"]) {
        bench.write(&format!("~/.hermes/{name}"), text);
    }
    let script = "cd ~/.hermes; cat profiles/work/.env; echo 1 >profiles/work/state";
    bench.script("hermes", &format!("#!/bin/sh\n{script}; ~/project/unlink {}\n", fixed.join(" ")));
    compile(&bench, "unlink", "raw_unlink.c");
    assert_eq!(
        bench.shim(&["exec", "--sandbox", "--yolo", "--", "./hermes"]).run().stdout,
        "A=1\n"
    );
    assert!(fixed.iter().all(|name| bench.exists(&format!("~/.hermes/{name}"))));
    assert!(bench.exists("~/.hermes/profiles/work/state"));
}

#[test]
fn a_known_agent_keeps_its_state_but_cannot_set_up_the_guard() {
    let bench = bench_or_skip!();
    bench.write("~/.hermes/.env", "own\n");
    bench.write("~/.codex/auth.json", "other\n");
    let script = "#!/bin/sh\ncat ~/.hermes/.env ~/.codex/auth.json; echo 1 >~/.hermes/state\n\
        ./unlink ~/.hermes/shim.yaml ~/.hermes/.env\n";
    bench.script("hermes", script);
    compile(&bench, "unlink", "raw_unlink.c");
    assert_eq!(
        bench.shim(&["exec", "--sandbox", "--yolo", "--", "./hermes"]).run().stdout,
        "own\n"
    );
    assert!(bench.exists("~/.hermes/state") && bench.exists("~/.hermes/shim.yaml"));
}

#[test]
fn claude_and_opencode_can_keep_their_state_in_a_fresh_home() {
    let bench = bench_or_skip!();
    let folders = [".local/share", ".local/state", ".cache", ".config"];
    let of_opencode = folders.map(|folder| format!("~/{folder}/opencode/state")).to_vec();
    for (agent, files) in [("claude", vec!["~/.claude.json".into()]), ("opencode", of_opencode)] {
        let script = format!("echo kept | tee {}", files.join(" "));
        let mut exec = bench.shim(&["exec", "--sandbox", "--yolo", "--sandbox-agent", agent, "--"]);
        exec.env("XDG_CACHE_HOME", bench.path("~/.cache"))
            .args(["sh", "-c", &script])
            .run()
            .expect_status(0);
        assert!(files.iter().all(|file| bench.read(file) == "kept\n"));
    }
    bench.write("~/.local/share/opencode/auth.json", "hidden");
    assert_eq!(sandboxed(&bench, &[], "cat ~/.local/share/opencode/auth.json").stdout, "");
}

#[test]
fn limits_that_are_off_are_announced_once_and_again_when_they_change() {
    let bench = bench_or_skip!();
    let is_announced = || sandboxed(&bench, &[], "true").stderr.contains("no cgroup");
    let lacks_cgroup = bench.shim(&["doctor"]).run().stdout.contains("no cgroup");
    assert_eq!([is_announced(), is_announced()], [lacks_cgroup, false]);
    bench.write("~/.hermes/shim.yaml", "sandbox: {processes: 99}");
    assert_eq!([is_announced(), is_announced()], [lacks_cgroup, false]);
}

#[test]
fn no_network_cuts_off_the_hosts_loopback() {
    let bench = bench_or_skip!();
    require!("bash");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let script = format!("bash -c ': >/dev/tcp/127.0.0.1/{port}'");
    sandboxed(&bench, &[], &script).expect_status(0);
    sandboxed(&bench, &["--no-network"], &script).expect_status(1).expect_stderr("refused");
}

#[test]
fn it_cannot_type_into_a_terminal() {
    let bench = bench_or_skip!();
    compile(&bench, "type", "type_in.c");
    // Its input is no terminal, so only a filter can answer with EPERM.
    bench.sh("./type").expect_stderr("Inappropriate ioctl");
    sandboxed(&bench, &[], "./type").expect_stderr("Operation not permitted");
}

#[test]
fn approvals_work_inside() {
    let bench = bench_or_skip!();
    bench.script("clean", "#!/bin/sh\nrm -r data\n");
    for (backstop, answer, status) in
        [("off", "deny", 126), ("on", "deny", 126), ("on", "approve", 0)]
    {
        let args = ["exec", "--sandbox", "--wait", "--backstop", backstop, "--", "./clean"];
        let session = bench.shim(&args).start();
        assert_eq!(bench.answer_next(answer, &[])["damage"]["files"], 1);
        session.finish().expect_status(status);
        assert_eq!(bench.exists("data"), answer == "deny");
    }
}

#[test]
fn failures_are_told_apart_from_the_commands_own() {
    let bench = bench_or_skip!();
    sandboxed(&bench, &[], "exit 7").expect_status(7);
    bench.shim(&["exec", "--sandbox", "--", "no-such-program"]).run().expect_status(127);
    let missing = sandboxed(&bench, &["--allow-write", "absent"], "true").expect_status(125);
    missing.expect_stderr("create absent");
}

#[test]
fn without_bubblewrap_nothing_runs() {
    let bench = Bench::new();
    let mut exec = bench.shim(&["exec", "--sandbox", "--", "/bin/sh", "-c", ": >ran"]);
    let failed = exec.env("PATH", bench.path("data")).run().expect_status(125);
    failed.expect_stderr("apt install bubblewrap");
    bench.script("data/bwrap", "#!/bin/sh\n: >ran\n");
    exec.run().expect_status(125).expect_stderr("lies in the workspace");
    assert!(!bench.exists("ran"));
}

#[test]
fn signals_reach_the_agent_and_not_just_bubblewrap() {
    let bench = bench_or_skip!();
    let script =
        format!("trap ': >cancelled' INT; trap 'exit 9' TERM; : >ready; {}", until("never"));
    let session = bench.shim(&["exec", "--sandbox", "--", "sh", "-c", &script]).start();
    let pid = session.child.id() as i32;
    bench.await_file("ready");
    // To the whole group, as Ctrl-C does.
    send_signal(-pid, Signal::SIGINT);
    bench.await_file("cancelled");
    send_signal(pid, Signal::SIGTERM);
    session.finish().expect_status(9);
}
