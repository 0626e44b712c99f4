//! From a hook's input to its reply.
//!
//! A harmless call is decided in this process. A flagged one goes to a supervisor, for its
//! grants, approvers and audit log: that of the guarded session which the agent is in, or else one
//! that lasts as long as the agent.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use hermes_shim_rules::{Finding, Judge, Verdict, quote_argv};
use memchr::memmem;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::getppid;

use super::protocol::{Call, Reply};
use super::tools::FileChange;
use super::{Agent, settings};
use crate::base::hermes;
use crate::base::paths::Paths;
use crate::base::procfs::{self, Process};
use crate::base::text::escape;
use crate::config::Config;
use crate::launch;
use crate::protocol::approval::RunKind;
use crate::protocol::question::TextMode;
use crate::session::world::{self, Os};
use crate::session::{self, TextQuestion, TextRuling};

const LONGEST_INPUT: usize = 64 << 20;

/// Reads one call from standard input, and returns what to print, within `time_limit`.
pub fn reply(agent: Agent, time_limit: Duration) -> String {
    // The agent's clock started before ours.
    let deadline = Instant::now() + time_limit - (time_limit / 5).min(Duration::from_secs(3));
    let attempt = || {
        restart_without_hermes_yolo().context("it cannot restart itself")?;
        match agent.parse(&read_input(deadline)?)? {
            Some(call) => decide(agent, call, deadline),
            None => Ok(Reply::Pass),
        }
    };
    let result = catch_unwind(attempt).unwrap_or_else(|_| Err(anyhow::anyhow!("it crashed")));
    agent.encode(&result.unwrap_or_else(|error| {
        log::error!("the hook could not check a call: {error:#}");
        Reply::Refuse(format!(
            "hermes-shim: refused, because the hook could not check this call: {}. \
             Tell the user, who can run `hermes-shim doctor`.",
            escape(&format!("{error:#}"))
        ))
    }))
}

/// Hermes sets the variable for itself, as for `--yolo` and `-z`, and a hook inherits it. People
/// switch Hermes's prompts off in order to use ours, so as under `exec` it counts only if Hermes
/// started with it. The outermost process decides: Hermes's terminal UI starts a second one.
fn restart_without_hermes_yolo() -> io::Result<()> {
    const VARIABLE: &str = "HERMES_YOLO_MODE";
    let agent = session::yolo_in_environment().then(|| Process::read(agent_pid())).flatten();
    let is_hermes = |process: &Process| hermes::arguments(&process.arguments()).is_some();
    let ancestors = agent.into_iter().flat_map(|agent| agent.ancestry());
    let Some(first) = ancestors.filter(is_hermes).last() else { return Ok(()) };
    let environment = std::fs::read(procfs::path(first.id.pid, "environ")).unwrap_or_default();
    let environment = String::from_utf8_lossy(&environment);
    let mut values = environment.split('\0').filter_map(|pair| pair.split_once('='));
    if values.any(|(name, value)| name == VARIABLE && session::means_yolo(value)) {
        return Ok(());
    }
    let arguments = std::env::args_os().skip(1);
    Err(Command::new(std::env::current_exe()?).args(arguments).env_remove(VARIABLE).exec())
}

pub(super) fn read_input(deadline: Instant) -> anyhow::Result<Vec<u8>> {
    let stdin = io::stdin();
    let mut input = Vec::new();
    let mut chunk = [0; 8192];
    while input.len() <= LONGEST_INPUT {
        let left = deadline.saturating_duration_since(Instant::now());
        let left = PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX);
        if poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], left) == Ok(0) {
            bail!("its input did not end in time");
        }
        match nix::unistd::read(&stdin, &mut chunk) {
            Ok(0) => return Ok(input),
            Ok(length) => input.extend_from_slice(&chunk[..length]),
            Err(Errno::EINTR | Errno::EAGAIN) => {}
            Err(error) => return Err(error).context("its input cannot be read"),
        }
    }
    bail!("its input is longer than {} MiB", LONGEST_INPUT >> 20)
}

fn decide(agent: Agent, call: Call, deadline: Instant) -> anyhow::Result<Reply> {
    let paths = Paths::from_env();
    let cwd = match &call.cwd {
        Some(cwd) => {
            cwd.strip_prefix("~").map_or(std::path::absolute(cwd), |it| Ok(paths.home.join(it)))
        }
        None => std::env::current_dir(),
    };
    let cwd = cwd.context("its working directory is gone")?;
    // The workspace is found from there. Cursor starts hooks in a folder of its own.
    let _ = std::env::set_current_dir(&cwd);
    let mut scene = world::scene(&paths);
    (scene.cwd, scene.in_session) = (cwd, true);
    let policy =
        world::policy(&Config::load_for_the_judge(&paths)?, &paths, scene.workspace.as_deref())?;
    let judge = Judge::new(policy);
    let world = Os::new();
    let judged = call.command.map(|text| (judge.text(text.as_bytes(), &scene, &world), text));
    let written = targets(agent, &call.files, &scene.cwd, &paths).into_iter().map(|path| {
        // A supervisor judges this redirection as it would the write.
        let text = format!("> {}", quote_argv(&[path.as_os_str().as_bytes()]));
        (judge.write(&path, &scene, &world), text)
    });
    let flagged = judged
        .into_iter()
        .chain(written)
        .inspect(|(it, text)| {
            log::debug!("{}", crate::audit::diagnostics::judged(text, &it.findings));
        })
        .filter(|(it, _)| it.verdict() > Verdict::Allow);
    let (findings, texts): (Vec<_>, Vec<_>) = flagged.map(|(it, text)| (it.findings, text)).unzip();
    if texts.is_empty() {
        return Ok(Reply::Pass);
    }
    // In a session the command's exec is judged too, and only our own approvers' answer covers that.
    let current = session::current();
    let owner_pid = agent_pid();
    let mode =
        if call.can_prompt && current.is_none() { TextMode::GrantsOnly } else { TextMode::Ask };
    let handle = current.map_or_else(|| launch::attach(RunKind::Hook, owner_pid), Ok)?;
    let left = deadline.saturating_duration_since(Instant::now());
    let timeout = Some(left - (left / 5).min(Duration::from_secs(2)));
    let question =
        TextQuestion { text: texts.join("\n").into(), cwd: scene.cwd, owner_pid, timeout, mode };
    match before(deadline, move || handle.ask_text(&question))?? {
        TextRuling::Allow => Ok(Reply::Pass),
        TextRuling::Refuse(message) => Ok(Reply::Refuse(message)),
        TextRuling::Undecided if call.can_prompt => Ok(Reply::Ask(reasons(&findings.concat()))),
        TextRuling::Undecided => bail!("the supervisor gave no decision"),
    }
}

fn before<T: Send + 'static>(
    deadline: Instant,
    ask: impl FnOnce() -> T + Send + 'static,
) -> anyhow::Result<T> {
    let (sender, answered) = mpsc::channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(ask())))?;
    let left = deadline.saturating_duration_since(Instant::now());
    answered.recv_timeout(left).context("the supervisor did not answer in time")
}

/// The files to judge. An agent may change its own settings, as long as our hook stays in them.
fn targets(agent: Agent, files: &[FileChange], cwd: &Path, paths: &Paths) -> Vec<PathBuf> {
    let target = |file: &FileChange| {
        let path = match Path::new(&file.path).strip_prefix("~") {
            Ok(rest) if agent.expands_tilde() => paths.home.join(rest),
            _ => cwd.join(&file.path),
        };
        (!settings::stays_hooked(agent, paths, &path, &file.content)).then_some(path)
    };
    files.iter().filter_map(target).collect()
}

/// The nearest ancestor that is more than a shell started to run this one hook.
fn agent_pid() -> i32 {
    let is_hook_shell = |process: &Process| {
        process.arguments().windows(2).any(|pair| {
            matches!(&*pair[0], b"-c" | b"-lc") && memmem::find(&pair[1], b" hook ").is_some()
        })
    };
    let parent = getppid().as_raw();
    let mut ancestors = Process::read(parent).into_iter().flat_map(|parent| parent.ancestry());
    ancestors.find(|process| !is_hook_shell(process)).map_or(parent, |agent| agent.id.pid)
}

fn reasons(findings: &[Finding]) -> String {
    let reason = |finding: &Finding| {
        let Finding { rule, description, alternative, .. } = finding;
        let targets = finding.targets.join(", ");
        let on = if targets.is_empty() { targets } else { format!(" ({targets})") };
        escape(&format!("hermes-shim: {rule}: {description}{on}. Safer: {alternative}"))
            .into_owned()
    };
    findings.iter().map(reason).collect::<Vec<_>>().join("\n")
}
