//! A view of the file system as a table from paths to access, in which the deepest path wins.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::launch::DESCRIPTOR;

#[derive(Clone, Debug, PartialEq)]
enum Access {
    /// The real file at this source.
    Read(PathBuf),
    Write(PathBuf),
    /// A new empty folder of at most this many bytes.
    Scratch(u64),
    /// Empty and read-only.
    Hidden,
    Devices,
    Processes,
}

/// Paths are free of symbolic links, so that no other name leads past an entry. A later entry for
/// the same path replaces an earlier one, and a path that does not exist is left out.
pub struct Mounts(BTreeMap<PathBuf, Access>);

impl Mounts {
    /// All read-only, with devices and processes of its own.
    pub fn new() -> Self {
        let root = ("/", Access::Read("/".into()));
        let entries = [root, ("/dev", Access::Devices), ("/proc", Access::Processes)];
        Self(entries.into_iter().map(|(path, access)| (path.into(), access)).collect())
    }

    pub fn scratch(&mut self, path: &Path, bytes: u64) {
        self.set(path, |_| Access::Scratch(bytes));
    }

    pub fn write(&mut self, path: &Path) {
        self.set(path, Access::Write);
        self.add_alias(path, Access::Write);
    }

    /// Makes `path` visible and read-only, whatever lies around it.
    pub fn read(&mut self, path: &Path) {
        self.set(path, Access::Read);
        self.add_alias(path, Access::Read);
    }

    /// Makes `path` visible if something above it has covered it.
    pub fn uncover(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        if !self.is_visible(&real) {
            self.0.entry(real.clone()).or_insert(Access::Read(real.clone()));
        }
        if self.is_visible(&real) {
            self.add_alias(path, Access::Read);
        }
    }

    /// Hides `path` under each name that it has so far.
    pub fn hide(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        let through = |(mount, access): (&PathBuf, &Access)| {
            let inside = real.strip_prefix(access.source()?).ok()?;
            let name = PathBuf::from_iter(mount.join(inside).components());
            (self.governing(&name).0 == mount).then_some(name)
        };
        let names: Vec<PathBuf> = self.0.iter().filter_map(through).collect();
        self.0.extend(names.into_iter().map(|name| (name, Access::Hidden)));
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| matches!(self.governing(&real).1, Access::Write(_)))
    }

    fn set(&mut self, path: &Path, access: impl Fn(PathBuf) -> Access) {
        if let Ok(real) = path.canonicalize() {
            self.0.insert(real.clone(), access(real));
        }
    }

    /// Where a link on the way to `path` is covered, puts the real thing under that name too.
    fn add_alias(&mut self, path: &Path, access: impl Fn(PathBuf) -> Access) {
        let is_plain = path.is_absolute() && path.iter().all(|part| part != "..");
        if let Ok(real) = path.canonicalize()
            && is_plain
            && !self.is_visible(path)
        {
            self.0.entry(path.into()).or_insert_with(|| access(real));
        }
    }

    fn is_visible(&self, path: &Path) -> bool {
        self.governing(path).1.source().is_some()
    }

    fn governing(&self, path: &Path) -> (&PathBuf, &Access) {
        let mut entries = path.ancestors().chain([Path::new("/")]);
        entries.find_map(|above| self.0.get_key_value(above)).expect("the root has an entry")
    }

    /// Bubblewrap's options. The table's order puts each folder before what lies in it.
    pub fn to_options(&self, with_sizes: bool) -> Vec<OsString> {
        let mut options: Vec<OsString> = Vec::new();
        let mut last: Vec<OsString> = Vec::new();
        for (path, access) in &self.0 {
            match access {
                Access::Read(source) => options.extend(["--ro-bind".into(), source.into()]),
                Access::Write(source) => options.extend(["--bind".into(), source.into()]),
                Access::Scratch(bytes) if with_sizes => {
                    options.extend(["--size".into(), bytes.to_string().into(), "--tmpfs".into()]);
                }
                Access::Scratch(_) => options.push("--tmpfs".into()),
                Access::Hidden if path.is_dir() => {
                    options.push("--tmpfs".into());
                    // Last, since deeper mounts must still make their places in it.
                    last.extend(["--remount-ro".into(), path.into()]);
                }
                Access::Hidden => options.extend(["--ro-bind-data".into(), DESCRIPTOR.into()]),
                Access::Devices => {
                    options.push("--dev".into());
                    last.extend(["--remount-ro".into(), path.into()]);
                }
                Access::Processes => options.push("--proc".into()),
            }
            options.push(path.into());
        }
        options.extend(last);
        options
    }
}

impl Access {
    fn source(&self) -> Option<&Path> {
        match self {
            Self::Read(source) | Self::Write(source) => Some(source),
            _ => None,
        }
    }
}
