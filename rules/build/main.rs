//! Links the packs, and compiles the gate from them.

// The library uses the rest of the files that it shares with this script.
#![allow(dead_code)]

#[path = "../src/finding.rs"]
mod finding;
#[path = "../src/glob.rs"]
mod glob;
#[path = "../src/pack"]
mod pack {
    pub mod link;
    pub mod notation;
    pub mod schema;
}
mod table;
mod triggers;

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use pack::link::Program;
use pack::schema::{PackFile, Rule};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() {
    println!("cargo::rerun-if-changed=packs");
    if let Err(error) = build() {
        println!("cargo::error={}", error.to_string().replace('\n', " "));
    }
}

fn build() -> Result<()> {
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    let packs = read_packs()?;
    let programs = pack::link::link(&packs.iter().collect::<Vec<_>>());
    let mut rules = BTreeMap::new();
    for rule in packs.iter().flat_map(|pack| &pack.rules) {
        if rules.insert(rule.id.as_str(), rule).is_some() {
            return Err(format!("two packs define the rule `{}`", rule.id).into());
        }
    }
    let mut lists = BTreeMap::new();
    for (name, items) in packs.iter().flat_map(|pack| &pack.lists) {
        if lists.insert(name, items).is_some() {
            return Err(format!("two packs define the list `{name}`").into());
        }
    }

    let (blob, index) = records(&programs, &rules)?;
    fs::write(out.join("packs.bin"), blob)?;
    let owners = packs.iter().flat_map(|pack| &pack.owners);
    // Their `Debug` form is Rust, but for the slices.
    let owners: Vec<_> = owners.map(|owner| format!("{owner:?}").replace(": [", ": &[")).collect();
    let owners = format!("pub static OWNERS: &[Owner] = &[{}];\n", owners.join(", "));
    fs::write(out.join("index.rs"), index + &owners)?;
    let mut statics = String::new();
    // The gate alone needs `guard_files`.
    for (name, items) in lists.iter().filter(|(name, _)| **name != "guard_files") {
        writeln!(statics, "pub static {}: &[&str] = &{items:?};", name.to_uppercase())?;
    }
    fs::write(out.join("lists.rs"), statics)?;

    let listed = ["block_devices", "guard_files"].map(|name| lists[&name.to_owned()]);
    let paths = rules.values().flat_map(|rule| &rule.paths).chain(listed.into_iter().flatten());
    let names = ["env_files", "private_keys", "possible_keys", "login_files"];
    let names = names.into_iter().flat_map(|name| lists[&name.to_owned()]);
    let secrets = triggers::of_secrets(rules["protected.credentials"].paths.iter().chain(names));
    let gate =
        table::compile(&triggers::of_programs(&programs), &triggers::of_paths(paths), &secrets)?;
    fs::write(out.join("gate.bin"), gate)?;
    fs::write(out.join("gate.bin.install"), signs_of_install_scripts(&lists))?;
    println!("cargo::metadata=gate={}", out.join("gate.bin").display());
    Ok(())
}

/// In the form that `shim/src/install_script.rs` reads.
fn signs_of_install_scripts(lists: &BTreeMap<&String, &Vec<String>>) -> String {
    let list = |name: &str| lists[&name.to_owned()].iter();
    let marks = list("install_script_marks").filter_map(|mark| mark.split('*').next());
    let names = list("command_settings").filter_map(|path| path.rsplit('/').next());
    marks.chain([""]).chain(names).collect::<Vec<_>>().join("\n")
}

fn read_packs() -> Result<Vec<PackFile>> {
    let mut files = Vec::new();
    for entry in fs::read_dir("packs")? {
        files.push(entry?.path());
    }
    files.retain(|file| file.extension().is_some_and(|extension| extension == "toml"));
    files.sort();
    files.iter().map(|file| Ok(pack::link::read(file, &fs::read_to_string(file)?)?)).collect()
}

/// The blob of records, and the Rust source of its index.
fn records(
    programs: &BTreeMap<String, Program>,
    rules: &BTreeMap<&str, &Rule>,
) -> Result<(Vec<u8>, String)> {
    let mut blob = Vec::new();
    let mut stored = HashMap::new();
    let mut store = |bytes: Vec<u8>| {
        *stored.entry(bytes).or_insert_with_key(|bytes: &Vec<u8>| {
            blob.extend(bytes);
            (blob.len() - bytes.len(), blob.len())
        })
    };
    let mut names: Vec<&String> = programs.keys().collect();
    names.sort_by_key(|name| glob::has_wildcard(name));
    // Names come first and together, so that a search touches few pages.
    let keys: Vec<_> = names.iter().map(|name| store(name.as_bytes().to_vec())).collect();
    let mut program_index = Vec::new();
    for (key, name) in keys.into_iter().zip(&names) {
        program_index.push((key, store(postcard::to_allocvec(&programs[*name])?)));
    }
    let mut rule_index = Vec::new();
    for (id, rule) in rules {
        rule_index.push((store(id.as_bytes().to_vec()), store(postcard::to_allocvec(rule)?)));
    }
    let protecting = rules.values().filter(|rule| !rule.paths.is_empty());
    let protected: Vec<_> =
        protecting.map(|rule| format!("({:?}, &{:?})", rule.id, rule.paths)).collect();

    let mut source = String::new();
    let exact = names.iter().filter(|name| !glob::has_wildcard(name)).count();
    writeln!(source, "const EXACT_NAMES: usize = {exact};")?;
    for (name, index) in [("PROGRAMS", program_index), ("RULES", rule_index)] {
        writeln!(source, "static {name}: [(Extent, Extent); {}] = {index:?};", index.len())?;
    }
    writeln!(source, "/// The rules that have `paths`, with those paths.")?;
    writeln!(source, "pub static PROTECTED: &[(&str, &[&str])] = &[{}];", protected.join(", "))?;
    Ok((blob, source))
}
