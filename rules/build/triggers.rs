//! Derives the gate's regular expressions from the packs.
//!
//! Whole patterns, with their gaps for "any arguments", make a DFA explode. So each pattern gives
//! one trigger: the start of a word that every matching command has among its arguments.

use std::collections::{BTreeMap, BTreeSet};

use crate::finding::Profile;
use crate::glob;
use crate::pack::link::Program;
use crate::pack::notation::{OperandPattern, Pattern, Place, Term};
use crate::pack::schema::{ProgramEntry, Role, Style};

/// Longer triggers clear little more, and each byte is a state.
const TRIGGER_LENGTH: usize = 4;
/// Any byte but the separators.
const ANY: &str = r"[^\x00]";

/// Expressions for the start of an argument. The empty one stands for every command.
type Triggers = BTreeSet<String>;

/// What the gate does with the programs of one name.
pub struct Named {
    pub name: String,
    pub balanced: Triggers,
    pub strict: Triggers,
    pub is_shell: bool,
    pub prints_files: bool,
}

pub fn of_programs(programs: &BTreeMap<String, Program>) -> Vec<Named> {
    let named = |(name, program): (&String, &Program)| {
        let of_rules = |profile: Profile| {
            let matchers = program.matchers.iter().filter(move |rule| rule.profile == profile);
            matchers
                .flat_map(|rule| &rule.patterns)
                .flat_map(|pattern| of_pattern(pattern, program))
        };
        let of_effects = program.entries.iter().flat_map(|entry| of_entry(entry, program));
        let shown = || program.entries.iter().flat_map(|entry| &entry.shows);
        Named {
            name: translate(name, r"[^\x00-\x03]"),
            balanced: of_rules(Profile::Balanced).chain(of_effects).collect(),
            strict: of_rules(Profile::Strict).collect(),
            is_shell: program.role == Some(Role::Shell),
            prints_files: shown().any(|source| source.place != Place::Stdin),
        }
    };
    programs.iter().map(named).collect()
}

/// Expressions for paths. Where the home is does not matter to them.
pub fn of_paths<'a>(paths: impl Iterator<Item = &'a String>) -> Triggers {
    let expression = |path: &String| match path.split_once('/') {
        Some(("", _)) | None => format!(r"{}[/\x00]", translate(path, r"[^/\x00]")),
        Some((_, rest)) => {
            let start: String = rest.chars().take_while(|c| !"*?[".contains(*c)).take(12).collect();
            let end = if start.len() == rest.len() { r"[/\x00]" } else { "" };
            format!("{ANY}*/{}{end}", escape(&start))
        }
    };
    let climbs = format!(r"{ANY}*/\.\./");
    paths.filter(|path| !path.starts_with('!')).map(expression).chain([climbs]).collect()
}

/// Expressions for arguments that name one of these places, or a file of one of these names.
pub fn of_secrets<'a>(patterns: impl Iterator<Item = &'a String>) -> Triggers {
    let expression = |pattern: &String| {
        let pattern = pattern.trim_start_matches("~/").to_ascii_lowercase();
        if let Some(ending) = pattern.strip_prefix('*') {
            return format!(r"{ANY}*{}\x00", translate(ending, r"[^/\x00]"));
        }
        let start: String = pattern.chars().take_while(|c| !"*?[".contains(*c)).take(12).collect();
        let end = if start.len() == pattern.len() { r"[/\x00]" } else { "" };
        format!("({ANY}*/)?{}{end}", escape(&start))
    };
    patterns.map(expression).collect()
}

fn always() -> Triggers {
    Triggers::from([String::new()])
}

fn of_entry(entry: &ProgramEntry, program: &Program) -> Triggers {
    if let Some(patterns) = &entry.gate {
        return patterns.iter().flat_map(|pattern| of_pattern(pattern, program)).collect();
    }
    let ProgramEntry { shell, mounts, code, sql, lines, urls, hosts, sends, .. } = entry;
    let ProgramEntry { command, saves, writes, deletes, formats, .. } = entry;
    let sources =
        [shell, mounts, code, sql, lines, urls, hosts, sends, saves, writes, deletes, formats];
    let mut triggers = Triggers::new();
    for source in sources.into_iter().flatten().chain(command) {
        triggers.extend(match &source.place {
            Place::Option(name) => of_option(name, program),
            Place::Prefixed(prefix) => Triggers::from([of_glob(prefix)]),
            // An exec shows nothing of its input.
            Place::Stdin => Triggers::new(),
            _ => always(),
        });
    }
    // But the judge can read what a database client has as its input.
    if sql.iter().chain(lines).any(|source| source.place == Place::Stdin) {
        triggers = always();
    }
    let opens = entry.runs.is_some() || entry.container.is_some() || entry.same_as.is_some();
    if opens || entry.does.is_some() || entry.logic.is_some() || entry.saves_url_name {
        triggers = always();
    }
    match &entry.when {
        Some(when) if triggers.contains("") => of_pattern(when, program),
        _ => triggers,
    }
}

fn of_pattern(pattern: &Pattern, program: &Program) -> Triggers {
    let words = pattern.words.iter().filter_map(|step| match step {
        OperandPattern::Word(globs) => {
            Some(globs.iter().map(|word| of_glob(word)).collect::<Triggers>())
        }
        _ => None,
    });
    let options = pattern.terms.iter().filter_map(|term| match term {
        Term::Option { present: true, values, .. }
            if !values.is_empty() && values.iter().all(|value| value.ends_with(".*")) =>
        {
            // A key such as git's `-c alias.…` says more than its option does.
            Some(values.iter().map(|value| format!("(-{ANY}*)?{}", of_glob(value))).collect())
        }
        Term::Option { present: true, names, .. } => {
            Some(names.iter().flat_map(|name| of_option(name, program)).collect())
        }
        _ => None,
    });
    // The fewest alternatives make the fewest states. Among equals, the last word is the verb.
    let words = words.rev().filter(|triggers| !triggers.contains("")).min_by_key(Triggers::len);
    words.into_iter().chain(options).next().unwrap_or_else(always)
}

fn of_option(name: &str, program: &Program) -> Triggers {
    let bare = |spelling: &str| spelling.trim_start_matches('-').to_owned();
    let same = program
        .entries
        .iter()
        .flat_map(|entry| &entry.options)
        .filter(|spec| spec.spellings.iter().any(|s| bare(s) == bare(name)));
    let spellings = same.flat_map(|spec| &spec.spellings).map(String::as_str).chain([name]);
    let trigger = |spelling: &str| {
        let word = bare(spelling).to_lowercase();
        match (program.style, spelling.starts_with("--")) {
            (Style::Words, _) => format!("--?{}", of_glob(&word)),
            (Style::Gnu, true) => format!("--{}", escape(&word[..1])),
            (Style::Exact, true) => format!("--{}", of_glob(&word)),
            (_, false) if word.len() > 1 => format!("-{}", of_glob(&word)),
            (_, false) => format!(r"-([^-\x00]{ANY}*)?{}", escape(&word)),
        }
    };
    spellings.map(trigger).collect()
}

/// The glob's literal start, or else its longest literal piece, wherever that stands.
fn of_glob(pattern: &str) -> String {
    let mut pieces = vec![String::new()];
    let mut rest = pattern;
    while let Some(character) = rest.chars().next() {
        let mut length = character.len_utf8();
        match (character, glob::class_length(rest.as_bytes())) {
            ('*' | '?', _) => pieces.push(String::new()),
            ('[', Some(class)) => {
                length = class;
                pieces.push(String::new());
            }
            ('\\', _) => {}
            _ => {
                if let Some(piece) = pieces.last_mut() {
                    piece.push(character);
                }
            }
        }
        rest = &rest[length..];
    }
    let short = |piece: &str| {
        escape(&piece.chars().take(TRIGGER_LENGTH).collect::<String>().to_ascii_lowercase())
    };
    match pieces.iter().max_by_key(|piece| piece.len()) {
        Some(longest) if pieces[0].is_empty() && !longest.is_empty() => {
            format!("{ANY}*{}", short(longest))
        }
        _ => short(&pieces[0]),
    }
}

/// A glob as an expression in which wildcards match `any`.
fn translate(pattern: &str, any: &str) -> String {
    let mut in_class = false;
    let piece = |character: char| match character {
        '[' | ']' => {
            in_class = character == '[';
            character.to_string()
        }
        _ if in_class => character.to_string(),
        '*' => format!("{any}*"),
        '?' => any.to_owned(),
        _ => escape(&character.to_string()),
    };
    pattern.chars().map(piece).collect()
}

fn escape(literal: &str) -> String {
    literal.bytes().map(|byte| format!(r"\x{byte:02x}")).collect()
}
