//! The user's settings: `shim.yaml`, then Hermes Agent's `config.yaml`, then the defaults.
//!
//! [`keys`] is the one table of what can be set; reading, error messages and `config show` all
//! follow it. A fault in our own file is an error, since a mistyped key would silently weaken the
//! guard. Hermes's file is another program's, so a fault there is only a warning.

pub mod allowlist;
mod chat;
mod inherit;
mod keys;
mod lists;
mod load;
mod misplaced;
mod model;
mod read;
mod sites;
mod stamp;
mod types;
pub mod yaml;

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use hermes_shim_rules::Profile;

pub use crate::base::dotenv;
use crate::base::paths::Paths;
pub use allowlist::Allowlist;
pub use chat::{ChatBot, Chats};
pub use load::check_text;
pub use misplaced::files as misnamed_files;
pub use types::{
    Backstop, ContextScan, DmBehavior, EnvFilter, Mask, Mode, SandboxLimits, Secret, SmartModel,
    UndoSettings, parse_profile,
};

/// What a new `shim.yaml` starts as.
pub const TEMPLATE: &str = "\
# Settings of hermes-shim. `hermes-shim config show` lists every key and the value in force.
version: 1
";

#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    pub timeout: Duration,
    /// Globs for commands that are always blocked.
    pub deny: Vec<String>,
    pub profile: Profile,
    pub backstop: Backstop,
    pub allowlist: Allowlist,
    /// The blocklist's domains and the lines of its shared files. Empty unless it is enabled.
    pub blocked_sites: Vec<String>,
    pub block_private_urls: bool,
    pub env_passthrough: Vec<String>,
    pub credential_files: Vec<PathBuf>,
    pub env_filter: EnvFilter,
    pub mask: Mask,
    pub sandbox: SandboxLimits,
    pub undo: UndoSettings,
    pub context_scan: ContextScan,
    pub smart: SmartModel,
    pub chats: Chats,
    /// The size at which the audit log is rotated.
    pub audit_max_bytes: u64,
    /// What was wrong or doubtful in the files.
    pub warnings: Vec<String>,
    /// Whether or not it is in force.
    hermes_allowlist: Allowlist,
    blocklist: types::Blocklist,
    /// For all platforms; `chats` holds the values in force.
    unauthorized_dm: DmBehavior,
    /// The profile that the files ask for, which a flag may have overridden.
    profile_in_files: Profile,
    origins: Vec<(&'static str, Origin)>,
    stamps: Vec<stamp::Stamp>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            mode: Mode::Manual,
            timeout: Duration::from_secs(60),
            deny: Vec::new(),
            profile: Profile::default(),
            backstop: Backstop::Auto,
            allowlist: Allowlist::default(),
            blocked_sites: Vec::new(),
            block_private_urls: false,
            env_passthrough: Vec::new(),
            credential_files: Vec::new(),
            env_filter: EnvFilter::None,
            mask: Mask::Auto,
            sandbox: SandboxLimits::default(),
            undo: UndoSettings::default(),
            context_scan: ContextScan::Warn,
            smart: SmartModel::default(),
            chats: Chats::default(),
            audit_max_bytes: 10 << 20,
            warnings: Vec::new(),
            hermes_allowlist: Allowlist::default(),
            blocklist: types::Blocklist::default(),
            unauthorized_dm: DmBehavior::Pair,
            profile_in_files: Profile::default(),
            origins: Vec::new(),
            stamps: Vec::new(),
        }
    }
}

impl Config {
    pub fn load(paths: &Paths) -> Result<Self, ConfigError> {
        load::load(paths, load::Scope::All)
    }

    /// Enough to judge a command, and quicker: other keys are not inherited from Hermes.
    pub fn load_for_the_judge(paths: &Paths) -> Result<Self, ConfigError> {
        load::load(paths, load::Scope::Judge)
    }

    /// What the user should hear when a session starts: the warnings, and each broad entry that
    /// came from Hermes. Finding those decodes every rule, so `load` leaves it until it is asked.
    pub fn announcements(&self) -> Vec<String> {
        let inherited = self.allowlist.iter().filter(|entry| self.hermes_allowlist.contains(entry));
        let broad = inherited.filter(|entry| entry.is_broad()).map(|entry| {
            format!(
                "`{entry}` from Hermes's command_allowlist allows {}; \
                 `hermes-shim allowlist remove '{entry}'` ends that",
                entry.reach()
            )
        });
        self.warnings.iter().cloned().chain(broad).collect()
    }

    /// Whether a file that this was read from has changed, appeared or gone.
    pub fn is_stale(&self) -> bool {
        self.stamps.iter().any(stamp::Stamp::is_stale)
    }

    /// The files that it was read from, each with its change time in nanoseconds then.
    pub fn sources(&self) -> impl Iterator<Item = (&std::path::Path, i64)> {
        self.stamps.iter().map(stamp::Stamp::changed)
    }

    /// Takes from `newer` what makes a running session stricter, and nothing else. The mode is
    /// not among that: it changes only through an approver.
    pub fn tighten(&mut self, newer: &Self) {
        extend_distinct(&mut self.deny, &newer.deny);
        extend_distinct(&mut self.blocked_sites, &newer.blocked_sites);
        self.block_private_urls |= newer.block_private_urls;
        self.allowlist.keep_only(&newer.allowlist);
        // A flag outranks the file for as long as the file's value stays what it was.
        if newer.profile_in_files != self.profile_in_files {
            self.profile = self.profile.max(newer.profile_in_files);
            self.profile_in_files = newer.profile_in_files;
        }
        self.stamps.clone_from(&newer.stamps);
    }

    /// Tightens this by the files if they changed, and returns what to announce.
    pub fn refresh(&mut self, paths: &Paths) -> Vec<String> {
        if !self.is_stale() {
            return Vec::new();
        }
        // Stamped first, so that a broken file is reported once and a later repair is seen.
        for stamp in &mut self.stamps {
            stamp.renew();
        }
        match Self::load(paths) {
            Ok(newer) => {
                self.tighten(&newer);
                let known = self.warnings.len();
                extend_distinct(&mut self.warnings, &newer.warnings);
                self.warnings[known..].to_vec()
            }
            Err(error) => vec![format!("{error}\nThis session keeps its earlier settings.")],
        }
    }

    /// Every key with its value and where that came from. Secrets are hidden.
    pub fn describe(&self) -> Vec<Setting> {
        let setting = |key: &keys::Key| Setting {
            key: key.name,
            value: (key.show)(self),
            origin: self.origin(key.name).clone(),
        };
        keys::KEYS.iter().map(setting).collect()
    }

    pub fn origin(&self, key: &str) -> &Origin {
        let found = self.origins.iter().find(|(name, _)| *name == key);
        found.map_or(&Origin::Default, |(_, origin)| origin)
    }
}

/// Whoever changes `shim.yaml` holds this file's lock.
pub fn lock_file(paths: &Paths) -> PathBuf {
    paths.data_dir().join("config.lock")
}

fn extend_distinct(list: &mut Vec<String>, more: &[String]) {
    let known: HashSet<&String> = list.iter().collect();
    let new: Vec<String> = more.iter().filter(|item| !known.contains(item)).cloned().collect();
    list.extend(new);
}

#[derive(Clone, Debug)]
pub struct Setting {
    pub key: &'static str,
    pub value: serde_json::Value,
    pub origin: Origin,
}

/// Where a value was set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Default,
    Own { line: usize },
    Hermes { line: usize, managed: bool },
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::Own { line } => write!(f, "shim.yaml:{line}"),
            Self::Hermes { line, managed: false } => write!(f, "config.yaml:{line}"),
            Self::Hermes { line, managed: true } => write!(f, "managed config.yaml:{line}"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {cause}; make it readable or remove it", file.display())]
    Unreadable { file: PathBuf, cause: std::io::Error },
    #[error("{}, {fault}", file.display())]
    Invalid { file: PathBuf, fault: crate::config::yaml::Fault },
}

#[cfg(test)]
mod tests;
