//! Hermes Agent's own approval route and event names.

use serde_json::{Value, json};

use super::support::{Serve, delete, guarded, text};
use crate::harness::{Bench, until, wait_for};

fn route(request: &Value) -> String {
    format!("POST /v1/runs/{}/approval", text(&request["run_id"]))
}

#[test]
fn a_client_of_hermes_sees_a_request_and_answers_it() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let mut all = serve.events("/v1/events?events=hermes");
    let session = delete(&bench, "data");
    let request = all.next().unwrap();
    let run_id = text(&request["run_id"]);
    let mut own = serve.events(&format!("/v1/runs/{run_id}/events?events=hermes"));
    assert_eq!(own.next().unwrap(), request);
    assert_eq!(
        json!([
            request["event"],
            request["command"],
            request["pattern_keys"],
            request["allow_permanent"]
        ]),
        json!(["approval.request", "rm -r data", ["delete.recursive"], true])
    );
    assert_eq!(
        request["timestamp"].as_f64().map(|it| it as u64),
        request["created_at_ms"].as_u64().map(|it| it / 1000)
    );

    let answer = json!({ "object": "hermes.run.approval_response", "run_id": run_id, "choice": "once", "resolved": 1 });
    assert_eq!(serve.call(&route(&request), r#"{"choice": " Approve "}"#), (200, answer));
    let told = own.next().unwrap();
    assert_eq!(
        json!([told["event"], told["choice"], told["resolved"]]),
        json!(["approval.responded", "once", 1])
    );
    session.finish().expect_status(0);
    assert_eq!(serve.call("GET /v1/events?events=other", "").0, 400);
}

#[test]
fn the_oldest_request_is_answered_or_all_of_that_session() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    for name in ["a", "b", "c"] {
        bench.write(&format!("{name}/work"), "1");
    }
    let _other = delete(&bench, "other");
    bench.requests(1);
    bench.write("agent", format!("rm -r a &\n{}\nrm -r b &\nrm -r c &\nwait", until("go")));
    let session = guarded(&bench, &["sh", "agent"]);
    let route = route(&bench.requests(2)[1]);
    bench.write("go", "");
    bench.requests(4);
    assert_eq!(serve.call(&route, r#"{"choice": "deny", "all": "false"}"#).1["resolved"], 1);
    assert_eq!(
        serve.call(&route, r#"{"choice": "session", "resolve_all": "yes"}"#).1["resolved"],
        2
    );
    session.finish();
    assert_eq!(["a", "b", "c", "other"].map(|name| bench.exists(name)), [true, false, false, true]);
}

#[test]
fn failures_have_hermes_s_statuses_and_codes() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    bench.write("agent", until("end"));
    let session = guarded(&bench, &["sh", "agent"]);
    let route = route(&wait_for("the session", || serve.get("/v1/runs").get(0).cloned()));
    let failure = |route: &str, body| {
        let (status, reply) = serve.call(route, body);
        assert_eq!(reply["error"]["type"], "invalid_request_error");
        (status, text(&reply["error"]["code"]).to_owned())
    };
    let once = r#"{"choice": "once"}"#;
    assert_eq!(failure("POST /v1/runs/none/approval", once), (404, "run_not_found".into()));
    assert_eq!(failure(&route, "[").0, 400);
    assert_eq!(failure(&route, r#"{"choice": "yes"}"#), (400, "invalid_approval_choice".into()));
    assert_eq!(failure(&route, once), (409, "approval_not_pending".into()));
    assert!(serve.raw(&route, &["Host: localhost"], once).1.contains("invalid_api_key"));
    bench.write("end", "");
    session.finish();
    wait_for("its end", || {
        (failure(&route, once) == (409, "approval_not_active".into())).then_some(())
    });
}
