//! The message that a refused command leaves on its stderr. Its reader is usually a model.

use std::fmt::Write;
use std::time::Duration;

use hermes_shim_rules::{Finding, Verdict};

use super::showing::shorten;
use crate::base::text::escape;
use crate::protocol::approval::RunKind;
use crate::protocol::question::Subject;

const MOST_FINDINGS: usize = 5;
const MOST_TARGETS: usize = 3;
const LONGEST_QUOTE: usize = 400;

pub enum Cause {
    Blocked,
    Denied {
        by_model: bool,
        reason: Option<String>,
    },
    /// `waited` is `None` if nobody was there. `may_approve_late` needs the session to go on.
    Unanswered {
        waited: Option<Duration>,
        may_approve_late: bool,
    },
    Unreachable(String),
    /// As many commands wait as the supervisor has descriptors for.
    TooManyWaiting,
    Withdrawn,
}

impl Cause {
    pub fn of_blocked(findings: &[Finding]) -> Option<Self> {
        findings.iter().any(|finding| finding.verdict == Verdict::Block).then_some(Self::Blocked)
    }
}

/// How much of the agent's command line a refusal stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// It is judged before its first statement.
    Line,
    /// A shell inside a line or a script that is under way.
    InnerText,
    /// One command, redirection or signal of a line or a script that is under way.
    Step,
    /// One change of a file, by a program that runs.
    FileChange,
}

impl Reach {
    /// `is_first` is whether the agent starts the program itself, as a new tool command.
    pub fn of(subject: &Subject, is_first: bool) -> Self {
        match subject {
            Subject::Text { .. } => Self::Line,
            Subject::Exec(_) if is_first => Self::Line,
            Subject::Exec(program) if program.shell_text().is_some() => Self::InnerText,
            Subject::File { .. } | Subject::MassDelete { .. } | Subject::UnsavedDelete { .. } => {
                Self::FileChange
            }
            _ => Self::Step,
        }
    }

    fn sentence(self) -> &'static str {
        match self {
            Self::Line => "None of the command line ran, not even its harmless parts.",
            Self::InnerText => {
                "None of this shell's text ran. What came before it in the line or script \
                 has run, and what follows may still run."
            }
            Self::Step => {
                "Only this part did not run. What came before it in the line or script \
                 has run, and what follows may still run."
            }
            Self::FileChange => {
                "The program itself ran, and only this change was stopped. What it did \
                 before stays done, and it may go on."
            }
        }
    }
}

pub fn message(
    command: &str,
    reach: Reach,
    findings: &[Finding],
    id: &str,
    cause: &Cause,
    kind: RunKind,
) -> String {
    let brief = |text: &str| {
        let mut text = text.to_owned();
        shorten(&mut text, LONGEST_QUOTE);
        escape(&text).into_owned()
    };
    let verb = if matches!(cause, Cause::Blocked) { "blocked" } else { "refused" };
    let mut text =
        format!("hermes-shim: {verb} `{}` (request {id}). {}\n", brief(command), reach.sentence());
    let mut findings: Vec<&Finding> = findings.iter().collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
    for finding in findings.iter().take(MOST_FINDINGS) {
        // Writing to a string cannot fail, here or below.
        let _ =
            writeln!(text, "  Rule {}: {}", escape(&finding.rule), escape(&finding.description));
        // The part at fault may lie past the cut.
        if command.len() > LONGEST_QUOTE && finding.command.len() <= LONGEST_QUOTE {
            let _ = writeln!(text, "    In: {}", escape(&finding.command));
        }
        let mut targets: Vec<String> =
            finding.targets.iter().take(MOST_TARGETS).map(|target| brief(target)).collect();
        if finding.targets.len() > MOST_TARGETS {
            targets.push(format!("and {} more", finding.targets.len() - MOST_TARGETS));
        }
        if !targets.is_empty() {
            let _ = writeln!(text, "    Target: {}", targets.join(", "));
        }
        let _ = writeln!(text, "    Instead: {}", escape(&finding.alternative));
    }
    if findings.len() > MOST_FINDINGS {
        let _ = writeln!(text, "  And {} more findings.", findings.len() - MOST_FINDINGS);
    }
    let (why, next) = explain(id, cause);
    let _ = writeln!(text, "  {why}");
    // In a shell session the reader is the user.
    if kind != RunKind::Shell {
        let _ = writeln!(text, "  Next: do not try to reach the same effect another way. {next}");
    }
    text
}

fn explain(id: &str, cause: &Cause) -> (String, String) {
    let ask_user = String::from("Ask the user how to go on.");
    match cause {
        Cause::Blocked => (
            "No approval, mode or allowlist can allow this.".into(),
            "If it is really needed, the user must do it outside this session.".into(),
        ),
        Cause::Denied { by_model, reason } => {
            let who = if *by_model { "The reviewing model" } else { "The user" };
            let reason =
                reason.as_ref().map_or(".".into(), |reason| format!(": {}", escape(reason)));
            (format!("{who} denied it{reason}"), ask_user)
        }
        Cause::Unanswered { waited, may_approve_late } => {
            let why = waited.map_or(
                "It needs approval, and nobody is there to answer.".into(),
                |waited| {
                    format!(
                        "It needs approval, and the request timed out after {} s.",
                        waited.as_secs_f32()
                    )
                },
            );
            let next = match may_approve_late {
                true => format!(
                    "The user can run `hermes-shim approve {id}` in another terminal, within 10 minutes \
                     and while this session runs; the same command then passes once."
                ),
                false => {
                    "The session ends with this command, so it cannot be approved later. The user \
                          can run it again in a terminal, or with `hermes-shim watch` open."
                        .into()
                }
            };
            (why, next)
        }
        Cause::Unreachable(error) => (
            format!("It needs approval, and the supervisor cannot be reached ({}).", escape(error)),
            "Ask the user to run it, or to start the session again.".into(),
        ),
        Cause::TooManyWaiting => (
            "It needs approval, and too many commands wait for one already.".into(),
            "Try it again when those have been answered. A higher `ulimit -Hn` at the session's \
             start lets more of them wait."
                .into(),
        ),
        Cause::Withdrawn => ("The request was withdrawn.".into(), ask_user),
    }
}
