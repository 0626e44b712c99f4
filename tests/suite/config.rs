//! `config`, and how `shim.yaml` and Hermes's `config.yaml` are read.

use serde_json::{Value, json};

use crate::harness::{Bench, Run};

const OWN: &str = "~/.hermes/shim.yaml";
const HERMES: &str = "~/.hermes/config.yaml";

fn settings(bench: &Bench) -> Value {
    bench.shim(&["config", "show", "--json"]).run().expect_status(0).json()
}

fn mode_of(own: impl AsRef<[u8]>) -> Value {
    let bench = Bench::new();
    bench.write(OWN, own);
    settings(&bench)["approvals.mode"]["value"].take()
}

#[test]
fn no_file_is_needed_and_none_is_made() {
    let bench = Bench::new();
    assert_eq!(settings(&bench)["approvals.timeout"], json!({"value": 60, "origin": "default"}));
    bench.shim(&["config", "path"]).run().expect_stdout("/home/.hermes/shim.yaml\n");
    assert!(!bench.exists("~/.hermes"));
}

#[test]
fn what_is_unset_comes_from_hermes_except_mode_off() {
    let bench = Bench::new();
    bench.write(OWN, "approvals:\n  timeout: 2m\n");
    bench.write(HERMES, "model: x\napprovals:\n  mode: off\n  timeout: 9\n  deny:\n  - 'a *'\n");
    let shown = settings(&bench);
    assert_eq!(shown["approvals.timeout"], json!({"value": 120, "origin": "shim.yaml:2"}));
    assert_eq!(shown["approvals.deny"], json!({"value": ["a *"], "origin": "config.yaml:6"}));
    assert_eq!(shown["approvals.mode"], json!({"value": "manual", "origin": "default"}));
    bench.write(HERMES, "# old Mac\rapprovals: {mode: smart}");
    bench.shim(&["config", "show"]).run().expect_stdout("approvals.mode: smart");
}

#[test]
fn files_read_as_they_were_meant() {
    let off = "approvals:\n  mode: off\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{off}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(mode_of(utf16), "off");
    assert_eq!(mode_of([b"# caf\xe9\n", off.as_bytes()].concat()), "off");
    for (text, mode) in [
        ("\u{feff}approvals:\r\n  mode: off\r\n", "off"),
        ("# old Mac\rapprovals:\r  mode: off\r", "off"),
        ("approvals: {mode: false}", "off"),
        ("approvals.mode: 'Smart '", "smart"),
        ("approvals:\n  mode: Manual", "manual"),
        ("approvals:\n  mode: on", "manual"),
        ("approvals:\n  mode:\n", "manual"),
        ("---\n# nothing\n", "manual"),
        ("", "manual"),
    ] {
        assert_eq!(mode_of(text), mode, "{text:?}");
    }
}

#[test]
fn mode_auto_asks_and_says_so() {
    let bench = Bench::new();
    bench.write(OWN, "approvals:\n  mode: auto\n");
    let shown = bench.shim(&["config", "show"]).run().expect_stderr("silence must never approve");
    shown.expect_stdout("approvals.mode: manual");
}

#[test]
fn a_fault_names_the_file_the_line_and_the_fix() {
    for (text, line, hint) in [
        ("approvals:\n  timout: 5\n", 2, "did you mean `approvals.timeout`"),
        ("# x\naprovals:\n  mode: off\n", 2, "did you mean `approvals`"),
        ("approvals:\nmode: off\n", 2, "did you mean `approvals.mode`"),
        ("approvals:\n  mode: manaul\n", 2, "one of off, smart, manual"),
        ("approvals:\n  mode:off\n", 2, "a space after each colon"),
        ("approvals:\n  timeout: -1\n", 2, "a number of seconds"),
        ("approvals:\n  deny:\n    - *rm*\n", 3, "in quotes"),
        ("approvals:\n  mode: off\n\ttimeout: 1\n", 3, "not tabs"),
        ("profile: strict\nprofile: balanced\n", 2, "already set on line 1"),
        ("sandbox: {memory: 512}", 1, "a size such as"),
        ("command_allowlist:\n  - {rule: r, target: x}\n", 2, "rule, targets"),
        ("a\0p\0p\0", 1, "without a byte-order mark"),
        ("version: 2\nnew_key: 1\n", 1, "upgrade"),
    ] {
        let bench = Bench::new();
        bench.write(OWN, text);
        let failed = bench.shim(&["config", "show"]).run().expect_status(1).expect_stderr(hint);
        failed.expect_stderr(&format!("shim.yaml, line {line}:"));
    }
}

#[test]
fn a_broken_hermes_file_is_only_a_warning() {
    let bench = Bench::new();
    bench.write(HERMES, "approvals: [\n");
    bench.shim(&["config", "show"]).run().expect_status(0).expect_stderr("config.yaml");
    bench.write(HERMES, "approvals:\n  timeout: soon\n  deny: [a]\n");
    let shown = bench.shim(&["config", "show"]).run().expect_status(0);
    shown.expect_stderr("line 2").expect_stdout("  - a\n");
}

#[test]
fn keys_are_never_shown() {
    let bench = Bench::new();
    bench.write(OWN, "telegram: {token: hunter2}\nauxiliary: {approval: {api_key: hunter2}}\n");
    for args in [&["config", "show"][..], &["config", "show", "--json"]] {
        let shown = bench.shim(args).run().expect_stdout("[REDACTED]");
        assert!(!shown.stdout.contains("hunter2"));
    }
}

#[test]
fn an_edit_is_saved_only_if_it_is_valid() {
    let bench = Bench::new();
    let edit = |line: &str| {
        bench.shim(&["config", "edit"]).env("EDITOR", format!("echo '{line}' >>")).run()
    };
    edit("profile: strict").expect_status(0);
    let saved = bench.read(OWN);
    assert!(saved.ends_with("version: 1\nprofile: strict\n"));
    let failed = edit("backstopp: on").expect_status(1).expect_stderr("did you mean `backstop`");
    assert_eq!(bench.read(OWN), saved);
    let draft = failed.stderr.trim_end().rsplit(' ').next().unwrap();
    assert!(bench.read(draft).ends_with("backstopp: on\n"));
}
