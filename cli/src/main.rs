// Rust's own start-up ignores SIGPIPE and opens closed streams, and a guarded program would inherit both.
#![no_main]

#[path = "base/sys/entry.rs"]
mod entry;
