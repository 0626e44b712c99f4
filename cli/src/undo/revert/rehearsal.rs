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

#[derive(Clone, Default)]
struct Pretence {
    /// The real path that has its content or its entries.
    real: Option<PathBuf>,
    blob: Option<ChangeId>,
    /// With none, it looks as `real` does.
    look: Option<Look>,
}

pub struct Rehearsal<'h> {
    history: &'h History,
    paths: TreeMap<Pretence>,
    /// What has been changed in place, which shows under all its names.
    shared: HashMap<(u64, u64), Pretence>,
}

impl<'h> Rehearsal<'h> {
    pub fn new(history: &'h History) -> Self {
        Self { history, paths: TreeMap::default(), shared: HashMap::new() }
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
        }
        Ok(found
            .look
            .as_ref()
            .and_then(|look| self.shared.get(&look.identity()))
            .cloned()
            .unwrap_or(found))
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
        let content = match keeps_content {
            true => self.find(path)?,
            false => {
                Pretence { blob: goal.source.and_then(|source| source.blob), ..Pretence::default() }
            }
        };
        let pretence = Pretence { look: goal.look.clone(), ..content };
        // What has been put back only pretends to have its number of names.
        let is_in_place = keeps_content || goal.is_in_place(goal.look.as_ref());
        match (now.filter(|now| now.is_file() && is_in_place), &goal.look) {
            (Some(now), _) => drop(self.shared.insert(now.identity(), pretence.clone())),
            (None, Some(restored)) => drop(self.shared.remove(&restored.identity())),
            (None, None) => {}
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
