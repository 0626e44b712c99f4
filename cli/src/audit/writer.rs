//! Appending records, and rotating the file.

use std::fs::{self, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::time::{Duration, Instant, SystemTime};

use super::{Event, KEPT, Record, VERSION, file};
use crate::base::descriptors::patiently;
use crate::base::paths::{Paths, create_private_dir};

/// A writer that was stopped while it held the lock must not stall every other session.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub struct Log {
    paths: Paths,
    max_bytes: u64,
}

impl Log {
    pub fn new(paths: &Paths, max_bytes: u64) -> Self {
        Self { paths: paths.clone(), max_bytes }
    }

    /// Appends the event, redacted. After an error, nothing of it is in the log.
    pub fn record(&self, run_id: &str, event: Event) -> io::Result<()> {
        let time = humantime::format_rfc3339_millis(SystemTime::now().max(SystemTime::UNIX_EPOCH));
        let (time, run_id, event) = (time.to_string(), run_id.into(), event.storable());
        // The newline in front is written only after a line that was left unfinished.
        let mut line = vec![b'\n'];
        serde_json::to_writer(&mut line, &Record { version: VERSION, time, run_id, event })?;
        line.push(b'\n');
        self.append(&line).map_err(|error| {
            let path = file(&self.paths, 0);
            let message = format!("cannot write the audit log {}: {error}", path.display());
            io::Error::new(error.kind(), message)
        })
    }

    fn append(&self, line: &[u8]) -> io::Result<()> {
        let path = file(&self.paths, 0);
        let mut may_rotate = true;
        loop {
            let log = patiently(|| self.open())?;
            let meta = log.file.metadata()?;
            if !meta.is_file() {
                return (&log.file).write_all(&line[1..]);
            }
            if log.is_locked && !fs::metadata(&path).is_ok_and(|now| now.ino() == meta.ino()) {
                // Another writer rotated it while this one waited.
                continue;
            }
            if meta.mode() & 0o077 != 0 {
                let _ = log.file.set_permissions(Permissions::from_mode(0o600));
            }
            let is_full = meta.len() > 0 && meta.len() + line.len() as u64 > self.max_bytes;
            if is_full && log.is_locked && may_rotate {
                // A log that grows too large is better than a lost record.
                may_rotate = self.rotate().is_ok();
                continue;
            }
            return log.write(line, meta.len());
        }
    }

    fn open(&self) -> io::Result<Opened> {
        let mut options = OpenOptions::new();
        options.read(true).append(true).create(true).mode(0o600).custom_flags(libc::O_NONBLOCK);
        let path = file(&self.paths, 0);
        let file = match options.open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                create_private_dir(&self.paths.data_dir())?;
                options.open(&path)?
            }
            other => other?,
        };
        let start = Instant::now();
        let is_locked = loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_PATIENCE => {
                    std::thread::sleep(Duration::from_micros(200));
                }
                result => break result.is_ok(),
            }
        };
        Ok(Opened { file, is_locked })
    }

    fn rotate(&self) -> io::Result<()> {
        // Only up to the first gap, so that a rotation that was cut short loses nothing.
        let gap = (1..KEPT).find(|generation| !file(&self.paths, *generation).exists());
        (0..gap.unwrap_or(KEPT)).rev().try_for_each(|generation| {
            fs::rename(file(&self.paths, generation), file(&self.paths, generation + 1))
        })
    }
}

/// Without the lock a single append is still whole, but nothing may be renamed or cut.
struct Opened {
    file: File,
    is_locked: bool,
}

impl Opened {
    fn write(&self, line: &[u8], length: u64) -> io::Result<()> {
        let mut last = [b'\n'];
        if length > 0 {
            self.file.read_exact_at(&mut last, length - 1)?;
        }
        let line = if last == [b'\n'] { &line[1..] } else { line };
        (&self.file).write_all(line).inspect_err(|_| {
            if self.is_locked {
                let _ = self.file.set_len(length);
            }
        })
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        // Closing is not enough while a child forked by another thread shares the descriptor.
        let _ = self.file.unlock();
    }
}
