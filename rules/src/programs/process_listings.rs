//! Programs that list processes, and the filters after them.

use super::kill::Signal;
use super::process_query::{MOST_PATTERNS, ProcessQuery, exactly};
use crate::eval::{Call, Eval, Origin};
use crate::paths::Filter;
use crate::value::{self, OUTPUT, OWN_PID, PARENT_PID};

impl Eval<'_> {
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
