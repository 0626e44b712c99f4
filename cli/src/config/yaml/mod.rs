//! YAML as a small tree whose nodes know their lines.
//!
//! Scalars stay text: the reader of each key decides what `off` or `60` means there, so YAML's
//! guesses at types cannot change a setting. The lines serve error messages and in-place edits.

mod prune;

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle, Span};

pub use prune::parse_only;

const MAX_DEPTH: usize = 64;
/// Bounds what aliases may copy, as a few lines of them can stand for gigabytes.
const MAX_COPIED_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
pub struct Node {
    /// From 1.
    pub line: usize,
    /// From 0, in characters.
    pub column: usize,
    pub value: Value,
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

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault { line: self.line, message: message.into() }
    }

    fn weight(&self) -> usize {
        size_of::<Self>()
            + match &self.value {
                Value::Null => 0,
                Value::Text(text) => text.len(),
                Value::List(items) => items.iter().map(Self::weight).sum(),
                Value::Map(pairs) => pairs.iter().map(|(k, v)| k.weight() + v.weight()).sum(),
            }
    }
}

/// Parses one document. Text with none is null.
pub fn parse(text: &str) -> Result<Node, Fault> {
    if let Some(at) = memchr::memchr(0, text.as_bytes()) {
        // The parser would take it for the end, and drop the settings after it.
        let line = text[..at].matches('\n').count() + 1;
        return Err(Fault { line, message: "holds a NUL byte; save it as plain text".into() });
    }
    let mut builder = Builder::default();
    for step in Parser::new_from_str(text) {
        let (event, span) = step.map_err(|error| syntax_fault(text, &error))?;
        builder.take(event, span)?;
    }
    Ok(builder.root.unwrap_or(Node { line: 1, column: 0, value: Value::Null }))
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

fn syntax_fault(text: &str, error: &saphyr_parser::ScanError) -> Fault {
    let mut line = error.marker().line().clamp(1, text.lines().count().max(1));
    let mut near = text.lines().take(line).skip(line.saturating_sub(2));
    let hint = if error.info().contains("tab") {
        // The parser points at the value before the tab.
        line += text.lines().skip(line - 1).position(|source| source.contains('\t')).unwrap_or(0);
        "indent with spaces, not tabs"
    } else if near.any(|source| source.contains('\u{a0}')) {
        "replace the no-break space here or just above with a plain one"
    } else if error.info().contains("anchor") || error.info().contains("alias") {
        "put a value that starts with * or & in quotes"
    } else {
        "check the indentation, quotes and brackets here and just above"
    };
    Fault { line, message: format!("not valid YAML ({}); {hint}", error.info()) }
}

#[derive(Default)]
struct Builder {
    /// The collections not yet closed, each with its anchor and its children so far.
    open: Vec<(Node, usize, Vec<Node>)>,
    anchors: HashMap<usize, Node>,
    copied: usize,
    root: Option<Node>,
}

impl Builder {
    fn take(&mut self, event: Event<'_>, span: Span) -> Result<(), Fault> {
        let node = |value| Node { line: span.start.line(), column: span.start.col(), value };
        match event {
            Event::Scalar(_, _, _, Some(tag)) if !tag.is_yaml_core_schema() => {
                Err(node(Value::Null).fault("put a value that starts with ! in quotes"))
            }
            Event::Scalar(text, style, anchor, _) => {
                let null = matches!(&*text, "" | "~" | "null" | "Null" | "NULL");
                let value = match style {
                    ScalarStyle::Plain if null => Value::Null,
                    _ => Value::Text(text.into_owned()),
                };
                self.finish(node(value), anchor)
            }
            Event::Alias(anchor) => {
                let value = self.anchors.get(&anchor).map_or(Value::Null, |n| n.value.clone());
                let copy = node(value);
                self.charge(&copy)?;
                self.finish(copy, 0)
            }
            Event::SequenceStart(anchor, _) => self.begin(node(Value::List(vec![])), anchor),
            Event::MappingStart(anchor, _) => self.begin(node(Value::Map(vec![])), anchor),
            Event::SequenceEnd | Event::MappingEnd => {
                let Some((mut node, anchor, children)) = self.open.pop() else { return Ok(()) };
                node.value = match node.value {
                    Value::List(_) => Value::List(children),
                    _ => Value::Map(pair_up(children)),
                };
                self.finish(node, anchor)
            }
            _ => Ok(()),
        }
    }

    fn begin(&mut self, node: Node, anchor: usize) -> Result<(), Fault> {
        if self.open.len() == MAX_DEPTH {
            return Err(node.fault("is nested too deeply"));
        }
        self.open.push((node, anchor, Vec::new()));
        Ok(())
    }

    fn charge(&mut self, copy: &Node) -> Result<(), Fault> {
        self.copied += copy.weight();
        if self.copied > MAX_COPIED_BYTES {
            return Err(copy.fault("its aliases expand to too much; write the values out"));
        }
        Ok(())
    }

    fn finish(&mut self, node: Node, anchor: usize) -> Result<(), Fault> {
        if anchor != 0 {
            self.charge(&node)?;
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some((_, _, children)) => children.push(node),
            None if node.is_null() => {}
            None if self.root.is_none() => self.root = Some(node),
            None => return Err(node.fault("a second document starts here; remove the `---`")),
        }
        Ok(())
    }
}

/// Pairs keys with values, and resolves `<<` merge keys.
fn pair_up(children: Vec<Node>) -> Vec<(Node, Node)> {
    let (mut pairs, mut merged) = (Vec::new(), Vec::new());
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        if key.text() == Some("<<") {
            merged.extend(value.items().iter().flat_map(Node::pairs).cloned());
        } else {
            pairs.push((key, value));
        }
    }
    for pair in merged {
        if pairs.iter().all(|(key, _)| *key != pair.0) {
            pairs.push(pair);
        }
    }
    pairs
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
