//! From the parser's events to the tree.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle, Span};

use super::{Fault, Node, Value};

const MAX_DEPTH: usize = 64;
/// Bounds what aliases may copy, as a few lines of them can stand for gigabytes.
const MAX_COPIED_BYTES: usize = 16 << 20;

/// Parses one document. Text with none is null.
pub fn parse(text: &str) -> Result<Node, Fault> {
    if let Some(at) = memchr::memchr(0, text.as_bytes()) {
        // The parser would take it for the end, and drop the settings after it.
        let line = text[..at].matches('\n').count() + 1;
        return Err(Fault { line, message: "holds a NUL byte; save the file as UTF-8".into() });
    }
    let mut builder = Builder { text, ..Builder::default() };
    for step in Parser::new_from_str(text) {
        let (event, span) = step.map_err(|error| syntax_fault(text, &error))?;
        builder.take(event, span)?;
    }
    Ok(builder.root.unwrap_or(Node { line: 1, column: 0, value: Value::Null, rows: Vec::new() }))
}

fn syntax_fault(text: &str, error: &saphyr_parser::ScanError) -> Fault {
    let mut line = error.marker().line().clamp(1, text.lines().count().max(1));
    let near: Vec<&str> = text.lines().take(line).skip(line.saturating_sub(2)).collect();
    let lacks_space = |source: &&str| {
        source
            .trim()
            .strip_prefix('-')
            .is_some_and(|rest| rest.starts_with(|c| c != ' ' && c != '-'))
    };
    let hint = if error.info().contains("tab") {
        // The parser points at the value before the tab.
        line += text.lines().skip(line - 1).position(|source| source.contains('\t')).unwrap_or(0);
        "indent with spaces, not tabs"
    } else if near.iter().any(|source| source.contains('\u{a0}')) {
        "replace the no-break space here or just above with a plain one"
    } else if error.info().contains("anchor") || error.info().contains("alias") {
        "put a value that starts with * or & in quotes"
    } else if near.iter().any(lacks_space) {
        "put a space after the dash of each item"
    } else {
        "check the indentation, quotes and brackets here and just above"
    };
    Fault { line, message: format!("not valid YAML ({}); {hint}", error.info()) }
}

#[derive(Default)]
struct Builder<'a> {
    text: &'a str,
    /// Split from `text` when they are first needed.
    lines: Vec<&'a str>,
    /// The collections not yet closed, each with its anchor and its children so far.
    open: Vec<(Node, usize, Vec<Node>)>,
    anchors: HashMap<usize, Node>,
    copied: usize,
    root: Option<Node>,
}

impl Builder<'_> {
    fn take(&mut self, event: Event<'_>, span: Span) -> Result<(), Fault> {
        let node = |value| Node {
            line: span.start.line(),
            column: span.start.col(),
            value,
            rows: Vec::new(),
        };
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
                let rows = match style {
                    ScalarStyle::Plain if !null => self.rows(span),
                    // Its first row is the `>`.
                    ScalarStyle::Folded => self.rows(span).into_iter().skip(1).collect(),
                    _ => Vec::new(),
                };
                self.finish(Node { rows, ..node(value) }, anchor)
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

    fn rows(&mut self, span: Span) -> Vec<String> {
        let first = span.start.line();
        let last = span.end.line();
        if first == last {
            return Vec::new();
        }
        if self.lines.is_empty() {
            self.lines = self.text.lines().collect();
        }
        let row = |number: usize| {
            let start = if number == first { span.start.col() } else { 0 };
            let end = if number == last { span.end.col() } else { usize::MAX };
            let row: String = self.lines.get(number - 1)?.chars().take(end).skip(start).collect();
            Some(row.trim().to_owned()).filter(|row| !row.is_empty())
        };
        (first..=last).filter_map(row).collect()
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
    let mut pairs = Vec::new();
    let mut merged = Vec::new();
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
