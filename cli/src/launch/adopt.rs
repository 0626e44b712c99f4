//! The library's call when it finds itself in a process without a ticket: that process, our
//! parent, becomes the agent of a new session. The answer goes back through standard input.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::Context;
use hermes_shim_preload::ticket::Ticket;
use hermes_shim_preload::wire::reply;

use super::keeper;
use crate::backstop::privileged::Need;
use crate::backstop::{self, Setup, Wish};
use crate::base::procfs::Process;
use crate::base::sys::descriptor;
use crate::base::text::announce;
use crate::protocol::approval::RunKind;
use crate::protocol::question::{self, Program, Question, Ruling, Subject};
use crate::session::environment::Environment;
use crate::session::{Overrides, Plan, Settings, marked_session, membership};
use crate::supervisor::judge_alone;

pub fn run() -> u8 {
    let Ok(mut library) = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from) else {
        return 1;
    };
    let answer = adopt(&library).unwrap_or_else(|error| {
        announce(format_args!("{error:#}"));
        vec![reply::FAILED]
    });
    u8::from(library.write_all(&answer).is_err())
}

fn adopt(library: &UnixStream) -> anyhow::Result<Vec<u8>> {
    let parent = Process::read(nix::unistd::getppid().as_raw()).context("cannot read /proc")?;
    let argv = parent.arguments();
    // A program that the library cannot enter may have dropped the ticket of a running session.
    let running = marked_session(parent.id.pid);
    let is_agent = running.is_none();
    let settings = match running {
        Some(settings) => settings,
        None => start(&parent, &argv, library)?,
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
            // The refusal holds whether or not it can be shown.
            let _ = std::io::stderr().write_all(message.as_bytes());
            return Ok(vec![reply::REFUSE]);
        }
    }
    Ok([&[reply::ALLOW], text.as_slice()].concat())
}

fn start(agent: &Process, argv: &[Vec<u8>], library: &UnixStream) -> anyhow::Result<Settings> {
    let mut plan = Plan::new(RunKind::Preload, argv, &Overrides::default())?;
    plan.settings.agent = agent.id;
    plan.announce();
    let mut wish = Wish::new(plan.config.backstop, || None);
    let program = agent.link("exe").unwrap_or_default();
    if !backstop::is_free() && Need::of(&program, argv).is_some() {
        // It already runs, so it is too late to start it outside the filter.
        wish.give_up(&format!("{} cannot work under the backstop", program.display()))?;
        wish = Wish::Off;
    }
    let mut session = plan.open()?;
    let settings = &mut session.plan.settings;
    let installed = backstop::install(&wish, false, |setup| have_installed(library, setup))
        .inspect_err(|_| drop(std::fs::remove_dir_all(&settings.dir)))?;
    settings.backstop = installed.is_some();
    settings.lost_privileges = installed.as_ref().is_some_and(|it| it.lost_privileges);
    let mut settings = settings.clone();
    membership::mark(agent.id.pid, &settings.run_id);
    let keeper = keeper::start_beside_agent(session, installed.map(|it| it.listener))?;
    if settings.backstop && backstop::ptrace_scope() == 1 {
        settings.tracer = Some(keeper);
        settings.publish();
    }
    Ok(settings)
}

/// Has the library put the filter on the agent, and returns the listener.
fn have_installed(mut library: &UnixStream, setup: &Setup) -> io::Result<OwnedFd> {
    let size = u16::try_from(setup.filter.len()).map_err(io::Error::other)?;
    let head = [reply::INSTALL, setup.sets_no_new_privs.into()];
    library.write_all(&[&head, &size.to_le_bytes(), setup.filter.as_slice()].concat())?;
    let (error, listener) = descriptor::receive(library)?;
    listener.ok_or_else(|| io::Error::from_raw_os_error(error.into()))
}
