//! Programs that build commands from their input.

use crate::eval::{Call, Eval, Setting};
use crate::hosts::is_shell;
use crate::paths::{MANY_FILES, basename};
use crate::value::{self, OUTPUT};

/// With more items than this, a command is judged once, for all of them together.
const MAX_RUNS: usize = 32;

impl Eval<'_> {
    pub(super) fn xargs(&mut self, call: &Call<'_>) -> String {
        let args = &call.args;
        let input = args.value("-a").map_or(call.stdin.to_owned(), |file| self.contents(file));
        let placeholder = args
            .value("-I")
            .or(args.value("-J"))
            .or(args.has("-i").then(|| args.value("-i").unwrap_or("{}")));
        let delimiter =
            args.value("-d").and_then(|text| text.chars().next()).filter(|&c| c != '\\');
        let whole_lines = placeholder.is_some() || args.has_any(&["-0", "-d"]);
        let mut quote = None;
        let separates = |c: char| {
            quote = match (quote, c) {
                (None, '"' | '\'') => Some(c),
                _ => quote.filter(|&open| c != open && c != '\n'),
            };
            matches!(c, '\n' | '\0')
                || Some(c) == delimiter
                || !whole_lines && quote.is_none() && c.is_whitespace()
        };
        let items = input
            .split(separates)
            .map(|item| item.trim_matches(['"', '\'']))
            .filter(|item| !item.is_empty());
        let items: Vec<&str> = items.collect();
        let command = if args.operands.is_empty() { &["echo"] } else { args.after(0) };
        // The shell gets only the first word as its text, but the line shows what was meant.
        if let [shell, .., "-c" | "-ec" | "-lc"] = command
            && !whole_lines
            && is_shell(basename(shell))
        {
            for line in input.lines().take(MAX_RUNS) {
                self.run_over(command, None, &[line]);
            }
        }
        self.run_over(command, placeholder, &items)
    }

    /// Runs a command with the items appended, or once for each in place of the placeholder.
    pub(super) fn run_over(
        &mut self,
        command: &[&str],
        placeholder: Option<&str>,
        items: &[&str],
    ) -> String {
        let are_few = items.len() < MANY_FILES && items.iter().all(|item| value::is_exact(item));
        self.within(
            |setting: &mut Setting| {
                setting.spelled_out =
                    are_few && !setting.live && (setting.spelled_out || !setting.bulk);
                setting.bulk = true;
            },
            |eval| {
                let Some(placeholder) = placeholder.filter(|text| !text.is_empty()) else {
                    return eval.run_child(&[command, items].concat(), "");
                };
                let mut items: Vec<String> = items.iter().map(|&item| item.to_owned()).collect();
                if items.len() > MAX_RUNS {
                    items = vec![eval.either(items)];
                }
                let uses: usize =
                    command.iter().map(|word| word.matches(placeholder).count()).sum();
                let mut output = String::new();
                for item in items {
                    if !eval.budget.spend(uses * item.len()) {
                        break;
                    }
                    let argv =
                        command.iter().map(|word| word.replace(placeholder, &item)).collect();
                    output += &eval.for_each_reading(argv, &mut |eval, argv| {
                        eval.run_child(&argv.iter().map(String::as_str).collect::<Vec<_>>(), "")
                    });
                }
                output
            },
        )
    }

    /// GNU parallel gives its command to a shell.
    pub(super) fn parallel(&mut self, call: &Call<'_>) -> String {
        let words = call.args.after(0);
        let is_separator = |word: &&str| word.starts_with(":::");
        let (command, listed) =
            words.split_at(words.iter().position(is_separator).unwrap_or(words.len()));
        let lines = || call.stdin.split(['\n', '\0']).filter(|line| !line.is_empty());
        let mut sources: Vec<Vec<String>> = match listed.first() {
            Some(&"::::") => vec![vec![OUTPUT.into()]],
            Some(_) => listed[1..]
                .split(is_separator)
                .map(|source| source.iter().map(|&word| word.to_owned()).collect())
                .collect(),
            None => vec![lines().map(str::to_owned).collect()],
        };
        if command.is_empty() {
            return self.start_shell(&sources.concat().join("\n"), Vec::new(), "");
        }
        if sources.len() > 1 || sources[0].len() > MAX_RUNS {
            sources = sources.into_iter().map(|items| vec![self.either(items)]).collect();
        }
        let quote =
            |word: &&str| format!("'{}'", word.replace('\'', "'\\''").replace("{}", "'{}'"));
        let text = match call.args.has_any(&["-q", "--quote"]) {
            true => command.iter().map(quote).collect::<Vec<_>>().join(" "),
            false => command.join(" "),
        };
        let placeholder = call.args.value("-I").filter(|text| !text.is_empty()).unwrap_or("{}");
        let plain = value::unglobbed(&text);
        let mut text = plain.replace(placeholder, "\"$@\"");
        for number in 1..=sources.len().min(9) {
            text = text.replace(&format!("{{{number}}}"), &format!("\"${number}\""));
        }
        if text == plain {
            text += " \"$@\"";
        }
        let others = sources[1..].concat();
        let run = |item: &String| {
            let arguments = [&["sh".to_owned(), item.clone()], &others[..]].concat();
            self.within(
                |setting| setting.bulk = true,
                |eval| eval.start_shell(&text, arguments, ""),
            )
        };
        sources[0].iter().map(run).collect()
    }
}
