//! Settings with a slip in them work as they were meant, or draw a message.

use crate::harness::{Bench, Done, Run};

const OWN: &str = "~/.hermes/shim.yaml";
const HERMES: &str = "~/.hermes/config.yaml";

fn check(bench: &Bench, text: &str) -> Done {
    bench.shim(&["check", "--", text]).run()
}

fn pack(pattern: &str) -> String {
    format!(
        "[[rule]]\nid = 'team.ship'\ndescription = 'Ships – “for real”'\nalternative = 'Ask'\n\
         match = [\"{pattern}\"]\n"
    )
}

#[test]
fn a_slip_in_the_deny_list_still_blocks_and_is_told() {
    for list in [
        "\n    - “ship --now*”\n    - ‘sink*’",
        "\n    - ship\u{a0}--now*\n    - si\u{200b}nk*",
        "\n    - ship  –now*\n    - sink*",
        "\n    - ship --now*\n      - sink*",
        "\n    - ship --now*\n      -sink*",
        "\n    -ship --now*\n    -sink*",
        "\n    – ship --now*\n    • \"sink*\"",
        "\n    ship --now*\n    sink*",
        " |\n    ship --now*\n    # why\n    sink*",
        " |\n    - ship --now*\n    - 'sink*'\n  timeout: 5",
        " >\n    ship --now*\n    sink*\n  timeout: 5",
        "\n    ship --now*, sink*",
        "\n    '[\"ship --now*\", \"sink*\"]'",
    ] {
        for file in [OWN, HERMES] {
            let bench = Bench::new();
            bench.write(file, format!("approvals:\n  deny:{list}\n"));
            let [ship, sink, other] =
                ["ship --now x", "sink x", "ship x"].map(|it| check(&bench, it));
            assert_eq!([ship.status, sink.status, other.status], [11, 11, 0], "{list}");
            let line = if list.starts_with('\n') { 3 } else { 2 };
            assert!(!other.stderr.contains("`>"), "{}", other.stderr);
            other.expect_stderr(&format!("{}, line {line}: approvals.deny", &file[2..]));
        }
    }
}

#[test]
fn a_list_as_hermes_saves_it_draws_no_word() {
    let bench = Bench::new();
    let long = format!("ship {}", "x".repeat(75));
    let list = format!("  - {long}\n    -f *\n  - cat - x\n  - git commit*—*\n  - echo 'a*\n");
    bench.write(
        HERMES,
        format!("model: m\ndelegation: {{}}\napprovals:\n  cron_mode: deny\n  deny:\n{list}"),
    );
    assert_eq!(check(&bench, &format!("{long} -f y")).expect_status(11).stderr, "");
    check(&bench, &format!("{long}; f y; git commit -m x")).expect_status(0);
}

#[test]
fn a_blocked_site_is_found_in_what_was_pasted() {
    let with = |domains: &str| {
        let bench = Bench::new();
        let settings = "security:\n  website_blocklist:\n    enabled: true\n    domains:";
        bench.write(OWN, format!("{settings}{domains}\n"));
        bench
    };
    for domains in [
        " [“a-b.test”]",
        " x.test\u{a0}a–b.test",
        " [.a-b.test]",
        " ['||a-b.test^']",
        " x.test; a-\u{200b}b.test",
        "\n      -x.test\n      -a-b.test",
        "\n      - x.test\n        - a-b.test",
        " |\n      # ads\n      a-b.test",
    ] {
        let done = check(&with(domains), "curl https://www.a-b.test/");
        assert_eq!((done.status, &*done.stderr), (11, ""), "{domains}");
    }
    check(&with(r" ['a\.test$']"), "ls").expect_status(0).expect_stderr("line 4");
    let bench = with(" []\n    shared_files: [list]");
    bench.write("~/.hermes/list", "“a.test”,b.test\n<html>\n");
    check(&bench, "curl https://a.test").expect_status(11).expect_stderr("list, line 2: `<html>`");
}

#[test]
fn a_key_that_hermes_would_pass_over_is_told() {
    for (text, line, cause) in [
        ("approvals:\n  deny: [a]\nx: 1\napprovals:\n  mode: manual\n", 2, "`approvals` on line 4"),
        ("terminal:\n  x: 1\napproval:\n  deny: [a]\n", 3, "`approval` is ignored"),
        ("approvals:\n  Deny: [a]\n", 2, "meant approvals.deny"),
        ("approvals:\n  denylist: [a]\n", 2, "meant approvals.deny"),
        ("approvals:\ndeny: [a]\n", 2, "under `approvals:`"),
        ("approvals.deny: [a]\n", 1, "under `approvals:`"),
        ("approvals:\n\u{a0}\u{a0}deny: [a]\n", 2, "plain spaces"),
        ("approvals:\n  deny:\n  - a\n  -b\n  mode: manual\n", 5, "a space after the dash"),
        ("security:\n  website_blocklist:\n  - a.test\n", 3, "must hold keys"),
        ("security:\n  website-blocklist: {enabled: true}\n", 2, "`website_blocklist:`"),
    ] {
        let bench = Bench::new();
        bench.write(HERMES, text);
        check(&bench, "ls")
            .expect_status(0)
            .expect_stderr(cause)
            .expect_stderr(&format!("line {line}:"));
    }
}

#[test]
fn globs_beside_a_fault_in_hermes_s_file_still_block() {
    let bench = Bench::new();
    bench.write(HERMES, "approvals: {deny: [ship]}\napprovals: {deny: [a: b, sink]}\n");
    check(&bench, "ship").expect_status(11);
    check(&bench, "sink").expect_status(11).expect_stderr("put it in quotes");
}

#[test]
fn a_pasted_pattern_in_a_pack_still_matches() {
    for pattern in
        ["ship\u{a0}--now", "ship –now", "“ship --now”", "sh\u{200b}ip  --now", "'ship --now'"]
    {
        let bench = Bench::new();
        bench.write("~/.hermes/shim/rules/team.toml", pack(pattern));
        check(&bench, "ship --now").expect_status(10).expect_stderr("team.toml:5:");
        check(&bench, "ship").expect_status(0);
    }
}

#[test]
fn a_pack_is_read_as_windows_saves_it() {
    let units = format!("\u{feff}{}", pack("ship  --now")).encode_utf16().collect::<Vec<_>>();
    for name in ["team.toml", "team.TOML", "team.toml.txt"] {
        let bench = Bench::new();
        let bytes: Vec<u8> = units.iter().flat_map(|unit| unit.to_le_bytes()).collect();
        bench.write(&format!(".hermes-shim/rules/{name}"), bytes);
        for set_aside in ["README.md", "old.toml.bak", ".gitkeep"] {
            bench.write(&format!(".hermes-shim/rules/{set_aside}"), "x");
        }
        assert_eq!(check(&bench, "ship --now").expect_status(10).stderr, "");
    }
}

#[test]
fn check_exec_and_doctor_all_tell_and_none_refuses() {
    let bench = Bench::new();
    bench.write(OWN, "approvals: {deny: [a  b]}");
    bench.write("~/.hermes/shim.yml", "");
    bench.write("~/.hermes/shim/rules/broken.TOML", "\n[[");
    bench.write("~/.hermes/shim/rules/team.tml", "");
    bench.write("~/.hermes/shim/rules/team.toml", pack("ship –now"));
    bench.write(".hermes-shim/outside.toml", "");
    for args in [&["check", "ls"][..], &["exec", "--", "true"], &["doctor"]] {
        let done = bench.shim(args).run().expect_status(0);
        let told = done.stdout + &done.stderr;
        for part in [
            "shim.yaml, line 1",
            "shim.yml is not read",
            "broken.TOML:2",
            "team.tml is not read",
            "team.toml:5",
            "outside.toml is not read",
        ] {
            assert!(told.contains(part), "{args:?} lacks {part}: {told}");
        }
    }
}

#[test]
fn an_allowlist_entry_or_a_variable_that_does_nothing_is_told() {
    let bench = Bench::new();
    bench.write(OWN, "command_allowlist:\n  - rm -r a\n    - rm -r data\n  - rm –r data\n");
    bench.write("~/.hermes/.env", "A=1\nTOKEN: hunter2\n");
    let done = bench.shim(&["exec", "--", "rm", "-r", "data"]).run().expect_status(126);
    assert!(!done.stderr.contains("hunter2"));
    done.expect_stderr("yaml, line 2").expect_stderr("yaml, line 4").expect_stderr(".env, line 2");
}

#[test]
fn a_fault_in_hermes_s_model_costs_no_glob() {
    let bench = Bench::new();
    bench.write(HERMES, "model:\n  default: [\napprovals:\n  deny: [touch x]\n");
    let done = bench.shim(&["exec", "--", "touch", "x"]).run();
    done.expect_status(126).expect_stderr("not valid YAML");
}
