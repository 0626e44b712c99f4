//! The release's config, allowlist, rule pack, audit log and pairings.

use super::{RELEASE, json_lines};
use crate::harness::{Bench, Run};

const LOG: &str = "~/.hermes/shim/audit.jsonl";

/// The samples, with their `/home/user` moved to the bench's home.
fn upgraded() -> Bench {
    let bench = Bench::new();
    for name in ["shim.yaml", "shim/audit.jsonl", "shim/pairing.json", "shim/rules/team.toml"] {
        let stored = std::fs::read_to_string(format!("{RELEASE}/hermes-home/{name}")).unwrap();
        let moved = stored.replace("/home/user", bench.home.to_str().unwrap());
        bench.write(&format!("~/.hermes/{name}"), moved);
    }
    bench.sh("chmod -R go= ~/.hermes");
    bench
}

#[test]
fn the_settings_hold() {
    let bench = upgraded();
    let settings = bench.shim(&["config", "show", "--json"]).run().expect_silence().json();
    assert_eq!(settings["approvals.timeout"]["value"], 120);
    assert_eq!(settings["env_filter"]["value"], "none");
    bench.shim(&["check", "--", "cowsay hello"]).run().expect_status(11);
}

#[test]
fn the_allowlist_allows_what_it_did_and_survives_a_save() {
    let bench = upgraded();
    let before = bench.read("~/.hermes/shim.yaml");
    bench.write("other/file", "");
    bench.shim(&["allowlist", "add", "git stash clear"]).run().expect_status(0);
    let after = bench.read("~/.hermes/shim.yaml");
    assert!(before.lines().all(|line| after.contains(line)), "{after}");
    bench.shim(&["exec", "--", "rm", "-r", "data"]).run().expect_silence();
    bench.shim(&["exec", "--", "rm", "-r", "other"]).run().expect_status(126);
    bench.script("docker", "#!/bin/sh\n");
    let mut by_name = bench.shim(&["exec", "--", "docker", "system", "prune", "-af"]);
    by_name.env("PATH", &bench.project).run().expect_silence();
}

#[test]
fn the_rule_pack_applies() {
    let bench = upgraded();
    bench.shim(&["rules", "test"]).run().expect_silence();
    let check = |text| bench.shim(&["check", "--", text]).run();
    check("deploy -e production").expect_status(10).expect_stdout("team.deploy-production");
    check("deploy -n -e production").expect_silence();
}

#[test]
fn the_log_reads_whole_and_grows() {
    let bench = upgraded();
    let stored = bench.read(LOG);
    bench.shim(&["exec", "--", "true"]).run().expect_silence();
    assert!(bench.read(LOG).starts_with(&stored));
    let shown = json_lines(&bench.shim(&["log", "--json"]).run().expect_silence().stdout);
    let stored = json_lines(&stored);
    assert!(shown.len() > stored.len());
    for (old, new) in stored.iter().zip(&shown) {
        for (field, value) in old.as_object().unwrap() {
            assert_eq!(&new[field], value, "{field} of {old}");
        }
    }
    bench.shim(&["log"]).run().expect_silence().expect_stdout("rm -r other");
}

#[test]
fn the_paired_user_stays_paired() {
    let bench = upgraded();
    let listed = bench.shim(&["pairing", "list"]).run().expect_silence().stdout;
    let words: Vec<_> = listed.split_whitespace().collect();
    assert!(
        ["telegram", "4242", "paired", "Sample"].iter().all(|word| words.contains(word)),
        "{listed}"
    );
}
