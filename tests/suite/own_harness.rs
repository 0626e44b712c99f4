//! What the other tests rely on.

use crate::harness::{Bench, signals};

#[test]
fn a_command_starts_with_no_signal_ignored() {
    assert_eq!(signals::ignored_in(&Bench::new().sh("cat /proc/self/status").stdout), []);
}

#[test]
fn that_holds_under_nohup_in_the_background() {
    let suite = std::env::current_exe().unwrap();
    let test = "own_harness::a_command_starts_with_no_signal_ignored";
    let line = format!("nohup '{}' --exact {test} & wait $!", suite.display());
    Bench::new().sh(&line).expect_stdout("1 passed");
}
