//! What an editor starts in the place of the command that its agent has asked for. It joins the
//! agent's session, and becomes that command.

use std::os::unix::ffi::OsStrExt;

use anyhow::Context;
use hermes_shim_preload::ticket::Ticket;
use hermes_shim_rules::masking::Start;
use hermes_shim_rules::quote_argv;

use super::holder;
use crate::approvers::editor::command::{EditorCommand, VARIABLE};
use crate::base::exit::OWN_FAILURE;
use crate::base::paths::find_program;
use crate::base::text::announce;
use crate::config::Mask;
use crate::protocol::mask;
use crate::protocol::question::Program;
use crate::session::environment::Environment;
use crate::session::{Settings, membership};

pub fn run() -> u8 {
    join().unwrap_or_else(|error| {
        announce(format_args!("the command did not run: {error:#}"));
        OWN_FAILURE
    })
}

fn join() -> anyhow::Result<u8> {
    let mut env = Environment::own();
    let given = env.get(VARIABLE).with_context(|| format!("the editor has dropped {VARIABLE}"))?;
    let command: EditorCommand =
        serde_json::from_slice(given).context("the agent's request is malformed")?;
    let mut settings = Settings::read(&command.session_dir).context("its session has ended")?;
    env.remove(VARIABLE);
    env.set(membership::EDITORS_COMMAND, std::process::id().to_string().as_bytes());
    for name in &settings.tool_secrets {
        env.remove(name);
    }
    // The editor's children are not under the kernel's filter, so the library works alone.
    settings.backstop = false;
    settings.lost_privileges = false;
    membership::mark(0, &settings.run_id);

    let command = shell_text(&command);
    if settings.mask != Mask::Off {
        // Without a supervisor, the output is withheld from the agent anyway.
        let _ = expect_secrets(&settings, &command);
    }

    let shell = find_program("bash".as_ref()).unwrap_or_else(|_| "/bin/sh".into());
    let argv = [shell.as_os_str().as_bytes(), b"-c", command.as_bytes()].map(Vec::from);
    // As with an agent's own shell, the text is the command and `-c` is no finding.
    let program = Program { is_agent: true, ..holder::program(shell, argv.into()) };
    let text = settings.ticket();
    let ticket = Ticket::parse(&text).context("the session's paths are too long")?;
    Ok(holder::run_guarded(&ticket, &program, env))
}

/// Has the supervisor learn the secrets that the command could print.
fn expect_secrets(settings: &Settings, command: &str) -> std::io::Result<()> {
    let start =
        Start { agent: None, command, is_shell: true, is_detached: true, takes_input: false };
    mask::expect(&settings.socket(), &std::env::current_dir()?, &start.places())
}

/// The protocol calls `command` a program, and agents also put a whole command line there.
fn shell_text(EditorCommand { command, args, .. }: &EditorCommand) -> String {
    let is_program = find_program(command.as_ref()).is_ok_and(|path| path.is_file());
    let start = if is_program { quote_argv(&[command]) } else { command.clone() };
    if args.is_empty() { start } else { format!("{start} {}", quote_argv(args)) }
}
