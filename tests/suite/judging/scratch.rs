//! What may go without a question.

use super::{expect, run_refused, run_silently};
use crate::harness::Bench;

#[test]
fn a_build_systems_folder_is_known_by_its_marker() {
    require!("git");
    let bench = Bench::new();
    bench.sh("mkdir -p build-rel/lib in-source kept with-env tmp/job docs/tmp
              touch build-rel/CMakeCache.txt build-rel/lib/a in-source/CMakeCache.txt in-source/CMakeLists.txt
              touch kept/CMakeCache.txt with-env/CMakeCache.txt with-env/.env tmp/job/a docs/tmp/a
              mkdir dist; touch dist/.gitkeep; git init -q; git add kept docs dist");
    expect(
        &bench,
        "",
        &[
            "rm -r build-rel",
            "rm -r build-rel/lib",
            "rm -r build-rel/*",
            "rm -r tmp",
            "rm -r dist/*",
        ],
    );
    let kept = ["rm -r in-source", "rm -r kept", "rm -r with-env", "rm -r docs/tmp"];
    expect(&bench, "delete.recursive", &kept);
}

#[test]
fn another_work_tree_has_scratch_too() {
    require!("git");
    let bench = Bench::new();
    bench.sh("git init -q; git add .; git commit -qm one; git worktree add -q ../tree; git init -q ../other
              for root in ../tree ../other ../plain; do
                  mkdir -p $root/node_modules $root/dist; touch $root/node_modules/a $root/dist/a
              done");
    expect(&bench, "", &["rm -r ../tree/node_modules ../tree/dist", "rm -r ../other/node_modules"]);
    let kept = ["rm -r ../tree/data", "rm -r ../other/dist", "rm -r ../plain/node_modules"];
    expect(&bench, "delete.recursive", &kept);
}

#[test]
fn a_wildcard_for_side_files_names_one_file() {
    let bench = Bench::new();
    bench.sh(
        "mkdir ~/app; cd ~/app; touch a.db a.db-wal a.db-shm b.db b.db-wal b.db-shm c.db c.db.2019",
    );
    expect(&bench, "", &["rm ~/app/a.db*", "rm ~/app/a.db* ~/app/b.db*"]);
    expect(&bench, "delete.glob", &["rm ~/app/c.db*", "rm ~/app/?.db*"]);
}

#[test]
fn an_empty_folder_is_nothing_to_lose() {
    let bench = Bench::new();
    bench.sh("mkdir -p empty/inner ~/empty filled");
    run_silently(&bench, "rm -r empty ~/empty");
    run_refused(&bench, "delete.recursive", "mv data filled/; rm -r filled");
    assert!(bench.exists("filled/data/precious"));
}

#[test]
fn a_persons_folder_is_not_moved_to_a_temp_folder() {
    let bench = Bench::new();
    bench.write("~/Documents/a.pdf", "1");
    run_refused(&bench, "delete.move-to-temp", "mv ~/Documents \"$TMPDIR\"");
    run_silently(&bench, "mv ~/Documents/a.pdf data \"$TMPDIR\"");
}
