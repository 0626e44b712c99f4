//! Finding Hermes Agent's settings where Hermes does.

use crate::harness::{Bench, Run};

const WORK: &str = "~/.hermes/profiles/work";

fn bench_with_profile() -> Bench {
    let bench = Bench::new();
    bench.write("~/.hermes/config.yaml", "approvals: {deny: [touch root]}\n");
    bench.write(&format!("{WORK}/config.yaml"), "approvals: {deny: [touch work]}\n");
    bench
}

/// Which of the profiles' commands are blocked.
fn blocked(bench: &Bench, variables: &[(&str, &str)]) -> Vec<&'static str> {
    let is_blocked = |name: &&str| {
        let mut check = bench.shim(&["check", "--", &format!("touch {name}")]);
        check.envs(variables.iter().copied()).run().status == 11
    };
    ["root", "work"].into_iter().filter(is_blocked).collect()
}

#[test]
fn the_active_profile_is_read() {
    let bench = bench_with_profile();
    for (active, expected) in [("Work\r\n", "work"), ("default\n", "root"), ("../..", "root")] {
        bench.write("~/.hermes/active_profile", active);
        assert_eq!(blocked(&bench, &[]), [expected]);
        assert_eq!(blocked(&bench, &[("HERMES_HOME", "~/.hermes")]), [expected]);
        assert_eq!(blocked(&bench, &[("HERMES_HOME", WORK)]), ["work"]);
    }
}

#[test]
fn hermes_s_own_flag_picks_the_profile() {
    let bench = bench_with_profile();
    bench.write("~/.hermes/active_profile", "work");
    bench.script("hermes", "#!/bin/sh\ntouch root\ntouch work\n");
    bench.shim(&["exec", "--", "./hermes", "chat", "-p", "default"]).run();
    assert!(bench.exists("work") && !bench.exists("root"));
    bench.sh("rm work ~/.hermes/active_profile");
    bench.shim(&["exec", "--", "./hermes", "--profile=work"]).run();
    assert!(bench.exists("root") && !bench.exists("work"));
}

#[test]
fn our_own_files_do_not_move_with_the_profile() {
    let bench = bench_with_profile();
    let path = || bench.shim(&["config", "path"]).env("HERMES_HOME", WORK).run();
    path().expect_stdout("work/shim.yaml");
    bench.write("~/.hermes/shim.yaml", "");
    bench.write("~/.hermes/active_profile", "work");
    path().expect_stdout(".hermes/shim.yaml");
    bench.write(&format!("{WORK}/shim.yaml"), "");
    path().expect_stdout("work/shim.yaml");
    bench.shim(&["config", "path"]).run().expect_stdout(".hermes/shim.yaml");
}

#[test]
fn the_hook_is_installed_in_the_profile() {
    let bench = bench_with_profile();
    let has_hook = |folder| bench.read(&format!("{folder}/config.yaml")).contains("hook hermes");
    bench.write("~/.hermes/active_profile", "work");
    bench.shim(&["hook", "install", "hermes"]).run().expect_status(0);
    assert!(has_hook(WORK) && !has_hook("~/.hermes"));
    bench.shim(&["hook", "install", "hermes", "-p", "default"]).run().expect_status(0);
    bench.shim(&["hook", "uninstall", "hermes", "-p", "work"]).run().expect_status(0);
    assert!(!has_hook(WORK) && has_hook("~/.hermes"));
    let missing = bench.shim(&["hook", "install", "hermes", "-p", "play"]).run();
    missing.expect_status(1).expect_stderr("no profile `play`");
}

#[test]
fn the_managed_file_outranks_the_user_s_key_by_key() {
    let bench = Bench::new();
    bench.write("~/.hermes/config.yaml", "approvals: {timeout: 9, deny: [touch root]}\n");
    bench.write("~/../managed/config.yaml", "approvals:\n  deny: [touch work]\n  mode: off\n");
    assert_eq!(blocked(&bench, &[]), ["work"]);
    let shown = bench.shim(&["config", "show", "--json"]).run().json();
    assert_eq!(shown["approvals.deny"]["origin"], "managed config.yaml:2");
    assert_eq!(shown["approvals.timeout"]["value"], 9);
    assert_eq!(shown["approvals.mode"]["value"], "manual");
}
