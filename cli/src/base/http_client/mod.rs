//! A blocking client for JSON APIs: the chat platforms' and the model's.
//!
//! [`connect`] opens a bare stream, for a WebSocket, with the same proxy and certificates.

mod proxy;
mod stream;
mod tls;

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::Value;
use ureq::http::{HeaderMap, Method, Request, Uri};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    ConnectProxyConnector, Connector, SocksConnector, TcpConnector,
};

pub use stream::{Stream, connect};

use super::dotenv;
use super::paths::Paths;

const LARGEST_RESPONSE: u64 = 8 << 20;

pub struct Client {
    agent: ureq::Agent,
    /// Without its query, which must follow the path of each request.
    base_url: String,
    query: Option<String>,
    user_agent: Option<&'static str>,
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    /// `Null` if the body is not JSON.
    pub body: Value,
}

impl Client {
    pub fn new(base_url: &str) -> anyhow::Result<Self> {
        Self::with_paths(base_url, &Paths::from_env())
    }

    /// `paths` says which `.env` may name a proxy or certificates.
    pub fn with_paths(base_url: &str, paths: &Paths) -> anyhow::Result<Self> {
        let uri = parse_url(base_url)?;
        let (config, connector) = route(&uri, paths)?;
        let whole = uri.to_string();
        let base_url = whole.split('?').next().unwrap_or_default().trim_end_matches('/').to_owned();
        let agent = ureq::Agent::with_parts(config, connector, DefaultResolver::default());
        Ok(Self { agent, base_url, query: uri.query().map(String::from), user_agent: None })
    }

    /// For a service that prescribes the form of `User-Agent`.
    pub fn named(self, user_agent: &'static str) -> Self {
        Self { user_agent: Some(user_agent), ..self }
    }

    /// Posts to `path` under the base URL. `timeout` bounds all of it, the name look-up included.
    pub fn post(
        &self,
        path: &str,
        bearer: Option<&str>,
        body: &Value,
        timeout: Duration,
    ) -> Result<Response, ureq::Error> {
        let authorization = bearer.map(|key| format!("Bearer {key}"));
        self.send(Method::POST, path, authorization.as_deref(), Some(body), timeout)
    }

    /// As [`Self::post`], with any method and the whole value of the `Authorization` header.
    pub fn send(
        &self,
        method: Method,
        path: &str,
        authorization: Option<&str>,
        body: Option<&Value>,
        timeout: Duration,
    ) -> Result<Response, ureq::Error> {
        let mut request = Request::builder().method(method).uri(self.url(path));
        if let Some(value) = authorization {
            request = request.header("authorization", value);
        }
        if let Some(name) = self.user_agent {
            request = request.header("user-agent", name);
        }
        match body {
            None => self.run(request.body(())?, timeout),
            Some(body) => {
                let request = request.header("content-type", "application/json");
                self.run(request.body(body.to_string())?, timeout)
            }
        }
    }

    fn run(
        &self,
        request: Request<impl ureq::AsSendBody>,
        timeout: Duration,
    ) -> Result<Response, ureq::Error> {
        let request = self.agent.configure_request(request).timeout_global(Some(timeout)).build();
        let mut response = self.agent.run(request)?;
        let bytes = response.body_mut().with_config().limit(LARGEST_RESPONSE).read_to_vec()?;
        let body = serde_json::from_slice(&bytes).unwrap_or_default();
        Ok(Response {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body,
        })
    }

    fn url(&self, path: &str) -> String {
        let joint = if path.contains('?') { '&' } else { '?' };
        let query = self.query.as_ref().map(|query| format!("{joint}{query}")).unwrap_or_default();
        format!("{}/{path}{query}", self.base_url)
    }
}

pub fn parse_url(url: &str) -> anyhow::Result<Uri> {
    let uri = url.trim().parse::<Uri>().unwrap_or_default();
    ensure!(
        matches!(uri.scheme_str(), Some("http" | "https")),
        "it must be a URL that starts with https:// or http://"
    );
    Ok(uri)
}

/// Whether the host of a URL is this machine.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// How to reach the server of `uri`: through which proxy, and trusting whom.
fn route(
    uri: &Uri,
    paths: &Paths,
) -> anyhow::Result<(ureq::config::Config, impl Connector + use<>)> {
    let var = |name: &str| dotenv::var(paths, name);
    let proxy = proxy::for_url(uri, var)?;
    let is_https = |hop: &Uri| hop.scheme_str() == Some("https");
    let needs_tls = is_https(uri) || proxy.as_ref().is_some_and(|proxy| is_https(proxy.uri()));
    let tls = needs_tls.then(|| tls::settings(&paths.home, var)).transpose();
    let tls = tls::TlsConnector(tls.context("cannot set up TLS")?);
    // A redirect would carry the command, and maybe a token, to a host that nobody chose.
    let config = ureq::Agent::config_builder()
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("hermes-shim/", env!("CARGO_PKG_VERSION")))
        .proxy(proxy);
    let tunnel = ().chain(SocksConnector::default()).chain(ConnectProxyConnector::default());
    Ok((config.build(), tunnel.chain(TcpConnector::default()).chain(tls)))
}

#[cfg(test)]
mod tests {
    use super::Client;

    #[test]
    fn a_path_goes_before_the_query_of_the_base_url() {
        let url = |base, path| Client::new(base).unwrap().url(path);
        assert_eq!(url("http://localhost", "a"), "http://localhost/a");
        assert_eq!(url(" http://localhost/v1/?v=2 ", "a"), "http://localhost/v1/a?v=2");
        assert_eq!(url("http://localhost/v1?v=2#top", "a?b"), "http://localhost/v1/a?b&v=2");
    }
}
