//! Reviewing and undoing through the API.

use std::os::unix::ffi::OsStrExt;

use serde_json::{Value, json};

use super::support::{SECRET, Serve, guarded, text};
use crate::harness::{Bench, Run, until, wait_for};

/// Runs each command as a step of one session, unasked, and returns the session's id.
pub fn worked(bench: &Bench, commands: &[&str]) -> String {
    let agent = bench.root.path().join("agent");
    let steps =
        commands.iter().map(|command| format!("sh -c '{}'\n", command.replace('\'', "'\\''")));
    std::fs::write(&agent, steps.collect::<String>() + "true\n").unwrap();
    bench.shim(&["exec", "--yolo", "--", "sh"]).arg(agent).run().expect_status(0);
    text(&bench.shim(&["sessions", "--json"]).run().json()[0]["run_id"]).into()
}

/// Step 1 changes `notes`, step 2 deletes `data`, and step 3 changes `notes` again and makes `new`.
pub fn three_steps(bench: &Bench) -> String {
    bench.write("notes", "one\ntwo\n");
    worked(bench, &["sed -i s/one/first/ notes", "rm -r data", "echo three >> notes; echo x > new"])
}

fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn changes_are_those_of_the_command_line_and_a_diff_spans_a_step_or_the_session() {
    let bench = Bench::new();
    let run = three_steps(&bench);
    let serve = Serve::start(&bench);
    let get = |rest: &str| serve.get(&format!("/v1/runs/{run}/{rest}"));
    let whole = get("changes");
    assert_eq!(whole["steps"], bench.shim(&["changes", "--json"]).run().json()["steps"]);
    for part in ["changes?step=2", "changes?offset=1&limit=1"] {
        assert_eq!(get(part)["steps"], json!([whole["steps"][1]]));
    }
    let hunks = |query: &str| get(&format!("diff?{query}"))["diff"]["hunks"].clone();
    assert_eq!(hunks("path=notes&step=1"), "@@ -1,2 +1,2 @@\n-one\n+first\n two\n");
    let absolute = format!("path={}", bench.path("notes").display());
    assert_eq!(hunks(&absolute), "@@ -1,2 +1,3 @@\n-one\n+first\n two\n+three\n");
    assert_eq!(column(&get("files"), "kind"), json!(["deleted", "deleted", "changed", "created"]));

    let timeline = get("timeline");
    let order: Vec<_> = timeline
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it.get("step").unwrap_or(&it["how"]))
        .collect();
    assert!(
        json!(order) == json!([3, "yolo", 2, 1]) || json!(order) == json!([3, 2, "yolo", 1]),
        "{timeline}"
    );
    assert_eq!(column(&get("timeline?search=PRECIOUS"), "step"), json!([2]));
    let saved = &serve.get("/v1/runs?ended=true&saved=true")[0]["saved"];
    assert_eq!(
        json!([saved["steps"], saved["counts"]["deleted"], saved["can_redo"]]),
        json!([3, 2, false])
    );
}

#[test]
fn only_recorded_paths_can_be_read_and_no_secret_leaves() {
    let bench = Bench::new();
    for file in ["untouched", ".env", "~/.aws/credentials", SECRET] {
        bench.write(file, "word=swordfish\n");
    }
    let edits = format!(
        "echo more >> .env; rm ~/.aws/credentials {SECRET}; echo key {SECRET} > code; ln -s untouched link"
    );
    let run = worked(&bench, &[&edits]);
    let serve = Serve::start(&bench);
    let call = |rest: &str| serve.call(&format!("GET /v1/runs/{run}/{rest}"), "");
    for path in ["untouched", "/etc/passwd", "link/", "data"] {
        let (status, reply) = call(&format!("diff?path={path}"));
        assert!(
            (status == 404 || path == "link/") && !reply.to_string().contains("swordfish"),
            "{reply}"
        );
    }
    assert_eq!(
        [call("diff?path=data/../.env").0, call("diff").0, call("diff?path=.env&step=9").0],
        [400, 400, 404]
    );
    assert_eq!(serve.call("GET /v1/runs/../changes", "").0, 404);

    let credentials = format!("diff?path={}", bench.path("~/.aws/credentials").display());
    let routes = ["changes", "files", "timeline", "diff?path=.env", "diff?path=code", &credentials];
    let mut sent = routes.map(call).to_vec();
    sent.push(serve.call(&format!("POST /v1/runs/{run}/undo"), r#"{"dry_run": true}"#));
    for (status, reply) in sent.iter().map(|(status, reply)| (*status, reply.to_string())) {
        assert!(
            status == 200 && !reply.contains(SECRET) && !reply.contains("swordfish"),
            "{reply}"
        );
    }
    assert!(text(&sent[4].1["diff"]["hunks"]).contains("+key [REDACTED]"));

    assert_eq!(call("versions?path=untouched").0, 404);
    for path in [".env", "code"] {
        let version = call(&format!("versions?path={path}")).1[0]["version"].take();
        let (status, reply) = call(&format!("version?path={path}&version={}", text(&version)));
        let reply = reply.to_string();
        assert!(
            status == 200 && !reply.contains(SECRET) && !reply.contains("swordfish"),
            "{reply}"
        );
    }
    assert_eq!(call(&format!("files?search={}", &SECRET[..12])).1, json!([]));
}

#[test]
fn an_undo_is_previewed_leaves_a_conflict_alone_and_is_redone() {
    let bench = Bench::new();
    let run = three_steps(&bench);
    let serve = Serve::start(&bench);
    let post = |verb: &str, body: Value| {
        let (status, reply) = serve.call(&format!("POST /v1/runs/{run}/{verb}"), &body.to_string());
        assert_eq!(status, 200, "{reply}");
        reply
    };
    assert_eq!(serve.call(&format!("POST /v1/runs/{run}/undo?dry_run=true"), "{}").0, 400);
    let preview = post("undo", json!({ "step": 2, "dry_run": true }));
    assert!(!bench.exists("data"));
    assert_eq!(post("undo", json!({ "step": 2 }))["done"], preview["done"]);
    assert_eq!(bench.read("data/precious"), "a day's work\n");
    assert_eq!(
        column(&serve.get(&format!("/v1/runs/{run}/changes"))["steps"], "undone"),
        json!([false, true, false])
    );
    post("redo", json!({}));
    assert!(!bench.exists("data"));

    post("undo", json!({ "paths": ["notes"] }));
    assert_eq!((bench.read("notes").as_str(), bench.exists("new")), ("first\ntwo\n", true));
    bench.write("notes", "the user's own");
    let partly = post("undo?limit=1", json!({ "since": 1 }));
    assert_eq!(partly["left"][0]["path"], json!(bench.path("notes")));
    assert_eq!(
        json!([partly["done_counts"], column(&partly["done"], "action")]),
        json!([{ "restored": 2, "removed": 1 }, ["restored", "removed"]])
    );
    assert_eq!(column(&partly["done"], "count"), json!([2, 1]));
    assert_eq!(bench.read("notes"), "the user's own");
    post("undo", json!({ "all": true, "force": true }));
    assert_eq!(bench.read("notes"), "one\ntwo\n");
    post("redo", json!({}));
    assert_eq!(bench.read("notes"), "the user's own");
}

#[test]
fn a_doubtful_undo_changes_nothing() {
    let bench = Bench::new();
    let run = three_steps(&bench);
    let serve = Serve::start(&bench);
    let before = serve.get(&format!("/v1/runs/{run}/changes"));
    for (verb, body, status) in [
        ("undo", r#"{"all": true, "dryrun": true}"#, 400),
        ("undo", r#"{"all": true, "step": 1}"#, 400),
        ("undo", r#"{"all": "yes"}"#, 400),
        ("undo", "[true]", 400),
        ("undo", r#"{"all": true, "ids": []}"#, 400),
        ("undo", r#"{"paths": []}"#, 400),
        ("undo", r#"{"all": true, "paths": [""]}"#, 400),
        ("undo", r#"{"all": true, "ids": ["abc"]}"#, 404),
        ("undo", r#"{"all": true, "paths": ["unrecorded"]}"#, 200),
        ("undo", r#"{"step": 4}"#, 404),
        ("undo", r#"{"all": true, "plan": "0123456789abcdef"}"#, 409),
        ("undo", r#"{"since": "lunch"}"#, 400),
        ("restore", r#"{"path": "notes", "version": "0"}"#, 404),
        ("restore", r#"{"path": "data/other", "version": "0"}"#, 404),
        ("redo", r#"{"step": 1}"#, 400),
        ("redo", "", 200),
    ] {
        assert_eq!(serve.call(&format!("POST /v1/runs/{run}/{verb}"), body).0, status, "{body}");
    }
    assert_eq!(serve.call(&format!("POST /v1/runs/{}/undo", &run[..4]), "{}").0, 404);
    assert_eq!(serve.get(&format!("/v1/runs/{run}/changes")), before);
}

#[test]
fn a_name_that_cannot_be_sent_back_is_reached_by_its_id() {
    let bench = Bench::new();
    let [odd, twin] =
        [b"caf\xe9", b"caf\xe8"].map(|name| bench.project.join(std::ffi::OsStr::from_bytes(name)));
    std::fs::write(&odd, "latin\n").unwrap();
    std::fs::write(&twin, "twin\n").unwrap();
    let run = worked(&bench, &["rm caf*"]);
    let serve = Serve::start(&bench);
    let id = serve.get(&format!("/v1/runs/{run}/files"))[1]["id"].take();
    let diff = serve.get(&format!("/v1/runs/{run}/diff?id={}", text(&id)));
    assert!(text(&diff["diff"]["hunks"]).contains("-latin"));
    serve.call(&format!("POST /v1/runs/{run}/undo"), &json!({ "ids": [id] }).to_string());
    assert!(odd.exists() && !twin.exists());
}

#[test]
fn a_big_folder_and_a_repository_are_one_row_each() {
    require!("git");
    let bench = Bench::new();
    for n in 0..60 {
        bench.write(&format!("big/{}/{n}", n / 30), "1");
    }
    bench.write("big.txt", "1");
    bench.sh("git init -q; git add big.txt; git commit -qm one");
    let run = worked(&bench, &["rm -r big big.txt; git commit -qam two"]);
    let serve = Serve::start(&bench);
    let rows = |query: &str| serve.get(&format!("/v1/runs/{run}/files?step=1&{query}"));
    let top = rows("");
    assert_eq!(
        column(&top, "path"),
        json!(["big", "big.txt", ".git"].map(|name| bench.path(name)))
    );
    assert_eq!(top[0]["inside"], 62);
    assert_eq!(
        column(&rows(&format!("within={}", text(&top[0]["id"]))), "inside"),
        json!([30, 30])
    );
    assert!(top[2]["refs"].to_string().contains("branch"), "{top}");
    assert_eq!(
        column(&rows("search=big/1/5&offset=8"), "path"),
        json!(["big/1/58", "big/1/59"].map(|name| bench.path(name)))
    );
}

#[test]
fn a_running_session_s_changes_are_current_and_a_forgotten_one_s_are_gone() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    bench.write(
        "agent",
        format!("sh -c 'echo 1 > one'; {}; sh -c 'echo 2 > two'; {}", until("go"), until("end")),
    );
    let session = guarded(&bench, &["sh", "agent"]);
    bench.await_file("one");
    let run = serve.get("/v1/runs")[0]["run_id"].take();
    let route = format!("/v1/runs/{}/changes", text(&run));
    let has_steps = |count| serve.get(&route)["steps"].as_array().unwrap().len() == count;
    wait_for("the first step", || has_steps(1).then_some(()));
    bench.write("go", "");
    wait_for("the second step", || has_steps(2).then_some(()));
    bench.write("end", "");
    session.finish().expect_status(0);
    wait_for("forget", || {
        (bench.shim(&["forget", "--all"]).run().status == 0 && has_steps(0)).then_some(())
    });
}

#[test]
fn the_description_names_the_fields_of_a_review() {
    let bench = Bench::new();
    let run = three_steps(&bench);
    let serve = Serve::start(&bench);
    let get = |rest: &str| serve.get(&format!("/v1/runs/{run}{rest}"));
    let workspace = format!("/v1/workspaces/{}", text(&get("")["workspace_id"]));
    let checkpoint = serve.call(&format!("POST {workspace}/checkpoints"), r#"{"name": "lunch"}"#).1;
    let schemas = &serve.get("/v1/openapi.json")["components"]["schemas"];
    for (name, sent) in [
        ("Saved", &get("")["saved"]),
        ("Counts", &get("")["saved"]["counts"]),
        ("Step", &get("/changes")["steps"][0]),
        ("StepSummary", &get("/timeline")[0]),
        ("Workspace", &serve.get(&workspace)),
        ("Checkpoint", &checkpoint),
        ("Stat", &get("/stat")),
        ("Version", &get("/versions?path=notes")[0]),
        ("Change", &get("/diff?path=notes")),
        ("Report", &serve.call(&format!("POST /v1/runs/{run}/undo"), r#"{"dry_run": true}"#).1),
    ] {
        let schema = &schemas[name];
        let sent = sent.as_object().unwrap();
        assert!(sent.keys().all(|key| schema["properties"].get(key).is_some()), "{name}");
        assert!(
            schema["required"].as_array().unwrap().iter().all(|key| sent.contains_key(text(key))),
            "{name}"
        );
    }
}
