//! Server-sent events: the body of a stream, and its upkeep.

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::thread;
use std::time::Duration;

use hyper::body::{Body, Bytes, Frame};
use tokio::sync::mpsc;

use super::hub::Hub;
use crate::base::paths::Paths;
use crate::protocol::approval::client;
use crate::protocol::approval::wire::Call;

const TICK: Duration = Duration::from_secs(1);
const TICKS_PER_KEEP_ALIVE: u64 = 10;

pub struct EventStream(pub mpsc::Receiver<Bytes>);

impl Body for EventStream {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.0.poll_recv(context).map(|bytes| bytes.map(Frame::data).map(Ok))
    }
}

/// Keeps quiet streams open, and ends those whose session has ended.
pub fn start_upkeep(paths: Paths, hub: Arc<Hub>) -> io::Result<()> {
    let upkeep = move || {
        for tick in 1.. {
            thread::sleep(TICK);
            for run_id in hub.followed_runs() {
                if !is_running(&paths, &run_id) {
                    hub.end_run(&run_id);
                }
            }
            if tick % TICKS_PER_KEEP_ALIVE == 0 {
                hub.keep_alive();
            }
        }
    };
    thread::Builder::new().spawn(upkeep).map(drop)
}

/// A supervisor that is slow to reply still runs.
pub fn is_running(paths: &Paths, run_id: &str) -> bool {
    let is_gone = |error: io::Error| {
        matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused)
    };
    let mut dirs = client::session_dirs(paths).into_iter();
    let dir = dirs.find(|dir| dir.file_name().is_some_and(|name| name == run_id));
    dir.is_some_and(|dir| !client::call(&dir, Call::Describe).is_err_and(is_gone))
}
