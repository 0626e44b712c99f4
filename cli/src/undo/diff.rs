//! One file's change, as two texts, as a unified diff or in words.

use std::os::unix::ffi::OsStrExt;

use serde::Serialize;

use super::disk::{Location, Source};
use super::error::Result;
use super::lines::{self, LineCounts};
use super::merge::carry_over;
use super::model::{Content, FileEdit, FileState};
use super::net::{FileChange, Kind};
use super::redaction::redacted;
use super::store::Index;
use crate::base::paths::Paths;
use crate::base::text::size;

const LARGEST_TEXT: u64 = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Diff {
    /// The hunks of a unified diff, without the two lines that name the file.
    Hunks(String),
    /// Why there are none, or what changed instead.
    Note(String),
}

/// A file's text, or where a link leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text {
    /// With the kind of file.
    pub mode: u32,
    pub bytes: Vec<u8>,
}

/// What the steps made of what. Other people's edits in between are in both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Texts {
    pub old: Option<Text>,
    pub new: Option<Text>,
}

/// The error says in words what changed instead, or why it cannot be shown.
pub type OrNote<T> = std::result::Result<T, String>;

impl Texts {
    pub fn hunks(&self) -> Vec<u8> {
        lines::hunks(bytes_in(&self.old), bytes_in(&self.new))
    }

    pub fn line_counts(&self) -> LineCounts {
        lines::count(bytes_in(&self.old), bytes_in(&self.new))
    }

    /// Goes on with a later edit. What lies between the two is somebody else's.
    fn then(self, later: Self) -> Self {
        let Some((left, found)) = self.new.as_ref().zip(later.old.as_ref()) else {
            // They have deleted the file or brought it back, so nothing earlier is left.
            return if self.new == later.old { Self { new: later.new, ..self } } else { later };
        };
        let base = bytes_in(&self.old);
        let bytes = carry_over(&left.bytes, &found.bytes, base)
            .unwrap_or_else(|_| lines::without_edit(base, &left.bytes, &found.bytes));
        let mode = match &self.old {
            Some(old) if left.mode == found.mode => old.mode,
            _ => found.mode,
        };
        let existed = self.old.is_some() || !bytes.is_empty();
        Self { old: existed.then_some(Text { mode, bytes }), new: later.new }
    }
}

fn bytes_in(text: &Option<Text>) -> &[u8] {
    text.as_ref().map_or(&[], |text| &text.bytes)
}

impl Index {
    /// With `secrets_of`, secrets are redacted, and the credential files of that home show nothing.
    pub fn diff(&self, file: &FileChange, secrets_of: Option<&Paths>) -> Result<Diff> {
        if !states_of(file).all(FileState::is_file) && file.kind != Kind::Mode {
            return Ok(Diff::Note(from_to(file, kind_in_words)));
        }
        Ok(match self.texts(file, secrets_of)?.map(|texts| texts.hunks()) {
            Ok(hunks) if hunks.is_empty() => Diff::Note(with_sizes("no line differs", file)),
            Ok(hunks) => Diff::Hunks(String::from_utf8_lossy(&hunks).into_owned()),
            Err(note) => Diff::Note(note),
        })
    }

    /// `None` for what is no text, or has not changed its text.
    pub fn line_counts(&self, file: &FileChange) -> Result<Option<LineCounts>> {
        Ok(self.texts(file, None)?.ok().map(|texts| texts.line_counts()))
    }

    /// `secrets_of` is as for [`Self::diff`].
    pub fn texts(&self, file: &FileChange, secrets_of: Option<&Paths>) -> Result<OrNote<Texts>> {
        if let Some(note) = note_instead_of_text(file) {
            return Ok(Err(note));
        }
        if let Some(paths) = secrets_of
            && self.holds_credentials(std::slice::from_ref(&file.path), paths)?
        {
            return Ok(Err(with_sizes("a credential file, whose content is not shown", file)));
        }
        let mut all: Option<Texts> = None;
        for edit in &file.edits {
            let texts = match self.texts_of_edit(edit, file)? {
                Ok(texts) => texts,
                Err(cause) => return Ok(Err(with_sizes(&cause, file))),
            };
            all = Some(match all {
                Some(earlier) => earlier.then(texts),
                None => texts,
            });
        }
        let mut texts = all.unwrap_or(Texts { old: None, new: None });
        if secrets_of.is_some() && bytes_in(&texts.old) != bytes_in(&texts.new) {
            for text in texts.old.iter_mut().chain(&mut texts.new) {
                text.bytes = redacted(&text.bytes)?;
            }
            if bytes_in(&texts.old) == bytes_in(&texts.new) {
                return Ok(Err(with_sizes("only secrets differ", file)));
            }
        }
        Ok(Ok(texts))
    }

    fn texts_of_edit(&self, edit: &FileEdit, file: &FileChange) -> Result<OrNote<Texts>> {
        let Some(old) = self.bytes_of(edit.before.as_ref(), file)? else {
            return Ok(Err("its old content is not saved".into()));
        };
        let Some(new) = self.bytes_of(edit.after.as_ref(), file)? else {
            return Ok(Err("only the sum of its new content was kept".into()));
        };
        if old.contains(&0) || new.contains(&0) {
            return Ok(Err("binary".into()));
        }
        Ok(Ok(Texts {
            old: edit.before.as_ref().map(|state| Text { mode: state.mode, bytes: old }),
            new: edit.after.as_ref().map(|state| Text { mode: state.mode, bytes: new }),
        }))
    }

    /// From the store, or from the file itself if that still has them. Nothing has no bytes.
    pub fn bytes_of(
        &self,
        state: Option<&FileState>,
        file: &FileChange,
    ) -> Result<Option<Vec<u8>>> {
        let Some(state) = state else { return Ok(Some(Vec::new())) };
        if let Some(target) = &state.target {
            return Ok(Some(target.as_os_str().as_bytes().to_vec()));
        }
        if let Ok(bytes) = self.read(&state.content)? {
            return Ok(Some(bytes));
        }
        let source = Location::open(&file.path).and_then(|location| Source::open(&location));
        let is_it = |source: &Source| match state.content {
            Content::Summed(sum) => source.sum().is_ok_and(|own| own == sum),
            _ => source.state.stamp() == state.stamp(),
        };
        // A file that cannot be read does not have them either.
        Ok(source
            .ok()
            .map(|it| it.start(state.size))
            .filter(is_it)
            .and_then(|source| source.bytes().ok()))
    }
}

fn states_of(file: &FileChange) -> impl Iterator<Item = &FileState> {
    file.edits.iter().flat_map(|edit| edit.before.iter().chain(&edit.after))
}

fn note_instead_of_text(file: &FileChange) -> Option<String> {
    if let Some(edit) = &file.external {
        return Some(edit.describe().join("; "));
    }
    if let Some(refs) = &file.refs {
        return Some(refs.describe().join("; "));
    }
    let mode = |it: &FileState| format!("{:o} {}:{}", it.permissions(), it.owner.0, it.owner.1);
    match file.kind {
        Kind::Moved => Some("moved".into()),
        Kind::Mode => Some(format!("mode and owner: {}", from_to(file, mode))),
        _ if !states_of(file).all(|state| state.is_file() || state.target.is_some()) => {
            Some(from_to(file, kind_in_words))
        }
        _ if states_of(file).any(|state| state.size > LARGEST_TEXT) => {
            Some(with_sizes("too large to show", file))
        }
        _ if file.edits.iter().any(|edit| edit.is_foreign) => {
            Some(with_sizes("somebody else changed it while the step ran", file))
        }
        _ => None,
    }
}

fn from_to(file: &FileChange, show: fn(&FileState) -> String) -> String {
    let shown = |state: Option<&FileState>| state.map_or("nothing".into(), show);
    format!("{} → {}", shown(file.before()), shown(file.after()))
}

fn with_sizes(what: &str, file: &FileChange) -> String {
    format!("{what}: {}", from_to(file, |state| size(state.size)))
}

fn kind_in_words(state: &FileState) -> String {
    match &state.target {
        Some(target) => format!("a link to {}", target.display()),
        None if state.is_folder() => "a folder".into(),
        None if state.is_file() => format!("a file of {}", size(state.size)),
        None => "a special file".into(),
    }
}
