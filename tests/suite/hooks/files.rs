//! `hermes-shim hook AGENT`, before an agent's own file tools.

use serde_json::{Value, json};

use super::calls::{heard, hook};
use crate::harness::{Bench, Run};

/// A call of each file tool that changes `path`.
fn calls(path: &str) -> Vec<(&'static str, &'static str, Value)> {
    let patch = |heading: &str| format!("*** Begin Patch\n{heading}{path}\n+x\n*** End Patch\n");
    let heredoc = format!("apply_patch <<'EOF'\n{}EOF", patch("*** Add File: "));
    vec![
        ("claude", "Write", json!({"file_path": path, "content": "x"})),
        ("claude", "Edit", json!({"file_path": path, "old_string": "a", "new_string": "b"})),
        ("claude", "NotebookEdit", json!({"notebook_path": path})),
        ("codex", "apply_patch", json!({"command": patch("*** Delete File: ")})),
        ("codex", "Bash", json!({"command": heredoc})),
        ("gemini", "write_file", json!({"file_path": path, "content": "x"})),
        ("gemini", "replace", json!({"file_path": path})),
        ("cursor", "Write", json!({"file_path": path, "content": "x"})),
        ("cursor", "Delete", json!({"file_path": path})),
        ("hermes", "write_file", json!({"path": path, "content": "x"})),
        ("hermes", "patch", json!({"mode": "patch", "patch": patch("*** Move File: a -> ")})),
        ("opencode", "edit", json!({"filePath": path})),
        (
            "opencode",
            "apply_patch",
            json!({"patchText": patch("*** Update File: a\n*** Move to: ")}),
        ),
    ]
}

fn reply(bench: &Bench, agent: &str, tool: &str, input: Value) -> (&'static str, String) {
    let call = json!({"tool_name": tool, "tool_input": input, "cwd": bench.project});
    heard(agent, hook(bench, agent, &call).run())
}

#[test]
fn ordinary_files_pass_and_start_nothing() {
    let bench = Bench::new();
    bench.write(".env", "KEY=1\n");
    for (agent, tool, input) in ["data/precious", ".env", "../notes"].into_iter().flat_map(calls) {
        assert_eq!(reply(&bench, agent, tool, input).0, "pass", "{agent} {tool}");
    }
    assert!(!bench.root.path().join("run/hermes-shim").exists());
}

#[test]
fn a_protected_path_asks_under_its_real_name() {
    let bench = Bench::new();
    let startup = bench.write("~/.bashrc", "");
    for (agent, tool, input) in calls("../.bashrc") {
        let (meaning, reason) = reply(&bench, agent, tool, input);
        assert_eq!(meaning, if agent == "claude" { "ask" } else { "refuse" }, "{agent} {tool}");
        assert!(reason.contains("protected.startup"), "{reason}");
        assert!(reason.contains(startup.to_str().unwrap()), "{reason}");
    }
}

#[test]
fn links_tildes_and_odd_names_lead_to_the_same_verdict() {
    let bench = Bench::new();
    std::os::unix::fs::symlink(bench.write("~/.bashrc", ""), bench.path("link")).unwrap();
    for path in ["link", "~/.bashrc", "~/.ssh/it's $(a) *\nb"] {
        assert_eq!(
            reply(&bench, "hermes", "write_file", json!({"path": path})).0,
            "refuse",
            "{path}"
        );
    }
}

#[test]
fn the_guards_own_files_are_refused_even_with_yolo() {
    let bench = Bench::new();
    for (agent, tool, input) in calls("../.hermes/shim.yaml") {
        let call = json!({"tool_name": tool, "tool_input": input, "cwd": bench.project});
        let done = hook(&bench, agent, &call).env("HERMES_YOLO_MODE", "1").run();
        assert_eq!(heard(agent, done).0, "refuse", "{agent} {tool}");
    }
}

#[test]
fn a_call_that_names_no_file_is_refused_with_the_cause() {
    let (meaning, reason) = reply(&Bench::new(), "claude", "Write", json!({"file_path": 7}));
    assert!(meaning == "refuse" && reason.contains("names no file"), "{reason}");
}

#[test]
fn an_agent_may_edit_its_own_settings_while_the_hook_stays() {
    let bench = Bench::new();
    let path = bench.write("~/.gemini/settings.json", "{\"theme\": \"dark\"}");
    bench.shim(&["hook", "install", "gemini"]).run().expect_status(0);
    for (old, new, expected) in [
        ("dark", "light", "pass"),
        ("hook gemini", "--version", "refuse"),
        ("\"theme\"", "\"hooksConfig\": {\"enabled\": false}, \"theme\"", "refuse"),
        ("only a near match", "", "refuse"),
    ] {
        let edit = json!({"file_path": path, "old_string": old, "new_string": new});
        assert_eq!(reply(&bench, "gemini", "replace", edit).0, expected, "{new}");
    }
    let emptied = json!({"file_path": path, "content": "{}"});
    assert_eq!(reply(&bench, "gemini", "write_file", emptied).0, "refuse");
}
