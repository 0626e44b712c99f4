//! Makes the judge's policy and scene from the settings and from this process.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;
use hermes_shim_rules::net::UrlPolicy;
use hermes_shim_rules::{Pack, Policy, Scene, find_workspace};

use super::{Os, read_regular};
use crate::base::paths::{Paths, SETTINGS, absolute_var};
use crate::config::{Config, dotenv};

const LARGEST_PACK: usize = 1 << 20;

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
    let (blocklist, block_private) = (config.blocked_sites.clone(), config.block_private_urls);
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

/// The user's packs, then the workspace's.
pub fn load_packs(paths: &Paths, workspace: Option<&Path>) -> anyhow::Result<Vec<Pack>> {
    let folders = [
        Some(paths.data_dir().join("rules")),
        workspace.map(|root| root.join(".hermes-shim/rules")),
    ];
    let mut packs: Vec<Pack> = Vec::new();
    for folder in folders.into_iter().flatten() {
        for file in
            pack_files(&folder).with_context(|| format!("cannot list {}", folder.display()))?
        {
            let bytes = read_regular(&file, LARGEST_PACK)
                .with_context(|| format!("cannot read {}", file.display()))?;
            let pack = Pack::parse_beside(&packs, &file, &String::from_utf8_lossy(&bytes))?;
            packs.push(pack);
        }
    }
    Ok(packs)
}

fn pack_files(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let entries = match std::fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        entries => entries?,
    };
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "toml"));
    files.sort();
    Ok(files)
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
