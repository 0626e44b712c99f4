//! The commands with which a client's input names further files to run.

use std::ops::Range;

use super::Dialect;
use super::token::{Token, tokenize};

/// As psql, mysql, sqlite3, DuckDB and sqlcmd spell them.
const COMMANDS: [&str; 8] =
    ["\\i", "\\ir", "\\include", "\\include_relative", "\\.", "source", ".read", ":r"];

#[derive(Debug, PartialEq, Eq)]
pub struct Include<'a> {
    pub file: &'a str,
    /// Where the command stands in the text.
    pub place: Range<usize>,
}

pub fn includes(text: &str, dialect: Dialect) -> Vec<Include<'_>> {
    let mut found = Vec::new();
    for token in tokenize(text.as_bytes(), dialect) {
        let Token::ClientCommand(line) = token else { continue };
        // A token is a slice of the text.
        let start = line.as_ptr().addr() - text.as_ptr().addr();
        let place = start..start + line.len();
        let words = text.get(place.clone()).and_then(|line| line.split_once([' ', '\t']));
        if let Some((command, argument)) = words
            && COMMANDS.iter().any(|known| known.eq_ignore_ascii_case(command))
        {
            found.push(Include { file: argument.trim().trim_matches(['\'', '"']), place });
        }
    }
    found
}
