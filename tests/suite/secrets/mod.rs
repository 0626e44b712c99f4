//! Secrets that programs use and the model does not see. `tests/agents` has the real agents.

mod install_scripts;
mod masking;
mod restoring;
mod transparency;

use std::process::Command;

use crate::harness::{Bench, Run};

/// Made up.
const KEY: &str = "q7Zr2LmX9vKp4TnB8wYc3HdF6jGs1RaE";
const MASK: &str = "[REDACTED:PAYMENTS_KEY]";
const AGENT: &str = include_str!("../../fixtures/masked_agent.py");

fn env_file() -> String {
    format!("PORT=3000\nDB_PASSWORD=postgres\nPAYMENTS_KEY={KEY}\n")
}

fn bench() -> Bench {
    let bench = Bench::new();
    bench.write(".env", env_file());
    bench
}

/// A session whose agent runs this Python, with the functions of `masked_agent.py`.
fn agent(bench: &Bench, code: &str) -> Command {
    agent_with(bench, &[], code)
}

fn agent_with(bench: &Bench, flags: &[&str], code: &str) -> Command {
    let script = bench.write("~/agent.py", AGENT);
    let mut command = bench.shim(&["exec", "--mask=on"]);
    command.args(flags).args(["--", "python3"]).arg(script).arg(code);
    command
}

/// What the agent reads from these tool commands, in one session.
#[track_caller]
fn seen(bench: &Bench, commands: &[&str]) -> String {
    agent(bench, "for text in sys.argv[2:]: tool(text)")
        .args(commands)
        .run()
        .expect_status(0)
        .stdout
}
