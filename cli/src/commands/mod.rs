//! The command line. Each subcommand has a module with its `Args` and its `run`.

use clap::{Parser, Subcommand};

use crate::base::text;
use crate::isolation::sandbox::launch;

mod allowlist;
mod answer;
mod check;
mod completions;
mod config;
pub mod doctor;
mod exec;
mod hook;
mod lib_path;
mod log;
mod pairing;
mod pending;
mod redact;
mod rules;
mod scan;
mod serve;
mod shell;
mod undo;
mod watch;
mod yolo;

/// A guard for AI agents: it asks before the irreversible, and can take back the rest.
#[derive(Parser)]
#[command(name = "hermes-shim", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run an agent, or any command, under the guard
    Exec(exec::Args),
    /// Print the library's path, for LD_PRELOAD=$(hermes-shim lib-path) AGENT
    LibPath(lib_path::Args),
    /// Print the script that makes a shell check each typed line
    Init(shell::InitArgs),
    #[command(hide = true)]
    CheckLine(shell::Args),
    /// Answer an agent's pre-tool hook, or install that hook
    Hook(hook::Args),
    /// List the sessions, with what each changed
    Sessions(undo::sessions::Args),
    /// Show what agents did to this workspace's files, step by step or summed up
    Changes(undo::changes::Args),
    /// Take back the workspace's last step, or more; exits 10 if something is left alone
    Undo(undo::revert::UndoArgs),
    /// Take back the last undo
    Redo(undo::revert::RedoArgs),
    /// List the versions of a file that are kept
    Versions(undo::versions::ListArgs),
    /// Print a version of a file
    Show(undo::versions::ShowArgs),
    /// Put a version of a file back
    Restore(undo::versions::RestoreArgs),
    /// Name this moment, for `changes --since` and `undo --since`
    Checkpoint(undo::checkpoint::Args),
    /// End what this workspace's finished agents have left running
    Stop(undo::stop::Args),
    /// Drop saved copies, to free their space or to be rid of a secret
    Forget(undo::forget::Args),
    /// Prompt for the requests of all your sessions
    Watch(watch::Args),
    /// List the requests that wait for an answer
    Pending(pending::Args),
    /// Let a waiting command run
    Approve(answer::ApproveArgs),
    /// Refuse a waiting command
    Deny(answer::DenyArgs),
    /// Answer from a web page, an HTTP API or a chat
    Serve(serve::Args),
    /// Manage which chat users may answer
    Pairing(pairing::Args),
    /// Judge shell text without running it; exits 0 for allow, 10 for ask, 11 for block
    Check(check::Args),
    /// List the rules, explain one, or test their examples
    Rules(rules::Args),
    /// Switch a running session's YOLO mode on or off
    Yolo(yolo::Args),
    /// List or change what is allowed without a question
    Allowlist(allowlist::Args),
    /// Show or edit the settings
    Config(config::Args),
    /// Try each layer of protection, and say what is missing
    Doctor(doctor::Args),
    /// Show the audit log
    Log(log::Args),
    /// Copy standard input to standard output with its secrets hidden
    Redact,
    /// Check AGENTS.md and its kind for hidden or hostile instructions
    Scan(scan::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    #[command(hide = true)]
    Manual(completions::ManualArgs),
    #[command(name = launch::OUTER, hide = true)]
    SandboxLaunch(launch::Args),
    #[command(name = launch::INNER, hide = true)]
    SandboxEnter(launch::Args),
}

/// Runs the subcommand that the arguments name, and returns the exit status.
pub fn run() -> u8 {
    let result = match parse_frequent().unwrap_or_else(parse) {
        Command::Exec(args) => Ok(exec::run(args)),
        Command::Doctor(args) => doctor::run(&args),
        Command::LibPath(args) => lib_path::run(&args),
        Command::Yolo(args) => yolo::run(&args),
        Command::Init(args) => shell::init(&args),
        Command::CheckLine(args) => shell::check_line(&args),
        Command::Hook(args) => hook::run(&args),
        Command::Sessions(args) => undo::sessions::run(&args),
        Command::Changes(args) => undo::changes::run(&args),
        Command::Undo(args) => undo::revert::undo(&args),
        Command::Redo(args) => undo::revert::redo(&args),
        Command::Versions(args) => undo::versions::list(&args),
        Command::Show(args) => undo::versions::show(&args),
        Command::Restore(args) => undo::versions::restore(&args),
        Command::Checkpoint(args) => undo::checkpoint::run(&args),
        Command::Stop(args) => undo::stop::run(&args),
        Command::Forget(args) => undo::forget::run(&args),
        Command::Watch(args) => watch::run(&args),
        Command::Pending(args) => pending::run(&args),
        Command::Approve(args) => answer::approve(&args),
        Command::Deny(args) => answer::deny(args),
        Command::Serve(args) => serve::run(args),
        Command::Pairing(args) => pairing::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Rules(args) => rules::run(&args),
        Command::Allowlist(args) => allowlist::run(&args),
        Command::Config(args) => config::run(&args),
        Command::Log(args) => log::run(&args),
        Command::Redact => redact::run(),
        Command::Scan(args) => scan::run(&args),
        Command::Completions(args) => completions::run(&args),
        Command::Manual(args) => completions::manual(&args),
        Command::SandboxLaunch(args) => Ok(launch::outer(args)),
        Command::SandboxEnter(args) => Ok(launch::inner(&args)),
    };
    result.unwrap_or_else(|error| report(&error))
}

/// Exits on a usage error: with 2, or for `exec` with 125, since 2 could be its command's status.
fn parse() -> Command {
    Cli::try_parse().map(|cli| cli.command).unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().nth(1).is_some_and(|word| word == "exec") {
            // The status tells of the error even if stderr is closed.
            let _ = error.print();
            std::process::exit(crate::base::exit::OWN_FAILURE.into());
        }
        error.exit()
    })
}

/// Parses the subcommands that run for every command of an agent, without describing all the others
/// to clap. Help and usage errors are left to the full parser.
fn parse_frequent() -> Option<Command> {
    fn alone<A: clap::Args>() -> Option<A> {
        let parser = A::augment_args(clap::Command::new("hermes-shim"));
        A::from_arg_matches(&parser.try_get_matches_from(std::env::args_os().skip(1)).ok()?).ok()
    }
    match std::env::args_os().nth(1)?.to_str()? {
        "check" => alone().map(Command::Check),
        "check-line" => alone().map(Command::CheckLine),
        "exec" => alone().map(Command::Exec),
        "hook" => alone().map(Command::Hook),
        _ => None,
    }
}

/// Prints a failure and returns its exit status. A reader that has left is not a failure.
fn report(error: &anyhow::Error) -> u8 {
    let kind = error.downcast_ref::<std::io::Error>().map(std::io::Error::kind);
    if kind == Some(std::io::ErrorKind::BrokenPipe) {
        return 0;
    }
    text::announce(format_args!("{error:#}"));
    1
}
