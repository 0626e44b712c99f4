//! Calls to a platform's HTTP API, whose failures show no token.

use std::time::Duration;

use serde_json::Value;
pub use ureq::http::Method;

use super::message::line;
use super::platform::Failure;
use crate::base::http_client::{Client, Response};
use crate::protocol::redact;

pub const CALL_TIME: Duration = Duration::from_secs(10);
const LONGEST_CAUSE: usize = 200;

pub struct Api {
    client: Client,
    pub token: String,
    /// What stands before the token in the `Authorization` header, if it is sent there.
    scheme: Option<&'static str>,
}

impl Api {
    pub fn new(client: Client, scheme: Option<&'static str>, token: String) -> Self {
        Self { client, token, scheme }
    }

    /// Any status is a response.
    pub fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        timeout: Duration,
    ) -> Result<Response, Failure> {
        let authorization = self.scheme.map(|scheme| format!("{scheme} {}", self.token));
        self.client
            .send(method, path, authorization.as_deref(), body, timeout)
            .map_err(|error| Failure::Unavailable(self.shown(&error.to_string())))
    }

    /// The service's own `words` for a failure, with its status.
    pub fn cause(&self, words: &Value, response: &Response) -> String {
        let words = words.as_str().unwrap_or("the reply is not this API's");
        format!("{} (HTTP {})", self.shown(words), response.status)
    }

    /// An error may quote the URL or the header that holds the token.
    fn shown(&self, text: &str) -> String {
        line(&text.replace(&self.token, redact::MARK), LONGEST_CAUSE)
    }
}

/// A header that holds a number, such as `Retry-After`.
pub fn number_in(response: &Response, header: &str) -> Option<f64> {
    response.headers.get(header)?.to_str().ok()?.trim().parse().ok()
}
