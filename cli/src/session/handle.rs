//! Putting shell text to a session, for the shell integration and for agents' hooks.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hermes_shim_preload::ticket::Ticket;

use super::environment::{Environment, own_ticket};
use super::{Settings, membership, settings};
use crate::base::paths::Paths;
use crate::protocol::question::{self, Question, Ruling, Subject, TextMode, TextOptions};

/// A running session, seen from outside its supervisor.
pub struct Handle {
    dir: PathBuf,
}

pub struct TextQuestion {
    pub text: Vec<u8>,
    pub cwd: PathBuf,
    /// The shell or agent that will run the text.
    pub owner_pid: i32,
    /// Deny after this long, if that is sooner than the session would.
    pub timeout: Option<Duration>,
    pub mode: TextMode,
}

#[derive(Debug, PartialEq, Eq)]
pub enum TextRuling {
    Allow,
    /// The whole message, fit for a terminal.
    Refuse(String),
    /// No grant covers it, and nobody was asked.
    Undecided,
}

/// The guarded session that this process is in.
pub fn current() -> Option<Handle> {
    let ticket = enclosing_ticket()?;
    Some(Handle { dir: settings::dir_of(&Ticket::parse(&ticket)?)?.to_owned() })
}

/// The ticket of the session that this process is in, even if its environment has lost it.
pub fn enclosing_ticket() -> Option<Vec<u8>> {
    own_ticket().or_else(|| Some(marked_session(0)?.ticket()))
}

/// The running session whose mark the process carries.
pub fn marked_session(pid: i32) -> Option<Settings> {
    let run_id = membership::run_id_of(pid)?;
    Paths::from_env().runtime_dirs().find_map(|runtime| Settings::read(&runtime.join(&run_id)))
}

impl Handle {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The text with masks in the place of the session's secrets.
    pub fn mask(&self, text: &[u8]) -> io::Result<Vec<u8>> {
        self.mask_about(text, None)
    }

    /// The same for what a tool has made of a file or a folder, whose secrets are learned first.
    pub fn mask_about(&self, text: &[u8], subject: Option<&Path>) -> io::Result<Vec<u8>> {
        crate::protocol::mask::ask(&settings::socket_in(&self.dir), text, subject)
    }

    /// Has the text judged, and waits for an answer if it needs one.
    pub fn ask_text(&self, asked: &TextQuestion) -> io::Result<TextRuling> {
        let options =
            TextOptions { owner_pid: asked.owner_pid, timeout: asked.timeout, mode: asked.mode };
        let question = Question {
            cwd: asked.cwd.clone(),
            env: Environment::own().pairs(),
            subject: Subject::Text { text: asked.text.clone(), options },
            strict: false,
            can_wait: true,
        };
        let socket = self.dir.join("sensor/socket");
        Ok(match question::ask(socket.as_os_str().as_bytes(), &question)? {
            Ruling::Allow { .. } | Ruling::AllowWithout(_) => TextRuling::Allow,
            Ruling::Refuse(message) => TextRuling::Refuse(message),
            Ruling::Hold => TextRuling::Undecided,
        })
    }
}
