//! The `hermes-shim` binary. Its interface is the command line; this crate is not a library API.

// Public only for the entry point and the fuzz targets.
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
#[doc(hidden)]
pub use base::sys;

mod approvers;
mod audit;
mod backstop;
mod base;
mod commands;
mod config;
mod integrations;
mod isolation;
mod launch;
mod protocol;
mod scan;
mod session;
mod supervisor;
mod undo;

/// Runs the command line and returns the exit status.
pub fn run() -> u8 {
    use hermes_shim_preload::{ticket, wire};

    // The library's own ways in come first: their arguments are not ours to parse.
    if let Some(path) = std::env::var_os(ticket::HOLD_VARIABLE) {
        return launch::holder::run(path);
    }
    match std::env::args_os().nth(1).unwrap_or_default().as_encoded_bytes() {
        word if word == wire::ADOPT_COMMAND.to_bytes() => {
            start_diagnostics();
            launch::adopt::run()
        }
        word if word == wire::JUDGE_COMMAND.to_bytes() => launch::holder::answer_alone(),
        word if word == approvers::terminal::bell::COMMAND.as_bytes() => {
            approvers::terminal::bell::run(std::env::args_os().skip(2).collect())
        }
        word if word == approvers::editor::command::WORD.as_bytes() => {
            launch::editor_command::run()
        }
        word if word == commands::doctor::RAW_EXEC.as_bytes() => {
            commands::doctor::raw_exec(std::env::args_os().nth(2).unwrap_or_default())
        }
        _ => {
            start_diagnostics();
            commands::run()
        }
    }
}

/// A session's own processes may not write the guard's files, and what they print reaches the
/// agent. Their supervisor logs for them.
fn start_diagnostics() {
    if let Some(setting) = std::env::var_os(audit::diagnostics::VARIABLE)
        && !session::inside()
    {
        audit::diagnostics::start(&setting);
    }
}
