//! Deciding whether a typed line may run.
//!
//! A harmless line is decided in this process. A flagged one goes to a supervisor, for its grants,
//! approvers and audit log: that of the guarded session which the shell is in, or else one that
//! lasts as long as the shell. In the second case the typist is the owner, and is asked here.

use std::os::fd::AsFd;

use anyhow::Context;
use hermes_shim_rules::{Finding, Judge, Judgement, Policy, Verdict};
use nix::unistd::getppid;

use super::Line;
use crate::approvers::terminal::{Console, Inbox, Parting, tell};
use crate::base::paths::Paths;
use crate::base::text::escape;
use crate::config::Config;
use crate::launch;
use crate::protocol::approval::RunKind;
use crate::protocol::question::TextMode;
use crate::session::world::{self, Os};
use crate::session::{self, Handle, TextQuestion, TextRuling};

/// What the owner types to run a line that no approver can allow.
const CONFIRMATION: &str = "override";

pub fn may_run(line: &Line) -> bool {
    let paths = Paths::from_env();
    let shell_pid = getppid().as_raw();
    let scene = world::scene(&paths);
    // With a broken settings file the shell has to stay usable, if only to mend the file.
    let policy = Config::load_for_the_judge(&paths).map_err(anyhow::Error::from);
    let policy =
        policy.and_then(|config| world::policy(&config, &paths, scene.workspace.as_deref()));
    let judge = Judge::new(policy.unwrap_or_else(|_| Policy::default()));
    let judgement = judge.text(&line.text, &scene, &Os::new());
    if judgement.verdict() == Verdict::Allow || line.is_unfinished(shell_pid) {
        return true;
    }
    let text = line.text.clone();
    let cwd = scene.cwd;
    let question =
        TextQuestion { text, cwd, owner_pid: shell_pid, timeout: None, mode: TextMode::Ask };
    let decision = match session::inside() {
        true => ask_session(&question),
        false => ask_owner(question, &judgement),
    };
    match decision {
        Ok(TextRuling::Allow) => return true,
        Ok(TextRuling::Refuse(message)) => tell(&message),
        Ok(TextRuling::Undecided) => tell("hermes-shim: the line was not run.\n"),
        Err(error) => tell(&format!("hermes-shim: the line was not run: {}\n", cause(&error))),
    }
    false
}

fn ask_session(question: &TextQuestion) -> anyhow::Result<TextRuling> {
    let handle = session::current().context("this session's supervisor cannot be found")?;
    tell("\n");
    Ok(handle.ask_text(question)?)
}

fn ask_owner(question: TextQuestion, judgement: &Judgement) -> anyhow::Result<TextRuling> {
    // The scripts discard standard error, to keep a crash quiet. A new session's warnings matter.
    if let Ok(terminal) = std::fs::File::options().write(true).open("/dev/tty") {
        // Without it the warnings are lost, but the line is still judged.
        let _ = nix::unistd::dup2_stderr(terminal);
    }
    let handle = launch::attach(RunKind::Shell, question.owner_pid);
    let mut console = Console::for_shell().context("there is no terminal to ask on")?;
    match handle {
        Ok(handle) if judgement.verdict() == Verdict::Ask => prompt(&mut console, handle, question),
        Ok(handle) => {
            // The supervisor blocks it again unless it is confirmed, and logs either.
            let is_confirmed = confirm(&mut console, &question, &judgement.findings, None)?;
            let mode = if is_confirmed { TextMode::Confirmed } else { TextMode::GrantsOnly };
            let decision = handle.ask_text(&TextQuestion { mode, ..question })?;
            Ok(if is_confirmed { decision } else { TextRuling::Undecided })
        }
        // A failure of ours must not lock the owner out of their own machine.
        Err(error) => match confirm(&mut console, &question, &judgement.findings, Some(error))? {
            true => Ok(TextRuling::Allow),
            false => Ok(TextRuling::Undecided),
        },
    }
}

/// Asks the supervisor, and meanwhile is one of its approvers.
fn prompt(
    console: &mut Console,
    handle: Handle,
    question: TextQuestion,
) -> anyhow::Result<TextRuling> {
    let mut inbox = Inbox::of_session(handle.dir())?;
    let (decided, hold_open) = std::io::pipe()?;
    let asking = std::thread::Builder::new().spawn(move || {
        let _closed_when_decided = hold_open;
        handle.ask_text(&question)
    })?;
    match console.attend(&mut inbox, Some(decided.as_fd()), |_| {})? {
        Parting::Done => Ok(asking.join().ok().context("the checker failed")??),
        // The request is withdrawn when this process ends.
        Parting::Interrupted => Ok(TextRuling::Undecided),
    }
}

fn confirm(
    console: &mut Console,
    question: &TextQuestion,
    findings: &[Finding],
    failure: Option<anyhow::Error>,
) -> anyhow::Result<bool> {
    let mut lines = console.card().blocked(&String::from_utf8_lossy(&question.text), findings);
    lines.extend(failure.map(|error| format!("Approvals are not working: {}", cause(&error))));
    let invitation = format!("Type '{CONFIRMATION}' to run it anyway, or Enter to cancel: ");
    Ok(console.ask_line(&lines, &invitation)?.is_some_and(|word| word.trim() == CONFIRMATION))
}

fn cause(error: &anyhow::Error) -> String {
    escape(&format!("{error:#}")).into_owned()
}
