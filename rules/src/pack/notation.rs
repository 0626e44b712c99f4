//! The small languages inside a pack's strings: patterns, option declarations and sources.

use serde::{Deserialize, Serialize};

/// Gives a type that has `parse` and a `written` field its form in a pack: a string.
macro_rules! from_string {
    ($($name:ident),+) => {$(
        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&self.written)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                Self::parse(&String::deserialize(input)?).map_err(serde::de::Error::custom)
            }
        }
    )+};
}
from_string!(Pattern, CommandPattern, OptionSpec, Source);

/// Conditions on a command's arguments, all of which must hold.
#[derive(Clone, Debug, Default)]
pub struct Pattern {
    pub written: String,
    /// The first operands, in order.
    pub words: Vec<OperandPattern>,
    pub terms: Vec<Term>,
}

#[derive(Clone, Debug)]
pub enum OperandPattern {
    /// An operand that matches one of these globs.
    Word(Vec<String>),
    /// `**`
    Skip,
    /// `$`
    End,
}

#[derive(Clone, Debug)]
pub enum Term {
    /// One of the options is given (or none is), with one of the values if there are any.
    Option {
        present: bool,
        names: Vec<String>,
        values: Vec<String>,
    },
    /// No operand matches.
    Without(Vec<String>),
    Text(Vec<String>),
    /// A text holds a GraphQL mutation that calls such a field.
    Mutation(Vec<String>),
}

impl Pattern {
    pub fn parse(written: &str) -> Result<Self, String> {
        let mut pattern = Self { written: written.to_owned(), ..Self::default() };
        for word in written.split_whitespace() {
            let (present, bare) = word.strip_prefix('!').map_or((true, word), |rest| (false, rest));
            if bare.len() > 1 && bare.starts_with('-') {
                let (names, values) = match bare.split_once('=') {
                    Some((names, values)) => (alternatives(names), alternatives(values)),
                    None => (alternatives(bare), Vec::new()),
                };
                if names.iter().any(|name| name.len() < 2 || !name.starts_with('-')) {
                    return Err(format!("`{word}` mixes options and operands; write two patterns"));
                }
                pattern.terms.push(Term::Option { present, names, values });
            } else if !present {
                pattern.terms.push(Term::Without(alternatives(bare)));
            } else if let Some(globs) = word.strip_prefix("text:") {
                pattern.terms.push(Term::Text(alternatives(globs)));
            } else if let Some(globs) = word.strip_prefix("mutation:") {
                pattern.terms.push(Term::Mutation(alternatives(globs)));
            } else {
                pattern.words.push(match word {
                    "**" => OperandPattern::Skip,
                    "$" => OperandPattern::End,
                    _ => OperandPattern::Word(alternatives(word)),
                });
            }
        }
        Ok(pattern)
    }
}

/// Splits at each `|` that has no backslash before it.
fn alternatives(word: &str) -> Vec<String> {
    let mut all: Vec<String> = Vec::new();
    for piece in word.split('|') {
        match all.last_mut().filter(|last| last.ends_with('\\')) {
            Some(last) => last.extend(["|", piece]),
            None => all.push(piece.to_owned()),
        }
    }
    all
}

/// A pattern with the programs that it is for.
#[derive(Clone, Debug)]
pub struct CommandPattern {
    pub written: String,
    pub programs: Vec<String>,
    pub pattern: Pattern,
}

impl CommandPattern {
    pub fn parse(written: &str) -> Result<Self, String> {
        let (programs, rest) = written.trim().split_once(' ').unwrap_or((written.trim(), ""));
        let programs = alternatives(programs);
        if !programs.iter().all(|name| is_program_name(name)) {
            return Err(format!("`{written}` must start with a program's name, without a folder"));
        }
        Ok(Self { written: written.to_owned(), programs, pattern: Pattern::parse(rest)? })
    }
}

pub fn is_program_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with(['-', '!', '*', '?']) && !name.contains(['/', ' '])
}

/// The spellings of one option, and whether it takes a value.
#[derive(Clone, Debug)]
pub struct OptionSpec {
    pub written: String,
    pub spellings: Vec<String>,
    pub takes: Takes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    Value,
    /// A value only in the same word, as in `sed -i.bak`.
    Attached,
    /// Two words, as bubblewrap's `--bind`.
    Pair,
}

impl OptionSpec {
    pub fn parse(written: &str) -> Result<Self, String> {
        let mut spellings: Vec<String> = written.split_whitespace().map(str::to_owned).collect();
        let takes = match spellings.pop_if(|last| last.starts_with('=')).as_deref() {
            None => Takes::Nothing,
            Some("=") => Takes::Value,
            Some("=?") => Takes::Attached,
            Some("==") => Takes::Pair,
            Some(other) => return Err(format!("`{other}` should be `=`, `=?` or `==`")),
        };
        let is_option =
            |name: &String| name.len() > 1 && name.starts_with('-') && !name.contains('=');
        if spellings.is_empty() || !spellings.iter().all(is_option) {
            return Err(format!(
                "`{written}` should look like \"-f --force\" or \"-o --output =\""
            ));
        }
        Ok(Self { written: written.to_owned(), spellings, takes })
    }
}

/// Where in a command a value comes from.
#[derive(Clone, Debug)]
pub struct Source {
    pub written: String,
    pub place: Place,
    /// `<`: the contents of the file so named.
    pub contents: bool,
    /// `@`: only what follows an `@` or `<` in the value.
    pub after_at: bool,
    /// `-o KEY`: only what follows that key in the value.
    pub key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Option(String),
    /// Counted from 1.
    Operand(usize),
    From(usize),
    Last,
    AllButLast,
    /// Operands such as `of=FILE`.
    Prefixed(String),
    Stdin,
}

impl Source {
    fn parse(written: &str) -> Result<Self, String> {
        let bare = written.trim_start_matches(['<', '@']);
        let marks = &written[..written.len() - bare.len()];
        let (bare, key) = match bare.split_once(' ') {
            Some((option, key)) if bare.starts_with('-') => (option, Some(key.to_owned())),
            _ => (bare, None),
        };
        let number = |digits: &str| {
            digits.parse().ok().filter(|&number| number > 0).ok_or_else(|| {
                format!(
                    "`{written}` is no source; write an option, `1`, `2..`, `last`, `..last`, \
                     `name=` or `stdin`"
                )
            })
        };
        let place = match bare {
            "stdin" => Place::Stdin,
            "last" => Place::Last,
            "..last" => Place::AllButLast,
            _ if bare.starts_with('-') => Place::Option(bare.to_owned()),
            _ if bare.ends_with(['=', ':']) => Place::Prefixed(bare.to_owned()),
            _ => match bare.strip_suffix("..") {
                Some(digits) => Place::From(number(digits)?),
                None => Place::Operand(number(bare)?),
            },
        };
        let contents = marks.contains('<');
        let after_at = marks.contains('@');
        Ok(Self { written: written.to_owned(), place, contents, after_at, key })
    }
}
