//! Putting a database or a remote's refs back, once their present state has been kept.

use std::fs::File;
use std::io::Seek;
use std::time::{Duration, Instant};

use super::{Applying, Attempt, changed_meanwhile};
use crate::undo::external::{Client, Contents, Database, Git, Probe, Remote, Tips, Trouble};
use crate::undo::model::{Content, Event, ExternalState, ExternalValue};
use crate::undo::plan::{Action, ExternalWork, Obstacle};

/// How long one database or remote may take.
const PATIENCE: Duration = Duration::from_secs(3600);

impl Applying<'_> {
    pub(super) fn take_back_external(&mut self, action: &Action, work: &ExternalWork) -> Attempt {
        if work.expected.is_like(&work.wanted.value) {
            self.marked.extend(&action.reverts);
            return Ok(());
        }
        let mut bytes = tempfile::tempfile_in(self.index.store().root())?;
        if work.wanted.bytes != Content::Unread {
            self.write_stored(&work.wanted.bytes, &bytes)?;
            bytes.rewind()?;
        }
        let deadline = Instant::now() + PATIENCE;
        match &work.wanted.value {
            ExternalValue::Database { database, contents } => self.load_database(
                action,
                work,
                database,
                contents.as_ref().map(|_| &bytes),
                deadline,
            ),
            ExternalValue::Refs { remote, tips } => {
                self.push_back(action, work, remote, tips, &bytes, deadline)
            }
        }
    }

    fn load_database(
        &mut self,
        action: &Action,
        work: &ExternalWork,
        database: &Database,
        dump: Option<&File>,
        deadline: Instant,
    ) -> Attempt {
        let (client, probe) = Client::reach(database, &work.project, deadline)?;
        let value_of = |contents: Option<Contents>| ExternalValue::Database {
            database: database.clone(),
            contents,
        };
        let present = match &probe {
            None => ExternalState::new(value_of(None), Content::Unread),
            Some(probe) if probe.size > self.index.store().limits().max_copy => {
                return Err(Obstacle::lasting(
                    "what is there cannot be saved: it is larger than undo.max_copy",
                ));
            }
            Some(probe) => {
                let keep = |file: &File| Ok((true, client.dump(probe, file, deadline)?));
                let (contents, bytes) = self.holding.hold_external(keep)?;
                ExternalState::new(value_of(Some(contents)), bytes)
            }
        };
        self.begin_external(action, work, present)?;
        let scratch = self.index.store().root().to_owned();
        let read = |probe: Option<Probe>| -> Result<ExternalValue, Trouble> {
            let file = tempfile::tempfile_in(&scratch)?;
            Ok(value_of(probe.map(|probe| client.dump(&probe, &file, deadline)).transpose()?))
        };
        let mark_of = |probe: &Option<Probe>| probe.as_ref().map(|probe| probe.mark.clone());
        let is_as_kept = || {
            let now = client.probe(deadline)?;
            Ok(mark_of(&now) == mark_of(&probe) || read(now)?.is_like(&work.expected))
        };
        let loaded = client.put_back(dump, &is_as_kept, deadline);
        self.end_external(action, work, loaded)
    }

    fn push_back(
        &mut self,
        action: &Action,
        work: &ExternalWork,
        remote: &Remote,
        wanted: &Tips,
        pack: &File,
        deadline: Instant,
    ) -> Attempt {
        let visit = remote.visit(&Git::until(deadline)?, &self.index.store().scratch_folder()?)?;
        visit.unpack(pack)?;
        let present = self.holding.hold_refs(remote, &visit, wanted)?;
        self.begin_external(action, work, present)?;
        self.end_external(action, work, visit.put_back(wanted))
    }

    fn begin_external(
        &mut self,
        action: &Action,
        work: &ExternalWork,
        present: ExternalState,
    ) -> Attempt {
        if !present.value.is_like(&work.expected) {
            self.holding.release(&present.bytes);
            return Err(changed_meanwhile());
        }
        self.journal.add(&Event::ExternalState {
            path: action.path.as_path().into(),
            state: Box::new(present),
        });
        self.write_ahead(&Event::ExternalIntent(self.intent(action, None))).map(drop)
    }

    fn end_external(
        &mut self,
        action: &Action,
        work: &ExternalWork,
        outcome: Result<(), Trouble>,
    ) -> Attempt {
        let path = || action.path.as_path().into();
        if outcome.is_ok() {
            let state = Box::new(ExternalState::new(work.wanted.value.clone(), Content::Unread));
            self.journal.add(&Event::ExternalState { path: path(), state });
        }
        self.journal.add(&Event::ExternalLeft { path: path(), is_known: true });
        Ok(outcome?)
    }
}
