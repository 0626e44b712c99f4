//! A reported call, with its paths as we see them.

use std::path::{Path, PathBuf};

use hermes_shim_preload::change::{Action, detail};
use hermes_shim_rules::files::Places;

use super::Actor;
use super::locate::{Located, locate};
use crate::protocol::question::Report;
use crate::undo::Operation;
use crate::undo::disk::{Cursor, mounts};
use crate::undo::model::FileState;

pub struct ReportedCall {
    pub action: Action,
    pub first: PathBuf,
    pub second: Option<PathBuf>,
    /// Other spellings, which may be protected where the real path is not.
    pub named: Vec<PathBuf>,
    pub details: u16,
    /// Nothing says that it will fail.
    pub looks_possible: bool,
}

impl ReportedCall {
    /// Whether [`Self::of`] or the judge may have to wait for a mount.
    pub fn may_be_slow(report: &Report) -> bool {
        let has_second = !report.second.as_os_str().is_empty();
        report.summary.has(detail::UNRESOLVED)
            || mounts::is_slow(&report.first)
            || has_second && mounts::is_slow(&report.second)
    }

    /// `None` if the call will fail, or changes nothing that we can see.
    pub fn of(actor: &Actor, report: &Report, thread: i32) -> Option<Self> {
        let summary = report.summary;
        let has_second = matches!(summary.action, Action::Rename | Action::Link);
        let flagged = Some(report.flagged.clone()).filter(|path| path.is_absolute());
        let mut call = Self {
            action: summary.action,
            first: report.first.clone(),
            second: has_second.then(|| report.second.clone()),
            named: flagged.into_iter().collect(),
            details: summary.details,
            looks_possible: true,
        };
        if summary.has(detail::UNRESOLVED) || actor.foreign_view.is_some() {
            call.locate(actor, thread)?;
            call.will_change().then_some(())?;
        }
        let is_plain = |path: &Path| {
            let may_climb =
                memchr::memmem::find(path.as_os_str().as_encoded_bytes(), b"/..").is_some();
            path.is_absolute()
                && path.file_name().is_some()
                && !(may_climb && path.iter().any(|name| name == ".."))
        };
        (is_plain(&call.first) && call.second.as_deref().is_none_or(is_plain)).then_some(call)
    }

    fn locate(&mut self, actor: &Actor, thread: i32) -> Option<()> {
        let is_foreign = actor.foreign_view.is_some();
        let first = locate(thread, is_foreign, &self.first, self.has(detail::FOLLOWS));
        let second = self.second.as_ref().map(|second| locate(thread, is_foreign, second, false));
        let (mut first, mut second) = match (first, second) {
            (Some(first), Some(second)) => (first, Some(second?)),
            // The source of a link may have no name yet.
            (None, Some(_)) if self.action == Action::Link => {
                self.action = Action::Make;
                self.first = self.second.take()?;
                self.details = 0;
                return self.locate(actor, thread);
            }
            (first, _) => (first?, None),
        };
        // The pid may have gone to a process that sees more.
        if is_foreign && actor.process.link("ns/mnt") != actor.foreign_view {
            return None;
        }
        let changes_names = !matches!(self.action, Action::Open | Action::Truncate | Action::Mode);
        if is_foreign {
            let in_reach =
                |one: Located| one.in_our_view(thread).filter(|one| one.is_writable(changes_names));
            first = in_reach(first)?;
            second = match second {
                Some(second) => Some(in_reach(second)?),
                None => None,
            };
        }
        if self.action == Action::Rename
            && second.as_ref().is_some_and(|it| first.is_on_another_mount(it))
        {
            self.details |= detail::CROSSES;
        }
        let is_open_to_us = match changes_names {
            true => {
                first.is_in_open_folder() && second.as_ref().is_none_or(Located::is_in_open_folder)
            }
            false => self.action != Action::Open || !first.is_write_protected(),
        };
        self.looks_possible = is_open_to_us || !actor.process.shares_our_users();
        self.named.push(first.named);
        self.first = first.path;
        self.second = second.map(|second| second.path);
        Some(())
    }

    pub fn has(&self, detail: u16) -> bool {
        self.details & detail != 0
    }

    /// Looks at the paths, as the library does for those that it reports resolved.
    fn will_change(&mut self) -> bool {
        if self.has(detail::NEW) {
            return matches!(self.action, Action::Open | Action::Make);
        }
        let target = self.second.as_deref().and_then(status);
        match (self.action, status(&self.first)) {
            (Action::Open | Action::Make, None) => {
                self.details |= detail::NEW;
                self.action == Action::Make || self.has(detail::CREATES)
            }
            (Action::Open, Some(state)) => {
                state.is_file()
                    && !self.has(detail::EXCLUSIVE)
                    && self.has(detail::WRITES | detail::TRUNCATES)
            }
            (Action::Link, _) => target.is_none(),
            (Action::Make, _) | (_, None) => false,
            (Action::Truncate, Some(state)) => state.is_file(),
            (Action::Remove, Some(state)) => state.is_folder() == self.has(detail::FOLDER),
            (Action::Rename, _) if self.has(detail::CROSSES) => true,
            (Action::Rename, _) if self.has(detail::EXCHANGES) => target.is_some(),
            (Action::Rename, Some(state)) => target.is_none_or(|target| {
                !self.has(detail::EXCLUSIVE) && target.is_folder() == state.is_folder()
            }),
            _ => true,
        }
    }

    /// Whether it only sets up, or takes down unused, what the program needs for itself.
    pub fn is_scaffolding(&self, actor: &Actor, places: &Places) -> bool {
        if !actor.policy.is_scaffolding(places, &self.first, true) {
            return false;
        }
        let state = (!self.has(detail::NEW)).then(|| status(&self.first)).flatten();
        let is_folder =
            self.has(detail::FOLDER) || state.as_ref().is_some_and(FileState::is_folder);
        let loses_nothing = match self.action {
            Action::Open | Action::Make => state.is_none(),
            Action::Remove => is_folder || state.is_some_and(|state| state.size == 0),
            action => action == Action::Mode,
        };
        loses_nothing && actor.policy.is_scaffolding(places, &self.first, is_folder)
    }

    pub fn operation(&self) -> Operation<'_> {
        let path = self.first.as_path();
        let to = self.second.as_deref().unwrap_or(path);
        let opens = self.has(detail::WRITES);
        match self.action {
            Action::Open | Action::Make if self.has(detail::NEW) => {
                Operation::Create { path, is_folder: self.has(detail::FOLDER), opens }
            }
            Action::Remove => Operation::Remove(path),
            Action::Mode => Operation::Mode(path),
            Action::Truncate => Operation::Truncate(path),
            Action::Link => Operation::Link { from: path, to },
            Action::Rename if self.has(detail::CROSSES) => Operation::Cross { from: path, to },
            Action::Rename => {
                Operation::Rename { from: path, to, swaps: self.has(detail::EXCHANGES) }
            }
            _ => {
                let appends = self.has(detail::APPENDS);
                Operation::Open { path, appends, truncates: self.has(detail::TRUNCATES), opens }
            }
        }
    }
}

/// What cannot be reached is not there for the caller either.
pub fn status(path: &Path) -> Option<FileState> {
    Cursor::default().find(path).ok()??.status().ok()?
}
