//! Kills and a full disk lose nothing that `changes` lists as saved, and a huge step is bounded.

use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::Value;

use super::harness::{
    BINARY, Bench, GUARDED, Run, Way, send_signal, skip, snapshot, until, wait_for,
};
use super::{Dice, harass};

const FILES: usize = 1500;
/// Deletes, overwrites, replaces and moves a quarter of the files each.
const WORK: &str = "import os
for n in range(1500):
    f = f'old/{n % 30}/{n}'
    if n % 4 == 0: os.remove(f)
    elif n % 4 == 1: open(f, 'w').write('new')
    elif n % 4 == 2: open(f + '.new', 'w').write('new'); os.replace(f + '.new', f)
    else: os.rename(f, f + '.moved')";

fn filled() -> Bench {
    let bench = Bench::new();
    for n in 0..FILES {
        bench.write(&format!("old/{}/{n}", n % 30), n.to_string().repeat(1000));
    }
    bench.write("../work.py", WORK);
    bench
}

/// The files that `changes` lists as destroyed or moved, and saved.
fn listed_as_saved(changes: &Value) -> Vec<String> {
    let files = changes["steps"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|step| step["changes"].as_array().unwrap());
    let saved = files.filter(|file| file["saved"] == true && file["kind"] != "created");
    saved.map(|file| file["path"].as_str().unwrap().to_owned()).collect()
}

fn is_original(path: &str) -> bool {
    std::fs::read_to_string(path)
        .is_ok_and(|text| text == path.rsplit('/').next().unwrap().repeat(1000))
}

#[test]
fn a_supervisor_that_is_killed_again_and_again_loses_nothing() {
    for way in GUARDED {
        let bench = filled();
        let before = snapshot(&bench.project);
        bench.write("../work.py", format!("{WORK}\n    __import__('time').sleep(0.001)"));
        let mut running = bench.guarded(way, &["python3", "../work.py"]).start();
        harass(&mut running, |_| {
            bench
                .own_processes("shim-supervisor")
                .into_iter()
                .for_each(|pid| send_signal(pid, Signal::SIGKILL))
        });
        running.finish().expect_status(0);
        let done = bench.shim(&["undo", "--all"]).run();
        assert_eq!(snapshot(&bench.project).differences(&before), [""; 0], "{way:?} {done:#?}");
    }
}

#[test]
fn a_session_that_is_killed_whole_at_any_moment_loses_nothing() {
    let mut dice = Dice(7);
    for (round, way) in GUARDED.into_iter().cycle().take(18).enumerate() {
        let bench = filled();
        let before = snapshot(&bench.project);
        let running = bench.guarded(way, &["python3", "../work.py"]).start();
        let mark = format!("old/{0}/{0}", dice.roll(7) * 4);
        wait_for("the work to begin", || (!bench.exists(&mark)).then_some(()));
        std::thread::sleep(Duration::from_micros(dice.roll(40_000)));
        let names: &[&str] = if round % 2 == 0 {
            &["python3"]
        } else {
            &["python3", "shim-keeper", "shim-supervisor"]
        };
        names
            .iter()
            .flat_map(|name| bench.own_processes(name))
            .for_each(|pid| send_signal(pid, Signal::SIGKILL));
        running.finish();
        let saved = listed_as_saved(&bench.shim(&["changes", "--json"]).run().json());
        let done = bench.shim(&["undo", "--all"]).run();
        assert!(
            !saved.is_empty() && saved.iter().all(|path| is_original(path)),
            "{way:?} {done:#?}"
        );
        let mut differences = snapshot(&bench.project).differences(&before);
        if names.contains(&"shim-keeper") {
            // A new file is not waited for, so its report may have gone with the board.
            differences.retain(|one| !(one.contains(".new\" is ") && one.ends_with(", not None")));
        }
        assert_eq!(differences, [""; 0], "round {round} {done:#?}");
    }
}

#[test]
fn an_undo_that_is_killed_leaves_each_file_whole_and_the_next_finishes() {
    let (bench, mut dice) = (filled(), Dice(11));
    let before = snapshot(&bench.project);
    bench.guarded(Way::Library, &["python3", "../work.py"]).run().expect_silence();
    for _ in 0..40 {
        let running = bench.shim(&["undo", "--all"]).start();
        std::thread::sleep(Duration::from_micros(dice.roll(60_000)));
        send_signal(running.child.id() as i32, Signal::SIGKILL);
        running.finish();
        for path in (0..FILES).map(|n| format!("{}/old/{}/{n}", bench.project.display(), n % 30)) {
            assert!(
                is_original(&path) || std::fs::read(&path).map_or(true, |bytes| bytes == b"new"),
                "{path}"
            );
        }
    }
    bench.shim(&["undo", "--all"]).run().expect_status(0);
    assert_eq!(snapshot(&bench.project).differences(&before), [""; 0]);
}

#[test]
fn a_full_disk_stops_no_program_and_loses_nothing_that_is_listed_as_saved() {
    for size in ["40k", "300k", "1m", "3m"] {
        let bench = filled();
        let script = format!(
            "mkdir ~/.hermes; mount -t tmpfs -o size={size} full ~/.hermes || exit 77
            {BINARY} exec -- python3 ../work.py; {BINARY} changes --json
            mount -o remount,size=100m ~/.hermes; {BINARY} undo --all >&2 || true"
        );
        let done = bench
            .command("unshare")
            .args(["--map-root-user", "--mount", "sh", "-ec", &script])
            .run();
        if done.status == 77 {
            return skip("a small file system cannot be mounted here");
        }
        let changes = done.expect_status(0).json();
        assert!(listed_as_saved(&changes).iter().all(|path| is_original(path)), "{size}");
        let tells = changes.to_string().contains("nearly full")
            || changes["steps"][0]["incomplete"] == true
            || changes["warning"].is_string();
        assert!(tells, "{size}: {}", &changes.to_string()[..200]);
    }
}

#[test]
fn a_step_that_deletes_half_a_million_files_keeps_the_supervisor_small() {
    let bench = Bench::new();
    bench
        .sh("for n in $(seq 50); do mkdir -p many/$n; (cd many/$n; seq 10000 | xargs touch); done");
    let text = format!("rm -r many; touch done; {}", until("go"));
    let running = bench.shim(&["exec", "--yolo", "--", "sh", "-c", &text]).start();
    while !bench.exists("done") {
        std::thread::sleep(Duration::from_millis(100));
    }
    let status = std::fs::read_to_string(format!(
        "/proc/{}/status",
        bench.own_processes("shim-supervisor")[0]
    ))
    .unwrap();
    let peak: u64 = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok())
        .unwrap();
    bench.write("go", "");
    running.finish().expect_status(0);
    println!("the supervisor's peak: {peak} kB");
    assert!(peak < 100_000, "{peak} kB");
    bench.shim(&["changes"]).run().expect_stdout("many/ (500000 files)");
    assert!(bench.shim(&["undo", "many"]).output().unwrap().status.success());
    assert_eq!(bench.sh("find many -type f | wc -l").stdout, "500000\n");
}
