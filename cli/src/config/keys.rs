//! The table of settings.

use serde_json::{Value, json};

use super::read::Reader;
use super::{Config, Secret};
use crate::config::yaml::Fault;

pub struct Key {
    pub name: &'static str,
    /// Where Hermes's `config.yaml` may hold it, best first. Empty for a key of our own.
    pub in_hermes: &'static [&'static str],
    pub set: fn(&mut Config, &mut Reader<'_>) -> Result<(), Fault>,
    pub show: fn(&Config) -> Value,
}

/// `own` or `hermes` (with other places to look), the name, the field, its reader and its display.
macro_rules! key {
    (own $name:literal, $($rest:tt)+) => { key!([] $name, $($rest)+) };
    (hermes $name:literal $(or $other:literal)*, $($rest:tt)+) => {
        key!([$name $(, $other)*] $name, $($rest)+)
    };
    ([$($place:literal),*] $name:literal, $($field:ident).+, $read:ident, $show:expr) => {
        Key {
            name: $name,
            in_hermes: &[$($place),*],
            set: |config, reader| reader.$read().map(|value| config.$($field).+ = value),
            show: |config| $show(&config.$($field).+),
        }
    };
}

/// A key of our own whose default stays when it is left empty.
macro_rules! text_key {
    ($name:literal, $($field:ident).+) => {
        Key {
            name: $name,
            in_hermes: &[],
            set: |config, reader| {
                if let Some(text) = reader.text()? {
                    config.$($field).+ = text;
                }
                Ok(())
            },
            show: |config| plain(&config.$($field).+),
        }
    };
}

/// A chat platform's `unauthorized_dm_behavior`, in each place where Hermes takes it.
macro_rules! dm_key {
    ($platform:ident) => {
        dm_key!($platform, concat!(stringify!($platform), ".unauthorized_dm_behavior"))
    };
    ($platform:ident, $name:expr) => {
        Key {
            name: $name,
            in_hermes: &[
                $name,
                concat!("gateway.platforms.", $name),
                concat!("platforms.", $name),
                concat!("platforms.", stringify!($platform), ".extra.unauthorized_dm_behavior"),
            ],
            set: |config, reader| {
                reader.choice().map(|value| config.chats.$platform.unauthorized_dm = value)
            },
            show: |config| plain(&config.chats.$platform.unauthorized_dm),
        }
    };
}

pub const MODE: &str = "approvals.mode";
pub const ALLOWLIST: &str = "command_allowlist";
pub const BLOCKLIST_ENABLED: &str = "security.website_blocklist.enabled";
pub const BLOCKED_DOMAINS: &str = "security.website_blocklist.domains";
pub const BLOCKLIST_FILES: &str = "security.website_blocklist.shared_files";
pub const DENY: &str = "approvals.deny";

pub static KEYS: &[Key] = &[
    key!(hermes "approvals.mode", mode, mode, plain),
    key!(hermes "approvals.timeout", timeout, duration, seconds),
    key!(hermes "approvals.deny", deny, globs, plain),
    key!(hermes "command_allowlist", allowlist, allowlist, entries),
    key!(own "profile", profile, profile, plain),
    key!(own "backstop", backstop, choice, plain),
    key!(own "env_filter", env_filter, choice, plain),
    key!(own "secrets.mask", mask, choice, plain),
    key!(own "context_scan", context_scan, choice, plain),
    key!(hermes "security.website_blocklist.enabled", blocklist.enabled, switch, plain),
    key!(hermes "security.website_blocklist.domains", blocklist.domains, sites, plain),
    key!(hermes "security.website_blocklist.shared_files", blocklist.shared_files, files, paths),
    key!(hermes "security.block_private_urls", block_private_urls, switch, plain),
    key!(hermes "terminal.env_passthrough", env_passthrough, names, plain),
    key!(hermes "terminal.credential_files", credential_files, files, paths),
    key!(own "undo.enabled", undo.enabled, switch, plain),
    key!(own "undo.max_age", undo.max_age, age, age),
    key!(own "undo.max_size", undo.max_size, size, size),
    key!(own "undo.max_copy", undo.max_copy, size_or_zero, size),
    key!(own "undo.exclude", undo.exclude, path_globs, plain),
    key!(own "undo.databases", undo.databases, switch, plain),
    key!(own "sandbox.processes", sandbox.processes, count, plain),
    key!(own "sandbox.memory", sandbox.memory_bytes, size_or_zero, size),
    key!(own "sandbox.cpus", sandbox.cpus, number, number),
    key!(own "sandbox.tmp_size", sandbox.tmp_bytes, size, size),
    key!(own "sandbox.var_tmp_size", sandbox.var_tmp_bytes, size, size),
    key!(own "sandbox.run_size", sandbox.run_bytes, size, size),
    // These five hang together, so `model` inherits them as one.
    key!(own "auxiliary.approval.provider", smart.provider, text, plain),
    Key {
        name: "auxiliary.approval.base_url",
        in_hermes: &[],
        set: |config, reader| {
            config.smart.base_url = reader.text()?;
            config.smart.obstacle = reader.remarks.first().map(|remark| remark.message.clone());
            Ok(())
        },
        show: |config| plain(&config.smart.base_url),
    },
    key!(own "auxiliary.approval.model", smart.model, text, plain),
    key!(own "auxiliary.approval.api_key", smart.api_key, secret, hidden),
    key!(own "auxiliary.approval.key_env", smart.key_env, text, plain),
    key!(hermes "auxiliary.approval.timeout", smart.timeout, duration, seconds),
    key!(hermes "unauthorized_dm_behavior" or "gateway.unauthorized_dm_behavior",
        unauthorized_dm, choice, plain),
    dm_key!(telegram),
    key!(own "telegram.token", chats.telegram.token, secret, hidden),
    text_key!("telegram.base_url", chats.telegram.base_url),
    dm_key!(slack),
    key!(own "slack.bot_token", chats.slack.token, secret, hidden),
    key!(own "slack.app_token", chats.slack_app_token, secret, hidden),
    text_key!("slack.base_url", chats.slack.base_url),
    dm_key!(discord),
    key!(own "discord.token", chats.discord.token, secret, hidden),
    text_key!("discord.base_url", chats.discord.base_url),
    dm_key!(whatsapp),
    key!(own "whatsapp.token", chats.whatsapp.token, secret, hidden),
    key!(own "whatsapp.phone_number_id", chats.whatsapp_phone_number_id, text, plain),
    key!(own "whatsapp.app_secret", chats.whatsapp_app_secret, secret, hidden),
    key!(own "whatsapp.verify_token", chats.whatsapp_verify_token, secret, hidden),
    text_key!("whatsapp.base_url", chats.whatsapp.base_url),
    text_key!("whatsapp.listen", chats.whatsapp_listen),
    key!(own "audit.max_size", audit_max_bytes, size, size),
];

/// Hermes's keys that stand beside ours, and so come along when a section is copied over.
pub static UNUSED: &[&str] = &[
    "approvals.cron_mode",
    "approvals.destructive_slash_confirm",
    "approvals.mcp_reload_confirm",
    "auxiliary.approval.api_mode",
    "auxiliary.approval.extra_body",
    "auxiliary.approval.reasoning_effort",
    "security.acked_advisories",
    "security.allow_lazy_installs",
    "security.allow_private_urls",
    "security.redact_secrets",
    "security.tirith_enabled",
    "security.tirith_fail_open",
    "security.tirith_path",
    "security.tirith_timeout",
];

/// Whether a verdict can depend on the key.
pub fn is_for_the_judge(name: &str) -> bool {
    name == DENY || name.starts_with("security.")
}

impl Key {
    pub fn spellings(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.in_hermes.iter().skip(1).copied())
    }
}

/// The sections and keys that `name` may have been meant as, for an error message.
pub fn nearest(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase().replace(['-', ' '], "_");
    let last = |path: &'_ str| path.rsplit('.').next().unwrap_or_default().to_owned();
    let candidates = KEYS.iter().flat_map(|key| {
        key.name.match_indices('.').map(|(at, _)| &key.name[..at]).chain([key.name])
    });
    let score = |candidate: &str| {
        let likeness = strsim::normalized_damerau_levenshtein;
        // The last part weighs most, so that a key in the wrong section is found too.
        (2.0 * likeness(&last(&name), &last(candidate)) + likeness(&name, candidate)) / 3.0
    };
    candidates
        .map(|candidate| (score(candidate), candidate))
        .filter(|(score, _)| *score > 0.45)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

fn plain(value: &impl serde::Serialize) -> Value {
    json!(value)
}

fn paths(paths: &[std::path::PathBuf]) -> Value {
    paths.iter().map(|path| path.to_string_lossy()).collect()
}

fn entries(allowlist: &super::Allowlist) -> Value {
    allowlist.iter().map(ToString::to_string).collect()
}

fn hidden(secret: &Option<Secret>) -> Value {
    json!(secret.as_ref().map(Secret::to_string))
}

fn number(number: &f64) -> Value {
    if number.fract() == 0.0 { json!(*number as u64) } else { json!(number) }
}

fn seconds(duration: &std::time::Duration) -> Value {
    number(&duration.as_secs_f64())
}

fn age(age: &std::time::Duration) -> Value {
    let days = age.as_secs_f64() / 86_400.0;
    json!(if days.fract() == 0.0 { format!("{days}d") } else { format!("{}s", age.as_secs_f64()) })
}

fn size(bytes: &u64) -> Value {
    let unit = [(30, "GB"), (20, "MB"), (10, "KB")]
        .into_iter()
        .find(|(shift, _)| *bytes != 0 && bytes.trailing_zeros() >= *shift);
    unit.map_or(json!(bytes), |(shift, unit)| json!(format!("{}{unit}", bytes >> shift)))
}
