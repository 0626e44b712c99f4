//! Finding the hosts that a signal would reach, across pid namespaces.

use hermes_shim_preload::wire::target;
use hermes_shim_rules::signals::{Delivery, Receiver, Signal};

use super::hosts::Hosts;
use crate::base::procfs::{self, Process, Status};

/// Whom a signal is for. Ids count in the pid namespace `level` steps below ours.
#[derive(Clone, Copy)]
enum Aim {
    Task { id: i32, level: usize },
    Group { id: i32, level: usize },
    Everybody { level: usize },
}

/// `None` if the signal has no receiver.
pub fn delivery(
    sender: &Process,
    hosts: &Hosts,
    kind: i32,
    id: i32,
    number: i32,
) -> Option<Delivery> {
    let aim = aim(sender, kind, id)?;
    let to_own_group = matches!(aim, Aim::Group { .. }) && is_reached(aim, sender, sender);
    let handles =
        |status: Status| ["SigCgt", "SigBlk"].iter().any(|mask| status.has_bit(mask, number - 1));
    let receiver = |host: &Process| Receiver {
        is_sender: host.id == sender.id,
        is_senders_descendant: host.ancestry().any(|ancestor| ancestor.id == sender.id),
        is_senders_parent: host.id.pid == sender.parent,
        handles_it: Status::read(host.id.pid).is_some_and(handles),
    };
    let living = hosts.all.iter().filter_map(|host| host.find());
    let reached = living.filter(|host| is_reached(aim, sender, host));
    Some(Delivery {
        signal: Signal { number, sender: hosts.sender(), to_own_group },
        program: sender.name.clone(),
        target: match aim {
            Aim::Task { id, .. } => id,
            Aim::Group { id: group, .. } if kind != target::PID => -group,
            _ => id,
        },
        to_everybody: matches!(aim, Aim::Everybody { .. }),
        hosts: reached.map(|host| (host.id.pid as u32, receiver(&host))).collect(),
    })
}

fn aim(sender: &Process, kind: i32, id: i32) -> Option<Aim> {
    if kind != target::PID {
        let pid = pid_behind(sender, id)?;
        return Some(match kind {
            target::PIDFD_GROUP => Aim::Group { id: pid, level: 0 },
            _ => Aim::Task { id: pid, level: 0 },
        });
    }
    let level = Status::read(sender.id.pid)?.numbers("NSpid").len().saturating_sub(1);
    Some(match id {
        // A group can reach beyond the sender's namespace.
        0 => Aim::Group { id: sender.group, level: 0 },
        -1 => Aim::Everybody { level },
        ..0 => Aim::Group { id: id.checked_neg()?, level },
        _ => Aim::Task { id, level },
    })
}

/// A pidfd, or an open `/proc/PID` folder, which the kernel takes as one.
fn pid_behind(sender: &Process, fd: i32) -> Option<i32> {
    let info = Status::read_file(sender.id.pid, &format!("fdinfo/{fd}"))?;
    let folder =
        || sender.link(&format!("fd/{fd}"))?.strip_prefix("/proc").ok()?.to_str()?.parse().ok();
    info.numbers("Pid").first().copied().or_else(folder)
}

fn is_reached(aim: Aim, sender: &Process, host: &Process) -> bool {
    // A namespace at the sender's level that is not the sender's gives out the same numbers.
    let is_visible = |level: usize| {
        let levels = || Status::read(host.id.pid).map_or(0, |status| status.numbers("NSpid").len());
        level == 0
            || levels() > level + 1
            || (levels() == level + 1 && host.link("ns/pid") == sender.link("ns/pid"))
    };
    let has = |status: Option<Status>, field: &str, level: usize, id: i32| {
        status.is_some_and(|status| status.numbers(field).get(level) == Some(&id))
    };
    let pid = host.id.pid;
    match aim {
        // A signal to any thread's id can end the whole process.
        Aim::Task { id, level: 0 } => procfs::path(pid, &format!("task/{id}")).exists(),
        Aim::Task { id, level } => {
            is_visible(level)
                && procfs::numbers_in(procfs::path(pid, "task"))
                    .any(|thread| has(Status::read(thread), "NSpid", level, id))
        }
        Aim::Group { id, level: 0 } => host.group == id,
        Aim::Group { id, level } => {
            is_visible(level) && has(Status::read(pid), "NSpgid", level, id)
        }
        Aim::Everybody { level } => is_visible(level),
    }
}
