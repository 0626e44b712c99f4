//! Commands start with default signals, however the tests were started.
//!
//! `nohup` and a script's `&` leave signals ignored, and an exec keeps them so. A caught signal
//! goes back to its default instead, so this process catches those, and does nothing about them.

use std::sync::{Arc, Once};

use nix::sys::signal::{SigSet, Signal};

pub fn reset_for_children() {
    static CATCH: Once = Once::new();
    CATCH.call_once(|| {
        let ignored = ignored_in(&std::fs::read_to_string("/proc/self/status").unwrap());
        // Rust ignores SIGPIPE itself, and resets it for a child.
        for signal in ignored.into_iter().filter(|signal| *signal != Signal::SIGPIPE) {
            signal_hook::flag::register(signal as i32, Arc::default()).unwrap();
        }
    });
    SigSet::empty().thread_set_mask().unwrap();
}

/// The ignored signals in the text of a `/proc/PID/status`.
pub fn ignored_in(status: &str) -> Vec<Signal> {
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:")).unwrap();
    let mask = u64::from_str_radix(mask.trim(), 16).unwrap();
    Signal::iterator().filter(|signal| mask >> (*signal as i32 - 1) & 1 == 1).collect()
}
