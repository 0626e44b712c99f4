//! Whose change it is when an editor, and its user, write in their own time.

use serde_json::{Value, json};

use super::editor::{Editor, write};
use super::files::start_write;
use crate::harness::{Bench, Run};

const PRECIOUS: &str = "data/precious";
const AS_IT_WAS: &str = "a day's work\n";

/// An editor that has been asked to write `text`, with the request.
fn asked_to_write(bench: &Bench, name: &str, text: &str) -> (Editor, Value) {
    let mut editor = Editor::start(bench, &[]);
    editor.prompt(&[write(bench, name, text)]);
    let request = editor.expect("fs/write_text_file");
    (editor, request)
}

fn reject(editor: &mut Editor, request: &Value) {
    let error = json!({ "code": -32603, "message": "rejected" });
    editor.send(&json!({ "jsonrpc": "2.0", "id": request["id"], "error": error }));
    editor.turn();
}

fn confirm(editor: &mut Editor, request: &Value) {
    editor.reply(request, json!({}));
    editor.turn();
}

#[test]
fn a_write_is_the_agent_s_though_its_step_has_ended_and_the_editor_formats_it() {
    require!("python3");
    for name in [PRECIOUS, "new/folder/file"] {
        let bench = Bench::new();
        bench.write("other", "old\n");
        bench.shim(&["exec", "--", "sh", "-c", "echo new > other"]).run().expect_status(0);
        let (mut editor, request) = asked_to_write(&bench, name, "gone");
        // A preview ends every step.
        bench.shim(&["undo", "--dry-run"]).run();
        bench.write(name, "gone, formatted\n");
        confirm(&mut editor, &request);
        editor.close();
        bench.shim(&["undo", "--all"]).run().expect_status(0);
        assert_eq!(bench.read(PRECIOUS), AS_IT_WAS);
        assert!(!bench.exists("new"));
    }
}

#[test]
fn after_a_rejected_or_an_idle_write_the_user_s_saves_are_the_user_s() {
    require!("python3");
    for (name, text, is_rejected) in
        [(PRECIOUS, "gone", true), ("new/file", "made", true), (PRECIOUS, AS_IT_WAS, false)]
    {
        let bench = Bench::new();
        let (mut editor, request) = asked_to_write(&bench, name, text);
        match is_rejected {
            true => reject(&mut editor, &request),
            false => confirm(&mut editor, &request),
        }
        bench.write(name, "the user's\n");
        editor.close();
        bench.shim(&["undo", "--all", "--force"]).run();
        assert_eq!(bench.read(name), "the user's\n");
    }
}

#[test]
fn a_save_that_may_be_the_user_s_is_left_and_the_old_text_is_kept() {
    require!("python3");
    for is_rejected in [true, false] {
        let bench = Bench::new();
        let (mut editor, request) = asked_to_write(&bench, PRECIOUS, "gone");
        if is_rejected {
            bench.write(PRECIOUS, "the user's\n");
            bench.shim(&["changes"]).run();
            reject(&mut editor, &request);
        } else {
            confirm(&mut editor, &request);
            bench.write(PRECIOUS, "the user's\n");
        }
        editor.close();
        bench.shim(&["undo", "--all"]).run().expect_status(10);
        assert_eq!(bench.read(PRECIOUS), "the user's\n");
        bench.shim(&["undo", "--all", "--force"]).run().expect_status(0);
        assert_eq!(bench.read(PRECIOUS), AS_IT_WAS);
    }
}

#[test]
fn a_text_that_the_editor_saves_after_its_answer_or_after_the_session_is_undone() {
    require!("python3");
    for outlives_session in [false, true] {
        let bench = Bench::new();
        let (mut editor, request) = asked_to_write(&bench, PRECIOUS, "gone");
        confirm(&mut editor, &request);
        if !outlives_session {
            bench.write(PRECIOUS, "gone");
        }
        editor.close();
        bench.shim(&["changes"]).run().expect_status(0);
        if outlives_session {
            bench.write(PRECIOUS, "gone");
        }
        bench.shim(&["undo"]).run().expect_status(0);
        assert_eq!(bench.read(PRECIOUS), AS_IT_WAS);
    }
}

#[test]
fn a_write_that_was_never_answered_is_undone_once_it_is_made() {
    require!("python3");
    let bench = Bench::new();
    let mut editor = Editor::start(&bench, &[]);
    editor.prompt(&[start_write(&bench, 5, PRECIOUS, "gone")]);
    let two = [editor.next(), editor.next()];
    assert!(two.iter().any(|message| message["method"] == "fs/write_text_file"));
    editor.close();
    let listing = bench.shim(&["changes"]).run().expect_status(0).stdout;
    assert!(listing.contains(PRECIOUS) && !listing.contains("mode"), "{listing}");
    bench.write(PRECIOUS, "gone");
    bench.shim(&["undo"]).run().expect_status(0);
    assert_eq!(bench.read(PRECIOUS), AS_IT_WAS);
}
