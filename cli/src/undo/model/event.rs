//! What a recorder writes to its journal.

use serde::{Deserialize, Serialize};

use super::{
    ChangeId, Class, Content, ExternalEdit, ExternalState, FileState, Move, Name, RepositoryState,
    Sum, Time, Unit, is_default,
};

/// Names a step within its journal. It is the time at which the step began.
pub type StepKey = Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionHeader {
    pub run_id: String,
    /// Redacted.
    pub command: String,
    pub workspace: Option<Name>,
    pub cwd: Name,
    pub started: Time,
}

impl SessionHeader {
    /// The folder whose history the session adds to.
    pub fn place(&self) -> &Name {
        self.workspace.as_ref().unwrap_or(&self.cwd)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    /// A tool command with its descendants.
    Command,
    /// A burst of the agent's own file operations.
    Agent,
    /// What a command has left running.
    Background,
    Undo,
    Redo,
    Restore,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepHeader {
    pub kind: StepKind,
    /// Redacted.
    pub command: String,
    /// An undo or a redo was run inside a session, and not by a person.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_session: bool,
    /// Where an undo or a redo was run, which need not be its session's workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Name>,
    /// Its process goes on after it, as a script or an MCP server does.
    #[serde(skip)]
    pub is_burst: bool,
}

impl StepHeader {
    pub fn new(kind: StepKind, command: &str) -> Self {
        Self { kind, command: command.to_owned(), by_session: false, place: None, is_burst: false }
    }

    /// For a step whose line is missing from a damaged journal.
    pub fn unknown() -> Self {
        Self::new(StepKind::Command, "(unknown)")
    }
}

impl StepKind {
    /// Whether it takes other steps back. Such a step has no number.
    pub fn is_reversal(self) -> bool {
        matches!(self, Self::Undo | Self::Redo)
    }
}

/// A step is about to change a path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub step: StepKey,
    pub path: Name,
    /// What is there now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<FileState>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub class: Class,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<Unit>,
    /// The changes that an undo takes back by this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reverts: Vec<ChangeId>,
    /// No call is coming: a descriptor that stays open may write at any time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_held_open: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegated: Option<DelegatedWrite>,
}

/// A write that the agent has asked of its editor.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DelegatedWrite {
    /// The editor's answer names it.
    pub id: i32,
    /// The size and the sum of the file's text. A folder that is made for the file has none.
    pub text: Option<(u64, Sum)>,
}

impl Intent {
    pub fn new(step: StepKey, path: Name, state: Option<FileState>) -> Self {
        Self {
            step,
            path,
            state,
            class: Class::Shown,
            unit: None,
            reverts: Vec::new(),
            is_held_open: false,
            delegated: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The first of every journal.
    Session(SessionHeader),
    Begin {
        step: StepKey,
        header: StepHeader,
    },
    /// It opens a span at its path, and closes the one that was open there.
    Intent(Intent),
    /// What became of a path. It closes the span there.
    Seen {
        path: Name,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        state: Option<FileState>,
        /// For something new, whose surroundings show only now that it belongs to a unit.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        unit: Option<Unit>,
    },
    /// Somebody else may have written to the path since its span was opened.
    Foreign {
        path: Name,
    },
    /// The span at the path is not the session's business after all.
    Released {
        path: Name,
    },
    /// The path has not changed, and what changes it from now on belongs to this step.
    Continued {
        path: Name,
        step: StepKey,
    },
    /// The bytes behind the span's [`Content::Start`].
    StartRead {
        path: Name,
        content: Content,
    },
    /// A step is about to rename the intent's path. The event's time names the rename.
    Moving {
        intent: Intent,
        moving: Move,
    },
    Moved {
        rename: Time,
        has_happened: bool,
    },
    /// A step is about to change the refs or the index of the repository at the intent's path.
    RepositoryIntent {
        intent: Intent,
        state: Box<RepositoryState>,
    },
    RepositorySeen {
        path: Name,
        state: Box<RepositoryState>,
        objects: Content,
    },
    /// What a database or a remote is now. It closes the span there, and the next one begins with it.
    ExternalState {
        path: Name,
        state: Box<ExternalState>,
    },
    /// What becomes of that state from now on is the step's doing.
    ExternalIntent(Intent),
    /// No step has it any more. Unless `is_known`, it could not be looked at a last time.
    ExternalLeft {
        path: Name,
        is_known: bool,
    },
    ExternalNote {
        step: StepKey,
        path: Name,
        note: Box<ExternalEdit>,
    },
    /// Objects that the step leaves to git's garbage collection, although it changes no ref.
    RepositoryObjects {
        intent: Intent,
        objects: Content,
    },
    /// The step may have changed more than is recorded.
    Gap {
        step: StepKey,
        cause: String,
    },
    /// Some of the step's paths cannot be looked at for now, for this cause.
    Delayed {
        step: StepKey,
        cause: String,
    },
    /// The step ran without a question because what it destroys is saved.
    Promised {
        step: StepKey,
    },
    /// What the session has moved to this unsaved place is still saved.
    Followed {
        path: Name,
    },
    /// No copy of what was at this path may stay.
    Shredded {
        path: Name,
    },
    /// An undo has done all that the open span at this path stands for, and so has taken these
    /// changes back. Where that takes several calls, the intent names none.
    Completed {
        path: Name,
        reverts: Vec<ChangeId>,
    },
    /// An undo has found these changes taken back already, or has gone past these incomplete
    /// steps. A redo has taken back the `undo` with this id.
    Marked {
        step: StepKey,
        changes: Vec<ChangeId>,
        passed: Vec<i64>,
        undo: Option<i64>,
    },
    /// No span of the step is open, and none will be.
    End {
        step: StepKey,
    },
}
