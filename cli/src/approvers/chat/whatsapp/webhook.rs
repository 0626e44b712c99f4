//! The webhook: the one part of `serve` that is meant to face the internet.
//!
//! It has a listener and a thread of its own, knows one path, and parses nothing that Meta has
//! not signed. Whoever else calls it can cost a bounded amount of memory, and learns nothing.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Once};
use std::time::Duration;

use anyhow::Context;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use ring::hmac;
use serde_json::Value;
use subtle::ConstantTimeEq;
use tokio::net::{TcpListener, TcpStream};

use crate::base::text::announce;

const PATH: &str = "/whatsapp";
const LARGEST_HEAD: usize = 16 << 10;
const LARGEST_POST: usize = 1 << 20;
const MOST_CONNECTIONS: usize = 64;
const MOST_QUEUED: usize = 64;
/// For all of a connection, which carries one request.
const CONNECTION_TIME: Duration = Duration::from_secs(10);
/// Accepting fails when descriptors run out, and trying again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Settings {
    pub address: String,
    pub app_secret: String,
    pub verify_token: String,
}

struct Webhook {
    key: hmac::Key,
    verify_token: String,
    posts: SyncSender<Value>,
    /// Strangers must not be able to fill the owner's terminal.
    told_of_signature: Once,
    told_of_token: Once,
}

/// Starts listening, and returns the signed posts.
pub fn start(settings: &Settings) -> anyhow::Result<Receiver<Value>> {
    let socket = std::net::TcpListener::bind(&settings.address).with_context(|| {
        format!(
            "WhatsApp's webhook cannot listen on {}; \
             set HERMES_SHIM_WHATSAPP_LISTEN to another HOST:PORT",
            settings.address
        )
    })?;
    socket.set_nonblocking(true)?;
    announce(format_args!("whatsapp: the webhook is at http://{}{PATH}", socket.local_addr()?));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let socket = runtime.block_on(async { TcpListener::from_std(socket) })?;
    let (posts, received) = sync_channel(MOST_QUEUED);
    let webhook = Arc::new(Webhook {
        key: hmac::Key::new(hmac::HMAC_SHA256, settings.app_secret.as_bytes()),
        verify_token: settings.verify_token.clone(),
        posts,
        told_of_signature: Once::new(),
        told_of_token: Once::new(),
    });
    std::thread::Builder::new().spawn(move || runtime.block_on(accept(socket, webhook)))?;
    Ok(received)
}

/// When full, closes the oldest connection, so that those who hold theirs open cannot keep Meta out.
async fn accept(socket: TcpListener, webhook: Arc<Webhook>) {
    let mut connections = VecDeque::new();
    loop {
        let Ok((stream, _)) = socket.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        connections.push_back(tokio::spawn(converse(stream, Arc::clone(&webhook))));
        connections.retain(|task| !task.is_finished());
        if connections.len() > MOST_CONNECTIONS {
            connections.pop_front().inspect(|task| task.abort());
        }
        tokio::task::yield_now().await;
    }
}

async fn converse(stream: TcpStream, webhook: Arc<Webhook>) {
    let service = service_fn(|request| async {
        let reply = webhook.respond(request).await;
        let response = Response::builder()
            .status(*reply.as_ref().err().unwrap_or(&StatusCode::OK))
            .header("content-type", "text/plain")
            .header("x-content-type-options", "nosniff");
        Ok::<_, Infallible>(response.body(reply.unwrap_or_default()).unwrap_or_default())
    });
    let conversation = http1::Builder::new()
        .keep_alive(false)
        .max_buf_size(LARGEST_HEAD)
        .serve_connection(TokioIo::new(stream), service);
    // A caller that breaks off or stalls loses only its own connection.
    let _ = tokio::time::timeout(CONNECTION_TIME, conversation).await;
}

impl Webhook {
    async fn respond(&self, request: Request<Incoming>) -> Result<String, StatusCode> {
        match *request.method() {
            _ if request.uri().path() != PATH => Err(StatusCode::NOT_FOUND),
            Method::GET => self.verify(request.uri().query().unwrap_or_default()),
            Method::POST => self.take(request).await.map(|()| String::new()),
            _ => Err(StatusCode::METHOD_NOT_ALLOWED),
        }
    }

    /// Meta asks this once, when the owner enters the address.
    fn verify(&self, query: &str) -> Result<String, StatusCode> {
        let fields: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
        let field = |name: &str| fields.get(name).ok_or(StatusCode::FORBIDDEN);
        let is_known = field("hub.verify_token")?.as_bytes().ct_eq(self.verify_token.as_bytes());
        if bool::from(is_known) && field("hub.mode")? == "subscribe" {
            return Ok(field("hub.challenge")?.to_string());
        }
        self.told_of_token.call_once(|| {
            announce("whatsapp: refused a wrong verify token; if that was Meta, give it the one that is set here");
        });
        Err(StatusCode::FORBIDDEN)
    }

    async fn take(&self, request: Request<Incoming>) -> Result<(), StatusCode> {
        let (head, body) = request.into_parts();
        if body.size_hint().lower() > LARGEST_POST as u64 {
            return Err(StatusCode::PAYLOAD_TOO_LARGE);
        }
        let body = Limited::new(body, LARGEST_POST).collect().await;
        let body = body.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?.to_bytes();
        let given = head.headers.get("x-hub-signature-256").ok_or(StatusCode::UNAUTHORIZED)?;
        let signature = hmac::sign(&self.key, &body);
        let digits: String = signature.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        if !bool::from(given.as_bytes().ct_eq(format!("sha256={digits}").as_bytes())) {
            self.told_of_signature.call_once(|| {
                announce("whatsapp: refused a post with a wrong signature; if that was Meta, check the app secret");
            });
            return Err(StatusCode::UNAUTHORIZED);
        }
        let post = serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
        // Meta tries again later.
        self.posts.try_send(post).map_err(|_| StatusCode::SERVICE_UNAVAILABLE)
    }
}
