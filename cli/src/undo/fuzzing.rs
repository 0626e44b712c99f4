//! The readers of what is stored, for `tests/fuzz/`. Each gets lines with the right checksums, as
//! nothing else would get past those.

use std::io::Cursor;

use xxhash_rust::xxh3::xxh3_64;

use super::disk::{Location, Source};
use super::fold::{Fold, Output};
use super::journal::{self, JournalItem, Position};
use super::model::Time;
use super::store::convert::format::{OldSession, read_header};

fn with_checksums(text: &[u8]) -> Vec<u8> {
    let mut lines = Vec::new();
    for json in text.split(|&byte| byte == b'\n') {
        lines.extend(format!("{:08x} ", xxh3_64(json) as u32).bytes());
        lines.extend(json);
        lines.push(b'\n');
    }
    lines
}

/// Reads, folds and nets a journal. Returns how many files it lists.
pub fn read_journal(text: &[u8]) -> usize {
    let lines = Cursor::new(with_checksums(text));
    let entries = journal::read(lines, &mut Position::default(), usize::MAX, Time::MAX);
    let mut fold = Fold::default();
    let mut outputs = Vec::new();
    for entry in entries.expect("memory can be read") {
        if let JournalItem::Event(time, event) = entry {
            fold.feed(time, event, &mut outputs);
        }
    }
    let changes = outputs.iter().filter_map(|output| match output {
        Output::Change { change, .. } => Some(change),
        _ => None,
    });
    super::net::net(changes).len()
}

/// Reads a session of format 1. Returns how many records it has.
pub fn read_old_session(text: &[u8]) -> std::io::Result<usize> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("session.json"), text)?;
    std::fs::write(folder.path().join("journal.0"), with_checksums(text))?;
    read_header(folder.path());
    Ok(OldSession::read(folder.path())?.records.len())
}

/// Reads the start of a database that has these bytes as its log, and as git's index too.
pub fn read_database(log: &[u8]) -> std::io::Result<Vec<u8>> {
    super::git::index::staged_objects(log);
    let folder = tempfile::tempdir()?;
    let path = folder.path().canonicalize()?.join("db");
    let mut database = b"SQLite format 3\0".to_vec();
    database.resize(1024, 0);
    std::fs::write(&path, database)?;
    std::fs::write(folder.path().join("db-wal"), log)?;
    Source::open(&Location::open(&path)?)?.start(1 << 17).bytes()
}
