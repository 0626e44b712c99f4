//! From the config and the flags to a session whose sockets listen.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use hermes_shim_preload::ticket::Ticket;
use hermes_shim_preload::wire::DOOR;
use hermes_shim_rules::{Judge, Policy, Profile, quote_argv};

use super::Settings;
use super::runtime_files::RuntimeFiles;
use crate::audit;
use crate::base::paths::{Paths, create_private_dir};
use crate::base::text::announce;
use crate::base::{hermes, sys};
use crate::config::{Config, Mask, Mode};
use crate::protocol::approval::{RunKind, client, wire};
use crate::session::{programs, world};

/// The flags that take the place of the config's values.
#[derive(clap::Args, Clone, Default)]
pub struct Overrides {
    /// Allow all that would ask. Hardline rules and `approvals.deny` still block
    #[arg(long)]
    pub yolo: bool,
    /// Who answers: a person, a model first, or nobody
    #[arg(long, value_name = "MODE")]
    pub mode: Option<Mode>,
    /// `balanced` judges effects; `relaxed` asks only for what cannot be undone; `strict` also asks about every `rm -r`, `sh -c` and the like
    #[arg(long, value_name = "PROFILE", value_parser = crate::config::parse_profile)]
    pub profile: Option<Profile>,
    /// Deny a request that has no answer after this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,
    /// Let requests wait even when nobody is there to answer, for `pending` and `approve`
    #[arg(long)]
    pub wait: bool,
    /// Do not save what the session destroys
    #[arg(long)]
    pub no_undo: bool,
    /// Show the model masks in the place of the secrets that commands print
    #[arg(long, value_name = "WHEN")]
    pub mask: Option<Mask>,
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a number of seconds, such as 60")
}

/// A session that has not started yet.
pub struct Plan {
    pub settings: Settings,
    pub config: Config,
    pub policy: Policy,
}

/// A session whose sockets listen. Sensors can connect at once; they are served a moment later.
pub struct Session {
    pub plan: Plan,
    pub sensors: UnixListener,
    pub approvers: UnixListener,
    /// For a session with members: the board's memory, and the door beside the sensors' socket.
    pub board: Option<OwnedFd>,
    pub door: Option<UnixDatagram>,
    /// Keeps a newer release from clearing the library away.
    pub runtime_files_lock: File,
}

impl Plan {
    /// Reads the config and the rule packs. The working directory decides the workspace.
    pub fn new(kind: RunKind, argv: &[Vec<u8>], overrides: &Overrides) -> anyhow::Result<Self> {
        let mut paths = Paths::from_env();
        if let Some(name) = hermes::profile_argument(argv) {
            // Hermes itself refuses to start with a profile that does not exist.
            paths.choose_hermes_profile(name);
        }
        let mut config = Config::load(&paths)?;
        config.profile = overrides.profile.unwrap_or(config.profile);
        config.timeout = overrides.timeout.unwrap_or(config.timeout);
        let mut settings = Settings::new(kind, quote_argv(argv), paths, &config);
        settings.dir = settings.paths.make_runtime_dir()?.join(&settings.run_id);
        settings.runtime_files = RuntimeFiles::unpack(&settings.paths)?;
        settings.mode = overrides.mode.unwrap_or(config.mode);
        settings.yolo = overrides.yolo || yolo_in_environment();
        settings.wait = overrides.wait;
        settings.undo.enabled &= !overrides.no_undo;
        settings.mask = match overrides.mask.unwrap_or(config.mask) {
            _ if !settings.has_members() => Mask::Off,
            Mask::Auto if programs::agents_started_by(argv).is_empty() => Mask::Off,
            wish => wish,
        };
        let policy = policy_of(&settings, &config)?;
        let workspace = settings.workspace.as_deref();
        config.warnings.extend(world::pack_warnings(&settings.paths, workspace, &policy.packs));
        config.warnings.extend(config.smart_warning(settings.mode, &settings.paths));
        let extension = Judge::new(policy.clone()).gate_extension();
        settings.extra_programs = (!extension.everything).then_some(extension.programs);
        Ok(Self { settings, config, policy })
    }

    /// As much of a running session's plan as can be found without its supervisor.
    pub fn recover(ticket: &Ticket<'_>) -> Self {
        let published = Settings::of_ticket(ticket);
        let paths =
            published.as_ref().map_or_else(Paths::from_env, |settings| settings.paths.clone());
        let mut config = Config::load(&paths).unwrap_or_default();
        let settings =
            published.unwrap_or_else(|| Settings::from_ticket_alone(ticket, paths, &config));
        config.profile = settings.profile;
        let policy = policy_of(&settings, &config)
            .unwrap_or_else(|_| world::policy_without_packs(&config, &settings.paths));
        Self { settings, config, policy }
    }

    /// Says what weakens this session.
    pub fn announce(&self) {
        for announcement in &self.config.announcements() {
            announce(announcement);
        }
        for shunned in self.settings.paths.shunned_runtime_dirs() {
            announce(format_args!(
                "{} is not private to you, so it is not used.",
                shunned.display()
            ));
        }
        if self.settings.profile == Profile::Relaxed
            && self.settings.has_members()
            && !self.settings.saves_files()
        {
            announce("undo is off, so profile relaxed asks as balanced does.");
        }
        let rest = "commands run without asking. Hardline rules and approvals.deny still block.";
        if self.settings.yolo {
            announce(format_args!("YOLO mode is on: {rest}"));
        } else if self.settings.mode == Mode::Off {
            announce(format_args!("approvals are off (mode: off): {rest}"));
        }
    }

    pub fn log(&self) -> audit::Log {
        audit::Log::new(&self.settings.paths, self.config.audit_max_bytes)
    }

    pub fn open(self) -> anyhow::Result<Session> {
        let settings = &self.settings;
        audit::diagnostics::name_session(&settings.run_id);
        clear_dead_sessions(&settings.paths);
        let listen = |path: PathBuf| {
            UnixListener::bind(&path)
                .with_context(|| format!("cannot listen on {}", path.display()))
        };
        create_private_dir(&settings.sensor_dir())
            .with_context(|| format!("cannot create {}", settings.dir.display()))?;
        super::databases::publish_ports(settings);
        let sensors = listen(settings.socket())?;
        let approvers = listen(settings.dir.join(wire::SOCKET))?;
        let runtime_files_lock = settings.runtime_files.lock()?;
        let board = settings.has_members().then(|| sys::board::create().ok()).flatten();
        let door = settings
            .has_members()
            .then(|| UnixDatagram::bind(settings.sensor_dir().join(DOOR)).ok())
            .flatten();
        Ok(Session { plan: self, sensors, approvers, board, door, runtime_files_lock })
    }
}

impl Session {
    /// Makes the agent known: to the holder, and in the audit log.
    pub fn begin(&self) -> std::io::Result<()> {
        let settings = &self.plan.settings;
        settings.publish();
        log::info!("{}", self.describe());
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let start = audit::Event::SessionStart {
            kind: settings.kind,
            command: settings.command.clone(),
            cwd: std::env::current_dir().map(|cwd| text(&cwd)).unwrap_or_default(),
            pid: settings.agent.pid,
            workspace: settings.workspace.as_deref().map(text),
            mode: settings.mode,
            yolo: settings.yolo,
        };
        self.plan.log().record(&settings.run_id, start)
    }

    /// The agent's arguments are left out, as only the supervisor knows the secrets among them.
    fn describe(&self) -> String {
        let settings = &self.plan.settings;
        let switch = |is_on: bool| if is_on { "on" } else { "off" };
        let layers = [
            ("library", settings.has_members()),
            ("backstop", settings.backstop),
            ("undo", settings.saves_files()),
            ("masking", settings.mask != Mask::Off),
            ("sandbox", settings.is_sandboxed),
            ("yolo", settings.yolo),
        ];
        let layers = layers.map(|(name, is_on)| format!("{name} {}", switch(is_on)));
        let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        let description = format!(
            "{:?} session; mode {:?}, profile {:?}",
            settings.kind, settings.mode, settings.profile
        );
        format!(
            "start of {}, {}; version {} on Linux {}; pid {} runs {} in {}",
            description.to_lowercase(),
            layers.join(", "),
            env!("CARGO_PKG_VERSION"),
            kernel.trim(),
            settings.agent.pid,
            settings.command.split(' ').next().unwrap_or_default(),
            settings.cwd.display(),
        )
    }
}

fn policy_of(settings: &Settings, config: &Config) -> anyhow::Result<Policy> {
    let mut policy = world::policy(config, &settings.paths, settings.workspace.as_deref())?;
    policy
        .guard_paths
        .extend(Some(settings.runtime_files.dir().to_owned()).filter(|dir| dir.is_absolute()));
    Ok(policy)
}

pub fn yolo_in_environment() -> bool {
    means_yolo(&std::env::var("HERMES_YOLO_MODE").unwrap_or_default())
}

pub fn means_yolo(value: &str) -> bool {
    ["1", "true", "yes", "on"].iter().any(|on| value.trim().eq_ignore_ascii_case(on))
}

/// Removes the folders that sessions left when they were killed outright.
fn clear_dead_sessions(paths: &Paths) {
    for dir in client::session_dirs(paths) {
        let agent_is_gone =
            Settings::read(&dir).is_some_and(|settings| settings.agent.find().is_none());
        let refused = |error: std::io::Error| error.kind() == std::io::ErrorKind::ConnectionRefused;
        if agent_is_gone && UnixStream::connect(dir.join(wire::SOCKET)).is_err_and(refused) {
            // A folder that stays is cleared away by a later session.
            let _ = fs::remove_dir_all(dir);
        }
    }
}
