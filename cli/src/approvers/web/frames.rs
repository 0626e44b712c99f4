//! An event as the bytes of a stream, in our words and in Hermes Agent's.

use hyper::body::Bytes;
use serde::Serialize;
use serde_json::{Value, json};

use super::history::Decision;
use super::response::to_json;
use crate::protocol::approval::{Choice, Event, Request};

#[derive(Clone, Copy)]
pub enum Dialect {
    Own,
    Hermes,
}

/// Encoded once for all readers.
#[derive(Clone)]
pub struct Frames {
    own: Bytes,
    hermes: Bytes,
}

impl Frames {
    pub fn required(request: &Request) -> Self {
        let rules: Vec<&str> = request.findings.iter().map(|it| it.rule.as_str()).collect();
        let hermes = json!({
            "event": "approval.request",
            "timestamp": seconds(request.created_at_ms),
            "pattern_key": rules.first(),
            "pattern_keys": rules,
            "allow_permanent": request.choices.contains(&Choice::Always),
        });
        Self::new(&Event::Required(Box::new(request.clone())), hermes)
    }

    pub fn resolved(decision: &Decision) -> Self {
        let timestamp = seconds(decision.resolved_at_ms);
        // Hermes's clients know no `relax`.
        let choice = match decision.resolution.choice {
            Choice::Relax => Choice::Once,
            choice => choice,
        };
        let hermes = json!({
            "event": "approval.responded",
            "timestamp": timestamp,
            "resolved": 1,
            "choice": choice,
        });
        Self::new(decision, hermes)
    }

    pub fn get(&self, dialect: Dialect) -> Bytes {
        match dialect {
            Dialect::Own => self.own.clone(),
            Dialect::Hermes => self.hermes.clone(),
        }
    }

    /// Hermes's event is ours with the fields of `hermes` laid over it.
    fn new(event: &impl Serialize, hermes: Value) -> Self {
        let mut both = json!(event);
        if let (Value::Object(both), Value::Object(hermes)) = (&mut both, hermes) {
            both.extend(hermes);
        }
        Self { own: encode(event), hermes: encode(&both) }
    }
}

fn seconds(ms: u64) -> f64 {
    ms as f64 / 1000.0
}

/// JSON escapes line breaks, so no text in it can start a field or an event of its own.
fn encode(event: &impl Serialize) -> Bytes {
    format!("data: {}\n\n", to_json(event)).into()
}
