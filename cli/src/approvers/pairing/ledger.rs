//! One platform's pairings, and the limits on making more. Times are seconds since the epoch.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Code;

const CODE_LIFETIME: u64 = 3600;
const REQUEST_INTERVAL: u64 = 600;
const MOST_PENDING: usize = 3;
const MOST_FAILURES: u32 = 5;
const LOCK_TIME: u64 = 3600;
/// Beyond this many strangers in one interval the rest get no reply, which bounds the file.
const MOST_STRANGERS: usize = 100;

/// Every map is keyed by the platform's user id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub paired: BTreeMap<String, Paired>,
    pub pending: BTreeMap<String, Pending>,
    asked_at: BTreeMap<String, u64>,
    failures: u32,
    pub locked_until: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Paired {
    pub name: String,
    pub paired_at: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pending {
    pub name: String,
    code_hash: String,
    pub expires_at: u64,
}

/// What a stranger's message earns.
#[derive(Debug, PartialEq, Eq)]
pub enum Offer {
    Code,
    /// Too many codes are pending, or pairing is locked.
    Closed,
    /// They had a reply a moment ago.
    Silence,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "that code is unknown or has expired; the user gets a new one by writing to the bot \
         (tries left before pairing locks for an hour: {tries_left})"
    )]
    WrongCode { tries_left: u32 },
    #[error("pairing is locked after {MOST_FAILURES} wrong codes; try again in {minutes} min")]
    Locked { minutes: u64 },
}

impl Ledger {
    /// Forgets what time has ended.
    pub fn expire(&mut self, now: u64) {
        self.pending.retain(|_, pending| now < pending.expires_at);
        self.asked_at.retain(|_, asked_at| now < asked_at.saturating_add(REQUEST_INTERVAL));
        self.locked_until.take_if(|until| *until <= now);
    }

    /// Records `code` for the user, in place of their earlier one, if the limits allow.
    pub fn request(&mut self, user: &str, name: &str, code: &Code, now: u64) -> Offer {
        self.expire(now);
        if self.asked_at.contains_key(user) || self.asked_at.len() >= MOST_STRANGERS {
            return Offer::Silence;
        }
        self.asked_at.insert(user.to_owned(), now);
        let others = self.pending.keys().filter(|other| *other != user).count();
        if self.locked_until.is_some() || others >= MOST_PENDING {
            return Offer::Closed;
        }
        let code_hash = code.hash_for(user);
        let expires_at = now + CODE_LIFETIME;
        self.pending.insert(user.into(), Pending { name: name.into(), code_hash, expires_at });
        Offer::Code
    }

    /// Pairs the user who was given `code`, and returns their id and name.
    pub fn approve(&mut self, code: &Code, now: u64) -> Result<(String, String), Refusal> {
        self.expire(now);
        if let Some(until) = self.locked_until {
            return Err(Refusal::Locked { minutes: (until - now).div_ceil(60) });
        }
        let found = self.pending.iter().find(|(user, it)| it.code_hash == code.hash_for(user));
        let Some((user, name)) = found.map(|(user, it)| (user.clone(), it.name.clone())) else {
            return Err(self.count_failure(now));
        };
        self.pending.remove(&user);
        self.failures = 0;
        self.paired.insert(user.clone(), Paired { name: name.clone(), paired_at: now });
        Ok((user, name))
    }

    fn count_failure(&mut self, now: u64) -> Refusal {
        self.failures = self.failures.saturating_add(1);
        if self.failures < MOST_FAILURES {
            return Refusal::WrongCode { tries_left: MOST_FAILURES - self.failures };
        }
        self.failures = 0;
        self.locked_until = Some(now + LOCK_TIME);
        Refusal::Locked { minutes: LOCK_TIME / 60 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(ledger: &mut Ledger, user: &str, code: &str, now: u64) -> Offer {
        ledger.request(user, "name", &Code::typed(code), now)
    }

    fn approve(ledger: &mut Ledger, code: &str, now: u64) -> Result<String, Refusal> {
        ledger.approve(&Code::typed(code), now).map(|(user, _)| user)
    }

    #[test]
    fn a_code_works_once_and_for_an_hour() {
        let mut ledger = Ledger::default();
        ask(&mut ledger, "ann", "AAAA", 0);
        ask(&mut ledger, "bob", "BBBB", 0);
        assert_eq!(approve(&mut ledger, " aaaa ", 3599), Ok("ann".into()));
        assert!(approve(&mut ledger, "AAAA", 3599).is_err());
        assert!(approve(&mut ledger, "BBBB", 3600).is_err());
    }

    #[test]
    fn a_user_may_ask_every_ten_minutes_and_the_new_code_replaces_the_old() {
        let mut ledger = Ledger::default();
        assert_eq!(ask(&mut ledger, "ann", "AAAA", 0), Offer::Code);
        assert_eq!(ask(&mut ledger, "ann", "BBBB", 599), Offer::Silence);
        assert_eq!(ask(&mut ledger, "ann", "CCCC", 600), Offer::Code);
        assert!(approve(&mut ledger, "AAAA", 601).is_err());
        assert!(approve(&mut ledger, "BBBB", 601).is_err());
        assert!(approve(&mut ledger, "CCCC", 601).is_ok());
    }

    #[test]
    fn three_codes_may_be_pending() {
        let mut ledger = Ledger::default();
        for user in ["ann", "bob", "cyd"] {
            assert_eq!(ask(&mut ledger, user, user, 0), Offer::Code);
        }
        assert_eq!(ask(&mut ledger, "dan", "D", 0), Offer::Closed);
        assert_eq!(ask(&mut ledger, "ann", "A", 600), Offer::Code);
        assert_eq!(ask(&mut ledger, "dan", "D", 3600), Offer::Code);
    }

    #[test]
    fn five_failures_lock_codes_and_approvals_for_an_hour() {
        let mut ledger = Ledger::default();
        ask(&mut ledger, "ann", "AAAA", 0);
        for tries_left in (1..5).rev() {
            assert_eq!(approve(&mut ledger, "X", 0), Err(Refusal::WrongCode { tries_left }));
        }
        assert_eq!(approve(&mut ledger, "X", 0), Err(Refusal::Locked { minutes: 60 }));
        assert_eq!(approve(&mut ledger, "AAAA", 3599), Err(Refusal::Locked { minutes: 1 }));
        assert_eq!(ask(&mut ledger, "bob", "BBBB", 3599), Offer::Closed);
        assert_eq!(ask(&mut ledger, "cyd", "CCCC", 3600), Offer::Code);
        assert!(approve(&mut ledger, "CCCC", 3600).is_ok());
    }

    #[test]
    fn a_crowd_of_strangers_cannot_grow_the_ledger() {
        let mut ledger = Ledger::default();
        for user in 0..1000 {
            ask(&mut ledger, &user.to_string(), "AAAA", 0);
        }
        assert_eq!((ledger.pending.len(), ledger.asked_at.len()), (MOST_PENDING, MOST_STRANGERS));
    }
}
