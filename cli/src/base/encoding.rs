//! Reading text files as editors on any system save them.

use std::fs::OpenOptions;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub struct Decoded {
    /// Without a byte-order mark.
    pub text: String,
    /// Some bytes were no valid text, and stand as U+FFFD.
    pub lossy: bool,
}

/// Reads an ordinary file of at most `limit` bytes. A pipe or a device is an error, not a hang.
pub fn read(path: &Path, limit: u64) -> io::Result<Decoded> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let meta = file.metadata()?;
    // Dotfile managers switch a file off by linking it to /dev/null.
    if !meta.is_file() && path.canonicalize()? != Path::new("/dev/null") {
        return Err(io::Error::other("it is not an ordinary file"));
    }
    if meta.len() > limit {
        return Err(io::Error::other(format!("it is larger than {} MB", limit >> 20)));
    }
    let mut bytes = Vec::with_capacity(meta.len() as usize + 1);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(decode(bytes))
}

/// Decodes UTF-8 or UTF-16, and turns a line end that is a carriage return alone into a newline.
pub fn decode(bytes: Vec<u8>) -> Decoded {
    let mut decoded = characters(bytes);
    let text = decoded.text.as_bytes();
    if memchr::memchr_iter(b'\r', text).any(|at| text.get(at + 1) != Some(&b'\n')) {
        decoded.text = decoded.text.replace("\r\n", "\n").replace('\r', "\n");
    }
    decoded
}

/// Without a mark, UTF-16 shows in the zero halves of its first characters.
fn characters(mut bytes: Vec<u8>) -> Decoded {
    match bytes[..] {
        [0xff, 0xfe, ..] => return utf16(&bytes[2..], u16::from_le_bytes),
        [0xfe, 0xff, ..] => return utf16(&bytes[2..], u16::from_be_bytes),
        [1..=0x7f, 0, 1..=0x7f, 0, ..] => return utf16(&bytes, u16::from_le_bytes),
        [0, 1..=0x7f, 0, 1..=0x7f, ..] => return utf16(&bytes, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, ..] => drop(bytes.drain(..3)),
        _ => {}
    }
    match String::from_utf8(bytes) {
        Ok(text) => Decoded { text, lossy: false },
        Err(error) => {
            Decoded { text: String::from_utf8_lossy(error.as_bytes()).into_owned(), lossy: true }
        }
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Decoded {
    let (pairs, rest) = bytes.as_chunks();
    let mut lossy = !rest.is_empty();
    let text = char::decode_utf16(pairs.iter().copied().map(unit))
        .map(|character| {
            lossy |= character.is_err();
            character.unwrap_or(char::REPLACEMENT_CHARACTER)
        })
        .collect();
    Decoded { text, lossy }
}
