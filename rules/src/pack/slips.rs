//! Patterns in a user's pack that are valid, and cannot match what they were meant to.

use std::path::Path;

use super::link::PackError;
use super::notation::CommandPattern;
use super::schema::PackFile;
use crate::typography::{self, CAUSE, readings, spelled_out};

/// Gives each such `match` and path its plain readings too, and returns what to tell the user. An
/// exception is never guessed at.
pub fn mend(pack: &mut PackFile, file: &Path, text: &str) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut inspect = |written: &str| {
        // Any number of spaces parts two words.
        let found = readings(
            &written.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "),
        );
        let is_quoted = |word: &str| word.starts_with(['"', '\'']);
        let cause = if !found.is_empty() {
            Some(format!("has {CAUSE}; type it again"))
        } else if written.contains('\u{fffd}') {
            Some("is not valid UTF-8; save the file as UTF-8".to_owned())
        } else {
            let advice =
                "has quotes, which the shell takes off before a program starts; remove them";
            written.split(' ').any(is_quoted).then(|| advice.to_owned())
        };
        if let Some(cause) = cause {
            let cause = format!("`{}` {cause}", spelled_out(written));
            warnings.push(PackError::near(file, text, written, cause).to_string());
        }
        found
    };
    for rule in &mut pack.rules {
        let meant: Vec<String> = rule.patterns.iter().flat_map(|it| inspect(&it.written)).collect();
        rule.patterns
            .extend(meant.iter().filter_map(|written| CommandPattern::parse(written).ok()));
        let mut meant: Vec<String> = rule.paths.iter().flat_map(|path| inspect(path)).collect();
        meant.extend(
            rule.paths.iter().filter(|path| path.ends_with(' ')).map(|path| path.trim().into()),
        );
        rule.paths.extend(meant.into_iter().filter(|path| !path.starts_with('!')));
        for pattern in &rule.unless {
            inspect(&pattern.written);
        }
    }
    for entry in &pack.entries {
        let patterns = entry.when.iter().chain(&entry.harmless).map(|pattern| &pattern.written);
        for written in entry.names.iter().chain(patterns) {
            inspect(written);
        }
    }
    warnings
}

/// Names the likely cause of an error on a line that was pasted.
pub fn explain(mut error: PackError, text: &str) -> PackError {
    let line = text.lines().nth(error.line - 1).unwrap_or_default();
    if text.contains('\0') {
        error.cause = "holds a NUL byte; save the file as UTF-8".into();
    } else if line.chars().any(|c| !c.is_ascii() && typography::plain(&c.to_string()).is_ascii()) {
        error.cause += &format!("; the line has {CAUSE}, so type it again");
    }
    error
}
