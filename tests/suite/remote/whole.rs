//! Nobody approves what they could not see.

use serde_json::Value;

use super::support::{Serve, guarded, text};
use crate::harness::{Bench, Run, until};

/// Makes 300 folders whose names take some 20 KB.
pub fn many_folders(bench: &Bench) -> Vec<String> {
    let names: Vec<String> =
        (0..300).map(|n| format!("{}-{n:03}", "long-name".repeat(7))).collect();
    for name in &names {
        bench.write(&format!("{name}/work"), "1");
    }
    names
}

fn lines(list: &Value) -> String {
    list.as_array().unwrap().iter().map(text).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_long_command_and_all_its_targets_reach_the_api_and_pending() {
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let whole = format!("rm -r {}", many_folders(&bench).join(" "));
    let script = format!("echo start\n{whole}\necho end");
    let direct: Vec<&str> = whole.split(' ').collect();
    for argv in [&direct[..], &["sh", "-c", &whole], &["sh", "-c", &script]] {
        let session = guarded(&bench, argv);
        bench.requests(1);
        let request = &serve.get("/v1/approvals")[0];
        assert!(text(&request["command"]).contains(&whole));
        let finding = &request["findings"][0];
        assert!(text(&finding["command"]).ends_with("more words left out]"));
        assert_eq!(finding["targets"].as_array().unwrap().len(), 300);
        assert!(request["damage"]["files"] == 300 || request["damage"]["partial"] == true);

        let listed = bench.shim(&["pending"]).run().expect_stdout(&whole).stdout;
        assert_eq!(listed.lines().filter(|line| line.starts_with("    on /")).count(), 300);
        serve.resolve(request, "deny");
        session.finish().expect_stderr("more bytes").expect_stderr("and 297 more");
    }
}

#[test]
fn a_prompt_counts_what_it_leaves_out() {
    let bench = Bench::new();
    let watch = bench.shim(&["watch", "--no-notify"]).start();
    let _session =
        bench.shim(&["exec", "--wait", "--", "rm", "-r"]).args(many_folders(&bench)).start();
    crate::harness::wait_for("the card", || watch.stdout().contains("approve ").then_some(()));
    let card = watch.stdout();
    for part in ["lines left out", "300 targets:", "-299"] {
        assert!(card.replace("\n              ", "").contains(part), "no {part:?} in {card}");
    }
}

#[test]
fn the_flagged_part_of_a_script_comes_with_the_script() {
    let bench = Bench::new();
    let script = "echo one\nrm -r data\necho two";
    let _session = bench.shim(&["exec", "--wait", "--", "sh", "-c", script]).start();
    let request = &bench.requests(1)[0];
    assert_eq!((text(&request["command"]), text(&request["script"])), ("rm -r data", script));
    bench.shim(&["pending"]).run().expect_stdout("    | echo two\n");
}

#[test]
fn a_refusal_quotes_the_command_and_not_the_agent_s_wrapper() {
    require!("bash");
    let bench = Bench::new();
    let wrapped = "true && eval 'ls && rm -r data' < /dev/null && pwd -P >| \"$TMPDIR\"/cwd";
    let done = guarded(&bench, &["bash", "-c", wrapped]).finish();
    done.expect_stderr("refused `ls && rm -r data`");
    let bare = guarded(&bench, &["/bin/sh", "-c", "echo 'a b'; rm -r data"]).finish();
    bare.expect_stderr("refused `echo 'a b'; rm -r data`");
}

#[test]
fn a_request_names_a_link_s_target_and_the_files_that_would_be_lost() {
    let bench = Bench::new();
    let thesis = bench.write("~/papers/thesis.tex", "years");
    std::os::unix::fs::symlink(bench.path("~/papers"), bench.path("link")).unwrap();
    let _session = bench.shim(&["exec", "--wait", "--", "rm", "-r", "link/"]).start();
    let request = &bench.requests(1)[0];
    let papers = bench.path("~/papers").display().to_string();
    bench.shim(&["pending"]).run().expect_stdout(&format!("    on {papers}\n"));
    let named = format!("git cannot restore {}", thesis.display());
    assert!(
        lines(&request["damage"]["summary"]).contains(&named)
            || request["damage"]["partial"] == true
    );
    let covered = format!("on anything in {}, and on {papers}", bench.project.display());
    assert!(lines(&request["covers"]["session"]).ends_with(&covered), "{request}");
}

/// Three deletes wait at once: `a`, and `a` again by another spelling, and `b`.
fn three_waiting(bench: &Bench, last: &str) -> (crate::harness::Background, Value) {
    for folder in ["a", last] {
        bench.write(&format!("{folder}/work"), "1");
    }
    let last = bench.path(last).display().to_string();
    bench.write("agent", format!("rm -rf a & rm -fr ./a & rm -r {last} & wait; {}", until("end")));
    let session = bench.shim(&["exec", "--wait", "--timeout", "300", "--", "sh", "agent"]).start();
    let first = bench.requests(3).into_iter().find(|it| it["command"] == "rm -rf a").unwrap();
    (session, first)
}

#[test]
fn a_grant_releases_the_waiting_requests_that_it_covers_and_no_others() {
    for (flag, other, left) in
        [("--session", "b", 0), ("--session", "~/b", 1), ("--always", "b", 1)]
    {
        let bench = Bench::new();
        let (_session, first) = three_waiting(&bench, other);
        bench.shim(&["approve", text(&first["approval_id"]), flag]).run().expect_status(0);
        let waiting = bench.shim(&["pending", "--json"]).run().json();
        assert_eq!(waiting.as_array().unwrap().len(), left, "{flag} {other}");
        let logged = crate::harness::wait_for("the log", || {
            Some(bench.decisions()).filter(|all| all.len() == 3 - left)
        });
        assert!(logged.iter().all(|it| it["allowed"] == true && it["by"] == "cli"));
        assert_eq!(logged.iter().filter(|it| it["how"] == "person").count(), 1);
        assert!(left == 0 || bench.exists(other));
    }
}
