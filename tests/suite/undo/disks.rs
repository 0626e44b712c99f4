//! Undo on disks that are full or gone. Each is a tmpfs in the test's own mount namespace.

use crate::harness::{Bench, Done, Run, Way, skip};

fn in_own_mounts(text: &str) -> Option<Done> {
    let bench = Bench::new();
    if !bench.can_isolate() {
        skip("it needs `unshare` with a mount namespace");
        return None;
    }
    let text = format!("mkdir outer; mount -t tmpfs -o size=1m none outer; {text}");
    Some(bench.isolated(Way::Unguarded, &["sh", "-ec", &text]).run().expect_status(0))
}

#[test]
fn nothing_is_written_into_a_bare_mount_point() {
    // The pause makes the mount point older than the step by more than a tick of the clock.
    let text = "mkdir outer/real outer/disk; sleep .1; mount -t tmpfs none outer/real
        mount --bind outer/real outer/disk; echo old > outer/disk/gone
        hermes-shim exec --yolo -- sh -c 'rm outer/disk/gone; echo new > outer/disk/made'
        umount outer/disk
        hermes-shim undo --force || echo status $? with $(ls outer/disk | wc -l) files
        mount --bind outer/real outer/disk; hermes-shim undo; echo holds $(cat outer/disk/*).";
    let Some(done) = in_own_mounts(text) else { return };
    done.expect_stdout("no longer mounted")
        .expect_stdout("status 10 with 0 files")
        .expect_stdout("holds old.");
}

#[test]
fn a_file_with_two_names_that_a_full_disk_has_cut_short_is_finished_by_the_next_undo() {
    let text = "head -c 600k /dev/urandom | tee old > outer/one; ln outer/one outer/two
        hermes-shim exec --yolo -- sh -c 'echo small > outer/one'
        head -c 800k /dev/zero > outer/filler; hermes-shim undo || echo status $?
        rm outer/filler; hermes-shim undo; cmp old outer/one; cmp old outer/two; hermes-shim undo";
    let Some(done) = in_own_mounts(text) else { return };
    done.expect_stdout("half written").expect_stdout("status 10").expect_stdout("Nothing to undo");
}
