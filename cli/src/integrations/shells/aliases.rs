//! Expanding aliases as the shell will, so that the judge sees what runs.

use std::collections::HashMap;

use hermes_shim_rules::shell::ast::{Command, CommandKind, Part, Script, Word};
use hermes_shim_rules::shell::parse_lenient;

use super::Shell;

/// Aliases that use each other twice can double the text at each level.
const MOST_EXPANSIONS: usize = 1000;

pub struct Aliases {
    shell: Shell,
    /// Each name's text, and whether it applies to every word and not only to a command's name.
    definitions: HashMap<Vec<u8>, (Vec<u8>, bool)>,
}

impl Aliases {
    pub fn new(shell: Shell) -> Self {
        Self { shell, definitions: HashMap::new() }
    }

    /// The first definition of a name counts.
    pub fn define(&mut self, name: &[u8], text: &[u8], anywhere: bool) {
        self.definitions.entry(name.to_vec()).or_insert((text.to_vec(), anywhere));
    }

    pub fn expand(&self, text: &[u8]) -> Vec<u8> {
        let mut budget = MOST_EXPANSIONS;
        self.expand_except(text, &mut Vec::new(), &mut budget)
    }

    /// An alias is not expanded again inside its own text, and is `active` meanwhile.
    fn expand_except(&self, text: &[u8], active: &mut Vec<Vec<u8>>, budget: &mut usize) -> Vec<u8> {
        let Some(Ok(script)) = (!self.definitions.is_empty()).then(|| parse_lenient(text)) else {
            return text.to_vec();
        };
        let mut commands = Vec::new();
        collect_script(&script, &mut commands);
        let mut edits = Vec::new();
        for words in commands {
            let mut is_command_name = true;
            for word in words {
                let name = word.bare().filter(|name| text.get(word.span.clone()) == Some(name));
                let name = name.unwrap_or_default();
                let alias = self.definitions.get(name).filter(|(_, anywhere)| {
                    (is_command_name || *anywhere)
                        && *budget > 0
                        && !active.iter().any(|it| it == name)
                });
                let Some((value, _)) = alias else {
                    is_command_name &= self.comes_before_command(name);
                    continue;
                };
                *budget -= 1;
                active.push(name.to_vec());
                let value = self.expand_except(value, active, budget);
                active.pop();
                // As in `alias sudo='sudo '`.
                is_command_name = value.last().is_none_or(u8::is_ascii_whitespace);
                edits.push((word.span.clone(), value));
            }
        }
        edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
        let mut expanded = text.to_vec();
        for (span, value) in edits {
            expanded.splice(span, value);
        }
        expanded
    }

    /// Keywords that the parser, which reads bash, takes for programs.
    fn comes_before_command(&self, word: &[u8]) -> bool {
        match self.shell {
            Shell::Bash => false,
            Shell::Zsh => word == b"nocorrect",
            Shell::Fish => matches!(word, b"and" | b"or" | b"not" | b"begin"),
        }
    }
}

/// Gathers the words of every simple command.
fn collect_script<'a>(script: &'a Script, found: &mut Vec<&'a [Word]>) {
    for statement in &script.statements {
        let rest = statement.rest.iter().map(|(_, pipeline)| pipeline);
        for pipeline in std::iter::once(&statement.first).chain(rest) {
            for command in &pipeline.commands {
                collect_command(command, found);
            }
        }
    }
}

fn collect_command<'a>(command: &'a Command, found: &mut Vec<&'a [Word]>) {
    let mut scripts: Vec<&Script> = Vec::new();
    let mut words: Vec<&Word> = command.redirects.iter().map(|it| it.kind.word()).collect();
    match &command.kind {
        CommandKind::Simple { assignments, words: own } => {
            found.push(own);
            words.extend(own.iter().chain(assignments.iter().map(|it| &it.value)));
        }
        CommandKind::Subshell(body) | CommandKind::Group(body) => scripts.push(body),
        CommandKind::ArithmeticFor { body, .. } => scripts.push(body),
        CommandKind::If { branches, otherwise } => {
            scripts.extend(branches.iter().flat_map(|(test, body)| [test, body]).chain(otherwise));
        }
        CommandKind::While { condition, body, .. } => scripts.extend([condition, body]),
        CommandKind::For { words: list, body, .. } => {
            words.extend(list.iter().flatten());
            scripts.push(body);
        }
        CommandKind::Case { subject, arms } => {
            words.push(subject);
            scripts.extend(arms.iter().map(|arm| &arm.body));
        }
        CommandKind::Test(operands) => words.extend(operands),
        CommandKind::Arithmetic(expression) => words.push(expression),
        CommandKind::Function { body, .. } => collect_command(body, found),
        CommandKind::Coprocess(body) => collect_command(body, found),
    }
    while let Some(word) = words.pop() {
        for part in &word.parts {
            match part {
                Part::Command { script, .. } | Part::Process { script, .. } => scripts.push(script),
                Part::Array(items) => words.extend(items),
                _ => {}
            }
        }
    }
    for script in scripts {
        collect_script(script, found);
    }
}

#[cfg(test)]
mod tests {
    use super::{Aliases, Shell};

    fn expand(text: &str) -> String {
        let mut aliases = Aliases::new(Shell::Zsh);
        for (name, value) in
            [("ls", "ls -F"), ("l", "ls -l"), ("s", "sudo "), ("x", "y;y"), ("y", "x")]
        {
            aliases.define(name.as_bytes(), value.as_bytes(), false);
        }
        aliases.define(b"G", b"| grep", true);
        String::from_utf8(aliases.expand(text.as_bytes())).unwrap()
    }

    #[test]
    fn a_commands_name_is_expanded_wherever_the_command_stands() {
        assert_eq!(expand("A=1 l a && echo $(ls) l"), "A=1 ls -F -l a && echo $(ls -F) l");
        assert_eq!(expand("for i in l; do ls; done"), "for i in l; do ls -F; done");
    }

    #[test]
    fn quoting_prevents_it() {
        let text = "\\l; 'l'; echo \"l\" 'G'; cat <<E\nl\nE\n";
        assert_eq!(expand(text), text);
    }

    #[test]
    fn a_trailing_blank_and_a_global_alias_reach_further_words() {
        assert_eq!(expand("s l l G l"), "sudo  ls -F -l l | grep l");
    }

    #[test]
    fn aliases_that_use_each_other_come_to_an_end() {
        assert_eq!(expand("x"), "x;x");
    }
}
