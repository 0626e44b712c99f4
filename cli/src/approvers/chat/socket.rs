//! A WebSocket that carries JSON, through the same proxy and certificates as the API's calls.

use std::io::ErrorKind;
use std::time::Duration;

use serde_json::Value;
use tungstenite::protocol::{CloseFrame, WebSocketConfig};
use tungstenite::{Error, HandshakeError, Message, WebSocket};

use super::api::CALL_TIME;
use super::platform::Failure;
use crate::base::http_client::{self, Stream};

const LARGEST_MESSAGE: usize = 4 << 20;
const SHORTEST_WAIT: Duration = Duration::from_millis(10);

pub struct Socket(WebSocket<Stream>);

pub enum Frame {
    /// `Null` for a frame that only shows that the service is alive.
    Json(Value),
    /// With its code, if it has one.
    Closed(Option<u16>),
    Silence,
}

impl Socket {
    /// Opens the `url` that the API at `base_url` gave. It may hold a ticket, so no error shows it.
    pub fn open(url: &str, base_url: &str) -> Result<Self, Failure> {
        let is_plain_allowed = url.starts_with("ws://") && base_url.starts_with("http://");
        if !url.starts_with("wss://") && !is_plain_allowed {
            return Err(Failure::Unavailable("the API gave no wss:// address".into()));
        }
        let cannot = |cause: String| Failure::Unavailable(format!("cannot connect: {cause}"));
        let stream =
            http_client::connect(url, CALL_TIME).map_err(|it| cannot(format!("{it:#}")))?;
        let limits = WebSocketConfig::default().max_message_size(Some(LARGEST_MESSAGE));
        let limits = limits.max_frame_size(Some(LARGEST_MESSAGE));
        match tungstenite::client::client_with_config(url, stream, Some(limits)) {
            Ok((socket, _)) => Ok(Self(socket)),
            Err(HandshakeError::Interrupted(_)) => Err(cannot("no reply in time".into())),
            Err(HandshakeError::Failure(error)) => Err(cannot(error.to_string())),
        }
    }

    /// Also answers pings.
    pub fn read(&mut self, wait: Duration) -> Result<Frame, Failure> {
        self.0.get_mut().set_read_timeout(wait.max(SHORTEST_WAIT));
        Ok(match self.0.read() {
            Ok(Message::Text(text)) => Frame::Json(serde_json::from_str(&text).unwrap_or_default()),
            Ok(Message::Close(frame)) => Frame::Closed(frame.map(|frame| frame.code.into())),
            Ok(_) => Frame::Json(Value::Null),
            Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => Frame::Silence,
            Err(error) => return Err(lost(error)),
        })
    }

    pub fn send(&mut self, json: &Value) -> Result<(), Failure> {
        self.0.send(Message::text(json.to_string())).map_err(lost)
    }

    pub fn ping(&mut self) -> Result<(), Failure> {
        self.0.send(Message::Ping(Default::default())).map_err(lost)
    }

    pub fn close(mut self, code: u16) {
        // The connection is given up whether or not the other side hears of it.
        let _ = self.0.close(Some(CloseFrame { code: code.into(), reason: "".into() }));
    }
}

fn lost(error: Error) -> Failure {
    Failure::Unavailable(format!("the connection was lost ({error})"))
}
