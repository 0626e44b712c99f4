//! Connections to database servers: what stands behind a port, and the finding for a distant one.

use crate::finding::Finding;
use crate::judge::Judge;
use crate::pack::builtin::lists;
use crate::paths::is_listed;

/// What a program that listens on a database's port does with a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listener {
    Tunnel,
    Relay,
    ContainerForwarder,
    Server,
}

impl Listener {
    /// `names` are those of one process: its program's, and its script's.
    pub fn of(names: &[String]) -> Option<Self> {
        let kinds = [
            (lists::TUNNEL_PROGRAMS, Self::Tunnel),
            (lists::RELAY_PROGRAMS, Self::Relay),
            (lists::CONTAINER_FORWARDERS, Self::ContainerForwarder),
            (lists::DATABASE_PROCESSES, Self::Server),
        ];
        let is_among = |list: &[&str]| names.iter().any(|name| is_listed(list, name));
        kinds.into_iter().find(|(list, _)| is_among(list)).map(|(_, kind)| kind)
    }
}

pub fn is_container_bridge(interface: &str) -> bool {
    is_listed(lists::CONTAINER_BRIDGES, interface)
}

impl Judge {
    /// `program`, run as `command`, connects to a server of `engine` on one of `hosts`.
    pub fn remote_database(
        &self,
        engine: &str,
        hosts: &[String],
        program: &str,
        command: &str,
    ) -> Finding {
        let mut finding = self.finding("database.remote", hosts.to_vec(), program, command);
        finding.description += &format!(": {program} to {engine} at {}", hosts.join(" or "));
        finding
    }
}
