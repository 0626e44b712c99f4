//! JSON-RPC messages, one a line.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::base::sync::lock;

pub const CANCEL_REQUEST: &str = "$/cancel_request";
pub const INTERNAL_ERROR: i32 = -32603;
pub const CANCELLED: i32 = -32800;

/// Null for a line that is no JSON object.
pub fn parse(line: &[u8]) -> Value {
    let text = String::from_utf8_lossy(line);
    let parsed =
        serde_json::from_str(&text).or_else(|_| serde_json::from_str(&without_half_pairs(&text)));
    match parsed {
        Ok(Value::Object(message)) => message.into(),
        _ => Value::Null,
    }
}

/// JavaScript writes half of a surrogate pair as an escape, and reads it back. Rust's strings cannot
/// hold one, and a request must not pass unseen for that.
fn without_half_pairs(json: &str) -> String {
    const ESCAPE_LEN: usize = r"\ud800".len();
    let unit_at = |at: usize| {
        let digits = json.get(at..at + ESCAPE_LEN)?.strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut mended = json.to_owned();
    let mut at = 0;
    while at < json.len() {
        at += match (unit_at(at), unit_at(at + ESCAPE_LEN)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 2 * ESCAPE_LEN,
            (Some(0xd800..=0xdfff), _) => {
                mended.replace_range(at..at + ESCAPE_LEN, r"\ufffd");
                ESCAPE_LEN
            }
            _ if json.as_bytes()[at] == b'\\' => 2,
            _ => 1,
        };
    }
    mended
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

pub fn error(id: &Value, code: i32, text: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": text.trim_end() } })
}

/// One side's input. Each line is written whole, whichever thread sends it.
pub struct Outlet(Mutex<Option<File>>);

impl Outlet {
    pub fn new(stream: impl Into<OwnedFd>) -> Self {
        Self(Mutex::new(Some(File::from(stream.into()))))
    }

    /// A failure closes it: the reader has gone, and nobody is left to tell.
    pub fn pass(&self, line: &[u8]) {
        lock(&self.0).take_if(|stream| stream.write_all(line).is_err());
    }

    pub fn send(&self, message: &Value) {
        self.pass(format!("{message}\n").as_bytes());
    }

    pub fn close(&self) {
        *lock(&self.0) = None;
    }

    pub fn is_closed(&self) -> bool {
        // One that is being written to is open.
        self.0.try_lock().is_ok_and(|stream| stream.is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn only_half_of_a_pair_is_replaced() {
        let line = br#"{"text": "\ud83d\ude00 \ud83d \ude00 \\ud83d \u00e9"}"#;
        assert_eq!(parse(line)["text"], "😀 \u{fffd} \u{fffd} \\ud83d é");
        assert!(parse(b"[1]").is_null() && parse(b"\xff\\").is_null());
    }
}
