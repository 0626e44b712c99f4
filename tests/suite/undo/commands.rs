//! `sessions`, `changes`, `undo`, `redo` and `forget`, as a person and as an agent use them.

use crate::harness::{Bench, Run, Tmux, Way, snapshot};

fn three_steps() -> Bench {
    let bench = Bench::new();
    bench.act(
        Way::Library,
        &["echo 1 > a; echo 1 > b", "echo 2 > a; rm -r data", "echo 3 > b; chmod 600 a"],
    );
    bench
}

#[test]
fn undo_goes_back_step_by_step_and_redo_forward() {
    let bench = three_steps();
    let mut states = vec![snapshot(&bench.project)];
    for step in [3, 2, 1] {
        bench.undo(&[]).expect_status(0).expect_stdout(&format!("Undid step {step}"));
        states.push(snapshot(&bench.project));
    }
    bench.undo(&[]).expect_status(0).expect_stdout("Nothing to undo");
    assert!(
        !bench.exists("a")
            && bench.exists("data/precious")
            && bench.steps().iter().all(|step| step["undone"] == true)
    );
    for state in states.iter().rev().skip(1) {
        bench.shim(&["redo"]).run().expect_status(0);
        assert_eq!(snapshot(&bench.project), *state);
    }
    bench.shim(&["redo"]).run().expect_status(0).expect_stdout("Nothing to redo");
}

#[test]
fn undo_takes_paths_a_step_or_all_since_one() {
    let bench = three_steps();
    bench.undo(&["data/precious", "b"]).expect_status(0);
    assert_eq!(
        ["data/precious", "a", "b"].map(|name| bench.read(name)),
        ["a day's work\n", "2\n", "1\n"]
    );
    bench.write("a", "mine\n");
    let blocked = bench.undo(&["--step", "2", "--json"]).expect_status(10).json();
    assert_eq!(blocked["left"][0]["path"], bench.path("a").to_str().unwrap());
    bench.write("a", "2\n");
    bench.undo(&["--since", "2"]).expect_status(0);
    assert_eq!(bench.read("a"), "1\n");
    bench.undo(&["--step", "9"]).expect_status(1).expect_stderr("has no step 9");
    bench.undo(&["never"]).expect_status(1).expect_stderr("never on record");
    bench.undo(&["--all", "--step", "1"]).expect_status(2);
}

#[test]
fn a_file_comes_back_by_the_name_that_it_had_before_a_move() {
    let bench = Bench::new();
    bench.act(Way::Library, &["mv data $TMPDIR/old && rm -r $TMPDIR/old"]);
    assert_eq!(bench.changes(), [["deleted data", "deleted data/precious"]]);
    bench.undo(&["data/precious"]).expect_status(0);
    assert!(bench.exists("data/precious"));
}

#[test]
fn the_default_session_is_the_newest_from_here_that_changed_anything() {
    let bench = three_steps();
    bench.act(Way::Library, &["cat a"]);
    bench.write("~/other/x", "");
    bench.agent(Way::Library, &["rm x"]).current_dir(bench.path("~/other")).run().expect_status(0);
    assert_eq!(bench.steps().len(), 3);
    let sessions = bench.shim(&["sessions", "--json"]).run().json();
    assert_eq!(
        sessions
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["steps"].as_u64().unwrap())
            .collect::<Vec<_>>(),
        [1, 0, 3]
    );
    assert_eq!(sessions[2]["workspace"], bench.project.to_str().unwrap());
    bench.shim(&["sessions"]).run().expect_stdout("in ~/other").expect_stdout("3 steps, 2 deleted");
    bench
        .shim(&["undo"])
        .current_dir("/")
        .run()
        .expect_status(1)
        .expect_stderr("hermes-shim sessions");
}

#[test]
fn changes_is_short_puts_deletions_first_and_keeps_names_as_text() {
    require!("git");
    let bench = Bench::new();
    bench.sh("git init -q; mkdir -p big/deep; cd big/deep; seq 50 | xargs touch");
    bench.act(Way::Library, &["touch \"$(printf 'a\\033[2J\\nb\\377')\"; rm -r big; git add data"]);
    let shown =
        bench.shim(&["changes"]).current_dir(bench.path("data")).run().expect_status(0).stdout;
    let lines: Vec<&str> = shown.lines().filter(|line| line.starts_with("  ")).collect();
    let expected = [
        "  deleted  ../big/",
        "  deleted  ../big/deep/ (50 files)",
        "  created  ../a\\x1b[2J\\nb\\xff",
        "  changed  ../.git/ (what is staged)",
    ];
    assert_eq!(lines, expected, "{shown}");
    assert_eq!(bench.shim(&["changes", "big"]).run().stdout.matches("deleted ").count(), 52);
}

#[test]
fn a_diff_applies_as_a_patch_and_sums_up_binary_files() {
    require!("git");
    let bench = Bench::new();
    bench.write("image", b"\0old");
    bench.write("code", "\tone\r\ntwo\n");
    bench.act(
        Way::Library,
        &[
            "sed -i s/two/2/ code; echo new > made; rm data/precious; printf '\\0newer' > image",
            "echo 3 >> code",
        ],
    );
    let diff = bench
        .shim(&["changes", "--diff", "--step", "1"])
        .run()
        .expect_stdout("changed image (binary: 4 bytes → 6 bytes)")
        .stdout;
    bench.undo(&["--all"]).expect_status(0);
    bench.write("../patch", diff);
    bench.sh("git apply ../patch");
    assert!(
        bench.read("code") == "\tone\r\n2\n"
            && bench.read("made") == "new\n"
            && !bench.exists("data/precious")
    );
}

#[test]
fn an_agent_can_mend_its_own_slip_and_no_more() {
    let bench = three_steps();
    bench.write("~/other/x", "");
    bench.agent(Way::Library, &["rm x"]).current_dir(bench.path("~/other")).run().expect_status(0);
    let elsewhere =
        bench.shim(&["sessions", "--json"]).run().json()[0]["run_id"].as_str().unwrap().to_owned();
    bench.write("config", "api_key = sk-abcdefghijklmnopqrstuvwxyz123456\n");
    for way in crate::harness::GUARDED {
        let done = bench.act(
            way,
            &[
                "rm config",
                "hermes-shim changes --diff",
                "hermes-shim undo",
                "hermes-shim sessions --json",
            ],
        );
        assert!(
            done.stdout.contains("-api_key")
                && !done.stdout.contains("sk-abcdef")
                && !done.stdout.contains(&elsewhere),
            "{done:#?}"
        );
        assert!(bench.exists("config") && bench.steps().len() == 1, "{way:?} {done:#?}");
    }
    for refused in ["undo --force", "forget --all", "stop", &format!("undo --session {elsewhere}")]
    {
        let done = bench.act(Way::Library, &[format!("hermes-shim {refused} || echo status $?")]);
        assert!(done.stdout.contains("status"), "{refused}: {done:#?}");
    }
    assert_eq!(bench.read("b"), "3\n");
}

#[test]
fn an_agent_cannot_redo_what_a_person_has_undone() {
    let bench = Bench::new();
    let agent = bench
        .agent(
            Way::Library,
            &[
                "touch made".into(),
                "while [ -e made ] && [ -d ~ ]; do sleep 0.02; done; hermes-shim redo".to_owned(),
            ],
        )
        .start();
    bench.await_file("made");
    bench.undo(&[]).expect_status(0);
    agent.finish().expect_stderr("only the user can redo");
    assert!(!bench.exists("made"));
}

#[test]
fn forget_drops_a_secret_under_all_its_names_or_whole_sessions() {
    let bench = Bench::new();
    bench.write("key", "swordfish 1");
    bench.act(
        Way::Library,
        &["echo sword'fish' 2 > key; rm data/precious", "mv key renamed", "rm renamed"],
    );
    bench.shim(&["forget", "key"]).run().expect_status(0).expect_stdout("2 copies");
    assert!(!bench.stores("swordfish"));
    assert_eq!(bench.changes()[0], ["deleted data/precious", "changed key (not saved)"]);
    assert_eq!(bench.steps()[0]["changes"][1]["cause"], "its copy was forgotten");
    bench.shim(&["forget", "--older-than", "7d"]).run().expect_stdout("0 sessions");
    bench.shim(&["forget"]).run().expect_status(2);
    bench.shim(&["forget", "--all"]).run().expect_status(0);
    assert_eq!(bench.shim(&["sessions", "--json"]).run().stdout, "[]\n");
}

#[test]
fn on_a_terminal_exec_ends_with_one_line_on_what_was_lost() {
    require!("tmux");
    let bench = Bench::new();
    let terminal = Tmux::bash(&bench);
    terminal.enter("hermes-shim exec -- rm data/precious");
    terminal.wait_for("1 file deleted or overwritten");
}

#[test]
fn a_dry_run_follows_a_file_whose_names_went_one_by_one() {
    let bench = Bench::new();
    bench.sh("echo one > a; ln a b; ln a c");
    let before = snapshot(&bench.project);
    bench.act(Way::Library, &["echo two > a", "rm b", "echo three > c", "rm a c"]);
    bench.undo(&["--all", "--dry-run"]).expect_status(0);
    bench.undo(&["--all"]).expect_status(0);
    assert_eq!(snapshot(&bench.project), before);
}
