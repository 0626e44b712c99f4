//! Which connections may be a database's. Like the gate, this may over-match: the supervisor decides.

#![forbid(unsafe_code)]

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

/// Beside the sensors' socket, an empty file of this name with a port's number after it says that
/// the project's settings name that port.
pub const PORT_FILE_PREFIX: &str = "port-";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Postgres,
    Mysql,
    Mongo,
    Redis,
    SqlServer,
}

/// What a `sockaddr` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address<'a> {
    Internet(SocketAddr),
    Path(&'a [u8]),
}

impl<'a> Address<'a> {
    /// `None` for other families, and for a socket that has no path.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (family, rest) = bytes.split_first_chunk::<2>()?;
        let family = i32::from(u16::from_ne_bytes(*family));
        if family == libc::AF_UNIX {
            let path = rest.split(|&byte| byte == 0).next()?;
            return (!path.is_empty()).then_some(Self::Path(path));
        }
        let (port, rest) = rest.split_first_chunk::<2>()?;
        let ip = match family {
            libc::AF_INET => IpAddr::V4(Ipv4Addr::from(*rest.first_chunk::<4>()?)),
            libc::AF_INET6 => Ipv6Addr::from(*rest.get(4..)?.first_chunk::<16>()?).to_canonical(),
            _ => return None,
        };
        Some(Self::Internet(SocketAddr::new(ip, u16::from_be_bytes(*port))))
    }
}

impl Engine {
    /// By the usual ports of servers, their poolers and hosted services.
    pub fn of_port(port: u16) -> Option<Self> {
        match port {
            5432..=5439 | 6432 | 6543 | 15432 | 25060 | 54322 => Some(Self::Postgres),
            3306 | 3307 | 33060 => Some(Self::Mysql),
            27017..=27019 => Some(Self::Mongo),
            6379 | 6380 => Some(Self::Redis),
            1433 => Some(Self::SqlServer),
            _ => None,
        }
    }

    pub fn of_socket(path: &[u8]) -> Option<Self> {
        let name = path.rsplit(|&byte| byte == b'/').next()?;
        if name.starts_with(b".s.PGSQL.") {
            return Some(Self::Postgres);
        }
        Self::of_scheme(name.strip_suffix(b".sock")?)
    }

    /// By a program that connects to nothing but its server.
    pub fn of_client(name: &[u8]) -> Option<Self> {
        match name {
            b"psql" | b"pg_restore" | b"dropdb" | b"createdb" | b"pgbench" => Some(Self::Postgres),
            b"mysql" | b"mariadb" | b"mysqladmin" | b"mysqlimport" => Some(Self::Mysql),
            b"mongo" | b"mongosh" | b"mongorestore" | b"mongoimport" => Some(Self::Mongo),
            b"redis-cli" | b"valkey-cli" => Some(Self::Redis),
            b"sqlcmd" => Some(Self::SqlServer),
            _ => None,
        }
    }

    /// By the start of a URL, such as `postgresql+asyncpg://` or `jdbc:mysql://`.
    pub fn of_scheme(text: &[u8]) -> Option<Self> {
        match text.strip_prefix(b"jdbc:").unwrap_or(text) {
            [b'p', b'o', b's', b't', b'g', ..] | [b'p', b'g', b's', b'q', b'l', ..] => {
                Some(Self::Postgres)
            }
            [b'm', b'y', b's', b'q', b'l', ..] | [b'm', b'a', b'r', b'i', b'a', ..] => {
                Some(Self::Mysql)
            }
            [b'm', b'o', b'n', b'g', b'o', ..] => Some(Self::Mongo),
            [b'r', b'e', b'd', b'i', b's', ..] | [b'v', b'a', b'l', b'k', b'e', b'y', ..] => {
                Some(Self::Redis)
            }
            [b'm', b's', b's', b'q', b'l', ..] | [b's', b'q', b'l', b's', b'e', b'r', ..] => {
                Some(Self::SqlServer)
            }
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::Mysql => "MySQL",
            Self::Mongo => "MongoDB",
            Self::Redis => "Redis",
            Self::SqlServer => "SQL Server",
        }
    }

    pub fn usual_port(self) -> u16 {
        match self {
            Self::Postgres => 5432,
            Self::Mysql => 3306,
            Self::Mongo => 27017,
            Self::Redis => 6379,
            Self::SqlServer => 1433,
        }
    }
}

/// Name look-ups and the web, which database clients use too.
pub fn is_never_a_database(port: u16) -> bool {
    matches!(port, 0 | 53 | 80 | 443)
}

/// Whether an entry of the environment may give a database this port, which is in decimal.
pub fn entry_names_port(entry: &[u8], port: &[u8]) -> bool {
    let mut parts = entry.splitn(2, |&byte| byte == b'=');
    let (Some(name), Some(value)) = (parts.next(), parts.next()) else { return false };
    if let Some(stem) = name.strip_suffix(b"PORT") {
        let words: [&[u8]; 7] = [b"PG", b"DB", b"DATABASE", b"POSTG", b"SQL", b"MONGO", b"REDIS"];
        return value == port && words.iter().any(|word| contains(stem, word));
    }
    let is_login = Engine::of_scheme(value).is_some() || value.starts_with(b"host=");
    is_login && contains(value, port)
}

fn contains(text: &[u8], part: &[u8]) -> bool {
    (0..text.len()).any(|start| text.get(start..).is_some_and(|rest| rest.starts_with(part)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_database_s_variable_names_a_port() {
        for entry in ["PGPORT=7001", "TEST_DB_PORT=7001", "URL=postgresql+psycopg://h:7001/d"] {
            assert!(entry_names_port(entry.as_bytes(), b"7001"), "{entry}");
        }
        for entry in ["PORT=7001", "PGPORT=70011", "API=http://h:7001", "URL=redis://h", "7001"] {
            assert!(!entry_names_port(entry.as_bytes(), b"7001"), "{entry}");
        }
    }

    #[test]
    fn a_mapped_address_is_its_ipv4_address_and_a_cut_one_is_none() {
        let mut bytes = [0; 28];
        bytes[..2].copy_from_slice(&(libc::AF_INET6 as u16).to_ne_bytes());
        bytes[2..4].copy_from_slice(&5432_u16.to_be_bytes());
        bytes[18..24].copy_from_slice(&[0xff, 0xff, 127, 0, 0, 1]);
        let expected = SocketAddr::from(([127, 0, 0, 1], 5432));
        assert_eq!(Address::parse(&bytes), Some(Address::Internet(expected)));
        assert_eq!(Address::parse(&bytes[..23]), None);
    }
}
