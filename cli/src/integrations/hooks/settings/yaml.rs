//! Hermes Agent's `config.yaml`, whose `hooks.pre_tool_call` lists hooks.
//!
//! The edit works on lines, to keep comments and layout. Its result is parsed again, and must say
//! what the file said before, but for our entry.

use std::ops::Range;

use anyhow::ensure;

use super::{Hook, is_ours};
use crate::config::yaml::{self, Node, Value};
use crate::integrations::hooks::Agent;

const AGENT: Agent = Agent::Hermes;
const SECTION: &str = "hooks";

pub fn edit(text: &str, hook: Option<&Hook>) -> anyhow::Result<String> {
    let before = yaml::parse(text)?;
    let wanted = hook.map(|hook| yaml::parse(&entry(hook, 0).join("\n"))).transpose()?;
    let wanted: Vec<&Node> = wanted.iter().flat_map(Node::items).collect();
    if own_entries(&before) == wanted {
        return Ok(text.into());
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    for own in own_entries(&before).iter().rev() {
        lines.drain(block(&lines, own.line - 1));
    }
    let is_edited = match hook {
        Some(hook) => add(&mut lines, hook),
        None => remove_empty_keys(&mut lines),
    };
    let edited: String = lines.iter().flat_map(|line| [line, newline]).collect();
    let is_right = |after: Node| own_entries(&after) == wanted && others(&after) == others(&before);
    ensure!(
        is_edited.is_some() && yaml::parse(&edited).is_ok_and(is_right),
        "its layout cannot be edited safely; change `{SECTION}.{}` by hand{}",
        AGENT.event(),
        hook.map(|hook| format!(", to hold:\n{}", entry(hook, 2).join("\n"))).unwrap_or_default()
    );
    Ok(edited)
}

fn entry(hook: &Hook, indent: usize) -> Vec<String> {
    let matchers = [AGENT.shell_tool().unwrap_or_default().into(), AGENT.file_tools().join("|")];
    let lines = matchers.into_iter().flat_map(|matcher| {
        [
            format!("- matcher: {matcher}"),
            format!("  command: {}", yaml::quote(&hook.command())),
            format!("  timeout: {}", hook.seconds),
        ]
    });
    lines.map(|line| " ".repeat(indent) + &line).collect()
}

fn entries(root: &Node) -> &[Node] {
    root.get(SECTION).and_then(|section| section.get(AGENT.event())).map_or(&[], Node::items)
}

fn is_own(entry: &Node) -> bool {
    entry.get("command").and_then(Node::text).is_some_and(|command| is_ours(command, AGENT))
}

fn own_entries(root: &Node) -> Vec<&Node> {
    entries(root).iter().filter(|entry| is_own(entry)).collect()
}

/// All that the file says, but for our entries and the keys above them.
fn others(root: &Node) -> Vec<&Node> {
    fn except<'a>(node: &'a Node, name: &'a str) -> impl Iterator<Item = &'a Node> {
        let pairs = node.pairs().iter().filter(move |(key, _)| key.text() != Some(name));
        pairs.flat_map(|(key, value)| [key, value])
    }
    let events = root.get(SECTION).into_iter().flat_map(|section| except(section, AGENT.event()));
    except(root, SECTION)
        .chain(events)
        .chain(entries(root).iter().filter(|it| !is_own(it)))
        .collect()
}

fn key<'a>(node: &'a Node, name: &str) -> Option<&'a (Node, Node)> {
    node.pairs().iter().rfind(|(key, _)| key.text() == Some(name))
}

fn is_empty(node: &Node) -> bool {
    [Value::Null, Value::List(Vec::new()), Value::Map(Vec::new())].contains(&node.value)
}

fn add(lines: &mut Vec<String>, hook: &Hook) -> Option<()> {
    let root = yaml::parse(&lines.join("\n")).ok()?;
    let heading = |name: &str, indent: usize| format!("{}{name}:", " ".repeat(indent));
    let section = key(&root, SECTION);
    let (at, mut new, indent) = match (section, section.and_then(|(_, it)| key(it, AGENT.event())))
    {
        (None, _) => {
            lines.retain(|line| !root.pairs().is_empty() || line.trim() != "{}");
            (lines.len(), vec![heading(SECTION, 0), heading(AGENT.event(), 2)], 4)
        }
        (Some((name, events)), None) => {
            let indent = events.pairs().first().map_or(name.column + 2, |(key, _)| key.column);
            (open(lines, name, events)?, vec![heading(AGENT.event(), indent)], indent + 2)
        }
        (_, Some((name, list))) => {
            let first = list.items().first().filter(|_| !is_empty(list));
            let indent = first.map_or(name.column + 2, |item| indent_of(&lines[item.line - 1]));
            (open(lines, name, list)?, Vec::new(), indent)
        }
    };
    new.extend(entry(hook, indent));
    lines.splice(at..at, new);
    Some(())
}

/// Readies a key for more lines below it, and returns where they go.
fn open(lines: &mut [String], name: &Node, value: &Node) -> Option<usize> {
    let at = name.line - 1;
    if is_empty(value) {
        // Drops the `{}`, `[]` or `null`.
        let (head, rest) = lines[at].split_once(':')?;
        let comment = rest.find(" #").map_or("", |start| &rest[start..]);
        lines[at] = format!("{head}:{comment}");
    }
    Some(block(lines, at).end)
}

fn remove_empty_keys(lines: &mut Vec<String>) -> Option<()> {
    for is_section in [false, true] {
        let root = yaml::parse(&lines.join("\n")).ok()?;
        let section = key(&root, SECTION)?;
        let (name, value) = if is_section { section } else { key(&section.1, AGENT.event())? };
        if value.is_null() && lines[name.line - 1].trim_end().ends_with(':') {
            lines.remove(name.line - 1);
        }
    }
    Some(())
}

/// The line at `start` with those that belong under it, less the comments after them.
fn block(lines: &[String], start: usize) -> Range<usize> {
    let is_item = |line: &str| line.split_whitespace().next() == Some("-");
    let Some(head) = lines.get(start) else { return lines.len()..lines.len() };
    let mut end = start + 1;
    for (at, line) in lines.iter().enumerate().skip(end) {
        if line.trim().is_empty() || line.trim().starts_with('#') {
            continue;
        }
        // A key's list may stand at the key's own indentation.
        let is_own_list = indent_of(line) == indent_of(head) && is_item(line) && !is_item(head);
        if indent_of(line) <= indent_of(head) && !is_own_list {
            break;
        }
        end = at + 1;
    }
    start..end
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

#[cfg(test)]
mod tests {
    use super::{Hook, edit};

    const ENTRY: &str = "- matcher: terminal\n  command: /bin/hermes-shim hook hermes\n  timeout: 60\n\
         - matcher: write_file|patch\n  command: /bin/hermes-shim hook hermes\n  timeout: 60\n";

    fn install(text: &str) -> anyhow::Result<String> {
        edit(text, Some(&Hook::new("/bin/hermes-shim".as_ref(), super::AGENT, 60)?))
    }

    #[test]
    fn the_entry_fits_each_layout() {
        for (text, head, indent, tail) in [
            ("", "hooks:\n  pre_tool_call:\n", 4, ""),
            ("{}\n", "hooks:\n  pre_tool_call:\n", 4, ""),
            ("a: 1", "a: 1\nhooks:\n  pre_tool_call:\n", 4, ""),
            ("hooks: {} # none\nb: 2\n", "hooks: # none\n  pre_tool_call:\n", 4, "b: 2\n"),
            (
                "hooks:\n x: [y]\n# b\nb: 2\n",
                "hooks:\n x: [y]\n pre_tool_call:\n",
                3,
                "# b\nb: 2\n",
            ),
            ("hooks:\n  pre_tool_call: []\n", "hooks:\n  pre_tool_call:\n", 4, ""),
            (
                "hooks:\n  pre_tool_call:\n  - command: x\n  other: []\n",
                "hooks:\n  pre_tool_call:\n  - command: x\n",
                2,
                "  other: []\n",
            ),
        ] {
            let entry: String = ENTRY.lines().map(|it| format!("{:indent$}{it}\n", "")).collect();
            let installed = install(text).unwrap();
            assert_eq!(installed, format!("{head}{entry}{tail}"));
            assert_eq!(install(&installed).unwrap(), installed);
        }
    }

    #[test]
    fn uninstalling_gives_back_the_text() {
        for text in ["# a\r\na: 1\r\n", "hooks:\n  pre_tool_call:\n    - command: x # mine\nb: 2\n"]
        {
            assert_eq!(edit(&install(text).unwrap(), None).unwrap(), text);
        }
    }

    #[test]
    fn a_layout_that_cannot_be_edited_is_refused_with_the_entry_to_add() {
        for text in ["hooks: {pre_tool_call: [{command: x}]}\n", "hooks: 3\n", "- a\n", "{a: 1}\n"]
        {
            assert!(install(text).unwrap_err().to_string().contains("hook hermes"), "{text}");
        }
    }
}
