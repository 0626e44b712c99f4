//! Putting a repository's refs, HEAD and stash back. No object is ever removed.

use std::ffi::OsStr;
use std::io;

use super::Git;
use crate::undo::model::{Name, RepositoryEdit};

const REASON: &str = "hermes-shim: undo";

/// Git checks that each ref still has the value that the edit left, and changes all or none.
pub fn take_back_refs(git: &Git, edit: &RepositoryEdit) -> io::Result<()> {
    let mut deletions = Vec::new();
    let mut updates = Vec::new();
    let mut symbolic = Vec::new();
    for name in edit.changed_refs() {
        let wanted = edit.before.refs.get(name);
        let left = edit.after.refs.get(name);
        if let Some(target) = wanted.and_then(Name::symbolic_target) {
            symbolic.push((name, target));
            continue;
        }
        let mut words: Vec<&[u8]> = match (wanted, left) {
            (Some(wanted), None) => vec![b"create", name.bytes(), wanted.bytes()],
            (Some(wanted), Some(_)) => vec![b"update", name.bytes(), wanted.bytes()],
            (None, _) => vec![b"delete", name.bytes()],
        };
        words.extend(left.filter(|left| left.symbolic_target().is_none()).map(Name::bytes));
        let script = if wanted.is_none() { &mut deletions } else { &mut updates };
        script.extend(words.join(&b' '));
        script.push(b'\n');
    }
    // `a` and `a/b` cannot exist together, and git will not exchange them in one transaction.
    let clashes = |old: &Name| {
        edit.after
            .refs
            .keys()
            .any(|new| new != old && (new.starts_with(&**old) || old.starts_with(&**new)))
    };
    let scripts = match edit.before.refs.keys().any(clashes) {
        true => vec![deletions, updates],
        false => vec![[deletions, updates].concat()],
    };
    for script in scripts.iter().filter(|script| !script.is_empty()) {
        git.feed(&["update-ref", "-m", REASON, "--no-deref", "--stdin"], script)?;
    }
    for (name, target) in symbolic {
        point(git, name.as_os_str(), &target)?;
    }
    if edit.before.head != edit.after.head {
        match edit.before.branch() {
            Some(branch) => point(git, "HEAD".as_ref(), &branch)?,
            None => {
                let commit = edit.before.head.to_string_lossy();
                git.output(&["update-ref", "-m", REASON, "--no-deref", "HEAD", &commit])?;
            }
        }
    }
    if edit.changes_stashes() {
        take_back_stashes(git, edit)?;
    }
    Ok(())
}

fn point(git: &Git, name: &OsStr, target: &Name) -> io::Result<()> {
    let args = ["symbolic-ref".as_ref(), "-m".as_ref(), REASON.as_ref(), name, target.as_os_str()];
    git.output(&args).map(drop)
}

/// The stash is the log of one ref, which can only be added to or cut.
fn take_back_stashes(git: &Git, edit: &RepositoryEdit) -> io::Result<()> {
    let pairs = edit.before.stashes.iter().zip(&edit.after.stashes);
    let shared = pairs.take_while(|(before, after)| before == after).count();
    if shared == 0 {
        git.output(&["update-ref", "-d", "refs/stash"])?;
    } else {
        for _ in shared..edit.after.stashes.len() {
            git.output(&["reflog", "delete", "--updateref", "--rewrite", "refs/stash@{0}"])?;
        }
    }
    for stash in &edit.before.stashes[shared..] {
        let message = if stash.message.is_empty() { REASON } else { &stash.message };
        git.output(&["update-ref", "--create-reflog", "-m", message, "refs/stash", &stash.commit])?;
    }
    Ok(())
}
