//! The ids of sessions and requests.

/// Eight random hexadecimal digits: short enough to type, and never a credential.
pub fn new_id() -> String {
    format!("{:08x}", getrandom::u32().expect("the kernel gives random bytes"))
}
