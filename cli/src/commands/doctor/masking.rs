//! Whether `exec` would mask secrets, and what would stay unmasked.

use std::ffi::OsString;

use crate::base::enforcement::Status;
use crate::config::Mask;
use crate::integrations::{opencode, read_tools};
use crate::session::environment::Environment;
use crate::session::programs::agents_started_by;

const NAME: &str = "masking";
const NEVER: &str = "a value that is not known to be secret, a file that you attach to a prompt, \
    and what the agent runs for itself";

/// `command` is empty if no program was named.
pub fn status(mask: Mask, command: &[OsString]) -> Status {
    let argv: Vec<Vec<u8>> = command.iter().map(|word| word.as_encoded_bytes().into()).collect();
    let masks = |what: &str| format!("secrets are masked {what}. Not masked: {NEVER}");
    match (mask, agents_started_by(&argv).first()) {
        (Mask::Off, _) => Status::off(
            NAME,
            "secrets.mask is off, so the model sees each secret that a command prints",
            "set secrets.mask to auto",
        ),
        (_, Some(&agent)) => {
            let lacks_plugin = agent == "opencode"
                && opencode::load_plugin(&command[1..], &mut Environment::own(), "plugin".as_ref())
                    .is_err();
            let gap =
                read_tools::unmasked(agent, command)
                    .or(lacks_plugin
                        .then_some("what its own tools return, as it would load no plugin"));
            match gap {
                Some(gap) => Status::partial(
                    NAME,
                    format!("{}; also {gap}", masks(&format!("for {agent}"))),
                    "keep secrets in env files that git ignores; docs/secrets.md has the details",
                ),
                None => Status::full(NAME, masks(&format!("for {agent}"))),
            }
        }
        (Mask::On, None) => Status::full(
            NAME,
            masks("in what any program's commands print")
                + "; nor what an unknown agent reads by itself",
        ),
        (Mask::Auto, None) if command.is_empty() => {
            Status::full(NAME, masks("for Claude Code, Codex, Gemini CLI, OpenCode and Hermes"))
        }
        (Mask::Auto, None) => Status::off(
            NAME,
            "it is no agent that the guard knows, so what its commands print is left alone",
            "if a model reads that, pass `--mask on`",
        ),
    }
}
