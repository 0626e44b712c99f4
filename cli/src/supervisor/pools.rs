//! The servers of a session that stay connected to a database, such as a dev server with a pool.
//!
//! A tool command can make one of them write, so the database needs a version from before that. It
//! would be too slow for every command to wait for it. Only one that connects to such a server does.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::Supervisor;
use crate::base::procfs::Process;
use crate::base::sync::lock;
use crate::protocol::question::Endpoint;
use crate::session::databases;

/// The ports of those servers, while the library reports connections to them.
#[derive(Default)]
pub struct PoolPorts(Mutex<BTreeSet<u16>>);

impl Supervisor {
    /// Call it when a tool command starts.
    pub(super) fn watch_pool_ports(&self) {
        let mut servers: Vec<Process> = Vec::new();
        for user in self.files.database_users() {
            // A worker may get its requests from its parent.
            let parents = self.examiner.ancestry(&user).into_iter().skip(1);
            servers.extend(parents.filter(|parent| parent.id != self.settings().agent));
            servers.push(user);
        }
        let ports = databases::listening_ports(&servers);
        let mut watched = lock(&self.pool_ports.0);
        for port in ports {
            if databases::publish_port(self.settings(), port) {
                watched.insert(port);
            }
        }
    }

    /// Call it before a connection that is no database's. A command's first to a server is enough.
    pub(super) fn version_before_calling(&self, endpoint: &Endpoint) {
        let Endpoint::Tcp(address) = endpoint else { return };
        if !lock(&self.pool_ports.0).contains(&address.port()) {
            return;
        }
        self.files.version_held_databases();
        let mut watched = lock(&self.pool_ports.0);
        if watched.remove(&address.port()) {
            databases::withdraw_port(self.settings(), address.port());
        }
    }
}
