//! The pushes that ask although they do not say `--force`.

use super::{mate_pushes, remote_has, with_remote};
use crate::harness::{Bench, Done, Run, Way};

fn run(bench: &Bench, text: &str) -> Done {
    bench.guarded(Way::Backstop, &["sh", "-c", text]).run()
}

#[test]
fn a_lease_may_drop_what_the_branch_has_had() {
    require!("git");
    let bench = with_remote();
    mate_pushes(&bench, "main", "theirs");
    let text = "git pull -q && git commit -q --amend -m better && git push -q --force-with-lease";
    run(&bench, text).expect_silence();
    assert_eq!(remote_has(&bench, "main"), "better");
}

#[test]
fn a_lease_asks_for_commits_that_were_only_fetched() {
    require!("git");
    let bench = with_remote();
    mate_pushes(&bench, "main", "theirs");
    for push in [
        "--force-with-lease",
        "--force-with-lease origin HEAD",
        "origin HEAD:refs/heads/main --force-with-lease=main",
        "--force-with-lease=main:origin/main origin main",
        "--all --force-with-lease",
    ] {
        let text =
            format!("git fetch -q; git commit -q --amend --allow-empty -m mine; git push {push}");
        run(&bench, &text).expect_refusal().expect_stderr("git.push-lease");
        assert_eq!(remote_has(&bench, "main"), "theirs", "{push}");
    }
}

#[test]
fn a_push_that_the_settings_force_asks() {
    require!("git");
    for setting in ["mirror true", "push '+refs/heads/*:refs/heads/*'"] {
        let bench = with_remote();
        mate_pushes(&bench, "main", "theirs");
        bench.sh(&format!("git config remote.origin.{setting}"));
        run(&bench, "git push").expect_refusal().expect_stderr("git.push-configured");
        assert_eq!(remote_has(&bench, "main"), "theirs");
    }
}
