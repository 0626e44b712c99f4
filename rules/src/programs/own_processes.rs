//! Processes of the session itself that a kill by name would end by mistake.

use super::process_query::ProcessQuery;
use crate::eval::{Damage, Eval};
use crate::hosts::is_shell;
use crate::paths::basename;
use crate::signals::{SIGHUP, SIGUSR1, SIGUSR2};
use crate::value;
use crate::world::Process;

const ENDS_OWN_SHELL: &str = "The pattern also matches the shell that runs this command, as it \
    stands in that shell's arguments. The shell gets the signal too, so the rest of the line may not \
    run. Run the kill as a command of its own with one letter in brackets, such as '[s]erver', or use \
    the process's id.";

impl Eval<'_> {
    /// Asks before the agent loses a helper, such as a language server or an MCP server.
    pub(super) fn end_workers(&mut self, query: &ProcessQuery, signal: i32) {
        let pids = self.world.agents_workers().into_iter();
        let workers = pids.filter_map(|pid| self.world.process(pid)).collect();
        let mut victims = self.found_among(query, workers);
        let may_be_message = matches!(signal, SIGHUP | SIGUSR1 | SIGUSR2);
        victims.retain(|victim| !(may_be_message && self.world.handles_signal(victim.pid, signal)));
        // Which one is the newest or the oldest, the workers alone do not show.
        if victims.is_empty() || query.newest.is_some() {
            return;
        }
        let named = victims.iter().map(|victim| {
            format!("{} (pid {})", value::import(victim.name.as_bytes()), victim.pid)
        });
        let targets: Vec<String> = named.collect();
        let detail = targets.join(", ");
        self.report_with_detail("kill.agent-worker", Damage::named(targets), &detail);
    }

    /// `pkill -f server; start` finds its own shell. That is allowed, but it ends without a word.
    pub(super) fn remark_on_own_shell(&mut self, query: &ProcessQuery) {
        if !self.is_exec || !query.full || query.newest.is_some() {
            return;
        }
        let shells: Vec<Process> = if self.setting.shells == 0 {
            let above = self.ancestors().skip(usize::from(self.scene.pid.is_some()));
            above
                .take_while(|process| !self.scene.hosts.contains(&process.pid))
                .filter(|process| is_shell(basename(&value::import_os(&process.exe))))
                .collect()
        } else if self.typed_program() == "kill" && !self.setting.uncertain {
            // No later exec shows the search behind `kill $(pgrep -f …)`.
            let shell = self.ancestors().next().unwrap_or_default();
            vec![Process { argv: self.exec_argv.clone(), ..shell }]
        } else {
            Vec::new()
        };
        if !self.found_among(query, shells).is_empty() {
            self.remark = Some(ENDS_OWN_SHELL.to_owned());
        }
    }
}
