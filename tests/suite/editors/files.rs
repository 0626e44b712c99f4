use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::editor::{CONVERSATION, Editor, write};
use crate::harness::{Bench, Run};

/// A write whose reply the agent does not wait for.
pub fn start_write(bench: &Bench, id: u64, name: &str, content: &str) -> Value {
    let mut request = write(bench, name, content);
    request["id"] = id.into();
    request["params"]["sessionId"] = CONVERSATION.into();
    json!({ "say": request.to_string() })
}

/// Has the editor read a file for the agent, and returns what the agent gets.
fn read_through(editor: &mut Editor, bench: &Bench, name: &str) -> String {
    editor.prompt(&[
        json!({ "method": "fs/read_text_file", "params": { "path": bench.path(name) } }),
    ]);
    let request = editor.expect("fs/read_text_file");
    editor.reply(&request, json!({ "content": bench.read(name) }));
    editor.turn()["results"][0]["result"]["content"].as_str().unwrap().to_owned()
}

#[test]
fn what_the_editor_writes_for_the_agent_is_undone_and_what_the_user_types_next_is_not() {
    require!("python3");
    let bench = Bench::new();
    bench.write("notes", "old\n");
    let mut editor = Editor::start(&bench, &[]);
    let names = ["data/precious", "new/folder/file", "notes"];
    editor.prompt(&names.map(|name| write(&bench, name, "the agent's\n")));
    for _ in names {
        editor.write_file();
    }
    editor.turn();
    bench.write("notes", "the user's\n");
    editor.close();
    bench.shim(&["undo", "--all"]).run().expect_status(10);
    assert_eq!(bench.read("data/precious"), "a day's work\n");
    assert_eq!(bench.read("notes"), "the user's\n");
    assert!(!bench.exists("new"));
}

#[test]
fn a_secret_that_is_only_in_the_editor_s_buffer_is_not_replaced_by_its_mask() {
    require!("python3");
    let bench = Bench::new();
    bench.write(".env", "API_TOKEN=q8Zr2LmW9xT4vB7nK1sD\n");
    bench.write("app.py", "");
    let mut editor = Editor::start(&bench, &[]);
    let read = json!({ "method": "fs/read_text_file", "params": { "path": bench.path("app.py") } });
    editor.prompt(&[read]);
    let request = editor.expect("fs/read_text_file");
    editor.reply(&request, json!({ "content": "k='q8Zr2LmW9xT4vB7nK1sD'" }));
    let shown = editor.turn()["results"][0]["result"]["content"].take();
    editor.prompt(&[write(&bench, "app.py", shown.as_str().unwrap())]);
    let refusal = editor.turn()["results"][0]["error"]["message"].take();
    assert!(refusal.as_str().unwrap().contains("save the file"), "{refusal}");
}

#[test]
fn a_protected_file_asks_and_the_guard_s_own_is_refused() {
    require!("python3");
    let bench = Bench::new();
    bench.write("~/.bashrc", "mine");
    bench.write("~/.hermes/shim.yaml", "");
    let mut editor = Editor::start(&bench, &[]);
    let relative =
        json!({ "method": "fs/write_text_file", "params": { "path": "x", "content": "" } });
    editor.prompt(&[
        write(&bench, "~/.hermes/shim.yaml", "approvals: {mode: off}"),
        relative,
        write(&bench, "~/.bashrc", "denied"),
        write(&bench, "~/.bashrc", "allowed"),
    ]);
    for option in ["deny", "once"] {
        let question = editor.question();
        assert!(question["params"]["toolCall"].to_string().contains(".bashrc"));
        editor.choose(&question, option);
    }
    editor.write_file();
    let results = editor.turn()["results"].take();
    for (at, why) in ["blocked", "not absolute", "The user denied it"].into_iter().enumerate() {
        assert!(results[at]["error"]["message"].as_str().unwrap().contains(why), "{results}");
    }
    assert_eq!(bench.read("~/.bashrc"), "allowed");
}

#[test]
fn a_write_that_waits_holds_up_only_its_own_file_and_can_be_cancelled() {
    require!("python3");
    let bench = Bench::new();
    bench.write("~/.bashrc", "mine");
    let mut editor = Editor::start(&bench, &[]);
    editor.prompt(&[start_write(&bench, 5, "~/.bashrc", "cancelled")]);
    let mut two = [editor.next(), editor.next()];
    two.sort_by_key(|message| message["method"].is_null());
    let cancel = json!({ "method": "$/cancel_request", "params": { "requestId": 5 } });
    editor.prompt(&[
        json!({ "say": cancel.to_string() }),
        json!({ "await": 5 }),
        start_write(&bench, 6, "notes", "first"),
        write(&bench, "notes", "second"),
    ]);
    editor.write_file();
    editor.write_file();
    assert_eq!(editor.turn()["results"][1]["error"]["code"], -32800);
    editor.choose(&two[0], "once");
    assert_eq!(bench.read("notes"), "second");
}

#[test]
fn half_of_a_surrogate_pair_does_not_hide_a_write() {
    require!("python3");
    let bench = Bench::new();
    let mut editor = Editor::start(&bench, &[]);
    let request = start_write(&bench, 5, "~/.hermes/shim.yaml", "HALF");
    let line = request["say"].as_str().unwrap().replace("HALF", r"\ud83d");
    editor.prompt(&[json!({ "say": line }), json!({ "await": 5 })]);
    assert!(editor.turn()["results"][1]["error"].is_object());
}

#[test]
fn the_agent_reads_masks_and_the_editor_writes_their_values_back() {
    require!("python3");
    const TOKEN: &str = "q8Zr2LmW9xT4vB7nK1sD";
    let bench = Bench::new();
    let env = format!("API_TOKEN={TOKEN}\n");
    let source = format!("client = connect(token='{TOKEN}')\n");
    bench.write(".env", &env);
    bench.write("app.py", &source);
    let mut editor = Editor::start(&bench, &[]);
    let mut shown = Vec::new();
    for (method, field, text) in [
        ("fs/read_text_file", "content", &env),
        ("fs/read_text_file", "content", &source),
        ("terminal/output", "output", &env),
    ] {
        editor.prompt(&[json!({ "method": method, "params": { "path": bench.path(".env") } })]);
        let request = editor.expect(method);
        editor.reply(&request, json!({ field: text }));
        shown.push(editor.turn()["results"][0]["result"][field].as_str().unwrap().to_owned());
        assert_eq!(shown.last(), Some(&text.replace(TOKEN, "[REDACTED:API_TOKEN]")));
    }

    editor.prompt(&[
        write(&bench, ".env", &shown[0].replace("API_TOKEN=", "RENAMED=")),
        write(&bench, ".env", &format!("DEBUG=1\n{}", shown[0])),
        write(&bench, "app.py", &format!("import os\n{}", shown[1])),
        write(&bench, "README.md", &shown[0]),
    ]);
    for _ in 0..3 {
        editor.write_file();
    }
    assert!(editor.turn()["results"][0]["error"].to_string().contains("would be lost"));
    assert_eq!(bench.read(".env"), format!("DEBUG=1\n{env}"));
    assert_eq!(bench.read("app.py"), format!("import os\n{source}"));
    assert_eq!(bench.read("README.md"), shown[0]);
}

#[test]
fn an_env_file_is_masked_and_keeps_its_values_by_whichever_path_it_is_reached() {
    require!("python3");
    const TEXT: &str = "API_TOKEN='q8Zr2LmW9xT4vB7nK1sD #x'\n";
    for name in ["~/other/.env", "linked/.env", "settings"] {
        let bench = Bench::new();
        let file = bench.write("~/other/.env", TEXT);
        symlink(bench.path("~/other"), bench.path("linked")).unwrap();
        symlink(file, bench.path("settings")).unwrap();
        let mut editor = Editor::start(&bench, &[]);
        assert_eq!(read_through(&mut editor, &bench, name), "API_TOKEN='[REDACTED:API_TOKEN]'\n");
        editor.prompt(&[write(&bench, name, "DEBUG=1\nAPI_TOKEN=[REDACTED:API_TOKEN]\n")]);
        let request = editor.expect("fs/write_text_file");
        assert_eq!(request["params"]["content"], format!("DEBUG=1\n{TEXT}"), "{name}");
    }
}

#[test]
fn a_secret_that_has_left_a_file_does_not_come_back_as_a_mask_through_a_link() {
    require!("python3");
    let bench = Bench::new();
    bench.write(".env", "API_TOKEN=q8Zr2LmW9xT4vB7nK1sD\n");
    symlink(bench.write("app.py", "k='q8Zr2LmW9xT4vB7nK1sD'"), bench.path("link.py")).unwrap();
    let mut editor = Editor::start(&bench, &[]);
    let shown = read_through(&mut editor, &bench, "app.py");
    bench.write("app.py", "");
    editor.prompt(&[write(&bench, "link.py", &shown)]);
    assert!(editor.turn()["results"][0]["error"].to_string().contains("save the file"));
}

#[test]
fn the_editor_is_no_way_out_of_the_sandbox() {
    require!("python3", "bwrap");
    let bench = Bench::new();
    let mut editor = Editor::start(&bench, &["--sandbox"]);
    assert_eq!(editor.greeting["clientCapabilities"], json!({}));
    let command = json!({ "method": "terminal/create", "params": { "command": "true" } });
    editor.prompt(&[write(&bench, "~/outside", ""), command]);
    let results = editor.turn()["results"].take();
    assert_eq!(results.to_string().matches("outside this session's sandbox").count(), 2);
}
