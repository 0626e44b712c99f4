//! A workspace's history across sessions: the timeline, net diffs, versions, checkpoints and `stop`.

use crate::harness::{Bench, Run, Way, snapshot, until};

impl Bench {
    fn output_of(&self, args: &[&str]) -> String {
        self.shim(args).run().expect_status(0).stdout
    }

    /// Newest first.
    fn versions(&self, path: &str) -> Vec<String> {
        let all = self.shim(&["versions", "--json", path]).run().expect_status(0).json();
        all.as_array().unwrap().iter().map(|it| it["version"].as_str().unwrap().into()).collect()
    }
}

#[test]
fn the_timeline_has_every_session_checkpoints_and_other_peoples_edits() {
    let bench = Bench::new();
    bench.act(Way::Library, &["echo morning > a"]);
    bench.output_of(&["checkpoint", "lunch"]);
    bench.write("a", "mine\n");
    bench.act(Way::Library, &["echo noon > a"]);
    bench.act(Way::Library, &["rm data/precious"]);
    let shown = bench.output_of(&["changes"]);
    let order =
        ["1: echo morning", "Checkpoint lunch", "somebody else", "1: echo noon", "1: rm data"];
    assert!(order.map(|text| shown.find(text).expect(&shown)).is_sorted(), "{shown}");
    assert!(!bench.output_of(&["changes", "--since", "lunch"]).contains("morning"));
    bench.undo(&["--since", "lnuch"]).expect_status(1).expect_stderr("(lunch)");
    bench.undo(&["--since", "lunch"]).expect_status(0).expect_stdout("2 steps of 2 sessions");
    assert!(bench.read("a") == "mine\n" && bench.exists("data/precious"));
}

#[test]
fn git_takes_the_net_diff_back() {
    require!("git");
    let bench = Bench::new();
    bench.sh(r"git init -q; mkdir src; seq 9 | tee src/one src/two moved mode 'with space' > gone
               printf 'a\rb\n\351' > odd; ln -s gone link");
    let before = snapshot(&bench.project);
    bench.act(
        Way::Library,
        &[
            "mv src lib; mv moved there; echo x > scratch; chmod +x mode; touch empty",
            r"sed -i 2d lib/one there 'with space'; printf 'a\rc\n\351' > odd; echo x > ~/outside",
            r#"rm scratch gone; ln -sfn mode link; echo new > "$(printf 'tab\t')""#,
        ],
    );
    let stat = bench.output_of(&["changes", "--net", "--stat"]);
    assert!(stat.contains(" moved → there ") && !stat.contains("scratch"), "{stat}");
    bench.sh("hermes-shim changes --net --diff > ../patch; git apply -R ../patch");
    assert_eq!(snapshot(&bench.project), before);
}

#[test]
fn the_net_diff_leaves_out_what_somebody_else_wrote_in_between() {
    require!("git");
    let bench = Bench::new();
    bench.sh("git init -q; seq 20 | tee far > near");
    bench.act(Way::Library, &["sed -i 2s/.*/first/ far near"]);
    bench.sh("sed -i 10s/.*/mine/ far; sed -i 3s/.*/mine/ near");
    bench.act(Way::Library, &["sed -i 19s/.*/second/ far near"]);
    bench.sh("hermes-shim changes --net --diff | git apply -R");
    bench.sh("seq 20 | sed 10s/.*/mine/ | cmp far; seq 20 | sed 3s/.*/mine/ | cmp near");
    assert!(!bench.read("far").contains("first") && bench.read("far").contains("mine"));
}

#[test]
fn every_version_is_in_reach_and_a_restore_can_be_undone() {
    let bench = Bench::new();
    bench.write("a", "old\n");
    bench.act(Way::Library, &["sed -i s/old/one/ a", "echo two > a"]);
    bench.undo(&[]).expect_status(0);
    bench.write("a", "mine\n");
    bench.output_of(&["redo", "--force"]);
    let names = bench.versions("a");
    let texts: Vec<String> = names.iter().map(|name| bench.output_of(&["show", name])).collect();
    assert_eq!(texts.concat(), "two\nmine\none\ntwo\none\nold\n");
    bench.output_of(&["restore", &names[2][..8]]);
    assert_eq!(bench.read("a"), "one\n");
    bench.undo(&[]).expect_status(0);
    assert_eq!(bench.read("a"), "two\n");
    bench.shim(&["show", "a"]).run().expect_status(1).expect_stderr("no version");
}

#[test]
fn an_agent_gets_no_secret_from_a_version_and_cannot_write_our_settings() {
    let bench = Bench::new();
    bench.write(".env", "PLAIN=swordfish\n");
    bench.write("config", "api_key = sk-abcdefghijklmnopqrstuvwxyz123456\n");
    bench.act(Way::Library, &["rm .env config data/precious"]);
    let [env, config, plain] =
        [".env", "config", "data/precious"].map(|it| bench.versions(it).remove(0));
    let done = bench.act(
        Way::Library,
        &[
            format!("for v in {env} {config}; do hermes-shim show $v; hermes-shim restore $v --to leak; done"),
            format!("hermes-shim restore {plain} --to ~/.hermes/shim.yaml; hermes-shim restore {env}"),
        ],
    );
    assert!(done.stdout.contains("api_key = "), "{done:#?}");
    assert!(!done.stdout.contains("swordfish") && !done.stdout.contains("sk-abcdef"), "{done:#?}");
    assert!(!bench.exists("leak") && !bench.exists("~/.hermes/shim.yaml") && bench.exists(".env"));
}

#[test]
fn stop_ends_only_what_a_finished_agent_has_left() {
    let bench = Bench::new();
    let wait = until("go");
    let running = bench.agent(Way::Library, &[format!("touch began; {wait}; touch lived")]).start();
    bench.await_file("began");
    bench.write("server", format!("trap 'touch asked; exit' TERM; touch up; {wait}"));
    bench.act(Way::Library, &[format!("sh server >/dev/null 2>&1 & {}", until("up"))]);
    bench.shim(&["sessions"]).run().expect_stdout("left running: sh server");
    bench.shim(&["stop"]).run().expect_status(0).expect_stdout("ended sh server");
    bench.write("go", "");
    running.finish().expect_status(0);
    assert!(bench.exists("asked") && bench.exists("lived"));
}

#[test]
fn the_net_diff_leaves_out_a_mode_that_somebody_else_set_in_between() {
    let bench = Bench::new();
    bench.write("a", "old\n");
    bench.act(Way::Library, &["echo one > a"]);
    bench.sh("chmod +x a");
    bench.act(Way::Library, &["echo two > a"]);
    let diff = bench.output_of(&["changes", "--net", "--diff"]);
    assert!(diff.contains("-old\n+two") && !diff.contains("mode"), "{diff}");
}

#[test]
fn git_takes_the_net_diff_back_if_a_name_is_used_again_or_a_move_is_undone() {
    require!("git");
    let bench = Bench::new();
    bench.sh("git init -q; mkdir src; seq 9 | tee a > src/one");
    let before = snapshot(&bench.project);
    bench.act(Way::Library, &["mv src lib", "echo 10 >> lib/one; mv a z; echo new > a"]);
    bench.undo(&["--step", "1"]).expect_status(0);
    bench.sh("hermes-shim changes --net --diff > ../patch; git apply -R ../patch");
    assert_eq!(snapshot(&bench.project), before);
}

#[test]
fn going_back_to_a_checkpoint_names_an_undo_or_a_redo_that_has_reached_past_it() {
    let bench = Bench::new();
    bench.act(Way::Library, &["echo one > a"]);
    bench.output_of(&["checkpoint", "done"]);
    bench.undo(&[]).expect_status(0);
    bench.output_of(&["checkpoint", "undone"]);
    bench.undo(&["--since", "done"]).expect_status(10).expect_stderr("an undo");
    bench.output_of(&["redo"]);
    bench.undo(&["--since", "done"]).expect_status(0);
    bench.undo(&["--since", "undone"]).expect_status(10).expect_stderr("a redo");
    bench.undo(&["a"]).expect_status(0);
    bench.undo(&["--since", "undone"]).expect_status(0);
}

#[test]
fn a_missing_path_that_is_not_on_record_does_not_count_as_back() {
    let bench = Bench::new();
    bench.act(Way::Library, &["echo one > a"]);
    bench.undo(&["--all", "typo"]).expect_status(10).expect_stderr("typo");
    bench.undo(&["a", "typo"]).expect_status(10).expect_stdout("removed  a");
    bench.undo(&["--all", "a", "data"]).expect_status(0);
}

#[test]
fn force_gets_past_the_mode_of_a_file_that_is_gone() {
    let bench = Bench::new();
    bench.act(Way::Library, &["chmod +x data/precious"]);
    bench.sh("rm data/precious");
    bench.undo(&[]).expect_status(10).expect_stdout("--force");
    bench.undo(&["--force"]).expect_status(0);
    bench.undo(&[]).expect_stdout("Nothing to undo");
}
