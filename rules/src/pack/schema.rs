//! What a pack file holds. `docs/writing-rules.md` is the manual.
//!
//! The build script shares this file, so it may use only `glob`, `finding` and its siblings
//! `notation` and `link`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::notation::{CommandPattern, OptionSpec, Pattern, Source};
use crate::finding::{Profile, Verdict};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PackFile {
    pub title: String,
    #[serde(rename = "program")]
    pub entries: Vec<ProgramEntry>,
    #[serde(rename = "rule")]
    pub rules: Vec<Rule>,
    /// Names and paths that the engine looks up. Only built-in packs have them.
    pub lists: BTreeMap<String, Vec<String>>,
    /// Only built-in packs have them, as they relax.
    #[serde(rename = "owner")]
    pub owners: Vec<Owner>,
}

/// The files that are a program's own business. `saving.toml` explains the fields.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(dead_code, reason = "the build script reads it")]
pub struct Owner {
    pub programs: Vec<String>,
    pub own: Vec<String>,
    pub settings: Vec<String>,
    pub housekeeping: Vec<String>,
    pub folder: Vec<String>,
    pub shown: Vec<String>,
    pub scaffolding: Vec<String>,
    pub probes: Vec<String>,
    pub children: bool,
}

/// One reason to stop a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    #[serde(default = "ask")]
    pub verdict: Verdict,
    pub description: String,
    pub alternative: String,
    /// The loosest profile in which it applies.
    #[serde(default)]
    pub profile: Profile,
    /// It applies only to commands inside a session.
    #[serde(default)]
    pub in_session: bool,
    /// Hermes Agent's descriptions of the same danger, as its allowlist names them.
    #[serde(default)]
    pub hermes: Vec<String>,
    /// Without patterns or paths, the engine raises the rule from a command's effects.
    #[serde(default, rename = "match")]
    pub patterns: Vec<CommandPattern>,
    #[serde(default)]
    pub unless: Vec<CommandPattern>,
    #[serde(default)]
    pub probe: Option<Probe>,
    /// Paths that may not be written or removed. A leading `!` makes an exception.
    #[serde(default)]
    pub paths: Vec<String>,
    /// Commands that must raise it.
    #[serde(default)]
    pub catches: Vec<String>,
    /// Commands that must not.
    #[serde(default)]
    pub passes: Vec<String>,
    /// The title of its pack.
    #[serde(default)]
    pub pack: String,
}

fn ask() -> Verdict {
    Verdict::Ask
}

/// How a program reads its arguments, and what it does with them. Entries for one name add up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProgramEntry {
    pub names: Vec<String>,
    pub when: Option<Pattern>,
    pub style: Option<Style>,
    pub options: Vec<OptionSpec>,
    /// The operand at which options end.
    pub rest: Option<usize>,
    /// Options after whose value all is an operand, as after Python's `-c`.
    pub last_options: Vec<String>,
    pub harmless: Vec<Pattern>,
    /// It is harmless if all of one of these hold: `NAME=value` is set, and `!NAME` is not.
    pub harmless_env: Vec<String>,
    /// It is harmless if these exist. Beside them, `harmless_env` is only a further condition.
    pub test_settings: Option<TestSettings>,
    /// Patterns that show that it presents credentials to `hosts`.
    pub logs_in: Vec<Pattern>,
    pub role: Option<Role>,
    /// It acts as the program that `argv[0]` names.
    pub multicall: bool,

    /// The operand at which another command starts. 0 is the last word of `when`.
    pub runs: Option<usize>,
    /// Names the program that it runs, with the operands as its arguments.
    pub command: Vec<Source>,
    #[serde(rename = "as")]
    pub same_as: Option<String>,
    /// Shell text with the same effect, in which `"$@"` is the operands.
    pub does: Option<String>,
    pub shell: Vec<Source>,
    /// `runs` and `shell` happen on another machine.
    pub remote: bool,
    /// `runs` and `shell` outlive the caller.
    pub detaches: bool,
    /// `runs` and `shell` happen where no sensor follows.
    pub unwatched: bool,
    pub chdir: Vec<Source>,
    /// The operand at which a container's command starts.
    pub container: Option<usize>,
    pub mounts: Vec<Source>,
    pub code: Vec<Source>,
    pub language: Option<Language>,
    pub sql: Vec<Source>,
    pub dialect: Option<Dialect>,
    /// The file that `sql` acts on.
    pub database: Vec<Source>,
    /// What says which server and database it connects to.
    pub place: Vec<Source>,
    pub text: Vec<Source>,
    pub lines: Vec<Source>,

    pub urls: Vec<Source>,
    pub hosts: Vec<Source>,
    pub sends: Vec<Source>,
    /// Text that goes to `hosts` as data, where no token belongs.
    pub posts: Vec<Source>,
    pub prints: Option<Prints>,
    /// What it prints so that a reader can tell the contents.
    pub shows: Vec<Source>,
    pub saves: Vec<Source>,
    pub saves_url_name: bool,
    pub writes: Vec<Source>,
    pub deletes: Vec<Source>,
    pub formats: Vec<Source>,

    pub logic: Option<Logic>,
    /// The gate may clear every command that matches none of these.
    pub gate: Option<Vec<Pattern>>,
}

/// The file that gives a test environment a database of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestSettings {
    pub file: String,
    /// Globs for the lines that choose the database. The file must have one.
    pub lines: Vec<String>,
    /// The file for ordinary work, in which those lines must not be the same.
    #[serde(default)]
    pub differs_from: Option<String>,
    /// Files that take its place: `FILE` if it exists, `FILE:GLOB` if it has such a line.
    #[serde(default)]
    pub overridden_by: Vec<String>,
}

impl ProgramEntry {
    /// The operand at which options end, counted from 1 after the words of `when`.
    pub fn options_end(&self) -> Option<usize> {
        self.rest.or(self.runs).or(self.container)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    /// Clusters, and any prefix of a long option.
    #[default]
    Gnu,
    /// Clusters, and long options in full.
    Exact,
    /// No clusters; one dash or two.
    Words,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Shell,
    Interpreter,
    /// Runs recipes, such as make.
    Build,
    /// A system package manager.
    Packages,
    /// Reaches data that outlives a container.
    Database,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Python,
    /// Also TypeScript, for Node, Deno and Bun.
    JavaScript,
    Perl,
    Ruby,
    Awk,
    Php,
    Lua,
    R,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    #[default]
    Generic,
    Postgres,
    MySql,
    Sqlite,
    SqlServer,
    /// The JavaScript of MongoDB's shell.
    Mongo,
}

/// What a program's output carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Prints {
    Download,
    Decoded,
    Socket,
    /// A stored password or key.
    Credential,
    /// All or some of its input, and of the files that it is given.
    Input,
    /// Something made from its input and those files.
    Derived,
}

/// Code that reads a command whose meaning no table can give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Logic {
    Shell,
    Interpreter,
    Env,
    Sudo,
    Xargs,
    Parallel,
    Find,
    Fd,
    Remove,
    Shred,
    Truncate,
    Move,
    Copy,
    Link,
    Mkdir,
    Mount,
    Rsync,
    Chmod,
    Chown,
    Cat,
    Tee,
    Ls,
    Mktemp,
    PathName,
    Kill,
    Pgrep,
    Pkill,
    Killall,
    Ps,
    Grep,
    Rewrite,
    Sed,
    Editor,
    Make,
    Port,
    Git,
}

/// A look at the world that confirms or dismisses a matched rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Probe {
    Detached,
    Unwatched,
    Essential,
    RemoteLogin,
    ForeignContainers,
    TmuxServer,
    SentFiles,
    NpmPackage,
    GitAdd,
    GitCommit,
    Crate,
    GitReset,
    GitChanges,
    GitCheckout,
    GitPaths,
    GitClean,
    GitStash,
    GitBranch,
    GitBranchReset,
    GitPush,
    GitLease,
    GitPushSettings,
    GitWorktree,
}
