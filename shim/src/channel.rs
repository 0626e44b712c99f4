//! Asking one question over a socket, within time limits.

use core::ffi::CStr;

use crate::buffer::with_text;
use crate::strings::{Strings, split_path};
use crate::sys::{self, Errno, Fd};
use crate::wire::{self, Header, reply};

/// The header, and the strings of the body in order.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub header: Header,
    pub paths: &'a [&'a CStr],
    pub lists: &'a [Strings<'a>],
}

/// A control message with one descriptor.
#[repr(C)]
struct Rights {
    header: libc::cmsghdr,
    fd: i32,
}

fn address_of(pieces: [&[u8]; 2]) -> sys::Result<libc::sockaddr_un> {
    let mut address = libc::sockaddr_un { sun_family: libc::AF_UNIX as u16, sun_path: [0; 108] };
    if pieces[0].is_empty() || pieces[0].len() + pieces[1].len() >= address.sun_path.len() {
        return Err(Errno(libc::ENOENT));
    }
    let path = pieces.into_iter().flatten();
    for (to, from) in address.sun_path.iter_mut().zip(path) {
        *to = *from as libc::c_char;
    }
    Ok(address)
}

fn new_socket(kind: i32) -> sys::Result<Fd> {
    let kind = kind | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
    // SAFETY: takes no pointer.
    unsafe { sys::call(libc::SYS_socket, [libc::AF_UNIX as usize, kind as usize]) }
        .map(|fd| Fd(fd as i32))
}

pub fn connect(path: &[u8]) -> sys::Result<Fd> {
    let address = address_of([path, &[]])?;
    let socket = new_socket(libc::SOCK_STREAM)?;
    let mark = wire::CLEARED as usize;
    let args = [socket.0 as usize, &raw const address as usize, size_of_val(&address), 0, 0, mark];
    // SAFETY: the address outlives the call.
    unsafe { sys::call(libc::SYS_connect, args) }.map(|_| socket)
}

/// Connects, or knocks where a sandbox forbids that.
pub fn reach(path: &[u8]) -> sys::Result<Fd> {
    match connect(path) {
        Err(Errno(libc::EPERM)) => knock(path),
        connected => connected,
    }
}

/// Gets a connection by sending its other end to the [`wire::DOOR`] beside the socket at `path`.
fn knock(path: &[u8]) -> sys::Result<Fd> {
    let mut address = address_of([split_path(path).0, wire::DOOR.as_bytes()])?;
    let socket = new_socket(libc::SOCK_DGRAM)?;
    let (ours, theirs) = Fd::socket_pair()?;
    let mut byte = [0];
    let mut rights = Rights::new(theirs.0);
    let mut vector = vector_over(&mut byte);
    let mut message = message_with(&mut vector, &mut rights);
    (message.msg_name, message.msg_namelen) =
        ((&raw mut address).cast(), size_of_val(&address) as _);
    // SAFETY: the kernel only reads the message, whose parts outlive the call.
    unsafe { sys::call(libc::SYS_sendmsg, [socket.0 as usize, &raw const message as usize]) }
        .map(|_| ours)
}

/// Sends one byte, and a descriptor with it.
pub fn send_descriptor(socket: &Fd, byte: u8, fd: Option<&Fd>) -> sys::Result<()> {
    let mut bytes = [byte];
    let mut vector = vector_over(&mut bytes);
    let mut rights = Rights::new(fd.map_or(-1, |fd| fd.0));
    let mut message = message_with(&mut vector, &mut rights);
    if fd.is_none() {
        message.msg_controllen = 0;
    }
    let args = [socket.0 as usize, &raw const message as usize, libc::MSG_NOSIGNAL as usize];
    // SAFETY: the kernel only reads the message, whose parts outlive the call.
    sys::retry(|| unsafe { sys::call(libc::SYS_sendmsg, args) }).map(drop)
}

/// The number and the board that a joining process gets ahead of its verdict.
pub fn receive_welcome(socket: &Fd) -> sys::Result<(u32, Option<Fd>)> {
    socket.wait(libc::POLLIN, wire::FIRST_BYTE_MS)?;
    let mut number = [0; 4];
    let mut rights = Rights::new(-1);
    let mut vector = vector_over(&mut number);
    let mut message = message_with(&mut vector, &mut rights);
    let args = [socket.0 as usize, &raw mut message as usize, libc::MSG_CMSG_CLOEXEC as usize];
    // SAFETY: the kernel writes within the message's parts, which outlive the call.
    match unsafe { sys::call(libc::SYS_recvmsg, args) }? {
        4 => Ok((u32::from_le_bytes(number), (rights.fd >= 0).then(|| Fd(rights.fd)))),
        _ => Err(Errno(libc::ECONNRESET)),
    }
}

/// One byte, and the descriptor that came with it.
pub fn receive_byte(socket: &Fd) -> sys::Result<(u8, Option<Fd>)> {
    let mut byte = [0];
    let mut rights = Rights::new(-1);
    let mut vector = vector_over(&mut byte);
    let mut message = message_with(&mut vector, &mut rights);
    let args = [socket.0 as usize, &raw mut message as usize, libc::MSG_CMSG_CLOEXEC as usize];
    // SAFETY: the kernel writes within the message's parts, which outlive the call.
    match sys::retry(|| unsafe { sys::call(libc::SYS_recvmsg, args) })? {
        0 => Err(Errno(libc::ECONNRESET)),
        _ => Ok((byte[0], (rights.fd >= 0).then(|| Fd(rights.fd)))),
    }
}

impl Rights {
    fn new(fd: i32) -> Self {
        // SAFETY: all zeros are a valid `cmsghdr`.
        let mut header: libc::cmsghdr = unsafe { core::mem::zeroed() };
        header.cmsg_len = (size_of::<libc::cmsghdr>() + size_of::<i32>()) as _;
        (header.cmsg_level, header.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
        Self { header, fd }
    }
}

fn vector_over(bytes: &mut [u8]) -> libc::iovec {
    libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() }
}

fn message_with(vector: &mut libc::iovec, rights: &mut Rights) -> libc::msghdr {
    // SAFETY: all zeros are a valid `msghdr`.
    let mut message: libc::msghdr = unsafe { core::mem::zeroed() };
    (message.msg_iov, message.msg_iovlen) = (vector, 1);
    (message.msg_control, message.msg_controllen) =
        ((&raw mut *rights).cast(), size_of::<Rights>() as _);
    message
}

pub fn ask(socket: &Fd, question: Question<'_>, first_byte_ms: i32) -> sys::Result<u8> {
    send(socket, question, first_byte_ms)?;
    await_verdict(socket, first_byte_ms)
}

/// Returns the verdict byte. The message of a refusal or a notice goes to stderr.
pub fn await_verdict(socket: &Fd, first_byte_ms: i32) -> sys::Result<u8> {
    let mut patience = first_byte_ms;
    let verdict = loop {
        let mut byte = [0];
        socket.wait(libc::POLLIN, patience)?;
        match (socket.read(&mut byte)?, byte) {
            (0, _) => return Err(Errno(libc::ECONNRESET)),
            (_, [reply::WAITING]) => patience = wire::SILENCE_MS,
            (_, [verdict]) => break verdict,
        }
    };
    if verdict == reply::REFUSE || verdict == reply::NOTICE {
        // The verdict holds even if its message is cut short.
        let _ = with_text(1000, |message| {
            loop {
                socket.wait(libc::POLLIN, wire::FIRST_BYTE_MS)?;
                message.truncate(0);
                message.append(|room| socket.read(room))?;
                match message.as_bytes() {
                    [] => return Ok(()),
                    part => sys::say(&[part]),
                }
            }
        });
    }
    Ok(verdict)
}

pub fn send(socket: &Fd, question: Question<'_>, patience: i32) -> sys::Result<()> {
    let lists = question.lists.iter().flat_map(|list| list.iter());
    let body = question.paths.iter().copied().chain(lists).map(CStr::to_bytes_with_nul);
    let length: usize = body.clone().map(<[u8]>::len).sum();
    if length > wire::MAX_BODY {
        return Err(Errno(libc::E2BIG));
    }
    let header = Header { body_len: length as u32, ..question.header }.encode();
    let mut pieces = core::iter::once(header.as_slice()).chain(body).peekable();
    while pieces.peek().is_some() {
        let mut batch: [&[u8]; 96] = [&[]; 96];
        for (slot, piece) in batch.iter_mut().zip(&mut pieces) {
            *slot = piece;
        }
        send_all(socket, &mut batch, patience)?;
    }
    Ok(())
}

/// Sends the pieces from where they lie. `sendmsg`, as `writev` could raise SIGPIPE.
fn send_all<const N: usize>(
    socket: &Fd,
    pieces: &mut [&[u8]; N],
    patience: i32,
) -> sys::Result<()> {
    while pieces.iter().any(|piece| !piece.is_empty()) {
        let mut vectors = pieces.map(|piece| libc::iovec {
            iov_base: piece.as_ptr().cast_mut().cast(),
            iov_len: piece.len(),
        });
        // SAFETY: all zeros are a valid `msghdr`.
        let mut message: libc::msghdr = unsafe { core::mem::zeroed() };
        (message.msg_iov, message.msg_iovlen) = (vectors.as_mut_ptr(), N as _);
        let flags = (libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT) as usize;
        let args = [socket.0 as usize, &raw const message as usize, flags];
        // SAFETY: the kernel only reads the pieces, which outlive the call.
        let mut sent = match unsafe { sys::call(libc::SYS_sendmsg, args) } {
            Err(Errno(libc::EAGAIN | libc::EINTR)) => {
                socket.wait(libc::POLLOUT, patience).map(|()| 0)?
            }
            result => result?,
        };
        for piece in pieces.iter_mut() {
            let done = sent.min(piece.len());
            (*piece, sent) = (piece.get(done..).unwrap_or_default(), sent - done);
        }
    }
    Ok(())
}
