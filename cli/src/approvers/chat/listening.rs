//! Keeping a platform's listener going, and passing on each thing that it hears once.

use std::collections::VecDeque;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::{Duration, Instant};

use super::backoff::Backoff;
use super::bot::Input;
use super::platform::{Failure, Listener};
use crate::base::text::announce;

const IDS_KEPT: usize = 1024;
/// A connection that is lost again sooner than this keeps the pauses growing.
const STEADY: Duration = Duration::from_secs(60);

pub fn run(name: &str, mut listener: Box<dyn Listener>, inbox: &Sender<Input>) {
    let mut backoff = Backoff::new(format!("{name}: receiving"));
    let mut heard = VecDeque::new();
    let mut last_try = Instant::now();
    loop {
        match listener.receive() {
            Ok(batch) => {
                backoff.succeeded();
                for incoming in batch {
                    if heard.contains(&incoming.id) {
                        announce(format_args!("{name}: ignored a message that came twice"));
                        continue;
                    }
                    heard.truncate(IDS_KEPT);
                    heard.push_front(incoming.id.clone());
                    if inbox.send(Input::Chat(incoming)).is_err() {
                        return;
                    }
                }
            }
            // Services ban a client that keeps showing a bad token.
            Err(Failure::Revoked(cause)) => {
                return announce(format_args!("{name}: receiving has stopped: {cause}"));
            }
            Err(failure) => {
                if last_try.elapsed() > STEADY {
                    backoff.reset();
                }
                thread::sleep(backoff.failed(&failure));
                last_try = Instant::now();
            }
        }
    }
}
