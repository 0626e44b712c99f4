//! `hermes-shim serve`

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use anyhow::{Context, ensure};

use crate::approvers::chat::Chat;
use crate::approvers::web::{API_KEY_VARIABLE, Admission, ApiKey, Server};
use crate::base::paths::Paths;
use crate::base::text::announce;
use crate::config::Config;

const SHORTEST_GOOD_KEY: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8643")]
    listen: String,
    /// Also answer to this host name, such as a reverse proxy's (repeatable)
    #[arg(long, value_name = "NAME", value_parser = parse_host)]
    allow_host: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    ensure!(
        !crate::session::inside(),
        "`serve` answers approvals, so it cannot run inside a guarded session; \
         start it from a terminal of your own"
    );
    // Or an agent of the same user could read our keys in /proc.
    nix::sys::prctl::set_dumpable(false)?;
    let paths = Paths::from_env();
    let config = Config::load(&paths)?;
    let given_key = std::env::var_os(API_KEY_VARIABLE).filter(|key| !key.is_empty());
    let key = match &given_key {
        Some(key) => key.to_string_lossy().into_owned(),
        None => ApiKey::generate()?,
    };

    let socket = TcpListener::bind(&args.listen).with_context(|| {
        format!("cannot listen on {}; give --listen another HOST:PORT", args.listen)
    })?;
    let address = socket.local_addr()?;
    let local = address.ip().is_loopback();
    let admission = Admission { key: ApiKey::new(&key)?, local, hosts: args.allow_host };
    if !local {
        announce(format_args!(
            "warning: other machines can reach {address}, and plain HTTP shows them the key and \
             the commands; use a VPN, an SSH tunnel or a TLS proxy"
        ));
    }
    if key.len() < SHORTEST_GOOD_KEY {
        announce(format_args!(
            "warning: {API_KEY_VARIABLE} is easy to guess; \
             use {SHORTEST_GOOD_KEY} random characters or more"
        ));
    }

    let chat = Chat::start(&paths, &config)?;
    let server = Server::start(paths, admission, chat).context("cannot follow the sessions")?;
    let mut greeting = format!("Listening on http://{address}\n");
    if given_key.is_none() {
        greeting += &format!(
            "Open http://{}/#key={key}\n\
             What follows #key= is the API key. It is shown only now; \
             set {API_KEY_VARIABLE} to choose your own.\n",
            reachable(address)
        );
    }
    std::io::stdout().write_all(greeting.as_bytes())?;
    server.run(socket)?;
    Ok(0)
}

/// A browser cannot open "every address".
fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    address
}

fn parse_host(name: &str) -> Result<String, &'static str> {
    match name.parse::<hyper::http::uri::Authority>() {
        Ok(authority) if authority.host() == name => Ok(name.to_owned()),
        _ => Err("give a host name alone, without a scheme, port or path"),
    }
}
