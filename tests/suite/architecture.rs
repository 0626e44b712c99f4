//! `cli/src` has the shape that the map in `docs/architecture.md` draws.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const MOST_MODULES: usize = 15;
const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");

/// The row of each module in the map. Row 0 is the top.
fn rows() -> BTreeMap<&'static str, usize> {
    let (_, map) = include_str!("../../docs/architecture.md").split_once("| Modules |").unwrap();
    let lines = map.lines().skip(2).take_while(|line| line.starts_with('|'));
    let names = |line: &'static str| line.split('|').nth(1).unwrap().split('`').skip(1).step_by(2);
    lines.enumerate().flat_map(|(row, line)| names(line).map(move |name| (name, row))).collect()
}

fn rust_files(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|end| end == "rs")).collect()
}

/// The names from the crate's root down to the file's module.
fn module_path(file: &Path) -> Vec<String> {
    let relative = file.strip_prefix(SOURCE).unwrap().with_extension("");
    let names = relative.iter().map(|name| name.to_str().unwrap().to_owned());
    names.filter(|name| !["mod", "lib", "main"].contains(&name.as_str())).collect()
}

/// The first name of each path that starts with `root`, also within `root{a, b::{c, d}}`.
fn names_after<'a>(code: &'a str, root: &str) -> BTreeSet<&'a str> {
    let first_name = |text: &'a str| {
        text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    };
    let mut names = BTreeSet::new();
    for rest in code.split(root).skip(1) {
        names.insert(first_name(rest));
        let mut depth = 0;
        for (at, letter) in rest.char_indices() {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            match (depth, letter) {
                (..=0, _) => break,
                (1, '{' | ',') => drop(names.insert(first_name(&rest[at + 1..]))),
                _ => {}
            }
        }
    }
    names.remove("");
    names
}

#[test]
fn grouped_imports_are_seen() {
    let code =
        "use crate::{audit, base::{paths, text},\n config::Mode,\n}; crate::scan::text(a, b)";
    assert_eq!(names_after(code, "crate::"), ["audit", "base", "config", "scan"].into());
}

/// No circle is possible when every import leads to a lower row.
#[test]
fn imports_go_downward_only() {
    let rows = rows();
    let mut faults = Vec::new();
    assert!(rows.len() <= MOST_MODULES, "too many modules at the top: {rows:?}");
    for file in rust_files(SOURCE.as_ref()) {
        let path = module_path(&file);
        let Some(own) = path.first().map(String::as_str) else { continue };
        let own_row = rows.get(own).unwrap_or_else(|| panic!("the map has no row for `{own}`"));
        let text = fs::read_to_string(&file).unwrap();
        let code: Vec<_> =
            text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        let code = code.join("\n");
        let mut imports = names_after(&code, "crate::");
        let climbed = names_after(&code, &"super::".repeat(path.len()));
        imports.extend(climbed.into_iter().filter(|name| rows.contains_key(name)));
        for name in imports {
            if name != own && rows.get(name).is_none_or(|row| row <= own_row) {
                faults.push(format!("{} imports `{name}`", file.display()));
            }
        }
    }
    assert!(faults.is_empty(), "imports that do not go downward: {faults:#?}");
}
