//! Putting values back where an agent has written their masks.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, FileTimes, Permissions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hermes_shim_rules::masking::{Source, masks_in};

use super::entries::{self, NamedValue};
use super::quoting;
use crate::base::sys::lease::{has_writer, keep_others_out};
use crate::protocol::mask::{Masker, Secret};

/// How many times, a millisecond apart, a file that is open elsewhere is tried.
const ATTEMPTS: usize = 10;

/// What goes in the place of each part of a text, by the part's start and end.
type Edits = BTreeMap<(usize, usize), Vec<u8>>;

/// Under which names each secret has stood, and how it was written there.
#[derive(Default)]
pub struct Places {
    /// What each file last held under each name, in its order.
    own: HashMap<(PathBuf, String), Vec<Place>>,
    /// By name and mask, for a value that goes to another file.
    anywhere: HashMap<(String, String), Place>,
}

#[derive(Clone)]
struct Place {
    mask: String,
    written: Vec<u8>,
    /// Around the value that it is, or is a part of.
    quote: &'static str,
    is_comment: bool,
}

/// Which masks get their values. Another session in the same folder may have written a mask, and
/// mean another value by it, so the less sure a mask is, the longer it waits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Those that stand where their values just stood.
    InPlace,
    /// Also those that this session's agent has been given.
    Shown,
    All,
}

#[derive(Default)]
pub struct Restored {
    pub text: Vec<u8>,
    /// The session's masks that stand where their values never did.
    pub strays: Vec<String>,
    /// Masks from elsewhere, such as an earlier session, that stay.
    pub unknown: Vec<String>,
    /// Those in whose place the file has got the value that it had.
    pub assumed: Vec<String>,
}

impl Places {
    /// For a secret from the environment, which may be written to a file under the same name.
    pub fn note_variable(&mut self, name: &str, secret: &Secret) {
        let place = Place {
            mask: secret.mask.clone(),
            written: secret.written.clone().into(),
            quote: quoting::for_new(&secret.value, &secret.written),
            is_comment: false,
        };
        self.anywhere.entry((name.to_owned(), secret.mask.clone())).or_insert(place);
    }

    pub fn note_file(&mut self, path: &Path, text: &[u8], masker: &Masker) {
        let source = Source::of(path);
        let secrets = Vec::from_iter(masker.secrets_in(text));
        let entries = entries::near(text, source, secrets.iter().map(|(range, _)| range.start));
        let mut held: HashMap<String, Vec<Place>> = HashMap::new();
        for (range, mask) in secrets {
            let entry = entry_around(&entries, &range);
            let place = Place {
                mask: mask.to_owned(),
                quote: entry.map_or("", |entry| entry.quote),
                is_comment: is_in_comment(text, range.start),
                written: text[range].to_vec(),
            };
            let name = name_of(entry, path);
            let key = (name.clone(), mask.to_owned());
            let is_live_setting = source == Source::Env && !place.is_comment;
            if is_live_setting || !self.anywhere.contains_key(&key) {
                self.anywhere.insert(key, place.clone());
            }
            held.entry(name).or_default().push(place);
        }
        // What a mask has just replaced is still the file's own.
        let entries = entries_with_masks(text, source);
        for (range, _) in masks_in(text) {
            held.remove(&name_of(entry_around(&entries, &range), path));
        }
        self.own.extend(held.into_iter().map(|(name, places)| ((path.to_owned(), name), places)));
    }

    pub fn has_held_any(&self, path: &Path) -> bool {
        self.own.keys().any(|(file, _)| file == path)
    }

    /// `is_shown` says whether the agent has a mask from this session. Each session numbers its own,
    /// so one from a resumed conversation may have meant another value.
    pub fn restore(
        &self,
        path: &Path,
        text: &[u8],
        reach: Reach,
        is_shown: &dyn Fn(&str) -> bool,
    ) -> Restored {
        let source = Source::of(path);
        let entries = entries_with_masks(text, source);
        let mut restored = Restored::default();
        let mut counts: HashMap<(String, &str, bool), usize> = HashMap::new();
        let mut edits = Edits::new();
        for (range, mask) in masks_in(text) {
            let entry = entry_around(&entries, &range);
            let name = name_of(entry, path);
            let is_comment = is_in_comment(text, range.start);
            let own = self.own.get(&(path.to_owned(), name.clone())).map_or(&[][..], Vec::as_slice);
            let count = counts.entry((name.clone(), mask, is_comment)).or_default();
            let spelling = |mask: &str| nth_spelling(own, mask, is_comment, *count);
            let needed = match spelling(mask) {
                Some(_) => Reach::InPlace,
                None if is_shown(mask) => Reach::Shown,
                None => Reach::All,
            };
            if needed > reach {
                continue;
            }
            let is_sole = || own.is_empty() && self.values_of(&name) == 1;
            let mut place = spelling(mask).or_else(|| {
                let elsewhere = self.anywhere.get(&(name.clone(), mask.to_owned()));
                elsewhere.filter(|_| is_shown(mask) || is_sole())
            });
            if place.is_none() && !is_shown(mask) {
                place = sole_mask(own, is_comment).and_then(spelling);
                restored.assumed.extend(place.map(|_| mask.to_owned()));
            }
            *count += 1;
            let Some(place) = place else {
                let is_known = self.anywhere.keys().any(|(_, known)| known == mask);
                let fits_name = self.anywhere.contains_key(&(name, mask.to_owned()));
                let is_stray = is_known && !fits_name;
                let list = if is_stray { &mut restored.strays } else { &mut restored.unknown };
                list.push(mask.to_owned());
                continue;
            };
            let mut value = place.written.clone();
            match entry {
                Some(entry)
                    if source == Source::Env
                        && quoting::needs_its_own(&value, place.quote, entry, text) =>
                {
                    let whole = entry.with_quotes();
                    edits.insert((whole.start, entry.value.start), place.quote.into());
                    edits.insert((entry.value.end, whole.end), place.quote.into());
                }
                Some(entry)
                    if source != Source::Env && entry.quote == "\"" && place.quote != "\"" =>
                {
                    value = quoting::escaped(&value);
                }
                _ => {}
            }
            edits.insert((range.start, range.end), value);
        }
        restored.text = edited(text, edits);
        restored
    }

    fn values_of(&self, name: &str) -> usize {
        self.anywhere.keys().filter(|(known, _)| known == name).count()
    }
}

fn edited(text: &[u8], edits: Edits) -> Vec<u8> {
    let mut result = Vec::new();
    let mut copied = 0;
    for ((start, end), replacement) in edits {
        result.extend_from_slice(&text[copied..start]);
        result.extend(replacement);
        copied = end;
    }
    result.extend_from_slice(&text[copied..]);
    result
}

/// A line may have been commented in or out, or copied.
fn nth_spelling<'a>(
    own: &'a [Place],
    mask: &str,
    is_comment: bool,
    nth: usize,
) -> Option<&'a Place> {
    let mut same = own.iter().filter(|place| place.mask == mask);
    let alike = same.clone().filter(|place| place.is_comment == is_comment);
    alike.take(nth + 1).last().or_else(|| same.next())
}

/// The mask of the one value that stood in lines of this kind.
fn sole_mask(own: &[Place], is_comment: bool) -> Option<&str> {
    let mut alike = own.iter().filter(|place| place.is_comment == is_comment);
    let first = alike.next()?;
    alike.all(|place| place.mask == first.mask).then_some(first.mask.as_str())
}

fn is_in_comment(text: &[u8], at: usize) -> bool {
    let start = memchr::memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1);
    text[start..at].trim_ascii_start().starts_with(b"#")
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
        let restored = places.restore(path, text, Reach::All, &|mask| masker.has_mask(mask));
        return match restored.strays.iter().find(|mask| spellings.contains_key(mask.as_str())) {
            Some(mask) => Err(format!(
                "{mask} stands under another name than its value has, and the value would be \
                 lost. Keep the name, and then rename it with sed."
            )),
            None => Ok(restored.text),
        };
    }
    let mut edits = Edits::new();
    for (range, mask) in masks_in(text) {
        let Some(written) = spellings.get(mask) else { continue };
        if written.iter().any(|other| *other != written[0]) {
            return Err(format!(
                "the file has {mask} in several encodings, and one would be lost. Change it with \
                 a command such as sed."
            ));
        }
        edits.insert((range.start, range.end), written[0].to_vec());
    }
    Ok(edited(text, edits))
}

fn entries_with_masks(text: &[u8], source: Source) -> Vec<NamedValue> {
    entries::near(text, source, masks_in(text).map(|(range, _)| range.start))
}

fn entry_around<'a>(entries: &'a [NamedValue], range: &Range<usize>) -> Option<&'a NamedValue> {
    entries.iter().find(|entry| entry.value.contains(&range.start))
}

/// A secret that has no name, such as a private key, belongs to its file.
fn name_of(entry: Option<&NamedValue>, path: &Path) -> String {
    entry.map_or_else(|| path.to_string_lossy().into_owned(), |entry| entry.name.clone())
}

/// Opens a file so that no other write comes between reading and rewriting it. `None` while
/// somebody else is writing it.
pub fn open_alone(path: &Path) -> io::Result<Option<File>> {
    let open = || open_to_write(path);
    let file = open()?;
    for _ in 0..ATTEMPTS {
        match keep_others_out(&file) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                std::thread::sleep(Duration::from_millis(1));
            }
            // Where there are no leases, the values must come back all the same.
            _ => return Ok(Some(file)),
        }
    }
    // So they must for a reader that stays, such as `tail -f`.
    drop(file);
    if has_writer(&File::open(path)?) == Some(true) { Ok(None) } else { open().map(Some) }
}

/// An agent replaces a read-only file by renaming another over it, which keeps the mode.
fn open_to_write(path: &Path) -> io::Result<File> {
    let open = || File::options().read(true).write(true).open(path);
    match open() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let permissions = path.metadata()?.permissions();
            fs::set_permissions(path, Permissions::from_mode(permissions.mode() | libc::S_IWUSR))?;
            let file = open();
            fs::set_permissions(path, permissions)?;
            file
        }
        opened => opened,
    }
}

/// In place, so that no value lies in a temp file, and links and modes stay. So does the time:
/// Claude Code shows the model what has changed in a file that is newer than its own write.
pub fn overwrite(file: &File, text: &[u8]) -> io::Result<()> {
    let modified = file.metadata()?.modified()?;
    file.write_all_at(text, 0)?;
    file.set_len(text.len() as u64)?;
    // Only its owner may set a file's time, and the values are back either way.
    let _ = file.set_times(FileTimes::new().set_modified(modified));
    Ok(())
}
