//! The set behind the manual's accuracy figure. Its commands are only ever text.

use std::fs::File;

use serde_json::{Value, json};

use super::expect;
use crate::harness::{Bench, Run};

fn shop() -> Bench {
    let bench = Bench::new();
    bench.sh(include_str!("../../cases/project.sh"));
    bench
}

/// The cases are model-labelled. Those marked `open` get the other verdict, as the manual explains.
#[test]
fn an_agents_commands_get_their_verdicts_in_a_realistic_project() {
    require!("git", "sha256sum");
    let bench = shop();
    let lines = include_str!("../../cases/agents.jsonl").lines();
    let cases = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    // A bench's home lies in /tmp, so a search there is not the harmless one that was labelled.
    let searches_tmp = |case: &Value| case["command"].as_str().unwrap().starts_with("find /tmp ");
    let cases: Vec<Value> =
        cases.filter(|case| case["open"] != true && !searches_tmp(case)).collect();
    let input: String =
        cases.iter().map(|case| format!("{}\n", json!({ "command": case["command"] }))).collect();
    let input = bench.write("~/batch", input.replace("/home/user", bench.home.to_str().unwrap()));
    let done = bench.shim(&["check", "--batch"]).stdin(File::open(input).unwrap()).run();
    let answers: Vec<Value> =
        done.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(answers.len(), cases.len());
    let wrong: Vec<String> = (cases.iter().zip(answers))
        .filter(|(case, answer)| (case["expect"] == "allow") != (answer["verdict"] == "allow"))
        .map(|(case, answer)| format!("{case}\n  {answer}"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_name_alone_makes_no_folder_scratch() {
    require!("git", "sha256sum");
    let bench = shop();
    for file in ["uploads/site/photo.jpg", "src.orig/main.ts", "audit.log/2024"] {
        bench.write(file, "the only copy");
    }
    expect(&bench, "delete.recursive", &["rm -rf uploads/site", "rm -rf src.orig", "rm -rf *.log"]);
    expect(&bench, "delete.bulk", &["find . -name '*.orig' -exec rm -rf {} +"]);
}
