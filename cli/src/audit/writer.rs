//! Appending records.

use std::io;

use super::rotating_file::RotatingFile;
use super::{Event, Record, VERSION, diagnostics, file, timestamp};
use crate::base::paths::Paths;

#[derive(Clone, Debug)]
pub struct Log {
    file: RotatingFile,
}

impl Log {
    pub fn new(paths: &Paths, max_bytes: u64) -> Self {
        Self { file: RotatingFile { path: file(paths, 0), max_bytes } }
    }

    /// Appends the event, redacted. After an error, nothing of it is in the log.
    pub fn record(&self, run_id: &str, event: Event) -> io::Result<()> {
        let event = event.storable();
        diagnostics::repeat(&event);
        let record = Record { version: VERSION, time: timestamp(), run_id: run_id.into(), event };
        self.file.append(&serde_json::to_vec(&record)?).map_err(|error| {
            let path = self.file.path.display();
            let message = format!("cannot write the audit log {path}: {error}");
            log::warn!("{message}");
            io::Error::new(error.kind(), message)
        })
    }
}
