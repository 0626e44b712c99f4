//! The built-in packs, as the build script left them.
//!
//! Each program and each rule is a record of its own in one blob, decoded when it is first needed,
//! so that judging a harmless command parses nothing.

use std::sync::OnceLock;

use serde::de::DeserializeOwned;

use super::link::Program;
use super::schema::Rule;
use crate::glob;

/// The start and end of a piece of the blob. Offsets need no relocation when the program loads.
type Extent = (u32, u32);

static BLOB: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/packs.bin"));

include!(concat!(env!("OUT_DIR"), "/index.rs"));

/// An `[[owner]]` of the packs.
pub struct Owner {
    pub programs: &'static [&'static str],
    pub own: &'static [&'static str],
    pub settings: &'static [&'static str],
    pub housekeeping: &'static [&'static str],
    pub folder: &'static [&'static str],
    pub shown: &'static [&'static str],
    pub scaffolding: &'static [&'static str],
    pub probes: &'static [&'static str],
    pub children: bool,
}

/// The `[lists]` of the packs.
pub mod lists {
    include!(concat!(env!("OUT_DIR"), "/lists.rs"));
}

pub fn program(name: &str) -> Option<&'static Program> {
    static DECODED: [OnceLock<Box<Program>>; PROGRAMS.len()] =
        [const { OnceLock::new() }; PROGRAMS.len()];
    let (exact, globs) = PROGRAMS.split_at(EXACT_NAMES);
    let index = search(exact, name).or_else(|| {
        let fits = |pattern: &[u8]| {
            pattern.first() == name.as_bytes().first()
                && str::from_utf8(pattern).is_ok_and(|pattern| glob::matches(pattern, name))
        };
        Some(EXACT_NAMES + globs.iter().position(|(key, _)| fits(piece(*key)))?)
    })?;
    Some(DECODED[index].get_or_init(|| decode(PROGRAMS[index].1)))
}

pub fn rule(id: &str) -> Option<&'static Rule> {
    search(&RULES, id).map(rule_at)
}

/// In the order of their ids.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    (0..RULES.len()).map(rule_at)
}

fn rule_at(index: usize) -> &'static Rule {
    static DECODED: [OnceLock<Box<Rule>>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
    DECODED[index].get_or_init(|| decode(RULES[index].1))
}

fn search(index: &[(Extent, Extent)], key: &str) -> Option<usize> {
    index.binary_search_by(|(name, _)| piece(*name).cmp(key.as_bytes())).ok()
}

fn piece((start, end): Extent) -> &'static [u8] {
    &BLOB[start as usize..end as usize]
}

fn decode<T: DeserializeOwned>(extent: Extent) -> Box<T> {
    postcard::from_bytes(piece(extent)).expect("the build script wrote this record")
}
