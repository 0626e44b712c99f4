//! Finding the install scripts that a process is a part of.

use std::path::{Path, PathBuf};

use hermes_shim_rules::{Finding, InstallAccess, Judge, Scene, World, package_of_script};

use crate::base::procfs::{self, Process};
use crate::session::programs;

/// `ancestry` goes up from the process that uses the file.
pub fn judge(
    judge: &Judge,
    ancestry: &[Process],
    path: &Path,
    writes: bool,
    scene: &Scene,
    world: &dyn World,
) -> Option<Finding> {
    let names = programs::names_of(ancestry.first()?);
    let packages: Vec<Option<PathBuf>> = ancestry.iter().map(package_of).collect();
    // A script's children may be anywhere, so only the first process of each script counts.
    let is_first = |at: &usize| packages.get(at + 1).is_none_or(Option::is_none);
    let firsts = (0..packages.len()).filter(is_first).filter_map(|at| packages[at].clone());
    // The project's own script may run an install, whose scripts name their packages.
    let named = packages.iter().zip(ancestry).filter_map(|(package, process)| {
        package.clone().filter(|package| Some(package) != process.link("cwd").as_ref())
    });
    let packages: Vec<PathBuf> = firsts.chain(named).collect();
    let path = without_dots(path);
    judge.install_access(
        &InstallAccess { names: &names, packages: &packages, path: &path, writes },
        scene,
        world,
    )
}

fn package_of(process: &Process) -> Option<PathBuf> {
    let environment = std::fs::read(procfs::path(process.id.pid, "environ")).ok()?;
    let environment = String::from_utf8_lossy(&environment);
    let entries: Vec<String> = environment.split('\0').map(String::from).collect();
    package_of_script(&entries, &process.link("cwd")?)
}

/// A script reaches its project as `../..`.
fn without_dots(path: &Path) -> PathBuf {
    let has_dots = path.iter().any(|name| name == "..");
    let real_folder = path.parent().filter(|_| has_dots).and_then(|it| it.canonicalize().ok());
    match real_folder.zip(path.file_name()) {
        Some((folder, name)) => folder.join(name),
        None => path.components().collect(),
    }
}
