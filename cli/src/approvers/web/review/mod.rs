//! What sessions did to files.

pub mod files;
pub mod report;

use std::collections::HashMap;

use serde::Serialize;

use crate::base::paths::Paths;
use crate::undo::{Error, FileChange, Index, ListedStep, Session, Store};
use files::Counts;

pub struct Journal {
    pub index: Index,
    pub session: Session,
    pub steps: Vec<ListedStep>,
    /// What the whole session did to each file, on balance.
    pub files: Vec<FileChange>,
}

/// A session in a list.
#[derive(Clone, Default, Serialize)]
pub struct Summary {
    steps: usize,
    counts: Counts,
    bytes: u64,
    can_undo: bool,
    can_redo: bool,
    warning: Option<String>,
}

pub struct Journals {
    pub store: Store,
}

impl Journals {
    pub fn new(paths: &Paths) -> Self {
        Self { store: Store::new(paths) }
    }

    pub fn sessions(&self) -> Result<HashMap<String, Session>, Error> {
        let all = self.store.history()?.index.sessions()?;
        Ok(all.into_iter().map(|it| (it.header.run_id.clone(), it)).collect())
    }

    pub fn read(&self, session: Session) -> Result<Journal, Error> {
        let index = self.store.history()?.index;
        let steps = index.steps_of(session.id)?;
        let files = index.net_of(&steps, false)?;
        let steps = steps.into_iter().map(|step| index.listed(step)).collect::<Result<_, _>>()?;
        Ok(Journal { index, session, steps, files })
    }

    pub fn summary(&self, session: &Session) -> Summary {
        let read = || -> Result<Summary, Error> {
            let Journal { index, steps, files, .. } = self.read(session.clone())?;
            let place = session.header.place();
            Ok(Summary {
                steps: steps.len(),
                counts: Counts::of(&files),
                bytes: session.bytes,
                can_undo: index.step_to_undo(place, Some(session.id))?.is_some(),
                can_redo: index.undo_to_redo(place, Some(session.id))?.is_some(),
                warning: session.warning.clone(),
            })
        };
        read().unwrap_or_else(|error| Summary {
            warning: Some(error.to_string()),
            ..Summary::default()
        })
    }
}
