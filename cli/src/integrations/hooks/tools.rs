//! Each agent's file tools, and the files that a call of one would change.

use serde_json::Value;

use super::Agent;

/// A file that a tool is about to write, move or delete.
#[derive(Debug, PartialEq)]
pub struct FileChange {
    /// As the model wrote it.
    pub path: String,
    pub content: Content,
}

/// What the file will hold.
#[derive(Debug, PartialEq)]
pub enum Content {
    Whole(String),
    Replaced { old: String, new: String },
    Unknown,
}

impl Agent {
    pub(super) fn file_tools(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["Write", "Edit", "MultiEdit", "NotebookEdit"],
            Self::Codex => &["apply_patch"],
            Self::Gemini => &["write_file", "replace"],
            Self::Cursor => &["Write", "Delete"],
            Self::Hermes => &["write_file", "patch"],
            Self::Opencode => &["write", "edit", "apply_patch"],
        }
    }

    /// Whether its file tools take `~/` for the home folder, and not for a folder of that name.
    pub(super) fn expands_tilde(self) -> bool {
        !matches!(self, Self::Codex | Self::Opencode)
    }
}

/// `None` if the arguments name neither a file nor a patch.
pub fn changes(arguments: &Value) -> Option<Vec<FileChange>> {
    let text = |names: &[&str]| names.iter().find_map(|name| arguments[name].as_str());
    let named = text(&["file_path", "filePath", "notebook_path", "path"]).map(|path| {
        let replacement =
            text(&["old_string", "oldString"]).zip(text(&["new_string", "newString"]));
        let content = match (text(&["content"]), replacement) {
            (Some(whole), _) => Content::Whole(whole.into()),
            (None, Some((old, new))) => Content::Replaced { old: old.into(), new: new.into() },
            (None, None) => Content::Unknown,
        };
        FileChange { path: path.into(), content }
    });
    let patched = text(&["patch", "patchText", "command"]).map(in_patch);
    let mut changes =
        (named.is_some() || patched.is_some()).then(|| patched.unwrap_or_default())?;
    changes.extend(named.filter(|change| !change.path.is_empty()));
    Some(changes)
}

/// The files in the headings of a patch, in the format that Codex, Hermes and OpenCode share.
pub fn in_patch(patch: &str) -> Vec<FileChange> {
    let headings =
        patch.lines().filter_map(|line| line.trim().strip_prefix("***")?.split_once(':'));
    let paths =
        headings.flat_map(|(verb, rest)| match verb.split_whitespace().collect::<Vec<_>>()[..] {
            ["Add" | "Update" | "Delete", "File"] | ["Move", "to"] => vec![rest],
            ["Move", "File"] => rest.splitn(2, "->").collect(),
            _ => Vec::new(),
        });
    paths.map(|path| FileChange { path: path.trim().into(), content: Content::Unknown }).collect()
}

impl Content {
    /// The file's text afterwards, where the call tells it.
    pub fn applied_to(&self, before: &str) -> Option<String> {
        match self {
            Self::Whole(text) => Some(text.clone()),
            // The tools also take a near match, whose effect cannot be known here.
            Self::Replaced { old, new } => {
                (!old.is_empty() && before.contains(old)).then(|| before.replace(old, new))
            }
            Self::Unknown => None,
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_patch_names_both_ends_of_a_move_and_nothing_in_its_body() {
        let patch = "*** Begin Patch\r\n*** Add File: a b\r\n+*** Delete File: text\n\
            *** Update File: c:d\n*** Move to: e\n@@\n-x\n***Delete  File:f\n\
            *** Move File: g -> h\n*** End Patch";
        let paths: Vec<_> = super::in_patch(patch).into_iter().map(|it| it.path).collect();
        assert_eq!(paths, ["a b", "c:d", "e", "f", "g", "h"]);
    }
}
