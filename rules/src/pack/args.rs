//! Reads a command's arguments as its program does, and matches patterns against them.

use super::link::Program;
use super::notation::{OperandPattern, OptionSpec, Pattern, Place, Source, Takes, Term};
use super::schema::{ProgramEntry, Style};
use crate::{glob, graphql};

/// Subcommands are looked for among this many operands, which keeps a long argv linear.
const SUBCOMMAND_DEPTH: usize = 12;
/// `--no-force` takes back a `--force` among this many options before it.
const NEGATION_REACH: usize = 16;

/// A command's arguments, sorted into options and operands.
#[derive(Clone, Debug)]
pub struct Args<'a> {
    style: Style,
    pub options: Vec<Given<'a>>,
    pub operands: Vec<&'a str>,
    /// How many operands came before `--`.
    pub dashes: Option<usize>,
}

/// An option that the command was given.
#[derive(Clone, Debug)]
pub struct Given<'a> {
    /// Without its dashes.
    name: &'a str,
    long: bool,
    spec: Option<&'a OptionSpec>,
    pub value: Option<&'a str>,
}

impl Given<'_> {
    fn is(&self, spelling: &str, style: Style) -> bool {
        match self.spec {
            Some(spec) => spec.spellings.iter().any(|own| {
                own == spelling
                    || style == Style::Words
                        && own.trim_start_matches('-') == spelling.trim_start_matches('-')
            }),
            None => spells(spelling, self.name, self.long, style),
        }
    }

    fn is_switched_off(&self) -> bool {
        self.value == Some("false") && self.spec.is_none_or(|spec| spec.takes != Takes::Value)
    }
}

fn spells(spelling: &str, name: &str, long: bool, style: Style) -> bool {
    spelling.trim_start_matches('-') == name
        && (style == Style::Words || spelling.starts_with("--") == long)
}

/// The options that apply at one point of a command.
struct Grammar<'a> {
    program: &'a Program,
    /// The entries whose subcommand was seen. Later ones win.
    scopes: Vec<&'a ProgramEntry>,
    /// The index of the operand at which options end.
    end: Option<usize>,
}

impl<'a> Grammar<'a> {
    fn enter_scopes(&mut self, operands: &[&str]) {
        for entry in &self.program.entries {
            let words = entry.when.as_ref().map_or(&[][..], |when| &when.words);
            if (!entry.options.is_empty() || entry.options_end().is_some())
                && match_words(words, operands) == Some(operands.len())
            {
                self.scopes.push(entry);
                if let Some(end) = entry.options_end() {
                    self.end = Some(operands.len() + end - 1);
                }
            }
        }
    }

    fn find(&self, name: &str, long: bool) -> Option<&'a OptionSpec> {
        let style = self.program.style;
        let specs = || {
            let declared = self.scopes.iter().rev().flat_map(|entry| &entry.options);
            declared.chain(&self.program.implied)
        };
        let having = |test: &dyn Fn(&str) -> bool| {
            specs().find(|spec| spec.spellings.iter().any(|spelling| test(spelling)))
        };
        having(&|spelling| spells(spelling, name, long, style)).or_else(|| {
            let may_abbreviate = long && style == Style::Gnu && !name.is_empty();
            let extends = |spelling: &str| {
                spelling.strip_prefix("--").is_some_and(|full| full.starts_with(name))
            };
            may_abbreviate.then(|| having(&extends))?
        })
    }
}

impl<'a> Args<'a> {
    pub fn read(program: &'a Program, words: &'a [String]) -> Self {
        let style = program.style;
        let mut args = Self { style, options: Vec::new(), operands: Vec::new(), dashes: None };
        let mut grammar = Grammar { program, scopes: Vec::new(), end: None };
        grammar.enter_scopes(&[]);
        let mut words = words.iter().map(String::as_str);
        while let Some(word) = words.next() {
            if word == "--" {
                args.dashes = Some(args.operands.len());
                break;
            }
            if word.len() > 1 && word.starts_with('-') {
                args.read_option(word, &grammar, &mut words);
                let mut last = grammar.scopes.iter().flat_map(|entry| &entry.last_options);
                if last.any(|name| args.options.last().is_some_and(|given| given.is(name, style))) {
                    break;
                }
                continue;
            }
            args.operands.push(word);
            if args.operands.len() <= SUBCOMMAND_DEPTH {
                grammar.enter_scopes(&args.operands);
            }
            if grammar.end.is_some_and(|end| args.operands.len() > end) {
                break;
            }
        }
        args.operands.extend(words);
        args
    }

    fn read_option(
        &mut self,
        word: &'a str,
        grammar: &Grammar<'a>,
        words: &mut impl Iterator<Item = &'a str>,
    ) {
        let mut value_of = |spec: Option<&OptionSpec>, attached: Option<&'a str>| match spec
            .map(|spec| spec.takes)
        {
            Some(Takes::Value) => attached.or_else(|| words.next()),
            Some(Takes::Pair) => words.nth(1),
            _ => attached,
        };
        let long = word.starts_with("--");
        let body = &word[1 + usize::from(long)..];
        let (name, attached) = body.split_once('=').map_or((body, None), |(n, v)| (n, Some(v)));
        let whole = grammar.find(name, long);
        let may_negate = long && whole.is_none() && self.style == Style::Gnu;
        if let Some(negated) = name.strip_prefix("no-").filter(|_| may_negate)
            && let Some(spec) = grammar.find(negated, true)
            && let Some(at) = self
                .options
                .iter()
                .rev()
                .take(NEGATION_REACH)
                .position(|given| given.spec.is_some_and(|own| own.written == spec.written))
        {
            self.options.remove(self.options.len() - 1 - at);
        }
        if long || self.style == Style::Words || whole.is_some() {
            return self.options.push(Given {
                name,
                long,
                spec: whole,
                value: value_of(whole, attached),
            });
        }
        for (at, letter) in body.char_indices() {
            let (name, rest) = body[at..].split_at(letter.len_utf8());
            let spec = grammar.find(name, false);
            if spec.is_some_and(|spec| spec.takes != Takes::Nothing) {
                let value = value_of(spec, Some(rest).filter(|rest| !rest.is_empty()));
                return self.options.push(Given { name, long, spec, value });
            }
            self.options.push(Given { name, long, spec, value: None });
        }
    }

    fn given(&self, spelling: &str) -> impl Iterator<Item = &Given<'a>> {
        self.options.iter().filter(move |given| given.is(spelling, self.style))
    }

    pub fn has(&self, spelling: &str) -> bool {
        self.given(spelling).any(|given| !given.is_switched_off())
    }

    pub fn has_any(&self, spellings: &[&str]) -> bool {
        spellings.iter().any(|spelling| self.has(spelling))
    }

    pub fn values(&self, spelling: &str) -> impl Iterator<Item = &'a str> {
        self.given(spelling).filter_map(|given| given.value)
    }

    /// The values of an option, leaving out those for which a subcommand overrode `specs`.
    pub fn values_as_declared(&self, spelling: &str, specs: &[OptionSpec]) -> Vec<&'a str> {
        let own = specs.iter().find(|spec| spec.spellings.iter().any(|name| name == spelling));
        let is_own =
            |given: &&Given<'a>| own.zip(given.spec).is_none_or(|(a, b)| a.written == b.written);
        self.given(spelling).filter(is_own).filter_map(|given| given.value).collect()
    }

    /// The last value, which is the one that programs use.
    pub fn value(&self, spelling: &str) -> Option<&'a str> {
        self.values(spelling).last()
    }

    /// The operands after the first `count`.
    pub fn after(&self, count: usize) -> &[&'a str] {
        self.operands.get(count..).unwrap_or_default()
    }

    /// Whether it only asks for help, the version or a dry run, by options that the pack left alone.
    pub fn only_asks(&self) -> bool {
        self.options.iter().filter(|given| given.spec.is_none()).any(|given| {
            let named = |name| given.is(name, self.style);
            (named("--help") || named("--version")) && given.value.is_none()
                || named("--dry-run") && !matches!(given.value, Some("none" | "false" | "0"))
        })
    }

    /// If the pattern holds, how many operands its words took. `texts` is called only if needed.
    pub fn matches(&self, pattern: &Pattern, texts: &dyn Fn() -> Vec<String>) -> Option<usize> {
        let taken = match_words(&pattern.words, &self.operands)?;
        let holds = |term: &Term| match term {
            Term::Option { present, names, values } => {
                let fits = |given: &Given<'_>| match given.value {
                    _ if values.is_empty() => !given.is_switched_off(),
                    value => value.is_some_and(|value| any_matches(values, value)),
                };
                names.iter().any(|name| self.given(name).any(fits)) == *present
            }
            Term::Without(globs) => !self.operands.iter().any(|word| any_matches(globs, word)),
            Term::Text(globs) => texts()
                .iter()
                .any(|text| any_matches(globs, &text.split_whitespace().collect::<String>())),
            Term::Mutation(globs) => texts()
                .iter()
                .flat_map(|text| graphql::mutation_fields(text))
                .any(|field| any_matches(globs, &field)),
        };
        pattern.terms.iter().all(holds).then_some(taken)
    }

    /// The words that a source names, counting operands after the first `skipped`. Stdin is `-`.
    pub fn select(&self, source: &Source, skipped: usize) -> Vec<&'a str> {
        let operands = self.after(skipped);
        let words: Vec<&'a str> = match &source.place {
            Place::Option(spelling) => match &source.key {
                Some(key) => {
                    self.values(spelling).filter_map(|text| after_key(text, key)).collect()
                }
                None => self.values(spelling).collect(),
            },
            Place::Operand(number) => operands.get(number - 1).copied().into_iter().collect(),
            Place::From(number) => self.after(skipped + number - 1).to_vec(),
            Place::Last => operands.last().copied().into_iter().collect(),
            Place::AllButLast => operands[..operands.len().saturating_sub(1)].to_vec(),
            Place::Prefixed(prefix) => {
                operands.iter().filter_map(|word| word.strip_prefix(prefix.as_str())).collect()
            }
            Place::Stdin => return vec!["-"],
        };
        if !source.after_at {
            return words;
        }
        let named = words.into_iter().filter_map(|word| word.split_once(['@', '<']));
        named.filter_map(|(_, file)| file.split(';').next()).collect()
    }
}

/// The rest of `Key=rest` or `key rest`.
fn after_key<'t>(text: &'t str, key: &str) -> Option<&'t str> {
    let (name, rest) = text.trim_start().split_once(['=', ' '])?;
    name.eq_ignore_ascii_case(key).then(|| rest.trim_start_matches(['=', ' ']))
}

fn any_matches(globs: &[String], word: &str) -> bool {
    globs.iter().any(|pattern| glob::matches_folded(pattern, word))
}

/// How many operands the steps take, if they match. `**` takes as few as it can.
fn match_words(steps: &[OperandPattern], operands: &[&str]) -> Option<usize> {
    match steps.split_first() {
        None => Some(0),
        Some((OperandPattern::End, _)) => operands.is_empty().then_some(0),
        Some((OperandPattern::Word(globs), rest)) => {
            let (first, others) = operands.split_first()?;
            any_matches(globs, first).then(|| Some(1 + match_words(rest, others)?))?
        }
        Some((OperandPattern::Skip, rest)) => {
            let skips_again = rest.iter().any(|step| matches!(step, OperandPattern::Skip));
            let reach =
                if skips_again { operands.len().min(SUBCOMMAND_DEPTH) } else { operands.len() };
            (0..=reach).find_map(|skipped| Some(skipped + match_words(rest, &operands[skipped..])?))
        }
    }
}
