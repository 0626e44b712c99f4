//! The session's settings, as they travel in the environment from process to process.
//!
//! The format is `1:FLAGS:AGENT:SOCKET:LIBRARY:HOLDER:PROGRAMS`. A process reads its ticket once,
//! when the library loads, and gives that copy to its children whatever the variable says by then.

#![forbid(unsafe_code)]

/// The variable that holds the ticket.
pub const VARIABLE: &str = "HERMES_SHIM_SESSION";
/// Set only for the holder: the path of the program that it is to run once that is allowed.
pub const HOLD_VARIABLE: &str = "HERMES_SHIM_HOLD";
pub const LIBRARY_NAME: &str = "libhermes_shim.so";
/// A folder in our `LD_PRELOAD` entry that the loader fills in, to suit the program.
pub const PLATFORM: &str = "$PLATFORM";
/// The holder lies beside the library under this name.
pub const HOLDER_NAME: &str = "hermes-shim";
/// The longest ticket, in bytes.
pub const MAX_LEN: usize = 2000;
/// The flag of a session that masks, and what a tool command turns it into.
pub const OFFERS_OUTPUT: u8 = b'm';
pub const IN_COMMAND: u8 = b'n';

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ticket<'a> {
    /// Profile `strict`.
    pub strict: bool,
    /// Every exec goes to the judge, as some rule of the user's names no program.
    pub everything: bool,
    /// The session has a seccomp filter, which skips the calls that carry [`crate::wire::CLEARED`].
    pub backstop: bool,
    /// The backstop has set `no_new_privs`, so a program that needs privileges goes to the holder.
    pub lost_privileges: bool,
    /// The session masks secrets.
    pub masks: bool,
    /// It does, and this process is not known to be a part of a tool command.
    pub offers_output: bool,
    /// `PID.START` of the agent's process, for a judge that cannot reach the supervisor. Then
    /// perhaps `.PID` of the [tracer](Self::tracer).
    pub agent: &'a [u8],
    pub socket: &'a [u8],
    /// Our entry in `LD_PRELOAD`.
    pub library: &'a [u8],
    pub holder: &'a [u8],
    /// The programs that the user's rules add to the gate, separated by `/`.
    pub programs: &'a [u8],
}

impl<'a> Ticket<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let mut rest = text.strip_prefix(b"1:").filter(|_| text.len() <= MAX_LEN)?;
        let mut field = || {
            let (field, after) = rest.split_at_checked(rest.iter().position(|&b| b == b':')?)?;
            rest = after.get(1..)?;
            Some(field)
        };
        let flags = field()?;
        let has = |flag: &[u8]| flags.chunks(1).any(|given| given == flag);
        Some(Self {
            strict: has(b"s"),
            everything: has(b"e"),
            backstop: has(b"b"),
            lost_privileges: has(b"p"),
            masks: has(&[OFFERS_OUTPUT]) || has(&[IN_COMMAND]),
            offers_output: has(&[OFFERS_OUTPUT]),
            agent: field()?,
            socket: field()?,
            library: field()?,
            holder: field()?,
            programs: rest,
        })
    }

    /// The ticket's text, in pieces to be joined. No field but the last may hold a colon.
    pub fn pieces(&self) -> [&'a [u8]; 16] {
        let flag = |set: bool, letter: &'static [u8]| if set { letter } else { &[] };
        [
            b"1:",
            flag(self.strict, b"s"),
            flag(self.everything, b"e"),
            flag(self.backstop, b"b"),
            flag(self.lost_privileges, b"p"),
            flag(self.masks, if self.offers_output { &[OFFERS_OUTPUT] } else { &[IN_COMMAND] }),
            b":",
            self.agent,
            b":",
            self.socket,
            b":",
            self.library,
            b":",
            self.holder,
            b":",
            self.programs,
        ]
    }

    /// The process that each member must allow to read its memory, as Yama would not.
    pub fn tracer(&self) -> Option<usize> {
        let digits = self.agent.split(|&byte| byte == b'.').nth(2)?;
        digits.iter().try_fold(0_usize, |number, &digit| {
            number.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)? as usize)
        })
    }

    /// Our entry in `LD_PRELOAD`, in two pieces. Filling in [`PLATFORM`] makes each exec 3% slower, so
    /// it is left out for a program that is known to be of our own kind.
    pub fn preload(&self, is_native: bool) -> [&'a [u8]; 2] {
        let name = LIBRARY_NAME.as_bytes();
        let folder = || {
            self.library.strip_suffix(name)?.strip_suffix(b"/")?.strip_suffix(PLATFORM.as_bytes())
        };
        folder().filter(|_| is_native).map_or([self.library, &[]], |folder| [folder, name])
    }

    /// Whether the user's rules want to see this program. `psql-16` and `PSQL` count as `psql`.
    pub fn adds(&self, name: &[u8]) -> bool {
        let names_it = |program: &[u8]| match name.split_at_checked(program.len()) {
            Some((stem, suffix)) if !program.is_empty() => {
                stem.eq_ignore_ascii_case(program)
                    && !suffix.first().is_some_and(u8::is_ascii_alphabetic)
            }
            _ => false,
        };
        self.everything || self.programs.split(|&byte| byte == b'/').any(names_it)
    }
}

/// Whether an argument may hold a mask, so that the judge must see its command.
pub fn holds_mask(word: &[u8]) -> bool {
    word.split(|&byte| byte == b'[').skip(1).any(|rest| rest.starts_with(b"REDACTED:"))
}

/// The entries of an `LD_PRELOAD` value that are not a copy of our library.
pub fn other_preloads(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value
        .split(|&byte| byte == b':' || byte == b' ')
        .filter(|entry| !entry.is_empty() && !entry.ends_with(LIBRARY_NAME.as_bytes()))
}

#[cfg(test)]
mod tests {
    extern crate std;

    use super::*;

    #[test]
    fn a_ticket_survives_its_text() {
        let ticket = Ticket {
            strict: true,
            backstop: true,
            lost_privileges: true,
            agent: b"7.12.34",
            socket: b"/run/s",
            library: b"/l\xff",
            holder: b"/h",
            programs: b"a:b/c",
            ..Ticket::default()
        };
        assert_eq!(Ticket::parse(&ticket.pieces().concat()), Some(ticket));
        assert_eq!(ticket.tracer(), Some(34));
    }

    #[test]
    fn a_cut_or_foreign_ticket_is_none() {
        for text in ["", "off", "1:s:7:/run/s", "2::::::"] {
            assert_eq!(Ticket::parse(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn added_programs_match_with_a_version() {
        let ticket = Ticket { programs: b"deploy/psql", ..Ticket::default() };
        assert!(ticket.adds(b"psql") && ticket.adds(b"psql-16") && ticket.adds(b"Deploy.sh"));
        assert!(!ticket.adds(b"deployment") && !Ticket::default().adds(b"1"));
    }

    #[test]
    fn a_native_program_needs_no_platform() {
        let ticket = Ticket { library: b"/k/$PLATFORM/libhermes_shim.so", ..Ticket::default() };
        assert_eq!(ticket.preload(true).concat(), b"/k/libhermes_shim.so");
        assert_eq!(ticket.preload(false).concat(), ticket.library);
    }

    #[test]
    fn other_preloads_are_kept_in_order() {
        let kept: std::vec::Vec<_> = other_preloads(b"a.so /x/libhermes_shim.so::b.so").collect();
        assert_eq!(kept, [b"a.so", b"b.so"]);
    }
}
