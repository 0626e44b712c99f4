//! Putting a repository's refs, HEAD and stash back. No object is ever removed.

use std::ffi::OsStr;
use std::io;

use super::Git;
use super::snapshot::old_tips;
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

/// The stash is the log of one ref, which can only be added to at its end. Entries are added before
/// any is deleted, so that a kill loses none.
fn take_back_stashes(git: &Git, edit: &RepositoryEdit) -> io::Result<()> {
    if edit.before.stashes.is_empty() {
        return git.output(&["update-ref", "-d", "refs/stash"]).map(drop);
    }
    let mut missing = edit.before.stashes.iter().peekable();
    let mut unwanted = Vec::new();
    for (position, stash) in edit.after.stashes.iter().enumerate() {
        if missing.next_if_eq(&stash).is_none() {
            unwanted.push(position);
        }
    }
    let count = edit.after.stashes.len() + missing.len();
    for stash in missing {
        let message = if stash.message.is_empty() { REASON } else { &stash.message };
        git.output(&["update-ref", "--create-reflog", "-m", message, "refs/stash", &stash.commit])?;
    }
    // Git counts from the newest, so deleting an older one changes no later number.
    for position in unwanted {
        let entry = format!("refs/stash@{{{}}}", count - 1 - position);
        git.output(&["reflog", "delete", "--updateref", "--rewrite", &entry])?;
    }
    Ok(())
}

/// Fails if a commit that is to get its name back leads to objects that are gone. The store has only
/// those that nothing else led to at the time.
pub fn check_history(git: &Git, edit: &RepositoryEdit) -> io::Result<()> {
    let tips = old_tips(edit);
    if tips.is_empty() {
        return Ok(());
    }
    let args = ["rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin"];
    // A damaged ref is no reason to leave the others.
    let known = ["--ignore-missing", "--not", "--all"];
    git.feed(&[&args[..], &known[..]].concat(), (tips.join("\n") + "\n").as_bytes()).map(drop)
}
