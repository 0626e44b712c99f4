//! Makes the judge's policy and scene from the settings and from this process.

use std::path::{Path, PathBuf};

use hermes_shim_rules::net::UrlPolicy;
use hermes_shim_rules::{Policy, Scene, find_workspace};

use super::{Os, load_packs};
use crate::base::paths::{Paths, SETTINGS, absolute_var};
use crate::config::{Config, dotenv};

/// The policy that every surface judges by.
pub fn policy(config: &Config, paths: &Paths, workspace: Option<&Path>) -> anyhow::Result<Policy> {
    Ok(Policy { packs: load_packs(paths, workspace)?, ..policy_without_packs(config, paths) })
}

pub fn policy_without_packs(config: &Config, paths: &Paths) -> Policy {
    let mut guard_paths = vec![paths.config_file(), paths.data_dir()];
    // Settings of ours in a profile's folder would take the place of those in the root.
    if let Some(profile) = &paths.hermes.profile {
        guard_paths.extend(SETTINGS.map(|name| profile.join(name)));
    }
    guard_paths.extend(paths.runtime_candidates.iter().cloned());
    guard_paths.extend(std::env::current_exe());
    let blocklist = config.blocked_sites.clone();
    let block_private = config.block_private_urls;
    Policy {
        profile: config.profile,
        deny: config.deny.clone(),
        urls: UrlPolicy { blocklist, block_private },
        packs: Vec::new(),
        guard_paths,
    }
}

/// The workspace of a session that starts in `start`.
pub fn workspace_of(start: &Path, paths: &Paths) -> Option<PathBuf> {
    find_workspace(start, &paths.home, absolute_var("TMPDIR").as_deref(), &Os::new())
}

/// The scene for text that would run where this process is, with no sensor to follow.
pub fn scene(paths: &Paths) -> Scene {
    let cwd =
        std::env::current_dir().ok().or_else(|| absolute_var("PWD")).unwrap_or_else(|| "/".into());

    Scene {
        workspace: workspace_of(&cwd, paths),
        cwd,
        home: paths.home.clone(),
        hermes_home: paths.hermes_home.clone(),
        env: std::env::vars_os().collect(),
        in_session: std::env::var_os("HERMES_SHIM_SESSION").is_some_and(|value| !value.is_empty()),
        sudo_password_set: dotenv::var(paths, "SUDO_PASSWORD").is_some(),
        ..Scene::default()
    }
}
