//! Where a person answers. Each is a client of the sessions' approver sockets, and holds no policy.

pub mod chat;
pub mod editor;
pub mod pairing;
pub mod terminal;
pub mod web;
