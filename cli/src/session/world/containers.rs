//! The containers that a session has created.
//!
//! That it ran `docker run --name db` proves nothing, since that fails if the user has a `db`. So
//! the engine is asked whether the container is younger than the command.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use hermes_shim_rules::{ContainerStart, Exec};
use serde_json::Value;

use super::output::run_until;
use crate::base::sync::lock;

const MOST_REMEMBERED: usize = 1024;
const PATIENCE: Duration = Duration::from_secs(5);
/// How long after its command a container without a name may be created, once its image is pulled.
const LONGEST_PULL: Duration = Duration::from_secs(300);
/// These choose the engine.
const VARIABLES: [&str; 5] =
    ["DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "CONTAINER_HOST", "CONTAINER_CONNECTION"];

#[derive(Default)]
pub struct Containers(Mutex<VecDeque<(ContainerStart, SystemTime)>>);

impl Containers {
    /// Whether a command with this environment reaches the engine that we would ask.
    pub fn share_engine_with(env: &[(OsString, OsString)]) -> bool {
        VARIABLES.iter().all(|name| {
            let theirs = env.iter().find(|(key, _)| key == name).map(|(_, value)| value);
            theirs == std::env::var_os(name).as_ref()
        })
    }

    pub fn note(&self, exec: &Exec<'_>) {
        let Some(start) = ContainerStart::of(exec) else { return };
        let mut starts = lock(&self.0);
        if starts.len() == MOST_REMEMBERED {
            starts.pop_front();
        }
        starts.push_back((start, SystemTime::now()));
    }

    pub fn is_own(&self, engine: &str, name: &str) -> bool {
        let mut starts = lock(&self.0).clone();
        starts.retain(|(start, _)| start.engine == engine);
        let Some(Value::Array(found)) =
            (!starts.is_empty()).then(|| inspect(engine, name)).flatten()
        else {
            return false;
        };
        let Some(container) = found.first() else {
            // It ran with `--rm`, and has gone by itself.
            return starts.iter().any(|(start, _)| start.name.as_deref() == Some(name));
        };
        let created = container["Created"].as_str().and_then(parse_time);
        starts.iter().any(|(start, asked)| {
            let Some(Ok(delay)) = created.map(|created| created.duration_since(*asked)) else {
                return false;
            };
            match &start.name {
                Some(name) => container["Name"]
                    .as_str()
                    .is_some_and(|own| own.trim_start_matches('/') == name),
                None => container["Config"]["Image"] == *start.image && delay < LONGEST_PULL,
            }
        })
    }
}

fn inspect(engine: &str, name: &str) -> Option<Value> {
    let mut command = Command::new(engine);
    command.args(["container", "inspect", "--", name]);
    command.env_remove("LD_PRELOAD").env_remove("HERMES_SHIM_SESSION");
    let (output, _) = run_until(command, Instant::now() + PATIENCE)?;
    serde_json::from_slice(&output).ok()
}

/// RFC 3339. Podman writes local time, with its offset.
fn parse_time(text: &str) -> Option<SystemTime> {
    if text.ends_with('Z') {
        return humantime::parse_rfc3339(text).ok();
    }
    let (local, zone) = text.split_at_checked(text.len().checked_sub("+00:00".len())?)?;
    let (hours, minutes) = zone.get(1..)?.split_once(':')?;
    let offset =
        Duration::from_secs(hours.parse::<u64>().ok()? * 3600 + minutes.parse::<u64>().ok()? * 60);
    let local = humantime::parse_rfc3339_weak(local).ok()?;
    if zone.starts_with('+') { local.checked_sub(offset) } else { local.checked_add(offset) }
}

#[cfg(test)]
mod tests {
    use super::parse_time;

    #[test]
    fn an_offset_is_taken_off() {
        let utc = parse_time("2026-03-01T10:00:00.5Z");
        assert!(utc.is_some());
        assert_eq!(parse_time("2026-03-01T15:30:00.5+05:30"), utc);
        assert_eq!(parse_time("2026-03-01T02:00:00.5-08:00"), utc);
    }
}
