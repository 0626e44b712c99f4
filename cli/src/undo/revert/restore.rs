//! Putting one thing back. It is prepared under another name and then renamed, so that it is whole,
//! old or new, at every moment.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, RenameFlags};
use nix::sys::stat::{Mode, SFlag, UtimensatFlags, mkdirat, mknodat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{UnlinkatFlags, fchownat, linkat, symlinkat, unlinkat};

use super::disk::rename;
use super::tree::Goal;
use crate::undo::bytes;
use crate::undo::format::{ChangeId, Content, Look, Op};
use crate::undo::history::{History, Record};
use crate::undo::spot::{Spot, path_of};

/// A larger file that the store has a link to goes back itself, which takes no time and no room.
const LARGEST_COPIED: u64 = 64 << 20;

pub struct Restorer<'a> {
    pub history: &'a History,
    pub spot: &'a Spot,
    pub now: Option<&'a Look>,
    pub goal: &'a Goal<'a>,
}

impl Restorer<'_> {
    /// `sibling` is another name of the very file that is wanted.
    pub fn apply(&self, op: Op, sibling: Option<&Path>) -> io::Result<()> {
        let spot = self.spot;
        let Some(wanted) = &self.goal.look else {
            let is_folder = self.now.is_some_and(Look::is_folder);
            return Ok(unlinkat(
                &spot.folder,
                &*spot.name,
                if is_folder { UnlinkatFlags::RemoveDir } else { UnlinkatFlags::NoRemoveDir },
            )?);
        };
        match (op, self.goal.source) {
            (Op::Write, source) => {
                let file = with_write_right(spot, || spot.open_with(OFlag::O_WRONLY))?;
                if let Some(id) = source.and_then(|source| source.blob) {
                    let old = self.history.blobs.read(id)?;
                    file.set_len(0)?;
                    bytes::copy(&old, &file, wanted.size)?;
                }
                file.set_len(wanted.size)?;
                set_form(spot, wanted)
            }
            (Op::Mode, _) | (_, None) => set_form(spot, wanted),
            (_, Some(source)) => self.replace(wanted, source, sibling),
        }
    }

    fn replace(&self, wanted: &Look, source: &Record, sibling: Option<&Path>) -> io::Result<()> {
        // The same name each time, so that a second run clears away a killed one's draft.
        let draft =
            self.spot.beside(format!(".hermes-shim-undo.{}", self.history.session.header.run_id));
        let discard = || {
            [UnlinkatFlags::NoRemoveDir, UnlinkatFlags::RemoveDir]
                .into_iter()
                .any(|kind| unlinkat(&draft.folder, &*draft.name, kind).is_ok())
        };
        let prepared = match self.prepare(&draft, wanted, source, sibling) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && discard() => {
                self.prepare(&draft, wanted, source, sibling)
            }
            prepared => prepared,
        };
        let flags =
            if self.now.is_some() { RenameFlags::empty() } else { RenameFlags::RENAME_NOREPLACE };
        let given_back = prepared
            .and_then(|given_back| rename(&draft, self.spot, flags).map(|()| given_back))
            .inspect_err(|_| {
                discard();
            })?;
        // A rename onto another name of the same file does nothing.
        if sibling.is_some() {
            discard();
        }
        given_back.map_or(Ok(()), |id| self.history.blobs.remove(id))
    }

    /// Returns the saved file, if the draft is that file itself.
    fn prepare(
        &self,
        draft: &Spot,
        wanted: &Look,
        source: &Record,
        sibling: Option<&Path>,
    ) -> io::Result<Option<ChangeId>> {
        let (folder, name, mut given_back) = (&draft.folder, &*draft.name, None);
        if let Some(other) = sibling.and_then(|path| Spot::open(path).ok()) {
            match linkat(&other.folder, &*other.name, folder, name, AtFlags::empty()) {
                Err(nix::Error::EXDEV | nix::Error::EPERM | nix::Error::EMLINK) => {}
                linked => return Ok(linked.map(|()| None)?),
            }
        }
        match (&wanted.target, source.blob) {
            (Some(target), _) => symlinkat(&target.0, folder, name)?,
            _ if wanted.is_folder() => {
                mkdirat(folder, name, Mode::S_IRWXU)?;
                bytes::set_attributes(&draft.read()?, &source.change.attributes);
            }
            (_, Some(id)) => given_back = self.fill(draft, wanted, source, id)?.then_some(id),
            _ if wanted.is_file() => return Err(io::ErrorKind::NotFound.into()),
            _ if matches!(wanted.kind(), libc::S_IFIFO | libc::S_IFSOCK) => {
                mknodat(folder, name, SFlag::from_bits_truncate(wanted.kind()), Mode::S_IRUSR, 0)?
            }
            _ => return Err(io::Error::other("it was a device, which is not saved")),
        }
        set_form(draft, wanted)?;
        // As with git, new content gets the present time, so that `make` notices.
        let mtime = match self.now {
            None => TimeSpec::new(
                wanted.mtime.div_euclid(1_000_000_000),
                wanted.mtime.rem_euclid(1_000_000_000),
            ),
            Some(_) => TimeSpec::UTIME_NOW,
        };
        let _ =
            utimensat(folder, name, &TimeSpec::UTIME_OMIT, &mtime, UtimensatFlags::NoFollowSymlink);
        Ok(given_back)
    }

    /// Gives the draft its content, and says whether it is the saved file itself.
    fn fill(&self, draft: &Spot, wanted: &Look, source: &Record, id: ChangeId) -> io::Result<bool> {
        let is_original = source.change.content == Content::Link && self.goal.tail.is_none();
        let link = || {
            is_original
                && linkat(
                    AT_FDCWD,
                    &self.history.blobs.path(id),
                    &draft.folder,
                    &*draft.name,
                    AtFlags::empty(),
                )
                .is_ok()
        };
        let old = self.history.blobs.read(id);
        if (wanted.size > LARGEST_COPIED && self.now.is_none() || old.is_err()) && link() {
            return Ok(true);
        }
        let (old, new) = (old?, draft.open_with(OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL)?);
        let copied = if bytes::reflink(&old, &new) {
            new.set_len(wanted.size)
        } else {
            bytes::copy(&old, &new, wanted.size)
        };
        if copied.is_err()
            && unlinkat(&draft.folder, &*draft.name, UnlinkatFlags::NoRemoveDir).is_ok()
            && link()
        {
            return Ok(true);
        }
        let attributes = if source.change.content == Content::Link {
            &bytes::attributes(&old)
        } else {
            &source.change.attributes
        };
        bytes::set_attributes(&new, attributes);
        copied.map(|()| false)
    }
}

/// Sets the owner, where this user may, and the mode.
fn set_form(spot: &Spot, wanted: &Look) -> io::Result<()> {
    let Some(now) = spot.look()? else { return Err(io::ErrorKind::NotFound.into()) };
    if now.owner != wanted.owner {
        let set = |user: Option<u32>| {
            fchownat(
                &spot.folder,
                &*spot.name,
                user.map(From::from),
                Some(wanted.owner.1.into()),
                AtFlags::AT_SYMLINK_NOFOLLOW,
            )
        };
        let _ = set(Some(wanted.owner.0)).or_else(|_| set(None));
    }
    if wanted.target.is_some() {
        return Ok(());
    }
    set_mode(&spot.open_with(OFlag::O_PATH)?, wanted.mode)
}

/// By way of the open file, as `chmod` by name would follow a link.
fn set_mode(file: &impl std::os::fd::AsRawFd, mode: u32) -> io::Result<()> {
    fs::set_permissions(path_of(file), Permissions::from_mode(mode & 0o7777))
}

/// Does `work`, and if that is forbidden, once more with the spots' folders opened to their owner.
pub fn with_rights(spots: &[&Spot], work: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let folders: Vec<_> = spots.iter().map(|spot| &*spot.folder).collect();
    opened_up(&folders, 0o700, work)
}

fn with_write_right(spot: &Spot, open: impl Fn() -> io::Result<File>) -> io::Result<File> {
    opened_up(&[&spot.open_with(OFlag::O_PATH)?.into()], 0o200, open)
}

fn opened_up<T>(
    files: &[&std::os::fd::OwnedFd],
    rights: u32,
    work: impl Fn() -> io::Result<T>,
) -> io::Result<T> {
    let refusal = match work() {
        Err(error) if error.raw_os_error() == Some(libc::EACCES) => error,
        result => return result,
    };
    let modes =
        files.iter().filter_map(|file| Some((file, nix::sys::stat::fstat(file).ok()?.st_mode)));
    let closed: Vec<_> = modes.filter(|(_, mode)| mode & rights != rights).collect();
    let opened: Vec<_> =
        closed.into_iter().filter(|(file, mode)| set_mode(**file, mode | rights).is_ok()).collect();
    let result = if opened.is_empty() { Err(refusal) } else { work() };
    opened.into_iter().try_for_each(|(file, mode)| set_mode(*file, mode))?;
    result
}
