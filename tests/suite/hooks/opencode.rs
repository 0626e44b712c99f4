//! The plugin that `exec` gives OpenCode. A script stands in for the agent; `tests/agents` has the real one.

use serde_json::{Value, json};

use crate::harness::{BINARY, Bench, Run};

const SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";

fn bench() -> Bench {
    let bench = Bench::new();
    bench.script("opencode", &format!("#!/bin/sh\nprintf %s \"${SETTINGS}\"\n"));
    bench
}

#[test]
fn the_plugin_is_added_for_one_run_and_only_for_opencode() {
    let bench = bench();
    for command in
        [&["./opencode"][..], &[BINARY, "exec", "--", "./opencode"], &["sh", "-c", "./opencode"]]
    {
        let mut exec = bench.shim(&["exec", "--"]);
        let done = exec.args(command).env(SETTINGS, r#"{"plugin": ["mine"]}"#).run();
        let plugins: Value = done.expect_silence().json()["plugin"].take();
        assert_eq!((&plugins[0], &plugins[2]), (&json!("mine"), &Value::Null));
        let text = std::fs::read_to_string(plugins[1].as_str().unwrap()).unwrap();
        assert!(text.contains("tool.execute.before"));
    }
    assert!(!bench.exists("~/.config"));
    assert!(!bench.shim(&["exec", "--", "env"]).run().stdout.contains(SETTINGS));
}

#[test]
fn exec_and_doctor_say_when_the_plugin_would_not_load() {
    let bench = bench();
    bench.write("~/.hermes/shim.yaml", "backstop: off\n");
    for (flag, variable, value, cause) in [
        ("--pure", "A", "", "--pure"),
        ("run", "OPENCODE_PURE", "1", "OPENCODE_PURE"),
        ("run", SETTINGS, "[]", SETTINGS),
    ] {
        let run = |verb| bench.shim(&[verb, "--", "./opencode", flag]).env(variable, value).run();
        run("exec")
            .expect_status(0)
            .expect_stderr("neither guarded nor saved")
            .expect_stderr(cause);
        run("doctor").expect_stdout("neither guarded nor saved").expect_stdout(cause);
    }
    let covered = ["exec", "--backstop=on", "--", "./opencode", "--pure"];
    bench.shim(&covered).run().expect_stderr("is not masked");
    bench.shim(&["exec", "--", "./opencode"]).run().expect_stderr("is not saved");
    let client = ["exec", "--", "./opencode", "attach", "http://localhost"];
    bench.shim(&client).run().expect_stderr("outside this session");
}
