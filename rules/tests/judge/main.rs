//! Tests of the judge through its public interface, in a world that exists only in memory.

mod approvals;
mod execs;
mod gate;
mod limits;
mod machine;
mod packs;
mod programs;
mod properties;
mod sessions;
