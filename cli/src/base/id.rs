//! The ids of sessions and requests.

/// Eight random hexadecimal digits: short enough to type, and never a credential.
pub fn new_id() -> String {
    let from_clock = || crate::base::clock::now_ms() as u32 ^ std::process::id().rotate_left(16);
    format!("{:08x}", getrandom::u32().unwrap_or_else(|_| from_clock()))
}
