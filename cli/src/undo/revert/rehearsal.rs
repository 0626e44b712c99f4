//! The files as they would be after each step of an undo, with nothing written.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::tree::{Goal, Tree};
use crate::undo::format::{ChangeId, Look, Stamp};
use crate::undo::history::History;
use crate::undo::spot::{self, Spot};
use crate::undo::tree_map::{TreeMap, rebase};

/// What two names of one file have in common: its device and first inode, its size and its mode.
type Likeness = (u64, u64, u64, u32);

/// An inode's number cannot tell files apart, as a deleted file's is used again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum FileId {
    OnDisk(Likeness),
    Restored(usize),
}

#[derive(Clone, Default)]
struct Pretence {
    /// The real path that has its content or its entries.
    real: Option<PathBuf>,
    blob: Option<ChangeId>,
    /// With none, it looks as `real` does.
    look: Option<Look>,
    file: Option<FileId>,
}

pub struct Rehearsal<'h> {
    history: &'h History,
    paths: TreeMap<Pretence>,
    /// What has been changed in place, which shows under all its names.
    shared: HashMap<FileId, Pretence>,
    /// The file that was last given each likeness.
    alike: HashMap<Likeness, FileId>,
    restored: usize,
}

impl<'h> Rehearsal<'h> {
    pub fn new(history: &'h History) -> Self {
        let (paths, shared, alike, restored) = Default::default();
        Self { history, paths, shared, alike, restored }
    }

    fn find(&self, path: &Path) -> io::Result<Pretence> {
        let mut found = match self.paths.nearest(path) {
            Some((above, pretence)) if above == path => pretence.clone(),
            Some((above, pretence)) => Pretence {
                real: pretence.real.as_ref().and_then(|real| rebase(path, above, real)),
                ..Pretence::default()
            },
            None => Pretence { real: Some(path.to_owned()), ..Pretence::default() },
        };
        if let (None, Some(real)) = (&found.look, &found.real) {
            found.look = spot::look(real)?;
            let file = found.look.as_ref().filter(|look| look.is_file());
            found.file = file.map(|look| FileId::OnDisk(self.likeness(look)));
        }
        Ok(found.file.and_then(|file| self.shared.get(&file)).cloned().unwrap_or(found))
    }

    fn likeness(&self, look: &Look) -> Likeness {
        (look.device, self.history.aliases.first_inode(look), look.size, look.mode)
    }

    /// As on the disk, a name comes back as a link if its file is still there as it was.
    fn file_to_restore(&mut self, look: &Look) -> FileId {
        let likeness = self.likeness(look);
        let on_disk = Some(FileId::OnDisk(likeness)).filter(|file| !self.shared.contains_key(file));
        let sibling = self.alike.get(&likeness).copied().or(on_disk);
        self.restored += 1;
        sibling.filter(|_| look.has_other_names()).unwrap_or(FileId::Restored(self.restored))
    }
}

impl<'h> Tree<'h> for Rehearsal<'h> {
    fn look(&mut self, path: &Path) -> io::Result<Option<Look>> {
        Ok(self.find(path)?.look)
    }

    fn read(&mut self, path: &Path) -> io::Result<File> {
        match self.find(path)? {
            Pretence { blob: Some(id), .. } => self.history.blobs.read(id),
            Pretence { real, .. } => Spot::open(&real.ok_or(io::ErrorKind::NotFound)?)?.read(),
        }
    }

    fn names(&mut self, folder: &Path) -> io::Result<Vec<OsString>> {
        let real = self.find(folder)?.real.map(|real| Spot::open(&real)?.names()).transpose()?;
        let pretended = self.paths.below(folder).filter(|(path, _)| path.parent() == Some(folder));
        let pretended = pretended.filter_map(|(path, _)| path.file_name().map(OsString::from));
        Ok(real
            .into_iter()
            .flatten()
            .chain(pretended)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect())
    }

    fn put(
        &mut self,
        path: &Path,
        now: Option<&Look>,
        goal: &Goal<'h>,
    ) -> io::Result<Option<Look>> {
        // As on the disk, nothing is written through a link.
        let is_blocked = |folder: &Path| {
            self.find(folder).is_ok_and(|above| above.look.is_some_and(|look| !look.is_folder()))
        };
        if now.is_none()
            && path.parent().is_some_and(|folder| {
                self.paths.get(folder).is_none() && folder.ancestors().any(is_blocked)
            })
        {
            return Err(nix::Error::ELOOP.into());
        }
        let keeps_content = goal.look.is_some() && goal.source.is_none()
            || goal.look.iter().chain(now).filter(|look| look.is_folder()).count() == 2;
        // What has been put back only pretends to have its number of names.
        let is_in_place = keeps_content || goal.is_in_place(goal.look.as_ref());
        let there = if is_in_place { self.find(path)? } else { Pretence::default() };
        let kept = there.file;
        let content = match keeps_content {
            true => there,
            false => {
                Pretence { blob: goal.source.and_then(|source| source.blob), ..Pretence::default() }
            }
        };
        let mut pretence = Pretence { look: goal.look.clone(), ..content };
        if let Some(wanted) = goal.look.as_ref().filter(|look| look.is_file()) {
            let file = kept.unwrap_or_else(|| self.file_to_restore(wanted));
            pretence.file = Some(file);
            if let Some(now) = now.filter(|_| kept.is_some()) {
                self.alike.remove(&self.likeness(now));
            }
            if kept.is_some() || self.shared.contains_key(&file) {
                self.shared.insert(file, pretence.clone());
            }
            self.alike.insert(self.likeness(wanted), file);
        }
        if goal.look.is_none() {
            self.paths.take_moved(path, path);
        }
        self.paths.insert(path, pretence);
        Ok(goal.look.clone())
    }

    fn shift(&mut self, from: &Path, to: &Path, _: &Look, _: bool, _: ChangeId) -> io::Result<()> {
        let (moved, other) = (self.find(from)?, self.find(to)?);
        let (forth, back) = (self.paths.take_moved(from, to), self.paths.take_moved(to, from));
        let back = back.into_iter().filter(|_| other.look.is_some());
        forth
            .into_iter()
            .chain(back)
            .for_each(|(path, pretence)| self.paths.insert(&path, pretence));
        self.paths.insert(to, moved);
        self.paths.insert(from, if other.look.is_some() { other } else { Pretence::default() });
        Ok(())
    }

    fn mark(&mut self, _: &Path, _: &[ChangeId]) {}

    fn note_same(&mut self, _: Stamp, _: Stamp) {}
}
