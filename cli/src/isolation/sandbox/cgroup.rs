//! Limits on processes, memory and CPU, through a version 2 cgroup.
//!
//! Where systemd runs, the cgroup tree is its own, so it is asked for a scope. Elsewhere the
//! sandbox gets a folder in the nearest cgroup that was delegated to this user. Version 1 has no
//! safe delegation, and is not used.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::unistd::{AccessFlags, access, geteuid};

use crate::base::enforcement::Status;
use crate::base::paths::find_program;
use crate::config::SandboxLimits;

const ROOT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "hermes-shim-";
const CPU_PERIOD_MICROS: u64 = 100_000;
/// Oldest first. A systemd that rejects one does not need it either.
const NEWER_OPTIONS: [&str; 2] = [
    // Or the whole scope is stopped when the kernel kills one child for want of memory.
    "--property=OOMPolicy=continue",
    // Or each `$` of the command may be rewritten.
    "--expand-environment=no",
];
const REMEDY: &str = "run in a systemd login session, or in a delegated cgroup (version 2)";

struct Limit {
    name: &'static str,
    controller: &'static str,
    /// For the controller's `.max` file.
    value: String,
    /// The same for systemd.
    property: String,
}

enum Place {
    Nowhere,
    /// The command line that starts a program in a new scope.
    Scope(Vec<OsString>),
    Folder(PathBuf),
}

pub struct Cgroup {
    place: Place,
    on: Vec<&'static str>,
    off: Vec<&'static str>,
}

impl Cgroup {
    pub fn make(limits: &SandboxLimits) -> Self {
        let wanted = wanted(limits);
        let made = match () {
            () if wanted.is_empty() => None,
            () if Path::new("/run/systemd/system").exists() => {
                find_program("systemd-run".as_ref()).ok().and_then(|run| scope(run, &wanted))
            }
            () => fs::read_to_string("/proc/self/cgroup")
                .ok()
                .and_then(|listing| folder(Path::new(ROOT), &listing, &wanted)),
        };
        let (place, on) = made.unwrap_or((Place::Nowhere, Vec::new()));
        let off = wanted.iter().map(|limit| limit.name).filter(|name| !on.contains(name)).collect();
        Self { place, on, off }
    }

    /// What goes in front of the command line.
    pub fn prefix(&self) -> Vec<OsString> {
        match &self.place {
            Place::Scope(command) => command.clone(),
            _ => Vec::new(),
        }
    }

    /// The cgroup that the new process must move itself into.
    pub fn to_join(&self) -> Option<&Path> {
        match &self.place {
            Place::Folder(folder) => Some(folder),
            _ => None,
        }
    }

    pub fn shortfall(&self) -> Option<String> {
        (!self.off.is_empty()).then(|| {
            let names = self.off.join(" and ");
            format!("the sandbox's limits on {names} are off, as no cgroup for them is delegated")
        })
    }

    pub fn status(&self) -> Status {
        const NAME: &str = "sandbox limits";
        match (self.shortfall(), self.on.is_empty()) {
            (None, true) => Status::off(NAME, "all are set to 0", "set them under `sandbox`"),
            (None, false) => Status::full(NAME, format!("on {}", self.on.join(" and "))),
            (Some(reason), true) => Status::off(NAME, reason, REMEDY),
            (Some(reason), false) => Status::partial(NAME, reason, REMEDY),
        }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.to_join().map(fs::remove_dir);
    }
}

fn wanted(limits: &SandboxLimits) -> Vec<Limit> {
    let limit = |name, controller, value, property| Limit { name, controller, value, property };
    let SandboxLimits { processes, memory_bytes: bytes, .. } = *limits;
    let percent = (limits.cpus * 100.0).ceil() as u64;
    let quota = format!("{} {CPU_PERIOD_MICROS}", percent.saturating_mul(CPU_PERIOD_MICROS / 100));
    let all = [
        (
            processes,
            limit("processes", "pids", processes.to_string(), format!("TasksMax={processes}")),
        ),
        (bytes, limit("memory", "memory", bytes.to_string(), format!("MemoryMax={bytes}"))),
        (percent, limit("CPU", "cpu", quota, format!("CPUQuota={percent}%"))),
    ];
    all.into_iter().filter(|(amount, _)| *amount > 0).map(|(_, limit)| limit).collect()
}

/// The version 2 cgroup that a listing from `/proc` names.
fn cgroup_in(root: &Path, listing: &str) -> Option<PathBuf> {
    Some(root.join(listing.lines().find_map(|line| line.strip_prefix("0::/"))?))
}

fn lists(file: &Path, limit: &Limit) -> bool {
    fs::read_to_string(file)
        .is_ok_and(|text| text.split_whitespace().any(|c| c == limit.controller))
}

fn scope(systemd_run: PathBuf, wanted: &[Limit]) -> Option<(Place, Vec<&'static str>)> {
    let mut command = vec![systemd_run.into_os_string()];
    command.extend((!geteuid().is_root()).then(|| "--user".into()));
    command.extend(["--scope", "--quiet", "--collect"].map(OsString::from));
    command.extend(wanted.iter().map(|limit| format!("--property={}", limit.property).into()));
    // Systemd accepts a limit that it cannot apply, so see where a scope lands.
    let lands_in = |command: &[OsString]| {
        let mut trial = Command::new(&command[0]);
        trial.args(&command[1..]).args(["--", "cat", "/proc/self/cgroup"]).stdin(Stdio::null());
        cgroup_in(Path::new(ROOT), &String::from_utf8_lossy(&trial.output().ok()?.stdout))
    };
    let plain = command.len();
    command.extend(NEWER_OPTIONS.map(OsString::from));
    let scope = (plain..=command.len()).rev().find_map(|length| {
        command.truncate(length);
        lands_in(&command)
    })?;
    let available = scope.parent()?.join("cgroup.controllers");
    let on = wanted.iter().filter(|limit| lists(&available, limit)).map(|limit| limit.name);
    command.push("--".into());
    Some((Place::Scope(command), on.collect()))
}

fn folder(root: &Path, listing: &str, wanted: &[Limit]) -> Option<(Place, Vec<&'static str>)> {
    let own = cgroup_in(root, listing)?;
    let is_ours = |dir: &&Path| {
        dir.starts_with(root) && access(&dir.join("cgroup.procs"), AccessFlags::W_OK).is_ok()
    };
    let offers = |dir: &Path, limit| lists(&dir.join("cgroup.subtree_control"), limit);
    let mut delegated = own.ancestors().take_while(is_ours);
    let parent = delegated.find(|dir| wanted.iter().any(|limit| offers(dir, limit)))?;
    remove_leftovers(parent);
    let folder = parent.join(format!("{PREFIX}{}", std::process::id()));
    fs::create_dir(&folder).ok()?;
    let set =
        |limit: &Limit| fs::write(folder.join(format!("{}.max", limit.controller)), &limit.value);
    let on = wanted.iter().filter(|limit| offers(parent, limit) && set(limit).is_ok());
    let on = on.map(|limit| limit.name).collect();
    Some((Place::Folder(folder), on))
}

/// Removes the cgroups of sessions that were killed. The kernel refuses for one still in use.
fn remove_leftovers(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if let Some(pid) = entry.file_name().to_string_lossy().strip_prefix(PREFIX)
            && !Path::new("/proc").join(pid).exists()
        {
            // A group that still has processes stays for a later run to remove.
            let _ = fs::remove_dir(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Command, NEWER_OPTIONS, Place, SandboxLimits, folder, fs, scope, wanted};

    #[test]
    fn a_scope_gets_the_newer_options_that_this_systemd_knows() {
        let dir = tempfile::tempdir().unwrap();
        let rejections = ["*OOMPolicy*|*--expand*", "*--expand*", "nothing"];
        for (known, rejected) in rejections.into_iter().enumerate() {
            let draft = dir.path().join("draft");
            let program = dir.path().join(known.to_string());
            let script = format!("#!/bin/sh\ncase $* in {rejected}) exit 1; esac; echo 0::/a/b");
            fs::write(&draft, script).unwrap();
            // Written by another process, or another test's fork could keep it open, and busy.
            assert!(Command::new("install").args([&draft, &program]).status().unwrap().success());
            let Some((Place::Scope(command), _)) = scope(program, &wanted(&Default::default()))
            else {
                panic!("no scope where {rejected} is rejected")
            };
            let given = NEWER_OPTIONS.iter().filter(|option| command.contains(&option.into()));
            assert!(given.eq(&NEWER_OPTIONS[..known]), "{command:?}");
            assert!(command.contains(&"--property=TasksMax=256".into()));
        }
    }

    #[test]
    fn the_nearest_delegated_cgroup_gets_the_limits_that_it_offers() {
        let root = tempfile::tempdir().unwrap();
        let delegated = root.path().join("delegated");
        fs::create_dir_all(delegated.join("shell")).unwrap();
        fs::create_dir(delegated.join("hermes-shim-999999999")).unwrap();
        fs::write(delegated.join("shell/cgroup.procs"), "").unwrap();
        fs::write(delegated.join("cgroup.subtree_control"), "cpu pids\n").unwrap();
        let limits = wanted(&SandboxLimits { cpus: 1.5, ..SandboxLimits::default() });
        let make = || folder(root.path(), "1:cpu:/\n0::/delegated/shell\n", &limits);
        assert!(make().is_none());

        fs::write(delegated.join("cgroup.procs"), "").unwrap();
        let Some((Place::Folder(made), on)) = make() else { panic!("no cgroup was made") };
        assert_eq!(on, ["processes", "CPU"]);
        assert_eq!(fs::read_to_string(made.join("pids.max")).unwrap(), "256");
        assert_eq!(fs::read_to_string(made.join("cpu.max")).unwrap(), "150000 100000");
        assert!(!delegated.join("hermes-shim-999999999").exists());
    }
}
