//! The binary's entry point.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};

#[unsafe(no_mangle)]
extern "C" fn main(argc: c_int, argv: *const *mut c_char) -> c_int {
    // SAFETY: these are the process's own arguments, and no other thread exists yet.
    unsafe { hermes_shim::sys::start::init(argc, argv) };
    std::process::exit(std::panic::catch_unwind(hermes_shim::run).map_or(125, c_int::from))
}
