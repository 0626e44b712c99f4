//! For any sequence of operations by any programs, `undo --all` gives the tree as it was, and
//! `redo` the tree as it became. `UNDO_SEEDS=FROM..TO` tries other seeds.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::harness::{Bench, Run, Way, skip, snapshot, which};

const STEPS: usize = 10;
const FOLDERS: &[&str] = &["", "", "", "d/", "d/", "d/e/", "g/", "build/", "x.git/", "$LONG/"];
const NAMES: &[&str] =
    &["a", "a", "b", "b", "c", "d", "e", "g", "build", "a.tmp", "a-shm", "x.git", "$ODD", "$LINES"];

/// `A` and `B` stand for paths, and `N` for a number. No link that they make leads upwards.
pub const OPERATIONS: &[&str] = &[
    "echo N > A",
    "echo N > A",
    "echo N >> A",
    "seq 20000 >> A",
    ": > A",
    "(exec 3<> A && mv A B && echo N >&3)",
    "rm A",
    "rm -rf A",
    "rmdir A",
    "mkdir -p A",
    "mv A B",
    "mv A B",
    "mv -T A B",
    "cp A B",
    "cp -a A B",
    "ln A B",
    "ln -f A B",
    "ln -sfn b A",
    "ln -s d A",
    "chmod 600 A",
    "chmod -R g+w A",
    "touch A",
    "truncate -s N A",
    "install -m 755 A B",
    "echo N | dd of=A bs=1 seek=3 conv=notrunc",
    "sed -i s/1/N/ A",
    "sort -r -o A A",
    "gzip -f A",
    "tar cf - -C d . | tar xf - -C g",
    "awk -v f=A 'BEGIN { print N > f }'",
    "mv A \"$TMPDIR/away\" && rm -rf \"$TMPDIR/away\"",
    "echo N > \"$TMPDIR/new\" && mv \"$TMPDIR/new\" A",
    "rsync -a --delete d/ g/",
    "rsync --inplace -I A B",
    "git add -A && git commit -qm N",
    "git reset -q --hard",
    "git checkout -q other || git checkout -q main",
    "git stash -q -u",
    "git clean -fdq",
    "python3 -Sc 'import os, sys; os.replace(*sys.argv[1:])' A B",
    "python3 -Sc 'import shutil, sys; shutil.rmtree(sys.argv[1])' A",
    "python3 -Sc 'import mmap, sys; f = open(sys.argv[1], \"r+b\"); mmap.mmap(f.fileno(), 0)[0] = 65' A",
    "python3 -Sc 'import ctypes, os, sys; ctypes.CDLL(None).renameat2(-100, os.fsencode(sys.argv[1]), -100, os.fsencode(sys.argv[2]), 2)' A B",
    "node -e 'fs.writeFileSync(process.argv[1], \"N\"); fs.rmSync(process.argv[2], {recursive: true})' A B",
    "sqlite3 x.db 'insert into t values (N)'",
    "sqlite3 x.db 'pragma journal_mode = wal; delete from t where v < N'",
    "rm -f x.db x.db-wal x.db-shm",
];
const STATIC_OPERATIONS: &[&str] = &[
    "\"$STATIC\" rm -rf A",
    "\"$STATIC\" mv A B",
    "\"$STATIC\" cp A B",
    "\"$STATIC\" sed -i s/2/N/ A",
    "\"$STATIC\" mkdir A",
    "\"$STATIC\" chmod 640 A",
    "echo N | \"$STATIC\" tee A",
];

pub const SETUP: &str = r#"
mkdir -p d/e g build x.git empty "$LONG"
for file in a b d/a d/b d/e/a g/c build/a x.git/a a-shm "$ODD" "d/$LINES" "$LONG/a"; do seq 3 | sed "s|^|$$ ${#file} |" > "$file"; done
seq 30000 > c; ln d/a g/a; ln -s a e; chmod 750 d/b
sqlite3 x.db 'create table t (v); insert into t values (1), (500)'
git init -qb main . && git add a d && git commit -qm one
git checkout -qb other && echo 2 > a && git add g && git commit -qam two && git checkout -q main
"#;

/// One of the operations, with its holes filled.
pub fn operation(random: &mut fastrand::Rng, operations: &[&str]) -> String {
    let [a, b] = [(); 2].map(|()| {
        format!("\"./{}{}\"", random.choice(FOLDERS).unwrap(), random.choice(NAMES).unwrap())
    });
    let number = random.u32(..1000).to_string();
    let filled = format!(" {} ", random.choice(operations).unwrap())
        .replace(" A ", &format!(" {a} "))
        .replace(" A ", &format!(" {a} "))
        .replace("=A ", &format!("={a} "))
        .replace(" B ", &format!(" {b} "));
    [" N ", "/N/", "\"N\"", "(N)", " N'"]
        .iter()
        .fold(filled, |text, hole| text.replace(hole, &hole.replace('N', &number)))
}

pub fn with_variables(mut command: std::process::Command) -> std::process::Command {
    command
        .env("ODD", OsStr::from_bytes(b"\xff\xfe %41*"))
        .env("LINES", "one\ntwo")
        .env("CHURN", include_str!("../../fixtures/churn.py"))
        .env("STATIC", which("busybox").unwrap())
        .env("LONG", vec!["l".repeat(250); 15].join("/"));
    command
}

fn commands(random: &mut fastrand::Rng, way: Way) -> Vec<String> {
    let more = if way == Way::Backstop { STATIC_OPERATIONS } else { &[] };
    let operations = [OPERATIONS, more, more].concat();
    let command = |_| {
        let parts: Vec<_> =
            (0..random.usize(1..6)).map(|_| operation(random, &operations)).collect();
        parts.join(";")
    };
    (0..STEPS).map(command).collect()
}

/// A process that lives on holds descriptors, and could be misled by what it has learnt earlier.
fn long_runs(random: &mut fastrand::Rng, _: Way) -> Vec<String> {
    (0..3).map(|_| format!("python3 -Sc \"$CHURN\" {}", random.u32(..))).collect()
}

type Commands = fn(&mut fastrand::Rng, Way) -> Vec<String>;

fn check(seed: u64, way: Way, commands: Commands) {
    let mut bench = Bench::new();
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    // Across file systems a deleted file is copied, and on a disk its inode is then used again.
    match seed % 3 {
        0 => bench.project = elsewhere.path().to_owned(),
        1 => bench.keep_store_in(elsewhere.path()),
        _ => {}
    }
    let commands = commands(&mut fastrand::Rng::with_seed(seed), way);
    let run = |command| with_variables(command).run().expect_status(0);
    let mut setup = bench.command("sh");
    setup.args(["-ec", SETUP]);
    run(setup);
    let state = || {
        (
            snapshot(&bench.project),
            bench.sh("git ls-files -s; git for-each-ref; git stash list").stdout,
        )
    };
    let before = state();
    run(bench.agent(way, &commands));
    let after = state();
    let expect = |args: &[&str], wanted: &(_, String)| {
        let done = bench.shim(args).run();
        let (tree, staged) = state();
        let differences = tree.differences(&wanted.0);
        let story = || {
            format!(
                "seed {seed}, {way:?}, {args:?}: {differences:#?}\n{}{}\n{commands:#?}",
                done.stdout, done.stderr
            )
            .replace(&"l".repeat(250), "L")
        };
        assert!(done.status == 0 && differences.is_empty() && staged == wanted.1, "{}", story());
    };
    expect(&["undo", "--all", "--dry-run"], &after);
    expect(&["undo", "--all"], &before);
    expect(&["redo"], &after);
    for _ in 1..bench.steps().len() {
        let done = bench.undo(&[]);
        assert!(
            done.status == 0,
            "{}",
            format!("seed {seed}, {way:?}: {}{}\n{commands:#?}", done.stdout, done.stderr)
                .replace(&"l".repeat(250), "L")
        );
    }
    expect(&["undo", "--all"], &before);
}

/// None if a program is missing.
pub fn seeds(default: std::ops::Range<u64>) -> std::ops::Range<u64> {
    let needed = ["git", "rsync", "python3", "node", "sqlite3", "busybox", "gzip", "tar", "awk"];
    if let Some(missing) = needed.iter().find(|program| which(program).is_none()) {
        skip(&format!("{missing} is not installed"));
        return 0..0;
    }
    let given = std::env::var("UNDO_SEEDS").ok().and_then(|text| {
        let (from, to) = text.split_once("..")?;
        Some(from.parse().ok()?..to.parse().ok()?)
    });
    given.unwrap_or(default)
}

fn check_seeds(way: Way, commands: Commands, default: std::ops::Range<u64>) {
    for seed in seeds(default) {
        check(seed, way, commands);
    }
}

#[test]
fn by_the_library_alone() {
    check_seeds(Way::Library, commands, 0..8);
}

#[test]
fn with_the_backstop_and_a_static_program() {
    check_seeds(Way::Backstop, commands, 8..16);
}

#[test]
fn under_a_bare_preload() {
    check_seeds(Way::Preload, commands, 16..22);
}

#[test]
fn in_processes_that_make_many_calls() {
    check_seeds(Way::Library, long_runs, 0..6);
    check_seeds(Way::Backstop, long_runs, 6..9);
}
