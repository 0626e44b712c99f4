//! A session: its settings, its files, and who belongs to it.
//!
//! ```text
//! RUNTIME/RUN_ID/approver             the approvers' socket
//!                sensor/socket        the sensors' socket; a sandbox sees only this folder
//!                sensor/door          the same, for a process that may not `connect`
//!                sensor/unsaved       the places that the library need not report
//!                sensor/port-N        a port that the project's settings give to a database
//!                sensor/session.json  the settings, for a holder that must judge alone
//! ```

pub mod databases;
pub mod environment;
mod handle;
pub mod leftovers;
pub mod library;
pub mod membership;
mod plan;
pub mod programs;
pub mod runtime_files;
mod settings;
pub mod world;

pub use handle::{Handle, TextQuestion, TextRuling, current, enclosing_ticket, marked_session};
pub use membership::inside;
pub use plan::{Overrides, Plan, Session, means_yolo, yolo_in_environment};
pub use settings::{Settings, socket_in};
