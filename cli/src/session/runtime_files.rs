//! The two files that a guarded process needs, unpacked where it can load them. One is
//! the library, which this binary embeds; the other is the holder, a copy of this binary.
//!
//! Each build has its own folder in the cache, so an upgrade leaves running sessions whole.
//!
//! Children preload `FOLDER/$PLATFORM/libhermes_shim.so`. glibc's loader fills in that name, which
//! leads 64-bit programs to the library and 32-bit ones to an empty one, without a warning. musl's
//! loader does not, finds no file, and silently goes on. The system's own programs get the plain path.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::bail;
use hermes_shim_preload::ticket::{HOLDER_NAME, LIBRARY_NAME, PLATFORM, Ticket};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};

use super::library;
use crate::base::paths::{Paths, absolute_var};

/// It finds the holder beside itself.
pub const OPENCODE_PLUGIN: &str = include_str!("opencode-plugin.js");
pub const OPENCODE_PLUGIN_NAME: &str = "opencode-plugin.js";
const OWN_BINARY: &str = "/proc/self/exe";
/// The link that `lib-path` goes through, so that its answer can be kept in a file.
const CURRENT: &str = "current";
/// A folder younger than this may be about to be used.
const GRACE: Duration = Duration::from_secs(600);

/// Every value that glibc gives `$PLATFORM` for programs of our own kind.
#[cfg(target_arch = "x86_64")]
const PLATFORMS: &[&str] = &["x86_64", "haswell", "xeon_phi"];
#[cfg(target_arch = "aarch64")]
const PLATFORMS: &[&str] = &["aarch64"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RuntimeFiles(PathBuf);

impl RuntimeFiles {
    /// Finds this build's files, or unpacks them in the first folder that will do.
    pub fn unpack(paths: &Paths) -> anyhow::Result<Self> {
        let name = build_name()?;
        let caches = [
            absolute_var("XDG_CACHE_HOME"),
            // Root's children often become other users, who cannot read root's home.
            geteuid().is_root().then(|| "/var/cache".into()),
            Some(paths.home.join(".cache")),
        ];
        let caches = caches.into_iter().flatten().map(|cache| cache.join("hermes-shim"));
        let runtime = std::iter::once_with(|| Some(paths.make_runtime_dir().ok()?.join("builds")));
        let mut failures = Vec::new();
        for parent in caches.chain(runtime.flatten()) {
            let runtime_files = Self(parent.join(&name));
            match runtime_files.restore().and_then(|()| runtime_files.check_usable()) {
                Ok(()) => return Ok(runtime_files),
                Err(error) => failures.push(format!("{}: {error}", parent.display())),
            }
        }
        bail!(
            "found no place for the library ({}); set XDG_CACHE_HOME to a writable folder from \
             which programs may run",
            failures.join("; ")
        )
    }

    /// The session's files, if they are this build's.
    pub fn of_ticket(ticket: &Ticket<'_>) -> Option<Self> {
        let dir = Path::new(OsStr::from_bytes(ticket.holder)).parent()?;
        dir.ends_with(build_name().ok()?).then(|| Self(dir.to_owned()))
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    pub fn holder(&self) -> PathBuf {
        self.0.join(HOLDER_NAME)
    }

    /// How the holder's path ends, whatever links lead to the cache.
    pub fn holder_in_cache(&self) -> PathBuf {
        Path::new(self.0.file_name().unwrap_or_default()).join(HOLDER_NAME)
    }

    /// Our entry in `LD_PRELOAD`.
    pub fn preload(&self) -> PathBuf {
        self.0.join(PLATFORM).join(LIBRARY_NAME)
    }

    /// A path to the library that stays good when a later build takes this one's place.
    pub fn lasting_library_path(&self) -> PathBuf {
        let link = self.0.with_file_name(CURRENT);
        let name = self.0.file_name().unwrap_or_default();
        let draft = self.0.with_file_name(format!(".{}", crate::base::id::new_id()));
        let is_current = fs::read_link(&link).is_ok_and(|target| target == name)
            || symlink(name, &draft).and_then(|()| fs::rename(&draft, &link)).is_ok();
        if is_current { link.join(LIBRARY_NAME) } else { self.0.join(LIBRARY_NAME) }
    }

    pub fn lock(&self) -> io::Result<File> {
        let dir = File::open(&self.0)?;
        // Some network file systems cannot lock a folder. They cannot clear it away either.
        let _ = dir.lock_shared();
        Ok(dir)
    }

    /// Puts back whatever is missing.
    pub fn restore(&self) -> io::Result<()> {
        let has_library = |platform: &&str| self.0.join(platform).join(LIBRARY_NAME).exists();
        if PLATFORMS.iter().all(has_library) && self.holder().exists() {
            return Ok(());
        }
        // The loader splits its list at these, and has no way to escape them.
        if self.0.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
            return Err(io::Error::other(
                "LD_PRELOAD cannot hold a space, a colon or a dollar sign",
            ));
        }
        create_public_dir(&self.0)?;
        place(&self.holder(), |file| {
            io::copy(&mut File::open(OWN_BINARY)?, file)?;
            // The copy must come to the same `build_name`.
            file.set_modified(fs::metadata(OWN_BINARY)?.modified()?)
        })?;
        place(&self.0.join(LIBRARY_NAME), |file| file.write_all(library::BYTES))?;
        place(&self.0.join(OPENCODE_PLUGIN_NAME), |file| {
            file.write_all(OPENCODE_PLUGIN.as_bytes())
        })?;
        if cfg!(target_arch = "x86_64") {
            create_public_dir(&self.0.join("i686"))?;
            place(&self.0.join("i686").join(LIBRARY_NAME), |file| {
                file.write_all(&library::empty_for_i386())
            })?;
        }
        for platform in PLATFORMS {
            symlink(".", self.0.join(platform)).or_else(ignore_existing)?;
        }
        self.clear_unused_siblings();
        Ok(())
    }

    fn check_usable(&self) -> io::Result<()> {
        if ![0, geteuid().as_raw()].contains(&fs::metadata(&self.0)?.uid()) {
            return Err(io::Error::other("it belongs to another user"));
        }
        if statvfs(&self.0)?.flags().contains(FsFlags::ST_NOEXEC) {
            return Err(io::Error::other("it is mounted noexec"));
        }
        Ok(())
    }

    fn clear_unused_siblings(&self) {
        let current = fs::read_link(self.0.with_file_name(CURRENT)).unwrap_or_default();
        let siblings = self.0.parent().and_then(|parent| parent.read_dir().ok());
        for sibling in siblings.into_iter().flatten().flatten() {
            let is_old = sibling.metadata().is_ok_and(|meta| {
                meta.is_dir()
                    && meta.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > GRACE))
            });
            let is_other_build =
                sibling.path().join(LIBRARY_NAME).exists() && sibling.path() != self.0;
            if is_old
                && is_other_build
                && sibling.file_name() != current.as_os_str()
                && File::open(sibling.path()).is_ok_and(|dir| dir.try_lock().is_ok())
            {
                // A folder that stays is cleared away by a later session.
                let _ = fs::remove_dir_all(sibling.path());
            }
        }
    }
}

fn build_name() -> io::Result<String> {
    let binary = fs::metadata(OWN_BINARY)?;
    let mut digest = DefaultHasher::new();
    (env!("HERMES_SHIM_LIBRARY_DIGEST"), binary.len(), binary.mtime()).hash(&mut digest);
    Ok(format!("{:08x}", digest.finish() as u32))
}

fn ignore_existing(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) }
}

/// Makes the folder and its missing parents readable by all, whatever the umask.
fn create_public_dir(dir: &Path) -> io::Result<()> {
    if let Some(parent) = dir.parent().filter(|parent| !parent.exists()) {
        create_public_dir(parent)?;
    }
    fs::create_dir(dir)
        .and_then(|()| fs::set_permissions(dir, Permissions::from_mode(0o755)))
        .or_else(ignore_existing)
}

/// Writes a file unless it exists. Other processes see all of it or nothing.
fn place(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    write(draft.as_file_mut())?;
    draft.as_file().set_permissions(Permissions::from_mode(0o755))?;
    // A crash must not leave a short file under the final name, where it would be trusted.
    draft.as_file().sync_data()?;
    // Closed first, since a file that is open for writing cannot be run.
    draft
        .into_temp_path()
        .persist_noclobber(path)
        .map_err(|failed| failed.error)
        .or_else(ignore_existing)
}
