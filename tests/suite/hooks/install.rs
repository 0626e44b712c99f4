//! `hermes-shim hook install` and `uninstall`

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::AGENTS;
use crate::harness::{BINARY, Bench, Done, Run};

const FILES: [&str; 5] = [
    "~/.claude/settings.json",
    "~/.codex/hooks.json",
    "~/.gemini/settings.json",
    "~/.cursor/hooks.json",
    "~/.hermes/config.yaml",
];

fn hook(bench: &Bench, args: &[&str]) -> Done {
    bench.shim(&["hook"]).args(args).run()
}

#[test]
fn a_new_file_has_each_agents_format() {
    let bench = Bench::new();
    for agent in &AGENTS[..FILES.len()] {
        hook(&bench, &["install", agent]).expect_status(0).expect_stdout(&format!("hook {agent}"));
    }
    let read = |index: usize| serde_json::from_str::<Value>(&bench.read(FILES[index])).unwrap();
    let handler = |agent, timeout| json!({"type": "command", "command": format!("{BINARY} hook {agent}"), "timeout": timeout});
    let mut claude = handler("claude", 60);
    let mut cursor = handler("cursor", 60);
    (claude["onFailure"], cursor["failClosed"]) = (json!("block"), json!(true));
    let grouped = |event: &str, matchers: [&str; 2], handler: Value| json!({"hooks": {event: matchers.map(|tools| json!({"matcher": tools, "hooks": [handler]}))}});
    assert_eq!(
        read(0),
        grouped("PreToolUse", ["Bash", "Write|Edit|MultiEdit|NotebookEdit"], claude)
    );
    assert_eq!(read(1), grouped("PreToolUse", ["Bash", "apply_patch"], handler("codex", 60)));
    let tools = ["run_shell_command", "write_file|replace"];
    assert_eq!(read(2), grouped("BeforeTool", tools, handler("gemini", 60_000)));
    let mut for_files = cursor.clone();
    for_files["matcher"] = json!("Write|Delete");
    let events = json!({"beforeShellExecution": [cursor], "preToolUse": [for_files]});
    assert_eq!(read(3), json!({"version": 1, "hooks": events}));
    assert!(
        bench.read(FILES[4]).starts_with("hooks:\n  pre_tool_call:\n    - matcher: terminal\n")
    );
    assert!(bench.read(FILES[4]).contains("- matcher: write_file|patch\n"));
}

#[test]
fn an_entry_for_the_shell_alone_stays_as_it_is_and_gains_one_for_files() {
    let bench = Bench::new();
    let handler =
        json!({"type": "command", "command": format!("{BINARY} hook codex"), "timeout": 60});
    let group = |matcher| json!({"matcher": matcher, "hooks": [handler]});
    bench.write(FILES[1], json!({"hooks": {"PreToolUse": [group("Bash")]}}).to_string());
    hook(&bench, &["install", "codex"]).expect_status(0);
    let after: Value = serde_json::from_str(&bench.read(FILES[1])).unwrap();
    assert_eq!(after["hooks"]["PreToolUse"], json!([group("Bash"), group("apply_patch")]));
}

#[test]
fn opencode_gets_a_plugin_file_and_a_strangers_is_left_alone() {
    const PLUGIN: &str = "~/.config/opencode/plugins/hermes-shim.js";
    let bench = Bench::new();
    hook(&bench, &["install", "opencode"]).expect_status(0).expect_stdout(&PLUGIN[2..]);
    assert!(bench.read(PLUGIN).contains(&json!([BINARY, "hook", "opencode"]).to_string()));
    hook(&bench, &["install", "opencode"]).expect_status(0).expect_stdout("already");
    hook(&bench, &["uninstall", "opencode"]).expect_status(0);
    assert!(!bench.exists(PLUGIN));
    bench.write(PLUGIN, "mine");
    for verb in ["install", "uninstall"] {
        hook(&bench, &[verb, "opencode"]).expect_status(1).expect_stderr("did not write");
    }
    assert_eq!(bench.read(PLUGIN), "mine");
}

#[test]
fn both_can_be_run_twice_and_keep_all_else() {
    let texts = [
        "{\n  \"z\": 1.50,\n  \"hooks\": {\n    \"PreToolUse\": [\n      {\"matcher\": \"Bash\", \"hooks\": \
         [{\"command\": \"echo hermes-shim hook claude\"}]}\n    ]\n  }\n}\n",
        "\u{feff}{\r\n\t\"description\": \"mine\"\r\n}\r\n",
        "// mine\n{\n    \"theme\": \"dark\", // why\n    \"hooks\": {\n        \"AfterTool\": []\n    }\n}\n",
        "{\n  \"version\": 1,\n  \"hooks\": {\n    \"stop\": [{\"command\": \"x\"}]\n  }\n}\n",
        "# mine\nmodel:\n  api_key: sk-0123456789abcdefghijklmn\n",
    ];
    let bench = Bench::new();
    for ((agent, file), text) in AGENTS.into_iter().zip(FILES).zip(texts) {
        bench.write(file, text);
        let shown = hook(&bench, &["install", agent]).expect_status(0).expect_stdout("\n+").stdout;
        assert!(!shown.contains("sk-0123"), "{shown}");
        let installed = bench.read(file);
        hook(&bench, &["install", agent]).expect_status(0).expect_stdout("already");
        assert_eq!(bench.read(file), installed);
        hook(&bench, &["uninstall", agent]).expect_status(0).expect_stdout("\n-");
        hook(&bench, &["uninstall", agent]).expect_status(0).expect_stdout("Nothing was changed");
        assert_eq!(bench.read(file), text);
    }
}

#[test]
fn an_old_entry_is_brought_up_to_date_and_its_neighbour_is_kept() {
    let bench = Bench::new();
    let handlers = json!([{"command": "'/old place/hermes-shim' hook codex"}, {"command": "mine"}]);
    bench.write(FILES[1], json!({"hooks": {"PreToolUse": [{"hooks": handlers}]}}).to_string());
    let handlers = || {
        serde_json::from_str::<Value>(&bench.read(FILES[1])).unwrap()["hooks"]["PreToolUse"][0]["hooks"].take()
    };
    hook(&bench, &["install", "codex", "--time-limit", "200"]).expect_status(0);
    let ours = json!({"command": format!("{BINARY} hook codex --time-limit 200"), "timeout": 200});
    assert_eq!(handlers(), json!([ours, {"command": "mine"}]));
    hook(&bench, &["uninstall", "codex"]).expect_status(0);
    assert_eq!(handlers(), json!([{"command": "mine"}]));
}

#[test]
fn a_link_and_its_targets_mode_are_kept() {
    let bench = Bench::new();
    bench.sh("echo {} >mine.json; chmod 644 mine.json; mkdir elsewhere; ln -s ../mine.json elsewhere/settings.json");
    let mut install = bench.shim(&["hook", "install", "claude"]);
    install.env("CLAUDE_CONFIG_DIR", bench.path("elsewhere")).run().expect_status(0);
    assert!(bench.read("mine.json").contains("hook claude"));
    assert_eq!(bench.path("mine.json").metadata().unwrap().permissions().mode() & 0o777, 0o644);
}

#[test]
fn a_broken_file_is_named_and_left_alone() {
    let bench = Bench::new();
    let texts = [
        "{\"a\": 1 \"b\": 2}",
        "[]",
        "{\"hooks\": 3}",
        "{\"hooks\": {\"beforeShellExecution\": {}}}",
        "a: [\n",
    ];
    for ((agent, file), text) in AGENTS.into_iter().zip(FILES).zip(texts) {
        bench.write(file, text);
        hook(&bench, &["install", agent]).expect_status(1).expect_stderr(&file[2..]);
        assert_eq!(bench.read(file), text);
    }
}

#[test]
fn uninstalling_what_is_not_there_makes_no_file() {
    let bench = Bench::new();
    for (agent, file) in AGENTS.into_iter().zip(FILES) {
        hook(&bench, &["uninstall", agent]).expect_status(0);
        assert!(!bench.exists(file));
    }
}
