//! Which files hold secrets, and the ways in which those leave: printed, committed or published.
//!
//! The lists are in `packs/protected.toml` and `packs/secrets.toml`.

mod contents;
mod files;
mod install_scripts;
mod leaks;
pub mod masking;
mod printing;
mod publishing;
mod staging;

pub(crate) use files::is_env_name;
pub use files::{credential_stores, is_secret_file};
pub use install_scripts::{InstallAccess, package_of_script};
