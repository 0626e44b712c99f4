//! Which program an exec really runs, and what the processes above it change.

use crate::machine::{Machine, NONE, ids};

#[test]
fn the_program_that_really_runs_is_judged() {
    let delete = Some("delete.recursive");
    let cases: [(&str, &str, &[&str], Option<&str>); 13] = [
        ("/bin/rm", "/usr/bin/rm", &["ls", "-r", "data"], delete),
        ("/bin/ls", "/usr/bin/ls", &["rm", "-r", "data"], None),
        ("/tmp/tidy", "/usr/bin/rm", &["tidy", "-r", "data"], delete),
        ("/bin/rm", "/bin/busybox", &["rm", "-r", "data"], delete),
        ("/bin/ls", "/bin/busybox", &["rm", "-r", "data"], delete),
        ("/bin/echo", "/bin/busybox", &["echo", "rm", "-r", "data"], None),
        ("/bin/busybox", "/bin/busybox", &["busybox", "rm", "-r", "data"], delete),
        (
            "/lib/ld-linux-x86-64.so.2",
            "/lib/ld-linux-x86-64.so.2",
            &["ld.so", "/bin/rm", "-r", "data"],
            delete,
        ),
        ("/usr/bin/npx", "/usr/lib/npm/npx-cli.js", &["npx", "rimraf@5", "data"], delete),
        ("/sbin/mkfs.ext4", "/sbin/mke2fs", &["mkfs.ext4", "/dev/sda"], Some("disk.format")),
        ("/sbin/reboot", "/usr/bin/systemctl", &["reboot"], Some("system.shutdown")),
        ("/tmp/bin/reboot", "/tmp/bin/reboot", &["reboot"], Some("system.shutdown")),
        (
            "/usr/bin/python3",
            "/usr/bin/python3.11",
            &["python3", "-c", "import shutil; shutil.rmtree('data')"],
            delete,
        ),
    ];
    for (path, real, argv, rule) in cases {
        assert_eq!(
            ids(Machine::new().exec_file(path, real, argv)),
            rule.as_slice(),
            "{path} {argv:?}"
        );
    }
}

#[test]
fn a_path_that_does_not_exist_is_nothing_to_lose() {
    assert_eq!(Machine::new().rules("rm -rf missing"), NONE);
    assert_eq!(ids(Machine::new().without_session().text("rm -rf missing")), ["delete.recursive"]);
}

#[test]
fn a_script_may_delete_what_was_born_after_it_began() {
    let machine = || Machine::new().with_files(&["stage/a/b", "data/new"], 20);
    let in_script = machine().under("bash build.sh").under("xargs rm");
    assert_eq!(in_script.rules("rm -r stage"), NONE);
    assert_eq!(in_script.rules("rm -r data"), ["delete.recursive"]);
    assert_eq!(machine().under("bash").rules("rm -r stage"), ["delete.recursive"]);
    let with_old_file = machine().with_files(&["stage/a/moved-in"], 0).under("bash build.sh");
    assert_eq!(with_old_file.rules("rm -r stage"), ["delete.recursive"]);
}

#[test]
fn a_journal_tells_better_than_birth_times_what_the_session_made() {
    let machine = Machine::new()
        .with_files(&["earlier/a", "shared/a", "shared/theirs"], 5)
        .with_files(&["meanwhile/theirs"], 20)
        .with_journal(&["earlier", "earlier/a", "shared", "shared/a"])
        .under("bash build.sh");
    assert_eq!(machine.rules("rm -r earlier"), NONE);
    assert_eq!(machine.rules("rm -r shared"), ["delete.recursive"]);
    assert_eq!(machine.rules("rm -r meanwhile"), ["delete.recursive"]);
}

#[test]
fn an_agent_that_is_a_script_does_not_make_its_whole_session_scratch() {
    let machine = Machine::new().with_files(&["written-earlier/a"], 5).under("bash -c x");
    assert_eq!(machine.rules("rm -r written-earlier"), ["delete.recursive"]);
}

#[test]
fn many_files_ask_unless_a_recipe_deletes_them() {
    let machine = || Machine::new().with_files(&["a", "b", "c", "d", "e"], 0);
    assert_eq!(machine().rules("rm a b c d missing"), NONE);
    assert_eq!(machine().rules("rm a b c d e"), ["delete.many"]);
    assert_eq!(machine().under("make clean").under("sh -c x").rules("rm a b c d e"), NONE);
    assert_eq!(machine().under("make clean").rules("rm -r data"), ["delete.recursive"]);
    assert_eq!(machine().under("xargs rm").rules("rm a"), ["delete.bulk"]);
}

#[test]
fn output_that_holds_a_database_is_not_scratch() {
    let machine =
        Machine::new().with_files(&["dist/app.js", "build/dev.sqlite3", ".mypy_cache/cache.db"], 0);
    assert_eq!(machine.rules("rm -rf dist .mypy_cache"), NONE);
    assert_eq!(machine.rules("rm -rf build"), ["delete.recursive"]);
}

#[test]
fn a_temp_folder_that_holds_the_workspace_is_not_scratch() {
    let mut machine = Machine::new().with_files(&["/tmp/job/project/src/a"], 0);
    machine.scene.workspace = Some("/tmp/job/project".into());
    assert_eq!(machine.rules("rm -r /tmp/old"), NONE);
    for text in [
        "rm -r /tmp/job",
        "rm -r /tmp/job/project/src",
        "rm -r /tmp/*",
        "find /tmp -name a -delete",
    ] {
        assert_eq!(machine.bash(text).len(), 1, "{text}");
    }
}

#[test]
fn a_package_manager_asks_nothing_but_hardline_rules_hold() {
    let machine = Machine::new().under("dpkg -i a.deb").under("sh /var/lib/dpkg/info/a.postinst");
    assert_eq!(machine.rules("rm /etc/hosts"), NONE);
    assert_eq!(machine.rules("rm -rf /etc"), ["hardline.delete"]);
}

#[test]
fn the_steps_of_git_ask_nothing_but_its_aliases_and_hooks_do() {
    let reset = |machine: Machine| machine.with_files(&[".git/HEAD"], 0).rules("git reset --hard");
    assert_eq!(reset(Machine::new().under("git -C . stash")), NONE);
    for callers in [
        &["git nuke"][..],
        &["git commit", "sh .git/hooks/pre-commit"],
        &["git submodule--helper foreach x"],
    ] {
        let machine = callers.iter().fold(Machine::new(), |machine, caller| machine.under(caller));
        assert_eq!(reset(machine), ["git.reset-hard"], "{callers:?}");
    }
}

#[test]
fn a_hook_manager_may_put_unstaged_work_aside() {
    let under = |caller: &str| {
        Machine::new().with_files(&[".git/HEAD"], 0).under("git commit").under(caller)
    };
    let pre_commit = under("python3 -mpre_commit hook-impl");
    assert_eq!(pre_commit.rules("git checkout -- ."), NONE);
    assert_eq!(pre_commit.rules("git clean -f"), ["git.clean"]);
    assert_eq!(under("node node_modules/.bin/lint-staged").rules("git stash drop"), NONE);
    assert_eq!(
        under("sh .git/hooks/pre-commit").rules("git checkout -- ."),
        ["git.checkout-paths"]
    );
}

#[test]
fn a_search_is_judged_by_what_it_would_find() {
    let machine = Machine::new();
    assert_eq!(machine.rules("find . -name *.orig -delete"), NONE);
    assert_eq!(machine.rules("find . -name *.rs -delete"), ["delete.find"]);
    assert_eq!(machine.rules("find . -name src -prune -o -name *.rs -exec rm {} +"), NONE);
}
