//! A request as lines of text. All that comes from the request is escaped.

use anstyle::{AnsiColor, Style};
use hermes_shim_rules::Finding;
use unicode_width::UnicodeWidthChar;

use crate::base::text::{distinct_name, escape, spell_out};
use crate::protocol::approval::{Choice, Outcome, Request, Resolution};

const LABEL_WIDTH: usize = 12;
/// A longer value loses its middle, and says so.
const MOST_LINES: usize = 12;
const FEW_TARGETS: usize = 3;
const TITLE: Style = AnsiColor::Yellow.on_default().bold();
const LABEL: Style = Style::new().dimmed();
const STRONG: Style = Style::new().bold();
const LOSS: Style = AnsiColor::Red.on_default();

/// Lines of at most the given width.
pub struct Card {
    lines: Vec<String>,
    width: usize,
    styled: bool,
}

impl Card {
    pub fn new(width: u16, styled: bool) -> Self {
        // The last column stays empty: terminals differ in what writing there does.
        Self { lines: Vec::new(), width: usize::from(width).saturating_sub(1), styled }
    }

    pub fn request(mut self, request: &Request) -> Vec<String> {
        self.title(&format!("allow this command? (request {})", request.approval_id));
        self.command(&request.command, &request.findings);
        if let Some(shared) = request.shared_by() {
            self.field("shared", &shared, STRONG);
        }
        if let Some(script) = &request.script {
            let whole = format!("a script of {} bytes; see `hermes-shim pending`", script.len());
            self.field("part of", &whole, Style::new());
        }
        self.fields("at stake", request.damage.summary.iter().cloned(), LOSS);
        self.field("in", &distinct_name(&request.cwd), Style::new());
        let chain: Vec<_> =
            request.chain.iter().map(|link| format!("{} ({})", link.name, link.pid)).collect();
        self.field("run by", &chain.join(" > "), Style::new());
        self.alternatives(&request.findings);
        if request.choices.contains(&Choice::Session) {
            let allowed = request.covers.session.iter().map(|what| format!("allows {what}"));
            self.fields("session", allowed, Style::new());
        }
        if request.choices.contains(&Choice::Always) {
            let saved = request.always.iter().map(|entry| format!("saves {entry}"));
            self.fields("always", saved, Style::new());
        }
        if request.can_relax {
            let relaxed = "allows this, and this session asks only about what cannot be undone";
            self.field("relax", relaxed, Style::new());
        }
        self.lines
    }

    /// A command that no approver can allow.
    pub fn blocked(mut self, command: &str, findings: &[Finding]) -> Vec<String> {
        self.title("this command is blocked");
        self.command(command, findings);
        self.alternatives(findings);
        self.lines
    }

    fn title(&mut self, text: &str) {
        for line in wrap(&escape(&format!("hermes-shim: {text}")), self.width) {
            self.lines.push(self.paint(&line, TITLE));
        }
    }

    fn command(&mut self, command: &str, findings: &[Finding]) {
        self.field("command", command, STRONG);
        for finding in findings {
            self.field("rule", &format!("{}: {}", finding.rule, finding.description), Style::new());
            if !finding.stands_for(command) {
                self.field("because of", &finding.command, STRONG);
            }
            let count = match finding.targets.len() {
                ..=FEW_TARGETS => String::new(),
                count => format!("{count} targets: "),
            };
            let names: Vec<String> = finding.targets.iter().map(|it| distinct_name(it)).collect();
            self.field("on", &(count + &names.join(", ")), Style::new());
        }
    }

    fn alternatives(&mut self, findings: &[Finding]) {
        let mut shown = Vec::new();
        for alternative in findings.iter().map(|finding| &finding.alternative) {
            if !shown.contains(&alternative) {
                self.field("safer", alternative, Style::new());
                shown.push(alternative);
            }
        }
    }

    fn fields(&mut self, mut label: &str, values: impl Iterator<Item = String>, style: Style) {
        for value in values {
            self.field(std::mem::take(&mut label), &value, style);
        }
    }

    /// Every line of a value is indented, so that a value cannot pose as another field.
    fn field(&mut self, mut label: &str, value: &str, style: Style) {
        let mut lines = wrap(&spell_out(value), self.width.saturating_sub(LABEL_WIDTH + 2));
        if lines.len() > MOST_LINES {
            let hidden = MOST_LINES / 2..lines.len() - MOST_LINES / 2 + 1;
            let notice = format!("[{} lines left out; see `hermes-shim pending`]", hidden.len());
            lines.splice(hidden, wrap(&notice, self.width.saturating_sub(LABEL_WIDTH + 2)));
        }
        for line in lines {
            let margin = self.paint(&format!("  {label:LABEL_WIDTH$}"), LABEL);
            self.lines.push(margin + &self.paint(&line, style));
            label = "";
        }
    }

    fn paint(&self, text: &str, style: Style) -> String {
        if self.styled { format!("{style}{text}{style:#}") } else { text.to_owned() }
    }
}

/// How a request ended, in a sentence.
pub fn ending(resolution: &Resolution) -> String {
    let id = &resolution.approval_id;
    let by = resolution.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
    let sentence = match resolution.outcome {
        Outcome::Approved => {
            format!("Request {id} was approved ({}){by}.", resolution.choice.name())
        }
        Outcome::Denied => format!("Request {id} was denied{by}."),
        Outcome::Timeout => format!("Request {id} got no answer in time, and was denied."),
        Outcome::Withdrawn => format!("Request {id} was withdrawn: its command has ended."),
    };
    escape(&sentence).into_owned()
}

/// Breaks after a space where there is one in the line's second half. Drops no character.
pub(super) fn wrap(text: &str, width: usize) -> Vec<String> {
    // No character is wider than three columns, so each line takes at least one.
    let width = width.max(3);
    let mut rest = text;
    let mut lines = Vec::new();
    while !rest.is_empty() {
        let mut used = 0;
        let overflow = rest.char_indices().find(|(_, character)| {
            used += character.width().unwrap_or(0);
            used > width
        });
        let end = overflow.map_or(rest.len(), |(at, _)| {
            let space = rest[..at].rfind(' ').filter(|space| *space > at / 2);
            space.map_or(at, |space| space + 1)
        });
        lines.push(rest[..end].to_owned());
        rest = &rest[end..];
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::wrap;

    #[test]
    fn wrapping_counts_columns_and_keeps_every_character() {
        assert_eq!(wrap("git reset --hard", 12), ["git reset ", "--hard"]);
        assert_eq!(wrap("日本語のファイル", 7), ["日本語", "のファ", "イル"]);
        assert_eq!(wrap("日本", 0), ["日", "本"]);
    }
}
