//! Which files agents load as instructions.

use std::fs::{self, DirEntry};
use std::path::Path;

use super::Report;

/// In lower case.
const NAMES: &[&str] = &[
    ".clinerules",
    ".cursorrules",
    ".goosehints",
    ".hermes.md",
    ".windsurfrules",
    "agent.md",
    "agents.md",
    "agents.override.md",
    "claude.local.md",
    "claude.md",
    "copilot-instructions.md",
    "gemini.md",
    "hermes.md",
    "skill.md",
    "soul.md",
];
/// Folders in which every Markdown file is a rule.
const RULE_FOLDERS: &[&str] =
    &[".clinerules", ".claude/rules", ".cursor/rules", ".github/instructions", ".windsurf/rules"];
/// Where a project's top-level context may stand instead of its root.
const SETTINGS_FOLDERS: &[&str] = &[".claude", ".github"];

fn is_context(entry: &DirEntry, in_rules: bool) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    let is_rule = name.ends_with(".mdc") || in_rules && name.ends_with(".md");
    (is_rule || NAMES.contains(&name.as_str())) && !entry.path().is_dir()
}

/// The entries of `folder` that `keep` accepts, by name.
fn entries(folder: &Path, report: &mut Report, keep: impl Fn(&DirEntry) -> bool) -> Vec<DirEntry> {
    let listing = fs::read_dir(folder).inspect_err(|error| report.fail(folder, error));
    let mut entries: Vec<DirEntry> = listing.into_iter().flatten().flatten().filter(keep).collect();
    entries.sort_by_cached_key(DirEntry::file_name);
    entries
}

pub fn scan_top_level(folder: &Path, report: &mut Report) {
    let holds_context = |entry: &DirEntry| {
        let mut known = RULE_FOLDERS.iter().chain(SETTINGS_FOLDERS);
        known.any(|known| Path::new(known).starts_with(entry.file_name()))
    };
    for entry in entries(folder, report, |e| is_context(e, false) || holds_context(e)) {
        if is_context(&entry, false) {
            report.scan_file(&entry.path());
            continue;
        }
        if SETTINGS_FOLDERS.iter().any(|name| entry.file_name() == *name) && entry.path().is_dir() {
            for file in entries(&entry.path(), report, |e| is_context(e, false)) {
                report.scan_file(&file.path());
            }
        }
        let rules = RULE_FOLDERS.iter().map(|name| folder.join(name));
        for rules in rules.filter(|path| path.starts_with(entry.path()) && path.is_dir()) {
            scan_tree(&rules, report);
        }
    }
}

/// Links to files are followed, as an agent would. Links to folders are not, as they may loop.
pub fn scan_tree(root: &Path, report: &mut Report) {
    let is_folder =
        |e: &DirEntry| e.file_type().is_ok_and(|t| t.is_dir()) && e.file_name() != ".git";
    let mut waiting = vec![root.to_owned()];
    while let Some(folder) = waiting.pop() {
        let in_rules =
            folder.ancestors().any(|a| RULE_FOLDERS.iter().any(|name| a.ends_with(name)));
        let found =
            entries(&folder, report, |entry| is_folder(entry) || is_context(entry, in_rules));
        let (folders, files): (Vec<_>, Vec<_>) = found.into_iter().partition(is_folder);
        for file in &files {
            report.scan_file(&file.path());
        }
        waiting.extend(folders.iter().rev().map(DirEntry::path));
    }
}
