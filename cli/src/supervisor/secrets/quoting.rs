//! The quotes around a value that is put back. A mask needs none, so an agent may drop or change
//! those that its value needs.

use hermes_shim_rules::masking::masks_in;

use super::entries::NamedValue;

/// The quote that a value needs in an env file, with the escapes that it is written with.
pub fn for_new(value: &str, written: &str) -> &'static str {
    if written != value && written.contains('\\') {
        "\""
    } else if fits(written.as_bytes(), "") {
        ""
    } else if written.contains('\'') {
        if fits(written.replace('\'', "").as_bytes(), "\"") { "\"" } else { "" }
    } else {
        "'"
    }
}

/// Whether the entry of an env file must get the quote back that stood around a secret in it.
/// Otherwise the agent's choice holds.
pub fn needs_its_own(written: &[u8], own: &str, entry: &NamedValue, text: &[u8]) -> bool {
    if entry.quote == own || fits(written, entry.quote) {
        return false;
    }
    let value = &text[entry.value.clone()];
    let is_alone = masks_in(value).next().is_some_and(|(range, _)| range.len() == value.len());
    // What stands beside the mask must mean the same in the other quotes.
    is_alone || !own.is_empty() && fits(value, "\"")
}

/// For the double quotes of JSON, TOML or YAML.
pub fn escaped(written: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::new();
    for &byte in written {
        if matches!(byte, b'"' | b'\\') {
            escaped.push(b'\\');
        }
        escaped.push(byte);
    }
    escaped
}

/// Whether each byte stands for itself between these quotes.
fn fits(written: &[u8], quote: &str) -> bool {
    written.iter().all(|byte| match quote {
        "" => byte.is_ascii_alphanumeric() || b"_-./+=:@%,".contains(byte),
        "'" | "'''" => !b"\"'`\\".contains(byte),
        _ => !b"\"'`\\$".contains(byte),
    })
}
