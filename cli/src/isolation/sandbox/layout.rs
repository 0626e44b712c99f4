//! What a sandboxed program may see and write.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, ensure};
use clap::ValueEnum;
use hermes_shim_rules::credential_stores;
use nix::unistd::{User, geteuid};

use super::mounts::Mounts;
use super::{Agent, Reach};
use crate::base::paths::{Paths, absolute_var, create_private_dir};
use crate::base::text::announce;
use crate::config::{self, Config, SandboxLimits};
use crate::isolation::skill::Skill;
use crate::session::world::Os;

/// What programs need of `/run`: the name servers, and on NixOS the programs themselves.
const IN_RUN: &[&str] = &["/etc/resolv.conf", "/run/current-system"];

pub struct Layout {
    pub limits: SandboxLimits,
    paths: Paths,
    writable: Vec<PathBuf>,
    credential_files: Vec<PathBuf>,
    skills: Vec<PathBuf>,
}

impl Layout {
    pub fn new(
        allow_write: &[PathBuf],
        skills: &[Skill],
        config: &Config,
        paths: &Paths,
    ) -> anyhow::Result<Self> {
        let existing = |path: &PathBuf| {
            let found = path.metadata().and_then(|_| std::path::absolute(path));
            found
                .with_context(|| format!("create {} before --allow-write names it", path.display()))
        };
        let mut credential_files = config.credential_files.clone();
        for skill in skills {
            for name in &skill.credential_files {
                credential_files.push(skill_credential(skill, name, paths)?);
            }
        }
        for missing in credential_files.iter().filter(|file| !file.exists()) {
            announce(format_args!("the credential file {} does not exist", missing.display()));
        }
        let folder = |skill: &Skill| Some(skill.file.canonicalize().ok()?.parent()?.to_owned());
        Ok(Self {
            limits: config.sandbox.clone(),
            paths: paths.clone(),
            writable: allow_write.iter().map(existing).collect::<Result<_, _>>()?,
            credential_files,
            skills: skills.iter().filter_map(folder).collect(),
        })
    }

    /// Each step may overrule those before it.
    pub(super) fn mounts(
        &self,
        reach: &Reach<'_>,
        agent: Option<Agent>,
        programs: &[PathBuf],
    ) -> anyhow::Result<Mounts> {
        let mut mounts = self.base(reach.cwd, agent);
        let needed = programs.iter().chain(&self.skills).map(PathBuf::as_path);
        for path in needed.chain([reach.cwd]) {
            mounts.uncover(path);
        }
        let asked =
            || reach.workspace.into_iter().chain(self.writable.iter().map(PathBuf::as_path));
        for path in asked() {
            mounts.write(path);
        }
        if let Some(agent) = agent {
            self.open_state(agent, &mut mounts)?;
        }
        self.hide_credentials(agent, &mut mounts);
        for file in &self.credential_files {
            mounts.read(file);
        }
        self.hide_guard(&mut mounts)?;
        for path in reach.readable {
            mounts.read(path);
        }

        for path in asked().filter(|path| !mounts.is_writable(path)) {
            announce(format_args!("{} is protected, and stays unwritable", path.display()));
        }
        if asked().next().is_none() {
            announce(
                "this folder is no workspace, so the sandbox can keep no file; \
                 start in a project's folder, or give --allow-write PATH",
            );
        }
        Ok(mounts)
    }

    /// Read-only, with new temp folders. Covering `/run` also covers the sockets of daemons.
    fn base(&self, cwd: &Path, agent: Option<Agent>) -> Mounts {
        let limits = &self.limits;
        let paths = &self.paths;
        let mut mounts = Mounts::new();
        let runtime = absolute_var("XDG_RUNTIME_DIR").filter(|dir| !paths.home.starts_with(dir));
        for (path, bytes) in [
            (Path::new("/tmp"), limits.tmp_bytes),
            (Path::new("/var/tmp"), limits.var_tmp_bytes),
            (Path::new("/dev/shm"), limits.run_bytes),
            (Path::new("/run"), limits.run_bytes),
            (runtime.as_deref().unwrap_or(Path::new("/run")), limits.run_bytes),
        ] {
            mounts.scratch(path, bytes);
        }
        for path in IN_RUN {
            mounts.uncover(Path::new(path));
        }
        mounts.uncover(&paths.home);
        // As a whole, since a hidden file shows again once it is replaced from outside.
        let is_own_folder = !paths.home.starts_with(&paths.hermes_home) && cwd != paths.hermes_home;
        if agent != Some(Agent::Hermes) && is_own_folder {
            mounts.hide(&paths.hermes_home);
        }
        mounts
    }

    fn open_state(&self, agent: Agent, mounts: &mut Mounts) -> anyhow::Result<()> {
        let state = agent.state(&self.paths);
        let failed = |path: &Path| format!("cannot make {}", path.display());
        for folder in agent.other_folders(&self.paths).iter().chain([&state]) {
            create_private_dir(folder).with_context(|| failed(folder))?;
            mounts.write(folder);
        }
        if let Some(file) = agent.other_state(&self.paths.home) {
            // Only a file that exists can be made writable in a read-only home.
            if file.symlink_metadata().is_err() {
                crate::base::atomic_file::replace(&file, b"{}\n").with_context(|| failed(&file))?;
            }
            mounts.write(&file);
        }
        for folder in [&state].into_iter().chain(self.profile_of(Some(agent))) {
            mounts.write(folder);
            for name in agent.fixed() {
                mounts.read(&folder.join(name));
            }
        }
        Ok(())
    }

    /// Hermes keeps a second set of its files in the profile that it runs with.
    fn profile_of(&self, agent: Option<Agent>) -> Option<&PathBuf> {
        self.paths.hermes.profile.as_ref().filter(|_| agent == Some(Agent::Hermes))
    }

    fn hide_credentials(&self, running: Option<Agent>, mounts: &mut Mounts) {
        let own_state = running.map(|agent| agent.state(&self.paths));
        let is_agents_own = |store: &Path| {
            own_state.iter().chain(self.profile_of(running)).any(|own| store.parent() == Some(own))
        };
        // Changing HOME does not move the keys that the account's own home holds.
        let account = User::from_uid(geteuid()).ok().flatten().map(|user| user.dir);
        for home in account.iter().chain([&self.paths.home]) {
            let stores = credential_stores(home, &Os::new());
            for store in stores.iter().filter(|store| !is_agents_own(store)) {
                mounts.hide(store);
            }
        }
        for &agent in Agent::value_variants() {
            let state = agent.state(&self.paths);
            for name in agent.sockets() {
                mounts.hide(&state.join(name));
            }
            if running != Some(agent) {
                for name in agent.credentials() {
                    mounts.hide(&state.join(name));
                }
                if let Some(path) = agent.other_state(&self.paths.home) {
                    mounts.hide(&path);
                }
            }
        }
    }

    fn hide_guard(&self, mounts: &mut Mounts) -> anyhow::Result<()> {
        let paths = &self.paths;
        let nearest = paths.hermes_home.ancestors().find(|path| path.exists());
        if nearest.is_some_and(|folder| mounts.is_writable(folder)) {
            // Only what exists can be covered, and the program must not get to create these.
            let failed = || format!("cannot prepare {}", paths.hermes_home.display());
            let _lock =
                crate::base::atomic_file::lock(&config::lock_file(paths)).with_context(failed)?;
            if !paths.config_file().exists() {
                let template = config::TEMPLATE.as_bytes();
                crate::base::atomic_file::replace(&paths.config_file(), template)
                    .with_context(failed)?;
            }
            // A mount point cannot be renamed, and so cannot be swapped for another folder.
            mounts.write(&paths.hermes_home);
        }
        mounts.hide(&paths.config_file());
        mounts.hide(&paths.data_dir());
        for folder in &paths.runtime_candidates {
            mounts.hide(folder);
        }
        Ok(())
    }
}

/// A skill may ask for a file of its own in Hermes's folder, and for none of the user's others.
fn skill_credential(skill: &Skill, name: &str, paths: &Paths) -> anyhow::Result<PathBuf> {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = paths.hermes_profile();
    let file = folder.join(name);
    let stores = Agent::Hermes.credentials().iter().map(|store| folder.join(store));
    let mut reserved =
        stores.chain([paths.config_file(), paths.data_dir(), folder.join("profiles")]);
    let target = real(&file);
    let home = real(folder);
    ensure!(
        Path::new(name).components().all(|part| part != Component::ParentDir)
            && target.starts_with(&home)
            && target != home
            && !reserved.any(|store| target.starts_with(real(&store))),
        "{} asks for the credential file `{name}`, but a skill may have only files of its own \
         in {}; if you trust it, move the entry to terminal.credential_files",
        skill.file.display(),
        folder.display(),
    );
    Ok(file)
}
