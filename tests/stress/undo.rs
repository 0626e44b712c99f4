//! Kills and a full disk lose nothing that `changes` lists as saved, and a huge step goes back.

use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::Value;

use super::harness::{
    BINARY, Bench, Done, GUARDED, Run, Way, send_signal, skip, snapshot, until, wait_for,
};
use super::{Dice, harass};

const CANNOT_MOUNT: i32 = 77;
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
            for pid in bench.own_processes("shim-supervisor") {
                send_signal(pid, Signal::SIGKILL);
            }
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
        for pid in names.iter().flat_map(|name| bench.own_processes(name)) {
            send_signal(pid, Signal::SIGKILL);
        }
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
    let bench = filled();
    let mut dice = Dice(11);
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

/// Runs a script in a mount namespace of its own. `None` if nothing can be mounted there.
fn with_mounts(bench: &Bench, script: &str) -> Option<Done> {
    let script = format!("hs() {{ {BINARY} \"$@\"; }}\n{script}");
    let done =
        bench.command("unshare").args(["--map-root-user", "--mount", "sh", "-ec", &script]).run();
    if done.status == CANNOT_MOUNT || done.stderr.starts_with("unshare:") {
        skip("a file system cannot be mounted here");
        return None;
    }
    Some(done.expect_status(0))
}

#[test]
fn a_full_disk_stops_no_program_and_loses_nothing_that_is_listed_as_saved() {
    for size in ["300k", "1m", "3m"] {
        let bench = filled();
        let script = format!(
            "mkdir ~/.hermes; mount -t tmpfs -o size={size} full ~/.hermes || exit {CANNOT_MOUNT}
            hs exec --yolo -- python3 ../work.py; mount -o remount,size=100m ~/.hermes
            hs changes --json; hs undo --all >&2 || true"
        );
        let Some(done) = with_mounts(&bench, &script) else { return };
        let changes = done.json();
        assert!(listed_as_saved(&changes).iter().all(|path| is_original(path)), "{size}");
        let is_told = changes.to_string().contains("disk is full")
            || changes.to_string().contains("\"incomplete\":true");
        let is_whole = (0..FILES)
            .all(|n| is_original(&format!("{}/old/{}/{n}", bench.project.display(), n % 30)));
        assert!(is_told || is_whole, "{size}: {:.300}", changes.to_string());
    }
}

#[test]
fn on_a_disk_that_another_file_has_filled_a_delete_is_saved_and_nothing_is_evicted() {
    let script = format!(
        "mount -t tmpfs -o size=40m full ~ || exit {CANNOT_MOUNT}
        mkdir ~/project; cd ~/project; echo early > early; head -c 1M /dev/urandom > late; sum=$(cksum late)
        hs exec -- rm early
        cat /dev/zero > ~/filler || true
        hs exec -- rm late
        hs changes | grep -q 'deleted  late$'
        rm ~/filler; hs undo; hs undo
        test \"$(cat early) $(cksum late)\" = \"early $sum\""
    );
    with_mounts(&Bench::new(), &script);
}

#[test]
fn on_a_read_only_mount_the_preview_says_what_the_run_does() {
    let script = format!(
        "hs exec -- rm data/precious
        mount --bind data data && mount -o remount,bind,ro data || exit {CANNOT_MOUNT}
        hs undo --dry-run || echo status $?; hs undo || echo status $?"
    );
    let Some(done) = with_mounts(&Bench::new(), &script) else { return };
    assert_eq!(
        done.stdout.matches("its file system is read-only\nstatus 10").count(),
        2,
        "{done:#?}"
    );
}

fn file_server(bench: &Bench) -> Option<String> {
    let flags = ["-I/usr/include/fuse3", "-Wl,--no-as-needed", "-lfuse3"];
    let server = bench.try_compile("cc", "slow_mount.c", &flags);
    if server.is_none() {
        skip("libfuse3 is not installed");
    }
    server
}

/// `old/` is served at `slow/` by a program that can be stopped, or made to read slowly.
fn with_slow_mount(bench: &Bench, script: &str) -> Option<Done> {
    let server = file_server(bench)?;
    let script = format!(
        "mkdir -p ~/old ~/slow; (cd ~/old; exec {server} -f ~/slow) & server=$!
        trap 'kill -KILL $server' EXIT
        until mountpoint -q ~/slow; do kill -0 $server || exit {CANNOT_MOUNT}; sleep .01; done
        {script}"
    );
    with_mounts(bench, &script)
}

#[test]
fn a_mount_that_stalls_holds_up_only_the_program_that_touches_it() {
    let script = format!(
        "echo old > ~/old/f
        hs exec -- sh -c \"exec 3> ~/slow/f; : > ~/stalled; {}; rm data/precious; echo > ../done; {}\" & agent=$!
        {}; kill -STOP $server; : > ../go; {}
        hs undo data/precious; hs changes
        kill -CONT $server; : > ../end; wait $agent; hs undo ~/slow/f; cat ~/old/f data/precious",
        until("../go"),
        until("../end"),
        until("../stalled"),
        until("../done"),
    );
    let Some(done) = with_slow_mount(&Bench::new(), &script) else { return };
    done.expect_stdout("does not answer").expect_stdout("old\na day's work");
}

#[test]
fn a_file_system_that_the_session_serves_over_its_own_folder_works() {
    let bench = Bench::new();
    let Some(server) = file_server(&bench) else { return };
    bench.write(
        "../job",
        format!(
            "(cd data; exec {server} -f \"$PWD\") & server=$!
            until mountpoint -q data; do kill -0 $server || exit {CANNOT_MOUNT}; sleep .01; done
            echo new > data/precious; cat data/precious; umount -l data; wait"
        ),
    );
    let Some(done) = with_mounts(&bench, "hs exec --yolo -- sh ../job") else { return };
    done.expect_stdout("new\n");
}

#[test]
fn a_program_waits_for_a_copy_that_takes_longer_than_its_patience() {
    let script = "head -c 9M /dev/urandom > ~/old/f; sum=$(cksum < ~/old/f); : > ~/old/slowly
        hs exec --backstop off -- sh -c 'echo new | dd of=$HOME/slow/f bs=1M seek=8 conv=notrunc'
        rm ~/old/slowly; hs undo --force || test $? = 10; test \"$(cksum < ~/old/f)\" = \"$sum\"";
    with_slow_mount(&Bench::new(), script);
}

#[test]
fn a_step_that_deletes_more_files_than_are_kept_open_goes_back_whole() {
    let bench = Bench::new();
    bench.sh("for n in 1 2 3; do mkdir -p many/$n; (cd many/$n; seq 10000 | xargs touch); done");
    bench.shim(&["exec", "--yolo", "--", "rm", "-r", "many"]).run().expect_status(0);
    bench.shim(&["changes"]).run().expect_stdout("many/3/ (10000 files)");
    bench.shim(&["undo", "many"]).run().expect_status(0);
    assert_eq!(bench.sh("find many -type f | wc -l").stdout, "30000\n");
}
