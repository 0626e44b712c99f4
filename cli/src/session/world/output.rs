//! Reads what a program prints, for a limited time.

use std::io::Read;
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::time::Instant;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

const LARGEST_OUTPUT: usize = 64 << 20;

/// The output, and whether the program succeeded. `None` if it does not end in time.
pub fn run_until(mut command: Command, deadline: Instant) -> Option<(Vec<u8>, bool)> {
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let bytes = child.stdout.take().and_then(|pipe| read_until(pipe, deadline));
    if bytes.is_none() {
        // It fails only if the child has ended already.
        let _ = child.kill();
    }
    let succeeded = child.wait().is_ok_and(|status| status.success());
    Some((bytes?, succeeded))
}

fn read_until(mut pipe: impl Read + AsFd, deadline: Instant) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut buffer = vec![0; 1 << 16];
    while bytes.len() <= LARGEST_OUTPUT {
        let left = PollTimeout::try_from(deadline.checked_duration_since(Instant::now())?).ok()?;
        if poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], left)
            .is_ok_and(|ready| ready > 0)
        {
            match pipe.read(&mut buffer).ok()? {
                0 => return Some(bytes),
                length => bytes.extend(&buffer[..length]),
            }
        }
    }
    None
}
