//! What `packs/masking.toml` says about masking: which values are secret, where they lie, whose
//! output goes to the model, and where a mask may not go.

mod agents;
mod misuse;
mod sources;
mod values;

use std::ops::Range;

pub use agents::{Audience, Place, Start, agent_named, is_key_helper_setting};
pub use misuse::{misused_in_exec, misused_in_text};
pub use sources::{
    Source, home_files, is_searched_folder, is_state_part, may_be_committed, public_patterns,
    refusable_patterns,
};
pub use values::{
    is_random, is_secret_name, is_secret_setting, is_secret_url_name, is_secret_value, live_tokens,
};

const MASK_START: &str = "[REDACTED:";

/// The mask for the value of this name that was met in the given place, counted from 1.
pub fn mask_for(name: &str, number: usize) -> String {
    let name: String = name.chars().filter(|character| is_in_name(*character)).collect();
    match number {
        1 => format!("{MASK_START}{name}]"),
        _ => format!("{MASK_START}{name}:{number}]"),
    }
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.-".contains(character)
}

/// The mask with which the text starts.
pub fn mask_at(text: &[u8]) -> Option<&str> {
    let rest = text.strip_prefix(MASK_START.as_bytes())?;
    let end = rest.iter().position(|&byte| !is_in_name(byte.into()) && byte != b':')?;
    let mask = text.get(..=MASK_START.len() + end).filter(|mask| mask.ends_with(b"]"))?;
    str::from_utf8(mask).ok()
}

/// All that has the form of a mask, and where it stands.
pub fn masks_in(text: &[u8]) -> impl Iterator<Item = (Range<usize>, &str)> {
    memchr::memmem::find_iter(text, MASK_START).filter_map(|start| {
        let mask = mask_at(&text[start..])?;
        Some((start..start + mask.len(), mask))
    })
}
