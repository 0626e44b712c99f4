//! The diagnostic log, by which a user's report can be followed. Any module writes to it with the
//! macros of the `log` crate, which do nothing unless `HERMES_SHIM_LOG` is set.
//!
//! It is always a file, because the keeper and the supervisor have no stderr, and that of a hook
//! reaches the agent. The file is opened for each line, because the keeper closes what it inherits.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::OnceLock;

use clap::ValueEnum;
use hermes_shim_rules::Finding;
use log::LevelFilter;

use super::record::clip_to;
use super::rotating_file::RotatingFile;
use super::{DecisionRecord, Event, timestamp};
use crate::base::paths::Paths;
use crate::base::text::{announce, escape};
use crate::protocol::redact;

pub const VARIABLE: &str = "HERMES_SHIM_LOG";
const MAX_BYTES: u64 = 8 << 20;
const LONGEST_MESSAGE: usize = 4096;

static LOGGER: OnceLock<Logger> = OnceLock::new();
static SESSION: OnceLock<String> = OnceLock::new();

struct Logger {
    file: RotatingFile,
    /// Kept, as a forked process overwrites its arguments with its title.
    subcommand: String,
}

pub fn file(paths: &Paths) -> PathBuf {
    paths.data_dir().join("diagnostic.log")
}

/// Switches the log on as the variable's value asks, or says why it cannot.
pub fn start(setting: &OsStr) {
    let setting = setting.to_string_lossy();
    let path = file(&Paths::from_env());
    let Some(level) = parse_level(&setting) else {
        return announce(format_args!(
            "nothing is logged, as {VARIABLE} is `{setting}`. \
             Set it to debug, info, warn or error for a log in {}.",
            path.display()
        ));
    };
    if level == LevelFilter::Off {
        return;
    }
    let file = RotatingFile { path, max_bytes: MAX_BYTES };
    if let Err(error) = file.create() {
        let path = file.path.display();
        return announce(format_args!("cannot write the diagnostic log {path}: {error}"));
    }
    let subcommand = std::env::args_os().nth(1).unwrap_or_default();
    let subcommand = escape(subcommand.to_string_lossy().trim_start_matches('-')).into_owned();
    if log::set_logger(LOGGER.get_or_init(|| Logger { file, subcommand })).is_ok() {
        log::set_max_level(level);
        log_panics();
    }
}

/// For a process that is about to enter a session, where it may not write the guard's files.
pub fn stop() {
    log::set_max_level(LevelFilter::Off);
}

/// Puts the session's id on the lines of this process and of those that it forks.
pub fn name_session(run_id: &str) {
    SESSION.get_or_init(|| run_id.to_owned());
}

/// A verdict with the rules that caused it, and the shell text that it is about.
pub fn judged(text: &str, findings: &[Finding]) -> String {
    let text = redact::command(text);
    match findings.iter().map(|finding| finding.verdict).max() {
        Some(verdict) => format!("{} ({}): {text}", verdict.name(), rules_of(findings)),
        None => format!("allow: {text}"),
    }
}

/// Repeats an event of the audit log, so that one file tells the whole story.
pub(super) fn repeat(event: &Event) {
    match event {
        // The session describes its own start, in more detail.
        Event::SessionStart { .. } => {}
        Event::SessionEnd { status: Some(status) } => log::info!("end with status {status}"),
        Event::SessionEnd { status: None } => log::info!("end"),
        Event::Decision(decision) => log::info!("{}", describe(decision)),
        Event::Notice { message } => log::warn!("{message}"),
    }
}

fn describe(decision: &DecisionRecord) -> String {
    let mut causes = vec![rules_of(&decision.findings)];
    causes.extend(decision.how.to_possible_value().map(|how| how.get_name().to_owned()));
    causes.extend(decision.choice.map(|choice| format!("answer {}", choice.name())));
    causes.extend(decision.by.as_ref().map(|by| format!("by {by}")));
    format!(
        "decision {} {} ({}): {}",
        decision.approval_id.as_deref().unwrap_or("-"),
        if decision.allowed { "allows" } else { "refuses" },
        causes.join("; "),
        decision.command
    )
}

fn rules_of(findings: &[Finding]) -> String {
    let mut rules: Vec<&str> = findings.iter().map(|finding| finding.rule.as_str()).collect();
    rules.dedup();
    rules.join(", ")
}

fn parse_level(setting: &str) -> Option<LevelFilter> {
    match setting.trim().trim_matches(['"', '\'']).to_ascii_lowercase().as_str() {
        "" | "0" | "no" | "false" => Some(LevelFilter::Off),
        "1" | "on" | "yes" | "true" => Some(LevelFilter::Debug),
        name => name.parse().ok(),
    }
}

fn log_panics() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        log::error!("{panic}");
        print(panic);
    }));
}

impl Logger {
    /// The name that a forked process has taken, such as `keeper`, or else the subcommand.
    fn role(&self) -> String {
        let name = std::fs::read_to_string("/proc/self/comm").unwrap_or_default();
        name.trim_end().strip_prefix("shim-").unwrap_or(&self.subcommand).to_owned()
    }
}

impl log::Log for Logger {
    /// Other crates log the URLs and frames that hold chat tokens.
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &log::Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        // Redacted first, so that no secret is cut in two or respelled.
        let message = clip_to(redact::text(&record.args().to_string()), LONGEST_MESSAGE);
        let line = format!(
            "{} {:<5} {} {}[{}] {}",
            timestamp(),
            record.level(),
            SESSION.get().map_or("-", String::as_str),
            self.role(),
            std::process::id(),
            escape(&message)
        );
        // There is no place left to report this, and a full disk must not stop the guard.
        let _ = self.file.append(line.as_bytes());
    }

    fn flush(&self) {}
}
