//! Whether what a command would do could be undone.

use std::path::Path;
use std::time::{Duration, Instant};

use hermes_shim_rules::{Finding, Stake};

use crate::backstop;
use crate::base::paths::find_program;
use crate::session::Settings;
use crate::undo::model::FileState;
use crate::undo::{Classifier, Store, Treatment, disk};

/// These run their command where the library cannot follow.
const OTHER_USERS: [&str; 5] = ["sudo", "doas", "su", "pkexec", "run0"];
/// So many files are searched however long it takes, or a busy machine would change the answer.
const ALWAYS_SEARCHED: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Prospect {
    Undoable,
    /// Why not.
    Final(String),
}

impl Prospect {
    /// Searches the command's files for at most `limit`.
    pub fn of(settings: &Settings, command: &str, findings: &[Finding], limit: Duration) -> Self {
        check(settings, command, findings, Instant::now() + limit)
            .map_or_else(Self::Final, |()| Self::Undoable)
    }

    pub fn sentence(&self) -> String {
        match self {
            Self::Undoable => "can be undone: its files are saved first".into(),
            Self::Final(why) => format!("cannot be undone: {why}"),
        }
    }
}

fn check(
    settings: &Settings,
    command: &str,
    findings: &[Finding],
    deadline: Instant,
) -> Result<(), String> {
    let changes_files = |finding: &Finding| {
        let is_about_files = finding.is_only_about_files() || finding.is_about_saved_files();
        is_about_files
            && (!finding.stakes.is_empty()
                || !finding.targets.is_empty()
                    && finding.rule.starts_with("protected.")
                    && finding.targets.iter().all(|target| target.starts_with('/')))
    };
    if !findings.iter().all(changes_files) {
        return Err("undo reaches only the files of this machine".into());
    }
    if !settings.saves_files() {
        return Err("this session saves no files".into());
    }
    let names_another_user =
        || command.split(|c: char| !c.is_alphanumeric()).any(|word| OTHER_USERS.contains(&word));
    let is_closed = |finding: &Finding| {
        find_program(finding.program.as_ref())
            .is_ok_and(|path| backstop::need::reason(&path, &[]).is_some())
    };
    if !settings.backstop
        && (names_another_user() || command.contains("busybox") || findings.iter().any(is_closed))
    {
        return Err("only the backstop would see its changes".into());
    }
    let store = Store::new(&settings.paths);
    let mut search = Search {
        classifier: Classifier::new(
            &settings.paths,
            settings.workspace.as_deref(),
            &settings.undo.exclude,
        ),
        store_device: store.writable_device().ok_or("the store cannot be written")?,
        room: store.spare_room().into(),
        max_copy: settings.undo.max_copy,
        searched: 0,
        deadline,
    };
    for finding in findings {
        let can_link = (finding.rule.starts_with("delete.") || finding.rule.starts_with("git."))
            && finding.rule != "delete.precious";
        for stake in &finding.stakes {
            match stake {
                Stake::Tree(path) => search.tree(path, can_link)?,
                // Git unlinks what it replaces, so on the store's own disk any size is saved.
                Stake::Uncommitted { dir, .. } | Stake::Untracked { dir, .. } => {
                    let is_simple = settings.undo.exclude.is_empty()
                        && disk::state_at(dir)
                            .ok()
                            .flatten()
                            .is_some_and(|state| state.device == search.store_device);
                    if is_simple {
                        search.file(dir, &FileState::default(), true)?
                    } else {
                        search.tree(dir, true)?
                    }
                }
                Stake::Commits { dir, .. } => search.file(dir, &FileState::default(), true)?,
                Stake::Push { .. } => {}
            }
        }
    }
    Ok(())
}

struct Search {
    classifier: Classifier,
    store_device: u64,
    room: i128,
    max_copy: u64,
    searched: usize,
    deadline: Instant,
}

impl Search {
    fn tree(&mut self, top: &Path, can_link: bool) -> Result<(), String> {
        let Ok(Some(state)) = disk::state_at(top) else { return Ok(()) };
        let mut result = self.file(top, &state, can_link);
        if result.is_ok() && state.is_folder() {
            let walked = disk::walk(top, |path, state| {
                if result.is_ok() {
                    result = self.file(path, state, can_link);
                }
                result.is_ok()
            });
            walked.map_err(|error| format!("{} cannot be searched: {error}", top.display()))?;
        }
        result
    }

    fn file(&mut self, path: &Path, state: &FileState, can_link: bool) -> Result<(), String> {
        self.searched += 1;
        if self.searched > ALWAYS_SEARCHED && Instant::now() > self.deadline {
            return Err("there are too many files to be sure".into());
        }
        match self.classifier.treatment_of(path, state) {
            Treatment::Saved(..) => {}
            Treatment::ToolMade => return Ok(()),
            _ => return Err(format!("{} is not saved", path.display())),
        }
        let copied = if state.is_file() && !(can_link && state.device == self.store_device) {
            state.size
        } else {
            0
        };
        self.room -= i128::from(copied);
        match () {
            () if copied > self.max_copy => {
                Err(format!("{} is larger than undo.max_copy", path.display()))
            }
            () if self.room < 0 => Err("the store's disk is nearly full".into()),
            () => Ok(()),
        }
    }
}
