//! Which part of the store a command may use, and which part it means.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use hermes_shim_preload::ticket::Ticket;

use crate::base::paths::Paths;
use crate::base::text::announce;
use crate::session::{self, Settings, world};
use crate::undo::when::When;
use crate::undo::{History, Index, Session, Store};

pub struct Access {
    pub store: Store,
    pub paths: Paths,
    pub index: Index,
    /// The folder whose history is meant.
    pub place: PathBuf,
    /// The session that this process is in. Only its workspace is then in reach.
    pub own: Option<Settings>,
    /// Why the history may lack something. They have been announced.
    pub warnings: Vec<String>,
}

impl Access {
    pub fn new() -> anyhow::Result<Self> {
        let own = session::inside().then(own_settings).transpose()?;
        let paths = own.as_ref().map_or_else(Paths::from_env, |own| own.paths.clone());
        let store = match &own {
            Some(own) => Store::new(&paths).with_limits(&own.undo),
            None => Store::configured(&paths),
        };
        let History { index, warnings } = store.history()?;
        for warning in &warnings {
            announce(warning);
        }
        let place = match &own {
            Some(own) => own.workspace.clone().unwrap_or_else(|| own.cwd.clone()),
            None => {
                let cwd = world::scene(&paths).cwd;
                index.place_of(&cwd, world::workspace_of(&cwd, &paths).as_deref())?
            }
        };
        Ok(Self { store, paths, index, place, own, warnings })
    }

    /// The only place whose history may be read, if there is such a limit.
    pub fn reach(&self) -> Option<&Path> {
        self.own.as_ref().map(|_| self.place.as_path())
    }

    /// Whose secrets are to be redacted, if any.
    pub fn secrets_of(&self) -> Option<&Paths> {
        self.own.as_ref().map(|_| &self.paths)
    }

    pub fn can_reach(&self, session: &Session) -> bool {
        self.reach().is_none_or(|place| **session.header.place() == *place)
    }

    /// The session that `--session` gives.
    pub fn named_session(&self, id: Option<&str>) -> anyhow::Result<Option<Session>> {
        let Some(id) = id else { return Ok(None) };
        let session = self.index.session(id)?;
        ensure!(
            self.can_reach(&session),
            "inside a session, only its own workspace is in reach; ask the user"
        );
        Ok(Some(session))
    }

    /// The caller's own session, or else that of the workspace's latest change.
    pub fn default_session(&self) -> anyhow::Result<Option<Session>> {
        Ok(match &self.own {
            Some(own) => Some(self.index.session(&own.run_id)?),
            None => self.index.latest_session(&self.place)?,
        })
    }

    /// The workspace of a session that was named, or else this one.
    pub fn place_for<'a>(&'a self, named: Option<&'a Session>) -> &'a Path {
        named.map_or(&self.place, |session| &session.header.place().0)
    }

    pub fn when(&self, text: &str, named: Option<&Session>) -> anyhow::Result<When> {
        Ok(When::parse(text, &self.index.checkpoints(self.place_for(named))?)?)
    }
}

fn own_settings() -> anyhow::Result<Settings> {
    const OUT_OF_REACH: &str = "the undo store is out of reach from inside a sandbox; ask the user to run this in a terminal of their own";
    let ticket = session::enclosing_ticket().unwrap_or_default();
    let settings = Ticket::parse(&ticket).and_then(|ticket| Settings::of_ticket(&ticket));
    let settings = settings.filter(|it| !it.is_sandboxed).context(OUT_OF_REACH)?;
    if !settings.undo.enabled {
        bail!("this session saves nothing, as undo is switched off");
    }
    ensure!(Store::new(&settings.paths).writable_device().is_some(), OUT_OF_REACH);
    Ok(settings)
}
