use serde_json::json;

use super::*;
use crate::approvers::chat::{KINDS, wording};
use crate::protocol::approval::Damage;

/// A request with `count` of everything, and `text` in every field.
fn request(command: &str, text: &str, count: usize) -> Request {
    let targets: Vec<String> = (0..count).map(|number| format!("{number}{text}")).collect();
    let finding = json!({
        "rule": text, "verdict": "ask", "description": text, "alternative": text,
        "targets": targets, "program": text, "command": text,
    });
    let damage = Damage { summary: vec![text.to_owned(); count], ..Damage::default() };
    serde_json::from_value(json!({
        "approval_id": "0123456789abcdef", "run_id": "r", "command": command, "description": text,
        "choices": Choice::ALL, "findings": vec![finding; count], "cwd": text,
        "chain": [{ "pid": 1, "name": text }], "damage": damage, "always": vec![text; count],
        "covers": { "session": [], "always": [] }, "created_at_ms": 0, "expires_at_ms": u64::MAX,
    }))
    .unwrap()
}

fn block(message: &Message) -> &str {
    &message.pieces.iter().find(|(style, _)| *style == Block).unwrap().1
}

#[test]
fn the_largest_request_fits_everywhere_and_says_what_is_left_out() {
    for filler in ["a", "🦀\n", "`", "* ", "<&", "\x1b"] {
        let long = filler.repeat(5000);
        let request = request(&format!("start{long}end"), &long, 12);
        for format in KINDS.map(|kind| &kind.format) {
            let mut messages = vec![prompt(&request, format)];
            for outcome in ["denied", "timeout"] {
                let resolution = json!({
                    "approval_id": "a", "run_id": "r", "outcome": outcome, "choice": "deny",
                    "by": long, "reason": long,
                });
                messages.push(ended(
                    &request,
                    &serde_json::from_value(resolution).unwrap(),
                    format,
                ));
            }
            for message in &messages {
                let command = block(message);
                let text = message.text();
                assert!(
                    format.fits(message) && message.buttons.len() <= format.most_buttons,
                    "{text}"
                );
                assert!(command.starts_with("start") && command.ends_with("end"), "{text}");
                assert!(command.contains("left out") && text.contains("does not fit"), "{text}");
            }
            assert!(messages[0].text().contains("not shown"));
            assert!(format.fits(&wording::which_one(&[&request; 20], format)));
        }
    }
}

#[test]
fn details_give_way_before_a_command_is_cut() {
    for format in KINDS.map(|kind| &kind.format) {
        let command = "x".repeat(format.longest - 700);
        let message = prompt(&request(&command, &"y".repeat(40), 30), format);
        assert_eq!(block(&message), command);
        assert!(format.fits(&message) && !message.text().contains("does not fit"));
    }
}

#[test]
fn targets_are_all_shown_or_counted() {
    let text = |count| prompt(&request("rm", "t", count), &KINDS[0].format).text();
    assert!(text(2).contains("\nTargets: 0t 1t\n"));
    assert!(text(300).contains("8t 9t …and 290 more not shown\n"));
}
