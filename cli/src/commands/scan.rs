//! `hermes-shim scan`

use std::io::Write;
use std::path::PathBuf;

use crate::base::text::announce;
use crate::scan;

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array of the findings
    #[arg(long)]
    json: bool,
    /// Files of any name, or folders to search for context files
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
}

/// Exits 0 when all is clean, 10 on findings, and otherwise 1 if something could not be read.
pub fn run(args: &Args) -> anyhow::Result<u8> {
    let report = scan::paths(&args.paths);
    for failure in &report.failures {
        announce(failure);
    }
    let status = match (report.findings.is_empty(), report.failures.is_empty()) {
        (false, _) => 10,
        (true, false) => 1,
        (true, true) => 0,
    };
    let mut out = std::io::stdout().lock();
    let printed = match status {
        _ if args.json => writeln!(out, "{}", serde_json::to_string(&report.findings)?),
        0 => writeln!(out, "Nothing suspicious in {} file(s).", report.files),
        _ => {
            let lines: Vec<String> = report.findings.iter().map(|it| format!("{it}\n")).collect();
            out.write_all(lines.concat().as_bytes())
        }
    };
    match printed {
        // `scan | head` must not turn findings into a success.
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(status),
    }
}
