//! Reads pack files, and gathers all that they say about each program.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::notation::{CommandPattern, OperandPattern, OptionSpec, Pattern, Term, is_program_name};
use super::schema::{PackFile, Probe, ProgramEntry, Role, Style};
use crate::finding::{Profile, Verdict};

#[derive(Debug, thiserror::Error)]
#[error("{}:{line}: {cause}", file.display())]
pub struct PackError {
    pub file: PathBuf,
    pub line: usize,
    pub cause: String,
}

impl PackError {
    /// An error on the last line that holds `needle`.
    pub fn near(file: &Path, text: &str, needle: &str, cause: String) -> Self {
        let quoted = format!("\"{needle}\"");
        let id_line = format!("id = {quoted}");
        let at = [&id_line, &quoted, needle].iter().find_map(|needle| text.rfind(needle));
        Self::at(file, text, at.unwrap_or(0), cause)
    }

    fn at(file: &Path, text: &str, offset: usize, cause: String) -> Self {
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Self { file: file.to_owned(), line, cause }
    }
}

/// Parses and checks one pack.
pub fn read(file: &Path, text: &str) -> Result<PackFile, PackError> {
    let text = text.trim_start_matches('\u{feff}');
    let mut pack: PackFile = toml::from_str(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        PackError::at(file, text, offset, error.message().to_owned())
    })?;
    let fail = |needle: &str, cause: String| Err(PackError::near(file, text, needle, cause));
    let mut ids = BTreeSet::new();
    for rule in &mut pack.rules {
        let id = rule.id.as_str();
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
        if id.is_empty() || !id.bytes().all(plain) {
            return fail(id, format!("the id `{id}` should look like `group.short-name`"));
        }
        if rule.verdict == Verdict::Allow {
            return fail(
                id,
                format!("`{id}` cannot allow; use \"ask\", \"block\" or the allowlist"),
            );
        }
        if !ids.insert(id.to_owned()) {
            return fail(id, format!("the id `{id}` is used twice"));
        }
        let rooted =
            |path: &&String| path.trim_start_matches('!').starts_with(['/', '~', '$', '*']);
        if let Some(path) = rule.paths.iter().find(|path| !rooted(path)) {
            return fail(path, format!("`{path}` must start with /, ~/, $HERMES_HOME/ or **/"));
        }
        rule.pack.clone_from(&pack.title);
    }
    for entry in &pack.entries {
        let Some(name) = entry.names.first() else {
            return fail("[[program]]", "a [[program]] needs `names`".to_owned());
        };
        if let Some(name) = entry.names.iter().find(|name| !is_program_name(name)) {
            return fail(name, format!("`{name}` should be a program's name, without a folder"));
        }
        let has_words = entry
            .when
            .as_ref()
            .is_some_and(|when| matches!(when.words.last(), Some(OperandPattern::Word(_))));
        if !has_words && [entry.rest, entry.runs, entry.container].contains(&Some(0)) {
            return fail(name, "operands are counted from 1".to_owned());
        }
        if !entry.code.is_empty()
            && entry.language.is_none()
            && entry.role != Some(Role::Interpreter)
        {
            return fail(name, "`code` needs a `language`".to_owned());
        }
    }
    Ok(pack)
}

/// All that the packs say about one program.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Program {
    pub style: Style,
    pub role: Option<Role>,
    pub multicall: bool,
    pub entries: Vec<ProgramEntry>,
    /// Options that only patterns name. Knowing them keeps `--force` from being read as a prefix.
    pub implied: Vec<OptionSpec>,
    pub matchers: Vec<Matcher>,
}

/// The part of a rule that concerns one program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Matcher {
    pub rule: String,
    pub profile: Profile,
    pub patterns: Vec<Pattern>,
    pub unless: Vec<Pattern>,
    pub probe: Option<Probe>,
}

impl Program {
    fn imply_options(&mut self) {
        let of_rules =
            self.matchers.iter().flat_map(|rule| rule.patterns.iter().chain(&rule.unless));
        let of_entries = self
            .entries
            .iter()
            .flat_map(|entry| entry.when.iter().chain(&entry.harmless).chain(&entry.logs_in));
        let mut written = BTreeMap::new();
        for term in of_rules.chain(of_entries).flat_map(|pattern| &pattern.terms) {
            if let Term::Option { names, values, .. } = term {
                for name in names {
                    *written.entry(name).or_insert(true) &= !values.is_empty();
                }
            }
        }
        self.implied = written
            .into_iter()
            .map(|(name, takes_value)| format!("{name}{}", if takes_value { " =" } else { "" }))
            .filter_map(|spec| OptionSpec::parse(&spec).ok())
            .collect();
    }
}

/// Maps each name, or glob of names, to its program.
pub fn link(packs: &[&PackFile]) -> BTreeMap<String, Program> {
    let entries = || packs.iter().flat_map(|pack| &pack.entries);
    let rules = || packs.iter().flat_map(|pack| &pack.rules);
    let leaders: BTreeSet<&String> = entries().filter_map(|entry| entry.names.first()).collect();
    // Each name with the names that it answers to: its own, and those of which it is an alias.
    let mut names: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
    for name in rules().flat_map(|rule| &rule.patterns).flat_map(|pattern| &pattern.programs) {
        names.entry(name).or_default().insert(name);
    }
    for entry in entries() {
        for name in &entry.names {
            let leader = if leaders.contains(name) { name } else { &entry.names[0] };
            names.entry(name).or_default().extend([name, leader]);
        }
    }
    let gather = |answers_to: &BTreeSet<&String>| {
        let concerns = |names: &[String]| names.iter().any(|name| answers_to.contains(name));
        let own = |patterns: &[CommandPattern]| -> Vec<Pattern> {
            let own = patterns.iter().filter(|pattern| concerns(&pattern.programs));
            own.map(|pattern| pattern.pattern.clone()).collect()
        };
        let mut program = Program::default();
        for entry in entries().filter(|entry| concerns(&entry.names)) {
            program.style = entry.style.unwrap_or(program.style);
            program.role = program.role.or(entry.role);
            program.multicall |= entry.multicall;
            program.entries.push(ProgramEntry { names: Vec::new(), ..entry.clone() });
        }
        for rule in rules().filter(|rule| rule.patterns.iter().any(|p| concerns(&p.programs))) {
            program.matchers.push(Matcher {
                rule: rule.id.clone(),
                profile: rule.profile,
                patterns: own(&rule.patterns),
                unless: own(&rule.unless),
                probe: rule.probe,
            });
        }
        program.imply_options();
        program
    };
    names.iter().map(|(name, answers_to)| ((*name).clone(), gather(answers_to))).collect()
}
