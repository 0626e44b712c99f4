//! The JSON settings of Claude Code, Codex, Gemini CLI and Cursor.
//!
//! Under `hooks`, each event has a list. Cursor's holds handlers; the others' hold groups, each
//! with a `matcher` and a list of handlers called `hooks`.

use anyhow::Context;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};

use super::{Hook, is_ours};
use crate::integrations::hooks::Agent;

/// The two kinds of call for which the hook has an entry.
#[derive(Clone, Copy, PartialEq)]
enum Tools {
    Shell,
    Files,
}

/// One of our handlers, with the matcher that governs it.
struct OwnHandler {
    handler: CstObject,
    tools: Tools,
    matcher: String,
}

pub fn edit(text: &str, agent: Agent, hook: Option<&Hook>) -> anyhow::Result<String> {
    let root = CstRootNode::parse(text, &options()).context("it is not valid JSON")?;
    let settings = root.object_value_or_create().context("it holds no JSON object")?;
    let mut ours = own_entries(&settings, agent);
    if hook.is_none() && ours.is_empty() {
        return Ok(text.into());
    }
    let mut covers_all = false;
    for (hook, tools) in hook.into_iter().flat_map(|it| [(it, Tools::Shell), (it, Tools::Files)]) {
        match ours.iter().position(|entry| entry.tools == tools) {
            _ if covers_all => {}
            // Changed in place, as Codex trusts a hook by its position.
            Some(at) => {
                let entry = ours.remove(at);
                update(&entry.handler, agent, hook);
                covers_all = agent != Agent::Cursor && ["", "*"].contains(&&*entry.matcher);
            }
            None => add(&settings, agent, hook, tools)?,
        }
    }
    for entry in ours {
        remove(entry.handler.into());
    }
    Ok(root.to_string())
}

/// All that these settings say about hooks: with their switches, and the variables that ours reads.
pub fn hooks_of(text: &str) -> Option<Vec<(String, String)>> {
    let root = CstRootNode::parse(text.trim_start_matches('\u{feff}'), &options()).ok()?;
    let keys = root.object_value()?.properties().into_iter();
    let pairs = keys.filter_map(|key| Some((key.decoded_name()?, key.value()?.to_string())));
    let about_hooks = pairs
        .filter(|(name, value)| name.to_lowercase().contains("hook") || value.contains("HERMES_"));
    Some(about_hooks.map(|(name, value)| (name, value.split_whitespace().collect())).collect())
}

/// Gemini CLI allows comments. Anything looser would hide a fault that the agent will not.
fn options() -> ParseOptions {
    ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    }
}

fn own_entries(settings: &CstObject, agent: Agent) -> Vec<OwnHandler> {
    let objects = |list: Option<CstArray>| {
        list.into_iter().flat_map(|list| list.elements()).filter_map(|node| node.as_object())
    };
    let text = |it: &CstObject, key| it.get(key)?.value()?.as_string_lit()?.decoded_value().ok();
    let mut events = vec![agent.event(), agent.file_event()];
    events.dedup();
    let mut entries = Vec::new();
    for event in events {
        for item in objects(settings.object_value("hooks").and_then(|it| it.array_value(event))) {
            let matcher = text(&item, "matcher").unwrap_or_default();
            let (handlers, is_for_files) = match agent.shell_tool() {
                Some(shell) => (
                    objects(item.array_value("hooks")).collect(),
                    !matcher.contains(shell) && matcher.contains(agent.file_tools()[0]),
                ),
                None => (vec![item], event == agent.file_event()),
            };
            let tools = if is_for_files { Tools::Files } else { Tools::Shell };
            let is_own = |it: &CstObject| text(it, "command").is_some_and(|it| is_ours(&it, agent));
            let own = handlers.into_iter().filter(is_own);
            entries.extend(own.map(|handler| OwnHandler {
                handler,
                tools,
                matcher: matcher.clone(),
            }));
        }
    }
    entries
}

fn add(settings: &CstObject, agent: Agent, hook: &Hook, tools: Tools) -> anyhow::Result<()> {
    if agent == Agent::Cursor && settings.get("version").is_none() {
        settings.insert(0, "version", json!(1));
    }
    let (event, matcher) = match tools {
        Tools::Shell => (agent.event(), agent.shell_tool().map(String::from)),
        Tools::Files => (agent.file_event(), Some(agent.file_tools().join("|"))),
    };
    let events = settings.object_value_or_create("hooks").context("`hooks` is not an object")?;
    let list =
        events.array_value_or_create(event).with_context(|| format!("`{event}` is not a list"))?;
    let mut handler = vec![("type".into(), json!("command"))];
    handler.extend(fields(agent, hook).map(|(name, value)| (name.into(), value)));
    // Where the agent can be told to, it refuses even if the hook cannot start.
    match agent {
        Agent::Claude => handler.push(("onFailure".into(), json!("block"))),
        Agent::Cursor => handler.push(("failClosed".into(), json!(true))),
        _ => {}
    }
    let mut item = Vec::from_iter(matcher.map(|it| ("matcher".into(), CstInputValue::String(it))));
    match agent {
        Agent::Cursor => item.extend(handler),
        _ => item.push(("hooks".into(), vec![CstInputValue::Object(handler)].into())),
    }
    list.append(CstInputValue::Object(item));
    Ok(())
}

fn update(handler: &CstObject, agent: Agent, hook: &Hook) {
    for (name, value) in fields(agent, hook) {
        match handler.get(name) {
            Some(field) => field.set_value(value),
            None => drop(handler.append(name, value)),
        }
    }
}

fn fields(agent: Agent, hook: &Hook) -> [(&'static str, CstInputValue); 2] {
    let per_second = if agent == Agent::Gemini { 1000 } else { 1 };
    let timeout = CstInputValue::Number((hook.seconds * per_second).to_string());
    [("command", CstInputValue::String(hook.command())), ("timeout", timeout)]
}

/// Removes a node, and with it each list, group and key that held nothing else.
fn remove(node: CstNode) {
    let parent = node.parent().filter(|parent| !parent.is_root());
    let is_in_key = parent.as_ref().is_some_and(|parent| parent.is_object_prop());
    let is_top = |parent: &CstNode| parent.parent().is_none_or(|above| above.is_root());
    let holds_more = |parent: &CstNode| {
        let is_matcher = |it: &CstNode| {
            it.as_object_prop().and_then(|key| key.decoded_name()).is_some_and(|it| it == "matcher")
        };
        let children = parent.children_exclude_trivia_and_tokens();
        children.iter().filter(|child| !is_matcher(child)).count() > 1
            || parent.children().iter().any(CstNode::is_comment)
    };
    match parent.map(CstNode::from) {
        Some(parent) if is_in_key || !(is_top(&parent) || holds_more(&parent)) => remove(parent),
        _ => node.remove(),
    }
}
