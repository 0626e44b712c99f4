//! Responses, and the headers that all of them carry.

use std::convert::Infallible;
use std::fmt::Display;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::StatusCode;
use hyper::body::{Body, Bytes};
use hyper::header::{ALLOW, HeaderValue, WWW_AUTHENTICATE};
use serde::Serialize;
use serde_json::{Value, json};

use crate::base::clock::now_ms;
use crate::protocol::approval::wire::Rejection;
use crate::protocol::redact;

pub type Response = hyper::Response<BoxBody<Bytes, Infallible>>;

pub const JSON: &str = "application/json";

/// The page runs its own script alone, talks to this server alone, cannot be framed, and cannot
/// turn a string into markup.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

pub fn with_body(
    content_type: &'static str,
    body: impl Body<Data = Bytes, Error = Infallible> + Send + Sync + 'static,
) -> Response {
    let mut response = Response::new(body.boxed());
    let headers = response.headers_mut();
    for (name, value) in [
        ("content-type", content_type),
        ("content-security-policy", CONTENT_POLICY),
        ("cache-control", "no-store"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
        // Asks a reverse proxy to pass events on as they come.
        ("x-accel-buffering", "no"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    // A phone's clock may be wrong, and its countdown must not be.
    headers.insert("server-time-ms", now_ms().into());
    response
}

pub fn text(content_type: &'static str, text: impl Into<Bytes>) -> Response {
    with_body(content_type, Full::new(text.into()))
}

pub fn json(value: &impl Serialize) -> Response {
    text(JSON, to_json(value) + "\n")
}

/// A part of a list of `total` items.
pub fn page(items: &impl Serialize, total: usize) -> Response {
    let mut response = json(items);
    response.headers_mut().insert("x-total-count", total.into());
    response
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the API's types have only strings as keys")
}

/// A request that failed: a stable code for programs, and the next step for people.
#[derive(Debug)]
pub struct Problem {
    status: StatusCode,
    code: &'static str,
    message: String,
    allow: Option<&'static str>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), allow: None }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", message)
    }

    pub fn failed(error: impl Display) -> Self {
        Rejection::Failed(format!("{error:#}")).into()
    }

    pub fn wrong_method(allow: &'static str) -> Self {
        let message = format!("this route takes {allow}");
        Self {
            allow: Some(allow),
            ..Self::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", message)
        }
    }

    pub fn into_response(self) -> Response {
        self.into_response_as(|code, message| json!({ "error": code, "message": message }))
    }

    pub fn into_response_as(self, envelope: fn(&str, &str) -> Value) -> Response {
        let mut response = json(&envelope(self.code, &self.message));
        *response.status_mut() = self.status;
        let headers = response.headers_mut();
        headers.extend(self.allow.map(|methods| (ALLOW, HeaderValue::from_static(methods))));
        if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl From<Rejection> for Problem {
    fn from(rejection: Rejection) -> Self {
        let (status, code) = match rejection {
            Rejection::Unknown(_) => (StatusCode::NOT_FOUND, "unknown_approval"),
            Rejection::AlreadyAnswered(_) => (StatusCode::CONFLICT, "already_answered"),
            Rejection::NotOffered(_) => (StatusCode::BAD_REQUEST, "not_offered"),
            Rejection::Forbidden(_) => (StatusCode::FORBIDDEN, "forbidden"),
            Rejection::Failed(_) => (StatusCode::INTERNAL_SERVER_ERROR, "failed"),
        };
        Self::new(status, code, redact::text(&rejection.to_string()))
    }
}
