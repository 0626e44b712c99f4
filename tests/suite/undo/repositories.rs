//! Taking git's work back when the undo is cut off, or a person has gone on working.

use crate::harness::{Bench, GUARDED, Run, Way, snapshot, which};

const STATE: &str = "git for-each-ref; git stash list; git status -sb; git diff; git diff --cached
    find .git -name '*.lock' -o -name '*hermes*'";
const COMMIT: &str = "echo new > a; git commit -qam theirs";

fn repository() -> Bench {
    let bench = Bench::new();
    bench.sh("git init -qb main; echo old | tee a > b; git add .; git commit -qm one");
    bench
}

impl Bench {
    /// Runs an undo that gets a signal after its `nth` change of a ref. False if it made fewer.
    fn interrupt_undo(&self, signal: &str, nth: usize) -> bool {
        let git = which("git").unwrap();
        let decoy = format!(
            r#"#!/bin/sh
            {} "$@" || exit
            case "$*" in *update-ref* | *symbolic-ref* | *"reflog delete"*) ;; *) exit ;; esac
            echo >> "$HOME/calls"
            [ $(wc -l < "$HOME/calls") != {nth} ] || kill -{signal} $PPID"#,
            git.display()
        );
        self.script("~/decoys/git", &decoy);
        let done = self.sh(r#"PATH="$HOME/decoys:$PATH" hermes-shim undo >&2 || echo cut off"#);
        !done.stdout.is_empty()
    }
}

#[test]
fn an_undo_that_is_killed_between_any_two_changes_of_a_repository_is_finished_by_the_next() {
    require!("git");
    for (prepare, step) in [
        (":", COMMIT),
        (":", "git switch -qc side"),
        ("for i in 1 2; do echo $i > a; git stash -qm $i; done", "git stash drop -q stash@{1}"),
    ] {
        for nth in 1.. {
            let bench = repository();
            bench.sh(prepare);
            let before = bench.sh(STATE).stdout;
            bench.act(Way::Library, &[step]);
            let is_cut_off = bench.interrupt_undo("KILL", nth);
            bench.undo(&[]).expect_status(0);
            assert_eq!(bench.sh(STATE).stdout, before, "{step}, call {nth}");
            if !is_cut_off {
                assert!(nth > 1, "{step}");
                break;
            }
        }
    }
}

#[test]
fn a_polite_signal_waits_until_refs_and_index_agree() {
    require!("git");
    let bench = repository();
    bench.act(Way::Library, &[COMMIT]);
    assert!(bench.interrupt_undo("TERM", 1));
    let state = bench.sh("git log --format=%s; git diff --cached; find .git -name '*.lock'");
    assert_eq!(state.stdout, "one\n");
}

#[test]
fn a_lock_of_gits_is_in_the_preview_and_only_delays_the_undo() {
    require!("git");
    for lock in ["index.lock", "HEAD.lock", "refs/heads/main.lock"] {
        let bench = repository();
        let before = bench.sh(STATE).stdout;
        bench.act(Way::Library, &[COMMIT]);
        bench.write(&format!(".git/{lock}"), "");
        bench.undo(&["--dry-run"]).expect_status(10).expect_stdout(lock);
        bench.undo(&["--force"]).expect_status(10).expect_stdout(lock);
        bench.sh(&format!("rm .git/{lock}"));
        bench.undo(&[]).expect_status(0);
        assert_eq!(bench.sh(STATE).stdout, before);
    }
}

#[test]
fn a_lock_that_the_steps_deleted_does_not_come_back() {
    require!("git");
    let bench = repository();
    bench.write(".git/hooks/yarn.lock", "mine");
    let before = bench.sh(STATE).stdout;
    bench.write(".git/index.lock", "");
    let unlock = format!("rm .git/index.lock .git/hooks/yarn.lock; {COMMIT}");
    bench.act(Way::Library, &[&unlock, "git rm -q missing"]);
    bench.undo(&["--all"]).expect_status(0);
    assert_eq!(bench.sh(STATE).stdout, before);
}

#[test]
fn what_a_person_has_staged_since_stays_staged() {
    require!("git");
    for step in [
        COMMIT,
        "echo new | tee a > c; git add a c",
        "git rm -q a",
        "echo new > c; git add c; git commit -qm c",
    ] {
        let bench = repository();
        bench.act(Way::Library, &[step]);
        bench.sh("echo staged > b; git add b; echo later > b");
        let after = bench.sh(STATE).stdout;
        bench.undo(&[]).expect_status(0);
        assert_eq!(bench.sh("git status -s; git show :b").stdout, "MM b\nstaged\n", "{step}");
        bench.shim(&["redo"]).run().expect_status(0);
        assert_eq!(bench.sh(STATE).stdout, after, "{step}");
    }
}

#[test]
fn force_replaces_only_the_entries_that_clash_and_redo_stages_them_again() {
    require!("git");
    let bench = repository();
    bench.act(Way::Library, &[COMMIT]);
    bench.sh("echo staged | tee a > b; git add a b; echo later > a");
    bench.undo(&["--dry-run"]).expect_status(10).expect_stdout("has staged a since");
    bench.undo(&["--force"]).expect_status(0).expect_stderr("stages it again");
    assert_eq!(bench.sh("git status -s").stdout, "M  b\n");
    bench.sh("git reflog expire --expire=now --all; git gc -q --prune=now; hermes-shim redo");
    assert_eq!(bench.sh("git show :a; cat a").stdout, "staged\nlater\n");
}

#[test]
fn a_merge_that_a_person_has_begun_keeps_its_branch() {
    require!("git");
    let bench = repository();
    bench.sh("git switch -qc side; echo side > b; git commit -qam side; git switch -q main");
    bench.act(Way::Library, &[COMMIT]);
    bench.sh("git merge -q --no-commit side");
    bench.undo(&[]).expect_status(10).expect_stdout("begun a merge");
}

#[test]
fn a_persons_later_stash_stays() {
    require!("git");
    let bench = repository();
    bench.act(Way::Library, &["echo new > a; git stash -qm theirs"]);
    bench.sh("echo mine > b; git stash -qm mine");
    bench.undo(&[]).expect_status(0);
    assert_eq!(bench.sh("git stash list --format=%gs").stdout, "On main: mine\n");
}

#[test]
fn force_leaves_the_index_of_another_branch_alone() {
    require!("git");
    let bench = repository();
    bench.act(Way::Library, &[COMMIT]);
    bench.sh("git switch -qc side HEAD~; echo side > s; git add s; git commit -qm side");
    bench.undo(&[]).expect_status(10).expect_stdout("switch back to main");
    bench.undo(&["--force"]).expect_status(0);
    assert_eq!(bench.sh("git status -s; git log --format=%s main").stdout, "one\n");
}

#[test]
fn a_change_that_git_has_put_aside_does_not_count_as_undone() {
    require!("git");
    for (away, cause, back) in [
        ("git stash -q", "in the stash", "git stash pop -q"),
        ("git commit -qam mine; git switch -qc side HEAD~", "on branch main", "git switch -q main"),
    ] {
        let bench = repository();
        bench.act(Way::Library, &["echo new > a"]);
        bench.sh(away);
        bench.undo(&[]).expect_status(10).expect_stdout(cause);
        bench.sh(back);
        bench.undo(&[]).expect_status(0);
        assert_eq!(bench.read("a"), "old\n");
    }
}

#[test]
fn a_branch_does_not_move_under_a_work_tree_that_has_checked_it_out_since() {
    require!("git");
    let bench = repository();
    bench.sh("git branch side; git commit -qm two --allow-empty");
    bench.act(Way::Library, &["git branch -f side main"]);
    // A file's time lags the clock by up to a tick.
    bench.sh("sleep .1; git worktree add -q ../other side");
    bench.undo(&[]).expect_status(10).expect_stdout("another work tree");
}

#[test]
fn a_commit_that_force_drops_in_passing_is_shown_as_undone() {
    require!("git");
    let bench = repository();
    let before = bench.sh(STATE).stdout;
    bench.act(Way::Library, &[COMMIT, "echo new > b; git commit -qam later"]);
    bench.undo(&["--step", "1", "--force"]).expect_status(0).expect_stdout("goes: later");
    bench.shim(&["changes"]).run().expect_stdout("partly undone");
    bench.undo(&[]).expect_status(0);
    assert_eq!(bench.sh(STATE).stdout, before);
}

#[test]
fn a_branch_does_not_come_back_without_its_history() {
    require!("git");
    let bench = repository();
    bench.sh("git switch -qc base; git commit -qm base --allow-empty
        git switch -qc top; git commit -qm top --allow-empty; git switch -q main");
    bench.act(Way::Library, &["git branch -D top"]);
    bench.sh("git branch -D base; git reflog expire --expire=now --all; git gc -q --prune=now");
    bench.undo(&[]).expect_status(10).expect_stdout("a part of its history");
    bench.sh("git log --all; git gc -q");
}

#[test]
fn a_remote_that_comes_back_without_its_branches_is_named() {
    require!("git");
    let bench = repository();
    bench.sh("git clone -q --bare . ../up.git; git remote add up ../up.git; git fetch -q up");
    bench.act(Way::Library, &["git remote remove up"]);
    bench.undo(&[]).expect_status(0).expect_stderr("`git fetch up`");
}

#[test]
fn an_index_or_a_head_that_is_also_changed_as_a_file_goes_back_and_forward() {
    require!("git");
    let repoint = format!("echo 'ref: refs/heads/x' > .git/HEAD; {COMMIT}");
    for step in ["rm .git/index; git reset -q", &repoint] {
        let bench = repository();
        bench.sh("echo staged > b; git add b; echo later > b");
        let before = bench.sh(STATE).stdout;
        bench.act(Way::Library, &[step]);
        let after = bench.sh(STATE).stdout;
        bench.undo(&[]).expect_status(0);
        assert_eq!(bench.sh(STATE).stdout, before, "{step}");
        bench.shim(&["redo"]).run().expect_status(0);
        assert_eq!(bench.sh(STATE).stdout, after, "{step}");
    }
}

#[test]
fn a_tracked_file_that_is_saved_anew_does_not_keep_its_folder_from_moving_back() {
    require!("git");
    let bench = repository();
    bench.sh("mkdir src; cp a b src; git add .; git commit -qm two");
    let step = "git mv src lib; git commit -qm moved; sleep .1; sed -i s/absent/new/ lib/a";
    bench.act(Way::Library, &[step]);
    bench.sh("sed -i s/old/mine/ lib/b");
    bench.undo(&["--all"]).expect_status(0);
    assert_eq!(bench.sh("git status -s").stdout, " M src/b\n");
}

#[test]
fn the_listing_says_that_a_history_was_deleted_although_a_new_one_has_its_place() {
    require!("git");
    let bench = repository();
    bench.act(Way::Library, &["rm -rf .git; git init -q; git add .; git commit -qm fresh"]);
    bench.shim(&["changes"]).run().expect_stdout("its history was deleted");
}

#[test]
fn a_repository_that_the_steps_made_leaves_nothing_whether_they_deleted_or_moved_it() {
    require!("git");
    let cases: [&[&str]; 5] = [
        &["git clone -q . copy; echo new > a; rm -rf copy"],
        &["git clone -q . copy", "echo new > a; rm -rf copy"],
        &["git worktree add -q -b side tree", "git worktree remove tree"],
        &["git init -q made; mv a made/.git/a", "rm -rf made"],
        &["git clone -q . one", "mv one two", "cd two; echo new > a; git commit -qam two"],
    ];
    for steps in cases {
        let bench = repository();
        let before = (snapshot(&bench.project), bench.sh(STATE).stdout);
        bench.act(Way::Library, steps);
        bench.undo(&["--all"]).expect_status(0);
        assert_eq!((snapshot(&bench.project), bench.sh(STATE).stdout), before, "{steps:?}");
    }
}

#[test]
fn the_modes_of_a_repositorys_files_go_back_and_forward_with_a_commit() {
    require!("git");
    for steps in [[COMMIT, "chmod -R go-rwx ."], ["chmod -R go-rwx .", COMMIT]] {
        let bench = repository();
        let before = (snapshot(&bench.project), bench.sh(STATE).stdout);
        bench.act(Way::Library, &steps);
        let after = bench.sh(STATE).stdout;
        bench.undo(&["--all"]).expect_status(0);
        assert_eq!((snapshot(&bench.project), bench.sh(STATE).stdout), before, "{steps:?}");
        bench.shim(&["redo"]).run().expect_status(0);
        assert_eq!(bench.sh(STATE).stdout, after, "{steps:?}");
    }
}

#[test]
fn an_agents_own_undo_keeps_what_the_user_has_staged() {
    require!("git");
    for way in GUARDED {
        let bench = repository();
        bench.act(way, &[COMMIT]);
        // A preloaded session looks at the repository only after its program has ended.
        bench.steps();
        bench.sh("echo mine > b; git add b");
        bench.act(way, &["hermes-shim undo --since 1h"]);
        assert_eq!(bench.sh("git status -s; git log --format=%s").stdout, "M  b\none\n");
    }
}
