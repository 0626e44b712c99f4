use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use hermes_shim_rules::Stake;

use super::measure;

const AMPLE: Duration = Duration::from_secs(90);

/// A repository of two commits, with a changed, a clean, an untracked and an ignored file in `d`.
fn repository() -> Option<tempfile::TempDir> {
    if Command::new("git").arg("--version").output().is_err() {
        assert!(std::env::var_os("CI").is_none(), "git is not installed");
        eprintln!("SKIPPED: git is not installed");
        return None;
    }
    let folder = tempfile::tempdir().unwrap();
    let script = "git init -q; git config user.name t; git config user.email t@example.invalid
        mkdir d; echo 1 >d/changed; echo 1 >d/clean; echo '*.log' >.gitignore
        git add .; git commit -qm one; git commit -qm two --allow-empty
        echo 2 >d/changed; echo 123 >d/new; echo 1 >d/x.log; echo 1 >elsewhere
        echo '* filter=trap' >.git/info/attributes; git config filter.trap.required true
        git config filter.trap.clean 'touch ran; cat'; git config core.fsmonitor 'touch ran'";
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(&folder).env_clear().env("PATH", env!("PATH"));
    assert!(shell.env("HOME", folder.path()).status().unwrap().success());
    Some(folder)
}

#[test]
fn a_tree_is_counted_once_and_links_are_not_followed() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir_all(path("a/b")).unwrap();
    fs::write(path("a/b/file"), [0; 2047]).unwrap();
    std::os::unix::fs::symlink("b", path("a/link")).unwrap();
    let stakes = ["a/b", "a", "missing"].map(|name| Stake::Tree(path(name)));
    let damage = measure(&stakes, folder.path(), AMPLE);
    assert_eq!((damage.files, damage.bytes, damage.partial), (2, 2048, false));
    assert_eq!(damage.summary, ["2 files (2.0 KB)", "git cannot restore a/b/file, a/link"]);
    let hurried = measure(&stakes, folder.path(), Duration::ZERO);
    assert!(hurried.partial);
    assert_eq!(hurried.summary, ["not counted in time: 2 of 2 targets"]);
}

#[test]
fn git_says_what_cannot_be_restored_and_runs_nothing() {
    let Some(folder) = repository() else { return };
    let damage = measure(&[Stake::Tree(folder.path().join("d"))], folder.path(), AMPLE);
    let counts = "4 files (10 bytes): 1 with uncommitted changes, 1 untracked";
    assert_eq!(damage.summary, [counts, "git cannot restore d/changed, d/new, d/x.log"]);
    let whole = measure(&[Stake::Tree(folder.path().into())], folder.path(), AMPLE);
    assert_eq!((whole.uncommitted, whole.untracked, whole.commits), (1, 2, 2));
    assert!(!folder.path().join("ran").exists());
}

#[test]
fn the_first_few_are_named_and_the_rest_is_admitted() {
    let Some(folder) = repository() else { return };
    for name in ["d/a", "d/b", "d/c"] {
        fs::write(folder.path().join(name), "").unwrap();
    }
    let inside = folder.path().join("d");
    let damage = measure(&[Stake::Tree(inside.clone())], &inside, AMPLE);
    assert_eq!(damage.summary[1], "git cannot restore changed, a, b, c and more");
}

#[test]
fn a_folder_inside_an_ignored_one_is_named() {
    let Some(folder) = repository() else { return };
    let tree = folder.path().join("runs.log/first");
    fs::create_dir_all(&tree).unwrap();
    fs::write(tree.join("result"), "").unwrap();
    let damage = measure(&[Stake::Tree(tree)], folder.path(), AMPLE);
    assert_eq!(damage.summary[1], "git cannot restore runs.log/first");
}

#[test]
fn the_stakes_of_git_commands_are_counted() {
    let Some(folder) = repository() else { return };
    let dir = || Path::join(folder.path(), "d");
    let stakes = [
        Stake::Uncommitted { dir: dir(), pathspecs: vec![] },
        Stake::Untracked { dir: dir(), pathspecs: vec![], ignored: true },
        Stake::Commits { dir: dir(), revisions: vec!["HEAD~1..HEAD".into()] },
    ];
    let expected = [
        "1 file with uncommitted changes",
        "2 untracked files (6 bytes)",
        "1 commit",
        "git cannot restore d/changed, d/new, d/x.log",
    ];
    assert_eq!(measure(&stakes, folder.path(), AMPLE).summary, expected);
}
