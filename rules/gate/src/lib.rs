//! The gate: decides, inside the calling process, which commands the judge must see.
//!
//! It walks a DFA that the rules crate compiles from its packs. The DFA reads a program's name, a
//! separator that says what is being asked, and then one argument at a time, each from the state
//! that the separator led to. It may flag a harmless command, and never clears a dangerous one.
//!
//! Page faults cost more than the walk, so the table is sparse and small:
//!
//! ```text
//! header   "HSG1", length of the table (u32), start of names (u16), start of paths (u16)
//! state    number of edges (u16), then for each: first byte, last byte, next state (u16)
//! ```
//!
//! Numbers are little-endian, and a state is named by half its offset.

#![no_std]
#![forbid(unsafe_code)]

pub mod text;

pub mod format {
    //! What the compiler of a table and its reader agree on.

    pub const MAGIC: [u8; 4] = *b"HSG1";
    pub const HEADER_SIZE: usize = 12;
    /// The state from which nothing matches.
    pub const CLEAR: u16 = 0;
    /// The state that has matched, whatever follows.
    pub const FLAGGED: u16 = 1;
    /// Follows a name, an argument or a path.
    pub const END: u8 = 0;
    /// Follows a name, and leads to what the strict profile adds.
    pub const STRICT: u8 = 1;
    /// Follows a name, and matches if that is a shell.
    pub const SHELL: u8 = 2;
    /// Follows a name, and matches if that program prints files. With no name before it, it leads
    /// to the arguments that may name a secret, which all such programs share.
    pub const SECRETS: u8 = 3;
}

use format::{CLEAR, END, FLAGGED, MAGIC, SECRETS, SHELL, STRICT};

/// A compiled gate. One that is empty or damaged flags everything.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    bytes: &'a [u8],
}

impl<'a> Table<'a> {
    pub const fn new(bytes: &'a [u8]) -> Self {
        Self { bytes }
    }

    /// Whether the judge must see this exec. `name` is a basename, and `args` is `argv[1..]`.
    pub fn flags_exec<'b>(
        &self,
        strict: bool,
        name: &[u8],
        mut args: impl Iterator<Item = &'b [u8]>,
    ) -> bool {
        let named = self.walk(self.starts().0, name.iter().copied());
        let added = if strict { self.step(named, STRICT) } else { CLEAR };
        let printed = if self.step(named, SECRETS) == FLAGGED { self.secrets() } else { CLEAR };
        match [self.step(named, END), added, printed] {
            [CLEAR, CLEAR, CLEAR] => false,
            [FLAGGED, ..] | [_, FLAGGED, _] => true,
            starts => args.any(|arg| {
                starts
                    .iter()
                    .any(|&start| self.accepts(start, arg.iter().map(u8::to_ascii_lowercase)))
            }),
        }
    }

    /// The same for a program's path. A script in `init.d` stands for `service`, whatever its name.
    pub fn flags_program<'b>(
        &self,
        strict: bool,
        path: &[u8],
        args: impl Iterator<Item = &'b [u8]> + Clone,
    ) -> bool {
        let mut names = path.rsplit(|&byte| byte == b'/');
        self.flags_exec(strict, names.next().unwrap_or(path), args.clone())
            || names.next() == Some(b"init.d") && self.flags_exec(strict, b"service", args)
    }

    /// Whether a path, as it is written, may name a key, a credential file or a `.env`.
    pub fn names_secret(&self, path: &[u8]) -> bool {
        self.accepts(self.secrets(), path.iter().map(u8::to_ascii_lowercase))
    }

    fn secrets(&self) -> u16 {
        self.step(self.starts().0, SECRETS)
    }

    /// Whether a program of this basename is a shell.
    pub fn is_shell(&self, name: &[u8]) -> bool {
        self.step(self.walk(self.starts().0, name.iter().copied()), SHELL) == FLAGGED
    }

    /// Whether the judge must see a write to this absolute path.
    pub fn flags_write(&self, absolute_path: &[u8]) -> bool {
        self.accepts(self.starts().1, absolute_path.iter().copied())
    }

    /// The first states for names and for paths.
    fn starts(&self) -> (u16, u16) {
        match *self.bytes {
            [m0, m1, m2, m3, l0, l1, l2, l3, n0, n1, p0, p1, ..]
                if [m0, m1, m2, m3] == MAGIC
                    && u32::from_le_bytes([l0, l1, l2, l3]) as usize == self.bytes.len() =>
            {
                (u16::from_le_bytes([n0, n1]), u16::from_le_bytes([p0, p1]))
            }
            _ => (FLAGGED, FLAGGED),
        }
    }

    fn accepts(&self, start: u16, input: impl Iterator<Item = u8>) -> bool {
        self.step(self.walk(start, input), END) == FLAGGED
    }

    fn walk(&self, mut state: u16, input: impl Iterator<Item = u8>) -> u16 {
        for byte in input {
            if state <= FLAGGED {
                break;
            }
            state = self.step(state, byte);
        }
        state
    }

    fn step(&self, state: u16, byte: u8) -> u16 {
        if state <= FLAGGED {
            return state;
        }
        let Some([low, high, rest @ ..]) = self.bytes.get(usize::from(state) * 2..) else {
            return FLAGGED;
        };
        let count = usize::from(u16::from_le_bytes([*low, *high]));
        let Some(edges) = rest.as_chunks::<4>().0.get(..count) else {
            return FLAGGED;
        };
        edges
            .iter()
            .find(|[first, last, ..]| (*first..=*last).contains(&byte))
            .map_or(CLEAR, |[_, _, low, high]| u16::from_le_bytes([*low, *high]))
    }
}

#[cfg(test)]
mod tests {
    use super::Table;

    #[test]
    fn an_empty_or_damaged_table_flags_everything() {
        let cut_short = b"HSG1\x40\0\0\0\x06\0\x06\0\0\0";
        let edges_missing = b"HSG1\x0e\0\0\0\x06\0\x06\0\x09\0";
        for bytes in [&b""[..], b"not a table at all", cut_short, edges_missing] {
            let table = Table::new(bytes);
            assert!(table.flags_exec(false, b"true", core::iter::empty()));
            assert!(table.flags_write(b"/tmp/x"));
        }
    }
}
