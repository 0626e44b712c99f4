//! The lock that git takes for its index. Ours holds a mark, so that the next undo can tell one that
//! a killed undo has left from one of git's.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;

use nix::fcntl::OFlag;
use nix::unistd::{UnlinkatFlags, unlinkat};

use crate::undo::disk::Location;

pub const NAME: &str = "index.lock";
const MARK: &[u8] = b"hermes-shim is putting this repository back\n";

pub struct IndexLock {
    pub location: Location,
    /// Its `flock` shows that we are alive.
    file: File,
}

impl IndexLock {
    /// `None` if somebody else has it.
    pub fn take(repository: &Path) -> io::Result<Option<Self>> {
        let location = Location::open(&repository.join(NAME))?;
        if is_abandoned(repository) {
            remove(&location)?;
        }
        let file = match location.open_with(OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(None),
            file => file?,
        };
        let mut lock = Self { location, file };
        // Some network file systems cannot lock.
        let _ = lock.file.try_lock();
        lock.file.write_all(MARK)?;
        Ok(Some(lock))
    }
}

impl Drop for IndexLock {
    fn drop(&mut self) {
        // If it stays, it counts as abandoned.
        let _ = remove(&self.location);
    }
}

/// Whether a killed undo has left its lock.
pub fn is_abandoned(repository: &Path) -> bool {
    let file = Location::open(&repository.join(NAME)).and_then(|location| location.read());
    let Ok(file) = file else { return false };
    let mut start = Vec::new();
    let is_read = (&file).take(MARK.len() as u64).read_to_end(&mut start).is_ok();
    is_read && start == MARK && !matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

fn remove(location: &Location) -> io::Result<()> {
    Ok(unlinkat(&location.folder, &*location.name, UnlinkatFlags::NoRemoveDir)?)
}
