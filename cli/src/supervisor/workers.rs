//! The processes that an agent starts for its own work, such as MCP servers and language servers.
//!
//! An agent gives each tool command to a shell, in a process group of its own. What it starts in
//! another way is a worker.

use hermes_shim_rules::hosts::{is_launcher, is_shell};

use super::lineage::Lineage;
use crate::base::procfs::{self, Process, ProcessId};

/// The workers of the agent whose tool command `caller` is a part of. `first` is the session's program.
pub fn of_agent_above(
    caller: &Process,
    first: ProcessId,
    hosts: &[ProcessId],
    lineage: &Lineage,
) -> Vec<u32> {
    let is_host = |process: &Process| hosts.contains(&process.id);
    let is_tool_command = |process: &Process, agent: &Process| {
        let mut line = process.ancestry().take_while(|above| !is_host(above));
        process.group != agent.group
            && line.any(|above| {
                let step = lineage.step(&above);
                step.began_as_shell_command || is_shell(&step.program)
            })
    };
    let Some(agent) = caller.ancestry().find(is_host) else { return Vec::new() };
    // The children of a script, or of a program that keeps no tool commands apart, are its to end.
    if !agent.ancestry().any(|above| above.id == first)
        || is_launcher(&lineage.step(&agent).program)
        || !is_tool_command(caller, &agent)
    {
        return Vec::new();
    }
    let is_worker = |process: &Process| {
        !is_host(process)
            && process.ancestry().find(is_host).is_some_and(|host| host.id == agent.id)
            && !is_tool_command(process, &agent)
    };
    let all = procfs::numbers_in("/proc").filter_map(Process::read);
    all.filter(is_worker).map(|process| process.id.pid.unsigned_abs()).collect()
}
