//! What a session remembers of its processes, because `/proc` forgets it: which began as `sh -c`
//! and exactly when, and which have proved to be hosts.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::SystemTime;

use hermes_shim_rules::hosts::ChainProcess;

use crate::base::clock::FileClock;
use crate::base::procfs::{self, Process, ProcessId, current_tick};
use crate::base::sys::process::soft_lock_limit;

/// Past this many records, those of processes that have ended go.
const TIDY_AT: usize = 1024;
/// How many ticks after the question a spawned shell can have started.
const SPAWN_TICKS: u64 = 5;

/// Enough of a command line to tell what kind of program it is.
const FORMER_WORDS: usize = 16;
const FORMER_WORD_LEN: usize = 256;

/// How many tool commands are remembered whole. A shell often gives its process to its last command.
const MOST_COMMANDS: usize = 32;

#[derive(Clone, Copy)]
enum Shell {
    /// This process became a shell.
    Exec(ProcessId),
    /// This process was about to spawn one, whose pid nobody knew yet.
    Spawn { parent: i32, tick: u64 },
}

impl Shell {
    fn is(&self, process: &Process) -> bool {
        match *self {
            Self::Exec(id) => id == process.id,
            Self::Spawn { parent, tick } => {
                parent == process.parent && (tick..=tick + SPAWN_TICKS).contains(&process.id.start)
            }
        }
    }
}

/// What a process ran before it became the holder.
pub struct Former {
    pub exe: std::path::PathBuf,
    pub argv: Vec<Vec<u8>>,
}

/// A tool command's shell, its arguments, and what they mean.
type Command = (Shell, Vec<Vec<u8>>, OnceCell<Arc<str>>);

pub struct Lineage {
    held: VecDeque<(ProcessId, Former)>,
    shells: VecDeque<(Shell, SystemTime)>,
    commands: VecDeque<Command>,
    proved_hosts: Vec<ProcessId>,
    clock: FileClock,
    began: SystemTime,
}

impl Lineage {
    /// `began` is when the session did.
    pub fn new(began: SystemTime) -> Self {
        Self {
            shells: VecDeque::new(),
            held: VecDeque::new(),
            commands: VecDeque::new(),
            proved_hosts: Vec::new(),
            clock: FileClock::new(),
            began,
        }
    }

    /// Remembers the program that a process runs, as the holder is about to take its place.
    pub fn note_held(&mut self, caller: &Process) {
        if self.held.len() == TIDY_AT {
            self.held.pop_front();
        }
        let mut argv = caller.arguments();
        argv.truncate(FORMER_WORDS);
        for word in &mut argv {
            *word = word[..word.len().min(FORMER_WORD_LEN)].to_vec();
        }
        self.held
            .push_back((caller.id, Former { exe: caller.link("exe").unwrap_or_default(), argv }));
    }

    pub fn take_former(&mut self, holder: ProcessId) -> Option<Former> {
        let at = self.held.iter().rposition(|(process, _)| *process == holder)?;
        self.held.remove(at).map(|(_, former)| former)
    }

    /// `argv` is given for a tool command.
    pub fn note_shell(&mut self, caller: &Process, spawns: bool, argv: Option<&Vec<Vec<u8>>>) {
        if self.shells.len() >= TIDY_AT {
            let recent = current_tick().saturating_sub(100);
            self.shells.retain(|(shell, _)| match *shell {
                Shell::Exec(process) => process.find().is_some(),
                Shell::Spawn { tick, .. } => tick >= recent,
            });
            self.shells.drain(..self.shells.len().saturating_sub(TIDY_AT / 2));
        }
        let shell = match spawns {
            true => Shell::Spawn { parent: caller.id.pid, tick: current_tick() },
            false => Shell::Exec(caller.id),
        };
        self.shells.push_back((shell, self.clock.now()));
        if let Some(argv) = argv {
            self.commands.truncate(MOST_COMMANDS);
            self.commands.push_front((shell, argv.clone(), OnceCell::new()));
        }
    }

    /// What the agent meant by the tool command that began as this process.
    pub fn command_of(&self, process: &Process) -> Option<Arc<str>> {
        // Of several that were spawned at once, only a shell that is still one can say which it is.
        let own = process.arguments();
        let mut candidates = self.commands.iter().filter(|(shell, ..)| shell.is(process));
        let (_, argv, text) =
            candidates.clone().find(|(_, argv, _)| *argv == own).or_else(|| candidates.next())?;
        Some(Arc::clone(text.get_or_init(|| super::kin::command_text(argv))))
    }

    fn shell_start(&self, process: &Process) -> Option<SystemTime> {
        self.shells.iter().find(|(shell, _)| shell.is(process)).map(|&(_, time)| time)
    }

    /// When the process began, to be compared with the birth times of files.
    pub fn start_time(&self, process: &Process) -> SystemTime {
        self.shell_start(process).unwrap_or_else(|| process.id.started_at().max(self.began))
    }

    pub fn step(&self, process: &Process) -> ChainProcess {
        let output = fs::metadata(procfs::path(process.id.pid, "fd/1")).ok();
        let program = process
            .link("exe")
            .and_then(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
        ChainProcess {
            program: program.unwrap_or_default(),
            title: process.name.clone(),
            output: output.map(|file| (file.dev(), file.ino())),
            group: process.group,
            began_as_shell_command: self.shell_start(process).is_some()
                || has_marked_itself(process),
        }
    }

    pub fn prove_hosts(&mut self, hosts: impl Iterator<Item = ProcessId>) {
        for host in hosts {
            if !self.proved_hosts.contains(&host) {
                self.proved_hosts.retain(|known| known.find().is_some());
                self.proved_hosts.push(host);
            }
        }
    }

    pub fn proved_hosts(&self) -> &[ProcessId] {
        &self.proved_hosts
    }
}

/// A shell whose text the gate clears starts unasked, and takes one off a limit that Linux ignores.
fn has_marked_itself(process: &Process) -> bool {
    let limits = soft_lock_limit(process.id.pid).ok().zip(soft_lock_limit(process.parent).ok());
    // The upper half changes when a process confines itself.
    limits.is_some_and(|(own, parents)| (own as u32).wrapping_add(1) == parents as u32)
}
