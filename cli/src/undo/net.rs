//! What a run of changes did to each file, on balance: one that was deleted and made again has
//! changed, and one that was moved and then deleted was deleted where it stood at first.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::model::{
    Change, Class, Edit, ExternalEdit, FileEdit, FileState, Move, RepositoryEdit, Unit, UnitKind,
};
use super::tree_map::{TreeMap, rebase};

/// In the order in which people are shown them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Deleted,
    Changed,
    Moved,
    Mode,
    Created,
}

#[derive(Clone, Debug)]
pub struct FileChange {
    pub kind: Kind,
    /// Where it stood at first if it was deleted or moved, and otherwise where it stands now.
    pub path: PathBuf,
    /// For a move, where it went.
    pub to: Option<PathBuf>,
    /// Where it stood at first, unless it is new.
    pub origin: Option<PathBuf>,
    pub is_folder: bool,
    pub class: Class,
    pub unit: Option<Unit>,
    /// What was done to its content and mode, in order. Between two, somebody else changed it.
    pub edits: Vec<FileEdit>,
    /// For a repository, what was done to its refs and its index.
    pub refs: Option<Box<RepositoryEdit>>,
    /// For a database or a remote, what was done to it.
    pub external: Option<Box<ExternalEdit>>,
    /// Why its old content cannot be put back. [`super::Index::listing`] fills this in.
    pub unsaved: Option<String>,
    pub is_undone: bool,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Deleted => "deleted",
            Self::Changed => "changed",
            Self::Moved => "moved",
            Self::Mode => "mode",
            Self::Created => "created",
        }
    }
}

impl FileChange {
    fn outside(change: &Change, edit: &ExternalEdit) -> Self {
        Self {
            kind: Kind::Changed,
            path: change.path.clone(),
            to: None,
            origin: None,
            is_folder: false,
            class: change.class,
            unit: None,
            edits: Vec::new(),
            refs: None,
            external: Some(Box::new(edit.clone())),
            unsaved: None,
            is_undone: change.is_undone(),
        }
    }

    pub fn is_note(&self) -> bool {
        self.external.as_ref().is_some_and(|edit| edit.is_note())
    }

    /// Whether it concerns something at or below one of the paths. With no path, all do.
    pub fn is_within(&self, paths: &[PathBuf]) -> bool {
        let names = || std::iter::once(&self.path).chain(&self.to).chain(&self.origin);
        paths.is_empty() || paths.iter().any(|path| names().any(|name| name.starts_with(path)))
    }

    pub fn before(&self) -> Option<&FileState> {
        self.edits.first()?.before.as_ref()
    }

    pub fn after(&self) -> Option<&FileState> {
        self.edits.last()?.after.as_ref()
    }

    /// The repository's own folder that it is or lies in.
    pub fn repository(&self) -> Option<&Path> {
        let unit = self.unit.as_ref().filter(|unit| unit.kind == UnitKind::Repository)?;
        Some(&*unit.root).filter(|root| self.path.starts_with(root))
    }
}

/// A file or a folder, followed through the changes.
struct Followed {
    /// `None` if the changes made it.
    origin: Option<PathBuf>,
    edits: Vec<FileEdit>,
    refs: Option<Box<RepositoryEdit>>,
    is_folder: bool,
    is_moved: bool,
    /// A change of it in place while it had other names, which outlasts this one.
    shared: Option<FileEdit>,
    class: Class,
    unit: Option<Unit>,
    is_undone: bool,
}

#[derive(Default)]
struct Net {
    /// By where each is now, or last was.
    present: TreeMap<Followed>,
    /// Those whose last name has gone to another, with that name.
    displaced: Vec<(PathBuf, Followed)>,
}

/// `changes` are in the order of their times. Deletions come first, and then the order is by path.
pub fn net<'c>(changes: impl IntoIterator<Item = &'c Change>) -> Vec<FileChange> {
    let mut net = Net::default();
    let mut externals = Vec::new();
    for change in changes.into_iter().filter(|change| change.class != Class::Origin) {
        if let Edit::External(edit) = &change.edit {
            externals.push(FileChange::outside(change, edit));
            continue;
        }
        let followed = net.follow(change);
        match &change.edit {
            Edit::External(_) => {}
            Edit::File(edit) => followed.add(edit),
            Edit::Move(moved) => net.rename(change, moved),
            Edit::Repository(edit) => {
                let earlier = followed.refs.take();
                followed.refs =
                    Some(earlier.map_or_else(|| edit.clone(), |it| Box::new(it.then(edit))));
            }
        }
    }
    let mut files = net.finish();
    files.extend(externals);
    files.sort_by(|one, other| {
        (one.kind, one.path.as_os_str()).cmp(&(other.kind, other.path.as_os_str()))
    });
    files
}

impl Followed {
    fn add(&mut self, edit: &FileEdit) {
        if edit.is_shared() && self.shared.is_none() {
            self.shared = Some(edit.clone());
        }
        if let Some(state) = edit.after.as_ref().or(edit.before.as_ref()) {
            self.is_folder = state.is_folder();
        }
        let goes_on = |last: &&mut FileEdit| match (&last.after, &edit.before) {
            (Some(left), Some(found)) => !last.is_foreign && left.has_content_of(found),
            (left, found) => left.is_none() && found.is_none(),
        };
        match self.edits.last_mut().filter(goes_on) {
            Some(last) => {
                // A change of mode reads no content, which the change beside it may have.
                fill_content(&mut last.before, &edit.before);
                // A mode that somebody else has set in between is not the steps' doing.
                if let (Some(first), Some(left), Some(found)) =
                    (&mut last.before, &last.after, &edit.before)
                    && left.mode != found.mode
                    && first.kind() == found.kind()
                {
                    first.mode = found.mode;
                }
                let mut after = edit.after.clone();
                fill_content(&mut after, &last.after);
                last.after = after;
                last.is_foreign = edit.is_foreign;
            }
            None => self.edits.push(edit.clone()),
        }
    }

    fn is_gone(&self) -> bool {
        self.edits.last().is_some_and(|edit| edit.after.is_none())
    }
}

fn fill_content(state: &mut Option<FileState>, from: &Option<FileState>) {
    if let Some((state, from)) = state.as_mut().zip(from.as_ref())
        && state.content == super::model::Content::Unread
        && state.stamp() == from.stamp()
    {
        state.content = from.content.clone();
    }
}

impl Net {
    /// Where a path was before the moves so far.
    fn origin_of(&self, path: &Path) -> PathBuf {
        let mut above = path.ancestors().skip(1).filter_map(|it| Some((it, self.present.get(it)?)));
        let moved = above.find(|(_, followed)| followed.is_moved);
        let origin = moved.and_then(|(folder, it)| rebase(path, folder, it.origin.as_ref()?));
        origin.unwrap_or_else(|| path.to_owned())
    }

    fn follow(&mut self, change: &Change) -> &mut Followed {
        let is_new = change.as_file().is_some_and(|edit| edit.before.is_none());
        let is_folder =
            change.as_move().map_or(change.as_file().is_none(), |it| it.moved.is_folder());
        // What has left its first place and gone is not what is made under its last name.
        if is_new && self.present.get(&change.path).is_some_and(|it| it.is_moved) {
            self.displaced.extend(self.present.take_from(&change.path));
        }
        self.follow_path(change, &change.path, is_new, is_folder)
    }

    fn follow_path(
        &mut self,
        change: &Change,
        path: &Path,
        is_new: bool,
        is_folder: bool,
    ) -> &mut Followed {
        if self.present.get(path).is_none() {
            let followed = Followed {
                origin: (!is_new).then(|| self.origin_of(path)),
                edits: Vec::new(),
                refs: None,
                is_folder,
                is_moved: false,
                shared: None,
                class: change.class,
                unit: None,
                is_undone: true,
            };
            self.present.insert(path, followed);
        }
        let followed = self.present.get_mut(path).expect("it has just been added");
        followed.is_undone &= change.is_undone();
        followed.unit = change.unit.clone().or(followed.unit.take());
        if change.class == Class::Shown {
            followed.class = Class::Shown;
        }
        followed
    }

    fn rename(&mut self, change: &Change, moved: &Move) {
        if moved.swaps {
            self.follow_path(change, &moved.to, false, false).is_moved = true;
        } else {
            self.displaced.extend(self.present.take_from(&moved.to));
        }
        self.present.rename(&change.path, &moved.to, moved.swaps);
        if let Some(followed) = self.present.get_mut(&moved.to) {
            followed.is_moved = true;
        }
    }

    fn finish(mut self) -> Vec<FileChange> {
        let implied: HashMap<PathBuf, PathBuf> = (self.present.iter())
            .filter(|(_, followed)| followed.is_moved)
            .map(|(path, _)| (path.to_owned(), self.origin_of(path)))
            .collect();
        let (gone, mut standing): (Vec<_>, Vec<_>) =
            self.present.take_from(Path::new("/")).into_iter().partition(|(_, it)| it.is_gone());
        let mut gone: HashMap<(PathBuf, usize), Followed> =
            number(gone.into_iter().chain(self.displaced));
        let mut files = Vec::new();
        for (path, followed) in &mut standing {
            // Something new has taken the place of what was deleted.
            if let Some(mut former) =
                followed.origin.is_none().then(|| gone.remove(&(path.clone(), 0))).flatten()
            {
                for edit in &followed.edits {
                    former.add(edit);
                }
                former.is_undone &= followed.is_undone;
                former.is_moved = false;
                *followed = former;
            }
            let has_moved = followed
                .origin
                .as_ref()
                .zip(implied.get(path))
                .is_some_and(|(origin, implied)| followed.is_moved && origin != implied);
            describe(path, followed, has_moved, &mut files);
        }
        for ((path, _), followed) in &gone {
            describe(path, followed, false, &mut files);
        }
        files
    }
}

/// By where each stood at first. Of several that stood in one place, the first to be there is 0.
fn number(gone: impl Iterator<Item = (PathBuf, Followed)>) -> HashMap<(PathBuf, usize), Followed> {
    let mut numbered = HashMap::new();
    for (position, (path, followed)) in gone.enumerate() {
        let first = followed.origin.clone().map(|origin| (origin, 0));
        let key = first.filter(|key| !numbered.contains_key(key));
        numbered.insert(
            key.unwrap_or((followed.origin.clone().unwrap_or(path), position + 1)),
            followed,
        );
    }
    numbered
}

fn describe(path: &Path, followed: &Followed, has_moved: bool, files: &mut Vec<FileChange>) {
    let file = |kind: Kind, edits: Vec<FileEdit>| FileChange {
        kind,
        path: path.to_owned(),
        to: None,
        origin: followed.origin.clone(),
        is_folder: followed.is_folder,
        class: followed.class,
        unit: followed.unit.clone(),
        edits,
        refs: None,
        external: None,
        unsaved: None,
        is_undone: followed.is_undone,
    };
    if let Some(origin) = followed.origin.clone().filter(|_| has_moved) {
        files.push(FileChange {
            path: origin,
            to: Some(path.to_owned()),
            ..file(Kind::Moved, Vec::new())
        });
    }
    if let Some(refs) =
        followed.refs.clone().filter(|refs| !refs.is_nothing() && !followed.is_gone())
    {
        files.push(FileChange { refs: Some(refs), ..file(Kind::Changed, Vec::new()) });
    }
    let edits: Vec<FileEdit> =
        followed.edits.iter().filter(|edit| !edit.is_nothing()).cloned().collect();
    let Some((first, last)) = edits.first().zip(edits.last()) else {
        let shared = followed.shared.clone().filter(|_| followed.is_gone());
        files.extend(shared.map(|edit| file(Kind::Changed, vec![edit])));
        return;
    };
    let keeps_content = |edit: &FileEdit| {
        let states = edit.before.as_ref().zip(edit.after.as_ref());
        states.is_some_and(|(before, after)| {
            before.has_content_of(after) && !before.has_mode_of(after)
        })
    };
    let kind = match (&first.before, &last.after) {
        (_, None) => Kind::Deleted,
        (None, _) => Kind::Created,
        _ if edits.iter().all(keeps_content) => Kind::Mode,
        _ => Kind::Changed,
    };
    files.push(file(kind, edits));
}
