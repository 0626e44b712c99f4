//! Noticing when somebody outside the session writes to a file that a step has changed.
//!
//! The kernel does not say who wrote. But the session announces each open and each rename, so a
//! close or an arrival that it has not announced is somebody else's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::sys::inotify::{AddWatchFlags as Flags, InitFlags, Inotify, WatchDescriptor};

use crate::undo::disk::{Location, path_of};
use crate::undo::tree_map::TreeMap;

/// Watches come out of a budget that all the user's programs share.
const MOST_FOLDERS: usize = 2048;

#[derive(Debug, PartialEq, Eq)]
pub enum Notice {
    Written(PathBuf),
    Closed(PathBuf),
    Arrived(PathBuf),
    /// Events have been dropped, so silence proves nothing.
    Overflow,
}

#[derive(Default)]
pub struct Watch {
    inotify: Option<Inotify>,
    by_folder: TreeMap<WatchDescriptor>,
    folders: HashMap<WatchDescriptor, PathBuf>,
}

impl Watch {
    pub fn covers(&self, file: &Path) -> bool {
        self.of(file).is_some()
    }

    /// The watch on a file's folder. Another folder in its place gets another.
    pub fn of(&self, file: &Path) -> Option<WatchDescriptor> {
        self.by_folder.get(file.parent()?).copied()
    }

    pub fn is_full(&self) -> bool {
        self.folders.len() >= MOST_FOLDERS
    }

    /// Watches the folder that holds a file now, if the user's budget allows. No event tells when
    /// somebody has put it in another's place.
    pub fn add(&mut self, file: &Path, location: Option<&Location>) {
        let Some(folder) = file.parent().filter(|_| self.covers(file) || !self.is_full()) else {
            return;
        };
        if self.inotify.is_none() {
            self.inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)
                .inspect_err(|error| log::debug!("other programs' writes go unnoticed: {error}"))
                .ok();
        }
        // Each write is an event too, or the kernel would merge two closes into one.
        let events = Flags::IN_MODIFY
            | Flags::IN_CLOSE_WRITE
            | Flags::IN_MOVED_TO
            | Flags::from_bits_retain(libc::IN_EXCL_UNLINK);
        let Some(inotify) = &self.inotify else { return };
        let open_folder = match location {
            Some(location) => Ok(Arc::clone(&location.folder)),
            None => Location::open(file).map(|location| location.folder),
        };
        let added = open_folder.and_then(|it| Ok(inotify.add_watch(&path_of(&*it), events)?));
        if self.of(file) == added.as_ref().ok().copied() {
            return;
        }
        self.remove(folder);
        if let Ok(watch) = added {
            self.by_folder.insert(folder, watch);
            // Somebody else has renamed the folder.
            if let Some(former_name) = self.folders.insert(watch, folder.to_owned()) {
                self.by_folder.remove(&former_name);
            }
        }
    }

    /// Another folder has this name now, or is about to.
    pub fn remove(&mut self, folder: &Path) {
        if let Some((inotify, watch)) = self.inotify.as_ref().zip(self.by_folder.remove(folder)) {
            self.folders.remove(&watch);
            // It may have gone with its folder.
            let _ = inotify.rm_watch(watch);
        }
    }

    /// Stops watching the folders that are not `needed`.
    pub fn retain(&mut self, needed: impl Fn(&Path) -> bool) {
        let Some(inotify) = &self.inotify else { return };
        for (watch, folder) in self.folders.extract_if(|_, folder| !needed(folder)) {
            self.by_folder.remove(&folder);
            // It has gone with its folder.
            let _ = inotify.rm_watch(watch);
        }
    }

    pub fn rename(&mut self, from: &Path, to: &Path, swaps: bool) {
        self.by_folder.rename(from, to, swaps);
        self.folders.clear();
        self.folders
            .extend(self.by_folder.iter().map(|(folder, watch)| (*watch, folder.to_owned())));
    }

    pub fn read(&mut self) -> Vec<Notice> {
        let mut notices = Vec::new();
        let Some(inotify) = self.inotify.as_ref().filter(|_| !self.folders.is_empty()) else {
            return notices;
        };
        // It fails once the queue is empty.
        while let Ok(events) = inotify.read_events() {
            for event in events {
                if event.mask.contains(Flags::IN_Q_OVERFLOW) {
                    notices.push(Notice::Overflow);
                } else if event.mask.contains(Flags::IN_IGNORED) {
                    if let Some(folder) = self.folders.remove(&event.wd) {
                        self.by_folder.remove(&folder);
                    }
                } else if let Some((folder, name)) = self.folders.get(&event.wd).zip(event.name) {
                    notices.push(notice_of(event.mask, folder.join(name)));
                }
            }
        }
        notices
    }
}

fn notice_of(mask: Flags, path: PathBuf) -> Notice {
    if mask.contains(Flags::IN_MOVED_TO) {
        Notice::Arrived(path)
    } else if mask.contains(Flags::IN_MODIFY) {
        Notice::Written(path)
    } else {
        Notice::Closed(path)
    }
}
