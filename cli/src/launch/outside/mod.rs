//! Starting a program that needs privileges from outside the backstop's filter.
//!
//! ```text
//! keeper ─┬─ agent ── shell ── stand-in
//!         └─ parent ── sudo        ╎
//!               └╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌┘
//! ```
//!
//! The holder has the program judged, and becomes its [`stand_in`]. It asks by a system call that only
//! the filter knows, so that no process outside the session can ask. If the supervisor finds it
//! [unconfined](crate::backstop::confinement), the keeper forks a [`parent`], and the call returns a
//! socket to that. The stand-in sends all that a child would inherit. Then signals travel one way and
//! wait statuses the other, until the program ends.

mod group;
mod outer;
mod parent;
mod stand_in;
mod terminal;

use std::io::{self, Read, Write};
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

pub use parent::fork_parent;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use stand_in::stand_in_if_needed;

use crate::base::sys::descriptor;
use crate::base::sys::inheritance::Attributes;

/// The kernel's most for arguments and environment, with each byte as a number in JSON.
const LONGEST_MESSAGE: u32 = 32 << 20;
/// The stand-in's orders are signals to send: with this bit, to the program's whole group.
const TO_GROUP: u8 = 0x80;

/// Two more orders, which are no signals, put the program in a [`Place`]. The first also continues it.
const TO_FOREGROUND: u8 = 0x7f;
const TO_BACKGROUND: u8 = 0x7e;

/// Where a job stands in its terminal.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Place {
    Foreground,
    Background,
}

/// The parent's first message.
#[derive(Serialize, Deserialize)]
struct Greeting {
    pid: i32,
    /// It has joined the stand-in's process group, and so has its terminal.
    shares_group: bool,
}

/// It is followed by descriptors: the program, the folder, a terminal if it has a `place`, and one for
/// each of `numbers`.
#[derive(Serialize, Deserialize)]
struct Request {
    argv: Vec<Vec<u8>>,
    env: Vec<std::ffi::CString>,
    attributes: Attributes,
    numbers: Vec<RawFd>,
    place: Option<Place>,
}

/// The parent's answer to a request. An error completes "it runs without its privileges, as".
type Outcome = Result<(), String>;

fn send(mut channel: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let text = serde_json::to_vec(message)?;
    channel.write_all(&(text.len() as u32).to_le_bytes())?;
    channel.write_all(&text)
}

fn receive<T: DeserializeOwned>(mut channel: &UnixStream) -> io::Result<T> {
    let mut length = [0; 4];
    channel.read_exact(&mut length)?;
    let mut text = vec![0; u32::from_le_bytes(length).min(LONGEST_MESSAGE) as usize];
    channel.read_exact(&mut text)?;
    Ok(serde_json::from_slice(&text)?)
}

fn send_descriptor(channel: &UnixStream, fd: BorrowedFd<'_>) -> io::Result<()> {
    descriptor::send(channel, 0, Some(fd))
}

fn receive_descriptor(channel: &UnixStream) -> io::Result<OwnedFd> {
    descriptor::receive(channel)?.1.ok_or_else(|| io::Error::other("a descriptor is missing"))
}
