//! A bare connection to a server, for a protocol other than HTTP.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use ureq::unversioned::resolver::{DefaultResolver, Resolver};
use ureq::unversioned::transport::time::Instant;
use ureq::unversioned::transport::{
    ConnectionDetails, Connector, NextTimeout, Transport, TransportAdapter,
};

use crate::base::paths::Paths;

/// Like a `TcpStream`: a read that runs out of time fails with `WouldBlock`, and may be repeated.
pub struct Stream {
    transport: TransportAdapter,
    read_timeout: Duration,
    write_timeout: Duration,
}

/// Connects to the host of a `ws`, `wss`, `http` or `https` URL: through the proxy if there is one,
/// and with TLS for `wss` and `https`. `timeout` bounds that, and then each read and each write.
pub fn connect(url: &str, timeout: Duration) -> anyhow::Result<Stream> {
    let url = url.strip_prefix("ws").map_or(url.to_owned(), |rest| format!("http{rest}"));
    let uri = super::parse_url(&url)?;
    let (config, connector) = super::route(&uri, &Paths::from_env())?;
    let resolver = DefaultResolver::default();
    let now = Instant::now();
    let addrs = match config.proxy() {
        Some(proxy) if !proxy.resolve_target() => resolver.empty(),
        _ => resolver.resolve(&uri, &config, limit(timeout))?,
    };
    let open = Arc::new(move |details: &ConnectionDetails| {
        let opened = connector.connect(details, None)?;
        opened.map(Transport::boxed).ok_or(ureq::Error::ConnectionFailed)
    });
    let transport = open(&ConnectionDetails {
        uri: &uri,
        addrs,
        config: &config,
        request_level: false,
        resolver: &resolver,
        now,
        timeout: limit(timeout),
        current_time: Arc::new(Instant::now),
        run_connector: open.clone(),
        register_shutdown: Arc::new(|_| Ok(())),
    })?;
    let transport = TransportAdapter::new(transport, Arc::new(Instant::now));
    Ok(Stream { transport, read_timeout: timeout, write_timeout: timeout })
}

impl Stream {
    pub fn set_read_timeout(&mut self, timeout: Duration) {
        self.read_timeout = timeout;
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.transport.set_timeout(limit(self.read_timeout));
        self.transport.read(buffer).map_err(|error| match ureq::Error::from(error) {
            ureq::Error::Timeout(_) => io::ErrorKind::WouldBlock.into(),
            other => other.into_io(),
        })
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.transport.set_timeout(limit(self.write_timeout));
        self.transport.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.transport.flush()
    }
}

fn limit(after: Duration) -> NextTimeout {
    NextTimeout { after: after.into(), reason: ureq::Timeout::Global, ..NextTimeout::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_that_timed_out_can_be_repeated() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("ws://{}/socket", listener.local_addr().unwrap());
        let mut stream = connect(&url, Duration::from_secs(90)).unwrap();
        let (mut server, _) = listener.accept().unwrap();
        let mut heard = [0; 2];
        stream.set_read_timeout(Duration::from_millis(1));
        assert_eq!(stream.read(&mut heard).unwrap_err().kind(), io::ErrorKind::WouldBlock);

        stream.write_all(b"hi").unwrap();
        server.read_exact(&mut heard).unwrap();
        server.write_all(&heard).unwrap();
        drop(server);
        stream.set_read_timeout(Duration::from_secs(90));
        assert_eq!(io::read_to_string(stream).unwrap(), "hi");
    }
}
