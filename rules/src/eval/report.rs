//! Turns damage into findings, unless it is excused or can wait for the real exec.

use super::Eval;
use crate::command_text::show_argv;
use crate::finding::{CUT_END, Finding, Stake, Verdict};
use crate::paths::basename;
use crate::{glob, value};

/// Past this many, only blocks are added, and a finding says that the list is cut short.
const MAX_FINDINGS: usize = 256;
/// A finding shows this many bytes of its command.
const SHOWN_COMMAND: usize = 4096;

/// What a command would act on.
#[derive(Default)]
pub(crate) struct Damage {
    pub targets: Vec<String>,
    pub stakes: Vec<Stake>,
}

impl Damage {
    pub fn named(targets: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { targets: targets.into_iter().map(Into::into).collect(), stakes: Vec::new() }
    }
}

impl Eval<'_> {
    /// Raises a rule on the command in hand.
    pub fn report(&mut self, rule: &str, damage: Damage) {
        if self.setting.container.is_none() || self.setting.database {
            self.report_outside(rule, damage);
        }
    }

    /// Raises a rule for damage that no exec will show, such as what flows through a pipe.
    pub fn report_unseen(&mut self, rule: &str, damage: Damage) {
        self.within(|setting| setting.sensed = false, |eval| eval.report(rule, damage));
    }

    /// Raises a rule for damage that is known to lie outside any container.
    pub fn report_outside(&mut self, rule: &str, damage: Damage) {
        let argv = self.argv.clone();
        let program = argv.first().map_or(String::new(), |name| value::show(basename(name)));
        self.record(rule, damage, &program, &|| show_start(&argv));
    }

    /// The command in hand, as a finding shows it.
    pub fn typed_command(&self) -> String {
        show_start(&self.argv)
    }

    /// Runs commands that nobody typed. Their findings show `quote` as the command.
    pub fn quoting<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> T,
        quote: impl FnOnce(&mut Self) -> String,
    ) -> T {
        let known = self.findings.len();
        let result = work(self);
        if self.findings.len() > known {
            let command = cut_short(quote(self));
            for new in &mut self.findings[known..] {
                new.command.clone_from(&command);
            }
        }
        result
    }

    /// Raises a rule, with words for a person after its description. Unlike the targets, they may
    /// differ from one try to the next.
    pub fn report_with_detail(&mut self, rule: &str, damage: Damage, detail: &str) {
        let known = self.findings.len();
        self.report(rule, damage);
        if let Some(finding) = self.findings.get_mut(known) {
            finding.description = format!("{}: {}", finding.description, value::show(detail));
        }
    }

    /// Whether the command in hand may act on a file of this name.
    pub fn argv_names(&self, name: &str) -> bool {
        self.argv.iter().any(|word| glob::matches(&value::to_glob(basename(word)), name))
    }

    /// The name of the program in hand.
    pub fn typed_program(&self) -> &str {
        self.argv.first().map_or("", |name| basename(name))
    }

    pub(super) fn report_text(&mut self, rule: &str, damage: Damage, text: &str) {
        self.record(rule, damage, "", &|| value::show(text));
    }

    fn record(&mut self, id: &str, damage: Damage, program: &str, command: &dyn Fn() -> String) {
        let rule = self.judge.rule(id);
        debug_assert!(rule.is_some(), "no pack defines the rule `{id}`");
        let Some(rule) = rule else {
            return self.budget.exhaust(format_args!("`{id}` is missing"));
        };
        if rule.profile > self.judge.policy().profile || rule.in_session && !self.scene.in_session {
            return;
        }
        // A deny glob may name a builtin, which makes no exec to wait for.
        if self.setting.sensed && self.setting.uncertain && id != "policy.deny" {
            return;
        }
        if rule.verdict == Verdict::Ask
            && self.lineage().excuses(id, program, self.setting.shells == 0)
        {
            return;
        }
        let shown = |target: &String| match &self.setting.remote {
            Some(host) => value::show(&format!("{host}:{target}")),
            None => value::show(target),
        };
        let targets: Vec<String> = damage.targets.iter().map(shown).collect();
        let place = self.place_of(id, &targets);
        // Two databases may each have a table of one name, and two repositories a branch.
        let is_by_name =
            self.setting.remote.is_none() && !targets.iter().any(|target| target.starts_with('/'));
        if self.findings.iter().any(|known| {
            known.rule == id
                && known.targets == targets
                && known.place == place
                && (!is_by_name || known.stakes == damage.stakes)
        }) {
            return;
        }
        if self.findings.len() >= MAX_FINDINGS && rule.verdict == Verdict::Ask {
            return;
        }
        if self.findings.len() >= 2 * MAX_FINDINGS {
            return self.budget.exhaust("it has too many findings");
        }
        let command = cut_short(command());
        self.findings.push(Finding {
            place,
            span: self.span.clone(),
            stakes: if self.setting.remote.is_some() { Vec::new() } else { damage.stakes },
            ..rule.finding(targets, program, &command)
        });
        if self.findings.len() == MAX_FINDINGS {
            let mut limit = self.judge.finding("limit.exceeded", Vec::new(), "", "");
            limit.description += ": it has more findings than are listed";
            self.findings.push(limit);
        }
    }

    /// The entry of the deny list that matches a command.
    pub(super) fn denying_glob(&self, command: &str) -> Option<String> {
        let mut globs = self.judge.policy().deny.iter().peekable();
        globs.peek()?;
        let command = value::show(command).to_lowercase();
        globs.find(|pattern| glob::matches(&pattern.trim().to_lowercase(), &command)).cloned()
    }
}

fn show_start(argv: &[String]) -> String {
    let mut length = 0;
    let shown = argv.iter().take_while(|word| {
        let fits = length < SHOWN_COMMAND;
        length += word.len() + 1;
        fits
    });
    let shown = &argv[..shown.count()];
    match argv.len() - shown.len() {
        0 => show_argv(shown),
        count => format!("{} … [{count} more words{CUT_END}", show_argv(shown)),
    }
}

fn cut_short(mut command: String) -> String {
    if let Some((cut, _)) = command.char_indices().nth(2 * SHOWN_COMMAND) {
        let more = format!("… [{} more bytes{CUT_END}", command.len() - cut);
        command.replace_range(cut.., &more);
    }
    command
}
