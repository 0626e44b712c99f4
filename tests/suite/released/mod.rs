//! What a release offered keeps working, and what it stored opens whole.
//!
//! `tests/released/COMMIT/` holds the release's interface as a list, and a `$HERMES_HOME` that it wrote.

mod interface;
mod stored;
mod undo_store;

const RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/released/85fc86b");

fn json_lines(text: &str) -> Vec<serde_json::Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
