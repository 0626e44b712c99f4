//! Whether an agent has started a program and captures its output, and for whom.

use std::fs::{self, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use hermes_shim_rules::hosts::{is_launcher, is_shell, is_started_by_agent};
use hermes_shim_rules::masking::Start;

use crate::base::procfs::{self, Process};
use crate::config::Mask;
use crate::protocol::question::text_after_dash_c;
use crate::session::Settings;
use crate::session::programs::{self, agent_among, file_name};
use crate::supervisor::lineage::Lineage;

/// The device numbers of pseudo-terminals.
const PTY_MAJORS: std::ops::RangeInclusive<u64> = 136..=143;

pub struct Capture {
    agent: Option<&'static str>,
    command: String,
    is_shell: bool,
    is_detached: bool,
    takes_input: bool,
    /// It may yet start the real command, as a sandbox does.
    pub is_launcher: bool,
    pub outputs: Vec<Output>,
}

/// One file, pipe, socket or terminal that the agent reads.
pub struct Output {
    /// The first standard stream that leads there.
    pub stream: u8,
    /// A bit for each standard stream that is to be replaced.
    pub streams: u8,
}

impl Capture {
    /// `ancestry` goes up from the process that runs the program, or is about to, to the session's first.
    pub fn of(
        settings: &Settings,
        ancestry: &[Process],
        program: &Path,
        argv: &[Vec<u8>],
    ) -> Option<Self> {
        let (own, above) = ancestry.split_first()?;
        if agent_among(&programs::names(program, argv)).is_some() {
            return None;
        }
        let (agent, reader) = starter(settings, ancestry, above)?;
        let [input, outputs @ ..] = [0, 1, 2].map(|stream| captured(own, stream, reader));
        let mut found: Vec<Output> = Vec::new();
        for (stream, file) in (1..).zip(&outputs) {
            let Some(file) = file else { continue };
            let is_same =
                |other: &Option<Metadata>| other.as_ref().is_some_and(|it| is_same(it, file));
            let types_there = file.file_type().is_char_device() && is_same(&input);
            match found.first_mut().filter(|_| is_same(&outputs[0])) {
                Some(first) => first.streams |= 1 << stream,
                None => found.push(Output { stream, streams: 1 << stream | u8::from(types_there) }),
            }
        }
        let name = file_name(program);
        // An agent's shell may be a script that wraps the real one.
        let is_last = |text: &&[u8]| argv.last().is_some_and(|last| last == text);
        let in_script = || text_after_dash_c(argv.get(1..)?).filter(is_last);
        let text = text_after_dash_c(argv).or_else(in_script).filter(|_| is_shell(&name));
        // No server answers through a file.
        let can_converse = !outputs[0].as_ref().is_some_and(Metadata::is_file);
        let has_operand = argv.iter().skip(1).any(|word| !word.starts_with(b"-"));
        let capture = Self {
            agent,
            command: text.map_or_else(
                || command_line(program, argv),
                |it| String::from_utf8_lossy(it).into(),
            ),
            is_shell: text.is_some() || is_shell(&name) && !has_operand,
            is_detached: own.group != reader.group,
            takes_input: can_converse
                && input.is_some_and(|file| !file.is_file() && !file.file_type().is_char_device()),
            is_launcher: is_launcher(&name) && !is_shell(&name),
            outputs: found,
        };
        (!capture.outputs.is_empty()).then_some(capture)
    }

    pub fn start(&self) -> Start<'_> {
        Start {
            agent: self.agent,
            command: &self.command,
            is_shell: self.is_shell,
            is_detached: self.is_detached,
            takes_input: self.takes_input,
        }
    }
}

/// The agent that has started the first of `ancestry`, by itself or through its sandbox: its name
/// if it is known, and its first process.
fn starter<'a>(
    settings: &Settings,
    ancestry: &[Process],
    above: &'a [Process],
) -> Option<(Option<&'static str>, &'a Process)> {
    let names: Vec<Vec<String>> = above.iter().map(programs::names_of).collect();
    let program = |at: usize| file_name(names[at][0].as_ref());
    let is_helper = |at: &usize| is_launcher(&program(*at)) && !is_shell(&program(*at));
    let parent = (0..above.len()).find(|at| !is_helper(at))?;
    let outermost = names.iter().rposition(|names| agent_among(names).is_some());
    if let Some(outermost) = outermost {
        return Some((Some(agent_among(&names[parent])?), &above[outermost]));
    }
    let lineage = Lineage::new(settings.began);
    let line: Vec<_> = ancestry.iter().rev().map(|process| lineage.step(process)).collect();
    let is_agent = !is_shell(&program(parent)) && is_started_by_agent(&line);
    (settings.mask == Mask::On && is_agent).then(|| (None, &above[parent]))
}

/// What a standard stream leads to, unless that is one of the agent's own or a device.
fn captured(process: &Process, stream: u8, agent: &Process) -> Option<Metadata> {
    let stream_of = |process: &Process, stream: u8| {
        fs::metadata(procfs::path(process.id.pid, &format!("fd/{stream}"))).ok()
    };
    let file = stream_of(process, stream)?;
    let is_pty = PTY_MAJORS.contains(&nix::sys::stat::major(file.rdev()));
    let kind = file.file_type();
    let can_be_read = kind.is_file() || kind.is_fifo() || kind.is_socket() || is_pty;
    let is_agents = (0..3).filter_map(|own| stream_of(agent, own)).any(|own| is_same(&own, &file));
    (can_be_read && !is_agents).then_some(file)
}

fn is_same(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

/// With the program's bare name, and a script's in the place of its interpreter's.
fn command_line(program: &Path, argv: &[Vec<u8>]) -> String {
    let name = file_name(program);
    let is_interpreter = is_shell(&name) || name == "env";
    let has_script = argv.get(1).is_some_and(|word| !word.starts_with(b"-"));
    let words = argv.iter().skip(usize::from(is_interpreter && has_script));
    let mut words: Vec<String> = words.map(|word| String::from_utf8_lossy(word).into()).collect();
    if let Some(first) = words.first_mut() {
        *first = file_name(first.as_ref());
    }
    words.join(" ")
}
