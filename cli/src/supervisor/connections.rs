//! Connections to database servers, as they come from the backstop and as they are judged.

use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use hermes_shim_rules::{Finding, Judge};

use super::kin::command_text;
use super::showing::shorten;
use crate::backstop::caller::Caller;
use crate::base::procfs::{self, Process, ProcessId, split_entry};
use crate::base::sync::lock;
use crate::protocol::question::{Endpoint, Question, Subject};
use crate::session::Settings;
use crate::session::databases::{self, Connection, Location};

/// A driver that is refused tries again at once, and tries each address of its host.
const RETRYING: Duration = Duration::from_secs(10);
const LONGEST_COMMAND: usize = 300;

/// The processes that have just been refused, each with the hosts in question.
#[derive(Default)]
pub struct Refusals(Mutex<Vec<(ProcessId, Vec<Finding>, Instant)>>);

impl Refusals {
    pub fn note(&self, process: ProcessId, findings: &[Finding]) {
        lock(&self.0).push((process, findings.to_vec(), Instant::now()));
    }

    pub fn is_retry(&self, process: ProcessId, findings: &[Finding]) -> bool {
        let mut refusals = lock(&self.0);
        refusals.retain(|(_, _, when)| when.elapsed() < RETRYING);
        refusals.iter().any(|(refused, earlier, _)| *refused == process && earlier == findings)
    }
}

pub fn findings(judge: &Judge, caller: &Process, connection: &Connection) -> Vec<Finding> {
    let Location::Elsewhere(hosts) = &connection.location else { return Vec::new() };
    let mut command = command_text(&caller.arguments()).to_string();
    shorten(&mut command, LONGEST_COMMAND);
    vec![judge.remote_database(connection.engine.name(), hosts, &caller.name, &command)]
}

/// The question that the library would have asked of a `connect` with these arguments.
pub fn question(
    settings: &Settings,
    thread: i32,
    caller: &mut Caller<'_>,
    [socket, address, length, ..]: [u64; 6],
) -> io::Result<Option<Question>> {
    let length = (length as u32 as usize).min(size_of::<libc::sockaddr_storage>());
    let address = caller.bytes(address, length)?;
    let Some(endpoint) = Endpoint::of_sockaddr(&address, &caller.cwd()) else { return Ok(None) };
    if !databases::may_be_database(settings, thread, &endpoint) || is_datagram(thread, socket) {
        return Ok(None);
    }
    let environment = std::fs::read(procfs::path(thread, "environ")).unwrap_or_default();
    Ok(Some(Question {
        cwd: caller.cwd(),
        env: environment.split(|&byte| byte == 0).filter_map(split_entry).collect(),
        subject: Subject::Connect(endpoint),
        strict: false,
        can_wait: true,
    }))
}

/// libc's resolver connects a datagram socket to each address of a host, only to learn its route.
fn is_datagram(thread: i32, socket: u64) -> bool {
    let mut protocol = [0_u8; 32];
    let file = procfs::path(thread, &format!("fd/{}", socket as i32));
    rustix::fs::getxattr(&file, "system.sockprotoname", &mut protocol[..]).is_ok()
        && protocol.starts_with(b"UDP")
}
