//! Changing the list inside the text of `shim.yaml`, and leaving every other line as it is.

use std::ops::Range;

use super::AllowlistEntry;
use crate::config::keys::ALLOWLIST;
use crate::config::yaml::{self, Fault, Node, Value};

/// Returns `text` with a list of exactly `wanted`, which must keep the order of those present.
pub fn with_entries(text: &str, wanted: &[AllowlistEntry]) -> Result<String, Fault> {
    let root = yaml::parse(text)?;
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    let margin = " ".repeat(root.pairs().first().map_or(0, |(key, _)| key.column));
    let (range, section) = match locate(&root, &lines) {
        Some((range, list)) => (range.clone(), rewrite(&lines, range, list, &margin, wanted)?),
        None => {
            if root.pairs().is_empty() {
                lines.retain(|line| line.trim() != "{}");
            }
            let end = end_of_document(&root, &lines);
            (end..end, fresh(&[], &margin, wanted))
        }
    };
    lines.splice(range, section);
    let edited = lines.join(newline) + newline;
    if says_the_same_but_for(&root, &edited, wanted) {
        Ok(edited)
    } else {
        Err(root.fault(format!("cannot edit this layout safely; change {ALLOWLIST} by hand")))
    }
}

/// The lines from the list's key to its last item, counted from 0, and the list.
fn locate<'a>(root: &'a Node, lines: &[String]) -> Option<(Range<usize>, &'a Node)> {
    let pairs = root.pairs();
    let index = pairs.iter().rposition(|(key, _)| key.text() == Some(ALLOWLIST))?;
    let start = pairs[index].0.line - 1;
    let end = pairs.get(index + 1).map_or(end_of_document(root, lines), |(key, _)| key.line - 1);
    lines.get(start..end).filter(|section| !section.is_empty())?;
    Some((without_trailing_comments(lines, start..end), &pairs[index].1))
}

fn end_of_document(root: &Node, lines: &[String]) -> usize {
    let is_end = |line: &String| matches!(line.trim_end(), "..." | "---");
    let start = root.line.min(lines.len());
    lines[start..].iter().position(is_end).map_or(lines.len(), |offset| start + offset)
}

fn without_trailing_comments(lines: &[String], mut range: Range<usize>) -> Range<usize> {
    let is_filler = |line: &str| line.is_empty() || line.starts_with('#');
    while range.len() > 1 && is_filler(lines[range.end - 1].trim()) {
        range.end -= 1;
    }
    range
}

fn rewrite(
    lines: &[String],
    section: Range<usize>,
    list: &Node,
    margin: &str,
    wanted: &[AllowlistEntry],
) -> Result<Vec<String>, Fault> {
    let indent_of = |at: usize| lines[at].len() - lines[at].trim_start().len();
    let is_item = |at: &usize| lines[*at].split_whitespace().next() == Some("-");
    let mut starts: Vec<usize> = section.clone().filter(is_item).collect();
    let indent = starts.first().map_or(0, |first| indent_of(*first));
    starts.retain(|at| indent_of(*at) == indent);
    let is_block = matches!(&list.value, Value::List(items) if items.len() == starts.len());
    if wanted.is_empty() || starts.is_empty() || !is_block {
        return Ok(fresh(&lines[section], margin, wanted));
    }
    let mut kept = lines[section.start..starts[0]].to_vec();
    let mut present = Vec::new();
    for (index, item) in list.items().iter().enumerate() {
        let whole = starts[index]..starts.get(index + 1).copied().unwrap_or(section.end);
        let entry = AllowlistEntry::from_node(item)?;
        let from = match &entry {
            Some(entry) if !wanted.contains(entry) => {
                without_trailing_comments(lines, whole.clone()).end
            }
            _ => whole.start,
        };
        kept.extend_from_slice(&lines[from..whole.end]);
        present.extend(entry);
    }
    let new = wanted.iter().filter(|entry| !present.contains(entry));
    kept.extend(new.map(|entry| format!("{}- {}", " ".repeat(indent), entry.to_yaml())));
    Ok(kept)
}

/// Writes the section anew, with the comments of its `old` lines.
fn fresh(old: &[String], margin: &str, wanted: &[AllowlistEntry]) -> Vec<String> {
    // A bare key would count as unset, and bring back the entries of Hermes's file.
    let mut head = format!("{margin}{ALLOWLIST}:{}", if wanted.is_empty() { " []" } else { "" });
    if let Some(comment) = old.first().and_then(|line| comment_of(line)) {
        head = format!("{head} {comment}");
    }
    let comments = old.iter().skip(1).filter_map(|line| comment_of(line));
    std::iter::once(head)
        .chain(comments.map(|comment| format!("{margin}  {comment}")))
        .chain(wanted.iter().map(|entry| format!("{margin}  - {}", entry.to_yaml())))
        .collect()
}

fn comment_of(line: &str) -> Option<&str> {
    let mut quote = None;
    let mut previous = ' ';
    for (at, character) in line.char_indices() {
        match (quote, character) {
            (None, '#') if previous.is_whitespace() => return Some(&line[at..]),
            (None, '"' | '\'') if " [,{".contains(previous) => quote = Some(character),
            (Some(open), _) if character == open && previous != '\\' => quote = None,
            _ => {}
        }
        previous = character;
    }
    None
}

/// The edit works on lines, so its result is parsed again before anyone trusts it.
fn says_the_same_but_for(before: &Node, edited: &str, wanted: &[AllowlistEntry]) -> bool {
    fn others(root: &Node) -> impl Iterator<Item = &(Node, Node)> {
        root.pairs().iter().filter(|(key, _)| key.text() != Some(ALLOWLIST))
    }
    let Ok(after) = yaml::parse(edited) else { return false };
    let Some(list) = after.get(ALLOWLIST) else { return false };
    let entries =
        list.items().iter().filter_map(|item| AllowlistEntry::from_node(item).transpose());
    entries.collect::<Result<Vec<_>, _>>().is_ok_and(|entries| entries == wanted)
        && others(before).eq(others(&after))
        && after.pairs().len() == others(&after).count() + 1
}

#[cfg(test)]
mod tests {
    use super::with_entries;

    fn edit(text: &str, wanted: &[&str]) -> String {
        let wanted: Vec<_> = wanted.iter().map(|text| text.parse().unwrap()).collect();
        with_entries(text, &wanted).unwrap()
    }

    #[test]
    fn a_block_list_keeps_its_comments_and_indentation() {
        let text = "command_allowlist: # why\n- a # one\n# two\n- b\n\n# next\nprofile: strict";
        assert_eq!(
            edit(text, &["a", "c *"]),
            "command_allowlist: # why\n- a # one\n# two\n- \"c *\"\n\n# next\nprofile: strict\n"
        );
    }

    #[test]
    fn other_layouts_become_a_block_list() {
        for (text, expected) in [
            ("", "command_allowlist:\n  - a\n"),
            ("{}\n", "command_allowlist:\n  - a\n"),
            ("# hi\r\n", "# hi\r\ncommand_allowlist:\r\n  - a\r\n"),
            ("command_allowlist: [] # none\n", "command_allowlist: # none\n  - a\n"),
            ("command_allowlist: ['b #', # x\n  a] # y", "command_allowlist: # x\n  # y\n  - a\n"),
            ("command_allowlist:\nx: 1\n", "command_allowlist:\n  - a\nx: 1\n"),
            ("---\n  x: 1\n...\n", "---\n  x: 1\n  command_allowlist:\n    - a\n...\n"),
        ] {
            assert_eq!(edit(text, &["a"]), expected);
        }
    }

    #[test]
    fn a_blank_item_is_kept() {
        assert_eq!(edit("command_allowlist:\n  - ", &["a"]), "command_allowlist:\n  - \n  - a\n");
    }

    #[test]
    fn an_item_of_several_lines_goes_whole() {
        let text = "command_allowlist:\n  - rule: r\n    targets:\n      - /x\n  - a\n";
        assert_eq!(edit(text, &["a"]), "command_allowlist:\n  - a\n");
        assert_eq!(edit(text, &[]), "command_allowlist: []\n");
    }

    #[test]
    fn any_file_is_refused_or_edited_with_its_comment_lines_kept() {
        let pieces = "command_allowlist:¦\ncommand_allowlist:\n¦\nx:¦\n¦\n# kept\n¦ ¦- a\n¦  - b\n¦\
            -¦[¦]¦{¦}¦,¦'¦é¦ &k¦ *k¦\n---\n¦\n...\n¦? ¦<<: ";
        let wanted = ["new".parse().unwrap()];
        let mut edits = 0;
        for text in crate::base::jumble::texts(&Vec::from_iter(pieces.split('¦')), 8, 30_000) {
            if let Ok(edited) = with_entries(&text, &wanted) {
                edits += 1;
                // Inside quotes, such a line is no comment.
                let kept = |text: &str| text.matches("# kept").count();
                assert!(kept(&edited) == kept(&text) || text.contains('\''), "{text:?}");
            }
        }
        assert!(edits > 1000);
    }

    #[test]
    fn a_layout_that_cannot_be_edited_is_refused() {
        let fault = with_entries("{\"profile\": \"strict\"}", &[]).unwrap_err();
        assert!(fault.message.contains("by hand"));
    }
}
