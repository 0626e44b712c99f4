//! `hermes-shim check`

use std::ffi::OsString;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;

use hermes_shim_rules::{Finding, Judge, Judgement, Profile, Scene, Verdict, quote_argv, shell};
use serde::{Deserialize, Serialize};

use crate::base::paths::Paths;
use crate::base::text::{announce, escape};
use crate::config::allowlist::AllowlistEntry;
use crate::config::{self, Config};
use crate::session::world::{self, Os};

/// A longer line is not kept in memory. JSON spells a byte in at most six.
const LONGEST_LINE: u64 = 6 * shell::MAX_TEXT as u64 + 1024;
const SHOWN_TARGETS: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// Print the verdict and the findings as JSON
    #[arg(long)]
    json: bool,
    /// Read a line {"command": TEXT} at a time, and answer each with a line of JSON
    #[arg(long, conflicts_with = "text")]
    batch: bool,
    /// balanced or strict [default: from the settings]
    #[arg(long, value_parser = config::parse_profile)]
    profile: Option<Profile>,
    /// Shell text; or a program and its arguments; or - to read the text from standard input
    #[arg(required_unless_present = "batch", trailing_var_arg = true)]
    text: Vec<OsString>,
}

#[derive(Deserialize)]
struct Question {
    command: String,
}

#[derive(Serialize)]
struct Answer<'a> {
    verdict: Verdict,
    findings: &'a [Finding],
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let paths = Paths::from_env();
    let scene = world::scene(&paths);
    let config = Config::load_for_the_judge(&paths)?;
    let workspace = scene.workspace.as_deref();
    let mut policy = world::policy(&config, &paths, workspace)?;
    let strays =
        [config::misnamed_files(&paths), world::pack_warnings(&paths, workspace, &policy.packs)];
    for warning in config.warnings.iter().chain(strays.iter().flatten()) {
        announce(warning);
    }
    policy.profile = args.profile.unwrap_or(policy.profile);
    let judge = Judge::new(policy);
    if args.batch {
        return batch(&judge, &scene).map(|()| 0);
    }
    let mut text = Vec::new();
    match args.text.as_slice() {
        [dash] if dash == "-" => {
            std::io::stdin().take(shell::MAX_TEXT as u64 + 1).read_to_end(&mut text)?;
        }
        [only] => text.extend(only.as_bytes()),
        words => text.extend(
            quote_argv(&words.iter().map(|word| word.as_bytes()).collect::<Vec<_>>()).bytes(),
        ),
    }
    let judgement = judge.text(&text, &scene, &Os::new());
    let mut out = BufWriter::new(std::io::stdout().lock());
    let command = String::from_utf8_lossy(&text);
    let entry_for = |finding: &Finding| config.allowlist.covers(finding, &command, workspace);
    let shown = match args.json {
        true => answer(&mut out, &judgement),
        false => explain(&mut out, &judgement, &text, entry_for),
    };
    // The status is the verdict, even if nobody reads the rest.
    match shown.and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(match judgement.verdict() {
            Verdict::Allow => 0,
            Verdict::Ask => 10,
            Verdict::Block => 11,
        }),
    }
}

fn batch(judge: &Judge, scene: &Scene) -> anyhow::Result<()> {
    let mut input = BufReader::with_capacity(1 << 16, std::io::stdin());
    let mut out = BufWriter::new(std::io::stdout().lock());
    let mut line = Vec::new();
    let world = Os::new();
    while (&mut input).take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
        if line.len() as u64 == LONGEST_LINE && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            // Whatever it holds is past the judge's limit, which the judge then says.
            answer(&mut out, &judge.text(&line, scene, &world))?;
        } else {
            match serde_json::from_slice::<Question>(
                line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line),
            ) {
                Ok(question) => {
                    answer(&mut out, &judge.text(question.command.as_bytes(), scene, &world))?
                }
                Err(error) => {
                    let error = format!("expected a line like {{\"command\": \"ls\"}}: {error}");
                    writeln!(out, "{}", serde_json::json!({ "error": error }))?;
                }
            }
        }
        // A caller that waits for each answer gets it at once.
        if !input.buffer().contains(&b'\n') {
            out.flush()?;
        }
        line.clear();
    }
    Ok(out.flush()?)
}

fn answer(out: &mut impl Write, judgement: &Judgement) -> std::io::Result<()> {
    serde_json::to_writer(
        &mut *out,
        &Answer { verdict: judgement.verdict(), findings: &judgement.findings },
    )?;
    writeln!(out)
}

fn explain<'a>(
    out: &mut impl Write,
    judgement: &Judgement,
    text: &[u8],
    entry_for: impl Fn(&Finding) -> Option<&'a AllowlistEntry>,
) -> std::io::Result<()> {
    if judgement.findings.is_empty() {
        return writeln!(out, "allow");
    }
    for finding in &judgement.findings {
        let rule = escape(&finding.rule);
        let description = escape(&finding.description);
        writeln!(out, "{}: {rule}: {description}", finding.verdict.name())?;
        if !finding.command.is_empty() {
            writeln!(out, "  command: {}", escape(&finding.command))?;
        }
        if let Some(span) = &finding.span
            && let Some(part) = text.get(span.clone()).map(String::from_utf8_lossy)
            && (text.contains(&b'\n') || part != finding.command)
        {
            let line = 1 + text[..span.start].iter().filter(|&&byte| byte == b'\n').count();
            let start: String = part.lines().next().unwrap_or_default().chars().take(200).collect();
            writeln!(out, "  line {line}:  {}", escape(&start))?;
        }
        for target in finding.targets.iter().take(SHOWN_TARGETS) {
            writeln!(out, "  target:  {}", escape(target))?;
        }
        if finding.targets.len() > SHOWN_TARGETS {
            writeln!(out, "           and {} more", finding.targets.len() - SHOWN_TARGETS)?;
        }
        writeln!(out, "  instead: {}", escape(&finding.alternative))?;
        if let Some(entry) = entry_for(finding) {
            writeln!(out, "  allowed: by the allowlist entry `{}`", escape(&entry.to_string()))?;
        }
    }
    Ok(())
}
