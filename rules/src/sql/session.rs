//! What earlier and later statements of one text make harmless: a rollback, a temporary table,
//! or a new definition of what was dropped.

use std::collections::{HashMap, HashSet};

use super::condition::at_top_level;
use super::statement::name;
use super::token::Token;
use super::{Danger, Dialect, Kind};

#[derive(Default)]
pub(super) struct Session {
    temporary_tables: HashSet<String>,
    /// How many dangers were found before the open transaction began.
    transaction: Option<usize>,
}

impl Session {
    /// Takes one statement into account. Its own dangers are those from `before` on.
    pub fn follow(
        &mut self,
        statement: &[Token],
        dialect: Dialect,
        found: &mut Vec<Danger>,
        before: usize,
    ) {
        let has = |keywords| statement.iter().take(4).any(|token| token.is(keywords));
        let first = statement[0];
        if first.is("create") && has("temp temporary") && has("table") {
            self.temporary_tables.insert(name(&statement[2..]));
        } else if first.is("begin start") {
            self.transaction = self.transaction.or(Some(before));
        } else if first.is("commit end") {
            self.transaction = None;
        } else if first.is("rollback") && !has("to") {
            let undone =
                found.split_off(self.transaction.take().unwrap_or(found.len()).min(found.len()));
            // Elsewhere a change of schema commits the transaction.
            let undoes_schema =
                matches!(dialect, Dialect::Postgres | Dialect::Sqlite | Dialect::SqlServer);
            if !undoes_schema
                && undone
                    .iter()
                    .any(|danger| !matches!(danger.kind, Kind::DeleteAll | Kind::UpdateAll))
            {
                found.extend(undone);
            }
        } else if let [danger] = &found[before..] {
            let names_several = first.is("drop truncate") && statement.contains(&Token::Sign(b','));
            let names_other_object = first.is("drop") && !has("table");
            if self.temporary_tables.contains(&danger.target)
                && !names_several
                && !names_other_object
            {
                found.pop();
            }
        }
    }
}

/// Objects that hold no data, so that to drop one and define it again only changes it.
const DEFINITIONS: &str = "function index policy procedure trigger view";

/// The last statement that defines each such object, by its kind and name.
pub(super) struct Definitions(HashMap<(Vec<u8>, String), usize>);

impl Definitions {
    pub fn of(statements: &[&[Token]]) -> Self {
        let mut last = HashMap::new();
        for (index, statement) in statements.iter().enumerate() {
            if statement[0].is("create")
                && let Some(object) = defined_object(statement)
            {
                last.insert(object, index);
            }
        }
        Self(last)
    }

    /// Whether the statement at `index` drops nothing but one object that a later one defines.
    pub fn replace(&self, statement: &[Token], index: usize) -> bool {
        let drops_more =
            |(_, token): (usize, &Token)| token.is("cascade") || *token == Token::Sign(b',');
        statement[0].is("drop")
            && !at_top_level(statement).any(drops_more)
            && defined_object(statement).and_then(|object| self.0.get(&object)) > Some(&index)
    }
}

fn defined_object(statement: &[Token]) -> Option<(Vec<u8>, String)> {
    let modifiers = statement[1..].iter().take_while(|token| token.is("or replace unique")).count();
    let [kind @ Token::Word(word), rest @ ..] = &statement[1 + modifiers..] else { return None };
    let rest = match rest {
        [first, not, rest @ ..] if first.is("if") && not.is("not") => rest,
        _ => rest,
    };
    kind.is(DEFINITIONS).then(|| (word.to_ascii_lowercase(), name(rest).to_lowercase()))
}
