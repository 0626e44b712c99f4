//! A search for processes, and whom it finds.

use regex_lite::{Regex, RegexBuilder};

use crate::eval::Eval;
use crate::pack::args::Args;
use crate::pack::builtin::lists;
use crate::paths::{basename, is_listed};
use crate::value;
use crate::world::Process;

/// Further patterns are not tried.
pub(super) const MOST_PATTERNS: usize = 64;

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
}

/// The expression for one name. The kernel keeps 15 bytes of it.
pub(super) fn exactly(name: &str) -> String {
    format!("^{}$", regex_lite::escape(&basename(name).chars().take(15).collect::<String>()))
}
