//! Database servers, as a session's processes see them: which one a connection is for, where it
//! runs, and how the project logs in to it.

mod listener;
mod logins;
mod names;
mod network;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use hermes_shim_preload::servers::Engine;
use hermes_shim_preload::servers::{self, PORT_FILE_PREFIX};
pub use listener::{Location, listening_ports, locate};
pub use logins::{Login, Logins};

use super::Settings;
use crate::base::procfs::{self, Process};
use crate::protocol::question::Endpoint;

/// A connection that a process is about to make.
#[derive(Clone, Debug)]
pub struct Connection {
    pub endpoint: Endpoint,
    pub engine: Engine,
    pub location: Location,
    /// Those that are for this very host and port.
    pub logins: Vec<Login>,
}

impl Connection {
    /// One that this process is about to make to a PostgreSQL server.
    pub fn of_own_process(endpoint: &Endpoint, project: &Path) -> Self {
        let env: Vec<_> = std::env::vars_os().collect();
        let cwd = std::env::current_dir().unwrap_or_default();
        let logins =
            names::logins_for(&Logins::of_process("", &[], &env, &[&cwd, project]), endpoint);
        let location =
            locate(std::process::id() as i32, endpoint, &names::hosts_of(&logins, endpoint));
        Self { endpoint: endpoint.clone(), engine: Engine::Postgres, location, logins }
    }

    /// `None` if it is no database's.
    pub fn of(
        caller: &Process,
        endpoint: &Endpoint,
        env: &[(OsString, OsString)],
        folders: &[&Path],
    ) -> Option<Self> {
        let known = Logins::of_process(&caller.name, &caller.arguments(), env, folders);
        let logins = names::logins_for(&known, endpoint);
        let by_address = match endpoint {
            Endpoint::Tcp(address) => Engine::of_port(address.port()),
            Endpoint::Socket(path) => Engine::of_socket(path.as_os_str().as_encoded_bytes()),
        };
        let engine = logins.iter().find_map(|login| login.engine);
        let engine = engine.or(Engine::of_client(caller.name.as_bytes())).or(by_address);
        // `DB_PORT` says that it is a database, and not which.
        let engine = engine.or((!logins.is_empty()).then_some(Engine::Postgres))?;
        let hosts = names::hosts_of(&logins, endpoint);
        let location = locate(caller.id.pid, endpoint, &hosts);
        Some(Self { endpoint: endpoint.clone(), engine, location, logins })
    }
}

/// The library's gate, for a call that came by the backstop.
pub fn may_be_database(settings: &Settings, thread: i32, endpoint: &Endpoint) -> bool {
    let port = match endpoint {
        Endpoint::Tcp(address) => address.port(),
        Endpoint::Socket(path) => {
            return Engine::of_socket(path.as_os_str().as_encoded_bytes()).is_some();
        }
    };
    if servers::is_never_a_database(port) {
        return false;
    }
    let is_client = |process: Process| Engine::of_client(process.name.as_bytes()).is_some();
    let digits = port.to_string();
    let names_it = |entry: &[u8]| servers::entry_names_port(entry, digits.as_bytes());
    Engine::of_port(port).is_some()
        || port_file(settings, port).exists()
        || Process::read(thread).is_some_and(is_client)
        || std::fs::read(procfs::path(thread, "environ"))
            .is_ok_and(|environment| environment.split(|&byte| byte == 0).any(names_it))
}

/// Tells the library of the ports that the project's settings name now.
pub fn publish_ports(settings: &Settings) {
    let folders: Vec<&Path> =
        settings.workspace.iter().chain([&settings.cwd]).map(AsRef::as_ref).collect();
    for login in Logins::of_project(&folders).iter() {
        if let Some(port) = login.port.filter(|&port| Engine::of_port(port).is_none()) {
            publish_port(settings, port);
        }
    }
}

/// Has connections to a port reported. Returns whether this call brought that about.
pub fn publish_port(settings: &Settings, port: u16) -> bool {
    std::fs::File::create_new(port_file(settings, port)).is_ok()
}

pub fn withdraw_port(settings: &Settings, port: u16) {
    // If it stays, connections are only reported for nothing.
    let _ = std::fs::remove_file(port_file(settings, port));
}

fn port_file(settings: &Settings, port: u16) -> PathBuf {
    settings.sensor_dir().join(format!("{PORT_FILE_PREFIX}{port}"))
}
