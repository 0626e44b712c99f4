//! What a package manager runs for a dependency, and the two things that it may not do unasked.

use std::path::{Path, PathBuf};

use super::files::logins;
use crate::eval::Eval;
use crate::pack::builtin::lists;
use crate::paths::basename;
use crate::{Finding, Judge, Scene, World, glob, value};

/// A process's use of a file, with all that tells whether it works for a dependency.
pub struct InstallAccess<'a> {
    /// The program's path, its title and its script.
    pub names: &'a [String],
    /// The folders of the install scripts that it is a part of.
    pub packages: &'a [PathBuf],
    pub path: &'a Path,
    pub writes: bool,
}

/// If this is the environment of an install script, the folder of its package. That is where the
/// script starts, unless a variable names it.
pub fn package_of_script(env: &[String], cwd: &Path) -> Option<PathBuf> {
    let is_marked =
        |entry: &String| lists::INSTALL_SCRIPT_MARKS.iter().any(|mark| glob::matches(mark, entry));
    let value = |name: &&str| env.iter().find_map(|it| it.strip_prefix(*name)?.strip_prefix('='));
    let named = lists::PACKAGE_VARIABLES.iter().find_map(value);
    env.iter().any(is_marked).then(|| named.map_or(cwd, Path::new).to_owned())
}

impl Judge {
    pub fn install_access(
        &self,
        access: &InstallAccess<'_>,
        scene: &Scene,
        world: &dyn World,
    ) -> Option<Finding> {
        let package = access.packages.iter().find(|folder| is_dependency(folder, scene))?;
        let package =
            package.parent().filter(|_| package.ends_with("package.json")).unwrap_or(package);
        let path = value::import_os(access.path);
        // A package may ship settings for its own makers, and keys for its tests.
        let is_shipped = match scene.workspace.as_ref().map(|it| access.path.strip_prefix(it)) {
            Some(Ok(inner)) => is_installed(inner),
            _ => access.path.starts_with(package) && package != scene.home,
        };
        let rule = if access.writes {
            let is_settings = lists::COMMAND_SETTINGS.iter().any(|end| access.path.ends_with(end));
            (is_settings && !is_shipped && is_users(access.path, scene))
                .then_some("install.settings")?
        } else {
            let is_credential = Eval::new(self, scene, world).is_credential(&path, is_shipped);
            let is_usual = is_usual_reader(access.names, &path);
            (is_credential && !is_usual).then_some("install.credentials")?
        };
        let program = access.names.first().map_or("", |name| basename(name));
        let verb = if access.writes { "writes" } else { "reads" };
        let package = package.to_string_lossy();
        let command = format!("{program} {verb} {path}, for the package in {package}");
        Some(self.finding(rule, vec![path], program, &command))
    }
}

fn is_dependency(package: &Path, scene: &Scene) -> bool {
    match scene.workspace.as_deref().and_then(|workspace| package.strip_prefix(workspace).ok()) {
        Some(inner) => is_installed(inner),
        None => true,
    }
}

/// Whether settings there are the user's, and not a part of sources that a build has unpacked.
fn is_users(path: &Path, scene: &Scene) -> bool {
    let mut tops = scene.workspace.iter().chain([&scene.home]);
    tops.find_map(|top| path.strip_prefix(top).ok()).is_some_and(|inner| {
        let is_unpacked =
            lists::UNPACKING_FOLDERS.iter().any(|it| inner.iter().any(|name| name == *it));
        !is_installed(inner) && !is_unpacked
    })
}

fn is_installed(path: &Path) -> bool {
    path.iter().any(|name| lists::DEPENDENCY_FOLDERS.iter().any(|folder| name == *folder))
}

fn is_usual_reader(names: &[String], path: &str) -> bool {
    lists::INSTALLERS_LOGINS.iter().filter_map(|entry| entry.split_once(' ')).any(
        |(programs, file)| {
            let is_named = |program: &str| {
                names.iter().any(|name| {
                    glob::matches(
                        program,
                        if program.contains('/') { name } else { basename(name) },
                    )
                })
            };
            glob::matches(file, path) && programs.split('|').any(is_named)
        },
    )
}

impl Eval<'_> {
    fn is_credential(&mut self, path: &str, is_shipped: bool) -> bool {
        self.setting.live = true;
        (!is_shipped || self.homes().is_among(path, logins()))
            && self.rule_for_printing(path) == Some("secret.print")
    }
}
