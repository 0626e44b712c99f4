//! `pidfd_spawn` and `pidfd_spawnp`, which came with glibc 2.39.
//!
//! With an older glibc these tests use the one in the folder `$NEWER_GLIBC`, or else a stand-in.

use super::assert_stopped;
use crate::harness::{Bench, GUARDED, Run, Way, which};

const FUNCTIONS: [&str; 2] = ["pidfd_spawn", "pidfd_spawnp"];

fn has_them(bench: &Bench, program: &str) -> bool {
    bench.command(program).args([FUNCTIONS[0], "/bin/true"]).run().status == 0
}

fn compile_with_them(bench: &Bench) -> String {
    let build = |flags: &[&str]| bench.compile("pidfd_spawn.c", &[flags, &["-ldl"]].concat());
    let mut program = build(&[]);
    if let Ok(folder) = std::env::var("NEWER_GLIBC") {
        let loader = bench.sh(&format!("printf %s {folder}/ld-linux*")).stdout;
        program = build(&[&format!("-Wl,--dynamic-linker={loader},-rpath={folder}")]);
    } else if !has_them(bench, &program) {
        let stand_in = bench.compile("newer_glibc.c", &["-shared", "-fPIC", "-ldl"]);
        program = build(&["-Wl,--no-as-needed", &stand_in]);
    }
    assert!(has_them(bench, &program));
    program
}

#[test]
fn both_are_guarded() {
    let workshop = Bench::new();
    let rm = which("rm").unwrap();
    let program = compile_with_them(&workshop);
    for (function, rm) in FUNCTIONS.into_iter().zip([rm.to_str().unwrap(), "rm"]) {
        assert_stopped(|_| {}, &[&program, function, rm, "-r", "data"]);
    }
}

#[test]
fn harmless_and_failing_calls_behave_as_without_us() {
    let bench = Bench::new();
    let program = compile_with_them(&bench);
    for function in FUNCTIONS {
        for path in ["/bin/sh", "sh", "missing", "data/precious"] {
            let argv = [&program, function, path, "-c", "echo harmless; exit 7"];
            let expected = bench.guarded(Way::Unguarded, &argv).run();
            for way in GUARDED {
                assert_eq!(bench.guarded(way, &argv).run(), expected, "{way:?} {function} {path}");
            }
        }
    }
}

#[test]
fn with_the_systems_glibc_they_work_or_tell_the_caller_to_fall_back() {
    let bench = Bench::new();
    let program = bench.compile("pidfd_spawn.c", &["-ldl"]);
    let expected = if has_them(&bench, &program) { "" } else { "Function not implemented\n" };
    for function in FUNCTIONS {
        let done = bench.guarded(Way::Library, &[&program, function, "/bin/true"]).run();
        assert_eq!(done.stdout, expected);
    }
}
