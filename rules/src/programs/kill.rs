//! Signals sent by `kill`, `pkill` and their kin. A command that would hit a host is refused whole.

use super::bystanders::Aim;
use super::process_query::{ProcessQuery, exactly};
use crate::eval::{Call, Damage, Eval, Origin};
use crate::pack::args::Args;
use crate::pack::builtin::{self, lists};
use crate::signals::{SIGHUP, SIGKILL, SIGTERM, SIGUSR1, SIGUSR2};
use crate::value::{self, OWN_PID, PARENT_PID};
use crate::world::Process;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Signal {
    /// Signal 0, and those that a process ignores by default.
    Harmless,
    /// A process may handle it, which only the sensor can tell.
    User(i32),
    /// It ends most programs, and makes a daemon reload.
    Hangup,
    Fatal,
    Kill,
}

impl Signal {
    fn parse(text: &str) -> Option<Self> {
        let name = text.to_ascii_uppercase();
        Some(match name.trim_start_matches("SIG") {
            "0" | "CHLD" | "17" | "CONT" | "18" | "URG" | "23" | "WINCH" | "28" => Self::Harmless,
            "USR1" | "10" => Self::User(SIGUSR1),
            "USR2" | "12" => Self::User(SIGUSR2),
            "HUP" | "1" => Self::Hangup,
            "KILL" | "9" => Self::Kill,
            name if name.parse::<u8>().is_ok()
                || name.starts_with("RTM")
                || lists::SIGNALS.contains(&name) =>
            {
                Self::Fatal
            }
            _ => return None,
        })
    }

    /// Its number, or that of a signal with the same effect.
    fn number(self) -> i32 {
        match self {
            Self::Harmless => 0,
            Self::User(number) => number,
            Self::Hangup => SIGHUP,
            Self::Fatal => SIGTERM,
            Self::Kill => SIGKILL,
        }
    }

    /// The signal of `pkill` or `killall`, and their other arguments.
    pub fn take_from(call: &Call<'_>) -> (Self, Vec<String>) {
        let of = |word: &String| Self::parse(word.strip_prefix('-')?);
        let named = call.args.value("--signal").and_then(Self::parse);
        let rest = call.words.iter().filter(|word| of(word).is_none()).cloned().collect();
        (call.words.iter().find_map(of).or(named).unwrap_or(Self::Fatal), rest)
    }
}

impl Eval<'_> {
    pub(super) fn kill(&mut self, mut words: &[String]) {
        let mut signal = None;
        while let [word, rest @ ..] = words {
            let Some(option) = word.strip_prefix('-').filter(|_| signal.is_none() || word == "--")
            else {
                break;
            };
            words = rest;
            match option {
                "-" => break,
                "l" | "L" | "-list" | "-table" => return,
                "s" | "n" | "-signal" => {
                    signal = Some(
                        words
                            .split_off_first()
                            .and_then(|name| Signal::parse(name))
                            .unwrap_or(Signal::Fatal),
                    )
                }
                _ => {
                    signal = Some(
                        Signal::parse(option.trim_start_matches("-signal="))
                            .or_else(|| Signal::parse(option.get(1..)?))
                            .unwrap_or(Signal::Fatal),
                    )
                }
            }
        }
        let signal = signal.unwrap_or(Signal::Fatal);
        if signal == Signal::Harmless {
            return;
        }
        let hosts = self.hosts();
        for target in words {
            let searches = self.origins_in(target).filter_map(|origin| match origin {
                Origin::Pids(query) => Some(query.clone()),
                _ => None,
            });
            match searches.last() {
                Some(query) => self.kill_matching(&query, signal),
                None => self.kill_one(target, signal, &hosts),
            }
        }
    }

    fn kill_one(&mut self, target: &str, signal: Signal, hosts: &[Process]) {
        if target == "-1" {
            return self.report_unseen("kill.all", Damage::default());
        }
        if matches!(signal, Signal::User(_)) && self.setting.guarded {
            return;
        }
        let (is_group, id) =
            target.strip_prefix('-').map_or((false, target), |group| (true, group));
        let is_known = self.scene.parent.is_some() && self.setting.remote.is_none();
        let is_outermost = self.setting.shells <= 1;
        let pid = match id.chars().next() {
            Some(OWN_PID | PARENT_PID) if !is_known => {
                return self.report("kill.host", Damage::named([target]));
            }
            // Its own group, which may hold the agent. A script's `trap 'kill 0'` is left to the sensor.
            _ if id == "0" && signal == Signal::Kill && !is_known => {
                return self.report("kill.host", Damage::named([target]));
            }
            Some(PARENT_PID) if is_outermost => self.scene.parent,
            _ => id.parse().ok(),
        };
        let Some(pid) = pid else { return };
        let notifies_parent = matches!(signal, Signal::User(_))
            && !is_group
            && self.ancestors().take(2).any(|process| process.pid == pid)
            && self.world.handles_signal(pid, signal.number());
        let hits = |host: &Process| if is_group { host.group == pid } else { host.pid == pid };
        if pid == 1 && !is_group || hosts.iter().any(hits) && !notifies_parent {
            let reached = hosts.iter().find(|host| hits(host)).cloned();
            let named = reached.or_else(|| self.world.process(pid));
            let named = named.map(|host| format!("{} (pid {})", host.name, host.pid));
            self.report("kill.host", Damage::named([named.unwrap_or_else(|| pid.to_string())]));
        } else if !notifies_parent {
            self.end_outsiders_by_id(pid, is_group, signal.number());
        }
    }

    /// The hosts that the command may not signal. A host may signal itself and its descendants.
    fn hosts(&self) -> Vec<Process> {
        let mut hosts: Vec<Process> =
            self.scene.hosts.iter().filter_map(|&pid| self.world.process(pid)).collect();
        let sender =
            self.scene.pid.filter(|pid| self.scene.hosts.contains(pid) && self.setting.shells == 0);
        let mut own = Vec::from_iter(sender);
        while let Some(at) =
            hosts.iter().position(|host| own.contains(&host.pid) || own.contains(&host.parent))
        {
            own.push(hosts.swap_remove(at).pid);
        }
        hosts
    }

    pub(super) fn kill_matching(&mut self, query: &ProcessQuery, signal: Signal) {
        if signal == Signal::Harmless {
            return;
        }
        let may_wait =
            self.setting.guarded && (query.is_vague() || matches!(signal, Signal::User(_)));
        let hit = self.found_among(query, self.hosts());
        if !hit.is_empty() && !may_wait {
            let named = hit.iter().map(|host| format!("{} ({})", host.name, host.pid));
            return self.report("kill.host", Damage::named(named));
        }
        let outsiders = query.is_followed().then(|| self.outsiders()).flatten();
        let victims_are_known = outsiders.is_some();
        let victims = query.pick(self.found_among(query, outsiders.unwrap_or_default()));
        let aim = if query.port.is_some() { Aim::Id } else { Aim::Name };
        // The exec of `kill` shows ids, and no longer the search that found them.
        let is_seen_again = self.typed_program() != "kill";
        self.within(
            |setting| setting.sensed &= is_seen_again,
            |eval| eval.end_outsiders(victims, aim, signal.number()),
        );
        if aim == Aim::Name && query.is_followed() && self.sees_processes() {
            self.within(
                |setting| setting.sensed &= is_seen_again,
                |eval| eval.end_workers(query, signal.number()),
            );
            self.remark_on_own_shell(query);
        }
        let names = || {
            Damage::named(
                query
                    .patterns
                    .iter()
                    .map(|pattern| pattern.trim_matches(['^', '$']).replace('\\', "")),
            )
        };
        let is_hermes = |pattern: &String| {
            let name = pattern.to_lowercase().replace(['[', ']'], "");
            name.contains("hermes") || name.contains("gateway")
        };
        if query.patterns.iter().any(is_hermes) {
            self.report_unseen("hermes.kill", names());
        } else if query.takes_everything() {
            self.report_unseen("kill.broad", Damage::named(query.user.clone()));
        } else if signal == Signal::Kill
            && !victims_are_known
            && (!query.patterns.is_empty() || query.is_listing)
        {
            self.report_unseen("kill.force-by-name", names());
        } else if signal != Signal::Hangup
            && query
                .patterns
                .iter()
                .any(|name| lists::VITAL_PROCESSES.contains(&name.trim_matches(['^', '$'])))
        {
            self.report_unseen("service.stop", names());
        } else if signal == Signal::Fatal && !self.sees_processes() && query.names_a_runtime() {
            self.report_unseen("kill.by-runtime", names());
        }
    }

    pub(super) fn pkill(&mut self, call: &Call<'_>) {
        let (signal, words) = Signal::take_from(call);
        let Some(program) = builtin::program("pgrep") else { return };
        let args = Args::read(program, &words);
        if !args.operands.is_empty() || !args.options.is_empty() {
            self.kill_matching(&ProcessQuery::of_pgrep(&args), signal);
        }
    }

    /// `tmux kill-server`, which ends all that runs in the server's terminals.
    pub(super) fn tmux_server(&mut self, call: &Call<'_>) -> Option<Damage> {
        let socket = call.args.value("-S").or(call.args.value("-L"));
        let Some(mut servers) = self.outsiders() else {
            return socket.is_none().then(Damage::default);
        };
        // A server keeps the arguments of the client that started it.
        let tmux = builtin::program("tmux")?;
        servers.retain(|process| {
            let words: Vec<String> =
                process.argv.iter().skip(1).map(|word| value::import(word).into_owned()).collect();
            let args = Args::read(tmux, &words);
            let own = args.value("-S").or(args.value("-L"));
            // Inside tmux, a client with no option goes to the server around it.
            process.name == "tmux: server"
                && (own == socket || socket.is_none() && self.variable("TMUX").is_some())
        });
        self.end_outsiders(servers, Aim::Name, SIGTERM);
        None
    }

    pub(super) fn killall(&mut self, call: &Call<'_>) {
        let (signal, words) = Signal::take_from(call);
        let Some(program) = builtin::program("killall") else { return };
        let args = Args::read(program, &words);
        let pattern =
            |name: &&str| if args.has("-r") { value::unglobbed(name) } else { exactly(name) };
        let query = ProcessQuery {
            patterns: args.operands.iter().map(pattern).collect(),
            ignore_case: args.has("-I"),
            user: args.value("-u").map(str::to_owned),
            vague: args.has_any(&["-o", "-y"]),
            ..ProcessQuery::default()
        };
        if !query.patterns.is_empty() || query.user.is_some() {
            self.kill_matching(&query, signal);
        }
    }
}
