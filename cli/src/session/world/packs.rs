//! Finding and reading the user's and the workspace's rule packs.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;
use hermes_shim_rules::Pack;

use super::read_regular;
use crate::base::encoding;
use crate::base::paths::Paths;

const LARGEST_PACK: usize = 1 << 20;
/// The endings of what people keep beside their packs on purpose.
const SET_ASIDE: [&str; 10] =
    ["~", ".bak", ".old", ".orig", ".off", ".disabled", ".example", ".md", "readme", "license"];

/// The user's packs, then the workspace's.
pub fn load_packs(paths: &Paths, workspace: Option<&Path>) -> anyhow::Result<Vec<Pack>> {
    let mut files = Vec::new();
    for folder in homes(paths, workspace).map(|home| home.join("rules")) {
        files.extend(list(&folder).with_context(|| format!("cannot list {}", folder.display()))?);
    }
    let mut packs: Vec<Pack> = Vec::new();
    for file in files.iter().filter(|file| is_well_named(file)) {
        packs.push(read(&packs, file)?);
    }
    // A fault in one of these stops no session: `pack_warnings` tells of it.
    for file in files.iter().filter(|file| is_meant_as_pack(file) && !is_well_named(file)) {
        packs.extend(read(&packs, file).ok());
    }
    Ok(packs)
}

/// The slips in `packs`, and the files near them that are not read.
pub fn pack_warnings(paths: &Paths, workspace: Option<&Path>, packs: &[Pack]) -> Vec<String> {
    let mut warnings: Vec<String> = packs.iter().flat_map(Pack::warnings).cloned().collect();
    for home in homes(paths, workspace) {
        let folder = home.join("rules");
        let entries = list(&home).unwrap_or_default();
        let advice = format!("a pack is a file NAME.toml directly in {}", folder.display());
        let is_stray = |file: &&PathBuf| {
            **file != folder
                && (is_meant_as_pack(file) || ["rule", "rules"].contains(&&*name(file)))
        };
        let inside = entries.contains(&folder).then(|| list(&folder).ok()).flatten();
        let unread = inside.iter().flatten().filter(|file| {
            let name = name(file);
            let is_set_aside =
                name.starts_with(['.', '#']) || SET_ASIDE.iter().any(|end| name.ends_with(end));
            !is_set_aside && !packs.iter().any(|pack| pack.file() == *file)
        });
        for file in entries.iter().filter(is_stray).chain(unread) {
            let fault = (is_meant_as_pack(file) && file.starts_with(&folder))
                .then(|| read(packs, file).err());
            let cause = fault.flatten().map_or(advice.clone(), |fault| format!("{fault:#}"));
            warnings.push(format!("{} is not read: {cause}", file.display()));
        }
    }
    warnings
}

fn homes(paths: &Paths, workspace: Option<&Path>) -> impl Iterator<Item = PathBuf> {
    [paths.data_dir()].into_iter().chain(workspace.map(|root| root.join(".hermes-shim")))
}

fn read(earlier: &[Pack], file: &Path) -> anyhow::Result<Pack> {
    let bytes = read_regular(file, LARGEST_PACK)
        .with_context(|| format!("cannot read {}", file.display()))?;
    Ok(Pack::parse_beside(earlier, file, &encoding::decode(&bytes).text)?)
}

fn list(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let entries = match std::fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        entries => entries?,
    };
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

fn name(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().trim().to_lowercase()
}

fn is_well_named(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "toml")
}

/// Notepad adds `.txt`, and Windows hides it.
fn is_meant_as_pack(file: &Path) -> bool {
    name(file).trim_end_matches(".txt").ends_with(".toml")
}
