//! Telling a signal that was sent to a process group from one that was sent to a stand-in alone.
//!
//! A stand-in passes its signals on through the program's parent, which is in the same group. A signal
//! that reached the parent too was sent to the group, so the program has it and must not get it twice.

use std::time::{Duration, Instant};

/// A signal to a group reaches all its members at once, so an older one was for the parent alone.
const MEMORY: Duration = Duration::from_secs(1);

/// The signals that reached the parent itself.
#[derive(Default)]
pub struct Witness(Vec<(i32, Instant)>);

impl Witness {
    pub fn note(&mut self, signal: i32) {
        self.0.retain(|(_, when)| when.elapsed() < MEMORY);
        self.0.push((signal, Instant::now()));
    }

    /// Whether the signal has just been noted. It counts once.
    pub fn take(&mut self, signal: i32) -> bool {
        let found =
            self.0.iter().position(|&(seen, when)| seen == signal && when.elapsed() < MEMORY);
        found.map(|at| self.0.remove(at)).is_some()
    }
}
