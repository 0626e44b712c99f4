//! Code spans for the platforms that mark them with backticks.

/// Takes no room. One in the text itself has been spelled out before.
const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// Puts `text` between `open` and `close`, which hold two backticks or more. Nothing can be
/// escaped in code, so each backtick of the text is kept apart from any other.
pub fn fenced(open: &str, text: &str, close: &str) -> String {
    let mut code = open.to_owned();
    for character in text.chars() {
        if character == '`' && code.ends_with('`') {
            code.push(ZERO_WIDTH_SPACE);
        }
        code.push(character);
    }
    if code.ends_with('`') {
        code.push(ZERO_WIDTH_SPACE);
    }
    code + close
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_ends_its_own_span() {
        assert_eq!(fenced("``", "echo `id` x", "``"), "``echo `id` x``");
        for text in ["`", "``", "a```b", "`a`", "````\n```"] {
            let code = fenced("``", text, "``");
            let inner = &code[2..code.len() - 2];
            assert!(!inner.contains("``") && !inner.starts_with('`') && !inner.ends_with('`'));
            assert_eq!(inner.replace(ZERO_WIDTH_SPACE, ""), text);
        }
    }
}
