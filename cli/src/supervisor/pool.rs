//! Threads that each wait for a job and then do it themselves, so that no job is handed over.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::base::sync::lock;

/// Each thread has a number below this, which no other has at the same time.
pub const MOST_THREADS: usize = 2048;
const MOST_IDLE: usize = 3;
/// The judge's depth limits are set for this much.
const STACK_SIZE: usize = 4 << 20;

struct Pool<N, W> {
    next: N,
    work: W,
    state: Mutex<State>,
}

struct State {
    idle: usize,
    free_numbers: Vec<usize>,
}

/// Does `work` on every job that `next` gives, for as long as the process lives. `leftovers` are
/// jobs to begin with, each with the number of the thread that is to do it.
pub fn start<J, N, W>(leftovers: Vec<(usize, J)>, next: N, work: W)
where
    J: Send + 'static,
    N: Fn(usize) -> io::Result<J> + Send + Sync + 'static,
    W: Fn(J) + Send + Sync + 'static,
{
    let is_free = |number: &usize| leftovers.iter().all(|(taken, _)| taken != number);
    let state = State { idle: 0, free_numbers: (0..MOST_THREADS).rev().filter(is_free).collect() };
    let pool = Arc::new(Pool { next, work, state: Mutex::new(state) });
    for (number, job) in leftovers {
        if let Err(error) = spawn(&pool, number, Some(job)) {
            log::warn!("cannot start a thread for a waiting call: {error}");
        }
    }
    keep_one_idle(&pool, &mut lock(&pool.state));
}

/// Runs `work` in a thread of its own, and again whenever it panics.
pub fn keep_running(work: impl Fn() + Send + 'static) {
    let run = move || {
        while catch_unwind(AssertUnwindSafe(&work)).is_err() {
            std::thread::sleep(Duration::from_millis(20));
        }
    };
    // Without it, reports on the board time out and come by the socket.
    let _ = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(run);
}

fn keep_one_idle<J, N, W>(pool: &Arc<Pool<N, W>>, state: &mut State)
where
    J: Send + 'static,
    N: Fn(usize) -> io::Result<J> + Send + Sync + 'static,
    W: Fn(J) + Send + Sync + 'static,
{
    if let (0, Some(&number)) = (state.idle, state.free_numbers.last())
        && spawn(pool, number, None).is_ok()
    {
        state.free_numbers.pop();
        state.idle += 1;
    }
}

/// Without a first job, the thread counts as idle from the start.
fn spawn<J, N, W>(pool: &Arc<Pool<N, W>>, number: usize, mut first: Option<J>) -> io::Result<()>
where
    J: Send + 'static,
    N: Fn(usize) -> io::Result<J> + Send + Sync + 'static,
    W: Fn(J) + Send + Sync + 'static,
{
    let pool = Arc::clone(pool);
    let serve = move || {
        loop {
            let job = first.take().unwrap_or_else(|| {
                let job = wait_for_job(&pool.next, number);
                let mut state = lock(&pool.state);
                state.idle -= 1;
                keep_one_idle(&pool, &mut state);
                job
            });
            // The panic hook has reported it, and the thread goes on to serve others.
            let _ = catch_unwind(AssertUnwindSafe(|| (pool.work)(job)));
            let mut state = lock(&pool.state);
            if state.idle >= MOST_IDLE {
                return state.free_numbers.push(number);
            }
            state.idle += 1;
        }
    };
    std::thread::Builder::new().stack_size(STACK_SIZE).spawn(serve).map(drop)
}

fn wait_for_job<J>(next: &impl Fn(usize) -> io::Result<J>, number: usize) -> J {
    loop {
        match next(number) {
            Ok(job) => return job,
            // Out of descriptors, or the asker died first. Neither lasts.
            Err(_) => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}
