//! Finds the workspace.

use std::path::{Path, PathBuf};

use crate::pack::builtin::lists;
use crate::world::World;

/// The git work tree that holds `start`, else `start`. Never `/`, a home or a temp folder
/// itself, unless only `$TMPDIR` makes a work tree one.
pub fn find_workspace(
    start: &Path,
    home: &Path,
    tmpdir: Option<&Path>,
    world: &dyn World,
) -> Option<PathBuf> {
    let is_work_tree = |folder: &Path| world.entry(&folder.join(".git")).is_some();
    let may_be_workspace = |folder: &&Path| {
        !home.starts_with(folder)
            && (Some(*folder) != tmpdir || is_work_tree(folder))
            && folder.parent().is_some_and(|parent| parent != Path::new("/home"))
            && *folder != Path::new("/root")
            && !lists::TEMP_FOLDERS.iter().any(|temp| *folder == Path::new(temp))
    };
    let mut candidates = start.ancestors().take_while(may_be_workspace);
    let work_tree = candidates.clone().find(|folder| is_work_tree(folder));
    work_tree.or_else(|| candidates.next()).map(Path::to_owned)
}
