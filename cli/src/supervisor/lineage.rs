//! What a session remembers of its processes, because `/proc` forgets it: which began as `sh -c`
//! and exactly when, and which have proved to be hosts.

use std::collections::VecDeque;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use hermes_shim_rules::hosts::Step;

use crate::base::clock::FileClock;
use crate::base::procfs::{self, Process, ProcessId, current_tick};

/// Past this many records, those of processes that have ended go.
const TIDY_AT: usize = 1024;
/// How many ticks after the question a spawned shell can have started.
const SPAWN_TICKS: u64 = 5;

/// Enough of a command line to tell what kind of program it is.
const FORMER_WORDS: usize = 16;
const FORMER_WORD_LEN: usize = 256;

enum Shell {
    /// This process became a shell.
    Exec(ProcessId),
    /// This process was about to spawn one, whose pid nobody knew yet.
    Spawn { parent: i32, tick: u64 },
}

/// What a process ran before it became the holder.
pub struct Former {
    pub exe: std::path::PathBuf,
    pub argv: Vec<Vec<u8>>,
}

pub struct Lineage {
    held: VecDeque<(ProcessId, Former)>,
    shells: VecDeque<(Shell, SystemTime)>,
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
        argv.iter_mut().for_each(|word| *word = word[..word.len().min(FORMER_WORD_LEN)].to_vec());
        self.held
            .push_back((caller.id, Former { exe: caller.link("exe").unwrap_or_default(), argv }));
    }

    pub fn take_former(&mut self, holder: ProcessId) -> Option<Former> {
        let at = self.held.iter().rposition(|(process, _)| *process == holder)?;
        self.held.remove(at).map(|(_, former)| former)
    }

    pub fn note_shell(&mut self, caller: &Process, spawns: bool) {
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
    }

    fn shell_start(&self, process: &Process) -> Option<SystemTime> {
        let is_it = |shell: &Shell| match *shell {
            Shell::Exec(id) => id == process.id,
            Shell::Spawn { parent, tick } => {
                parent == process.parent && (tick..=tick + SPAWN_TICKS).contains(&process.id.start)
            }
        };
        self.shells.iter().find(|(shell, _)| is_it(shell)).map(|&(_, time)| time)
    }

    /// When the process began, to be compared with the birth times of files.
    pub fn start_time(&self, process: &Process) -> SystemTime {
        self.shell_start(process).unwrap_or_else(|| process.id.started_at().max(self.began))
    }

    pub fn step(&self, process: &Process) -> Step {
        let output = fs::metadata(procfs::path(process.id.pid, "fd/1")).ok();
        let program = process
            .link("exe")
            .and_then(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
        Step {
            program: program.unwrap_or_default(),
            title: process.name.clone(),
            output: output.map(|file| (file.dev(), file.ino())),
            group: process.group,
            began_as_shell_command: self.shell_start(process).is_some(),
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
