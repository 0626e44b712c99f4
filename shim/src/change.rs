//! The system calls that change files, and what each is about to do. Both sensors read them here.

#![forbid(unsafe_code)]

use core::ffi::c_int;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Opens a file, for writing or to create it.
    Open = 1,
    /// Makes a folder, a symbolic link or a special file.
    Make,
    Remove,
    Rename,
    /// Gives the first path's file the second as another name.
    Link,
    /// Changes the mode or the owner.
    Mode,
    Truncate,
    /// No change: the thread's last one has failed.
    Failed,
    /// No change: the path is a program that the library cannot enter, and it is about to run.
    Unseen,
    /// No change: the journal is about to be read.
    Checkpoint,
    /// No change: steps are about to be undone, so all must end.
    Settle,
    /// No change: an editor says that it has made the write which the thread's number stands for.
    Written,
}

impl Action {
    pub fn from_number(number: u8) -> Option<Self> {
        use Action::*;
        [
            Open, Make, Remove, Rename, Link, Mode, Truncate, Failed, Unseen, Checkpoint, Settle,
            Written,
        ]
        .into_iter()
        .find(|&action| action as u8 == number)
    }
}

/// Bits that qualify an [`Action`].
pub mod detail {
    /// A symbolic link at the end of the first path is followed.
    pub const FOLLOWS: u16 = 1;
    pub const CREATES: u16 = 1 << 1;
    /// It fails if its target exists.
    pub const EXCLUSIVE: u16 = 1 << 2;
    /// It can only add to the file's end.
    pub const APPENDS: u16 = 1 << 3;
    /// It opens for writing, so closing will be an event.
    pub const WRITES: u16 = 1 << 4;
    pub const TRUNCATES: u16 = 1 << 5;
    /// The two paths swap.
    pub const EXCHANGES: u16 = 1 << 6;
    /// It is meant for a folder.
    pub const FOLDER: u16 = 1 << 7;
    /// Nothing was at the path, so nobody waits for the report to be read.
    pub const NEW: u16 = 1 << 8;
    /// The paths are as the program gave them, and may begin with `/proc/self`.
    pub const UNRESOLVED: u16 = 1 << 9;
    /// It is a shell's redirection, which has had its verdict.
    pub const JUDGED: u16 = 1 << 10;
    /// The process is not known yet, and wants its number and the board.
    pub const JOINS: u16 = 1 << 11;
    /// The rename is between two file systems, so it fails, and the program may copy and delete.
    pub const CROSSES: u16 = 1 << 12;
}

/// A path as a system call takes it.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub dir: c_int,
    /// The address of the name. With none, the descriptor `dir` is itself the file.
    pub name: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub action: Action,
    pub details: u16,
    pub first: Operand,
    pub second: Option<Operand>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Open,
    Creat,
    OpenAt,
    /// Its flags are in memory. The sensor puts them in the place of their address.
    OpenAt2,
    Truncate,
    Ftruncate,
    Unlink,
    UnlinkAt,
    Rmdir,
    Rename,
    RenameAt,
    RenameAt2,
    Mkdir,
    MkdirAt,
    Mknod,
    MknodAt,
    Symlink,
    SymlinkAt,
    Link,
    LinkAt,
    Chmod,
    Lchown,
    Fchmod,
    FchmodAt,
    FchmodAt2,
    FchownAt,
}

/// Stands for a call that an ABI does not have.
pub const NO_CALL: u16 = u16::MAX;
/// The columns of [`CALLS`] for this machine's 64-bit and 32-bit calls.
pub const COLUMNS: [usize; 2] = if cfg!(target_arch = "x86_64") { [0, 1] } else { [2, 3] };

/// Each call's numbers on x86-64, i386, AArch64 and Arm. Those that differ only in what they set,
/// as `chown` does from `chmod`, go by one name.
pub const CALLS: [(Call, [u16; 4]); 34] = {
    use Call::*;
    const NO: u16 = NO_CALL;
    [
        (OpenAt, [257, 295, 56, 322]),
        (Open, [2, 5, NO, 5]),
        (Creat, [85, 8, NO, 8]),
        (OpenAt2, [437; 4]),
        (Truncate, [76, 92, 45, 92]),
        (Truncate, [NO, 193, NO, 193]),
        (Ftruncate, [77, 93, 46, 93]),
        (Ftruncate, [NO, 194, NO, 194]),
        (Ftruncate, [285, 324, 47, 352]),
        (Unlink, [87, 10, NO, 10]),
        (UnlinkAt, [263, 301, 35, 328]),
        (Rmdir, [84, 40, NO, 40]),
        (Rename, [82, 38, NO, 38]),
        (RenameAt, [264, 302, 38, 329]),
        (RenameAt2, [316, 353, 276, 382]),
        (Mkdir, [83, 39, NO, 39]),
        (MkdirAt, [258, 296, 34, 323]),
        (Mknod, [133, 14, NO, 14]),
        (MknodAt, [259, 297, 33, 324]),
        (Symlink, [88, 83, NO, 83]),
        (SymlinkAt, [266, 304, 36, 331]),
        (Link, [86, 9, NO, 9]),
        (LinkAt, [265, 303, 37, 330]),
        (Chmod, [90, 15, NO, 15]),
        (Chmod, [92, 212, NO, 212]),
        (Lchown, [94, 198, NO, 198]),
        (Fchmod, [91, 94, 52, 94]),
        (Fchmod, [93, 207, 55, 207]),
        (FchmodAt, [268, 306, 53, 333]),
        (FchmodAt2, [452; 4]),
        (FchownAt, [260, 298, 54, 325]),
        // `setxattr` and its kin: `cp -a` sets a mode by way of the ACL.
        (Chmod, [188, 226, 5, 226]),
        (Lchown, [189, 227, 6, 227]),
        (Fchmod, [190, 228, 7, 228]),
    ]
};

/// An `open` with none of these changes nothing.
pub const CHANGING_FLAGS: c_int = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

impl Call {
    pub fn from_number(column: usize, number: u32) -> Option<Self> {
        let has_it =
            |numbers: &[u16; 4]| numbers.get(column).is_some_and(|&n| u32::from(n) == number);
        CALLS.iter().find(|(_, numbers)| has_it(numbers)).map(|(call, _)| *call)
    }

    /// Which argument holds the flags of `open`.
    pub fn flags_argument(self) -> Option<usize> {
        match self {
            Self::Open => Some(1),
            Self::OpenAt => Some(2),
            _ => None,
        }
    }

    /// `None` if it changes no path.
    pub fn change(self, [a, b, c, d, e, _]: [usize; 6]) -> Option<Change> {
        use detail::{EXCHANGES, EXCLUSIVE, FOLDER, FOLLOWS};
        let at = |dir: usize, name: usize| Operand { dir: dir as c_int, name: Some(name) };
        let here = |name: usize| at(libc::AT_FDCWD as usize, name);
        let open = Operand { dir: a as c_int, name: None };
        let when =
            |flags: usize, flag: c_int, bit: u16| u16::from(flags as c_int & flag != 0) * bit;
        let follows = |flags: usize| FOLLOWS ^ when(flags, libc::AT_SYMLINK_NOFOLLOW, FOLLOWS);
        let (action, details, first, second) = match self {
            Self::Open => (Action::Open, open_details(b as c_int)?, here(a), None),
            Self::Creat => (Action::Open, open_details(CREAT_FLAGS)?, here(a), None),
            Self::OpenAt | Self::OpenAt2 => {
                (Action::Open, open_details(c as c_int)?, at(a, b), None)
            }
            Self::Truncate => (Action::Truncate, FOLLOWS, here(a), None),
            Self::Ftruncate => (Action::Truncate, FOLLOWS, open, None),
            Self::Unlink => (Action::Remove, 0, here(a), None),
            Self::UnlinkAt => (Action::Remove, when(c, libc::AT_REMOVEDIR, FOLDER), at(a, b), None),
            Self::Rmdir => (Action::Remove, FOLDER, here(a), None),
            Self::Rename => (Action::Rename, 0, here(a), Some(here(b))),
            Self::RenameAt => (Action::Rename, 0, at(a, b), Some(at(c, d))),
            Self::RenameAt2 => {
                let details = when(e, libc::RENAME_NOREPLACE as c_int, EXCLUSIVE)
                    | when(e, libc::RENAME_EXCHANGE as c_int, EXCHANGES);
                (Action::Rename, details, at(a, b), Some(at(c, d)))
            }
            Self::Mkdir => (Action::Make, FOLDER, here(a), None),
            Self::MkdirAt => (Action::Make, FOLDER, at(a, b), None),
            Self::Mknod => (Action::Make, 0, here(a), None),
            Self::MknodAt => (Action::Make, 0, at(a, b), None),
            Self::Symlink => (Action::Make, 0, here(b), None),
            Self::SymlinkAt => (Action::Make, 0, at(b, c), None),
            Self::Link => (Action::Link, EXCLUSIVE, here(a), Some(here(b))),
            Self::LinkAt => {
                let details = EXCLUSIVE | when(e, libc::AT_SYMLINK_FOLLOW, FOLLOWS);
                (Action::Link, details, at(a, b), Some(at(c, d)))
            }
            Self::Chmod => (Action::Mode, FOLLOWS, here(a), None),
            Self::Lchown => (Action::Mode, 0, here(a), None),
            Self::Fchmod => (Action::Mode, FOLLOWS, open, None),
            Self::FchmodAt => (Action::Mode, FOLLOWS, at(a, b), None),
            Self::FchmodAt2 => (Action::Mode, follows(d), at(a, b), None),
            Self::FchownAt => (Action::Mode, follows(e), at(a, b), None),
        };
        Some(Change { action, details, first, second })
    }
}

pub const CREAT_FLAGS: c_int = libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC;

fn open_details(flags: c_int) -> Option<u16> {
    use detail::*;
    let has = |wanted: c_int| flags & wanted == wanted;
    if flags & CHANGING_FLAGS == 0 || has(libc::O_PATH) || has(libc::O_DIRECTORY) {
        return None;
    }
    let is_exclusive = has(libc::O_CREAT | libc::O_EXCL);
    let bits = [
        (!is_exclusive && !has(libc::O_NOFOLLOW), FOLLOWS),
        (has(libc::O_CREAT), CREATES),
        (is_exclusive, EXCLUSIVE),
        // Open for reading too, the file could be mapped and changed anywhere.
        (has(libc::O_APPEND | libc::O_WRONLY) && !has(libc::O_TRUNC), APPENDS),
        (flags & libc::O_ACCMODE != libc::O_RDONLY, WRITES),
        (has(libc::O_TRUNC), TRUNCATES),
    ];
    Some(bits.iter().fold(0, |all, &(is_set, bit)| all | (u16::from(is_set) * bit)))
}

/// What a report says besides its paths. It travels in the numbers of a [`crate::wire::Header`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    pub action: Action,
    pub details: u16,
    /// As the reporter counts threads.
    pub thread: i32,
    /// The number that the process got when it joined, or 0.
    pub actor: u32,
}

impl Summary {
    pub fn has(&self, detail: u16) -> bool {
        self.details & detail != 0
    }

    pub fn encode(self) -> [i32; 3] {
        [self.action as i32 | i32::from(self.details) << 8, self.thread, self.actor as i32]
    }

    pub fn decode([what, thread, actor]: [i32; 3]) -> Option<Self> {
        let action = Action::from_number(what as u8)?;
        Some(Self { action, details: (what >> 8) as u16, thread, actor: actor as u32 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_native_numbers_are_libcs() {
        for (number, call) in [
            (libc::SYS_openat, Call::OpenAt),
            (libc::SYS_openat2, Call::OpenAt2),
            (libc::SYS_ftruncate, Call::Ftruncate),
            (libc::SYS_fallocate, Call::Ftruncate),
            (libc::SYS_unlinkat, Call::UnlinkAt),
            (libc::SYS_renameat2, Call::RenameAt2),
            (libc::SYS_mkdirat, Call::MkdirAt),
            (libc::SYS_mknodat, Call::MknodAt),
            (libc::SYS_symlinkat, Call::SymlinkAt),
            (libc::SYS_linkat, Call::LinkAt),
            (libc::SYS_fchmodat, Call::FchmodAt),
            (libc::SYS_fchown, Call::Fchmod),
            (libc::SYS_fchownat, Call::FchownAt),
            (libc::SYS_setxattr, Call::Chmod),
            (libc::SYS_lsetxattr, Call::Lchown),
            (libc::SYS_fsetxattr, Call::Fchmod),
        ] {
            assert_eq!(Call::from_number(COLUMNS[0], number as u32), Some(call));
        }
    }

    #[test]
    fn only_an_open_that_can_change_a_path_counts() {
        assert_eq!(open_details(libc::O_RDONLY | libc::O_CLOEXEC), None);
        assert_eq!(open_details(libc::O_RDWR | libc::O_TMPFILE), None);
        let appends = |flags| open_details(flags).is_some_and(|bits| bits & detail::APPENDS != 0);
        assert!(appends(libc::O_WRONLY | libc::O_APPEND));
        assert!(!appends(libc::O_RDWR | libc::O_APPEND));
    }
}
