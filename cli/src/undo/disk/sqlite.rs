//! A SQLite database as one consistent file, read without SQLite: that would wait for the locks of
//! the program that we hold up, and might checkpoint. The formats are in sqlite.org/fileformat.html.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::Location;
use crate::undo::model::{DatabaseStamp, FileState};

const MAGIC: &[u8] = b"SQLite format 3\0";
const WAL_MAGIC: [u8; 3] = [0x37, 0x7f, 0x06];
const JOURNAL_MAGIC: [u8; 8] = [0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];
const SHARED_MEMORY_VERSION: u32 = 3_007_000;
const SMALLEST_PAGE: u64 = 512;
const LOG_HEADER: usize = 32;
const FRAME_HEADER: usize = 24;

/// What SQLite adds to a database's name for the files that belong to it.
pub const COMPANIONS: [&str; 3] = ["-wal", "-journal", "-shm"];
/// What SQLite rewrites in the header when it restores a backup: the journal mode, the change
/// counter, the schema cookie and the library's version.
pub const BOOKKEEPING: [Range<usize>; 4] = [18..20, 24..28, 40..44, 92..100];

/// `None` if it is no database, or cannot be read.
pub fn stamp(location: &Location, state: &FileState) -> Option<DatabaseStamp> {
    if !state.is_file() || state.size == 0 || !state.size.is_multiple_of(SMALLEST_PAGE) {
        return None;
    }
    let mut header = [0; 28];
    location.read().ok()?.read_exact_at(&mut header, 0).ok()?;
    if !header.starts_with(MAGIC) {
        return None;
    }
    let mut stamp =
        DatabaseStamp { change_counter: number(&header, 24), log_size: 0, log_mtime: 0 };
    for suffix in ["-journal", "-wal"] {
        if let Ok(Some(log)) = location.with_suffix(suffix).status()
            && log.is_file()
            && log.size > 0
        {
            stamp.log_size = log.size;
            stamp.log_mtime = log.mtime;
        }
    }
    Some(stamp)
}

/// The database that a file of this name would belong to.
pub fn database_named_by(path: &Path) -> Option<PathBuf> {
    let name = path.as_os_str().as_bytes();
    let main = COMPANIONS.iter().find_map(|suffix| name.strip_suffix(suffix.as_bytes()))?;
    (!main.ends_with(b"/")).then(|| OsStr::from_bytes(main).into())
}

/// Whether a log lies where a database of this name would have its own.
pub fn has_log_beside(database: &Path) -> bool {
    ["-wal", "-journal"].into_iter().any(|suffix| {
        let mut name = database.as_os_str().to_owned();
        name.push(suffix);
        matches!(super::state_at(Path::new(&name)), Ok(Some(log)) if log.size > 0)
    })
}

/// Whether a file begins as a log or SQLite's shared memory does, or is not written yet.
pub fn may_be_companion(location: &Location) -> bool {
    let mut start = [0; 8];
    let read = location.read().and_then(|file| file.read_at(&mut start, 0));
    let is_absent = read.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
    is_absent
        || read.is_ok()
            && (start == [0; 8]
                || start == JOURNAL_MAGIC
                || start.starts_with(&WAL_MAGIC)
                || start.starts_with(&SHARED_MEMORY_VERSION.to_ne_bytes()))
}

fn number(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

fn is_page_size(size: u32) -> bool {
    size.is_power_of_two() && (SMALLEST_PAGE..=1 << 16).contains(&u64::from(size))
}

/// The pages of a log that take the place of the database file's: the committed ones of a
/// write-ahead log, or the old ones in the journal of an unfinished transaction.
pub struct Log {
    file: File,
    header: [u8; LOG_HEADER],
    page_size: u64,
    page_count: u64,
    /// Where each page is in the log, by its number from 1.
    pages: HashMap<u32, u64>,
}

impl Log {
    /// `None` if the database file is complete by itself.
    pub fn read(database: &Location) -> io::Result<Option<Self>> {
        for suffix in ["-wal", "-journal"] {
            let file = match database.with_suffix(suffix).read() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                file => file?,
            };
            let mut header = [0; LOG_HEADER];
            if !read_fully(&file, &mut header, 0)? {
                continue;
            }
            let mut log = Self { file, header, page_size: 0, page_count: 0, pages: HashMap::new() };
            if header.starts_with(&WAL_MAGIC) {
                log.read_frames()?;
            } else if header.starts_with(&JOURNAL_MAGIC) {
                log.read_old_pages()?;
            }
            if log.page_count > 0 {
                return Ok(Some(log));
            }
        }
        Ok(None)
    }

    fn read_frames(&mut self) -> io::Result<()> {
        let header = self.header;
        let is_big_endian = header[3] & 1 == 1;
        let mut checksum = wal_checksum([0, 0], &header[..24], is_big_endian);
        if !is_page_size(number(&header, 8)) || checksum != [24, 28].map(|at| number(&header, at)) {
            return Ok(());
        }
        self.page_size = number(&header, 8).into();
        let mut frame = vec![0; FRAME_HEADER + self.page_size as usize];
        let mut offset = LOG_HEADER as u64;
        let mut uncommitted = Vec::new();
        while read_fully(&self.file, &mut frame, offset)? && frame[8..16] == header[16..24] {
            checksum = wal_checksum(checksum, &frame[..8], is_big_endian);
            checksum = wal_checksum(checksum, &frame[FRAME_HEADER..], is_big_endian);
            if checksum != [16, 20].map(|at| number(&frame, at)) {
                break;
            }
            uncommitted.push((number(&frame, 0), offset + FRAME_HEADER as u64));
            let pages_after_commit = number(&frame, 4);
            if pages_after_commit > 0 {
                self.page_count = pages_after_commit.into();
                self.pages.extend(uncommitted.drain(..));
            }
            offset += frame.len() as u64;
        }
        Ok(())
    }

    fn read_old_pages(&mut self) -> io::Result<()> {
        let sector = u64::from(number(&self.header, 20));
        if !is_page_size(number(&self.header, 24)) || sector < LOG_HEADER as u64 {
            return Ok(());
        }
        self.page_size = number(&self.header, 24).into();
        self.page_count = number(&self.header, 16).into();
        let mut record = vec![0; 4 + self.page_size as usize + 4];
        let mut header = [0; LOG_HEADER];
        let mut offset = 0;
        while read_fully(&self.file, &mut header, offset)? && header.starts_with(&JOURNAL_MAGIC) {
            offset += sector;
            for _ in 0..number(&header, 8) {
                if !read_fully(&self.file, &mut record, offset)? {
                    return Ok(());
                }
                let page = &record[4..record.len() - 4];
                let samples = page.iter().rev().skip(199).step_by(200);
                let checksum =
                    samples.fold(number(&header, 12), |sum, &byte| sum.wrapping_add(byte.into()));
                if checksum != number(&record, record.len() - 4) {
                    return Ok(());
                }
                self.pages.entry(number(&record, 0)).or_insert(offset + 4);
                offset += record.len() as u64;
            }
            offset = offset.next_multiple_of(sector);
        }
        Ok(())
    }

    pub fn database_length(&self) -> u64 {
        self.page_count * self.page_size
    }

    /// Whether the log has not been started afresh, which would have overwritten its pages.
    pub fn is_intact(&self) -> io::Result<bool> {
        let mut header = [0; LOG_HEADER];
        Ok(read_fully(&self.file, &mut header, 0)? && header == self.header)
    }

    pub fn read_at(&self, database: &File, piece: &mut [u8], offset: u64) -> io::Result<()> {
        let in_file = database.metadata()?.len().saturating_sub(offset).min(piece.len() as u64);
        let (present, beyond) = piece.split_at_mut(in_file as usize);
        database.read_exact_at(present, offset)?;
        beyond.fill(0);
        let end = offset + piece.len() as u64;
        for page in offset / self.page_size..end.div_ceil(self.page_size) {
            if let Some(&in_log) = self.pages.get(&(page as u32 + 1)) {
                let page_start = page * self.page_size;
                let from = page_start.max(offset);
                let to = (page_start + self.page_size).min(end);
                let part = &mut piece[(from - offset) as usize..(to - offset) as usize];
                self.file.read_exact_at(part, in_log + from - page_start)?;
            }
        }
        Ok(())
    }
}

/// Whether the file has that many bytes there.
fn read_fully(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<bool> {
    match file.read_exact_at(buffer, offset) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        result => result.map(|()| true),
    }
}

fn wal_checksum([mut first, mut second]: [u32; 2], bytes: &[u8], is_big_endian: bool) -> [u32; 2] {
    for pair in bytes.chunks_exact(8) {
        let [left, right] = [0, 4].map(|at| match is_big_endian {
            true => number(pair, at),
            false => number(pair, at).swap_bytes(),
        });
        first = first.wrapping_add(left).wrapping_add(second);
        second = second.wrapping_add(right).wrapping_add(first);
    }
    [first, second]
}

#[cfg(test)]
mod tests {
    use rusqlite::Connection;

    use crate::undo::disk::{Location, Source};

    /// The rows in a copy of the database that `script` has left open.
    fn rows_in_copy(script: &str) -> i64 {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap().join("live.db");
        let live = Connection::open(&path).unwrap();
        live.execute_batch(
            "create table t (x);
             with n(i) as (select 1 union all select i + 1 from n where i < 500)
             insert into t select randomblob(900) from n",
        )
        .unwrap();
        live.execute_batch(script).unwrap();
        let source = Source::open(&Location::open(&path).unwrap()).unwrap();
        std::fs::write(folder.path().join("copy.db"), source.bytes().unwrap()).unwrap();
        let copy = Connection::open(folder.path().join("copy.db")).unwrap();
        let check: String = copy.query_row("pragma integrity_check", [], |row| row.get(0)).unwrap();
        assert_eq!(check, "ok");
        copy.query_row("select count(*) from t", [], |row| row.get(0)).unwrap()
    }

    #[test]
    fn a_copy_has_what_is_committed_and_nothing_else() {
        let wal = "pragma journal_mode = wal; pragma wal_autocheckpoint = 0;";
        let spill = "pragma cache_size = 1; begin; delete from t where rowid > 100;
                     insert into t select randomblob(9000) from t;";
        assert_eq!(rows_in_copy(&format!("{wal} insert into t select * from t")), 1000);
        assert_eq!(rows_in_copy(&format!("{wal} delete from t where rowid = 1; {spill}")), 499);
        assert_eq!(rows_in_copy(spill), 500);
        assert_eq!(rows_in_copy(&format!("pragma synchronous = off; {spill}")), 500);
    }
}
