//! The approver's side of the socket. Every call blocks, for a few seconds at most.

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::wire::{self, Call, Envelope, Rejection, Reply};
use super::{Answer, Event, Request, Run};
use crate::base::paths::Paths;

const PATIENCE: Duration = Duration::from_secs(5);

/// The folders of the user's sessions, each named by its run id. Some may be left by dead ones.
pub fn session_dirs(paths: &Paths) -> Vec<PathBuf> {
    let entries = paths.runtime_dirs().filter_map(|dir| dir.read_dir().ok()).flatten().flatten();
    entries.map(|entry| entry.path()).filter(|dir| dir.join(wire::SOCKET).exists()).collect()
}

/// The running sessions, oldest first.
pub fn runs(paths: &Paths) -> Result<Vec<Run>, Rejection> {
    let mut runs = Vec::new();
    for dir in session_dirs(paths) {
        match call(&dir, Call::Describe) {
            Ok(Reply::Run(run)) => runs.push(run),
            Ok(Reply::Rejected(rejection)) => return Err(rejection),
            _ => {}
        }
    }
    runs.sort_by_key(|run| run.started_at_ms);
    Ok(runs)
}

/// The requests that wait in all sessions, or those that can be approved late; oldest first.
pub fn pending(paths: &Paths, expired: bool) -> Result<Vec<Request>, Rejection> {
    let mut all = Vec::new();
    for dir in session_dirs(paths) {
        match call(&dir, Call::Pending { expired }) {
            Ok(Reply::Pending(requests)) => all.extend(requests),
            Ok(Reply::Rejected(rejection)) => return Err(rejection),
            _ => {}
        }
    }
    all.sort_by_key(|request| request.created_at_ms);
    Ok(all)
}

/// Answers one request, in whichever session has it. Returns what that did, in a sentence.
pub fn answer(paths: &Paths, answer: Answer) -> Result<String, Rejection> {
    let mut rejection = Rejection::Unknown(answer.approval_id.clone());
    for dir in session_dirs(paths) {
        match call(&dir, Call::Answer(answer.clone())) {
            Ok(Reply::Answered(note)) => return Ok(note),
            Ok(Reply::Rejected(Rejection::Unknown(_))) => {}
            Ok(Reply::Rejected(other)) => rejection = other,
            _ => {}
        }
    }
    Err(rejection)
}

/// Tells a session something, if it still runs.
pub fn tell(paths: &Paths, run_id: &str, news: Call) {
    if let Some(dir) = session_dirs(paths).into_iter().find(|dir| dir.ends_with(run_id)) {
        let _ = call(&dir, news);
    }
}

/// Makes one call to the session in `dir`.
pub fn call(dir: &Path, call: Call) -> io::Result<Reply> {
    open(dir, call).map(|(reply, _)| reply)
}

fn open(dir: &Path, call: Call) -> io::Result<(Reply, BufReader<UnixStream>)> {
    let stream = UnixStream::connect(dir.join(wire::SOCKET))?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    wire::write_line(&stream, &Envelope { version: wire::VERSION, call })?;
    let mut reader = BufReader::new(stream);
    Ok((wire::read_line(&mut reader, wire::MAX_REPLY)?, reader))
}

/// The events of one session. It ends when the supervisor does.
pub struct Subscription(BufReader<UnixStream>);

impl Subscription {
    /// A rejection comes back as `PermissionDenied`.
    pub fn open(dir: &Path) -> io::Result<Self> {
        match open(dir, Call::Subscribe)? {
            (Reply::Subscribed, reader) => {
                reader.get_ref().set_read_timeout(None)?;
                Ok(Self(reader))
            }
            (Reply::Rejected(why), _) => Err(io::Error::new(io::ErrorKind::PermissionDenied, why)),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

impl Iterator for Subscription {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        wire::read_line(&mut self.0, wire::MAX_REPLY).ok()
    }
}
