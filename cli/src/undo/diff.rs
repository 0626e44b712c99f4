//! One file's change, as a unified diff or in words.

use std::time::Duration;

use serde::Serialize;
use similar::TextDiff;

use super::disk::{Location, Source};
use super::error::Result;
use super::model::{Content, FileState};
use super::net::{FileChange, Kind};
use super::store::Index;
use crate::base::paths::Paths;
use crate::base::text::size;
use crate::protocol::redact;

const LARGEST_TEXT: u64 = 4 << 20;
/// After this long a coarser diff is taken.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Diff {
    /// The hunks of a unified diff, without the two lines that name the file.
    Hunks(String),
    /// Why there are none, or what changed instead.
    Note(String),
}

impl Index {
    /// With `secrets_of`, secrets are redacted, and the credential files of that home show nothing.
    pub fn diff(&self, file: &FileChange, secrets_of: Option<&Paths>) -> Result<Diff> {
        let before = file.before();
        let after = file.after();
        let states = || before.into_iter().chain(after);
        let from_to = |show: fn(&FileState) -> String| {
            let shown = |state: Option<&FileState>| state.map_or("nothing".into(), show);
            format!("{} → {}", shown(before), shown(after))
        };
        let in_words =
            |what: &str| Ok(Diff::Note(format!("{what}: {}", from_to(|it| size(it.size)))));
        if let Some(edit) = &file.external {
            return Ok(Diff::Note(edit.describe().join("; ")));
        }
        if let Some(refs) = &file.refs {
            return Ok(Diff::Note(refs.describe().join("; ")));
        }
        match file.kind {
            Kind::Moved => return Ok(Diff::Note("moved".into())),
            Kind::Mode => {
                let mode = |it: &FileState| {
                    format!("{:o} {}:{}", it.permissions(), it.owner.0, it.owner.1)
                };
                return Ok(Diff::Note(format!("mode and owner: {}", from_to(mode))));
            }
            _ if !states().all(FileState::is_file) => {
                return Ok(Diff::Note(from_to(kind_in_words)));
            }
            _ if states().any(|state| state.size > LARGEST_TEXT) => {
                return in_words("too large to show");
            }
            _ if file.edits.iter().any(|edit| edit.is_foreign) => {
                return in_words("somebody else changed it while the step ran");
            }
            _ => {}
        }
        if let Some(paths) = secrets_of {
            // It may have been given a harmless name first.
            let names = self.all_names_of(std::slice::from_ref(&file.path))?;
            if names.iter().any(|name| {
                hermes_shim_rules::is_secret_file(name, &paths.home, &paths.hermes_home)
            }) {
                return in_words("a credential file, whose content is not shown");
            }
        }
        let Some(old) = self.bytes_of(before, file)? else {
            return in_words("its old content is not saved");
        };
        let Some(new) = self.bytes_of(after, file)? else {
            return in_words("only the sum of its new content was kept");
        };
        if old.contains(&0) || new.contains(&0) {
            return in_words("binary");
        }
        // Whole, since a key that spans lines could not be recognised in a hunk.
        let text = |bytes: &[u8]| match secrets_of {
            Some(_) => redact::text(&String::from_utf8_lossy(bytes)),
            None => String::from_utf8_lossy(bytes).into_owned(),
        };
        let hunks = TextDiff::configure()
            .timeout(PATIENCE)
            .diff_lines(&text(&old), &text(&new))
            .unified_diff()
            .to_string();
        match hunks.is_empty() {
            false => Ok(Diff::Hunks(hunks)),
            true if old == new => in_words("no line differs"),
            true => in_words("only secrets, or bytes that are no text, differ"),
        }
    }

    /// From the store, or from the file itself if that still has them. Nothing has no bytes.
    pub fn bytes_of(
        &self,
        state: Option<&FileState>,
        file: &FileChange,
    ) -> Result<Option<Vec<u8>>> {
        let Some(state) = state else { return Ok(Some(Vec::new())) };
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

fn kind_in_words(state: &FileState) -> String {
    match &state.target {
        Some(target) => format!("a link to {}", target.display()),
        None if state.is_folder() => "a folder".into(),
        None if state.is_file() => format!("a file of {}", size(state.size)),
        None => "a special file".into(),
    }
}
