//! The environment that a guarded program starts with.

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;

use hermes_shim_preload::ticket::{self, Ticket, other_preloads};

use crate::base::procfs::split_entry;

const PRELOAD: &str = "LD_PRELOAD";

/// `name=value` entries, kept as they are and in their order.
#[derive(Clone, Default)]
pub struct Environment(pub Vec<CString>);

impl Environment {
    pub fn own() -> Self {
        Self(crate::base::sys::process::environment())
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.iter().rev().find_map(|entry| value_of(entry, name))
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|entry| value_of(entry, name).is_none());
    }

    pub fn set(&mut self, name: &str, value: &[u8]) {
        if self.get(name) != Some(value) {
            self.remove(name);
            self.0.extend(CString::new([name.as_bytes(), b"=", value].concat()));
        }
    }

    /// Adds the library, ahead of any other preload, and the ticket.
    pub fn guard(&mut self, ticket: &Ticket<'_>) {
        let others = other_preloads(self.get(PRELOAD).unwrap_or_default());
        let preloads: Vec<&[u8]> = std::iter::once(ticket.library).chain(others).collect();
        self.set(PRELOAD, &preloads.join(&b':'));
        self.set(ticket::VARIABLE, &ticket.pieces().concat());
        self.remove(ticket::HOLD_VARIABLE);
    }

    pub fn pairs(&self) -> Vec<(OsString, OsString)> {
        self.0.iter().filter_map(|entry| split_entry(entry.as_bytes())).collect()
    }
}

fn value_of<'a>(entry: &'a CString, name: &str) -> Option<&'a [u8]> {
    entry.as_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}

/// The text of this process's ticket, if it has a good one.
pub fn own_ticket() -> Option<Vec<u8>> {
    std::env::var_os(ticket::VARIABLE)
        .map(OsString::into_vec)
        .filter(|text| Ticket::parse(text).is_some())
}
