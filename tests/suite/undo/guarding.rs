//! The judge's part in changes of files: protected paths, mass deletes and profile `relaxed`.

use std::process::Command;

use crate::harness::{Bench, GUARDED, Run, Way, until};

/// A program that the judge cannot read as text.
fn python(bench: &Bench, way: Way, code: &str) -> Command {
    bench.write("../job.py", format!("import os, shutil\nos.chdir(os.environ['HOME'])\n{code}"));
    bench.guarded(way, &["python3", "-S", "../job.py"])
}

fn waiting(bench: &Bench, flags: &[&str], argv: &[&str]) -> Command {
    let mut exec = bench.shim(&["exec", "--wait"]);
    exec.args(flags).arg("--").args(argv);
    exec
}

#[test]
fn a_protected_path_is_refused_to_any_program_by_any_way() {
    require!("python3");
    let ways = [
        "open('.bashrc', 'a')",
        "os.remove('.bashrc')",
        "os.rename('.bashrc', 'old')",
        "open('.bashrc.tmp.1', 'w').close(); os.replace('.bashrc.tmp.1', '.bashrc')",
        "open('.zshrc', 'w')",
        "open('.ssh/authorized_keys', 'x')",
        "os.symlink('.bashrc', 'plain'); os.truncate('plain', 0)",
        "os.rename('.ssh', 'keys')",
    ];
    for (code, way) in ways.into_iter().flat_map(|code| GUARDED.map(|way| (code, way))) {
        let bench = Bench::new();
        for name in ["~/.bashrc", "~/dotfiles/zsh", "~/.ssh/config"] {
            bench.write(name, "mine");
        }
        bench.sh("ln -s dotfiles/zsh ~/.zshrc");
        let done = python(&bench, way, code).run();
        assert!(
            done.stderr.contains("[Errno 13]") && done.stderr.contains("Rule protected."),
            "{way:?} {code} {done:#?}"
        );
        assert!(
            bench.read("~/.bashrc") == "mine"
                && bench.read("~/.zshrc") == "mine"
                && !bench.exists("~/.ssh/authorized_keys")
        );
        assert_eq!(bench.decisions().len(), 1, "{way:?} {code}");
    }
}

#[test]
fn the_guards_settings_are_blocked_even_under_yolo() {
    require!("python3");
    for way in GUARDED {
        let bench = Bench::new();
        python(&bench, way, "open('.hermes/shim.yaml', 'w')")
            .env("HERMES_YOLO_MODE", "1")
            .run()
            .expect_stderr("blocked");
        assert!(!bench.exists("~/.hermes/shim.yaml"));
    }
}

#[test]
fn one_action_asks_once_and_names_the_real_file() {
    require!("python3");
    let bench = Bench::new();
    bench.write("~/.bashrc", "mine\n");
    bench.write("../job.py", "import os\nf = os.open(os.environ['HOME'], os.O_PATH); rc = f'/proc/self/fd/{f}/.bashrc'\nopen(rc + '.tmp.7', 'w').close(); os.replace(rc + '.tmp.7', rc); open(rc, 'a')");
    for command in [
        &["python3", "../job.py"][..],
        &["sh", "-c", "sed -i 1d ~/.bashrc"],
        &["sh", "-c", "cp data/precious ~/.bashrc; true"],
    ] {
        let running = waiting(&bench, &["--backstop", "on"], command).start();
        let request = bench.answer_next("approve", &[]);
        assert_eq!(request["findings"][0]["targets"][0], bench.path("~/.bashrc").to_str().unwrap());
        assert!(request["damage"]["summary"].to_string().contains("can be undone"), "{request:#}");
        running.finish().expect_silence();
    }
    assert_eq!(bench.decisions().len(), 3);
}

#[test]
fn a_programs_own_files_are_its_own_business_but_our_hook_is_not() {
    require!("python3");
    let bench = Bench::new();
    let rewrite = "import os, sys\npath = os.environ['HOME'] + '/' + sys.argv[1]\nopen(path + '.tmp', 'w').write(sys.argv[2]); os.replace(path + '.tmp', path)";
    for name in ["~/.claude/settings.json", "~/.config/gh/hosts.yml"] {
        bench.write(name, "hermes-shim hook claude");
    }
    let run = |program: &str, file: &str, text: &str| {
        let program = bench.write(&format!("~/bin/{program}"), rewrite);
        bench.guarded(Way::Library, &["python3", "-S", program.to_str().unwrap(), file, text]).run()
    };
    run("gh", ".config/gh/hosts.yml", "token").expect_silence();
    run("claude", ".config/gh/hosts.yml", "token").expect_refusal();
    run("claude", ".claude/settings.json", "dark, hermes-shim hook claude").expect_silence();
    run("claude", ".claude/settings.json", "dark").expect_refusal();
}

fn with_documents() -> Bench {
    let bench = Bench::new();
    for number in 0..30 {
        for folder in ["~/Documents", "~/.config/app", "~/env/site-packages", "own"] {
            bench.write(&format!("{folder}/{number}"), "x");
        }
    }
    bench
}

#[test]
fn a_mass_delete_outside_the_workspace_asks_once_and_the_refusal_holds() {
    require!("python3");
    for way in GUARDED {
        let bench = with_documents();
        let done = python(&bench, way, "shutil.rmtree('Documents', ignore_errors=True)")
            .run()
            .expect_status(0);
        assert_eq!(done.stderr.matches("Rule delete.outside").count(), 1, "{done:#?}");
        assert_eq!(bench.path("~/Documents").read_dir().unwrap().count(), 10);
        bench.undo(&[]).expect_status(0);
        assert_eq!(bench.path("~/Documents").read_dir().unwrap().count(), 30);
    }
}

#[test]
fn hidden_installed_own_and_approved_files_do_not_count() {
    require!("python3");
    let bench = with_documents();
    let code = "shutil.copytree('Documents', 'copy')\nfor folder in '.config', 'env', 'project/own', 'copy': shutil.rmtree(folder)";
    python(&bench, Way::Library, code).run().expect_silence();
    let running = waiting(&bench, &[], &["sh", "-c", "rm -r ~/Documents"]).start();
    bench.answer_next("approve", &[]);
    running.finish().expect_silence();
    assert_eq!(bench.decisions().len(), 1);
}

#[test]
fn relaxed_asks_only_for_what_cannot_be_undone() {
    require!("git");
    let bench = with_documents();
    bench.sh("git init -q; git add own; git commit -qm one; echo work > own/1; mkdir logs; echo x > logs/a.log; echo KEY=1 > .env");
    let relaxed =
        |text: &str| bench.shim(&["exec", "--profile", "relaxed", "--", "sh", "-c", text]).run();
    relaxed("rm -r data && git reset -q --hard").expect_status(0).expect_stderr("hermes-shim undo");
    assert!(
        !bench.exists("data")
            && bench.decisions().iter().all(|decision| decision["how"] == "undoable")
    );
    bench.undo(&["--all"]).expect_status(0);
    assert!(bench.exists("data/precious") && bench.read("own/1") == "work\n");
    bench.configure("exclude: ['*.log']");
    for text in [
        "rm -r ~/Documents",
        "rm -r logs",
        "rm -rf .git",
        "chmod -R 777 data",
        "shred data/precious",
    ] {
        relaxed(text).expect_refusal();
    }
    bench
        .shim(&["exec", "--profile", "relaxed", "--no-undo", "--", "rm", "-r", "data"])
        .run()
        .expect_refusal()
        .expect_stderr("undo is off");
    bench.shim(&["check", "--profile", "relaxed", "--", "rm -r data"]).run().expect_status(10);
}

#[test]
fn relaxed_stops_a_command_at_the_first_file_that_cannot_be_saved() {
    let mut bench = Bench::new();
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    bench.project = elsewhere.path().to_owned();
    bench.write("data/grows", "x");
    bench.configure("max_copy: 4KB");
    let text = format!("touch started; {}; rm -r data", until("go"));
    let running = bench.shim(&["exec", "--profile", "relaxed", "--", "sh", "-c", &text]).start();
    bench.await_file("started");
    bench.write("data/grows", vec![b'x'; 9000]);
    bench.write("go", "");
    running.finish().expect_stderr("max_copy");
    assert!(bench.exists("data/grows"));
}

#[test]
fn a_prompt_says_when_undo_could_not_help() {
    let bench = Bench::new();
    let running = waiting(&bench, &["--no-undo"], &["rm", "-r", "data"]).start();
    assert!(
        bench.answer_next("deny", &[])["damage"]["summary"]
            .to_string()
            .contains("cannot be undone")
    );
    running.finish().expect_status(126);
}

#[test]
fn a_folder_that_the_session_made_may_go_and_one_that_another_made_meanwhile_may_not() {
    let bench = Bench::new();
    let script = format!(
        "sh -c 'mkdir -p made/in; echo 1 > made/in/a; echo K=1 > .env'; sh -c 'rm -r made; rm .env'; touch ready; {}; rm -r theirs",
        until("theirs/go")
    );
    bench.write("job", script);
    let running = bench.guarded(Way::Library, &["sh", "job"]).start();
    bench.await_file("ready");
    bench.write("theirs/go", "work");
    running.finish().expect_refusal();
    assert!(!bench.exists("made") && !bench.exists(".env") && bench.exists("theirs/go"));
}

#[test]
fn a_script_that_redirects_over_the_users_env_asks() {
    for way in GUARDED {
        let bench = Bench::new();
        bench.write(".env", "KEY=real\n");
        bench.write("job", "echo A=1 >> .env; echo B=1 > .env.local; echo KEY= > .env");
        bench.guarded(way, &["sh", "job"]).run().expect_refusal();
        assert_eq!(
            (bench.read(".env"), bench.decisions().len()),
            ("KEY=real\nA=1\n".into(), 1),
            "{way:?}"
        );
    }
}

#[test]
fn a_user_s_path_rule_holds_for_a_redirection_in_a_script() {
    for way in GUARDED {
        let bench = Bench::new();
        let rule =
            "[[rule]]\nid = 'own.vault'\ndescription = 'd'\nalternative = 'a'\npaths = ['~/vault']";
        bench.write("~/.hermes/shim/rules/own.toml", rule);
        bench.write("~/vault/key", "old\n");
        bench.write("job", "echo fine > other; echo new > ~/vault/key");
        bench.guarded(way, &["sh", "job"]).run();
        assert_eq!(bench.read("~/vault/key"), "old\n", "{way:?}");
        assert_eq!(bench.read("other"), "fine\n", "{way:?}");
    }
}

#[test]
fn a_harmless_file_in_a_repository_does_not_clear_the_rest_of_it() {
    require!("git", "python3");
    let bench = Bench::new();
    bench.sh("git init -q");
    bench.write("tidy.py", "import os\nos.remove('.git/description')\nos.remove('.git/HEAD')");
    bench.guarded(Way::Library, &["python3", "tidy.py"]).run().expect_stderr("protected.git");
    assert!(bench.exists(".git/HEAD") && !bench.exists(".git/description"));
}

#[test]
fn the_sessions_own_files_stay_its_own_under_another_name() {
    let bench = Bench::new();
    let text = "mkdir ~/made; cd ~/made; for n in $(seq 30); do echo $n > $n; ln $n $n.old; rm $n.old; done";
    bench.guarded(Way::Library, &["sh", "-c", text]).run().expect_silence();
}
