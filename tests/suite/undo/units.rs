//! What belongs together goes back together: repositories, databases and other programs' stores.

use crate::harness::{Bench, GUARDED, Run, Way, snapshot};

const STATE: &str =
    "git for-each-ref; git stash list; git status -sb; git diff --cached; git fsck --no-dangling";

fn repository() -> Bench {
    let bench = Bench::new();
    bench.sh("git init -qb main; echo 1 > a; git add .; git commit -qm one
        git checkout -qb side; echo 2 > a; git commit -qam two; git checkout -q main");
    bench
}

#[test]
fn what_git_does_goes_back_and_forward_although_it_has_collected_its_garbage() {
    require!("git");
    let collect = "git reflog expire --expire=now HEAD $(git for-each-ref --format='%(refname)' refs/heads); git gc -q --prune=now";
    for (prepare, step) in [
        (":", "echo 3 > a; git commit -qam three; git tag -am t t; git branch made"),
        (":", &format!("git branch -D side; {collect}")),
        ("echo staged > a; git add a", "git reset -q --hard"),
        ("echo wip > a; git stash -q; echo more > a; git stash -q", "git stash drop -q stash@{1}"),
        (":", "git checkout -q --detach side"),
        ("echo 3 > a; git commit -qam three", "git merge side"),
        (":", "git worktree add -q ../other side"),
        (":", "git branch -m main main/x"),
        (
            "git worktree add -q --detach ../w; cd ../w; git commit -qm w --allow-empty; echo w > a; git add a",
            "git worktree remove --force ../w",
        ),
        (":", "rm -rf .git; git init -q"),
    ] {
        let bench = repository();
        bench.sh(prepare);
        let state =
            || (bench.sh(STATE).stdout, snapshot(&bench.project.join("data")), bench.read("a"));
        let before = state();
        bench.act(Way::Library, &[step]);
        let after = state();
        for _ in 0..2 {
            if !step.contains("git init") {
                bench.sh(collect);
            }
            bench.undo(&[]).expect_status(0);
            assert_eq!(state(), before, "{step}");
            bench.shim(&["redo"]).run().expect_status(0);
            assert_eq!(state(), after, "{step}");
        }
    }
}

#[test]
fn a_commit_that_only_a_reflog_or_a_remotes_branch_names_outlasts_the_collection() {
    require!("git");
    let expire = "git reflog expire --expire=now --all";
    for (prepare, step) in [
        ("git branch -D side", expire),
        (
            &format!("git update-ref refs/remotes/o/s side; git branch -D side; {expire}"),
            "git branch -rD o/s",
        ),
    ] {
        let bench = repository();
        let commit = bench.sh("git rev-parse side").stdout;
        bench.sh(prepare);
        bench.act(Way::Library, &[&format!("{step}; git gc -q --prune=now")]);
        bench.undo(&[]).expect_status(0);
        assert_eq!(bench.sh(&format!("git show {}:a", commit.trim())).stdout, "2\n");
    }
}

#[test]
fn a_branch_comes_back_although_its_last_name_was_deleted_as_a_file() {
    require!("git");
    let bench = repository();
    let before = bench.sh(STATE).stdout;
    let step = "git tag t side; git branch -D side; rm .git/refs/tags/t
        git reflog expire --expire=now --all; git gc -q --prune=now";
    bench.act(Way::Library, &[step]);
    bench.undo(&[]).expect_status(0);
    assert_eq!(bench.sh(STATE).stdout, before);
}

#[test]
fn a_file_that_goes_back_a_part_of_the_way_is_reported_as_done_and_as_left() {
    let bench = Bench::new();
    bench.act(Way::Library, &["echo 1 > a"]);
    bench.write("a", "mine\n");
    bench.act(Way::Library, &["echo 2 > a"]);
    let done = bench.undo(&["--since", "1h"]);
    done.expect_status(10).expect_stdout("restored a").expect_stdout("a part of the way");
    assert_eq!(bench.read("a"), "mine\n");
}

#[test]
fn a_branch_stays_once_somebody_has_checked_it_out_in_another_work_tree() {
    require!("git");
    let bench = repository();
    bench.act(Way::Library, &["git branch made"]);
    bench.sh("git worktree add -q ../other made");
    bench.undo(&[]).expect_status(10);
    assert_eq!(bench.sh("git -C ../other log --format=%s").stdout, "one\n");
}

#[test]
fn an_undo_that_was_refused_on_another_branch_is_whole_on_the_right_one() {
    require!("git");
    let bench = repository();
    bench.sh("git branch other");
    bench.act(Way::Library, &["echo 3 > a; git commit -qam three"]);
    bench.sh("git switch -q other");
    bench.undo(&[]).expect_status(10);
    bench.sh("git switch -q main");
    bench.undo(&[]).expect_status(0);
    assert_eq!(bench.sh("cat a; git status -s; git log --format=%s").stdout, "1\none\n");
}

#[test]
fn a_repository_is_known_by_its_content_and_stays_whole_under_a_later_commit() {
    require!("git");
    let mut bench = repository();
    bench.sh("mkdir ~/w; git clone -q --bare . ~/w/.bare; cd ~/w; echo 'gitdir: ./.bare' > .git; git worktree add -q main main");
    bench.project = bench.path("~/w/main");
    bench.act(
        Way::Library,
        &["mkdir objects; echo x > objects/new; git add .; git commit -qm theirs"],
    );
    bench.sh("git commit -qm mine --allow-empty");
    bench.undo(&[]).expect_status(10).expect_stdout(".bare").expect_stderr("stays");
    assert_eq!(
        bench.sh("git fsck --no-dangling; git log --format=%s").stdout,
        "mine\ntheirs\none\n"
    );
    assert!(!bench.exists("objects"));
}

#[test]
fn a_nested_repository_that_git_cleans_away_comes_back() {
    require!("git");
    for way in GUARDED {
        let bench = repository();
        bench.sh("git clone -q . nested; git -C nested commit -qm only-here --allow-empty");
        bench.act(way, &["git clean -ffdq"]);
        bench.undo(&[]).expect_status(0);
        bench.sh("cd nested; git fsck; git log --format=%s").expect_stdout("only-here");
    }
}

#[test]
fn a_nested_repository_that_is_in_the_way_of_a_checkout_comes_back() {
    require!("git");
    for step in ["git checkout -qf file", "git reset -q --hard file", "git merge -q file"] {
        let bench = repository();
        bench.sh("git checkout -qb file; echo file > nested; git add nested; git commit -qm file
            git checkout -q main; echo nested > .git/info/exclude
            git clone -q . nested; git -C nested commit -qm only-here --allow-empty");
        bench.act(Way::Library, &[step]);
        assert_eq!(bench.read("nested"), "file\n");
        bench.undo(&[]).expect_status(0);
        bench.sh("cd nested; git fsck; git log --format=%s").expect_stdout("only-here");
    }
}

#[test]
fn small_changes_of_a_large_database_share_their_chunks() {
    require!("sqlite3");
    let bench = Bench::new();
    bench.sh("sqlite3 big.db 'create table t (x); insert into t select randomblob(1000) from generate_series(1, 4000)'");
    let before = snapshot(&bench.project);
    let updates =
        [1, 2, 3, 4].map(|row| format!("sqlite3 big.db 'update t set x = 0 where rowid = {row}'"));
    bench.act(Way::Library, &updates);
    let held = bench.shim(&["sessions", "--json"]).run().json()[0]["bytes"].as_u64().unwrap();
    assert!((4_000_000..6_000_000).contains(&held), "{held}");
    bench.undo(&["--all"]).expect_status(0);
    assert_eq!(snapshot(&bench.project), before);
}

#[test]
fn the_rows_in_a_log_that_is_moved_aside_come_back() {
    require!("sqlite3");
    let bench = Bench::new();
    bench.sh("sqlite3 d.db 'pragma journal_mode = wal; create table t (x)'
        sqlite3 d.db '.dbconfig no_ckpt_on_close on' 'insert into t values (1)'; test -s d.db-wal");
    bench.act(Way::Library, &["mv d.db-wal wal.bak", "rm wal.bak"]);
    bench.undo(&["--all"]).expect_status(0);
    assert_eq!(bench.sh("sqlite3 d.db 'select count(*) from t'").stdout, "1\n");
    assert!(!bench.exists("wal.bak"));
}

#[test]
fn the_rows_in_a_log_that_another_replaces_come_back() {
    require!("sqlite3");
    for step in [
        "mv old/d.db-wal old/d.db-shm old/d.db .",
        "mv old/d.db old/d.db-wal old/d.db-shm .",
        "for name in d.db d.db-shm d.db-wal; do cp old/$name .draft; mv .draft $name; done",
    ] {
        let bench = Bench::new();
        bench.sh("mkdir old; for db in d.db old/d.db; do sqlite3 $db 'pragma journal_mode = wal'
            sqlite3 $db '.dbconfig no_ckpt_on_close on' \"create table t as select '$db'\"; done");
        bench.act(Way::Library, &[step]);
        bench.undo(&[]).expect_status(0);
        let rows = bench.sh("for db in d.db old/d.db; do sqlite3 $db 'select * from t'; done");
        assert_eq!(rows.stdout, "d.db\nold/d.db\n", "{step}");
    }
}

#[test]
fn a_backup_that_is_moved_beside_another_databases_log_comes_back_whole() {
    require!("sqlite3");
    for steps in [
        &["mv backup.db d.db"][..],
        &["mkdir old; mv d.db* old/"],
        &["mv d.db e.db"],
        &[
            "mv d.db-wal $TMPDIR/backup.db-wal",
            "mv $TMPDIR/backup.db-wal .",
            "sqlite3 backup.db .tables",
        ],
        &["mv d.db e.db; mv d.db-wal e.db-wal"],
        &["rm d.db", "mv backup.db d.db"],
        &["mv d.db broken.db; mv backup.db d.db"],
        &["mv backup.db d.db", "sqlite3 d.db 'select * from t'"],
        &["rm d.db; sqlite3 d.db 'create table u (x)'"],
    ] {
        let bench = Bench::new();
        bench.sh("sqlite3 d.db 'pragma journal_mode = wal'
            sqlite3 d.db '.dbconfig no_ckpt_on_close on' 'create table t as select 1'
            sqlite3 backup.db 'create table t as select 2'");
        bench.act(Way::Library, steps);
        bench.undo(&["--all"]).expect_status(0);
        let rows = bench.sh("for db in d.db backup.db; do sqlite3 $db 'select * from t'; done");
        assert_eq!(rows.stdout, "1\n2\n", "{steps:?}");
        assert_eq!(bench.sh("ls").stdout, "backup.db\nd.db\ndata\n", "{steps:?}");
    }
}

#[test]
fn what_git_keeps_for_itself_stands_in_no_undos_way() {
    require!("git");
    for (prepare, steps) in [
        ("echo 3 > a", &["git -c a.b=rm commit -qam clean"][..]),
        ("rm -r .git/info; git merge -q side", &["git reset -q --soft HEAD~", "git gc -q"]),
    ] {
        let bench = repository();
        bench.sh(prepare);
        let before = bench.sh(STATE).stdout;
        bench.act(Way::Library, steps);
        bench.undo(&["--all"]).expect_status(0);
        assert_eq!(bench.sh(STATE).stdout, before, "{steps:?}");
        assert_eq!(bench.sh("find .git -name '*.lock'").stdout, "");
    }
}

#[test]
fn a_tracked_file_with_a_markers_name_makes_no_store() {
    require!("git");
    let bench = repository();
    bench.sh("echo 16 > data/PG_VERSION; git add data");
    bench.act(Way::Library, &["rm data/precious"]);
    bench.write("data/mine", "mine");
    bench.undo(&[]).expect_status(0);
    assert!(bench.exists("data/precious"));
}

#[test]
fn a_servers_folder_stays_a_store_although_git_tracks_its_marker() {
    require!("git");
    let bench = repository();
    bench.sh("echo 16 > data/PG_VERSION; mkdir data/global; git add data");
    bench.act(Way::Library, &["rm data/precious"]);
    write_after_the_step(&bench, "data/global/pg_control");
    bench.undo(&[]).expect_status(10).expect_stdout("only whole");
}

#[test]
fn a_split_index_comes_back_with_its_shared_part() {
    require!("git");
    let bench = repository();
    bench.sh("git config core.splitIndex true; git config splitIndex.sharedIndexExpire now
        git update-index --split-index; echo staged > a; git add a");
    let before = bench.sh(STATE).stdout;
    bench.act(Way::Library, &["git reset -q --hard; touch c d e; git add ."]);
    bench.undo(&[]).expect_status(0);
    assert_eq!(bench.sh(STATE).stdout, before);
}

#[test]
fn a_repository_whose_refs_were_migrated_goes_back_whole() {
    require!("git");
    let bench = repository();
    bench.sh("rm -r .git/logs");
    let before = bench.sh(STATE).stdout;
    // Git before 2.46 has no such command, and then changes nothing.
    bench.act(Way::Library, &["git refs migrate --ref-format=reftable; touch made"]);
    bench.undo(&[]).expect_status(0);
    assert_eq!(bench.sh(STATE).stdout, before);
}

#[test]
fn a_step_that_also_collects_garbage_is_listed_by_its_refs_alone() {
    require!("git");
    let bench = repository();
    let step = "git branch -D side; git reflog expire --expire=now --all; git gc -q --prune=now";
    bench.act(Way::Library, &[step]);
    let listing = bench.shim(&["changes"]).run().expect_stdout("branch side deleted").stdout;
    assert!(!listing.contains("HEAD"), "{listing}");
}

#[test]
fn a_git_command_that_fails_and_drops_its_lock_makes_no_step() {
    require!("git");
    let bench = repository();
    bench.act(Way::Library, &["rm a", "git rm -f missing"]);
    assert_eq!(bench.changes(), [["deleted a"]]);
}

#[test]
fn what_git_lfs_prunes_comes_back_and_what_it_adds_stays() {
    require!("git");
    let bench = repository();
    bench.sh(
        "mkdir -p .git/lfs/objects/ab; echo film > .git/lfs/objects/ab/old; cp /bin/rm ../git-lfs
        mkdir ../new; cp /bin/cp ../new/git-lfs",
    );
    let objects = ".git/lfs/objects/ab";
    bench
        .act(Way::Library, &[&format!("../git-lfs {objects}/old; ../new/git-lfs a {objects}/new")]);
    bench.undo(&[]).expect_status(0);
    assert_eq!(bench.sh(&format!("cat {objects}/*")).stdout, "1\nfilm\n");
}

#[test]
fn a_persons_rows_in_a_database_that_the_agent_only_holds_are_theirs() {
    require!("sqlite3", "python3");
    let bench = Bench::new();
    bench.sh("sqlite3 dev.db 'create table t (x)'");
    let holds = "import os, sqlite3, time
db = sqlite3.connect('dev.db'); db.execute('select * from t').fetchall(); print(flush=True)
while os.path.exists('data'): time.sleep(.01)";
    let running = bench.guarded(Way::Library, &["python3", "-c", holds]).start();
    crate::harness::wait_for("the database to be open", || {
        (!running.stdout().is_empty()).then_some(())
    });
    bench.sh("sqlite3 dev.db 'insert into t values (1)'");
    // The kernel joins two closes that are still unread, so the agent's must come after a look.
    bench.shim(&["changes"]).run();
    bench.sh("rm -r data");
    running.finish().expect_status(0);
    bench.undo(&["--all"]);
    assert_eq!(bench.sh("sqlite3 dev.db 'select count(*) from t'").stdout, "1\n");
}

/// Files' times come from a coarse clock, so this writes until that has moved on.
fn write_after_the_step(bench: &Bench, name: &str) {
    let now = std::time::SystemTime::now();
    crate::harness::wait_for("the files' clock", || {
        let written = bench.write(name, "mine").metadata().unwrap().modified().unwrap();
        (written > now).then_some(())
    });
}

#[test]
fn a_repository_stays_while_the_store_that_needs_its_refs_does() {
    require!("git");
    let bench = repository();
    bench.write(".jj/repo/operation1", "one");
    bench
        .act(Way::Library, &["git update-ref refs/jj/keep/a side; echo two > .jj/repo/operation2"]);
    write_after_the_step(&bench, ".jj/repo/operation3");
    bench.undo(&[]).expect_status(10).expect_stdout("only together with .jj");
    bench.sh("git rev-parse refs/jj/keep/a; rm .jj/repo/operation3");
    bench.undo(&[]).expect_status(0);
    assert_eq!(bench.sh("git for-each-ref refs/jj").stdout, "");
}

#[test]
fn another_programs_store_goes_back_whole_or_not_at_all() {
    let bench = Bench::new();
    bench.write(".jj/repo/heads/1", "one");
    let before = snapshot(&bench.project);
    let step = "cd .jj/repo; echo two > heads/2; touch -d '+1 minute' operation2; rm heads/1";
    bench.act(Way::Library, &[step]);
    let after = snapshot(&bench.project);
    write_after_the_step(&bench, ".jj/repo/operation3");
    bench
        .undo(&["--force"])
        .expect_status(10)
        .expect_stdout("left alone .jj: ")
        .expect_stdout("operation3");
    bench.sh("rm .jj/repo/operation3");
    assert_eq!(snapshot(&bench.project), after);
    bench.undo(&[".jj/repo/heads/1"]).expect_status(0);
    assert_eq!(snapshot(&bench.project), before);
}

#[test]
fn a_database_servers_own_writes_are_not_saved_as_files() {
    let bench = Bench::new();
    bench.write("pg/PG_VERSION", "15");
    let server = bench.script("~/postgres", "#!/bin/sh\necho rows > pg/table; echo > elsewhere\n");
    bench.act(Way::Library, &[server.to_str().unwrap()]);
    assert_eq!(bench.changes(), [["created elsewhere"]]);
}
