//! Which files hold secrets. The lists are in `packs/protected.toml`.

mod files;

pub use files::{credential_stores, is_secret_file};
