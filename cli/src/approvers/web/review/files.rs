//! Changed files as people look through them: counted, searched, and with big folders as one row.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use super::unknown_path;
use crate::approvers::web::response::Problem;
use crate::protocol::redact;
use crate::undo::model::external_title;
use crate::undo::views::FileView;
use crate::undo::{FileChange, Kind};

/// A deleted or created folder with more than this inside is one row.
const MOST_LISTED: usize = 20;

/// A repository's own files count only as that repository.
#[derive(Clone, Default, Serialize)]
pub struct Counts {
    deleted: usize,
    changed: usize,
    moved: usize,
    mode: usize,
    created: usize,
    repositories: usize,
    external: usize,
    unsaved: usize,
}

impl Counts {
    pub fn of<'a>(files: impl IntoIterator<Item = &'a FileChange>) -> Self {
        let mut counts = Self::default();
        let mut repositories = HashSet::new();
        for file in files {
            counts.unsaved += usize::from(file.unsaved.is_some());
            match (file.repository(), file.kind) {
                _ if file.external.is_some() => counts.external += 1,
                (Some(repository), _) => drop(repositories.insert(repository)),
                (None, Kind::Deleted) => counts.deleted += 1,
                (None, Kind::Changed) => counts.changed += 1,
                (None, Kind::Moved) => counts.moved += 1,
                (None, Kind::Mode) => counts.mode += 1,
                (None, Kind::Created) => counts.created += 1,
            }
        }
        Self { repositories: repositories.len(), ..counts }
    }
}

/// It names a path that cannot be sent back as it is: one that is redacted, or is not UTF-8.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Id(u64);

impl Id {
    pub fn of(path: &Path) -> Self {
        Self(xxh3_64(path.as_os_str().as_bytes()))
    }

    pub fn parse(text: &str) -> Result<Self, Problem> {
        u64::from_str_radix(text, 16).map(Self).map_err(|_| unknown_path())
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:016x}", self.0))
    }
}

/// It finds only what the page shows: neither the workspace's own path, nor a secret.
pub struct Search<'a> {
    needle: String,
    root: Option<&'a Path>,
}

impl<'a> Search<'a> {
    /// `None` if there is nothing to look for.
    pub fn new(text: &str, root: Option<&'a Path>) -> Option<Self> {
        let needle = text.trim().to_lowercase();
        (!needle.is_empty()).then_some(Self { needle, root })
    }

    pub fn finds_text(&self, text: &str) -> bool {
        text.to_lowercase().contains(&self.needle)
    }

    pub fn finds_path(&self, path: &Path) -> bool {
        if external_title(path).is_some() {
            return self.finds_text(&shown(path));
        }
        // Whoever pastes a whole path means that path.
        let root = self.root.filter(|root| {
            !self.needle.starts_with(&format!("{}/", root.to_string_lossy().to_lowercase()))
        });
        let name = root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path);
        self.finds_text(&name.to_string_lossy()) && self.finds_text(&shown(name))
    }

    pub fn finds_file(&self, file: &FileChange) -> bool {
        std::iter::once(&file.path).chain(&file.to).any(|path| self.finds_path(path))
    }
}

pub fn shown(path: &Path) -> String {
    redact::text(&external_title(path).unwrap_or_else(|| path.to_string_lossy().into()))
}

pub fn redacted(file: &FileChange) -> FileView<'_> {
    let mut view = FileView::from(file);
    let path = shown(&file.path);
    view.exact_path.take_if(|_| path != view.path);
    view.path = path.into();
    view.to = file.to.as_deref().map(|to| shown(to).into());
    for phrase in view.refs.iter_mut().chain(view.external.iter_mut().flatten()) {
        *phrase = redact::text(phrase);
    }
    view
}

/// One file, or a folder with the changes in it.
pub struct Row<'a> {
    path: &'a Path,
    members: Vec<&'a FileChange>,
}

#[derive(Serialize)]
pub struct RowView<'a> {
    id: Id,
    #[serde(flatten)]
    pub file: FileView<'a>,
    inside: usize,
    can_undo: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    mode_change: Option<String>,
}

impl<'a> Row<'a> {
    pub fn single(file: &'a FileChange) -> Self {
        Self { path: &file.path, members: vec![file] }
    }

    /// Its change, unless it stands for several.
    pub fn only(&self) -> Option<&'a FileChange> {
        self.own().filter(|_| self.members.len() == 1)
    }

    fn own(&self) -> Option<&'a FileChange> {
        self.members.iter().copied().find(|file| file.path == self.path)
    }

    fn kind(&self) -> Kind {
        self.own().map_or(Kind::Changed, |own| own.kind)
    }

    pub fn view(&self) -> RowView<'a> {
        let mut file = redacted(self.own().unwrap_or(self.members[0]));
        let inside = self.members.iter().filter(|file| file.path != self.path).count();
        if inside > 0 {
            file.path = shown(self.path).into();
            file.exact_path = None;
            file.kind = self.kind();
            file.folder = true;
            file.to = None;
            file.cause = self.members.iter().find_map(|file| file.unsaved.as_deref());
            file.saved = file.cause.is_none();
            file.undone = self.members.iter().all(|file| file.is_undone);
            let with_refs = self.members.iter().filter(|file| file.refs.is_some());
            file.refs = with_refs.flat_map(|file| redacted(file).refs).collect();
        }
        let can_undo = (self.members.iter())
            .any(|file| !file.is_undone && file.unsaved.is_none() && !file.is_note());
        RowView {
            id: Id::of(self.path),
            file,
            inside,
            can_undo,
            mode_change: self.only().and_then(mode_change),
        }
    }
}

/// What the steps did to the permissions. Somebody else's `chmod` between two of them is not that.
fn mode_change(file: &FileChange) -> Option<String> {
    let mut changes = file.edits.iter().filter(|edit| !edit.is_foreign).filter_map(|edit| {
        let (before, after) = edit.before.as_ref().zip(edit.after.as_ref())?;
        let has_changed = before.kind() == after.kind() && before.mode != after.mode;
        has_changed.then(|| (before.permissions(), after.permissions()))
    });
    let first = changes.next()?;
    let last = changes.next_back().unwrap_or(first);
    (first.0 != last.1).then(|| format!("{:o} → {:o}", first.0, last.1))
}

/// The rows for what lies strictly inside `within`, deletions first.
pub fn rows<'a>(files: &'a [FileChange], within: &Path) -> Vec<Row<'a>> {
    let is_inside = |path: &Path| path.starts_with(within) && path != within;
    let files: Vec<&FileChange> = files.iter().filter(|file| is_inside(&file.path)).collect();
    let mut whole_folders = HashSet::new();
    for file in &files {
        if file.is_folder && matches!(file.kind, Kind::Deleted | Kind::Created) {
            whole_folders.insert((file.kind, file.path.as_os_str()));
        }
    }
    let mut rows = Vec::new();
    // By the kind of change that a folder has met, or `None` for a repository.
    let mut groups: HashMap<(Option<Kind>, &Path), Vec<&FileChange>> = HashMap::new();
    for file in files {
        let is_whole = |folder: &&Path| whole_folders.contains(&(file.kind, folder.as_os_str()));
        let repository = file.repository().filter(|root| is_inside(root));
        // A folder that holds a repository takes it along; one inside it does not split it.
        let folder = (file.path.ancestors().filter(is_whole).last())
            .filter(|folder| repository.is_none_or(|root| !folder.starts_with(root)));
        match (folder, repository) {
            (Some(folder), _) => groups.entry((Some(file.kind), folder)).or_default().push(file),
            (None, Some(root)) => groups.entry((None, root)).or_default().push(file),
            (None, None) => rows.push(Row::single(file)),
        }
    }
    for ((kind, path), members) in groups {
        let has_repository = members.iter().any(|file| file.repository().is_some_and(is_inside));
        if kind.is_none() || members.len() > MOST_LISTED + 1 || has_repository {
            rows.push(Row { path, members });
        } else {
            rows.extend(members.into_iter().map(Row::single));
        }
    }
    rows.sort_by_cached_key(|row| (row.kind(), row.path.as_os_str()));
    rows
}
