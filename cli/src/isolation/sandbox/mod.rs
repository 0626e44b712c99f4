//! `exec --sandbox`: the one layer that is a boundary, built on bubblewrap.
//!
//! [`layout`] decides what the sandbox sees and [`mounts`] turns that into bubblewrap's options.
//! Bubblewrap has no resource limits, so [`cgroup`] adds them. A few things must happen in the new
//! process just before and just after bubblewrap runs: [`launch`] does those.

mod agents;
mod cgroup;
pub mod launch;
mod layout;
mod mounts;
mod tty_filter;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, anyhow, bail};

use super::Args;
use super::skill::Skill;
use crate::base::atomic_file;
use crate::base::enforcement::Status;
use crate::base::paths::{Paths, find_program};
use crate::base::text::announce;
use crate::config::{Config, SandboxLimits};
pub use agents::Agent;
use cgroup::Cgroup;
use layout::Layout;

const INSTALL: &str = "install it with `sudo apt install bubblewrap`, \
    `sudo dnf install bubblewrap` or `sudo pacman -S bubblewrap`";
const ISOLATION: &[&str] = &[
    "--unshare-pid",
    "--unshare-ipc",
    "--unshare-uts",
    "--unshare-cgroup-try",
    "--cap-drop",
    "ALL",
    "--die-with-parent",
];

/// What the session needs to find inside the sandbox.
pub struct Reach<'a> {
    pub workspace: Option<&'a Path>,
    pub cwd: &'a Path,
    /// Visible and read-only. A socket among them can be connected to.
    pub readable: &'a [PathBuf],
    /// Set inside the sandbox only, as a setuid bubblewrap would lose `LD_PRELOAD`.
    pub env: &'a [(OsString, OsString)],
}

/// A command line to start. Keep this until it has ended.
pub struct Wrapped {
    pub argv: Vec<OsString>,
    _cgroup: Option<Cgroup>,
}

impl Wrapped {
    pub(super) fn unchanged(argv: &[OsString]) -> Self {
        Self { argv: argv.to_vec(), _cgroup: None }
    }
}

pub(super) struct Sandbox {
    layout: Layout,
    no_network: bool,
    agent: Option<Agent>,
    /// Holds what the user was last told of limits that are off.
    announced: PathBuf,
}

impl Sandbox {
    pub fn new(
        args: &Args,
        skills: &[Skill],
        config: &Config,
        paths: &Paths,
    ) -> anyhow::Result<Self> {
        let layout = Layout::new(&args.allow_write, skills, config, paths)?;
        let announced = paths.data_dir().join("limits-announced");
        Ok(Self { layout, no_network: args.no_network, agent: args.sandbox_agent, announced })
    }

    pub fn wrap(&self, argv: &[OsString], reach: &Reach<'_>) -> anyhow::Result<Wrapped> {
        let bwrap = Bubblewrap::probe(self.no_network, reach.workspace)
            .map_err(|Unusable { reason, remedy }| anyhow!("no sandbox: {reason}; {remedy}"))?;
        let own = std::env::current_exe().context("cannot find the hermes-shim program")?;
        let Some(program) = argv.first() else { bail!("the sandbox needs a command to run") };
        let programs: Vec<PathBuf> = find_program(program)
            .and_then(std::path::absolute)
            .into_iter()
            .chain([own.clone()])
            .collect();
        let agent = self.agent.or_else(|| Agent::started_by(argv));
        let mounts = self.layout.mounts(reach, agent, &programs)?;
        if !bwrap.limits_sizes {
            announce("the sandbox's temp folders have no size limit, which needs bubblewrap 0.7");
        }
        let cgroup = Cgroup::make(&self.layout.limits);
        self.announce_once(cgroup.shortfall());

        let mut line = cgroup.prefix();
        line.extend([own.clone().into(), launch::OUTER.into()]);
        line.extend(cgroup.to_join().into_iter().flat_map(|dir| ["--join".into(), dir.into()]));
        line.extend(["--".into(), bwrap.program.into()]);
        line.extend(isolation(self.no_network).map(OsString::from));
        line.extend(["--seccomp", launch::DESCRIPTOR].map(OsString::from));
        line.extend(mounts.to_options(bwrap.limits_sizes));
        // Wherever it pointed, that is read-only or gone.
        let tmpdir = std::env::var_os("TMPDIR").map(|_| ("TMPDIR".into(), "/tmp".into()));
        for (name, value) in tmpdir.iter().chain(reach.env) {
            line.extend(["--setenv".into(), name.clone(), value.clone()]);
        }
        line.extend(["--chdir".into(), reach.cwd.into(), "--".into()]);
        line.extend([own.into(), launch::INNER.into(), "--".into()]);
        line.extend_from_slice(argv);
        Ok(Wrapped { argv: line, _cgroup: Some(cgroup) })
    }

    /// Most machines without a cgroup will never have one. So this is said again only when the
    /// shortfall or the limits have changed.
    fn announce_once(&self, shortfall: Option<String>) {
        let Some(shortfall) = shortfall else { return drop(fs::remove_file(&self.announced)) };
        let state = format!("{shortfall}\n{:?}\n", self.layout.limits);
        if !fs::read_to_string(&self.announced).is_ok_and(|last| last == state) {
            announce(format_args!(
                "{shortfall}. This is said once; `hermes-shim doctor` shows it."
            ));
            // If this fails, it is only said again.
            let _ = atomic_file::replace(&self.announced, state.as_bytes());
        }
    }
}

/// The sandboxed program, given the process that [`Wrapped::argv`] started. Signals must go to it,
/// since bubblewrap passes none on.
pub fn agent_pid(spawned: i32) -> Option<i32> {
    let first_child = |pid: i32| {
        let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).ok()?;
        children.split_whitespace().next()?.parse().ok()
    };
    first_child(spawned).and_then(first_child)
}

pub fn status() -> Status {
    const NAME: &str = "sandbox";
    match Bubblewrap::probe(true, None) {
        Ok(Bubblewrap { limits_sizes: true, .. }) => {
            Status::full(NAME, "exec --sandbox works here")
        }
        Ok(_) => Status::partial(NAME, "temp folders have no size limit", "install bubblewrap 0.7"),
        Err(Unusable { reason, remedy }) => Status::off(NAME, reason, remedy),
    }
}

pub fn limits_status(limits: &SandboxLimits) -> Status {
    Cgroup::make(limits).status()
}

fn isolation(no_network: bool) -> impl Iterator<Item = &'static str> {
    ISOLATION.iter().copied().chain(no_network.then_some("--unshare-net"))
}

struct Bubblewrap {
    program: PathBuf,
    limits_sizes: bool,
}

struct Unusable {
    reason: String,
    remedy: &'static str,
}

impl Bubblewrap {
    /// Starts an empty sandbox, since a failure of the real one looks like the command's own.
    fn probe(no_network: bool, workspace: Option<&Path>) -> Result<Self, Unusable> {
        let missing =
            |_| Unusable { reason: "bubblewrap is not installed".into(), remedy: INSTALL };
        let program = find_program("bwrap".as_ref()).and_then(fs::canonicalize).map_err(missing)?;
        if workspace.is_some_and(|workspace| program.starts_with(workspace)) {
            let reason =
                format!("{} lies in the workspace, where it can be forged", program.display());
            return Err(Unusable { reason, remedy: "remove it, or take its folder off the PATH" });
        }
        let attempt = |size: &[&str]| {
            let mut bwrap = Command::new(&program);
            bwrap.args(isolation(no_network)).args(["--ro-bind", "/", "/", "--proc", "/proc"]);
            bwrap.args(size).args(["--tmpfs", "/tmp", "/bin/sh", "-c", ":"]);
            match bwrap.env_clear().stdin(Stdio::null()).output() {
                Ok(output) if output.status.success() => Ok(()),
                Ok(output) => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
                Err(error) => Err(error.to_string()),
            }
        };
        let limits_sizes = match attempt(&["--size", "4096"]) {
            Err(message) if message.contains("--size") => attempt(&[]).map(|()| false),
            other => other.map(|()| true),
        };
        let limits_sizes = limits_sizes.map_err(|message| Unusable {
            reason: format!("bubblewrap cannot make a sandbox here ({message})"),
            remedy: "run outside any other sandbox or container, and allow user namespaces \
                (on Ubuntu, with an AppArmor profile for bwrap)",
        })?;
        Ok(Self { program, limits_sizes })
    }
}
