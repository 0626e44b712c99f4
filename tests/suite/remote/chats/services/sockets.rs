//! A WebSocket server on loopback.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;
use tungstenite::handshake::server::Request;
use tungstenite::protocol::CloseFrame;
use tungstenite::{Error, Message};

/// What happens on a connection, in either direction.
#[derive(Clone, Debug)]
pub enum Signal {
    /// With its path and query.
    Open(String),
    Json(Value),
    Close(u16),
    /// It ends with no closing frame.
    Cut,
}

pub type Peer = Sender<Signal>;

/// Returns the server's URL. `hear` is given all that clients do, and the way to answer.
pub fn listen(
    tls: Option<Arc<ServerConfig>>,
    hear: impl Fn(Signal, &Peer) + Send + Sync + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let hear = Arc::new(hear);
    let url = format!("ws://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let tls = tls.clone().map(|tls| ServerConnection::new(tls).unwrap());
            let hear = Arc::clone(&hear);
            let tcp = stream.try_clone().unwrap();
            thread::spawn(move || match tls {
                Some(tls) => converse(StreamOwned::new(tls, stream), &tcp, &*hear),
                None => converse(stream, &tcp, &*hear),
            });
        }
    });
    url
}

#[allow(clippy::result_large_err)] // The callback's error type is the library's.
fn converse(
    stream: impl Read + Write,
    tcp: &TcpStream,
    hear: &impl Fn(Signal, &Peer),
) -> Option<()> {
    let (peer, orders) = mpsc::channel();
    let greet = |request: &Request, response| {
        hear(Signal::Open(request.uri().to_string()), &peer);
        Ok(response)
    };
    let mut socket = tungstenite::accept_hdr(stream, greet).ok()?;
    tcp.set_read_timeout(Some(Duration::from_millis(10))).unwrap();
    loop {
        for order in orders.try_iter() {
            match order {
                Signal::Json(json) => socket.send(Message::text(json.to_string())).ok()?,
                Signal::Close(code) => {
                    socket.close(Some(CloseFrame { code: code.into(), reason: "".into() })).ok()?;
                }
                Signal::Open(_) | Signal::Cut => return None,
            }
        }
        match socket.read() {
            Ok(Message::Text(text)) => {
                hear(Signal::Json(serde_json::from_str(&text).unwrap()), &peer)
            }
            Ok(Message::Close(Some(frame))) => hear(Signal::Close(frame.code.into()), &peer),
            Ok(_) => {}
            Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => {}
            Err(_) => return None,
        }
    }
}
