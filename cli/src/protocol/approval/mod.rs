//! Requests for approval, and how approvers reach them.
//!
//! Each session's supervisor owns its requests. An approver (the session's terminal, `watch`,
//! `approve`, `serve`) is a client of the session's approver socket and holds no policy.

pub mod client;
pub mod feed;
mod model;
pub mod wire;

pub use model::{
    Answer, Choice, Covers, Damage, Event, Outcome, ProcessLink, Request, Resolution, Run, RunKind,
};
