//! Whether all that git is about to throw away is the session's own work.
//!
//! That the session has touched a file proves nothing: it may have added a line to the user's
//! uncommitted edit, or have stashed or committed that edit. So a path counts as the session's only
//! if git keeps every content that anybody else has left there.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hermes_shim_rules::{Finding, Stake};
use ring::digest;

use super::Files;
use crate::base::procfs::Process;
use crate::base::sync::lock;
use crate::session::world;
use crate::undo::disk::{Location, Source, state_at};
use crate::undo::model::{Change, Content, Edit, FileState, RepositoryEdit};
use crate::undo::{FileChange, Index, Session, Store, Treatment};

/// What takes longer to prove, or is larger, is asked about.
const PATIENCE: Duration = Duration::from_secs(3);
const MOST_CHANGES: i64 = 50_000;
const MOST_PATHS: usize = 1000;
const LARGEST_FILE: u64 = 16 << 20;

impl Files {
    pub fn is_own_work(&self, findings: &[Finding]) -> bool {
        let is_gits = |finding: &Finding| {
            // Removing a work tree loses more than its stake tells.
            finding.rule.starts_with("git.")
                && finding.rule != "git.worktree-remove"
                && !finding.stakes.is_empty()
        };
        if !findings.iter().all(is_gits) || !self.examiner.settings().saves_files() {
            return false;
        }
        // Where the record or git cannot tell, there is no proof.
        let Some(record) = Record::read(self) else { return false };
        findings.iter().flat_map(|it| &it.stakes).all(|it| record.is_own(it) == Some(true))
    }

    /// Whether one of these processes has been let pass because all would be saved.
    pub fn has_promised(&self, processes: &[Process]) -> bool {
        let promised = lock(&self.promised);
        processes.iter().any(|process| promised.contains(&process.id))
    }
}

/// What the session has done so far.
struct Record<'a> {
    files: &'a Files,
    index: Index,
    session: Session,
    changes: Vec<Change>,
    net: Vec<FileChange>,
    deadline: Instant,
}

impl<'a> Record<'a> {
    fn read(files: &'a Files) -> Option<Self> {
        let settings = files.examiner.settings();
        let index = Store::new(&settings.paths).with_limits(&settings.undo).history().ok()?.index;
        let session = index.session(&settings.run_id).ok()?;
        let changes = index.few_changes_in(session.id, MOST_CHANGES).ok()??;
        let net = index.listing(changes.clone()).ok()?;
        Some(Self { files, index, session, changes, net, deadline: Instant::now() + PATIENCE })
    }

    /// The entries of git's output, each of which ends in `end`.
    fn git(&self, dir: &Path, args: &[impl AsRef<OsStr>], end: u8) -> Option<Vec<Vec<u8>>> {
        let output = world::git(dir, args, self.deadline.checked_duration_since(Instant::now())?)?;
        let entries = output.split(|&byte| byte == end).filter(|entry| !entry.is_empty());
        Some(entries.map(<[u8]>::to_vec).collect())
    }

    fn lines(&self, dir: &Path, args: &[&str]) -> Option<Vec<String>> {
        let lines = self.git(dir, args, b'\n')?;
        Some(lines.iter().map(|line| String::from_utf8_lossy(line).into_owned()).collect())
    }

    fn top(&self, dir: &Path) -> Option<PathBuf> {
        Some(path_of(self.git(dir, &["rev-parse", "--show-toplevel"], b'\n')?.first()?))
    }

    fn repository_edits(&self) -> impl Iterator<Item = &RepositoryEdit> {
        self.changes.iter().filter_map(|change| match &change.edit {
            Edit::Repository(edit) => Some(&**edit),
            _ => None,
        })
    }

    fn is_own(&self, stake: &Stake) -> Option<bool> {
        match stake {
            Stake::Uncommitted { dir, pathspecs } => self.owns_edits(dir, pathspecs),
            Stake::Untracked { dir, pathspecs, ignored } => {
                self.owns_untracked(dir, pathspecs, *ignored)
            }
            Stake::Commits { dir, revisions } => self.owns_commits(dir, revisions),
            Stake::Tree(_) | Stake::Push { .. } => Some(false),
        }
    }

    fn owns_edits(&self, dir: &Path, pathspecs: &[String]) -> Option<bool> {
        let mut args = vec!["status", "--porcelain=v2", "-z", "--no-renames", "-uno"];
        args.extend(["--ignore-submodules", "--"]);
        args.extend(pathspecs.iter().map(String::as_str));
        let top = self.top(dir)?;
        let mut paths = Vec::new();
        for entry in self.git(dir, &args, 0)? {
            let fields: Vec<&[u8]> = entry.splitn(9, |&byte| byte == b' ').collect();
            let [b"1", [staging, _], _, _, _, _, _, staged, name] = fields[..] else { return None };
            let path = path_of(name);
            let is_staged_edit = !b".D".contains(staging);
            if is_staged_edit && !self.has_recorded(&top.join(&path), staged) {
                return Some(false);
            }
            paths.push(path);
        }
        Some(!paths.is_empty() && self.keeps_others_work(&top, &paths, &[])?)
    }

    fn owns_untracked(&self, dir: &Path, pathspecs: &[String], ignored: bool) -> Option<bool> {
        let mut args = vec!["ls-files", "-z", "--others", "--directory", "--no-empty-directory"];
        args.extend((!ignored).then_some("--exclude-standard"));
        args.push("--");
        args.extend(pathspecs.iter().map(String::as_str));
        let names = self.git(dir, &args, 0)?;
        for name in &names {
            let path: PathBuf = dir.join(path_of(name)).components().collect();
            let state = state_at(&path).ok()??;
            let is_tools = self.files.classifier.treatment_of(&path, &state) == Treatment::ToolMade;
            if !is_tools && self.files.has_made(&path) != Some(true) {
                return Some(false);
            }
        }
        Some(!names.is_empty())
    }

    fn owns_commits(&self, dir: &Path, revisions: &[String]) -> Option<bool> {
        let mut args = vec!["log", "--format=%H %at %P"];
        args.extend(revisions.iter().map(String::as_str).chain(["--"]));
        let commits = self.lines(dir, &args)?;
        let made = self.commits_made(dir);
        let top = self.top(dir)?;
        let mut lost = Vec::new();
        let mut paths = BTreeSet::new();
        for commit in &commits {
            let fields: Vec<&str> = commit.split(' ').collect();
            let [id, written, _, ref other_parents @ ..] = fields[..] else { return None };
            // An amended or rebased commit is new, and is the user's all the same.
            let is_new = written.parse::<i64>().ok()? >= self.session.header.started / 1_000_000;
            if !is_new || !made.contains(id) {
                return Some(false);
            }
            lost.push(id);
            // A stash keeps what was staged, and what was untracked, in its other parents.
            for part in std::iter::once(&id).chain(other_parents) {
                let args = [
                    "diff-tree",
                    "-r",
                    "-m",
                    "--root",
                    "-z",
                    "--no-commit-id",
                    "--name-only",
                    part,
                ];
                paths.extend(self.git(&top, &args, 0)?.iter().map(|name| path_of(name)));
            }
        }
        Some(!lost.is_empty() && self.keeps_others_work(&top, &Vec::from_iter(paths), &lost)?)
    }

    /// The commits and stashes that were not there before one of the session's steps.
    fn commits_made(&self, dir: &Path) -> HashSet<String> {
        let mut made = HashSet::new();
        for edit in self.repository_edits() {
            let stashes = edit.after.stashes.iter().filter(|it| !edit.before.stashes.contains(it));
            made.extend(stashes.map(|stash| stash.commit.clone()));
            let [old, new] = [&edit.before, &edit.after].map(|state| {
                let tips = state.refs.values().chain(&state.head_commit);
                let tips = tips.filter(|tip| tip.symbolic_target().is_none());
                tips.filter_map(|tip| tip.to_str()).collect::<Vec<&str>>()
            });
            if new.iter().any(|tip| !old.contains(tip)) {
                let start = ["rev-list", "--max-count=1000"];
                let args = [&start[..], &new, &["--not"], &old, &["--"]].concat();
                // It fails for an edit of another repository.
                made.extend(self.lines(dir, &args).unwrap_or_default());
            }
        }
        made
    }

    /// Whether all that the session has found at these paths is in a commit that is not `lost`.
    fn keeps_others_work(&self, top: &Path, paths: &[PathBuf], lost: &[&str]) -> Option<bool> {
        if paths.len() > MOST_PATHS {
            return None;
        }
        let mut unproven = Vec::new();
        for path in paths {
            unproven.extend(self.others_contents(&top.join(path))?);
        }
        let states = self.repository_edits().flat_map(|edit| [&edit.before, &edit.after]);
        let visited = states.filter_map(|state| state.head_commit.as_ref()?.to_str());
        let mut commits = self.lines(top, &["rev-parse", "HEAD"])?;
        commits.extend(BTreeSet::from_iter(visited).into_iter().map(String::from));
        for commit in commits.iter().filter(|commit| !lost.contains(&commit.as_str())) {
            if unproven.is_empty() {
                break;
            }
            let mut args =
                ["--literal-pathspecs", "ls-tree", "-z", commit, "--"].map(OsStr::new).to_vec();
            args.extend(paths.iter().map(|path| path.as_os_str()));
            // It fails for a commit of another repository.
            let entries = self.git(top, &args, 0).unwrap_or_default();
            let kept: HashSet<&[u8]> = entries
                .iter()
                .filter_map(|it| it.split(|byte| b" \t".contains(byte)).nth(2))
                .collect();
            unproven.retain(|bytes| !kept.contains(blob_id(bytes, commit.len()).as_bytes()));
        }
        Some(unproven.is_empty())
    }

    /// What the session has found at a path, and what is there now unless the session left it so.
    fn others_contents(&self, path: &Path) -> Option<Vec<Vec<u8>>> {
        let own = self.net.iter().filter(|file| file.path == path);
        let edits: Vec<_> = own.flat_map(|file| &file.edits).collect();
        let mut contents = Vec::new();
        for edit in &edits {
            if edit.is_foreign {
                return None;
            }
            if let Some(found) = &edit.before {
                contents.push(self.bytes_of(found)?);
            }
        }
        if let Some(state) = state_at(path).ok()? {
            if !state.is_file() || state.size > LARGEST_FILE {
                return None;
            }
            let source = Source::open(&Location::open(path).ok()?).ok()?;
            let present = FileState { content: Content::Summed(source.sum().ok()?), ..state };
            let left = edits.last().and_then(|edit| edit.after.as_ref());
            if !left.is_some_and(|left| left.has_content_of(&present)) {
                contents.push(source.bytes().ok()?);
            }
        }
        Some(contents)
    }

    /// Whether one of the session's steps left this blob at the path.
    fn has_recorded(&self, path: &Path, blob: &[u8]) -> bool {
        let edits = self.changes.iter().filter(|it| it.path == path).filter_map(Change::as_file);
        let net = self.net.iter().filter(|file| file.path == path).flat_map(|file| &file.edits);
        let mut left =
            edits.chain(net).rev().filter_map(|edit| self.bytes_of(edit.after.as_ref()?));
        left.any(|bytes| blob_id(&bytes, blob.len()).as_bytes() == blob)
    }

    fn bytes_of(&self, state: &FileState) -> Option<Vec<u8>> {
        let is_readable = state.is_file() && state.size <= LARGEST_FILE;
        is_readable.then(|| self.index.read(&state.content).ok()?.ok())?
    }
}

fn path_of(name: &[u8]) -> PathBuf {
    OsStr::from_bytes(name).into()
}

/// Git's name for these bytes, in a repository whose names have so many digits.
fn blob_id(bytes: &[u8], digits: usize) -> String {
    let algorithm = if digits == 40 { &digest::SHA1_FOR_LEGACY_USE_ONLY } else { &digest::SHA256 };
    let mut sum = digest::Context::new(algorithm);
    sum.update(format!("blob {}\0", bytes.len()).as_bytes());
    sum.update(bytes);
    sum.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
