//! Changed files, a line for each, or for each big folder or repository.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::names::{Namer, count};
use super::outline::outline;
use super::output::{DIM, Output, WARNING, colour};
use crate::base::text::escape;
use crate::undo::{FileChange, Kind};

pub struct List<'a> {
    pub namer: &'a Namer,
    pub root: &'a Path,
    /// The paths that were asked for.
    pub paths: &'a [PathBuf],
    /// No folder is summed up.
    pub is_whole: bool,
    /// The flags of `changes` that list what is left out here.
    pub flags_for_all: String,
}

impl List<'_> {
    /// A repository's own files are listed only if a path in it was asked for.
    fn repository_of<'f>(&self, file: &'f FileChange) -> Option<&'f Path> {
        file.repository().filter(|root| !self.paths.iter().any(|path| path.starts_with(root)))
    }

    pub fn print(&self, out: &mut Output, files: &[&FileChange]) -> io::Result<()> {
        let marks_undone = !files.iter().all(|file| file.is_undone || file.is_note());
        for files in self.plain(files).chunk_by(|one, other| one.kind == other.kind) {
            self.print_kind(out, files, marks_undone)?;
        }
        self.print_units(out, files)
    }

    /// Those that are neither a repository's own nor on a server.
    pub fn plain<'f>(&self, files: &[&'f FileChange]) -> Vec<&'f FileChange> {
        let is_plain = |file: &&FileChange| {
            file.external.is_none() && file.refs.is_none() && self.repository_of(file).is_none()
        };
        files.iter().copied().filter(is_plain).collect()
    }

    /// The others: a line for each repository, database and remote.
    pub fn print_units(&self, out: &mut Output, files: &[&FileChange]) -> io::Result<()> {
        let marks_undone = !files.iter().all(|file| file.is_undone || file.is_note());
        let mut repositories: BTreeMap<&Path, Vec<&FileChange>> = BTreeMap::new();
        for &file in files {
            if let Some(edit) = &file.external {
                let word = if file.is_note() { "note" } else { file.kind.name() };
                let start = format!("{word:<8} {}", self.namer.name(&file.path));
                let phrases = format!("({})", escape(&edit.describe().join("; ")));
                let text = [out.paint(colour(file.kind), start), out.paint(DIM, phrases)].join(" ");
                end_line(out, text, &[file], marks_undone)?;
            } else if file.refs.is_some() {
                repositories.entry(&file.path).or_default().push(file);
            } else if let Some(root) = self.repository_of(file) {
                repositories.entry(root).or_default().push(file);
            }
        }
        for (root, files) in repositories {
            let own = files.iter().find(|file| file.path == root);
            let kind = own.map_or(Kind::Changed, |own| own.kind);
            let refs = files.iter().filter_map(|file| file.refs.as_ref());
            let mut phrases: Vec<String> = refs.flat_map(|refs| refs.describe()).collect();
            let objects = root.join("objects");
            let is_lost_object = |file: &&FileChange| {
                file.kind == Kind::Deleted && !file.is_folder && file.path.starts_with(&objects)
            };
            if kind == Kind::Changed && files.iter().any(is_lost_object) {
                phrases.insert(0, "its history was deleted, or a part of it".into());
            }
            if phrases.is_empty() {
                phrases.push("the repository".into());
            }
            let start = self.start(out, kind, root, true);
            let phrases = out.paint(DIM, format!("({})", escape(&phrases.join("; "))));
            end_line(out, format!("{start} {phrases}"), &files, marks_undone)?;
        }
        Ok(())
    }

    fn print_kind(
        &self,
        out: &mut Output,
        files: &[&FileChange],
        marks_undone: bool,
    ) -> io::Result<()> {
        if self.is_whole {
            for &file in files {
                end_line(out, self.one(out, file), &[file], marks_undone)?;
            }
            return Ok(());
        }
        let paths: Vec<&Path> = files.iter().map(|file| file.path.as_path()).collect();
        let pick = |items: &[usize]| -> Vec<_> { items.iter().map(|&at| files[at]).collect() };
        let (lines, left_out) = outline(&paths, self.root);
        for line in lines {
            let files = pick(&line.items);
            let text = match files[..] {
                [only] => self.one(out, only),
                _ => {
                    let start = self.start(out, files[0].kind, line.path, true);
                    format!("{start} {}", out.paint(DIM, format!("({})", how_many(&files))))
                }
            };
            end_line(out, text, &files, marks_undone)?;
        }
        if !left_out.is_empty() {
            let more = left_out.len();
            let hint =
                format!("and {more} more; `hermes-shim changes {}` lists all", self.flags_for_all);
            end_line(out, out.paint(DIM, hint), &pick(&left_out), marks_undone)?;
        }
        Ok(())
    }

    fn one(&self, out: &Output, file: &FileChange) -> String {
        let start = self.start(out, file.kind, &file.path, file.is_folder);
        let slash = if file.is_folder { "/" } else { "" };
        match (&file.to, mode_change(file)) {
            (Some(to), _) => format!("{start} → {}{slash}", self.namer.name(to)),
            (None, Some(modes)) => format!("{start} {}", out.paint(DIM, format!("({modes})"))),
            (None, None) => start,
        }
    }

    fn start(&self, out: &Output, kind: Kind, path: &Path, is_folder: bool) -> String {
        let slash = if is_folder { "/" } else { "" };
        out.paint(colour(kind), format!("{:<8} {}{slash}", kind.name(), self.namer.name(path)))
    }
}

/// What the steps themselves did to its mode.
pub fn mode_change(file: &FileChange) -> Option<String> {
    let states = file.edits.iter().filter_map(|edit| edit.before.as_ref().zip(edit.after.as_ref()));
    let mut changes = states.filter(|(old, new)| old.kind() == new.kind() && old.mode != new.mode);
    let (old, first) = changes.next()?;
    let new = changes.next_back().map_or(first, |(_, last)| last);
    (old.mode != new.mode)
        .then(|| format!("mode {:o} → {:o}", old.permissions(), new.permissions()))
}

/// Prints a line with what is not saved, or undone, of its files.
fn end_line(
    out: &mut Output,
    mut text: String,
    files: &[&FileChange],
    marks_undone: bool,
) -> io::Result<()> {
    let mut causes = files.iter().filter_map(|file| file.unsaved.as_deref());
    if let Some(cause) = causes.next() {
        let number =
            if files.len() > 1 { format!("{} ", causes.count() + 1) } else { String::new() };
        text +=
            &format!("  {} {}", out.paint(WARNING, format!("{number}not saved:")), escape(cause));
    }
    if marks_undone && files.iter().all(|file| file.is_undone) {
        text += &out.paint(DIM, " (undone)");
    }
    out.line(format_args!("  {text}"))
}

fn how_many(files: &[&FileChange]) -> String {
    match files.iter().filter(|file| !file.is_folder).count() {
        0 => count(files.len(), "folder"),
        number => count(number, "file"),
    }
}
