//! Holding on to a file's bytes as quickly as can be, until the store takes them in.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use nix::fcntl::{AtFlags, OFlag};
use nix::unistd::linkat;

use crate::base::paths::create_private_dir;
use crate::base::sync::lock;
use crate::base::sys::lease;
use crate::base::text::size;
use crate::undo::disk::{Location, Source, is_settled};
use crate::undo::model::{Content, FileState, Held, Sum, now};
use crate::undo::store::{Index, Store};
use crate::undo::{NeedsTime, Pace};

/// ext4 searches a whole block of names for each new link.
const PER_FOLDER: u64 = 64;
/// A larger file takes long enough to hold up others, and is worth remembering.
pub const SMALL: u64 = 256 << 10;
/// Holes take no room, but they take as long to sum as any other bytes.
const MOST_HOLES: u64 = 4 << 30;
const MOST_TRIES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// It is about to lose its name, so a hard link will do.
    Link,
    Copy,
    /// A copy, for which the file is read whatever its times say: it may have been mapped.
    FreshCopy,
    /// Only enough to know it again.
    Sum,
    /// It is about to grow.
    Start,
}

pub struct Holding {
    store: Store,
    folder: PathBuf,
    max_copy: u64,
    next: Mutex<Next>,
    /// By their fingerprints, the large files that the index may not know yet.
    recent: Mutex<HashMap<Sum, u64>>,
    index: Mutex<Option<Index>>,
}

struct Next {
    number: u64,
    folder: Option<Arc<OwnedFd>>,
}

/// Where a journal's held file is.
pub fn held_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{}/{number}", number / PER_FOLDER))
}

impl Holding {
    pub fn new(store: &Store, journal: &str, max_copy: u64) -> Self {
        // Later than all that a killed supervisor gave out.
        let number = (now() as u64).next_multiple_of(PER_FOLDER);
        Self {
            store: store.clone(),
            folder: store.held_folder(journal),
            max_copy,
            next: Mutex::new(Next { number, folder: None }),
            recent: Mutex::default(),
            index: Mutex::default(),
        }
    }

    pub fn max_copy(&self) -> u64 {
        self.max_copy
    }

    /// The state with its content. What cannot be held is [`Content::Lost`].
    pub fn hold(
        &self,
        location: &Location,
        state: FileState,
        need: Need,
        pace: Pace,
    ) -> Result<FileState, NeedsTime> {
        if !state.is_file() {
            return Ok(state);
        }
        let log_size = state.database.map_or(0, |stamp| stamp.log_size);
        if pace != Pace::Patient && state.size + log_size > SMALL && need != Need::Start {
            return Err(NeedsTime);
        }
        let can_link = need == Need::Link && log_size == 0 && state.size > 0;
        if can_link
            && state.links == 1
            && !may_be_written(location)
            && let Ok(content) = self.link(location)
        {
            return Ok(FileState { content, ..state });
        }
        let error = match self.read(location, need) {
            Ok(state) => return Ok(state),
            Err(error) => error,
        };
        // A link to a file that others can still write is better than nothing. It is checked when used.
        let content = match can_link.then(|| self.link(location)) {
            Some(Ok(link)) => link,
            _ if need == Need::Sum => Content::Unread,
            _ => Content::Lost(cause_of(&error)),
        };
        Ok(FileState { content, ..state })
    }

    /// The first bytes of a file that has only grown since its state was `before`.
    pub fn hold_start(&self, path: &Path, before: &FileState) -> Content {
        let read = || {
            let source = Source::open(&Location::open(path)?)?.start(before.size);
            if before.content != Content::Start(source.tail_sum()?) {
                return Err(io::Error::other("it was rewritten before its start could be read"));
            }
            // A sum is enough to cut the file back to it.
            self.copy(&source).map(held_copy).or_else(|_| source.sum().map(Content::Summed))
        };
        read().unwrap_or_else(|error| Content::Lost(cause_of(&error)))
    }

    pub fn hold_bytes(&self, bytes: &[u8]) -> Content {
        self.hold_output(|mut file| file.write_all(bytes).map(|()| true))
    }

    /// Holds what `write` puts in an empty file, unless it says that there is nothing to hold.
    pub fn hold_output(&self, write: impl Fn(&File) -> io::Result<bool>) -> Content {
        let written = self.create(|number, file| {
            let is_needed = write(file)?;
            Ok((number, is_needed))
        });
        match written {
            Ok((number, true)) => held_copy(number),
            Ok((number, false)) => {
                self.release(&held_copy(number));
                Content::Unread
            }
            Err(error) => Content::Lost(cause_of(&error)),
        }
    }

    pub fn release(&self, content: &Content) {
        if let Content::Held(held) = content {
            // The store may have taken it in already.
            let _ = fs::remove_file(held_path(&self.folder, held.number));
        }
    }

    fn read(&self, location: &Location, need: Need) -> io::Result<FileState> {
        for _ in 0..MOST_TRIES {
            let source = Source::open(location)?;
            let content = match self.content_of(&source, need) {
                // It has shrunk.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => None,
                content => content?,
            };
            if let Some(content) = content {
                return Ok(FileState { content, attributes: source.attributes(), ..source.state });
            }
        }
        Err(io::Error::other("it kept changing while it was read"))
    }

    /// `None` if the file changed meanwhile.
    fn content_of(&self, source: &Source, need: Need) -> io::Result<Option<Content>> {
        let is_database = source.state.database.is_some();
        let is_large = source.length() > SMALL;
        if source.length() > MOST_HOLES
            && need != Need::Start
            && source.length().saturating_sub(source.room()?) > MOST_HOLES
        {
            let limit = size(MOST_HOLES);
            return Err(io::Error::other(format!(
                "it is a sparse file with over {limit} of holes"
            )));
        }
        if source.length() == 0 || need == Need::Sum {
            let sum = source.sum()?;
            return Ok(source.is_untouched()?.then_some(Content::Summed(sum)));
        }
        if need == Need::Start {
            return Ok(Some(Content::Start(source.tail_sum()?)));
        }
        let has_writer = match is_large && !is_database {
            true => lease::has_writer(source.file()),
            false => None,
        };
        let shows_every_write = is_database || has_writer == Some(false);
        if is_large
            && shows_every_write
            && (is_database || need != Need::FreshCopy)
            && let Some(known) = self.known(&source.state)
        {
            return Ok(Some(known));
        }
        if is_large && need == Need::FreshCopy {
            source.wait_until_settled();
        }
        let was_settled = is_settled(&source.state);
        let number = self.copy(source)?;
        let is_untouched = source.is_untouched()?;
        let is_whole = match (is_database, is_large, has_writer) {
            (true, ..) => is_untouched,
            (_, true, None | Some(false)) if is_untouched => true,
            // A write through a mapping moves no time, and a log that only grows keeps its start.
            _ => source.equals(&File::open(held_path(&self.folder, number))?).unwrap_or(false),
        };
        if !is_whole {
            self.release(&held_copy(number));
            return Ok(None);
        }
        let is_settled = is_large && shows_every_write && was_settled && is_untouched;
        if is_settled {
            let mut recent = lock(&self.recent);
            recent.retain(|_, number| held_path(&self.folder, *number).exists());
            recent.insert(source.state.fingerprint(), number);
        }
        Ok(Some(Content::Held(Held { number, is_link: false, is_settled })))
    }

    /// The content that was read when the file last had this very state.
    fn known(&self, state: &FileState) -> Option<Content> {
        let recent = lock(&self.recent).get(&state.fingerprint()).copied();
        // Each failure here only means that the file is read again.
        let earlier =
            recent.and_then(|number| Location::open(&held_path(&self.folder, number)).ok());
        if let Some(Ok(Content::Held(held))) = earlier.map(|earlier| self.link(&earlier)) {
            return Some(Content::Held(Held { is_link: false, is_settled: true, ..held }));
        }
        let mut index = lock(&self.index);
        if index.is_none() {
            *index = self.store.index().ok();
        }
        index.as_ref()?.known_content(state).ok()?.map(Content::Summed)
    }

    fn copy(&self, source: &Source) -> io::Result<u64> {
        self.create(|number, copy| {
            if source.length() > SMALL && source.reflink_to(copy) {
                return Ok(number);
            }
            let room = source.room()?;
            if room > self.max_copy {
                let limit = size(self.max_copy);
                return Err(io::Error::other(format!("it is larger than undo.max_copy ({limit})")));
            }
            if room > SMALL && !self.store.make_room(room) {
                return Err(io::Error::other("the store's disk is nearly full"));
            }
            source.copy_to(copy).map(|()| number)
        })
    }

    fn create<T>(&self, fill: impl Fn(u64, &File) -> io::Result<T>) -> io::Result<T> {
        self.store.with_reserve(|| {
            let (number, location) = self.next_location()?;
            let file = location.open_with(OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL)?;
            fill(number, &file).inspect_err(|_| self.release(&held_copy(number)))
        })
    }

    fn link(&self, file: &Location) -> io::Result<Content> {
        self.store.with_reserve(|| {
            let (number, held) = self.next_location()?;
            linkat(&file.folder, &*file.name, &held.folder, &*held.name, AtFlags::empty())?;
            Ok(Content::Held(Held { number, is_link: true, is_settled: false }))
        })
    }

    fn next_location(&self) -> io::Result<(u64, Location)> {
        let mut next = lock(&self.next);
        let number = next.number;
        let folder = match next.folder.clone().filter(|_| !number.is_multiple_of(PER_FOLDER)) {
            Some(folder) => folder,
            None => {
                let path = self.folder.join((number / PER_FOLDER).to_string());
                create_private_dir(&path)?;
                Arc::new(File::open(path)?.into())
            }
        };
        next.folder = Some(Arc::clone(&folder));
        next.number += 1;
        Ok((number, Location { folder, name: number.to_string().into() }))
    }

    /// Removes the folders that the store has emptied, and that will get no more.
    pub fn tidy(&self) {
        let in_use = (lock(&self.next).number / PER_FOLDER).saturating_sub(2);
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let number = entry.file_name().to_str().and_then(|name| name.parse::<u64>().ok());
            let is_old = entry.metadata().is_ok_and(|meta| now() / 1_000_000 - meta.mtime() > 60);
            if is_old && number.is_some_and(|number| number < in_use) {
                // One that still holds something stays.
                let _ = fs::remove_dir(entry.path());
            }
        }
    }
}

fn held_copy(number: u64) -> Content {
    Content::Held(Held { number, is_link: false, is_settled: false })
}

/// A hard link stays live through a descriptor or a mapping.
fn may_be_written(location: &Location) -> bool {
    location.read().map_or(true, |file| lease::has_writer(&file) != Some(false))
}

fn cause_of(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::PermissionDenied => "you may not read it".into(),
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "the store's disk is full".into()
        }
        _ => error.to_string(),
    }
}
