//! The path by which other programs should start this binary later.

use std::path::PathBuf;

use anyhow::Context;

/// A link on `PATH` is preferred to its target, which an upgrade may move.
pub fn own_path() -> anyhow::Result<PathBuf> {
    let real = std::env::current_exe().context("cannot find the hermes-shim binary")?;
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&search_path)
        .map(|dir| dir.join("hermes-shim"))
        .find(|path| path.is_absolute() && path.canonicalize().is_ok_and(|target| target == real));
    Ok(on_path.unwrap_or(real))
}
