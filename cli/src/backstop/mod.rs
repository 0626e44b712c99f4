//! The backstop: a seccomp filter that reports the execs, signals and changes of files which the library cannot see.
//!
//! The library marks the calls that it has cleared, and the filter lets those pass, so each call is
//! judged once. Like every seccomp notifier it reads arguments that a hostile thread could change
//! afterwards: it catches mistakes, and is no boundary.

pub mod access;
pub mod caller;
pub mod codex;
pub mod confinement;
pub mod filter;
pub mod need;
pub mod privileged;

use std::io;
use std::os::fd::OwnedFd;

pub use access::Access;
use anyhow::bail;
use nix::sys::prctl;
use nix::unistd::geteuid;

use crate::base::procfs::Status;
use crate::base::sys::{process, seccomp};
use crate::base::text::announce;
use crate::config::Backstop;

const CAP_SYS_ADMIN: i32 = 21;
const CAP_SYS_PTRACE: i32 = 19;

/// Whether a session is to have the backstop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wish {
    Off,
    Wanted,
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
            Backstop::Auto => need().map_or(Self::Wanted, Self::Needed),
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

    /// Says what stays unseen, as there can be no backstop for this cause. Fails if it was demanded.
    pub fn give_up(&self, cause: &str) -> anyhow::Result<()> {
        match self {
            Self::Off => {}
            Self::Demanded => bail!("{cause}; use `--backstop auto` to go on without it"),
            Self::Needed(reason) => {
                announce(format_args!("{reason}, and {cause}: what it runs is not guarded."));
            }
            Self::Wanted => announce(format_args!(
                "{cause}, so what static, Go, Bun and some Rust programs do is neither guarded nor \
                 saved. `--backstop off` (or `backstop: off` in shim.yaml) silences this."
            )),
        }
        Ok(())
    }
}

/// What the agent's process must do to come under the backstop.
pub struct Setup {
    pub filter: Vec<u8>,
    pub sets_no_new_privs: bool,
}

pub struct Installed {
    pub listener: OwnedFd,
    /// `no_new_privs` had to be set.
    pub lost_privileges: bool,
}

/// Whether the filter can be installed without setting `no_new_privs`.
pub fn is_free() -> bool {
    prctl::get_no_new_privs() == Ok(true) || has_capability(CAP_SYS_ADMIN)
}

fn has_capability(bit: i32) -> bool {
    Status::read(std::process::id() as i32).is_some_and(|status| status.has_bit("CapEff", bit))
}

/// Has `perform` put the filter on the agent's process, as far as it is wished for and the kernel
/// agrees. That process has the same rights as this one, which must have only one thread.
pub fn install(
    wish: &Wish,
    is_sandboxed: bool,
    perform: impl FnOnce(&Setup) -> io::Result<OwnedFd>,
) -> anyhow::Result<Option<Installed>> {
    if *wish == Wish::Off {
        return Ok(None);
    }
    let lost_privileges = !is_free();
    // Root could shed the mark of confinement, and has its privileges anyway.
    let starts_outside = lost_privileges && !is_sandboxed && !geteuid().is_root();
    let setup =
        Setup { filter: filter::program(starts_outside), sets_no_new_privs: lost_privileges };
    match check_kernel(&setup).and_then(|()| perform(&setup)) {
        Ok(listener) => {
            announce_if_blinded();
            Ok(Some(Installed { listener, lost_privileges }))
        }
        Err(error) => {
            let cause = match error.raw_os_error() {
                Some(libc::EBUSY) => occupier(&release()).into(),
                _ => error.to_string(),
            };
            wish.give_up(&format!("the kernel refuses the backstop ({cause})")).map(|()| None)
        }
    }
}

fn check_kernel(setup: &Setup) -> io::Result<()> {
    // Older kernels take the filter, and then cannot let a reported call go on.
    if is_kernel_before([5, 5]) {
        return Err(io::Error::other("it needs Linux 5.5"));
    }
    if !setup.sets_no_new_privs {
        return Ok(());
    }
    // `no_new_privs` cannot be taken back, so a copy of the process tries first.
    let trial = process::fork(|| match seccomp::install(&filter::allow_all(), true) {
        Ok(_) => 0,
        Err(error) => error.raw_os_error().unwrap_or(libc::EINVAL) as u8,
    })?;
    match process::wait(trial, 0) {
        Some((_, 0)) => Ok(()),
        Some((_, status)) if libc::WIFEXITED(status) => {
            Err(io::Error::from_raw_os_error(libc::WEXITSTATUS(status)))
        }
        _ => Err(io::Error::other("another filter forbids it")),
    }
}

/// Yama's setting: 1 lets a process read only its descendants' memory, 2 and 3 nobody's.
pub fn ptrace_scope() -> u8 {
    let setting = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
    setting.ok().and_then(|text| text.trim().parse().ok()).unwrap_or(0)
}

fn announce_if_blinded() {
    let scope = ptrace_scope();
    if scope > 2 || scope == 2 && !has_capability(CAP_SYS_PTRACE) {
        announce(format_args!(
            "Yama's ptrace_scope is {scope}, so the backstop cannot read any call: what static, Go, \
             Bun and some Rust programs run or change is neither guarded nor saved. \
             `--backstop off` silences this."
        ));
    }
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

pub fn is_kernel_before(wanted: [u32; 2]) -> bool {
    let version: Vec<u32> = release()
        .split(|c: char| !c.is_ascii_digit())
        .take(2)
        .filter_map(|part| part.parse().ok())
        .collect();
    !version.is_empty() && version.as_slice() < wanted.as_slice()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_under_wsl_is_its_networking_named_as_the_cause() {
        assert!(super::occupier("5.15.146.1-microsoft-standard-WSL2\n").contains("mirrored"));
        assert!(!super::occupier("6.1.0-18-amd64\n").contains("WSL"));
    }
}
