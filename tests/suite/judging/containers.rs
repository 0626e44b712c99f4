//! A session's own containers, with a stand-in for the engine that keeps each in a file.

use crate::harness::{Bench, Done, Run};

const DOCKER: &str = r#"#!/bin/sh
for last; do :; done
case "$1 $2" in
"run --name") name=$3 ;;
"run "*) name=f00d ;;
"container inspect") cat ~/containers/$last || echo '[]'; exit ;;
*) rm -f ~/containers/$last; exit ;;
esac
set -C
printf '[{"Name": "/%s", "Created": "%s", "Config": {"Image": "%s"}}]' $name $(date -u +%FT%T.%NZ) $last >~/containers/$name
echo $name
"#;

fn session(bench: &Bench, commands: &[&str]) -> Done {
    let agent = bench.compile("agent.c", &[]);
    let mut command = bench.shim(&["exec", "--", &agent]);
    command
        .args(commands)
        .env("PATH", format!("{}:/usr/bin:/bin", bench.path("~/bin").display()))
        .run()
}

#[test]
fn only_what_the_session_created_is_removed_without_a_question() {
    require!("bash");
    let bench = Bench::new();
    bench.script("~/bin/docker", DOCKER);
    bench.sh("mkdir ~/containers; ~/bin/docker run --name db postgres");
    let own = [
        "docker run --name web nginx",
        "docker rm -fv web",
        "docker rm -f web",
        "id=$(docker run -d redis); docker rm -f $id",
    ];
    session(&bench, &own).expect_silence();
    assert!(!bench.exists("~/containers/web") && !bench.exists("~/containers/f00d"));
    for foreign in [
        &["docker rm -f db"][..],
        &["docker run --name db postgres", "docker rm -f db"],
        &["docker run --name web nginx; docker rm -f web db"],
        &["docker run --name api nginx", "DOCKER_HOST=unix:///nowhere docker rm -f api"],
    ] {
        session(&bench, foreign).expect_stderr("Rule container.force-remove");
        assert!(bench.exists("~/containers/db"));
    }
}
