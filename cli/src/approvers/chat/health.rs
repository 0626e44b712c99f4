//! What `doctor` says of each platform that is configured.

use std::thread;

use super::KINDS;
use super::access::Access;
use super::platform::Kind;
use super::setup::Setup;
use crate::base::enforcement::Status;
use crate::base::paths::Paths;
use crate::config::Config;

/// Asks the services at once, so that those that are down cost one timeout together.
pub fn statuses(paths: &Paths, config: &Config) -> Vec<Status> {
    let setup = &Setup { paths, saved: &config.chats };
    thread::scope(|scope| {
        let checks = KINDS.map(|kind| scope.spawn(move || status(kind, setup)));
        checks.into_iter().filter_map(|check| check.join().ok()?).collect()
    })
}

fn status(kind: &Kind, setup: &Setup<'_>) -> Option<Status> {
    let platform = match (kind.configured)(setup) {
        Ok(platform) => platform?,
        Err(error) => {
            let remedy = "mend it; until then `serve` does not start";
            return Some(Status::off(kind.name, format!("{error:#}"), remedy));
        }
    };
    let works = match platform.check() {
        Ok(name) => format!("the token works, for {name}"),
        Err(failure) if failure.is_final() => {
            let remedy = "mend the settings, and restart `serve`";
            return Some(Status::off(kind.name, failure.to_string(), remedy));
        }
        Err(failure) => {
            let reason = format!("the token could not be checked: {failure}");
            return Some(Status::partial(kind.name, reason, "check the network and the base URL"));
        }
    };
    let access = Access::load(setup.paths, kind);
    let mut warnings = access.warnings(kind);
    warnings.extend(setup.shared_bot(kind, &*platform));
    Some(match warnings.is_empty() {
        true => {
            Status::full(kind.name, format!("{works}; {} user(s) may answer", access.users.len()))
        }
        false => Status::partial(kind.name, works, warnings.join(". ")),
    })
}
