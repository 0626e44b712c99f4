//! The hosts as seen from one process, found by showing its ancestry to the rules.

use std::path::Path;

use hermes_shim_rules::hosts::{
    ChainProcess, count_hosts, ends_in_tool_command, is_shell, is_started_by_agent, needs_secrets,
    start_of_own,
};
use hermes_shim_rules::signals::Sender;

use super::lineage::Lineage;
use crate::base::procfs::{Process, ProcessId};
use crate::protocol::question::Program;

pub struct Hosts {
    pub all: Vec<ProcessId>,
    /// From the agent down to the caller, or to the program that it is starting. Empty for an orphan.
    line: Vec<ChainProcess>,
    caller_is_proved: bool,
}

impl Hosts {
    /// `ancestry` goes up from the caller as far as the agent. What this teaches is remembered.
    pub fn survey(
        lineage: &mut Lineage,
        first_hosts: &[ProcessId],
        caller: &Process,
        ancestry: &[Process],
        starting: Option<&Program>,
    ) -> Self {
        let mut line: Vec<ChainProcess> =
            ancestry.iter().rev().map(|process| lineage.step(process)).collect();
        if let Some(program) = starting {
            extend(&mut line, program);
            if program.shell_text().is_some() {
                let is_tools = program.is_agent || is_started_by_agent(&line);
                lineage.note_shell(caller, program.spawns, is_tools.then_some(&program.argv));
            }
        }
        let from_agent = || ancestry.iter().rev().map(|process| process.id);
        if ends_in_tool_command(&line) {
            lineage.prove_hosts(from_agent().take(line.len() - 1));
        }
        let mut all = first_hosts.to_vec();
        match line.len() {
            0 => all.extend(lineage.proved_hosts()),
            // The last is no host until it has proved to be one.
            length => all.extend(from_agent().take(count_hosts(&line).min(length - 1))),
        }
        let oldest_first: Vec<&Process> = ancestry.iter().rev().collect();
        let is_fork = |at: usize| {
            let is_replaced = starting.is_some() && at + 1 == line.len();
            !is_replaced && oldest_first.get(at).is_some_and(|process| process.is_fork)
        };
        let own = oldest_first.get(start_of_own(&line, is_fork)..).unwrap_or_default();
        all.retain(|host| own.len() < 2 || own.iter().all(|process| process.id != *host));
        let origin = own.first().map_or(caller.id, |process| process.id);
        let caller_is_proved = ancestry.last().is_some_and(|agent| agent.id == origin)
            || lineage.proved_hosts().contains(&origin);
        Self { all, line, caller_is_proved }
    }

    pub fn sender(&self) -> Sender {
        match self.line.len() {
            _ if self.caller_is_proved => Sender::Host,
            length @ 1.. if count_hosts(&self.line) == length => Sender::PossibleHost,
            _ => Sender::Tool,
        }
    }

    pub fn is_started_by_agent(&self) -> bool {
        is_started_by_agent(&self.line)
    }

    /// Whether the program is the start of a tool command, so that none of that has run yet. A shell
    /// gives its own process to its last command, which ancestry alone would take for a first one.
    pub fn opens_line(&self, program: &Program, caller_exe: &Path) -> bool {
        let from_shell =
            caller_exe.file_name().and_then(|name| name.to_str()).is_some_and(is_shell);
        let began_as_shell = self.line.last().is_some_and(|step| step.began_as_shell_command);
        self.is_started_by_agent()
            && !from_shell
            && (program.shell_text().is_some() || !began_as_shell)
    }

    /// Whether the agent's secrets are about to reach a tool command. One that has already lost them
    /// may set the same names itself, unless a static agent could have started it with them.
    pub fn leaks_secrets(&self, has_backstop: bool) -> bool {
        let starters = &self.line[..self.line.len().saturating_sub(1)];
        (needs_secrets(starters) || has_backstop) && !needs_secrets(&self.line)
    }
}

/// Puts the program in the caller's place, or below it if it is spawned.
fn extend(line: &mut Vec<ChainProcess>, program: &Program) {
    let Some(caller) = (if program.spawns { line.last().cloned() } else { line.pop() }) else {
        return;
    };
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    line.push(ChainProcess {
        program: name(&program.real_path),
        title: Some(name(&program.path)).filter(|name| name == "kill").unwrap_or_default(),
        began_as_shell_command: program.shell_text().is_some()
            || (caller.began_as_shell_command && !program.spawns),
        ..caller
    });
}
