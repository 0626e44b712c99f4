//! Recognises destructive calls in MongoDB's shell.

use super::token::Token::{self, Sign, Text, Word};
use super::{Danger, Kind};

pub(super) fn dangers(tokens: &[Token]) -> Vec<Danger> {
    let danger = |index: usize| {
        let (kind, target) = match &tokens[index..] {
            [Sign(b'.'), Word(method), Sign(b'('), arguments @ ..]
            | [Sign(b'['), Text(method), Sign(b']'), Sign(b'('), arguments @ ..] => {
                (call(method, arguments)?, receiver(&tokens[..index]))
            }
            _ => return None,
        };
        Some(Danger { kind, target: String::from_utf8_lossy(target).into_owned() })
    };
    (0..tokens.len()).filter_map(danger).collect()
}

fn call(method: &[u8], arguments: &[Token]) -> Option<Kind> {
    let matches_all = matches!(arguments, [Sign(b')'), ..] | [Sign(b'{'), Sign(b'}'), ..])
        || asks_only_for_an_id(arguments);
    match (method, arguments) {
        (b"deleteMany" | b"remove", _) if matches_all => Some(Kind::DeleteAll),
        (b"updateMany", _) if matches_all => Some(Kind::UpdateAll),
        (
            b"runCommand" | b"adminCommand",
            [Sign(b'{'), Word(name) | Text(name), ..] | [Text(name), ..],
        ) => name.starts_with(b"drop").then_some(Kind::Drop),
        _ => method.starts_with(b"drop").then_some(Kind::Drop),
    }
}

/// `{_id: {$exists: true}}` and `{_id: {$ne: null}}`, which every document fits.
fn asks_only_for_an_id(filter: &[Token]) -> bool {
    let [Sign(b'{'), Word(b"_id") | Text(b"_id"), Sign(b':'), Sign(b'{'), test @ ..] = filter
    else {
        return false;
    };
    let [Word(operator) | Text(operator), Sign(b':'), value, Sign(b'}'), Sign(b'}'), ..] = test
    else {
        return false;
    };
    *operator == b"$exists" && value.is("true 1") || *operator == b"$ne" && value.is("null")
}

/// The `users` of `db.users`, `db['users']` and `db.getCollection('users')`.
fn receiver<'a>(before: &[Token<'a>]) -> &'a [u8] {
    match before {
        [.., Word(name)] | [.., Text(name), Sign(b')' | b']')] => name,
        _ => b"",
    }
}
