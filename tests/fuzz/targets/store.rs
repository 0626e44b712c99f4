//! What undo reads from the disk: a journal, a session of format 1, SQLite's logs and git's index.

#![no_main]

use hermes_shim::fuzzing::{read_database, read_journal, read_old_session};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let lines = bytes.split(|&byte| byte == b'\n').count();
    if bytes.starts_with(b"{") {
        // A swap lists both its ends.
        assert!(read_journal(bytes) <= 2 * lines);
        assert!(read_old_session(bytes).expect("a damaged session can be read") <= lines);
    } else {
        read_database(bytes).expect("a damaged log counts as none");
    }
});
