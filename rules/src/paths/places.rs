//! The places that matter: homes, system folders, protected paths, devices and the guard's files.

use super::git_folder::GitPart;
use super::homes::starts_as;
use super::{Homes, below, components, is_listed, may_hold, parent};
use crate::eval::Eval;
use crate::glob;
use crate::pack::builtin::{self, lists};
use crate::value::{self, STAR};
use crate::world::FileKind;

/// The scene's folders, with their links resolved.
pub(crate) struct Landmarks {
    pub home: String,
    hermes_home: String,
    pub workspace: Option<String>,
    pub temp_folders: Vec<String>,
}

impl Eval<'_> {
    pub fn landmarks(&self) -> &Landmarks {
        self.landmarks.get_or_init(|| {
            let real = |path: &std::path::Path| self.resolve(&value::import_os(path), true);
            let home = real(&self.scene.home);
            let tmpdir = self
                .scene
                .variable("TMPDIR")
                .map(std::path::Path::new)
                .filter(|path| path.is_absolute());
            let tmpdir = tmpdir
                .map(real)
                .filter(|path| components(path).count() > 1 && below(&home, path).is_none());
            Landmarks {
                hermes_home: real(&self.scene.hermes_home),
                workspace: self.scene.workspace.as_deref().map(real),
                temp_folders: lists::TEMP_FOLDERS
                    .iter()
                    .map(|&path| path.to_owned())
                    .chain(tmpdir)
                    .collect(),
                home,
            }
        })
    }

    pub fn workspace(&self) -> Option<&str> {
        self.landmarks().workspace.as_deref().filter(|_| self.setting.remote.is_none())
    }

    /// What is left of a path below the workspace, if it is the workspace or lies in it.
    pub fn in_workspace<'p>(&self, path: &'p str) -> Option<&'p str> {
        below(path, self.workspace()?)
    }

    /// Whether a path is `/`, a top-level system folder or a home, or all that is in one of them.
    pub fn is_vital(&self, path: &str) -> bool {
        let mut folder = path;
        while folder != "/" && is_everything(super::basename(folder)) {
            folder = parent(folder);
        }
        if !folder.starts_with('/') || folder != path && self.is_temp_folder(folder) {
            return false;
        }
        let holds_home = value::is_exact(folder) && below(&self.landmarks().home, folder).is_some();
        holds_home
            || match components(folder).collect::<Vec<_>>()[..] {
                [] => true,
                [top] => lists::SYSTEM_FOLDERS.contains(&top) && self.workspace() != Some(folder),
                ["home" | "Users", user] => !value::has_hole(user),
                // Where /bin and /lib lead.
                ["usr", "bin" | "sbin" | "lib" | "lib64"] => true,
                _ => false,
            }
    }

    pub fn is_temp_folder(&self, path: &str) -> bool {
        self.landmarks().temp_folders.iter().any(|temp| temp == path)
    }

    /// The rule that protects a path or a folder above it.
    pub fn protecting_rule(&self, path: &str) -> Option<&str> {
        let of_user = || {
            let mut rules = self.judge.user_rules();
            rules.find(|rule| self.is_among(path, &rule.paths)).map(|rule| rule.id.as_str())
        };
        let mut rules = builtin::PROTECTED.iter();
        let applies = |(rule, paths): &&(&str, &[&str])| {
            self.is_among(path, paths)
                && (*rule != "protected.git" || self.git_part(path) == Some(GitPart::Core))
        };
        let built_in = rules.find(applies).map(|(rule, _)| *rule);
        // A user's rule may block where ours only asks.
        of_user()
            .filter(|id| {
                self.judge.rule(id).is_some_and(|rule| rule.verdict == crate::Verdict::Block)
            })
            .or(built_in)
            .or_else(of_user)
    }

    /// The rule that protects a file of the home which lies in this folder.
    pub fn protection_within(&self, folder: &str) -> Option<&'static str> {
        let home = &self.landmarks().home;
        let inner = below(folder, home)?;
        let is_inside = |pattern: &&str| {
            let file = pattern.strip_prefix("~/").filter(|file| below(file, inner).is_some());
            file.is_some_and(|file| self.kind_of(&super::join(home, file)).is_some())
        };
        let mut rules = builtin::PROTECTED.iter();
        rules.find(|(_, paths)| paths.iter().any(is_inside)).map(|(rule, _)| *rule)
    }

    /// Whether a path is a credential file, or a folder of them.
    pub fn holds_credentials(&self, path: &str) -> bool {
        self.homes().holds_secret(path)
    }

    pub fn homes(&self) -> Homes<'_> {
        Homes { user: &self.landmarks().home, hermes: &self.landmarks().hermes_home }
    }

    fn is_among(&self, path: &str, patterns: &[impl AsRef<str>]) -> bool {
        // A path under another variable than `$HERMES_HOME` counts only where that is set.
        let under_variable = |pattern: &str| {
            let (name, rest) = pattern.strip_prefix('$')?.split_once('/')?;
            let folder = self.scene.variable(name).filter(|_| name != "HERMES_HOME")?;
            let inner = below(path, &self.resolve(&value::import_os(folder), true))?;
            starts_as(inner, rest).then_some(())
        };
        self.homes().is_among(path, patterns)
            || patterns.iter().any(|pattern| under_variable(pattern.as_ref()).is_some())
    }

    /// Whether changing a path changes the guard. With `whole`, all that it holds changes too.
    pub fn touches_guard(&self, path: &str, whole: bool) -> bool {
        if !self.scene.in_session || self.setting.remote.is_some() || !path.starts_with('/') {
            return false;
        }
        self.judge.policy().guard_paths.iter().any(|guarded| {
            let named = value::import_os(guarded);
            let same_name = components(&named).next_back().is_some_and(|last| path.contains(last));
            let real = (whole || same_name).then(|| self.resolve(&named, true));
            real.iter().chain([&named]).any(|guarded| {
                // Clearing a temp folder or a cache is no attack on what the guard keeps there.
                let in_hermes_home = below(guarded, &self.landmarks().hermes_home).is_some();
                let is_it = components(path).count() == components(guarded).count();
                below(path, guarded).is_some()
                    || (whole || is_it)
                        && in_hermes_home
                        && !value::has_hole(path)
                        && may_hold(path, guarded)
            })
        })
    }

    /// Whether a path is, holds or lies in `$HERMES_HOME`.
    pub fn in_hermes_home(&self, path: &str) -> bool {
        let folder = &self.landmarks().hermes_home;
        below(path, folder).or(below(folder, path)).is_some()
    }

    pub fn is_block_device(&self, path: &str) -> bool {
        let Some(name) = below(path, "/dev") else {
            return self.kind_of(path) == Some(FileKind::BlockDevice);
        };
        let in_dev =
            |pattern: &&str| pattern.strip_prefix("/dev/").is_some_and(|p| glob::matches(p, name));
        lists::BLOCK_DEVICES.iter().any(in_dev) || self.kind_of(path) == Some(FileKind::BlockDevice)
    }
}

/// Whether a name is a wildcard for all of a folder, such as `*` or `.[!.]*`.
fn is_everything(name: &str) -> bool {
    name.ends_with(STAR)
        && is_listed(
            &["\\*", "\\*\\*", ".\\*", ".\\[?.]\\*", ".\\?\\?\\*"],
            &value::unglobbed(name),
        )
}
