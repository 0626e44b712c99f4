//! What saving files costs, and what a shadow git repository would.

use super::harness::{BINARY, Way, which};
use super::{Rig, compare, compare_after};

const FOLDERS: usize = 60;
const FILES: usize = 50;
const SHADOW: &str = "git --git-dir=../shadow --work-tree=.";

fn fill(rig: &Rig, top: &str, version: u32) {
    for (folder, file) in (0..FOLDERS).flat_map(|folder| (0..FILES).map(move |file| (folder, file)))
    {
        rig.bench.write(
            &format!("{top}/{folder}/{file}.txt"),
            format!("{version} {folder} {file}\n").repeat(300),
        );
    }
}

/// Times a program from inside its session, and the whole session with its start and end.
fn work(rig: &Rig, title: &str, target: f64, prepare: &str, words: &[&str]) {
    let program = which(words[0]).unwrap();
    let argv = [&[program.to_str().unwrap()], &words[1..]].concat();
    let whole = [&[BINARY, "exec", "--backstop", "on", "--"], &argv[..]].concat();
    let mut sides = [
        ("unguarded", rig.under(Way::Unguarded, 1, &argv)),
        ("library and backstop", rig.under(Way::Backstop, 1, &argv)),
        ("with the start and the end", rig.plain(1, "/dev/null", &whole)),
    ];
    for (_, side) in &mut sides {
        side.env("HERMES_YOLO_MODE", "1");
    }
    let prepare = || drop(rig.bench.sh(&format!("rm -rf ~/.hermes; {prepare}; sync -f .")));
    compare_after(&prepare, title, 11, &mut sides, &[(1, 0, Some(target)), (2, 0, None)]);
}

pub fn run(rig: &Rig) {
    let bench = &rig.bench;
    fill(rig, "tree", 1);
    bench.sh("tar cf ../tree.tar tree; git init -qb one; git add tree; git commit -qm one; git checkout -qb two");
    fill(rig, "tree", 2);
    bench.sh("git commit -qam two; git gc -q");
    let unpack = "rm -rf new; mkdir new; tar xf ../tree.tar -C new";
    work(
        rig,
        "reading 3,000 files ten times",
        1.03,
        "true",
        &[&["grep", "-rc", "1 1"][..], &["tree"; 10]].concat(),
    );
    work(
        rig,
        "creating 3,000 files",
        1.5,
        "rm -rf new; mkdir new",
        &["tar", "xf", "../tree.tar", "-C", "new"],
    );
    work(
        rig,
        "git checkout of 3,000 other files",
        1.2,
        "git checkout -q two",
        &["git", "checkout", "-q", "one"],
    );
    work(rig, "deleting 3,000 old files", 1.5, unpack, &["rm", "-r", "new"]);

    let empty = bench.path("~/empty");
    std::fs::create_dir_all(&empty).unwrap();
    let start = || rig.plain(20, "/dev/null", &[BINARY, "exec", "--", "true"]);
    let mut sides = [("in an empty folder", start()), ("among 3,000 files", start())];
    sides[0].1.current_dir(empty);
    compare("a session's start and end", 21, &mut sides, &[(1, 0, None)]);

    let shell = |text: &str| rig.plain(1, "/dev/null", &["/bin/sh", "-c", text]);
    let snapshot = format!("{SHADOW} add -A && {SHADOW} commit -qm step --allow-empty");
    let fresh = || drop(bench.sh("rm -rf ../shadow; git init -q --bare ../shadow"));
    let sides = &mut [("first snapshot", shell(&snapshot))];
    compare_after(&fresh, "a shadow git repository of those 3,000 files", 5, sides, &[]);
    let change = || drop(bench.sh("echo more >> tree/1/1.txt"));
    compare_after(
        &change,
        "the same, after each step",
        11,
        &mut [("next snapshot", shell(&snapshot))],
        &[],
    );
}
