//! Noticing when somebody outside the session changes a file that has an open entry.
//!
//! The kernel does not say who wrote. But the session announces each open and rename, so a close or
//! an arrival that it has not announced is somebody else's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use nix::sys::inotify::{AddWatchFlags as Flags, InitFlags, Inotify, WatchDescriptor};

use super::Recorder;
use crate::undo::spot::{Spot, path_of};
use crate::undo::tree_map::TreeMap;

/// Watches come out of a budget that all the user's programs share.
const MOST_FOLDERS: usize = 2048;

pub struct Watch {
    inotify: Option<Inotify>,
    by_folder: TreeMap<WatchDescriptor>,
    folders: HashMap<WatchDescriptor, PathBuf>,
}

/// Events that have been read, and not yet applied.
#[derive(Default)]
pub struct News(Vec<(PathBuf, Flags)>);

impl Watch {
    pub fn new() -> Self {
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok();
        Self { inotify, by_folder: TreeMap::default(), folders: HashMap::new() }
    }

    pub fn is_full(&self) -> bool {
        self.folders.len() >= MOST_FOLDERS
    }

    /// Watches the folder of a file, and says whether that works.
    pub fn add(&mut self, file: &Path) -> bool {
        let (Some(folder), Some(inotify)) = (file.parent(), &self.inotify) else { return false };
        if self.by_folder.get(folder).is_some() {
            return true;
        }
        // Each write is an event too, or the kernel would merge two closes into one.
        let events = Flags::IN_MODIFY
            | Flags::IN_CLOSE_WRITE
            | Flags::IN_MOVED_TO
            | Flags::from_bits_retain(libc::IN_EXCL_UNLINK);
        let added = Spot::open(file)
            .ok()
            .and_then(|spot| inotify.add_watch(&path_of(&*spot.folder), events).ok());
        added.is_some_and(|watch| {
            self.by_folder.insert(folder, watch);
            self.folders.insert(watch, folder.to_owned());
            true
        })
    }

    pub fn remove_from(&mut self, top: &Path) {
        for watch in self.by_folder.take_moved(top, top).into_iter().map(|(_, watch)| watch) {
            self.folders.remove(&watch);
            let _ = self.inotify.as_ref().map(|inotify| inotify.rm_watch(watch));
        }
    }

    fn read(&mut self) -> News {
        let mut news = News::default();
        while let Some(events) = self
            .inotify
            .as_ref()
            .filter(|_| !self.folders.is_empty())
            .and_then(|inotify| inotify.read_events().ok())
        {
            for event in events {
                match (self.folders.get(&event.wd), event.name) {
                    (Some(folder), Some(name)) => news.0.push((folder.join(name), event.mask)),
                    (Some(folder), None) if event.mask.contains(Flags::IN_IGNORED) => {
                        if self.by_folder.get(folder) == Some(&event.wd) {
                            self.by_folder.remove(folder);
                        }
                        self.folders.remove(&event.wd);
                    }
                    _ => {}
                }
            }
        }
        news
    }
}

impl Recorder {
    /// Read the news before the reports of new files, and apply them after: a file's report is
    /// posted before its first event.
    pub fn read_news(&mut self) -> News {
        self.watch.read()
    }

    pub fn hear_news(&mut self) {
        let news = self.read_news();
        self.apply_news(news);
    }

    pub fn apply_news(&mut self, news: News) {
        for (path, event) in news.0 {
            let Some(state) = self.entries.get_mut(&path).map(|entry| &mut entry.state) else {
                continue;
            };
            if !state.is_watched || state.is_gone {
                continue;
            }
            if event.contains(Flags::IN_MOVED_TO) {
                state.is_foreign |= state.arrivals == 0;
                state.arrivals = state.arrivals.saturating_sub(1);
            } else if event.contains(Flags::IN_MODIFY) {
                // Setting a time counts as modifying, so this alone proves nothing.
                state.is_suspect = state.writers == 0;
            } else {
                state.is_foreign |= state.writers == 0 && state.is_suspect;
                state.writers = state.writers.saturating_sub(1);
            }
        }
    }
}
