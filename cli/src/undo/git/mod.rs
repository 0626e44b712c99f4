//! A git repository as one unit. Its refs are read and put back through git's plumbing, since git
//! moves them between files at any time. Its index is a file, and is compared by what it stages.

pub mod index;
pub mod layout;
pub mod lock;
mod plumbing;
pub mod restore;
pub mod snapshot;
pub mod staging;

pub use plumbing::Git;
