use serde_json::json;

use super::*;

const HOUR: Option<Duration> = Some(Duration::from_secs(3600));

/// A request to delete `target`.
fn request(id: &str, target: &str) -> Request {
    let finding = json!({
        "rule": "delete.recursive", "verdict": "ask", "description": "", "alternative": "",
        "targets": [target], "program": "rm", "command": "rm -r data",
    });
    let request = json!({
        "approval_id": id, "run_id": "run", "command": "rm -r data", "description": "",
        "choices": Choice::ALL, "findings": [finding], "cwd": "/work", "chain": [],
        "damage": crate::protocol::approval::Damage::default(), "always": [],
        "covers": { "session": [], "always": [] }, "created_at_ms": 0, "expires_at_ms": 0,
    });
    serde_json::from_value(request).unwrap()
}

fn shown(broker: &Broker, id: &str, target: &str, timeout: Option<Duration>) -> Claim {
    let claim = broker.claim(request(id, target));
    broker.show(request(id, target), timeout);
    claim
}

fn reply(id: &str, choice: Choice) -> Answer {
    serde_json::from_value(json!({ "approval_id": id, "choice": choice, "by": "test" })).unwrap()
}

/// Whether the answer came late.
fn answer(broker: &Broker, id: &str, choice: Choice) -> Result<bool, Rejection> {
    broker.answer(&reply(id, choice), |_| Ok(())).map(|answered| !answered.was_waiting)
}

fn ids(requests: Vec<Request>) -> Vec<String> {
    requests.into_iter().map(|request| request.approval_id).collect()
}

fn settlement(broker: &Broker, claim: &Claim) -> Settlement {
    broker.wait(claim, &mut || true)
}

fn choice(broker: &Broker, claim: &Claim) -> Option<Choice> {
    settlement(broker, claim).answer().map(|answer| answer.choice)
}

#[test]
fn a_request_is_neither_listed_nor_answerable_until_it_is_shown() {
    let broker = Broker::default();
    broker.claim(request("a", "/x"));
    assert!(broker.pending(false).is_empty());
    assert_eq!(answer(&broker, "a", Choice::Once), Err(Rejection::Unknown("a".into())));
    broker.show(request("a", "/x"), HOUR);
    assert_eq!(ids(broker.pending(false)), ["a"]);
}

#[test]
fn identical_requests_share_the_first_answer_and_others_do_not() {
    let broker = Broker::default();
    let first = shown(&broker, "a", "/x", HOUR);
    let twin = broker.claim(request("b", "/x"));
    assert_eq!((first.is_first, twin.is_first, twin.id.as_str()), (true, false, "a"));
    assert!(shown(&broker, "c", "/y", HOUR).is_first);
    assert!(broker.claim(Request { cwd: "/other".into(), ..request("d", "/x") }).is_first);

    assert_eq!(answer(&broker, "a", Choice::Deny), Ok(false));
    assert_eq!(answer(&broker, "a", Choice::Once), Err(Rejection::AlreadyAnswered("a".into())));
    assert_eq!([choice(&broker, &first), choice(&broker, &twin)], [Some(Choice::Deny); 2]);
    assert_eq!(ids(broker.pending(false)), ["c"]);
}

#[test]
fn an_answer_wakes_a_command_that_waits() {
    let broker = Broker::default();
    let claim = shown(&broker, "a", "/x", HOUR);
    let (waits, waiting) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        let command = scope.spawn(|| broker.wait(&claim, &mut || waits.send(()).is_ok()));
        waiting.recv().unwrap();
        answer(&broker, "a", Choice::Once).unwrap();
        assert!(matches!(command.join().unwrap(), Settlement::Person(_)));
    });
}

#[test]
fn an_answer_that_cannot_be_granted_leaves_the_request_open() {
    let broker = Broker::default();
    let claim = shown(&broker, "a", "/x", HOUR);
    let full = Rejection::Failed("the disk is full".into());
    assert_eq!(broker.answer(&reply("a", Choice::Always), |_| Err(full.clone())).err(), Some(full));
    assert_eq!(answer(&broker, "a", Choice::Once), Ok(false));
    assert_eq!(choice(&broker, &claim), Some(Choice::Once));
}

#[test]
fn a_request_is_withdrawn_with_its_last_command() {
    let broker = Broker::default();
    let claims = [shown(&broker, "a", "/x", HOUR), broker.claim(request("b", "/x"))];
    for (claim, left) in claims.iter().zip([1, 0]) {
        assert!(matches!(broker.wait(claim, &mut || false), Settlement::Withdrawn));
        assert_eq!(broker.pending(false).len(), left);
    }
    assert!(broker.pending(true).is_empty());
}

#[test]
fn a_late_approval_passes_the_next_identical_try_once() {
    for timeout in [Some(Duration::ZERO), None] {
        let broker = Broker::default();
        match settlement(&broker, &shown(&broker, "a", "/x", timeout)) {
            Settlement::Timeout(waited) => assert_eq!(Some(waited), timeout),
            other => assert!(matches!((other, timeout), (Settlement::NobodyThere, None))),
        }
        assert_eq!(ids(broker.pending(true)), ["a"]);
        assert_eq!(answer(&broker, "a", Choice::Once), Ok(true));
        assert_eq!(broker.pending(true)[0].approved_by.as_deref(), Some("test"));
        assert!(broker.claim(request("b", "/y")).is_first);
        assert!(matches!(
            settlement(&broker, &broker.claim(request("c", "/x"))),
            Settlement::Late(_)
        ));
        assert!(broker.claim(request("d", "/x")).is_first);
    }
}

#[test]
fn a_late_denial_is_final() {
    let broker = Broker::default();
    shown(&broker, "a", "/x", None);
    assert_eq!(answer(&broker, "a", Choice::Deny), Ok(true));
    assert_eq!(answer(&broker, "a", Choice::Once), Err(Rejection::AlreadyAnswered("a".into())));
    assert!(broker.claim(request("b", "/x")).is_first);
}

#[test]
fn an_answer_to_any_try_settles_the_one_that_waits_and_leaves_no_approval_behind() {
    for id in ["old", "older", "retry"] {
        for given in [Choice::Once, Choice::Deny] {
            let broker = Broker::default();
            shown(&broker, "older", "/x", None);
            shown(&broker, "old", "/x", None);
            shown(&broker, "other", "/y", None);
            let retry = shown(&broker, "retry", "/x", HOUR);
            assert_eq!(answer(&broker, id, given), Ok(false));
            assert_eq!(choice(&broker, &retry), Some(given));
            assert_eq!(ids(broker.pending(true)), ["other"]);
            assert!(broker.claim(request("third", "/x")).is_first);
        }
    }
}

#[test]
fn a_denial_of_any_try_withdraws_a_late_approval() {
    for id in ["a", "b"] {
        let broker = Broker::default();
        shown(&broker, "a", "/x", None);
        shown(&broker, "b", "/x", None);
        answer(&broker, "a", Choice::Once).unwrap();
        assert!(broker.answer(&reply(id, Choice::Deny), |_| Ok(())).unwrap().was_approved);
        assert!(broker.claim(request("c", "/x")).is_first);
    }
}

#[test]
fn a_late_approval_is_spent_by_one_try_however_that_passes() {
    let broker = Broker::default();
    shown(&broker, "a", "/x", None);
    shown(&broker, "b", "/x", None);
    answer(&broker, "a", Choice::Once).unwrap();
    assert!(!broker.claim(request("c", "/x")).is_first);
    assert!(shown(&broker, "d", "/x", None).is_first);

    answer(&broker, "d", Choice::Once).unwrap();
    let passed = request("e", "/x");
    broker.note_passed(&passed.command, &passed.cwd, &passed.findings);
    assert!(broker.claim(request("f", "/x")).is_first);
}

#[test]
fn a_late_approval_lapses() {
    let broker = Broker::default();
    shown(&broker, "a", "/x", None);
    answer(&broker, "a", Choice::Once).unwrap();
    broker.state().expired[0].request.expires_at_ms -= LATE_MS;
    assert!(broker.claim(request("b", "/x")).is_first);
}

#[test]
fn only_the_newest_expired_requests_are_kept() {
    let broker = Broker::default();
    for number in (0..=MOST_EXPIRED).map(|number| number.to_string()) {
        shown(&broker, &number, &number, None);
    }
    let kept = ids(broker.pending(true));
    assert_eq!((kept.len(), kept[0].as_str()), (MOST_EXPIRED, "1"));
}

#[test]
fn a_subscriber_gets_what_waits_and_then_each_change_until_the_end() {
    let broker = Broker::default();
    shown(&broker, "a", "/x", HOUR);
    let (_, waiting, events) = broker.subscribe();
    assert_eq!(ids(waiting), ["a"]);
    shown(&broker, "unseen", "/y", None);
    shown(&broker, "b", "/z", HOUR);
    answer(&broker, "a", Choice::Session).unwrap();
    broker.close();
    let told = events.iter().map(|event| {
        let event = serde_json::to_value(event).unwrap();
        json!([event["approval_id"], event["outcome"]])
    });
    let expected = [json!(["b", null]), json!(["a", "approved"]), json!(["b", "withdrawn"])];
    assert_eq!(told.collect::<Vec<_>>(), expected);
}

#[test]
fn a_subscriber_that_leaves_or_stops_reading_is_nobody() {
    let broker = Broker::default();
    let (number, _, _events) = broker.subscribe();
    broker.unsubscribe(number);
    assert!(!broker.has_subscribers());
    let _stalled = broker.subscribe();
    for _ in 0..=BACKLOG / 2 {
        assert!(broker.has_subscribers());
        shown(&broker, "a", "/x", HOUR);
        broker.settle("a", Settlement::Withdrawn);
    }
    assert!(!broker.has_subscribers());
}

#[test]
fn a_command_of_another_script_is_another_request_about_the_same_target() {
    let of_script =
        |text: &str| Request { script: Some(text.into()), ..request("a", "/work/data") };
    let with_copy = of_script("cp -r data old\nrm -r data");
    let without = of_script(":\nrm -r data");
    assert!(!is_identical(&with_copy, &without));
    assert!(overlaps(&with_copy.findings, &without.findings));
    assert!(!overlaps(&with_copy.findings, &request("b", "/work/other").findings));
}

#[test]
fn a_denial_is_remembered_until_an_approval() {
    let broker = Broker::default();
    for (id, choice) in [("a", Choice::Deny), ("b", Choice::Once)] {
        shown(&broker, id, "/work/data", HOUR);
        answer(&broker, id, choice).unwrap();
        let findings = request(id, "/work/data").findings;
        assert_eq!(broker.was_denied(&findings), choice == Choice::Deny);
    }
}
