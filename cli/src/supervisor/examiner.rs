//! Putting a sensor's question to the judge, with all that is known of the process that asks.
//!
//! The examiner holds a session's rules and knows its hosts. It turns a [`Question`] into a
//! [`Case`], and decides nothing: grants, YOLO and people are the business of `permission`. So a
//! holder that has lost its supervisor can use one too.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use hermes_shim_preload::ticket::Ticket;
use hermes_shim_preload::wire::WATCHED_FILE;
use hermes_shim_rules::{Exec, Finding, Scene};

use super::hosts::Hosts;
use super::kin::Kin;
use super::lineage::{Former, Lineage};
use super::refusal::Reach;
use super::rules::Rules;
use super::{connections, install_scripts, quota, signals};
use crate::audit;
use crate::backstop::privileged::Need;
use crate::base::procfs::{Process, ProcessId, Status};
use crate::base::sync::lock;
use crate::config::allowlist::AllowlistEntry;
use crate::protocol::approval::RunKind;
use crate::protocol::question::{Program, Question, Ruling, Subject};
use crate::protocol::redact;
use crate::session::databases::Connection;
use crate::session::world;
use crate::session::{Plan, Settings, membership};

pub struct Examiner {
    settings: Settings,
    log: audit::Log,
    /// The agent's ancestors and the guard's own processes, which are hosts from the start.
    first_hosts: Vec<ProcessId>,
    rules: Mutex<Arc<Rules>>,
    lineage: Arc<Mutex<Lineage>>,
    containers: Arc<world::Containers>,
    journal: OnceLock<Journal>,
    stand_ins: Mutex<HashMap<ProcessId, ProcessId>>,
}

/// Says whether the session made a path.
type Journal = Arc<dyn Fn(&std::path::Path) -> Option<bool> + Send + Sync>;

/// A question with its findings.
pub struct Case {
    pub findings: Vec<Finding>,
    /// The process that asks, its parent, and so on up, within the session.
    pub ancestry: Vec<Process>,
    /// That line does not reach the agent.
    pub is_orphan: bool,
    pub workspace: Option<std::path::PathBuf>,
    /// The agent itself is about to become the program, so a refusal ends the session.
    pub ends_session: bool,
    /// The program is to run without the agent's secrets.
    pub loses_secrets: bool,
    /// The program needs privileges, and the asker is not yet the holder that can get it those.
    pub needs_stand_in: bool,
    pub notice: String,
    pub reach: Reach,
    /// The agent gives the text to a shell, as a new tool command.
    pub is_tool_command: bool,
    /// The database that the process is about to connect to.
    pub connection: Option<Connection>,
}

impl Examiner {
    pub fn new(plan: Plan) -> Self {
        let starts = [plan.settings.agent.find(), Process::current()];
        let first_hosts =
            starts.iter().flatten().flat_map(Process::ancestry).map(|host| host.id).collect();
        Self {
            log: plan.log(),
            first_hosts,
            containers: Arc::default(),
            rules: Mutex::new(Arc::new(Rules::new(plan.config, plan.policy))),
            lineage: Arc::new(Mutex::new(Lineage::new(plan.settings.began))),
            journal: OnceLock::new(),
            stand_ins: Mutex::default(),
            settings: plan.settings,
        }
    }

    /// For a process that cannot reach its supervisor.
    pub fn alone(ticket: &Ticket<'_>) -> Self {
        let mut examiner = Self::new(Plan::recover(ticket));
        // Our own ancestors are the tool commands that we judge for.
        let agent = examiner.settings.agent.find();
        examiner.first_hosts =
            agent.iter().flat_map(Process::ancestry).map(|host| host.id).collect();
        examiner
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn consult(&self, journal: Journal) {
        // There is one journal, so a second call changes nothing.
        let _ = self.journal.set(journal);
    }

    pub fn kin_of(&self, process: &Process) -> Kin {
        let ancestry = Some(self.ancestry(process))
            .filter(|line| !line.is_empty())
            .unwrap_or_else(|| vec![process.clone()]);
        let is_orphan = ancestry.last().is_none_or(|oldest| oldest.id != self.settings.agent);
        let mut kin = Kin::of(&mut lock(&self.lineage), ancestry, is_orphan);
        if self.settings.is_sandboxed
            && kin.family == self.settings.agent
            && kin.command.contains("--unshare-pid")
        {
            // Bubblewrap's line is ours, and not what the user started.
            kin.command = redact::command(&self.settings.command).into();
        }
        kin
    }

    pub fn log(&self) -> &audit::Log {
        &self.log
    }

    pub fn record(&self, decision: audit::DecisionRecord) -> std::io::Result<()> {
        let _place = quota::WORKING.take();
        self.log.record(&self.settings.run_id, audit::Event::Decision(decision))
    }

    /// Logs a refusal. If the log cannot take it, the message says so.
    pub fn refuse(&self, decision: audit::DecisionRecord, mut message: String) -> Ruling {
        if let Err(error) = self.record(decision) {
            message += &format!("hermes-shim: this refusal is not on record: {error}\n");
        }
        Ruling::Refuse(message)
    }

    pub fn notice(&self, message: String) {
        // A notice is how failures are told, so its own has nowhere to go.
        let _ = self.log.record(&self.settings.run_id, audit::Event::Notice { message });
    }

    pub fn rules(&self) -> Arc<Rules> {
        Arc::clone(&lock(&self.rules))
    }

    /// Takes on what has become stricter in the config files. Returns whether they had changed.
    pub fn refresh(&self) -> bool {
        let mut rules = lock(&self.rules);
        let Some((tightened, messages)) = rules.tightened(&self.settings.paths) else {
            return false;
        };
        *rules = Arc::new(tightened);
        for message in messages {
            self.notice(message);
        }
        true
    }

    /// Lets the library clear plain shell text for as long as the config files stay as they are.
    pub fn entrust_plain_text(&self) {
        let rules = self.rules();
        // A shell is where the agent's secrets are taken away.
        if self.settings.tool_secrets.is_empty() {
            let entry = |(path, changed): (&std::path::Path, i64)| {
                [&changed.to_le_bytes(), path.as_os_str().as_encoded_bytes(), b"\0"].concat()
            };
            let list: Vec<u8> = rules.config.sources().flat_map(entry).chain(*b".").collect();
            if let Err(error) = std::fs::write(self.settings.sensor_dir().join(WATCHED_FILE), list)
            {
                log::warn!("cannot write down the list of config files: {error}");
            }
        }
    }

    /// Adds entries that a person has just saved with `always`.
    pub fn allow(&self, entries: Vec<AllowlistEntry>) {
        let mut rules = lock(&self.rules);
        *rules = Arc::new(rules.allowing(entries));
    }

    /// Switches the session to profile `relaxed`, as a person has just asked.
    pub fn relax(&self) {
        let mut rules = lock(&self.rules);
        *rules = Arc::new(rules.relaxed());
    }

    /// Call this before a process is told to become the holder.
    pub fn note_held(&self, caller: &Process) {
        lock(&self.lineage).note_held(caller);
    }

    /// What `parent` starts outside the backstop counts as the stand-in's child.
    pub fn note_outside(&self, parent: ProcessId, stand_in: ProcessId) {
        let mut stand_ins = lock(&self.stand_ins);
        stand_ins.retain(|parent, _| parent.find().is_some());
        stand_ins.insert(parent, stand_in);
    }

    pub fn examine(&self, caller: &Process, question: &Question) -> Case {
        let _place = quota::WORKING.take();
        let settings = &self.settings;
        let ancestry = self.ancestry(caller);
        let is_orphan = ancestry.last().is_none_or(|oldest| oldest.id != settings.agent);
        let depth = if is_orphan { 0 } else { ancestry.len() };
        let program = question.subject.program();
        let hosts = Hosts::survey(
            &mut lock(&self.lineage),
            &self.first_hosts,
            caller,
            &ancestry[..depth],
            program,
        );
        let is_holder = || {
            caller
                .link("exe")
                .is_some_and(|exe| exe.ends_with(settings.runtime_files.holder_in_cache()))
        };
        let is_holder = question.can_wait && program.is_some() && is_holder();
        let former = is_holder.then(|| lock(&self.lineage).take_former(caller.id)).flatten();
        // A holder that ran nothing before was spawned, and its parent is the one that asks.
        let scene = self.scene(caller, question, &hosts, is_holder && former.is_none());
        let former_exe = former.as_ref().map(|former| former.exe.clone());
        let rules = self.rules();
        let world = self.world(caller, former);
        let shares_engine = world::Containers::share_engine_with(&question.env);
        let world = world.with_containers(shares_engine.then(|| Arc::clone(&self.containers)));
        let world = world.with_workers(self.workers(caller, &hosts));
        let judge = rules.judge(question.strict);
        let mut remark = None;
        let mut connection = None;
        let findings = match &question.subject {
            Subject::Connect(endpoint) => {
                let folders = [&question.cwd, scene.workspace.as_ref().unwrap_or(&settings.cwd)];
                connection =
                    Connection::of(caller, endpoint, &question.env, &folders.map(AsRef::as_ref));
                connection.iter().flat_map(|it| connections::findings(judge, caller, it)).collect()
            }
            Subject::Exec(Program { path, real_path, argv, .. }) => {
                let exec = Exec { path, real_path, argv };
                self.containers.note(&exec);
                let judgement = judge.exec(&exec, &scene, &world);
                remark = judgement.remark.map(|remark| format!("hermes-shim: {remark}\n"));
                judgement.findings
            }
            Subject::Write(path) => judge.write(path, &scene, &world).findings,
            Subject::File { program, verb, path } => {
                judge.file(program, *verb, path, &scene, &world).findings
            }
            Subject::Install { path, writes } => Vec::from_iter(install_scripts::judge(
                judge, &ancestry, path, *writes, &scene, &world,
            )),
            Subject::UnsavedDelete { program, command, path, cause } => {
                vec![judge.unsaved_delete(command, program, path, cause)]
            }
            Subject::MassDelete { program, command, folders } => {
                vec![judge.mass_delete(command, program, folders)]
            }
            Subject::Text { text, .. } => judge.text(text, &scene, &world).findings,
            &Subject::Signal { target, id, number } => {
                signals::delivery(caller, &hosts, target, id, number)
                    .map_or_else(Vec::new, |delivery| {
                        judge.signal(&delivery, &scene, &world).findings
                    })
            }
        };
        let has_secret =
            |name: &String| question.env.iter().any(|(given, _)| given == name.as_str());
        let loses_secrets = program.is_some_and(|program| {
            // Where a spawned program's output goes, only its holder can see.
            !program.is_agent
                && settings.tool_secrets.iter().any(has_secret)
                && (program.spawns || hosts.leaks_secrets(settings.backstop))
        });
        let opens_line = !findings.is_empty()
            && program.is_some_and(|program| {
                let exe = former_exe.or_else(|| caller.link("exe")).unwrap_or_default();
                program.is_agent || hosts.opens_line(program, &exe)
            });
        Case {
            reach: Reach::of(&question.subject, opens_line),
            is_tool_command: program
                .is_some_and(|program| !program.is_agent && program.shell_text().is_some())
                && hosts.is_started_by_agent(),
            findings,
            connection,
            ancestry,
            is_orphan,
            workspace: scene.workspace,
            ends_session: program.is_some() && caller.id == settings.agent,
            loses_secrets,
            needs_stand_in: !question.can_wait
                && settings.withholds_privileges()
                && program.is_some_and(|it| Need::of(&it.real_path, &it.argv).is_some())
                && Status::read(caller.id.pid).is_some_and(|it| it.has_bit("NoNewPrivs", 0)),
            notice: remark.unwrap_or_default(),
        }
    }

    /// Up to the agent, or for an orphan, up to the process that has adopted it.
    pub(super) fn ancestry(&self, caller: &Process) -> Vec<Process> {
        let mut line = Vec::new();
        for process in caller.ancestry() {
            let stand_in = lock(&self.stand_ins).get(&process.id).copied();
            if let Some(stand_in) = stand_in.and_then(ProcessId::find) {
                line.extend(self.ancestry(&stand_in));
                break;
            }
            let is_host = self.first_hosts.contains(&process.id);
            if !is_host || process.id == self.settings.agent {
                line.push(process);
            }
            if is_host {
                break;
            }
        }
        // An editor may run a command for the agent through a shell of its own, which is no member.
        if self.settings.has_members() && line.last().is_some_and(|it| it.id != self.settings.agent)
        {
            let oldest = line.iter().rposition(|it| !membership::is_unmarked(it.id.pid));
            line.truncate(oldest.map_or(line.len(), |at| at + 1));
        }
        line
    }

    fn scene(
        &self,
        caller: &Process,
        question: &Question,
        hosts: &Hosts,
        was_spawned: bool,
    ) -> Scene {
        let settings = &self.settings;
        let program = question.subject.program();
        let (pid, parent) = match &question.subject {
            Subject::Text { options, .. } => (
                Some(options.owner_pid),
                Process::read(options.owner_pid).map(|owner| owner.parent),
            ),
            Subject::Exec(Program { spawns: true, .. }) => (None, Some(caller.id.pid)),
            _ if was_spawned => (None, Some(caller.parent)),
            _ => (Some(caller.id.pid), Some(caller.parent)),
        };
        let has_members = settings.has_members();
        // Its text would name the pids of another namespace. The signal itself is still judged.
        let names_our_pids = settings.kind != RunKind::Shell && caller.shares_our_pids();
        let as_u32 = |pid: i32| pid as u32;
        Scene {
            cwd: question.cwd.clone(),
            home: settings.paths.home.clone(),
            hermes_home: settings.paths.hermes_home.clone(),
            workspace: settings.workspace_for(&question.cwd),
            env: question.env.clone(),
            in_session: settings.kind != RunKind::Shell,
            sensor_follows: has_members,
            sudo_password_set: settings.sudo_password_set,
            hosts: hosts
                .all
                .iter()
                .filter(|_| names_our_pids)
                .map(|host| as_u32(host.pid))
                .collect(),
            agent: has_members.then_some(as_u32(settings.agent.pid)),
            pid: pid.filter(|_| has_members).map(as_u32),
            parent: parent.filter(|_| has_members).map(as_u32),
            agent_wrapper: program
                .is_some_and(|program| program.is_agent || hosts.is_started_by_agent()),
        }
    }

    fn workers(&self, caller: &Process, hosts: &Hosts) -> world::Workers {
        let lineage = Arc::clone(&self.lineage);
        let first = self.settings.agent;
        let caller = caller.clone();
        let hosts = hosts.all.clone();
        Box::new(move || super::workers::of_agent_above(&caller, first, &hosts, &lock(&lineage)))
    }

    fn world(&self, caller: &Process, former: Option<Former>) -> world::Os {
        let lineage = Arc::clone(&self.lineage);
        let caller_pid = caller.id.pid as u32;
        let world = world::Os::new().with_corrections(Box::new(move |seen| {
            if let Some(process) = Process::read(seen.pid as i32) {
                seen.started = Some(lock(&lineage).start_time(&process));
            }
            if let Some(former) = former.as_ref().filter(|_| seen.pid == caller_pid) {
                (seen.exe, seen.argv) = (former.exe.clone(), former.argv.clone());
            }
        }));
        let world = match self.settings.has_members() {
            true => world.in_session(&self.settings.run_id, caller),
            false => world,
        };
        let world = match self.journal.get().cloned() {
            Some(journal) => world.with_journal(Box::new(move |path| journal(path))),
            None => world,
        };
        match caller.foreign_root() {
            Some(root) => world.through(root),
            None => world,
        }
    }
}

impl Case {
    /// The ruling for a command that may run.
    pub fn clearance(&self, settings: &Settings) -> Ruling {
        match self.loses_secrets {
            _ if self.needs_stand_in => Ruling::Hold,
            true => Ruling::AllowWithout(settings.tool_secrets.clone()),
            false => Ruling::Allow { notice: self.notice.clone() },
        }
    }
}
