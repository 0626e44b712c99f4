//! The broker stands between commands that wait and approvers that answer. It keeps a session's
//! requests, merges identical ones, and tells its subscribers of each change.
//!
//! A request is *prepared* (its damage is measured, a model may decide), then *shown* to approvers,
//! and then *settled* once, by whatever comes first. One that was settled by silence stays
//! *expired* for a while, and can be approved for the next try.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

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

type Ending = (Settlement, Damage);

struct Open {
    request: Request,
    /// For how long it is shown; `None` while it is being prepared.
    shown_for: Option<Duration>,
    waiters: usize,
    result: Arc<Mutex<Option<Ending>>>,
}

struct Expired {
    request: Request,
    approved: Option<Answer>,
}

#[derive(Default)]
struct State {
    open: Vec<Open>,
    expired: VecDeque<Expired>,
    settled_ids: VecDeque<String>,
    subscribers: Vec<(u64, SyncSender<Event>)>,
    subscriptions: u64,
}

#[derive(Default)]
pub struct Broker {
    state: Mutex<State>,
    settled: Condvar,
}

/// The same command, in the same directory, on the same targets.
fn is_identical(a: &Request, b: &Request) -> bool {
    let essence = |request: &'_ Request| {
        let findings = request.findings.iter();
        findings
            .map(|finding| (finding.rule.clone(), finding.command.clone(), finding.targets.clone()))
            .collect::<Vec<_>>()
    };
    (&a.command, &a.cwd) == (&b.command, &b.cwd) && essence(a) == essence(b)
}

impl Broker {
    /// Makes the request, or joins an identical one.
    pub fn claim(&self, request: Request) -> Claim {
        let mut state = self.state();
        let is_approved =
            |old: &Expired| old.approved.is_some() && is_identical(&old.request, &request);
        if let Some(old) =
            state.expired.iter().position(is_approved).and_then(|at| state.expired.remove(at))
        {
            let ending = old.approved.map(|answer| (Settlement::Late(answer), old.request.damage));
            let result = Arc::new(Mutex::new(ending));
            return Claim { id: old.request.approval_id, is_first: false, result };
        }
        if let Some(open) = state.open.iter_mut().find(|open| is_identical(&open.request, &request))
        {
            open.waiters += 1;
            return Claim {
                id: open.request.approval_id.clone(),
                is_first: false,
                result: open.result.clone(),
            };
        }
        let claim =
            Claim { id: request.approval_id.clone(), is_first: true, result: Arc::default() };
        state.open.push(Open {
            request,
            shown_for: None,
            waiters: 1,
            result: claim.result.clone(),
        });
        claim
    }

    /// Shows a prepared request for `timeout`; with none, it expires unseen.
    pub fn show(&self, mut request: Request, timeout: Option<Duration>) {
        let (mut state, id) = (self.state(), request.approval_id.clone());
        let Some(open) = state.open.iter_mut().find(|open| open.request.approval_id == id) else {
            return;
        };
        let wait_ms = u64::try_from(timeout.unwrap_or_default().as_millis()).unwrap_or(u64::MAX);
        request.expires_at_ms = now_ms().saturating_add(wait_ms);
        (open.request, open.shown_for) = (request.clone(), timeout);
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
                open.waiters -= 1;
                if open.waiters == 0 {
                    self.settle_in(&mut state, &claim.id, Settlement::Withdrawn);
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

    /// Applies a person's answer, if it is the first. `grant` runs before any command goes on; if it
    /// fails, the request stays as it was. Returns the request, and whether it had already expired.
    pub fn answer(
        &self,
        answer: &Answer,
        grant: impl FnOnce(&Request) -> Result<(), Rejection>,
    ) -> Result<(Request, bool), Rejection> {
        let (mut state, id) = (self.state(), &answer.approval_id);
        let waiting = state.shown().find(|request| request.approval_id == *id).cloned();
        if let Some(request) = waiting {
            grant(&request)?;
            self.settle_in(&mut state, id, Settlement::Person(answer.clone()));
            return Ok((request, false));
        }
        let is_late = |old: &Expired| old.request.approval_id == *id && old.approved.is_none();
        let Some(at) = state.expired.iter().position(is_late) else {
            let rejection = if state.settled_ids.contains(id) {
                Rejection::AlreadyAnswered
            } else {
                Rejection::Unknown
            };
            return Err(rejection(id.clone()));
        };
        let request = state.expired[at].request.clone();
        grant(&request)?;
        match answer.choice {
            Choice::Once => state.expired[at].approved = Some(answer.clone()),
            // A wider grant covers the next try by itself.
            _ => drop(state.expired.remove(at)),
        }
        state.publish(&Event::Resolved(Settlement::Person(answer.clone()).resolution(&request)));
        Ok((request, true))
    }

    /// Lets go the requests that an answer to another has made needless. Returns the ids of those
    /// that had already expired.
    pub fn release(&self, answer: &Answer, is_covered: impl Fn(&Request) -> bool) -> Vec<String> {
        let mut state = self.state();
        let covered = state.open.iter().map(|open| &open.request).filter(|it| is_covered(it));
        for approval_id in covered.map(|it| it.approval_id.clone()).collect::<Vec<_>>() {
            let answer =
                Answer { approval_id: approval_id.clone(), reason: None, ..answer.clone() };
            self.settle_in(&mut state, &approval_id, Settlement::Covered(answer));
        }
        let expired = std::mem::take(&mut state.expired).into_iter();
        let (needless, rest): (VecDeque<_>, _) =
            expired.partition(|old| old.approved.is_none() && is_covered(&old.request));
        state.expired = rest;
        let covered = Settlement::Covered(Answer { reason: None, ..answer.clone() });
        needless
            .iter()
            .for_each(|old| state.publish(&Event::Resolved(covered.resolution(&old.request))));
        needless.into_iter().map(|old| old.request.approval_id).collect()
    }

    pub fn pending(&self, expired: bool) -> Vec<Request> {
        let state = self.state();
        let late =
            state.expired.iter().filter(|old| old.approved.is_none()).map(|old| &old.request);
        if expired { late.cloned().collect() } else { state.shown().cloned().collect() }
    }

    /// The requests that wait, and from then on every event. The number is for [`Self::unsubscribe`].
    pub fn subscribe(&self) -> (u64, Vec<Request>, Receiver<Event>) {
        let (mut state, (sender, receiver)) = (self.state(), sync_channel(BACKLOG));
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
        let (mut state, now) = (lock(&self.state), now_ms());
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
        push_bounded(&mut state.settled_ids, id.to_owned(), MOST_REMEMBERED);
        let damage = request.damage.clone();
        if matches!(settlement, Settlement::Timeout(_) | Settlement::NobodyThere) {
            request.expires_at_ms = now_ms() + LATE_MS;
            push_bounded(&mut state.expired, Expired { request, approved: None }, MOST_EXPIRED);
        }
        *lock(&result) = Some((settlement, damage));
        self.settled.notify_all();
    }
}

impl State {
    fn shown(&self) -> impl Iterator<Item = &Request> {
        self.open.iter().filter(|open| open.shown_for.is_some()).map(|open| &open.request)
    }

    fn publish(&mut self, event: &Event) {
        self.subscribers.retain(|(_, subscriber)| subscriber.try_send(event.clone()).is_ok());
    }
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, most: usize) {
    if queue.len() == most {
        queue.pop_front();
    }
    queue.push_back(item);
}

#[cfg(test)]
mod tests;
