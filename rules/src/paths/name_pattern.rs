//! Reads the regular expressions with which searches pick well-known output by name.

use super::output::is_regenerable_name;
use super::selection::Filter;
use crate::value;

impl Filter {
    /// What a search by a regular expression selects, such as `(__pycache__|\.py[co]$)`.
    pub fn by_expression(expression: &str) -> Self {
        let plain = value::unglobbed(expression).replace("\\(", "(").replace("\\)", ")");
        let plain = plain.replace("\\|", "|");
        let grouped = plain.split_once('(').and_then(|(start, rest)| {
            let (group, end) = rest.split_once(')')?;
            Some((start, group, end))
        });
        let (start, group, end) = grouped.unwrap_or(("", &plain, ""));
        let names = group.split('|').take(64).map(|part| output_name(&[start, part, end].concat()));
        let names: Option<Vec<String>> = names.collect();
        names.filter(|names| names.len() < 64).map_or(Self::narrowed(), Self::named)
    }
}

fn output_name(expression: &str) -> Option<String> {
    let name = expression.trim_start_matches('^').trim_start_matches(".*").trim_start_matches('/');
    let is_anchored = name.ends_with('$') || expression.starts_with(".*");
    let name = name.trim_end_matches('$').replace("\\.", ".");
    // Unanchored, `build` or `\.o` is also a part of many other names.
    let is_distinct = is_anchored || name.contains('_') || name.starts_with(".py");
    let is_plain = !name.contains(['*', '?', '|', '\\', '(', '/']);
    let mut readings = [name.clone(), format!("*{name}")].into_iter();
    readings.find(|name| is_distinct && is_plain && is_regenerable_name(name))
}
