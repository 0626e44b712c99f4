//! A private file of lines that many processes append to, and that any of them may rotate.

use std::fs::{self, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::KEPT;
use crate::base::descriptors::patiently;
use crate::base::paths::create_private_dir;

/// A writer that was stopped while it held the lock must not stall every other session.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

/// The file itself for age 0, and ever older ones after it.
pub fn rotated(path: &Path, age: usize) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    if age > 0 {
        name.push(format!(".{age}"));
    }
    name.into()
}

#[derive(Clone, Debug)]
pub struct RotatingFile {
    pub path: PathBuf,
    pub max_bytes: u64,
}

impl RotatingFile {
    /// Makes the file if it is missing, and fails if it cannot be written.
    pub fn create(&self) -> io::Result<()> {
        self.open().map(drop)
    }

    /// Appends the line and a newline. After an error, nothing of it is in the file.
    pub fn append(&self, line: &[u8]) -> io::Result<()> {
        // The newline in front is written only after a line that was left unfinished.
        let line = &[b"\n", line, b"\n"].concat();
        let mut may_rotate = true;
        loop {
            let log = patiently(|| self.open())?;
            let meta = log.file.metadata()?;
            if !meta.is_file() {
                return (&log.file).write_all(&line[1..]);
            }
            if log.is_locked && !fs::metadata(&self.path).is_ok_and(|now| now.ino() == meta.ino()) {
                // Another writer rotated it while this one waited.
                continue;
            }
            if meta.mode() & 0o077 != 0 {
                // Some file systems have no modes, and the folder is private too.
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
        let file = match options.open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                create_private_dir(self.path.parent().ok_or(error)?)?;
                options.open(&self.path)?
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
        let gap = (1..KEPT).find(|&age| !rotated(&self.path, age).exists());
        for age in (0..gap.unwrap_or(KEPT)).rev() {
            fs::rename(rotated(&self.path, age), rotated(&self.path, age + 1))?;
        }
        Ok(())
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
                // If a part stays, the next line starts after a newline of its own.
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
