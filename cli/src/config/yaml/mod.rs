//! YAML as a small tree whose nodes know their lines.
//!
//! Scalars stay text: the reader of each key decides what `off` or `60` means there, so YAML's
//! guesses at types cannot change a setting. The lines serve error messages and in-place edits.

mod build;

pub use build::parse;

#[derive(Clone, Debug)]
pub struct Node {
    /// From 1.
    pub line: usize,
    /// From 0, in characters.
    pub column: usize,
    pub value: Value,
    /// The lines as written, if YAML folded several into this one text.
    pub rows: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    /// In the file's order, with repeated keys kept.
    Map(Vec<(Node, Node)>),
}

/// Nodes are equal if they say the same, wherever they stand.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

/// What is wrong, and on which line.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Fault {
    pub line: usize,
    pub message: String,
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        self.value == Value::Null
    }

    /// The pairs of a mapping. Anything else has none.
    pub fn pairs(&self) -> &[(Node, Node)] {
        match &self.value {
            Value::Map(pairs) => pairs,
            _ => &[],
        }
    }

    /// The items of a list. A lone value counts as a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::Null => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// The value at a dotted path, unless it is null. Of repeated keys the last counts.
    pub fn get(&self, path: &str) -> Option<&Node> {
        let found = path.split('.').try_fold(self, |node, name| {
            node.pairs().iter().rfind(|(key, _)| key.text() == Some(name)).map(|(_, value)| value)
        });
        found.filter(|node| !node.is_null())
    }

    /// The values at a dotted path that `get` passes over, each with the repeated key that hides it.
    pub fn hidden(&self, path: &str) -> Vec<(&Node, &Node)> {
        let (name, rest) = path.split_once('.').map_or((path, None), |(a, b)| (a, Some(b)));
        let mut pairs = self.pairs().iter().filter(|(key, _)| key.text() == Some(name));
        let Some((repeat, last)) = pairs.next_back() else { return Vec::new() };
        let earlier = pairs.filter_map(|(_, value)| rest.map_or(Some(value), |it| value.get(it)));
        let earlier = earlier.filter(|value| !value.is_null()).map(|value| (value, repeat));
        earlier.chain(rest.into_iter().flat_map(|rest| last.hidden(rest))).collect()
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault { line: self.line, message: message.into() }
    }

    fn weight(&self) -> usize {
        size_of::<Self>()
            + match &self.value {
                Value::Null => 0,
                Value::Text(text) => text.len() * (1 + usize::from(!self.rows.is_empty())),
                Value::List(items) => items.iter().map(Self::weight).sum(),
                Value::Map(pairs) => pairs.iter().map(|(k, v)| k.weight() + v.weight()).sum(),
            }
    }
}

/// The text with only these top-level keys, for a file that has a fault elsewhere. Lines keep their numbers.
pub fn sections(text: &str, keys: &[&str]) -> String {
    let mut kept = String::new();
    let mut is_wanted = false;
    for line in text.lines() {
        if line.starts_with(char::is_alphanumeric) {
            is_wanted = line.split_once(':').is_some_and(|(key, _)| keys.contains(&key));
        }
        kept += if is_wanted { line } else { "" };
        kept.push('\n');
    }
    kept
}

/// Writes `text` so that it reads back the same, also inside `[…]` and `{…}`.
pub fn quote(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || " /._-+=".contains(c);
    if text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(plain)
        && !text.ends_with(' ')
        && !text.eq_ignore_ascii_case("null")
    {
        return text.into();
    }
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\'' => quoted.push(character),
            c if c.escape_debug().len() > 1 => quoted += &format!("\\U{:08x}", u32::from(c)),
            c => quoted.push(c),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use super::{parse, quote};

    #[test]
    fn quoted_text_reads_back_the_same() {
        for text in ["rm", "", "null", "a: b", "*x", "a, b]", "\"\\'", "a\n\x1b\u{202e}", "é #"] {
            let list = parse(&format!("[{}]", quote(text))).unwrap();
            assert_eq!(list.items()[0].text(), Some(text));
        }
    }

    #[test]
    fn merge_keys_fill_in_what_is_unset() {
        let root = parse("a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}").unwrap();
        assert_eq!(root.get("b.p").unwrap().text(), Some("1"));
        assert_eq!(root.get("b.q").unwrap().text(), Some("3"));
    }

    #[test]
    fn exploding_aliases_and_deep_nesting_are_refused() {
        let mut text = String::from("a0: &a0 [x, x]\n");
        for level in 1..40 {
            text += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
        }
        assert!(parse(&text).unwrap_err().message.contains("aliases"));
        assert!(parse(&"- ".repeat(50_000)).unwrap_err().message.contains("nested"));
    }
}
