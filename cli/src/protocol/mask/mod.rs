//! Putting `[REDACTED:NAME]` in the place of the values that a session knows to be secret.
//!
//! Only the supervisor holds the values. There, [`current`] gives the [`Masker`] for them; any other
//! process has its text masked with [`ask`]. Unlike `redact`, this never guesses from the text.

mod colour;
mod masker;
mod spellings;
mod stream;

use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use hermes_shim_preload::wire::{self, Header, Kind, masking, reply};
use hermes_shim_rules::masking::Place;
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
/// back as it is. `subject` is the absolute path that the text is about, from which it learns first.
pub fn ask(socket: &Path, text: &[u8], subject: Option<&Path>) -> io::Result<Vec<u8>> {
    let mut link = begin(socket, masking::TEXT)?;
    write_sized(&mut link, text)?;
    write_sized(&mut link, subject.unwrap_or(Path::new("")).as_os_str().as_bytes())?;
    read_sized(&mut link)
}

/// The new text of a file with the values that the file holds now in the place of their masks, or
/// why it must not be written. Only a process outside the session gets an answer.
pub fn ask_to_restore(
    socket: &Path,
    path: &Path,
    text: &str,
) -> io::Result<Result<String, String>> {
    let mut link = begin(socket, masking::RESTORE)?;
    write_sized(&mut link, path.as_os_str().as_bytes())?;
    write_sized(&mut link, text.as_bytes())?;
    let objection = String::from_utf8_lossy(&read_sized(&mut link)?).into_owned();
    if !objection.is_empty() {
        return Ok(Err(objection));
    }
    Ok(Ok(String::from_utf8_lossy(&read_sized(&mut link)?).into_owned()))
}

/// Has the supervisor learn the secrets of these places, wherever they are, and of our environment.
pub fn expect(socket: &Path, cwd: &Path, places: &[Place]) -> io::Result<()> {
    let names: Vec<String> = places.iter().map(Place::to_text).collect();
    let mut link = begin(socket, masking::EXPECT)?;
    write_sized(&mut link, cwd.as_os_str().as_bytes())?;
    write_sized(&mut link, names.join("\0").as_bytes())?;
    link.read_exact(&mut [reply::ALLOW])
}

/// Text follows in an exchange of its own, as it may be longer than any question.
fn begin(socket: &Path, request: i32) -> io::Result<Link> {
    let mut link = Link::open(socket, wire::SILENCE_MS)?;
    link.write_all(&Header::new(Kind::Masking, 0, [0, request, 0]).encode())?;
    link.read_exact(&mut [reply::WAITING])?;
    Ok(link)
}

pub fn write_sized(writer: &mut impl Write, text: &[u8]) -> io::Result<()> {
    let length = u32::try_from(text.len()).map_err(io::Error::other)?;
    writer.write_all(&length.to_le_bytes())?;
    writer.write_all(text)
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
