//! Putting values back where an agent has written their masks.

use std::collections::HashMap;
use std::fs::{File, FileTimes};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use hermes_shim_rules::masking::{Source, masks_in};

use super::entries::{self, Entry};
use crate::protocol::mask::Masker;

/// Under which names each secret has stood, and how it was written there.
#[derive(Default)]
pub struct Places(HashMap<(String, String), Place>);

struct Place {
    written: Vec<u8>,
    /// With its quotes, if it was the whole of a value.
    whole: Option<Vec<u8>>,
}

pub struct Restored {
    pub text: Vec<u8>,
    /// The session's masks that stand where their values never did.
    pub strays: Vec<String>,
}

impl Places {
    /// For a secret from the environment, which may be written to a file under the same name.
    pub fn note_variable(&mut self, name: &str, mask: &str, written: &str) {
        let is_plain =
            written.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-./+=:@%,".contains(&it));
        let whole = (!is_plain && !written.contains('\'')).then(|| format!("'{written}'").into());
        let place = Place { written: written.into(), whole };
        self.0.entry((name.to_owned(), mask.to_owned())).or_insert(place);
    }

    pub fn note_file(&mut self, path: &Path, text: &[u8], masker: &Masker) {
        let entries = entries::of(text, Source::of(path));
        for (range, mask) in masker.secrets_in(text) {
            let entry = entry_around(&entries, &range);
            let whole = entry.filter(|entry| entry.value == range);
            let place = Place {
                whole: whole.map(|entry| text[entry.with_quotes()].to_vec()),
                written: text[range].to_vec(),
            };
            self.0.insert((name_of(entry, path), mask.to_owned()), place);
        }
    }

    pub fn restore(&self, path: &Path, text: &[u8], masker: &Masker) -> Restored {
        let source = Source::of(path);
        let entries = entries::of(text, source);
        let mut restored = Restored { text: Vec::new(), strays: Vec::new() };
        let mut copied = 0;
        for (range, mask) in masks_in(text).filter(|(_, mask)| masker.has_mask(mask)) {
            let entry = entry_around(&entries, &range);
            let Some(place) = self.0.get(&(name_of(entry, path), mask.to_owned())) else {
                restored.strays.push(mask.to_owned());
                continue;
            };
            // A mask needs no quotes, so the agent may have dropped or changed those of its value.
            let alone = entry.filter(|entry| entry.value == range && source == Source::Env);
            let needs_quotes = !place.written.iter().all(u8::is_ascii_alphanumeric);
            let (range, value) = match alone.zip(place.whole.as_ref()) {
                Some((entry, whole)) if needs_quotes => (entry.with_quotes(), whole),
                _ => (range, &place.written),
            };
            restored.text.extend_from_slice(&text[copied..range.start]);
            restored.text.extend_from_slice(value);
            copied = range.end;
        }
        restored.text.extend_from_slice(&text[copied..]);
        restored
    }
}

/// The new text of a file, with the secrets of its `present` text in the place of their masks. The
/// error says which value would be lost.
pub fn keep_own_secrets(
    path: &Path,
    present: &[u8],
    text: &[u8],
    masker: &Masker,
) -> Result<Vec<u8>, String> {
    let mut spellings: HashMap<&str, Vec<&[u8]>> = HashMap::new();
    for (range, mask) in masker.secrets_in(present) {
        spellings.entry(mask).or_default().push(&present[range]);
    }
    // Only there do names say what a value is for. Source code is matched by its masks alone.
    if Source::of(path) == Source::Env {
        let mut places = Places::default();
        places.note_file(path, present, masker);
        let restored = places.restore(path, text, masker);
        return match restored.strays.iter().find(|mask| spellings.contains_key(mask.as_str())) {
            Some(mask) => Err(format!(
                "{mask} stands under another name than its value has, and the value would be \
                 lost. Keep the name, and then rename it with sed."
            )),
            None => Ok(restored.text),
        };
    }
    let mut restored = Vec::new();
    let mut copied = 0;
    for (range, mask) in masks_in(text) {
        let Some(written) = spellings.get(mask) else { continue };
        if written.iter().any(|other| *other != written[0]) {
            return Err(format!(
                "the file has {mask} in several encodings, and one would be lost. Change it with \
                 a command such as sed."
            ));
        }
        restored.extend_from_slice(&text[copied..range.start]);
        restored.extend_from_slice(written[0]);
        copied = range.end;
    }
    restored.extend_from_slice(&text[copied..]);
    Ok(restored)
}

fn entry_around<'a>(entries: &'a [Entry], range: &Range<usize>) -> Option<&'a Entry> {
    entries.iter().find(|entry| entry.value.contains(&range.start))
}

/// A secret that has no name, such as a private key, belongs to its file.
fn name_of(entry: Option<&Entry>, path: &Path) -> String {
    entry.map_or_else(|| path.to_string_lossy().into_owned(), |entry| entry.name.clone())
}

/// In place, so that no value lies in a temp file, and links and modes stay. So does the time:
/// Claude Code shows the model what has changed in a file that is newer than its own write.
pub fn overwrite(path: &Path, text: &[u8]) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    let modified = file.metadata()?.modified()?;
    file.write_all_at(text, 0)?;
    file.set_len(text.len() as u64)?;
    // Only its owner may set a file's time, and the values are back either way.
    let _ = file.set_times(FileTimes::new().set_modified(modified));
    Ok(())
}
