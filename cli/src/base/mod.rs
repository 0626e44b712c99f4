//! What any part may use: system calls, `/proc`, paths, text, atomic files, HTTP, exit codes.

pub mod atomic_file;
pub mod clock;
pub mod descriptors;
pub mod dotenv;
pub mod encoding;
pub mod enforcement;
pub mod exit;
pub mod hermes;
pub mod http_client;
pub mod id;
#[cfg(test)]
pub mod jumble;
pub mod own_path;
pub mod paths;
pub mod procfs;
pub mod sync;
pub mod sys;
pub mod text;
