use serde_json::json;

use super::support::{Serve, delete, text};
use crate::harness::{Bench, Run, until};

#[test]
fn a_stream_replays_what_waits_and_tells_of_an_answer_given_elsewhere() {
    let bench = Bench::new();
    let _session = bench.shim(&["exec", "--wait", "--", "rm", "-r", "data"]).start();
    let request = &bench.requests(1)[0];
    let serve = Serve::start(&bench);
    let required = serve.events("/v1/events").next().unwrap();
    assert_eq!(required["event"], "approval.required");
    assert_eq!(required["choices"], json!(["once", "session", "always", "deny"]));
    for field in ["approval_id", "run_id", "command", "description", "damage"] {
        assert_eq!(required[field], request[field], "{field}");
    }

    let mut later = serve.events("/v1/events");
    assert_eq!(later.next().unwrap(), required);
    bench.shim(&["deny", text(&request["approval_id"])]).run().expect_status(0);
    let resolved = later.next().unwrap();
    assert_eq!(resolved["event"], "approval.resolved");
    assert_eq!(resolved["approval_id"], request["approval_id"]);
    assert_eq!((text(&resolved["outcome"]), text(&resolved["by"])), ("denied", "cli"));
    assert_eq!(serve.get("/v1/decisions"), json!([resolved]));
}

#[test]
fn a_session_s_stream_has_its_events_alone_and_ends_with_it() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let mut all = serve.events("/v1/events");
    let _first = delete(&bench, "one");
    let first = all.next().unwrap();
    let _second = delete(&bench, "two");
    let second = all.next().unwrap();

    let own = serve.events(&format!("/v1/runs/{}/events", text(&second["run_id"])));
    assert_eq!([serve.resolve(&first, "deny"), serve.resolve(&second, "session")], [200, 200]);
    let own: Vec<_> = own.collect();
    assert_eq!((own.len(), &own[0]), (2, &second));
    assert_eq!(own[1]["choice"], "session");
    assert_eq!(serve.call("GET /v1/runs/unknown/events", "").0, 404);
}

#[test]
fn a_timeout_is_told_and_can_be_approved_late() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let mut events = serve.events("/v1/events");
    bench.write("agent", format!("rm -r data; {}; rm -r data\n", until("again")));
    let session = bench.shim(&["exec", "--timeout", "5", "--", "sh", "agent"]).start();
    let request = events.next().unwrap();
    assert_eq!(events.next().unwrap()["outcome"], "timeout");
    assert_eq!(serve.get("/v1/approvals?expired=true")[0]["approval_id"], request["approval_id"]);
    assert!(bench.exists("data/precious"));

    assert_eq!(serve.resolve(&request, "once"), 200);
    assert_eq!(serve.get("/v1/decisions")[0]["outcome"], "approved");
    bench.write("again", "");
    session.finish().expect_status(0);
    assert!(!bench.exists("data"));
}
