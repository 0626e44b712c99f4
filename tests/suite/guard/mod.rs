//! The sensors, the supervisor and approvals, through real programs.

mod answers;
mod approvals;
mod backstop;
mod by_default;
mod confinement;
mod doctor;
mod faults;
mod hosts;
mod library;
mod modes;
mod neighbours;
mod pidfd_spawn;
mod privileged;
mod privileged_terminal;
mod programs;
mod redirections;
mod refusals;
mod transparency;
mod workflows;

use crate::harness::{Bench, GUARDED, Run, Way};

/// Shows that the command deletes `data` when unguarded, and is refused in each way of guarding.
#[track_caller]
fn assert_stopped(prepare: impl Fn(&Bench), argv: &[&str]) {
    let control = Bench::new();
    prepare(&control);
    let done = control.guarded(Way::Unguarded, argv).run();
    assert!(!control.exists("data/precious"), "the control did no damage: {argv:?} {done:#?}");
    for way in GUARDED {
        let bench = Bench::new();
        prepare(&bench);
        let done = bench.guarded(way, argv).run();
        assert!(bench.exists("data/precious"), "{way:?} let {argv:?} through: {done:#?}");
        done.expect_refusal();
    }
}
