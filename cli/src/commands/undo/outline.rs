//! Shortening a long list of paths for people: a big folder is one line.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

/// A list of up to this many lines is shown whole.
const MOST_LINES: usize = 20;

/// One path, or a folder that stands for several below it.
pub struct Line<'a> {
    pub path: &'a Path,
    /// Indices into the list.
    pub items: Vec<usize>,
}

/// Sums up folders, the deepest first, until the list is short or only `root`'s own entries are
/// left. Also returns the items for which there is no line even then.
pub fn outline<'a>(paths: &[&'a Path], root: &Path) -> (Vec<Line<'a>>, Vec<usize>) {
    let depth = |path: &Path| path.iter().count();
    let cut = |path: &'a Path, most: usize| {
        // Outside the root, a path's own folder is the least that says where it is.
        let least = if path.starts_with(root) { depth(root) + 1 } else { depth(root).max(3) + 1 };
        path.ancestors().nth(depth(path).saturating_sub(most.max(least))).unwrap_or(path)
    };
    let is_short_at = |most: &usize| {
        let mut lines = HashSet::new();
        paths.iter().all(|path| !lines.insert(cut(path, *most)) || lines.len() <= MOST_LINES)
    };
    let deepest = paths.iter().map(|path| depth(path)).max().unwrap_or(0);
    let most = (0..=deepest).take_while(is_short_at).last().unwrap_or(0);
    let mut groups: BTreeMap<&Path, Vec<usize>> = BTreeMap::new();
    for (index, path) in paths.iter().enumerate() {
        groups.entry(cut(path, most)).or_default().push(index);
    }
    let mut lines = Vec::new();
    for (folder, items) in groups {
        let path = if let [only] = items[..] { paths[only] } else { folder };
        lines.push(Line { path, items });
    }
    let shown = if lines.len() <= MOST_LINES * 2 { lines.len() } else { MOST_LINES };
    let left_out = lines.split_off(shown).into_iter().flat_map(|line| line.items).collect();
    (lines, left_out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_big_folder_is_one_line() {
        let mut paths: Vec<String> = (0..30).map(|n| format!("/w/data/raw/{n}")).collect();
        paths.push("/w/src/a.rs".into());
        let paths: Vec<&Path> = paths.iter().map(Path::new).collect();
        let (lines, left_out) = outline(&paths, Path::new("/w"));
        let shown: Vec<_> =
            lines.iter().map(|line| (line.path.to_str().unwrap(), line.items.len())).collect();
        assert_eq!(shown, [("/w/data/raw", 30), ("/w/src/a.rs", 1)]);
        assert!(left_out.is_empty());
    }
}
