use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use serde_json::json;

use super::editor::Editor;
use crate::harness::{Bench, until};

#[test]
fn all_other_lines_pass_byte_for_byte_and_the_agent_s_status_is_ours() {
    require!("python3");
    let bench = Bench::new();
    let mut editor = Editor::start(&bench, &[]);
    let long = format!(r#"{{"method": "_long", "params": "{}"}}"#, "x".repeat(3 << 20));
    let lines = [
        r#"{ "method" : "_unknown/thing", "id":1.50, "z":1, "a":[ 123456789012345678901234567890 ] }"#,
        "no JSON at all\r",
        "",
        "[1, 2]",
        r#"{"id": 99, "result": {"content": "a reply to nothing"}}"#,
        r#"{"method": "fs/write_text_file", "params": {"#,
        &long,
    ];
    for line in lines {
        editor.send_line(line.as_bytes());
    }
    editor.send_line(b"\xff\xfe");
    editor.prompt(&lines.map(|line| json!({ "say": line })));
    for line in lines {
        assert!(editor.next_line() == line.as_bytes());
    }
    let sent: Vec<String> = lines.iter().chain(&["ÿþ"]).map(|line| format!("{line}\n")).collect();
    assert!(editor.turn()["others"] == json!(sent));
    assert_eq!(editor.close(), 7);
}

/// What `script` prints under `exec`, with a socket as its input that holds `first_line`.
fn output_after(bench: &Bench, first_line: &str, script: &str) -> String {
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    writeln!(ours, "{first_line}").unwrap();
    let mut exec = bench.shim(&["exec", "--", "sh", "-c", script]);
    let output = exec.stdin(OwnedFd::from(theirs)).stderr(Stdio::null()).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn only_an_editor_s_greeting_puts_us_in_between() {
    let bench = Bench::new();
    let script = r#"read -r line; echo "$line"; [ -S /dev/stdin ] && echo own"#;
    for (version, rest) in [("1", ""), (r#""2025-06-18""#, "own\n")] {
        let line = format!(r#"{{"method":"initialize","params":{{"protocolVersion":{version}}}}}"#);
        assert_eq!(output_after(&bench, &line, script), format!("{line}\n{rest}"));
    }
}

#[test]
fn an_agent_s_last_words_arrive_though_its_daemon_keeps_the_stream() {
    let bench = Bench::new();
    let greeting = r#"{"method":"initialize","params":{"protocolVersion":1}}"#;
    let script = format!("({}) & seq 50000; printf end", until("never"));
    assert!(output_after(&bench, greeting, &script).ends_with("\n50000\nend"));
}
