//! The supervisor's memory, after many execs and in a step that deletes very many files.

use std::time::Duration;

use crate::harness::{Bench, Run, Way, until};
use crate::{Rig, verdict};

pub fn run(rig: &Rig) {
    after_execs(rig);
    in_a_huge_step();
}

/// Waits for the file, and then reads one figure of the supervisor's, in megabytes.
fn figure_at(bench: &Bench, file: &str, field: &str) -> f64 {
    while !bench.exists(file) {
        std::thread::sleep(Duration::from_millis(200));
    }
    let supervisor = bench.own_processes("shim-supervisor")[0];
    let status = std::fs::read_to_string(format!("/proc/{supervisor}/status")).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    value.trim().trim_end_matches(" kB").parse::<f64>().unwrap() / 1000.0
}

fn after_execs(rig: &Rig) {
    let timer = &rig.timer;
    let step = |count, name| {
        let wait = until(&format!("{name}-read"));
        format!("{timer} {count} /dev/null /bin/sh -c '\"true\"'; touch {name}; {wait}")
    };
    rig.bench.write("job", [step(1000, "early"), step(99_000, "late")].join("\n"));
    let running = rig.bench.guarded(Way::Backstop, &["sh", "job"]).start();
    println!("\nthe supervisor's resident memory, when every exec goes to the judge");
    for (name, count) in [("early", 1000), ("late", 100_000)] {
        let megabytes = figure_at(&rig.bench, name, "VmRSS:");
        let verdict = verdict(megabytes, 15.0);
        println!("  after {count:>6} execs {megabytes:>6.1} MB (target 15: {verdict})");
        rig.bench.write(&format!("{name}-read"), "");
    }
    running.finish().expect_status(0);
}

fn in_a_huge_step() {
    let bench = Bench::new();
    for file in 0..500_000 {
        bench.write(&format!("many/{}/{file}", file / 10_000), "");
    }
    let text = format!("rm -r many; touch deleted; {}", until("go"));
    let running = bench.shim(&["exec", "--yolo", "--", "sh", "-c", &text]).start();
    figure_at(&bench, "deleted", "VmHWM:");
    // This has the supervisor take all of the step into the index.
    let listing = bench.shim(&["changes"]).output().unwrap().stdout;
    assert!(String::from_utf8_lossy(&listing).contains("many/ (500000 files)"));
    let megabytes = figure_at(&bench, "deleted", "VmHWM:");
    println!("\nthe supervisor's peak memory, when a step deletes 500,000 files");
    println!("  {megabytes:.1} MB (target 100: {})", verdict(megabytes, 100.0));
    bench.write("go", "");
    running.finish().expect_status(0);
}
