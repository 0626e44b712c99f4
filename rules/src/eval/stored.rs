//! Files on the disk whose contents a program acts on, such as the SQL that a client is given.
//!
//! Most files that a text names are never opened. A mark stands for the contents and flows through
//! pipes and redirections, and the file is read only when the mark reaches such a program.

use super::{Eval, Origin};
use crate::value::{self, OUTPUT};
use crate::world::{FileKind, FileStart};

/// Of a longer file only the start is read. That is where a dump drops what it replaces.
const MOST_READ: usize = 1 << 20;
/// Marks are few, and a text that names more files than this needs them for other things.
const MOST_MARKS: usize = 4096;
/// A wildcard is followed to this many files.
const MOST_MATCHES: usize = 256;

impl Eval<'_> {
    /// As [`Self::contents_or_input`], with a mark for each file on the disk that is meant.
    pub fn marked_contents(&mut self, file: &str, stdin: &str) -> String {
        let contents = self.contents_or_input(file, stdin);
        let is_input = super::redirect::is_input(file);
        if is_input || self.files.contains_key(&self.absolute(file)) {
            return contents;
        }
        let Some(rest) = contents.strip_prefix(OUTPUT) else { return contents };
        let mut marks = String::new();
        for path in self.stored_files(file) {
            if self.origins.len() < MOST_MARKS {
                marks.push(OUTPUT);
                marks += &self.hole(Origin::File(path));
            }
        }
        if marks.is_empty() { contents } else { marks + rest }
    }

    fn stored_files(&self, pattern: &str) -> Vec<String> {
        let Some(pattern) = self.on_host(pattern) else { return Vec::new() };
        let matches = self.matches_of(&self.absolute(&pattern));
        let paths = matches.iter().take(MOST_MATCHES).map(|path| self.resolve(path, true));
        paths.filter(|path| self.kind_of(path) == Some(FileKind::File)).collect()
    }

    pub fn has_stored_file(&self, text: &str) -> bool {
        self.origins_in(text).any(|origin| matches!(origin, Origin::File(_)))
    }

    /// The text after a filter that may drop any line of those files.
    pub fn without_stored_files(&self, mut text: String) -> String {
        if value::has_marks(&text) {
            text.retain(|mark| !matches!(self.origin(mark), Some(Origin::File(_))));
        }
        text
    }

    /// The text with the contents of its files in the place of their marks.
    pub fn read_stored_files(&mut self, text: &str) -> String {
        if !self.has_stored_file(text) {
            return text.to_owned();
        }
        let mut whole = String::new();
        for character in text.chars() {
            let Some(Origin::File(path)) = self.origin(character) else {
                whole.push(character);
                continue;
            };
            let may_read = self.budget.exhausted.is_none();
            let read = || self.local_world.read_start(&value::to_path(path), MOST_READ);
            if let Some(start) = may_read.then(read).flatten() {
                whole.pop();
                whole += &self.admit(start);
            }
        }
        whole
    }

    /// What the exec in hand has as its input. A script's redirections and pipes show only here.
    pub fn read_own_input(&mut self) -> Option<String> {
        // Until a spawned program has a process, the input in sight is its parent's.
        if !self.is_exec || self.setting.shells > 0 || self.scene.pid.is_none() {
            return None;
        }
        let start = self.local_world.read_input(MOST_READ)?;
        Some(self.admit(start))
    }

    fn admit(&mut self, start: FileStart) -> String {
        let mut text = start.text.as_str();
        if !start.is_whole {
            // A statement that is cut short may have lost its condition.
            text = text.rfind(';').map_or(text, |end| &text[..=end]);
        }
        self.budget.spend(text.len());
        format!("{}\n", value::import(text.as_bytes()))
    }
}
