//! What the store's files hold. `docs/undo.md` describes the format.
//!
//! Within a version, later releases may add fields and kinds of line, and change none.

use std::ffi::OsString;
use std::ops::Deref;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub const VERSION: u32 = 1;

/// `session.json`
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub run_id: String,
    pub command: String,
    pub workspace: Option<Name>,
    pub cwd: Name,
    pub started_ms: u64,
}

/// One line of a journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    Step {
        step: StepId,
        command: String,
    },
    /// The step has changed something, and takes the next number.
    Listed(StepId),
    Change(Change),
    /// The last for a change counts.
    After(After),
    /// The step may have changed more than is recorded.
    Gap {
        step: StepId,
        cause: String,
    },
    /// A file now has the content that it had with another stamp.
    Same {
        now: Stamp,
        was: Stamp,
    },
    /// The session moved something saved to this unsaved place.
    Covered(Name),
    /// The first line of an undo's or a redo's own journal.
    Undo {
        is_redo: bool,
        by_session: bool,
        time_ms: u64,
    },
    /// The content of these changes is gone.
    Dropped {
        first: ChangeId,
        last: ChangeId,
        cause: String,
    },
}

/// When a step began, in microseconds since the Unix epoch.
pub type StepId = u64;

/// A journal's number (0 for the session's own), and a number within it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct ChangeId(pub u32, pub u32);

/// A path's state, written before the path changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub id: ChangeId,
    pub step: StepId,
    pub op: Op,
    pub path: Name,
    /// Where a moved thing was. `before` is then its state there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Look>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub content: Content,
    /// Names and values. A linked file keeps its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<(Name, Name)>,
    /// The changes that this one takes back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reverts: Vec<ChangeId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Create,
    /// The file changes in place.
    Write,
    /// The name goes, or is given to another file.
    Remove,
    Mode,
    Move,
    Swap,
    /// The path stays as it is. It only says how a repository stood, or what needed no undoing.
    Witness,
}

/// How a regular file's bytes are kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    #[default]
    Unneeded,
    Copy,
    /// The store has a hard link to the file itself.
    Link,
    /// The file only grows, so its start is the old content. The digest is of that start's end.
    Prefix(u64),
    /// It could not be saved, for this cause.
    Lost(String),
}

/// What became of a change's path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct After {
    pub id: ChangeId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub look: Option<Look>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<u64>,
    /// The path may change again under this record, so another such line is to follow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub provisional: bool,
}

impl After {
    pub fn new(id: ChangeId, outcome: Outcome) -> Self {
        Self { id, outcome, look: None, digest: None, provisional: false }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Changed,
    /// All is as it was, or the call failed.
    Same,
    /// Somebody outside the session changed it before the step ended.
    Foreign,
    /// The same step went on to move it, and that change knows its state.
    Continued,
}

/// What `lstat` says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Look {
    /// With the kind of file.
    pub mode: u32,
    pub owner: (u32, u32),
    pub device: u64,
    pub inode: u64,
    pub links: u32,
    pub size: u64,
    /// In nanoseconds since the Unix epoch.
    pub mtime: i64,
    pub ctime: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Name>,
}

/// A file's inode, size and `mtime`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp(pub u64, pub u64, pub i64);

impl Look {
    pub fn kind(&self) -> u32 {
        self.mode & libc::S_IFMT
    }

    pub fn is_file(&self) -> bool {
        self.kind() == libc::S_IFREG
    }

    pub fn is_folder(&self) -> bool {
        self.kind() == libc::S_IFDIR
    }

    pub fn has_other_names(&self) -> bool {
        self.is_file() && self.links > 1
    }

    pub fn identity(&self) -> (u64, u64) {
        (self.device, self.inode)
    }

    pub fn stamp(&self) -> Stamp {
        Stamp(self.inode, self.size, self.mtime)
    }

    /// Whether all is equal but a regular file's bytes.
    pub fn has_form_of(&self, other: &Self) -> bool {
        (self.mode, &self.target) == (other.mode, &other.target)
    }

    /// Whether nothing at all has happened to a file between two looks.
    pub fn is_untouched(&self, later: &Self) -> bool {
        (self.stamp(), self.ctime) == (later.stamp(), later.ctime)
    }
}

impl Change {
    pub fn new(id: ChangeId, step: StepId, op: Op, path: &Path, before: Option<Look>) -> Self {
        let (content, attributes, reverts) = Default::default();
        Self { id, step, op, path: path.into(), from: None, before, content, attributes, reverts }
    }

    pub fn is_move(&self) -> bool {
        matches!(self.op, Op::Move | Op::Swap)
    }

    pub fn is_stored(&self) -> bool {
        matches!(self.content, Content::Copy | Content::Link)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Any bytes, as a JSON string: `%` and what is not UTF-8 are written as `%XX`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name(pub PathBuf);

impl Deref for Name {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl From<&Path> for Name {
    fn from(path: &Path) -> Self {
        Self(path.to_owned())
    }
}

impl Name {
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self(OsString::from_vec(bytes).into())
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_os_str().as_bytes()
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut text = String::with_capacity(self.bytes().len());
        for chunk in self.bytes().utf8_chunks() {
            text.push_str(&chunk.valid().replace('%', "%25"));
            text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
        }
        serializer.serialize_str(&text)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Ok(Self::from_bytes(percent_encoding::percent_decode_str(&text).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::Name;

    #[test]
    fn any_name_survives_its_text() {
        let name = Name::from_bytes(b"/a%41\n\xff\xc3\xa9".to_vec());
        let text = serde_json::to_string(&name).unwrap();
        assert_eq!(text, r#""/a%2541\n%FFé""#);
        assert_eq!(serde_json::from_str::<Name>(&text).unwrap(), name);
    }
}
