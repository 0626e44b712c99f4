//! Reading a version of a file, and knowing that it did not change meanwhile.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::Duration;

use nix::errno::Errno;
use nix::unistd::{Whence, lseek};

use super::location::status_of;
use super::sqlite::Log;
use super::{Location, attributes};
use crate::undo::model::{FileState, Name, Sum, now};

const PIECE: usize = 256 << 10;
const TAIL: u64 = 4096;
/// Longer than a tick of the clock that stamps files.
const TICK: Duration = Duration::from_millis(20);
/// Some file systems count in seconds, and FAT in twos.
const COARSE_TICK: Duration = Duration::from_secs(3);

/// A regular file's bytes. For a SQLite database, they are the file with its log applied.
pub struct Source {
    file: File,
    location: Location,
    /// As it was when it was opened.
    pub state: FileState,
    length: u64,
    log: Option<Log>,
}

impl Source {
    pub fn open(location: &Location) -> io::Result<Self> {
        let file = location.read()?;
        let mut state = status_of(&file)?;
        if !state.is_file() {
            return Err(io::Error::other("it is no regular file"));
        }
        state.database = super::sqlite::stamp(location, &state);
        let log = match state.database {
            Some(stamp) if stamp.log_size > 0 => Log::read(location)?,
            _ => None,
        };
        let length = log.as_ref().map_or(state.size, Log::database_length);
        Ok(Self { file, location: location.clone(), state, length, log })
    }

    /// Only its first bytes.
    pub fn start(self, length: u64) -> Self {
        Self { length: length.min(self.length), ..self }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// The room that a copy would take.
    pub fn room(&self) -> io::Result<u64> {
        let log_size = self.state.database.map_or(0, |stamp| stamp.log_size);
        Ok(self.length.min(self.file.metadata()?.blocks() * 512 + log_size))
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn attributes(&self) -> Vec<(Name, Name)> {
        attributes::read(&self.file)
    }

    fn read_at(&self, piece: &mut [u8], offset: u64) -> io::Result<()> {
        match &self.log {
            Some(log) => log.read_at(&self.file, piece, offset),
            None => self.file.read_exact_at(piece, offset),
        }
    }

    /// Shows `visit` all bytes in order, each piece with its offset.
    pub fn pieces(&self, mut visit: impl FnMut(&[u8], u64) -> io::Result<()>) -> io::Result<()> {
        let mut buffer = vec![0; PIECE.min(self.length as usize)];
        for offset in (0..self.length).step_by(PIECE) {
            let piece = &mut buffer[..PIECE.min((self.length - offset) as usize)];
            self.read_at(piece, offset)?;
            visit(piece, offset)?;
        }
        Ok(())
    }

    pub fn sum(&self) -> io::Result<Sum> {
        let mut hasher = blake3::Hasher::new();
        self.pieces(|piece, _| {
            hasher.update(piece);
            Ok(())
        })?;
        Ok(hasher.finalize().into())
    }

    /// The sum of its last few bytes.
    pub fn tail_sum(&self) -> io::Result<Sum> {
        let mut tail = vec![0; TAIL.min(self.length) as usize];
        self.read_at(&mut tail, self.length.saturating_sub(TAIL))?;
        Ok(Sum::of(&tail))
    }

    pub fn bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length as usize];
        self.read_at(&mut bytes, 0)?;
        Ok(bytes)
    }

    /// Whether an empty file now shares its blocks, which costs no time or room.
    pub fn reflink_to(&self, copy: &File) -> bool {
        self.log.is_none()
            && rustix::fs::ioctl_ficlone(copy, &self.file).is_ok()
            && copy.set_len(self.length).is_ok()
    }

    /// Copies it into an empty file. Holes stay holes.
    pub fn copy_to(&self, mut copy: &File) -> io::Result<()> {
        if self.log.is_some() || self.length <= PIECE as u64 {
            return self.pieces(|piece, offset| copy.write_all_at(piece, offset));
        }
        let mut file = &self.file;
        let mut done = 0;
        while done < self.length {
            let start = match lseek(file, done as i64, Whence::SeekData) {
                Err(Errno::ENXIO) => break,
                start => start.map_or(done, |start| start as u64).min(self.length),
            };
            let end = lseek(file, start as i64, Whence::SeekHole);
            done = end.map_or(self.length, |end| end as u64).min(self.length);
            file.seek(SeekFrom::Start(start))?;
            copy.seek(SeekFrom::Start(start))?;
            if io::copy(&mut file.take(done - start), &mut copy)? == 0 {
                break;
            }
        }
        copy.set_len(self.length)
    }

    /// Whether its size, its times and its log are as when it was opened.
    pub fn is_untouched(&self) -> io::Result<bool> {
        let mut state = status_of(&self.file)?;
        state.database = self.state.database;
        let is_log_intact = match &self.log {
            Some(log) => log.is_intact()?,
            None => true,
        };
        let counter = |state: &FileState| {
            super::sqlite::stamp(&self.location, state).map(|stamp| stamp.change_counter)
        };
        let is_counter_same =
            self.state.database.is_none_or(|stamp| counter(&state) == Some(stamp.change_counter));
        Ok(self.state.is_untouched(&state) && is_log_intact && is_counter_same)
    }

    /// Whether it still has the bytes of a copy, which proves that the copy is whole.
    pub fn equals(&self, copy: &File) -> io::Result<bool> {
        let mut is_equal = true;
        let mut copied = Vec::new();
        self.pieces(|piece, offset| {
            copied.resize(piece.len(), 0);
            copy.read_exact_at(&mut copied, offset)?;
            is_equal &= copied == piece;
            Ok(())
        })?;
        Ok(is_equal)
    }

    /// Waits, if a moment is enough, until any further write must move the file's times.
    pub fn wait_until_settled(&self) {
        if !is_settled(&self.state) {
            std::thread::sleep(TICK);
        }
    }
}

/// Whether its last change is so long ago that another would get another time.
pub fn is_settled(state: &FileState) -> bool {
    let changed = state.ctime.max(state.database.map_or(0, |stamp| stamp.log_mtime));
    let tick = if changed % 10_000_000 == 0 { COARSE_TICK } else { TICK };
    now() - changed / 1000 >= tick.as_micros() as i64
}
