//! From findings to a ruling: hardline, then YOLO, then grants, then a model, then a person.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use hermes_shim_rules::{Finding, Profile, Verdict};

use super::broker::{Claim, Settlement};
use super::covers::covers;
use super::files::Prospect;
use super::grants::Claimant;
use super::refusal::{self, Cause};
use super::showing::Shown;
use super::smart::{self, Opinion};
use super::{Case, Supervisor};
use super::{damage, external};
use crate::audit::{Asked, DecisionRecord, How};
use crate::base::clock::now_ms;
use crate::base::id::new_id;
use crate::base::procfs::Process;
use crate::base::sync::lock;
use crate::config::Mode;
use crate::protocol::approval::{Answer, Choice, ProcessLink, Request, RunKind, feed};
use crate::protocol::question::{Program, Question, Ruling, Subject, TextMode, TextOptions};

const MEASURING: Duration = Duration::from_millis(700);
const LONGEST_CHAIN: usize = 12;

impl Supervisor {
    /// `keep_waiting` is asked often, while a request waits, whether its process still lives.
    pub fn rule(
        self: &Arc<Self>,
        caller: &Process,
        question: &Question,
        keep_waiting: &mut dyn FnMut() -> bool,
    ) -> Ruling {
        if self.examiner.refresh() {
            lock(&self.grants).revoke_automatic();
        }
        // A child that is about to start must find the library.
        let _ = self.settings().runtime_files.restore();
        let mut case = self.examiner.examine(caller, question);
        if case.is_tool_command || !case.findings.is_empty() {
            // So that the log has no secret, and no mask passes for a value.
            self.masking.catch_up();
        }
        case.findings.extend(self.masking.misuse(caller, question));
        self.log_judged(caller, question, &case.findings);
        if case.is_tool_command {
            let spawns = question.subject.program().is_some_and(|program| program.spawns);
            self.restore_masks(if spawns { caller.id.pid } else { caller.parent });
            let starters: Vec<_> = case.ancestry.iter().map(|process| process.id).collect();
            self.files.end_bursts_of(&starters);
            crate::session::databases::publish_ports(self.settings());
            self.watch_pool_ports();
        }
        let spawns = matches!(question.subject, Subject::Exec(Program { spawns: true, .. }));
        if spawns && !case.findings.is_empty() {
            // Grants belong to a process, and this one does not exist yet.
            return Ruling::Hold;
        }
        self.drop_granted_once(&mut case, question);
        let ruling = match case.findings.is_empty() {
            true => case.clearance(self.settings()),
            false if case.connection.is_some() => {
                self.busy_with(|| self.decide_connection(caller, &mut case, question, keep_waiting))
            }
            false => self.busy_with(|| self.decide(&mut case, question, keep_waiting)),
        };
        let ruling = self.save_outside(caller, question, &case, ruling);
        // Only the holder can change an environment or pass on a notice.
        let needs_holder = !question.can_wait && matches!(question.subject, Subject::Exec(_));
        if !needs_holder || ruling == Ruling::ALLOW {
            return ruling;
        }
        if !spawns {
            self.examiner.note_held(caller);
        }
        Ruling::Hold
    }

    fn drop_granted_once(&self, case: &mut Case, question: &Question) {
        // A new line is a new command, whatever was allowed for the last.
        if !matches!(question.subject, Subject::Text { .. }) && !case.findings.is_empty() {
            let claimant = Claimant { ancestry: &case.ancestry, is_orphan: case.is_orphan };
            let mut grants = lock(&self.grants);
            case.findings.retain(|finding| {
                finding.verdict == Verdict::Block || !grants.take_once(claimant, finding)
            });
        }
    }

    /// One answer holds for the whole tool command, and a refusal for a driver's retries.
    fn decide_connection(
        self: &Arc<Self>,
        caller: &Process,
        case: &mut Case,
        question: &Question,
        keep_waiting: &mut dyn FnMut() -> bool,
    ) -> Ruling {
        if self.refused_connections.is_retry(caller.id, &case.findings) {
            return Ruling::Refuse(String::new());
        }
        let is_automatic =
            self.standing_permission(case, &Shown::of(question, &case.findings)).1.is_empty();
        let ruling = self.decide(case, question, keep_waiting);
        if matches!(ruling, Ruling::Refuse(_)) {
            self.refused_connections.note(caller.id, &case.findings);
            return ruling;
        }
        let family = self.examiner.kin_of(caller).family;
        // What the agent holds, all of its commands would hold.
        let holder = Some(family).filter(|&family| family != self.settings().agent);
        let holder = holder.and_then(|family| family.find()).unwrap_or_else(|| caller.clone());
        lock(&self.grants).grant_once(&holder, &case.findings, is_automatic);
        ruling
    }

    fn decide(
        self: &Arc<Self>,
        case: &mut Case,
        question: &Question,
        keep_waiting: &mut dyn FnMut() -> bool,
    ) -> Ruling {
        let shown = Shown::of(question, &case.findings);
        let id = new_id();
        let text_mode = text_options(question).map_or(TextMode::Ask, |options| options.mode);
        if text_mode == TextMode::Confirmed && self.settings().kind == RunKind::Shell {
            let by = Some("shell owner".into());
            let decision = DecisionRecord {
                by,
                choice: Some(Choice::Once),
                ..shown.decision(&id, case, true, How::Person)
            };
            return self.allow(case, question, decision);
        }
        let must_hold = !question.can_wait && matches!(question.subject, Subject::Exec(_));
        if let Some(cause) = Cause::of_blocked(&case.findings) {
            return if must_hold {
                Ruling::Hold
            } else {
                self.refuse(shown.decision(&id, case, false, How::Hardline), case, &cause)
            };
        }
        let (how, open) = self.standing_permission(case, &shown);
        if let Some(pass) = self.pass_for(question, case, &shown, &open) {
            self.broker.note_passed(&shown.command, &shown.cwd, &case.findings);
            let decision = shown.decision(&id, case, true, How::Undoable);
            self.let_pass(pass, case, &open);
            return self.allow(case, question, decision);
        }
        if open.is_empty() {
            self.broker.note_passed(&shown.command, &shown.cwd, &case.findings);
            return self.allow(case, question, shown.decision(&id, case, true, how));
        }
        if !question.can_wait || text_mode == TextMode::GrantsOnly {
            return Ruling::Hold;
        }
        let Some(_place) = super::quota::WAITING.try_take() else {
            let decision = shown.decision(&id, case, false, How::Failure);
            return self.refuse(decision, case, &Cause::TooManyWaiting);
        };
        let request = self.request(id, question, case, &shown, open);
        let script = request.script.clone();
        let chain = request.chain.clone();
        let (claim, settlement) = self.ask(request, question, keep_waiting);
        let (how, cause) = self.interpret(&settlement, case);
        let mut decision = shown.decision(&claim.id, case, cause.is_none(), how);
        decision.asked = Some(Box::new(Asked { script, chain, damage: claim.damage() }));
        if let Some(answer) = settlement.answer().cloned() {
            (decision.by, decision.choice, decision.reason) =
                (Some(answer.by), Some(answer.choice), answer.reason);
        }
        match cause {
            Some(cause) => self.refuse(decision, case, &cause),
            None => self.allow(case, question, decision),
        }
    }

    /// The findings that need an answer, and what allows the others.
    fn standing_permission(&self, case: &Case, shown: &Shown) -> (How, Vec<Finding>) {
        if self.yolo.load(SeqCst) {
            return (How::Yolo, Vec::new());
        }
        if self.settings().mode == Mode::Off {
            return (How::ModeOff, Vec::new());
        }
        let rules = self.examiner.rules();
        let grants = lock(&self.grants);
        let workspace = case.workspace.as_deref();
        let mut open = case.findings.clone();
        open.retain(|finding| !grants.session_covers(finding, workspace));
        let how = if open.is_empty() { How::Grant } else { How::Allowlist };
        open.retain(|finding| {
            rules.config.allowlist.covers(finding, shown.text_for(finding), workspace).is_none()
        });
        (how, open)
    }

    fn request(
        &self,
        approval_id: String,
        question: &Question,
        case: &Case,
        shown: &Shown,
        findings: Vec<Finding>,
    ) -> Request {
        let line = case.ancestry.iter();
        let mut chain: Vec<ProcessLink> = line
            .rev()
            .map(|process| ProcessLink { pid: process.id.pid, name: process.name.clone() })
            .collect();
        if chain.len() > LONGEST_CHAIN {
            chain.drain(1..=chain.len() - LONGEST_CHAIN);
        }
        // The last is the holder or a hook, standing in for the program.
        if let (Some(last), Some(program)) = (chain.last_mut(), question.subject.program()) {
            last.name = program.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        } else if let (Subject::Text { .. }, Some(last)) = (&question.subject, chain.last_mut()) {
            last.name.clone_from(&findings[0].program);
        }
        let entries = self.entries_for(&findings, &shown.cwd);
        Request {
            approval_id,
            run_id: self.settings().run_id.clone(),
            command: shown.command.clone(),
            script: shown.script.clone(),
            description: Request::describe(&findings),
            choices: Choice::ALL.into(),
            // `prepare` takes the offer back if the command cannot be undone.
            can_relax: !question.strict
                && self.examiner.rules().config.profile == Profile::Balanced,
            commands: 1,
            approved_by: None,
            cwd: shown.cwd.clone(),
            chain,
            damage: Default::default(),
            always: entries.iter().map(ToString::to_string).collect(),
            covers: covers(&findings, &entries, case.workspace.as_deref()),
            findings,
            created_at_ms: now_ms(),
            expires_at_ms: 0,
        }
    }

    fn ask(
        self: &Arc<Self>,
        request: Request,
        question: &Question,
        keep_waiting: &mut dyn FnMut() -> bool,
    ) -> (Claim, Settlement) {
        let own_limit = text_options(question).and_then(|options| options.timeout);
        let timeout = self.settings().timeout.min(own_limit.unwrap_or(Duration::MAX));
        let claim = self.broker.claim(request.clone());
        log::info!(
            "request {} waits: {}",
            claim.id,
            crate::protocol::redact::command(&request.command)
        );
        if claim.is_first {
            // In another thread, so that the asker still gets signs of life, and can leave.
            let supervisor = Arc::clone(self);
            let copy = request.clone();
            if std::thread::Builder::new().spawn(move || supervisor.prepare(copy, timeout)).is_err()
            {
                self.prepare(request, timeout);
            }
        }
        // A hook that outstays its agent's limit would let the command run.
        let deadline =
            own_limit.and_then(|limit| std::time::Instant::now().checked_add(limit + MEASURING));
        let settlement = self.broker.wait(&claim, &mut || {
            keep_waiting() && deadline.is_none_or(|deadline| std::time::Instant::now() < deadline)
        });
        (claim, settlement)
    }

    fn prepare(&self, mut request: Request, timeout: Duration) {
        let mut stakes: Vec<_> =
            request.findings.iter().flat_map(|finding| finding.stakes.clone()).collect();
        let pushes = self.preview_pushes(&request);
        if pushes.as_ref().is_some_and(|pushes| pushes.obstacle.is_none()) {
            // The remote itself has told, and the clone's copies of its branches may be out of date.
            stakes = external::without_pushes(&request.findings);
        }
        let place = super::quota::MEASURING.take();
        request.damage = damage::measure(&stakes, request.cwd.as_ref(), MEASURING);
        let text = request.script.as_ref().unwrap_or(&request.command);
        let prospect = Prospect::of(self.settings(), text, &request.findings, MEASURING / 2);
        match pushes {
            Some(pushes) => {
                let mut others = request.findings.clone();
                others.retain(|finding| !external::is_push(finding));
                let others = (!others.is_empty())
                    .then(|| Prospect::of(self.settings(), text, &others, MEASURING / 2));
                request.damage.summary.extend(pushes.in_words(others));
            }
            None => request.damage.summary.push(prospect.sentence()),
        }
        request.can_relax &= prospect == Prospect::Undoable;
        drop(place);
        if self.settings().mode == Mode::Smart {
            let rules = self.examiner.rules();
            let id = request.approval_id.clone();
            let model = &rules.config;
            let by_model = |choice, reason| {
                let answer =
                    Answer { approval_id: id.clone(), choice, reason, by: smart::decider(model) };
                self.broker.settle(&id, Settlement::Model(answer));
            };
            match smart::consult(model, &self.settings().paths, &request) {
                Opinion::Approve => return by_model(Choice::Once, None),
                Opinion::Deny(reason) => return by_model(Choice::Deny, Some(reason)),
                Opinion::Escalate(why) => {
                    self.notice(format!("request {id} goes to a person: {why}"))
                }
            }
        }
        let settings = self.settings();
        let is_attended = settings.wait
            || self.broker.has_subscribers()
            || feed::somebody_follows_all(&settings.paths);
        self.broker.show(request, is_attended.then_some(timeout));
    }

    /// How to log a settlement, and why it refuses the command, if it does.
    fn interpret(&self, settlement: &Settlement, case: &Case) -> (How, Option<Cause>) {
        // When the agent itself is refused, no session is left to approve it in.
        let may_approve_late = !case.ends_session;
        let denial = |answer: &Answer, by_model| {
            (answer.choice == Choice::Deny)
                .then(|| Cause::Denied { by_model, reason: answer.reason.clone() })
        };
        match settlement {
            Settlement::Person(answer) | Settlement::Late(answer) => {
                (How::Person, denial(answer, false))
            }
            Settlement::Covered(Answer { choice: Choice::Always, .. }) => (How::Allowlist, None),
            Settlement::Covered(_) => (How::Grant, None),
            Settlement::Model(answer) => (How::Model, denial(answer, true)),
            &Settlement::Timeout(waited) => {
                (How::Timeout, Some(Cause::Unanswered { waited: Some(waited), may_approve_late }))
            }
            Settlement::NobodyThere => {
                (How::NobodyThere, Some(Cause::Unanswered { waited: None, may_approve_late }))
            }
            Settlement::Withdrawn => (How::Withdrawn, Some(Cause::Withdrawn)),
        }
    }

    fn refuse(&self, decision: DecisionRecord, case: &Case, cause: &Cause) -> Ruling {
        let id = decision.approval_id.as_deref().unwrap_or_default();
        let message = refusal::message(
            &decision.command,
            case.reach,
            &decision.findings,
            id,
            cause,
            self.settings().kind,
        );
        self.examiner.refuse(decision, message)
    }

    fn allow(&self, case: &mut Case, question: &Question, decision: DecisionRecord) -> Ruling {
        let automatic = decision.choice.is_none();
        if let Err(error) = self.examiner.record(decision) {
            case.notice += &format!(
                "hermes-shim: this command runs, but the audit log cannot record it: {error}\n"
            );
            if !question.can_wait {
                return Ruling::Hold;
            }
        }
        match (&question.subject, case.ancestry.first()) {
            (Subject::Exec(_), Some(caller)) => {
                lock(&self.grants).grant_once(caller, &case.findings, automatic)
            }
            (Subject::Text { options, .. }, _) if self.settings().has_members() && !automatic => {
                if let Some(owner) = Process::read(options.owner_pid) {
                    lock(&self.grants).grant_line(owner.id, &case.findings);
                }
            }
            // A shell that reads commands for hours must not keep the right to one redirection.
            _ => {}
        }
        case.clearance(self.settings())
    }
}

fn text_options(question: &Question) -> Option<&TextOptions> {
    match &question.subject {
        Subject::Text { options, .. } => Some(options),
        _ => None,
    }
}
