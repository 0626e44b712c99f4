//! Whether a signal that is about to be sent may reach its receivers.

use crate::eval::Eval;
use crate::judge::{Judge, Judgement};
use crate::world::{Scene, World};

pub(crate) const SIGHUP: i32 = 1;
pub(crate) const SIGKILL: i32 = 9;
pub(crate) const SIGUSR1: i32 = 10;
pub(crate) const SIGUSR2: i32 = 12;
pub(crate) const SIGTERM: i32 = 15;
const SIGTSTP: i32 = 20;

/// A signal that would end or stop its receiver by default.
#[derive(Clone, Copy, Debug)]
pub struct Signal {
    pub number: i32,
    pub sender: Sender,
    pub to_own_group: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sender {
    /// The session's program, or a process that was seen to be the agent or one of its launchers.
    Host,
    /// Started as a launcher would start an agent, but not yet seen to act as one.
    PossibleHost,
    Tool,
}

/// A host that the signal would reach.
#[derive(Clone, Copy, Debug, Default)]
pub struct Receiver {
    pub is_sender: bool,
    pub is_senders_descendant: bool,
    pub is_senders_parent: bool,
    /// It catches or blocks this signal.
    pub handles_it: bool,
}

/// A signal, with the processes that it would reach.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub signal: Signal,
    /// The sender's name.
    pub program: String,
    /// Whom it is for, as `kill` would take it: a process, a negated group, or -1 for everybody.
    pub target: i32,
    pub to_everybody: bool,
    pub hosts: Vec<(u32, Receiver)>,
}

impl Judge {
    /// Judges a signal that is about to be sent.
    pub fn signal(&self, delivery: &Delivery, scene: &Scene, world: &dyn World) -> Judgement {
        let Delivery { signal, program, target, .. } = delivery;
        let harmed = delivery.hosts.iter().filter(|(_, host)| !signal.may_reach(host));
        let name = |pid: u32| world.process(pid).map_or_else(|| "?".to_owned(), |host| host.name);
        let mut victims: Vec<String> =
            harmed.map(|&(pid, _)| format!("{} (pid {pid})", name(pid))).collect();
        victims.sort();
        victims.dedup();
        if victims.is_empty() {
            return Eval::new(self, scene, world).judge_signal(delivery);
        }
        let rule = if delivery.to_everybody { "kill.all" } else { "kill.host" };
        let command = format!("kill -{} {target}", signal.number);
        Judgement { findings: vec![self.finding(rule, victims, program, &command)], remark: None }
    }
}

impl Signal {
    pub fn may_reach(&self, host: &Receiver) -> bool {
        let notifies_parent =
            matches!(self.number, SIGUSR1 | SIGUSR2) && host.is_senders_parent && host.handles_it;
        let own_group_is_fair = match self.sender {
            Sender::Host => true,
            // This is how a full-screen program obeys Ctrl-Z.
            Sender::PossibleHost => self.number == SIGTSTP,
            Sender::Tool => false,
        };
        host.is_sender
            || host.is_senders_descendant
            || notifies_parent
            || (self.to_own_group && own_group_is_fair)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_reaches_a_host_only_with_a_handled_user_signal() {
        let parent = Receiver { is_senders_parent: true, handles_it: true, ..Receiver::default() };
        let signal = |number| Signal { number, sender: Sender::Tool, to_own_group: true };
        assert!(signal(SIGUSR1).may_reach(&parent));
        assert!(!signal(SIGUSR1).may_reach(&Receiver { handles_it: false, ..parent }));
        assert!(!signal(15).may_reach(&parent) && !signal(SIGTSTP).may_reach(&parent));
    }

    #[test]
    fn a_host_may_signal_its_group_but_not_its_parent() {
        let signal = |sender, number, to_own_group| {
            Signal { number, sender, to_own_group }.may_reach(&Receiver::default())
        };
        assert!(signal(Sender::Host, 15, true) && !signal(Sender::Host, 15, false));
        assert!(signal(Sender::PossibleHost, SIGTSTP, true));
        assert!(!signal(Sender::PossibleHost, 15, true));
    }
}
