//! Reading a call's arguments out of the process that makes it, and its paths as it sees them.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, IoSliceMut};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use hermes_shim_preload::change::{Call, Operand, Summary, detail};
use hermes_shim_preload::wire::MAX_BODY;
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use crate::backstop::Access;
use crate::base::descriptors::patiently;
use crate::base::procfs;
use crate::protocol::question::Report;

/// No page is smaller, so an aligned piece of this size is mapped whole or not at all.
const PIECE: u64 = 4096;
const MAX_LINKS: usize = 40;

pub struct Caller<'a> {
    thread: i32,
    pointer_size: usize,
    access: &'a Access,
    /// Opened when reading directly is forbidden.
    memory: Option<File>,
    pieces: HashMap<u64, Vec<u8>>,
}

impl<'a> Caller<'a> {
    pub fn new(thread: i32, pointer_size: usize, access: &'a Access) -> Self {
        Self { thread, pointer_size, access, memory: None, pieces: HashMap::new() }
    }

    pub fn string(&mut self, address: u64) -> io::Result<Vec<u8>> {
        let mut string = Vec::new();
        loop {
            let rest = self.rest_of_piece(address.wrapping_add(string.len() as u64))?;
            let end = memchr::memchr(0, rest);
            string.extend(&rest[..end.unwrap_or(rest.len())]);
            if end.is_some() {
                return Ok(string);
            }
        }
    }

    pub fn strings(&mut self, array: u64) -> io::Result<Vec<Vec<u8>>> {
        let mut strings = Vec::new();
        let mut size = 0;
        while array != 0 && size <= MAX_BODY {
            let slot = array.wrapping_add((strings.len() * self.pointer_size) as u64);
            let mut pointer = [0; 8];
            for (offset, byte) in (0..).zip(&mut pointer[..self.pointer_size]) {
                *byte = self.rest_of_piece(slot.wrapping_add(offset))?[0];
            }
            if pointer == [0; 8] {
                break;
            }
            let string = self.string(u64::from_le_bytes(pointer))?;
            size += string.len() + self.pointer_size;
            strings.push(string);
        }
        Ok(strings)
    }

    pub fn word(&mut self, address: u64) -> io::Result<u32> {
        let mut bytes = [0; 4];
        for (offset, byte) in (0..).zip(&mut bytes) {
            *byte = self.rest_of_piece(address.wrapping_add(offset))?[0];
        }
        Ok(u32::from_le_bytes(bytes))
    }

    pub fn bytes(&mut self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let byte_at = |offset| Ok(self.rest_of_piece(address.wrapping_add(offset))?[0]);
        (0..length as u64).map(byte_at).collect()
    }

    /// What a call that changes files is about to do, as the library would leave it to be worked out.
    pub fn report(&mut self, call: Call, mut args: [u64; 6]) -> io::Result<Option<Report>> {
        if call == Call::OpenAt2 {
            args[2] = self.word(args[2])?.into();
        }
        let Some(change) = call.change(args.map(|word| word as usize)) else { return Ok(None) };
        let mut spell = |operand: Operand| {
            let name =
                operand.name.map_or(Ok(Vec::new()), |address| self.string(address as u64))?;
            let base = if operand.dir == libc::AT_FDCWD {
                "cwd".into()
            } else {
                format!("fd/{}", operand.dir)
            };
            Ok::<_, io::Error>(Path::new("/proc/self").join(base).join(OsStr::from_bytes(&name)))
        };
        let first = spell(change.first)?;
        let second = change.second.map(&mut spell).transpose()?.unwrap_or_default();
        let summary = Summary {
            action: change.action,
            details: change.details | detail::UNRESOLVED,
            thread: self.thread,
            actor: 0,
        };
        Ok(Some(Report { summary, first, second, flagged: PathBuf::new() }))
    }

    fn rest_of_piece(&mut self, address: u64) -> io::Result<&[u8]> {
        let start = address - address % PIECE;
        if !self.pieces.contains_key(&start) {
            if self.pieces.len() * PIECE as usize > 4 * MAX_BODY {
                return Err(io::ErrorKind::ArgumentListTooLong.into());
            }
            let piece = self.read_piece(start)?;
            self.pieces.insert(start, piece);
        }
        Ok(&self.pieces[&start][(address - start) as usize..])
    }

    fn read_piece(&mut self, start: u64) -> io::Result<Vec<u8>> {
        let mut piece = vec![0; PIECE as usize];
        if self.memory.is_none() {
            let remote = RemoteIoVec { base: start as usize, len: piece.len() };
            match process_vm_readv(
                Pid::from_raw(self.thread),
                &mut [IoSliceMut::new(&mut piece)],
                &[remote],
            ) {
                Ok(_) => return Ok(piece),
                Err(nix::Error::EPERM | nix::Error::ENOSYS) => {
                    self.memory = Some(self.access.memory(self.thread)?)
                }
                Err(error) => return Err(error.into()),
            }
        }
        if let Some(memory) = &self.memory {
            memory.read_exact_at(&mut piece, start)?;
        }
        Ok(piece)
    }

    pub fn cwd(&self) -> PathBuf {
        self.own_link("cwd").unwrap_or_default()
    }

    /// The absolute path that `name` has for the caller, starting from its descriptor `dir`.
    pub fn locate(&self, dir: i32, name: &[u8]) -> PathBuf {
        let name = Path::new(OsStr::from_bytes(name));
        match dir {
            _ if name.is_absolute() => name.to_owned(),
            libc::AT_FDCWD => self.cwd().join(name),
            _ if name.as_os_str().is_empty() => {
                self.own_link(&format!("fd/{dir}")).unwrap_or_default()
            }
            _ => self.own_link(&format!("fd/{dir}")).unwrap_or_default().join(name),
        }
    }

    /// Follows the links of the last component. `None` if there is no such file to run.
    pub fn follow_links(&self, path: &Path) -> Option<PathBuf> {
        let mut path = path.to_owned();
        for _ in 0..MAX_LINKS {
            if let Some(stem) = path.as_os_str().as_bytes().strip_suffix(b" (deleted)") {
                return Some(OsStr::from_bytes(stem).into());
            }
            // We would find our own files there.
            let own = path.strip_prefix("/proc/self").map(Path::to_owned);
            let own =
                own.or_else(|_| path.strip_prefix("/dev/fd").map(|fd| Path::new("fd").join(fd)));
            let as_ours = own.unwrap_or_else(|_| {
                Path::new("root").join(path.strip_prefix("/").unwrap_or(&path))
            });
            match fs::read_link(procfs::path(self.thread, "").join(as_ours)) {
                Ok(target) => path = path.parent().unwrap_or(&path).join(target),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    return self.exists(&path).then_some(path);
                }
                Err(_) => break,
            }
        }
        Some(path)
    }

    /// Looks again, with links kept inside the caller's root: an absolute one among the folders
    /// would lead us into ours.
    fn exists(&self, path: &Path) -> bool {
        let how = OpenHow::new()
            .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
            .resolve(ResolveFlag::RESOLVE_IN_ROOT);
        procfs::open(self.thread, "root")
            .is_ok_and(|root| patiently(|| Ok(openat2(&root, path, how)?)).is_ok())
    }

    /// A link in `/proc/PID`, without the prefix that a `chroot` gives it in our eyes.
    fn own_link(&self, name: &str) -> Option<PathBuf> {
        let read = |name: &str| fs::read_link(procfs::path(self.thread, name)).ok();
        let target = read(name)?;
        let inner = read("root")
            .and_then(|root| Some(Path::new("/").join(target.strip_prefix(root).ok()?)));
        Some(inner.unwrap_or(target))
    }
}
