//! Stopping a run or a sub-agent: on a signal, when its time is up, or when the run is dropped.

use std::pin::Pin;
use std::task::{self, Waker};
use std::time::Duration;

use tokio::time::{Instant, Sleep};

use super::{Driver, Role};
use crate::run::listener::lock;
use crate::run::machine::AgentId;
use crate::run::state::{INTERRUPTED, NOT_STARTED};
use crate::tool::job::timer;
use crate::{End, Outcome};

/// The time that a sub-agent has left. It stands still while the sub-agent waits for someone outside the run.
pub(super) enum Clock {
    Standing(Duration),
    Running(Pin<Box<Sleep>>),
    /// It has run out, or the runtime has no timers.
    Off,
}

impl Clock {
    /// Returns true, once, when the time is up.
    fn poll(&mut self, is_waiting: bool, cx: &mut task::Context<'_>) -> bool {
        match self {
            Self::Running(timer) if is_waiting => *self = Self::Standing(timer.deadline() - Instant::now()),
            Self::Standing(left) if !is_waiting => {
                *self = timer(*left).map_or(Self::Off, |timer| Self::Running(Box::pin(timer)))
            }
            _ => {}
        }
        let is_up = if let Self::Running(timer) = self { has_passed(timer, cx) } else { false };
        if is_up {
            *self = Self::Off;
        }
        is_up
    }
}

/// The clock is read too, since a timer fires only when the runtime gets a turn.
fn has_passed(timer: &mut Pin<Box<Sleep>>, cx: &mut task::Context<'_>) -> bool {
    timer.deadline() <= Instant::now() || timer.as_mut().poll(cx).is_ready()
}

impl Driver<'_, '_> {
    /// Passes on progress, and stops what has had a signal or is out of time. Returns whether it stopped anything.
    pub(super) fn poll_signals(&mut self, cx: &mut task::Context<'_>) -> bool {
        self.options.listener.deliver(cx.waker());
        let mut stops = Vec::new();
        if self.options.signals.iter_mut().any(|signal| signal.as_mut().poll(cx).is_ready()) {
            self.options.signals.clear();
            stops.push((None, End::Cancelled));
        }
        if self.deadline.take_if(|timer| has_passed(timer, cx)).is_some() {
            stops.push((None, End::TimeBudget));
        }
        for (key, agent) in &mut self.agents {
            let id = Some(key.clone());
            if self.machine.find(&id).is_some_and(|machine| agent.clock.poll(machine.is_waiting(), cx)) {
                stops.push((id, End::TimeBudget));
            }
        }
        let is_stopping = !stops.is_empty();
        for (agent, end) in stops {
            self.stop(&agent, end, cx);
        }
        is_stopping
    }

    /// Gives up all work in an agent but running writes, which are told to stop and are waited for.
    fn stop(&mut self, agent: &AgentId, end: End, cx: &mut task::Context<'_>) {
        let scope = agent.as_deref().unwrap_or_default();
        for work in self.work.iter().filter(|work| work.key.starts_with(scope)) {
            if let (Role::Request(received), Some(machine)) = (&work.role, self.machine.find(&work.agent)) {
                machine.handle_interrupted_reply(std::mem::take(&mut lock(received)));
            }
        }
        let withdrawn = self.keep_running_calls(scope);
        if let Some(machine) = self.machine.find(agent) {
            machine.stop(end);
        }
        for (agent, index) in withdrawn {
            self.skip(&agent, index);
        }
        // Results that came unnoticed are kept.
        self.poll_work(cx, 0);
        self.options.listener.deliver(cx.waker());
        for work in self.work.iter().filter(|work| work.key.starts_with(scope)) {
            let Role::Call { index, read_only, context, .. } = &work.role else { continue };
            context.cancel();
            if let Some(machine) = self.machine.find(&work.agent).filter(|_| *read_only) {
                machine.handle_outcome(*index, Outcome::error(INTERRUPTED));
            }
        }
    }

    /// Drops the other work whose key begins with `scope`. Returns the calls among it that never got a thread.
    fn keep_running_calls(&mut self, scope: &str) -> Vec<(AgentId, usize)> {
        let mut withdrawn = Vec::new();
        self.work.retain(|work| {
            if !work.key.starts_with(scope) {
                return true;
            }
            let index = work.withdraw();
            withdrawn.extend(index.map(|index| (work.agent.clone(), index)));
            index.is_none() && matches!(work.role, Role::Call { .. })
        });
        withdrawn.sort_unstable();
        withdrawn
    }

    fn skip(&mut self, agent: &AgentId, index: usize) {
        if let Some(machine) = self.machine.find(agent) {
            machine.skip(index, Outcome::error(NOT_STARTED));
        }
    }
}

impl Drop for Driver<'_, '_> {
    fn drop(&mut self) {
        for (agent, index) in self.keep_running_calls("") {
            // In a log, a call that may repeat is left as started, so that it runs when the run is resumed.
            let may_repeat = self
                .machine
                .find(&agent)
                .and_then(|machine| machine.open_call(index))
                .is_some_and(|call| call.traits.may_repeat);
            if self.log.is_none() || !may_repeat {
                self.skip(&agent, index);
            }
        }
        if !self.work.is_empty() && !std::thread::panicking() && tokio::runtime::Handle::try_current().is_ok() {
            self.poll_work(&mut task::Context::from_waker(Waker::noop()), 0);
        }
        for transition in self.machine.drain_transitions() {
            self.record(&transition);
        }
    }
}
