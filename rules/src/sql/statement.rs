//! Recognises destructive SQL statements.

use super::condition::{Change, at_top_level};
use super::session::{Definitions, Session};
use super::token::{Token, tokenize, unquote};
use super::{Danger, Dialect, Kind};

/// How often SQL inside a string or a block is opened.
const MAX_NESTING: usize = 4;

/// Words between a verb and the name of what it acts on.
const BEFORE_NAME: &str = "all column concurrently constraint database domain event extension external foreign from function \
    if exists ignore index keyspace low_priority materialized measurement only owned by policy procedure quick role schema \
    sequence table tables tablespace trigger type user view";

pub(super) fn dangers(text: &[u8], dialect: Dialect, nesting: usize) -> Vec<Danger> {
    let mut found = Vec::new();
    if nesting > MAX_NESTING {
        return found;
    }
    let tokens = tokenize(text, dialect);
    let mut in_routine = false;
    let mut session = Session::default();
    let statements: Vec<&[Token]> = tokens.split_inclusive(Token::ends_statement).collect();
    let definitions = Definitions::of(&statements);
    for (index, &statement) in statements.iter().enumerate() {
        // The body of a trigger or procedure does not run when it is defined.
        if in_routine || defines_routine(statement) {
            let opens = statement.iter().any(|token| token.is("begin"));
            let closes = statement.iter().enumerate().any(|(index, token)| {
                token.is("end")
                    && !statement
                        .get(index + 1)
                        .is_some_and(|next| next.is("if loop while case repeat"))
            });
            in_routine = (in_routine || opens) && !closes;
        } else if !only_describes(statement) && !definitions.replace(statement, index) {
            let before = found.len();
            Reader { dialect, nesting, found: &mut found }.statement(statement);
            session.follow(statement, dialect, &mut found, before);
        }
    }
    found
}

fn defines_routine(statement: &[Token]) -> bool {
    let mut head = statement
        .iter()
        .take(10)
        .take_while(|token| **token != Token::Sign(b'(') && !token.is("table view"));
    head.next().is_some_and(|first| first.is("create"))
        && head.any(|token| token.is("trigger procedure proc function rule"))
}

fn only_describes(statement: &[Token]) -> bool {
    let runs_too = statement.iter().take(8).any(|token| token.is("analyze analyse"));
    statement[0].is("grant revoke deny show help")
        || (statement[0].is("explain describe") && !runs_too)
}

struct Reader<'a> {
    dialect: Dialect,
    nesting: usize,
    found: &'a mut Vec<Danger>,
}

impl Reader<'_> {
    fn statement(&mut self, tokens: &[Token]) {
        // `DO` runs its block, and psql's `\gexec` the strings that the query returns.
        let mut runs_strings = tokens[0].is("do")
            || matches!(tokens.last(), Some(Token::ClientCommand(line)) if line.starts_with(b"\\gexec"));
        let mut altered = None;
        let is_merge = tokens[0].is("merge");
        if let [create, or, replace, object, rest @ ..] = tokens
            && create.is("create")
            && or.is("or")
            && replace.is("replace")
            && object.is("database schema")
        {
            self.found.push(Danger { kind: Kind::Drop, target: name(rest) });
        }
        if let [verb, object, ..] = tokens
            && verb.is("reset purge")
            && object.is("master binary")
        {
            self.found.push(Danger { kind: Kind::Drop, target: "binary logs".to_owned() });
        }
        for (index, token) in tokens.iter().enumerate() {
            let rest = &tokens[index + 1..];
            match token {
                Token::Block(code) if runs_strings => self.open(code),
                Token::Text(code) if runs_strings => self.open(&unquote(code)),
                Token::ClientCommand(line) if line.starts_with(b".restore ") => {
                    self.found.push(Danger { kind: Kind::Restore, target: String::new() });
                }
                Token::Word(_) if token.is("exec execute prepare sp_executesql") => {
                    runs_strings |= self.starts_statement(&tokens[..index]);
                }
                Token::Word(_) if token.is("alter") => {
                    altered = altered.or_else(|| Some(name(rest)))
                }
                Token::Word(_) if token.is("drop truncate delete update") && !is_merge => {
                    let kind = match &altered {
                        Some(_) => alteration(token, rest),
                        None if self.starts_statement(&tokens[..index])
                            || is_unmistakable(token, rest) =>
                        {
                            destruction(token, rest)
                        }
                        None => None,
                    };
                    self.found.extend(kind.map(|kind| Danger {
                        kind,
                        target: altered.clone().unwrap_or_else(|| name(rest)),
                    }));
                }
                _ => {}
            }
        }
    }

    fn open(&mut self, code: &[u8]) {
        self.found.extend(dangers(code, self.dialect, self.nesting + 1));
    }

    /// A statement also starts inside `WITH`, a block and `EXPLAIN ANALYZE`; in SQL Server, anywhere.
    fn starts_statement(&self, before: &[Token]) -> bool {
        match before.last() {
            None | Some(Token::Sign(b'(' | b')')) => true,
            Some(Token::Sign(_)) => false,
            Some(last) if self.dialect == Dialect::SqlServer => !last.is("on for after of"),
            Some(last) => last.is("begin then else loop analyze analyse verbose as batch"),
        }
    }
}

/// These pairs mean nothing else, so they count even where a `;` is missing, as after `use app`.
fn is_unmistakable(verb: &Token, rest: &[Token]) -> bool {
    rest.first().is_some_and(|next| {
        if verb.is("delete") {
            next.is("from")
        } else {
            !verb.is("update") && next.is("table database schema")
        }
    })
}

fn destruction(verb: &Token, rest: &[Token]) -> Option<Kind> {
    // Otherwise it is a function such as `TRUNCATE(1.5, 0)`, or a column.
    if matches!(rest.first(), Some(Token::Sign(b'(' | b')' | b',' | b'=' | b'.'))) {
        return None;
    }
    if verb.is("drop") {
        (!rest.first()?.is("temporary temp prepare")).then_some(Kind::Drop)
    } else if verb.is("truncate") {
        (!rest.first().is_some_and(|next| next.is("from"))).then_some(Kind::Truncate)
    } else if verb.is("delete") {
        (!rest.is_empty() && touches_every_row(rest)).then_some(Kind::DeleteAll)
    } else {
        (clauses(rest).any(|(_, token)| token.is("set")) && touches_every_row(rest))
            .then_some(Kind::UpdateAll)
    }
}

fn alteration(verb: &Token, rest: &[Token]) -> Option<Kind> {
    let next = rest.first()?;
    if verb.is("drop") {
        (!next.is("default not identity expression")).then_some(Kind::AlterDrop)
    } else if verb.is("truncate") {
        next.is("partition").then_some(Kind::Truncate)
    } else {
        // ClickHouse deletes with `ALTER TABLE t DELETE WHERE …`.
        (verb.is("delete") && next.is("where") && touches_every_row(rest))
            .then_some(Kind::DeleteAll)
    }
}

/// The statement's own tokens: none in parentheses, and none of a statement that follows without a `;`.
fn clauses<'a>(rest: &'a [Token<'a>]) -> impl Iterator<Item = (usize, &'a Token<'a>)> {
    at_top_level(rest).take_while(|(_, token)| {
        !token.ends_statement() && !token.is("select insert update delete drop truncate")
    })
}

fn touches_every_row(rest: &[Token]) -> bool {
    let mut clauses = clauses(rest).skip_while(|(_, token)| !token.is("where"));
    let Some((start, _)) = clauses.next() else { return true };
    let end = clauses
        .take_while(|(_, token)| !token.is("returning order limit"))
        .last()
        .map_or(start, |(index, _)| index);
    let mut before = self::clauses(&rest[..start]);
    let set = before.find(|(_, token)| token.is("set")).map_or(start, |(index, _)| index + 1);
    let change = Change { table: name(rest), assignments: &rest[set..start] };
    change.spares_nothing(&rest[start + 1..=end], 0)
}

/// The first dotted name in `tokens`.
pub(super) fn name(tokens: &[Token]) -> String {
    const LONGEST: usize = 16;
    let mut name = Vec::new();
    for token in tokens.iter().take(LONGEST).skip_while(|token| token.is(BEFORE_NAME)) {
        match token {
            Token::Word(part) | Token::Name(part) if matches!(name.last(), None | Some(b'.')) => {
                name.extend_from_slice(part)
            }
            Token::Sign(b'.') => name.push(b'.'),
            _ => break,
        }
    }
    name.truncate(256);
    String::from_utf8_lossy(&name).into_owned()
}
