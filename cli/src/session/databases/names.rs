//! From an address back to the logins and the host names that lead to it.

use std::collections::HashMap;
use std::net::{IpAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::{LazyLock, Mutex, mpsc};
use std::time::{Duration, Instant};

use super::{Engine, Login, Logins};
use crate::base::sync::lock;
use crate::protocol::question::Endpoint;

/// The program has just resolved its host, so an answer that takes longer is for another.
const RESOLVING: Duration = Duration::from_secs(1);
const REMEMBERED: Duration = Duration::from_secs(10);

pub fn logins_for(known: &Logins, endpoint: &Endpoint) -> Vec<Login> {
    known.iter().filter(|login| login.leads_to(endpoint)).cloned().collect()
}

/// What to call the machine. Hosted databases share addresses, so more than one name may fit.
pub fn hosts_of(logins: &[Login], endpoint: &Endpoint) -> Vec<String> {
    let Endpoint::Tcp(address) = endpoint else { return Vec::new() };
    let has_argument = logins.iter().any(|login| login.is_argument);
    let meant = logins.iter().filter(|login| login.is_argument == has_argument);
    let mut hosts: Vec<String> = meant.filter_map(|login| login.host.clone()).collect();
    hosts.sort();
    hosts.dedup();
    if hosts.is_empty() {
        hosts.push(name_in_hosts_file(address.ip()).unwrap_or_else(|| address.ip().to_string()));
    }
    hosts
}

impl Login {
    /// Whether it is for this very host and port.
    pub fn leads_to(&self, endpoint: &Endpoint) -> bool {
        let is_port = match (self.port.or(self.engine.map(Engine::usual_port)), endpoint.port()) {
            (Some(own), Some(port)) => own == port,
            (None, Some(port)) => Engine::of_port(port).is_some_and(|it| it.usual_port() == port),
            (_, None) => false,
        };
        if !is_port {
            return false;
        }
        let host = self.host.as_deref().unwrap_or("localhost");
        match endpoint {
            Endpoint::Socket(path) if host.starts_with('/') => {
                path.parent() == Some(Path::new(host))
            }
            Endpoint::Socket(_) => is_this_machine(host),
            Endpoint::Tcp(_) if host.starts_with('/') => false,
            Endpoint::Tcp(address) if is_this_machine(host) => {
                address.ip().is_loopback() || address.ip().is_unspecified()
            }
            Endpoint::Tcp(address) => addresses_of(host).contains(&address.ip()),
        }
    }
}

fn is_this_machine(host: &str) -> bool {
    matches!(host, "localhost" | "127.0.0.1" | "::1" | "0.0.0.0")
}

fn addresses_of(host: &str) -> Vec<IpAddr> {
    type Resolved = HashMap<String, (Instant, Vec<IpAddr>)>;
    static RESOLVED: LazyLock<Mutex<Resolved>> = LazyLock::new(Mutex::default);
    if let Ok(address) = host.parse() {
        return vec![address];
    }
    lock(&RESOLVED).retain(|_, (when, _)| when.elapsed() < REMEMBERED);
    if let Some((_, addresses)) = lock(&RESOLVED).get(host) {
        return addresses.clone();
    }
    let (sender, receiver) = mpsc::channel();
    let name = host.to_owned();
    let resolve = move || {
        let found = (name.as_str(), 0).to_socket_addrs().into_iter().flatten();
        sender.send(found.map(|address| address.ip()).collect::<Vec<_>>())
    };
    // Without a thread, as without an answer, the host goes by its address.
    let _ = std::thread::Builder::new().spawn(resolve);
    let addresses = receiver.recv_timeout(RESOLVING).unwrap_or_default();
    lock(&RESOLVED).insert(host.to_owned(), (Instant::now(), addresses.clone()));
    addresses
}

fn name_in_hosts_file(address: IpAddr) -> Option<String> {
    let file = std::fs::read_to_string("/etc/hosts").ok()?;
    file.lines().find_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        (words.next()?.parse() == Ok(address)).then(|| words.next().map(String::from))?
    })
}
