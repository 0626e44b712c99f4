//! Brace expansion: `a{b,c}` and `{1..3}`.

use super::limits::MAX_BRACE_WORDS;
use crate::shell::ast::Part;
use crate::value::{self, NUMBER};

/// Braces inside braces. Deeper ones count as too many words.
const MAX_DEPTH: usize = 32;
/// A longer range gives its ends and one unknown number, since only counting loops use those.
const LONGEST_RANGE: u64 = 64;
/// Pieces of all the words together.
const MAX_PIECES: usize = 1 << 20;

/// An unquoted character, or a part of the word that braces leave alone.
#[derive(Clone, Copy)]
pub enum Piece<'w> {
    Unquoted(char),
    Part(&'w Part),
}

pub struct TooMany;

pub fn has_braces(parts: &[Part]) -> bool {
    let holds =
        |byte| parts.iter().any(|part| matches!(part, Part::Literal(text) if text.contains(&byte)));
    holds(b'{') && holds(b'}') && (holds(b',') || holds(b'.'))
}

pub fn expand(parts: &[Part]) -> Result<Vec<Vec<Piece<'_>>>, TooMany> {
    let mut pieces = Vec::new();
    for part in parts {
        match part {
            Part::Literal(text) => pieces.extend(value::reclaim(text).chars().map(Piece::Unquoted)),
            other => pieces.push(Piece::Part(other)),
        }
    }
    expand_pieces(&pieces, 0)
}

fn expand_pieces<'w>(pieces: &[Piece<'w>], depth: usize) -> Result<Vec<Vec<Piece<'w>>>, TooMany> {
    if depth > MAX_DEPTH {
        return Err(TooMany);
    }
    let mut words = vec![Vec::new()];
    let mut done = 0;
    for group in groups(pieces) {
        let open = group[0];
        let close = group[group.len() - 1];
        if open < done {
            continue;
        }
        let mut choices = Vec::new();
        if group.len() == 2 {
            let Some(items) = range(&pieces[open + 1..close]) else { continue };
            choices.extend(items.iter().map(|item| item.chars().map(Piece::Unquoted).collect()));
        } else {
            for ends in group.windows(2) {
                choices.extend(expand_pieces(&pieces[ends[0] + 1..ends[1]], depth + 1)?);
                check_size(choices.len(), choices.last().map_or(0, Vec::len))?;
            }
        }
        let before = &pieces[done..open];
        let longest = |words: &[Vec<Piece<'_>>]| words.iter().map(Vec::len).max().unwrap_or(0);
        check_size(
            words.len() * choices.len(),
            longest(&words) + before.len() + longest(&choices),
        )?;
        if let [only] = choices.as_slice() {
            for word in &mut words {
                word.extend(before.iter().chain(only));
            }
        } else {
            let joined = |word: &Vec<Piece<'w>>| {
                choices.iter().map(|choice| [word, before, choice].concat()).collect::<Vec<_>>()
            };
            words = words.iter().flat_map(joined).collect();
        }
        done = close + 1;
    }
    if words.len() > 1 {
        check_size(words.len(), pieces.len() - done)?;
    }
    for word in &mut words {
        word.extend(&pieces[done..]);
    }
    Ok(words)
}

fn check_size(words: usize, length: usize) -> Result<(), TooMany> {
    let fits = words <= MAX_BRACE_WORDS && words.saturating_mul(length) <= MAX_PIECES;
    if fits { Ok(()) } else { Err(TooMany) }
}

/// For each pair of braces, from the left: the positions of `{`, of its own commas and of `}`.
fn groups(pieces: &[Piece<'_>]) -> Vec<Vec<usize>> {
    let mut open = Vec::<Vec<usize>>::new();
    let mut closed = Vec::new();
    for (at, piece) in pieces.iter().enumerate() {
        match piece {
            Piece::Unquoted('{') => open.push(vec![at]),
            Piece::Unquoted(',') => {
                if let Some(group) = open.last_mut() {
                    group.push(at);
                }
            }
            Piece::Unquoted('}') => {
                closed.extend(open.pop().map(|group| [group, vec![at]].concat()))
            }
            _ => {}
        }
    }
    closed.sort_unstable_by_key(|group| group[0]);
    closed
}

fn range(pieces: &[Piece<'_>]) -> Option<Vec<String>> {
    let character = |piece: &Piece<'_>| match piece {
        Piece::Unquoted(character) => Some(*character),
        Piece::Part(_) => None,
    };
    let text: String =
        pieces.get(..pieces.len().min(64))?.iter().map(character).collect::<Option<_>>()?;
    let mut ends = text.splitn(3, "..");
    let first = ends.next()?;
    let last = ends.next()?;
    let step = ends.next().map_or(Some(1), |step| step.parse::<i32>().ok())?.unsigned_abs().max(1);
    if let (Ok(from), Ok(to)) = (first.parse::<i64>(), last.parse::<i64>()) {
        if from.abs_diff(to) > LONGEST_RANGE {
            return Some(vec![first.to_owned(), NUMBER.into(), last.to_owned()]);
        }
        let width = if first.starts_with('0') { first.len() } else { 0 };
        let numbers = (from.min(to)..=from.max(to)).step_by(step as usize);
        return Some(numbers.map(|number| format!("{number:0width$}")).collect());
    }
    let (&[from], &[to]) = (first.as_bytes(), last.as_bytes()) else { return None };
    let letters = (from.min(to)..=from.max(to)).step_by(step as usize);
    Some(letters.map(|letter| char::from(letter).into()).collect())
}
