//! The one decision behind every way of starting a program.
//!
//! Most programs pass the gate. For the rest the supervisor gets a moment to allow them. Failing
//! that, the holder starts in the program's place, with the same arguments, and does the waiting:
//! to wait here, inside `vfork` or `posix_spawn`, would freeze the caller.

use core::ffi::CStr;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::buffer::{Text, with_joined, with_text};
use crate::channel::{self, Question};
use crate::environment::Child;
use crate::program::{self, PATH_ROOM, Screening};
use crate::session::{self, Session};
use crate::strings::{Strings, base_name, is_absolute};
use crate::sys::{self, Errno};
use crate::wire::{FIRST_BYTE_MS, Header, Kind, flag, reply};
use crate::{backstop, environment, files, helper, masking, plain_shell, ticket};

/// How long the caller may stand still for the supervisor's answer.
const MOMENT_MS: i32 = 200;

/// Where the program will run.
#[derive(Clone, Copy)]
pub enum Dir<'a> {
    Current,
    /// `posix_spawn` will change to this one first.
    Changed(&'a CStr),
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub path: &'a CStr,
    pub argv: Strings<'a>,
    pub envp: Strings<'a>,
    pub dir: Dir<'a>,
    /// The program will run in a new child.
    pub spawns: bool,
}

/// What a hook is to start.
#[derive(Clone, Copy)]
pub enum Start {
    /// The program. It is not `judged` if that is left to the backstop.
    Program {
        judged: bool,
    },
    Holder,
}

/// Starts what it is told to, with the environment that it is given.
pub type Starter<'a> = &'a mut dyn FnMut(Start, Strings<'_>) -> sys::Result<()>;

/// Decides what to start, and has `start` do it.
pub fn guard(session: &Session, launch: Launch<'_>, start: Starter<'_>) -> sys::Result<()> {
    let Launch { path, envp, .. } = launch;
    if session::root_changed() && !holder_exists(session) {
        return leave_sight(session, envp, start);
    }
    if !launch.spawns {
        backstop::admit_tracer(&session.ticket);
    }
    let mut run =
        |what, child| environment::with_guard(session, envp, child, &mut |envp| start(what, envp));
    if let Some(child) = clear(session, launch)? {
        if !launch.spawns {
            masking::before_exec(session, path, launch.argv, envp);
        }
        return run(Start::Program { judged: true }, child);
    }
    if holder_exists(session) {
        return run(Start::Holder, Child::Holder(path));
    }
    if session.has_backstop() {
        return run(Start::Program { judged: false }, Child::Any);
    }
    helper::say_unreachable(session, base_name(path.to_bytes()));
    Err(Errno(libc::EPERM))
}

fn holder_exists(session: &Session) -> bool {
    session.with_holder(&mut sys::check_executable).is_ok()
}

/// In a `chroot` or a sandbox without the guard's files, the loader would complain at every exec.
fn leave_sight(session: &Session, envp: Strings<'_>, start: Starter<'_>) -> sys::Result<()> {
    static SAID: AtomicBool = AtomicBool::new(false);
    if !session.has_backstop() && !SAID.swap(true, Relaxed) {
        sys::say(&[b"hermes-shim: the guard cannot follow into this new root; \
                     `hermes-shim exec --backstop on` can.\n"]);
    }
    environment::without_library(envp, &mut |envp| start(Start::Program { judged: false }, envp))
}

/// Its kind, if the program may start without the holder. An error is the one that its exec would give.
fn clear(session: &Session, launch: Launch<'_>) -> sys::Result<Option<Child<'static>>> {
    let Launch { path, argv, envp, dir, .. } = launch;
    if path.to_bytes() == session.ticket.holder && envp.value(ticket::HOLD_VARIABLE).is_some() {
        return Ok(Some(Child::Any));
    }
    let folder = match dir {
        Dir::Changed(dir) if !is_absolute(path.to_bytes()) => [dir.to_bytes(), b"/"],
        Dir::Unknown if !is_absolute(path.to_bytes()) => return Ok(None),
        _ => [&[][..]; 2],
    };
    let room = PATH_ROOM.max(folder[0].len() + 1 + path.count_bytes());
    with_text(room, |real| {
        real.extend(&[folder[0], folder[1], path.to_bytes()])?;
        let screening = program::screen(&session.ticket, real, argv);
        // The supervisor puts it back before it answers.
        let has_lost_library =
            !matches!(screening, Screening::Missing) && session.has_lost_library();
        let patience = if has_lost_library { FIRST_BYTE_MS } else { MOMENT_MS };
        let needs_privileges =
            || session.ticket.lost_privileges && backstop::privilege_of(real.as_c_str()).is_some();
        let is_cleared = match screening {
            Screening::Missing => true,
            Screening::Cleared => !needs_privileges(),
            Screening::Flagged => plain_shell::is_cleared(&session.ticket, real.as_bytes(), argv),
            Screening::Unknown => false,
        };
        let must_ask = has_lost_library || !is_cleared && !matches!(screening, Screening::Unknown);
        let answer = must_ask.then(|| ask(session, launch, real, patience));
        let allowed = is_cleared || answer == Some(Ok(reply::ALLOW));
        if !allowed {
            // The holder could report this only as an exit status, and a PATH search would stop.
            with_joined(&[folder[0], folder[1], path.to_bytes()], sys::check_executable)??;
        }
        if allowed && !session.ticket.backstop {
            files::unseen::note(session, real.as_c_str());
        }
        Ok(allowed
            .then(|| if program::is_native(real.as_bytes()) { Child::Native } else { Child::Any }))
    })
}

fn ask(
    session: &Session,
    launch: Launch<'_>,
    real: &Text<'_>,
    patience_ms: i32,
) -> sys::Result<u8> {
    let socket = channel::connect(session.ticket.socket)?;
    with_text(PATH_ROOM, |cwd| {
        match launch.dir {
            Dir::Unknown => return Ok(reply::HOLD),
            Dir::Changed(dir) if is_absolute(dir.to_bytes()) => cwd.push(dir.to_bytes())?,
            // Here `real` would be relative to another folder than the program's.
            Dir::Changed(_) if !is_absolute(real.as_bytes()) => return Ok(reply::HOLD),
            Dir::Changed(dir) => {
                cwd.append(sys::working_dir)?;
                cwd.extend(&[b"/", dir.to_bytes()])?;
            }
            Dir::Current => cwd.append(sys::working_dir)?,
        }
        let flags = if launch.spawns { flag::SPAWN } else { 0 }
            | if session.ticket.strict { flag::STRICT } else { 0 };
        let question = Question {
            header: Header::new(Kind::Exec, flags, [launch.argv.iter().count() as i32, 0, 0]),
            paths: &[cwd.as_c_str(), launch.path, real.as_c_str()],
            lists: &[launch.argv, launch.envp],
        };
        channel::ask(&socket, question, patience_ms)
    })
}
