//! The handlers of the routes under `/v1/`. All text is redacted before it leaves.

pub mod allowlist;
pub mod approvals;
pub mod changes;
pub mod events;
pub mod hermes;
pub mod runs;
pub mod undo;
pub mod versions;
pub mod workspaces;
