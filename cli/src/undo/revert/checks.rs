//! Whether a path is as a step left it, and whether it can go back.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use hermes_shim_rules::files::{Place, Places};

use super::tree::{Goal, Tree};
use crate::undo::format::{ChangeId, Content, Look, Op, Outcome};
use crate::undo::history::{Aliases, History, Record};
use crate::undo::spot::look_of;
use crate::undo::{bytes, git};

/// A moved folder is searched for other people's files up to this many entries.
const MOST_SEARCHED: usize = 50_000;

/// Why something is left alone.
pub struct Trouble(pub String);

pub struct Checks<'a, 'h> {
    pub tree: &'a mut dyn Tree<'h>,
    history: &'h History,
    aliases: Aliases,
    /// The records that a killed undo was writing back in place.
    cut_off: HashSet<ChangeId>,
    /// Every inode that the journals speak of. Gathered when it is first needed.
    known: Option<HashSet<u64>>,
}

impl<'a, 'h> Checks<'a, 'h> {
    pub fn new(history: &'h History, tree: &'a mut dyn Tree<'h>) -> Self {
        let unfinished = history
            .records
            .iter()
            .filter(|record| record.is_guessed && record.change.op == Op::Write);
        let unfinished = unfinished.filter(|record| {
            record.after.as_ref().is_some_and(|after| after.outcome == Outcome::Changed)
        });
        let cut_off = unfinished.flat_map(|record| record.change.reverts.iter().copied()).collect();
        Self { tree, history, aliases: history.aliases.clone(), cut_off, known: None }
    }

    pub fn was_cut_off(&self, record: &Record) -> bool {
        self.cut_off.contains(&record.change.id)
    }

    pub fn is_as_left(
        &mut self,
        path: &Path,
        record: &Record,
        now: Option<&Look>,
    ) -> io::Result<bool> {
        let Some(after) = record.after.as_ref().filter(|after| after.outcome != Outcome::Foreign)
        else {
            return Ok(false);
        };
        let (Some(left), Some(now)) = (&after.look, now) else {
            return Ok(after.look.is_none() && now.is_none());
        };
        let first = |look: &Look| self.aliases.first(look.stamp());
        Ok(match after.digest {
            _ if left.is_folder() => {
                now.is_folder() && (record.change.op != Op::Mode || left.mode == now.mode)
            }
            _ if !left.has_form_of(now) => false,
            _ if !left.is_file() || left.is_untouched(now) => true,
            _ if after.outcome == Outcome::Continued => {
                left.inode == now.inode || first(left).0 == first(now).0
            }
            Some(digest) => {
                (left.size == now.size || git::is_index(path))
                    && bytes::digest(path, &self.tree.read(path)?, now.size)? == digest
            }
            None => first(left) == first(now),
        })
    }

    /// Whether this is the file or folder that a record moved.
    pub fn is_same_thing(&self, look: &Look, moved: &Record) -> bool {
        moved.change.before.as_ref().is_some_and(|before| {
            before.kind() == look.kind()
                && before.inode == look.inode
                && (look.is_folder()
                    || before.mtime == look.mtime
                    || moved.look_after().is_some_and(|after| after.stamp() == look.stamp()))
        })
    }

    pub fn is_reached(&mut self, path: &Path, now: Option<&Look>, goal: &Goal<'_>) -> bool {
        let (Some(wanted), Some(now)) = (&goal.look, now) else {
            return goal.look.is_none() && now.is_none();
        };
        let is_only_mode = goal.source.is_none() && goal.tail.is_none();
        if !wanted.has_form_of(now) || wanted.owner != now.owner {
            return false;
        }
        let Some(source) = goal.source.filter(|_| now.is_file()) else {
            return is_only_mode || !now.is_file() || wanted.size == now.size;
        };
        // Every byte counts here, even of git's index.
        let digest = |file: io::Result<std::fs::File>| {
            bytes::digest(Path::new(""), &file.ok()?, now.size).ok()
        };
        let old = || digest(self.history.blobs.read(source.blob?));
        wanted.size == now.size
            && old().is_some_and(|old| digest(self.tree.read(path)) == Some(old))
    }

    /// What is there now has the content that the goal had.
    pub fn note_equal(&mut self, now: Option<&Look>, goal: &Goal<'_>) {
        let is_only_mode = goal.source.is_none() && goal.tail.is_none();
        if let Some((now, wanted)) =
            now.zip(goal.look.as_ref()).filter(|(now, _)| now.is_file() && !is_only_mode)
        {
            self.aliases.add(now.stamp(), wanted.stamp());
            self.tree.note_same(now.stamp(), wanted.stamp());
        }
    }

    /// Fails if what the goal needs is not there. No force helps with that.
    pub fn can_reach(
        &mut self,
        path: &Path,
        now: Option<&Look>,
        goal: &Goal<'_>,
    ) -> Result<(), Trouble> {
        let Some(wanted) = &goal.look else { return Ok(()) };
        let not_saved = |cause: &str| Err(Trouble(format!("it is not saved: {cause}")));
        let content = match (goal.source, now) {
            (None, Some(now)) if now.kind() == wanted.kind() => {
                goal.tail.map(|_| self.tree.read(path)).transpose()?
            }
            (None, _) => return Err(Trouble(
                "it has been deleted or replaced since, and only its end or its mode had changed"
                    .into(),
            )),
            (Some(_), _) if !wanted.is_file() => None,
            (Some(source), _) => match (&source.change.content, source.blob, &source.change.before)
            {
                (Content::Lost(cause), ..) => return not_saved(cause),
                (content, Some(id), Some(saved)) => {
                    let kept = look_of(
                        &nix::sys::stat::lstat(&self.history.blobs.path(id))
                            .map_err(io::Error::from)?,
                    );
                    if kept.size != saved.size
                        || *content == Content::Link && kept.mtime != saved.mtime
                    {
                        return not_saved("its copy in the store has been changed");
                    }
                    goal.tail.map(|_| self.history.blobs.read(id)).transpose()?
                }
                _ => return not_saved("its copy is missing from the store"),
            },
        };
        match content.is_none_or(|file| bytes::tail_digest(&file, wanted.size).ok() == goal.tail) {
            true => Ok(()),
            false => {
                Err(Trouble("it has been rewritten since, and only its length was saved".into()))
            }
        }
    }

    pub fn changed_since(&self, record: &Record, now: Option<&Look>) -> Trouble {
        Trouble(
            match (record.look_after(), now) {
                (None, _) => "something else is there now",
                (_, None) => "it has been deleted or moved since",
                _ => "it has been changed since",
            }
            .into(),
        )
    }

    /// What is still in a folder that is to go, from the inside out. Without force that may only be
    /// what is never recorded, such as a build's output.
    pub fn leftovers(
        &mut self,
        folder: &Path,
        force: bool,
    ) -> Result<Vec<(PathBuf, Look)>, Trouble> {
        let mut all = self.all_below(folder, usize::MAX)?;
        let is_somebodys = |(path, look): &&(PathBuf, Look)| {
            look.kind() != libc::S_IFSOCK && is_recorded(folder, path)
        };
        match all.iter().find(is_somebodys).filter(|_| !force) {
            Some((path, _)) => Err(Trouble(format!(
                "it still holds {}",
                path.strip_prefix(folder).unwrap_or(path).display()
            ))),
            None => {
                all.reverse();
                Ok(all)
            }
        }
    }

    /// Fails if somebody has put a file into a moved folder, or changed one there.
    pub fn has_gained_nothing(
        &mut self,
        folder: &Path,
        moved: &Record,
        now: &Look,
    ) -> Result<(), Trouble> {
        let Some(since) = moved.look_after().filter(|_| now.is_folder()).map(|after| after.ctime)
        else {
            return Ok(());
        };
        let all = self.all_below(folder, MOST_SEARCHED).unwrap_or_default();
        let looks = self
            .history
            .records
            .iter()
            .flat_map(|record| record.change.before.iter().chain(record.look_after()));
        let known = self.known.get_or_insert_with(|| looks.map(|look| look.inode).collect());
        let is_known = |look: &Look| {
            known.contains(&look.inode) || known.contains(&self.aliases.first_inode(look))
        };
        let is_foreign = |(path, look): &&(PathBuf, Look)| {
            look.is_file()
                && look.ctime >= since
                && look.mtime > (moved.change.step as i64) * 1000
                && !is_known(look)
                && is_recorded(folder, path)
        };
        all.iter().find(is_foreign).map_or(Ok(()), |(path, _)| {
            Err(Trouble(format!(
                "it has gained {} since",
                path.strip_prefix(folder).unwrap_or(path).display()
            )))
        })
    }

    /// Parents first.
    fn all_below(&mut self, top: &Path, most: usize) -> io::Result<Vec<(PathBuf, Look)>> {
        let (mut all, mut folders) = (Vec::new(), vec![top.to_owned()]);
        while let Some(folder) = folders.pop().filter(|_| all.len() < most) {
            for path in self.tree.names(&folder)?.into_iter().map(|name| folder.join(name)) {
                let Some(look) = self.tree.look(&path)? else { continue };
                folders.extend(look.is_folder().then(|| path.clone()));
                all.push((path, look));
            }
        }
        Ok(all)
    }
}

/// Whether a session would have recorded the making of this path in a project's folder.
fn is_recorded(folder: &Path, path: &Path) -> bool {
    let inner = Path::new("/").join(path.strip_prefix(folder).unwrap_or(path));
    Places::default().of(&inner) == Place::Saved
}
