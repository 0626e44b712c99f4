//! The time, as messages carry it and as files are stamped with it.

use std::fs::File;
use std::time::{SystemTime, UNIX_EPOCH};

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::time::TimeSpec;

/// Milliseconds since the Unix epoch.
pub fn epoch_ms(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

pub fn now_ms() -> u64 {
    epoch_ms(SystemTime::now())
}

/// The time by which files are stamped, which lags the real one by up to some milliseconds.
pub struct FileClock(Option<File>);

impl FileClock {
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self(memfd_create(c"clock", MFdFlags::MFD_CLOEXEC).ok().map(File::from))
    }

    /// No file born later has an earlier birth time. Since Linux 6.13 the reverse holds too: a file
    /// that was looked at and is changed again gets an exact time, which moves the clock on for all.
    pub fn now(&self) -> SystemTime {
        let touch = |file: &File| {
            nix::sys::stat::futimens(file, &TimeSpec::UTIME_NOW, &TimeSpec::UTIME_NOW).ok()?;
            file.metadata().ok()?.modified().ok()
        };
        self.0
            .as_ref()
            .and_then(|file| touch(file).and(touch(file)))
            .unwrap_or_else(SystemTime::now)
    }
}
