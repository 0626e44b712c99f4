//! The ways into the evaluator: text, an exec, a redirection, a signal and a change of a file.

use std::path::Path;

use super::{Damage, Eval};
use crate::files::Verb;
use crate::judge::Judgement;
use crate::pack::builtin;
use crate::signals::Delivery;
use crate::value::{self, OUTPUT};
use crate::world::Exec;
use crate::{hidden, shell};

impl Eval<'_> {
    pub fn judge_text(mut self, text: &[u8]) -> Judgement {
        if text.len() > shell::MAX_TEXT {
            self.budget.exhaust(shell::Error::TooLong);
            return self.conclude();
        }
        let source = value::import(text);
        self.screen_text(&source);
        self.in_shell(|eval| {
            let Some((script, is_valid)) = eval.parse(&source) else { return String::new() };
            if !is_valid && let Some(closed) = super::spelling::with_quote_closed(&source) {
                eval.subshell(|eval| eval.source(&closed, ""));
            }
            eval.in_source = source.len() == text.len();
            eval.script(&script, OUTPUT.encode_utf8(&mut [0; 4]))
        });
        self.conclude()
    }

    pub fn judge_exec(mut self, exec: &Exec<'_>) -> Judgement {
        self.setting.live = true;
        self.setting.sensed = false;
        self.is_exec = true;
        self.setting.agent_wrapper = self.scene.agent_wrapper;
        let mut argv: Vec<String> =
            exec.argv.iter().map(|word| value::import(word).into()).collect();
        if argv.is_empty() {
            argv.push(String::new());
        }
        self.exec_argv = exec.argv.to_vec();
        let invoked = value::import_os(exec.path);
        let real = value::import_os(exec.real_path);
        let first = argv[0].clone();
        // Only its folder says what an init script is.
        let script = std::path::Path::new(&*invoked)
            .parent()
            .is_some_and(|folder| folder.ends_with("init.d"));
        for name in names_of(&invoked, &real, &first).into_iter().chain(script.then_some(&*invoked))
        {
            argv[0] = name.to_owned();
            self.invoke(&argv, OUTPUT.encode_utf8(&mut [0; 4]));
        }
        self.conclude()
    }

    pub fn judge_write(mut self, path: &Path) -> Judgement {
        self.setting.live = true;
        self.setting.sensed = false;
        let path = value::import_os(path);
        self.argv = [">".to_owned(), path.clone()].into();
        self.write(&path);
        self.conclude()
    }

    /// Judges a signal that harms no host.
    pub fn judge_signal(mut self, delivery: &Delivery) -> Judgement {
        let Delivery { signal, target, .. } = delivery;
        self.setting.sensed = false;
        let pid = target.unsigned_abs();
        if !signal.to_own_group && !self.scene.hosts.contains(&pid) {
            self.argv =
                ["kill".to_owned(), format!("-{}", signal.number), target.to_string()].into();
            self.end_outsiders_by_id(pid, *target < 0, signal.number);
        }
        self.conclude()
    }

    pub fn judge_file(mut self, program: &str, verb: Verb, path: &Path) -> Judgement {
        self.setting.live = true;
        self.setting.sensed = false;
        let path = value::import_os(path);
        self.argv = [program.to_owned(), verb.word().to_owned(), path.clone()].into();
        self.operate_on(verb, &path);
        self.conclude()
    }

    /// Judges what a text is, apart from what it does: the deny list, and hidden characters.
    pub fn screen_text(&mut self, text: &str) {
        let bytes = value::export(text, "");
        let denied = self.denying_glob(text.trim());
        // Recipes colour their messages with real escapes, and no person is misled by those.
        let hidden = hidden::scan(&bytes).filter(|_| !self.lineage().recipe);
        let rules = [
            denied.map(|glob| ("policy.deny", vec![glob])),
            hidden.map(|h| (h.kind.rule(), vec![])),
        ];
        for (rule, targets) in rules.into_iter().flatten() {
            self.report_text(rule, Damage::named(targets), text);
        }
    }

    fn conclude(mut self) -> Judgement {
        if let Some(cause) = self.budget.exhausted.take() {
            let mut finding = self.judge.finding("limit.exceeded", Vec::new(), "", "");
            finding.description = format!("{}: {cause}", finding.description);
            self.findings.push(finding);
        }
        Judgement { findings: self.findings, remark: self.remark }
    }
}

/// The programs that an exec may act as.
///
/// The file's own name counts, so a link to `rm` is `rm`. So does the name it was invoked by, as
/// `npx` is a link to `npx-cli.js`. `argv[0]` counts only for a program that goes by it.
pub(super) fn names_of<'n>(invoked: &'n str, real: &'n str, argv0: &'n str) -> Vec<&'n str> {
    let [invoked, real, argv0] = [invoked, real, argv0].map(crate::paths::basename);
    let argv0 = argv0.trim_start_matches('-');
    let Some(program) = builtin::program(real) else {
        return if real == invoked { vec![real] } else { vec![invoked, real] };
    };
    if program.multicall && !argv0.starts_with(real) {
        // Under a name that it does not know, busybox does nothing, and systemctl is itself.
        let is_launcher = program.entries.iter().any(|entry| entry.runs.is_some());
        let is_itself = !is_launcher && builtin::program(argv0).is_none();
        return if is_itself { vec![argv0, real] } else { vec![argv0] };
    }
    let same_role = program.role.is_some()
        && builtin::program(invoked).is_some_and(|own| own.role == program.role);
    if program.multicall || real == invoked {
        vec![real]
    } else if same_role {
        // `sh` is `dash`, and its text need not be judged twice.
        vec![invoked]
    } else {
        vec![invoked, real]
    }
}
