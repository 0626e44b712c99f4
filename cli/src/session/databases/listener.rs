//! Who takes a connection: a server on this machine, a container, a relay, or another machine.

use std::collections::HashSet;
use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Mutex;

use hermes_shim_rules::files::is_agent_runtime;
use hermes_shim_rules::quote_argv;
use hermes_shim_rules::servers::Listener;

use super::network::{ListeningSocket, Network};
use crate::base::procfs::{self, Process};
use crate::base::sync::lock;
use crate::protocol::question::Endpoint;
use crate::protocol::redact;

const REMEMBERED_LISTENERS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// Nothing listens there.
    Nowhere,
    /// The server itself, on this machine or in a container of it.
    Here,
    /// This program listens, and may pass the connection on to anywhere.
    BehindRelay(String),
    /// On one of these hosts. A tunnel goes by its command line, which says where it leads.
    Elsewhere(Vec<String>),
}

/// Where a connection of process `pid` would end. `hosts` are the names that it has for the address.
pub fn locate(pid: i32, endpoint: &Endpoint, hosts: &[String]) -> Location {
    let network = Network { pid };
    let address = match endpoint {
        Endpoint::Tcp(address) => *address,
        Endpoint::Socket(path) => return locate_socket(network, path, endpoint),
    };
    if network.owns(address.ip()) {
        let socket = network.listener(address);
        return socket.map_or(Location::Nowhere, |socket| behind(socket, endpoint, None));
    }
    let is_bare = |host: &String| !host.contains(['.', ':']);
    let is_beside_us = network.link_to(address.ip()).is_some_and(|interface| {
        let is_service = is_private(address.ip()) && !hosts.is_empty() && hosts.iter().all(is_bare);
        network.is_local_bridge(&interface) || is_service && network.is_virtual_cable(&interface)
    });
    if is_beside_us { in_container(address) } else { Location::Elsewhere(hosts.to_vec()) }
}

/// The TCP ports on which these processes, which share a network, listen.
pub fn listening_ports(processes: &[Process]) -> Vec<u16> {
    let Some(first) = processes.first() else { return Vec::new() };
    let mut held = HashSet::new();
    for process in processes {
        // One that has ended holds nothing.
        let descriptors = fs::read_dir(procfs::path(process.id.pid, "fd")).into_iter().flatten();
        held.extend(descriptors.flatten().filter_map(|it| fs::read_link(it.path()).ok()));
    }
    let mut listeners = Network { pid: first.id.pid }.listeners();
    listeners.retain(|(_, inode)| held.contains(Path::new(&format!("socket:[{inode}]"))));
    listeners.into_iter().map(|(port, _)| port).collect()
}

fn locate_socket(network: Network, path: &Path, endpoint: &Endpoint) -> Location {
    match network.socket_listener(path) {
        None => Location::Nowhere,
        Some(Some(socket)) => behind(socket, endpoint, None),
        Some(None) => Location::BehindRelay(UNSEEN.into()),
    }
}

const UNSEEN: &str = "a program that cannot be seen from here";

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_private(),
        IpAddr::V6(address) => address.is_unique_local(),
    }
}

/// A container can hold a cloud's proxy as well as a server, so we look inside where we can.
fn in_container(address: SocketAddr) -> Location {
    let is_inside = |process: &Process| {
        Listener::of(&names_of(process)).is_some_and(|kind| kind != Listener::ContainerForwarder)
            && Network { pid: process.id.pid }.owns(address.ip())
    };
    let Some(inside) = processes().find(is_inside) else { return Location::Here };
    match (Network { pid: inside.id.pid }).listener(address) {
        Some(socket) => behind(socket, &Endpoint::Tcp(address), Some(address.ip())),
        None => Location::Nowhere,
    }
}

/// `container` is the address of the container in which the socket is.
fn behind(socket: ListeningSocket, endpoint: &Endpoint, container: Option<IpAddr>) -> Location {
    let Some(holder) = holder_of(socket, endpoint, container) else {
        return Location::BehindRelay(UNSEEN.into());
    };
    match Listener::of(&names_of(&holder)) {
        Some(Listener::Server) => Location::Here,
        Some(Listener::Tunnel) => Location::Elsewhere(vec![tunnel_name(&holder, endpoint)]),
        Some(Listener::ContainerForwarder) if container.is_none() => {
            forwarded_to(&holder).map_or(Location::Here, in_container)
        }
        _ => Location::BehindRelay(holder.name),
    }
}

/// To search every process takes milliseconds, so the holders of a few sockets are remembered.
fn holder_of(
    socket: ListeningSocket,
    endpoint: &Endpoint,
    container: Option<IpAddr>,
) -> Option<Process> {
    static KNOWN: Mutex<Vec<(ListeningSocket, procfs::ProcessId)>> = Mutex::new(Vec::new());
    let known = lock(&KNOWN).iter().find(|(known, _)| *known == socket).map(|(_, holder)| *holder);
    if let Some(holder) = known.and_then(procfs::ProcessId::find) {
        return Some(holder);
    }
    let holder = search_holder(socket, endpoint, container)?;
    let mut known = lock(&KNOWN);
    known.truncate(REMEMBERED_LISTENERS);
    known.insert(0, (socket, holder.id));
    Some(holder)
}

fn search_holder(
    socket: ListeningSocket,
    endpoint: &Endpoint,
    container: Option<IpAddr>,
) -> Option<Process> {
    let link = format!("socket:[{}]", socket.inode);
    let mut holders = Vec::new();
    let mut hidden = Vec::new();
    for process in processes() {
        match holds(&process, &link) {
            Some(true) => holders.push(process),
            None if owner_of(&process) == Some(socket.owner) => hidden.push(process),
            _ => {}
        }
    }
    if !holders.is_empty() {
        // systemd holds the sockets of the services that it starts, too.
        return holders.into_iter().max_by_key(|holder| Listener::of(&names_of(holder)).is_some());
    }
    hidden.retain(|process| container.is_none_or(|ip| Network { pid: process.id.pid }.owns(ip)));
    likely_holder(hidden, endpoint)
}

/// `None` if its descriptors are closed to us.
fn holds(process: &Process, link: &str) -> Option<bool> {
    for descriptor in fs::read_dir(procfs::path(process.id.pid, "fd")).ok()?.flatten() {
        match fs::read_link(descriptor.path()) {
            Ok(target) if target.as_os_str() == link => return Some(true),
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => return None,
            _ => {}
        }
    }
    Some(false)
}

fn owner_of(process: &Process) -> Option<u32> {
    Some(fs::metadata(procfs::path(process.id.pid, "")).ok()?.uid())
}

/// Among the processes of the socket's owner: the one whose arguments name the port, or else a
/// server, provided that this user runs nothing that could pass a connection on.
fn likely_holder(hidden: Vec<Process>, endpoint: &Endpoint) -> Option<Process> {
    let with_kind = |process: Process| Some((Listener::of(&names_of(&process))?, process));
    let mut candidates: Vec<_> = hidden.into_iter().filter_map(with_kind).collect();
    let port = endpoint.port().unwrap_or_default().to_string();
    let names_port = |(kind, process): &(Listener, Process)| {
        let line = String::from_utf8_lossy(&process.arguments().join(&b' ')).into_owned();
        // Every container of one image has the same port inside.
        let line = line.split("-container-ip").next().unwrap_or_default();
        *kind != Listener::Server && line.split(|c: char| !c.is_ascii_digit()).any(|it| it == port)
    };
    if let Some(index) = candidates.iter().position(names_port) {
        return Some(candidates.swap_remove(index).1);
    }
    // A user that is there for a cloud's proxy runs nothing else.
    let first_kind = candidates.first()?.0;
    let is_certain = candidates.iter().all(|(kind, _)| *kind == first_kind);
    let is_login_service = candidates[0].1.name.starts_with("sshd");
    let can_be_told =
        matches!(first_kind, Listener::Server | Listener::Tunnel) && !is_login_service;
    (is_certain && can_be_told).then(|| candidates.swap_remove(0).1)
}

fn processes() -> impl Iterator<Item = Process> {
    procfs::numbers_in("/proc").filter_map(Process::read)
}

/// The names of its program, and of the script or module that a runtime runs.
fn names_of(process: &Process) -> Vec<String> {
    let base_name = |path: &Path| Some(path.file_name()?.to_string_lossy().into_owned());
    let mut names = vec![process.name.clone()];
    names.extend(process.link("exe").and_then(|exe| base_name(&exe)));
    if names.iter().any(|name| is_agent_runtime(name)) {
        let script = process.arguments().into_iter().skip(1).find(|word| !word.starts_with(b"-"));
        names
            .extend(script.and_then(|word| base_name(Path::new(&*String::from_utf8_lossy(&word)))));
    }
    names
}

/// `docker-proxy` has the container's address in its arguments.
fn forwarded_to(forwarder: &Process) -> Option<SocketAddr> {
    let words = forwarder.arguments();
    let value = |option: &[u8]| {
        let pair = words.windows(2).find(|pair| pair[0] == option)?;
        std::str::from_utf8(&pair[1]).ok()
    };
    Some(SocketAddr::new(
        value(b"-container-ip")?.parse().ok()?,
        value(b"-container-port")?.parse().ok()?,
    ))
}

fn tunnel_name(tunnel: &Process, endpoint: &Endpoint) -> String {
    let mut words = tunnel.arguments();
    if let Some(program) = words.first_mut() {
        *program = program.rsplit(|&byte| byte == b'/').next().unwrap_or_default().to_vec();
    }
    // It is never cut, as the host comes last and an answer goes by this name.
    let command = redact::command(&quote_argv(&words));
    match endpoint {
        Endpoint::Tcp(address) => format!("the far end of `{command}` (port {})", address.port()),
        Endpoint::Socket(path) => format!("the far end of `{command}` ({})", path.display()),
    }
}
