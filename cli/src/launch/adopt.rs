//! The library's call when it finds itself in a process without a ticket: that process, our
//! parent, becomes the agent of a new session. The answer goes back through standard input.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Context;
use hermes_shim_preload::ticket::Ticket;
use hermes_shim_preload::wire::reply;

use super::keeper;
use crate::base::procfs::Process;
use crate::base::text::announce;
use crate::protocol::approval::RunKind;
use crate::protocol::question::{self, Program, Question, Ruling, Subject};
use crate::session::environment::Environment;
use crate::session::{Overrides, Plan, Settings, marked_session, membership};
use crate::supervisor::judge_alone;

pub fn run() -> u8 {
    let answer = adopt().unwrap_or_else(|error| {
        announce(format_args!("{error:#}"));
        vec![reply::FAILED]
    });
    let channel = std::io::stdin().as_fd().try_clone_to_owned().map(File::from);
    u8::from(channel.and_then(|mut channel| channel.write_all(&answer)).is_err())
}

fn adopt() -> anyhow::Result<Vec<u8>> {
    let parent = Process::read(nix::unistd::getppid().as_raw()).context("cannot read /proc")?;
    let argv = parent.arguments();
    // A program that the library cannot enter may have dropped the ticket of a running session.
    let running = marked_session(parent.id.pid);
    let is_agent = running.is_none();
    let settings = match running {
        Some(settings) => settings,
        None => start(&parent, &argv)?,
    };
    let text = settings.ticket();
    let ticket = Ticket::parse(&text).context("the session's paths are too long")?;
    // No hook saw this program start, so it is judged now, before its `main`.
    let path: PathBuf = parent.link("exe").unwrap_or_default();
    let program = Program { real_path: path.clone(), path, argv, spawns: false, is_agent };
    if program.is_flagged(&ticket) {
        let question = Question {
            cwd: std::env::current_dir().unwrap_or_default(),
            env: Environment::own().pairs(),
            subject: Subject::Exec(program),
            strict: ticket.strict,
            can_wait: true,
        };
        let ruling = question::ask_for_parent(settings.socket().as_os_str().as_bytes(), &question)
            .unwrap_or_else(|cause| judge_alone(&ticket, &parent, &question, &cause));
        if let Ruling::Refuse(message) = ruling {
            let _ = std::io::stderr().write_all(message.as_bytes());
            return Ok(vec![reply::REFUSE]);
        }
    }
    Ok([&[reply::ALLOW], text.as_slice()].concat())
}

fn start(agent: &Process, argv: &[Vec<u8>]) -> anyhow::Result<Settings> {
    let mut plan = Plan::new(RunKind::Preload, argv, &Overrides::default())?;
    plan.settings.agent = agent.id;
    plan.announce();
    let settings = plan.settings.clone();
    keeper::start_beside_agent(plan.open()?)?;
    membership::mark(agent.id.pid, &settings.run_id);
    Ok(settings)
}
