//! Connections. One that may be a database's waits for the supervisor, which asks or saves first.

use core::ffi::{CStr, c_int, c_void};

use crate::buffer::{with_joined, with_text};
use crate::channel::Question;
use crate::helper;
use crate::next::Lazy;
use crate::servers::{self, Address, Engine, PORT_FILE_PREFIX};
use crate::session::{self, Session};
use crate::strings::{Strings, split_path};
use crate::sys::{self, Errno};
use crate::wire::{CLEARED, Header, Kind, flag};

const LONGEST_ADDRESS: usize = size_of::<libc::sockaddr_storage>();
const PTHREAD_CANCEL_ASYNCHRONOUS: usize = 1;

#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn connect(socket: c_int, address: *const c_void, length: u32) -> c_int {
    static NEXT: Lazy = Lazy::new();
    let next = NEXT.get(c"connect");
    let session = session::loaded();
    if let Some(session) = session
        && !address.is_null()
        && length as usize <= LONGEST_ADDRESS
    {
        // SAFETY: the program vouches for that many bytes.
        let bytes = unsafe { core::slice::from_raw_parts(address.cast(), length as usize) };
        if may_be_database(session, bytes) && is_stream(socket) && !may_connect(session, bytes) {
            return sys::fail(Errno(libc::EACCES));
        }
    }
    let args = [socket as usize, address as usize, length as usize, 0, 0];
    let has_backstop = session.is_some_and(|session| session.ticket.backstop);
    // SAFETY: the program's own arguments.
    let result = unsafe {
        match next {
            Some(next) if !(has_backstop && next.is_libcs) => next.call(args),
            _ => connect_marked(args),
        }
    };
    result.map_or_else(sys::fail, |_| 0)
}

/// A connection can take minutes, so the thread can be cancelled meanwhile, as in libc's call.
unsafe fn connect_marked([socket, address, length, ..]: [usize; 5]) -> sys::Result<usize> {
    static SET_CANCEL_TYPE: Lazy = Lazy::new();
    let set_cancel_type = |kind: usize| {
        let mut previous: c_int = 0;
        if let Some(set) = SET_CANCEL_TYPE.get(c"pthread_setcanceltype") {
            // SAFETY: it writes one integer, and fails only for an unknown kind.
            let _ = unsafe { set.call([kind, &raw mut previous as usize, 0, 0, 0]) };
        }
        previous as usize
    };
    let previous = set_cancel_type(PTHREAD_CANCEL_ASYNCHRONOUS);
    let args = [socket, address, length, 0, 0, CLEARED as usize];
    // SAFETY: passed on from the caller.
    let result = unsafe { sys::call(libc::SYS_connect, args) };
    set_cancel_type(previous);
    result
}

fn may_be_database(session: &Session, address: &[u8]) -> bool {
    let port = match Address::parse(address) {
        Some(Address::Internet(address)) => address.port(),
        Some(Address::Path(path)) => return Engine::of_socket(path).is_some(),
        None => return false,
    };
    if servers::is_never_a_database(port) {
        return false;
    }
    let mut room = [0; 5];
    let digits = decimal(port, &mut room);
    let names_it = |entry: &CStr| servers::entry_names_port(entry.to_bytes(), digits);
    Engine::of_port(port).is_some()
        || Engine::of_client(sys::program_name()).is_some()
        || Strings::environment().iter().any(names_it)
        || is_named_by_project(session, digits)
}

fn decimal(mut number: u16, room: &mut [u8; 5]) -> &[u8] {
    for digit in room.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
    let zeros = room.iter().take_while(|&&digit| digit == b'0').count();
    room.get(zeros..).unwrap_or_default()
}

fn is_named_by_project(session: &Session, port: &[u8]) -> bool {
    let file = [split_path(session.ticket.socket).0, PORT_FILE_PREFIX.as_bytes(), port];
    let exists = |file: &CStr| sys::status(libc::AT_FDCWD, file.as_ptr() as usize, 0).is_ok();
    with_joined(&file, exists) == Ok(true)
}

/// Resolvers connect a datagram socket only to learn its route.
fn is_stream(socket: c_int) -> bool {
    let mut kind: c_int = 0;
    let mut size = size_of::<c_int>() as u32;
    let args = [
        socket as usize,
        libc::SOL_SOCKET as usize,
        libc::SO_TYPE as usize,
        &raw mut kind as usize,
        &raw mut size as usize,
    ];
    // SAFETY: the kernel writes one integer and its size.
    unsafe { sys::call(libc::SYS_getsockopt, args) }.is_ok() && kind == libc::SOCK_STREAM
}

#[inline(never)]
fn may_connect(session: &Session, address: &[u8]) -> bool {
    // A question's fields end with NUL, so each half of a byte travels as a letter.
    let mut letters = [0; 2 * LONGEST_ADDRESS + 1];
    for (pair, byte) in letters.as_chunks_mut::<2>().0.iter_mut().zip(address) {
        *pair = [b'a' + (byte >> 4), b'a' + (byte & 15)];
    }
    let address = CStr::from_bytes_until_nul(&letters).unwrap_or_default();
    let asked = with_text(libc::PATH_MAX as usize, |cwd| {
        // A deleted folder has no settings to be read.
        let _ = cwd.append(sys::working_dir);
        let question = Question {
            header: Header::new(Kind::Connect, flag::WAIT, [0; 3]),
            paths: &[cwd.as_c_str(), address],
            lists: &[Strings::environment()],
        };
        Ok(helper::ask_supervisor(session, question)
            .unwrap_or_else(|cause| helper::ask_elsewhere(session, question, cause)))
    });
    asked == Ok(true)
}
