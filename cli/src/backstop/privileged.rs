//! The programs that cannot work under `no_new_privs`, and which of them may start outside the filter.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::Read;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hermes_shim_preload::backstop::{Privilege, privilege_of};
use nix::unistd::{AccessFlags, access, geteuid};

use crate::base::text::escape;

/// Why a program cannot work under the backstop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Its file has a privilege.
    Own(Privilege),
    /// The packs list it, and it is root's. A user's own copy mostly does without the privileged helper.
    Listed,
}

impl Need {
    /// `path` has its links followed.
    pub fn of(path: &Path, argv: &[Vec<u8>]) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy();
        let is_listed =
            hermes_shim_rules::privileged::is_listed(&name, argv.get(1..).unwrap_or_default());
        let need = match privilege_of(&CString::new(path.as_os_str().as_bytes()).ok()?) {
            Some(_) if hermes_shim_rules::privileged::does_without(&name) => return None,
            Some(privilege) => Self::Own(privilege),
            None if is_listed && is_roots_alone(path) => Self::Listed,
            None => return None,
        };
        // The kernel gives a script no privileges, and root has them all.
        (!is_script(path) && !geteuid().is_root()).then_some(need)
    }
}

fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}

/// Whether root owns the file and every folder above it, and the user can replace none of them.
fn is_roots_alone(path: &Path) -> bool {
    path.is_absolute()
        && path.ancestors().all(|part| {
            let Ok(status) = fs::symlink_metadata(part) else { return false };
            // In a sticky folder, only root can replace what is root's.
            let is_sticky = status.is_dir() && status.mode() & libc::S_ISVTX != 0;
            status.uid() == 0 && (is_sticky || access(part, AccessFlags::W_OK).is_err())
        })
}

/// Whether this very file may be started outside the filter with these arguments.
pub fn may_start_outside(file: BorrowedFd<'_>, argv: &[Vec<u8>]) -> bool {
    let link = format!("/proc/self/fd/{}", file.as_raw_fd());
    let Ok(path) = fs::read_link(&link) else { return false };
    // A file of another mount namespace shows the path that it has there.
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(&path) == identity(link.as_ref())
        && is_roots_alone(&path)
        && Need::of(&path, argv).is_some()
}

/// The one line for a program that has to run under the filter after all.
pub fn explain(program: &Path, cause: &str) -> String {
    format!(
        "hermes-shim: {} runs without its privileges, as {cause}. \
         Starting the session with `--backstop off` (or `backstop: off` in shim.yaml) brings them back.\n",
        escape(&program.file_name().unwrap_or_default().to_string_lossy())
    )
}
