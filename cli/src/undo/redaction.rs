//! Keeping saved secrets from an agent, and from whatever leaves the machine.

use std::io;
use std::path::{Path, PathBuf};

use super::error::Result;
use super::store::Index;
use crate::base::paths::Paths;
use crate::protocol::redact::Stream;
use crate::session;

/// The bytes with the secrets that the enclosing session knows masked, and all that looks like a
/// secret redacted. Give it a whole file: a key that spans lines cannot be recognised in a hunk.
pub fn redacted(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let masked = session::current().map(|session| session.mask(bytes)).transpose()?;
    let mut shown = Vec::with_capacity(bytes.len());
    let mut stream = Stream::default();
    stream.push(masked.as_deref().unwrap_or(bytes), &mut shown);
    stream.finish(&mut shown);
    Ok(shown)
}

pub fn is_credential_file(path: &Path, paths: &Paths) -> bool {
    hermes_shim_rules::is_secret_file(path, &paths.home, &paths.hermes_home)
}

impl Index {
    /// Whether one of these is a credential file, or was one before it got a harmless name.
    pub fn holds_credentials(&self, files: &[PathBuf], paths: &Paths) -> Result<bool> {
        Ok(self.all_names_of(files)?.iter().any(|name| is_credential_file(name, paths)))
    }
}
