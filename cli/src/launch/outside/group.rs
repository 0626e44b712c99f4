//! Telling whether a signal was sent to the stand-in's whole process group.
//!
//! The kernel does not say. So an idle child shares the group, with all signals blocked: one that is
//! pending there too was meant for all that the program has started. Agents end a command that way.

use std::io;

use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{getpid, getppid, pause};

use crate::base::procfs::Status;
use crate::base::sys::{descriptor, process, start};

pub struct GroupMember {
    pid: i32,
}

impl GroupMember {
    /// All signals must be blocked.
    pub fn start() -> io::Result<Self> {
        let stand_in = getpid();
        let pid = process::fork(|| {
            start::set_title(c"shim-group", "hermes-shim: member of a process group");
            descriptor::close_all_but(&[]);
            let ends_with_parent = prctl::set_pdeathsig(Signal::SIGKILL).is_ok();
            while ends_with_parent && getppid() == stand_in {
                pause();
            }
            0
        })?;
        Ok(Self { pid })
    }

    /// Whether the signal has reached it. A newer process gets a group's signal first.
    pub fn take(&mut self, signal: i32) -> bool {
        let has_it = Status::read(self.pid).is_some_and(|it| it.has_bit("ShdPnd", signal - 1));
        // Only a new one is rid of the signal. If there is none, the next such signal reaches more.
        if has_it && let Ok(fresh) = Self::start() {
            *self = fresh;
        }
        has_it
    }
}

impl Drop for GroupMember {
    fn drop(&mut self) {
        process::signal(self.pid, libc::SIGKILL);
        process::wait(self.pid, 0);
    }
}
