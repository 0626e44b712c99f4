//! A session's journals, read into steps.

use std::collections::HashMap;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;
use hermes_shim_preload::change::Action;

use super::blobs::Blobs;
use super::format::{After, Change, ChangeId, Content, Line, Look, Op, Outcome, Stamp, StepId};
use super::listing::{self, FileChange};
use super::store::{DROPPED, Session, Store};
use super::{is_incidental, journal, spot};
use crate::protocol::question;
use crate::session::socket_in;

/// How long a supervisor may take over its last entries once its session has ended.
const LAST_ENTRIES: Duration = Duration::from_secs(30);
/// When all of a session was killed, a file that changed this soon after its last record counts as
/// changed by the session.
const AFTERMATH: Duration = Duration::from_secs(2);

pub struct History {
    pub session: Session,
    /// The steps that changed something, by their numbers.
    pub steps: Vec<Step>,
    /// How many lines of the journals cannot be read.
    pub damaged: usize,
    /// In the order of their ids.
    pub(super) records: Vec<Record>,
    pub(super) undos: Vec<Undo>,
    pub(super) aliases: Aliases,
    pub(super) blobs: Blobs,
}

pub struct Step {
    pub number: u32,
    pub command: String,
    /// Why it may have changed more than is listed.
    pub gaps: Vec<String>,
    /// Deletions first, then by path.
    pub files: Vec<FileChange>,
    pub(super) id: StepId,
}

pub(super) struct Record {
    pub change: Change,
    pub after: Option<After>,
    /// Its writer was killed, so `after` is what the disk shows now.
    pub is_guessed: bool,
    pub is_undone: bool,
    /// Where its content is now.
    pub blob: Option<ChangeId>,
}

pub(super) struct Undo {
    pub journal: u32,
    pub is_redo: bool,
    pub by_session: bool,
}

/// Leads from the stamp of a restored or rewritten file to the first stamp that its content had.
#[derive(Clone, Default)]
pub(super) struct Aliases(HashMap<Stamp, Stamp>);

impl Aliases {
    pub fn add(&mut self, now: Stamp, was: Stamp) {
        self.0.insert(now, self.first(was));
    }

    pub fn first(&self, stamp: Stamp) -> Stamp {
        self.0.get(&stamp).copied().unwrap_or(stamp)
    }

    pub fn first_inode(&self, look: &Look) -> u64 {
        self.first(look.stamp()).0
    }
}

impl Step {
    pub fn time_ms(&self) -> u64 {
        self.id / 1000
    }

    /// One that ran an unseen program and shows no change has nothing to undo.
    pub fn is_undone(&self) -> bool {
        !self.files.is_empty() && self.files.iter().all(|file| file.is_undone)
    }

    /// Those at or below the paths. With no path, all.
    pub fn files_within(&self, paths: &[std::path::PathBuf]) -> Vec<&FileChange> {
        self.files.iter().filter(|file| file.is_within(paths)).collect()
    }

    pub fn has_work_to_undo(&self) -> bool {
        self.files.iter().any(|file| !file.is_undone)
    }
}

impl Record {
    /// Whether it made a difference.
    pub fn is_effective(&self) -> bool {
        self.after.as_ref().is_none_or(|after| after.outcome != Outcome::Same)
    }

    /// Whether a person would call it a change.
    pub fn counts(&self) -> bool {
        let Change { op, path, before, .. } = &self.change;
        self.is_effective() && *op != Op::Witness && !is_incidental(path, before.is_none())
    }

    pub fn look_after(&self) -> Option<&Look> {
        self.after.as_ref()?.look.as_ref()
    }
}

impl Store {
    /// Reads a session, after its supervisor has brought the journal up to date.
    pub fn history(&self, session: &Session) -> anyhow::Result<History> {
        self.history_after(session, Action::Checkpoint)
    }

    pub(super) fn history_after(
        &self,
        session: &Session,
        request: Action,
    ) -> anyhow::Result<History> {
        session.check_version()?;
        self.catch_up(session, request);
        History::read(session).with_context(|| format!("cannot read {}", session.dir.display()))
    }

    /// Brings the journal up to date, and with it [`Session::revision`].
    pub fn checkpoint(&self, session: &Session) {
        self.catch_up(session, Action::Checkpoint);
    }

    fn catch_up(&self, session: &Session, request: Action) {
        let mut sockets = self
            .paths
            .runtime_dirs()
            .map(|runtime| socket_in(&runtime.join(&session.header.run_id)));
        let is_current =
            sockets.any(|socket| question::request(socket.as_os_str().as_bytes(), request).is_ok());
        let began = Instant::now();
        while !is_current
            && session.is_being_written()
            && !self.is_running(session)
            && began.elapsed() < LAST_ENTRIES
        {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl History {
    fn read(session: &Session) -> io::Result<Self> {
        let (steps, records, undos, aliases) = Default::default();
        let mut history = Self {
            session: session.clone(),
            blobs: Blobs::of(&session.dir),
            damaged: 0,
            steps,
            records,
            undos,
            aliases,
        };
        let (mut commands, mut listed) = (HashMap::new(), Vec::new());
        let mut gaps: HashMap<StepId, Vec<String>> = HashMap::new();
        for number in session.journals() {
            history.damaged += journal::read(&session.journal(number), |line| match line {
                Line::Step { step, command } => drop(commands.insert(step, command)),
                Line::Listed(step) => listed.push(step),
                Line::Gap { step, cause } => gaps.entry(step).or_default().push(cause),
                Line::Change(change) => history.add(change, number),
                Line::After(after) => history
                    .record_mut(after.id)
                    .into_iter()
                    .for_each(|record| record.after = Some(after.clone())),
                Line::Same { now, was } => history.aliases.add(now, was),
                Line::Undo { is_redo, by_session, .. } => {
                    history.undos.push(Undo { journal: number, is_redo, by_session })
                }
                Line::Covered(_) | Line::Dropped { .. } => {}
            })?;
        }
        history.mark_undone();
        history.complete_from_disk();
        history.find_blobs()?;

        let mut by_step: HashMap<StepId, Vec<usize>> = HashMap::new();
        let own = history
            .records
            .iter()
            .enumerate()
            .filter(|(_, record)| record.change.id.0 == 0 && record.counts());
        own.for_each(|(index, record)| by_step.entry(record.change.step).or_default().push(index));
        // A supervisor that was killed has not numbered its last steps.
        let mut unlisted: Vec<StepId> = by_step.keys().chain(gaps.keys()).copied().collect();
        unlisted.sort_unstable();
        let mut seen = std::collections::HashSet::new();
        for (id, number) in
            listed.into_iter().chain(unlisted).filter(|&id| seen.insert(id)).zip(1..)
        {
            let files = listing::of(&history, &by_step.remove(&id).unwrap_or_default());
            let (command, gaps) =
                (commands.remove(&id).unwrap_or_default(), gaps.remove(&id).unwrap_or_default());
            if !files.is_empty() || !gaps.is_empty() {
                history.steps.push(Step { number, command, gaps, files, id });
            }
        }
        Ok(history)
    }

    fn add(&mut self, change: Change, journal: u32) {
        let is_plain = |path: &Path| path.is_absolute() && path.iter().all(|name| name != "..");
        let is_in_order = change.id.0 == journal
            && self.records.last().is_none_or(|last| last.change.id < change.id);
        match is_in_order && is_plain(&change.path) && change.from.as_deref().is_none_or(is_plain) {
            true => self.records.push(Record {
                change,
                after: None,
                is_guessed: false,
                is_undone: false,
                blob: None,
            }),
            false => self.damaged += 1,
        }
    }

    fn record_mut(&mut self, id: ChangeId) -> Option<&mut Record> {
        let index = self.records.binary_search_by_key(&id, |record| record.change.id).ok()?;
        self.records.get_mut(index)
    }

    /// From the newest on, since an undo that has been redone takes nothing back.
    fn mark_undone(&mut self) {
        for index in (0..self.records.len()).rev() {
            let record = &self.records[index];
            if !record.is_undone && record.after.is_some() && record.is_effective() {
                for id in record.change.reverts.clone() {
                    self.record_mut(id).into_iter().for_each(|record| record.is_undone = true);
                }
            }
        }
    }

    /// Finds out what became of the changes that a killed process never closed.
    fn complete_from_disk(&mut self) {
        let is_abandoned = !self.session.is_being_written();
        let is_final = |after: &After| !(after.provisional && is_abandoned);
        if self.records.iter().all(|record| record.after.as_ref().is_some_and(is_final)) {
            return;
        }
        let mut later = std::collections::HashSet::new();
        for record in self.records.iter_mut().rev() {
            let (change, is_last) = (&record.change, later.insert(record.change.path.0.clone()));
            if record.after.as_ref().is_some_and(is_final) {
                continue;
            }
            let written =
                self.session.journal(change.id.0).metadata().and_then(|meta| meta.modified());
            let limit = written.map_or(0, |time| {
                crate::base::clock::epoch_ms(time + AFTERMATH) as i64 * 1_000_000
            });
            let look = (is_last || change.op != Op::Remove)
                .then(|| spot::look(&change.path).ok()?)
                .flatten();
            let outcome = match (&change.before, &look) {
                _ if record.is_undone || !is_last => Outcome::Changed,
                (Some(moved), look)
                    if change.is_move()
                        && look.as_ref().is_none_or(|look| look.inode != moved.inode) =>
                {
                    Outcome::Same
                }
                (None, None) => Outcome::Same,
                (Some(was), Some(now))
                    if !change.is_move()
                        && was.has_form_of(now)
                        && (was.stamp() == now.stamp() || now.is_folder()) =>
                {
                    Outcome::Same
                }
                (_, Some(now)) if now.ctime > limit && !now.is_folder() => Outcome::Foreign,
                _ => Outcome::Changed,
            };
            // What was noted stands, unless the session seems to have gone on after it.
            let is_news = record.after.as_ref().is_none_or(|noted| match noted.outcome {
                Outcome::Same => outcome != Outcome::Same,
                _ if record.is_undone || !is_last => false,
                _ => outcome == Outcome::Changed && noted.look != look,
            });
            if is_news {
                record.after = Some(After { look, ..After::new(change.id, outcome) });
                record.is_guessed = true;
            }
        }
    }

    fn find_blobs(&mut self) -> io::Result<()> {
        let present = self.blobs.list();
        let mut dropped = Vec::new();
        journal::read(&self.session.dir.join(DROPPED), |line| {
            dropped.extend(if let Line::Dropped { first, last, cause } = line {
                Some((first..=last, cause))
            } else {
                None
            });
        })?;
        for record in &mut self.records {
            record.blob = Some(record.change.id).filter(|id| present.binary_search(id).is_ok());
        }
        // A file that was too large to copy went back as it was. Redo has then saved it anew.
        let linked = |record: &Record| {
            record
                .change
                .before
                .as_ref()
                .filter(|_| record.change.content == Content::Link)
                .map(Look::stamp)
        };
        let by_redo = self.records.iter().filter(|record| record.change.id.0 > 0);
        let relinked: HashMap<Stamp, ChangeId> =
            by_redo.filter_map(|record| linked(record).zip(record.blob)).collect();
        for record in self
            .records
            .iter_mut()
            .filter(|record| record.change.is_stored() && record.blob.is_none())
        {
            record.blob = linked(record).and_then(|stamp| relinked.get(&stamp).copied());
            let noted = dropped
                .iter()
                .find(|(ids, _)| ids.contains(&record.change.id))
                .map(|(_, cause)| cause.clone());
            if record.blob.is_none() && (!record.is_undone || noted.is_some()) {
                record.change.content = Content::Lost(
                    noted.unwrap_or_else(|| "its copy is missing from the store".into()),
                );
            }
        }
        Ok(())
    }

    pub fn step(&self, number: u32) -> anyhow::Result<&Step> {
        let id = &self.session.header.run_id;
        let step = self.steps.iter().find(|step| step.number == number);
        step.with_context(|| {
            format!(
                "session {id} has no step {number}; `hermes-shim changes --session {id}` lists them"
            )
        })
    }

    pub fn files(&self) -> impl Iterator<Item = &FileChange> {
        self.steps.iter().flat_map(|step| &step.files)
    }

    /// What all the steps together did to each file, as if they had been one.
    pub fn net_changes(&self) -> Vec<FileChange> {
        let own = self.records_of(0).iter().enumerate().filter(|(_, record)| record.counts());
        listing::of(self, &own.map(|(index, _)| index).collect::<Vec<_>>())
    }

    /// Whether `redo` has anything to take back.
    pub fn can_redo(&self) -> bool {
        self.last_undo().is_some()
    }

    pub(super) fn last_undo(&self) -> Option<&Undo> {
        let stands = |undo: &&Undo| {
            self.records_of(undo.journal).iter().any(|record| {
                record.is_effective()
                    && !record.is_undone
                    && !is_incidental(&record.change.path, record.change.before.is_none())
            })
        };
        self.undos.iter().rev().filter(|undo| !undo.is_redo).find(stands)
    }

    pub(super) fn records_of(&self, journal: u32) -> &[Record] {
        let start =
            |journal: u32| self.records.partition_point(|record| record.change.id.0 < journal);
        &self.records[start(journal)..start(journal + 1)]
    }

    /// What to tell whoever reads a damaged history.
    pub fn warning(&self) -> Option<String> {
        (self.damaged > 0).then(|| {
            let id = &self.session.header.run_id;
            format!("the journal of session {id} is damaged: {} line(s) cannot be read, so some changes may be missing", self.damaged)
        })
    }
}
