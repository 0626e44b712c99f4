//! The backstop: a seccomp filter that reports the execs, signals and changes of files which the library cannot see.
//!
//! The library marks the calls that it has cleared, and the filter lets those pass, so each call is
//! judged once. Like every seccomp notifier it reads arguments that a hostile thread could change
//! afterwards: it catches mistakes, and is no boundary.

pub mod access;
pub mod caller;
pub mod codex;
pub mod filter;
pub mod need;

use std::os::fd::OwnedFd;

pub use access::Access;
use anyhow::bail;
use nix::sys::prctl;

use crate::base::procfs::Status;
use crate::base::sys::seccomp;
use crate::base::text::announce;
use crate::config::Backstop;

const CAP_SYS_ADMIN: i32 = 21;

/// Whether a session is to have the backstop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wish {
    Off,
    /// It costs nothing here, and nothing is known to need it.
    IfFree,
    /// The library cannot enter the agent, for this reason.
    Needed(String),
    /// Without it the session must not start.
    Demanded,
}

impl Wish {
    /// `need` is asked only when its answer matters, since it reads the agent's files.
    pub fn new(setting: Backstop, need: impl FnOnce() -> Option<String>) -> Self {
        match setting {
            Backstop::On => Self::Demanded,
            Backstop::Auto => need().map_or(Self::IfFree, Self::Needed),
            Backstop::Off => {
                if let Some(reason) = need() {
                    announce(format_args!(
                        "{reason}, and the backstop is off: what it runs is not guarded, \
                         and the files that it changes are neither guarded nor saved."
                    ));
                }
                Self::Off
            }
        }
    }
}

pub struct Installed {
    pub listener: OwnedFd,
    /// `no_new_privs` had to be set.
    pub lost_privileges: bool,
}

/// Whether the filter can be installed without taking `sudo` away.
pub fn is_free() -> bool {
    prctl::get_no_new_privs() == Ok(true)
        || Status::read(std::process::id() as i32)
            .is_some_and(|status| status.has_bit("CapEff", CAP_SYS_ADMIN))
}

/// Puts the filter on this process, as far as it is wished for and the kernel agrees.
pub fn install(wish: &Wish) -> anyhow::Result<Option<Installed>> {
    let lost_privileges = *wish != Wish::Off && !is_free();
    // Root has no use for sudo, even in a container that withholds CAP_SYS_ADMIN.
    let is_root = nix::unistd::geteuid().is_root();
    if *wish == Wish::Off || (*wish == Wish::IfFree && lost_privileges && !is_root) {
        return Ok(None);
    }
    let installed = supports_continuing().and_then(|()| {
        if lost_privileges {
            prctl::set_no_new_privs()?;
        }
        seccomp::install(&filter::program())
    });
    let error = match installed {
        Ok(listener) => {
            if let (Wish::Needed(reason), true) = (wish, lost_privileges && !is_root) {
                announce(format_args!(
                    "{reason}, so the kernel backstop is on. sudo cannot work; `--backstop off` brings it back."
                ));
            }
            return Ok(Some(Installed { listener, lost_privileges }));
        }
        Err(error) if error.raw_os_error() == Some(libc::EBUSY) => occupier(&release()).into(),
        Err(error) => error.to_string(),
    };
    match wish {
        Wish::Demanded => bail!(
            "the kernel refuses the backstop ({error}); use `--backstop auto` to go on without it"
        ),
        Wish::Needed(reason) => announce(format_args!(
            "{reason}, and the kernel refuses the backstop ({error}): what it runs is not guarded."
        )),
        _ => announce(format_args!(
            "the kernel refuses the backstop ({error}), so static programs are not guarded. `--backstop off` silences this."
        )),
    }
    Ok(None)
}

fn release() -> String {
    std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default()
}

/// A process tree can have only one listener. Says whose it is likely to be.
fn occupier(release: &str) -> &'static str {
    match release.to_lowercase().contains("microsoft") {
        true => {
            "another seccomp listener is in the way; WSL2 installs one for mirrored networking, \
             and none with `networkingMode=NAT` in .wslconfig"
        }
        false => "another program's seccomp listener is in the way",
    }
}

/// Older kernels take the filter, and then cannot let a reported call go on.
fn supports_continuing() -> std::io::Result<()> {
    let version: Vec<u32> = release()
        .split(|c: char| !c.is_ascii_digit())
        .take(2)
        .filter_map(|part| part.parse().ok())
        .collect();
    if !version.is_empty() && version.as_slice() < [5, 5].as_slice() {
        return Err(std::io::Error::other("it needs Linux 5.5"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_under_wsl_is_its_networking_named_as_the_cause() {
        assert!(super::occupier("5.15.146.1-microsoft-standard-WSL2\n").contains("mirrored"));
        assert!(!super::occupier("6.1.0-18-amd64\n").contains("WSL"));
    }
}
