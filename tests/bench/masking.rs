//! What masking adds to a tool command, and how much output it passes.

use std::process::Command;

use crate::{Rig, median, microseconds, verdict};

const SECRETS: usize = 20;
const MEGABYTES: usize = 200;
/// Real agents' wrappers are no plain text either, so each is judged.
const TRIVIAL: &str = "cd \"$PWD\"";

pub fn run(rig: &Rig) {
    let timer = rig.bench.compile("tool_timer.c", &[]);
    let side = |mask: &str, count: &str, text: &str| {
        rig.bench.shim(&["exec", "--mask", mask, "--", &timer, count, text])
    };
    let added = |title: &str| {
        let [off, on, added] = measure(41, side("off", "50", TRIVIAL), side("on", "50", TRIVIAL));
        println!("  {title:<28}{off:>7.0} µs unmasked {on:>7.0} µs masked {added:>+7.0} µs");
        added
    };
    println!("\nmasking a tool command (41 rounds)");
    added("no secret");

    let mut random = fastrand::Rng::with_seed(1);
    let mut word = |length: usize| String::from_iter((0..length).map(|_| random.alphanumeric()));
    let env: String = (0..SECRETS).map(|it| format!("KEY_{it}=7{}\n", word(11 + it * 2))).collect();
    let env_file = rig.bench.write(".env", env);
    let cost = added(&format!("{SECRETS} secrets"));
    println!("  target 2000 µs: {}", verdict(cost, 2000.0));

    let source = include_str!("main.rs");
    let log = rig.bench.write("log", source.repeat(MEGABYTES * 1_000_000 / source.len()));
    let [off, on, _] = measure(7, side("off", "1", "cat log"), side("on", "1", "cat log"));
    let rate = |microseconds: f64| MEGABYTES as f64 * 1e6 / microseconds;
    println!(
        "\n{MEGABYTES} MB of source text through a pipe, with {SECRETS} secrets (7 rounds)\n  \
         {:.0} MB/s unmasked, {:.0} MB/s masked (target 500: {})",
        rate(off),
        rate(on),
        verdict(500.0, rate(on))
    );
    for file in [env_file, log] {
        std::fs::remove_file(file).unwrap();
    }
}

/// The medians of each side, and of their difference within a round.
fn measure(rounds: usize, mut unmasked: Command, mut masked: Command) -> [f64; 3] {
    let mut times = [Vec::new(), Vec::new(), Vec::new()];
    for _ in 0..rounds {
        let off = microseconds(&mut unmasked);
        let on = microseconds(&mut masked);
        for (all, time) in times.iter_mut().zip([off, on, on - off]) {
            all.push(time);
        }
    }
    times.map(median)
}
