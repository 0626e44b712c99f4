//! An HTTP server on loopback that records its calls.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use crate::harness::Bench;

/// Gives a status and a body. Status 0 drops the connection instead.
pub trait Respond: Fn(&Call) -> (u16, String) + Send + Sync + 'static {}

impl<F: Fn(&Call) -> (u16, String) + Send + Sync + 'static> Respond for F {}

/// The same, and header lines, each with its line end.
pub trait RespondWithHeaders: Fn(&Call) -> ((u16, String), String) + Send + Sync + 'static {}

impl<F: Fn(&Call) -> ((u16, String), String) + Send + Sync + 'static> RespondWithHeaders for F {}

#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    pub head: String,
    pub body: Value,
}

impl Call {
    pub fn header(&self, name: &str) -> &str {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
            .unwrap_or_default()
    }

    /// As in "GET /path".
    pub fn route(&self) -> &str {
        self.head.split(" HTTP/").next().unwrap()
    }
}

pub struct Mock {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Mock {
    pub fn start(respond: impl Respond) -> Self {
        Self::listen(None, move |call| (respond(call), String::new()))
    }

    pub fn start_with_headers(respond: impl RespondWithHeaders) -> Self {
        Self::listen(None, respond)
    }

    /// The same over TLS, with a new self-signed certificate in `cert.pem`. Needs `openssl`.
    pub fn start_tls(bench: &Bench, respond: impl Respond) -> Self {
        make_certificate(bench);
        Self::start_with_certificate(bench, respond)
    }

    /// Serves with the bench's `cert.pem` and `key.pem`.
    pub fn start_with_certificate(bench: &Bench, respond: impl Respond) -> Self {
        Self::listen(Some(tls_settings(bench)), move |call| (respond(call), String::new()))
    }

    fn listen(tls: Option<Arc<ServerConfig>>, respond: impl RespondWithHeaders) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let calls = Arc::new(Mutex::new(Vec::new()));
        let record = Arc::clone(&calls);
        let respond = Arc::new(move |call: &Call| {
            record.lock().unwrap().push(call.clone());
            respond(call)
        });
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let tls = tls.clone().map(|tls| ServerConnection::new(tls).unwrap());
                let respond = Arc::clone(&respond);
                thread::spawn(move || match tls {
                    Some(tls) => converse(StreamOwned::new(tls, stream), &*respond),
                    None => converse(stream, &*respond),
                });
            }
        });
        Self { url, calls }
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }
}

pub fn make_certificate(bench: &Bench) {
    bench.sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
            -keyout key.pem -out cert.pem -subj /CN=mock \
            -addext subjectAltName=IP:127.0.0.1,DNS:mock.test -addext basicConstraints=critical,CA:TRUE");
}

pub fn tls_settings(bench: &Bench) -> Arc<ServerConfig> {
    let certificate = CertificateDer::from_pem_file(bench.path("cert.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(bench.path("key.pem")).unwrap();
    #[allow(deprecated)] // The same provider as the client's.
    let tls = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    tls.with_single_cert(vec![certificate], key).unwrap().into()
}

fn converse(mut stream: impl Read + Write, respond: &impl RespondWithHeaders) -> io::Result<()> {
    let ((status, body), headers) = respond(&read_call(&mut stream)?);
    if status == 0 {
        return Ok(());
    }
    let framing = format!("{headers}Content-Length: {}\r\nConnection: close", body.len());
    stream.write_all(format!("HTTP/1.1 {status} X\r\n{framing}\r\n\r\n{body}").as_bytes())?;
    stream.flush()
}

fn read_call(stream: impl Read) -> io::Result<Call> {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let body = length
        .map(|length| serde_json::from_reader(reader.take(length)))
        .transpose()?
        .unwrap_or_default();
    Ok(Call { path: head.split(' ').nth(1).unwrap().to_owned(), head, body })
}
