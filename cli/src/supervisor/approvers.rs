//! The supervisor's end of the approver socket.

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use super::sensors::{Hurried, has_hung_up};
use super::{Supervisor, YOLO_OFF};
use crate::base::clock::epoch_ms;
use crate::base::procfs::Process;
use crate::base::sync::lock;
use crate::protocol::approval::wire::{self, Call, Envelope, Rejection, Reply, write_line};
use crate::protocol::approval::{Event, Run};
use crate::session::membership;

pub fn serve(supervisor: &Arc<Supervisor>, stream: UnixStream, peer: i32) {
    let call = match wire::read_line(&mut BufReader::new(Hurried::new(&stream)), wire::MAX_CALL) {
        Ok(Envelope { version: wire::VERSION, call }) => Ok(call),
        Ok(_) => {
            Err("this session runs another release of hermes-shim; use that one's commands".into())
        }
        Err(error) => Err(format!("the session cannot read this call: {error}")),
    };
    let reply = call.map_err(Rejection::Failed).and_then(|call| {
        if !matches!(call, Call::Describe | Call::Pending { .. }) {
            supervisor.check_outsider(peer)?;
        }
        Ok(match call {
            Call::Describe => Some(Reply::Run(supervisor.describe())),
            Call::Pending { expired } => Some(Reply::Pending(supervisor.broker.pending(expired))),
            Call::Answer(answer) => {
                // The answer can end the session, which must wait for this reply.
                return supervisor.busy_with(|| {
                    for reply in supervisor.answer(&answer)? {
                        // The answer holds even if its sender has gone.
                        let _ = write_line(&stream, &reply);
                    }
                    Ok(None)
                });
            }
            Call::Adopt { entry_ids, by } => {
                supervisor.adopt(&entry_ids, &by)?;
                Some(Reply::Noted)
            }
            Call::Undelivered { approval_id, user, why } => {
                supervisor.notice(format!("request {approval_id} did not reach {user}: {why}"));
                Some(Reply::Noted)
            }
            Call::Leave { approval_id } => {
                if !supervisor.settings().wait {
                    supervisor.broker.leave(&approval_id);
                }
                Some(Reply::Noted)
            }
            Call::Yolo { on } => Some(Reply::Run(supervisor.set_yolo(on))),
            Call::Subscribe => {
                // The stream ends with an error when the subscriber hangs up.
                let _ = supervisor.busy_with(|| supervisor.stream_events(&stream));
                None
            }
        })
    });
    if let Some(reply) = reply.unwrap_or_else(|rejection| Some(Reply::Rejected(rejection))) {
        // A caller that has hung up needs no reply.
        let _ = write_line(&stream, &reply);
    }
}

impl Supervisor {
    fn check_outsider(&self, peer: i32) -> Result<(), Rejection> {
        // The kernel says 0 for a peer outside our pid namespace, where no member can be.
        if peer == 0 {
            return Ok(());
        }
        let process = Process::read(peer).ok_or_else(|| {
            Rejection::Failed(format!(
                "the session cannot see who asks, as it cannot read /proc/{peer}"
            ))
        })?;
        if !membership::is_member(&process) {
            return Ok(());
        }
        self.notice(format!("process {peer} tried to act as an approver from inside a session"));
        Err(Rejection::Forbidden(
            "a process inside a guarded session cannot approve; the user must answer from another terminal".into(),
        ))
    }

    fn describe(&self) -> Run {
        let settings = self.settings();
        Run {
            run_id: settings.run_id.clone(),
            kind: settings.kind,
            command: settings.command.clone(),
            pid: settings.agent.pid,
            workspace: settings.workspace.as_ref().map(|path| path.to_string_lossy().into_owned()),
            mode: settings.mode.name().into(),
            yolo: self.yolo.load(SeqCst),
            started_at_ms: epoch_ms(settings.began),
            pending: self.broker.pending(false).len(),
        }
    }

    fn set_yolo(&self, on: Option<bool>) -> Run {
        let on = on.unwrap_or_else(|| !self.yolo.load(SeqCst));
        self.yolo.store(on, SeqCst);
        if !on {
            lock(&self.grants).revoke_automatic();
            if let Err(error) = std::fs::write(self.settings().dir.join(YOLO_OFF), "") {
                log::warn!("cannot write down that YOLO mode is off: {error}");
            }
        }
        self.notice(format!("YOLO mode was switched {}", if on { "on" } else { "off" }));
        self.describe()
    }

    fn stream_events(&self, stream: &UnixStream) -> io::Result<()> {
        let (number, waiting, events) = self.broker.subscribe();
        let send = || {
            write_line(stream, &Reply::Subscribed)?;
            for request in waiting {
                write_line(stream, &Event::Required(Box::new(request)))?;
            }
            loop {
                match events.recv_timeout(Duration::from_millis(100)) {
                    Ok(event) => write_line(stream, &event)?,
                    Err(RecvTimeoutError::Timeout) if !has_hung_up(stream) => {}
                    Err(_) => return Ok(()),
                }
            }
        };
        let result = send();
        self.broker.unsubscribe(number);
        result
    }
}
