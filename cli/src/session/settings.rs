//! What is fixed when a session starts.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hermes_shim_preload::ticket::{self, Ticket};
use hermes_shim_rules::Profile;
use serde::{Deserialize, Serialize};

use super::runtime_files::RuntimeFiles;
use crate::base::clock::FileClock;
use crate::base::paths::Paths;
use crate::base::procfs::ProcessId;
use crate::config::{Config, Mask, Mode, UndoSettings, dotenv};
use crate::protocol::approval::RunKind;

const FILE: &str = "sensor/session.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub run_id: String,
    pub kind: RunKind,
    pub command: String,
    pub paths: Paths,
    pub dir: PathBuf,
    #[serde(rename = "kit")]
    pub runtime_files: RuntimeFiles,
    pub workspace: Option<PathBuf>,
    /// The program that the session started, or the owner of a shell or hook session.
    pub agent: ProcessId,
    pub began: SystemTime,
    pub mode: Mode,
    pub yolo: bool,
    pub profile: Profile,
    pub timeout: Duration,
    /// Requests wait even with nobody there to answer.
    pub wait: bool,
    pub sudo_password_set: bool,
    /// The variables that the agent has and its tool commands do not get.
    pub tool_secrets: Vec<String>,
    pub backstop: bool,
    /// The backstop had to set `no_new_privs`, so setuid programs must start outside it.
    pub lost_privileges: bool,
    /// The keeper's pid, where it is no ancestor and Yama would keep it from reading the members.
    pub tracer: Option<i32>,
    /// The programs that the library reports beyond its gate; `None` for all.
    pub extra_programs: Option<Vec<String>>,
    /// Where it started.
    pub cwd: PathBuf,
    pub undo: UndoSettings,
    pub is_sandboxed: bool,
    /// `Auto` only where the command may start a known agent.
    #[serde(default)]
    pub mask: Mask,
}

impl Settings {
    /// What the config and the working directory decide. The rest is for the caller to fill in.
    pub(super) fn new(kind: RunKind, command: String, paths: Paths, config: &Config) -> Self {
        Self {
            run_id: crate::base::id::new_id(),
            kind,
            command,
            dir: PathBuf::new(),
            runtime_files: RuntimeFiles::default(),
            workspace: std::env::current_dir()
                .ok()
                .and_then(|cwd| crate::session::world::workspace_of(&cwd, &paths)),
            agent: ProcessId::default(),
            began: FileClock::new().now(),
            mode: config.mode,
            yolo: false,
            profile: config.profile,
            timeout: config.timeout,
            wait: false,
            sudo_password_set: dotenv::var(&paths, "SUDO_PASSWORD").is_some(),
            tool_secrets: Vec::new(),
            backstop: false,
            lost_privileges: false,
            tracer: None,
            extra_programs: Some(Vec::new()),
            cwd: std::env::current_dir().unwrap_or_default(),
            undo: config.undo.clone(),
            is_sandboxed: false,
            mask: Mask::Off,
            paths,
        }
    }

    /// For a process that cannot see its session's folder.
    pub(super) fn from_ticket_alone(ticket: &Ticket<'_>, paths: Paths, config: &Config) -> Self {
        let mut settings = Self::new(RunKind::Exec, String::new(), paths, config);
        settings.dir = dir_of(ticket).map(Path::to_owned).unwrap_or_default();
        settings.run_id =
            settings.dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let agent = std::str::from_utf8(ticket.agent).ok().and_then(|text| {
            let mut numbers = text.split('.');
            let pid = numbers.next()?.parse().ok()?;
            Some(ProcessId { pid, start: numbers.next()?.parse().ok()? })
        });
        settings.agent = agent.unwrap_or_default();
        settings
    }

    pub fn sensor_dir(&self) -> PathBuf {
        self.dir.join("sensor")
    }

    /// Whether a program that could not reach the supervisor has gone on unsaved since the last call.
    pub fn take_unreported_sign(&self) -> bool {
        let sign = self.sensor_dir().join(hermes_shim_preload::board::UNREPORTED_FOLDER);
        std::fs::remove_dir(sign).is_ok()
    }

    pub fn socket(&self) -> PathBuf {
        socket_in(&self.dir)
    }

    /// Whether sensors watch this session's processes, as opposed to hooks that only show text.
    pub fn has_members(&self) -> bool {
        matches!(self.kind, RunKind::Exec | RunKind::Preload)
    }

    /// Whether only our own `no_new_privs` keeps setuid programs from working. A sandbox sets it anyway.
    pub fn withholds_privileges(&self) -> bool {
        self.lost_privileges && !self.is_sandboxed
    }

    pub fn saves_files(&self) -> bool {
        self.undo.enabled && self.has_members()
    }

    /// Whether the agent, or any other process of the session, still runs.
    pub fn is_in_use(&self) -> bool {
        self.agent.find().is_some()
            || (self.has_members() && super::membership::has_members(&self.run_id))
    }

    /// The workspace of a command in `cwd`. Only a person's shell wanders from one to another.
    pub fn workspace_for(&self, cwd: &Path) -> Option<PathBuf> {
        match self.kind {
            RunKind::Shell => crate::session::world::workspace_of(cwd, &self.paths),
            _ => self.workspace.clone(),
        }
    }

    pub fn ticket(&self) -> Vec<u8> {
        let tracer = self.tracer.map(|pid| format!(".{pid}")).unwrap_or_default();
        let agent = format!("{}.{}{tracer}", self.agent.pid, self.agent.start);
        let socket = self.socket();
        let library = self.runtime_files.preload();
        let holder = self.runtime_files.holder();
        let mut programs = self.extra_programs.clone().unwrap_or_default();
        if self.withholds_privileges() {
            programs.extend(hermes_shim_rules::privileged::names().map(String::from));
        }
        let programs = programs.join("/");
        let ticket = Ticket {
            strict: self.profile == Profile::Strict,
            everything: self.extra_programs.is_none(),
            backstop: self.backstop,
            lost_privileges: self.withholds_privileges(),
            masks: self.mask != Mask::Off,
            offers_output: self.mask != Mask::Off,
            agent: agent.as_bytes(),
            socket: socket.as_os_str().as_bytes(),
            library: library.as_os_str().as_bytes(),
            holder: holder.as_os_str().as_bytes(),
            programs: programs.as_bytes(),
        };
        match ticket.pieces().concat() {
            text if text.len() <= ticket::MAX_LEN => text,
            _ => Ticket { everything: true, programs: &[], ..ticket }.pieces().concat(),
        }
    }

    /// Failure is left alone: a holder without the file judges by the ticket and the defaults.
    pub fn publish(&self) {
        if let Ok(json) = serde_json::to_vec(self) {
            let _ = std::fs::write(self.dir.join(FILE), json);
        }
    }

    pub fn read(dir: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(dir.join(FILE)).ok()?).ok()
    }

    /// The settings of the session that issued a ticket, if they can be read from here.
    pub fn of_ticket(ticket: &Ticket<'_>) -> Option<Self> {
        Self::read(dir_of(ticket)?)
    }
}

/// The folder of the session that issued a ticket.
pub fn dir_of<'a>(ticket: &Ticket<'a>) -> Option<&'a Path> {
    Path::new(std::ffi::OsStr::from_bytes(ticket.socket)).ancestors().nth(2)
}

/// The sensors' socket of the session that has this folder.
pub fn socket_in(dir: &Path) -> PathBuf {
    dir.join("sensor/socket")
}
