//! Where a connection goes.

use std::ffi::OsStr;
use std::fmt;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hermes_shim_preload::servers::Address;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Endpoint {
    Tcp(SocketAddr),
    Socket(PathBuf),
}

impl Endpoint {
    pub fn of_sockaddr(bytes: &[u8], cwd: &Path) -> Option<Self> {
        Some(match Address::parse(bytes)? {
            Address::Internet(address) => Self::Tcp(address),
            Address::Path(path) => Self::Socket(cwd.join(OsStr::from_bytes(path))),
        })
    }

    /// From a `sockaddr` as the library sends it, with a letter for each half of a byte.
    pub(super) fn decode(letters: &[u8], cwd: &Path) -> Option<Self> {
        let half = |letter: u8| letter.wrapping_sub(b'a') & 15;
        let pairs = letters.as_chunks::<2>().0.iter();
        let bytes: Vec<u8> = pairs.map(|&[high, low]| half(high) << 4 | half(low)).collect();
        Self::of_sockaddr(&bytes, cwd)
    }

    /// PostgreSQL has a port in the name of its socket too.
    pub fn port(&self) -> Option<u16> {
        match self {
            Self::Tcp(address) => Some(address.port()),
            Self::Socket(path) => path.extension()?.to_str()?.parse().ok(),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
            Self::Socket(path) => path.display().fmt(f),
        }
    }
}
