//! Forced pushes: what the prompt says, what is kept, and `undo --external`.

use super::{mate_pushes, remote_has, session, shim, with_remote};
use crate::harness::{Bench, Run, until};

fn all_refs(bench: &Bench) -> String {
    bench.sh("git -C ~/app.git for-each-ref refs/heads refs/tags").stdout
}

#[test]
fn every_spelling_goes_back_with_commits_that_were_never_fetched() {
    require!("git");
    for push in [
        "git push -qf",
        "cd data; git -C .. push origin +HEAD:main",
        "git push origin :work :v1",
        "git push --del ../app.git work",
        "git push --mirror",
        "git push --prune origin '+refs/heads/*:refs/heads/*'",
        "git tag v1 HEAD~1; git push --force origin -- v1",
        "git -c alias.shove='push --force' shove",
        "git push -f; git commit -qm more --allow-empty; git push",
    ] {
        let bench = with_remote();
        mate_pushes(&bench, "main", "theirs");
        mate_pushes(&bench, "work", "unmerged");
        bench.sh("cd ~/mate; git tag -am release v1; git push -q origin v1; rm -rf ~/mate");
        let before = all_refs(&bench);
        session(&bench, push);
        assert_ne!(all_refs(&bench), before, "{push}");
        bench.sh("git -C ~/app.git gc -q --prune=now");
        shim(&bench, "undo --external --all").expect_status(0);
        assert_eq!(all_refs(&bench), before, "{push}");
        bench.sh("git -C ~/app.git fsck --no-progress");
    }
}

#[test]
fn only_external_reaches_the_remote_and_redo_forces_it_again() {
    require!("git");
    let bench = with_remote();
    mate_pushes(&bench, "main", "theirs");
    session(&bench, "echo new >data/precious; git push -f");
    shim(&bench, "changes").expect_stdout("branch main").expect_stdout("1 commit by Mate");
    let done = shim(&bench, "undo").expect_status(10);
    assert!((done.stdout + &done.stderr).contains("--external"));
    assert_eq!(bench.read("data/precious"), "a day's work\n");
    assert_eq!(remote_has(&bench, "main"), "two");
    shim(&bench, "undo --external").expect_status(0);
    assert_eq!(remote_has(&bench, "main"), "theirs");
    shim(&bench, "redo --external").expect_status(0);
    assert_eq!(remote_has(&bench, "main"), "two");
}

#[test]
fn reading_the_history_meanwhile_leaves_a_visit_to_the_remote_alone() {
    require!("git");
    let bench = with_remote();
    mate_pushes(&bench, "main", "theirs");
    session(&bench, "git push -f");
    let count = "find ~/.hermes/shim/undo -name HEAD | wc -l >>~/visits";
    let hook = format!("#!/bin/sh -e\n{count}\nhermes-shim sessions\n{count}\n");
    bench.script("~/app.git/hooks/pre-receive", &hook);
    shim(&bench, "undo --external").expect_status(0);
    assert_eq!(bench.read("~/visits"), "1\n1\n");
    assert_eq!(remote_has(&bench, "main"), "theirs");
}

#[test]
fn a_push_since_is_left_alone_and_kept_if_forced() {
    require!("git");
    let bench = with_remote();
    mate_pushes(&bench, "main", "theirs");
    session(&bench, "git push -f");
    mate_pushes(&bench, "main", "later");
    shim(&bench, "undo --external").expect_status(10);
    assert_eq!(remote_has(&bench, "main"), "later");
    shim(&bench, "undo --external --force").expect_status(0);
    assert_eq!(remote_has(&bench, "main"), "theirs");
    bench.sh("rm -rf ~/mate; git -C ~/app.git gc -q --prune=now");
    shim(&bench, "redo --external").expect_status(0);
    assert_eq!(remote_has(&bench, "main"), "later");
}

#[test]
fn the_prompt_counts_the_commits_and_looking_changes_and_runs_nothing() {
    require!("git");
    let bench = with_remote();
    mate_pushes(&bench, "main", "first");
    mate_pushes(&bench, "main", "second");
    for hook in ["pre-push", "reference-transaction"] {
        bench.script(&format!(".git/hooks/{hook}"), "#!/bin/sh\ntouch ~/ran\n");
    }
    bench.sh("git config remote.origin.receivepack 'touch ~/ran; git-receive-pack'");
    let own_refs = bench.sh("git for-each-ref").stdout;
    let args = ["exec", "--wait", "--profile", "relaxed", "--", "sh", "-c", "git push --force"];
    let session = bench.shim(&args).start();
    let summary = bench.answer_next("deny", &[])["damage"]["summary"].to_string();
    assert!(
        summary.contains("2 commits by Mate would go") && summary.contains("are saved first"),
        "{summary}"
    );
    session.finish().expect_refusal();
    assert_eq!(bench.sh("git for-each-ref").stdout, own_refs);
    assert!(!bench.exists("~/ran") && !bench.exists(".git/FETCH_HEAD"));
}

#[test]
fn a_remote_that_cannot_be_read_cannot_be_undone() {
    require!("git");
    let bench = with_remote();
    bench.sh("mv ~/app.git ~/away.git");
    let session = bench.shim(&["exec", "--wait", "--", "git", "push", "--force"]).start();
    let summary = bench.answer_next("deny", &[])["damage"]["summary"].to_string();
    assert!(summary.contains("cannot be undone"), "{summary}");
    session.finish().expect_refusal();
}

#[test]
fn a_push_that_the_remote_refuses_is_no_change() {
    require!("git");
    let bench = with_remote();
    mate_pushes(&bench, "main", "theirs");
    bench.sh("git -C ~/app.git config receive.denyNonFastForwards true");
    session(&bench, "echo new >data/precious; ! git push -f");
    shim(&bench, "undo").expect_status(0);
}

#[test]
fn undoing_a_pushed_commit_says_that_the_remote_keeps_it() {
    require!("git");
    let bench = with_remote();
    session(&bench, "git commit -qm three --allow-empty");
    session(&bench, "git push -q");
    shim(&bench, "changes").expect_stdout("origin/main");
    let done = shim(&bench, "undo").expect_status(0);
    assert!((done.stdout + &done.stderr).contains("origin/main keeps"));
    bench.sh("git log -1 --format=%s").expect_stdout("two");
    assert_eq!(remote_has(&bench, "main"), "three");
}

#[test]
fn an_incomplete_clone_saves_all_that_the_remote_loses() {
    require!("git");
    for (option, rewrite, lost) in [
        ("--depth=1", "git checkout -q --orphan fresh; git commit -qm fresh", "4 commits"),
        ("--depth=2", "git commit -q --amend -m other", "1 commit "),
        ("--filter=blob:none", "git checkout -q --orphan fresh; git commit -qm fresh", "4 commits"),
    ] {
        let bench = with_remote();
        bench.sh("cd ~/mate; echo old >data/precious; git commit -qam old; git push -q");
        mate_pushes(&bench, "main", "theirs");
        bench.sh(&format!(
            "git -C ~/app.git config uploadpack.allowFilter true
             git clone -q {option} file://$HOME/app.git part; cd part; {rewrite}"
        ));
        let before = all_refs(&bench);
        session(&bench, "cd part; git push -qf origin HEAD:main");
        shim(&bench, "changes").expect_stdout(lost);
        bench.sh("git -C ~/app.git gc -q --prune=now");
        shim(&bench, "undo --external").expect_status(0);
        assert_eq!(all_refs(&bench), before, "{option}");
        bench.sh("git -C ~/app.git fsck --no-progress");
    }
}

#[test]
fn deletions_that_overlap_all_go_back() {
    require!("git");
    let bench = with_remote();
    mate_pushes(&bench, "x", "ex");
    mate_pushes(&bench, "y", "why");
    // The second push runs while the first is under way.
    bench.script(".git/hooks/pre-push", "#!/bin/sh\ngit push -q --no-verify origin :y\n");
    let before = all_refs(&bench);
    session(&bench, "git push -q origin :x");
    shim(&bench, "changes").expect_stdout("branch x deleted").expect_stdout("branch y deleted");
    shim(&bench, "undo --external --all").expect_status(0);
    assert_eq!(all_refs(&bench), before);
}

#[test]
fn a_push_that_fails_is_not_listed_as_done() {
    require!("git");
    let bench = with_remote();
    mate_pushes(&bench, "main", "theirs");
    session(&bench, "echo new >data/precious");
    session(&bench, "! git push -f origin mian && ! git push origin :mian");
    // Mate is quicker.
    let overtake =
        "git -C ~/mate commit -qm later --allow-empty; git -C ~/mate push -q origin HEAD:main";
    let hook = format!("#!/bin/sh\ntouch ~/../tmp/pushing; {}; exit 1", until("~/../tmp/done"));
    bench.script(".git/hooks/pre-push", &hook);
    let pushing = bench.shim(&["exec", "--yolo", "--", "git", "push", "-f"]).start();
    bench.await_file("../../tmp/pushing");
    bench.sh(&format!("{overtake}; touch ~/../tmp/done"));
    pushing.finish().expect_status(1);
    shim(&bench, "undo").expect_status(0);
    assert_eq!(bench.read("data/precious"), "a day's work\n");
}

#[test]
fn a_push_whose_outcome_cannot_be_read_says_so_and_stays_saved() {
    require!("git");
    let bench = with_remote();
    mate_pushes(&bench, "main", "theirs");
    let connect = "ln -s ~/app.git ~/../tmp/link";
    bench.sh(connect);
    bench.script("~/app.git/hooks/post-receive", "#!/bin/sh\nrm ~/../tmp/link");
    session(&bench, "git push -qf file://$HOME/../tmp/link main");
    shim(&bench, "changes").expect_stdout("could not be read after");
    bench.sh(&format!("rm ~/app.git/hooks/post-receive; {connect}"));
    shim(&bench, "undo --external --force").expect_status(0);
    assert_eq!(remote_has(&bench, "main"), "theirs");
}

#[test]
fn an_undo_that_is_killed_is_not_taken_for_done() {
    require!("git");
    let bench = with_remote();
    mate_pushes(&bench, "main", "theirs");
    session(&bench, "git push -f");
    bench.script("~/app.git/hooks/pre-receive", "#!/bin/sh\nkill -9 \"$(cat ~/undoing)\"; exit 1");
    bench.sh("! sh -c 'echo $$ >~/undoing; exec hermes-shim undo --external'");
    bench.sh("rm ~/app.git/hooks/pre-receive");
    assert_eq!(remote_has(&bench, "main"), "two");
    shim(&bench, "undo --external").expect_status(0);
    assert_eq!(remote_has(&bench, "main"), "theirs");
}

#[test]
fn a_remote_that_refuses_an_undo_is_quoted() {
    require!("git");
    let bench = with_remote();
    mate_pushes(&bench, "main", "theirs");
    session(&bench, "git push -f");
    bench.script("~/app.git/hooks/pre-receive", "#!/bin/sh\necho 'error: main is frozen'; exit 1");
    let done = shim(&bench, "undo --external").expect_status(10);
    assert!((done.stdout + &done.stderr).contains("main is frozen"));
}

#[test]
fn a_push_that_is_too_large_to_save_says_so_and_can_be_approved() {
    require!("git");
    let bench = with_remote();
    bench.write("~/.hermes/shim.yaml", "undo: {max_copy: 1MB}");
    bench.sh("cd ~/mate; head -c 2000000 /dev/urandom >big; git add big; git commit -qm big; git push -q");
    let session = bench.shim(&["exec", "--wait", "--", "git", "push", "-qf"]).start();
    let summary = bench.answer_next("approve", &[])["damage"]["summary"].to_string();
    assert!(summary.contains("cannot be undone"), "{summary}");
    session.finish().expect_status(0);
    assert_eq!(remote_has(&bench, "main"), "two");
}

#[test]
fn a_push_whose_promised_save_fails_asks_again_without_the_promise() {
    require!("git");
    let bench = with_remote();
    mate_pushes(&bench, "main", "theirs");
    bench.write("agent", format!("git push -qf; touch refused; {}; git push -qf", until("again")));
    let session = bench.shim(&["exec", "--wait", "--timeout", "300", "--", "sh", "agent"]).start();
    bench.requests(1);
    bench.sh("mv ~/app.git ~/away.git");
    bench.answer_next("approve", &[]);
    bench.await_file("refused");
    bench.sh("mv ~/away.git ~/app.git; touch again");
    let summary = bench.answer_next("approve", &[])["damage"]["summary"].to_string();
    assert!(summary.contains("cannot be undone"), "{summary}");
    session.finish().expect_status(0);
    shim(&bench, "undo --external --all").expect_status(0);
    assert_eq!(remote_has(&bench, "main"), "theirs");
}
