//! The builtins that change the shell's state, run other text or print known text.

use super::Eval;
use super::variables::ARGUMENTS;
use crate::shell;
use crate::value::{self, OUTPUT, UNKNOWN};

/// `read` takes a value from at most this many lines of known input.
const MAX_LINES: usize = 256;

impl Eval<'_> {
    /// Runs a builtin, if `name` is one.
    pub(super) fn builtin(&mut self, name: &str, words: &[String], stdin: &str) -> Option<String> {
        let is_printed = matches!(name, "echo" | "print" | "printf")
            && words.first().is_some_and(|word| word != "-v");
        if is_printed && !self.setting.captured && words.iter().any(|word| value::has_hole(word)) {
            self.within(|setting| setting.sensed = false, |eval| eval.print(&words.concat()));
        }
        let operands = || {
            let is_option = |word: &&String| word.len() > 1 && word.starts_with('-');
            &words[words.iter().take_while(is_option).count()..]
        };
        match name {
            "true" | ":" => self.status = Some(true),
            "false" => self.status = Some(false),
            "test" => self.status = self.test(words),
            "[" => self.status = self.test(&words[..words.len().saturating_sub(1)]),
            "echo" | "print" => return Some(self.echo(words)),
            "printf" => return Some(self.printf(words)),
            "pwd" => return Some(self.cwd() + "\n"),
            "cd" | "pushd" | "chdir" => {
                self.change_directory(operands().first().map(String::as_str))
            }
            "popd" => self.change_directory(Some("-")),
            "eval" => {
                return Some(
                    self.source(&words[usize::from(words.first()? == "--")..].join(" "), stdin),
                );
            }
            "source" | "." => {
                let text = self.contents_or_input(operands().first()?, stdin);
                return Some(self.source(&text, stdin));
            }
            "trap" => self.trap(operands(), words.first().is_some_and(|word| word == "-")),
            "alias" if !self.setting.sensed => {
                for (_, text) in words.iter().filter_map(|word| word.split_once('=')) {
                    self.define_alias(words, text);
                }
            }
            "read" | "mapfile" | "readarray" => self.read(words, stdin),
            "unset" => {
                for name in operands().iter().filter(|name| !name.contains(' ')) {
                    self.set(name, String::new());
                }
            }
            "shift" => {
                let count = words.first().map_or(Some(1), |count| count.parse().ok());
                let all = self.items(ARGUMENTS).zip(count);
                let kept =
                    all.and_then(|(all, count): (_, usize)| Some(all.get(count..)?.to_vec()));
                self.budget.spend(kept.iter().flatten().map(String::len).sum());
                self.set_arguments(kept.unwrap_or_else(|| vec![UNKNOWN.into(); 2]));
            }
            "set" if words.first().is_some_and(|word| word == "--") => {
                self.set_arguments(words.to_vec())
            }
            "command" | "type" | "which"
                if name != "command"
                    || words.first().is_some_and(|word| matches!(&**word, "-v" | "-V")) =>
            {
                return Some(
                    operands()
                        .first()
                        .map_or(String::new(), |program| format!("/usr/bin/{program}\n")),
                );
            }
            _ => return None,
        }
        Some(String::new())
    }

    /// An alias that the same text goes on to use acts as a function.
    fn define_alias(&mut self, words: &[String], text: &str) {
        let name = words.iter().find_map(|word| word.strip_suffix(text)?.strip_suffix('='));
        let Some(name) = name.filter(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric()))
        else {
            return;
        };
        if text.split_whitespace().next() != Some(name) {
            self.source(&format!("{name}() {{ {text} \"$@\"\n}}"), "");
            self.functions.entry(name.to_owned()).and_modify(|(_, called)| *called = true);
        }
    }

    pub fn change_directory(&mut self, folder: Option<&str>) {
        let unknown = || UNKNOWN.to_string();
        let folder = match folder {
            None => self.variable("HOME").unwrap_or_else(unknown),
            Some("-") => self.variable("OLDPWD").unwrap_or_else(unknown),
            Some(folder) => folder.to_owned(),
        };
        self.set("OLDPWD", self.cwd());
        // The shell takes `..` by the name, not by the link that led here.
        let folder = self.absolute(&folder);
        let inside = self.setting.container.is_some();
        self.set_cwd(if inside { folder } else { self.resolve(&folder, true) });
    }

    fn trap(&mut self, words: &[String], resets: bool) {
        let Some((text, signals)) = words.split_first() else { return };
        // A trap that is reset may still have fired in between.
        if !resets && self.traps.len() < MAX_LINES {
            let on_exit = signals.iter().find(|signal| matches!(signal.as_str(), "EXIT" | "0"));
            self.traps
                .extend(on_exit.or(signals.first()).map(|signal| (signal.clone(), text.clone())));
        } else if resets {
            for (signal, text) in std::mem::take(&mut self.traps) {
                if signals.contains(&signal) {
                    self.within(|setting| setting.uncertain = true, |eval| eval.source(&text, ""));
                } else {
                    self.traps.push((signal, text));
                }
            }
        } else {
            self.source(text, "");
        }
    }

    fn read(&mut self, words: &[String], stdin: &str) {
        let mut names = Vec::new();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                names.push(word.as_str());
            } else if word.ends_with(['d', 'p', 'n', 'N', 'u']) {
                words.next();
            }
        }
        let lines: Vec<String> = stdin
            .split(['\n', '\0'])
            .filter(|line| !line.is_empty())
            .take(MAX_LINES + 1)
            .map(str::to_owned)
            .collect();
        let whole = names.len() <= 1 && (1..=MAX_LINES).contains(&lines.len());
        let line = if whole { self.either(lines) } else { self.derived(stdin) };
        for name in if names.is_empty() { vec!["REPLY"] } else { names } {
            if !name.contains(' ') && self.budget.spend(line.len()) {
                self.set(name, line.clone());
            }
        }
    }

    fn echo(&mut self, words: &[String]) -> String {
        self.status = Some(true);
        if !self.setting.captured {
            return String::new();
        }
        let is_option = |word: &&String| {
            word.strip_prefix('-')
                .is_some_and(|rest| !rest.is_empty() && rest.chars().all(|c| "neE".contains(c)))
        };
        let (options, words) = words.split_at(words.iter().take_while(is_option).count());
        let text = words.join(" ");
        let text = if options.concat().contains('e') { unescape(&text) } else { text };
        if options.concat().contains('n') { text } else { text + "\n" }
    }

    fn printf(&mut self, words: &[String]) -> String {
        let (variable, words) = match words {
            [option, name, rest @ ..] if option == "-v" => (Some(name), rest),
            [dashes, rest @ ..] if dashes == "--" => (None, rest),
            _ => (None, words),
        };
        let wanted = self.setting.captured || variable.is_some();
        let Some((format, mut values)) = words.split_first().filter(|_| wanted) else {
            return String::new();
        };
        let format = unescape(format);
        let mut output = String::new();
        while self.budget.spend(format.len() + 1) {
            let before = values.len();
            let mut rest = format.as_str();
            while let Some((text, directive)) = rest.split_once('%') {
                output.push_str(text);
                let mut directive =
                    directive.trim_start_matches(|c| "0123456789-+.# ".contains(c)).chars();
                match directive.next() {
                    Some('%') | None => output.push('%'),
                    Some(kind) => {
                        let value = values.split_off_first().map_or("", String::as_str);
                        match kind {
                            'b' => output.push_str(&unescape(value)),
                            'q' => {
                                output.push_str(&value::reclaim(&shell::quote(value.as_bytes())))
                            }
                            's' | 'd' | 'i' => output.push_str(value),
                            _ => output.push(OUTPUT),
                        }
                    }
                }
                rest = directive.as_str();
            }
            output.push_str(rest);
            if values.is_empty() || values.len() == before {
                break;
            }
        }
        match variable.filter(|name| !name.contains(' ')) {
            Some(name) => {
                self.set(name, output);
                String::new()
            }
            None => output,
        }
    }
}

fn unescape(text: &str) -> String {
    value::reclaim(&shell::unescape(text.as_bytes())).into_owned()
}
