//! A blocking client for JSON APIs: the chat platform's and the model's.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::Value;
use ureq::http::Uri;
use ureq::tls::{PemItem, RootCerts, TlsConfig};

const LARGEST_RESPONSE: u64 = 8 << 20;

pub struct Client {
    agent: ureq::Agent,
    base_url: String,
}

pub struct Response {
    pub status: u16,
    /// `Null` if the body is not JSON.
    pub body: Value,
}

impl Client {
    pub fn new(base_url: &str) -> anyhow::Result<Self> {
        let base_url = base_url.trim().trim_end_matches('/').to_owned();
        let uri = base_url.parse::<Uri>().unwrap_or_default();
        ensure!(
            matches!(uri.scheme_str(), Some("http" | "https")),
            "it must be a URL that starts with https:// or http://"
        );
        // A redirect would carry the command, and maybe a token, to a host that nobody chose.
        let mut config = ureq::Agent::config_builder()
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("hermes-shim/", env!("CARGO_PKG_VERSION")));
        // ring lacks post-quantum key exchange, for which rustls deprecates it. AWS-LC has that, but
        // is a far larger C library to build, and to load at every start of this binary.
        #[allow(deprecated)]
        let crypto = rustls::crypto::ring::default_provider();
        let mut tls = TlsConfig::builder().unversioned_rustls_crypto_provider(crypto.into());
        if uri.scheme_str() == Some("https") {
            tls = tls.root_certs(trusted_roots()?);
        }
        if uri.host().is_some_and(is_loopback) {
            config = config.proxy(None);
        }
        Ok(Self { agent: config.tls_config(tls.build()).build().into(), base_url })
    }

    /// Posts to `path` under the base URL. `timeout` bounds all of it, the name look-up included.
    pub fn post(
        &self,
        path: &str,
        bearer: Option<&str>,
        body: &Value,
        timeout: Duration,
    ) -> Result<Response, ureq::Error> {
        let mut request = self.agent.post(format!("{}/{path}", self.base_url));
        if let Some(key) = bearer {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        let request = request.config().timeout_global(Some(timeout)).build();
        let mut response = request.content_type("application/json").send(body.to_string())?;
        let bytes = response.body_mut().with_config().limit(LARGEST_RESPONSE).read_to_vec()?;
        let body = serde_json::from_slice(&bytes).unwrap_or_default();
        Ok(Response { status: response.status().as_u16(), body })
    }
}

/// Whether the host of a URL is this machine.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// Mozilla's authorities, or those in `SSL_CERT_FILE` for a server with a private one.
fn trusted_roots() -> anyhow::Result<RootCerts> {
    let Some(path) = crate::base::paths::absolute_var("SSL_CERT_FILE") else {
        return Ok(RootCerts::WebPki);
    };
    let pem = std::fs::read(&path)
        .with_context(|| format!("cannot read SSL_CERT_FILE ({})", path.display()))?;
    let certificates = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    Ok(certificates.into())
}
