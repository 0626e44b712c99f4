//! The session of a shell or an agent that only shows us text.

use std::os::unix::net::UnixStream;

use anyhow::Context;

use super::keeper;
use crate::base::atomic_file;
use crate::base::paths::Paths;
use crate::base::procfs::Process;
use crate::protocol::approval::{RunKind, client};
use crate::session::{Handle, Overrides, Plan, Settings};

/// Finds or starts the session that lasts as long as the owner. It may fork, so the process must
/// have no other thread yet.
pub fn attach(kind: RunKind, owner_pid: i32) -> anyhow::Result<Handle> {
    let owner = Process::read(owner_pid).with_context(|| format!("process {owner_pid} is gone"))?;
    let paths = Paths::from_env();
    // An agent runs several hooks at once, and they must agree on one session.
    let _one_at_a_time = atomic_file::lock(&paths.make_runtime_dir()?.join("attach"))?;
    let mut running =
        client::session_dirs(&paths).into_iter().filter_map(|dir| Settings::read(&dir));
    let is_ours = |settings: &Settings| {
        (settings.kind, settings.agent) == (kind, owner.id)
            && UnixStream::connect(settings.socket()).is_ok()
    };
    if let Some(settings) = running.find(is_ours) {
        return Ok(Handle::new(settings.dir));
    }
    let mut plan = Plan::new(kind, &owner.arguments(), &Overrides::default())?;
    plan.settings.agent = owner.id;
    plan.announce();
    let dir = plan.settings.dir.clone();
    keeper::start_beside_agent(plan.open()?, None)?;
    Ok(Handle::new(dir))
}
