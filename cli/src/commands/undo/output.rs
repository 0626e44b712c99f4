//! Standard output: with colours where they are wanted, and through a pager where there is one.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::{Child, Command, Stdio};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::base::paths::find_program;
use crate::undo::Kind;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();

pub fn colour(kind: Kind) -> Style {
    let colour = match kind {
        Kind::Deleted => AnsiColor::Red,
        Kind::Changed | Kind::Mode => AnsiColor::Yellow,
        Kind::Moved => AnsiColor::Cyan,
        Kind::Created => AnsiColor::Green,
    };
    colour.on_default()
}

pub struct Output {
    sink: BufWriter<Box<dyn Write>>,
    pager: Option<Child>,
    has_colour: bool,
    pub is_terminal: bool,
}

impl Output {
    pub fn direct() -> Self {
        Self {
            sink: BufWriter::new(Box::new(io::stdout())),
            pager: None,
            has_colour: AutoStream::choice(&io::stdout()) != ColorChoice::Never,
            is_terminal: io::stdout().is_terminal(),
        }
    }

    /// An agent could not leave a pager, so only a person gets one.
    pub fn paged(is_for_person: bool) -> Self {
        let mut output = Self::direct();
        if is_for_person && output.is_terminal {
            output.pager = start_pager();
        }
        if let Some(input) = output.pager.as_mut().and_then(|pager| pager.stdin.take()) {
            output.sink = BufWriter::new(Box::new(input));
        }
        output
    }

    pub fn has_pager(&self) -> bool {
        self.pager.is_some()
    }

    pub fn paint(&self, style: Style, text: impl Display) -> String {
        if self.has_colour { format!("{style}{text}{style:#}") } else { text.to_string() }
    }

    pub fn line(&mut self, text: impl Display) -> io::Result<()> {
        writeln!(self.sink, "{text}")
    }

    pub fn styled_line(&mut self, style: Style, text: impl Display) -> io::Result<()> {
        self.line(self.paint(style, text))
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.sink.write_all(bytes)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        // The pager must see the end of its input.
        self.sink = BufWriter::new(Box::new(io::sink()));
        if let Some(pager) = &mut self.pager {
            // How it ends says nothing about the command.
            let _ = pager.wait();
        }
    }
}

fn start_pager() -> Option<Child> {
    let less = || find_program("less".as_ref()).is_ok().then(|| "less".into());
    let pager = std::env::var_os("PAGER").or_else(less).filter(|pager| !pager.is_empty())?;
    let options = std::env::var_os("LESS").unwrap_or("FRX".into());
    // Without a pager, the text goes to the terminal itself.
    Command::new("sh").arg("-c").arg(pager).env("LESS", options).stdin(Stdio::piped()).spawn().ok()
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    serde_json::to_writer(&mut out, value)?;
    writeln!(out)?;
    out.flush()
}
