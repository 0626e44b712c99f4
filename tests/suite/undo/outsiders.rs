//! Two sessions and a person work in one folder at once. No content that was there when a step
//! began, or that the person wrote, is ever in neither the tree nor the store. And each preview is
//! what then happens.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};

use super::property::{SETUP, operation, seeds, with_variables};
use crate::harness::{Bench, Run, Way};

type Sum = [u8; 32];

const EDITS: [&str; 4] =
    ["echo N > A", "echo N >> A", "echo N > own~; mv own~ A", "sed -i 1s/^/N/ A"];
const HELD: [&str; 2] = ["exec 3>> a; echo N >&3", "exec 3<> d/b; echo N >&3"];

struct Agent {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Agent {
    /// It runs each line as a tool command, and one that begins with `exec` or `echo` by itself.
    fn start(bench: &Bench, way: Way) -> Self {
        let script = r#"exec 3> /dev/null; while read -r line; do
            case $line in 'exec 3'*) eval "command $line" ;; *) sh -c "$line" 3>&- 4<&0 < /dev/null 5>&1 > /dev/null ;; esac; echo
        done 2> /dev/null"#;
        let mut agent = with_variables(bench.guarded(way, &["sh", "-c", script]));
        let mut child = agent
            .env("HERMES_YOLO_MODE", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn say(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
        assert_eq!(self.output.read_line(&mut String::new()).unwrap(), 1);
    }
}

/// The sums of the files below a folder, but for git's own and for SQLite's logs.
fn contents(folder: &Path, found: &mut HashMap<Sum, PathBuf>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let kind = path.symlink_metadata().unwrap().file_type();
        if kind.is_dir() && !path.ends_with(".git") {
            contents(&path, found);
        } else if kind.is_file() && !path.to_string_lossy().contains("x.db-") {
            found.insert(blake3::hash(&std::fs::read(&path).unwrap()).into(), path);
        }
    }
}

fn tree(bench: &Bench) -> HashMap<Sum, PathBuf> {
    let mut found = HashMap::new();
    contents(&bench.project, &mut found);
    found
}

fn check(seed: u64, way: Way) {
    let bench = Bench::new();
    let mut random = fastrand::Rng::with_seed(seed);
    let mut story = Vec::new();
    let person = |text: &str| {
        let mut shell = with_variables(bench.command("sh"));
        shell.args(["-c", text]).run()
    };
    person(SETUP).expect_status(0);
    let mut agents = [Agent::start(&bench, way), Agent::start(&bench, way)];
    let mut owed = tree(&bench);
    let edit =
        |random: &mut fastrand::Rng, owed: &mut HashMap<Sum, PathBuf>, story: &mut Vec<String>| {
            let before = tree(&bench);
            story.push(format!("person: {}", operation(random, &EDITS)));
            person(&story[story.len() - 1]["person: ".len()..]);
            let after = tree(&bench);
            // What the person overwrites is their own business.
            owed.retain(|sum, _| after.contains_key(sum) || !before.contains_key(sum));
            owed.extend(after.into_iter().filter(|(sum, _)| !before.contains_key(sum)));
        };
    for _ in 0..14 {
        let which = random.usize(..2);
        let mut command = || {
            (0..random.usize(1..4))
                .map(|_| operation(&mut random, super::property::OPERATIONS))
                .collect::<Vec<_>>()
                .join(";")
        };
        let (first, second) = (command(), command());
        owed.extend(tree(&bench));
        match random.u8(..8) {
            0 => story.push(operation(&mut random, &HELD).trim().to_owned()),
            1 | 2 => {
                edit(&mut random, &mut owed, &mut story);
                continue;
            }
            3 | 4 => {
                story.push(format!("{first}; echo >&5; read go <&4; {second}"));
                agents[which].say(&story[story.len() - 1]);
                edit(&mut random, &mut owed, &mut story);
                story.push(String::new());
            }
            _ => story.push(first),
        }
        agents[which].say(&story[story.len() - 1]);
    }
    for Agent { mut child, .. } in agents {
        drop(child.stdin.take());
        child.wait().unwrap();
    }
    let expect_nothing_lost = |owed: &HashMap<Sum, PathBuf>, after: &str| {
        let index = bench.index();
        let mut stored = index.prepare("SELECT sum FROM contents WHERE lost IS NULL").unwrap();
        let mut kept: HashSet<Sum> =
            stored.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        let mut on_disk = tree(&bench);
        contents(&bench.root.path().join("tmp"), &mut on_disk);
        kept.extend(on_disk.into_keys().chain([blake3::hash(b"").into()]));
        let lost: Vec<_> =
            owed.iter().filter(|(sum, _)| !kept.contains(*sum)).map(|(_, path)| path).collect();
        assert!(lost.is_empty(), "seed {seed}, {way:?}, after {after}: {lost:?} {story:#?}");
    };
    expect_nothing_lost(&owed, "the sessions");
    for args in [
        &["undo"][..],
        &["undo", "--all"],
        &["redo"],
        &["undo", "--all", "--force"],
        &["undo", "--force"],
        &["redo", "--force"],
    ] {
        owed.extend(tree(&bench));
        let preview = bench.shim(args).args(["--json", "--dry-run"]).run();
        let done = bench.shim(args).arg("--json").run();
        assert!(
            [0, 10].contains(&done.status)
                && preview.status == done.status
                && preview.stdout.replace("\"dry_run\":true", "\"dry_run\":false") == done.stdout,
            "seed {seed}, {way:?}, {args:?}: {preview:#?} {done:#?} {story:#?}"
        );
        expect_nothing_lost(&owed, &args.join(" "));
    }
}

#[test]
fn by_the_library_alone() {
    for seed in seeds(0..4) {
        check(seed, Way::Library);
    }
}

#[test]
fn with_the_backstop() {
    for seed in seeds(4..8) {
        check(seed, Way::Backstop);
    }
}
