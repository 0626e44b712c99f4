//! Finds the host in a URL or in `user@host:path`, and brings it to one spelling.

use std::fmt;
use std::net::IpAddr;

use percent_encoding::percent_decode;
use unicode_normalization::UnicodeNormalization;

use super::{address, punycode};
use crate::hidden::is_invisible;

/// Far beyond the 253 bytes of the longest name, however it is encoded.
const MAX_HOST_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// As it was written, with percent escapes decoded.
    pub(super) written: String,
    /// As a resolver folds it: lower case, compatibility forms and Punycode decoded, no final dot.
    pub(super) name: String,
    pub(super) address: Option<IpAddr>,
    /// The user name of a web URL, or nothing.
    pub(super) user: String,
    /// It came with a scheme or a path, so it is surely a host.
    pub(super) in_url: bool,
}

impl Host {
    pub(super) fn new(written: &str) -> Self {
        let name = fold(written);
        let address = address::parse(&name);
        Self { written: written.to_owned(), name, address, user: String::new(), in_url: false }
    }

    /// Whether it is on the internet, as far as its spelling shows.
    pub fn is_outside(&self) -> bool {
        match (self.address, self.name.rsplit_once('.')) {
            (Some(address), _) => address::is_public(address::unwrap_ipv4(address)),
            (None, Some((_, top))) => !matches!(top, "localhost" | "local" | "internal" | "test"),
            (None, None) => false,
        }
    }

    /// Whether it names this machine, or one of its containers or test services.
    pub fn is_local(&self) -> bool {
        match (self.address.map(address::unwrap_ipv4), self.name.rsplit_once('.')) {
            (Some(address), _) => address.is_loopback() || address.is_unspecified(),
            (None, Some((below, "internal"))) => matches!(below, "host.docker" | "host.containers"),
            (None, Some((_, top))) => matches!(top, "localhost" | "test"),
            (None, None) => true,
        }
    }

    /// The name as DNS knows it.
    pub(super) fn ascii_name(&self) -> String {
        let encode = |label: &str| {
            if label.is_ascii() {
                label.to_owned()
            } else {
                format!("xn--{}", punycode::encode(label))
            }
        };
        self.name.split('.').map(encode).collect::<Vec<_>>().join(".")
    }
}

/// Shows the address or the ASCII name, in which no disguise survives.
impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.address {
            Some(address) => address::unwrap_ipv4(address).fmt(formatter),
            None => self.ascii_name().fmt(formatter),
        }
    }
}

fn fold(written: &str) -> String {
    let lower = if written.is_ascii() {
        written.to_ascii_lowercase()
    } else {
        let visible = written.chars().filter(|&character| !is_invisible(character));
        visible
            .nfkc()
            .flat_map(char::to_lowercase)
            .map(|character| if character == '。' { '.' } else { character })
            .collect()
    };
    let decode = |label: &str| {
        label.strip_prefix("xn--").and_then(punycode::decode).unwrap_or_else(|| label.to_owned())
    };
    lower.trim_end_matches('.').split('.').map(decode).collect::<Vec<_>>().join(".")
}

/// The hosts that a program may take `argument` to name. Without `bare`, it needs a scheme, or
/// the form of `example.com/path` or `user@example.com:path`.
pub fn hosts(argument: &[u8], bare: bool) -> Vec<Host> {
    let argument = argument.trim_ascii();
    let (scheme, rest) = match split_scheme(argument) {
        Some((scheme, _)) if scheme.eq_ignore_ascii_case(b"file") => return Vec::new(),
        Some(split) => split,
        None if bare || is_site_with_path(argument) => (&b""[..], argument),
        None => return Vec::new(),
    };
    let authority =
        rest.split(|byte| matches!(byte, b'/' | b'?' | b'#')).next().unwrap_or_default();
    let has_path = authority.len() < rest.len();
    let is_web = (scheme.is_empty() && has_path)
        || [&b"http"[..], b"https", b"ftp"].iter().any(|web| scheme.eq_ignore_ascii_case(web));
    // Browsers end the host at a backslash, and curl does not.
    let before_backslash = memchr::memchr(b'\\', authority).map(|at| &authority[..at]);
    let mut found = Vec::new();
    for authority in [authority].into_iter().chain(before_backslash) {
        let (user, host) = match memchr::memrchr(b'@', authority) {
            Some(at) => (&authority[..at], &authority[at + 1..]),
            None => (&b""[..], authority),
        };
        let user = if is_web {
            decode(user.split(|&byte| byte == b':').next().unwrap_or_default())
        } else {
            String::new()
        };
        for host in alternatives(&decode(host)) {
            let host = Host::new(without_port(&host));
            if !host.name.is_empty() {
                found.push(Host {
                    user: user.clone(),
                    in_url: has_path || !scheme.is_empty(),
                    ..host
                });
            }
        }
    }
    found
}

fn is_site_with_path(argument: &[u8]) -> bool {
    let end = if argument.contains(&b'@') {
        memchr::memchr2(b'/', b':', argument)
    } else {
        memchr::memchr(b'/', argument)
    };
    let labels: Vec<&[u8]> =
        argument[..end.unwrap_or(0)].rsplitn(2, |&byte| byte == b'.').collect();
    matches!(labels[..], [[first, _, ..], [start, ..]] if !first.is_ascii_digit() && *start != b'.')
}

fn decode(text: &[u8]) -> String {
    percent_decode(&text[..text.len().min(MAX_HOST_BYTES)]).decode_utf8_lossy().into_owned()
}

/// A scheme may follow a prefix, as in `git+https://` or `--url=https://`. Curl takes one to three slashes.
fn split_scheme(argument: &[u8]) -> Option<(&[u8], &[u8])> {
    let slash = memchr::memchr(b'/', argument)?;
    let before = argument[..slash].strip_suffix(b":")?;
    let scheme = before.rsplit(|byte| !byte.is_ascii_alphanumeric()).next()?;
    let slashes = argument[slash..].iter().take_while(|&&byte| byte == b'/').count();
    let is_http = scheme.eq_ignore_ascii_case(b"http") || scheme.eq_ignore_ascii_case(b"https");
    match slashes {
        _ if is_http => Some((scheme, &argument[slash + slashes..])),
        1 => None,
        _ => Some((scheme, &argument[slash + 2..])),
    }
}

/// Curl fetches each of `{a,b}.example`.
fn alternatives(host: &str) -> Vec<String> {
    let group =
        host.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
    match group {
        Some((before, (inside, after))) => {
            inside.split(',').take(64).map(|choice| [before, choice, after].concat()).collect()
        }
        None => vec![host.to_owned()],
    }
}

fn without_port(host: &str) -> &str {
    let without_zone = |address| str::split(address, ['%', ']']).next().unwrap_or_default();
    match host.strip_prefix('[') {
        Some(bracketed) => without_zone(bracketed),
        None if without_zone(host).parse::<std::net::Ipv6Addr>().is_ok() => without_zone(host),
        None => host.split(':').next().unwrap_or_default(),
    }
}
