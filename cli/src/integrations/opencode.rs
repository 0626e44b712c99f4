//! `exec` has OpenCode load a plugin for that one run. It masks what OpenCode's own tools return, and
//! has their writes judged where the reason for a refusal reaches the model.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Context, ensure};
use hermes_shim_rules::hosts::is_launcher;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};

use crate::base::paths::Paths;
use crate::isolation::sandbox::Agent;
use crate::session::environment::Environment;

/// Settings that OpenCode lays over the user's own. Its plugins are added to theirs.
const EXTRA_SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";

/// Something that a session will not see.
pub struct Gap {
    pub reason: String,
    pub remedy: &'static str,
}

/// Whether the command is OpenCode, a link to it, or a launcher or a shell's text that names it.
pub fn is_started_by(path: &Path, args: &[OsString]) -> bool {
    let is_it = |word: &OsStr| Agent::started_by(&[word.into()]) == Some(Agent::Opencode);
    let starts_others = |name: &str| is_launcher(name) || name == "node";
    is_it(path.as_os_str())
        || path.canonicalize().is_ok_and(|real| is_it(real.as_os_str()))
        || path.file_name().and_then(OsStr::to_str).is_some_and(starts_others)
            && words(args).iter().any(|word| is_it(word.as_ref()))
}

/// Has OpenCode load `plugin`, and returns what stays unseen all the same.
pub fn cover(
    args: &[OsString],
    env: &mut Environment,
    plugin: &Path,
    has_backstop: bool,
    masks: bool,
) -> Option<Gap> {
    let loaded = load_plugin(args, env, plugin);
    if uses_a_server(args) {
        return Some(Gap {
            reason: "OpenCode's tools run in the server that it attaches to, outside this session"
                .into(),
            remedy: "start that server with `hermes-shim exec -- opencode serve`",
        });
    }
    match loaded {
        Ok(()) if has_backstop => None,
        Ok(()) => Some(Gap {
            reason: "without the backstop, what OpenCode's file tools write is not saved".into(),
            remedy: "the backstop would cover them",
        }),
        Err(why) if has_backstop => masks.then(|| Gap {
            reason: format!("what OpenCode's own tools read is not masked, as {why}"),
            remedy: "what its commands print still is",
        }),
        Err(why) => Some(Gap {
            reason: format!(
                "what OpenCode's file tools write is neither guarded nor saved, and what they read \
                 is not masked, as {why}"
            ),
            remedy: "the backstop would cover the writes",
        }),
    }
}

/// The error says why OpenCode would not load it.
pub fn load_plugin(args: &[OsString], env: &mut Environment, plugin: &Path) -> anyhow::Result<()> {
    let words = words(args);
    let has = |wanted: &[&str]| words.iter().find(|word| wanted.contains(&word.as_str()));
    let is_on = |value: &[u8]| {
        ["1", "true", "yes", "on", "y"].iter().any(|on| value.eq_ignore_ascii_case(on.as_bytes()))
    };
    ensure!(
        has(&["--pure", "OPENCODE_PURE"]).is_none() && !env.get("OPENCODE_PURE").is_some_and(is_on),
        "it loads no plugin with --pure or OPENCODE_PURE"
    );
    ensure!(
        has(&[EXTRA_SETTINGS]).is_none(),
        "the command sets {EXTRA_SETTINGS} itself, in place of the value that names the guard's plugin"
    );
    let given = String::from_utf8_lossy(env.get(EXTRA_SETTINGS).unwrap_or_default());
    let settings = with_plugin(&given, &plugin.to_string_lossy()).with_context(|| {
        format!("{EXTRA_SETTINGS} is not a JSON object to which the guard's plugin can be added")
    })?;
    env.set(EXTRA_SETTINGS, settings.as_bytes());
    hurry_first_install(env);
    Ok(())
}

/// Before it loads any plugin, OpenCode waits for an npm package that ours does not need. Offline,
/// npm's retries would hold up every start for 70 s. The plugin takes both variables out again.
fn hurry_first_install(env: &mut Environment) {
    const RETRIES: &str = "npm_config_fetch_retries";
    let folders = Agent::Opencode.other_folders(&Paths::from_env());
    if env.get(RETRIES).is_none() && !folders.iter().any(|it| it.join("node_modules").exists()) {
        env.set(RETRIES, b"0");
        env.set("HERMES_SHIM_BORROWED", RETRIES.as_bytes());
    }
}

/// Whether it is only the client of a server that is already running.
fn uses_a_server(args: &[OsString]) -> bool {
    let words = words(args);
    let is_subcommand = |at: usize| at == 0 || words[at - 1].contains("opencode");
    let attaches =
        |(at, word): (usize, &String)| word == "--attach" || word == "attach" && is_subcommand(at);
    words.iter().enumerate().any(attaches)
}

fn words(args: &[OsString]) -> Vec<String> {
    let split = |arg: &OsString| -> Vec<String> {
        arg.to_string_lossy().split([' ', ';', '&', '|', '=', '\n']).map(String::from).collect()
    };
    args.iter().flat_map(split).collect()
}

fn with_plugin(settings: &str, plugin: &str) -> Option<String> {
    let root = CstRootNode::parse(settings, &ParseOptions::default()).ok()?;
    let plugins = root.object_value_or_create()?.array_value_or_create("plugin")?;
    let named = plugins.elements().into_iter();
    let mut named = named.filter_map(|it| it.as_string_lit()?.decoded_value().ok());
    if !named.any(|it| it == plugin) {
        plugins.append(CstInputValue::String(plugin.into()));
    }
    Some(root.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn args(line: &str) -> Vec<OsString> {
        line.split(',').map(OsString::from).collect()
    }

    #[test]
    fn it_is_known_behind_launchers_but_not_as_an_argument() {
        for (program, rest, expected) in [
            ("/opt/bin/opencode", "run", true),
            ("npx", "-y,opencode-ai@latest", true),
            ("/bin/sh", "-c,cd app && opencode", true),
            ("cat", "opencode", false),
            ("/bin/sh", "-c,cat opencode.json", false),
        ] {
            assert_eq!(is_started_by(Path::new(program), &args(rest)), expected, "{rest}");
        }
    }

    #[test]
    fn the_users_own_extra_settings_are_kept() {
        let added = |settings| {
            let text = with_plugin(settings, "/p.js")?;
            Some(serde_json::from_str::<serde_json::Value>(&text).unwrap().to_string())
        };
        assert_eq!(added("").unwrap(), r#"{"plugin":["/p.js"]}"#);
        assert_eq!(added(r#"{"plugin": ["/p.js"]}"#).unwrap(), r#"{"plugin":["/p.js"]}"#);
        assert_eq!(
            added(r#"{"model": "m", "plugin": ["a"]}"#).unwrap(),
            r#"{"model":"m","plugin":["a","/p.js"]}"#
        );
        assert_eq!([added("[]"), added("{"), added(r#"{"plugin": 1}"#)], [None, None, None]);
    }

    #[test]
    fn attach_in_a_prompt_is_no_subcommand() {
        assert!(uses_a_server(&args("attach,http://localhost")));
        assert!(uses_a_server(&args("run,--attach=http://localhost,go")));
        assert!(!uses_a_server(&args("run,attach the file")));
    }
}
