use serde_json::{Value, json};

use super::support::{KEY, SECRET, Serve, TOKEN, delete, guarded, text};
use crate::harness::{BINARY, Bench, Run, skip};

#[test]
fn a_request_is_listed_and_approved_and_a_second_answer_conflicts() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let session = delete(&bench, "data");
    let request = &bench.requests(1)[0];
    assert_eq!(&serve.get("/v1/approvals")[0], request);
    assert_eq!(serve.get("/v1/runs")[0]["run_id"], request["run_id"]);

    assert_eq!(serve.resolve(request, "once"), 200);
    session.finish().expect_status(0);
    assert!(!bench.exists("data"));
    assert_eq!(serve.resolve(request, "deny"), 409);
    bench.shim(&["log", "--json"]).run().expect_stdout(r#""by":"http""#);
}

#[test]
fn a_denial_carries_its_reason_to_the_agent() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let session = delete(&bench, "data");
    let route =
        format!("POST /v1/approvals/{}/resolve", text(&bench.requests(1)[0]["approval_id"]));
    assert_eq!(serve.call(&route, r#"{"choice": "deny", "reason": "still in use"}"#).0, 200);
    session.finish().expect_status(126).expect_stderr("still in use");
    assert!(bench.exists("data/precious"));
}

#[test]
fn a_bad_answer_changes_nothing() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let _session = delete(&bench, "data");
    let request = &bench.requests(1)[0];
    let route = format!("POST /v1/approvals/{}/resolve", text(&request["approval_id"]));
    for body in ["", "once", "{}", r#"{"choice": "yes"}"#, r#"{"choice": 1}"#] {
        let (status, problem) = serve.call(&route, body);
        assert_eq!((status, text(&problem["error"])), (400, "bad_request"), "{body}");
    }
    assert_eq!(serve.call(&route.replace("POST", "GET"), r#"{"choice": "once"}"#).0, 405);
    assert_eq!(serve.resolve(&json!({ "approval_id": "unknown" }), "once"), 404);
    assert_eq!(&bench.requests(1)[0], request);
}

#[test]
fn of_answers_that_race_one_wins() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let mut events = serve.events("/v1/events");
    let _session = delete(&bench, "data");
    let request = events.next().unwrap();
    let mut statuses = std::thread::scope(|scope| {
        let racers = [(); 8].map(|()| scope.spawn(|| serve.resolve(&request, "deny")));
        racers.map(|racer| racer.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 409, 409, 409, 409, 409, 409, 409]);
}

#[test]
fn every_described_route_exists_and_needs_the_key() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let _session = delete(&bench, "data");
    let request = &bench.requests(1)[0];
    let id = text(&request["approval_id"]);
    let description = serve.get("/v1/openapi.json");
    for (path, methods) in description["paths"].as_object().unwrap() {
        let method = methods.as_object().unwrap().keys().next().unwrap().to_uppercase();
        let path = path.replace("{approval_id}", id).replace("{run_id}", text(&request["run_id"]));
        assert_eq!(serve.call(&format!("PUT {path}"), "").0, 405, "{path}");
        for wrong in ["", "Bearer", &format!("Bearer {id}"), &format!("Bearer {KEY}x"), KEY] {
            let headers = ["Host: localhost", &format!("Authorization: {wrong}")];
            let route = format!("{method} {path}?key={KEY}");
            assert_eq!(serve.raw(&route, &headers, r#"{"choice": "once"}"#).0, 401, "{route}");
        }
    }
    assert_eq!(&bench.requests(1)[0], request);
    assert!(!serve.output().contains(KEY));
}

#[test]
fn the_description_names_the_fields_that_are_sent() {
    let bench = Bench::new();
    bench.shim(&["allowlist", "add", "shred"]).run().expect_status(0);
    let serve = Serve::start(&bench);
    let mut events = serve.events("/v1/events");
    let _session = delete(&bench, "data");
    events.next().unwrap();
    let request = &serve.get("/v1/approvals")[0];
    let run = &serve.get("/v1/runs")[0];
    serve.resolve(request, "deny");

    let schemas = &serve.get("/v1/openapi.json")["components"]["schemas"];
    let fields = |object: &Value| -> Vec<String> {
        let is_always_sent = |key: &&String| !matches!(key.as_str(), "span" | "place");
        object.as_object().unwrap().keys().filter(is_always_sent).cloned().collect()
    };
    for (name, sent) in [
        ("Approval", request),
        ("Finding", &request["findings"][0]),
        ("Damage", &request["damage"]),
        ("Covers", &request["covers"]),
        ("Run", run),
        ("AllowlistEntry", &serve.get("/v1/allowlist")[0]),
        ("ApprovalResolved", &events.next().unwrap()),
        ("Problem", &serve.call("GET /v1/nothing", "").1),
    ] {
        assert_eq!(fields(&schemas[name]["properties"]), fields(sent), "{name}");
    }
}

#[test]
fn other_hosts_and_origins_are_refused_even_with_the_key() {
    let bench = Bench::new();
    let serve = Serve::from(Serve::command(&bench, "127.0.0.1:0").args(["--allow-host", "a.test"]));
    let key = format!("Authorization: Bearer {KEY}");
    let status = |route, headers: &[&str]| serve.raw(route, &[headers, &[&key]].concat(), "").0;
    for route in ["GET /", "GET /v1/runs"] {
        assert_eq!(status(route, &["Host: a.test", "Origin: https://a.test"]), 200);
        assert_eq!(status(route, &["Host: b.test"]), 403);
        assert_eq!(status(route, &["Host: localhost", "Origin: https://b.test"]), 403);
        assert_eq!(status(route, &[]), 403);
    }
}

#[test]
fn a_key_is_made_at_each_start_and_shown_once() {
    let bench = Bench::new();
    let keys = [(); 2].map(|()| {
        let serve = Serve::from(&mut bench.shim(&["serve", "--listen", "127.0.0.1:0"]));
        serve.await_output("shown only now");
        let output = serve.output();
        let key = output.split_once("#key=").unwrap().1.lines().next().unwrap().to_owned();
        let headers = ["Host: localhost", &format!("Authorization: Bearer {key}")];
        assert_eq!(serve.raw("GET /v1/runs", &headers, "").0, 200);
        assert_eq!(serve.output().matches(&key).count(), 1);
        assert_eq!(serve.process.stderr(), "");
        key
    });
    assert!(keys[0].len() >= 32 && keys[0] != keys[1]);
}

#[test]
fn secrets_do_not_leave_through_the_api() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let mut events = serve.events("/v1/events");
    let _session = delete(&bench, SECRET);
    let request = events.next().unwrap();
    let lists = [serve.get("/v1/approvals"), serve.get("/v1/runs")];
    let route = format!("POST /v1/approvals/{}/resolve", text(&request["approval_id"]));
    let reply = serve.call(&route, r#"{"choice": "always"}"#);
    let sent =
        json!([request, lists, reply, events.next(), serve.get("/v1/decisions")]).to_string();
    assert!(sent.contains("[REDACTED]") && !sent.contains(SECRET), "{sent}");
}

#[test]
fn a_guarded_program_gets_neither_the_key_nor_the_bot_token() {
    let bench = Bench::new();
    let mut env = bench.shim(&["exec", "--", "env"]);
    env.env("HERMES_SHIM_API_KEY", KEY).env("HERMES_SHIM_TELEGRAM_TOKEN", TOKEN);
    for name in [
        "SLACK_BOT_TOKEN",
        "SLACK_APP_TOKEN",
        "DISCORD_TOKEN",
        "WHATSAPP_TOKEN",
        "WHATSAPP_APP_SECRET",
        "WHATSAPP_VERIFY_TOKEN",
    ] {
        env.env(format!("HERMES_SHIM_{name}"), TOKEN);
    }
    let seen = env.run().expect_status(0).expect_stdout("HOME=").stdout;
    assert!(!seen.contains(KEY) && !seen.contains(TOKEN), "{seen}");
}

#[test]
fn serve_does_not_start_inside_a_session() {
    let bench = Bench::new();
    bench.script("start", "#!/bin/sh\nexec env -i \"$1\" serve --listen 127.0.0.1:0\n");
    let done = guarded(&bench, &["./start", BINARY]).finish();
    assert_ne!(done.status, 0);
    assert_eq!(done.expect_stderr("session").stdout, "");
}

#[test]
fn a_start_that_fails_names_the_cause() {
    let bench = Bench::new();
    let taken = Serve::start(&bench);
    for address in [&taken.address, "nonsense"] {
        Serve::command(&bench, address).run().expect_status(1).expect_stderr("--listen");
    }
    let mut serve = Serve::command(&bench, "127.0.0.1:0");
    serve.env("HERMES_SHIM_API_KEY", "two words").run().expect_status(1).expect_stderr("ASCII");
    serve.args(["--allow-host", "https://a.test"]).run().expect_status(2).expect_stderr("scheme");
}

#[test]
fn a_short_key_is_announced() {
    let bench = Bench::new();
    let serve = Serve::from(Serve::command(&bench, "127.0.0.1:0").env("HERMES_SHIM_API_KEY", "a"));
    assert!(serve.process.stderr().contains("easy to guess"));
}

#[test]
fn an_open_address_is_announced() {
    require!("unshare");
    let bench = Bench::new();
    // In a network of its own, where nothing can reach it.
    let isolated = |args: &[&str]| {
        let mut command = bench.command("unshare");
        command.args(["--map-root-user", "--net"]).args(args);
        command
    };
    if isolated(&["true"]).run().status != 0 {
        return skip("network namespaces are not available");
    }
    let serve = Serve::from(&mut isolated(&[BINARY, "serve", "--listen", "0.0.0.0:0"]));
    assert!(serve.process.stderr().contains("other machines"));
    serve.await_output("Open http://127.0.0.1:");
}
