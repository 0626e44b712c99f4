//! What users get whom nothing admits: a pairing code, or silence.

use std::collections::BTreeSet;

use super::message::{Message, line};
use super::platform::Kind;
use super::setup::Setup;
use super::wording;
use crate::approvers::pairing::{self, Code, Offer, Store};
use crate::base::text::announce;
use crate::config::DmBehavior;

const LONGEST_NAME: usize = 80;

pub struct Strangers {
    platform: &'static str,
    store: Store,
    pub are_ignored: bool,
    /// Those who were given a code, and are told when it is approved.
    applicants: BTreeSet<String>,
}

impl Strangers {
    pub fn new(kind: &Kind, setup: &Setup<'_>) -> Self {
        Self {
            platform: kind.name,
            store: Store::new(setup.paths),
            are_ignored: (kind.settings)(setup.saved).unauthorized_dm == DmBehavior::Ignore,
            applicants: BTreeSet::new(),
        }
    }

    /// The reply to a stranger's message.
    pub fn greet(&mut self, user: &str, name: &str) -> Option<Message> {
        if self.are_ignored {
            return None;
        }
        self.offer_pairing(user, &line(name, LONGEST_NAME)).unwrap_or_else(|error| {
            announce(format_args!("{}: cannot pair user {user}: {error:#}", self.platform));
            None
        })
    }

    /// Each is returned once.
    pub fn newly_paired(&mut self, audience: &BTreeSet<String>) -> BTreeSet<String> {
        let paired = &self.applicants & audience;
        self.applicants = &self.applicants - audience;
        paired
    }

    fn offer_pairing(&mut self, user: &str, name: &str) -> anyhow::Result<Option<Message>> {
        let platform = self.platform;
        let code = Code::random().map_err(anyhow::Error::msg)?;
        let offer =
            self.store.update(platform, |it| it.request(user, name, &code, pairing::now()))?;
        Ok(match offer {
            Offer::Code => {
                announce(format_args!(
                    "{platform}: user {user} ({name}) asks to pair; if you know them, get their \
                     code and run `hermes-shim pairing approve {platform} CODE`"
                ));
                self.applicants.insert(user.to_owned());
                Some(wording::pairing_code(platform, &code))
            }
            Offer::Closed => Some(wording::pairing_closed()),
            Offer::Silence => None,
        })
    }
}
