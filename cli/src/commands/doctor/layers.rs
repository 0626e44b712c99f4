//! How much of each layer is in force, for `doctor`.

use std::ffi::OsStr;

use crate::base::enforcement::Status;
use crate::base::paths::Paths;
use crate::config::{Config, ContextScan, EnvFilter};
use crate::isolation::{EnvPolicy, sandbox};
use crate::protocol::redact;
use crate::scan;

/// Probes each layer harmlessly.
pub fn statuses(paths: &Paths, config: &Config) -> Vec<Status> {
    vec![
        sandbox::status(),
        sandbox::limits_status(&config.sandbox),
        env_filter(config),
        url_policy(config),
        context_scan(config),
        audit_log(paths),
    ]
}

fn env_filter(config: &Config) -> Status {
    const NAME: &str = "env filter";
    let count = |policy: EnvPolicy| {
        let is_removed = |name: &OsStr| !policy.passes_to_tool(name);
        std::env::vars_os().filter(|(name, _)| is_removed(name)).count()
    };
    let removed_by = |filter| count(EnvPolicy::new(filter, config.env_passthrough.clone()));
    if config.env_filter == EnvFilter::None {
        let exposed = removed_by(EnvFilter::Secrets);
        let reason = format!("tool commands get {exposed} variable(s) with secret-looking names");
        return Status::off(NAME, reason, "set `env_filter: tools`, or give exec --env-filter");
    }
    let removed = removed_by(config.env_filter);
    Status::full(
        NAME,
        format!("keeps {removed} variable(s) of this environment from tool commands"),
    )
}

fn url_policy(config: &Config) -> Status {
    const NAME: &str = "URL policy";
    let listed = format!("{} site(s) blocked; metadata addresses ask", config.blocked_sites.len());
    if config.block_private_urls {
        return Status::full(NAME, listed + "; private addresses are refused");
    }
    let remedy = "set `security.block_private_urls` to refuse them";
    Status::partial(NAME, listed + "; private addresses are allowed", remedy)
}

fn context_scan(config: &Config) -> Status {
    const NAME: &str = "context scan";
    let action = match config.context_scan {
        ContextScan::Off => return Status::off(NAME, "switched off", "set `context_scan: warn`"),
        ContextScan::Warn => "warns about",
        ContextScan::Refuse => "refuses to start with",
    };
    let report = scan::top_level(&[".".as_ref()]);
    let files = report.files;
    let findings = report.findings.len();
    let reason = format!(
        "exec {action} a suspicious context file; {files} here, with {findings} finding(s)"
    );
    match report.failures.first() {
        Some(failure) => Status::partial(NAME, failure, "make it readable, or move it away"),
        None => Status::full(NAME, reason),
    }
}

fn audit_log(paths: &Paths) -> Status {
    use nix::unistd::{AccessFlags, access};
    const NAME: &str = "audit log";
    let file = crate::audit::file(paths, 0);
    let nearest = file.ancestors().find(|path| path.exists()).unwrap_or(&file);
    let is_full = nix::sys::statvfs::statvfs(nearest)
        .is_ok_and(|disk| disk.blocks() > 0 && disk.blocks_available() == 0);
    match access(nearest, AccessFlags::W_OK) {
        Err(error) => {
            let reason = format!("cannot write {}: {}", nearest.display(), error.desc());
            Status::off(NAME, reason, "make it writable, or set HERMES_HOME")
        }
        Ok(()) if is_full => Status::off(NAME, "its disk is full", "free some space"),
        Ok(()) => {
            Status::full(NAME, format!("{}, with secrets as {}", file.display(), redact::MARK))
        }
    }
}
