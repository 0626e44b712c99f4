//! The codes that `grep` and its kin put around a match, and so into the middle of a secret.

pub const ESCAPE: u8 = 0x1b;

/// The length of the code with which the text starts, or of as much of one as the text holds.
pub fn code_length(text: &[u8]) -> Option<usize> {
    let parameters = match text {
        [ESCAPE] => return Some(1),
        [ESCAPE, b'[', parameters @ ..] => parameters,
        _ => return None,
    };
    match parameters.iter().position(|byte| !byte.is_ascii_digit() && *byte != b';') {
        Some(end) => matches!(parameters[end], b'm' | b'K').then_some(end + 3),
        None => Some(text.len()),
    }
}

pub fn without_codes(mut text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    while let Some(&first) = text.first() {
        let code = code_length(text);
        plain.extend(code.is_none().then_some(first));
        text = &text[code.unwrap_or(1)..];
    }
    plain
}
