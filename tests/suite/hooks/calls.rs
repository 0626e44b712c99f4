//! `hermes-shim hook AGENT`

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::AGENTS;
use crate::harness::{Bench, Done, Run, wait_for};

/// The agents that have no prompt for a hook to use.
const PROMPTLESS: [&str; 4] = ["codex", "gemini", "hermes", "opencode"];

fn call(bench: &Bench, agent: &str, command: &str) -> Value {
    let (event, tool) = match agent {
        "claude" | "codex" => ("PreToolUse", "Bash"),
        "gemini" => ("BeforeTool", "run_shell_command"),
        "opencode" => ("tool.execute.before", "bash"),
        "hermes" => ("pre_tool_call", "terminal"),
        _ => {
            let roots = [&bench.project];
            return json!({"hook_event_name": "beforeShellExecution", "command": command,
                          "cwd": "", "workspace_roots": roots});
        }
    };
    json!({"hook_event_name": event, "tool_name": tool, "tool_input": {"command": command},
           "cwd": bench.project, "session_id": "s"})
}

/// Started outside the project, as some agents do.
pub fn hook(bench: &Bench, agent: &str, call: &Value) -> Command {
    let mut hook = bench.shim(&["hook", agent]);
    hook.current_dir(&bench.home).input(call.to_string());
    hook
}

/// What the agent makes of a reply: `pass`, `ask` or `refuse`, and the reason.
#[track_caller]
pub fn heard(agent: &str, done: Done) -> (&'static str, String) {
    let done = done.expect_status(0);
    if done.stdout == if agent == "cursor" { "{}\n" } else { "" } {
        return ("pass", String::new());
    }
    let reply = done.json();
    let specific = &reply["hookSpecificOutput"];
    let (decision, reason) = match agent {
        "claude" | "codex" => {
            assert_eq!(specific["hookEventName"], "PreToolUse");
            (&specific["permissionDecision"], &specific["permissionDecisionReason"])
        }
        "cursor" => (&reply["permission"], &reply["user_message"]),
        _ => (&reply["decision"], &reply["reason"]),
    };
    let meaning = match (agent, decision.as_str().unwrap()) {
        ("claude" | "cursor", "ask") => "ask",
        ("hermes", "block") | ("claude" | "codex" | "gemini" | "cursor" | "opencode", "deny") => {
            "refuse"
        }
        _ => panic!("{agent} would run the command: {reply}"),
    };
    assert!(reason.as_str().unwrap().starts_with("hermes-shim:"), "{reply}");
    (meaning, reason.as_str().unwrap().into())
}

#[track_caller]
fn judge(bench: &Bench, agent: &str, command: &str) -> &'static str {
    heard(agent, hook(bench, agent, &call(bench, agent, command)).run()).0
}

fn watching(bench: &Bench) -> crate::harness::Background {
    let watch = bench.shim(&["watch"]).start();
    wait_for("watch", || watch.stdout().contains("Watching").then_some(()));
    watch
}

pub fn request(bench: &Bench) -> Value {
    wait_for("a request", || bench.shim(&["pending", "--json"]).run().json().get(0).cloned())
}

#[test]
fn a_harmless_command_or_another_tool_gets_no_opinion_and_starts_nothing() {
    let bench = Bench::new();
    for agent in AGENTS {
        assert_eq!(judge(&bench, agent, "git commit -m 'rm -rf /'"), "pass");
    }
    let other = json!({"tool_name": "Read", "tool_input": {"file_path": "x"}});
    assert_eq!(heard("claude", hook(&bench, "claude", &other).run()).0, "pass");
    assert!(!bench.root.path().join("run/hermes-shim").exists());
}

#[test]
fn hardline_commands_are_refused_even_with_yolo() {
    let bench = Bench::new();
    for agent in AGENTS {
        for command in ["rm -rf ~", "kill $PPID", "hermes-shim approve 1234"] {
            let mut hook = hook(&bench, agent, &call(&bench, agent, command));
            assert_eq!(
                heard(agent, hook.env("HERMES_YOLO_MODE", "1").run()).0,
                "refuse",
                "{command}"
            );
        }
    }
}

#[test]
fn a_flagged_command_goes_to_the_agents_prompt_or_is_refused_with_nobody_there() {
    let bench = Bench::new();
    for agent in AGENTS {
        let expected = if PROMPTLESS.contains(&agent) { "refuse" } else { "ask" };
        assert_eq!(judge(&bench, agent, "rm -rf data"), expected);
    }
    let mut unattended = call(&bench, "claude", "rm -rf data");
    unattended["permission_mode"] = json!("bypassPermissions");
    assert_eq!(heard("claude", hook(&bench, "claude", &unattended).run()).0, "refuse");
}

#[test]
fn yolo_counts_unless_hermes_set_it_for_its_own_flag() {
    let bench = Bench::new();
    let input = call(&bench, "hermes", "rm -rf data").to_string();
    bench.script("hermes", "#!/bin/sh\nexport HERMES_YOLO_MODE=1\nhermes-shim hook hermes\n");
    let mut hermes = bench.command(bench.path("hermes"));
    for before in ["", "0"] {
        let mut one_shot = bench.command(bench.path("hermes"));
        one_shot.args(["-z", "tidy up"]).env("HERMES_YOLO_MODE", before);
        assert_eq!(heard("hermes", one_shot.input(&input).run()).0, "refuse");
    }
    assert_eq!(heard("hermes", hermes.arg("--yolo").input(&input).run()).0, "refuse");
    assert_eq!(heard("hermes", hermes.env("HERMES_YOLO_MODE", "1").input(&input).run()).0, "pass");
}

#[test]
fn the_allowlist_spares_the_agents_prompt() {
    let bench = Bench::new();
    bench.write("~/.hermes/shim.yaml", "command_allowlist: [rm -rf data]\n");
    for agent in AGENTS {
        assert_eq!(judge(&bench, agent, "rm -rf data"), "pass");
    }
}

#[test]
fn our_approvers_answer_and_a_session_grant_outlasts_the_hooks_shell() {
    let bench = Bench::new();
    let _watch = watching(&bench);
    for agent in PROMPTLESS {
        let waiting = hook(&bench, agent, &call(&bench, agent, "rm -rf data")).start();
        let id = request(&bench)["approval_id"].as_str().unwrap().to_owned();
        bench.shim(&["deny", &id, "--reason", "use the trash"]).run().expect_status(0);
        let (meaning, reason) = heard(agent, waiting.finish());
        assert!(meaning == "refuse" && reason.contains("use the trash"), "{reason}");
    }
    let through_shell = || {
        let input = call(&bench, "codex", "rm -rf data").to_string();
        bench.command("sh").args(["-c", "hermes-shim hook codex; exit"]).input(input).start()
    };
    let waiting = through_shell();
    bench.shim(&["approve", "--session", request(&bench)["approval_id"].as_str().unwrap()]).run();
    assert_eq!(heard("codex", waiting.finish()).0, "pass");
    assert_eq!(heard("codex", through_shell().finish()).0, "pass");
}

#[test]
fn the_command_is_judged_in_the_directory_that_the_tool_names() {
    let bench = Bench::new();
    bench.write("~/.ssh/config", "");
    for (agent, field, folder) in
        [("hermes", "workdir", "~/.ssh"), ("gemini", "dir_path", "../.ssh")]
    {
        let mut call = call(&bench, agent, "echo >config");
        assert_eq!(heard(agent, hook(&bench, agent, &call).run()).0, "pass");
        call["tool_input"][field] = json!(folder);
        assert_eq!(heard(agent, hook(&bench, agent, &call).run()).0, "refuse");
    }
}

#[test]
fn silence_is_refused_within_the_time_limit() {
    let bench = Bench::new();
    bench.write("~/.hermes/shim.yaml", "approvals: {timeout: 3000}\n");
    let _watch = watching(&bench);
    let mut hook = hook(&bench, "hermes", &call(&bench, "hermes", "rm -rf data"));
    assert_eq!(heard("hermes", hook.args(["--time-limit", "2"]).run()).0, "refuse");
    let mut stalled = bench.shim(&["hook", "hermes", "--time-limit", "1"]);
    assert_eq!(heard("hermes", stalled.stdin(Stdio::piped()).run()).0, "refuse");
}

#[test]
fn malformed_input_and_broken_settings_are_refused_with_the_cause() {
    let bench = Bench::new();
    for agent in AGENTS {
        let mut no_text = call(&bench, agent, "");
        no_text["tool_input"]["command"] = json!(7);
        no_text["command"] = Value::Null;
        let no_text = no_text.to_string();
        let nested = "[".repeat(100_000);
        for input in
            [b"".as_slice(), b"{", b"[]", b"{}", b"\xff", no_text.as_bytes(), nested.as_bytes()]
        {
            let (meaning, reason) = heard(agent, bench.shim(&["hook", agent]).input(input).run());
            assert!(meaning == "refuse" && reason.contains("its input"), "{reason}");
        }
    }
    bench.write("~/.hermes/shim.yaml", "aprovals: {}\n");
    for agent in AGENTS {
        let (meaning, reason) = heard(agent, hook(&bench, agent, &call(&bench, agent, "ls")).run());
        assert!(meaning == "refuse" && reason.contains("shim.yaml"), "{reason}");
    }
}

#[test]
fn inside_a_session_the_hook_and_the_command_ask_one_question() {
    let bench = Bench::new();
    bench.write("call", call(&bench, "claude", "rm -rf data").to_string());
    bench.script("agent", "#!/bin/sh\nhermes-shim hook claude <call\nsh -c 'rm -rf data'\n");
    let agent = bench.shim(&["exec", "--wait", "--", "./agent"]).start();
    bench.shim(&["approve", request(&bench)["approval_id"].as_str().unwrap()]).run();
    assert_eq!(heard("claude", agent.finish()).0, "pass");
    assert!(!bench.exists("data"));
}
