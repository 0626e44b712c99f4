//! What stands at a path at one moment.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Name, is_default};

/// A BLAKE3 sum.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sum(pub [u8; 32]);

impl Sum {
    pub fn of(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }
}

impl From<blake3::Hash> for Sum {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl fmt::Display for Sum {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Sum {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.to_string()[..12])
    }
}

impl Serialize for Sum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Sum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        blake3::Hash::from_hex(text).map(Self::from).map_err(serde::de::Error::custom)
    }
}

/// What is known of a regular file's bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    /// Nothing was about to destroy them, so only the file's size and time tell them apart.
    #[default]
    Unread,
    /// Their sum. The store says whether it has the bytes too.
    Summed(Sum),
    /// The store keeps the file itself, which is too large to read, under this name.
    Whole(Sum),
    /// They could not be saved, for this cause.
    Lost(String),
    /// Only in a journal: they wait in its folder to be taken into the store.
    Held(Held),
    /// Only in a journal: the file is about to grow, so its start can be read later. This is the
    /// sum of that start's last bytes.
    Start(Sum),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    pub number: u64,
    /// It is a hard link to the file itself, and no copy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_link: bool,
    /// The file cannot change without a change of its [`FileState::fingerprint`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_settled: bool,
}

impl Content {
    /// The name under which the store may have the bytes.
    pub fn key(&self) -> Option<Sum> {
        match self {
            Self::Summed(sum) | Self::Whole(sum) => Some(*sum),
            _ => None,
        }
    }
}

/// What moves when a SQLite database changes, even if its file's times do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DatabaseStamp {
    pub change_counter: u32,
    /// Of its write-ahead log or rollback journal. Both are 0 if it has none.
    pub log_size: u64,
    pub log_mtime: i64,
}

/// What `lstat` says of a file, a folder or a link, and what is known of its content.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileState {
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
    /// Where a symbolic link leads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Name>,
    /// Extended attributes, as names and values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<(Name, Name)>,
    /// For a SQLite database, whose content is then the file with its log applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub database: Option<DatabaseStamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub content: Content,
}

impl FileState {
    pub fn kind(&self) -> u32 {
        self.mode & libc::S_IFMT
    }

    pub fn permissions(&self) -> u32 {
        self.mode & 0o7777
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

    /// What stays when a file is renamed, linked or given a mode, and moves when it is written.
    pub fn stamp(&self) -> ((u64, u64), u64, i64) {
        (self.identity(), self.size, self.mtime)
    }

    /// Whether nothing at all has happened to it between two looks.
    pub fn is_untouched(&self, later: &Self) -> bool {
        self.stamp() == later.stamp()
            && self.ctime == later.ctime
            && self.database == later.database
    }

    /// Sums up all that [`Self::is_untouched`] compares.
    pub fn fingerprint(&self) -> Sum {
        Sum::of(format!("{:?}", (self.stamp(), self.ctime, self.database)).as_bytes())
    }

    /// A name for content that is too large to read.
    pub fn name_by_stamp(&self) -> Sum {
        Sum::of(format!("{:?}", self.stamp()).as_bytes())
    }

    /// Whether it is the same kind of thing with the same bytes or target. Modes may differ.
    pub fn has_content_of(&self, other: &Self) -> bool {
        if self.kind() != other.kind() || self.target != other.target {
            return false;
        }
        if !self.is_file() {
            return true;
        }
        match (&self.content, &other.content) {
            (Content::Summed(own), Content::Summed(others)) => own == others,
            // These were to be written, and a program can set a file's time back.
            (Content::Lost(_) | Content::Start(_), _) => self.is_untouched(other),
            _ => self.stamp() == other.stamp() && self.database == other.database,
        }
    }

    pub fn has_mode_of(&self, other: &Self) -> bool {
        self.mode == other.mode && self.owner == other.owner
    }

    /// The name that `versions`, `show` and `restore` know this content and mode by.
    pub fn version(&self) -> Option<String> {
        let mut named = self.content.key()?.0.to_vec();
        named.extend(self.mode.to_le_bytes());
        Some(Sum::of(&named).to_string()[..12].to_owned())
    }
}
