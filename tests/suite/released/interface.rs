//! Every command, flag, exit code, JSON field, config key, route and rule id is still offered.

use std::collections::BTreeSet;

use serde_json::Value;

use super::json_lines;
use crate::harness::{Bench, Run};

const KINDS: [&str; 8] =
    ["command ", "exit ", "key ", "route ", "rule ", "check.", "log.", "pending."];

const INTERFACES: [&str; 2] = [
    include_str!("../../released/85fc86b/interface.json"),
    include_str!("../../released/ffdf0da/interface.json"),
];

fn interface() -> BTreeSet<String> {
    INTERFACES.iter().flat_map(|text| serde_json::from_str::<Vec<String>>(text).unwrap()).collect()
}

/// The releases' entries of one kind, without that prefix.
fn offered(kind: &str) -> Vec<String> {
    let entries: Vec<_> =
        interface().iter().filter_map(|entry| entry.strip_prefix(kind).map(String::from)).collect();
    assert!(KINDS.contains(&kind) && !entries.is_empty());
    entries
}

#[track_caller]
fn assert_offers(kind: &str, is_there: impl Fn(&str) -> bool) {
    let gone: Vec<_> = offered(kind).into_iter().filter(|entry| !is_there(entry)).collect();
    assert!(gone.is_empty(), "no longer offered: {kind}{gone:?}");
}

/// The dotted name of every field, through arrays too.
fn fields(value: &Value) -> BTreeSet<String> {
    let within = |(name, value): (&String, &Value)| {
        let inner: Vec<_> = fields(value).iter().map(|inner| format!("{name}.{inner}")).collect();
        inner.into_iter().chain([name.clone()])
    };
    match value {
        Value::Array(items) => items.iter().flat_map(fields).collect(),
        Value::Object(object) => object.iter().flat_map(within).collect(),
        _ => BTreeSet::new(),
    }
}

#[test]
fn no_entry_goes_unchecked() {
    for entry in interface() {
        assert!(KINDS.iter().any(|kind| entry.starts_with(kind)), "{entry}");
    }
}

#[test]
fn commands_and_flags() {
    let bench = Bench::new();
    assert_offers("command ", |entry| {
        let (flag, command): (Vec<_>, Vec<_>) =
            entry.split_whitespace().partition(|word| word.starts_with("--"));
        // `help` fails on an unknown command, where `--help` could take it for an argument.
        let help = bench.shim(&["help"]).args(command).run();
        let options = help.stdout.lines().filter(|line| line.trim_start().starts_with('-'));
        let listed: Vec<_> =
            options.flat_map(|line| line.trim().split([' ', '=', '[']).take(2)).collect();
        help.status == 0 && flag.iter().all(|flag| listed.contains(flag))
    });
}

#[test]
fn exit_codes() {
    let bench = Bench::new();
    bench.write("src/main.c", "");
    assert_offers("exit ", |entry| {
        let (text, status) = entry.rsplit_once(' ').unwrap();
        let done = match text {
            "refused" => bench.shim(&["exec", "--", "rm", "-r", "data"]).run(),
            _ => bench.shim(&["check", "--", text]).run(),
        };
        done.status.to_string() == status
    });
}

#[test]
fn config_keys() {
    let settings = Bench::new().shim(&["config", "show", "--json"]).run().json();
    assert_offers("key ", |key| settings.get(key).is_some());
}

/// `remote::api` shows that the server keeps to this description.
#[test]
fn routes() {
    let api: Value = serde_json::from_str(include_str!("../../../docs/openapi.json")).unwrap();
    assert_offers("route ", |entry| {
        let (method, path) = entry.split_once(' ').unwrap();
        api["paths"][path][method].is_object()
    });
}

#[test]
fn rule_ids() {
    let list = Bench::new().shim(&["rules"]).run().stdout;
    assert_offers("rule ", |id| list.lines().any(|line| line.split(' ').next() == Some(id)));
}

#[test]
fn json_fields() {
    let bench = Bench::new();
    let verdict = bench.shim(&["check", "--json", "--", "rm -r data"]).run().json();
    let running =
        bench.shim(&["exec", "--wait", "--timeout", "600", "--", "rm", "-r", "data"]).start();
    let request = bench.answer_next("deny", &[]);
    running.finish().expect_status(126);
    let log = json_lines(&bench.shim(&["log", "--json"]).run().stdout).into();
    for (kind, value) in [("check.", verdict), ("pending.", request), ("log.", log)] {
        assert_offers(kind, |field| fields(&value).contains(field));
    }
}
