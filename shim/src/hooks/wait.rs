//! The functions that report a child's end. A masked command's output must be complete by then.

use core::ffi::{CStr, c_int};

use super::files::{Arguments, conclude, pad};
use crate::masking;
use crate::next::{Lazy, name};
use crate::sys::Errno;

/// Defines hooks from `name(parameters) => has_news`, which is given the call's result.
macro_rules! hooks {
    ($($name:ident($($parameter:ident),+) => $has_news:expr;)+) => {$(
        #[cfg_attr(preloaded, unsafe(no_mangle))]
        unsafe extern "C" fn $name($($parameter: usize),+) -> c_int {
            static NEXT: Lazy = Lazy::new();
            // SAFETY: the program's own arguments.
            unsafe { on_wait(&NEXT, name!($name), pad([$($parameter),+]), $has_news) }
        }
    )+};
}

hooks! {
    wait(status) => names_child;
    waitpid(pid, status, options) => names_child;
    wait3(status, options, usage) => names_child;
    wait4(pid, status, options, usage) => names_child;
    waitid(kind, id, info, options) => fills_info;
}

type HasNews = unsafe fn(usize, Arguments) -> bool;

fn names_child(pid: usize, _: Arguments) -> bool {
    pid > 0
}

unsafe fn fills_info(_: usize, [_, _, info, ..]: Arguments) -> bool {
    // SAFETY: the kernel has just written there, unless it is null.
    unsafe { (info as *const libc::siginfo_t).as_ref().is_none_or(|info| info.si_pid() != 0) }
}

#[inline(never)]
unsafe fn on_wait(next: &Lazy, name: &CStr, given: Arguments, has_news: HasNews) -> c_int {
    // SAFETY: passed on from the caller.
    unsafe {
        let result = next.get(name).ok_or(Errno(libc::ENOSYS)).and_then(|next| next.call(given));
        if result.is_ok_and(|value| has_news(value, given)) {
            masking::after_wait();
        }
        conclude(result)
    }
}
