//! `hermes-shim lib-path`

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Context;

use crate::base::paths::Paths;
use crate::session::library;
use crate::session::runtime_files::RuntimeFiles;

#[derive(clap::Args)]
pub struct Args {
    /// For packaging: write the library to this file instead
    #[arg(long, hide = true)]
    copy_to: Option<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    if let Some(file) = &args.copy_to {
        let written = std::fs::write(file, library::BYTES);
        return written.map(|()| 0).with_context(|| format!("cannot write {}", file.display()));
    }
    let path = RuntimeFiles::unpack(&Paths::from_env())?.lasting_library_path();
    std::io::stdout().write_all(&[path.as_os_str().as_bytes(), b"\n"].concat())?;
    Ok(0)
}
