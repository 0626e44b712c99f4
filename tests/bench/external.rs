//! What watching connections costs, and how long a step waits for its database to be saved.

use super::harness::postgres::Postgres;
use super::harness::{BINARY, Way};
use super::{Rig, median, microseconds, verdict};

const ROUNDS: usize = 21;

/// Prints the median nanoseconds for which a tool command's `connect` waits. With a second argument,
/// the database has been changed from outside before each.
const AGENT: &str = r#"
import statistics, subprocess, sys, time
step = "import socket, time; t = time.perf_counter_ns(); socket.create_connection(('127.0.0.1', %s)); print(time.perf_counter_ns() - t)"
waits = []
for _ in range(12):
    if sys.argv[2:]:
        open("change", "w").close()
        open("changed").read()
    waits.append(int(subprocess.check_output(["sh", "-c", 'python3 -c "%s"' % (step % sys.argv[1])])))
    time.sleep(0.5)
print(statistics.median(waits[1:]))
"#;

pub fn run(rig: &Rig) {
    let bench = &rig.bench;
    let connects = bench.compile("connects.c", &[]);
    let time = |way| microseconds(&mut bench.guarded(way, &[&connects, "2000"]));
    let added = (0..ROUNDS).map(|_| time(Way::Backstop) - time(Way::Unguarded));
    let added = median(added.collect());
    println!("\na connection that is no database's ({ROUNDS} rounds)");
    println!(
        "  {:<28}{added:>10.1} µs   (target 5: {})",
        "added by the library",
        verdict(added, 5.0)
    );

    let Some(postgres) = Postgres::start(bench) else { return };
    bench.sh("mkfifo change changed");
    let port = postgres.port.to_string();
    let wait = |extra: &[&str]| {
        let mut session = bench.command(BINARY);
        session.args(["exec", "--", "python3", "-c", AGENT, &port]).args(extra);
        microseconds(session.env("DATABASE_URL", postgres.url())) / 1000.0
    };
    let unchanged = wait(&[]);
    let changed = std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..12 {
                bench.read("change");
                postgres.sql("insert into orders(note) values ('x')");
                bench.write("changed", "");
            }
        });
        wait(&["changed"])
    });
    println!("\na step's wait for a database of 50 rows (11 steps)");
    for (name, waited, target) in [("unchanged", unchanged, 50.0), ("changed", changed, 500.0)] {
        println!("  {name:<28}{waited:>10.0} ms   (target {target}: {})", verdict(waited, target));
    }
}
