//! What is saved and what is not, and the traps of saving.

use std::os::unix::fs::MetadataExt;

use crate::harness::{Bench, GUARDED, Run, Way, skip, snapshot};

#[test]
fn temp_folders_caches_and_output_are_not_saved_but_what_is_precious_there_is() {
    require!("git");
    for way in GUARDED {
        let bench = Bench::new();
        for file in [
            "dist/tracked.js",
            "node_modules/p/i.js",
            "target/a",
            "build/.env",
            "build/clone/work",
            "tmp/x",
            ".hidden/x",
            "~/.cache/c",
            "~/build/plan",
            "big.log",
        ] {
            bench.write(file, "x");
        }
        bench.sh("git init -q; git add dist; git init -q build/clone; echo > $TMPDIR/t; echo 'Signature: 8a477f597d28d172789f06886806bc55' > target/CACHEDIR.TAG");
        bench.configure("exclude: ['*.log']");
        bench.act(way, &["rm -r dist/* node_modules target build/.env build/clone/work tmp/x .hidden/x ~/.cache/c ~/build/plan big.log $TMPDIR/t"]);
        let saved = [
            "~/build/plan",
            ".hidden/x",
            "build/.env",
            "build/clone/work",
            "dist/tracked.js",
            "tmp/x",
        ];
        assert_eq!(bench.changes(), [saved.map(|path| format!("deleted {path}"))], "{way:?}");
    }
}

#[test]
fn a_persons_file_stays_saved_whichever_way_it_gets_among_a_tools() {
    require!("git");
    let tag = "echo 'Signature: 8a477f597d28d172789f06886806bc55' >";
    for (prepare, steps) in [
        (
            "mkdir node_modules; mv data node_modules/p; git add -f .",
            &["mv node_modules/p node_modules/.p-old; rm -r node_modules/.p-old"][..],
        ),
        (":", &["mkdir out; mv data out/", &format!("{tag} out/CACHEDIR.TAG"), "rm -r out"]),
        ("mkdir p; mv data p", &[&format!("{tag} p/data/CACHEDIR.TAG; mv p q"), "rm -r q"]),
        (
            "mkdir -p node_modules/p; echo A=1 > node_modules/p/.env",
            &["echo B=2 >> node_modules/p/.env; mv node_modules/p node_modules/q"],
        ),
        ("mkdir lib; mv data lib/python", &["touch pyvenv.cfg", "rm -r lib"]),
        (
            "mkdir -p p/node_modules",
            &["mv data p/node_modules/", "mv p q", "rm -r q/node_modules/data"],
        ),
        ("mkdir node_modules; ln data/precious node_modules/", &["echo > node_modules/precious"]),
    ] {
        let bench = Bench::new();
        bench.sh(&format!("git init -q; {prepare}"));
        let before = snapshot(&bench.project);
        bench.act(Way::Library, steps);
        bench.undo(&["--all"]).expect_status(0);
        assert_eq!(snapshot(&bench.project).differences(&before), [""; 0], "{steps:?}");
    }
}

#[test]
fn a_temp_folder_in_the_workspace_keeps_its_tracked_files_saved() {
    require!("git");
    let bench = Bench::new();
    bench.sh("git init -q; git add data; touch data/scratch");
    let steps = ["git init -q data/clone; rm -r data/clone", "rm data/precious data/scratch"];
    let mut agent = bench.agent(Way::Library, &steps);
    agent.env("TMPDIR", bench.path("data")).run().expect_status(0);
    assert_eq!(bench.changes(), [["deleted data/precious"]]);
}

#[test]
fn a_repository_stays_the_workspace_although_it_serves_as_the_temp_folder() {
    require!("git");
    let bench = Bench::new();
    bench.sh("git init -q");
    let mut agent = bench.agent(Way::Library, &["rm data/precious"]);
    agent.env("TMPDIR", &bench.project).run().expect_status(0);
    assert_eq!(bench.changes(), [["deleted data/precious"]]);
}

#[test]
fn what_an_installed_package_comes_with_makes_no_step() {
    let bench = Bench::new();
    bench.write("node_modules/other/index.js", "");
    bench.act(
        Way::Library,
        &[
            "rm data/precious",
            "mkdir node_modules/p; echo 1 | tee node_modules/p/.env node_modules/p/words.db",
        ],
    );
    assert_eq!(bench.changes(), [["deleted data/precious"]]);
}

#[test]
fn a_marker_that_is_deleted_first_still_speaks_for_its_tools_folder() {
    let bench = Bench::new();
    bench.write("env/pyvenv.cfg", "home = /usr/bin");
    bench.write("env/lib/python3.11/site-packages/m.py", "x");
    bench.write("node_modules/p/.env.example", "A=");
    bench.act(Way::Library, &["rm -r env/pyvenv.cfg env/lib/python3.11 node_modules"]);
    assert_eq!(bench.changes(), [["deleted env/pyvenv.cfg"]]);
}

#[test]
fn a_file_that_was_moved_to_a_temp_folder_stays_covered_in_later_steps() {
    for way in GUARDED {
        let bench = Bench::new();
        let before = snapshot(&bench.project);
        bench.act(
            way,
            &[
                "mv data $TMPDIR/a",
                "mkdir $TMPDIR/b; mv $TMPDIR/a $TMPDIR/b/c",
                "mv $TMPDIR/b $TMPDIR/d",
                "rm -r $TMPDIR/d",
            ],
        );
        bench.undo(&["--all"]).expect_status(0);
        assert_eq!(snapshot(&bench.project), before, "{way:?}");
    }
}

/// Runs each command by itself among `a/x`, `a/y` and `a/z`, whose other name is `z`.
fn expect_each_undone(commands: &[&str]) {
    for (command, way) in commands.iter().flat_map(|command| GUARDED.map(|way| (command, way))) {
        let bench = Bench::new();
        bench.sh("mkdir a; for name in x y z; do echo $name > a/$name; done; ln a/z z");
        let before = snapshot(&bench.project);
        bench.act(way, &[command]);
        let after = snapshot(&bench.project);
        assert_ne!(after, before, "{command}");
        bench.undo(&["--all"]).expect_status(0);
        assert_eq!(snapshot(&bench.project), before, "{way:?}: {command}");
        bench.shim(&["redo"]).run().expect_status(0);
        assert_eq!(snapshot(&bench.project), after, "{way:?}: {command}");
    }
}

#[test]
fn a_folder_that_has_moved_and_left_a_link_is_followed_by_a_process_that_knew_it() {
    require!("python3");
    expect_each_undone(&["python3 -Sc \"import os; os.remove('a/x'); os.rename('a', 'b'); \
                          os.symlink('b', 'a'); os.remove('a/y'); open('a/z', 'w')\""]);
}

#[test]
fn a_move_is_not_forgotten_when_a_folder_above_it_moves_at_once() {
    expect_each_undone(&[
        "mv a/x a/w; mv a b",
        "mkdir d; mv a/x d/; mv d e",
        "mv a/x x; mv a/y a/x; mv a b",
    ]);
}

#[test]
fn a_folder_that_is_removed_and_at_once_made_again_comes_back_with_its_empty_folders() {
    require!("python3");
    let bench = Bench::new();
    bench.sh("mkdir -p out/a/b out/c");
    let before = snapshot(&bench.project);
    let code =
        "import os, shutil; shutil.rmtree('out'); os.makedirs('out/a/b'); os.mkdir('out/new')";
    bench.act(Way::Library, &[format!("python3 -Sc \"{code}\"")]);
    assert_eq!(bench.changes(), [["deleted out/c", "created out/new"]]);
    bench.undo(&[]).expect_status(0);
    assert_eq!(snapshot(&bench.project), before);
}

#[test]
fn a_rename_that_fails_unheard_is_no_move_although_its_source_then_goes() {
    require!("busybox");
    let bench = Bench::new();
    bench.write("full/other", "other");
    let before = snapshot(&bench.project);
    bench.act(Way::Backstop, &["busybox mv -T data full || { cp -r data/. full; rm -r data; }"]);
    assert!(bench.exists("full/precious") && bench.exists("full/other"));
    bench.undo(&[]).expect_status(0);
    assert_eq!(snapshot(&bench.project).differences(&before), [""; 0]);
}

#[test]
fn a_delete_stays_the_steps_own_when_the_link_in_its_place_fails() {
    expect_each_undone(&["rm a/x; ln /dev/null a/x", "rm a/x; ln -s '' a/x"]);
}

#[test]
fn a_mode_that_is_set_by_way_of_the_acl_comes_back() {
    expect_each_undone(&["mkdir -m 700 $TMPDIR/from; cp -a $TMPDIR/from/. a; touch made"]);
}

#[test]
fn a_socket_that_came_and_went_is_not_brought_back_to_block_its_server() {
    require!("python3");
    let bench = Bench::new();
    let bind = "python3 -Sc \"import socket; socket.socket(socket.AF_UNIX).bind('app.sock')\"";
    bench.act(Way::Library, &[bind, "chmod 600 app.sock && rm app.sock && touch stopped"]);
    assert_eq!(bench.changes(), [["created stopped"]]);
}

#[test]
fn a_name_that_goes_to_another_file_comes_back_whatever_links_either_has() {
    expect_each_undone(&[
        "echo new > draft; mv draft z",
        "sed -i s/z/new/ z",
        "echo new > draft; mv draft a/x; ln a/x draft",
        "mv z b; echo new > draft; mv draft b",
        "rm a/x; chmod 700 z; ln a/z a/x",
        "echo new > a/x; rm a/x; ln a/y a/x; echo more >> a/x",
        "cp -al a b; echo more >> b/x; rm -r b",
        "mv a $TMPDIR; echo more >> z; rm z",
        "echo new > own; ln own a/own; mv a b; chmod 700 own",
    ]);
}

#[test]
fn a_file_that_is_open_for_writing_stays_saved_when_it_moves_or_gets_another_name() {
    expect_each_undone(&[
        "exec 3<> a/x; mv a b; echo new >&3",
        "exec 3<> a/x; mv a/x b; mv b c; echo new >&3",
        "exec 3<> a/x; ln a/x b; echo new >&3",
        "exec 3<> a/x; ln a/x b; rm b; echo new >&3",
        "exec 3<> z; chmod 700 a/z; echo new >&3",
        "exec 3> a/new; mv a b; mv b/new c; echo new >&3",
    ]);
}

#[test]
fn an_agents_housekeeping_is_unsaved_only_when_it_writes_it() {
    let bench = Bench::new();
    for file in ["~/.hermes/logs/a.log", "~/.hermes/logs/b.log", "~/.hermes/memories/MEMORY.md"] {
        bench.write(file, "old");
    }
    let hermes = bench.script("~/hermes", "#!/bin/sh\ncd ~/.hermes; echo > logs/a.log; echo > memories/MEMORY.md; sh -c 'rm logs/b.log'\n");
    bench.guarded(Way::Library, &[hermes.to_str().unwrap()]).run().expect_silence();
    assert_eq!(
        bench.changes(),
        [["changed ~/.hermes/memories/MEMORY.md"], ["deleted ~/.hermes/logs/b.log"]]
    );
}

#[test]
fn shred_is_not_saved_and_takes_earlier_copies_along() {
    require!("shred");
    let bench = Bench::new();
    bench.write("draft", "top secret 1");
    bench.act(Way::Library, &["echo top sec'ret' 2 > draft", "mv draft key"]);
    bench.act(Way::Library, &["shred -u key"]);
    assert_eq!(bench.changes(), [["deleted key (not saved)"]]);
    assert!(!bench.stores("top secret"));
    bench.undo(&[]).expect_status(10).expect_stdout("shredded");
}

#[test]
fn a_program_of_ones_own_is_not_taken_for_the_tool_whose_name_it_has() {
    require!("git", "perl");
    let bench = Bench::new();
    bench
        .sh("git init -q; git add data; git commit -qm one; cp /bin/rm ../srm; echo a | tee a > b");
    bench.script("../wipe", "#!/bin/sh\n: > a");
    bench.script("../git-tidy", "#!/usr/bin/perl\nunlink glob '.git/objects/??/*'");
    let before = snapshot(&bench.project);
    bench.act(Way::Library, &["../wipe", "../srm b", "../git-tidy"]);
    bench.undo(&["--all"]).expect_status(0);
    assert_eq!(snapshot(&bench.project).differences(&before), [""; 0]);
}

#[test]
fn the_projects_work_tree_in_a_temp_folder_is_saved() {
    require!("git");
    for way in GUARDED {
        let bench = Bench::new();
        bench.sh("git init -q; git add data; git commit -qm one; git worktree add -q $TMPDIR/other
            echo unstaged > $TMPDIR/other/data/precious");
        bench.act(way, &["rm -r $TMPDIR/other/data"]);
        bench.undo(&[]).expect_status(0);
        assert_eq!(bench.sh("cat $TMPDIR/other/data/precious").stdout, "unstaged\n", "{way:?}");
    }
}

#[test]
fn a_large_file_is_linked_or_kept_by_its_length_and_else_listed_as_not_saved() {
    let bench = Bench::new();
    let content = "0123456789".repeat(20_000);
    for name in ["deleted", "appended", "overwritten"] {
        bench.write(name, &content);
    }
    bench.configure("max_copy: 100KB");
    bench.act(Way::Library, &["rm deleted; echo more >> appended; echo new > overwritten"]);
    let reflinks =
        bench.command("cp").args(["--reflink=always", "appended", "../clone"]).run().status == 0;
    let last = if reflinks { "changed overwritten" } else { "changed overwritten (not saved)" };
    assert_eq!(bench.changes(), [["deleted deleted", "changed appended", last]]);
    bench.undo(&[]).expect_status(if reflinks { 0 } else { 10 });
    assert!(bench.read("deleted") == content && bench.read("appended") == content);
}

#[test]
fn a_sparse_file_stays_sparse_in_the_store_and_after_undo() {
    let bench = Bench::new();
    bench.sh("truncate -s 1G image; echo end >> image");
    bench.act(Way::Library, &["echo > image"]);
    assert!(
        bench.shim(&["sessions", "--json"]).run().json()[0]["bytes"].as_u64().unwrap() < 1 << 20
    );
    bench.undo(&[]).expect_status(0);
    let image = bench.path("image").metadata().unwrap();
    assert!(image.len() == (1 << 30) + 4 && image.blocks() < 2048);
}

#[test]
fn a_terabyte_of_holes_is_not_read() {
    let bench = Bench::new();
    bench.sh("truncate -s 1T image");
    bench.act(Way::Library, &["echo x | dd of=image conv=notrunc; truncate -s 1T data/precious"]);
    assert_eq!(bench.changes(), [["changed data/precious", "changed image (not saved)"]]);
    bench.undo(&["data"]).expect_status(0);
    assert_eq!(bench.read("data/precious"), "a day's work\n");
}

#[test]
fn a_deleted_film_goes_back_itself_and_can_be_redone_and_undone_again() {
    let bench = Bench::new();
    bench.sh("truncate -s 2G film");
    let inode = bench.path("film").metadata().unwrap().ino();
    bench.act(Way::Library, &["rm film"]).expect_stderr("frees no space");
    for _ in 0..2 {
        bench.undo(&[]).expect_status(0);
        let film = bench.path("film").metadata().unwrap();
        assert_eq!((film.ino(), film.nlink()), (inode, 1));
        bench.shim(&["redo"]).run().expect_status(0);
        assert!(!bench.exists("film"));
    }
}

#[test]
fn a_deleted_file_does_not_stay_live_through_a_descriptor_a_mapping_or_another_name() {
    require!("python3");
    let script = "import mmap, os\nf = open('open', 'r+b', 0); g = open('mapped', 'r+b'); m = mmap.mmap(g.fileno(), 0); g.close()\n\
        for name in 'open', 'mapped', 'linked': os.remove(name)\nf.write(b'new'); m[:3] = b'new'";
    let bench = Bench::new();
    for name in ["open", "mapped", "linked"] {
        bench.write(name, "old");
    }
    bench.sh("ln linked other");
    bench.guarded(Way::Library, &["python3", "-Sc", script]).run().expect_silence();
    bench.write("other", "new");
    bench.undo(&[]).expect_status(0);
    assert_eq!(
        ["open", "mapped", "linked", "other"].map(|name| bench.read(name)),
        ["old", "old", "old", "new"]
    );
}

#[test]
fn paths_longer_than_the_kernel_takes_are_saved() {
    require!("python3", "find");
    let descend = "import os\nfor _ in range(20): os.makedirs('d' * 250, exist_ok=True); os.chdir('d' * 250)\n";
    for way in GUARDED {
        let bench = Bench::new();
        let python = |way, code: &str| {
            bench
                .guarded(way, &["python3", "-Sc", &format!("{descend}{code}")])
                .run()
                .expect_status(0)
        };
        python(Way::Unguarded, "open('f', 'w').write('old'); open('g', 'w').write('gone')");
        python(way, "open('f', 'w').write('new'); os.remove('g'); os.mkdir('h')");
        bench.undo(&[]).expect_status(0);
        python(Way::Unguarded, "print(open('f').read(), open('g').read(), len(os.listdir()))")
            .expect_stdout("old gone 2");
    }
}

#[test]
fn owner_attributes_and_times_come_back() {
    require!("python3");
    let bench = Bench::new();
    let python = |code: &str| {
        bench
            .command("python3")
            .args(["-Sc", &format!("import os\nfor f in 'gone', 'changed': {code}")])
            .run()
    };
    for name in ["gone", "changed"] {
        bench.write(name, "old");
    }
    if python("os.setxattr(f, 'user.note', b'kept'); os.utime(f, (1000, 1000))").status != 0 {
        return skip("this file system has no extended attributes");
    }
    python("os.chown(f, 1234, 5678)");
    let owner =
        |name: &str| bench.path(name).metadata().map(|meta| (meta.uid(), meta.gid())).unwrap();
    let before = owner("gone");
    bench.act(Way::Library, &["rm gone; echo new > draft; mv -f draft changed"]);
    bench.undo(&[]).expect_status(0);
    python("print(os.getxattr(f, 'user.note'), os.stat(f).st_mtime == 1000)")
        .expect_stdout("b'kept' True\nb'kept' False");
    assert_eq!([owner("gone"), owner("changed")], [before; 2]);
}

#[test]
fn every_entry_point_is_saved() {
    for way in GUARDED {
        let bench = Bench::new();
        let program = bench.compile("file_calls.c", &["-D_FORTIFY_SOURCE=2"]);
        bench.command(&program).arg("prepare").run().expect_silence();
        let before = snapshot(&bench.project);
        let done = bench.guarded(way, &[&program, "change"]).run().expect_silence();
        assert!(snapshot(&bench.project).differences(&before).len() >= done.stdout.lines().count());
        bench.undo(&["--all"]).expect_status(0);
        assert_eq!(snapshot(&bench.project).differences(&before), [""; 0], "{way:?}");
    }
}

#[test]
fn nothing_is_saved_when_undo_is_off() {
    let bench = Bench::new();
    bench.shim(&["exec", "--no-undo", "--", "touch", "a"]).run().expect_silence();
    bench.configure("enabled: false");
    bench.act(Way::Preload, &["rm data/precious"]);
    assert!(!bench.exists("~/.hermes/shim/undo"));
}

#[test]
fn a_write_through_a_link_in_an_unsaved_place_is_saved() {
    for (link, way) in ["node_modules/l", "$TMPDIR/l"].into_iter().zip(GUARDED) {
        let bench = Bench::new();
        bench.act(
            way,
            &[format!("mkdir node_modules; ln data/precious {link}"), format!("echo new > {link}")],
        );
        bench.undo(&[]).expect_status(0);
        assert_eq!(bench.read("data/precious"), "a day's work\n", "{link}");
    }
}
