//! Settings that stand where nothing reads them: under a mistyped key, or in a misnamed file.

use hermes_shim_rules::typography;

use super::load::not_a_section;
use super::yaml::{Fault, Node, Value};
use crate::base::paths::Paths;

/// Hermes has hundreds of keys that we do not know, so only slips of those that protect are told.
const SECTIONS: [&str; 3] = ["approvals", "security", "security.website_blocklist"];
const PROTECTING: [&str; 5] = [
    "approvals.deny",
    "security.block_private_urls",
    "security.website_blocklist.domains",
    "security.website_blocklist.enabled",
    "security.website_blocklist.shared_files",
];

/// The slips in a `config.yaml`.
pub fn keys(root: &Node) -> Vec<Fault> {
    let mut faults = Vec::new();
    for section in [""].into_iter().chain(SECTIONS) {
        let (node, prefix) = match section {
            "" => (Some(root), String::new()),
            _ => (root.get(section), format!("{section}.")),
        };
        let Some(node) = node else { continue };
        if !matches!(node.value, Value::Map(_) | Value::Null) {
            faults.push(not_a_section(&prefix, node));
        }
        for (key, _) in node.pairs().iter().filter(|(_, value)| !value.is_null()) {
            let name = key.text().unwrap_or_default();
            let is_right = |known: &str| known.strip_prefix(&prefix) == Some(name);
            let plain = typography::plain(name).to_lowercase();
            let last = plain.rsplit('.').next().unwrap_or_default();
            if let Some(meant) = resembled(last)
                && (name.contains('.') || !is_right(meant))
            {
                faults.push(key.fault(format!(
                    "`{prefix}{name}` is ignored; if you meant {meant}, write `{}:` {}",
                    last_part(meant),
                    meant.rsplit_once('.').map_or("with no indentation".into(), |(parent, _)| {
                        format!("under `{}:`, indented with plain spaces", last_part(parent))
                    })
                )));
            }
        }
    }
    faults
}

fn resembled(name: &str) -> Option<&'static str> {
    SECTIONS.into_iter().chain(PROTECTING).find(|known| {
        let known = last_part(known);
        // The first tests spare nearly every key the slow last one.
        name.as_bytes().first() == known.as_bytes().first()
            && name.len().abs_diff(known.len()) <= 5
            && (known == "deny" && (name.starts_with("deny") || name == "denied")
                || name.len().abs_diff(known.len()) <= 2
                    && strsim::osa_distance(name, known) <= 1 + known.len() / 8)
    })
}

fn last_part(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

/// A warning for each file that looks meant as `shim.yaml` or as Hermes's `config.yaml`.
pub fn files(paths: &Paths) -> Vec<String> {
    let mut warnings = Vec::new();
    let profile = paths.hermes.profile.iter().filter(|profile| **profile != paths.hermes_home);
    for folder in [&paths.hermes_home].into_iter().chain(profile) {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().trim().to_lowercase();
            let Some((stem, "yaml" | "yml" | "txt" | "toml" | "json")) = name
                .strip_suffix(".txt")
                .filter(|rest| rest.contains('.'))
                .unwrap_or(&name)
                .split_once('.')
            else {
                continue;
            };
            let meant = match stem {
                "shim" | "hermes-shim" | "hermes_shim" => paths.config_file(),
                "config" if !folder.join("config.yaml").exists() => folder.join("config.yaml"),
                _ => continue,
            };
            // The one may be a link to the other.
            let file = entry.path();
            if file != meant && file.canonicalize().ok() != meant.canonicalize().ok() {
                let file = file.display();
                let meant = meant.display();
                warnings.push(format!("{file} is not read; move its settings to {meant}"));
            }
        }
    }
    warnings.sort();
    warnings
}
