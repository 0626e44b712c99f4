//! An answer covers what the person was shown, and no other database, repository or file.

use super::{mate_pushes, remote_has, with_remote};
use crate::harness::{Bench, Run, until};

/// The first command is answered with `flag`, which must cover the second and none of the others.
#[track_caller]
fn assert_reach(bench: &Bench, flag: &str, commands: &[&str]) {
    let lines: Vec<String> =
        commands.iter().map(|it| format!("({it})\necho $? >>~/ends")).collect();
    bench.write("~/ends", "");
    let agent = bench.write("~/agent", lines.join("\n"));
    let session =
        bench.shim(&["exec", "--wait", "--timeout", "300", "--", "sh"]).arg(agent).start();
    bench.answer_next("approve", &[flag]);
    for ended in 2..commands.len() {
        let has_ended = || bench.read("~/ends").lines().count() >= ended;
        crate::harness::wait_for(commands[ended - 1], || has_ended().then_some(()));
        bench.answer_next("deny", &[]);
    }
    session.finish().expect_status(0);
    assert_eq!(bench.read("~/ends"), format!("0\n0\n{}", "126\n".repeat(commands.len() - 2)));
}

#[test]
fn an_answer_for_one_database_covers_no_other() {
    for flag in ["--session", "--always"] {
        let bench = Bench::new();
        bench.script("psql", "#!/bin/sh\n");
        assert_reach(
            &bench,
            flag,
            &[
                "./psql postgres://app:s3cret@db/dev -c 'drop table orders'",
                "./psql -q postgres://app:s3cret@db/dev -c 'DROP TABLE orders'",
                "./psql postgres://app:s3cret@db/prod -c 'drop table orders'",
                "PGHOST=prod ./psql -c 'drop table orders'",
                "./psql -c 'drop table orders'",
            ],
        );
        assert!(!bench.shim(&["allowlist", "list"]).run().stdout.contains("s3cret"));
    }
}

#[test]
fn an_answer_for_a_framework_s_reset_covers_no_other_database() {
    let bench = Bench::new();
    bench.script("prisma", "#!/bin/sh\n");
    let reset = "./prisma migrate reset";
    let in_production = format!("DATABASE_URL=postgres://prod/shop {reset}");
    assert_reach(
        &bench,
        "--session",
        &[reset, reset, &in_production, "cd data; ../prisma migrate reset"],
    );
}

#[test]
fn an_answer_for_one_branch_covers_no_other_branch_or_remote() {
    require!("git");
    for flag in ["--session", "--always"] {
        let bench = with_remote();
        mate_pushes(&bench, "release", "theirs");
        bench.sh("git branch release; git clone -q --bare ~/app.git ~/other.git; git clone -q ~/other.git other");
        assert_reach(
            &bench,
            flag,
            &[
                "git push -qf",
                "git push -qf origin HEAD",
                "git push -q --mirror",
                "git -C other push -qf origin main",
                "git checkout -q release; git push -qf origin HEAD",
            ],
        );
        assert_eq!(remote_has(&bench, "release"), "theirs");
    }
}

#[test]
fn a_late_approval_of_a_glob_covers_only_what_it_matched() {
    let bench = Bench::new();
    let delete = "sh -c 'rm -r d*'";
    let tries = format!(
        "{delete}; touch 1; {}; {delete}; touch 2; {}; {delete}",
        until("go"),
        until("again")
    );
    bench.write("agent", tries);
    let session = bench.shim(&["exec", "--", "sh", "agent"]).start();
    bench.await_file("1");
    let expired = bench.shim(&["pending", "--expired", "--json"]).run().json();
    bench.shim(&["approve", expired[0]["approval_id"].as_str().unwrap()]).run().expect_status(0);
    bench.write("drafts/chapter", "unseen");
    bench.write("go", "");
    bench.await_file("2");
    assert!(bench.exists("data/precious") && bench.exists("drafts/chapter"));

    bench.sh("mv drafts kept");
    bench.write("again", "");
    session.finish().expect_status(0);
    assert!(!bench.exists("data"));
}
