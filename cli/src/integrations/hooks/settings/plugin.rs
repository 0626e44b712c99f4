//! OpenCode has no hooks, but loads each file in a folder as a plugin. Ours is a file of its own.

use anyhow::ensure;

use super::Hook;
use crate::session::runtime_files::OPENCODE_PLUGIN;

const BLANK: &str = "const INSTALLED = null;";
/// How the file begins, in every release.
const MARK: &str = "// hermes-shim's plugin";

/// The file's new text, which is empty if the file is to go.
pub fn edit(text: &str, hook: Option<&Hook>) -> anyhow::Result<String> {
    ensure!(
        text.is_empty() || text.starts_with(MARK),
        "it is a plugin that hermes-shim did not write; give it another name"
    );
    let Some(hook) = hook else { return Ok(String::new()) };
    let filled = format!("const INSTALLED = {};", serde_json::to_string(&hook.argv)?);
    Ok(OPENCODE_PLUGIN.replacen(BLANK, &filled, 1))
}
