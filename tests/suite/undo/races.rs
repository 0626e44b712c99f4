//! What comes between a change's report and its call, or between two calls on one path.

use crate::harness::{Bench, Run, Way, snapshot, until};

#[test]
fn a_file_that_another_program_makes_meanwhile_is_not_taken_for_the_steps_own() {
    let bench = Bench::new();
    let agent = bench
        .agent(Way::Library, &[format!("touch started; {}; rm theirs", until("theirs"))])
        .start();
    bench.await_file("started");
    bench.write("draft", "theirs");
    std::fs::rename(bench.path("draft"), bench.path("theirs")).unwrap();
    agent.finish().expect_status(0);
    bench.undo(&["--all"]).expect_status(0);
    assert_eq!(bench.read("theirs"), "theirs");
}

#[test]
fn a_file_in_a_folder_that_somebody_else_has_replaced_is_not_taken_for_the_steps_own() {
    for replacement in ["rm -r up/p", "mv up/p old", "mv up old"] {
        for next in ["echo 2 > up/p/f", "rm up/p/f", "true"] {
            let bench = Bench::new();
            bench.write("up/p/f", "0\n");
            let step = format!("echo 1 > up/p/f; mkdir started; {}; {next}", until("../go"));
            let agent = bench.agent(Way::Library, &[step]).start();
            bench.await_file("started");
            bench.sh(&format!("{replacement}; mkdir -p up/p; echo mine > up/p/f; : > ../go"));
            agent.finish().expect_status(0);
            bench.undo(&["--all"]);
            assert_eq!(bench.read("up/p/f"), "mine\n", "{replacement}; {next}");
        }
    }
}

#[test]
fn a_folder_that_the_step_itself_replaces_is_undone_whole() {
    for replacement in ["rm -r data", "mv data old"] {
        let bench = Bench::new();
        let before = snapshot(&bench.project);
        let step =
            format!("exec 3< data; echo 1 > data/a; {replacement}; mkdir data; echo 2 > data/a");
        bench.act(Way::Library, &[step]);
        bench.undo(&["--all"]).expect_status(0);
        assert_eq!(snapshot(&bench.project), before, "{replacement}");
    }
}

#[test]
fn a_delete_is_not_taken_for_failed_when_a_new_file_gets_its_name_and_inode() {
    require!("busybox");
    for way in [Way::Library, Way::Backstop] {
        let (bench, elsewhere) = (Bench::new(), tempfile::tempdir_in("/dev/shm").unwrap());
        bench.keep_store_in(elsewhere.path());
        bench.sh("touch -d @1000 data/precious");
        let remove = if way == Way::Backstop { "busybox rm" } else { "rm" };
        let text = format!(
            "cd data; {remove} precious; echo \"a day's play\" > precious; touch -d @1000 precious"
        );
        bench.act(way, &[text]);
        bench.undo(&[]).expect_status(0);
        assert_eq!(bench.read("data/precious"), "a day's work\n", "{way:?}");
    }
}

#[test]
fn a_program_that_is_killed_between_its_report_and_its_call_has_not_made_the_call() {
    let bench = Bench::new();
    let library = bench.compile("dies_in_rename.c", &["-shared", "-fPIC"]);
    let text =
        format!("echo new > draft; LD_PRELOAD=\"$LD_PRELOAD {library}\" mv draft data/precious");
    bench.act(Way::Library, &[text]);
    assert_eq!(bench.changes(), [["created draft"]]);
    assert_eq!(bench.copies(), 0);
}

#[test]
fn a_copy_stays_when_another_step_comes_between_an_open_and_its_report() {
    let bench = Bench::new();
    let library = bench.compile("slow_calls.c", &["-shared", "-fPIC"]);
    bench.sh("mkfifo ../reported ../go");
    let before = snapshot(&bench.project);
    let slow = format!(
        "LD_PRELOAD=\"$LD_PRELOAD {library}\" truncate -s 0 data/precious 8> ../reported 9<> ../go"
    );
    let other = "read line < ../reported; chmod 600 data/precious; echo > ../go";
    let both = "sh -c \"$1\" & sh -c \"$2\"; wait";
    bench.guarded(Way::Library, &["sh", "-c", both, "agent", &slow, other]).run().expect_status(0);
    assert_eq!(bench.read("data/precious"), "");
    bench.undo(&["--all"]).expect_status(0);
    assert_eq!(snapshot(&bench.project), before);
}

/// One step runs `first`, and then two `rm` of the path. Both are reported before either gets `word`.
fn remove_twice(first: &str, path: &str, word: &str, listed: &[&str], copies: i64) {
    for order in ["1 2", "2 1"] {
        let bench = Bench::new();
        let library = bench.compile("slow_calls.c", &["-shared", "-fPIC"]);
        bench.sh("cd ..; mkfifo reported1 reported2 go1 go2");
        let before = snapshot(&bench.project);
        let text = format!(
            "touch made; {first}
            for n in 1 2; do
                LD_PRELOAD=\"$LD_PRELOAD {library}\" rm -df {path} 8> ../reported$n 9<> ../go$n &
                read line < ../reported$n; eval pid$n=$!
            done
            for n in {order}; do echo {word} > ../go$n; eval wait \\$pid$n; done"
        );
        bench.act(Way::Library, &[text]);
        assert_eq!(bench.changes(), [listed], "{first}, {order}");
        assert_eq!(bench.copies(), copies, "{first}, {order}");
        bench.undo(&[]).expect_status(0);
        assert_eq!(snapshot(&bench.project), before, "{first}, {order}");
    }
}

/// Git does this to a lock after every commit, when its maintenance goes into the background.
#[test]
fn a_file_that_two_processes_remove_at_once_is_removed_once() {
    for first in ["touch lock", "mkdir lock"] {
        remove_twice(first, "lock", "", &["created made"], 0);
    }
    for first in [":", "echo new > data/precious"] {
        remove_twice(first, "data/precious", "", &["deleted data/precious", "created made"], 1);
    }
}

#[test]
fn a_file_that_two_processes_fail_to_remove_at_once_has_not_been_removed() {
    remove_twice("touch lock", "lock", "fail", &["created lock", "created made"], 0);
    remove_twice(":", "data/precious", "fail", &["created made"], 0);
    let listed = ["changed data/precious", "created made"];
    remove_twice("echo new > data/precious", "data/precious", "fail", &listed, 1);
}

#[test]
fn a_persons_rename_in_the_middle_of_a_step_is_not_taken_for_the_steps_delete() {
    for (work, is_held) in [("echo more >> data/precious", false), ("exec 3>> data/precious", true)]
    {
        let bench = Bench::new();
        let step = format!("{work}; touch ../ready; {}", until("../go"));
        let running = bench.agent(Way::Library, &[step]).start();
        bench.await_file("../ready");
        bench.sh("mv data/precious mine");
        bench.shim(&["changes"]).run();
        bench.write("../go", "");
        running.finish().expect_status(0);
        let listing = bench.shim(&["changes"]).run().stdout;
        assert_eq!(listing.contains("while the session had it open"), is_held, "{listing}");
        bench.undo(&["--all"]).expect_status(10);
        assert!(bench.exists("mine") && !bench.exists("data/precious"));
    }
}

#[test]
fn a_persons_edit_after_a_call_that_was_bound_to_fail_stays() {
    require!("busybox");
    let bench = Bench::new();
    bench.sh("chmod 444 data/precious");
    let step = format!("busybox sh -c 'echo > data/precious'; touch ../ready; {}", until("../go"));
    let running = bench.agent(Way::Backstop, &[step]).start();
    bench.await_file("../ready");
    bench.sh("chmod 644 data/precious; echo mine > data/precious");
    bench.write("../go", "");
    running.finish().expect_status(0);
    bench.undo(&["--all"]);
    assert_eq!(bench.read("data/precious"), "mine\n");
}

#[test]
fn a_cache_that_a_person_has_replaced_between_two_commands_is_saved() {
    let bench = Bench::new();
    bench.write("out/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55");
    let first = format!("touch out/cached $TMPDIR/ready; {}", until("$TMPDIR/go"));
    let running = bench.agent(Way::Library, &[&first, "rm out/mine"]).start();
    bench.sh(&format!(
        "{}; rm -r out; mkdir out; echo mine > out/mine; touch $TMPDIR/go",
        until("$TMPDIR/ready")
    ));
    running.finish().expect_status(0);
    assert!(bench.changes().concat().contains(&"deleted out/mine".to_owned()));
}
