//! Variables as Hermes Agent finds them: in the environment, then in `$HERMES_HOME/.env`.

use crate::base::encoding;
use crate::base::paths::Paths;

/// The variable's value, unless it is unset or empty.
pub fn var(paths: &Paths, name: &str) -> Option<String> {
    let from_file = || {
        let file = encoding::read(&paths.hermes_home.join(".env"), 1 << 20).ok()?;
        file.text.lines().rev().find_map(|line| value_of(line, name)).map(String::from)
    };
    let is_set = |value: &String| !value.is_empty();
    std::env::var(name).ok().filter(is_set).or_else(from_file).filter(is_set)
}

/// Replaces each `${NAME}`. Fails with the name of a variable that is not set.
pub fn expand<'a>(paths: &Paths, text: &'a str) -> Result<String, &'a str> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((name, after)) = after.split_once('}')
    {
        expanded += before;
        expanded += &var(paths, name).ok_or(name)?;
        rest = after;
    }
    Ok(expanded + rest)
}

fn value_of<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let line = line.trim();
    let (key, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    if key.trim() != name {
        return None;
    }
    let quoted = |quote| Some(value.trim_start().strip_prefix(quote)?.split_once(quote)?.0);
    quoted('"').or_else(|| quoted('\'')).or_else(|| value.split(" #").next().map(str::trim))
}

#[cfg(test)]
mod tests {
    use super::value_of;

    #[test]
    fn quotes_exports_and_comments_are_understood() {
        for line in ["A=1,2", "export A = '1,2' # me", " A=\"1,2\"\r", "A=1,2 # me"] {
            assert_eq!(value_of(line, "A"), Some("1,2"), "{line}");
        }
        assert_eq!(value_of("# A=1", "A"), None);
        assert_eq!(value_of("AB=1", "A"), None);
    }
}
