//! `hermes-shim lib-path`

use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use crate::base::paths::Paths;
use crate::session::kit::Kit;

pub fn run() -> anyhow::Result<u8> {
    let path = Kit::unpack(&Paths::from_env())?.lasting_library_path();
    std::io::stdout().write_all(&[path.as_os_str().as_bytes(), b"\n"].concat())?;
    Ok(0)
}
