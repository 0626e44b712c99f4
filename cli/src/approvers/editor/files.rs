//! What the supervisor has to do about the files that the editor reads and writes.
//!
//! An error is a message for the model.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use hermes_shim_preload::change::Action;
use hermes_shim_rules::masking::{Place, Source, masks_in};

use crate::base::sync::lock;
use crate::protocol::mask;
use crate::protocol::question::{self, EditorsWrite, Ruling};

pub struct Files {
    socket: PathBuf,
    /// How many writes are being judged, or are with the editor.
    writes: Mutex<usize>,
    next_write: AtomicU32,
    /// The masks that the agent has been shown in the place of each file's secrets.
    shown: Mutex<HashMap<PathBuf, HashSet<String>>>,
}

impl Files {
    pub fn new(socket: PathBuf) -> Self {
        Self {
            socket,
            writes: Mutex::new(0),
            next_write: AtomicU32::new(0),
            shown: Mutex::default(),
        }
    }

    /// Has the write judged and the file saved, which may wait for a person. Returns the text to
    /// write, and [`Self::end_write`] must then follow.
    pub fn begin_write(
        &self,
        path: &Path,
        content: &str,
    ) -> Result<(EditorsWrite, String), String> {
        if !path.is_absolute() {
            return Err("hermes-shim: refused, as the path to write is not absolute.".into());
        }
        let restored = self.restore_masks(path, content)?;
        *lock(&self.writes) += 1;
        let socket = self.socket.as_os_str().as_bytes();
        let write = EditorsWrite::numbered(self.next_write.fetch_add(1, Ordering::Relaxed));
        let refusal = match twice(|| write.announce(socket, path, &restored)) {
            Ok(Ruling::Refuse(message)) => message,
            Ok(_) => return Ok((write, restored)),
            Err(error) => {
                format!("hermes-shim: refused, as the file cannot be saved first: {error}")
            }
        };
        self.end_write(write, false);
        Err(refusal)
    }

    /// Ends the agent's step with its last write.
    pub fn end_write(&self, write: EditorsWrite, has_written: bool) {
        let socket = self.socket.as_os_str().as_bytes();
        // A supervisor that misses the answer goes by the file's text alone.
        let _ = twice(|| write.conclude(socket, has_written));
        let mut writes = lock(&self.writes);
        *writes -= 1;
        if *writes == 0 {
            // A supervisor that misses this ends the step after a pause.
            let _ = question::request(socket, Action::Settle);
        }
    }

    pub fn mask(&self, text: &str, of_file: Option<&Path>) -> Result<String, String> {
        if text.is_empty() {
            return Ok(String::new());
        }
        let names = of_file.map(names_of).unwrap_or_default();
        let masked = twice(|| {
            self.expect(&names).and_then(|()| mask::ask(&self.socket, text.as_bytes(), None))
        })
        .map_err(|error| format!("hermes-shim: withheld, as it cannot be masked: {error}"))?;
        for path in names {
            for (_, mask) in masks_in(&masked).filter(|(_, mask)| !text.contains(mask)) {
                lock(&self.shown).entry(path.clone()).or_default().insert(mask.to_owned());
            }
        }
        Ok(String::from_utf8_lossy(&masked).into_owned())
    }

    /// The supervisor may not know the file, if it lies outside the workspace.
    fn expect(&self, names: &[PathBuf]) -> io::Result<()> {
        match source_among(names).and_then(Path::to_str) {
            Some(name) => mask::expect(&self.socket, Path::new(""), &[Place::File(name.into())]),
            None => Ok(()),
        }
    }

    /// The agent has seen masks in the file, and writes them back. The editor must get the values:
    /// it would keep the masks in its buffer, and save them again.
    fn restore_masks(&self, path: &Path, content: &str) -> Result<String, String> {
        if masks_in(content.as_bytes()).next().is_none() {
            return Ok(content.to_owned());
        }
        let names = names_of(path);
        // Its name tells how the file is to be read.
        let name = source_among(&names).unwrap_or(path);
        let restored = twice(|| mask::ask_to_restore(&self.socket, name, content))
            .unwrap_or_else(|error| Err(format!("its masks cannot be resolved: {error}")));
        restored
            .and_then(|text| self.without_lost_secret(&names, text))
            .map_err(|why| format!("hermes-shim: refused to write {}, as {why}", path.display()))
    }

    /// A secret that was only in the editor's buffer, or has left the file since, cannot be put back.
    fn without_lost_secret(&self, names: &[PathBuf], text: String) -> Result<String, String> {
        let shown = lock(&self.shown);
        let mut masks = names.iter().filter_map(|name| shown.get(name)).flatten();
        match masks.find(|mask| text.contains(*mask)) {
            Some(mask) => Err(format!(
                "{mask} stands for a value that the saved file does not have. Ask the user to \
                 save the file, or to put the value in."
            )),
            None => Ok(text),
        }
    }
}

/// The path with its links followed, if there is such a file, and as the agent has spelled it.
fn names_of(path: &Path) -> Vec<PathBuf> {
    path.canonicalize().into_iter().chain([path.to_owned()]).collect()
}

/// The name which says that the file may hold secrets: a link's, or its target's.
fn source_among(names: &[PathBuf]) -> Option<&Path> {
    names.iter().map(PathBuf::as_path).find(|name| Source::in_project(name).is_some())
}

/// A supervisor that has died is replaced at once, so a second try is worth making.
fn twice<T>(ask: impl Fn() -> io::Result<T>) -> io::Result<T> {
    ask().or_else(|_| ask())
}
