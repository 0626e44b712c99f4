//! What a client sends beside the path: the query and the body.

use std::str::FromStr;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::StatusCode;
use hyper::body::{Bytes, Incoming};
use serde::de::DeserializeOwned;

use super::listener::IDLE_LIMIT;
use super::response::Problem;

pub struct Input {
    query: String,
    pub body: Bytes,
}

/// A part of a long list.
#[derive(Clone, Copy)]
pub struct Page {
    pub offset: usize,
    pub limit: usize,
}

impl Page {
    pub fn of<I: IntoIterator>(self, items: I) -> impl Iterator<Item = I::Item> {
        items.into_iter().skip(self.offset).take(self.limit)
    }
}

impl Input {
    /// If `largest` is 0, the body is not read.
    pub async fn read(
        query: Option<&str>,
        body: Incoming,
        largest: usize,
    ) -> Result<Self, Problem> {
        let body = if largest == 0 { Bytes::new() } else { read_body(body, largest).await? };
        Ok(Self { query: query.unwrap_or_default().to_owned(), body })
    }

    pub fn text(&self, name: &str) -> Option<String> {
        let mut pairs = form_urlencoded::parse(self.query.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    /// For a route that changes something: `?dry_run=true` must not be passed over.
    pub fn allow_only(&self, names: &[&str]) -> Result<(), Problem> {
        let mut pairs = form_urlencoded::parse(self.query.as_bytes());
        match pairs.find(|(key, _)| !names.contains(&&**key)) {
            Some((key, _)) => Err(Problem::bad_request(format!(
                "this route takes no `{key}` in the query; its fields go in the JSON body"
            ))),
            None => Ok(()),
        }
    }

    pub fn flag(&self, name: &str) -> Result<bool, Problem> {
        Ok(self.parsed(name, "true or false")?.unwrap_or(false))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, Problem> {
        self.parsed(name, "a whole number from 0 up")
    }

    pub fn page(&self, default_limit: usize) -> Result<Page, Problem> {
        let offset = self.number("offset")?;
        let limit = self.number("limit")?;
        Ok(Page { offset: offset.unwrap_or(0), limit: limit.unwrap_or(default_limit) })
    }

    /// The body, which is a JSON object or empty.
    pub fn object<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        let text = if self.body.is_empty() { b"{}" } else { &self.body[..] };
        // By way of a map, or an array would be taken for the fields in order.
        serde_json::from_slice::<serde_json::Map<_, _>>(text)
            .and_then(|fields| serde_json::from_value(fields.into()))
            .map_err(|error| Problem::bad_request(format!("cannot read the body: {error}")))
    }

    fn parsed<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>, Problem> {
        let value = self.text(name).map(|value| value.parse()).transpose();
        value.map_err(|_| Problem::bad_request(format!("`{name}` is {expected}")))
    }
}

async fn read_body(body: Incoming, largest: usize) -> Result<Bytes, Problem> {
    match tokio::time::timeout(IDLE_LIMIT, Limited::new(body, largest).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            let advice = format!("a body may have {largest} bytes at most");
            Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", advice))
        }
        Ok(Err(error)) => Err(Problem::bad_request(format!("cannot read the body: {error}"))),
        Err(_) => Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "too_slow", "no body arrived")),
    }
}
