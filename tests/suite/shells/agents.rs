//! `init --agents`. Scripts stand in for the agents.

use super::Shell;
use crate::harness::{Bench, Done, Run};

const AGENTS: [&str; 5] = ["claude", "codex", "gemini", "opencode", "hermes"];

/// Runs `before`, loads the integration twice, and runs `lines`.
fn run(shell: Shell, before: &str, lines: &str) -> Done {
    let bench = Bench::new();
    for agent in AGENTS {
        let says = "echo ${0##*/} ${HERMES_SHIM_SESSION:+guarded} $# \"$2\"; exit 7";
        // Masking gives Gemini CLI a policy, before the user's arguments.
        let takes_policy = "case ${0##*/}:$1 in gemini:--admin-policy=*) shift ;; esac";
        bench.script(&format!("~/bin/{agent}"), &format!("#!/bin/sh\n{takes_policy}\n{says}\n"));
    }
    let load = shell.load_line("hermes-shim").replace(" init", " init --agents");
    let start = shell.pick(
        "shopt -s expand_aliases; PATH=~/bin:$PATH",
        "PATH=~/bin:$PATH",
        "set -p PATH ~/bin",
    );
    bench.write("script", format!("{start}\n{before}\n{load}\n{load}\n{lines}\n"));
    bench.command(shell.name()).arg("script").run()
}

#[test]
fn each_agent_starts_under_exec_with_its_arguments_and_status() {
    require!("bash", "zsh", "fish");
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        let lines = AGENTS.map(|agent| format!("{agent} exec 'a  *'\n")).concat();
        let done = run(shell, "", &format!("command claude a b\n{lines}")).expect_status(7);
        assert_eq!(done.stderr, "");
        let guarded = AGENTS.map(|agent| format!("{agent} guarded 2 a  *\n")).concat();
        assert_eq!(done.stdout, format!("claude 2 b\n{guarded}"), "{}", shell.name());
    }
}

#[test]
fn an_alias_keeps_its_words_and_is_guarded() {
    require!("bash", "zsh");
    for shell in [Shell::Bash, Shell::Zsh] {
        let aliases = "alias claude='~/bin/claude -a' gemini='gemini -b'";
        let done = run(shell, aliases, "claude x\ngemini y");
        assert_eq!(done.stdout, "claude guarded 2 x\ngemini guarded 2 y\n");
    }
}

#[test]
fn a_function_of_the_users_is_kept_and_named() {
    require!("bash", "zsh", "fish");
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        let own = "claude() { echo mine; }";
        let done = run(shell, shell.pick(own, own, "function claude; echo mine; end"), "claude");
        done.expect_stdout("mine").expect_stderr("your function claude is kept");
    }
}
