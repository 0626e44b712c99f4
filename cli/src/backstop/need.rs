//! Finding out whether the library can enter a program.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use goblin::container::Ctx;
use goblin::elf::program_header::{PT_INTERP, PT_NOTE};
use goblin::elf::{Elf, ProgramHeader};
use hermes_shim_rules::hosts::{is_launcher, is_shell};

use crate::base::paths::find_program;

/// Linkers put the program headers, the interpreter's name and the notes first.
const HEAD: u64 = 8192;
const MAX_DEPTH: usize = 6;

/// Why the library cannot guard what this command starts, if it cannot.
pub fn reason(path: &Path, args: &[OsString]) -> Option<String> {
    look(path, args, 0)
}

/// Whether the loader will not put the library into this ELF file, or it cannot be read.
pub fn is_closed(path: &Path) -> bool {
    let mut head = Vec::new();
    let read = File::open(path).and_then(|file| file.take(HEAD).read_to_end(&mut head));
    read.is_err() || closed_kind(&head).is_some()
}

fn look(path: &Path, args: &[OsString], depth: usize) -> Option<String> {
    if super::codex::is_started_by(path, args) {
        return Some("Codex is a static program".into());
    }
    let name = path.file_name()?.to_string_lossy();
    let mut head = Vec::with_capacity(HEAD as usize + 1);
    let file = File::open(path).ok().filter(|_| depth < MAX_DEPTH)?;
    (&file).take(HEAD).read_to_end(&mut head).ok()?;
    if let Some(line) = head.strip_prefix(b"#!") {
        let line = line.split(|&byte| byte == b'\n').next()?;
        let mut words = line
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty())
            .map(OsStr::from_bytes);
        let interpreter = PathBuf::from(words.next()?);
        return look(&interpreter, &words.map(OsStr::to_owned).collect::<Vec<_>>(), depth + 1);
    }
    let is_setuid = file.metadata().is_ok_and(|meta| meta.mode() & libc::S_ISUID != 0);
    // A setuid program runs outside the backstop.
    if let Some(kind) = closed_kind(&head).filter(|_| !is_setuid) {
        return Some(format!("{name} is {kind}"));
    }
    if !is_launcher(&name) || is_shell(&name) || is_setuid {
        return None;
    }
    let is_operand =
        |word: &OsString| !word.as_bytes().starts_with(b"-") && !word.as_bytes().contains(&b'=');
    let started = args
        .iter()
        .enumerate()
        .filter(|(_, word)| is_operand(word))
        .find_map(|(at, word)| Some((at, find_program(word).ok()?)));
    started.and_then(|(at, program)| look(&program, &args[at + 1..], depth + 1))
}

/// The kind of an ELF file, if it is one whose calls the library cannot see.
fn closed_kind(head: &[u8]) -> Option<&'static str> {
    let header = Elf::parse_header(head).ok()?;
    let context = Ctx::new(header.container().ok()?, header.endianness().ok()?);
    let segments =
        ProgramHeader::parse(head, header.e_phoff as usize, header.e_phnum.into(), context).ok()?;
    let contents = |kind: u32| {
        let of_kind = segments.iter().filter(move |segment| segment.p_type == kind);
        of_kind.map(|segment| head.get(segment.file_range()).unwrap_or_default())
    };
    let holds = |text: &[u8], part: &[u8]| memchr::memmem::find(text, part).is_some();
    match contents(PT_INTERP).next() {
        None => Some("a static program"),
        Some(_) if !context.is_big() => Some("a 32-bit program"),
        Some(loader) if !loader.is_empty() && !holds(loader, b"ld-linux") => {
            Some("built for another C library")
        }
        Some(_) if contents(PT_NOTE).any(|note| holds(note, b"Go\0\0")) => {
            Some("a Go program, which bypasses libc")
        }
        Some(_) => None,
    }
}
