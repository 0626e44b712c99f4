//! Telling the person that a request waits, when the job cannot prompt.
//!
//! Agents start their commands outside the job, so those run on while it is stopped. The relay is
//! stopped too, and leaves a small process behind to speak for it.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::Signal;

use crate::base::exit::OWN_FAILURE;
use crate::base::text::escape;
use crate::protocol::approval::client::Subscription;
use crate::protocol::approval::{Event, Request};

/// The hidden subcommand. Its arguments are the session's folder and the requests already told of.
pub const COMMAND: &str = "--bell";

pub fn notice(request: &Request) -> String {
    let id = escape(&request.approval_id);
    let what = escape(&request.description);
    format!(
        "\x07\r\nhermes-shim: a background job waits for approval: {what}\r\n\
         Answer after `fg`, or with `hermes-shim approve {id}`.\r\n"
    )
}

/// Dropping it ends the process.
pub struct Bell(Child);

impl Bell {
    pub fn start<'a>(
        terminal: BorrowedFd<'_>,
        session_dir: &Path,
        known: impl Iterator<Item = &'a Request>,
    ) -> io::Result<Self> {
        let mut command = Command::new("/proc/self/exe");
        command.arg0("hermes-shim").arg(COMMAND).arg(session_dir);
        command.args(known.map(|request| &request.approval_id));
        command.stdin(Stdio::null()).stdout(terminal.try_clone_to_owned()?).stderr(Stdio::null());
        // A group of its own, which a stop of the job does not reach.
        command.process_group(0).spawn().map(Self)
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The bell's `main`.
pub fn run(args: Vec<OsString>) -> u8 {
    // It fails only for a bad argument.
    let _ = nix::sys::prctl::set_pdeathsig(Signal::SIGKILL);
    let Some((dir, known)) = args.split_first() else { return OWN_FAILURE };
    let Ok(events) = Subscription::open(dir.as_ref()) else { return OWN_FAILURE };
    for event in events {
        if let Event::Required(request) = event
            && !known.iter().any(|id| *id == *request.approval_id)
        {
            // The request waits whether or not the notice can be shown.
            let _ = io::stdout().write_all(notice(&request).as_bytes());
        }
    }
    0
}
