//! The supervisor's part in what lies outside files: it has a database saved before a connection, and
//! a remote's refs before a push, and tells a prompt what a push would take away.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use hermes_shim_rules::{Finding, Stake};

use super::files::Prospect;
use super::{Case, Supervisor};
use crate::backstop::confinement;
use crate::base::procfs::Process;
use crate::base::sync::lock;
use crate::base::text::escape;
use crate::protocol::approval::Request;
use crate::protocol::question::{Question, Ruling, Subject};
use crate::session::databases::Connection;
use crate::undo::external::{Git, LostCommits, Push, Trouble};

/// How long a prompt waits for the remote.
const PREVIEWING: Duration = Duration::from_secs(5);
const MOST_PROMISES: usize = 32;

#[derive(Default)]
pub struct Promises {
    /// The pushes of which a prompt has said that they can be undone.
    made: Mutex<Vec<Push>>,
    /// Those that then could not be saved, and why. Their next prompt must not say so again.
    broken: Mutex<Vec<(Push, Trouble)>>,
}

impl Promises {
    fn make(&self, push: Push) {
        let mut made = lock(&self.made);
        made.truncate(MOST_PROMISES);
        made.insert(0, push);
    }

    /// Whether there was one.
    fn take(&self, push: &Push) -> bool {
        lock(&self.broken).retain(|(broken, _)| broken != push);
        lock(&self.made).extract_if(.., |promised| promised == push).count() > 0
    }

    fn note_broken(&self, push: &Push, trouble: &Trouble) {
        lock(&self.broken).push((push.clone(), trouble.clone()));
    }

    fn check(&self, push: &Push) -> Result<(), Trouble> {
        match lock(&self.broken).iter().find(|(broken, _)| broken == push) {
            Some((_, trouble)) => Err(trouble.clone()),
            None => Ok(()),
        }
    }
}

/// What a prompt says of the pushes among its findings.
pub struct PushPreview {
    lines: Vec<String>,
    /// Why they cannot be undone.
    pub obstacle: Option<String>,
}

impl PushPreview {
    /// `others` is the prospect of the request's other findings, if it has any.
    pub fn in_words(mut self, others: Option<Prospect>) -> Vec<String> {
        self.lines.push(match (self.obstacle.map(Prospect::Final), others) {
            (Some(unsaved), _) | (None, Some(unsaved @ Prospect::Final(_))) => unsaved.sentence(),
            _ => {
                "can be undone, with `undo --external`: the remote's commits are saved first".into()
            }
        });
        self.lines
    }
}

pub fn is_push(finding: &Finding) -> bool {
    finding.stakes.iter().any(|stake| matches!(stake, Stake::Push { .. }))
}

/// The stakes of the other findings.
pub fn without_pushes(findings: &[Finding]) -> Vec<Stake> {
    findings
        .iter()
        .filter(|finding| !is_push(finding))
        .flat_map(|finding| finding.stakes.clone())
        .collect()
}

impl Supervisor {
    /// Saves what an allowed connection or push could destroy, and returns the ruling that then holds.
    pub(super) fn save_outside(
        &self,
        caller: &Process,
        question: &Question,
        case: &Case,
        ruling: Ruling,
    ) -> Ruling {
        if matches!(ruling, Ruling::Hold | Ruling::Refuse(_)) {
            return ruling;
        }
        if let Some(connection) = &case.connection {
            self.save_database(caller, connection);
        } else if let Subject::Connect(endpoint) = &question.subject {
            self.version_before_calling(endpoint);
        }
        match self.push_in(question) {
            Some(_) if !question.can_wait => Ruling::Hold,
            Some(push) => self.save_push(caller, &push).unwrap_or(ruling),
            None => ruling,
        }
    }

    /// We have rights and a network that it has not, so we contact nothing for it.
    fn is_confined(&self, pid: i32) -> bool {
        self.settings().is_sandboxed || confinement::check(pid, &self.settings().run_id).is_err()
    }

    fn save_database(&self, caller: &Process, connection: &Connection) {
        if self.settings().undo.databases {
            let is_confined = self.is_confined(caller.id.pid);
            self.files.with_step(caller, |recorder, step| {
                recorder.before_connection(step, caller.id, connection, is_confined);
            });
        }
    }

    /// The push that the question's program is, if it is to be recorded.
    fn push_in(&self, question: &Question) -> Option<Push> {
        let program = question.subject.program().filter(|_| self.settings().saves_files())?;
        let subcommand = program.path.file_name()?.to_str()?.strip_prefix("git-");
        if subcommand.is_none() {
            [&program.path, &program.real_path].iter().find(|path| path.ends_with("git"))?;
        }
        let variable = |wanted: &str| {
            let (_, value) = question.env.iter().find(|(name, _)| name == wanted)?;
            Some(value.to_string_lossy())
        };
        let mut args = Vec::new();
        for (name, option) in [("GIT_DIR", "--git-dir"), ("GIT_WORK_TREE", "--work-tree")] {
            args.extend(variable(name).map(|path| format!("{option}={path}")));
        }
        let count = variable("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok());
        for number in 0..count.unwrap_or(0_usize) {
            // Without one of these, git fails.
            let key = variable(&format!("GIT_CONFIG_KEY_{number}"))?;
            let value = variable(&format!("GIT_CONFIG_VALUE_{number}"))?;
            args.extend(["-c".to_owned(), format!("{key}={value}")]);
        }
        args.extend(subcommand.map(String::from));
        let words = program.argv.iter().skip(1);
        args.extend(words.map(|word| String::from_utf8_lossy(word).into_owned()));
        Push::parse(&args, &question.cwd)
    }

    /// Refuses a push that was approved as one that is saved, and then cannot be.
    fn save_push(&self, caller: &Process, push: &Push) -> Option<Ruling> {
        let is_confined = self.is_confined(caller.id.pid);
        let is_promised = self.promised_pushes.take(push);
        let saved = self.files.with_step(caller, |recorder, step| {
            let saved = recorder.before_push(step, caller.id, push, is_confined);
            if let Err(trouble) = saved.as_ref().map_err(ToString::to_string)
                && !is_promised
            {
                recorder.gap(step, &format!("what its push overwrites is not saved: {trouble}"));
            }
            saved
        });
        let no_store = || Err(Trouble::Failed("the store cannot be written".into()));
        let trouble = saved.unwrap_or_else(no_store).err().filter(|_| is_promised)?;
        self.promised_pushes.note_broken(push, &trouble);
        Some(Ruling::Refuse(format!(
            "hermes-shim: refused this push. It was approved as one that can be undone, but what it \
             overwrites could not be saved: {}. Run it again, and the user is asked anew.\n",
            escape(&trouble.to_string())
        )))
    }

    /// `None` if the request has no push, or none of which all is known yet.
    pub(super) fn preview_pushes(&self, request: &Request) -> Option<PushPreview> {
        let mut pushes = Vec::new();
        for stake in request.findings.iter().flat_map(|finding| &finding.stakes) {
            if let Stake::Push { dir, args, is_preceded } = stake
                && let Some(push) = Push::parse(args, dir)
                && !pushes.iter().any(|(known, _)| *known == push)
            {
                pushes.push((push, *is_preceded));
            }
        }
        if pushes.is_empty() || !self.settings().saves_files() {
            return None;
        }
        let mut preview = PushPreview { lines: Vec::new(), obstacle: None };
        if request.chain.last().is_none_or(|asker| self.is_confined(asker.pid)) {
            preview.obstacle = Some("git runs in a sandbox, so nothing is fetched for it".into());
            return Some(preview);
        }
        let deadline = Instant::now() + PREVIEWING;
        for (push, is_preceded) in &pushes {
            match self.losses_by(push, deadline) {
                Ok(losses) => preview.lines.extend(in_words(&losses, *is_preceded)),
                Err(trouble) => {
                    preview.obstacle =
                        Some(format!("the remote's commits cannot be saved: {trouble}"))
                }
            }
        }
        if preview.obstacle.is_none() {
            for (push, _) in pushes {
                self.promised_pushes.make(push);
            }
        }
        Some(preview)
    }

    /// For each remote, by its name. It packs them too, which shows that they can be saved.
    fn losses_by(
        &self,
        push: &Push,
        deadline: Instant,
    ) -> Result<Vec<(String, LostCommits)>, Trouble> {
        self.promised_pushes.check(push)?;
        let git = Git::until(deadline)?;
        let mut losses = Vec::new();
        for forced in push.forced(&git)? {
            let visit = forced.remote.visit(&git, &std::env::temp_dir())?;
            visit.keep(&forced.tips, &tempfile::tempfile()?, self.settings().undo.max_copy)?;
            losses.push((forced.remote.title(), visit.lost_by(&forced.tips)?));
        }
        Ok(losses)
    }
}

fn in_words(losses: &[(String, LostCommits)], is_preceded: bool) -> Vec<String> {
    let caveat =
        if is_preceded { ", as things stand before the line's other git commands" } else { "" };
    if losses.is_empty() {
        return vec![format!("no commit would go from the remote{caveat}")];
    }
    let line = |(remote, lost): &(String, LostCommits)| {
        format!("{} would go from {remote}{caveat}", lost.in_words())
    };
    losses.iter().map(line).collect()
}
