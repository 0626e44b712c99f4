//! Undo never destroys.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::harness::{Bench, GUARDED, Run, Way, snapshot, until};

#[test]
fn a_path_that_has_been_changed_since_is_left_alone_and_force_saves_it() {
    let bench = Bench::new();
    bench.write("gone", "old");
    bench.act(
        Way::Library,
        &["mkdir first", "echo agent > data/precious; echo new > made; rm gone; mkdir fine"],
    );
    // With the size and the time that the step left.
    bench.sh("cp -p data/precious stamp; echo users > data/precious; touch -r stamp data/precious; echo mine > made; echo mine > gone");
    for _ in 0..2 {
        let done =
            bench.undo(&[]).expect_status(10).expect_stdout("--force").expect_stdout("--step 1");
        assert!(
            ["data/precious", "made", "gone"]
                .iter()
                .all(|name| done.stdout.contains(&format!("left alone {name}"))),
            "{done:#?}"
        );
    }
    assert!(
        bench.read("data/precious") == "users\n" && !bench.exists("fine") && bench.exists("first")
    );
    bench.undo(&["--force"]).expect_status(0);
    assert!(
        bench.read("data/precious") == "a day's work\n"
            && bench.read("gone") == "old"
            && !bench.exists("made")
    );
    bench.shim(&["redo"]).run().expect_status(0);
    assert_eq!(
        ["data/precious", "made", "gone"].map(|name| bench.read(name)),
        ["users\n", "mine\n", "mine\n"]
    );
}

#[test]
fn a_mere_touch_is_no_change() {
    let bench = Bench::new();
    bench.act(Way::Library, &["echo agent > data/precious"]);
    bench.sh("touch -d yesterday data/precious");
    bench.undo(&[]).expect_status(0);
}

#[test]
fn a_folder_that_has_gained_a_file_stays_but_not_for_a_builds_output() {
    let bench = Bench::new();
    bench.act(
        Way::Library,
        &["mkdir -p made built/__pycache__; touch made/a built/__pycache__/m.pyc; mv data moved"],
    );
    bench.sh("echo mine > made/mine; echo mine > moved/mine");
    bench
        .undo(&[])
        .expect_status(10)
        .expect_stdout("made: it still holds mine")
        .expect_stdout("moved: it has gained mine");
    assert!(
        bench.exists("made/mine")
            && bench.exists("moved/mine")
            && !bench.exists("made/a")
            && !bench.exists("built")
    );
}

#[test]
fn nothing_is_written_through_a_link_that_has_appeared_since() {
    let bench = Bench::new();
    for name in ["a", "~/elsewhere/a", "~/target"] {
        bench.write(name, "theirs");
    }
    bench.act(Way::Library, &["rm data/precious; echo new > a"]);
    bench.sh("rmdir data; ln -s ~/elsewhere data; ln -sf ~/target a");
    let before = snapshot(&bench.path("~/elsewhere"));
    for flags in [&["--dry-run"][..], &[], &["--force"]] {
        bench.undo(flags).expect_status(10).expect_stdout("a link or a file has taken the place");
    }
    assert_eq!(
        (snapshot(&bench.path("~/elsewhere")), bench.read("~/target")),
        (before, "theirs".into())
    );
}

#[test]
fn an_edit_between_two_steps_survives_the_undo_of_both() {
    let bench = Bench::new();
    let agent = bench
        .agent(
            Way::Library,
            &[
                "echo one > data/precious; touch 1".into(),
                format!("{}; echo two > data/precious", until("../go")),
            ],
        )
        .start();
    bench.await_file("1");
    bench.write("data/precious", "mine");
    bench.write("../go", "");
    agent.finish().expect_status(0);
    bench.undo(&["--all"]).expect_status(10);
    assert_eq!(bench.read("data/precious"), "mine");
}

#[test]
fn a_process_that_overwrites_the_users_edit_within_one_step_has_it_saved() {
    let edits = ["printf mine > file", "printf mine > draft; mv draft file"];
    for (way, edit, overwrite) in GUARDED
        .into_iter()
        .flat_map(|way| edits.map(|edit| (way, edit)))
        .zip(["echo two > file", "rm file", "rm file"].iter().cycle())
        .map(|((a, b), c)| (a, b, c))
    {
        let bench = Bench::new();
        let mut server = bench.guarded(
            way,
            &["sh", "-c", &format!("echo one > file; echo ready; read go; {overwrite}")],
        );
        let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(server.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        bench.sh(edit);
        server.stdin.take().unwrap().write_all(b"\n").unwrap();
        assert!(server.wait().unwrap().success());
        bench.undo(&["--all"]).expect_status(10);
        assert_eq!(bench.read("file"), "mine", "{way:?} {edit} {overwrite}");
    }
}

#[test]
fn an_edit_before_the_step_has_ended_is_not_taken_for_the_steps() {
    let bench = Bench::new();
    let agent = bench
        .agent(Way::Library, &[format!("echo one > data/precious; touch 1; {}", until("../go"))])
        .start();
    bench.await_file("1");
    bench.write("data/precious", "mine");
    bench.write("../go", "");
    agent.finish().expect_status(0);
    bench.undo(&[]).expect_status(10);
    assert_eq!(bench.read("data/precious"), "mine");
}

#[test]
fn two_sessions_in_one_folder_each_take_back_only_their_own() {
    let bench = Bench::new();
    let first = bench
        .agent(
            Way::Library,
            &[format!(
                "echo 1 > data/precious; mkdir shared; touch shared/1; {}",
                until("shared/2")
            )],
        )
        .start();
    bench.await_file("shared/1");
    bench.act(Way::Backstop, &["echo 2 > data/precious; touch shared/2"]);
    first.finish().expect_status(0);
    let sessions = bench.shim(&["sessions", "--json"]).run().json();
    let undo = |index: usize| {
        bench.undo(&["--all", "--session", sessions[index]["run_id"].as_str().unwrap()])
    };
    undo(1).expect_status(10);
    assert!(
        bench.read("data/precious") == "2\n"
            && bench.exists("shared/2")
            && !bench.exists("shared/1")
    );
    undo(0).expect_status(0);
    assert_eq!(bench.read("data/precious"), "1\n");
}

#[test]
fn a_database_goes_back_with_the_rows_of_its_log_and_into_the_file_that_is_open() {
    require!("sqlite3", "python3");
    let bench = Bench::new();
    let crash = "import os, sqlite3; c = sqlite3.connect('x.db'); c.executescript('pragma journal_mode = wal; create table t (v); insert into t values (7)'); os._exit(0)";
    bench.command("python3").args(["-c", crash]).run().expect_status(0);
    bench.act(Way::Library, &["sqlite3 x.db 'update t set v = 8'"]);
    let mut reader = bench.command("sqlite3");
    let mut reader =
        reader.arg("x.db").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    reader.stdin.as_mut().unwrap().write_all(b"select v from t;\n").unwrap();
    BufReader::new(reader.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let rows = || bench.sh("sqlite3 x.db 'select v from t; pragma integrity_check'").stdout;
    for _ in 0..2 {
        bench.undo(&[]).expect_status(0).expect_stderr("is open in sqlite3");
        assert_eq!(rows(), "7\nok\n");
        bench.shim(&["redo"]).run().expect_status(0);
        assert_eq!(rows(), "8\nok\n");
    }
    bench.act(Way::Library, &["rm x.db x.db-*"]);
    bench.undo(&["--force"]).expect_status(10).expect_stdout("still has the deleted database open");
    drop(reader.stdin.take());
    reader.wait().unwrap();
    bench.undo(&[]).expect_status(0);
    assert_eq!(rows(), "8\nok\n");
}

#[test]
fn a_deleted_log_is_not_put_beside_a_newer_database() {
    require!("sqlite3");
    let bench = Bench::new();
    bench.sh("sqlite3 x.db 'create table t (v)'; echo frames > x.db-wal");
    bench.act(Way::Library, &["rm x.db-wal"]);
    bench.sh("sqlite3 x.db 'insert into t values (1)'");
    bench.undo(&[]).expect_status(10).expect_stdout("would not match x.db");
    assert!(!bench.exists("x.db-wal"));
}

fn repository() -> Bench {
    let bench = Bench::new();
    bench.sh("git init -qb main; git add .; git commit -qm one; echo two > a; git add a; git commit -qm two; echo staged > a; git add a; echo unstaged > a");
    bench
}

#[test]
fn a_hard_reset_is_undone_exactly_although_git_status_has_run() {
    require!("git");
    let bench = repository();
    let state =
        || bench.sh("git log --oneline; git status -sb; git diff; git diff --cached").stdout;
    let before = state();
    bench.act(Way::Library, &["git reset -q --hard HEAD~; git checkout -qb other"]);
    bench.sh("touch -d yesterday data/precious; git status");
    bench.undo(&[]).expect_status(0);
    assert_eq!(state(), before);
}

#[test]
fn a_repository_stays_as_it_is_once_somebody_has_committed_or_staged() {
    require!("git");
    for (step, since) in [
        ("git reset -q --soft HEAD~", "git add a"),
        ("git add a", "git commit -qm mine"),
        ("git checkout -qb other", "git commit -qm mine --allow-empty"),
    ] {
        let bench = repository();
        bench.act(Way::Library, &[step]);
        bench.sh(since);
        let before = (snapshot(&bench.project), bench.sh("git ls-files -s").stdout);
        bench.undo(&[]).expect_status(10);
        assert_eq!(
            (snapshot(&bench.project), bench.sh("git ls-files -s").stdout),
            before,
            "{step}"
        );
    }
}

#[test]
fn objects_go_only_with_a_whole_repository_that_nobody_has_touched() {
    require!("git");
    let bench = repository();
    let commit = bench.act(Way::Library, &["git commit -qam three; git rev-parse HEAD"]).stdout;
    bench.undo(&[]).expect_status(0);
    bench.sh(&format!("git cat-file -e {commit}"));

    let steps = [
        "git init -q own; git init -q touched",
        "for r in own touched; do git -C $r commit -qm x --allow-empty; done",
    ];
    bench.act(Way::Library, &steps);
    bench.undo(&[]).expect_status(0);
    bench.sh("git -C touched hash-object -w ../a");
    bench.undo(&[]).expect_status(10);
    assert!(!bench.exists("own"));
    bench.sh("git -C touched fsck && test -d touched/.git/refs");
}
