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
use hermes_shim_rules::masking::masks_in;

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
        let masked = twice(|| mask::ask(&self.socket, text.as_bytes()))
            .map_err(|error| format!("hermes-shim: withheld, as it cannot be masked: {error}"))?;
        if let Some(path) = of_file {
            for (_, mask) in masks_in(&masked).filter(|(_, mask)| !text.contains(mask)) {
                lock(&self.shown).entry(path.to_owned()).or_default().insert(mask.to_owned());
            }
        }
        Ok(String::from_utf8_lossy(&masked).into_owned())
    }

    /// The agent has seen masks in the file, and writes them back. The editor must get the values:
    /// it would keep the masks in its buffer, and save them again.
    fn restore_masks(&self, path: &Path, content: &str) -> Result<String, String> {
        if masks_in(content.as_bytes()).next().is_none() {
            return Ok(content.to_owned());
        }
        let restored = twice(|| mask::ask_to_restore(&self.socket, path, content))
            .unwrap_or_else(|error| Err(format!("its masks cannot be resolved: {error}")));
        restored
            .and_then(|text| self.without_lost_secret(path, text))
            .map_err(|why| format!("hermes-shim: refused to write {}, as {why}", path.display()))
    }

    /// A secret that was only in the editor's buffer, or has left the file since, cannot be put back.
    fn without_lost_secret(&self, path: &Path, text: String) -> Result<String, String> {
        let shown = lock(&self.shown);
        match shown.get(path).into_iter().flatten().find(|mask| text.contains(*mask)) {
            Some(mask) => Err(format!(
                "{mask} stands for a value that the saved file does not have. Ask the user to \
                 save the file, or to put the value in."
            )),
            None => Ok(text),
        }
    }
}

/// A supervisor that has died is replaced at once, so a second try is worth making.
fn twice<T>(ask: impl Fn() -> io::Result<T>) -> io::Result<T> {
    ask().or_else(|_| ask())
}
