//! The holder stands in for a flagged program until there is a verdict, and then becomes that
//! program or exits with 126. When the supervisor is out of reach, it runs the judge itself.
//! For a program that needs privileges, it goes on standing in while that runs [outside].

use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use hermes_shim_preload::backstop::{Privilege, privilege_of};
use hermes_shim_preload::ticket::Ticket;

use super::outside;
use crate::base::exit::{NOT_FOUND, OWN_FAILURE, REFUSED};
use crate::base::procfs::Process;
use crate::base::sys;
use crate::base::text::announce;
use crate::protocol::question::{self, Message, Program, Question, Ruling, Subject};
use crate::session::environment::{Environment, own_ticket};
use crate::session::runtime_files::RuntimeFiles;
use crate::supervisor::{judge_alone, judge_report_alone};

/// The holder's `main`. Its arguments are those of the program at `path`.
pub fn run(path: OsString) -> u8 {
    let text = own_ticket().unwrap_or_default();
    let Some(ticket) = Ticket::parse(&text) else {
        announce("HERMES_SHIM_HOLD is for the library's own use; unset it");
        return OWN_FAILURE;
    };
    let mut argv: Vec<Vec<u8>> = std::env::args_os().map(OsString::into_vec).collect();
    // `system` reaches us through a shell, which cannot choose the first argument.
    if let Some(first) = argv.first_mut().filter(|first| *first == ticket.holder) {
        *first = Path::new(&path).file_name().unwrap_or_default().as_bytes().to_vec();
    }
    run_guarded(&ticket, &program(path.into(), argv), Environment::own())
}

pub fn program(path: PathBuf, argv: Vec<Vec<u8>>) -> Program {
    let real_path = path.canonicalize().unwrap_or_else(|_| path.clone());
    Program { path, real_path, argv, spawns: false, is_agent: false }
}

/// Replaces this process with the program, if that is allowed. Else returns the status to exit with.
pub fn run_guarded(ticket: &Ticket<'_>, program: &Program, mut env: Environment) -> u8 {
    env.guard(ticket);
    match obtain_leave(ticket, program, &mut env) {
        Ok(()) => {
            if !ticket.backstop && is_unseen(&program.real_path) {
                // Without a supervisor, the whole session is known to have a gap.
                let _ = question::announce_unseen(ticket.socket, &program.real_path);
            }
            // The cache may have been cleared during the wait. If this fails, the loader says so.
            let _ = RuntimeFiles::of_ticket(ticket).map(|files| files.restore());
            if ticket.lost_privileges {
                outside::stand_in_if_needed(program, &env);
            }
            report(&program.path, &exec(ticket, program, &env, true))
        }
        Err(status) => status,
    }
}

fn is_unseen(program: &Path) -> bool {
    CString::new(program.as_os_str().as_bytes())
        .is_ok_and(|path| hermes_shim_preload::is_unseen(&path))
}

/// Gets the verdict on a program that this process is about to become.
fn obtain_leave(ticket: &Ticket<'_>, program: &Program, env: &mut Environment) -> Result<(), u8> {
    if !program.is_flagged(ticket) {
        return Ok(());
    }
    let question = Question {
        cwd: std::env::current_dir()
            .or_else(|_| std::fs::read_link("/proc/self/cwd"))
            .unwrap_or_default(),
        env: env.pairs(),
        subject: Subject::Exec(program.clone()),
        strict: ticket.strict,
        can_wait: true,
    };
    // A supervisor that died is replaced at once, so a second try is worth making.
    let asked = question::ask(ticket.socket, &question).or_else(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof
        | io::ErrorKind::ConnectionReset
        | io::ErrorKind::BrokenPipe => question::ask(ticket.socket, &question),
        _ => Err(error),
    });
    let ruling = match asked {
        Ok(ruling) => ruling,
        Err(cause) => {
            if ticket.backstop && sys::process::is_under_backstop() {
                // The kernel asks for us, and the refusal is written to our stderr.
                let error = exec(ticket, program, env, false);
                match error.raw_os_error() {
                    Some(libc::EPERM) => return Err(REFUSED),
                    Some(libc::ENOSYS) => {}
                    _ => return Err(report(&program.path, &error)),
                }
            }
            judge_alone(ticket, &Process::current().unwrap_or_default(), &question, &cause)
        }
    };
    let tell = |message: &str| drop(io::stderr().write_all(message.as_bytes()));
    match ruling {
        Ruling::Allow { notice } => tell(&notice),
        Ruling::AllowWithout(names) => {
            for name in &names {
                env.remove(name);
            }
        }
        Ruling::Refuse(message) => {
            tell(&message);
            return Err(REFUSED);
        }
        Ruling::Hold => return Err(OWN_FAILURE),
    }
    Ok(())
}

/// Returns only if it fails. A file that the kernel does not recognise goes to the shell, as it
/// would have if the caller had seen the error.
fn exec(ticket: &Ticket<'_>, program: &Program, env: &Environment, judged: bool) -> io::Error {
    let c_string = |bytes: &[u8]| CString::new(bytes).unwrap_or_default();
    let path = c_string(program.path.as_os_str().as_bytes());
    let mut env = env.clone();
    if ticket.lost_privileges && privilege_of(&path) == Some(Privilege::Identity) {
        // Or the library would hand it back to us.
        env.guard(&Ticket { lost_privileges: false, ..*ticket });
    }
    let mut argv: Vec<CString> = program.argv.iter().map(|word| c_string(word)).collect();
    let error = sys::process::exec(&path, &argv, &env.0, judged);
    if error.raw_os_error() != Some(libc::ENOEXEC) {
        return error;
    }
    argv.splice(..argv.len().min(1), [c"/bin/sh".to_owned(), path]);
    sys::process::exec(c"/bin/sh", &argv, &env.0, judged)
}

/// Explains a failed exec, and returns the status that a shell would give it.
pub fn report(path: &Path, error: &io::Error) -> u8 {
    announce(format_args!("cannot run {}: {error}", path.display()));
    if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { REFUSED }
}

/// Answers one question of the library's on standard input, which is a socket.
pub fn answer_alone() -> u8 {
    let answer = || -> io::Result<()> {
        // As a file: the sandboxes that cut off the supervisor forbid socket calls too.
        let mut channel = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let (message, _) = question::read_message(&mut channel)?;
        let text = own_ticket().unwrap_or_default();
        let ticket = Ticket::parse(&text).ok_or(io::ErrorKind::InvalidInput)?;
        // Our parent is the library's helper, and its parent the process that asks.
        let caller = Process::current().and_then(|own| own.ancestry().nth(2)).unwrap_or_default();
        let cause = io::Error::other("no answer on its socket");
        let ruling = match message {
            Message::Question(question) => judge_alone(&ticket, &caller, &question, &cause),
            Message::Report(report) => judge_report_alone(&ticket, &caller, &report, &cause),
            Message::Masking(_) | Message::AgentsReport(_) => {
                return Err(io::ErrorKind::Unsupported.into());
            }
        };
        channel.write_all(&ruling.encode())
    };
    answer().map_or(OWN_FAILURE, |()| 0)
}
