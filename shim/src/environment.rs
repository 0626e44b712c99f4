//! Keeping the library and the ticket in a child's environment.

use core::ffi::CStr;

use crate::buffer::{with_array, with_text};
use crate::program::PATH_ROOM;
use crate::session::Session;
use crate::strings::{Strings, value_of};
use crate::sys;
use crate::ticket::{self, other_preloads};

const PRELOAD: &str = "LD_PRELOAD";

type Work<'a> = &'a mut dyn FnMut(Strings<'_>) -> sys::Result<()>;

pub fn is_ours(entry: &CStr) -> bool {
    [PRELOAD, ticket::VARIABLE, ticket::HOLD_VARIABLE]
        .iter()
        .any(|name| value_of(entry, name).is_some())
}

/// What a child's environment must suit.
#[derive(Clone, Copy)]
pub enum Child<'a> {
    /// A program that is known to use our loader.
    Native,
    Any,
    /// The holder, which is to run this program.
    Holder(&'a CStr),
}

/// Whether a child with this environment loads the library first, and finds our ticket.
pub fn is_intact(session: &Session, env: Strings<'_>, is_native: bool) -> bool {
    let [folder, name] = session.ticket.preload(is_native);
    let mut has_library = false;
    let mut has_ticket = false;
    for entry in env.iter() {
        if let Some(preloads) = value_of(entry, PRELOAD) {
            let others = preloads.strip_prefix(folder).and_then(|rest| rest.strip_prefix(name));
            has_library = matches!(others, Some([] | [b':' | b' ', ..]));
            if !has_library {
                return false;
            }
        } else if value_of(entry, ticket::VARIABLE).is_some() {
            has_ticket = entry == session.entry;
            if !has_ticket {
                return false;
            }
        }
    }
    has_library && has_ticket
}

/// Calls `work` with an intact copy of `env`.
pub fn with_guard(
    session: &Session,
    env: Strings<'_>,
    child: Child<'_>,
    work: Work<'_>,
) -> sys::Result<()> {
    let is_native = matches!(child, Child::Native);
    let library = session.ticket.preload(is_native);
    match child {
        Child::Holder(path) => with_text(PATH_ROOM + path.count_bytes(), |hold| {
            hold.extend(&[ticket::HOLD_VARIABLE.as_bytes(), b"="])?;
            match path.to_bytes() {
                // In the holder, these would lead to the holder.
                b"/proc/self/exe" | b"/proc/thread-self/exe" => {
                    hold.append(|room| sys::read_link(path, room))?;
                }
                other => hold.push(other)?,
            }
            rebuild(env, library, [Some(session.entry), Some(hold.as_c_str())], work)
        }),
        _ if is_intact(session, env, is_native) => work(env),
        _ => rebuild(env, library, [Some(session.entry), None], work),
    }
}

/// Calls `work` with a copy of `env` from which the loader will not try to load us.
pub fn without_library(env: Strings<'_>, work: Work<'_>) -> sys::Result<()> {
    rebuild(env, [&[]; 2], [None; 2], work)
}

fn rebuild(
    env: Strings<'_>,
    [folder, name]: [&[u8]; 2],
    extra: [Option<&CStr>; 2],
    work: Work<'_>,
) -> sys::Result<()> {
    // Of several, the loader obeys the last.
    let given = env.iter().filter_map(|entry| value_of(entry, PRELOAD)).last().unwrap_or_default();
    with_text(PRELOAD.len() + folder.len() + name.len() + given.len() + 2, |preload| {
        let all =
            core::iter::once([folder, name]).chain(other_preloads(given).map(|other| [other, &[]]));
        for [start, end] in all.filter(|[start, _]| !start.is_empty()) {
            match preload.as_bytes() {
                [] => preload.extend(&[PRELOAD.as_bytes(), b"=", start, end])?,
                _ => preload.extend(&[b":", start, end])?,
            }
        }
        let preload = Some(preload.as_c_str()).filter(|entry| !entry.is_empty());
        // The shell of `system` passes the holder's variable on by itself.
        let is_passed_on =
            |entry: &CStr| extra[1].is_none() && value_of(entry, ticket::HOLD_VARIABLE).is_some();
        let kept = env.iter().filter(|entry| !is_ours(entry) || is_passed_on(entry));
        with_array(kept.chain(preload).chain(extra.into_iter().flatten()), work)?
    })
}
