//! `$name` and `${name…}`.

use super::expand::Fields;
use super::variables::ARGUMENTS;
use super::{Eval, Origin};
use crate::glob;
use crate::pack::builtin::lists;
use crate::shell::ast::{Operator, Parameter, Word};
use crate::value::{self, NUMBER, UNKNOWN};

/// Patterns are tried at every position, so they are applied only to values this short.
const LONGEST_TRIMMED: usize = 512;

/// What an operator makes of one item, if that can be told.
type Edit = Box<dyn Fn(&str) -> Option<String>>;

impl Eval<'_> {
    /// `$1` and those after it.
    pub(super) fn arguments(&self) -> Vec<String> {
        self.items(ARGUMENTS)
            .map_or_else(|| vec![UNKNOWN.into()], |all| all.iter().skip(1).cloned().collect())
    }

    pub(super) fn parameter(&mut self, parameter: &Parameter, quoted: bool, fields: &mut Fields) {
        let items = self.look_up(parameter);
        self.budget.spend(items.iter().flatten().map(|item| item.len() + 1).sum());
        let is_missing = |or_empty: bool| {
            items
                .as_ref()
                .is_none_or(|items| items.is_empty() || or_empty && items.concat().is_empty())
        };
        let items = match &parameter.operator {
            Some(Operator::Default { or_empty, word } | Operator::Assign { or_empty, word })
                if is_missing(*or_empty) =>
            {
                let text = self.expand_text(word);
                if matches!(parameter.operator, Some(Operator::Assign { .. })) {
                    self.set(&parameter.name, text.clone());
                }
                vec![text]
            }
            Some(Operator::Alternative { or_empty, .. }) if is_missing(*or_empty) => {
                vec![String::new()]
            }
            Some(Operator::Alternative { word, .. }) if !quoted => {
                return self.expand_parts(&word.parts, fields);
            }
            Some(Operator::Alternative { word, .. }) => vec![self.expand_text(word)],
            Some(operator) => self.apply(operator, items.unwrap_or_else(|| vec![UNKNOWN.into()])),
            None => items.unwrap_or_else(|| vec![UNKNOWN.into()]),
        };
        for (index, item) in items.iter().enumerate() {
            match index {
                0 => {}
                _ if quoted && parameter.name == "*" => fields.push_quoted(" "),
                _ => fields.end_field(),
            }
            self.push_value(item, quoted, fields);
        }
    }

    fn look_up(&mut self, parameter: &Parameter) -> Option<Vec<String>> {
        let index = parameter.index.as_ref().map(|index| self.expand_text(index));
        let name = match parameter.indirect {
            true => self.variable(&parameter.name).filter(|name| !name.contains(' '))?,
            false => parameter.name.clone(),
        };
        if name == "@" || name == "*" {
            return Some(self.arguments());
        }
        if let Ok(position) = name.parse::<usize>() {
            return Some(vec![self.items(ARGUMENTS)?.get(position)?.clone()]);
        }
        if lists::TOKEN_VARIABLES.contains(&name.as_str()) && self.variables.get(&name).is_none() {
            return Some(vec![self.hole(Origin::Token(format!("${name}")))]);
        }
        let items = self.items(&name)?;
        Some(match index.as_deref().map(|index| (index, index.parse::<usize>())) {
            Some(("@" | "*", _)) => items.to_vec(),
            Some((_, Ok(index))) => vec![items.get(index)?.clone()],
            Some(_) => vec![self.either(items.to_vec())],
            None => vec![items.first().cloned().unwrap_or_default()],
        })
    }

    fn apply(&mut self, operator: &Operator, items: Vec<String>) -> Vec<String> {
        let edit: Edit = match operator {
            Operator::Length => return vec![NUMBER.into()],
            Operator::Default { word, .. }
            | Operator::Assign { word, .. }
            | Operator::Alternative { word, .. }
            | Operator::Require { word, .. } => {
                // The word may still run, since the value may turn out to be empty.
                self.within(|setting| setting.uncertain = true, |eval| eval.expand_text(word));
                return items;
            }
            Operator::RemovePrefix { longest, pattern } => {
                let pattern = self.pattern(pattern);
                let longest = *longest;
                Box::new(move |text| {
                    let cut = choose(text, longest, |at| glob::matches(&pattern, &text[..at]));
                    Some(text[cut.unwrap_or(0)..].to_owned())
                })
            }
            Operator::RemoveSuffix { longest, pattern } => {
                let pattern = self.pattern(pattern);
                let longest = *longest;
                Box::new(move |text| {
                    let cut = choose(text, !longest, |at| glob::matches(&pattern, &text[at..]));
                    Some(text[..cut.unwrap_or(text.len())].to_owned())
                })
            }
            Operator::Replace { all, pattern, replacement } => {
                let old = self.expand_text(pattern);
                let new = self.expand_text(replacement);
                let plain =
                    !old.is_empty() && !old.contains(['*', '?', '[', '#', '%']) && new.len() < 256;
                let count = if *all { usize::MAX } else { 1 };
                Box::new(move |text| plain.then(|| text.replacen(&old, &new, count)))
            }
            Operator::Other(word) => {
                self.expand_text(word);
                Box::new(|_| None)
            }
        };
        let mut edited = Vec::new();
        for item in items {
            // Trimming a hole gives another path, unless only a slash comes off.
            let editable =
                item.len() <= LONGEST_TRIMMED && self.budget.spend(item.len() * item.len());
            let new = editable.then(|| edit(&item)).flatten();
            let trims_slash = matches!(operator, Operator::RemoveSuffix { pattern, .. } if pattern.bare() == Some(b"/"));
            edited.push(
                new.filter(|_| trims_slash || !value::has_hole(&item)).unwrap_or(UNKNOWN.into()),
            );
        }
        edited
    }

    fn pattern(&mut self, word: &Word) -> String {
        let mut fields = Fields::new(true);
        self.expand_parts(&word.parts, &mut fields);
        value::to_glob(&fields.finish().join(" ")).chars().take(LONGEST_TRIMMED).collect()
    }
}

/// The first or the last position in `text` that passes the test.
fn choose(text: &str, last: bool, test: impl Fn(usize) -> bool) -> Option<usize> {
    let mut positions = (0..=text.len()).filter(|&at| text.is_char_boundary(at) && test(at));
    if last { positions.next_back() } else { positions.next() }
}
