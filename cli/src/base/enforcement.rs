//! How much of a protection is in force.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Full,
    Partial,
    Off,
}

#[derive(Clone, Debug, Serialize)]
pub struct Status {
    pub name: &'static str,
    pub level: Level,
    pub reason: String,
    pub remedy: Option<String>,
}

impl Status {
    pub fn full(name: &'static str, reason: impl Into<String>) -> Self {
        Self { name, level: Level::Full, reason: reason.into(), remedy: None }
    }

    pub fn partial(name: &'static str, reason: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { name, level: Level::Partial, reason: reason.into(), remedy: Some(fix.into()) }
    }

    pub fn off(name: &'static str, reason: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { level: Level::Off, ..Self::partial(name, reason, fix) }
    }
}
