//! Reaching what an agent's own read and search tools return, for one run and without touching the
//! user's settings. The agent opens the same files for itself, so the file call is no place for it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Write;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hermes_shim_rules::masking::{agent_named, public_patterns, refusable_patterns};
use hermes_shim_rules::quote_argv;
use serde_json::json;

use crate::base::paths::create_private_dir;
use crate::session::environment::Environment;

const CLAUDE_PLUGINS: &str = "CLAUDE_CODE_PLUGIN_DIRS";
const GEMINI_REFUSAL: &str = "hermes-shim: this tool would show the secrets in that file. \
    Use the shell: `cat` and `grep` work, with the values masked, and so does `sed -i`.";

/// What stays unmasked of an agent's own tools, started with these arguments.
pub fn unmasked(agent: &str, args: &[OsString]) -> Option<&'static str> {
    match agent {
        "claude" if skips_hooks(args) => {
            Some("what its read and search tools return, as it runs no hook in this mode")
        }
        "claude" => Some("its note on a file that somebody else has changed since it was read"),
        "gemini" => Some(
            "what its read tool returns of files other than env and credential files, which it is \
             refused, and the lines that its search tool adds around a match",
        ),
        _ => None,
    }
}

/// Whether Claude Code would run no hook.
pub fn skips_hooks(args: &[OsString]) -> bool {
    args.iter().any(|arg| arg == "--bare" || arg == "--safe-mode")
}

/// `folder` is the session's own, and the agent can read it.
pub fn cover_claude(folder: &Path, holder: &Path, env: &mut Environment) -> io::Result<()> {
    let plugin = folder.join("claude-plugin");
    let hook = [holder.as_os_str().as_bytes(), b"hook", b"claude", b"--results"];
    let handler = json!({"type": "command", "command": quote_argv(&hook)});
    // What a command prints has been masked on its way.
    let hooks =
        json!({"hooks": {"PostToolUse": [{"matcher": "^(?!Bash$).*", "hooks": [handler]}]}});
    let manifest = json!({"name": "hermes-shim", "description": "Masks secrets in tools' results"});
    write(&plugin.join("hooks/hooks.json"), hooks.to_string().as_bytes())?;
    write(&plugin.join(".claude-plugin/plugin.json"), manifest.to_string().as_bytes())?;
    let mut folders = env.get(CLAUDE_PLUGINS).map_or_else(Vec::new, |given| [given, b":"].concat());
    folders.extend_from_slice(plugin.as_os_str().as_bytes());
    env.set(CLAUDE_PLUGINS, &folders);
    Ok(())
}

/// Gemini CLI takes hooks only from the user's settings or from root's, so its tools get a policy
/// that refuses the files. Returns whether the command line has a place for that.
pub fn cover_gemini(folder: &Path, command: &mut Vec<OsString>) -> io::Result<bool> {
    let is_gemini = |word: &OsString| {
        let word = word.to_string_lossy();
        let name = word.rsplit('/').next().and_then(|name| name.split('@').next());
        !word.contains(' ') && name.and_then(agent_named) == Some("gemini")
    };
    let Some(at) = command.iter().position(is_gemini) else { return Ok(false) };
    let subcommands =
        ["mcp", "extension", "extensions", "skill", "skills", "hook", "hooks", "gemma", "models"];
    if command.get(at + 1).is_some_and(|word| subcommands.iter().any(|name| word == name)) {
        return Ok(true);
    }
    let policy = folder.join("gemini-policy.toml");
    write(&policy, gemini_policy().as_bytes())?;
    let mut option = OsString::from("--admin-policy=");
    option.push(&policy);
    command.insert(at + 1, option);
    Ok(true)
}

/// Its patterns are in RE2's syntax, and are matched against a call's arguments as JSON.
fn gemini_policy() -> String {
    let as_expression = |glob: &str| glob.replace('.', r"\.").replace('*', r#"[^"/]*"#);
    let public: Vec<&str> = public_patterns().filter_map(|it| it.strip_prefix('*')).collect();
    let mut policy = String::new();
    for pattern in refusable_patterns() {
        let end = match pattern.strip_suffix('*') {
            Some(start) => format!("{}{}\"", as_expression(start), ending_in_none_of(&public)),
            None => format!("{}\"", as_expression(pattern)),
        };
        let by_path = format!(r#""file_path":"{end}|"file_path":"[^"]*/{end}"#);
        let anywhere = format!(r#"["/]{end}"#);
        for (tools, arguments) in
            [(r#"["read_file", "replace"]"#, by_path), (r#"["read_many_files"]"#, anywhere)]
        {
            // Writing to a string cannot fail.
            let _ = writeln!(
                policy,
                "[[rule]]\ntoolName = {tools}\nargsPattern = '{arguments}'\ndecision = \"deny\"\n\
                 priority = 900\ndenyMessage = \"{GEMINI_REFUSAL}\"\n"
            );
        }
    }
    policy
}

/// An expression for the rest of a file's name. RE2 cannot look behind, so it goes letter by letter.
fn ending_in_none_of(endings: &[&str]) -> String {
    let last_letters: BTreeSet<char> = endings.iter().filter_map(|it| it.chars().last()).collect();
    let mut choices = format!(r#"|[^"/]*[^"/{}]"#, String::from_iter(&last_letters));
    for letter in last_letters {
        let shorter: Vec<&str> = endings.iter().filter_map(|it| it.strip_suffix(letter)).collect();
        if !shorter.contains(&"") {
            choices += &format!("|{}[{letter}]", ending_in_none_of(&shorter));
        }
    }
    format!("(?:{choices})")
}

fn write(path: &Path, text: &[u8]) -> io::Result<()> {
    create_private_dir(path.parent().unwrap_or(path))?;
    std::fs::write(path, text)
}
