//! Where fish quotes differently from bash.
//!
//! The judge's parser copes with fish's keywords and substitutions, which are errors in bash. It
//! cannot notice text that is valid in both and means something else.

/// Rewrites `\'` and `\\` in single quotes, and backticks, which fish takes literally.
pub fn requote(text: &[u8]) -> Vec<u8> {
    let mut rest = text;
    let mut quote = None;
    let mut bash = Vec::with_capacity(text.len());
    while let Some(&byte) = rest.first() {
        let starts_word = bash.last().is_none_or(|last| b" \t\n;|&(".contains(last));
        let (taken, written): (usize, &[u8]) = match (quote, rest) {
            (Some(b'\''), [b'\\', b'\'', ..]) => (2, br"'\''"),
            (Some(b'\''), [b'\\', b'\\', ..]) => (2, br"\"),
            (None | Some(b'"'), [b'\\', _, ..]) => (2, &rest[..2]),
            (None | Some(b'"'), [b'`', ..]) => (1, br"\`"),
            (None, [b'#', ..]) if starts_word => {
                (memchr::memchr(b'\n', rest).unwrap_or(rest.len()), b"")
            }
            _ => {
                if matches!(byte, b'\'' | b'"') && quote.is_none_or(|open| open == byte) {
                    quote = quote.xor(Some(byte));
                }
                (1, &rest[..1])
            }
        };
        bash.extend_from_slice(written);
        rest = &rest[taken..];
    }
    bash
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_differs_is_rewritten() {
        for (fish, bash) in [
            (r"echo 'it\'s' 'a\\' 'b\n'", r"echo 'it'\''s' 'a\' 'b\n'"),
            (r#"echo "it's" \' '\''"#, r#"echo "it's" \' ''\'''"#),
            ("echo `a` \"`b`\" '`c`'", "echo \\`a\\` \"\\`b\\`\" '`c`'"),
            ("a#b # it's\n'\\''", "a#b \n''\\'''"),
        ] {
            assert_eq!(super::requote(fish.as_bytes()), bash.as_bytes(), "{fish}");
        }
    }
}
