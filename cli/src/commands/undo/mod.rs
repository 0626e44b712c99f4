//! `hermes-shim sessions`, `changes`, `undo`, `redo` and `forget`, and what they share.

pub mod changes;
pub mod forget;
mod outline;
pub mod revert;
pub mod sessions;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use hermes_shim_preload::ticket::Ticket;
use indicatif::{ProgressBar, ProgressStyle};

use crate::base::paths::Paths;
use crate::base::text::{announce, escape, size};
use crate::session::{self, Settings, world};
use crate::undo::model::{Class, Time};
use crate::undo::{History, Index, Kind, Session, Store};

/// The store, as far as this process may use it.
pub struct Access {
    pub store: Store,
    pub paths: Paths,
    /// The session that this process is in, which is then the only one in reach.
    pub own: Option<String>,
}

impl Access {
    pub fn new() -> anyhow::Result<Self> {
        if !session::inside() {
            let paths = Paths::from_env();
            return Ok(Self { store: Store::configured(&paths), paths, own: None });
        }
        let ticket = session::enclosing_ticket().unwrap_or_default();
        let settings = Ticket::parse(&ticket).and_then(|ticket| Settings::of_ticket(&ticket));
        let store = settings.as_ref().map(|it| Store::new(&it.paths).with_limits(&it.undo));
        match settings.zip(store).filter(|(settings, _)| !settings.is_sandboxed) {
            Some((settings, _)) if !settings.undo.enabled => {
                bail!("this session saves nothing, as undo is switched off")
            }
            Some((settings, store)) if store.writable_device().is_some() => {
                Ok(Self { store, paths: settings.paths, own: Some(settings.run_id) })
            }
            _ => bail!(
                "the undo store is out of reach from inside a sandbox; ask the user to run this in a terminal of their own"
            ),
        }
    }

    /// The index, after telling the user of anything that it lacks.
    pub fn index(&self) -> anyhow::Result<Index> {
        let History { index, warnings } = self.store.history()?;
        for warning in warnings {
            announce(warning);
        }
        Ok(index)
    }

    /// The id that `--session` gives, or else that of the caller's own session.
    pub fn session_id<'a>(&'a self, given: Option<&'a str>) -> anyhow::Result<Option<&'a str>> {
        if let Some(own) = &self.own {
            ensure!(
                given.is_none_or(|id| own.starts_with(id)),
                "inside a session, only that session ({own}) is in reach"
            );
        }
        Ok(self.own.as_deref().or(given))
    }

    /// That session, else the one of this workspace's latest change.
    pub fn session(&self, index: &Index, given: Option<&str>) -> anyhow::Result<Option<Session>> {
        if let Some(id) = self.session_id(given)? {
            return Ok(Some(index.session(id)?));
        }
        let cwd =
            std::env::current_dir().context("cannot tell the current folder; give --session ID")?;
        let place = index.place_of(&cwd, world::workspace_of(&cwd, &self.paths).as_deref())?;
        Ok(index.latest_session(&place)?)
    }
}

const NO_SESSION: &str =
    "no session that was started here has changed anything; `hermes-shim sessions` lists all";

/// It shows only on a terminal.
fn progress_bar(what: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {elapsed}")
        .expect("the template is valid");
    ProgressBar::new(1).with_style(style).with_message(what)
}

/// Paths as the journal has them: absolute, with the links of their folders resolved. A link at the
/// end stands for itself and for what it leads to.
fn recorded_paths(given: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for path in given {
        let path = std::path::absolute(path)
            .with_context(|| format!("`{}` is not a path", path.display()))?;
        let mut real = PathBuf::new();
        for name in &path {
            real = real.canonicalize().unwrap_or(real);
            if name == ".." {
                real.pop();
            } else {
                real.push(name);
            }
        }
        paths.extend(real.canonicalize().ok().filter(|target| *target != real));
        paths.push(real);
    }
    Ok(paths)
}

/// Shows paths as a person in this folder would write them.
struct Namer {
    cwd: PathBuf,
    workspace: Option<PathBuf>,
    home: PathBuf,
}

impl Namer {
    fn new(paths: &Paths) -> Self {
        let cwd = std::env::current_dir().unwrap_or_default();
        Self {
            workspace: world::workspace_of(&cwd, paths),
            cwd,
            home: paths.home.canonicalize().unwrap_or_else(|_| paths.home.clone()),
        }
    }

    fn name(&self, path: &Path) -> String {
        if let Some(title) = crate::undo::model::external_title(path) {
            return escape(&title).into_owned();
        }
        let is_near = self.workspace.as_ref().is_some_and(|workspace| path.starts_with(workspace));
        let mut above = self
            .cwd
            .ancestors()
            .enumerate()
            .take(if is_near { usize::MAX } else { 1 })
            .filter(|(_, folder)| folder.parent().is_some());
        let relative = above.find_map(|(up, folder)| {
            Some(PathBuf::from("../".repeat(up)).join(path.strip_prefix(folder).ok()?))
        });
        let in_home =
            || {
                Some(Path::new("~").join(
                    path.strip_prefix(&self.home).ok().filter(|_| self.home.parent().is_some())?,
                ))
            };
        let shown = relative.or_else(in_home).unwrap_or_else(|| path.to_owned());
        let chunks = shown.as_os_str().as_encoded_bytes().utf8_chunks();
        let text: String = chunks
            .map(|chunk| format!("{}{}", escape(chunk.valid()), chunk.invalid().escape_ascii()))
            .collect();
        if text.is_empty() { ".".into() } else { text.trim_end_matches('/').into() }
    }
}

fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

fn ago(time: Time) -> String {
    let seconds = (crate::undo::model::now() - time) / 1_000_000;
    let unit = [(86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second")]
        .into_iter()
        .find(|(length, _)| seconds >= *length);
    unit.map_or("just now".into(), |(length, name)| {
        format!("{} ago", count((seconds / length) as usize, name))
    })
}

/// When `exec` ends on a terminal, says what the session has destroyed.
pub fn sum_up(settings: &Settings) {
    if !settings.saves_files() || !std::io::stderr().is_terminal() {
        return;
    }
    let store = Store::new(&settings.paths).with_limits(&settings.undo);
    let read = || -> anyhow::Result<_> {
        let index = store.history()?.index;
        let session = index.session(&settings.run_id)?;
        let mut steps = index.steps_of(session.id)?;
        steps.retain(|step| step.is_shown);
        let mut files = Vec::new();
        for step in steps {
            files.extend(index.listed(step)?.files);
        }
        Ok((session, files))
    };
    // `changes` says what is wrong with a store that cannot be read.
    let Ok((session, mut lost)) = read() else { return };
    lost.retain(|file| {
        let is_plain = !file.is_folder
            && file.class == Class::Shown
            && file.repository().is_none()
            && file.external.is_none();
        matches!(file.kind, Kind::Deleted | Kind::Changed) && is_plain && !file.is_undone
    });
    let paths: std::collections::HashSet<&Path> =
        lost.iter().map(|file| file.path.as_path()).collect();
    let unsaved = lost.iter().filter(|file| file.unsaved.is_some()).count();
    let unsaved = if unsaved > 0 { format!(", {unsaved} not saved") } else { String::new() };
    if !paths.is_empty() {
        announce(format_args!(
            "{} deleted or overwritten ({} held{unsaved}). See `hermes-shim changes`; take back with `hermes-shim undo`.",
            count(paths.len(), "file"),
            size(session.bytes)
        ));
    }
}
