//! Which tool command a process belongs to, and what that is called.

use std::sync::Arc;

use hermes_shim_rules::files::{ProgramPolicy, is_agent, is_agent_runtime};
use hermes_shim_rules::hosts::{ChainProcess, count_hosts, is_shell, is_started_by_agent};

use super::lineage::Lineage;
use super::showing::{meant, shorten};
use crate::base::procfs::{Process, ProcessId};
use crate::protocol::redact;

const LONGEST_COMMAND: usize = 4096;

pub struct Kin {
    /// The process, its parent, and so on up, within the session.
    pub ancestry: Vec<Process>,
    pub is_orphan: bool,
    /// The first process of its tool command. The agent's own changes go by the agent.
    pub family: ProcessId,
    /// How many of `ancestry` lie within one shell command.
    pub in_command: usize,
    pub command: Arc<str>,
}

impl Kin {
    /// `ancestry` is not empty.
    pub fn of(lineage: &mut Lineage, ancestry: Vec<Process>, is_orphan: bool) -> Self {
        let oldest_first: Vec<&Process> = ancestry.iter().rev().collect();
        let line: Vec<ChainProcess> =
            oldest_first.iter().map(|process| lineage.step(process)).collect();
        let root = if is_orphan { 0 } else { first_of_command(&line, &oldest_first) };
        // An agent's sandbox may stand between it and its shell.
        let is_tools_shell = |&at: &usize| {
            line[at].began_as_shell_command && (at == root || is_started_by_agent(&line[..=at]))
        };
        let shell = (root..line.len()).find(is_tools_shell);
        let command =
            shell.and_then(|at| lineage.command_of(oldest_first[at])).unwrap_or_else(|| {
                let argv = oldest_first[shell.unwrap_or(root)].arguments();
                // A shell that reads its input says nothing of what it runs.
                let reads_input = is_shell(&line[root].program)
                    && argv.iter().skip(1).all(|word| word.starts_with(b"-"));
                let child = oldest_first.get(root + 1).filter(|_| reads_input);
                command_text(&child.map_or(argv, |child| child.arguments()))
            });
        let family = oldest_first[root].id;
        let in_command = line.len() - shell.unwrap_or(0);
        Self { ancestry, is_orphan, family, in_command, command }
    }
}

/// Where doubt makes a process a host, for its safety, it makes it a step of its own here if it is
/// started as agents start their commands.
fn first_of_command(line: &[ChainProcess], processes: &[&Process]) -> usize {
    let hosts = count_hosts(line);
    let is_started = |&at: &usize| {
        line[at].began_as_shell_command
            || is_agent_runtime(&line[at - 1].program) && !processes[at].is_fork
    };
    // Git captures its own helpers' output too, and is no agent.
    let is_captured = hosts == 1
        && !ProgramPolicy::of(std::slice::from_ref(&line[0].program), &[]).is_version_control;
    let command = Some(hosts).filter(|at| {
        *at < line.len() && (is_started(at) || is_captured || is_agent(&line[at - 1].program))
    });
    // An agent from npm begins as a script, which starts the real program or itself once more.
    let is_relaunch = |at: usize| {
        at < hosts
            && !line[at].began_as_shell_command
            && (is_agent(&line[at].program)
                || line[at].program == line[at - 1].program
                    && script_of(processes[at]) == script_of(processes[at - 1]))
    };
    command.or_else(|| (1..line.len()).find(|at| is_started(at) && !is_relaunch(*at))).unwrap_or(0)
}

fn script_of(process: &Process) -> Option<Vec<u8>> {
    process.arguments().into_iter().skip(1).find(|word| !word.starts_with(b"-"))
}

pub fn command_text(argv: &[Vec<u8>]) -> Arc<str> {
    let mut text = redact::command(&meant(argv));
    shorten(&mut text, LONGEST_COMMAND);
    text.into()
}
