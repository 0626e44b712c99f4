//! Codex: a script that starts a static program, which may hand its commands to a shared daemon.

use std::ffi::OsString;
use std::path::Path;

use hermes_shim_rules::hosts::is_launcher;

use crate::base::procfs::Process;
use crate::base::text::announce;

const NO_DAEMON: &str = "--no-daemon";
/// The subcommands that run commands in their own process, or none.
const SELF_CONTAINED: &[&str] = &[
    "app-server",
    "archive",
    "completion",
    "debug",
    "delete",
    "doctor",
    "e",
    "exec",
    "exec-server",
    "features",
    "help",
    "login",
    "logout",
    "mcp",
    "migrate-nfs-db",
    "migrate-rollouts",
    "plugin",
    "review",
    "sandbox",
    "unarchive",
    "update",
];
/// The subcommands and options that exist to use a server.
const SERVED: &[&str] = &["agents", "queue", "remote-control", "--cloud", "--remote"];

fn names_codex(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word);
    matches!(name.split('@').next(), Some("codex" | "codex.js"))
}

/// Where Codex's own arguments begin: 0 if it is the program, later if a launcher starts it.
fn own_arguments(path: &Path, args: &[OsString]) -> Option<usize> {
    let name = path.file_name()?.to_str()?;
    if names_codex(name) {
        return Some(0);
    }
    let at = args.iter().position(|word| {
        word.to_str().is_some_and(|word| !word.contains(' ') && names_codex(word))
    })?;
    (is_launcher(name) || name == "node").then_some(at + 1)
}

/// Whether the command is Codex, or a launcher or a shell's text that names it.
pub fn is_started_by(path: &Path, args: &[OsString]) -> bool {
    let is_launched = || path.file_name().and_then(|name| name.to_str()).is_some_and(is_launcher);
    let in_text =
        |text: &OsString| text.to_string_lossy().split([' ', ';', '&', '\n']).any(names_codex);
    own_arguments(path, args).is_some() || (is_launched() && args.iter().any(in_text))
}

/// Whether this is a child that Codex has forked to run a command.
pub fn is_forked_child(process: &Process) -> bool {
    let program = process.link("exe");
    let is_codex =
        program.as_deref().and_then(|path| path.file_name()?.to_str()).is_some_and(names_codex);
    is_codex && Process::read(process.parent).is_some_and(|parent| parent.link("exe") == program)
}

/// Keeps Codex's commands in this session, or says that they may leave it.
pub fn keep_from_daemon(path: &Path, args: &mut Vec<OsString>) {
    let has = |words: &[&str]| {
        let mut given =
            args.iter().flat_map(|arg| arg.to_str().unwrap_or_default().split([' ', '=']).next());
        given.any(|word| words.contains(&word))
    };
    let mentions_flag = args.iter().any(|arg| arg.to_string_lossy().contains(NO_DAEMON));
    if !is_started_by(path, args) || mentions_flag {
        return;
    }
    match own_arguments(path, args) {
        Some(at)
            if args
                .get(at)
                .is_some_and(|first| SELF_CONTAINED.iter().any(|word| first == word)) => {}
        Some(at) if !has(SERVED) => {
            announce(format_args!(
                "starting Codex with {NO_DAEMON}, as its shared daemon would run commands outside this session."
            ));
            args.insert(at, NO_DAEMON.into());
        }
        _ => announce(format_args!(
            "Codex may run its commands in a shared daemon or a server, where they are not guarded. Give it {NO_DAEMON}."
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(command: &str) -> String {
        let mut args: Vec<OsString> = command.split(' ').map(OsString::from).collect();
        let program = args.remove(0);
        keep_from_daemon(Path::new(&program), &mut args);
        args.join(" ".as_ref() as &std::ffi::OsStr).into_string().unwrap()
    }

    #[test]
    fn the_terminal_interface_is_kept_from_the_daemon() {
        assert_eq!(rewritten("/bin/codex"), "--no-daemon");
        assert_eq!(rewritten("codex resume --last"), "--no-daemon resume --last");
        assert_eq!(
            rewritten("npx -y @openai/codex@1.2 fix"),
            "-y @openai/codex@1.2 --no-daemon fix"
        );
    }

    #[test]
    fn other_commands_stay_as_they_are() {
        for (program, args) in [
            ("codex", "exec fix"),
            ("codex", "--no-daemon"),
            ("codex", "--remote=x"),
            ("ls", "codex"),
        ] {
            assert_eq!(rewritten(&format!("{program} {args}")), args);
        }
    }
}
