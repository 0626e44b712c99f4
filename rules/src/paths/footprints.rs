//! What a text has done to the files so far, which the machine does not show yet.

use std::cell::RefCell;

use super::{below, components, join, parent};
use crate::eval::Eval;
use crate::value;

/// Each list stops growing here.
const MOST_FOOTPRINTS: usize = 256;

/// Absolute paths.
#[derive(Default)]
pub(crate) struct Footprints {
    /// Folders that it makes where nothing is now.
    made: Vec<String>,
    /// Where it puts what exists nowhere else.
    filled: Vec<String>,
    /// Files that it copies or moves, so that they are safe elsewhere.
    copied: Vec<String>,
    /// Files of which it asks whether they exist.
    tested: RefCell<Vec<String>>,
}

impl Eval<'_> {
    pub fn make_folder(&mut self, folder: &str, with_parents: bool) {
        let mut folder = self.resolve(folder, false);
        let is_here = self.setting.remote.is_none() && self.setting.container.is_none();
        if !is_here || !value::is_exact(&folder) || self.kind_of(&folder).is_some() {
            return;
        }
        // A machine that shows not even its root says nothing by a missing path.
        if self.kind_of("/").is_none() || self.footprints.made.len() == MOST_FOOTPRINTS {
            return;
        }
        while with_parents && self.kind_of(parent(&folder)).is_none() {
            folder.truncate(parent(&folder).len());
        }
        self.footprints.made.push(folder);
    }

    /// Notes that something is moved to, or mounted at, a resolved path.
    pub fn fill(&mut self, path: &str) {
        let known = components(path).take_while(|name| value::is_exact(name));
        let folder = known.fold("/".to_owned(), |folder, name| join(&folder, name));
        match self.footprints.filled.len() < MOST_FOOTPRINTS {
            true => self.footprints.filled.push(folder),
            false => self.footprints.filled = vec!["/".to_owned()],
        }
    }

    pub fn note_copied(&mut self, file: &str) {
        if self.footprints.copied.len() < MOST_FOOTPRINTS {
            self.footprints.copied.push(self.absolute(file));
        }
    }

    pub(super) fn is_copied_by_text(&self, path: &str) -> bool {
        self.footprints.copied.iter().any(|file| self.resolve(file, false) == path)
    }

    pub fn note_tested(&self, file: &str) {
        let mut tested = self.footprints.tested.borrow_mut();
        if tested.len() < MOST_FOOTPRINTS {
            tested.push(self.absolute(file));
        }
    }

    pub(super) fn is_tested_by_text(&self, path: &str) -> bool {
        self.footprints.tested.borrow().iter().any(|file| self.resolve(file, true) == path)
    }

    pub(super) fn is_filled(&self, path: &str) -> bool {
        let overlaps =
            |filled: &String| below(path, filled).is_some() || super::may_hold(path, filled);
        self.footprints.filled.iter().any(overlaps)
    }

    /// Whether a path lies in a folder that the text makes, and moves nothing into.
    pub(super) fn is_made_by_text(&self, path: &str) -> bool {
        self.setting.remote.is_none()
            && self.footprints.made.iter().any(|made| below(path, made).is_some())
            && !self.is_filled(path)
    }
}
