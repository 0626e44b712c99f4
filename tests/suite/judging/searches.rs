//! Deleting what a search finds asks only if it finds something.

use super::{expect, run_refused, run_silently};
use crate::harness::Bench;

const FIND_NOTHING: [&str; 6] = [
    "find notes -name '*.bak' -delete",
    "find notes -type f -mtime +30 -delete",
    "find notes -name '*.md' -size +10M -delete",
    "find notes -type f -empty -delete",
    "find notes -type l -delete",
    "find notes -name '*.bak' -exec rm {} +",
];

fn with_notes() -> Bench {
    let bench = Bench::new();
    bench.write("notes/2024/plan.md", "the only copy");
    bench.sh("touch -d '10 days ago' notes/2024/plan.md");
    bench
}

#[test]
fn a_search_that_finds_nothing_asks_nothing() {
    let bench = with_notes();
    expect(&bench, "", &FIND_NOTHING);
    run_silently(&bench, &FIND_NOTHING.join("; "));
    assert!(bench.exists("notes/2024/plan.md"));
}

#[test]
fn a_search_that_may_find_something_asks() {
    let bench = with_notes();
    bench.sh("mkdir links; ln -s ../notes links/notes");
    let finding = [
        "find notes -type f -mtime +9 -delete",
        "find notes -type f -mtime 10 -delete",
        "find notes -type f -size -2k -delete",
        "find notes ! -name '*.bak' -delete",
        "find notes ! -size +10M -delete",
        "find notes \\( -size +10M -o -mtime +1 \\) -delete",
        "find notes -name '*.bak' -o -delete",
        "find notes -delete -name '*.bak'",
        "find notes/2024 -path '*/notes/*' -delete",
        "find -L links -type f -delete",
        "find notes -name \"$STEM.md\" -delete",
        "find missing -name '*.bak' -delete",
        "cp -r ~/old notes; find notes -name '*.bak' -delete",
    ];
    expect(&bench, "delete.find", &finding);
    run_refused(&bench, "delete.find", finding[0]);
}
