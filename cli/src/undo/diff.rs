//! One file's change, as a unified diff or in words.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use serde::Serialize;
use similar::TextDiff;

use super::format::{Content, Look};
use super::history::{History, Record};
use super::listing::{FileChange, Kind};
use super::spot::Spot;
use super::{bytes, git};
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

impl History {
    /// With `secrets_of`, secrets are redacted, and the credential files of that home show nothing.
    pub fn diff(&self, file: &FileChange, secrets_of: Option<&Paths>) -> Diff {
        let (old, new) = (
            file.before.map(|index| &self.records[index]),
            file.after.map(|index| &self.records[index]),
        );
        let (before, after) = (
            old.and_then(|record| record.change.before.as_ref()),
            new.and_then(Record::look_after),
        );
        let looks = || before.into_iter().chain(after);
        let shown =
            |look: Option<&Look>, show: fn(&Look) -> String| look.map_or("nothing".into(), show);
        let from_to =
            |show: fn(&Look) -> String| format!("{} → {}", shown(before, show), shown(after, show));
        let in_words =
            |what: &str| Diff::Note(format!("{what}: {}", from_to(|look| size(look.size))));
        let is_secret = |paths: &Paths| {
            // It may have been given a harmless name first.
            let former = self.records.iter().filter(|record| {
                record.change.from.is_some() && file.path.starts_with(&*record.change.path)
            });
            let former = former.filter_map(|record| {
                super::tree_map::rebase(
                    &file.path,
                    &record.change.path,
                    record.change.from.as_ref()?,
                )
            });
            former.chain([file.path.clone()]).any(|path| {
                hermes_shim_rules::is_secret_file(&path, &paths.home, &paths.hermes_home)
            })
        };
        match file.kind {
            Kind::Moved => return Diff::Note("moved".into()),
            Kind::Mode => {
                return Diff::Note(format!(
                    "mode and owner: {}",
                    from_to(|look| format!(
                        "{:o} {}:{}",
                        look.mode & 0o7777,
                        look.owner.0,
                        look.owner.1
                    ))
                ));
            }
            _ if !looks().all(Look::is_file) => return Diff::Note(from_to(kind_in_words)),
            _ if secrets_of.is_some_and(is_secret) => {
                return in_words("a credential file, whose content is not shown");
            }
            _ if looks().any(|look| look.size > LARGEST_TEXT) => {
                return in_words("too large to show");
            }
            _ => {}
        }
        let old_bytes = old
            .zip(before)
            .map_or(Some(Vec::new()), |(record, look)| read(&self.content_before(record)?, look));
        let new_bytes = new.zip(after).map_or(Some(Vec::new()), |(record, look)| {
            read(&self.content_after(record, file)?, look)
        });
        let (Some(old_bytes), Some(new_bytes)) = (&old_bytes, &new_bytes) else {
            return in_words(if old_bytes.is_none() {
                "its old content is not saved"
            } else {
                "it has been changed since, outside the session"
            });
        };
        if [old_bytes, new_bytes].iter().any(|bytes| bytes.contains(&0))
            || git::is_index(&file.path)
        {
            return in_words("binary");
        }
        let (old_text, new_text) =
            (String::from_utf8_lossy(old_bytes), String::from_utf8_lossy(new_bytes));
        // Whole, since a key that spans lines could not be recognised in a hunk.
        let hide =
            |text: &str| if secrets_of.is_some() { redact::text(text) } else { text.to_owned() };
        let (old_text, new_text) = (hide(&old_text), hide(&new_text));
        match TextDiff::configure()
            .timeout(PATIENCE)
            .diff_lines(&old_text, &new_text)
            .unified_diff()
            .to_string()
        {
            hunks if !hunks.is_empty() => Diff::Hunks(hunks),
            _ if old_bytes == new_bytes => in_words("no line differs"),
            _ => in_words("only secrets, or bytes that are no text, differ"),
        }
    }

    /// A file whose first bytes are what the change found.
    fn content_before(&self, record: &Record) -> Option<File> {
        let Content::Prefix(tail) = record.change.content else {
            return self.blobs.read(record.blob?).ok();
        };
        let (change, size) = (&record.change, record.change.before.as_ref()?.size);
        let later = self
            .records
            .iter()
            .filter(|later| later.change.id > change.id && later.change.path == change.path);
        let mut longer = later
            .filter_map(|later| self.blobs.read(later.blob?).ok())
            .chain(Spot::open(&change.path).and_then(|spot| spot.read()));
        longer.find(|file| bytes::tail_digest(file, size).is_ok_and(|digest| digest == tail))
    }

    /// What a step left is saved by whatever changed it next, or is still in its place.
    fn content_after(&self, record: &Record, file: &FileChange) -> Option<File> {
        let after = record.after.as_ref()?;
        let (look, first) = (after.look.as_ref()?, |look: &Look| self.aliases.first(look.stamp()));
        let found_it = |later: &&Record| {
            later.change.before.as_ref().is_some_and(|before| first(before) == first(look))
        };
        let later = &self.records
            [self.records.partition_point(|other| other.change.id <= record.change.id)..];
        let in_place = |path: &std::path::Path| {
            let spot = Spot::open(path).ok()?;
            let (now, content) = (spot.look().ok()?.filter(Look::is_file)?, spot.read().ok()?);
            let is_equal = || {
                now.size == look.size
                    && after.digest.is_some()
                    && bytes::digest(path, &content, now.size).ok() == after.digest
            };
            (first(&now) == first(look) || is_equal()).then_some(content)
        };
        let saved = |later: &Record| {
            if later.change.is_move() {
                in_place(&later.change.path)
            } else {
                self.content_before(later)
            }
        };
        in_place(&file.path).or_else(|| later.iter().filter(found_it).find_map(saved))
    }
}

fn read(file: &File, look: &Look) -> Option<Vec<u8>> {
    let mut bytes = vec![0; look.size as usize];
    file.read_exact_at(&mut bytes, 0).ok().map(|()| bytes)
}

fn kind_in_words(look: &Look) -> String {
    match &look.target {
        Some(target) => format!("a link to {}", target.display()),
        None if look.is_folder() => "a folder".into(),
        None if look.is_file() => format!("a file of {}", size(look.size)),
        None => "a special file".into(),
    }
}
