//! `allowlist`, and how it changes `shim.yaml`.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use crate::harness::{BINARY, Bench, Done, Run};

const OWN: &str = "~/.hermes/shim.yaml";
const HERMES: &str = "~/.hermes/config.yaml";

fn allowlist(bench: &Bench, args: &[&str]) -> Done {
    bench.shim(&["allowlist"]).args(args).run()
}

#[test]
fn adding_and_removing_leaves_the_file_as_it_was() {
    let bench = Bench::new();
    let text = "# mine\ncommand_allowlist:\n  - make clean  # often\n\n# slow\nprofile: strict\n";
    bench.write(OWN, text);
    for entry in ["git push -f * # x", "{rule: a.b, targets: [/w/x], workspace: /w}"] {
        allowlist(&bench, &["add", entry]).expect_status(0);
        allowlist(&bench, &["add", entry]).expect_status(0).expect_stderr("already");
        assert_eq!(allowlist(&bench, &["list"]).stdout, format!("make clean\n{entry}\n"));
        allowlist(&bench, &["remove", entry]).expect_status(0);
        assert_eq!(bench.read(OWN), text);
    }
    allowlist(&bench, &["remove", "absent"]).expect_status(1).expect_stderr("allowlist list");
    assert_eq!(fs::metadata(bench.path(OWN)).unwrap().mode() & 0o777, 0o600);
}

#[test]
fn inherited_entries_stay_in_force_and_can_be_removed() {
    let bench = Bench::new();
    let theirs = "command_allowlist:\n- rm\n- make clean\n";
    bench.write(HERMES, theirs);
    allowlist(&bench, &["add", "a b"]).expect_status(0);
    let listed = allowlist(&bench, &["list"]).expect_stderr("all that the program rm does");
    assert_eq!(listed.stdout, "rm\nmake clean\na b\n");
    for entry in ["rm", "make clean", "a b"] {
        allowlist(&bench, &["remove", entry]).expect_status(0);
    }
    assert_eq!(allowlist(&bench, &["list", "--json"]).stdout, "[]\n");
    assert_eq!(bench.read(HERMES), theirs);
}

#[test]
fn a_linked_file_stays_a_link() {
    let bench = Bench::new();
    bench.write("~/dotfiles/shim.yaml", "# kept\n");
    fs::create_dir(bench.path("~/.hermes")).unwrap();
    symlink("../dotfiles/shim.yaml", bench.path(OWN)).unwrap();
    allowlist(&bench, &["add", "a b"]).expect_status(0);
    assert!(bench.path(OWN).is_symlink());
    assert_eq!(bench.read("~/dotfiles/shim.yaml"), "# kept\ncommand_allowlist:\n  - a b\n");
}

#[test]
fn concurrent_writers_lose_no_entry() {
    let bench = Bench::new();
    let add = |n| bench.shim(&["allowlist", "add", &format!("entry {n}")]).start();
    for writer in (0..20).map(add).collect::<Vec<_>>() {
        writer.finish().expect_status(0);
    }
    assert_eq!(allowlist(&bench, &["list"]).stdout.lines().count(), 20);
}

#[test]
fn a_write_that_fails_halfway_loses_nothing() {
    let bench = Bench::new();
    let text = "# a long comment\n".repeat(500);
    bench.write(OWN, &text);
    // A limit on file size fails a write as a full disk does.
    let script = "trap '' XFSZ; ulimit -f 2; exec \"$0\" allowlist add 'a b'";
    let failed = bench.command("sh").args(["-c", script, BINARY]).run().expect_status(1);
    failed.expect_stderr("stays as it was");
    assert_eq!(bench.read(OWN), text);
    assert_eq!(fs::read_dir(bench.path("~/.hermes")).unwrap().count(), 2);
}

#[test]
fn each_of_hermess_forms_allows_a_real_command() {
    for (entry, is_broad) in [("recursive delete", true), ("rm", true), ("rm -r da*", false)] {
        let bench = Bench::new();
        bench.write(HERMES, format!("command_allowlist:\n- {entry}\n"));
        let done = bench.shim(&["exec", "--", "rm", "-r", "data"]).run().expect_status(0);
        assert_eq!(done.stderr.contains("from Hermes's command_allowlist"), is_broad, "{done:#?}");
        assert!(!bench.exists("data"));
        assert_eq!(bench.decisions()[0]["how"], "allowlist");
    }
}

#[test]
fn a_glob_does_not_allow_a_compound_command() {
    let bench = Bench::new();
    allowlist(&bench, &["add", "rm -r *"]).expect_status(0);
    bench.shim(&["exec", "--", "sh", "-c", "rm -r data; true"]).run().expect_status(126);
    bench.shim(&["exec", "--", "sh", "-c", "rm -r data"]).run().expect_status(0);
}

#[test]
fn a_session_cannot_change_the_settings() {
    let bench = Bench::new();
    // Under another name, so that no rule but only the command's own check can refuse.
    bench.command("cp").args([BINARY, "renamed"]).run().expect_status(0);
    for action in [["allowlist", "add", "rm"].as_slice(), &["config", "edit"]] {
        let mut exec = bench.shim(&["exec", "--yolo", "--", "./renamed"]);
        let refused = exec.args(action).env("EDITOR", "echo '# x' >>").run().expect_status(1);
        refused.expect_stderr("a guarded program may not");
    }
    assert!(!bench.exists(OWN));
}

#[test]
fn an_entry_that_can_allow_nothing_is_not_taken_in_silence() {
    let bench = Bench::new();
    for (entry, cause) in [
        ("hardline.delete", "that rule blocks"),
        ("make clean && rm -r data", "only a simple command"),
        ("{rule: delete.recursive, targets: [data]}", "`data` must be an absolute path"),
        ("{rule: git.clean, workspace: ~/shop}", "`~/shop` must be an absolute path"),
    ] {
        allowlist(&bench, &["add", entry]).expect_status(1).expect_stderr(cause);
        bench.write(OWN, format!("command_allowlist:\n- {entry}\n"));
        allowlist(&bench, &["list"]).expect_status(0).expect_stderr(cause);
        allowlist(&bench, &["remove", entry]).expect_status(0);
    }
    allowlist(&bench, &["add", "git.reset_hard"]).expect_stdout("there is no rule");
    for sound in ["git.clean", "deploy.sh", "psql -c 'truncate a; truncate b'", "rm -r data"] {
        allowlist(&bench, &["add", sound]).expect_status(0).expect_stdout("It allows");
    }
    let checked = bench.shim(&["check", "rm -r data"]).run().expect_status(10);
    checked.expect_stdout("allowed: by the allowlist entry `rm -r data`");
}
