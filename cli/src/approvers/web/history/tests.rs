use serde_json::{Value, json};

use super::decision::Decision;
use super::index::Index;
use crate::protocol::approval::{Choice, Outcome, Request, Resolution};

fn log(index: &mut Index, second: u8, mut event: Value) {
    event["version"] = 1.into();
    event["run_id"] = "run".into();
    event["time"] = format!("1970-01-01T00:00:{second:02}.000Z").into();
    index.add_record(serde_json::from_value(event).unwrap(), 1);
}

fn decided(how: &str, allowed: bool) -> Value {
    json!({ "event": "decision", "approval_id": "a1", "command": "rm -r x", "cwd": "/p",
        "findings": [], "allowed": allowed, "how": how })
}

fn only_row(index: &Index) -> Value {
    let [row] = index.decisions().collect::<Vec<_>>()[..] else { panic!("not one row") };
    json!(**row)
}

#[test]
fn a_timeout_its_event_and_a_late_answer_make_one_row_in_any_order() {
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut index = Index::default();
        for step in order {
            let approval_id = "a1".into();
            let run_id = "run".into();
            let outcome = Outcome::Timeout;
            let ended = Resolution {
                approval_id,
                run_id,
                outcome,
                choice: Choice::Deny,
                by: None,
                reason: None,
            };
            let message = "request a1 was answered late: once by web page";
            match step {
                0 => index.add_event(&Decision::of_event(ended, Request::default(), 999)),
                1 => log(&mut index, 1, decided("timeout", false)),
                _ => log(&mut index, 2, json!({ "event": "notice", "message": message })),
            }
        }
        assert_eq!(only_row(&index)["late"], json!({ "answered_at_ms": 2000, "ran_at_ms": null }));
        log(&mut index, 3, decided("person", true));
        let row = only_row(&index);
        assert_eq!(
            json!([row["how"], row["outcome"], row["by"], row["cwd"], row["resolved_at_ms"]]),
            json!(["timeout", "approved", "web page", "/p", 999]),
            "{order:?}"
        );
        assert_eq!(row["late"]["ran_at_ms"], 3000);
    }
}

#[test]
fn a_request_is_not_withdrawn_because_one_of_its_commands_left() {
    let mut index = Index::default();
    log(&mut index, 1, decided("withdrawn", false));
    log(&mut index, 2, decided("person", true));
    log(&mut index, 3, decided("withdrawn", false));
    assert_eq!(only_row(&index)["outcome"], "approved");
}
