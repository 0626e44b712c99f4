//! The programs that the packs know to need privileges, although their files have none.

use crate::pack::builtin::lists::{DO_WITHOUT_PRIVILEGES, NEED_PRIVILEGES};

/// Every name for which [`is_listed`] can hold.
pub fn names() -> impl Iterator<Item = &'static str> {
    NEED_PRIVILEGES.iter().filter_map(|entry| entry.split(' ').next())
}

/// `name` is that of the program's own file, with links followed.
pub fn is_listed(name: &str, arguments: &[Vec<u8>]) -> bool {
    NEED_PRIVILEGES.iter().any(|entry| match entry.split_once(' ') {
        Some((program, word)) => {
            program == name && arguments.iter().any(|argument| argument == word.as_bytes())
        }
        None => *entry == name,
    })
}

/// Whether a program of this name works well without the privilege that its file has.
pub fn does_without(name: &str) -> bool {
    DO_WITHOUT_PRIVILEGES.contains(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_mostly_needs_nothing_is_listed_by_its_subcommand() {
        assert!(is_listed("podman", &[]));
        assert!(is_listed("rclone", &[b"-v".into(), b"mount".into()]));
        assert!(!is_listed("rclone", &[b"sync".into()]));
        assert!(!is_listed("podman-compose", &[]));
    }
}
