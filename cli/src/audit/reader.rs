//! Reading the log from its oldest line on, across rotations.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::MetadataExt;

use super::{KEPT, file};
use crate::base::paths::Paths;

pub struct Reader {
    paths: Paths,
    /// Oldest first, each with its inode. The last stays open, as it may still grow.
    files: VecDeque<(u64, BufReader<File>)>,
    unfinished: Vec<u8>,
}

impl Reader {
    pub fn new(paths: &Paths) -> Self {
        Self { paths: paths.clone(), files: VecDeque::new(), unfinished: Vec::new() }
    }

    /// The next line with its newline, or `None` for now. Ask again to follow the log.
    pub fn next_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            if let Some((_, oldest)) = self.files.front_mut() {
                oldest.read_until(b'\n', &mut self.unfinished)?;
                if self.unfinished.ends_with(b"\n") {
                    return Ok(Some(std::mem::take(&mut self.unfinished)));
                }
            }
            if self.files.len() > 1 {
                self.files.pop_front();
                self.unfinished.clear();
            } else if !self.open_newer()? {
                return Ok(None);
            }
        }
    }

    /// Opens the files that are newer than the one being read, and says whether there were any.
    fn open_newer(&mut self) -> io::Result<bool> {
        let known = self.files.back().map(|(inode, _)| *inode);
        let mut newer: Vec<(u64, BufReader<File>)> = Vec::new();
        // Newest first: a rotation meanwhile then shows a file twice, and hides none.
        for path in (0..=KEPT).map(|generation| file(&self.paths, generation)) {
            let opened = match fs::metadata(&path) {
                Ok(meta) if !meta.is_file() => continue,
                _ => File::open(&path),
            };
            let file = match opened {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                other => other?,
            };
            let inode = file.metadata()?.ino();
            if Some(inode) == known {
                break;
            }
            if newer.iter().all(|(other, _)| *other != inode) {
                newer.push((inode, BufReader::new(file)));
            }
        }
        let found = !newer.is_empty();
        self.files.extend(newer.into_iter().rev());
        Ok(found)
    }
}
