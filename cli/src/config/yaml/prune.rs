//! Parsing only a few keys of a large file.
//!
//! The YAML parser cannot skip a key. It scans Hermes Agent's default settings, 720 lines, in
//! 0.5 ms, which is half of all that `check` takes. Indentation alone shows which lines lie under an
//! unwanted key.

use super::{Fault, Node, parse};

/// Parses at least the values at the dotted paths `wanted`.
pub fn parse_only(text: &str, wanted: &[&str]) -> Result<Node, Fault> {
    parse_where(text, wanted, |_| false)
}

/// Also parses each key beside or above those whose name passes `also`.
pub fn parse_where(text: &str, wanted: &[&str], also: fn(&str) -> bool) -> Result<Node, Fault> {
    // What was cut may hold an anchor that the rest needs.
    parse(&prune(text, wanted, also)).or_else(|_| parse(text))
}

/// Empties the lines that cannot matter, so that the others keep their numbers.
fn prune(text: &str, wanted: &[&str], also: fn(&str) -> bool) -> String {
    let mut kept = String::with_capacity(2048);
    // The indentation of each enclosing key, and the length of `path` outside it.
    let mut parents: Vec<(usize, usize)> = Vec::new();
    let mut path = String::new();
    // The indentation of a key whose whole value is kept or cut, and which of the two.
    let mut settled: Option<(usize, bool)> = None;
    for line in text.split_inclusive('\n') {
        let content = line.trim_start_matches(' ');
        let indent = line.len() - content.len();
        let is_filler = content.starts_with(['#', '\r', '\n']);
        let keep = match settled {
            Some((outer, keep))
                if is_filler || indent > outer || indent == outer && content.starts_with("- ") =>
            {
                keep
            }
            _ if is_filler => false,
            _ => {
                while let Some((_, length)) = parents.pop_if(|(outer, _)| *outer >= indent) {
                    path.truncate(length);
                }
                let length = path.len();
                let relevance = plain_key(content).map_or(Relevance::Whole, |key| {
                    path.push_str(key);
                    match relevance(&path, wanted) {
                        // Inside braces, indentation says nothing.
                        Relevance::Parent if content.contains('{') => Relevance::Whole,
                        Relevance::Nothing if also(key) => Relevance::Whole,
                        other => other,
                    }
                });
                if relevance == Relevance::Parent {
                    parents.push((indent, length));
                    path.push('.');
                    settled = None;
                } else {
                    path.truncate(length);
                    settled = Some((indent, relevance == Relevance::Whole));
                }
                relevance != Relevance::Nothing
            }
        };
        kept.push_str(if keep { line } else { "\n" });
    }
    kept
}

#[derive(PartialEq)]
enum Relevance {
    Nothing,
    Parent,
    Whole,
}

fn relevance(path: &str, wanted: &[&str]) -> Relevance {
    let mut found = Relevance::Nothing;
    for rest in wanted.iter().filter_map(|name| name.strip_prefix(path)) {
        match rest.bytes().next() {
            None => return Relevance::Whole,
            Some(b'.') => found = Relevance::Parent,
            Some(_) => {}
        }
    }
    found
}

/// The key of a line of the form `key: …`. Any other line is left to the parser.
fn plain_key(content: &str) -> Option<&str> {
    let end = content.bytes().position(|b| !b.is_ascii_alphanumeric() && b != b'_' && b != b'-')?;
    let rest = content[end..].strip_prefix(':')?;
    rest.chars().next().is_none_or(char::is_whitespace).then(|| &content[..end])
}

#[cfg(test)]
mod tests {
    use super::{parse_only, prune};

    #[test]
    fn only_wanted_values_and_their_parents_stay() {
        let text = "x:\n  b: 0\nlist:\n- 1\na:\n  z: |\n    b: no\n  b:\n  - 2\n  c: 3\ny: 4\n";
        assert_eq!(prune(text, &["a.b"], |_| false), "\n\n\n\na:\n\n\n  b:\n  - 2\n\n\n");
    }

    #[test]
    fn other_layouts_give_the_same_value() {
        for text in ["x: &v 2\na:\n  b: *v\n", "{\"a\": {\"b\": 2}}", "a: {\n  c: 1, b: 2\n  }\n"] {
            let root = parse_only(text, &["a.b"]).unwrap();
            assert_eq!(root.get("a.b").and_then(|node| node.text()), Some("2"), "{text}");
        }
    }
}
