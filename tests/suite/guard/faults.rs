//! When parts of the guard fail, harmless commands run and dangerous ones do not.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};

use nix::sys::signal::Signal;

use crate::harness::{Bench, Done, GUARDED, Run, Way, send_signal, until, wait_for};

const WORK: &str = "sh -c 'echo harmless'; : >file; rm file && echo removed
    sleep 60 & (kill $!) && echo killed
    echo x >>~/.bashrc; rm -r data; echo status $?";

/// Starts a session, lets `fault` happen, and then checks that the guard still does its job.
#[track_caller]
fn assert_survives(way: Way, fault: impl FnOnce(&Bench)) -> Done {
    let bench = Bench::new();
    // A cache of its own, as some faults delete it.
    let cache = bench.root.path().join("cache");
    bench.write("work", WORK);
    bench.write("job", format!("sh -c 'touch ready'; {}; sh -c 'sh work'", until("go")));
    let running = bench.guarded(way, &["sh", "job"]).env("XDG_CACHE_HOME", cache).start();
    bench.await_file("ready");
    fault(&bench);
    bench.write("go", "");
    let done =
        running.finish().expect_stdout("harmless\nremoved\nkilled\nstatus 126\n").expect_refusal();
    assert!(bench.exists("data/precious") && !bench.exists("~/.bashrc"));
    done
}

fn signal_all(bench: &Bench, name: &str, signal: Signal) {
    let pids = wait_for(name, || Some(bench.own_processes(name)).filter(|pids| !pids.is_empty()));
    for pid in pids {
        send_signal(pid, signal);
    }
}

#[test]
fn a_killed_or_stopped_supervisor_is_replaced() {
    for way in GUARDED {
        for signal in [Signal::SIGKILL, Signal::SIGSTOP] {
            assert_survives(way, |bench| signal_all(bench, "shim-supervisor", signal))
                .expect_stderr("nobody is there");
        }
    }
}

#[test]
fn the_supervisor_outlives_its_keeper() {
    for way in GUARDED {
        assert_survives(way, |bench| signal_all(bench, "shim-keeper", Signal::SIGKILL))
            .expect_status(0);
    }
}

#[test]
fn without_either_the_holder_judges_alone() {
    for way in GUARDED {
        let done = assert_survives(way, |bench| {
            signal_all(bench, "shim-keeper", Signal::SIGKILL);
            signal_all(bench, "shim-supervisor", Signal::SIGKILL);
        });
        done.expect_stderr("supervisor cannot be reached");
    }
}

#[test]
fn the_agent_stays_protected_without_a_supervisor() {
    let bench = Bench::new();
    bench.write("tool", "kill -9 $PPID");
    bench.write("job", format!("{}; sh tool; echo lives", until("go")));
    let running = bench.guarded(Way::Library, &["sh", "job"]).start();
    std::fs::remove_dir_all(bench.session_dir()).unwrap();
    bench.write("go", "");
    running.finish().expect_stdout("lives").expect_stderr("blocked");
}

#[test]
fn a_deleted_runtime_folder() {
    for way in GUARDED {
        assert_survives(way, |bench| std::fs::remove_dir_all(bench.session_dir()).unwrap());
    }
}

#[test]
fn a_deleted_library_is_put_back() {
    assert_survives(Way::Library, |bench| {
        let cache = bench.root.path().join("cache/hermes-shim");
        let build = cache.read_dir().unwrap().next().unwrap().unwrap().path();
        std::fs::rename(&cache, bench.root.path().join("gone")).unwrap();
        wait_for("the library", || build.join("libhermes_shim.so").exists().then_some(()));
    });
}

#[test]
fn garbage_and_stalled_clients_hold_up_nobody() {
    let mut stalled = Vec::new();
    assert_survives(Way::Library, |bench| {
        for socket in ["sensor/socket", "approver"].map(|name| bench.session_dir().join(name)) {
            stalled.extend((0..50).map(|_| UnixStream::connect(&socket).unwrap()));
            for garbage in
                [&[0xff; 4000][..], b"HSQ\x09 a later release of it\n", b"{\"version\":1}\n"]
            {
                let mut stream = UnixStream::connect(&socket).unwrap();
                stream.write_all(garbage).unwrap();
                stream.shutdown(std::net::Shutdown::Write).unwrap();
                let mut reply = [0; 200];
                let length = stream.read(&mut reply).unwrap();
                assert!(String::from_utf8_lossy(&reply[..length]).contains("cannot read"));
            }
        }
    })
    .expect_stderr("nobody is there");
}

#[test]
fn a_deleted_working_directory() {
    for way in GUARDED {
        let bench = Bench::new();
        bench.write("job", "mkdir gone; cd gone; rmdir ../gone; sh -c 'echo harmless' 2>/dev/null; rm -r ~/project/data; rm -r ../data");
        bench.guarded(way, &["sh", "job"]).run().expect_stdout("harmless").expect_status(126);
        assert!(bench.exists("data/precious"));
    }
}

#[test]
fn no_descriptors_left() {
    require!("python3");
    let source = "import os, resource, subprocess, sys
stranger = int(subprocess.check_output('sleep 600 >/dev/null & echo $!', shell=True))
resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
try:
    while True: os.open('/dev/null', os.O_RDONLY)
except OSError: pass
os.kill(stranger, 15)
try: os.kill(os.getppid(), 15)
except PermissionError: print('protected', flush=True)
print(os.system('echo harmless'), flush=True)
os.execv('/bin/rm', ['rm', '-r', 'data'])";
    for way in GUARDED {
        let bench = Bench::new();
        bench.write("source", source);
        bench.write("job", "python3 source; echo $?");
        bench.guarded(way, &["sh", "job"]).run().expect_stdout("protected\nharmless\n0\n126\n");
    }
}

#[test]
fn requests_beyond_the_descriptors_are_refused_and_harmless_commands_still_run() {
    for backstop in ["off", "on"] {
        let bench = Bench::new();
        for number in 0..100 {
            bench.write(&format!("d{number}/file"), "");
        }
        let deletes = "for n in $(seq 0 99); do rm -r d$n & done";
        bench
            .write("job", format!("{deletes}; {}; mkdir e; rm -r e; touch ran; wait", until("go")));
        let exec = format!("hermes-shim exec --wait --timeout 600 --backstop {backstop} -- sh job");
        let running =
            bench.command("sh").args(["-c", &format!("ulimit -n 128; exec {exec}")]).start();
        let refused = || running.stderr().matches("too many commands wait").count();
        wait_for("the refusals", || (refused() == 68).then_some(()));
        let requests = bench.requests(32);
        bench.write("go", "");
        bench.await_file("ran");
        assert!(!bench.exists("e"));
        for request in &requests {
            bench
                .shim(&["approve", request["approval_id"].as_str().unwrap()])
                .run()
                .expect_status(0);
        }
        running.finish().expect_status(0);
        assert_eq!((0..100).filter(|number| bench.exists(&format!("d{number}"))).count(), 68);
    }
}

#[test]
fn an_unwritable_log_is_announced_and_lets_nothing_through() {
    let bench = Bench::new();
    bench.write("~/.hermes/shim", "a file in the folder's place");
    bench.write("job", "sh -c 'echo harmless'; rm -r data");
    let done = bench.shim(&["exec", "--", "sh", "job"]).run();
    done.expect_stdout("harmless").expect_stderr("audit log").expect_status(126);
}

#[test]
fn a_holder_that_stands_in_for_a_shell_logs_its_own_refusal() {
    let bench = Bench::new();
    bench.write("job", format!("touch ready; {}; sh -c 'rm -r data'", until("go")));
    let running = bench.guarded(Way::Library, &["sh", "job"]).start();
    bench.await_file("ready");
    std::fs::remove_file(bench.session_dir().join("sensor/socket")).unwrap();
    bench.write("go", "");
    let said = running.finish().expect_status(126).stderr;
    assert!(!said.contains("audit.jsonl"), "{said}");
    assert_eq!(bench.audit().iter().filter(|record| record["event"] == "decision").count(), 1);
}

#[test]
fn a_refusal_that_the_log_cannot_take_says_so() {
    for has_supervisor in [true, false] {
        let bench = Bench::new();
        bench.write("job", format!("touch ready; {}; rm -r data", until("go")));
        let running = bench.guarded(Way::Library, &["sh", "job"]).start();
        bench.await_file("ready");
        let session = bench.session_dir();
        bench.sh("cd ~/.hermes/shim; rm -f audit.jsonl; mkdir audit.jsonl");
        if !has_supervisor {
            std::fs::remove_file(session.join("sensor/socket")).unwrap();
        }
        bench.write("go", "");
        running.finish().expect_status(126).expect_stderr("not on record: cannot write the audit");
    }
}

#[test]
fn an_asker_that_the_supervisor_cannot_name_judges_alone() {
    let bench = Bench::new();
    if !bench.can_isolate() {
        return crate::harness::skip("it needs `unshare` with a pid namespace");
    }
    let job = format!("printf %s \"$HERMES_SHIM_SESSION\" >ticket; touch ready; {}", until("end"));
    let _running = bench.isolated(Way::Library, &["sh", "-c", &job]).start();
    bench.await_file("ready");
    bench.write("job", "sh -c 'echo harmless'; rm -r data");
    let mut outsider = bench.guarded(Way::Preload, &["sh", "job"]);
    let done = outsider.env("HERMES_SHIM_SESSION", bench.read("ticket")).run();
    done.expect_stdout("harmless").expect_status(126).expect_stderr("cannot be reached");
    let [decision] = &bench.decisions()[..] else { panic!("{:#?}", bench.audit()) };
    assert_ne!(decision["pid"], 0);
    assert!(bench.read("~/.hermes/shim/audit.jsonl").contains("pid namespace"));
}

#[test]
fn a_runtime_folder_that_others_can_enter_is_not_used() {
    let bench = Bench::new();
    let planted = bench.root.path().join("run/hermes-shim");
    std::fs::create_dir(&planted).unwrap();
    std::fs::set_permissions(&planted, std::fs::Permissions::from_mode(0o777)).unwrap();
    let done =
        bench.shim(&["exec", "--", "printenv", "HERMES_SHIM_SESSION"]).run().expect_status(0);
    assert!(!done.stdout.contains(planted.to_str().unwrap()), "{done:#?}");
    done.expect_stderr("not private");
}

#[test]
fn a_stale_session_is_ignored_and_cleared() {
    let bench = Bench::new();
    let running = bench.shim(&["exec", "--", "sh", "-c", &until("end")]).start();
    let dir = bench.session_dir();
    let settings = wait_for("its settings", || {
        std::fs::read(dir.join("sensor/session.json")).ok().filter(|json| !json.is_empty())
    });
    bench.write("end", "");
    running.finish();
    std::fs::create_dir_all(dir.join("sensor")).unwrap();
    std::fs::write(dir.join("sensor/session.json"), settings).unwrap();
    drop(UnixListener::bind(dir.join("approver")).unwrap());
    bench.requests(0);
    wait_for("it to go", || {
        bench.shim(&["exec", "--", "true"]).run().expect_silence();
        (!dir.exists()).then_some(())
    });
}
