//! The values that a session knows to be secret. They are kept in memory alone, and never forgotten:
//! the file that held one may since hold only its mask.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use hermes_shim_rules::masking::{Place, Source, mask_for, masks_in, may_be_committed};

use super::files::Files;
use super::learning::{Candidate, Candidates};
use super::restoring::{self, Places, Reach, Restored};
use super::tracking::{is_tracked, is_unignored, tracked_among};
use crate::base::sys::lease::has_writer;
use crate::base::text::escape;
use crate::protocol::mask::{self, Masker, Secret};
use crate::session::Settings;

const LARGEST_FILE: u64 = 16 << 20;

pub struct Vault {
    workspace: Option<PathBuf>,
    home: PathBuf,
    files: Files,
    secrets: Vec<Secret>,
    /// Each value that has been met, secret or not.
    considered: HashSet<String>,
    variables: HashSet<(OsString, OsString)>,
    /// How many values have had each first mask.
    counts: HashMap<String, usize>,
    places: Places,
    /// The masks that the agent has been given.
    shown: HashSet<String>,
    /// The files in which a mask has been written, and how far each has been seen to.
    unrestored: BTreeMap<PathBuf, Option<Reach>>,
    /// The masks of the secrets in each other file that the agent's tools have read.
    viewed: HashMap<PathBuf, BTreeSet<String>>,
    key_helpers: HashSet<String>,
    /// For the agent to read.
    notices: Vec<String>,
    /// Why masks stay in a file. It is not told if the file has changed again by then.
    warnings: BTreeMap<PathBuf, String>,
    /// Both kinds, for the audit log.
    unlogged: Vec<String>,
}

impl Vault {
    pub fn new(settings: &Settings) -> Self {
        let mut vault = Self {
            workspace: settings.workspace.clone(),
            home: settings.paths.home.clone(),
            files: Files::new(&settings.paths, settings.workspace.as_deref()),
            secrets: Vec::new(),
            considered: HashSet::new(),
            variables: HashSet::new(),
            counts: HashMap::new(),
            places: Places::default(),
            unrestored: BTreeMap::new(),
            viewed: HashMap::new(),
            key_helpers: HashSet::new(),
            notices: Vec::new(),
            shown: HashSet::new(),
            warnings: BTreeMap::new(),
            unlogged: Vec::new(),
        };
        vault.inspect(&settings.cwd, &Vec::from_iter(std::env::vars_os()));
        // Masks that are older than the session say nothing of its values.
        vault.unrestored.clear();
        vault
    }

    /// Learns all that a command could print which starts in this folder, with this environment.
    pub fn inspect(&mut self, cwd: &Path, env: &[(OsString, OsString)]) {
        self.files.inspect(cwd);
        let mut found = Candidates::default();
        for pair in env {
            if !self.variables.contains(pair) {
                self.variables.insert(pair.clone());
                found.add_variable(&pair.0.to_string_lossy(), &pair.1.to_string_lossy());
            }
        }
        self.learn(found);
    }

    /// Learns from the places that a command names, wherever they are, and looks out for their changes.
    pub fn expect(&mut self, start: &Path, places: &[Place]) {
        let mut cwd = start.to_owned();
        for place in places {
            match place {
                Place::Folder(name) => {
                    cwd = self.resolve(&cwd, name);
                    self.files.expect_in(&cwd);
                }
                Place::File(name) => {
                    self.files.expect(&self.resolve(&cwd, name));
                    // The folder may have been entered in a subshell.
                    self.files.expect(&self.resolve(start, name));
                }
            }
        }
        if !places.is_empty() {
            self.catch_up();
        }
    }

    fn resolve(&self, cwd: &Path, name: &str) -> PathBuf {
        Path::new(name).strip_prefix("~").map_or_else(|_| cwd.join(name), |it| self.home.join(it))
    }

    /// Masks what one of the agent's own tools has returned, for the file or folder that it was given.
    pub fn mask_result(&mut self, result: &[u8], subject: Option<&Path>) -> Vec<u8> {
        if let Some(path) = subject {
            self.files.expect(path);
            self.files.expect_in(path);
            self.catch_up();
        }
        let masked = mask::current().mask(result);
        self.note_shown(&masked);
        if let Some(path) =
            subject.filter(|path| self.viewed.contains_key(*path) || masked != result)
        {
            self.review(path);
        }
        masked
    }

    /// Tells the agent if it has written a mask over its secret, in a file where none is put back.
    fn review(&mut self, path: &Path) {
        if self.files.is_known(path) {
            return;
        }
        // What is no readable file has lost nothing to a mask.
        let Ok(text) = open(path).and_then(|file| read(&file)) else { return };
        let held: BTreeSet<String> =
            mask::current().secrets_in(&text).map(|(_, mask)| mask.to_owned()).collect();
        let before = self.viewed.insert(path.to_owned(), held.clone()).unwrap_or_default();
        let mut masks = masks_in(&text).map(|(_, mask)| mask);
        if let Some(mask) = masks.find(|mask| before.contains(*mask) && !held.contains(*mask)) {
            self.warn(
                path,
                &format!(
                    "now has {mask} where it had the secret, which is put back only in env and \
                     credential files. Have it read the variable instead."
                ),
            );
        }
    }

    /// For text that goes to the agent.
    pub fn note_shown(&mut self, text: &[u8]) {
        let masker = mask::current();
        for (_, mask) in masks_in(text) {
            if !self.shown.contains(mask) && masker.has_mask(mask) {
                self.shown.insert(mask.to_owned());
            }
        }
    }

    /// It is readable when a file may have been written.
    pub fn events(&self) -> Option<OwnedFd> {
        self.files.events()
    }

    pub fn has_unrestored(&self) -> bool {
        self.unrestored.values().any(Option::is_none)
    }

    /// Learns from the files that are known to have changed.
    pub fn catch_up(&mut self) {
        self.learn(Candidates::default());
    }

    fn learn(&mut self, from_variables: Candidates) {
        let mut found = Candidates::default();
        let mut texts = Vec::new();
        for path in self.files.take_changed() {
            // What is gone or unreadable, no command of this user can print.
            let Ok(text) = open(&path).and_then(|file| read(&file)) else { continue };
            // Such as an encrypted copy.
            if text.contains(&0) && str::from_utf8(&text).is_err() {
                continue;
            }
            found.add_file(&path, &text, Source::of(&path));
            if masks_in(&text).next().is_some() {
                self.unrestored.insert(path.clone(), None);
            } else {
                self.unrestored.remove(&path);
                self.warnings.remove(&path);
            }
            texts.push((path, text));
        }
        found.secrets.extend(from_variables.secrets);
        self.key_helpers.extend(found.key_helpers);
        self.admit(found.secrets);
        for (path, text) in texts {
            self.places.note_file(&path, &text, &mask::current());
        }
    }

    fn admit(&mut self, mut candidates: Vec<Candidate>) {
        candidates.retain(|candidate| self.considered.insert(candidate.value.clone()));
        if candidates.is_empty() {
            return;
        }
        let tracked = self.workspace.as_deref().and_then(|it| tracked_among(it, &candidates));
        let tracked = tracked.unwrap_or_default();
        candidates.retain(|it| !tracked.contains(&it.value) && !tracked.contains(&it.written));
        for Candidate { name, value, written } in candidates {
            let count = self.counts.entry(mask_for(&name, 1)).or_default();
            *count += 1;
            let secret = Secret { mask: mask_for(&name, *count), value, written };
            self.places.note_variable(&name, &secret);
            self.secrets.push(secret);
        }
        mask::set_current(Masker::new(&self.secrets));
    }

    /// Whether an agent's settings name this command as the one that gives it a key.
    pub fn is_key_helper(&self, command: &str) -> bool {
        self.key_helpers.contains(command)
    }

    /// The files that have masks to be replaced by their values, and that nobody is still writing.
    pub fn take_restorable(&mut self, reach: Reach) -> Vec<PathBuf> {
        self.catch_up();
        let mut due = Vec::new();
        for (path, reached) in &mut self.unrestored {
            if *reached < Some(reach) {
                *reached = Some(reach);
                due.push(path.clone());
            }
        }
        let mut restorable = Vec::new();
        for path in due {
            match self.is_restorable(&path, reach) {
                Ok(true) => restorable.push(path),
                Ok(false) => {}
                Err(error) => self.note_failure(&path, &error),
            }
        }
        restorable
    }

    /// Tells the agent of the masks that will stay.
    fn is_restorable(&mut self, path: &Path, reach: Reach) -> io::Result<bool> {
        let file = open(path)?;
        if has_writer(&file) == Some(true) {
            self.unrestored.insert(path.to_owned(), None);
            return Ok(false);
        }
        let text = read(&file)?;
        let restored = self.restored(path, &text, reach);
        let has_places = restored.text != text;
        let real = path.canonicalize()?;
        // The agent may take a mask for a safe placeholder, in a template of any name.
        let is_new_for_git =
            || !self.places.has_held_any(path) && !real.ends_with(".env") && is_unignored(&real);
        if has_places && (may_be_committed(&real) || is_tracked(&real) || is_new_for_git()) {
            self.warn(
                path,
                "holds a mask. It is meant for git, so no value is put back. Use a placeholder.",
            );
            return Ok(false);
        }
        if let Some(mask) = restored.strays.first() {
            self.warn(
                path,
                &format!(
                    "has {mask} under another name than its value had, so it stays a mask. \
                 Write it under the old name, and then rename that with sed."
                ),
            );
        } else if let Some(mask) = restored.unknown.first().filter(|_| !may_be_committed(&real)) {
            self.warn(
                path,
                &format!("has {mask}, which is not from this session, so it stays a mask."),
            );
        }
        Ok(has_places)
    }

    fn restored(&self, path: &Path, text: &[u8], reach: Reach) -> Restored {
        self.places.restore(path, text, reach, &|mask| self.shown.contains(mask))
    }

    /// For a file from [`Self::take_restorable`].
    pub fn restore(&mut self, path: &Path, reach: Reach) {
        if let Err(error) = self.rewrite(path, reach) {
            // The attempt itself counts as a change, and must not lead to another.
            self.catch_up();
            self.unrestored.remove(path);
            self.note_failure(path, &error);
        }
    }

    fn rewrite(&mut self, path: &Path, reach: Reach) -> io::Result<()> {
        let Some(file) = restoring::open_alone(path)? else {
            self.unrestored.insert(path.to_owned(), None);
            return Ok(());
        };
        let text = read(&file)?;
        let restored = self.restored(path, &text, reach);
        if restored.text != text {
            restoring::overwrite(&file, &restored.text)?;
        }
        if let Some(mask) = restored.assumed.first() {
            self.tell(format!(
                "{} had {mask}, which is not from this session, so it keeps the value that it had \
                 there. Read a file again before you copy a mask from it.",
                path.display()
            ));
        }
        Ok(())
    }

    fn note_failure(&mut self, path: &Path, error: &io::Error) {
        if error.kind() != io::ErrorKind::NotFound {
            self.warn(
                path,
                &format!(
                    "holds masks, and their values cannot be put back: {error}. Tell the user."
                ),
            );
        }
    }

    fn warn(&mut self, path: &Path, problem: &str) {
        let warning =
            format!("{} {problem} If a value was lost, `hermes-shim undo` has it.", path.display());
        if self.warnings.insert(path.to_owned(), warning.clone()).as_ref() != Some(&warning) {
            self.unlogged.push(warning);
        }
    }

    pub fn tell(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.unlogged.push(notice.clone());
            self.notices.push(notice);
        }
    }

    pub fn take_unlogged(&mut self) -> Vec<String> {
        std::mem::take(&mut self.unlogged)
    }

    /// Whether writing this file from a masked view would lose a secret that it holds.
    pub fn would_lose_secret(&self, path: &Path) -> bool {
        let is_restored = self.files.is_known(path) && !may_be_committed(path) && !is_tracked(path);
        let holds_secret = |text: Vec<u8>| mask::current().secrets_in(&text).next().is_some();
        open(path).and_then(|file| read(&file)).is_ok_and(holds_secret) && !is_restored
    }

    /// The new text of a file, with the secrets that the file holds now in the place of their masks.
    /// No secret comes to stand in a file that did not have it. The error says what would be lost.
    pub fn restore_text(path: &Path, text: &[u8]) -> Result<Vec<u8>, String> {
        let present = match open(path).and_then(|file| read(&file)) {
            Ok(present) => present,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(text.to_vec()),
            Err(error) => return Err(format!("its secrets cannot be read to keep them: {error}")),
        };
        restoring::keep_own_secrets(path, &present, text, &mask::current())
    }

    pub fn has_notices(&self) -> bool {
        !self.notices.is_empty() || !self.warnings.is_empty()
    }

    pub fn take_notices(&mut self) -> String {
        let line = |notice: String| format!("hermes-shim: {}\n", escape(&notice));
        let warnings = std::mem::take(&mut self.warnings).into_values();
        self.notices.drain(..).chain(warnings).map(line).collect()
    }
}

/// A `.env` may be a pipe that a password manager feeds, which even to open would disturb.
fn open(path: &Path) -> io::Result<File> {
    if !path.metadata()?.is_file() {
        return Err(io::ErrorKind::NotFound.into());
    }
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

fn read(mut file: &File) -> io::Result<Vec<u8>> {
    if file.metadata()?.len() > LARGEST_FILE {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut text = Vec::new();
    file.read_to_end(&mut text)?;
    Ok(text)
}
