//! Putting `[REDACTED:NAME]` in the place of the values that a session knows to be secret.
//!
//! Only the supervisor holds the values. There, [`current`] gives the [`Masker`] for them; any other
//! process has its text masked with [`ask`]. Unlike `redact`, this never guesses from the text.

mod masker;
mod spellings;
mod stream;

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use hermes_shim_preload::wire::{self, Header, Kind, masking, reply};
pub use masker::{Masker, Secret};
pub use stream::Stream;

use super::question::Link;
use crate::base::sync::lock;

static CURRENT: LazyLock<Mutex<Arc<Masker>>> = LazyLock::new(Mutex::default);

/// The masker for the secrets that this process knows by now.
pub fn current() -> Arc<Masker> {
    Arc::clone(&lock(&CURRENT))
}

pub fn set_current(masker: Masker) {
    *lock(&CURRENT) = Arc::new(masker);
}

/// Has the supervisor behind a sensors' socket mask the text. A session that does not mask gives it
/// back as it is.
pub fn ask(socket: &Path, text: &[u8]) -> io::Result<Vec<u8>> {
    let length = u32::try_from(text.len()).map_err(io::Error::other)?;
    let mut link = Link::open(socket, wire::SILENCE_MS)?;
    // The text follows in an exchange of its own, as it may be longer than any question.
    link.write_all(&Header::new(Kind::Masking, 0, [0, masking::TEXT, 0]).encode())?;
    link.read_exact(&mut [reply::WAITING])?;
    link.write_all(&length.to_le_bytes())?;
    link.write_all(text)?;
    read_sized(&mut link)
}

/// Reads a length in four bytes, and then that many.
pub fn read_sized(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    reader.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length);
    let mut text = Vec::new();
    if reader.take(length.into()).read_to_end(&mut text)? < length as usize {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(text)
}

#[cfg(test)]
mod tests;
