//! Searches for processes, by `pgrep`, `ps`, `lsof` and the filters after them.

use regex_lite::{Regex, RegexBuilder};

use super::kill::Signal;
use crate::eval::{Call, Eval, Origin};
use crate::pack::args::Args;
use crate::pack::builtin::lists;
use crate::paths::{Filter, basename, is_listed};
use crate::value::{self, OUTPUT, OWN_PID, PARENT_PID};
use crate::world::Process;

/// Further patterns are not tried.
const MOST_PATTERNS: usize = 64;

/// A search for processes.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProcessQuery {
    /// Regular expressions, of which one must match. With none, all processes do.
    pub(super) patterns: Vec<String>,
    /// Expressions for the command line, each with whether it must match or must not.
    pub(super) filters: Vec<(String, bool)>,
    /// Matches the command line, and not only the name.
    pub(super) full: bool,
    pub(super) ignore_case: bool,
    pub(super) inverted: bool,
    pub(super) user: Option<String>,
    pub(super) parent: Option<String>,
    pub(super) port: Option<u16>,
    /// Only the newest of the matches (`true`), or only the oldest.
    pub(super) newest: Option<bool>,
    /// It has further conditions that are not followed here.
    pub(super) vague: bool,
    /// It is a listing of all processes, of which a filter that is not followed picks some.
    pub(super) is_listing: bool,
}

impl ProcessQuery {
    pub fn named(name: &str) -> Self {
        Self { patterns: vec![exactly(name)], ..Self::default() }
    }

    pub(super) fn of_pgrep(args: &Args<'_>) -> Self {
        let pattern = |word: &&str| match args.has("-x") {
            true => format!("^({})$", value::unglobbed(word)),
            false => value::unglobbed(word),
        };
        let related = ["-P", "-F", "-g", "-s", "-t"].iter().find_map(|option| args.value(option));
        Self {
            patterns: args.operands.iter().map(pattern).collect(),
            full: args.has("-f"),
            ignore_case: args.has("-i"),
            inverted: args.has("-v"),
            user: args.value("-u").or(args.value("-U")).map(str::to_owned),
            parent: related.map(str::to_owned),
            newest: args.has_any(&["-n", "-o"]).then(|| args.has("-n")),
            vague: args.has_any(&["-O", "-G"]),
            ..Self::default()
        }
    }

    /// `None` if a pattern is not known, or is beyond this reader.
    fn compile(&self, pattern: &str) -> Option<Regex> {
        let mut builder = RegexBuilder::new(pattern);
        let regex = builder.case_insensitive(self.ignore_case).size_limit(1 << 18).build();
        regex.ok().filter(|_| !value::has_hole(pattern))
    }

    /// Whether a process that it is said to find may yet be left out.
    pub(super) fn is_vague(&self) -> bool {
        self.vague || self.newest.is_some()
    }

    /// Whether all that it would find can be told.
    pub(super) fn is_followed(&self) -> bool {
        !self.is_listing
            && self.patterns.len() <= MOST_PATTERNS
            && self.patterns.iter().all(|pattern| self.compile(pattern).is_some())
    }

    /// What is left of its matches when only the newest or the oldest is wanted.
    pub(super) fn pick(&self, mut matches: Vec<Process>) -> Vec<Process> {
        if let Some(newest) = self.newest {
            matches.sort_by_key(|process| (process.started, process.pid));
            matches =
                Vec::from_iter(if newest { matches.pop() } else { matches.into_iter().next() });
        }
        matches
    }

    pub(super) fn takes_everything(&self) -> bool {
        let is_anything =
            |pattern: &String| matches!(pattern.as_str(), "" | "." | ".*" | ".+" | "^");
        self.port.is_none()
            && self.parent.is_none()
            && !self.is_vague()
            && (self.inverted || self.patterns.iter().any(is_anything) || self.patterns.is_empty())
    }

    /// Whether it finds every program that is written in one language.
    pub(super) fn names_a_runtime(&self) -> bool {
        let is_runtime = |pattern: &String| {
            let names = pattern.replace(['^', '$', '(', ')', '[', ']', '\\'], "");
            names.split('|').any(|name| is_listed(lists::RUNTIMES, name))
        };
        self.parent.is_none()
            && self.newest.is_none()
            && self.filters.iter().all(|(_, wanted)| !wanted)
            && self.patterns.iter().any(is_runtime)
    }
}

impl Eval<'_> {
    /// Those of the processes that a search would find.
    pub(super) fn found_among(
        &self,
        query: &ProcessQuery,
        mut processes: Vec<Process>,
    ) -> Vec<Process> {
        if processes.is_empty() {
            return processes;
        }
        if let Some(port) = query.port {
            let users = self.world.port_users(port);
            processes.retain(|process| users.contains(&process.pid));
            return processes;
        }
        let own_name = self.variable("USER").unwrap_or_default();
        let patterns = query.patterns.iter().take(MOST_PATTERNS);
        let patterns: Vec<Regex> = patterns.filter_map(|pattern| query.compile(pattern)).collect();
        let filter = |(pattern, wanted): &(String, bool)| Some((query.compile(pattern)?, *wanted));
        let filters: Vec<(Regex, bool)> = query.filters.iter().filter_map(filter).collect();
        processes.retain(|process| {
            let line = String::from_utf8_lossy(&process.argv.join(&b' ')).into_owned();
            let subject = if query.full && !line.is_empty() { &line } else { &process.name };
            let is_named =
                query.patterns.is_empty() || patterns.iter().any(|regex| regex.is_match(subject));
            let is_users = query.user.as_ref().is_none_or(|users| {
                value::has_hole(users)
                    || users
                        .split(',')
                        .any(|user| user == own_name || user == process.uid.to_string())
            });
            let is_child =
                query.parent.as_ref().is_none_or(|parent| *parent == process.parent.to_string());
            (is_named && is_users && is_child) != query.inverted
                && filters.iter().all(|(regex, wanted)| regex.is_match(&line) == *wanted)
        });
        processes
    }

    pub(super) fn pgrep(&mut self, call: &Call<'_>) -> String {
        let mut query = ProcessQuery::of_pgrep(&call.args);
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
        // Without -E, a bare bar is no alternative and an escaped one is.
        let pattern = pattern.replace("\\|", "|");
        let picked = || self.pick_processes(&pattern, args.has("-i"), call.stdin);
        (!args.has("-v")).then(picked).flatten().or_else(|| {
            let mut query = self.origins_in(call.stdin).find_map(|origin| match origin {
                Origin::Pids(query) if query.full && query.vague => {
                    Some(ProcessQuery::clone(query))
                }
                _ => None,
            })?;
            if args.values("-e").count() <= 1 && query.filters.len() < MOST_PATTERNS {
                query.filters.push((value::unglobbed(&pattern), !args.has("-v")));
            }
            Some(self.hole(Origin::Pids(query.into())))
        })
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
        let query = match call.words.iter().find_map(number) {
            Some(port) => ProcessQuery { port: Some(port), ..ProcessQuery::default() },
            None if call.name == "lsof" => listed_by_lsof(call)?,
            None => return None,
        };
        if call.name == "fuser" && call.args.has("-k") {
            self.kill_matching(&query, Signal::take_from(call).0);
            return Some(OUTPUT.into());
        }
        Some(self.hole(Origin::Pids(query.into())))
    }
}

/// What `lsof` lists without a port: programs by the start of their names, or all that have a
/// socket or any file open.
fn listed_by_lsof(call: &Call<'_>) -> Option<ProcessQuery> {
    let is_narrowed = |word: &String| word.contains([':', '@', '/']) || !value::is_exact(word);
    if call.words.iter().any(is_narrowed) || call.args.has("-p") || !call.args.operands.is_empty() {
        return None;
    }
    let start = |name: &str| exactly(name).trim_end_matches('$').to_owned();
    let patterns = call.args.values("-c").map(start).collect();
    let user = call.args.value("-u").map(str::to_owned);
    Some(ProcessQuery { patterns, user, ..ProcessQuery::default() })
}

/// The expression for one name. The kernel keeps 15 bytes of it.
pub(super) fn exactly(name: &str) -> String {
    format!("^{}$", regex_lite::escape(&basename(name).chars().take(15).collect::<String>()))
}
