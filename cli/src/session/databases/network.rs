//! The network as one process sees it, from `/proc/PID/net`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hermes_shim_rules::servers::is_container_bridge;

use crate::base::procfs;

const TCP_LISTEN: &str = "0A";
const UNIX_ACCEPTS: &str = "00010000";

#[derive(Clone, Copy)]
pub struct Network {
    pub pid: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListeningSocket {
    pub inode: u64,
    pub owner: u32,
}

impl Network {
    /// A table that cannot be read is empty: the process has ended, or the kernel has no IPv6.
    fn rows(self, table: &str) -> impl Iterator<Item = Vec<String>> + use<> {
        let file = File::open(procfs::path(self.pid, "net").join(table)).into_iter();
        let lines = file.flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
        lines.map(|line| {
            String::from_utf8_lossy(&line).split_whitespace().map(String::from).collect()
        })
    }

    /// Whether the address is one of its own.
    pub fn owns(self, address: IpAddr) -> bool {
        match address {
            _ if address.is_loopback() || address.is_unspecified() => true,
            IpAddr::V4(address) => {
                let rows: Vec<_> = self.rows("fib_trie").collect();
                let address = address.to_string();
                rows.windows(2).any(|pair| {
                    pair[0].last() == Some(&address) && pair[1] == ["/32", "host", "LOCAL"]
                })
            }
            IpAddr::V6(address) => {
                let digits = format!("{:032x}", address.to_bits());
                self.rows("if_inet6").any(|row| row.first() == Some(&digits))
            }
        }
    }

    fn listening_rows(self, table: &str) -> impl Iterator<Item = Vec<String>> + use<> {
        // Listeners come first.
        self.rows(table).skip(1).take_while(|row| row.len() > 9 && row[3] == TCP_LISTEN)
    }

    /// Each port that is listened on, with the inode of its socket.
    pub fn listeners(self) -> Vec<(u16, u64)> {
        let rows = self.listening_rows("tcp").chain(self.listening_rows("tcp6"));
        rows.filter_map(|row| Some((parse_address(&row[1])?.port(), row[9].parse().ok()?)))
            .collect()
    }

    /// The socket that takes connections to one of its own addresses.
    pub fn listener(self, wanted: SocketAddr) -> Option<ListeningSocket> {
        let tables: &[&str] = if wanted.is_ipv4() { &["tcp", "tcp6"] } else { &["tcp6"] };
        let mut on_any_address = None;
        for table in tables {
            for row in self.listening_rows(table) {
                let Some(bound) = parse_address(&row[1]).filter(|it| it.port() == wanted.port())
                else {
                    continue;
                };
                let socket =
                    ListeningSocket { inode: row[9].parse().ok()?, owner: row[7].parse().ok()? };
                // The kernel takes 0.0.0.0 for 127.0.0.1.
                if bound.ip() == wanted.ip()
                    || wanted.ip().is_unspecified() && bound.ip().is_loopback()
                {
                    return Some(socket);
                }
                if bound.ip().is_unspecified() {
                    on_any_address = Some(socket);
                }
            }
            if on_any_address.is_some() {
                break;
            }
        }
        on_any_address
    }

    /// `Some(None)` for a socket file whose listener is in another network namespace, or is gone.
    pub fn socket_listener(self, path: &Path) -> Option<Option<ListeningSocket>> {
        let file = fs::metadata(self.inside(path)).ok()?;
        let is_that_file = |bound: &Path| {
            bound.file_name() == path.file_name()
                && fs::metadata(self.inside(bound))
                    .is_ok_and(|other| (other.dev(), other.ino()) == (file.dev(), file.ino()))
        };
        let mut listeners = self.rows("unix").filter(|row| row.len() > 7 && row[3] == UNIX_ACCEPTS);
        let row = listeners.find(|row| is_that_file(Path::new(&row[7..].join(" "))));
        Some(row.and_then(|row| {
            Some(ListeningSocket { inode: row[6].parse().ok()?, owner: file.uid() })
        }))
    }

    fn inside(self, path: &Path) -> PathBuf {
        procfs::path(self.pid, "root").join(path.strip_prefix("/").unwrap_or(path))
    }

    /// The interface on whose own link the address lies, with no router in between.
    pub fn link_to(self, address: IpAddr) -> Option<String> {
        let mut routes: Vec<(u32, bool, String)> = Vec::new();
        match address {
            IpAddr::V4(address) => {
                for row in self.rows("route").filter(|row| row.len() > 7) {
                    let numbers = [1, 2, 7].map(|column| u32::from_str_radix(&row[column], 16));
                    if let [Ok(network), Ok(gateway), Ok(mask)] = numbers
                        && u32::from_ne_bytes(address.octets()) & mask == network
                    {
                        routes.push((mask.count_ones(), gateway == 0, row[0].clone()));
                    }
                }
            }
            IpAddr::V6(address) => {
                for row in self.rows("ipv6_route").filter(|row| row.len() > 9) {
                    let numbers = [0, 1, 4].map(|column| u128::from_str_radix(&row[column], 16));
                    if let [Ok(network), Ok(length @ 0..=128), Ok(gateway)] = numbers
                        && (address.to_bits() ^ network).leading_zeros() >= length as u32
                    {
                        routes.push((length as u32, gateway == 0, row[9].clone()));
                    }
                }
            }
        }
        let (length, is_direct, interface) = routes.into_iter().max()?;
        (is_direct && length > 0).then_some(interface)
    }

    /// Whether the interface is a bridge that joins only this machine's containers.
    pub fn is_local_bridge(self, interface: &str) -> bool {
        let Ok(ports) = fs::read_dir(self.device(interface).join("brif")) else {
            return is_container_bridge(interface);
        };
        // A bridge with a network card or a virtual machine in it reaches other machines.
        ports.flatten().all(|port| self.is_virtual_cable(&port.file_name().to_string_lossy()))
    }

    /// Whether the interface may be one end of a veth pair, as a container's `eth0` is.
    pub fn is_virtual_cable(self, interface: &str) -> bool {
        let read = |name: &str| fs::read_to_string(self.device(interface).join(name));
        match (read("ifindex"), read("iflink"), read("uevent")) {
            // A VLAN has a link too, and a type.
            (Ok(own), Ok(peer), Ok(event)) => own != peer && !event.contains("DEVTYPE="),
            // `/sys` is that of another network namespace, so this one is no machine's own.
            _ => true,
        }
    }

    fn device(self, interface: &str) -> PathBuf {
        self.inside(Path::new("/sys/class/net")).join(interface)
    }
}

/// The kernel prints an address as words in the machine's own byte order.
fn parse_address(text: &str) -> Option<SocketAddr> {
    let (digits, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..digits.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(digits.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let address = match <[u8; 4]>::try_from(bytes.as_slice()) {
        Ok(octets) => Ipv4Addr::from(octets).into(),
        Err(_) => Ipv6Addr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    Some(SocketAddr::new(address, u16::from_str_radix(port, 16).ok()?))
}
