//! What protects this user on this machine, found by trying it.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Context;
use hermes_shim_preload::ticket::Ticket;

use super::probe::{self, Laboratory, Start};
use crate::backstop;
use crate::base::enforcement::Status;
use crate::base::paths::Paths;
use crate::config::{Backstop, Config, Mode};
use crate::protocol::approval::feed;
use crate::session::{self, runtime_files::RuntimeFiles};

/// The sensors. Inside a session, that session's.
pub fn sensors(paths: &Paths, config: &Config) -> anyhow::Result<Vec<Status>> {
    if let Some(ticket) = session::enclosing_ticket().as_deref().and_then(Ticket::parse) {
        return Ok(of_this_session(&ticket));
    }
    let runtime_files = match RuntimeFiles::unpack(paths) {
        Ok(runtime_files) => runtime_files,
        Err(error) => {
            return Ok(vec![Status::off("library", format!("{error:#}"), "set XDG_CACHE_HOME")]);
        }
    };
    let laboratory =
        Laboratory::new(&runtime_files).context("cannot make a scratch folder for the probes")?;
    let report = |name, start, script, works: &str, remedy: &str| match laboratory
        .is_stopped(start, script)
    {
        Ok(()) => Status::full(name, works),
        Err(why) => Status::off(name, why, remedy),
    };
    let loader = "sessions need glibc, /proc, and a cache folder from which programs may run";
    let kernel = "it needs Linux 5.5 with seccomp, and no other seccomp listener above it";
    let backstop = report(
        "backstop",
        Start::Backstop,
        probe::RAW,
        "stopped an exec by a raw system call",
        kernel,
    );
    Ok(vec![
        report("library", Start::Exec, probe::EXEC, "stopped a decoy under `exec`", loader),
        report(
            "bare preload",
            Start::Preload,
            probe::EXEC,
            "stopped a decoy under LD_PRELOAD",
            loader,
        ),
        report(
            "host protection",
            Start::Exec,
            probe::KILL,
            "stopped a tool from killing its agent",
            loader,
        ),
        report(
            "redirections",
            Start::Exec,
            probe::WRITE,
            "stopped a write to a start-up file",
            loader,
        ),
        as_configured(backstop, config.backstop),
    ])
}

/// The backstop works if asked for. This says whether sessions will ask.
fn as_configured(probed: Status, setting: Backstop) -> Status {
    match (probed.remedy.is_none(), setting) {
        (true, Backstop::Off) => {
            Status::off(probed.name, "it works, but is switched off", "set `backstop: auto`")
        }
        _ => probed,
    }
}

fn of_this_session(ticket: &Ticket<'_>) -> Vec<Status> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let restart = "start the session again with `hermes-shim exec --backstop on`";
    let status = |name, works: bool, yes, no| {
        if works { Status::full(name, yes) } else { Status::off(name, no, restart) }
    };
    let socket = String::from_utf8_lossy(ticket.socket).into_owned();
    let answers = std::os::unix::net::UnixStream::connect(socket).is_ok();
    vec![
        status(
            "library",
            maps.contains(hermes_shim_preload::ticket::LIBRARY_NAME),
            "loaded in this session",
            "not loaded in this process",
        ),
        status(
            "supervisor",
            answers,
            "this session's is listening",
            "this session's cannot be reached",
        ),
        status(
            "backstop",
            crate::base::sys::process::is_under_backstop(),
            "on in this session",
            "off in this session",
        ),
    ]
}

pub fn approvals(paths: &Paths, config: &Config) -> Status {
    const NAME: &str = "approvals";
    let broad = config.allowlist.broad().count();
    if session::yolo_in_environment() {
        Status::off(
            NAME,
            "HERMES_YOLO_MODE is set, so only hardline rules stop a command",
            "unset it",
        )
    } else if config.mode == Mode::Off {
        Status::off(
            NAME,
            "the mode is off, so only hardline rules stop a command",
            "set `approvals.mode: manual`",
        )
    } else if broad > 0 {
        Status::partial(
            NAME,
            format!("{broad} of the allowlist's entries allow a whole rule or program"),
            "`hermes-shim allowlist remove` them",
        )
    } else if feed::somebody_follows_all(paths) {
        Status::full(NAME, "`watch` or `serve` is running, and gets every session's requests")
    } else {
        Status::full(
            NAME,
            "asked in the session's terminal; without one, or `watch` or `serve`, denied at once",
        )
    }
}

/// How well `exec` would guard this command.
pub fn program(path: &Path, command: &[OsString], sensors: &[Status]) -> Status {
    const NAME: &str = "program";
    let name = command[0].to_string_lossy();
    let has_backstop = sensors.iter().any(|status| {
        status.name == "backstop" && status.level != crate::base::enforcement::Level::Off
    });
    match backstop::need::reason(path, &command[1..]) {
        None => {
            Status::full(NAME, format!("the library can enter {name}, under `exec` or LD_PRELOAD"))
        }
        Some(why) if has_backstop => Status::full(
            NAME,
            format!(
                "{why}: `exec` guards it with the backstop, LD_PRELOAD alone only the shells that it starts"
            ),
        ),
        Some(why) => Status::off(
            NAME,
            format!("{why}, and there is no backstop"),
            "mend the backstop, or use `hermes-shim hook install`",
        ),
    }
}
