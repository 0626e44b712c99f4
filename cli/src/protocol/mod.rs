//! The messages and clients of a session's two sockets, and the redaction of what they carry.

pub mod approval;
pub mod mask;
pub mod question;
pub mod redact;
