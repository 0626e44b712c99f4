//! The supervisor: one process for each session, which answers sensors and approvers.
//!
//! Every connection and every notified call has a thread of its own, so a slow or stalled one
//! holds up nobody.

mod alone;
mod answers;
mod approvers;
mod broker;
mod connections;
mod covers;
mod damage;
mod diagnostics;
mod examiner;
mod external;
mod files;
mod grants;
mod hosts;
mod install_scripts;
mod kin;
mod lineage;
mod masking;
mod notified;
mod outside;
mod permission;
pub mod pool;
mod pools;
mod quota;
mod refusal;
mod rules;
mod secrets;
mod sensors;
mod settlement;
pub mod showing;
mod signals;
mod smart;
mod undoable;
mod workers;

use std::io::Read;
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub use alone::{judge_alone, judge_report_alone};
pub use examiner::{Case, Examiner};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};

use crate::audit::Event;
use crate::backstop::Access;
use crate::base::sys;
use crate::base::sys::seccomp::Listener;
use crate::session::{Session, Settings};
use broker::Broker;
use files::Files;
use grants::Grants;
use masking::Masking;
use quota::Quota;

/// Left in the session's folder, so that a restarted supervisor does not switch YOLO back on.
const YOLO_OFF: &str = "yolo-off";
const HOUSEKEEPING: Duration = Duration::from_secs(2);
/// How long threads get to write their last words when the session ends.
const LAST_WORDS: Duration = Duration::from_millis(300);

pub struct Supervisor {
    pub examiner: Arc<Examiner>,
    files: Arc<Files>,
    masking: Masking,
    broker: Broker,
    grants: Arc<Mutex<Grants>>,
    refused_connections: connections::Refusals,
    promised_pushes: external::Promises,
    pool_ports: pools::PoolPorts,
    yolo: AtomicBool,
    /// How many threads have something left to log or to send.
    busy: AtomicUsize,
}

/// What the keeper hands to each supervisor that it starts.
pub struct Inheritance {
    pub session: Session,
    pub backstop: Option<Listener>,
    pub access: Access,
    /// Gives a byte when the session ends, and closes without one if the keeper dies.
    pub lifeline: UnixStream,
}

/// The supervisor's `main`.
pub fn run(Inheritance { session, backstop, access, mut lifeline }: Inheritance) -> u8 {
    sys::start::set_title(c"shim-supervisor", "hermes-shim: supervisor");
    log::info!("the supervisor starts");
    sys::start::share_one_heap();
    // It cannot fail in a process that has just been forked.
    let _ = nix::unistd::setsid();
    // With the lower limit, fewer callers can wait at once.
    let _ = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
    let Session { plan, sensors, approvers, board, door, runtime_files_lock: _runtime_files_lock } =
        session;
    let yolo = plan.settings.yolo && !plan.settings.dir.join(YOLO_OFF).exists();
    let examiner = Arc::new(Examiner::new(plan));
    let grants = Arc::default();
    let files = Files::new(Arc::clone(&examiner), Arc::clone(&grants), board);
    if examiner.settings().has_members() {
        let journal = Arc::clone(&files);
        let listener = Arc::clone(&files);
        let clock = Arc::clone(&files);
        pool::keep_running(move || clock.keep_time());
        examiner.consult(Arc::new(move |path| journal.has_made(path)));
        pool::keep_running(move || listener.listen());
        examiner.entrust_plain_text();
    }
    let supervisor = Arc::new(Supervisor {
        masking: Masking::new(Arc::clone(&examiner)),
        examiner,
        files,
        broker: Broker::default(),
        grants,
        refused_connections: Default::default(),
        promised_pushes: Default::default(),
        pool_ports: Default::default(),
        yolo: yolo.into(),
        busy: 0.into(),
    });
    supervisor.accept(sensors, Some(&quota::CONNECTIONS), sensors::serve);
    supervisor.accept(approvers, None, approvers::serve);
    if let Some(door) = door {
        supervisor.answer_door(door);
    }
    if let Some(listener) = backstop {
        notified::serve(Arc::clone(&supervisor), listener, access);
    }

    // The secrets are learned while the agent starts.
    supervisor.masking.catch_up();

    // It fails only for a timeout of zero.
    let _ = lifeline.set_read_timeout(Some(HOUSEKEEPING));
    loop {
        match lifeline.read(&mut [0]) {
            Ok(1..) => break,
            Ok(0) => {
                supervisor.outlive_keeper();
                break;
            }
            Err(_) => {
                // It is tried again before the next command, and in the next round.
                let _ = supervisor.settings().runtime_files.restore();
                supervisor.files.mind_the_disk();
            }
        }
    }
    supervisor.broker.close();
    supervisor.restore_masks(supervisor.settings().agent.pid);
    supervisor.files.finish();
    let closed = Instant::now();
    while supervisor.busy.load(SeqCst) > 0 && closed.elapsed() < LAST_WORDS {
        std::thread::sleep(Duration::from_micros(200));
    }
    0
}

impl Supervisor {
    pub fn settings(&self) -> &Settings {
        self.examiner.settings()
    }

    pub fn notice(&self, message: String) {
        self.examiner.notice(message);
    }

    /// Serves each connection from this user or from root, with the pid of its peer.
    fn accept(
        self: &Arc<Self>,
        listener: UnixListener,
        quota: Option<&'static Quota>,
        serve: fn(&Arc<Self>, UnixStream, i32),
    ) {
        self.serve_each(move || Ok(listener.accept()?.0), quota, serve);
    }

    /// The kernel names whoever made a socket pair as its peer, so these are known as well as any.
    fn answer_door(self: &Arc<Self>, door: UnixDatagram) {
        let next = move || {
            Ok(sys::descriptor::receive(&door)?.1.ok_or(std::io::ErrorKind::InvalidData)?.into())
        };
        self.serve_each(next, None, sensors::serve);
    }

    fn serve_each(
        self: &Arc<Self>,
        next: impl Fn() -> std::io::Result<UnixStream> + Send + Sync + 'static,
        quota: Option<&'static Quota>,
        serve: fn(&Arc<Self>, UnixStream, i32),
    ) {
        let supervisor = Arc::clone(self);
        let next = move |_| Ok((quota.map(Quota::take), next()?));
        pool::start(Vec::new(), next, move |(_place, stream)| {
            let is_trusted = |uid: u32| uid == 0 || uid == nix::unistd::geteuid().as_raw();
            if let Some(peer) =
                getsockopt(&stream, PeerCredentials).ok().filter(|peer| is_trusted(peer.uid()))
            {
                serve(&supervisor, stream, peer.pid());
            }
        });
    }

    /// Runs `work`, for which the end of the session waits a moment.
    fn busy_with<T>(&self, work: impl FnOnce() -> T) -> T {
        self.busy.fetch_add(1, SeqCst);
        let result = work();
        self.busy.fetch_sub(1, SeqCst);
        result
    }

    /// Guards what is left of the session, and then does the keeper's tidying.
    fn outlive_keeper(&self) {
        let settings = self.settings();
        while settings.is_in_use() {
            std::thread::sleep(Duration::from_millis(250));
        }
        // There is no stream on which to complain of the log.
        let _ = self.examiner.log().record(&settings.run_id, Event::SessionEnd { status: None });
        // A folder that stays is cleared away by a later session.
        let _ = std::fs::remove_dir_all(&settings.dir);
    }
}
