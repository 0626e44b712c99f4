//! Paths by what they are: vital, protected, scratch or somebody's data.
//!
//! A path here is a value (see [`crate::value`]), so it may hold wildcards and holes.

mod file_test;
mod footprints;
mod git_folder;
mod homes;
mod name_pattern;
mod output;
mod places;
mod precious;
mod remove;
mod repository;
mod resolve;
mod scratch;
mod selection;
mod workspace;
mod write;

pub(crate) use file_test::FileTest;
pub(crate) use footprints::Footprints;
pub(crate) use homes::Homes;
pub(crate) use output::is_regenerable_name;
pub(crate) use places::Landmarks;
pub(crate) use precious::is_precious_name;
pub(crate) use remove::{MANY_FILES, Removal};
pub(crate) use repository::Repositories;
pub(crate) use resolve::LONGEST_PATH;
pub(crate) use selection::{Filter, Selection};
pub use workspace::find_workspace;

use crate::{glob, value};

pub(crate) fn basename(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// The folder that holds an absolute path.
pub(crate) fn parent(path: &str) -> &str {
    match path.rfind('/') {
        Some(0) | None => "/",
        Some(at) => &path[..at],
    }
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

fn components(path: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    path.split('/').filter(|name| !name.is_empty())
}

/// What is left of `path` below `folder`, if it is that folder or lies in it.
pub(crate) fn below<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Whether `path`, whatever its wildcards and holes turn out to be, may be or hold `inner`.
fn may_hold(path: &str, inner: &str) -> bool {
    let mut names = components(inner);
    components(path).all(|wanted| {
        names.next().is_some_and(|name| match value::is_exact(wanted) {
            true => wanted == name,
            false => !wanted.contains(value::FRESH) && glob::matches(&value::to_glob(wanted), name),
        })
    })
}

/// Whether a name matches one of a list's globs.
pub(crate) fn is_listed(list: &[&str], name: &str) -> bool {
    list.iter().any(|pattern| glob::matches(pattern, name))
}
