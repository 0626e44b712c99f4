//! Changes as a diff that `git apply` takes. What it could not take stands between the patches, in
//! lines that it skips.

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::path::Path;

use anstyle::Style;

use super::access::Access;
use super::names::{Namer, printable, printable_line};
use super::output::{BOLD, Output, colour};
use super::stat::{names_of, with_renames_joined, without_implied_folders};
use crate::base::text::escape;
use crate::undo::lines::differing_parts;
use crate::undo::{FileChange, Kind, Text, Texts, disk};

/// On a terminal, a longer line is cut down to what has changed in it.
const LONG_LINE: usize = 400;
const CONTEXT_IN_LINE: usize = 60;
const ESCAPE: u8 = 0x1b;

pub struct Patch<'a> {
    pub access: &'a Access,
    pub namer: &'a Namer,
    /// Its paths start here, as git's do at the top of the work tree.
    pub root: &'a Path,
    /// It leads up to the present, and is meant to be applied.
    pub is_net: bool,
}

impl Patch<'_> {
    pub fn print(&self, out: &mut Output, files: &[&FileChange]) -> anyhow::Result<()> {
        let mut shown = with_renames_joined(&without_implied_folders(files));
        let renames = shown.iter().map(|file| names_of(file)).filter(|(old, new)| old != new);
        let given_up: HashSet<&Path> = renames.map(|(old, _)| old).collect();
        // `git apply -R` goes from the end, and a name must be free before a rename takes it back.
        let takes_a_name = |file: &FileChange| {
            file.kind == Kind::Created && file.path.ancestors().any(|it| given_up.contains(it))
        };
        shown.sort_by_key(|file| (takes_a_name(file), names_of(file).1.as_os_str()));
        for file in shown {
            match self.access.index.texts(file, self.access.secrets_of())? {
                Ok(texts) => self.print_texts(out, file, texts)?,
                Err(note) => self.print_without_text(out, file, &note)?,
            }
            if self.is_net && file.is_folder && file.kind == Kind::Moved {
                self.print_carried_files(out, file, files)?;
            }
        }
        Ok(())
    }

    fn inner_names<'f>(&self, file: &'f FileChange) -> Option<(&'f Path, &'f Path)> {
        let (old, new) = names_of(file);
        old.strip_prefix(self.root).ok().zip(new.strip_prefix(self.root).ok())
    }

    fn print_note(&self, out: &mut Output, file: &FileChange, note: &str) -> io::Result<()> {
        let start =
            out.paint(BOLD, format!("{} {}", file.kind.name(), self.namer.name(&file.path)));
        match &file.to {
            Some(to) => out.line(format_args!("{start} → {}", self.namer.name(to))),
            None => out.line(format_args!("{start} ({})", escape(note))),
        }
    }

    fn print_without_text(
        &self,
        out: &mut Output,
        file: &FileChange,
        note: &str,
    ) -> io::Result<()> {
        let modes =
            file.before().zip(file.after()).filter(|(old, new)| old.is_file() && new.is_file());
        let modes = modes.map(|(old, new)| (git_mode(old.mode), git_mode(new.mode)));
        let modes = modes.filter(|(old, new)| old != new);
        let names = self.inner_names(file).filter(|_| !file.is_folder);
        let names = names.filter(|(old, new)| old != new || modes.is_some());
        if names.is_none() || !matches!(file.kind, Kind::Moved | Kind::Mode) {
            self.print_note(out, file, note)?;
        }
        match names {
            Some((old, new)) => print_header(out, old, new, &mode_lines(modes)),
            None => Ok(()),
        }
    }

    fn print_texts(&self, out: &mut Output, file: &FileChange, texts: Texts) -> io::Result<()> {
        let Some((old_name, new_name)) = self.inner_names(file) else {
            self.print_note(out, file, "outside the workspace")?;
            return self.print_hunks(out, &texts.hunks(), "  ");
        };
        let mode = |text: &Option<Text>| text.as_ref().map(|text| git_mode(text.mode));
        let lines = match (mode(&texts.old), mode(&texts.new)) {
            (None, None) => return Ok(()),
            (None, Some(new)) => vec![format!("new file mode {new:o}")],
            (Some(old), None) => vec![format!("deleted file mode {old:o}")],
            // For git, a file that has become a link was deleted first.
            (Some(old), Some(new)) if (old ^ new) & libc::S_IFMT != 0 => {
                self.print_texts(out, file, Texts { old: texts.old, new: None })?;
                return self.print_texts(out, file, Texts { old: None, new: texts.new });
            }
            (Some(old), Some(new)) => mode_lines((old != new).then_some((old, new))),
        };
        let old_name = if texts.old.is_some() { old_name } else { new_name };
        let new_name = if texts.new.is_some() { new_name } else { old_name };
        let hunks = texts.hunks();
        if hunks.is_empty() && lines.is_empty() && old_name == new_name {
            return self.print_note(out, file, "no line differs");
        }
        print_header(out, old_name, new_name, &lines)?;
        if !hunks.is_empty() {
            out.styled_line(BOLD, format!("--- {}", side("a/", old_name, &texts.old)))?;
            out.styled_line(BOLD, format!("+++ {}", side("b/", new_name, &texts.new)))?;
        }
        self.print_hunks(out, &hunks, "")
    }

    /// Git knows no folders, and the record does not know what was in one that moved. The disk does.
    fn print_carried_files(
        &self,
        out: &mut Output,
        folder: &FileChange,
        files: &[&FileChange],
    ) -> io::Result<()> {
        let Some((old, new)) = self.inner_names(folder) else { return Ok(()) };
        let standing = files.iter().filter(|file| file.kind != Kind::Deleted);
        let listed: HashSet<&Path> = standing.map(|file| names_of(file).1).collect();
        let moved: HashSet<&Path> = files.iter().filter_map(|file| file.to.as_deref()).collect();
        let top = names_of(folder).1;
        let mut carried = Vec::new();
        let walked = disk::walk(top, |path, state| {
            if !state.is_folder() && !listed.contains(path) {
                carried.extend(path.strip_prefix(top).map(Path::to_owned));
            }
            !moved.contains(path) && !path.ends_with(".git")
        });
        if let Err(error) = walked {
            return out.line(format_args!("  what was in it is not known: {error}"));
        }
        carried.sort();
        for inner in carried {
            print_header(out, &old.join(&inner), &new.join(&inner), &[])?;
        }
        Ok(())
    }

    fn print_hunks(&self, out: &mut Output, hunks: &[u8], indent: &str) -> io::Result<()> {
        let Some(hunks) = hunks.strip_suffix(b"\n") else { return Ok(()) };
        let lines: Vec<&[u8]> = hunks.split(|&byte| byte == b'\n').collect();
        if out.is_terminal {
            return print_for_reading(out, &lines, indent);
        }
        for line in lines {
            out.bytes(indent.as_bytes())?;
            // A pipe may end at a terminal.
            match line.contains(&ESCAPE) && !self.is_net {
                true => out.bytes(printable_line(line).as_bytes())?,
                false => out.bytes(line)?,
            }
            out.bytes(b"\n")?;
        }
        Ok(())
    }
}

fn print_for_reading(out: &mut Output, lines: &[&[u8]], indent: &str) -> io::Result<()> {
    let lines: Vec<String> = lines.iter().map(|line| printable_line(line)).collect();
    let is_edit = |line: &String| line.starts_with(['-', '+', '\\']);
    for run in lines.chunk_by(|one, other| is_edit(one) && is_edit(other)) {
        let signed = |sign| (0..run.len()).filter(move |&at| run[at].starts_with(sign));
        let mut parts: Vec<Option<Range<usize>>> = vec![None; run.len()];
        if signed('-').count() == signed('+').count() {
            for (old, new) in signed('-').zip(signed('+')) {
                let (old_part, new_part) = differing_parts(&run[old][1..], &run[new][1..]);
                parts[old] = Some(old_part);
                parts[new] = Some(new_part);
            }
        }
        for (line, part) in run.iter().zip(parts) {
            let style = match line.as_bytes().first() {
                Some(b'-') => colour(Kind::Deleted),
                Some(b'+') => colour(Kind::Created),
                Some(b'@') => colour(Kind::Moved),
                _ => Style::new(),
            };
            let text = match part {
                Some(part) => with_part_marked(out, style, line, part),
                None => out.paint(style, line),
            };
            out.line(format_args!("{indent}{text}"))?;
        }
    }
    Ok(())
}

/// `part` counts from after the line's sign.
fn with_part_marked(out: &Output, style: Style, line: &str, part: Range<usize>) -> String {
    let (sign, text) = line.split_at(1);
    let mut before = text[..part.start].to_owned();
    let mut after = text[part.end..].to_owned();
    if text.len() > LONG_LINE {
        if let Some((at, _)) = before.char_indices().nth_back(CONTEXT_IN_LINE) {
            before.replace_range(..at, "…");
        }
        if let Some((at, _)) = after.char_indices().nth(CONTEXT_IN_LINE) {
            after.replace_range(at.., "…");
        }
    }
    let start = out.paint(style, format!("{sign}{before}"));
    [start, out.paint(style.invert(), &text[part]), out.paint(style, after)].concat()
}

fn git_mode(mode: u32) -> u32 {
    match mode & libc::S_IFMT {
        libc::S_IFLNK => 0o120_000,
        _ if mode & 0o100 != 0 => 0o100_755,
        _ => 0o100_644,
    }
}

fn mode_lines(modes: Option<(u32, u32)>) -> Vec<String> {
    let lines = modes.map(|(old, new)| [format!("old mode {old:o}"), format!("new mode {new:o}")]);
    lines.into_iter().flatten().collect()
}

fn print_header(out: &mut Output, old: &Path, new: &Path, modes: &[String]) -> io::Result<()> {
    out.styled_line(BOLD, format!("diff --git {} {}", quoted("a/", old), quoted("b/", new)))?;
    for line in modes {
        out.styled_line(BOLD, line)?;
    }
    if old != new {
        out.styled_line(BOLD, format!("rename from {}", quoted("", old)))?;
        out.styled_line(BOLD, format!("rename to {}", quoted("", new)))?;
    }
    Ok(())
}

fn side(prefix: &str, name: &Path, text: &Option<Text>) -> String {
    match quoted(prefix, name) {
        _ if text.is_none() => "/dev/null".into(),
        // A tab tells `patch` where such a name ends.
        name if name.contains(' ') => name + "\t",
        name => name,
    }
}

/// As git writes a name: one with an unusual byte is a C string.
fn quoted(prefix: &str, name: &Path) -> String {
    let bytes = name.as_os_str().as_encoded_bytes();
    let plain = printable(bytes);
    if !plain.contains(['\\', '"']) {
        return format!("{prefix}{plain}");
    }
    let spell = |&byte: &u8| match byte {
        b'\\' | b'"' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{prefix}{}\"", bytes.iter().map(spell).collect::<String>())
}
