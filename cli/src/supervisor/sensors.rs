//! The supervisor's end of the sensor socket.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hermes_shim_preload::change::Action;
use hermes_shim_preload::wire::reply;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::Supervisor;
use crate::base::procfs::Process;
use crate::protocol::question::{self, Message, Report, Ruling};

/// How long a client may take to say all that it has to say, or to take a reply.
pub const PATIENCE: Duration = Duration::from_secs(10);
const SIGN_OF_LIFE: Duration = Duration::from_secs(2);

/// Reads until a deadline, however slowly the bytes drip in.
pub struct Hurried<'a> {
    stream: &'a UnixStream,
    deadline: Instant,
}

impl<'a> Hurried<'a> {
    pub fn new(stream: &'a UnixStream) -> Self {
        // It fails only for a timeout of zero.
        let _ = stream.set_write_timeout(Some(PATIENCE));
        Self { stream, deadline: Instant::now() + PATIENCE }
    }
}

impl Read for Hurried<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left =
            self.deadline.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut)?;
        self.stream.set_read_timeout(Some(left))?;
        self.stream.read(buffer)
    }
}

pub fn has_hung_up(stream: &UnixStream) -> bool {
    poll(&mut [PollFd::new(stream.as_fd(), PollFlags::empty())], PollTimeout::ZERO) == Ok(1)
}

pub fn serve(supervisor: &Arc<Supervisor>, mut stream: UnixStream, peer: i32) {
    let (question, for_parent) =
        match question::read_message(&mut io::BufReader::new(Hurried::new(&stream))) {
            Ok((Message::Question(question), for_parent)) => (question, for_parent),
            Ok((Message::Report(report), for_parent)) => {
                return serve_report(supervisor, &stream, peer, for_parent, &report);
            }
            Ok((Message::AgentsReport(report), _)) => {
                let agent = supervisor.settings().agent.pid;
                return serve_report(supervisor, &stream, agent, false, &report);
            }
            Ok((Message::Masking(request), _)) => {
                // An error means that the asker has gone.
                return drop(supervisor.serve_masking(&stream, peer, &request));
            }
            Err(error) => {
                log::warn!("cannot read the question of pid {peer}: {error}");
                let message = format!(
                    "hermes-shim: refused, as the supervisor cannot read the question: {error}\n"
                );
                return drop(stream.write_all(&Ruling::Refuse(message).encode()));
            }
        };
    if question.can_wait {
        // An asker that has hung up is noticed while waiting, here and below.
        let _ = stream.write_all(&[reply::WAITING]);
    }
    let Some(caller) = identify(supervisor, peer, for_parent) else { return };
    let mut last_sign = Instant::now();
    let mut keep_waiting = || {
        if last_sign.elapsed() >= SIGN_OF_LIFE {
            last_sign = Instant::now();
            let _ = stream.write_all(&[reply::WAITING]);
        }
        // Adoption asks through a helper, which could outlive the process that it asks for.
        !(has_hung_up(&stream) || for_parent && caller.id.find().is_none())
    };
    let ruling = supervisor.rule(&caller, &question, &mut keep_waiting);
    // An asker that has hung up needs no ruling.
    let _ = stream.write_all(&ruling.encode());
}

fn serve_report(
    supervisor: &Arc<Supervisor>,
    mut stream: &UnixStream,
    peer: i32,
    for_parent: bool,
    report: &Report,
) {
    let mut signal = stream;
    let mut last_sign = Instant::now();
    let mut keep_waiting = || {
        if last_sign.elapsed() >= SIGN_OF_LIFE {
            last_sign = Instant::now();
            // One who has hung up is noticed while waiting, here and below.
            let _ = signal.write_all(&[reply::WAITING]);
        }
        !has_hung_up(signal)
    };
    let answer = if let action @ (Action::Checkpoint | Action::Settle) = report.summary.action {
        let _ = stream.write_all(&[reply::WAITING]);
        supervisor.files.serve_reader(action, &mut keep_waiting)
    } else {
        let Some(caller) = identify(supervisor, peer, for_parent) else { return };
        let actor = supervisor.files.welcome(stream, &caller, report);
        let _ = stream.write_all(&[reply::WAITING]);
        supervisor.change_file(&actor, report, None, &mut keep_waiting)
    };
    // One who has hung up needs no answer.
    let _ = stream.write_all(&answer.encode());
}

/// The process whose question it is. Grants and hosts go by process, so an unknown one gets no
/// ruling: if it still lives, it judges alone.
fn identify(supervisor: &Supervisor, peer: i32, for_parent: bool) -> Option<Process> {
    // The kernel's word for a process outside our pid namespace.
    if peer == 0 {
        supervisor.notice("a process outside the session's pid namespace got no ruling".into());
        return None;
    }
    let peer = Process::read(peer)?;
    if for_parent { Process::read(peer.parent) } else { Some(peer) }
}
