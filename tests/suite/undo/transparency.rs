//! No program can tell that its files are saved, but by time.

use crate::harness::{Bench, GUARDED, Run, Way, until};

fn assert_same_as_unguarded(run: impl Fn(&Bench, Way) -> String) {
    let expected = run(&Bench::new(), Way::Unguarded);
    assert!(!expected.is_empty());
    for way in GUARDED {
        assert_eq!(run(&Bench::new(), way), expected, "{way:?}");
    }
}

#[test]
fn errors_locks_links_limits_signals_and_threads_are_as_without_the_guard() {
    assert_same_as_unguarded(|bench, way| {
        let program = bench.compile("file_habits.c", &["-pthread"]);
        bench.guarded(way, &[&program]).run().expect_silence().stdout
    });
}

#[test]
fn a_failed_rename_of_a_static_program_leaves_no_link_behind() {
    require!("busybox", "gzip");
    let bench = Bench::new();
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    let script = format!(
        "echo new > {0}/f; busybox mv {0}/f data/precious; gzip data/precious",
        elsewhere.path().display()
    );
    bench.guarded(Way::Backstop, &["sh", "-ec", &script]).run().expect_silence();
    bench.undo(&[]).expect_status(0);
    assert_eq!(bench.read("data/precious"), "a day's work\n");
}

#[test]
fn a_limit_on_file_sizes_binds_the_program_and_not_the_save() {
    let bench = Bench::new();
    bench.write("big", vec![b'x'; 1 << 20]);
    bench
        .guarded(Way::Library, &["sh", "-c", "ulimit -f 1; echo small > big"])
        .run()
        .expect_silence();
    bench.undo(&[]).expect_status(0);
    assert_eq!(bench.read("big").len(), 1 << 20);
}

#[test]
fn a_process_with_no_descriptor_to_spare_is_still_saved() {
    require!("python3");
    let bench = Bench::new();
    let script = "import os, resource; resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3)); os.remove('data/precious')";
    bench.guarded(Way::Library, &["python3", "-Sc", script]).run().expect_silence();
    assert_eq!(bench.changes(), [["deleted data/precious"]]);
}

#[test]
fn another_preloaded_library_still_gets_its_calls() {
    assert_same_as_unguarded(|bench, way| {
        let library = bench.compile("interposer.c", &["-shared", "-fPIC"]);
        let done = bench
            .guarded(
                way,
                &["sh", "-c", &format!("LD_PRELOAD=\"$LD_PRELOAD {library}\" rm data/precious")],
            )
            .run()
            .expect_silence();
        assert!(way == Way::Unguarded || bench.changes() == [["deleted data/precious"]], "{way:?}");
        done.stdout
    });
}

#[test]
fn harmless_work_goes_on_and_says_so_when_the_supervisor_is_out_of_reach() {
    let bench = Bench::new();
    let running =
        bench.agent(Way::Library, &[format!("{}; rm data/precious", until("../go"))]).start();
    std::fs::remove_file(bench.session_dir().join("sensor/socket")).unwrap();
    bench.write("../go", "");
    running.finish().expect_status(0).expect_stderr("is not saved");
    assert!(!bench.exists("data/precious"));
}
