//! An imaginary machine, and short ways to judge commands on it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hermes_shim_rules::{
    Exec, FileInfo, FileKind, Judge, Judgement, Policy, Process, Scene, World,
};

pub const PROJECT: &str = "/home/user/project";
pub const AGENT: u32 = 100;

/// Seconds since the machine started. Old files date from 0, and processes start at 10.
fn time(seconds: u64) -> Option<SystemTime> {
    Some(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
}

pub struct Machine {
    files: BTreeMap<PathBuf, FileInfo>,
    processes: Vec<Process>,
    /// The files and folders that the session made, if a journal tells.
    journal: Option<Vec<PathBuf>>,
    pub scene: Scene,
    pub judge: Judge,
}

impl Machine {
    /// A session in a project, with an agent as its host.
    pub fn new() -> Self {
        let scene = Scene {
            cwd: PROJECT.into(),
            home: "/home/user".into(),
            hermes_home: "/home/user/.hermes".into(),
            workspace: Some(PROJECT.into()),
            env: vec![("HOME".into(), "/home/user".into())],
            in_session: true,
            sensor_follows: true,
            hosts: vec![AGENT],
            ..Scene::default()
        };
        let judge = Judge::new(Policy::default());
        let machine =
            Self { files: BTreeMap::new(), processes: Vec::new(), journal: None, scene, judge };
        let files = [
            "data/precious",
            "src/main.rs",
            "notes.txt",
            "/etc/hosts",
            "/usr/bin/ls",
            "/tmp/old/a",
        ];
        machine
            .with_files(&files, 0)
            .under("python3 /opt/agent/main.py")
            .under("python3 /opt/agent/main.py")
    }

    pub fn with_policy(self, policy: Policy) -> Self {
        Self { judge: Judge::new(policy), ..self }
    }

    /// As `check` sees it.
    pub fn without_session(mut self) -> Self {
        let scene = Scene {
            sensor_follows: false,
            in_session: false,
            pid: None,
            parent: None,
            ..self.scene
        };
        self.scene = Scene { hosts: Vec::new(), ..scene };
        self
    }

    pub fn with_files(mut self, names: &[&str], born: u64) -> Self {
        for name in names {
            for (index, path) in Path::new(PROJECT).join(name).ancestors().enumerate() {
                let kind = if index == 0 { FileKind::File } else { FileKind::Folder };
                self.files.entry(path.to_owned()).or_insert(FileInfo { kind, born: time(born) });
            }
        }
        self
    }

    pub fn with_journal(self, made: &[&str]) -> Self {
        Self {
            journal: Some(made.iter().map(|name| Path::new(PROJECT).join(name)).collect()),
            ..self
        }
    }

    /// Adds a process below the others, as the one that makes the next exec.
    pub fn under(mut self, command: &str) -> Self {
        let pid = AGENT + self.processes.len() as u32;
        let name = command.split(' ').next().unwrap();
        // The agent's fork has become this program.
        if self.processes.len() == 2 && self.processes[1].argv == self.processes[0].argv {
            self.processes.pop();
            return self.under(command);
        }
        self.processes.push(Process {
            pid,
            parent: pid - 1,
            group: pid,
            uid: 1000,
            name: name.to_owned(),
            exe: Path::new("/usr/bin").join(name),
            argv: command.split(' ').map(|word| word.into()).collect(),
            started: time(if pid == AGENT { 1 } else { 10 }),
        });
        (self.scene.pid, self.scene.parent) = (Some(pid), Some(pid - 1));
        self
    }

    pub fn text(&self, text: impl AsRef<[u8]>) -> Judgement {
        self.judge.text(text.as_ref(), &self.scene, self)
    }

    pub fn exec(&self, argv: &[impl AsRef<str>]) -> Judgement {
        let path = format!("/usr/bin/{}", argv[0].as_ref());
        self.exec_file(&path, &path, argv)
    }

    pub fn exec_file(&self, path: &str, real_path: &str, argv: &[impl AsRef<str>]) -> Judgement {
        let argv: Vec<Vec<u8>> = argv.iter().map(|word| word.as_ref().into()).collect();
        let exec = Exec { path: Path::new(path), real_path: Path::new(real_path), argv: &argv };
        self.judge.exec(&exec, &self.scene, self)
    }

    /// The rules that an exec of these blank-separated words raises.
    pub fn rules(&self, command: &str) -> Vec<String> {
        ids(self.exec(&command.split(' ').collect::<Vec<_>>()))
    }

    /// The rules that `bash -c TEXT` raises.
    pub fn bash(&self, text: &str) -> Vec<String> {
        ids(self.exec(&["bash", "-c", text]))
    }
}

pub const NONE: [&str; 0] = [];

pub fn ids(judgement: Judgement) -> Vec<String> {
    judgement.findings.into_iter().map(|finding| finding.rule).collect()
}

impl World for Machine {
    fn made_by_session(&self, path: &Path) -> Option<bool> {
        let made = self.journal.as_ref()?;
        let mut inside = self.files.keys().filter(|file| file.starts_with(path));
        Some(self.files.contains_key(path) && inside.all(|file| made.contains(file)))
    }

    fn entry(&self, path: &Path) -> Option<FileInfo> {
        self.files.get(path).copied()
    }

    fn read_link(&self, _: &Path) -> Option<PathBuf> {
        None
    }

    fn list(&self, folder: &Path, _: usize) -> Option<Vec<OsString>> {
        let inside = self.files.keys().filter(|path| path.parent() == Some(folder));
        Some(inside.filter_map(|path| path.file_name()).map(OsStr::to_owned).collect())
    }

    fn read(&self, _: &Path, _: usize) -> Option<Vec<u8>> {
        None
    }

    fn git(&self, _: &Path, _: &[&OsStr]) -> Option<Vec<u8>> {
        None
    }

    fn process(&self, pid: u32) -> Option<Process> {
        self.processes.iter().find(|process| process.pid == pid).cloned()
    }

    fn port_users(&self, port: u16) -> Vec<u32> {
        if port == 8642 { vec![AGENT] } else { Vec::new() }
    }

    fn home_of(&self, _: &str) -> Option<PathBuf> {
        None
    }

    fn resolve_host(&self, _: &str) -> Option<Vec<IpAddr>> {
        None
    }
}
