//! The approver's side of the socket. Every call blocks, for a few seconds at most.

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::wire::{self, Call, Envelope, Rejection, Reply};
use super::{Answer, Choice, Event, Request, Run};
use crate::base::paths::Paths;

const PATIENCE: Duration = Duration::from_secs(5);
/// As many as stay well within [`wire::MAX_CALL`].
const IDS_A_CALL: usize = 1000;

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    Waiting,
    /// Refused for want of an answer. They can still be approved for the next try.
    Expired,
    /// Approved late. Until the next try comes, a denial withdraws that.
    Approved,
}

impl Listing {
    pub fn of_flags(expired: bool, approved: bool) -> Self {
        if approved {
            Self::Approved
        } else if expired {
            Self::Expired
        } else {
            Self::Waiting
        }
    }
}

/// The requests of all sessions, oldest first.
pub fn pending(paths: &Paths, listing: Listing) -> Result<Vec<Request>, Rejection> {
    let mut all = Vec::new();
    for dir in session_dirs(paths) {
        match call(&dir, Call::Pending { expired: listing != Listing::Waiting }) {
            Ok(Reply::Pending(requests)) => all.extend(requests),
            Ok(Reply::Rejected(rejection)) => return Err(rejection),
            _ => {}
        }
    }
    all.retain(|request| request.approved_by.is_some() == (listing == Listing::Approved));
    all.sort_by_key(|request| request.created_at_ms);
    Ok(all)
}

/// Answers one request, in whichever session has it. Returns what that did, in a sentence.
pub fn answer(paths: &Paths, answer: Answer) -> Result<String, Rejection> {
    let mut rejection = Rejection::Unknown(answer.approval_id.clone());
    for dir in session_dirs(paths) {
        match send_answer(paths, &dir, &answer) {
            Ok(Ok(note)) => return Ok(note),
            // The request is not this session's, or the folder is a dead session's.
            Ok(Err(Rejection::Unknown(_))) | Err(_) => {}
            Ok(Err(other)) => rejection = other,
        }
    }
    Err(rejection)
}

/// The same for a request of the session in `dir`.
pub fn answer_in(paths: &Paths, dir: &Path, answer: &Answer) -> Result<String, Rejection> {
    send_answer(paths, dir, answer)
        .map_err(|error| Rejection::Failed(format!("no reply from the supervisor: {error}")))?
}

fn send_answer(
    paths: &Paths,
    dir: &Path,
    answer: &Answer,
) -> io::Result<Result<String, Rejection>> {
    let (reply, mut connection) = open(dir, Call::Answer(answer.clone()))?;
    let note = match reply {
        Reply::Answered(note) => note,
        Reply::Rejected(rejection) => return Ok(Err(rejection)),
        _ => return Err(io::ErrorKind::InvalidData.into()),
    };
    if answer.choice == Choice::Always
        && let Ok(Reply::Saved(entry_ids)) = wire::read_line(&mut connection, wire::MAX_REPLY)
    {
        spread_entries(paths, dir, &entry_ids, &answer.by);
    }
    Ok(Ok(note))
}

/// A changed file never loosens a running session, as an agent may have changed it. So the approver
/// itself, which every session can tell from an agent, brings them the entries that it has saved.
fn spread_entries(paths: &Paths, saved_in: &Path, entry_ids: &[String], by: &str) {
    for dir in session_dirs(paths).iter().filter(|dir| *dir != saved_in) {
        for entry_ids in entry_ids.chunks(IDS_A_CALL) {
            // A session that misses this has ended, or merely asks once more.
            let _ = call(dir, Call::Adopt { entry_ids: entry_ids.to_vec(), by: by.to_owned() });
        }
    }
}

/// Tells a session something, if it still runs.
pub fn tell(paths: &Paths, run_id: &str, news: Call) {
    if let Some(dir) = session_dirs(paths).into_iter().find(|dir| dir.ends_with(run_id)) {
        // It fails when the session has just ended.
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
