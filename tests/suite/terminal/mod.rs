//! `exec` and `watch` in a real terminal.

mod job_control;
mod pipelines;
mod prompt;
mod screens;
mod watch;

use crate::harness::{Bench, Run, until, wait_for};

/// Writes `./agent`, which runs `program`. Beside it, a job deletes `data` once the file `go`
/// exists. Like an agent's tool command, that job has no terminal. It leaves its status in `done`,
/// and its messages in `errors`.
fn agent_with_cue(bench: &Bench, program: &str) {
    let cue = "until [ -e go ]; do [ -e data ] || exit; sleep 0.05; done";
    bench.write("job", format!("touch apart\n{cue}\nrm -rf data\necho $? >done\n"));
    let start = format!("setsid sh job </dev/null &>errors & {}", until("apart"));
    bench.script("agent", &format!("#!/bin/bash\n{start}\n{program}\n"));
}

#[track_caller]
fn wait_for_file(bench: &Bench, name: &str) -> String {
    let read = || std::fs::read_to_string(bench.path(name)).ok();
    wait_for(name, || read().filter(|text| text.ends_with('\n')))
}

/// The id of the oldest request, once there is one.
#[track_caller]
fn waiting_request(bench: &Bench) -> String {
    wait_for("a request", || {
        Some(bench.shim(&["pending", "--json"]).run().json()[0]["approval_id"].as_str()?.into())
    })
}
