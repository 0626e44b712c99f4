//! The broker stands between commands that wait and approvers that answer. It keeps a session's
//! requests, merges identical ones, and tells its subscribers of each change.
//!
//! A request is *prepared* (its damage is measured, a model may decide), then *shown* to approvers,
//! and then *settled* once, by whatever comes first. One that was settled by silence stays
//! *expired* for a while, and can be approved for the next try.
//!
//! A person answers a command, not a row: the latest answer holds for every try of that command,
//! the one that waits and those that expired, whichever of them it was given to.

use std::collections::{HashSet, VecDeque};
use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use hermes_shim_rules::{Finding, Stake};

pub use super::settlement::Settlement;
use crate::base::clock::now_ms;
use crate::base::sync::lock;
use crate::protocol::approval::wire::Rejection;
use crate::protocol::approval::{Answer, Choice, Damage, Event, Request};

const LATE_MS: u64 = 600_000;
const MOST_EXPIRED: usize = 256;
const MOST_REMEMBERED: usize = 4096;
/// A subscriber that falls this far behind is dropped. It gets a replay when it comes back.
const BACKLOG: usize = 4096;

/// One command's share in a request.
pub struct Claim {
    pub id: String,
    /// This command made the request, and must see it prepared.
    pub is_first: bool,
    result: Arc<Mutex<Option<Ending>>>,
}

impl Claim {
    /// What was measured by the time that the request was settled.
    pub fn damage(&self) -> Damage {
        lock(&self.result).as_ref().map(|(_, damage)| damage.clone()).unwrap_or_default()
    }
}

/// What an answer did.
pub struct Answered {
    pub request: Request,
    /// A command was waiting, and has got the answer.
    pub was_waiting: bool,
    /// It took the place of a late approval.
    pub was_approved: bool,
    /// The expired tries that it answered.
    pub late_ids: Vec<String>,
}

type Ending = (Settlement, Damage);

struct Open {
    request: Request,
    /// For how long it is shown; `None` while it is being prepared.
    shown_for: Option<Duration>,
    result: Arc<Mutex<Option<Ending>>>,
}

struct Expired {
    request: Request,
    approved: Option<Answer>,
}

#[derive(Default)]
struct State {
    open: Vec<Open>,
    /// Oldest first.
    expired: Vec<Expired>,
    /// The findings of the requests that a person has denied, and not approved since.
    denied: Vec<Vec<Finding>>,
    settled_ids: VecDeque<String>,
    subscribers: Vec<(u64, SyncSender<Event>)>,
    subscriptions: u64,
}

#[derive(Default)]
pub struct Broker {
    state: Mutex<State>,
    settled: Condvar,
}

/// The same command of the same script, in the same directory, on the same targets.
fn is_identical(a: &Request, b: &Request) -> bool {
    a.command == b.command
        && a.script == b.script
        && a.cwd == b.cwd
        && a.findings.iter().map(essence).eq(b.findings.iter().map(essence))
}

/// Whether an approval of `shown` holds for another try. A glob may match more by then.
fn stands_for(shown: &Request, other: &Request) -> bool {
    is_identical(shown, other) && paths_at_stake(other).is_subset(&paths_at_stake(shown))
}

fn paths_at_stake(request: &Request) -> HashSet<&Path> {
    let mut paths = HashSet::new();
    for stake in request.findings.iter().flat_map(|finding| &finding.stakes) {
        if let Stake::Tree(path) = stake {
            paths.insert(path.as_path());
        }
    }
    paths
}

/// Whether one rule has flagged both for one target, however they are worded.
fn overlaps(a: &[Finding], b: &[Finding]) -> bool {
    let shares = |ours: &Finding, theirs: &Finding| {
        essence(ours) == essence(theirs)
            || ours.rule == theirs.rule && ours.targets.iter().any(|it| theirs.targets.contains(it))
    };
    a.iter().any(|ours| b.iter().any(|theirs| shares(ours, theirs)))
}

fn essence(finding: &Finding) -> (&str, &str, &[String], Option<&str>) {
    (&finding.rule, &finding.command, &finding.targets, finding.place.as_deref())
}

impl Broker {
    /// Makes the request, or joins an identical one.
    pub fn claim(&self, mut request: Request) -> Claim {
        let mut state = self.state();
        let is_approved =
            |old: &Expired| old.approved.is_some() && stands_for(&old.request, &request);
        // One approval may stand on several expired tries. It is good for one command.
        if let Some(old) = state.expired.extract_if(.., |old| is_approved(old)).last() {
            let ending = old.approved.map(|answer| (Settlement::Late(answer), old.request.damage));
            let result = Arc::new(Mutex::new(ending));
            return Claim { id: old.request.approval_id, is_first: false, result };
        }
        if let Some(open) = state.open.iter_mut().find(|open| stands_for(&open.request, &request)) {
            open.request.commands += 1;
            let id = open.request.approval_id.clone();
            let claim = Claim { id, is_first: false, result: open.result.clone() };
            state.publish_share(&claim.id);
            return claim;
        }
        let claim =
            Claim { id: request.approval_id.clone(), is_first: true, result: Arc::default() };
        request.commands = 1;
        state.open.push(Open { request, shown_for: None, result: claim.result.clone() });
        claim
    }

    /// A command has passed with no request. Its expired tries need no answer now, and a late
    /// approval of it is spent.
    pub fn note_passed(&self, command: &str, cwd: &str, findings: &[Finding]) {
        let is_found = |old: &Finding| findings.iter().any(|new| essence(new) == essence(old));
        self.state().expired.retain(|Expired { request, .. }| {
            request.command != command
                || request.cwd != cwd
                || !request.findings.iter().all(is_found)
        });
    }

    /// Shows a prepared request for `timeout`; with none, it expires unseen.
    pub fn show(&self, mut request: Request, timeout: Option<Duration>) {
        let mut state = self.state();
        let id = request.approval_id.clone();
        let Some(open) = state.open.iter_mut().find(|open| open.request.approval_id == id) else {
            return;
        };
        let wait_ms = u64::try_from(timeout.unwrap_or_default().as_millis()).unwrap_or(u64::MAX);
        request.expires_at_ms = now_ms().saturating_add(wait_ms);
        request.commands = open.request.commands;
        open.request = request.clone();
        open.shown_for = timeout;
        match timeout {
            Some(_) => state.publish(&Event::Required(Box::new(request))),
            None => self.settle_in(&mut state, &id, Settlement::NobodyThere),
        }
    }

    /// Waits for the request to be settled. `keep_waiting` is asked often whether the command lives.
    pub fn wait(&self, claim: &Claim, keep_waiting: &mut dyn FnMut() -> bool) -> Settlement {
        loop {
            let is_alive = keep_waiting();
            let mut state = self.state();
            if let Some((settlement, _)) = &*lock(&claim.result) {
                return settlement.clone();
            }
            let Some(open) =
                state.open.iter_mut().find(|open| open.request.approval_id == claim.id)
            else {
                return Settlement::Withdrawn;
            };
            if !is_alive {
                open.request.commands -= 1;
                if open.request.commands == 0 {
                    self.settle_in(&mut state, &claim.id, Settlement::Withdrawn);
                } else {
                    state.publish_share(&claim.id);
                }
                return Settlement::Withdrawn;
            }
            match open.shown_for.filter(|_| now_ms() >= open.request.expires_at_ms) {
                Some(waited) => self.settle_in(&mut state, &claim.id, Settlement::Timeout(waited)),
                None => drop(self.settled.wait_timeout(state, Duration::from_millis(50))),
            }
        }
    }

    pub fn settle(&self, id: &str, settlement: Settlement) {
        self.settle_in(&mut self.state(), id, settlement);
    }

    /// Applies a person's answer to every try of its command. `grant` runs before any command goes
    /// on; if it fails, all stays as it was.
    pub fn answer(
        &self,
        answer: &Answer,
        grant: impl FnOnce(&Request) -> Result<(), Rejection>,
    ) -> Result<Answered, Rejection> {
        let mut state = self.state();
        let request = state.answerable(answer)?;
        grant(&request)?;
        state.denied.retain(|denied| !overlaps(denied, &request.findings));
        if answer.choice == Choice::Deny {
            state.denied.push(request.findings.clone());
        }

        let holds_for = |other: &Request| match answer.choice {
            Choice::Deny => is_identical(&request, other),
            _ => stands_for(&request, other),
        };
        let waiting = state.open.iter().map(|open| &open.request).filter(|it| holds_for(it));
        let waiting_ids: Vec<String> = waiting.map(|it| it.approval_id.clone()).collect();
        for id in &waiting_ids {
            let settlement = match *id == answer.approval_id {
                true => Settlement::Person(answer.clone()),
                false => Settlement::Late(answer.clone()),
            };
            self.settle_in(&mut state, id, settlement);
        }

        let was_waiting = !waiting_ids.is_empty();
        // A wider grant covers the next try by itself.
        let awaits_next_try = !was_waiting && matches!(answer.choice, Choice::Once | Choice::Relax);
        // Agents reword a command, and a denial must not leave an earlier wording approved.
        let is_answered = |old: &mut Expired| {
            let is_withdrawn = answer.choice == Choice::Deny && old.approved.is_some();
            holds_for(&old.request)
                || is_withdrawn && overlaps(&old.request.findings, &request.findings)
        };
        let tries: Vec<Expired> = state.expired.extract_if(.., is_answered).collect();
        let was_approved = tries.iter().any(|old| old.approved.is_some());
        let mut late_ids = Vec::new();
        for Expired { request, .. } in tries {
            state.publish(&Event::Resolved(Settlement::Late(answer.clone()).resolution(&request)));
            late_ids.push(request.approval_id.clone());
            if awaits_next_try {
                state.expired.push(Expired { request, approved: Some(answer.clone()) });
            }
        }
        Ok(Answered { request, was_waiting, was_approved, late_ids })
    }

    /// What a person has denied must be asked again, although it could be undone.
    pub fn was_denied(&self, findings: &[Finding]) -> bool {
        self.state().denied.iter().any(|denied| overlaps(denied, findings))
    }

    /// Lets go the requests that a grant has made needless. Returns the ids of those that had
    /// already expired.
    pub fn release(
        &self,
        choice: Choice,
        by: &str,
        is_covered: impl Fn(&Request) -> bool,
    ) -> Vec<String> {
        let settlement = |id: &str| {
            let approval_id = id.to_owned();
            Settlement::Covered(Answer { approval_id, choice, reason: None, by: by.to_owned() })
        };
        let mut state = self.state();
        let covered = state.open.iter().map(|open| &open.request).filter(|it| is_covered(it));
        for id in covered.map(|it| it.approval_id.clone()).collect::<Vec<_>>() {
            self.settle_in(&mut state, &id, settlement(&id));
        }
        let needless: Vec<Expired> =
            state.expired.extract_if(.., |old| is_covered(&old.request)).collect();
        for Expired { request, .. } in &needless {
            state.publish(&Event::Resolved(settlement(&request.approval_id).resolution(request)));
        }
        needless.into_iter().map(|old| old.request.approval_id).collect()
    }

    pub fn pending(&self, expired: bool) -> Vec<Request> {
        let state = self.state();
        if !expired {
            return state.shown().cloned().collect();
        }
        let listed = |old: &Expired| Request {
            approved_by: old.approved.as_ref().map(|answer| answer.by.clone()),
            ..old.request.clone()
        };
        state.expired.iter().map(listed).collect()
    }

    /// The requests that wait, and from then on every event. The number is for [`Self::unsubscribe`].
    pub fn subscribe(&self) -> (u64, Vec<Request>, Receiver<Event>) {
        let mut state = self.state();
        let (sender, receiver) = sync_channel(BACKLOG);
        state.subscriptions += 1;
        let number = state.subscriptions;
        state.subscribers.push((number, sender));
        (number, state.shown().cloned().collect(), receiver)
    }

    pub fn unsubscribe(&self, number: u64) {
        self.state().subscribers.retain(|(other, _)| *other != number);
    }

    /// Ends the wait for an answer, if the subscriber that cannot get one is the only one.
    pub fn leave(&self, id: &str) {
        let mut state = self.state();
        if state.subscribers.len() <= 1 {
            self.settle_in(&mut state, id, Settlement::NobodyThere);
        }
    }

    pub fn has_subscribers(&self) -> bool {
        !self.state().subscribers.is_empty()
    }

    /// Withdraws every request and lets the subscribers go.
    pub fn close(&self) {
        let mut state = self.state();
        while let Some(id) = state.open.first().map(|open| open.request.approval_id.clone()) {
            self.settle_in(&mut state, &id, Settlement::Withdrawn);
        }
        state.subscribers.clear();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        let now = now_ms();
        state.expired.retain(|old| old.request.expires_at_ms > now);
        state
    }

    fn settle_in(&self, state: &mut State, id: &str, settlement: Settlement) {
        let Some(at) = state.open.iter().position(|open| open.request.approval_id == id) else {
            return;
        };
        let Open { mut request, shown_for, result, .. } = state.open.remove(at);
        if shown_for.is_some() {
            state.publish(&Event::Resolved(settlement.resolution(&request)));
        }
        if state.settled_ids.len() == MOST_REMEMBERED {
            state.settled_ids.pop_front();
        }
        state.settled_ids.push_back(id.to_owned());
        let damage = request.damage.clone();
        if matches!(settlement, Settlement::Timeout(_) | Settlement::NobodyThere) {
            request.expires_at_ms = now_ms() + LATE_MS;
            request.commands = 0;
            if state.expired.len() == MOST_EXPIRED {
                state.expired.remove(0);
            }
            state.expired.push(Expired { request, approved: None });
        }
        *lock(&result) = Some((settlement, damage));
        self.settled.notify_all();
    }
}

impl State {
    fn shown(&self) -> impl Iterator<Item = &Request> {
        self.open.iter().filter(|open| open.shown_for.is_some()).map(|open| &open.request)
    }

    /// Tells how many commands share a request, if approvers know of it.
    fn publish_share(&mut self, id: &str) {
        let shown = self.shown().find(|request| request.approval_id == id);
        if let Some(commands) = shown.map(|request| request.commands) {
            self.publish(&Event::Shared { approval_id: id.to_owned(), commands });
        }
    }

    /// The request that takes this answer.
    fn answerable(&self, answer: &Answer) -> Result<Request, Rejection> {
        let id = &answer.approval_id;
        let is_news = |old: &&Expired| old.approved.is_none() || answer.choice != Choice::Once;
        let expired = self.expired.iter().filter(is_news).map(|old| &old.request);
        match self.shown().chain(expired).find(|request| request.approval_id == *id) {
            Some(request) => Ok(request.clone()),
            None if self.settled_ids.contains(id) => Err(Rejection::AlreadyAnswered(id.clone())),
            None => Err(Rejection::Unknown(id.clone())),
        }
    }

    fn publish(&mut self, event: &Event) {
        self.subscribers.retain(|(_, subscriber)| subscriber.try_send(event.clone()).is_ok());
    }
}

#[cfg(test)]
mod tests;
