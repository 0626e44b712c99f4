//! Changing files. Each is prepared under another name and then renamed, so it is always whole.

use std::fs::{File, FileTimes};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, RenameFlags, renameat, renameat2};
use nix::sys::stat::{Mode, SFlag, fstat, mkdirat, mknodat};
use nix::unistd::{Gid, Uid, UnlinkatFlags, fchownat, linkat, symlinkat, unlinkat};

use super::{Applying, Attempt};
use crate::undo::disk::{Location, Source, attributes, path_of, sqlite};
use crate::undo::model::{Content, FileState};
use crate::undo::plan::{Bytes, Obstacle};

fn draft_beside(location: &Location, journal: &str) -> Location {
    location.beside(format!(".hermes-shim-undo.{journal}"))
}

/// Removes what a killed undo was preparing for this path.
pub fn remove_draft_beside(path: &Path, journal: &str) {
    // As a rule there is none.
    let _ = Location::open(path).and_then(|location| unlink(&draft_beside(&location, journal)));
}

impl Applying<'_> {
    pub(super) fn put(
        &self,
        location: &Location,
        present: Option<&FileState>,
        wanted: &FileState,
        bytes: &Bytes,
    ) -> Attempt {
        if wanted.is_folder() {
            in_open_folder(location, || {
                Ok(mkdirat(&location.folder, &*location.name, Mode::S_IRWXU)?)
            })?;
            return Ok(adopt_mode(location, wanted)?);
        }
        let is_whole = self.replace_with(location, present, |draft| {
            self.prepare(draft, location, present, wanted, bytes)
        })?;
        if let (true, Some(key)) = (is_whole, wanted.content.key()) {
            self.index.note_put_back(key).map_err(|error| Obstacle::lasting(error.to_string()))?;
        }
        Ok(())
    }

    pub(super) fn link(
        &self,
        existing: &Location,
        location: &Location,
        present: Option<&FileState>,
    ) -> Attempt {
        self.replace_with(location, present, |draft| {
            let link = || {
                Ok(linkat(
                    &existing.folder,
                    &*existing.name,
                    &draft.folder,
                    &*draft.name,
                    AtFlags::empty(),
                )?)
            };
            Ok(in_open_folder(draft, link)?)
        })
    }

    fn replace_with<T>(
        &self,
        location: &Location,
        present: Option<&FileState>,
        prepare: impl FnOnce(&Location) -> Attempt<T>,
    ) -> Attempt<T> {
        let draft = draft_beside(location, self.name);
        let placed = prepare(&draft).and_then(|prepared| {
            // The version that was saved has the log's rows, and the new one must not get them.
            if present.is_some_and(|present| present.database.is_some()) {
                remove_logs(location)?;
            }
            rename(&draft, location, false, present.is_some(), false)?;
            Ok(prepared)
        });
        // It is gone if all went well, unless it was another name of the same file.
        let _ = in_open_folder(&draft, || unlink(&draft));
        placed
    }

    /// Says whether the draft is the store's own file.
    fn prepare(
        &self,
        draft: &Location,
        location: &Location,
        present: Option<&FileState>,
        wanted: &FileState,
        bytes: &Bytes,
    ) -> Attempt<bool> {
        if !wanted.is_file() {
            in_open_folder(draft, || match &wanted.target {
                Some(target) => Ok(symlinkat(&**target, &draft.folder, &*draft.name)?),
                None => Ok(mknodat(
                    &draft.folder,
                    &*draft.name,
                    SFlag::from_bits_truncate(wanted.kind()),
                    Mode::S_IRUSR,
                    0,
                )?),
            })?;
            adopt_mode(draft, wanted)?;
            return Ok(false);
        }
        if let Some(whole) = self.index.whole_file(&wanted.content)
            && linkat(nix::fcntl::AT_FDCWD, &whole, &draft.folder, &*draft.name, AtFlags::empty())
                .is_ok()
        {
            adopt_mode(draft, wanted)?;
            return Ok(true);
        }
        let file = in_open_folder(draft, || {
            draft.open_with(OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL)
        })?;
        self.fill(&file, location, wanted, bytes)?;
        attributes::write(&file, &wanted.attributes);
        adopt_mode(draft, wanted)?;
        match present {
            // It gets the present time, as with git, so that `make` notices.
            Some(_) => file.sync_data()?,
            None => {
                let time = UNIX_EPOCH + Duration::from_nanos(wanted.mtime.max(0) as u64);
                // Some file systems keep no times.
                let _ = file.set_times(FileTimes::new().set_modified(time));
            }
        }
        Ok(false)
    }

    pub(super) fn fill(
        &self,
        mut file: &File,
        location: &Location,
        wanted: &FileState,
        bytes: &Bytes,
    ) -> Attempt {
        match bytes {
            Bytes::Merged(merged) => Ok(file.write_all(merged)?),
            Bytes::Start => Ok(Source::open(location)?.start(wanted.size).copy_to(file)?),
            Bytes::Stored => self.write_stored(&wanted.content, file),
        }
    }

    pub(super) fn write_stored(&self, content: &Content, file: &File) -> Attempt {
        let written = self.index.write_to(content, file).map_err(|error| match error {
            crate::undo::Error::Io(error) => error.into(),
            crate::undo::Error::DiskFull => Obstacle::lasting("its disk is full"),
            error => Obstacle::lasting(error.to_string()),
        })?;
        written.map_err(|cause| Obstacle::lasting(format!("it is not saved: {cause}")))
    }

    /// This is not atomic. If it is cut off, the file's state before is in the store.
    pub(super) fn write_in_place(
        &self,
        location: &Location,
        wanted: &FileState,
        bytes: &Bytes,
    ) -> Attempt {
        let file = location.open_with(OFlag::O_WRONLY).or_else(|_| {
            chmod(location, 0o600)?;
            location.open_with(OFlag::O_WRONLY)
        })?;
        match bytes {
            Bytes::Start => file.set_len(wanted.size)?,
            Bytes::Merged(merged) => {
                file.write_all_at(merged, 0)?;
                file.set_len(merged.len() as u64)?;
            }
            Bytes::Stored => {
                file.set_len(0)?;
                self.write_stored(&wanted.content, &file)?;
            }
        }
        file.sync_data()?;
        Ok(adopt_mode(location, wanted)?)
    }
}

pub fn remove(location: &Location, present: &FileState) -> io::Result<()> {
    in_open_folder(location, || match present.is_folder() {
        true => Ok(unlinkat(&location.folder, &*location.name, UnlinkatFlags::RemoveDir)?),
        false => unlink(location),
    })?;
    if present.database.is_some() { remove_logs(location) } else { Ok(()) }
}

fn unlink(location: &Location) -> io::Result<()> {
    Ok(unlinkat(&location.folder, &*location.name, UnlinkatFlags::NoRemoveDir)?)
}

fn logs_of(database: &Location) -> impl Iterator<Item = (&'static str, Location)> {
    let beside =
        sqlite::COMPANIONS.into_iter().map(|suffix| (suffix, database.with_suffix(suffix)));
    beside.filter(|(_, log)| log.exists() && sqlite::may_be_companion(log))
}

fn remove_logs(database: &Location) -> io::Result<()> {
    for (_, log) in logs_of(database) {
        unlink(&log)?;
    }
    Ok(())
}

/// Unless it `replaces` or `swaps`, it fails if something has taken the new name meanwhile.
pub fn rename(
    from: &Location,
    to: &Location,
    swaps: bool,
    replaces: bool,
    is_database: bool,
) -> io::Result<()> {
    let plain = || renameat(&from.folder, &*from.name, &to.folder, &*to.name);
    let flags = if swaps { RenameFlags::RENAME_EXCHANGE } else { RenameFlags::RENAME_NOREPLACE };
    let rename = || match replaces {
        true => plain(),
        false => match renameat2(&from.folder, &*from.name, &to.folder, &*to.name, flags) {
            // The file system knows no flags.
            Err(Errno::EINVAL) if !swaps && !to.exists() => plain(),
            result => result,
        },
    };
    in_open_folder(from, || in_open_folder(to, || Ok(rename()?)))?;
    for (suffix, log) in logs_of(from).filter(|_| is_database && !swaps) {
        let beside = to.with_suffix(suffix);
        renameat(&log.folder, &*log.name, &beside.folder, &*beside.name)?;
    }
    Ok(())
}

/// The plan has allowed a folder without the right to write to be opened for the moment.
fn in_open_folder<T>(location: &Location, change: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match change() {
        Err(error) if error.raw_os_error() == Some(libc::EACCES) => {
            let folder = path_of(&*location.folder);
            let mode = fstat(&location.folder)?.st_mode & 0o7777;
            std::fs::set_permissions(&folder, PermissionsExt::from_mode(mode | 0o700))
                .map_err(|_| error)?;
            let result = change();
            std::fs::set_permissions(&folder, PermissionsExt::from_mode(mode))?;
            result
        }
        result => result,
    }
}

/// For something that has just been made. Its owner and its mode matter less than its content: only
/// root can give a file away, and some file systems have neither.
fn adopt_mode(location: &Location, wanted: &FileState) -> io::Result<()> {
    let _ = chown(location, wanted.owner);
    match wanted.target.is_none().then(|| chmod(location, wanted.permissions())) {
        Some(Err(error))
            if !matches!(
                error.raw_os_error(),
                Some(libc::EPERM | libc::ENOSYS | libc::EOPNOTSUPP)
            ) =>
        {
            Err(error)
        }
        _ => Ok(()),
    }
}

pub fn set_mode(location: &Location, mode: u32, owner: (u32, u32)) -> io::Result<()> {
    if location.status()?.is_some_and(|present| present.owner != owner) {
        chown(location, owner)?;
    }
    if mode & libc::S_IFMT == libc::S_IFLNK { Ok(()) } else { chmod(location, mode & 0o7777) }
}

fn chown(location: &Location, (user, group): (u32, u32)) -> io::Result<()> {
    let user = Some(Uid::from_raw(user));
    let group = Some(Gid::from_raw(group));
    Ok(fchownat(&location.folder, &*location.name, user, group, AtFlags::AT_SYMLINK_NOFOLLOW)?)
}

/// By a descriptor, so that no link that has just appeared is followed.
fn chmod(location: &Location, mode: u32) -> io::Result<()> {
    let file = location.open_with(OFlag::O_PATH)?;
    if file.metadata()?.is_symlink() {
        return Err(Errno::ELOOP.into());
    }
    std::fs::set_permissions(path_of(&file), PermissionsExt::from_mode(mode))
}
