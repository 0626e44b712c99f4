//! What is known of a process that changes files. It is worked out once, when it is first heard from.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hermes_shim_rules::files::{ProgramPolicy, is_agent, is_agent_runtime};
use hermes_shim_rules::hosts::is_shell;

use crate::base::procfs::{self, Process, ProcessId};
use crate::session::membership::is_editors_command;
use crate::supervisor::Examiner;

/// Past this many, those that have ended are forgotten.
const TIDY_AT: usize = 2048;

/// How the first process of an actor's family stands to the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Agent,
    /// It is the session's program, and no agent: a script, or a single command.
    Program,
    Command,
    /// The agent talks to it on its standard input, as to an MCP server or a shell.
    Listener,
    /// What started it has ended.
    Orphan,
}

pub struct Actor {
    pub process: Process,
    /// The process, its parent, and so on up, within the session.
    pub ancestry: Vec<Process>,
    pub is_orphan: bool,
    /// The first process of its tool command, or the agent.
    pub family: ProcessId,
    /// What a step that it begins is called, redacted.
    pub command: Arc<str>,
    pub role: Role,
    /// Its family was started by an agent, and not by a build tool or a script.
    pub is_agents_command: bool,
    pub policy: ProgramPolicy,
    pub is_shell: bool,
    /// Its mount namespace, if it sees other files than we do.
    pub foreign_view: Option<PathBuf>,
    /// It runs our own binary, which may write the guard's files.
    pub is_ours: bool,
    /// It is or serves an `undo`, a `redo` or a `restore`, which records its changes itself.
    pub is_restoring: bool,
}

impl Actor {
    pub fn of(process: &Process, examiner: &Examiner) -> Self {
        let kin = examiner.kin_of(process);
        let above: Vec<String> = kin
            .ancestry
            .iter()
            .take(kin.in_command)
            .skip(1)
            .flat_map(|above| names_of(above, &above.arguments()))
            .collect();
        let argv = process.arguments();
        let is_ours = runs_our_binary(process);
        let exe = process.link("exe").unwrap_or_default();
        let policy =
            ProgramPolicy::of(&names_of(process, &argv), &above)
                .running(&exe, &argv, || process.link("cwd"));
        let in_family = kin.ancestry.iter().position(|above| above.id == kin.family).unwrap_or(0);
        let starter = kin.ancestry.get(in_family + 1);
        let role = match starter {
            _ if kin.is_orphan && is_editors_command(kin.family.pid) => Role::Command,
            _ if kin.is_orphan => Role::Orphan,
            None if runs_agent(process) => Role::Agent,
            None => Role::Program,
            Some(starter) if listens_to(&kin.ancestry[in_family], starter) => Role::Listener,
            Some(_) => Role::Command,
        };
        // An undo runs git, and no other program.
        let restorers = kin.ancestry.iter().take(if policy.is_git_writer { 3 } else { 1 });
        Self {
            process: process.clone(),
            role,
            is_agents_command: starter.is_some_and(runs_agent),
            foreign_view: process.foreign_root().and_then(|_| process.link("ns/mnt")),
            is_restoring: restorers
                .filter(|it| it.name.starts_with("hermes-shim"))
                .any(is_restoring),
            policy,
            is_ours,
            is_shell: exe.file_name().is_some_and(|name| is_shell(&name.to_string_lossy())),
            ancestry: kin.ancestry,
            is_orphan: kin.is_orphan,
            family: kin.family,
            command: kin.command,
        }
    }

    /// For the reports that a dead supervisor has left on the board.
    pub fn unknown(examiner: &Examiner) -> Option<Self> {
        Some(Self::of(&examiner.settings().agent.find()?, examiner))
    }

    pub fn descends_from(&self, ancestor: ProcessId) -> bool {
        self.ancestry.iter().any(|process| process.id == ancestor)
    }
}

fn runs_agent(process: &Process) -> bool {
    let exe = process.link("exe").unwrap_or_default();
    let program = exe.file_name().unwrap_or_default().to_string_lossy();
    is_agent_runtime(&program) || is_agent(&program) || is_agent(&process.name)
}

/// Whether its standard input is a pipe or a socket that it has not merely inherited.
fn listens_to(process: &Process, starter: &Process) -> bool {
    let input = process.link("fd/0");
    let is_channel = |input: &PathBuf| {
        let input = input.as_os_str().as_encoded_bytes();
        input.starts_with(b"pipe:") || input.starts_with(b"socket:")
    };
    input.as_ref().is_some_and(is_channel) && input != starter.link("fd/0")
}

fn is_restoring(process: &Process) -> bool {
    let restores = |word: &Vec<u8>| [&b"undo"[..], b"redo", b"restore"].contains(&word.as_slice());
    process.arguments().get(1).is_some_and(restores) && runs_our_binary(process)
}

/// Its program's path, its title, and the script or module that it runs.
fn names_of(process: &Process, argv: &[Vec<u8>]) -> Vec<String> {
    let exe = process.link("exe").unwrap_or_default();
    let program = exe.file_name().unwrap_or_default().to_string_lossy();
    let words = || argv.iter().map(|word| String::from_utf8_lossy(word));
    let runs_script = is_agent_runtime(&program) || is_shell(&program);
    let is_inline = |word: &str| matches!(word, "-c" | "-e" | "-lc" | "-ec" | "-p");
    let script = words()
        .skip(1)
        .take_while(|word| !is_inline(word))
        .find(|word| !word.starts_with('-'))
        .filter(|_| runs_script);
    // Programs that are installed by npm are started through a link.
    let real_script = script
        .as_ref()
        .filter(|path| path.starts_with('/'))
        .and_then(|path| Path::new(&**path).canonicalize().ok());
    // npm and its kin retitle themselves, as `npm install`.
    let title = words().next().and_then(|title| title.split(' ').next().map(String::from));
    let paths = [Some(exe.clone()), real_script]
        .into_iter()
        .flatten()
        .map(|path| path.to_string_lossy().into_owned());
    paths.chain(title).chain(script.map(String::from)).chain([process.name.clone()]).collect()
}

/// The holder is a copy of the binary, with its size and time.
fn runs_our_binary(process: &Process) -> bool {
    let signs = |path: &Path| {
        path.metadata().ok().map(|binary| (binary.len(), binary.mtime(), binary.mtime_nsec()))
    };
    let is_named_so = process
        .link("exe")
        .is_some_and(|exe| exe.file_name().is_some_and(|name| name == "hermes-shim"));
    let is_same = || {
        signs(&procfs::path(process.id.pid, "exe"))
            .is_some_and(|its| Some(its) == signs(Path::new("/proc/self/exe")))
    };
    // An upgrade in place leaves another build under the name that ours had.
    let has_our_path = || {
        std::env::current_exe().ok().zip(process.link("exe")).is_some_and(|(ours, its)| {
            ours.as_os_str().as_encoded_bytes().strip_suffix(b" (deleted)")
                == Some(its.as_os_str().as_encoded_bytes())
        })
    };
    is_named_so && (is_same() || has_our_path())
}

#[derive(Default)]
pub struct Actors {
    by_number: HashMap<u32, Arc<Actor>>,
    /// For the backstop, which knows only threads: each with its id and name.
    by_thread: HashMap<i32, (Process, Arc<Actor>)>,
}

impl Actors {
    pub fn add(&mut self, number: u32, actor: Arc<Actor>, is_board_empty: bool) {
        if self.by_number.len() % TIDY_AT == TIDY_AT - 1 && is_board_empty {
            self.by_number.retain(|_, actor| actor.process.id.find().is_some());
        }
        self.by_number.insert(number, actor);
    }

    pub fn numbered(&self, number: u32) -> Option<Arc<Actor>> {
        self.by_number.get(&number).cloned()
    }

    /// An exec changes the name, and a new thread with an old id has another start.
    pub fn of_thread(&self, thread: &Process) -> Option<Arc<Actor>> {
        let (known, actor) = self.by_thread.get(&thread.id.pid)?;
        ((known.id, &known.name, known.is_fork) == (thread.id, &thread.name, thread.is_fork))
            .then(|| Arc::clone(actor))
    }

    pub fn add_thread(&mut self, thread: Process, actor: Arc<Actor>) {
        if self.by_thread.len() >= TIDY_AT {
            self.by_thread.clear();
        }
        self.by_thread.insert(thread.id.pid, (thread, actor));
    }
}
