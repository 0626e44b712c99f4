//! The pushes that ask although they do not say `--force`.

use super::{mate_pushes, remote_has, session, shim, with_remote};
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

#[test]
fn a_lease_asks_however_it_finds_the_branch() {
    require!("git");
    let bench = with_remote();
    mate_pushes(&bench, "main", "theirs");
    bench.sh("git commit -qm mine --allow-empty; git branch topic; cp .git/config ~/config");
    let lease = "push --force-with-lease";
    let unfetched = format!("git {lease}=main:$(git ls-remote origin main | cut -f1) origin main");
    run(&bench, &unfetched).expect_refusal().expect_stderr("git.push-lease");
    bench.sh("git fetch -q; git checkout -q topic");
    for text in [
        format!("git --git-dir=.git {lease} origin main"),
        format!("top=$PWD; cd /; GIT_DIR=$top/.git git {lease} origin main"),
        format!("git {lease} origin :"),
        format!("git {lease} origin heads/main"),
        format!("git {lease}=heads/main origin HEAD:heads/main"),
        format!("git -c push.default=matching {lease} origin"),
        format!("git config remote.origin.push refs/heads/topic:refs/heads/main; git {lease}"),
        format!("git branch -qu origin/main; git -c push.default=upstream {lease} origin topic"),
        format!("git config alias.up '{lease}'; git up origin main"),
        format!(
            "git config remote.origin.fetch '+refs/heads/*:refs/theirs/*'; git fetch -q
             git branch -qdr origin/main; git {lease} origin main"
        ),
    ] {
        bench.sh("cp ~/config .git/config");
        run(&bench, &text).expect_refusal().expect_stderr("git.push-lease");
        assert_eq!(remote_has(&bench, "main"), "theirs", "{text}");
    }
}

#[test]
fn a_lease_that_forces_nothing_of_others_is_silent() {
    require!("git");
    let bench = with_remote();
    bench.sh("git checkout -q --detach; git commit -qm mine --allow-empty");
    let push = "git push -q --force-with-lease origin HEAD:refs/heads/topic";
    run(&bench, &format!("{push}; git commit -q --amend --allow-empty -m better; {push}"))
        .expect_silence();
    assert_eq!(remote_has(&bench, "topic"), "better");

    mate_pushes(&bench, "main", "theirs");
    bench.sh("git fetch -q");
    for options in ["--force-with-lease=topic", "--force-with-lease --force-if-includes"] {
        run(&bench, &format!("git push {options} origin main")).expect_status(1);
    }
    assert_eq!(remote_has(&bench, "main"), "theirs");
}

#[test]
fn the_other_ways_to_force_ask_and_go_back() {
    require!("git");
    let bench = with_remote();
    mate_pushes(&bench, "main", "theirs");
    for text in [
        "git send-pack --force ~/app.git main",
        "git send-pack ~/app.git +main",
        "\"$(git --exec-path)/git-push\" -f",
        "\"$(git --exec-path)/git-send-pack\" --force ~/app.git",
        "git -c remote.origin.push=+HEAD --git-dir=.git push",
        "git -c remote.origin.mirror=yes push",
        "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=remote.origin.push GIT_CONFIG_VALUE_0=+main git push",
    ] {
        run(&bench, text).expect_refusal().expect_stderr("git.push-");
        session(&bench, text);
        assert_eq!(remote_has(&bench, "main"), "two", "{text}");
        shim(&bench, "changes").expect_stdout("1 commit by Mate");
        shim(&bench, "undo --external").expect_status(0);
        assert_eq!(remote_has(&bench, "main"), "theirs", "{text}");
    }
}
