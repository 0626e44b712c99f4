//! Variables from the environment and from Hermes Agent's `.env` files.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use hermes_shim_rules::typography;

use crate::base::encoding;
use crate::base::paths::Paths;

const MAX_FILE: u64 = 1 << 20;

/// The variable's value, unless it is unset or empty. The environment outranks the user's files.
pub fn var(paths: &Paths, name: &str) -> Option<String> {
    let from = |folder: &Option<PathBuf>| in_folder(folder.as_ref()?, name);
    from(&paths.hermes.managed)
        .or_else(|| in_environment(name))
        .or_else(|| from(&paths.hermes.profile))
        .or_else(|| in_folder(&paths.hermes_home, name))
}

/// The value that Hermes sees: its profile's file outranks the environment.
pub fn hermes_var(paths: &Paths, name: &str) -> Option<String> {
    let mut folders = paths.hermes.managed.as_deref().into_iter().chain([paths.hermes_profile()]);
    folders.find_map(|folder| in_folder(folder, name)).or_else(|| in_environment(name))
}

/// All that a project's file sets. One that is missing or is no text sets nothing.
pub fn variables_in(file: &Path) -> std::collections::BTreeMap<String, String> {
    let mut values = std::collections::BTreeMap::<String, String>::new();
    // A named pipe, as some secret managers mount, would be waited for.
    let Some(Ok(decoded)) = file.is_file().then(|| encoding::read(file, MAX_FILE)) else {
        return values;
    };
    for (name, value) in entries(&decoded.text).flatten() {
        let (value, _) = expand(value, |name| values.get(name).cloned());
        if value.len() < 1 << 14 {
            values.insert(name.to_owned(), value);
        }
    }
    values
}

/// Replaces each `${NAME}` and `${NAME:-default}`. Also gives the first name that had no value.
pub fn expand(text: &str, var: impl Fn(&str) -> Option<String>) -> (String, Option<&str>) {
    let mut expanded = String::new();
    let mut rest = text;
    let mut unset = None;
    while let Some((before, after)) = rest.split_once("${")
        && let Some((name, after)) = after.split_once('}')
    {
        let (name, default) = name.split_once(":-").map_or((name, None), |(n, d)| (n, Some(d)));
        expanded += before;
        match var(name).as_deref().or(default) {
            Some(value) => expanded += value,
            None => unset = unset.or(Some(name)),
        }
        rest = after;
    }
    (expanded + rest, unset)
}

/// What keeps a `.env` file, or a line of it, from being read. No message quotes a value.
pub fn warnings(paths: &Paths) -> Vec<String> {
    let mut folders = vec![&paths.hermes_home];
    folders.extend(paths.hermes.profile.iter().chain(&paths.hermes.managed));
    folders.dedup();
    let warning = |file: PathBuf| match encoding::read(&file, MAX_FILE) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            None
        }
        Err(error) => Some(format!("using nothing from {}: {error}", file.display())),
        Ok(decoded) => {
            let stray = || Some((entries(&decoded.text).find_map(Result::err)?, NO_ASSIGNMENT));
            let (line, cause) = decoded.flaw().or_else(stray)?;
            Some(format!("{}, line {line}: {cause}", file.display()))
        }
    };
    folders.into_iter().filter_map(|folder| warning(folder.join(".env"))).collect()
}

const NO_ASSIGNMENT: &str = "sets nothing; write NAME=value, or put # before it";

fn in_environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn in_folder(folder: &Path, name: &str) -> Option<String> {
    value_in(&encoding::read(&folder.join(".env"), MAX_FILE).ok()?.text, name)
}

fn value_in(text: &str, name: &str) -> Option<String> {
    let mut values = std::collections::HashMap::<&str, String>::new();
    // Most files lack most names, and `check` asks for one at every start.
    for (key, value) in entries(text.contains(name).then_some(text)?).flatten() {
        let earlier = |name: &str| values.get(name).cloned().or_else(|| in_environment(name));
        let (value, _) = expand(value, earlier);
        // A few lines that each double the last would fill the memory.
        values.insert(key, Some(value).filter(|value| value.len() < 1 << 14).unwrap_or_default());
    }
    values.remove(name).map(|value| typography::visible(&value)).filter(|value| !value.is_empty())
}

/// Each name with its value, or the number of a line that is neither that nor a comment.
fn entries(text: &str) -> impl Iterator<Item = Result<(&str, &str), usize>> {
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            let start = typography::trim_start(rest);
            let line = start.lines().next()?;
            rest = &start[line.len()..];
            if line.starts_with('#') {
                continue;
            }
            let Some((name, after)) = assignment(line) else {
                return Some(Err(text[..text.len() - start.len()].matches('\n').count() + 1));
            };
            // A quoted value may run over several lines.
            let quoted = &start[line.len() - after.len()..];
            let closed = ['"', '\''].iter().find_map(|q| quoted.strip_prefix(*q)?.split_once(*q));
            if let Some((value, tail)) = closed {
                rest = tail.find('\n').map_or("", |end| &tail[end..]);
                return Some(Ok((name, value)));
            }
            let comment = [" #", "\t#"].iter().filter_map(|mark| after.find(mark)).min();
            return Some(Ok((
                name,
                typography::unquoted(&after[..comment.unwrap_or(after.len())]),
            )));
        }
    })
}

/// The name, and all that follows the `=`.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, after) = line.split_once('=')?;
    let exported = name.strip_prefix("export").filter(|rest| rest.starts_with(char::is_whitespace));
    let name = typography::unquoted(exported.unwrap_or(name));
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let value = typography::trim_start(after);
    let is_comment = value.starts_with('#') && value.len() < after.len();
    let value = if is_comment { &value[value.len()..] } else { value };
    (!name.is_empty() && name.chars().all(is_plain)).then_some((name, value))
}

#[cfg(test)]
mod tests {
    use super::{entries, value_in};

    #[test]
    fn a_value_reads_the_same_however_it_is_written() {
        for text in [
            "A=1,2",
            "export A = '1,2' # me",
            "export\tA=1,2\t# me",
            " A=\"1,2\"\r",
            "A=0\nA=1,2 # me",
            "\u{200b}A\u{a0}=\u{a0}“1,2”\u{200b}",
            "B=1\nA=${B},${DOTENV_TEST_UNSET:-2}",
            "A=1,2\nB=\"\nA=3\n\"",
        ] {
            assert_eq!(value_in(text, "A").as_deref(), Some("1,2"), "{text}");
        }
        for text in ["# A=1", "AB=1", "A=", "A= # none\nB=1"] {
            assert_eq!(value_in(text, "A"), None, "{text}");
        }
    }

    #[test]
    fn a_line_that_sets_nothing_is_found() {
        assert_eq!(entries("# a\r\n\r\nK='x\ny'\nA: 1\n").find_map(Result::err), Some(5));
    }
}
