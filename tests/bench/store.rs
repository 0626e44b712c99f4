//! What a large database and a long history cost.

use super::harness::{BINARY, Bench, Run, which};
use super::{Rig, compare, compare_after, median, verdict};

/// Updates one row fifty times, each time once the last version is stored. Prints how long each
/// command takes, in microseconds.
const UPDATES: &str = "import subprocess, sys, time
for row in range(1, 52):
    began = time.perf_counter()
    subprocess.run(['sqlite3', 'big.db', f'pragma synchronous = off; update t set x = randomblob(1000) where rowid = {row * 999}'], check=True)
    print((time.perf_counter() - began) * 1e6)
    if len(sys.argv) > 1: subprocess.run([sys.argv[1], 'sessions'], check=True, stdout=subprocess.DEVNULL)";

const STEPS: &str = "import subprocess, sys
for step in range(int(sys.argv[1])): subprocess.run(['sh', '-c', f'echo {step} > f{step % 500}'])";

fn database() {
    let bench = Bench::new();
    bench.sh("sqlite3 big.db 'create table t (x); insert into t select randomblob(1000) from generate_series(1, 200000)'");
    let times = |mut command: std::process::Command| {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout)
            .lines()
            .skip(1)
            .map(|line| line.parse().unwrap())
            .collect()
    };
    let mut plain = bench.command("python3");
    plain.args(["-c", UPDATES]);
    let plain = median(times(plain)) / 1000.0;
    let waited =
        median(times(bench.shim(&["exec", "--yolo", "--", "python3", "-c", UPDATES, BINARY])))
            / 1000.0
            - plain;
    let held: f64 = bench.sh("du -sm ~/.hermes | cut -f1").stdout.trim().parse().unwrap();
    println!("\nfifty one-row updates of a 200 MB SQLite file");
    println!("  the store holds {held} MB (target 250: {})", verdict(held, 250.0));
    println!(
        "  a command takes {plain:.1} ms, and waits {waited:.1} ms more (target 20: {})",
        verdict(waited, 20.0)
    );
}

fn with_history(sessions: usize, steps: usize) -> Bench {
    let bench = Bench::new();
    for _ in 0..sessions {
        let made = bench
            .shim(&["exec", "--", "python3", "-Sc", STEPS, &steps.to_string()])
            .output()
            .unwrap();
        assert!(made.status.success());
        bench.sh("rm f0");
    }
    bench.shim(&["exec", "--", "rm", "data/precious"]).run().expect_status(0);
    bench
}

fn history(timer: &str) {
    let stores = [
        ("ten steps", with_history(1, 10)),
        ("20,000 steps", with_history(1, 20_000)),
        ("1,000 sessions", with_history(1000, 1)),
    ];
    let timed = |bench: &Bench, args: &[&str]| {
        let mut command = bench.command(timer);
        command.args(["1", "/dev/null", BINARY]).args(args);
        command
    };
    let sides = |args: &[&str]| -> Vec<_> {
        stores.iter().map(|(name, bench)| (*name, timed(bench, args))).collect()
    };
    let ratios = [(1, 0, Some(2.0)), (2, 0, Some(2.0))];
    compare("a session's start and end", 21, &mut sides(&["exec", "--", "true"]), &ratios);
    compare("sessions", 21, &mut sides(&["sessions"]), &ratios);
    let redo = || {
        for (_, bench) in &stores {
            bench.shim(&["redo"]).run().expect_status(0);
        }
    };
    compare_after(&redo, "undo", 21, &mut sides(&["undo"]), &ratios);
    compare("changes --net --stat", 5, &mut sides(&["changes", "--net", "--stat"]), &[]);
}

pub fn run(rig: &Rig) {
    assert!(
        which("sqlite3").and(which("python3")).is_some(),
        "this part needs sqlite3 and python3"
    );
    database();
    history(&rig.timer);
}
