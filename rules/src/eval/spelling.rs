//! Commands that are spelled for another system, or were damaged on their way.
//!
//! `check` and hooks cannot tell what will run the text, so they judge what it is meant to do.

use crate::pack::builtin::{self, lists};
use crate::pack::notation::OperandPattern;
use crate::paths::basename;

/// Text that was cut off inside a quote, as it was meant to end.
pub(super) fn with_quote_closed(text: &str) -> Option<String> {
    let mut readings = ["'", "\"", "`"].into_iter().map(|quote| [text, quote].concat());
    readings.find(|closed| crate::shell::parse(closed.as_bytes()).is_ok())
}

/// The plain spelling of a command, if it has another.
pub(super) fn plain(argv: &[String]) -> Option<Vec<String>> {
    let name = basename(&argv[0]);
    // A prompt that was pasted with its command.
    if lists::PROMPTS.contains(&argv[0].as_str()) {
        return Some(argv[1..].to_vec());
    }
    let is_odd = |c: char| c.is_ascii_uppercase() || matches!(c, '\\' | '.' | '-') || !c.is_ascii();
    let is_foreign = name.contains(is_odd) && builtin::program(name).is_none();
    let is_damaged = argv.iter().any(|word| word.ends_with('\r') || word.contains('\0'));
    if !is_foreign && !is_damaged {
        return None;
    }
    let mend = |word: &String| word.trim_end_matches('\r').replace('\0', "");
    let mut words: Vec<String> = argv.iter().filter(|word| *word != "\r").map(mend).collect();
    if is_foreign {
        words = with_known_program(&words).unwrap_or(words);
    }
    (words != argv).then_some(words)
}

/// `GIT.EXE`, `C:\Git\git`, `ｇｉｔ` and `git-reset` are git.
fn with_known_program(argv: &[String]) -> Option<Vec<String>> {
    let narrow = |word: &str| word.chars().map(from_full_width).collect::<String>();
    let name = narrow(argv.first()?.rsplit(['/', '\\']).next()?).to_ascii_lowercase();
    let name = name.trim_start_matches('\u{feff}');
    let name = lists::PROGRAM_SUFFIXES.iter().find_map(|it| name.strip_suffix(it)).unwrap_or(name);
    let command = match builtin::program(name) {
        Some(_) => vec![name],
        None => name.split_once('-').filter(is_subcommand).map(<[&str; 2]>::from)?.into(),
    };
    let argument = |word: &String| match narrow(word) {
        option if option.starts_with("--") && !option.contains('=') => option.to_ascii_lowercase(),
        word => word,
    };
    Some(command.into_iter().map(str::to_owned).chain(argv[1..].iter().map(argument)).collect())
}

/// Whether a rule knows the program by that first operand.
fn is_subcommand(&(program, word): &(&str, &str)) -> bool {
    let matchers = builtin::program(program).into_iter().flat_map(|program| &program.matchers);
    matchers.flat_map(|matcher| &matcher.patterns).any(|pattern| {
        matches!(pattern.words.first(), Some(OperandPattern::Word(verbs)) if verbs.iter().any(|it| it == word))
    })
}

fn from_full_width(character: char) -> char {
    match u32::from(character) {
        code @ 0xff01..=0xff5e => char::from((code - 0xfee0) as u8),
        _ => character,
    }
}
