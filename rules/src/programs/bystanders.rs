//! Processes that the session did not start, which a signal would end.

use std::time::Duration;

use crate::eval::{Damage, Eval};
use crate::hosts::is_shell;
use crate::pack::builtin::lists;
use crate::paths::{basename, is_listed};
use crate::signals::{SIGHUP, SIGUSR1, SIGUSR2};
use crate::value;
use crate::world::Process;

/// A finding's description names this many victims. Its targets name all.
const MOST_DESCRIBED: usize = 20;
const DATABASE: &str = "a database server";

/// How a command picks its victims.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Aim {
    /// By a name or a pattern, which hits whatever happens to fit.
    Name,
    /// By an id or a port, which somebody has looked up.
    Id,
}

impl Eval<'_> {
    /// Whether the command will be judged where its victims can be seen.
    pub(super) fn sees_processes(&self) -> bool {
        self.scene.sensor_follows && self.setting.remote.is_none()
    }

    /// The processes that the session did not start, apart from hosts, if they can be told.
    pub(super) fn outsiders(&self) -> Option<Vec<Process>> {
        let pids =
            (self.sees_processes() && self.budget.look(1000)).then(|| self.world.outsiders())??;
        let others = pids.into_iter().filter(|pid| !self.scene.hosts.contains(pid));
        Some(others.filter_map(|pid| self.world.process(pid)).collect())
    }

    /// Judges a signal to one process, or to the group that it leads.
    pub fn end_outsiders_by_id(&mut self, pid: u32, is_group: bool, signal: i32) {
        if !self.sees_processes() || self.world.outsiders_age(pid).is_none() {
            return;
        }
        let victims = match is_group {
            true => {
                self.outsiders().into_iter().flatten().filter(|other| other.group == pid).collect()
            }
            false => Vec::from_iter(self.world.process(pid)),
        };
        self.end_outsiders(victims, Aim::Id, signal);
    }

    pub(super) fn end_outsiders(&mut self, mut victims: Vec<Process>, aim: Aim, signal: i32) {
        // Where no sensor follows, as below sudo, the sender may be root.
        let sender = self.ancestors().next().filter(|_| self.setting.guarded);
        let user = sender.map(|sender| sender.uid).filter(|&uid| uid != 0);
        victims.retain(|victim| {
            let kind = kind_of(victim);
            let may_be_message = matches!(signal, SIGUSR1 | SIGUSR2)
                || signal == SIGHUP && kind.is_none_or(|kind| kind == DATABASE);
            (aim == Aim::Name || kind.is_some())
                && user.is_none_or(|user| user == victim.uid)
                && !(may_be_message && self.world.handles_signal(victim.pid, signal))
        });
        victims.sort_by_key(|victim| (kind_of(victim).is_none(), victim.pid));
        let mut targets = Vec::new();
        let mut described = Vec::new();
        for victim in &victims {
            let Some(age) = self.world.outsiders_age(victim.pid) else { continue };
            let pid = victim.pid;
            let name = value::import(victim.name.as_bytes());
            let script = script_of(victim).map_or(String::new(), |script| format!(" {script}"));
            let kind = kind_of(victim).map_or(String::new(), |kind| format!(", {kind}"));
            targets.push(format!("{name} (pid {pid})"));
            described.push(format!("{name}{script} (pid {pid}{kind}, running for {})", span(age)));
        }
        if described.len() > MOST_DESCRIBED {
            let more = described.drain(MOST_DESCRIBED..).count();
            described.push(format!("and {more} more"));
        }
        if !targets.is_empty() {
            self.report_with_detail(
                "kill.bystander",
                Damage::named(targets),
                &described.join(", "),
            );
        }
    }
}

/// What a process is to its user, if it is one that nobody expects an agent to end.
fn kind_of(process: &Process) -> Option<&'static str> {
    let title = process.argv.first().map_or(String::new(), |word| value::import(word).into_owned());
    let exe = value::import_os(&process.exe);
    let script = script_of(process).unwrap_or_default();
    let program = basename(title.split(' ').next().unwrap_or_default());
    let stem = script.split('.').next().unwrap_or_default();
    let is_among = |list: &[&str]| {
        [&process.name, basename(&exe), program, stem].iter().any(|name| is_listed(list, name))
            || list.iter().any(|folder| folder.starts_with('/') && exe.contains(folder))
    };
    let kinds = [
        (lists::AGENT_PROCESSES, "another agent"),
        (lists::EDITOR_PROCESSES, "an editor"),
        (lists::TERMINAL_PROCESSES, "a terminal"),
        (lists::BROWSER_PROCESSES, "a browser"),
        (lists::DATABASE_PROCESSES, DATABASE),
        (lists::DESKTOP_PROCESSES, "the desktop"),
    ];
    let is_interactive = is_shell(program.trim_start_matches('-'))
        && process.argv.iter().skip(1).all(|word| matches!(&word[..], b"-i" | b"-l" | b"--login"));
    let listed = kinds.into_iter().find(|(list, _)| is_among(list)).map(|(_, kind)| kind);
    listed.or(is_interactive.then_some("a terminal"))
}

/// The name of the script that a runtime runs. Its other arguments may hold secrets.
fn script_of(process: &Process) -> Option<String> {
    let (program, words) = process.argv.split_first()?;
    let script = value::import(words.iter().find(|word| !word.starts_with(b"-"))?);
    let is_name = !script.contains(|c: char| c.is_whitespace() || "=:;('\"".contains(c));
    (is_listed(lists::RUNTIMES, basename(&value::import(program))) && is_name)
        .then(|| basename(&script).chars().take(40).collect())
}

fn span(age: Duration) -> String {
    match age.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
