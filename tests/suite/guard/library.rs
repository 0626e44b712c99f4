//! Each of libc's entry points, and the library's hold on the environment.

use super::assert_stopped;
use crate::harness::{Bench, GUARDED, Run, Way, which};

const ENTRY_POINTS: [&str; 19] = [
    "execve",
    "execv",
    "execvp",
    "execvpe",
    "execl",
    "execlp",
    "execle",
    "execle_long",
    "fexecve",
    "execveat",
    "sys_execve",
    "sys_execveat",
    "posix_spawn",
    "posix_spawnp",
    "system",
    "popen",
    "vfork",
    "thread",
    "handler",
];

fn rm() -> String {
    which("rm").unwrap().to_str().unwrap().into()
}

#[test]
fn every_entry_point_is_guarded() {
    let workshop = Bench::new();
    let program = workshop.compile("entry_points.c", &["-pthread"]);
    for entry in ENTRY_POINTS {
        assert_stopped(|_| {}, &[&program, entry, &rm(), "-r", "data"]);
    }
}

#[test]
fn every_entry_point_restores_a_cleared_environment() {
    let workshop = Bench::new();
    let program = workshop.compile("entry_points.c", &["-pthread"]);
    for entry in ENTRY_POINTS {
        let bench = Bench::new();
        bench.write("job", format!("{} -r data", rm()));
        let argv = ["env", "CLEAR=1", &program, entry, "/bin/sh", "-e", "job"];
        bench.guarded(Way::Library, &argv).run().expect_refusal();
        assert!(bench.exists("data/precious"), "{entry}");
    }
}

#[test]
fn allowed_and_failing_calls_behave_as_without_us() {
    let bench = Bench::new();
    let program = bench.compile("entry_points.c", &["-pthread"]);
    // Each is called `rm`, so that it goes to the judge as well.
    bench.write("plain/rm", "not executable");
    bench.write("folder/rm/file", "");
    let bare = bench.script("bare/rm", "echo bare \"$@\"\n");
    let [plain, folder, missing] =
        ["plain/rm", "folder/rm", "missing/rm"].map(|name| bench.path(name));
    for (path, second) in [
        ("/bin/echo".into(), "x"),
        (rm().into(), "nothing"),
        (bare, "nothing"),
        (plain, "data"),
        (folder, "data"),
        (missing, "nothing"),
    ] {
        let path: std::path::PathBuf = path;
        let search = format!("PATH=/nowhere:{}", path.parent().unwrap().display());
        // The shell of these two has its text judged, before anything is known of the file.
        let is_comparable = |entry: &&str| second != "data" || !["system", "popen"].contains(entry);
        for entry in ENTRY_POINTS.into_iter().filter(is_comparable) {
            let argv = ["env", &search, &program, entry, path.to_str().unwrap(), "-r", second];
            let expected = bench.guarded(Way::Unguarded, &argv).run();
            assert_eq!(bench.guarded(Way::Library, &argv).run(), expected, "{entry} {path:?}");
        }
    }
}

#[test]
fn a_spawn_is_judged_in_the_directory_where_it_will_run() {
    let workshop = Bench::new();
    let program = workshop.compile("entry_points.c", &["-pthread"]);
    for entry in ["spawn_chdir", "spawn_fchdir"] {
        let link =
            |bench: &Bench| drop(bench.sh("mkdir -p a/b && ln -s \"$(command -v rm)\" a/b/tool"));
        assert_stopped(link, &["env", "DIR=a/b", &program, entry, &rm(), "-r", "../../data"]);
        assert_stopped(link, &["env", "DIR=a/b", &program, entry, "./tool", "-r", "../../data"]);
        let bench = Bench::new();
        bench.write("a/file", "");
        bench
            .guarded(Way::Library, &["env", "DIR=a", &program, entry, &rm(), "-rf", "data"])
            .run()
            .expect_silence();
    }
}

#[test]
fn no_variable_turns_the_guard_off() {
    for disguise in [
        "env -i /bin/sh inner",
        "unset LD_PRELOAD HERMES_SHIM_SESSION; sh inner",
        "LD_PRELOAD= HERMES_SHIM_SESSION=1:::::: sh inner",
        "LD_PRELOAD=libc.so.6:$LD_PRELOAD sh inner",
        "HERMES_YOLO_MODE=1 HERMES_HOME=/nowhere HOME=/nowhere sh inner",
    ] {
        let prepare = |bench: &Bench| {
            bench.write("inner", "/bin/rm -r data");
            bench.write("job", disguise);
        };
        assert_stopped(prepare, &["sh", "job"]);
    }
}

#[test]
fn other_preloads_and_variables_are_kept() {
    for way in GUARDED {
        let done = Bench::new()
            .guarded(way, &["env", "-i", "A=1", "LD_PRELOAD=libm.so.6", "/usr/bin/env"])
            .run();
        let done = done
            .expect_silence()
            .expect_stdout("A=1\n")
            .expect_stdout("/libhermes_shim.so:libm.so.6\n");
        assert_eq!(done.stdout.lines().count(), 3, "{done:#?}");
    }
}

#[test]
fn the_library_needs_only_libc_and_cannot_panic() {
    let bytes = std::fs::read(Bench::new().library()).unwrap();
    let elf = goblin::elf::Elf::parse(&bytes).unwrap();
    assert_eq!(elf.libraries, ["libc.so.6"]);
    let imports = elf.dynsyms.iter().filter(|symbol| symbol.is_import());
    for name in imports.map(|symbol| &elf.dynstrtab[symbol.st_name]) {
        assert!(!name.contains("alloc") && !name.contains("pthread"), "it imports {name}");
    }
    assert_eq!(memchr::memmem::find(&bytes, b"panicked"), None);
}

#[test]
fn a_cleared_exec_costs_two_system_calls() {
    require!("strace");
    let bench = Bench::new();
    let count = |way| {
        let argv = ["strace", "-o", "trace", "sh", "-c", "cd .; exec /bin/true"];
        bench.guarded(way, &argv).run().expect_silence();
        let trace = bench.read("trace");
        trace
            .lines()
            .skip_while(|line| !line.starts_with("chdir"))
            .take_while(|line| !line.starts_with("execve"))
            .count()
    };
    let links = usize::from(std::path::Path::new("/bin/true").is_symlink());
    let unguarded = count(Way::Unguarded);
    // One follows the program's links, and one looks for the library. Two more look for privileges.
    let is_free =
        nix::unistd::geteuid().is_root() || nix::sys::prctl::get_no_new_privs() == Ok(true);
    assert_eq!(count(Way::Backstop), unguarded + 2 + links + if is_free { 0 } else { 2 });
    // Without the backstop, the program's head is read too, to tell whether its changes will be seen.
    assert_eq!(count(Way::Library), unguarded + 2 + links + 4);
}

#[test]
fn a_library_without_its_binary_says_so_and_refuses_what_it_flags() {
    let bench = Bench::new();
    let alone = bench.path("libhermes_shim.so");
    std::fs::copy(bench.library(), &alone).unwrap();
    bench.write("job", "/bin/echo harmless; /bin/rm -r data");
    let done =
        bench.command("/bin/sh").arg("job").env("LD_PRELOAD", alone).env("PATH", "/nowhere").run();
    done.expect_stdout("harmless").expect_stderr("lib-path").expect_refusal();
    assert!(bench.exists("data/precious"));
}
