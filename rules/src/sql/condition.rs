//! Tells a real `WHERE` from one that spares nothing, such as `1 = 1` or `id > 0`.

use std::cmp::Ordering;

use super::statement::name;
use super::token::Token;

const MAX_DEPTH: usize = 8;
/// So many alternatives are compared with each other, and so many assignments with each term.
const MOST_COMPARED: usize = 32;
/// Columns that are never null, and count from 1.
const KEYS: &str = "id pk rowid oid ctid";
/// How far a statement is followed. Beyond that it counts as having no condition, and time stays linear.
const MAX_OPEN_PARENTHESES: usize = 64;

/// The tokens outside parentheses, and the outermost parentheses themselves, up to a `)` that closes nothing.
pub(super) fn at_top_level<'a>(
    tokens: &'a [Token<'a>],
) -> impl Iterator<Item = (usize, &'a Token<'a>)> {
    let levels = tokens.iter().enumerate().scan(0usize, |depth, (index, token)| {
        let before = *depth;
        match token {
            Token::Sign(b'(') if before == MAX_OPEN_PARENTHESES => return None,
            Token::Sign(b'(') => *depth += 1,
            Token::Sign(b')') => *depth = depth.checked_sub(1)?,
            _ => {}
        }
        Some((before == 0 || *depth == 0).then_some((index, token)))
    });
    levels.flatten()
}

fn split<'a>(tokens: &'a [Token<'a>], is_separator: fn(&Token) -> bool) -> Vec<&'a [Token<'a>]> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for (index, _) in at_top_level(tokens).filter(|(_, token)| is_separator(token)) {
        pieces.push(&tokens[start..index]);
        start = index + 1;
    }
    pieces.push(&tokens[start..]);
    pieces
}

/// A `DELETE` or an `UPDATE`, without its condition.
pub(super) struct Change<'a> {
    pub table: String,
    /// What follows `SET`.
    pub assignments: &'a [Token<'a>],
}

impl Change<'_> {
    /// Whether the table ends up as it would with no condition.
    pub fn spares_nothing(&self, condition: &[Token], depth: usize) -> bool {
        if depth == MAX_DEPTH {
            return false;
        }
        let choices = split(condition, |token| token.is("or"));
        let all_hold = |choice: &&[Token]| {
            split(choice, |token| token.is("and")).iter().all(|term| self.term_holds(term, depth))
        };
        choices.iter().any(all_hold) || has_opposites(&choices)
    }

    fn term_holds(&self, term: &[Token], depth: usize) -> bool {
        if let [Token::Sign(b'('), inside @ .., Token::Sign(b')')] = term {
            return self.spares_nothing(inside, depth + 1);
        }
        is_constant_truth(term)
            || self.selects_own_table(term)
            || Comparison::read(term).is_some_and(|comparison| {
                comparison.holds_for_every_key() || self.leaves_out_only_unchanged(&comparison)
            })
    }

    /// `id IN (SELECT id FROM t)`, in a change of `t`.
    fn selects_own_table(&self, term: &[Token]) -> bool {
        let [
            column,
            within,
            Token::Sign(b'('),
            select,
            selected,
            from,
            table @ ..,
            Token::Sign(b')'),
        ] = term
        else {
            return false;
        };
        within.is("in")
            && select.is("select")
            && from.is("from")
            && same(&[*column], &[*selected])
            && column_length(table) == table.len()
            && name(table).eq_ignore_ascii_case(&self.table)
    }

    /// `SET a = NULL WHERE a IS NOT NULL` passes over only the rows that have the value already.
    fn leaves_out_only_unchanged(&self, comparison: &Comparison) -> bool {
        // Reading a long list for each term would take quadratic time.
        let start = &self.assignments[..self.assignments.len().min(8 * MOST_COMPARED)];
        let assignments = split(start, |token| *token == Token::Sign(b','));
        comparison.relation == Relation::Unequal
            && assignments.into_iter().filter_map(Comparison::read).any(|assignment| {
                same(assignment.column, comparison.column)
                    && same(assignment.value, comparison.value)
            })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Relation {
    Equal,
    Unequal,
    Below,
    AtMost,
    Above,
    AtLeast,
}

impl Relation {
    fn opposite(self) -> Self {
        match self {
            Self::Equal => Self::Unequal,
            Self::Unequal => Self::Equal,
            Self::Below => Self::AtLeast,
            Self::AtMost => Self::Above,
            Self::Above => Self::AtMost,
            Self::AtLeast => Self::Below,
        }
    }
}

/// A column that is compared with one value, such as `t.a <> 1` or `a IS NULL`.
struct Comparison<'a> {
    column: &'a [Token<'a>],
    relation: Relation,
    value: &'a [Token<'a>],
}

impl<'a> Comparison<'a> {
    fn read(term: &'a [Token<'a>]) -> Option<Self> {
        use Token::Sign;
        let (column, rest) = term.split_at(column_length(term));
        let (relation, value) = match rest {
            [Sign(b'<'), Sign(b'>'), value @ ..] | [Sign(b'!'), Sign(b'='), value @ ..] => {
                (Relation::Unequal, value)
            }
            [Sign(b'<'), Sign(b'='), value @ ..] => (Relation::AtMost, value),
            [Sign(b'>'), Sign(b'='), value @ ..] => (Relation::AtLeast, value),
            [Sign(b'<'), value @ ..] => (Relation::Below, value),
            [Sign(b'>'), value @ ..] => (Relation::Above, value),
            [Sign(b'='), value @ ..] => (Relation::Equal, value),
            [is, distinct, _from, value @ ..] if is.is("is") && distinct.is("distinct") => {
                (Relation::Unequal, value)
            }
            [is, not, value @ ..] if is.is("is") && not.is("not") => (Relation::Unequal, value),
            [is, value @ ..] if is.is("is") => (Relation::Equal, value),
            _ => return None,
        };
        let is_one_value = matches!(value, [_] | [Sign(b'-'), _]);
        (!column.is_empty() && is_one_value).then_some(Self { column, relation, value })
    }

    fn holds_for_every_key(&self) -> bool {
        let value = match self.value {
            [Token::Sign(b'-'), digits] => number(digits).map(|number| -i128::from(number)),
            [digits] => number(digits).map(i128::from),
            _ => None,
        };
        let is_key = match self.column {
            [.., Token::Word(word) | Token::Name(word)] => Token::Word(word).is(KEYS),
            _ => false,
        };
        is_key
            && match self.relation {
                Relation::Unequal if self.value[0].is("null") => true,
                Relation::Unequal | Relation::Above => value.is_some_and(|value| value <= 0),
                Relation::AtLeast => value.is_some_and(|value| value <= 1),
                _ => false,
            }
    }
}

/// How many tokens the dotted name at the start takes.
fn column_length(tokens: &[Token]) -> usize {
    let fits = |(index, token): &(usize, &Token)| match index % 2 {
        0 => matches!(token, Token::Word(_) | Token::Name(_)),
        _ => **token == Token::Sign(b'.'),
    };
    tokens.iter().enumerate().take_while(fits).count()
}

/// `a IS NULL OR a IS NOT NULL`
fn has_opposites(choices: &[&[Token]]) -> bool {
    let read = choices.iter().take(MOST_COMPARED).filter_map(|choice| Comparison::read(choice));
    let comparisons: Vec<Comparison> = read.collect();
    comparisons.iter().any(|one| {
        comparisons.iter().any(|other| {
            one.relation == other.relation.opposite()
                && same(one.column, other.column)
                && same(one.value, other.value)
        })
    })
}

/// Values that the shell has yet to fill in all look alike, and are not ASCII.
fn same(one: &[Token], other: &[Token]) -> bool {
    let are_same = |pair: (&Token, &Token)| match pair {
        (Token::Word(one) | Token::Name(one), Token::Word(other) | Token::Name(other)) => {
            one.is_ascii() && one.eq_ignore_ascii_case(other)
        }
        (Token::Text(one), Token::Text(other)) => one.is_ascii() && one == other,
        (one, other) => one == other,
    };
    one.len() == other.len() && one.iter().zip(other).all(are_same)
}

fn is_constant_truth(term: &[Token]) -> bool {
    let (column, rest) = term.split_at(column_length(term));
    if let [Token::Sign(b'='), other @ ..] = rest
        && !column.is_empty()
        && same(column, other)
    {
        return true;
    }
    match term {
        [value] => number(value).is_some_and(|number| number != 0),
        [not, value] if not.is("not") => number(value) == Some(0),
        [.., before, like, Token::Text(pattern)] if like.is("like ilike") => {
            !before.is("not") && !pattern.is_empty() && pattern.iter().all(|&byte| byte == b'%')
        }
        [left, signs @ .., right] => compare(left, right).is_some_and(|order| match signs {
            [Token::Sign(b'!'), Token::Sign(b'=')] => order.is_ne(),
            _ => {
                signs.iter().all(|sign| matches!(sign, Token::Sign(b'<' | b'=' | b'>')))
                    && signs.contains(&sign_of(order))
            }
        }),
        [] => false,
    }
}

fn sign_of(order: Ordering) -> Token<'static> {
    Token::Sign(match order {
        Ordering::Less => b'<',
        Ordering::Equal => b'=',
        Ordering::Greater => b'>',
    })
}

fn compare(left: &Token, right: &Token) -> Option<Ordering> {
    if same(&[*left], &[*right]) {
        Some(Ordering::Equal)
    } else {
        Some(number(left)?.cmp(&number(right)?))
    }
}

fn number(token: &Token) -> Option<u64> {
    match token {
        _ if token.is("true") => Some(1),
        _ if token.is("false") => Some(0),
        Token::Word(digits) => str::from_utf8(digits).ok()?.parse().ok(),
        _ => None,
    }
}
