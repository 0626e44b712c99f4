//! Extended attributes.

use std::fs::File;

use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};

use crate::undo::model::Name;

/// The kernel's limit on a list of attributes, and on each value.
const LARGEST: usize = 64 << 10;

/// Those that this user may read, as names and values.
pub fn read(file: &File) -> Vec<(Name, Name)> {
    if matches!(flistxattr(file, &mut [0_u8; 1]), Ok(0) | Err(rustix::io::Errno::NOTSUP)) {
        return Vec::new();
    }
    let mut list = vec![0_u8; LARGEST];
    let mut value = vec![0_u8; LARGEST];
    let length = flistxattr(file, &mut list[..]).unwrap_or(0);
    let mut attributes = Vec::new();
    for name in list[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        if let Ok(length) = fgetxattr(file, name, &mut value[..]) {
            attributes.push((
                Name::from_bytes(name.to_vec()),
                Name::from_bytes(value[..length].to_vec()),
            ));
        }
    }
    attributes
}

pub fn write(file: &File, attributes: &[(Name, Name)]) {
    for (name, value) in attributes {
        // Only root may set some, and the content matters more.
        let _ = fsetxattr(file, name.bytes(), value.bytes(), XattrFlags::empty());
    }
}
