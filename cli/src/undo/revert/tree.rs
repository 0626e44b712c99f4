//! What retracing needs of the files, real or rehearsed.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;

use crate::undo::format::{ChangeId, Content, Look, Op, Stamp};
use crate::undo::history::Record;

/// What a path is to become.
#[derive(Clone, Default)]
pub struct Goal<'h> {
    /// With none, it is to go.
    pub look: Option<Look>,
    /// The record that has the content. With none, a file keeps its own, up to the size in `look`.
    pub source: Option<&'h Record>,
    /// If the content is to be cut short: the digest that its new end must have.
    pub tail: Option<u64>,
    /// The records that this takes back.
    pub reverts: Vec<ChangeId>,
}

impl<'h> Goal<'h> {
    /// Goes one record further back.
    pub fn extend(&mut self, record: &'h Record) {
        let change = &record.change;
        match change.content {
            Content::Prefix(tail) => self.tail = Some(tail),
            _ if change.op == Op::Mode => {}
            _ => (self.source, self.tail) = (change.before.as_ref().map(|_| record), None),
        }
        self.look.clone_from(&change.before);
        self.reverts.push(change.id);
    }

    /// Whether the old bytes must go into the file that is there, for its other names to show them.
    pub fn is_in_place(&self, now: Option<&Look>) -> bool {
        let was_shared = self.look.as_ref().is_some_and(Look::has_other_names);
        was_shared
            && now.is_some_and(Look::has_other_names)
            && self.source.is_some_and(|source| source.change.op == Op::Write)
    }
}

pub trait Tree<'h> {
    fn look(&mut self, path: &Path) -> io::Result<Option<Look>>;

    /// A file that begins with the content at the path.
    fn read(&mut self, path: &Path) -> io::Result<File>;

    fn names(&mut self, folder: &Path) -> io::Result<Vec<OsString>>;

    /// Saves what is there `now`, and reaches the goal in one step. Returns what is there then.
    fn put(&mut self, path: &Path, now: Option<&Look>, goal: &Goal<'h>)
    -> io::Result<Option<Look>>;

    /// Moves `look` to where nothing is, or `swaps` it with what is there.
    fn shift(
        &mut self,
        from: &Path,
        to: &Path,
        look: &Look,
        swaps: bool,
        reverts: ChangeId,
    ) -> io::Result<()>;

    /// Notes that records are taken back already.
    fn mark(&mut self, path: &Path, reverts: &[ChangeId]);

    /// Notes that a file has the content that it had with another stamp.
    fn note_same(&mut self, now: Stamp, was: Stamp);
}
