//! `make bench`. Each ratio is the median over rounds in which its two sides run back to back.
//!
//! Arguments pick the parts to run: `execs`, `defaults`, `build`, `files`, `store`, `external`, `start`, `batch`, `memory`, `masking`, `others`.

mod defaults;
mod external;
mod files;
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../suite/harness/mod.rs"]
mod harness;
mod masking;
mod memory;
mod others;
mod store;

use std::process::Command;

use harness::{BINARY, Bench, Way};

/// Many short rounds, as a shared host's speed drifts within a long one by more than is measured.
const EXECS: u32 = 50;
const EXEC_ROUNDS: usize = 301;

struct Rig {
    bench: Bench,
    timer: String,
}

/// One side of a comparison: its name, and what prints its time.
type Side<'a> = (&'a str, Command);

impl Rig {
    /// Times `argv` from inside what `prefix` starts, so that a session's start is not counted.
    fn timed(&self, prefix: &[String], count: u32, input: &str, argv: &[&str]) -> Command {
        let mut command = self.bench.command(&prefix[0]);
        command.args(&prefix[1..]).args([&self.timer, &count.to_string(), input]).args(argv);
        command
    }

    fn under(&self, way: Way, count: u32, argv: &[&str]) -> Command {
        self.timed(&self.bench.prefix(way), count, "/dev/null", argv)
    }

    fn plain(&self, count: u32, input: &str, argv: &[&str]) -> Command {
        self.timed(&self.bench.prefix(Way::Unguarded), count, input, argv)
    }
}

fn microseconds(command: &mut Command) -> f64 {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().parse::<f64>().unwrap() / 1000.0
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn verdict(value: f64, target: f64) -> &'static str {
    if value <= target { "met" } else { "MISSED" }
}

/// `ratios` are a side, the side that it is measured against, and the target if it has one.
fn compare(
    title: &str,
    rounds: usize,
    sides: &mut [Side<'_>],
    ratios: &[(usize, usize, Option<f64>)],
) {
    compare_after(&|| {}, title, rounds, sides, ratios);
}

/// `prepare` runs before each side, and is not timed.
fn compare_after(
    prepare: &dyn Fn(),
    title: &str,
    rounds: usize,
    sides: &mut [Side<'_>],
    ratios: &[(usize, usize, Option<f64>)],
) {
    let mut times = vec![Vec::new(); sides.len()];
    // The first round only warms caches. The order reverses in turn, which cancels drift.
    for round in 0..=rounds {
        for step in 0..sides.len() {
            let side = if round % 2 == 0 { step } else { sides.len() - 1 - step };
            prepare();
            let time = microseconds(&mut sides[side].1);
            times[side].extend((round > 0).then_some(time));
        }
    }
    println!("\n{title} ({rounds} rounds)");
    for (index, (name, _)) in sides.iter().enumerate() {
        print!("  {name:<28}{:>10.0} µs", median(times[index].clone()));
        for &(_, base, target) in ratios.iter().filter(|ratio| ratio.0 == index) {
            let ratio = median(times[index].iter().zip(&times[base]).map(|(a, b)| a / b).collect());
            print!("   {ratio:.3}× {}", sides[base].0);
            target.inspect(|&target| print!(" (target {target}: {})", verdict(ratio, target)));
        }
        println!();
    }
}

fn execs(rig: &Rig) {
    let empty = rig.bench.compile("empty.c", &["-shared", "-fPIC"]);
    let floor = ["env".into(), format!("LD_PRELOAD={empty}")];
    let sides = &mut [
        ("unguarded", rig.under(Way::Unguarded, EXECS, &["/bin/true"])),
        ("empty preload", rig.timed(&floor, EXECS, "/dev/null", &["/bin/true"])),
        ("library", rig.under(Way::Library, EXECS, &["/bin/true"])),
        ("library and backstop", rig.under(Way::Backstop, EXECS, &["/bin/true"])),
    ];
    compare(
        "fork and exec of /bin/true",
        EXEC_ROUNDS,
        sides,
        &[(1, 0, None), (2, 1, Some(1.05)), (3, 0, Some(1.15))],
    );
    for (title, text, target) in [
        ("sh -c true, which the gate clears", "true", Some(1.2)),
        ("sh -c '\"true\"', which goes to the judge", "\"true\"", None),
    ] {
        let shell = ["/bin/sh", "-c", text];
        let sides = &mut [
            ("unguarded", rig.under(Way::Unguarded, EXECS, &shell)),
            ("library", rig.under(Way::Library, EXECS, &shell)),
            ("library and backstop", rig.under(Way::Backstop, EXECS, &shell)),
        ];
        compare(title, EXEC_ROUNDS, sides, &[(1, 0, target), (2, 0, target)]);
    }
}

fn build(rig: &Rig) {
    for file in 0..24 {
        let function = |n| {
            format!(
                "int f{file}_{n}(char *s) {{ int t = 0; for (; *s; s++) t = t * {n} + printf(\"%c\", *s); return t; }}\n"
            )
        };
        let functions: String = (0..30).map(function).collect();
        rig.bench.write(&format!("c/f{file}.c"), format!("#include <stdio.h>\n{functions}"));
    }
    let rules = "all.so: $(patsubst %.c,%.o,$(wildcard *.c))\n\trm -f $@ && cc -shared -o $@ $^\n\
                 %.o: %.c\n\tcc -O2 -fPIC -c -o $@.tmp $< && mv -f $@.tmp $@\n";
    rig.bench.write("c/Makefile", rules);
    let make = harness::which("make").expect("make is not installed");
    let jobs = format!("-j{}", std::thread::available_parallelism().unwrap());
    let argv = [make.to_str().unwrap(), "-sBC", "c", &jobs];
    let sides = &mut [
        ("unguarded", rig.under(Way::Unguarded, 1, &argv)),
        ("library and backstop", rig.under(Way::Backstop, 1, &argv)),
    ];
    compare(&format!("make {jobs} of 24 C files"), 25, sides, &[(1, 0, Some(1.03))]);
}

fn start(rig: &Rig) {
    let call = r#"{"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "ls -la | wc -l"}}"#;
    rig.bench.write("call.json", call);
    let sides = &mut [
        ("/bin/true", rig.plain(EXECS, "/dev/null", &["/bin/true"])),
        ("check", rig.plain(EXECS, "/dev/null", &[BINARY, "check", "--", "ls -la | wc -l"])),
        ("hook claude", rig.plain(EXECS, "call.json", &[BINARY, "hook", "claude"])),
        ("exec -- true", rig.plain(20, "/dev/null", &[BINARY, "exec", "--", "true"])),
    ];
    compare(
        "a whole process",
        EXEC_ROUNDS,
        sides,
        &[(1, 0, Some(2.5)), (2, 0, Some(2.5)), (3, 0, Some(8.0))],
    );
}

/// A file of `{"command"}` lines, and their number.
fn corpus() -> (String, f64) {
    let own = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/bench/commands.jsonl");
    let path = std::env::var("CORPUS").ok().filter(|path| !path.is_empty()).unwrap_or(own.into());
    let lines = std::fs::read_to_string(&path)
        .unwrap_or_else(|error| panic!("{path}: {error}"))
        .lines()
        .count();
    (path, lines as f64)
}

fn batch(rig: &Rig) {
    let (path, lines) = corpus();
    let copies = (1000.0 / lines).ceil();
    rig.bench.write("corpus.jsonl", std::fs::read_to_string(path).unwrap().repeat(copies as usize));
    let mut command = rig.plain(3, "corpus.jsonl", &[BINARY, "check", "--batch"]);
    let each = median((0..15).map(|_| microseconds(&mut command) / lines / copies).collect());
    println!(
        "\ncheck --batch over {lines} commands\n  {each:.1} µs a command (target 40: {})",
        verdict(each, 40.0)
    );
}

fn main() {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names = [
        "execs", "defaults", "build", "files", "store", "external", "start", "batch", "memory",
        "masking", "others",
    ];
    for (name, part) in names.into_iter().zip([
        execs,
        defaults::run,
        build,
        files::run,
        store::run,
        external::run,
        start,
        batch,
        memory::run,
        masking::run,
        others::run,
    ]) {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            // What an earlier part has left in the project would slow the next.
            let bench = Bench::new();
            part(&Rig { timer: bench.compile("timer.c", &[]), bench });
        }
    }
}
