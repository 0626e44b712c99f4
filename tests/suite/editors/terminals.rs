use serde_json::{Value, json};

use super::editor::Editor;
use crate::harness::{Background, Bench, Run};

/// Starts the command that the agent asks for: by itself, or as Zed does, in a shell of the editor's.
fn start_terminal(bench: &Bench, editor: &mut Editor, params: Value, in_shell: bool) -> Background {
    editor.prompt(&[json!({ "method": "terminal/create", "params": params })]);
    let request = editor.expect("terminal/create");
    editor.reply(&request, json!({ "terminalId": "terminal" }));
    editor.turn();
    let params = &request["params"];
    let words = [&params["command"]].into_iter().chain(params["args"].as_array().unwrap());
    let mut words: Vec<String> = words.map(|word| word.as_str().unwrap().into()).collect();
    if in_shell {
        words =
            vec!["sh".into(), "-c".into(), format!("({}) </dev/null; exit $?", words.join(" "))];
    }
    let mut command = bench.command(&words[0]);
    for variable in params["env"].as_array().unwrap() {
        command.env(variable["name"].as_str().unwrap(), variable["value"].as_str().unwrap());
    }
    command.args(&words[1..]).start()
}

#[test]
fn a_command_that_the_editor_runs_asks_and_is_a_step_of_the_session() {
    require!("python3");
    for in_shell in [false, true] {
        let bench = Bench::new();
        let mut editor = Editor::start(&bench, &[]);
        for (option, status, params) in [
            ("deny", 126, json!({ "command": "touch begun && rm -r data" })),
            ("once", 0, json!({ "command": "rm", "args": ["-r", "data"] })),
        ] {
            let terminal = start_terminal(&bench, &mut editor, params, in_shell);
            let question = editor.question();
            editor.choose(&question, option);
            terminal.finish().expect_status(status);
        }
        assert!(!bench.exists("data") && !bench.exists("begun"));
        editor.close();
        let changes = bench.shim(&["changes"]).run().expect_stdout("rm -r data");
        assert!(!changes.stdout.contains("for-editor"), "{changes:?}");
        bench.shim(&["undo"]).run().expect_status(0);
        assert!(bench.exists("data/precious"));
    }
}

#[test]
fn it_keeps_its_arguments_and_variables_and_can_neither_approve_nor_end_the_agent() {
    require!("python3");
    let bench = Bench::new();
    let mut editor = Editor::start(&bench, &["--profile", "strict"]);
    let script = bench.script("my tool", "#!/bin/sh\nprintf '%s|' \"$@\" \"$GIVEN\"; exit 3\n");
    let env = json!([{ "name": "GIVEN", "value": "a value" }]);
    let params = json!({ "command": script, "args": ["two words", "$(touch made)"], "env": env });
    let done = start_terminal(&bench, &mut editor, params, true).finish().expect_status(3);
    assert_eq!(done.stdout, "two words|$(touch made)|a value|");

    let start = bench.audit().remove(0);
    for command in ["hermes-shim yolo".into(), format!("kill {}", start["pid"])] {
        let terminal = start_terminal(&bench, &mut editor, json!({ "command": command }), true);
        terminal.finish().expect_refusal();
    }
}

#[test]
fn a_program_that_only_the_backstop_could_see_marks_its_step() {
    require!("python3", "busybox");
    let bench = Bench::new();
    let mut editor = Editor::start(&bench, &[]);
    let params = json!({ "command": "busybox sed -i s/day/week/ data/precious" });
    start_terminal(&bench, &mut editor, params, true).finish().expect_status(0);
    editor.close();
    bench.shim(&["undo"]).run().expect_status(10).expect_stderr("it ran busybox");
}

#[test]
fn the_secrets_of_a_file_that_it_names_and_of_its_environment_are_masked() {
    require!("python3");
    let bench = Bench::new();
    bench.write("~/other/.env", "API_TOKEN=q8Zr2LmW9xT4vB7nK1sD\n");
    let mut editor = Editor::start(&bench, &[]);
    let env = json!([{ "name": "EDITOR_TOKEN", "value": "Hd73kQp0Zx5Lw8Rb2NcV" }]);
    let params = json!({ "command": "cat ~/other/.env; printenv EDITOR_TOKEN", "env": env });
    let done = start_terminal(&bench, &mut editor, params, true).finish().expect_status(0);
    editor.prompt(&[json!({ "method": "terminal/output", "params": {} })]);
    let request = editor.expect("terminal/output");
    editor.reply(&request, json!({ "output": done.stdout }));
    assert_eq!(
        editor.turn()["results"][0]["result"]["output"],
        "API_TOKEN=[REDACTED:API_TOKEN]\n[REDACTED:EDITOR_TOKEN]\n"
    );
}
