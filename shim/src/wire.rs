//! The sensor socket. A connection carries one question and its reply.
//!
//! A question is a [`Header`] and a body of NUL-terminated strings. The reply is any number of
//! [`reply::WAITING`] bytes, one verdict byte, and a message that ends with the connection.

#![forbid(unsafe_code)]

const MAGIC: [u8; 3] = *b"HSQ";
pub const VERSION: u8 = 1;
pub const HEADER_LEN: usize = 24;
/// The kernel passes at most 6 MB of arguments and environment to a program.
pub const MAX_BODY: usize = 8 << 20;
/// How long a sensor waits for the first byte of a reply before it does without the supervisor.
pub const FIRST_BYTE_MS: i32 = 3_000;
/// How long it waits for each later one.
pub const SILENCE_MS: i32 = 30_000;

/// In the sixth argument of a system call, tells the backstop that the call was already judged.
pub const CLEARED: u64 = 0x6873_5f63_6c65_6172;
/// In the sixth argument of `kill(0, 0)`, makes the backstop answer with [`PROBE_ERRNO`].
pub const PROBE: u64 = 0x6873_5f70_726f_6265;
pub const PROBE_ERRNO: i32 = 3_117;

/// Beside the sensors' socket: a datagram socket that takes one end of a socket pair, for a process
/// whose sandbox forbids `connect`.
pub const DOOR: &str = "door";

/// The subcommand that starts a session for a process that has the library and no ticket.
pub const ADOPT_COMMAND: &core::ffi::CStr = c"--adopt";
/// The subcommand that answers one question on its standard input, without a supervisor.
pub const JUDGE_COMMAND: &core::ffi::CStr = c"--judge-alone";

/// Beside the sensors' socket, if shell text may be cleared by the gate: the config files. Each is
/// its change time in nanoseconds (0 if it is missing), its path and a NUL. A dot ends the list.
pub const WATCHED_FILE: &str = "watched";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Body: directory, path, path with links followed, `numbers[0]` arguments, the environment.
    Exec = 1,
    /// `numbers`: a [`target`] kind, its id and the signal. No body.
    Signal = 2,
    /// A shell opens a file for writing. Body: directory, path.
    Write = 3,
    /// Text from a shell or agent hook. Body: directory, text, options as JSON, the environment.
    Text = 4,
    /// A file is about to change. `numbers`: a [`crate::change::Summary`]. Body: the call's two
    /// paths, and the spelling that the gate flags. A process that joins is first sent its number,
    /// in four bytes, with the board's descriptor.
    File = 5,
    /// A connection that may be a database's. Body: directory, the `sockaddr` with a letter from `a`
    /// to `p` for each half of a byte, the environment.
    Connect = 6,
    /// `numbers[1]` is one of [`masking`].
    Masking = 20,
    /// What may be an install script reads a file, or with `numbers[0]` writes it. Body: directory, path.
    Install = 21,
}

/// The exchanges about masking. Each reply starts with [`reply::WAITING`].
pub mod masking {
    /// A program starts, and offers its output. The rest is as for [`super::Kind::Exec`], with empty
    /// paths for the asker's own program. Until the verdict, a byte 1 or 2 asks for that descriptor,
    /// and a byte that comes with a descriptor has a bit for each standard stream that it replaces.
    pub const OFFER: i32 = 0;
    /// A child has ended. The verdict comes when its output is complete.
    pub const SETTLE: i32 = 1;
    /// Text is sent after the first byte of the reply, and comes back masked: each way its length in
    /// four bytes, and then the text.
    pub const TEXT: i32 = 2;
    /// A path and the file's new text are sent in that way. An objection comes back, which may be
    /// empty, and then the text with the file's own secrets in the place of their masks.
    pub const RESTORE: i32 = 3;
    /// A folder is sent in that way, and then the names of files that are about to be read from there,
    /// with null bytes between them. The verdict comes when their secrets, and those in the asker's
    /// environment, are known.
    pub const EXPECT: i32 = 4;
    /// The verdict on an offer, when the asker's descendants need make none.
    pub const IN_COMMAND: u8 = b'I';
}

pub mod flag {
    /// The asker can wait for a person.
    pub const WAIT: u8 = 1;
    /// The program will run in a new child of the asker, not in its place.
    pub const SPAWN: u8 = 2;
    /// The asker is a helper, and the question is its parent's.
    pub const FOR_PARENT: u8 = 4;
    /// Judge by profile `strict`, whatever the session's is.
    pub const STRICT: u8 = 8;
    /// The program is the one that `hermes-shim exec` was told to start.
    pub const AGENT: u8 = 16;
    /// A report is about a change that the agent has asked its editor to make.
    pub const FOR_AGENT: u8 = 32;
}

/// Whom a signal is for.
pub mod target {
    /// The first argument of `kill`: a process or thread, a group, or everybody.
    pub const PID: i32 = 0;
    /// A pidfd of the asker's.
    pub const PIDFD: i32 = 1;
    /// The process group that such a pidfd leads.
    pub const PIDFD_GROUP: i32 = 2;
}

pub mod reply {
    pub const ALLOW: u8 = b'A';
    /// Allowed, but without the environment variables that the message lists, each ended by NUL.
    pub const ALLOW_WITHOUT: u8 = b'F';
    /// A change of a file is allowed, and the message is for the program's stderr.
    pub const NOTICE: u8 = b'N';
    /// Not settled: ask again from the holder, which can wait.
    pub const HOLD: u8 = b'H';
    pub const REFUSE: u8 = b'R';
    /// The session could not start.
    pub const FAILED: u8 = b'E';
    /// To a process that is being adopted: install this filter, and send back the error number in one
    /// byte, or 0 with the listener. It is followed by a byte that says whether to set `no_new_privs`
    /// first, the filter's size in two bytes, and the filter.
    pub const INSTALL: u8 = b'I';
    /// A sign of life.
    pub const WAITING: u8 = b'W';
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub kind: Kind,
    pub flags: u8,
    pub body_len: u32,
    pub numbers: [i32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadHeader {
    Garbage,
    Version(u8),
    TooLong,
}

impl Header {
    pub fn new(kind: Kind, flags: u8, numbers: [i32; 3]) -> Self {
        Self { kind, flags, body_len: 0, numbers }
    }

    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    pub fn encode(&self) -> [u8; HEADER_LEN] {
        let [first, second, third] = self.numbers.map(i32::to_le_bytes);
        let words = [
            [MAGIC[0], MAGIC[1], MAGIC[2], VERSION],
            [self.kind as u8, self.flags, 0, 0],
            self.body_len.to_le_bytes(),
            first,
            second,
            third,
        ];
        let mut bytes = [0; HEADER_LEN];
        for (to, from) in bytes.iter_mut().zip(words.as_flattened()) {
            *to = *from;
        }
        bytes
    }

    pub fn decode(bytes: &[u8; HEADER_LEN]) -> Result<Self, BadHeader> {
        let &[[magic @ .., version], [kind, flags, ..], len, first, second, third] =
            bytes.as_chunks::<4>().0
        else {
            return Err(BadHeader::Garbage);
        };
        if magic != MAGIC {
            return Err(BadHeader::Garbage);
        }
        if version != VERSION {
            return Err(BadHeader::Version(version));
        }
        let kinds = [
            Kind::Exec,
            Kind::Signal,
            Kind::Write,
            Kind::Text,
            Kind::File,
            Kind::Connect,
            Kind::Masking,
            Kind::Install,
        ];
        let kind =
            kinds.into_iter().find(|&known| known as u8 == kind).ok_or(BadHeader::Garbage)?;
        let body_len = u32::from_le_bytes(len);
        if body_len as usize > MAX_BODY {
            return Err(BadHeader::TooLong);
        }
        Ok(Self { kind, flags, body_len, numbers: [first, second, third].map(i32::from_le_bytes) })
    }
}

/// Signal 0 and those that are ignored by default. No sensor reports them.
pub const HARMLESS_SIGNALS: [i32; 5] =
    [0, libc::SIGCHLD, libc::SIGCONT, libc::SIGURG, libc::SIGWINCH];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_survives_its_bytes() {
        let header = Header { kind: Kind::Signal, flags: 5, body_len: 9, numbers: [0, -7, 15] };
        assert_eq!(Header::decode(&header.encode()), Ok(header));
    }

    #[test]
    fn bad_headers_say_why() {
        let mut header = Header::new(Kind::Exec, 0, [0; 3]);
        let mut newer = header.encode();
        newer[3] = 9;
        header.body_len = u32::MAX;
        assert_eq!(Header::decode(&[0xff; HEADER_LEN]), Err(BadHeader::Garbage));
        assert_eq!(Header::decode(&newer), Err(BadHeader::Version(9)));
        assert_eq!(Header::decode(&header.encode()), Err(BadHeader::TooLong));
    }
}
