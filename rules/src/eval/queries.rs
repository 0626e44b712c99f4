//! What a database client is given: in its arguments, on its input, and in files.

use std::collections::BTreeMap;

use super::{Call, Damage, Eval};
use crate::finding::Stake;
use crate::pack::notation::Place;
use crate::sql::{self, Dialect};
use crate::value::{self, OUTPUT};
use crate::world::FileKind;

/// How deeply files that include others are followed.
const MOST_INCLUDE_DEPTH: usize = 8;
/// How many includes are followed for one text.
const MOST_INCLUDES: usize = 256;
/// How many lines of a file are taken as commands.
const MOST_LINES: usize = 10_000;

struct Query {
    text: String,
    /// The client's exec shows the text, or the name of its file.
    shows_in_exec: bool,
}

impl Eval<'_> {
    pub(super) fn apply_queries(&mut self, call: &Call<'_>) {
        let dialect = call.entries.iter().find_map(|(entry, _)| entry.dialect).unwrap_or_default();
        let mut queries = self.queries(call);
        for query in &mut queries {
            let mut includes_left = MOST_INCLUDES;
            query.text = self.with_includes(&query.text, dialect, 0, &mut includes_left);
        }
        let opens_another = |query: &Query| {
            let text = query.text.to_ascii_lowercase();
            text.contains("attach") || text.contains(".op")
        };
        let is_scratch = !queries.iter().any(opens_another)
            && matches!(call.select(|entry| &entry.database)[..], [file] if self.is_scratch_database(file));
        let stakes = match call.select(|entry| &entry.database)[..] {
            [file] if matches!(dialect, Dialect::Sqlite) && !queries.iter().any(opens_another) => {
                Vec::from_iter(self.database_file(file))
            }
            _ => Vec::new(),
        };
        for query in queries {
            self.within(
                |setting| setting.sensed &= query.shows_in_exec,
                |eval| eval.judge_query(&query, dialect, is_scratch, &stakes),
            );
        }
        self.apply_lines(call);
    }

    /// The file of this machine that holds all that a SQLite client can change.
    fn database_file(&self, name: &str) -> Option<Stake> {
        let path = self.resolve(name, true);
        let is_here = self.setting.container.is_none() && value::is_exact(&path);
        (is_here && self.kind_of(&path) == Some(FileKind::File))
            .then(|| Stake::Tree(value::to_path(&path)))
    }

    fn queries(&mut self, call: &Call<'_>) -> Vec<Query> {
        let mut queries = Vec::new();
        for &(entry, skipped) in &call.entries {
            for source in &entry.sql {
                // Beside a query from an earlier source, the input is data or is not read at all.
                let input_is_data = source.place == Place::Stdin && !queries.is_empty();
                let words = call.args.select(source, skipped);
                let texts = self.gather_from(call, std::slice::from_ref(source), skipped);
                for (word, (text, in_argv)) in words.into_iter().zip(texts) {
                    let is_input = !in_argv && super::redirect::is_input(word);
                    let is_stored = !input_is_data && self.has_stored_file(&text);
                    let shows_in_exec = in_argv || is_stored && !is_input;
                    // An earlier command may be changing the file, and the exec will see the result.
                    let may_wait = shows_in_exec && self.setting.sensed && self.wrote_files;
                    let read = if is_stored && !may_wait {
                        Some(self.read_stored_files(&text))
                    } else if is_input && !input_is_data && text.chars().eq([OUTPUT]) {
                        self.read_own_input()
                    } else {
                        None
                    };
                    queries.push(Query { text: read.unwrap_or(text), shows_in_exec });
                }
            }
        }
        queries
    }

    /// The text with each file that it includes in the place of the command that names it.
    fn with_includes(
        &mut self,
        text: &str,
        dialect: Dialect,
        depth: usize,
        includes_left: &mut usize,
    ) -> String {
        let mut whole = String::new();
        let mut copied = 0;
        for include in sql::includes(text, dialect) {
            if depth == MOST_INCLUDE_DEPTH || *includes_left == 0 {
                break;
            }
            *includes_left -= 1;
            let marked = self.marked_contents(include.file, "");
            let contents = self.read_stored_files(&marked);
            whole += &text[copied..include.place.start];
            whole += "\n;\n";
            whole += &self.with_includes(&contents, dialect, depth + 1, includes_left);
            whole += "\n;\n";
            copied = include.place.end;
        }
        whole + &text[copied..]
    }

    fn judge_query(&mut self, query: &Query, dialect: Dialect, is_scratch: bool, stakes: &[Stake]) {
        let bytes = value::export(&query.text, "…");
        let dangers = if is_scratch { Vec::new() } else { sql::scan(&bytes, dialect) };
        // One finding for each rule, since an answer to the text must also cover the client's exec.
        let mut targets_by_rule: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for danger in dangers {
            let target = Some(danger.target).filter(|target| !target.is_empty());
            targets_by_rule.entry(danger.kind.rule()).or_default().extend(target);
        }
        for (rule, mut targets) in targets_by_rule {
            targets.sort_unstable();
            targets.dedup();
            self.report(rule, Damage { targets, stakes: stakes.to_vec() });
        }
        for escape in sql::shell_escapes(&bytes, dialect) {
            self.start_shell(&value::import(&escape), Vec::new(), "");
        }
    }

    /// For a client that takes each line of its input as a command, unless it is given one.
    fn apply_lines(&mut self, call: &Call<'_>) {
        for (mut text, _) in self.gather(call, |entry| &entry.lines) {
            let read = match call.args.operands[..] {
                [] if self.has_stored_file(&text) => Some(self.read_stored_files(&text)),
                [] if text.chars().eq([OUTPUT]) => self.read_own_input(),
                _ => None,
            };
            if let Some(read) = read {
                text = read.split_inclusive('\n').take(MOST_LINES).collect();
            }
            for line in text.lines().filter(|line| !line.chars().all(value::is_hole)) {
                let words: Vec<&str> =
                    [call.name].into_iter().chain(line.split_whitespace()).collect();
                self.within(|setting| setting.sensed = false, |eval| eval.invoke_words(&words, ""));
            }
        }
    }
}
