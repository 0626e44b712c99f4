//! How far an answer reaches: to other tries of its command, to the profile, and to other sessions.

use serde_json::Value;

use crate::harness::{Background, Bench, Run, until};

fn waiting_session(bench: &Bench, name: &str, script: &str, flags: &[&str]) -> Background {
    bench.write(name, script);
    bench.shim(&["exec", "--wait", "--timeout", "300"]).args(flags).args(["--", "sh", name]).start()
}

fn id(request: &Value) -> &str {
    request["approval_id"].as_str().unwrap()
}

#[test]
fn a_late_approval_is_listed_until_a_denial_withdraws_it() {
    let bench = Bench::new();
    bench.write("job", format!("rm -r data; touch refused; {}; rm -r data", until("again")));
    let session = bench.shim(&["exec", "--", "sh", "job"]).start();
    bench.await_file("refused");
    let listed = |flag| bench.shim(&["pending", "--json", flag]).run().json();
    let expired = listed("--expired")[0].take();
    bench.shim(&["approve", id(&expired)]).run().expect_status(0);
    assert_eq!(listed("--expired"), serde_json::json!([]));
    assert_eq!(listed("--approved")[0]["approved_by"], "cli");
    bench.shim(&["deny", id(&expired)]).run().expect_stdout("Withdrew the approval");
    bench.write("again", "");
    session.finish().expect_status(126);
    assert!(bench.exists("data/precious"));
}

#[test]
fn always_holds_in_running_sessions_and_an_entry_that_nobody_answered_does_not() {
    let bench = Bench::new();
    bench.write("other/work", "1");
    let later = format!("touch started; {}; rm -rf data; rm -r other", until("go"));
    let later = waiting_session(&bench, "later", &later, &[]);
    let first = waiting_session(&bench, "first", "rm -rf data", &[]);
    let second = waiting_session(&bench, "second", "rm -rf data", &[]);
    bench.await_file("started");
    let requests = bench.requests(2);
    bench.write("~/.hermes/shim.yaml", "command_allowlist: [rm -r other]\n");
    bench.shim(&["approve", "--always", id(&requests[0])]).run().expect_status(0);
    first.finish().expect_status(0);
    second.finish().expect_status(0);

    bench.write("data/again", "1");
    bench.write("go", "");
    assert_eq!(bench.answer_next("deny", &[])["command"], "rm -r other");
    later.finish().expect_status(126);
    assert!(!bench.exists("data"));
}

#[test]
fn relax_is_offered_only_where_it_helps_and_holds_for_its_own_session() {
    let bench = Bench::new();
    bench.write("other/work", "1");
    for flags in [&["--no-undo"][..], &["--profile", "strict"]] {
        let session = waiting_session(&bench, "job", "rm -r data", flags);
        let request = bench.requests(1).remove(0);
        assert_eq!(request["can_relax"], false);
        bench.shim(&["approve", "--relax", id(&request)]).run().expect_stderr("does not offer");
        bench.answer_next("deny", &[]);
        session.finish().expect_status(126);
    }
    let session = waiting_session(&bench, "job", "rm -r data && rm -r other", &[]);
    bench.answer_next("approve", &["--relax"]);
    session.finish().expect_status(0);
    assert_eq!(bench.decisions().last().unwrap()["how"], "undoable");

    bench.write("other/work", "1");
    bench.shim(&["exec", "--", "rm", "-r", "other"]).run().expect_status(126);
}
