//! `doctor` reports what it finds by trying.

use serde_json::Value;

use crate::harness::{BINARY, Bench, Run, Way};

fn level<'a>(report: &'a Value, name: &str) -> &'a str {
    let layers = report["layers"].as_array().unwrap();
    layers.iter().find(|layer| layer["name"] == name).unwrap()["level"].as_str().unwrap()
}

#[test]
fn working_sensors_are_full_and_the_probes_leave_no_trace() {
    let bench = Bench::new();
    let raw = bench.compile("raw.c", &["-static", "-nostdlib"]);
    let report = bench
        .shim(&["doctor", "--json", &raw])
        .run()
        .expect_silence()
        .expect_stdout("static program")
        .json();
    for name in
        ["library", "bare preload", "host protection", "redirections", "program", "approvals"]
    {
        assert_eq!(level(&report, name), "full", "{name}: {report}");
    }
    assert_ne!(level(&report, "backstop"), "off");
    assert_eq!(bench.audit(), [] as [Value; 0]);
}

#[test]
fn a_refused_backstop_is_off_with_its_reason() {
    let bench = Bench::new();
    let raw = bench.compile("raw.c", &["-static", "-nostdlib"]);
    let occupier = bench.compile("listener.c", &[]);
    let done =
        bench.command(occupier).args([BINARY, "doctor", "--json", &raw]).run().expect_status(1);
    let report = done.expect_stdout("seccomp listener is in the way").json();
    assert_eq!((level(&report, "backstop"), level(&report, "program")), ("off", "off"));
}

#[test]
fn the_config_and_broad_entries_are_shown() {
    let bench = Bench::new();
    bench.write("~/.hermes/shim.yaml", "approvals: {timeout: 7}\ncommand_allowlist: [rm]");
    let done = bench.shim(&["doctor"]).run().expect_status(0);
    done.expect_stdout("approvals.timeout: 7").expect_stdout("Broad allowlist entry: rm");
    bench.write("~/.hermes/shim.yaml", "aprovals: {}");
    bench.shim(&["doctor"]).run().expect_status(1).expect_stdout("line 1");
}

#[test]
fn inside_a_session_it_reports_on_that_session() {
    for (way, backstop) in [(Way::Library, "off"), (Way::Backstop, "full")] {
        let report = Bench::new().guarded(way, &[BINARY, "doctor", "--json"]).run().json();
        assert_eq!((level(&report, "library"), level(&report, "backstop")), ("full", backstop));
    }
}
