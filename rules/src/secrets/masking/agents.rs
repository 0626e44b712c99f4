//! Who reads what an agent's child prints.

use super::sources::may_name_source;
use crate::glob;
use crate::pack::builtin::lists;
use crate::paths::basename;

/// The agent of which this is the program or the script.
pub fn agent_named(path: &str) -> Option<&'static str> {
    lists::MASKED_AGENTS.iter().find_map(|entry| {
        let (agent, pattern) = entry.split_once(' ')?;
        let name = if pattern.contains('/') { path } else { basename(path) };
        glob::matches(pattern, name).then_some(agent)
    })
}

pub fn is_key_helper_setting(name: &str) -> bool {
    lists::KEY_HELPER_SETTINGS.contains(&name)
}

/// A program that an agent has started, and whose output it captures.
pub struct Start<'a> {
    /// `None` for a program that the packs do not know.
    pub agent: Option<&'a str>,
    /// A shell's text, or else the program's name and arguments.
    pub command: &'a str,
    /// It is a shell that takes its commands from the agent, and not from a file.
    pub is_shell: bool,
    /// It has left the agent's process group, as the tool commands of all known agents do.
    pub is_detached: bool,
    /// The agent can write to its standard input.
    pub takes_input: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    Model,
    /// The model, if the program turns out to be an MCP server.
    ModelIfServer,
    /// The model, unless the program turns out to be a language server.
    ModelUnlessFramed,
    Agent,
}

/// A path as a command spells it, with `~` for the home folder.
pub enum Place {
    Folder(String),
    File(String),
}

impl Place {
    /// A folder ends in a slash.
    pub fn to_text(&self) -> String {
        match self {
            Self::Folder(name) => format!("{name}/"),
            Self::File(name) => name.clone(),
        }
    }

    pub fn from_text(text: &str) -> Self {
        text.strip_suffix('/').map_or_else(|| Self::File(text.into()), |it| Self::Folder(it.into()))
    }
}

impl Start<'_> {
    pub fn audience(&self) -> Audience {
        if self.is_among(lists::AGENTS_TOOL_COMMANDS) {
            return Audience::Model;
        }
        // The model may type `gh auth token` too, and that comes as a tool command does.
        let is_tools_shell = self.is_shell && self.is_detached;
        if self.is_among(lists::AGENTS_OWN_SCRIPTS)
            || !is_tools_shell && self.is_among(lists::AGENTS_OWN_COMMANDS)
        {
            return Audience::Agent;
        }
        match (self.takes_input && !is_tools_shell, self.agent) {
            (true, Some(_)) => Audience::ModelIfServer,
            (true, None) => Audience::ModelUnlessFramed,
            (false, _) if self.is_shell || self.is_detached => Audience::Model,
            (false, _) => Audience::Agent,
        }
    }

    /// Whether it names a file from which secrets are learned, and so may be about to make one.
    pub fn names_source(&self) -> bool {
        words_of(self.command).any(may_name_source)
    }

    /// The folders that it enters and the files with secrets that it names, in its order.
    pub fn places(&self) -> Vec<Place> {
        let mut text = self.command.to_owned();
        for home in ["\"$HOME\"", "\"${HOME}\"", "${HOME}", "$HOME"] {
            text = text.replace(home, "~");
        }
        let mut places = Vec::new();
        let mut previous = "";
        for word in text.split(ends_word).filter(|word| !["", "--"].contains(word)) {
            if ["cd", "pushd"].contains(&previous) {
                places.push(Place::Folder(word.to_owned()));
            } else if word.contains('.') && may_name_source(word) {
                places.push(Place::File(word.to_owned()));
            }
            previous = word;
        }
        places
    }

    fn is_among(&self, entries: &[&str]) -> bool {
        entries.iter().any(|entry| self.fits(entry))
    }

    fn fits(&self, entry: &str) -> bool {
        entry.split_once(' ').is_some_and(|(agent, pattern)| {
            (agent == "*" || Some(agent) == self.agent) && glob::matches(pattern, self.command)
        })
    }
}

/// What may be paths in a shell's text or in inline code.
pub(super) fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(ends_word).filter(|word| word.contains('.'))
}

fn ends_word(character: char) -> bool {
    character.is_whitespace() || "\"'`<>|&;(),=\\".contains(character)
}

#[cfg(test)]
mod tests {
    use super::Audience::{Agent, Model, ModelIfServer};
    use super::Start;

    #[test]
    fn the_same_command_is_the_models_or_the_agents_by_how_it_is_started() {
        let audience = |agent, command, habits: &str| {
            let start = Start {
                agent: Some(agent),
                command,
                is_shell: habits.contains("shell"),
                is_detached: habits.contains("detached"),
                takes_input: habits.contains("input"),
            };
            start.audience()
        };
        assert_eq!(audience("opencode", "gh auth token", "shell detached"), Model);
        assert_eq!(audience("opencode", "git show HEAD", "shell detached"), Model);
        assert_eq!(audience("opencode", "git show HEAD", "detached"), Agent);
        assert_eq!(audience("claude", "gh auth token", "input"), Agent);
        assert_eq!(audience("claude", "./key.sh", "shell input"), ModelIfServer);
        assert_eq!(audience("codex", "echo '# Snapshot file'", "shell detached"), Agent);
        assert_eq!(audience("claude", "/bin/hermes-shim hook claude", "shell detached"), Agent);
        assert_eq!(audience("claude", "SNAPSHOT_FILE=a npm test", "shell detached"), Model);
        assert_eq!(audience("codex", "hermes-shim hook install; env", "shell detached"), Model);
        assert_eq!(audience("gemini", "git grep -n a", "input"), Model);
        assert_eq!(audience("hermes", "python3 script.py", "detached"), Model);
    }
}
