//! Who gets in: the bearer key, and the Host and Origin checks that keep other web sites out.

use std::net::IpAddr;

use anyhow::{anyhow, ensure};
use hyper::header::{AUTHORIZATION, HOST, HeaderMap, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{StatusCode, Uri};
use ring::digest::{Digest, SHA256, digest};
use subtle::ConstantTimeEq;

use super::response::Problem;
use crate::base::http_client::is_loopback;

pub const API_KEY_VARIABLE: &str = "HERMES_SHIM_API_KEY";

/// Kept as a hash, so that comparing reveals neither the key nor its length.
pub struct ApiKey(Digest);

impl ApiKey {
    pub fn new(text: &str) -> anyhow::Result<Self> {
        ensure!(
            text.bytes().all(|byte| byte.is_ascii_graphic()),
            "{API_KEY_VARIABLE} cannot travel in an HTTP header; use printable ASCII without \
             spaces, or unset it to have a key made"
        );
        Ok(Self(digest(&SHA256, text.as_bytes())))
    }

    /// The text of a new key: 192 random bits.
    pub fn generate() -> anyhow::Result<String> {
        let mut bytes = [0; 24];
        getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a key: {error}"))?;
        Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
    }

    fn matches(&self, offered: &str) -> bool {
        digest(&SHA256, offered.as_bytes()).as_ref().ct_eq(self.0.as_ref()).into()
    }
}

pub struct Admission {
    pub key: ApiKey,
    /// Whether the server listens on loopback alone.
    pub local: bool,
    /// Further names under which it is reached.
    pub hosts: Vec<String>,
}

impl Admission {
    /// Refuses a name that a stranger's DNS could point here, and a page from another site.
    pub(super) fn check_site(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let Some(host) = host.filter(|host| self.is_our_name(host.host())) else {
            let advice = "this host name is not allowed; start `serve` with --allow-host NAME";
            return Err(Problem::new(StatusCode::FORBIDDEN, "forbidden_host", advice));
        };
        let is_ours = |origin: Uri| {
            // A reverse proxy may rewrite Host, and leaves Origin as it is.
            origin.authority().is_some_and(|site| *site == host || self.is_listed(site.host()))
        };
        match headers.get(ORIGIN) {
            Some(origin) if !Uri::try_from(origin.as_bytes()).is_ok_and(is_ours) => {
                let advice = "pages from other sites may not call this API";
                Err(Problem::new(StatusCode::FORBIDDEN, "forbidden_origin", advice))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn has_key(&self, headers: &HeaderMap) -> bool {
        let offered = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
        offered.is_some_and(|(scheme, key)| {
            scheme.eq_ignore_ascii_case("bearer") && self.key.matches(key.trim())
        })
    }

    fn is_our_name(&self, name: &str) -> bool {
        let is_address = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        is_loopback(name) || (is_address && !self.local) || self.is_listed(name)
    }

    fn is_listed(&self, name: &str) -> bool {
        self.hosts.iter().any(|host| host.eq_ignore_ascii_case(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(local: bool, host: &str, origin: Option<&str>) -> bool {
        let key = ApiKey::new("key").unwrap();
        let hosts = vec!["box.example".to_owned()];
        let mut headers = HeaderMap::from_iter([(HOST, host.parse().unwrap())]);
        headers.extend(origin.map(|origin| (ORIGIN, origin.parse().unwrap())));
        Admission { key, local, hosts }.check_site(&headers).is_ok()
    }

    #[test]
    fn a_host_is_loopback_listed_or_an_address_of_an_open_server() {
        for host in ["localhost:1", "127.0.0.1", "[::1]:80", "Box.Example:443"] {
            assert!(admits(true, host, None), "{host}");
        }
        for host in ["", "evil.example", "localhost.evil.example", "127.0.0.1.evil.example"] {
            assert!(!admits(false, host, None), "{host}");
        }
        assert!(admits(false, "192.0.2.7:1", None));
        assert!(!admits(true, "192.0.2.7:1", None));
    }

    #[test]
    fn an_origin_is_the_host_itself_or_listed() {
        for origin in ["http://localhost:1", "https://box.example"] {
            assert!(admits(true, "localhost:1", Some(origin)), "{origin}");
        }
        for origin in ["null", "", "http://localhost:2", "https://evil.example"] {
            assert!(!admits(true, "localhost:1", Some(origin)), "{origin}");
        }
    }
}
