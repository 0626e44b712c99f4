//! Opening files in a process that may have run out of descriptors.

use std::io;
use std::time::{Duration, Instant};

/// Other threads hold theirs for much less than this.
const PATIENCE: Duration = Duration::from_secs(1);

/// Tries again while no descriptor is free, since that says nothing about the file.
pub fn patiently<T>(mut open: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let mut first_failure = None;
    loop {
        match open() {
            Err(error)
                if error.raw_os_error() == Some(libc::EMFILE)
                    && first_failure.get_or_insert_with(Instant::now).elapsed() < PATIENCE =>
            {
                std::thread::sleep(Duration::from_millis(1));
            }
            result => return result,
        }
    }
}
