//! Keys that belong to a provider's coding plan or to another region, and so to another URL.

use ring::digest::{SHA256, digest};
use serde_json::Value;

use super::providers::{KIMI_CODING_PLAN, Provider};
use crate::base::encoding;
use crate::base::paths::Paths;

const LARGEST_AUTH_FILE: u64 = 1 << 20;

/// The URL that takes this key, if that is not the provider's usual one.
pub fn url_for_key(provider: &Provider, key: &str, paths: &Paths) -> Option<&'static str> {
    match provider.names[0] {
        "kimi-coding" | "kimi-coding-cn" => key.starts_with("sk-kimi-").then_some(KIMI_CODING_PLAN),
        "zai" => {
            let detected = detected_by_hermes(key, paths)?;
            provider.other_urls.iter().copied().find(|url| *url == detected)
        }
        _ => None,
    }
}

/// A key for Z.AI does not show its plan. Hermes tries each URL, and notes the one that worked.
fn detected_by_hermes(key: &str, paths: &Paths) -> Option<String> {
    // Without a readable note, the usual URL is all that is known.
    let file = encoding::read(&paths.hermes_profile().join("auth.json"), LARGEST_AUTH_FILE).ok()?;
    let auth: Value = serde_json::from_str(&file.text).ok()?;
    let note = &auth["providers"]["zai"]["detected_endpoint"];
    let sum = digest(&SHA256, key.as_bytes());
    let key_hash: String = sum.as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    note["base_url"].as_str().filter(|_| note["key_hash"] == key_hash).map(str::to_owned)
}

/// Hermes keeps the URL of Kimi's coding plan without the `/v1` that chat completions need.
pub fn for_chat(url: String) -> String {
    if format!("{}/v1", url.trim_end_matches('/')) == KIMI_CODING_PLAN {
        KIMI_CODING_PLAN.to_owned()
    } else {
        url
    }
}
