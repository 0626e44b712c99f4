//! What the API remembers, and the allowlist.

use serde_json::json;

use super::support::{SECRET, Serve, delete, guarded, text};
use crate::harness::{Bench, Run, until, wait_for};

#[test]
fn the_history_outlasts_a_restart_and_has_what_was_decided_meanwhile() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let session = delete(&bench, "one");
    let request = bench.requests(1).remove(0);
    serve.resolve(&request, "once");
    session.finish().expect_status(0);
    drop(serve);
    delete(&bench, "two").finish().expect_status(126);
    bench.shim(&["exec", "--yolo", "--", "rm", "-r", "two"]).run().expect_status(0);

    let serve = Serve::start(&bench);
    let rows = serve.get("/v1/decisions");
    let told =
        |n: usize| json!([rows[n]["command"], rows[n]["outcome"], rows[n]["how"], rows[n]["by"]]);
    assert_eq!(told(0), json!(["rm -r two", "timeout", "nobody_there", null]));
    assert_eq!(told(1), json!(["rm -r one", "approved", "person", "http"]));
    for field in ["cwd", "chain", "damage", "findings", "description"] {
        assert_eq!(rows[1][field], request[field], "{field}");
    }
    assert_eq!(serve.get("/v1/decisions?offset=1&limit=5"), json!([rows[1]]));
    assert_eq!(serve.call("GET /v1/decisions?limit=-1", "").0, 400);
    assert_eq!(serve.resolve(&request, "deny"), 409);
}

#[test]
fn a_released_log_with_a_damaged_line_is_read() {
    let bench = Bench::new();
    let log = include_str!("../../released/85fc86b/hermes-home/shim/audit.jsonl");
    bench.write("~/.hermes/shim/audit.jsonl", format!("{{\"cut off\n{log}"));
    let serve = Serve::start(&bench);
    let runs = serve.get("/v1/runs?ended=true");
    assert_eq!(runs.as_array().unwrap().len(), log.matches("session.start").count());
    assert!(serve.get("/v1/decisions")[0]["findings"][0]["rule"].is_string());
}

#[test]
fn a_late_approval_says_whether_the_command_ran() {
    let bench = Bench::new();
    bench.write("agent", format!("rm -r data; touch refused; {}; rm -r data\n", until("again")));
    let session = guarded(&bench, &["sh", "agent"]);
    bench.await_file("refused");
    let serve = Serve::start(&bench);
    let id = serve.get("/v1/approvals?expired=true")[0]["approval_id"].take();
    bench.shim(&["approve", text(&id)]).run().expect_status(0);
    let row = &serve.get("/v1/decisions")[0];
    assert_eq!(
        json!([row["how"], row["by"], row["late"]["ran_at_ms"]]),
        json!(["nobody_there", "cli", null])
    );
    bench.write("again", "");
    session.finish().expect_status(0);
    let rows = serve.get("/v1/decisions");
    assert!(rows[0]["late"]["ran_at_ms"].is_u64() && rows[1].is_null(), "{rows}");
}

#[test]
fn ended_sessions_are_listed_on_request() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    guarded(&bench, &["sh", "-c", "exit 3", SECRET]).finish();
    wait_for("its end", || (serve.get("/v1/runs") == json!([])).then_some(()));
    let _running = delete(&bench, "data");
    bench.requests(1);
    let runs = wait_for("its status", || {
        Some(serve.get("/v1/runs?ended=true")).filter(|it| it[0]["status"] == 3)
    });
    assert_eq!(
        json!([runs[0]["running"], runs[1]["running"], runs[1]["pending"], runs[2]]),
        json!([false, true, 1, null])
    );
    assert!(!runs.to_string().contains(SECRET));
    assert_eq!(serve.get("/v1/runs"), json!([runs[1]]));
}

#[test]
fn a_revoked_entry_asks_again_in_a_running_session() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    // Made beforehand, or they would be the session's own scratch.
    for name in ["second", "third"] {
        bench.write(&format!("{name}/work"), "1");
    }
    let again = |name| format!("mv {name} data; rm -r data");
    let steps = ["rm -r data", &again("second"), "touch twice", &until("go"), &again("third")];
    bench.write("agent", steps.join("\n"));
    let _session = guarded(&bench, &["sh", "agent"]);
    bench.answer_next("approve", &["--always"]);
    bench.await_file("twice");
    assert!(!bench.exists("data"));

    let entry = &serve.get("/v1/allowlist")[0];
    let project = bench.project.display();
    let allows = format!("the rule delete.recursive on {project}/data, in sessions in {project}");
    assert_eq!(entry["allows"], allows);
    let route = format!("DELETE /v1/allowlist/{}", text(&entry["id"]));
    assert_eq!([serve.call(&route, "").0, serve.call(&route, "").0], [200, 404]);
    assert_eq!(serve.get("/v1/allowlist"), json!([]));
    bench.write("go", "");
    assert_eq!(bench.requests(1)[0]["command"], "rm -r data");
    bench.shim(&["log"]).run().expect_stdout("Removed");
}

#[test]
fn entries_keep_their_ids_hide_secrets_and_may_come_from_hermes() {
    let bench = Bench::new();
    let hermes = format!("command_allowlist:\n  - rm\n  - 'deploy --token {SECRET}'\n");
    bench.write("~/.hermes/config.yaml", &hermes);
    let serve = Serve::start(&bench);
    let before = serve.get("/v1/allowlist");
    assert!(before[0]["broad"] == true && !before.to_string().contains(SECRET));
    serve.call(&format!("DELETE /v1/allowlist/{}", text(&before[0]["id"])), "");
    let after = serve.get("/v1/allowlist");
    assert_eq!(json!([after[0]["id"], after[1]]), json!([before[1]["id"], null]));
    assert_eq!(bench.read("~/.hermes/config.yaml"), hermes);

    bench.write("~/.hermes/shim.yaml", "command_allowlist: [");
    let (status, problem) = serve.call("GET /v1/allowlist", "");
    assert!(status == 500 && text(&problem["message"]).contains("shim.yaml"), "{problem}");
}
