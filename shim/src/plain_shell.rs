//! The `sh -c` that starts without a round trip, as the gate clears its text.
//!
//! The supervisor has three more uses for seeing a shell start, and each is met another way. It
//! learns that a process began as `sh -c` from a mark that the shell sets on itself. It still sees
//! the command that ends a burst of the agent's changes, and every one after the config has changed.

use core::ffi::CStr;

use hermes_shim_gate::text::is_list;

use crate::buffer::{with_joined, with_text};
use crate::strings::{Strings, base_name, split_path};
use crate::sys::{self, Fd};
use crate::ticket::Ticket;
use crate::wire::WATCHED_FILE;
use crate::{GATE, files, program};

const WATCHED_ROOM: usize = 1000;

/// `real` is the program's path with its links followed.
pub fn is_cleared(ticket: &Ticket<'_>, real: &[u8], argv: Strings<'_>) -> bool {
    let Some((name, text)) = name_and_text(argv) else { return false };
    let is_known = match base_name(real) {
        b"dash" => true,
        // It gives its process to the last command, and a step would be named after only that.
        b"bash" => !is_list(text),
        _ => false,
    };
    is_known
        && program::is_native(real)
        && !(ticket.strict || ticket.adds(name) || ticket.adds(base_name(real)))
        && !GATE.flags_text(text, |program| ticket.adds(program))
        && !files::is_in_burst()
        && is_config_unchanged(ticket) == Ok(true)
}

/// Lowers the soft limit on file locks by one, which Linux ignores and every exec keeps.
pub fn mark_self(argv: Strings<'_>) {
    if name_and_text(argv).is_some_and(|(_, text)| !GATE.flags_text(text, |_| false)) {
        // Without the mark, the step is only named less well.
        let _ = sys::lock_limit(None)
            .and_then(|[soft, hard]| sys::lock_limit(Some([soft.saturating_sub(1), hard])));
    }
}

pub fn is_known_name(name: &[u8]) -> bool {
    matches!(name, b"sh" | b"dash" | b"bash")
}

fn name_and_text(argv: Strings<'_>) -> Option<(&[u8], &[u8])> {
    let mut words = argv.iter().map(CStr::to_bytes);
    match (words.next().map(base_name), words.next(), words.next(), words.next()) {
        (Some(name), Some(b"-c"), Some(text), None) if is_known_name(name) => Some((name, text)),
        _ => None,
    }
}

fn is_config_unchanged(ticket: &Ticket<'_>) -> sys::Result<bool> {
    with_text(WATCHED_ROOM, |list| {
        let file = [split_path(ticket.socket).0, WATCHED_FILE.as_bytes()];
        let file = with_joined(&file, |file| Fd::open(file, libc::O_RDONLY))??;
        list.append(|room| file.read(room))?;
        let mut rest = list.as_bytes();
        while let Some((changed, after)) = rest.split_first_chunk::<8>() {
            let Ok(path) = CStr::from_bytes_until_nul(after) else { break };
            let now = sys::status(libc::AT_FDCWD, path.as_ptr() as usize, 0).map_or(0, |file| {
                file.st_ctime.wrapping_mul(1_000_000_000).wrapping_add(file.st_ctime_nsec)
            });
            if now != i64::from_le_bytes(*changed) {
                break;
            }
            rest = after.get(path.count_bytes() + 1..).unwrap_or_default();
        }
        Ok(rest == b".")
    })
}
