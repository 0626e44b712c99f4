//! Names and ages prove nothing: what is shown, folded or unsaved, and what goes back with what.

use crate::harness::{Bench, GUARDED, Run, Way, snapshot, until};

const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55";

#[test]
fn a_persons_file_is_saved_whatever_its_name_suggests() {
    require!("git");
    let bench = Bench::new();
    let names = [
        "report.tmp.csv",
        "setup-shm",
        "src/target/x86.rs",
        "scripts/build",
        "notes.git/todo",
        "env/run.sh",
        "env/lib/mine.py",
        "cmake/main.c",
        "a.o",
    ];
    bench.sh("git init -q");
    for name in names.iter().chain(&["env/pyvenv.cfg", "cmake/CMakeCache.txt"]) {
        bench.write(name, name);
    }
    let before = snapshot(&bench.project);
    bench
        .act(Way::Library, &["rm -r report.tmp.csv setup-shm src scripts notes.git env cmake a.o"]);
    bench.undo(&[]).expect_status(0);
    assert_eq!(snapshot(&bench.project), before);
}

#[test]
fn ignored_output_is_folded_and_goes_back_when_named_or_with_its_step() {
    require!("git");
    let bench = Bench::new();
    bench.sh("git init -q; echo build > .gitignore; mkdir build; echo mine > build/release.sh; echo 1 > build/app");
    bench.act(
        Way::Library,
        &["echo new > data/precious; echo 2 > build/app", "rm build/release.sh"],
    );
    bench.undo(&[]).expect_status(0).expect_stdout("step 1");
    assert!(bench.read("build/app") == "1\n" && !bench.exists("build/release.sh"));
    bench.undo(&["build"]).expect_status(0);
    assert_eq!(bench.read("build/release.sh"), "mine\n");
}

#[test]
fn a_tagged_folder_is_not_saved_although_it_was_made_under_another_name() {
    let bench = Bench::new();
    let make =
        format!("mkdir target7Qx; echo '{TAG}' > target7Qx/CACHEDIR.TAG; mv target7Qx target");
    bench.act(Way::Library, &[&make, "echo 1 > target/app", "echo 2 > target/app", "mkdir last"]);
    assert_eq!(bench.changes(), [["created last"]]);
}

#[test]
fn a_tag_that_the_session_puts_in_an_older_folder_proves_nothing() {
    for tagging in
        ["echo \"$tag\" > data/CACHEDIR.TAG", "echo \"$tag\" > t; mv t data/CACHEDIR.TAG"]
    {
        let bench = Bench::new();
        bench.act(Way::Library, &[&format!("tag='{TAG}'; {tagging}"), "rm data/precious"]);
        bench.undo(&[]).expect_status(0);
        assert_eq!(bench.read("data/precious"), "a day's work\n");
    }
}

#[test]
fn force_leaves_a_file_that_it_may_not_save() {
    let bench = Bench::new();
    bench.configure("exclude: ['*.key']");
    bench.act(Way::Library, &["mkdir conf; echo x > conf/x"]);
    bench.write("conf/my.key", "mine");
    assert!(!bench.undo(&["--dry-run"]).expect_status(10).stdout.contains("--force"));
    bench.undo(&["--force"]).expect_status(10).expect_stdout("undo.exclude");
    assert_eq!(bench.read("conf/my.key"), "mine");
}

#[test]
fn what_is_moved_in_from_a_temp_folder_goes_back_there_also_from_another_file_system() {
    for way in GUARDED {
        let bench = Bench::new();
        let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
        for folder in [&bench.root.path().join("tmp"), elsewhere.path()] {
            bench.sh(&format!(
                "cd {}; mkdir scans; echo 1 > scans/one; echo 2 > two",
                folder.display()
            ));
            let before = [snapshot(folder), snapshot(&bench.project)];
            bench
                .act(way, &[format!("mv {0}/scans .; mv {0}/two data/precious", folder.display())]);
            bench.undo(&[]).expect_status(0);
            assert_eq!([snapshot(folder), snapshot(&bench.project)], before, "{way:?}");
        }
    }
}

#[test]
fn what_an_agent_keeps_for_itself_is_folded_unless_it_is_known() {
    let bench = Bench::new();
    bench.write("~/.hermes/mcp-tokens/a.json", "dead");
    let script = "#!/bin/sh\nsh -c 'rm data/precious'; cd ~/.hermes; echo 1 > heartbeat; echo live > mcp-tokens/a.json\n";
    let hermes = bench.script("~/hermes", script);
    bench.guarded(Way::Library, &[hermes.to_str().unwrap()]).run().expect_silence();
    for args in [&[][..], &["--all"]] {
        bench.undo(args).expect_status(0);
        assert!(bench.exists("data/precious") && bench.exists("~/.hermes/heartbeat"));
    }
    bench.undo(&["../.hermes"]).expect_status(0);
    assert!(
        !bench.exists("~/.hermes/heartbeat")
            && bench.read("~/.hermes/mcp-tokens/a.json") == "live\n"
    );
}

#[test]
fn a_bare_undo_passes_over_what_a_command_has_left_running() {
    let bench = Bench::new();
    let server = format!("({}; echo up > status) > /dev/null 2>&1 &", until("gone"));
    bench.act(Way::Library, &[server, "rm data/precious; touch gone".into(), until("status")]);
    bench.undo(&[]).expect_status(0);
    assert!(bench.exists("data/precious") && bench.exists("status"));
    bench.undo(&["status"]).expect_status(0);
    assert!(!bench.exists("status"));
}

#[test]
fn undo_does_not_reach_past_a_step_that_it_has_not_seen_until_that_is_named() {
    require!("busybox");
    let bench = Bench::new();
    bench.act(Way::Library, &["touch wanted", "busybox rm data/precious"]);
    for args in [&[][..], &[], &["--step", "2"]] {
        bench.undo(args).expect_status(10).expect_stderr("only the backstop can see");
        assert!(bench.exists("wanted"));
    }
    bench.undo(&[]).expect_status(0);
    assert!(!bench.exists("wanted"));
}

#[test]
fn emptying_a_file_that_cannot_be_saved_asks() {
    for way in GUARDED {
        let bench = Bench::new();
        bench.configure("max_copy: 4KB");
        bench.write("weights", "x".repeat(9000));
        bench.write("job", "echo epoch 1 > weights");
        bench
            .guarded(way, &["sh", "job"])
            .run()
            .expect_stderr("delete.unsaved")
            .expect_stderr("undo.max_copy");
        assert_eq!(bench.read("weights").len(), 9000, "{way:?}");
        assert!(bench.changes().is_empty());
    }
}

#[test]
fn a_persons_edit_is_kept_in_a_flood_of_events() {
    require!("python3");
    let bench = Bench::new();
    let noisy = "import os, sys
open('data/precious', 'w').write('first')
logs = [os.open('data/' + name, os.O_WRONLY | os.O_CREAT) for name in 'ab']
for _ in range(20000): [os.write(log, b'x') for log in logs]
print(flush=True); sys.stdin.readline()
open('data/precious', 'w').write('second')";
    let mut running = bench.guarded(Way::Library, &["python3", "-Sc", noisy]);
    let mut running = running
        .stdin(std::process::Stdio::piped())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    std::io::Read::read_exact(running.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    bench.write("data/precious", "the person's");
    drop(running.stdin.take());
    running.wait().unwrap();
    assert!(bench.stores("the person's") && bench.stores("a day's work"));
}
