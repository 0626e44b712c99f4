//! A journal: lines that are only ever added, each a checksum, a space and JSON.
//!
//! Lines are not synced to disk. They survive `kill -9`, but perhaps not a power cut.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::model::{Event, Time, now};

/// While the disk takes nothing, no more than this waits for it.
const MOST_WAITING: usize = 16 << 20;
const CHECKSUM_LEN: usize = "00000000 ".len();

/// Each line names the one before it, so a missing line shows.
#[derive(Serialize, Deserialize)]
struct Line<E> {
    time: Time,
    previous: Time,
    event: E,
}

/// Whoever has one holds the journal's lock.
pub struct Writer {
    file: File,
    waiting: Vec<u8>,
    last_time: Time,
    /// The time of the last line, or 0 if another writer wrote it.
    previous: Time,
}

impl Writer {
    /// Makes a journal, which is locked before it has a line.
    pub fn create(path: &Path) -> io::Result<Self> {
        loop {
            let file =
                File::options().create(true).read(true).append(true).mode(0o600).open(path)?;
            lock(&file)?;
            // Whoever had the lock may have removed it.
            if file.metadata()?.nlink() > 0 {
                return Self::with(file);
            }
        }
    }

    /// `None` if another process writes it, or it is gone.
    pub fn try_open(path: &Path) -> io::Result<Option<Self>> {
        let file = match File::options().read(true).append(true).open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            // Its last writer may have removed it before it let go.
            _ if file.metadata()?.nlink() == 0 => Ok(None),
            _ => Self::with(file).map(Some),
        }
    }

    fn with(file: File) -> io::Result<Self> {
        let mut writer = Self { file, waiting: Vec::new(), last_time: 0, previous: 0 };
        writer.drop_cut_line()?;
        Ok(writer)
    }

    /// A writer that was killed within a line had not yet let its call go on.
    fn drop_cut_line(&mut self) -> io::Result<()> {
        let length = self.file.metadata()?.len();
        let start = length.saturating_sub(1 << 16);
        let mut tail = vec![0; (length - start) as usize];
        self.file.read_exact_at(&mut tail, start)?;
        let whole = memchr::memrchr(b'\n', &tail).map_or(0, |end| end + 1);
        match &tail[whole..] {
            [] => Ok(()),
            // Zeros are a hole, which the reader must find.
            cut if cut.contains(&0) || whole == 0 && start > 0 => self.file.write_all(b"\n"),
            _ => self.file.set_len(start + whole as u64),
        }
    }

    pub fn is_empty(&self) -> io::Result<bool> {
        Ok(self.file.metadata()?.len() == 0)
    }

    /// When it was last written to.
    pub fn modified(&self) -> io::Result<Time> {
        let meta = self.file.metadata()?;
        Ok(meta.mtime() * 1_000_000 + meta.mtime_nsec() / 1000)
    }

    /// It differs once a line has been added.
    pub fn last_line(&self) -> Time {
        self.previous
    }

    /// A time that is later than all that it has given out.
    pub fn next_time(&mut self) -> Time {
        self.last_time = now().max(self.last_time + 1);
        self.last_time
    }

    /// Adds a line, which reaches the file at the next [`Self::flush`]. Returns its time.
    pub fn add(&mut self, event: &Event) -> Time {
        let line = Line { time: self.next_time(), previous: self.previous, event };
        self.previous = line.time;
        let start = self.waiting.len();
        if start <= MOST_WAITING {
            self.waiting.extend([b' '; CHECKSUM_LEN]);
            serde_json::to_writer(&mut self.waiting, &line).expect("a line has only plain fields");
            let sum = checksum(&self.waiting[start + CHECKSUM_LEN..]);
            self.waiting[start..][..sum.len()].copy_from_slice(sum.as_bytes());
            self.waiting.push(b'\n');
        }
        line.time
    }

    /// What cannot be written now is tried again the next time.
    pub fn flush(&mut self) -> io::Result<()> {
        while !self.waiting.is_empty() {
            let written = self.file.write(&self.waiting)?;
            self.waiting.drain(..written);
        }
        Ok(())
    }
}

fn lock(file: &File) -> io::Result<()> {
    match file.lock() {
        // Some network file systems cannot lock.
        Err(error) if error.raw_os_error() == Some(libc::ENOLCK) => Ok(()),
        result => result,
    }
}

fn checksum(json: &[u8]) -> String {
    format!("{:08x}", xxh3_64(json) as u32)
}

/// How far a journal has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    offset: u64,
    time: Time,
}

#[expect(clippy::large_enum_variant, reason = "nearly every one is an event")]
pub enum JournalItem {
    Event(Time, Event),
    /// Lines are missing or cannot be read here.
    Hole,
}

/// Reads up to `most` entries that are no later than `until`, and moves `position` past them. A line
/// that has no end yet stays.
pub fn read(
    journal: impl io::Read + Seek,
    position: &mut Position,
    most: usize,
    until: Time,
) -> io::Result<Vec<JournalItem>> {
    let mut reader = BufReader::with_capacity(64 << 10, journal);
    reader.seek(SeekFrom::Start(position.offset))?;
    let mut entries = Vec::new();
    let mut text = Vec::new();
    while entries.len() < most && reader.read_until(b'\n', &mut text)? > 0 && text.ends_with(b"\n")
    {
        let line = parse(text.trim_ascii_end());
        if line.as_ref().is_some_and(|line| line.time > until) {
            break;
        }
        position.offset += text.len() as u64;
        match line {
            Some(line) => {
                if line.previous != 0 && line.previous != position.time {
                    entries.push(JournalItem::Hole);
                }
                position.time = line.time;
                entries.push(JournalItem::Event(line.time, line.event));
            }
            None => entries.push(JournalItem::Hole),
        }
        text.clear();
    }
    Ok(entries)
}

fn parse(text: &[u8]) -> Option<Line<Event>> {
    let (sum, json) = text.split_at_checked(CHECKSUM_LEN)?;
    if sum.trim_ascii_end() != checksum(json).as_bytes() {
        return None;
    }
    // The caller reports a line that cannot be read as a hole, whatever the cause.
    serde_json::from_slice(json).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps_in(path: &Path) -> Vec<Option<i64>> {
        let entries =
            read(File::open(path).unwrap(), &mut Position::default(), 99, Time::MAX).unwrap();
        let step = |entry| match entry {
            JournalItem::Event(_, Event::End { step }) => Some(step),
            _ => None,
        };
        let mut steps: Vec<_> = entries.into_iter().map(step).collect();
        steps.dedup();
        steps
    }

    fn write(path: &Path, steps: &[i64]) {
        let mut writer = Writer::create(path).unwrap();
        for &step in steps {
            writer.add(&Event::End { step });
        }
        writer.flush().unwrap();
    }

    #[test]
    fn a_damaged_or_missing_line_is_a_hole_and_a_cut_one_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        write(&path, &[1, 2, 3, 4, 5, 6]);
        let text = std::fs::read_to_string(&path).unwrap().replace("\"step\":2", "\"step\":9");
        let lines: Vec<&str> = text.lines().filter(|line| !line.contains("\"step\":4")).collect();
        let text = lines.join("\n");
        std::fs::write(&path, &text[..text.len() - 3]).unwrap();
        write(&path, &[7]);
        assert_eq!(steps_in(&path), [Some(1), None, Some(3), None, Some(5), Some(7)]);
    }
}
