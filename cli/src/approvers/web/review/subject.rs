//! The session or the workspace that a request is about, and what its parameters mean there.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use hyper::StatusCode;

use super::files::{Id, Search};
use super::{Span, Steps};
use crate::approvers::web::input::Input;
use crate::approvers::web::response::Problem;
use crate::undo::when::When;
use crate::undo::{Checkpoint, Extent, Index, Session, Step};

pub struct Subject {
    pub index: Index,
    pub extent: Extent,
    /// Those that are on record, newest first.
    pub sessions: Vec<Session>,
    /// Also those of which only the audit log knows.
    pub run_ids: Vec<String>,
    /// The page shows the paths in this folder without it.
    pub root: Option<PathBuf>,
}

impl Subject {
    pub fn run_id(&self) -> Option<&str> {
        match &self.extent {
            Extent::Session(run_id) => Some(run_id),
            Extent::Place(_) => None,
        }
    }

    /// The folder whose history it belongs to, if anything is on record.
    pub fn place(&self) -> Option<&Path> {
        self.sessions.first().map(|session| &**session.header.place())
    }

    /// Those of its workspace, oldest first.
    pub fn checkpoints(&self) -> Result<Vec<Checkpoint>, Problem> {
        Ok(self.place().map_or(Ok(Vec::new()), |place| self.index.checkpoints(place))?)
    }

    pub fn step(&self, number: u32) -> Result<Step, Problem> {
        if self.run_id().is_none() {
            let advice = "a step's number counts within one session; name a time or a checkpoint";
            return Err(Problem::bad_request(advice));
        }
        let session = self.sessions.first().ok_or_else(|| unknown_step(number))?;
        Ok(self.index.step(session, number)?)
    }

    /// As `--since` takes it.
    pub fn when(&self, text: &str) -> Result<When, Problem> {
        let when = When::parse(text, &self.checkpoints()?);
        let when = when.map_err(|error| Problem::bad_request(error.to_string()))?;
        if let When::Step(number) = when {
            self.step(number)?;
        }
        Ok(when)
    }

    pub fn span(&self, input: &Input) -> Result<Span, Problem> {
        let since = input.text("since").map(|text| self.when(&text)).transpose()?;
        let steps = match (input.number("step")?, since) {
            (None, None) => Steps::All,
            (Some(number), None) => Steps::One(self.step(number)?.id),
            (None, Some(When::Step(number))) => Steps::SinceNumber(number),
            // `10m` is another time at each request, but seldom another first step.
            (None, Some(When::Time(time))) => {
                let times = self.index.stubs_in(&self.extent)?.into_iter().map(|stub| stub.time);
                Steps::SinceTime(times.filter(|&own| own >= time).min().unwrap_or(i64::MAX))
            }
            (Some(_), Some(_)) => return Err(Problem::bad_request("send `step` or `since`")),
        };
        let folded = input.text("folded").map(|_| input.flag("folded")).transpose()?;
        Ok(Span { steps, is_standing: input.flag("standing")?, folded })
    }

    pub fn search(&self, input: &Input) -> Option<Search<'_>> {
        Search::new(&input.text("search")?, self.root.as_deref())
    }

    /// A relative path starts at the workspace. It is only compared with recorded ones.
    pub fn absolute(&self, path: &str) -> Result<PathBuf, Problem> {
        if path.is_empty() || Path::new(path).components().any(|it| it == Component::ParentDir) {
            return Err(Problem::bad_request("give a path as it is listed, without `..`"));
        }
        Ok(self.place().unwrap_or(Path::new("/")).join(path).components().collect())
    }

    /// The path that each id stands for. Only what a step here has changed can be named.
    pub fn recorded_paths(&self, ids: &[Id]) -> Result<Vec<PathBuf>, Problem> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut known: HashMap<Id, PathBuf> = HashMap::new();
        for (_, path) in self.index.paths_in(&self.extent)? {
            known.insert(Id::of(&path), path);
        }
        // No change need have the name of a repository, nor that of a file whose folder has moved.
        if !ids.iter().all(|id| known.contains_key(id)) {
            for file in Span::WHOLE.net(&self.index, &self.extent)? {
                for path in std::iter::once(&*file.path).chain(file.repository()) {
                    known.insert(Id::of(path), path.to_owned());
                }
            }
        }
        ids.iter().map(|id| known.get(id).cloned().ok_or_else(unknown_path)).collect()
    }

    pub fn id_named(&self, path: Option<&str>, id: Option<&str>) -> Result<Id, Problem> {
        match (path, id) {
            (Some(path), None) => Ok(Id::of(&self.absolute(path)?)),
            (None, Some(id)) => Id::parse(id),
            _ => Err(Problem::bad_request("name one file, by `path` or by `id`")),
        }
    }
}

pub fn unknown_run() -> Problem {
    let advice = "no session has this id; choose one from the list of sessions";
    Problem::new(StatusCode::NOT_FOUND, "unknown_run", advice)
}

pub fn unknown_step(number: u32) -> Problem {
    let advice =
        format!("this session has no step {number} on record; its timeline has the others");
    Problem::new(StatusCode::NOT_FOUND, "unknown_step", advice)
}

pub fn unknown_path() -> Problem {
    let advice = "no such change is on record; it may have been undone or forgotten meanwhile";
    Problem::new(StatusCode::NOT_FOUND, "unknown_path", advice)
}
