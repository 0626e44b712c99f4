//! `hermes-shim log`

use std::collections::VecDeque;
use std::io::{BufWriter, Write};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use clap::ValueEnum;
use serde::Deserialize;
use serde_json::Value;

use crate::audit::{self, DecisionRecord, Event, How, Reader, Record};
use crate::base::paths::Paths;
use crate::base::text::{announce, escape};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    /// Print the records as they are stored, one JSON object a line
    #[arg(long)]
    json: bool,
    /// Go on printing new records
    #[arg(short, long)]
    follow: bool,
    /// Start with the last N matching records
    #[arg(short = 'n', long, value_name = "N")]
    last: Option<usize>,
    /// Only this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only findings of this rule, or of a group such as `git`
    #[arg(long, value_name = "ID")]
    rule: Option<String>,
    /// Only commands that were refused
    #[arg(long, conflicts_with = "allowed")]
    denied: bool,
    /// Only commands that had findings and ran
    #[arg(long)]
    allowed: bool,
    /// Only what was decided in this way
    #[arg(long, value_enum)]
    how: Option<How>,
    /// Only since then: an age such as 2h, or a UTC date or time such as 2026-01-31T12:00:00
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<String>,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let paths = Paths::from_env();
    let mut reader = Reader::new(&paths);
    let mut out = BufWriter::new(std::io::stdout().lock());
    let mut keep_last = args.last;
    loop {
        let mut last = VecDeque::new();
        let mut damaged = 0;
        let unreadable = || format!("cannot read {}", audit::file(&paths, 0).display());
        while let Some(line) = reader.next_line().with_context(unreadable)? {
            let Ok(stored @ Value::Object(_)) = serde_json::from_slice(&line) else {
                damaged += 1;
                continue;
            };
            let Some(text) = args.present(&stored, &line) else { continue };
            match keep_last {
                Some(count) => {
                    last.push_back(text);
                    last.drain(..last.len().saturating_sub(count));
                }
                None => writeln!(out, "{text}")?,
            }
        }
        for text in &last {
            writeln!(out, "{text}")?;
        }
        out.flush()?;
        if damaged > 0 {
            announce(format_args!("left out {damaged} damaged line(s) of the audit log"));
        }
        if !args.follow {
            return Ok(0);
        }
        keep_last = None;
        std::thread::sleep(FOLLOW_INTERVAL);
    }
}

impl Args {
    /// The record as it is printed, unless a filter rejects it.
    fn present(&self, stored: &Value, line: &[u8]) -> Option<String> {
        let field = |name| stored[name].as_str().unwrap_or_default();
        // `None` for an event of a later release, which is shown as it is stored.
        let record = Record::deserialize(stored).ok();
        let is_wanted = self.session.as_ref().is_none_or(|id| id == field("run_id"))
            && self.since.as_ref().is_none_or(|since| field("time") >= since.as_str())
            && match &record {
                Some(Record { event: Event::Decision(decision), .. }) => self.wants(decision),
                _ => !self.denied && !self.allowed && self.rule.is_none() && self.how.is_none(),
            };
        let line = String::from_utf8_lossy(line.trim_ascii_end());
        is_wanted.then(|| match record {
            _ if self.json => line.into_owned(),
            Some(record) => escape(&in_words(&record)).into_owned(),
            None => escape(&line).into_owned(),
        })
    }

    fn wants(&self, decision: &DecisionRecord) -> bool {
        let has_rule = |wanted: &String| {
            let mut rests = decision.findings.iter().filter_map(|f| f.rule.strip_prefix(wanted));
            rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        !(if decision.allowed { self.denied } else { self.allowed })
            && self.how.is_none_or(|how| how == decision.how)
            && self.rule.as_ref().is_none_or(has_rule)
    }
}

fn in_words(record: &Record) -> String {
    let what = match &record.event {
        Event::SessionStart { command, cwd, mode, yolo, .. } => {
            let yolo = if *yolo { ", YOLO" } else { "" };
            format!("start    {command}  (in {cwd}, mode {}{yolo})", mode.name())
        }
        Event::SessionEnd { status: Some(status) } => format!("end      status {status}"),
        Event::SessionEnd { status: None } => "end".into(),
        Event::Notice { message } => format!("notice   {message}"),
        Event::Decision(decision) => {
            let rules: Vec<&str> = decision.findings.iter().map(|f| f.rule.as_str()).collect();
            let how = decision.how.to_possible_value().map(|value| value.get_name().to_owned());
            let choice = decision.choice.map(|choice| choice.name().to_owned());
            let details = [how, decision.by.clone(), choice, decision.reason.clone()];
            format!(
                "{}  {}  ({}; {})",
                if decision.allowed { "allowed" } else { "refused" },
                decision.command,
                rules.join(", "),
                details.into_iter().flatten().collect::<Vec<_>>().join(", "),
            )
        }
    };
    let run_id = if record.run_id.is_empty() { "-" } else { &record.run_id };
    format!("{}  {run_id}  {what}", record.time)
}

/// Gives the time in the log's own form, which sorts as text.
fn parse_since(text: &str) -> Result<String, String> {
    let age = humantime::parse_duration(text).ok();
    let completed = ["", "T00:00:00", ":00"].into_iter().map(|rest| format!("{text}{rest}"));
    let time = age
        .and_then(|age| SystemTime::now().checked_sub(age))
        .or_else(|| completed.into_iter().find_map(|t| humantime::parse_rfc3339_weak(&t).ok()))
        .ok_or("give an age such as 2h or 7d, or a UTC date such as 2026-01-31")?;
    Ok(humantime::format_rfc3339_millis(time.max(SystemTime::UNIX_EPOCH)).to_string())
}
