//! The bytes of versions: cut into chunks, named by their sums, compressed, and kept once.
//! A large file that was held by a link stays whole, as that costs no room.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use fastcdc::v2020::StreamCDC;
use rusqlite::params;

use super::index::{Index, bytes};
use crate::base::paths::create_private_dir;
use crate::undo::disk::{Location, Source};
use crate::undo::error::{Error, Result};
use crate::undo::model::{Content, FileState, Sum, now};

const SMALLEST_CHUNK: usize = 16 << 10;
const AVERAGE_CHUNK: usize = 64 << 10;
const LARGEST_CHUNK: usize = 256 << 10;
const COMPRESSION: i32 = 1;
/// A link to a smaller file is let go, so that the file's watchers hear that it is gone.
const LARGEST_TAKEN_IN: u64 = 8 << 20;
/// A whole file beyond this is named by its stamp.
const LARGEST_SUMMED: u64 = 256 << 20;
pub const ONLY_SUMMED: &str = "only its sum was kept";
const DAMAGED: &str = "its copy in the store is damaged";

pub(super) type ContentId = i64;

struct Stored {
    id: ContentId,
    size: u64,
    lost: Option<String>,
    whole_mtime: Option<i64>,
}

/// Takes files into the store for one session.
pub(super) struct Intake<'a> {
    index: &'a Index,
    session: i64,
    compressor: zstd::bulk::Compressor<'static>,
    is_short_of_room: bool,
}

impl<'a> Intake<'a> {
    pub fn new(index: &'a Index, session: i64) -> Result<Self> {
        let is_short_of_room = index.store.free_room() < 4 * LARGEST_TAKEN_IN;
        Ok(Self {
            index,
            session,
            compressor: zstd::bulk::Compressor::new(COMPRESSION)?,
            is_short_of_room,
        })
    }

    /// `is_link` says that it takes no room of its own. The file itself is left where it is.
    pub fn take_file(&mut self, path: &Path, is_link: bool) -> Result<Content> {
        let meta = path.symlink_metadata()?;
        let stays_whole = meta.len() > LARGEST_TAKEN_IN
            && (is_link
                || meta.len() > self.index.store.limits.max_copy
                || meta.blocks() * 512 > self.index.store.free_room() / 3)
            || self.is_short_of_room && meta.len() > 1024;
        match File::open(path) {
            Ok(file) if !stays_whole => self.take_bytes(file, meta.len()).map(Content::Summed),
            // Its mode may forbid reading, which a link does not need.
            _ => self.keep_whole(path, &meta),
        }
    }

    pub fn take_bytes(&mut self, mut source: impl Read, size: u64) -> Result<Sum> {
        let mut chunks = Vec::new();
        let mut room = 0;
        let mut whole = blake3::Hasher::new();
        if size <= SMALLEST_CHUNK as u64 {
            let mut bytes = Vec::with_capacity(size as usize + 1);
            source.read_to_end(&mut bytes)?;
            whole.update(&bytes);
            chunks.push(self.take_chunk(&bytes, whole.finalize().into(), &mut room)?);
        } else {
            for chunk in StreamCDC::new(source, SMALLEST_CHUNK, AVERAGE_CHUNK, LARGEST_CHUNK) {
                let bytes = chunk.map_err(io::Error::from)?.data;
                whole.update(&bytes);
                chunks.push(self.take_chunk(&bytes, Sum::of(&bytes), &mut room)?);
            }
        }
        let sum = Sum::from(whole.finalize());
        // With new chunks it is stored anew, in case the old ones have been damaged or kept whole.
        let stored = self.index.stored(sum)?;
        if room == 0 && stored.is_some_and(|it| it.lost.is_none() && it.whole_mtime.is_none()) {
            return Ok(sum);
        }
        let id = self.index.content_id(sum)?;
        self.index.release_whole(id)?;
        self.index.execute("DELETE FROM pieces WHERE content = ?", [id])?;
        for (position, chunk) in (0_i64..).zip(chunks) {
            self.index.execute("INSERT INTO pieces VALUES (?, ?, ?)", [id, position, chunk])?;
        }
        self.register(id, whole.count(), None, room)?;
        Ok(sum)
    }

    fn take_chunk(&mut self, bytes: &[u8], sum: Sum, room: &mut u64) -> Result<i64> {
        if let Some(id) = self.index.optional("SELECT id FROM chunks WHERE sum = ?", [sum.0])? {
            return Ok(id);
        }
        let packed = self.compressor.compress(bytes)?;
        *room += packed.len() as u64;
        self.index.insert("INSERT INTO chunks (sum, bytes) VALUES (?, ?)", params![sum.0, packed])
    }

    fn keep_whole(&mut self, path: &Path, meta: &fs::Metadata) -> Result<Content> {
        let location = Location::open(&path.canonicalize()?)?;
        let state = location.status()?.ok_or(io::Error::from(io::ErrorKind::NotFound))?;
        let sum = (meta.len() <= LARGEST_SUMMED).then(|| sum_of(path));
        let content = match sum {
            Some(Ok(sum)) => Content::Summed(sum),
            _ => Content::Whole(state.name_by_stamp()),
        };
        let key = content.key().expect("both have a key");
        if self.index.availability(&content)?.is_ok() {
            return Ok(content);
        }
        let id = self.index.content_id(key)?;
        let kept = self.index.whole_path(key);
        create_private_dir(kept.parent().expect("it lies in a folder"))?;
        // A transaction that failed may have left one.
        let _ = fs::remove_file(&kept);
        self.index.doomed.borrow_mut().retain(|doomed| *doomed != kept);
        fs::hard_link(path, &kept).or_else(|_| fs::rename(path, &kept))?;
        self.register(id, meta.len(), Some(state.mtime), meta.blocks() * 512)?;
        Ok(content)
    }

    fn register(
        &self,
        id: ContentId,
        size: u64,
        whole_mtime: Option<i64>,
        room: u64,
    ) -> Result<()> {
        self.index.execute(
            "UPDATE contents SET size = ?2, lost = NULL, whole_mtime = ?3, room = ?4, session = ?5, used = ?6 WHERE id = ?1",
            params![id, size as i64, whole_mtime, room as i64, self.session, now()],
        )?;
        self.index.execute(
            "UPDATE sessions SET bytes = bytes + ? WHERE id = ?",
            [room as i64, self.session],
        )?;
        Ok(())
    }
}

fn sum_of(path: &Path) -> io::Result<Sum> {
    Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().into())
}

impl Index {
    fn whole_path(&self, key: Sum) -> PathBuf {
        self.store.folder().join("whole").join(key.to_string())
    }

    fn stored(&self, key: Sum) -> Result<Option<Stored>> {
        let sql = "SELECT id, size, lost, whole_mtime FROM contents WHERE sum = ?";
        let mut rows = self.rows(sql, [key.0], |row| {
            let size = row.get::<_, i64>(1)? as u64;
            Ok(Stored { id: row.get(0)?, size, lost: row.get(2)?, whole_mtime: row.get(3)? })
        })?;
        Ok(rows.pop())
    }

    /// The row of a content, which is added if the store has never had it.
    pub(super) fn content_id(&self, key: Sum) -> Result<ContentId> {
        match self.optional("SELECT id FROM contents WHERE sum = ?", [key.0])? {
            Some(id) => Ok(id),
            None => self.insert(
                "INSERT INTO contents (sum, lost) VALUES (?, ?)",
                params![key.0, ONLY_SUMMED],
            ),
        }
    }

    /// Its size if the store has the bytes, or else why not.
    pub fn availability(&self, content: &Content) -> Result<std::result::Result<u64, String>> {
        let key = match content {
            Content::Summed(sum) if *sum == Sum::of(b"") => return Ok(Ok(0)),
            Content::Summed(key) | Content::Whole(key) => *key,
            Content::Lost(cause) => return Ok(Err(cause.clone())),
            _ => return Ok(Err("its content was not read".into())),
        };
        Ok(match self.stored(key)? {
            None => Err(ONLY_SUMMED.into()),
            Some(Stored { lost: Some(cause), .. }) => Err(cause),
            Some(Stored { whole_mtime: Some(mtime), size, .. }) => {
                match self.whole_path(key).symlink_metadata() {
                    Ok(meta)
                        if meta.len() == size
                            && meta.mtime() * 1_000_000_000 + meta.mtime_nsec() == mtime =>
                    {
                        Ok(size)
                    }
                    Ok(_) => Err("it has been changed through another name or a descriptor".into()),
                    Err(_) => Err("its copy is missing from the store".into()),
                }
            }
            Some(stored) => Ok(stored.size),
        })
    }

    /// Shows `visit` the bytes in order. Only if it returns `Ok(Ok(()))` were they the right ones.
    pub fn stream(
        &self,
        content: &Content,
        mut visit: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<std::result::Result<(), String>> {
        match self.availability(content)? {
            Ok(0) => return Ok(Ok(())),
            Ok(_) => {}
            Err(cause) => return Ok(Err(cause)),
        }
        let key = content.key().expect("what is available has a key");
        let Some(stored) = self.stored(key)? else { return Ok(Err(ONLY_SUMMED.into())) };
        let mut whole = blake3::Hasher::new();
        if stored.whole_mtime.is_some() {
            let source = Source::open(&Location::open(&self.whole_path(key).canonicalize()?)?)?;
            source.pieces(|piece, _| {
                whole.update(piece);
                visit(piece)
            })?;
        } else {
            let sql = "SELECT bytes FROM pieces JOIN chunks ON chunks.id = chunk WHERE content = ? ORDER BY position";
            let mut decompressor = zstd::bulk::Decompressor::new()?;
            let mut bytes = Vec::with_capacity(LARGEST_CHUNK.min(stored.size as usize));
            let streamed = self.rows(sql, [stored.id], |row| {
                let packed =
                    row.get_ref(0)?.as_blob().map_err(|error| Error::Damaged(error.to_string()))?;
                let unpacked = decompressor.decompress_to_buffer(packed, &mut bytes);
                unpacked.map_err(|error| Error::Damaged(error.to_string()))?;
                whole.update(&bytes);
                Ok(visit(&bytes)?)
            });
            match streamed {
                Err(Error::Damaged(_)) => return Ok(Err(DAMAGED.into())),
                streamed => streamed?,
            };
        }
        let is_right = matches!(content, Content::Whole(_)) || Sum::from(whole.finalize()) == key;
        Ok(if is_right { Ok(()) } else { Err(DAMAGED.into()) })
    }

    /// Reads it all, to know that it is whole. What is named by its stamp has been checked by that.
    pub fn verify(&self, content: &Content) -> Result<std::result::Result<(), String>> {
        match content {
            Content::Whole(_) => Ok(self.availability(content)?.map(drop)),
            _ => self.stream(content, |_| Ok(())),
        }
    }

    pub fn read(&self, content: &Content) -> Result<std::result::Result<Vec<u8>, String>> {
        let mut all = Vec::new();
        let streamed = self.stream(content, |piece| {
            all.extend(piece);
            Ok(())
        })?;
        Ok(streamed.map(|()| all))
    }

    /// Writes it to an empty file. Long runs of zeros become holes.
    pub fn write_to(
        &self,
        content: &Content,
        file: &File,
    ) -> Result<std::result::Result<(), String>> {
        let mut offset = 0;
        let streamed = self.stream(content, |piece| {
            if piece.len() < SMALLEST_CHUNK || piece.iter().any(|&byte| byte != 0) {
                file.write_all_at(piece, offset)?;
            }
            offset += piece.len() as u64;
            Ok(())
        })?;
        file.set_len(offset)?;
        Ok(streamed)
    }

    /// The file itself, for content that is too large to copy back, or that we may not read.
    pub fn whole_file(&self, content: &Content) -> Option<PathBuf> {
        match content {
            Content::Whole(key) => Some(self.whole_path(*key)),
            _ => None,
        }
    }

    /// A file that has gone back itself can be written again, and so is no longer a copy.
    pub fn note_put_back(&self, key: Sum) -> Result<()> {
        self.transaction(|| self.lose(self.content_id(key)?, "it has been put back").map(drop))
    }

    /// The sum of a large file that has been read before, and has not changed since.
    pub fn known_content(&self, state: &FileState) -> Result<Option<Sum>> {
        let sql = "SELECT sum FROM known_files JOIN contents ON id = content WHERE fingerprint = ? AND lost IS NULL";
        Ok(self.optional(sql, [state.fingerprint().0])?.map(Sum))
    }

    pub(super) fn remember_file(&self, path: &Path, state: &FileState, key: Sum) -> Result<()> {
        let fingerprint = state.fingerprint().0;
        self.execute("DELETE FROM known_files WHERE fingerprint = ?", [fingerprint])?;
        let values = params![bytes(path), fingerprint, self.content_id(key)?];
        self.execute("INSERT OR REPLACE INTO known_files VALUES (?, ?, ?)", values).map(drop)
    }

    /// Drops the bytes, and keeps the cause. Says whether there were any.
    pub(super) fn lose(&self, id: ContentId, cause: &str) -> Result<bool> {
        if !self.value::<bool>("SELECT lost IS NULL FROM contents WHERE id = ?", [id])? {
            return Ok(false);
        }
        self.release_whole(id)?;
        let chunks: Vec<i64> =
            self.column("DELETE FROM pieces WHERE content = ? RETURNING chunk", [id])?;
        for chunk in chunks {
            let sql = "DELETE FROM chunks WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM pieces WHERE chunk = ?1)";
            self.execute(sql, [chunk])?;
        }
        self.execute(
            "UPDATE sessions SET bytes = max(0, bytes - contents.room) FROM contents
             WHERE contents.id = ? AND sessions.id = contents.session",
            [id],
        )?;
        self.execute("DELETE FROM known_files WHERE content = ?", [id])?;
        self.execute(
            "UPDATE contents SET lost = ?2, whole_mtime = NULL, room = 0 WHERE id = ?1",
            params![id, cause],
        )?;
        Ok(true)
    }

    fn release_whole(&self, id: ContentId) -> Result<()> {
        let key = self
            .optional("SELECT sum FROM contents WHERE id = ? AND whole_mtime IS NOT NULL", [id])?;
        self.doomed.borrow_mut().extend(key.map(|key| self.whole_path(Sum(key))));
        Ok(())
    }

    /// Removes those of these contents that nothing needs. Returns how many had bytes.
    pub(super) fn drop_unused(
        &self,
        candidates: impl IntoIterator<Item = ContentId>,
    ) -> Result<usize> {
        let mut dropped = 0;
        for id in candidates {
            let is_unused = self.value(
                "SELECT EXISTS (SELECT 1 FROM contents WHERE id = ?1)
                 AND NOT EXISTS (SELECT 1 FROM uses WHERE content = ?1)
                 AND NOT EXISTS (SELECT 1 FROM claims WHERE content = ?1)",
                [id],
            )?;
            if is_unused {
                dropped += usize::from(self.lose(id, "")?);
                self.execute("DELETE FROM contents WHERE id = ?", [id])?;
            }
        }
        Ok(dropped)
    }

    /// Removes the whole files that a killed process has left without a row.
    pub(super) fn sweep_whole_files(&self) -> Result<()> {
        let sql = "SELECT sum FROM contents WHERE whole_mtime IS NOT NULL";
        let keys: Vec<[u8; 32]> = self.column(sql, [])?;
        let wanted: std::collections::HashSet<PathBuf> =
            keys.into_iter().map(|key| self.whole_path(Sum(key))).collect();
        let files = fs::read_dir(self.store.folder().join("whole")).into_iter().flatten().flatten();
        self.doomed
            .borrow_mut()
            .extend(files.map(|file| file.path()).filter(|it| !wanted.contains(it)));
        Ok(())
    }
}
