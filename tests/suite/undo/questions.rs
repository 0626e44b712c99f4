//! What passes without a question because undo takes it back.

use crate::harness::{Bench, Done, Run};

fn repository() -> Bench {
    let bench = Bench::new();
    bench.sh("git init -qb main; echo old > a; echo old > b; git add .; git commit -qm one");
    bench
}

/// Runs each text as a tool command, until one fails.
fn play(bench: &Bench, profile: &str, commands: &[&str]) -> Done {
    // The judge must meet them one by one, as it does an agent's.
    bench.write("../job", commands.join("\n") + "\n");
    let agent = "while read -r command; do sh -c \"$command\" </dev/null || exit; done";
    let mut session = bench.shim(&["exec", "--profile", profile, "--", "sh", "-c"]);
    session.arg(format!("tr -d '\\r' < ../job | {{ {agent}; }}")).run()
}

#[test]
fn a_session_may_throw_away_its_own_work() {
    require!("git");
    let commit = "git switch -qc try; echo try > a; git commit -qam try; git switch -q main";
    for commands in [
        &["echo try > a", "git restore a"][..],
        &["sed -i s/old/try/ a; git add a", "git reset -q --hard"],
        &["echo try > new", "git clean -qf"],
        &["echo try > a", "git stash -q", "git stash drop -q"],
        &["echo try > a", "git commit -qam try", "git reset -q --hard HEAD~1"],
        &[commit, "git branch -qD try"],
    ] {
        let done = play(&repository(), "balanced", commands);
        assert!(done.status == 0 && done.stderr.is_empty(), "{commands:?} {done:#?}");
    }
}

#[test]
fn the_users_work_asks_whatever_the_session_has_done_with_it() {
    require!("git");
    for commands in [
        &["echo more >> a", "git restore a"][..],
        &["echo try > b", "git reset -q --hard"],
        &["echo try > new", "git clean -qf"],
        &["git stash -q", "git stash drop -q"],
        &["git commit -qam try", "git reset -q --hard HEAD~1"],
        &["git switch -qc try; git commit -qam try; git switch -q main", "git branch -qD try"],
    ] {
        let bench = repository();
        bench.sh("echo mine > a; echo mine > notes");
        let done = play(&bench, "balanced", commands);
        assert!(done.status == 126, "{commands:?} {done:#?}");
    }
}

#[test]
fn relaxed_passes_branches_stashes_and_tables_and_says_so_once() {
    require!("git");
    require!("sqlite3");
    let bench = repository();
    bench.sh("git switch -qc side; git commit -qm side --allow-empty; git switch -q main
              echo wip > a; git stash -q; sqlite3 dev.db 'create table t(x)'; cp dev.db ~/far.db");
    let commands =
        ["git branch -D side", "git stash drop", "sqlite3 dev.db 'drop table t'", "rm dev.db"];
    let done = play(&bench, "relaxed", &commands).expect_status(0);
    assert_eq!(done.stderr.matches("`hermes-shim undo`").count(), 4, "{done:#?}");
    bench.undo(&["--all"]).expect_status(0);
    bench.sh("git rev-parse -q --verify side && git rev-parse -q --verify stash && sqlite3 dev.db 'select * from t'");
    let both = "sqlite3 dev.db 'drop table t'; sqlite3 ~/far.db 'drop table t'";
    play(&bench, "relaxed", &[both]).expect_status(126);
}
