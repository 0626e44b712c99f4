//! What a step did outside files: to a database on a local server, or to a remote's refs.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Content, is_default};
use crate::undo::external::{Contents, Database, LostCommits, Remote, Tips};

/// Every change has a path. These lie where no file can.
const ROOT: &str = "/dev/null";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExternalValue {
    /// It has no contents if the server has no such database.
    Database {
        database: Database,
        contents: Option<Contents>,
    },
    Refs {
        remote: Remote,
        tips: Tips,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExternalState {
    pub value: ExternalValue,
    /// The dump or the pack that brings it back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bytes: Content,
    /// For refs, the commits that the change which follows takes from the remote.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lost: LostCommits,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExternalEdit {
    /// `after` is missing if it could not be read, so that it may not have changed at all.
    Changed { before: Box<ExternalState>, after: Option<ExternalValue> },
    /// A connection to a database of which there is no copy.
    Unsaved { cause: String },
    /// A push that took nothing away.
    Pushed { from: Option<String>, commit: String },
}

/// The path of a database or a remote. It is one name, which holds its title.
pub fn external_path(title: &str) -> PathBuf {
    Path::new(ROOT).join(title.replace('%', "%25").replace('/', "%2F"))
}

/// What to show for a path, if it is a database's or a remote's.
pub fn external_title(path: &Path) -> Option<String> {
    let name = path.file_name().filter(|_| path.parent() == Some(Path::new(ROOT)))?;
    Some(percent_encoding::percent_decode(name.as_encoded_bytes()).decode_utf8_lossy().into_owned())
}

impl ExternalValue {
    /// The paths of all of them lie below this.
    pub fn root() -> &'static Path {
        Path::new(ROOT)
    }

    pub fn is_refs(&self) -> bool {
        matches!(self, Self::Refs { .. })
    }

    pub fn path(&self) -> PathBuf {
        external_path(&match self {
            Self::Database { database, .. } => database.title(),
            Self::Refs { remote, .. } => format!("remote {}", remote.title()),
        })
    }

    /// However each was reached.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Database { contents, .. }, Self::Database { contents: others, .. }) => {
                contents == others
            }
            (Self::Refs { tips, .. }, Self::Refs { tips: others, .. }) => tips == others,
            _ => false,
        }
    }

    /// What is different in `later`, a phrase for each table or ref.
    pub fn changes_to(&self, later: &Self) -> Vec<String> {
        match (self, later) {
            (Self::Database { contents, .. }, Self::Database { contents: later, .. }) => {
                match (contents, later) {
                    (Some(old), Some(new)) => old.changes_to(new),
                    (Some(old), None) => {
                        [vec!["dropped".into()], old.changes_to(&Contents::default())].concat()
                    }
                    (None, Some(_)) => vec!["created".into()],
                    (None, None) => Vec::new(),
                }
            }
            (Self::Refs { tips, .. }, Self::Refs { tips: later, .. }) => {
                let describe = |(name, old): (&String, &Option<String>)| {
                    ref_phrase(name, old.as_deref(), later.get(name)?.as_deref())
                };
                tips.iter().filter_map(describe).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn ref_phrase(name: &str, old: Option<&str>, new: Option<&str>) -> Option<String> {
    let branch = name.strip_prefix("refs/heads/").map(|branch| format!("branch {branch}"));
    let tag = name.strip_prefix("refs/tags/").map(|tag| format!("tag {tag}"));
    let title = branch.or(tag).unwrap_or_else(|| name.to_owned());
    match (old, new) {
        _ if old == new => None,
        (Some(old), Some(new)) => Some(format!("{title}: {old:.8} → {new:.8}")),
        (Some(old), None) => Some(format!("{title} deleted (was {old:.8})")),
        (None, new) => Some(format!("{title} created at {:.8}", new?)),
    }
}

impl ExternalState {
    pub fn new(value: ExternalValue, bytes: Content) -> Self {
        Self { value, bytes, lost: LostCommits::default() }
    }
}

impl ExternalEdit {
    /// It is listed, but is not known to have destroyed anything. So no bare `undo` stops at it.
    pub fn is_note(&self) -> bool {
        !matches!(self, Self::Changed { after: Some(_), .. })
    }

    pub fn contents(&self) -> Vec<&Content> {
        match self {
            Self::Changed { before, .. } => vec![&before.bytes],
            _ => Vec::new(),
        }
    }

    /// What happened to it, in phrases. All the wording of listings is here.
    pub fn describe(&self) -> Vec<String> {
        match self {
            Self::Changed { before, after: Some(after) } => {
                let mut phrases = before.value.changes_to(after);
                if before.lost.count > 0 {
                    phrases.push(format!("{} removed", before.lost.in_words()));
                }
                phrases
            }
            Self::Changed { after: None, .. } => {
                vec!["saved before the step, but could not be read after it".into()]
            }
            Self::Unsaved { .. } => vec!["connected to, and perhaps written".into()],
            Self::Pushed { commit, .. } => vec![format!("pushed {commit:.8}; the remote keeps it")],
        }
    }
}
