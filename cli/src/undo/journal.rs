//! A journal: lines that are only ever added, each a checksum, a space and JSON.
//!
//! Lines are not synced to disk. They survive `kill -9`, but perhaps not a power cut.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::fcntl::{FallocateFlags, fallocate};
use xxhash_rust::xxh3::xxh3_64;

use super::format::Line;

/// Room taken ahead, so that a full disk can still be told of.
const RESERVE: u64 = 256 << 10;
/// Lines that can wait are written when this much has gathered.
const BATCH: usize = 64 << 10;
/// While the disk takes nothing, no more than this is held for it.
const MOST_HELD: usize = 16 << 20;

pub struct Writer {
    file: File,
    held: Vec<u8>,
    length: u64,
    reserved: u64,
}

impl Writer {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().create(true).append(true).mode(0o600).open(path)?;
        let length = file.metadata()?.len();
        // The last writer may have died within a line.
        let held = if length > 0 { b"\n".to_vec() } else { Vec::new() };
        Ok(Self { file, held, length, reserved: length })
    }

    /// Adds a line that can wait for the next [`Self::flush`].
    pub fn add(&mut self, line: &Line) {
        let start = self.held.len();
        if start > MOST_HELD {
            return;
        }
        self.held.extend(b"00000000 ");
        serde_json::to_writer(&mut self.held, line).expect("a line has only plain fields");
        let sum = checksum(&self.held[start + 9..]);
        self.held[start..start + 8].copy_from_slice(sum.as_bytes());
        self.held.push(b'\n');
        if self.held.len() >= BATCH {
            let _ = self.flush();
        }
    }

    /// What cannot be written now is tried again the next time.
    pub fn flush(&mut self) -> io::Result<()> {
        while !self.held.is_empty() {
            let written = self.file.write(&self.held)?;
            self.held.drain(..written);
            self.length += written as u64;
        }
        Ok(())
    }

    pub fn reserve_room(&mut self) {
        if self.length + RESERVE / 2 > self.reserved {
            let (start, keep_size) = (self.length as i64, FallocateFlags::FALLOC_FL_KEEP_SIZE);
            let _ = fallocate(&self.file, keep_size, start, RESERVE as i64);
            self.reserved = self.length + RESERVE;
        }
    }

    /// Gives the room back.
    pub fn finish(&mut self) -> io::Result<()> {
        self.flush()?;
        self.file.set_len(self.file.metadata()?.len())
    }
}

fn checksum(json: &[u8]) -> String {
    format!("{:08x}", xxh3_64(json) as u32)
}

/// Shows `visit` each readable line, and returns how many are damaged. A missing journal is empty.
pub fn read(path: &Path, mut visit: impl FnMut(Line)) -> io::Result<usize> {
    let mut reader = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(0),
        file => BufReader::with_capacity(BATCH, file?),
    };
    let (mut text, mut damaged) = (Vec::new(), 0);
    while reader.read_until(b'\n', &mut text)? > 0 {
        match text.trim_ascii_end().split_at_checked(9) {
            // One that is whole but unknown was added by a later release, and can be done without.
            Some((sum, json)) if sum[..8] == *checksum(json).as_bytes() => {
                serde_json::from_slice(json).into_iter().for_each(&mut visit);
            }
            _ => damaged += usize::from(text != b"\n"),
        }
        text.clear();
    }
    Ok(damaged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_or_cut_line_costs_only_itself() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        let write = |steps: &[u64]| {
            let mut writer = Writer::open(&path).unwrap();
            steps.iter().for_each(|&step| writer.add(&Line::Listed(step)));
            writer.finish().unwrap();
        };
        write(&[1, 7777, 3, 4]);
        let text = std::fs::read_to_string(&path).unwrap().replace("7777}", "7778}");
        std::fs::write(&path, &text[..text.len() - 3]).unwrap();
        write(&[5]);
        let mut steps = Vec::new();
        let damaged = read(&path, |line| {
            steps.extend(if let Line::Listed(step) = line { Some(step) } else { None })
        });
        assert_eq!((steps, damaged.unwrap()), (vec![1, 3, 5], 2));
    }
}
