//! Paths, commands and numbers, as people type and read them.

use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::base::paths::Paths;
use crate::base::text::escape;
use crate::session::world;
use crate::undo::model::external_title;

const LONGEST_COMMAND: usize = 200;

/// A path as the journal has it: absolute, with the links of its folders resolved.
pub fn recorded_path(given: &Path) -> anyhow::Result<PathBuf> {
    let path = std::path::absolute(given)
        .with_context(|| format!("`{}` is not a path", given.display()))?;
    let mut real = PathBuf::new();
    for name in &path {
        // A folder that is gone has no link to resolve.
        real = real.canonicalize().unwrap_or(real);
        if name == ".." {
            real.pop();
        } else {
            real.push(name);
        }
    }
    Ok(real)
}

/// A link at the end of a path stands for what it leads to, and for itself.
pub fn recorded_paths(given: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for path in given {
        let real = recorded_path(path)?;
        paths.extend(real.canonicalize().ok().filter(|target| *target != real));
        paths.push(real);
    }
    Ok(paths)
}

/// Shows paths as a person in this folder would write them.
pub struct Namer {
    cwd: PathBuf,
    workspace: Option<PathBuf>,
    home: PathBuf,
}

impl Namer {
    pub fn new(paths: &Paths) -> Self {
        let cwd = std::env::current_dir().unwrap_or_default();
        Self { workspace: world::workspace_of(&cwd, paths), cwd, ..Self::from_home(paths) }
    }

    /// Its names are the same in any folder.
    pub fn from_home(paths: &Paths) -> Self {
        let home = paths.home.canonicalize().unwrap_or_else(|_| paths.home.clone());
        Self { cwd: "/".into(), workspace: None, home }
    }

    pub fn name(&self, path: &Path) -> String {
        if let Some(title) = external_title(path) {
            return escape(&title).into_owned();
        }
        let shown = self.relative(path).or_else(|| self.in_home(path));
        match printable(shown.as_deref().unwrap_or(path).as_os_str().as_encoded_bytes()) {
            text if text.is_empty() => ".".into(),
            text => text.trim_end_matches('/').into(),
        }
    }

    fn relative(&self, path: &Path) -> Option<PathBuf> {
        let is_near = self.workspace.as_ref().is_some_and(|workspace| path.starts_with(workspace));
        let folders = self.cwd.ancestors().take(if is_near { usize::MAX } else { 1 });
        folders.filter(|folder| folder.parent().is_some()).enumerate().find_map(|(up, folder)| {
            Some(PathBuf::from("../".repeat(up)).join(path.strip_prefix(folder).ok()?))
        })
    }

    fn in_home(&self, path: &Path) -> Option<PathBuf> {
        self.home.parent()?;
        Some(Path::new("~").join(path.strip_prefix(&self.home).ok()?))
    }
}

/// With control characters, and what is not UTF-8, spelled out.
pub fn printable(bytes: &[u8]) -> String {
    let chunks = bytes.utf8_chunks();
    chunks.map(|it| format!("{}{}", escape(it.valid()), it.invalid().escape_ascii())).collect()
}

/// The same for a line of a file, whose tabs and Windows line end do no harm.
pub fn printable_line(line: &[u8]) -> String {
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    line.split(|&byte| byte == b'\t').map(printable).collect::<Vec<_>>().join("\t")
}

/// A command on one line.
pub fn brief(command: &str) -> String {
    let command = command.trim();
    let start: String = command.chars().take(LONGEST_COMMAND).collect();
    match command.chars().count().saturating_sub(LONGEST_COMMAND) {
        0 => escape(&start).into_owned(),
        more => format!("{}… ({more} more characters)", escape(&start)),
    }
}

pub fn count(number: usize, thing: &str) -> String {
    let plural = if thing.ends_with('s') { "es" } else { "s" };
    format!("{number} {thing}{}", if number == 1 { "" } else { plural })
}
