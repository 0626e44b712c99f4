//! Matches paths against those of the packs, which may start at a home.

use super::{below, components};
use crate::glob;

/// What `~` and `$HERMES_HOME` stand for. `~` is also any other user's home.
#[derive(Clone, Copy)]
pub(crate) struct Homes<'h> {
    pub user: &'h str,
    pub hermes: &'h str,
}

impl Homes<'_> {
    /// Whether a path lies under one of a pack's paths, and under none of their exceptions.
    pub fn is_among(self, path: &str, patterns: &[impl AsRef<str>]) -> bool {
        let homes = [below(path, self.user), below(path, "/root"), in_any_home(path)];
        let fits = |pattern: &str| match pattern.split_once('/') {
            Some(("", rest)) => path.starts_with('/') && starts_as(path, rest),
            Some(("~", rest)) => homes.iter().flatten().any(|inner| starts_as(inner, rest)),
            Some(("$HERMES_HOME", rest)) => {
                below(path, self.hermes).is_some_and(|inner| starts_as(inner, rest))
            }
            Some(("**", rest)) => {
                path.match_indices('/').any(|(at, _)| starts_as(&path[at..], rest))
            }
            _ => false,
        };
        let patterns = patterns.iter().map(AsRef::as_ref);
        let by_exception = |pattern: &str| match pattern.strip_prefix('!') {
            Some(name) if name.starts_with('*') && !name.contains('/') => glob::matches(name, path),
            Some(exception) => fits(exception),
            None => false,
        };
        patterns.clone().any(fits) && !patterns.into_iter().any(by_exception)
    }
}

fn in_any_home(path: &str) -> Option<&str> {
    Some(below(path, "/home").or(below(path, "/Users"))?.split_once('/')?.1)
}

/// Whether the path's first names match the pattern's.
pub(super) fn starts_as(path: &str, pattern: &str) -> bool {
    // Most patterns fail within their first letters, which is cheap to see.
    let letters =
        pattern.bytes().take_while(|byte| !matches!(byte, b'*' | b'?' | b'[' | b'\\' | b'/'));
    if letters.zip(path.bytes().skip_while(|&byte| byte == b'/')).any(|(wanted, it)| wanted != it) {
        return false;
    }
    let mut names = components(path);
    components(pattern).all(|wanted| names.next().is_some_and(|name| glob::matches(wanted, name)))
}
