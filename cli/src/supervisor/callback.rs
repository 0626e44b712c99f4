//! Waiting without a connection. When too many commands wait, the next is told to call back: its
//! request stands like any other, and it puts the same question until the ruling is there.

use std::sync::Mutex;

use crate::base::procfs::ProcessId;
use crate::base::sync::lock;
use crate::protocol::question::{CALL_BACK_AFTER, Question, Ruling};

#[derive(Default)]
pub struct Callbacks(Mutex<Vec<Expected>>);

struct Expected {
    caller: ProcessId,
    question: Question,
    ruling: Option<Ruling>,
}

pub enum Collected {
    /// This is a new question.
    Unexpected,
    NotYet,
    Ruling(Ruling),
}

impl Expected {
    fn is(&self, caller: ProcessId, question: &Question) -> bool {
        self.caller == caller && self.question == *question
    }
}

impl Callbacks {
    pub fn expect(&self, caller: ProcessId, question: &Question) {
        lock(&self.0).push(Expected { caller, question: question.clone(), ruling: None });
    }

    pub fn collect(&self, caller: ProcessId, question: &Question) -> Collected {
        let mut all = lock(&self.0);
        let Some(at) = all.iter().position(|it| it.is(caller, question)) else {
            return Collected::Unexpected;
        };
        let Some(ruling) = all[at].ruling.take() else { return Collected::NotYet };
        all.swap_remove(at);
        Collected::Ruling(ruling)
    }

    /// Returns when the caller has collected the ruling, or has ended.
    pub fn leave(&self, caller: ProcessId, question: &Question, ruling: Ruling) {
        if let Some(expected) = lock(&self.0).iter_mut().find(|it| it.is(caller, question)) {
            expected.ruling = Some(ruling);
        }
        let is_left = |it: &Expected| it.is(caller, question) && it.ruling.is_some();
        while lock(&self.0).iter().any(is_left) && caller.find().is_some() {
            std::thread::sleep(CALL_BACK_AFTER);
        }
        lock(&self.0).retain(|it| !is_left(it));
    }
}
