//! Shortening a long list of paths for people: a repository is one line, and a big folder another.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use crate::undo::git::layout::named_repository as repository_of;

/// A list of up to this many lines is shown whole.
const MOST_LINES: usize = 20;

/// One path, or a folder that stands for so many below it.
pub struct Line<'a> {
    pub path: &'a Path,
    /// Indices into the list.
    pub items: Vec<usize>,
    pub is_summary: bool,
}

/// Sums up folders, the deepest first, until the list is short or only `root`'s own entries are left.
pub fn outline<'a>(paths: &[&'a Path], root: &Path, is_whole: bool) -> Vec<Line<'a>> {
    let depth = |path: &Path| path.iter().count();
    let cut = |path: &'a Path, most: usize| {
        let repository = repository_of(path).filter(|_| !is_whole);
        let path = repository.unwrap_or(path);
        // Outside the root, a path's own folder is the least that says where it is.
        let least = if path.starts_with(root) { depth(root) + 1 } else { depth(root).max(3) + 1 };
        path.ancestors().nth(depth(path).saturating_sub(most.max(least))).unwrap_or(path)
    };
    let lines_at = |most: usize| {
        paths.iter().map(|path| cut(path, most)).collect::<std::collections::HashSet<_>>().len()
    };
    let deepest = paths.iter().map(|path| depth(path)).max().unwrap_or(0);
    let most = match is_whole {
        true => deepest,
        false => (0..=deepest).take_while(|&most| lines_at(most) <= MOST_LINES).last().unwrap_or(0),
    };
    let mut groups: HashMap<&Path, Vec<usize>> = HashMap::new();
    paths
        .iter()
        .enumerate()
        .for_each(|(index, path)| groups.entry(cut(path, most)).or_default().push(index));
    let line = |(folder, items): (&'a Path, Vec<usize>)| match items[..] {
        [only] if repository_of(folder).is_none() || is_whole => {
            (paths[only], Line { path: paths[only], items, is_summary: false })
        }
        _ => (folder, Line { path: folder, items, is_summary: true }),
    };
    groups.into_iter().map(line).collect::<BTreeMap<_, _>>().into_values().collect()
}

/// The lines to show, and how many items they leave out.
pub fn clip<'l, 'a>(lines: &'l [Line<'a>], is_whole: bool) -> (&'l [Line<'a>], usize) {
    let (shown, rest) = lines.split_at(if is_whole || lines.len() <= MOST_LINES * 2 {
        lines.len()
    } else {
        MOST_LINES
    });
    (shown, rest.iter().map(|line| line.items.len()).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_big_folder_and_a_repository_are_one_line_each() {
        let mut paths: Vec<String> = (0..30).map(|n| format!("/w/data/raw/{n}")).collect();
        paths.extend(["/w/src/a.rs", "/w/.git/HEAD", "/w/.git/refs/heads/main"].map(String::from));
        let paths: Vec<&Path> = paths.iter().map(Path::new).collect();
        let lines = outline(&paths, Path::new("/w"), false);
        let shown: Vec<_> =
            lines.iter().map(|line| (line.path.to_str().unwrap(), line.items.len())).collect();
        assert_eq!(shown, [("/w/.git", 2), ("/w/data/raw", 30), ("/w/src/a.rs", 1)]);
        assert_eq!(outline(&paths, Path::new("/w"), true).len(), 33);
    }
}
