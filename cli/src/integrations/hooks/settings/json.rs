//! The JSON settings of Claude Code, Codex, Gemini CLI and Cursor.
//!
//! Under `hooks`, each event has a list. Cursor's holds handlers; the others' hold groups, each
//! with a `matcher` and a list of handlers called `hooks`.

use anyhow::Context;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};

use super::{Hook, is_ours};
use crate::integrations::hooks::Agent;

pub fn edit(text: &str, agent: Agent, hook: Option<&Hook>) -> anyhow::Result<String> {
    // Gemini CLI allows comments. Anything looser would hide a fault that the agent will not.
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(text, &options).context("it is not valid JSON")?;
    let settings = root.object_value_or_create().context("it holds no JSON object")?;
    let mut ours = own_handlers(&settings, agent);
    match hook {
        None if ours.is_empty() => return Ok(text.into()),
        None => {}
        // Changed in place, as Codex trusts a hook by its position.
        Some(hook) if !ours.is_empty() => update(&ours.remove(0), agent, hook),
        Some(hook) => add(&settings, agent, hook)?,
    }
    for handler in ours {
        remove(handler.into());
    }
    Ok(root.to_string())
}

fn own_handlers(settings: &CstObject, agent: Agent) -> Vec<CstObject> {
    let objects = |list: Option<CstArray>| {
        list.into_iter().flat_map(|list| list.elements()).filter_map(|node| node.as_object())
    };
    let entries =
        objects(settings.object_value("hooks").and_then(|it| it.array_value(agent.event())));
    let handlers: Vec<CstObject> = match agent.shell_tool() {
        Some(_) => entries.flat_map(|group| objects(group.array_value("hooks"))).collect(),
        None => entries.collect(),
    };
    let command =
        |it: &CstObject| it.get("command")?.value()?.as_string_lit()?.decoded_value().ok();
    handlers.into_iter().filter(|it| command(it).is_some_and(|it| is_ours(&it, agent))).collect()
}

fn add(settings: &CstObject, agent: Agent, hook: &Hook) -> anyhow::Result<()> {
    if agent == Agent::Cursor && settings.get("version").is_none() {
        settings.insert(0, "version", json!(1));
    }
    let event = agent.event();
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
    let handler = CstInputValue::Object(handler);
    list.append(match agent.shell_tool() {
        Some(tool) => json!({"matcher": tool, "hooks": [handler]}),
        None => handler,
    });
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
    [("command", CstInputValue::String(hook.command.clone())), ("timeout", timeout)]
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
