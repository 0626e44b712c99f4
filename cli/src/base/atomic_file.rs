//! Changing a stored file so that no crash, full disk or second writer can damage it.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::base::paths::create_private_dir;

/// A writer needs milliseconds, so one that holds the lock for this long is stuck.
const LOCK_PATIENCE: Duration = Duration::from_secs(20);
/// The kernel's own limit.
const MAX_LINKS: usize = 40;

/// Held until dropped, or until the process dies.
pub struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child forked by another thread shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// Takes the lock that the file at `path` stands for, making it and its folder if need be.
pub fn lock(path: &Path) -> io::Result<Lock> {
    create_private_dir(folder_of(path))?;
    let file = OpenOptions::new().create(true).append(true).mode(0o600).open(path)?;
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Lock(file)),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if start.elapsed() > LOCK_PATIENCE => {
                let message = format!("another process keeps {} locked", path.display());
                return Err(io::Error::new(io::ErrorKind::TimedOut, message));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}

/// Replaces the file's content in one step, and leaves it private. A symbolic link stays a link.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = follow_links(path)?;
    let folder = folder_of(&path);
    create_private_dir(folder)?;
    let mut draft = tempfile::Builder::new().prefix(".hermes-shim.").tempfile_in(folder)?;
    if let Ok(old) = fs::metadata(&path) {
        // Root editing a user's file must not lock the user out. Nobody else can change an owner.
        let _ = std::os::unix::fs::fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
    }
    draft.as_file_mut().write_all(content)?;
    draft.as_file().sync_all()?;
    draft.persist(&path).map_err(|failure| failure.error)?;
    // The change is made either way: this only hastens it to the disk.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path = folder_of(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(nix::Error::ELOOP.into())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
