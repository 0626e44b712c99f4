//! The parsers that `tests/fuzz/` reaches.

pub use crate::approvers::terminal::sequences::{Control, Piece, Splitter};
pub use crate::base::encoding::decode;
pub use crate::config::allowlist::edit::with_entries;
pub use crate::config::yaml::parse as parse_yaml;
pub use crate::protocol::approval::wire as protocol;
pub use crate::protocol::question::read_question;
pub use crate::protocol::redact::{Stream, command as redact_command};
pub use crate::scan::text as scan;
pub use crate::undo::fuzzing::{read_database, read_journal, read_old_session};
