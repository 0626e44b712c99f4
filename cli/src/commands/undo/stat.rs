//! How many lines each file has gained and lost, as in `git diff --stat`.

use std::collections::HashSet;
use std::path::Path;

use unicode_width::UnicodeWidthStr;

use super::list::mode_change;
use super::names::{Namer, count};
use super::output::{Output, colour};
use crate::base::text::escape;
use crate::undo::lines::LineCounts;
use crate::undo::{FileChange, Index, Kind};

const WIDEST_NAME: usize = 60;
const WIDEST_BAR: usize = 30;

struct Row {
    name: String,
    lines: LineCounts,
    remarks: Vec<String>,
}

/// Without the moves of files that have changed too: their change says where they came from.
pub fn with_renames_joined<'f>(files: &[&'f FileChange]) -> Vec<&'f FileChange> {
    let edited = files.iter().filter(|file| file.kind != Kind::Moved && !file.is_folder);
    let renamed: HashSet<(&Path, &Path)> =
        edited.filter_map(|file| Some((file.origin.as_deref()?, &*file.path))).collect();
    let is_joined =
        |file: &FileChange| file.to.as_ref().is_some_and(|to| renamed.contains(&(&file.path, to)));
    files.iter().copied().filter(|file| !is_joined(file)).collect()
}

/// Where it stood at first, and where it stands now.
pub fn names_of(file: &FileChange) -> (&Path, &Path) {
    match &file.to {
        Some(to) => (&file.path, to),
        None => (file.origin.as_ref().unwrap_or(&file.path), &file.path),
    }
}

/// Without the folders that came or went with something that is listed.
pub fn without_implied_folders<'f>(files: &[&'f FileChange]) -> Vec<&'f FileChange> {
    let parents: HashSet<&Path> = files.iter().filter_map(|it| names_of(it).1.parent()).collect();
    let is_implied = |file: &FileChange| {
        file.is_folder
            && matches!(file.kind, Kind::Created | Kind::Deleted)
            && parents.contains(&*file.path)
    };
    files.iter().copied().filter(|file| !is_implied(file)).collect()
}

pub fn print(
    out: &mut Output,
    index: &Index,
    namer: &Namer,
    files: &[&FileChange],
) -> anyhow::Result<()> {
    let mut files = with_renames_joined(&without_implied_folders(files));
    files.sort_by_key(|file| names_of(file).1.as_os_str());
    let mut rows = Vec::new();
    for file in files {
        rows.push(row(index, namer, file)?);
    }
    let changed = |row: &Row| row.lines.added + row.lines.removed;
    let Some(most) = rows.iter().map(changed).max() else { return Ok(()) };
    let name_width = rows.iter().map(|row| row.name.width()).max().unwrap_or(0).min(WIDEST_NAME);
    let number_width = most.to_string().len();
    let scaled = |lines: usize| (lines * WIDEST_BAR).div_ceil(most.max(WIDEST_BAR));
    let mut total = LineCounts::default();
    for row in &rows {
        total += row.lines;
        let padding = " ".repeat(name_width.saturating_sub(row.name.width()));
        let added = out.paint(colour(Kind::Created), "+".repeat(scaled(row.lines.added)));
        let removed = out.paint(colour(Kind::Deleted), "-".repeat(scaled(row.lines.removed)));
        let mut text =
            format!(" {}{padding} | {:>number_width$} {added}{removed}", row.name, changed(row));
        if !row.remarks.is_empty() {
            text = format!("{} ({})", text.trim_end(), escape(&row.remarks.join("; ")));
        }
        out.line(text.trim_end())?;
    }
    Ok(out.line(format_args!(
        " {} changed, {}(+), {}(-)",
        count(rows.len(), "file"),
        count(total.added, "insertion"),
        count(total.removed, "deletion")
    ))?)
}

fn row(index: &Index, namer: &Namer, file: &FileChange) -> anyhow::Result<Row> {
    let slash = if file.is_folder { "/" } else { "" };
    let name = match names_of(file) {
        (old, new) if old == new => format!("{}{slash}", namer.name(new)),
        (old, new) => format!("{}{slash} → {}{slash}", namer.name(old), namer.name(new)),
    };
    let mut remarks = Vec::from_iter(mode_change(file));
    if matches!(file.kind, Kind::Created | Kind::Deleted) {
        remarks.push(file.kind.name().into());
    }
    let mut lines = LineCounts::default();
    match index.texts(file, None)? {
        Ok(texts) => lines = texts.line_counts(),
        Err(_) if file.is_folder || file.kind == Kind::Moved => {}
        Err(_) if file.kind == Kind::Mode && !remarks.is_empty() => {}
        Err(note) => remarks.push(note),
    }
    remarks.extend(file.unsaved.iter().map(|cause| format!("not saved: {cause}")));
    Ok(Row { name, lines, remarks })
}
