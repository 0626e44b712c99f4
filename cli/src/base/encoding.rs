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
    Ok(decode(&bytes))
}

/// Decodes UTF-8, or UTF-16 that has a byte-order mark. A line end that is a carriage return alone
/// becomes a newline.
pub fn decode(bytes: &[u8]) -> Decoded {
    let (text, _, lossy) = encoding_rs::UTF_8.decode(bytes);
    let is_alone = |at: usize| text.as_bytes().get(at + 1) != Some(&b'\n');
    match memchr::memchr_iter(b'\r', text.as_bytes()).any(is_alone) {
        true => Decoded { text: text.replace("\r\n", "\n").replace('\r', "\n"), lossy },
        false => Decoded { text: text.into_owned(), lossy },
    }
}

impl Decoded {
    /// The first line that cannot be read, and why. Stray bytes in a `#` comment change nothing.
    pub fn flaw(&self) -> Option<(usize, &'static str)> {
        if let Some(at) = memchr::memchr(0, self.text.as_bytes()) {
            let cause = "holds a NUL byte, as UTF-16 without a byte-order mark does; \
                save the file as UTF-8";
            return Some((self.text[..at].matches('\n').count() + 1, cause));
        }
        let spoils = |line: &str| line.split('#').next().is_some_and(|s| s.contains('\u{fffd}'));
        let index = self.lossy.then(|| self.text.lines().position(spoils))??;
        Some((index + 1, "is not valid UTF-8; save the file as UTF-8"))
    }
}
