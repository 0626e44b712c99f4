//! Connections, and the limits on them.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use super::hub::MOST_STREAMS;
use super::{Server, routes};

const MOST_CONNECTIONS: usize = 2 * MOST_STREAMS;
/// For a request's head, for its body, and between requests.
pub const IDLE_LIMIT: Duration = Duration::from_secs(10);
/// The kernel drops a peer that takes none of our bytes for this long.
const STALL_LIMIT: Duration = Duration::from_secs(30);
const LARGEST_HEAD: usize = 16 << 10;
const THREADS_FOR_HANDLERS: usize = 16;
/// Accepting fails when descriptors run out, and trying again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

struct Connection {
    task: JoinHandle<()>,
    showed_key: Arc<AtomicBool>,
}

pub fn serve(socket: std::net::TcpListener, server: Arc<Server>) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(THREADS_FOR_HANDLERS)
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let socket = TcpListener::from_std(socket)?;
        let mut connections = Vec::new();
        loop {
            match socket.accept().await {
                Ok((stream, _)) if make_room(&mut connections) => {
                    connections.push(Connection::start(stream, Arc::clone(&server)));
                }
                Ok(_) => {}
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            }
            // Lets a newcomer show its key before a burst of others can evict it.
            tokio::task::yield_now().await;
        }
    })
}

/// When full, closes the oldest connection that has shown no key, so that strangers who hold
/// connections open cannot lock the owner out.
fn make_room(connections: &mut Vec<Connection>) -> bool {
    connections.retain(|connection| !connection.task.is_finished());
    if connections.len() < MOST_CONNECTIONS {
        return true;
    }
    let stranger = connections.iter().position(|it| !it.showed_key.load(Ordering::Relaxed));
    stranger.map(|index| connections.remove(index).task.abort()).is_some()
}

impl Connection {
    fn start(stream: TcpStream, server: Arc<Server>) -> Self {
        // The connection works without either option.
        let _ = stream.set_nodelay(true);
        let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(STALL_LIMIT));
        let showed_key = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&showed_key);
        let visit = std::sync::OnceLock::new();
        let service = service_fn(move |request: routes::Request| {
            let has_key = server.admission.has_key(request.headers());
            flag.fetch_or(has_key, Ordering::Relaxed);
            if has_key {
                visit.get_or_init(|| server.visits.begin());
            }
            let server = Arc::clone(&server);
            async move { Ok::<_, Infallible>(routes::respond(server, request, has_key).await) }
        });
        let conversation = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_LIMIT)
            .max_buf_size(LARGEST_HEAD)
            .serve_connection(TokioIo::new(stream), service);
        // A client that breaks off or talks nonsense is not the owner's concern.
        Self { task: tokio::spawn(async { drop(conversation.await) }), showed_key }
    }
}
