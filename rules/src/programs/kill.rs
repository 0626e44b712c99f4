//! Signals sent by `kill`, `pkill` and their kin.
//!
//! A command that would hit a host is refused whole. Only hosts matter, so a search by name is
//! tried on them and not on the whole process table.

use regex_lite::RegexBuilder;

use crate::eval::{Call, Damage, Eval, Origin};
use crate::pack::args::Args;
use crate::pack::builtin::{self, lists};
use crate::paths::{Filter, basename};
use crate::value::{self, OUTPUT, OWN_PID, PARENT_PID};
use crate::world::Process;

/// A search for processes.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProcessQuery {
    /// Regular expressions, of which one must match. With none, all processes do.
    patterns: Vec<String>,
    /// Matches the command line, and not only the name.
    full: bool,
    ignore_case: bool,
    inverted: bool,
    user: Option<String>,
    parent: Option<String>,
    port: Option<u16>,
    /// It has further conditions that are not followed here.
    vague: bool,
    /// It is a listing of all processes, of which a filter that is not followed picks some.
    is_listing: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Signal {
    /// Signal 0, and those that a process ignores by default.
    Harmless,
    /// A process may handle it, which only the sensor can tell.
    User,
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
            "USR1" | "10" | "USR2" | "12" => Self::User,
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

    /// The signal of `pkill` or `killall`, and their other arguments.
    fn take_from(call: &Call<'_>) -> (Self, Vec<String>) {
        let of = |word: &String| Self::parse(word.strip_prefix('-')?);
        let named = call.args.value("--signal").and_then(Self::parse);
        let rest = call.words.iter().filter(|word| of(word).is_none()).cloned().collect();
        (call.words.iter().find_map(of).or(named).unwrap_or(Self::Fatal), rest)
    }
}

impl ProcessQuery {
    pub fn named(name: &str) -> Self {
        Self { patterns: vec![exactly(name)], ..Self::default() }
    }

    /// `own_name` is the name of the user who owns the process.
    fn matches(&self, process: &Process, own_name: &str) -> bool {
        let line = String::from_utf8_lossy(&process.argv.join(&b' ')).into_owned();
        let subject = if self.full && !line.is_empty() { &line } else { &process.name };
        let is_match = |pattern: &String| {
            let regex = RegexBuilder::new(pattern)
                .case_insensitive(self.ignore_case)
                .size_limit(1 << 18)
                .build();
            !value::has_hole(pattern) && regex.is_ok_and(|regex| regex.is_match(subject))
        };
        let is_named = self.patterns.is_empty() || self.patterns.iter().take(64).any(is_match);
        let is_users = self.user.as_ref().is_none_or(|users| {
            value::has_hole(users)
                || users.split(',').any(|user| user == own_name || user == process.uid.to_string())
        });
        let is_child =
            self.parent.as_ref().is_none_or(|parent| *parent == process.parent.to_string());
        (is_named && is_users && is_child) != self.inverted
    }

    fn takes_everything(&self) -> bool {
        let is_anything =
            |pattern: &String| matches!(pattern.as_str(), "" | "." | ".*" | ".+" | "^");
        self.port.is_none()
            && self.parent.is_none()
            && !self.vague
            && (self.inverted || self.patterns.iter().any(is_anything) || self.patterns.is_empty())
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
        if signal == Signal::User && self.setting.guarded {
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
        let hits = |host: &Process| if is_group { host.group == pid } else { host.pid == pid };
        if pid == 1 && !is_group || hosts.iter().any(hits) {
            let reached = hosts.iter().find(|host| hits(host)).cloned();
            let named = reached.or_else(|| self.world.process(pid));
            let named = named.map(|host| format!("{} (pid {})", host.name, host.pid));
            self.report("kill.host", Damage::named([named.unwrap_or_else(|| pid.to_string())]));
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

    fn kill_matching(&mut self, query: &ProcessQuery, signal: Signal) {
        if signal == Signal::Harmless {
            return;
        }
        let own_name = self.variable("USER").unwrap_or_default();
        let users = query.port.map(|port| self.world.port_users(port));
        let hits = |host: &&Process| {
            users
                .as_ref()
                .map_or_else(|| query.matches(host, &own_name), |pids| pids.contains(&host.pid))
        };
        let may_wait = self.setting.guarded && (query.vague || signal == Signal::User);
        let hit: Vec<String> = self
            .hosts()
            .iter()
            .filter(hits)
            .map(|host| format!("{} ({})", host.name, host.pid))
            .collect();
        if !hit.is_empty() && !may_wait {
            return self.report("kill.host", Damage::named(hit));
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
        } else if signal == Signal::Kill && (!query.patterns.is_empty() || query.is_listing) {
            self.report_unseen("kill.force-by-name", names());
        } else if signal != Signal::Hangup
            && query
                .patterns
                .iter()
                .any(|name| lists::VITAL_PROCESSES.contains(&name.trim_matches(['^', '$'])))
        {
            self.report_unseen("service.stop", names());
        }
    }

    pub(super) fn pkill(&mut self, call: &Call<'_>) {
        let (signal, words) = Signal::take_from(call);
        let Some(program) = builtin::program("pgrep") else { return };
        let args = Args::read(program, &words);
        if !args.operands.is_empty() || !args.options.is_empty() {
            self.kill_matching(&query_of(&args), signal);
        }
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

    pub(super) fn pgrep(&mut self, call: &Call<'_>) -> String {
        let mut query = query_of(&call.args);
        if call.name == "pidof" {
            query = ProcessQuery {
                patterns: call.args.operands.iter().map(|name| exactly(name)).collect(),
                ..Default::default()
            };
        }
        self.hole(Origin::Pids(query.into())) + "\n"
    }

    pub(super) fn ps(&mut self, call: &Call<'_>) -> String {
        if call.args.values("-o").any(|format| format.starts_with("ppid"))
            && call.words.iter().any(|word| word.contains(OWN_PID))
        {
            return PARENT_PID.into();
        }
        let names =
            call.args.values("-C").flat_map(|names| names.split(',')).map(exactly).collect();
        let is_listing = !call.args.has_any(&["-p", "--pid", "--ppid", "-g", "-s"]);
        let query =
            ProcessQuery { patterns: names, is_listing, vague: true, ..ProcessQuery::default() };
        match query.patterns.is_empty() {
            true => self
                .hole(Origin::Pids(ProcessQuery { parent: Some(String::new()), ..query }.into())),
            false => self.hole(Origin::Pids(query.into())),
        }
    }

    /// `ps | grep NAME` is a search by name, and `grep -l` one for files.
    pub(super) fn grep(&mut self, call: &Call<'_>) -> Option<String> {
        if !self.setting.captured {
            return None;
        }
        let args = &call.args;
        let pattern = args.value("-e").or(args.operands.first().copied())?;
        let files = args.after(usize::from(!args.has("-e")));
        if args.has_any(&["-l", "-L"]) {
            return Some(
                self.select(
                    if files.is_empty() { &["."] } else { files },
                    true,
                    Filter::narrowed(),
                ) + "\n",
            );
        }
        let has_one_pattern = args.values("-e").count() <= 1 && !args.has_any(&["-v", "-f"]);
        if has_one_pattern && files.is_empty() && self.selection_in(call.stdin).is_some() {
            return Some(self.narrow(call.stdin.to_owned(), Filter::by_expression(pattern)));
        }
        (!args.has("-v")).then(|| self.pick_processes(pattern, args.has("-i"), call.stdin))?
    }

    /// The lines of a whole process listing that match a pattern.
    pub(super) fn pick_processes(
        &mut self,
        pattern: &str,
        ignore_case: bool,
        input: &str,
    ) -> Option<String> {
        let lists_all = |origin: &Origin| matches!(origin, Origin::Pids(query) if query.patterns.is_empty() && query.port.is_none());
        if !self.origins_in(input).any(lists_all) {
            return None;
        }
        let patterns = vec![value::unglobbed(pattern)];
        let query =
            ProcessQuery { patterns, full: true, ignore_case, vague: true, ..Default::default() };
        Some(self.hole(Origin::Pids(query.into())))
    }

    /// `lsof -i :PORT` and `fuser PORT/tcp`.
    pub(super) fn port(&mut self, call: &Call<'_>) -> Option<String> {
        let number = |word: &String| {
            word.trim_end_matches("/tcp").trim_end_matches("/udp").rsplit(':').next()?.parse().ok()
        };
        let query = ProcessQuery {
            port: Some(call.words.iter().find_map(number)?),
            ..ProcessQuery::default()
        };
        if call.name == "fuser" && call.args.has("-k") {
            self.kill_matching(&query, Signal::take_from(call).0);
            return Some(OUTPUT.into());
        }
        Some(self.hole(Origin::Pids(query.into())))
    }
}

fn query_of(args: &Args<'_>) -> ProcessQuery {
    let pattern = |word: &&str| match args.has("-x") {
        true => format!("^({})$", value::unglobbed(word)),
        false => value::unglobbed(word),
    };
    ProcessQuery {
        patterns: args.operands.iter().map(pattern).collect(),
        full: args.has("-f"),
        ignore_case: args.has("-i"),
        inverted: args.has("-v"),
        user: args.value("-u").or(args.value("-U")).map(str::to_owned),
        parent: args
            .value("-P")
            .or(args.value("-F"))
            .or(args.value("-g"))
            .or(args.value("-s"))
            .or(args.value("-t"))
            .map(str::to_owned),
        port: None,
        is_listing: false,
        vague: args.has_any(&["-n", "-o", "-O", "-G"]),
    }
}

/// The expression for one name. The kernel keeps 15 bytes of it.
fn exactly(name: &str) -> String {
    format!("^{}$", regex_lite::escape(&basename(name).chars().take(15).collect::<String>()))
}
