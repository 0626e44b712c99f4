//! What is masked, and for whom.

use serde_json::json;

use super::{AGENT, KEY, MASK, agent, bench, env_file, seen};
use crate::harness::{Bench, Run};

#[test]
fn a_secret_is_masked_whichever_program_prints_it() {
    require!("python3");
    let bench = bench();
    assert_eq!(seen(&bench, &["cat .env"]), env_file().replace(KEY, MASK));
    for command in [
        "grep -rn PAYMENTS . >&2",
        "bash -xc '. ./.env'",
        ". ./.env; printf %s \"${PAYMENTS_KEY:0:9}\"; sleep .2; echo \"${PAYMENTS_KEY:9}\"",
        "base64 .env",
        "env -i /bin/cat .env",
        "grep --color=always 2Lm .env",
    ] {
        let output = seen(&bench, &[command]);
        assert!(output.contains(MASK) && !output.contains(&KEY[..9]), "{command}: {output}");
    }
}

#[test]
fn secrets_come_from_the_environment_and_from_settings_and_logins() {
    require!("python3");
    let bench = Bench::new();
    bench.write("~/.git-credentials", "https://me:a1b2c3d4e5f6@git.example\n");
    bench.write(".mcp.json", r#"{"mcpServers": {"a": {"env": {"A_TOKEN": "f6e5d4c3b2a1"}}}}"#);
    let code = "tool('echo $URL $TRACKER_TOKEN a1b2c3d4e5f6 f6e5d4c3b2a1')";
    let mut session = agent(&bench, code);
    session.env("TRACKER_TOKEN", KEY).env("URL", "pg://app:p%40ss1word@db/app");
    assert_eq!(
        session.run().stdout,
        "pg://app:[REDACTED:URL]@db/app [REDACTED:TRACKER_TOKEN] [REDACTED:git-credentials] \
         [REDACTED:A_TOKEN]\n"
    );
}

#[test]
fn a_file_counts_from_the_moment_it_is_written_and_a_second_value_has_its_own_mask() {
    require!("python3", "git");
    let bench = Bench::new();
    bench.sh("git init -q");
    let first = "mkdir -p api/v1; echo A_KEY=a1b2c3d4e5 >api/v1/.dev.vars; cat api/v1/.dev.vars";
    let second = "echo A_KEY=e5d4c3b2a1 >.envrc; cat .envrc api/v1/.dev.vars";
    assert_eq!(
        seen(&bench, &[first, second]),
        "A_KEY=[REDACTED:A_KEY]\nA_KEY=[REDACTED:A_KEY:2]\nA_KEY=[REDACTED:A_KEY]\n"
    );
}

#[test]
fn an_env_file_elsewhere_counts_once_a_command_leads_to_it() {
    require!("python3");
    let bench = Bench::new();
    bench.write("~/other/.env", env_file());
    for command in ["cd ~/other && cat .e*", "(cd ~; cat other/.env)", "cat \"$HOME\"/other/.env"] {
        assert_eq!(seen(&bench, &[command]), env_file().replace(KEY, MASK), "{command}");
    }
}

#[test]
fn a_value_with_a_byte_that_is_no_utf8_is_masked() {
    require!("python3");
    let bench = Bench::new();
    bench.write(".env", [b"PAYMENTS_KEY=\xe4", KEY.as_bytes()].concat());
    agent(&bench, "assert run('cat .env')[1].endswith(b':PAYMENTS_KEY]')").run().expect_status(0);
}

#[test]
fn a_shell_that_is_a_wrapper_script_is_masked() {
    require!("python3");
    let bench = bench();
    bench.write("claude", AGENT);
    bench.script("shell", "#!/bin/sh\nexec bash \"$@\"\n");
    let code = "print(subprocess.check_output(['./shell', '-c', 'cat .env'], input='', text=True, start_new_session=True), end='')";
    let output = bench.shim(&["exec", "--", "python3", "claude", code]).run().stdout;
    assert_eq!(output, env_file().replace(KEY, MASK));
}

#[test]
fn a_lasting_shell_is_masked_though_it_started_before_the_first_secret() {
    require!("python3");
    let code = "shell = start('exec bash', stdin=PIPE, bufsize=0)
shell.stdin.write(b'echo\\n')
shell.stdout.readline()
open('.env', 'w').write(sys.argv[2])
print(shell.communicate(b'cat .env')[0].decode())";
    agent(&Bench::new(), code).arg(env_file()).run().expect_stdout(MASK);
}

#[test]
fn a_value_that_git_tracks_is_no_secret() {
    require!("python3", "git");
    let bench = bench();
    bench.write("compose.yml", format!("key: {KEY}\n"));
    bench.sh("git init -q; git add compose.yml");
    assert_eq!(seen(&bench, &["cat .env"]), env_file());
}

#[test]
fn programs_get_the_real_value_and_the_log_does_not() {
    require!("python3");
    let bench = bench();
    bench.write(&format!("{KEY}/notes"), "kept");
    let uses = "export $(cat .env | xargs); echo $PAYMENTS_KEY >used; cp .env copy";
    seen(&bench, &[uses, "rm -r $(cat used)"]);
    assert_eq!((bench.read("used"), bench.read("copy")), (format!("{KEY}\n"), env_file()));
    let log = json!(bench.decisions()).to_string();
    assert!(log.contains(MASK) && !log.contains(KEY), "{log}");
}

#[test]
fn auto_masks_for_a_known_agent_but_not_what_it_runs_for_itself() {
    require!("python3");
    let bench = bench();
    bench.write("~/.claude/settings.json", r#"{"apiKeyHelper": "tail -n1 .env"}"#);
    bench.script("~/bin/gh", "#!/bin/sh\ntail -n1 .env\n");
    let code = "tool('tail -n1 .env')
subprocess.run('tail -n1 .env', shell=True)
for own in ['sh', '-c', 'tail -n1 .env'], [os.path.expanduser('~/bin/gh'), 'auth', 'token']:
    print(subprocess.check_output(own, text=True), end='')";
    let line = format!("PAYMENTS_KEY={KEY}\n");
    for (name, flag, first) in [
        ("claude", "--mask=auto", line.replace(KEY, MASK)),
        ("claude", "--mask=off", line.clone()),
        ("report.py", "--mask=auto", line.clone()),
    ] {
        bench.write(name, AGENT);
        let done = bench.shim(&["exec", flag, "--", "python3", name, code]).run();
        assert_eq!(done.stdout, first + &line.repeat(3), "{name} {flag}: {}", done.stderr);
    }
}

#[test]
fn an_mcp_server_is_masked_and_a_language_server_is_not() {
    require!("python3");
    let bench = bench();
    bench.write("claude", AGENT);
    let message = format!(r#"{{"jsonrpc":"2.0","result":"{KEY}"}}"#);
    bench.write("mcp", &message);
    bench.write("lsp", format!("Content-Length: 60\n\n{message}"));
    let code = "for name in 'mcp', 'lsp': print(subprocess.run(['cat', name], input='', stdout=PIPE, text=True).stdout)";
    let output = bench.shim(&["exec", "--", "python3", "claude", code]).run().stdout;
    assert_eq!(output, format!("{}\n{}\n", message.replace(KEY, MASK), bench.read("lsp")));
}

#[test]
fn the_hook_masks_a_tools_result() {
    let bench = bench();
    bench.write("call", json!({"tool_response": {"file": {"content": env_file()}}}).to_string());
    let hook = ["exec", "--mask=on", "--", "sh", "-c", "hermes-shim hook claude --results <call"];
    let reply = bench.shim(&hook).run().json();
    let content = &reply["hookSpecificOutput"]["updatedToolOutput"]["file"]["content"];
    assert_eq!(*content, env_file().replace(KEY, MASK));
}

#[test]
fn the_hook_learns_from_the_file_that_a_tool_has_read() {
    let bench = Bench::new();
    let file = bench.write("~/other/.env", env_file());
    let call = json!({"tool_input": {"file_path": file}, "tool_response": env_file()});
    bench.write("call", call.to_string());
    let hook = ["exec", "--mask=on", "--", "sh", "-c", "hermes-shim hook claude --results <call"];
    let reply = bench.shim(&hook).run().json();
    assert_eq!(reply["hookSpecificOutput"]["updatedToolOutput"], env_file().replace(KEY, MASK));
}

#[test]
fn doctor_says_which_holds() {
    let bench = Bench::new();
    bench.script("codex", "#!/bin/sh\n");
    bench.shim(&["doctor", "./codex"]).run().expect_stdout("secrets are masked for codex");
    bench.shim(&["doctor", "cat"]).run().expect_stdout("pass `--mask on`");
    bench.write("~/.hermes/shim.yaml", "secrets: {mask: off}\n");
    bench.shim(&["doctor", "./codex"]).run().expect_stdout("secrets.mask is off");
}
