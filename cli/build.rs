//! Builds the preloaded library, which the binary carries: `cargo install` ships no cdylib.

use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;

fn main() {
    build_library();
    shorten_start();
}

/// A hook or a prompt starts the binary for every command, so its start is most of its cost.
fn shorten_start() {
    if env::var("CARGO_CFG_TARGET_ENV").as_deref() != Ok("gnu") {
        return;
    }
    // With its own copy of the unwinder, the binary need not load libgcc_s.
    println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
}

fn build_library() {
    let var = |name: &str| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let out = PathBuf::from(var("OUT_DIR"));
    let target = var("TARGET");
    let gate = var("DEP_HERMES_SHIM_RULES_GATE");

    let build = |layout: &[&str]| {
        let mut cargo = Command::new(var("CARGO"));
        cargo.args(["rustc", "--manifest-path=../shim/Cargo.toml", "--profile=preload"]);
        cargo
            .args(["--crate-type=cdylib", "--target", &target, "--target-dir"])
            .arg(out.join("shim"));
        cargo.args(["--", "--cfg=preloaded"]);
        // Without `-z defs` a missing symbol would link, and then stop every program from starting.
        // The start files and RELRO would each cost a page or a system call in every process.
        for argument in ["-Wl,-z,defs", "-nostartfiles", "-Wl,-z,norelro"].iter().chain(layout) {
            cargo.arg(format!("-Clink-arg={argument}"));
        }
        // Lints, sanitizers and coverage are for the outer build.
        for name in ["RUSTC_WORKSPACE_WRAPPER", "RUSTFLAGS", "CARGO_BUILD_BUILD_DIR"] {
            cargo.env_remove(name);
        }
        cargo.env("CARGO_ENCODED_RUSTFLAGS", "").env("HERMES_SHIM_GATE", &gate);
        cargo.status().expect("cannot run cargo").success()
    };
    // One segment for code and constants saves a mapping. LLD and GNU ld each have their own flag.
    let built = build(&["-Wl,--no-rosegment", "-Wl,-z,noseparate-code"])
        || build(&["-Wl,-z,noseparate-code"]);
    assert!(built, "the library did not build");

    let library = out.join(format!("shim/{target}/preload/libhermes_shim_preload.so"));
    let mut digest = DefaultHasher::new();
    std::fs::read(&library).expect("cargo made the library").hash(&mut digest);
    println!("cargo::rustc-env=HERMES_SHIM_LIBRARY={}", library.display());
    println!("cargo::rustc-env=HERMES_SHIM_LIBRARY_DIGEST={:016x}", digest.finish());
    for input in ["../shim", "../rules/gate", &gate] {
        println!("cargo::rerun-if-changed={input}");
    }
}
