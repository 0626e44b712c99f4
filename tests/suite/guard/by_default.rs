//! With no flag, and not as root, programs that bypass libc are guarded and saved.

use super::backstop::STATIC;
use crate::harness::{BY_DEFAULT, Bench, GUARDED, Run, User, Way, until};

#[track_caller]
fn assert_undone(user: &User, way: Way, file: &str, before: &str, text: &str) {
    user.bench.write(file, before);
    user.job(way, text).run().expect_silence();
    assert_ne!(user.bench.read(file), before, "{text} changed nothing");
    user.sh("hermes-shim undo --all").expect_status(0);
    assert_eq!(user.bench.read(file), before, "{way:?}: {text}");
}

#[test]
fn a_static_programs_edit_comes_back_and_its_delete_asks() {
    require!("busybox");
    for way in BY_DEFAULT {
        let Some(user) = User::new() else { return };
        assert_undone(&user, way, "notes", "mine\n", "busybox sed -i s/mine/lost/ notes");
        let raw = user.bench.compile("raw.c", &STATIC);
        user.job(way, &format!("{raw} exec /bin/rm -r data")).run().expect_refusal();
        assert!(user.bench.exists("data/precious"));
    }
}

#[test]
fn the_edits_of_gos_tools_come_back() {
    require!("go", "gofmt");
    for way in BY_DEFAULT {
        let Some(user) = User::new() else { return };
        assert_undone(&user, way, "main.go", "package main\nfunc  main( ) { }\n", "gofmt -w .");
        assert_undone(
            &user,
            way,
            "go.mod",
            "module old\n",
            "GOPATH=$TMPDIR GOCACHE=$TMPDIR/cache go mod edit -module new",
        );
    }
}

#[test]
fn a_raw_call_by_a_program_that_loads_the_library_comes_back() {
    for way in BY_DEFAULT {
        let Some(user) = User::new() else { return };
        let overwrite = user.bench.compile("overwrite.c", &[]);
        assert_undone(&user, way, "app.py", "mine\n", &format!("{overwrite} raw app.py"));
    }
}

#[test]
fn glibcs_openat2_is_hooked() {
    let Some(user) = User::new() else { return };
    let glibc = user.bench.compile("overwrite.c", &["-shared", "-fPIC", "-DAS_GLIBC"]);
    let overwrite = user.bench.compile("overwrite.c", &["-Wl,--no-as-needed", &glibc]);
    for way in GUARDED {
        assert_undone(&user, way, "app.py", "mine\n", &format!("{overwrite} openat2 app.py"));
    }
}

#[test]
fn a_change_that_the_backstop_may_not_read_marks_its_step() {
    let Some(user) = User::new() else { return };
    let overwrite = user.bench.compile("overwrite.c", &[]);
    user.job(Way::Backstop, &format!("{overwrite} hidden data/precious")).run().expect_status(0);
    user.sh("hermes-shim changes").expect_stdout("perhaps incomplete");
}

#[test]
fn a_sandbox_starts_without_a_false_alarm() {
    require!("bwrap");
    let Some(user) = User::new() else { return };
    for backstop in ["auto", "off"] {
        let done = user.sh(&format!("hermes-shim exec --backstop {backstop} --sandbox -- true"));
        assert!(!done.expect_status(0).stderr.contains("out of reach"), "{backstop}");
    }
}

#[test]
fn a_script_that_starts_just_after_the_cache_is_cleared_is_guarded() {
    let bench = Bench::new();
    let cache = bench.root.path().join("cache");
    bench.sh("mkfifo go");
    bench.write("tidy", "rm -r data");
    // It starts nothing between the clearing and the script, so nothing else asks the supervisor.
    bench.write("job", ": >ready; read line <go; sh tidy");
    let running = bench.guarded(Way::Library, &["sh", "job"]).env("XDG_CACHE_HOME", &cache).start();
    bench.sh(&format!("{}; mv {} gone; echo >go", until("ready"), cache.display()));
    let done = running.finish().expect_refusal();
    assert!(bench.exists("data/precious") && !done.stderr.contains("ld.so"), "{done:#?}");
}

#[test]
fn a_refused_change_does_not_say_that_its_program_did_not_run() {
    let bench = Bench::new();
    let overwrite = bench.compile("overwrite.c", &[]);
    let profile = bench.write("~/.bashrc", "mine\n");
    let done = bench.guarded(Way::Backstop, &[&overwrite, "raw", profile.to_str().unwrap()]).run();
    let done = done.expect_refusal().expect_stderr("The program itself ran");
    assert!(!done.stderr.contains("did not run"), "{done:#?}");
}
