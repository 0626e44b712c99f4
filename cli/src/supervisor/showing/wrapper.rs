//! Taking a command out of the script that an agent puts around it.
//!
//! Wrappers are known by their shape, not by an agent's name or its variables, which change from
//! release to release. This only chooses what to show: the judge always reads the whole text.

use hermes_shim_rules::hosts::is_shell;
use hermes_shim_rules::shell;
use hermes_shim_rules::shell::ast::{Command, CommandKind, Part, Pipeline, Statement, Word};

use crate::protocol::question::text_after_dash_c;

/// The command in `text`, if that is a wrapper.
pub fn open(text: &[u8]) -> Option<Vec<u8>> {
    let statements = shell::parse(text).ok()?.statements;
    eval_then_pwd(&statements)
        .or_else(|| kept_status(&statements, text))
        .or_else(|| final_exec(&statements, text))
}

/// The target of Hermes Agent's file tool: `…; t='PATH'; …; cat > "$tmp"; mv -f "$tmp" "$t"; trap - EXIT`.
pub fn written_file(text: &[u8]) -> Option<Vec<u8>> {
    let statements = shell::parse(text).ok()?.statements;
    let [earlier @ .., cat, rename, trap] = &statements[..] else { return None };
    let [mv, _, _, target] = words(alone(rename)?)? else { return None };
    let is_it = mv.bare() == Some(b"mv")
        && argv(alone(cat)?)? == [b"cat"]
        && argv(alone(trap)?)? == [&b"trap"[..], b"-", b"EXIT"];
    let name = parameter(target).filter(|_| is_it)?;
    earlier
        .iter()
        .rev()
        .find_map(|statement| match &alone(statement)?.kind {
            CommandKind::Simple { assignments, .. } => {
                assignments.iter().find(|it| it.name == name)
            }
            _ => None,
        })?
        .value
        .text()
}

/// The text of `sh -c TEXT`.
pub fn shell_text(argv: &[Vec<u8>]) -> Option<&[u8]> {
    let name = argv.first()?.rsplit(|&byte| byte == b'/').next()?;
    str::from_utf8(name).is_ok_and(is_shell).then(|| text_after_dash_c(argv))?
}

/// Claude Code: `… && eval 'CMD' < /dev/null && pwd -P >| FILE`.
fn eval_then_pwd(statements: &[Statement]) -> Option<Vec<u8>> {
    let last = statements.last()?;
    let pipelines = std::iter::once(&last.first).chain(last.rest.iter().map(|(_, next)| next));
    let [.., eval, pwd] = pipelines.collect::<Vec<_>>()[..] else { return None };
    let pwd = sole(pwd).filter(|pwd| !pwd.redirects.is_empty())?;
    (argv(pwd)? == [&b"pwd"[..], b"-P"]).then(|| evaluated(sole(eval)?))?
}

/// A command, then `NAME=$?`, and in the end `exit $NAME`. Hermes Agent's command is `eval 'CMD'`,
/// and Gemini CLI's is `( trap … EXIT; CMD )`.
fn kept_status(statements: &[Statement], text: &[u8]) -> Option<Vec<u8>> {
    let [exit, status] = words(alone(statements.last()?)?)? else { return None };
    let name = parameter(status).filter(|_| exit.bare() == Some(b"exit"))?;
    let keeps_status = |statement: &Statement| match alone(statement).map(|it| &it.kind) {
        Some(CommandKind::Simple { assignments, .. }) => {
            assignments.iter().any(|it| it.name == name && parameter(&it.value) == Some("?"))
        }
        _ => false,
    };
    let command = alone(&statements.windows(2).find(|pair| keeps_status(&pair[1]))?[0])?;
    let CommandKind::Subshell(inside) = &command.kind else { return evaluated(command) };
    let trap = alone(inside.statements.first()?)?;
    argv(trap).filter(|argv| matches!(&argv[..], [name, _, _] if name == b"trap"))?;
    let rest = text.get(trap.span.end..command.span.end)?.strip_suffix(b")")?;
    Some(rest.strip_prefix(b";").unwrap_or(rest).trim_ascii().to_vec())
}

/// Codex: lines that restore the user's environment, then `exec bash -c 'CMD'`.
fn final_exec(statements: &[Statement], text: &[u8]) -> Option<Vec<u8>> {
    let last = alone(statements.last()?)?;
    let argv = argv(last).filter(|_| text[..last.span.start].ends_with(b"\n"))?;
    let (exec, shell) = argv.split_first()?;
    (exec == b"exec").then(|| shell_text(shell).map(<[u8]>::to_vec))?
}

fn evaluated(command: &Command) -> Option<Vec<u8>> {
    let argv = argv(command)?;
    match &argv[..] {
        // The redirection may be quoted, for `eval` to apply.
        [eval, text] | [eval, text, _, _] if eval == b"eval" => {
            (argv.len() == 2 || argv[2..] == [&b"<"[..], b"/dev/null"]).then(|| text.clone())
        }
        _ => None,
    }
}

fn alone(statement: &Statement) -> Option<&Command> {
    sole(&statement.first).filter(|_| statement.rest.is_empty())
}

fn sole(pipeline: &Pipeline) -> Option<&Command> {
    pipeline.commands.first().filter(|_| pipeline.commands.len() == 1)
}

fn words(command: &Command) -> Option<&[Word]> {
    match &command.kind {
        CommandKind::Simple { words, .. } => Some(words),
        _ => None,
    }
}

/// The words of a simple command, if none needs expanding.
fn argv(command: &Command) -> Option<Vec<Vec<u8>>> {
    words(command)?.iter().map(Word::text).collect()
}

/// The name in a word that is just `$name`.
fn parameter(word: &Word) -> Option<&str> {
    match &word.parts[..] {
        [Part::Parameter { parameter, .. }] => Some(&parameter.name),
        _ => None,
    }
}
