use serde_json::json;

use super::editor::{CONVERSATION, Editor, run};
use crate::harness::{Bench, Run};

#[test]
fn each_answer_of_the_editor_s_counts_and_the_agent_sees_none_of_it() {
    require!("python3");
    for (option, status, asks_again) in
        [("deny", 126, true), ("once", 0, true), ("session", 0, false), ("always", 0, false)]
    {
        let bench = Bench::new();
        let mut editor = Editor::start(&bench, &[]);
        editor.prompt(&[run("rm -r data")]);
        let question = editor.question();
        assert_eq!(question["params"]["sessionId"], CONVERSATION);
        assert_eq!(
            question["params"]["toolCall"]["title"],
            "hermes-shim: allow sh -c 'rm -r data'?"
        );
        assert!(question["params"]["toolCall"]["content"].to_string().contains("1 file"));
        editor.choose(&question, option);
        let turn = editor.turn();
        assert_eq!(turn["results"][0]["status"], status);
        assert_eq!(turn["others"], json!([]));
        assert_eq!(bench.decisions()[0]["by"], "editor");

        bench.write("data/precious", "again");
        editor.prompt(&[run("rm -r data")]);
        assert_eq!(editor.next()["method"] == "session/request_permission", asks_again, "{option}");
    }
}

#[test]
fn a_question_that_is_answered_elsewhere_is_withdrawn_and_a_click_on_it_does_nothing() {
    require!("python3");
    let bench = Bench::new();
    let mut editor = Editor::start(&bench, &[]);
    editor.prompt(&[run("rm -r data")]);
    let question = editor.question();
    bench.answer_next("deny", &[]);
    let mut two = [editor.next(), editor.next()];
    two.sort_by_key(|message| message["method"].is_null());
    assert_eq!(two[0]["method"], "$/cancel_request");
    assert_eq!(two[0]["params"]["requestId"], question["id"]);

    editor.choose(&question, "always");
    editor.prompt(&[run("rm -r data")]);
    let question = editor.question();
    editor.reply(&question, json!({ "outcome": { "outcome": "cancelled" } }));
    let turn = editor.turn();
    assert_eq!(turn["results"][0]["status"], 126);
    assert_eq!(turn["others"], json!([]));
    assert_eq!(bench.shim(&["allowlist", "list"]).run().stdout, "");
}

#[test]
fn an_editor_that_cannot_ask_is_nobody_there() {
    require!("python3");
    let bench = Bench::new();
    let mut editor = Editor::start(&bench, &[]);
    editor.prompt(&[run("rm -r data")]);
    let question = editor.question();
    editor.send(&json!({ "id": question["id"], "error": { "code": -32601, "message": "no" } }));
    assert!(editor.turn()["results"][0]["output"].to_string().contains("nobody is there"));
}

#[test]
fn an_answer_that_cannot_be_saved_is_asked_for_again() {
    require!("python3");
    let bench = Bench::new();
    let mut editor = Editor::with_version(&bench, &[], 2);
    editor.prompt(&[run("rm -r data")]);
    let question = editor.question();
    std::fs::create_dir(bench.path("~/.hermes/shim.yaml")).unwrap();
    editor.choose(&question, "always");
    let question = editor.question();
    assert!(question["params"]["description"].to_string().contains("cannot save this answer"));
    editor.choose(&question, "once");
    assert_eq!(editor.turn()["results"][0]["status"], 0);
}
