//! The supervisor's part in starting a program outside the filter: it decides for whom that may be done.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use hermes_shim_rules::files::only_reads;

use super::Supervisor;
use super::files::Actor;
use crate::backstop::confinement::{self, Obstacle};
use crate::backstop::filter::Watched;
use crate::backstop::{self, Access};
use crate::base::procfs::Process;
use crate::base::sys::seccomp::{Call, Listener};
use crate::session::membership;

impl Supervisor {
    /// Answers a call that [is about confinement](Watched::is_about_confinement).
    pub(super) fn answer_about_confinement(
        &self,
        listener: &Listener,
        keeper: &Access,
        call: &Call,
        watched: Watched,
        args: [u64; 6],
    ) {
        if confinement::asks_to_start_outside(watched, args) {
            if let Err(obstacle) = self.start_outside(listener, keeper, call) {
                listener.answer(call, false, obstacle as i32);
            }
            return;
        }
        // Unmarked, a confined process could have a program started outside its confinement.
        let may_go_on = !confinement::confines(watched, args)
            || listener.still_waits(call)
                && membership::mark_confined(call.thread, &self.settings().run_id).is_ok();
        listener.answer(call, may_go_on, libc::EPERM);
    }

    fn start_outside(
        &self,
        listener: &Listener,
        keeper: &Access,
        call: &Call,
    ) -> Result<(), Obstacle> {
        if backstop::is_kernel_before([5, 9]) {
            return Err(Obstacle::OldKernel);
        }
        confinement::check(call.thread, &self.settings().run_id)?;
        // The channel goes only to a call that still waits, so what we read was not a new owner's of its pid.
        let stand_in = Process::of_thread(call.thread).ok_or(Obstacle::Elsewhere)?;
        let (channel, parents_end) = UnixStream::pair().map_err(|_| Obstacle::NoKeeper)?;
        let parent =
            keeper.start_outside(stand_in.id.pid, parents_end).ok().and_then(Process::read);
        self.examiner.note_outside(parent.ok_or(Obstacle::NoKeeper)?.id, stand_in.id);
        if !only_reads(&stand_in.name) {
            let cause =
                format!("it ran {}, which needs privileges and so runs unwatched", stand_in.name);
            self.files.mark_incomplete(&Actor::of(&stand_in, &self.examiner), &cause);
        }
        listener.answer_with(call, channel.as_fd()).map_err(|_| Obstacle::NoKeeper)
    }
}
