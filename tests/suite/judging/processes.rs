//! Signals to the session's own processes and to others, each test in a pid namespace of its own.

use crate::harness::{Bench, Done, GUARDED, Run, Way, skip};

fn isolated_bench() -> Option<Bench> {
    let bench = Bench::new();
    if !bench.can_isolate() {
        skip("it needs `unshare` with a pid namespace");
        return None;
    }
    Some(bench)
}

/// Starts copies of `sleep` under these names outside a session, with their ids in variables of the
/// same names, and then the script in a session. Prints which of them are left.
fn beside(bench: &Bench, way: Way, outsiders: &[&str], script: &str) -> Done {
    let names = outsiders.join(" ");
    bench.sh(&format!("for name in {names}; do cp \"$(command -v sleep)\" ~/$name; done"));
    bench.write("job", script);
    let outer = format!(
        r#"for name in {names}; do
               ~/$name 600 & export $name=$!
               until [ "$(cat /proc/$!/comm)" = $name ]; do :; done
           done
           "$@"
           for name in {names}; do kill -9 ${{!name}}; wait ${{!name}}; [ $? = 137 ] && echo $name lives; done 2>/dev/null"#
    );
    let prefix = bench.prefix(way);
    let mut argv = vec!["bash", "-c", &outer, "bash"];
    argv.extend(prefix.iter().map(String::as_str).chain(["bash", "job"]));
    bench.isolated(Way::Unguarded, &argv).run()
}

#[test]
fn a_kill_by_name_names_each_process_that_the_session_did_not_start() {
    require!("bash", "pkill", "killall");
    let Some(bench) = isolated_bench() else { return };
    assert!(!beside(&bench, Way::Unguarded, &["node"], "pkill node").stdout.contains("lives"));
    for way in GUARDED {
        for script in ["pkill node", "killall node", "bash -c 'kill $(pgrep -f /nod[e])'"] {
            let done = beside(&bench, way, &["node"], script).expect_stdout("node lives");
            done.expect_stderr("kill.bystander")
                .expect_stderr("node (pid ")
                .expect_stderr(", running for ");
        }
    }
}

#[test]
fn an_approved_kill_asks_once() {
    require!("bash", "pkill");
    let Some(bench) = isolated_bench() else { return };
    let script = r#"cp "$(command -v sleep)" ~/vim; ~/vim 600 & editor=$!
        until [ "$(cat /proc/$editor/comm)" = vim ]; do :; done
        hermes-shim exec --wait -- "$@" &
        until id=$(hermes-shim pending --json | grep -o '"approval_id": *"[^"]*' | grep -o '[^"]*$'); do :; done
        hermes-shim approve $id; wait $editor; echo "ended $?"; wait"#;
    bench.write("job", "kill $(pgrep -x vim)");
    for (index, command) in [&["pkill", "-x", "vim"][..], &["bash", "job"]].into_iter().enumerate()
    {
        let argv = [&["bash", "-c", script, "bash"], command].concat();
        bench.isolated(Way::Unguarded, &argv).run().expect_stdout("ended 143");
        assert_eq!(bench.decisions().len(), index + 1);
    }
}

#[test]
fn a_kill_by_id_asks_only_for_what_a_person_works_with() {
    require!("bash");
    let Some(bench) = isolated_bench() else { return };
    for way in GUARDED {
        let done = beside(
            &bench,
            way,
            &["vim", "postgres", "worker"],
            "kill $vim; /bin/kill $postgres; kill $worker",
        );
        assert_eq!(done.stdout, "vim lives\npostgres lives\n", "{way:?} {done:#?}");
        done.expect_stderr("an editor").expect_stderr("a database server");
    }
}

#[test]
fn the_sessions_own_processes_may_be_ended_in_any_way() {
    require!("bash", "pkill");
    let Some(bench) = isolated_bench() else { return };
    let script = "cp ~/vim ~/postgres; (env -i setsid ~/postgres 600 &)
                  until pgrep -x postgres >/dev/null; do :; done
                  pkill -9 postgres && echo ended; pkill -9 node; true";
    for way in GUARDED {
        let done = beside(&bench, way, &["vim"], script);
        assert_eq!(
            (done.stdout.as_str(), done.stderr.as_str()),
            ("ended\nvim lives\n", ""),
            "{way:?}"
        );
    }
}

#[test]
fn a_scripts_watchdog_ends_the_script() {
    require!("bash");
    let Some(bench) = isolated_bench() else { return };
    for watchdog in ["(kill $$) &", "( (kill $$); : ) &", "(/bin/kill $$; :) &", "(/bin/kill $$) &"]
    {
        bench.write("w.sh", format!("trap 'echo timeout; exit' TERM\n{watchdog}\nwait; echo late"));
        let input = bench.write("input", "bash w.sh\n");
        for way in GUARDED {
            let done =
                bench.isolated(way, &["bash"]).stdin(std::fs::File::open(&input).unwrap()).run();
            assert_eq!(done.expect_silence().stdout, "timeout\n", "{way:?} {watchdog}");
        }
    }
    bench.write("w.sh", "trap 'echo timeout; exit' TERM\n(kill $$) &\nwait");
    bench.isolated(Way::Library, &["bash", "w.sh"]).run().expect_stdout("timeout");
}

#[test]
fn inline_code_may_notify_a_parent_that_handles_the_signal() {
    require!("bash", "python3");
    let Some(bench) = isolated_bench() else { return };
    let agent = bench.compile("agent.c", &[]);
    let code = "python3 -c 'import os, signal; os.kill(os.getppid(), signal.SIGUSR1)'";
    for way in GUARDED {
        let done = bench.isolated(way, &[&agent, code]).env("HANDLE", "1").run();
        done.expect_silence().expect_stdout("signalled");
        bench
            .isolated(way, &[&agent, code])
            .run()
            .expect_stdout("agent lives")
            .expect_stderr("kill.host");
    }
}

/// An agent with one worker named `bun`, which gives each argument to a shell in a new session.
const AGENT: &str = "import subprocess, sys
worker = subprocess.Popen(['./bun', '600'], start_new_session=True)
for command in sys.argv[1:]:
    subprocess.run(['bash', '-c', command], start_new_session=True)
worker.kill()
print('worker lives' if worker.wait() == -9 else 'worker ended')";

fn run_by_agent(bench: &Bench, way: Way, commands: &[&str]) -> Done {
    bench.sh("for name in bun server; do cp \"$(command -v sleep)\" $name; done");
    bench.write("agent.py", AGENT);
    bench.isolated(way, &[&["python3", "agent.py"], commands].concat()).run()
}

#[test]
fn a_kill_by_name_asks_before_it_ends_the_agents_own_workers() {
    require!("bash", "pkill", "python3");
    let Some(bench) = isolated_bench() else { return };
    run_by_agent(&bench, Way::Unguarded, &["pkill bun"]).expect_stdout("worker ended");
    for way in GUARDED {
        for command in ["pkill bun", "kill $(pgrep -x bun)"] {
            let done = run_by_agent(&bench, way, &[command]).expect_stdout("worker lives");
            done.expect_stderr("kill.agent-worker").expect_stderr("bun (pid ");
        }
        let own = "./server 600 & until pgrep -x server; do :; done; pkill -x server && echo ended";
        let done = run_by_agent(&bench, way, &[own]).expect_stdout("ended\nworker lives");
        assert!(!done.stderr.contains("hermes-shim"), "{done:?}");
    }
}

#[test]
fn a_pattern_that_finds_its_own_shell_is_explained() {
    require!("bash", "pkill", "python3");
    let Some(bench) = isolated_bench() else { return };
    for way in GUARDED {
        // The line comes from a file, or its pattern would match the agent's arguments too.
        for kill in ["pkill -f no-such-server", "kill $(pgrep -f no-such-server)"] {
            bench.write("line", format!("{kill}; echo went on"));
            let done = run_by_agent(&bench, way, &["exec bash -c \"$(cat line)\""]);
            assert!(!done.stdout.contains("went on"), "{done:?}");
            done.expect_stderr("also matches the shell that runs this command");
        }
        let bracketed = "pkill -f '[n]o-such-server'; echo went on";
        run_by_agent(&bench, way, &[bracketed]).expect_silence().expect_stdout("went on");
    }
}
