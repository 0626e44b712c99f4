//! Rule packs: what programs do and which of it is dangerous, as data.
//!
//! The built-in packs are linked when the crate is built. A user's packs are linked when a judge is
//! made, and are applied beside the built-in ones, never merged into them. So no pack can relax a
//! rule, whoever wrote it.

pub(crate) mod args;
pub(crate) mod builtin;
pub(crate) mod link;
pub(crate) mod notation;
pub(crate) mod schema;
mod slips;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use link::PackError;
use link::Program;
pub use schema::Rule;
use schema::{PackFile, ProgramEntry};

/// A user's pack.
#[derive(Clone, Debug)]
pub struct Pack {
    contents: PackFile,
    file: PathBuf,
    warnings: Vec<String>,
}

impl Pack {
    /// Reads `text`. `file` only names it in errors and listings.
    pub fn parse(file: &Path, text: &str) -> Result<Self, PackError> {
        Self::parse_beside(&[], file, text)
    }

    /// As [`Self::parse`], for a pack that may not take an id from the `earlier` ones.
    pub fn parse_beside(earlier: &[Pack], file: &Path, text: &str) -> Result<Self, PackError> {
        let mut pack = link::read(file, text).map_err(|error| slips::explain(error, text))?;
        let fail = |needle: &str, cause: String| Err(PackError::near(file, text, needle, cause));
        if !pack.lists.is_empty() {
            return fail("[lists", "only built-in packs have [lists]; remove it".to_owned());
        }
        if !pack.owners.is_empty() {
            return fail("[[owner", "only built-in packs have [[owner]]; remove it".to_owned());
        }
        if pack.entries.iter().any(|entry| entry.logic.is_some()) {
            return fail("logic", "only built-in packs have `logic`; remove it".to_owned());
        }
        for rule in &mut pack.rules {
            let id = &rule.id;
            if builtin::rule(id).is_some() {
                return fail(id, format!("`{id}` is a built-in rule; choose another id"));
            }
            if let Some(other) = earlier.iter().flat_map(Pack::rules).find(|other| other.id == *id)
            {
                return fail(
                    id,
                    format!("`{id}` is defined in {} too; choose another id", other.pack),
                );
            }
            if rule.patterns.is_empty() && rule.paths.is_empty() {
                return fail(id, format!("`{id}` can never apply; give it `match` or `paths`"));
            }
            rule.pack = file.display().to_string();
        }
        let warnings = slips::mend(&mut pack, file, text);
        Ok(Self { contents: pack, file: file.to_owned(), warnings })
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    /// What is valid and doubtful in it, each with its file and line.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn rules(&self) -> &[Rule] {
        &self.contents.rules
    }

    /// The pack's programs. Each reads its options as the built-in one of that name does.
    pub(crate) fn programs(&self) -> BTreeMap<String, Program> {
        let mut programs = link::link(&[&self.contents]);
        for (name, program) in &mut programs {
            let Some(known) = builtin::program(name) else { continue };
            program.style = known.style;
            program.implied.extend(known.implied.iter().cloned());
            program.entries.extend(known.entries.iter().map(|entry| ProgramEntry {
                when: entry.when.clone(),
                options: entry.options.clone(),
                last_options: entry.last_options.clone(),
                rest: entry.options_end(),
                ..ProgramEntry::default()
            }));
        }
        programs
    }
}
