//! What a text given to a database client would destroy.
//!
//! The text is split into tokens by its dialect's quoting and comments, so a dangerous word in a
//! string is data. Statements are then recognised by their first words, with no full grammar: one
//! reader serves every dialect, and a statement that no parser knows is still seen. The tokenizer
//! is our own because sqlparser's stops at bad input, and its keyword tables slow the program's start.

mod condition;
mod includes;
mod mongo;
mod session;
mod statement;
#[cfg(test)]
mod tests;
mod token;

pub use crate::pack::schema::Dialect;
pub use includes::{Include, includes};
use token::{Token, tokenize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Drop,
    Truncate,
    /// A delete with no condition, or one that always holds.
    DeleteAll,
    UpdateAll,
    /// Drops a column, partition or constraint.
    AlterDrop,
    /// Replaces the whole database with a copy.
    Restore,
}

impl Kind {
    /// The id of the rule that reports it.
    pub fn rule(self) -> &'static str {
        match self {
            Self::Drop => "sql.drop",
            Self::Truncate => "sql.truncate",
            Self::DeleteAll => "sql.delete-all",
            Self::UpdateAll => "sql.update-all",
            Self::AlterDrop => "sql.alter-drop",
            Self::Restore => "sql.restore-over",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Danger {
    pub kind: Kind,
    /// The table, collection or other object. Empty if the text does not name it.
    pub target: String,
}

/// The destructive statements in `text`, in order.
pub fn scan(text: &[u8], dialect: Dialect) -> Vec<Danger> {
    match dialect {
        Dialect::Mongo => mongo::dangers(&tokenize(text, dialect)),
        _ => statement::dangers(text, dialect, 0),
    }
}

/// The shell text that the client would run: `\! …`, `.shell …` and `COPY … PROGRAM '…'`.
pub fn shell_escapes(text: &[u8], dialect: Dialect) -> Vec<Vec<u8>> {
    const ESCAPES: [&str; 6] = ["\\!", ".shell ", ".system ", "system ", "!!", ":!!"];
    let tokens = tokenize(text, dialect);
    let escape = |(index, token): (usize, &Token)| match token {
        Token::ClientCommand(line) => {
            ESCAPES.iter().find_map(|it| line.strip_prefix(it.as_bytes())).map(<[u8]>::to_vec)
        }
        Token::Text(command) if index > 0 && tokens[index - 1].is("program") => {
            Some(token::unquote(command))
        }
        _ => None,
    };
    tokens.iter().enumerate().filter_map(escape).collect()
}
