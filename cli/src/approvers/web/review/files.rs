//! Changed files as people look through them: counted, searched, and with big folders as one row.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::protocol::redact;
use crate::undo::git::layout::named_repository as repository_of;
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
    unsaved: usize,
}

impl Counts {
    pub fn of(files: &[FileChange]) -> Self {
        let (mut counts, mut repositories) = (Self::default(), HashSet::new());
        for file in files {
            counts.unsaved += usize::from(file.unsaved.is_some());
            match (repository_of(&file.path), file.kind) {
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
pub fn id_of(path: &Path) -> u64 {
    xxh3_64(path.as_os_str().as_bytes())
}

pub fn path_with_id<'a>(files: impl Iterator<Item = &'a FileChange>, id: &str) -> Option<&'a Path> {
    let id = u64::from_str_radix(id, 16).ok()?;
    let paths = files.flat_map(|file| [Some(&*file.path), repository_of(&file.path)]).flatten();
    paths.into_iter().find(|path| id_of(path) == id)
}

/// `needle` is in lower case.
pub fn mentions(file: &FileChange, needle: &str) -> bool {
    let mut paths = std::iter::once(&file.path).chain(&file.to);
    paths.any(|path| path.to_string_lossy().to_lowercase().contains(needle))
}

pub fn redacted(file: &FileChange) -> FileView<'_> {
    let view = FileView::from(file);
    let (path, to) = (redact::text(&view.path), view.to.as_deref().map(redact::text));
    let exact_path = view.exact_path.clone().filter(|_| path == view.path);
    FileView { path: path.into(), to: to.map(Into::into), exact_path, ..view }
}

/// One file, or a folder with the changes in it.
pub struct Row<'a> {
    path: &'a Path,
    members: Vec<&'a FileChange>,
}

#[derive(Serialize)]
pub struct RowView<'a> {
    id: String,
    #[serde(flatten)]
    file: FileView<'a>,
    inside: usize,
}

impl<'a> Row<'a> {
    pub fn single(file: &'a FileChange) -> Self {
        Self { path: &file.path, members: vec![file] }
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
            file.path = redact::text(&self.path.to_string_lossy()).into();
            (file.kind, file.folder, file.to, file.exact_path) = (self.kind(), true, None, None);
            file.cause = self.members.iter().find_map(|file| file.unsaved.as_deref());
            file.saved = file.cause.is_none();
            file.undone = self.members.iter().all(|file| file.is_undone);
        }
        RowView { id: format!("{:016x}", id_of(self.path)), file, inside }
    }
}

/// The rows for what lies strictly inside `within`, deletions first.
pub fn rows<'a>(files: &'a [FileChange], within: &Path) -> Vec<Row<'a>> {
    let is_inside = |path: &Path| path.starts_with(within) && path != within;
    let files: Vec<&FileChange> = files.iter().filter(|file| is_inside(&file.path)).collect();
    let is_whole =
        |file: &&&FileChange| file.is_folder && matches!(file.kind, Kind::Deleted | Kind::Created);
    let whole: HashSet<_> =
        files.iter().filter(is_whole).map(|it| (it.kind, it.path.as_os_str())).collect();
    let (mut rows, mut folders) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for file in files {
        let top =
            file.path.ancestors().filter(|it| whole.contains(&(file.kind, it.as_os_str()))).last();
        let repository = repository_of(&file.path).filter(|it| is_inside(it));
        // A folder that holds a repository takes it along; one inside it does not split it.
        let top = top.filter(|top| repository.is_none_or(|it| !top.starts_with(it)));
        match top.map(|top| (Some(file.kind), top)).or(repository.map(|it| (None, it))) {
            Some(folder) => folders.entry(folder).or_default().push(file),
            None => rows.push(Row::single(file)),
        }
    }
    for ((kind, path), members) in folders {
        let has_repository =
            || members.iter().any(|it| repository_of(&it.path).is_some_and(is_inside));
        if kind.is_none() || members.len() > MOST_LISTED + 1 || has_repository() {
            rows.push(Row { path, members });
        } else {
            rows.extend(members.into_iter().map(Row::single));
        }
    }
    rows.sort_by_cached_key(|row| (row.kind(), row.path.as_os_str()));
    rows
}
