//! Git's editors and hooks, and work that lives on elsewhere.

use super::{expect, run_refused, run_silently};
use crate::harness::{Bench, Run};

fn repository() -> Bench {
    let bench = Bench::new();
    bench.sh("git init -qb main .; seq 20 >list; git add .; git commit -qm one");
    bench
}

#[test]
fn hooks_and_editors_change_the_files_that_git_hands_them() {
    require!("git");
    let bench = repository();
    bench.script(".git/hooks/prepare-commit-msg", "#!/bin/sh\nsed -i.bak '1s/^/[x] /' \"$1\"\n");
    let trailer = "#!/bin/sh\n(cat \"$1\"; echo; echo 'Id: 1') >\"$1.new\"; mv \"$1.new\" \"$1\"; echo 'To: 2' >>\"$1\"\n";
    bench.script(".git/hooks/commit-msg", trailer);
    bench.sh("git worktree add -q ../tree; git init -q ../lib; git -C ../lib commit -qm one --allow-empty
              git -c protocol.file.allow=always submodule -q add ../lib vendor/lib
              cp .git/hooks/*-msg .git/modules/vendor/lib/hooks/");
    for folder in [".", "../tree", "vendor/lib"] {
        run_silently(
            &bench,
            &format!(
                "cd {folder}; for n in 1 2 3; do echo $n >$n; git add $n; git commit -qm $n; done"
            ),
        );
        bench
            .sh(&format!("git -C {folder} log -1 --format=%B"))
            .expect_stdout("[x] 3\n\nId: 1\nTo: 2");
        let fixup = "GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi HEAD~2";
        run_silently(
            &bench,
            &format!("cd {folder}; {fixup}; test $(git rev-list --count HEAD) = 3"),
        );
    }
    let core = [
        "echo >.git/modules/vendor/lib/HEAD",
        "rm .git/worktrees/tree/index",
        "rm .git/hooks/commit-msg",
    ];
    expect(&bench, "protected.git", &core);
}

#[test]
fn a_squash_merged_branch_may_go() {
    require!("git");
    let bench = repository();
    bench.sh("git switch -qc topic; sed -i 2s/$/a/ list; git commit -qam a; printf '\\0b' >blob; git add .; git commit -qm b
              git switch -qc further; sed -i 9s/$/c/ list; git commit -qam c
              git switch -q main; sed -i 19s/$/m/ list; git commit -qam m");
    expect(&bench, "git.branch-delete", &["git branch -D topic further"]);
    bench.sh("git merge -q --squash topic; git commit -qm squashed; sed -i 2d list; git commit -qam later");
    expect(&bench, "git.branch-delete", &["git branch -D further"]);
    bench.sh("git branch -qD further; git config diff.noprefix true");
    run_silently(&bench, "git branch -D topic");
}

#[test]
fn a_stash_that_is_applied_may_go() {
    require!("git");
    let bench = repository();
    let drops = ["git stash drop", "git stash drop 0", "git stash clear"];
    bench.sh("sed -i 2s/$/a/ list; echo new >new; git stash -qu; sed -i 19s/$/m/ list; git commit -qam m");
    expect(&bench, "git.stash-drop", &drops);
    bench.sh("git stash apply -q");
    expect(&bench, "", &drops);
    bench.sh("mv new ~/new");
    expect(&bench, "git.stash-drop", &drops);
    bench.sh("mv ~/new new; git commit -qam applied; sed -i 2d list");
    expect(&bench, "", &drops);
    bench.sh("git stash -q");
    expect(&bench, "git.stash-drop", &drops);
    run_silently(&bench, "git stash drop stash@{1}");
}

#[test]
fn clean_is_judged_in_the_work_tree_that_the_config_names() {
    require!("git");
    let bench = Bench::new();
    bench.sh("git init -q \"$TMPDIR/meta\"; git -C \"$TMPDIR/meta\" config core.worktree \"$PWD\"");
    run_refused(&bench, "git.clean", "cd \"$TMPDIR/meta\"; git clean -fd");
    let target = bench.decisions()[0]["findings"][0]["targets"][0].clone();
    assert_eq!(target, bench.project.to_str().unwrap());
    assert!(bench.exists("data/precious"));
}

#[test]
fn clean_counts_a_name_that_git_quotes() {
    require!("git");
    let bench = repository();
    bench.write("a \"draft\"", "1");
    run_refused(&bench, "git.clean", "git clean -f");
}

#[test]
fn a_folder_that_may_go_takes_its_repositories_along() {
    require!("git", "python3");
    let bench = repository();
    run_silently(&bench, "git clone -q . trial; rm -rf trial");
    bench.write("clean.py", "import shutil, sys\nshutil.rmtree(sys.argv[1])\n");
    for folder in ["node_modules", "build"] {
        for remove in ["rm -rf", "python3 clean.py"] {
            bench.sh(&format!("git clone -q . {folder}/third-party/library"));
            run_silently(&bench, &format!("{remove} {folder}"));
            assert!(!bench.exists(folder));
        }
    }

    bench.sh("git clone -q . mine");
    run_refused(&bench, "delete.recursive", "rm -rf mine");
    run_refused(&bench, "protected.git", "rm mine/.git/HEAD");
    let done = bench.shim(&["exec", "--", "python3", "clean.py", "mine/.git/refs"]).run();
    done.expect_stderr("Rule protected.git:");
    assert!(bench.exists("mine/.git/refs/heads/main"));
}
