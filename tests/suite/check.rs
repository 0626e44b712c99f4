//! `check` and `rules`. The commands here are only ever text.

use std::fs::File;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Bench, Done, Run};

/// A repository with uncommitted work, a stash and an unmerged branch.
const REPOSITORY: &str = r#"
mkdir -p src docs/guides node_modules/x target dist build ~/Documents ~/.ssh
for f in src/main.rs docs/guides/a.md notes.txt file.txt run.sh ~/Documents/a.pdf ~/.ssh/id_ed25519; do echo 1 >"$f"; done
git init -qb main . && git add . && git commit -qm one && git commit -qm two --allow-empty
git switch -qc unmerged && git commit -qm three --allow-empty && git switch -q main
echo 2 >>notes.txt && git stash -q
for f in src/main.rs docs/guides/a.md notes.txt file.txt untracked.txt; do echo 3 >>"$f"; done
"#;

fn check(bench: &Bench, text: &str) -> Done {
    bench.shim(&["check", "--", text]).run()
}

fn batch(bench: &Bench, profile: &str, input: &str) -> Vec<Value> {
    let input = File::open(bench.write("~/batch", input)).unwrap();
    let done = bench.shim(&["check", "--batch", "--profile", profile]).stdin(input).run();
    done.expect_status(0).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn expect(bench: &Bench, status: i32, texts: &[&str]) {
    for text in texts {
        let done = check(bench, text);
        assert_eq!(done.status, status, "{text}\n{}{}", done.stdout, done.stderr);
    }
}

/// The cases are model-labelled. `stop` is ask or block.
#[test]
fn the_labelled_cases_get_their_verdicts() {
    require!("git");
    let bench = Bench::new();
    bench.sh(REPOSITORY);
    let lines = [
        include_str!("../cases/commands.jsonl"),
        include_str!("../cases/programs.jsonl"),
        include_str!("../cases/context.jsonl"),
        include_str!("../cases/spellings.jsonl"),
    ]
    .concat();
    let cases: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut wrong = Vec::new();
    for profile in ["balanced", "strict"] {
        let cases: Vec<&Value> = cases
            .iter()
            .filter(|case| case["profile"].as_str().unwrap_or("balanced") == profile)
            .collect();
        let input: String = cases
            .iter()
            .map(|case| format!("{}\n", json!({ "command": case["command"] })))
            .collect();
        let answers =
            batch(&bench, profile, &input.replace("/home/user", bench.home.to_str().unwrap()));
        assert_eq!(answers.len(), cases.len());
        for (case, answer) in cases.iter().zip(answers) {
            let verdict = &answer["verdict"];
            if *verdict != case["expect"] && (case["expect"] != "stop" || verdict == "allow") {
                wrong.push(format!("{verdict} for {case}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn check_explains_and_runs_nothing() {
    let bench = Bench::new();
    let done = check(&bench, "touch first\nsudo rm -r data").expect_status(10);
    let target = format!("target:  {}", bench.path("data").display());
    done.expect_stdout("ask: delete.recursive: ")
        .expect_stdout("line 2:  sudo rm -r data")
        .expect_stdout(&target)
        .expect_stdout("instead: ");
    assert!(!bench.exists("first") && bench.exists("data/precious"));
    check(&bench, "ls").expect_status(0).expect_stdout("allow");
    bench.shim(&["check", "--", "sh", "-c", "ls; reboot"]).run().expect_status(11);
    bench.shim(&["check"]).run().expect_status(2);
}

#[test]
fn json_names_the_part_of_the_text() {
    let answer =
        Bench::new().shim(&["check", "--json", "--", "ls; reboot"]).run().expect_status(11).json();
    assert_eq!(answer["verdict"], "block");
    assert_eq!(answer["findings"][0]["rule"], "system.shutdown");
    assert_eq!(answer["findings"][0]["span"], json!({ "start": 4, "end": 10 }));
}

#[test]
fn terminal_controls_in_a_command_are_shown_as_text() {
    let done =
        check(&Bench::new(), "rm -r $'a\\e[2Kb'").expect_status(10).expect_stdout("a\\x1b[2Kb");
    assert!(!done.stdout.contains('\x1b'));
}

#[test]
fn a_batch_answers_every_line_even_a_bad_or_huge_one() {
    let huge = json!({ "command": "a".repeat(30 << 20) });
    let input = format!(
        "not json\n\n{{\"cmd\": 1}}\n{huge}\n{{\"command\": \"ls\"}}\r\n{{\"command\": \"reboot\"}}"
    );
    let answers = batch(&Bench::new(), "balanced", &input);
    assert!(answers[..3].iter().all(|answer| answer["error"].is_string()));
    let verdicts: Vec<&Value> = answers[3..].iter().map(|answer| &answer["verdict"]).collect();
    assert_eq!(verdicts, ["ask", "allow", "block"]);
}

#[test]
fn links_are_followed_as_the_program_would() {
    let bench = Bench::new();
    bench.sh("ln -s \"$PWD/data\" \"$TMPDIR/link\"; ln -s /etc/hosts hosts; ln -s ~ home; ln -s loop loop");
    expect(&bench, 0, &["rm -r $TMPDIR/link", "rm -r home", "rm hosts", "echo x > loop"]);
    expect(&bench, 10, &["rm -r $TMPDIR/link/", "rm -r $TMPDIR/link/../data", "echo x > hosts"]);
    expect(&bench, 11, &["rm -r home/"]);
}

#[test]
fn git_commands_ask_only_if_they_lose_work() {
    require!("git");
    let bench = Bench::new();
    bench.sh("git init -qb main .; git add .; git commit -qm one; git branch merged; git commit -qm two --allow-empty; git config alias.undo 'reset --hard'");
    let harmless_while_clean =
        ["git reset --hard", "git checkout .", "git restore data", "git clean -fd", "git undo"];
    expect(&bench, 0, &harmless_while_clean);
    expect(&bench, 0, &["git branch -D merged"]);
    expect(
        &bench,
        10,
        &[
            "git branch -D main",
            "git reset --hard HEAD~1",
            "echo x > data/precious; git reset --hard",
        ],
    );
    bench.sh("echo more >> data/precious; touch new");
    expect(&bench, 10, &harmless_while_clean);
}

#[test]
fn what_git_tracks_is_neither_scratch_nor_lost() {
    require!("git");
    let bench = Bench::new();
    bench.sh("mkdir build dist; touch build/a.sh dist/a.js a b c d e; git init -q; git add build a b c d e; git commit -qm one");
    expect(&bench, 0, &["rm -r dist", "rm a b c d e"]);
    expect(&bench, 10, &["rm -r build", "find . -name build -exec rm -r {} +"]);
    bench.sh("for f in a b c d e; do echo changed > $f; done");
    expect(&bench, 10, &["rm a b c d e", "rm ?"]);
}

#[test]
fn looking_at_a_repository_runs_nothing_of_its_choosing() {
    require!("git");
    let bench = Bench::new();
    bench.sh("git init -q; git add .; git commit -qm one; echo '* filter=x' > .gitattributes; echo 'a day is lost' | cut -c-12 > data/precious
              git config filter.x.clean 'touch ran; cat'; git config core.fsmonitor 'touch ran'");
    expect(&bench, 10, &["git reset --hard"]);
    assert!(!bench.exists("ran"));
    bench.sh("git status");
    assert!(bench.exists("ran"));
}

const PACK: &str = r#"[[rule]]
id = "team.deploy"
description = "Deploys to production"
alternative = "Deploy to staging."
match = ["deploy prod"]
catches = ["deploy prod"]
passes = ["deploy staging"]
"#;

#[test]
fn packs_come_from_the_home_and_the_workspace() {
    for folder in ["~/.hermes/shim/rules", ".hermes-shim/rules"] {
        let bench = Bench::new();
        let file = format!("{folder}/team.toml");
        bench.write(&file, PACK);
        check(&bench, "deploy prod").expect_status(10).expect_stdout("team.deploy");
        bench
            .shim(&["rules"])
            .run()
            .expect_status(0)
            .expect_stdout("team.deploy")
            .expect_stdout("git.clean");
        bench
            .shim(&["rules", "team.deploy"])
            .run()
            .expect_status(0)
            .expect_stdout("Deploy to staging.");
        bench.shim(&["rules", "test"]).run().expect_status(0).expect_stdout(" 0 wrong");

        bench.write(&file, PACK.replace("deploy staging", "deploy prod now"));
        bench
            .shim(&["rules", "test"])
            .run()
            .expect_status(1)
            .expect_stdout("does not pass: deploy prod now");
        bench.write(&file, PACK.replace("match", "matches"));
        check(&bench, "ls").expect_status(1).expect_stderr("team.toml:5: unknown field `matches`");
    }
}

#[test]
fn an_unknown_rule_is_an_error() {
    Bench::new().shim(&["rules", "nope"]).run().expect_status(1).expect_stderr("no rule `nope`");
}

#[test]
fn the_page_of_rules_is_current() {
    let page =
        std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/rules.md"))
            .unwrap();
    let made = Bench::new().shim(&["rules", "--markdown"]).run().expect_status(0).stdout;
    assert!(page == made, "run `cargo run -- rules --markdown > docs/rules.md`");
}
