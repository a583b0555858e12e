//! The machines of a run's sub-agents.
//!
//! A sub-agent's machine works on its own copy of its state. Its parent applies each of its transitions too, nested
//! in one of the parent's, so that a pause or a journal of the parent holds the sub-agent as well.

use super::{Action, AgentId, Conditions, Machine};
use crate::run::agent;
use crate::run::state::stored::StoredOutcome;
use crate::run::state::{Status, Transition};
use crate::{End, Event, Runner};

/// How deep sub-agents may be nested.
const MAX_DEPTH: usize = 8;

/// What came of asking the sub-agents for an action.
pub(super) enum Polled {
    Action(AgentId, Action),
    /// The parent's state has changed.
    Changed,
    /// None has an action. This many can do nothing until someone outside the run decides.
    Waiting {
        blocked: usize,
    },
}

impl Machine {
    /// The machine of this agent, unless it has ended.
    pub fn find(&mut self, id: &AgentId) -> Option<&mut Self> {
        if self.id == *id {
            return Some(self);
        }
        let key = id.as_deref()?;
        self.schedule.agents.values_mut().find(|agent| key.starts_with(&agent.state.key))?.find(id)
    }

    /// The machine and the place of the open call with this key.
    #[cfg(feature = "steps")]
    pub fn find_call(&mut self, key: &str) -> Option<(&mut Self, usize)> {
        let index = self.state.calls.iter().position(|call| key.starts_with(&call.key))?;
        if self.state.calls[index].key == key {
            return Some((self, index));
        }
        self.schedule.agents.get_mut(&index)?.find_call(key)
    }

    /// The sub-agent that is this agent or is above it, with its tool's name.
    #[cfg(feature = "steps")]
    pub fn toward(&self, id: &AgentId) -> Option<(&str, &Self)> {
        let key = id.as_deref()?;
        let (index, agent) = self.schedule.agents.iter().find(|(_, agent)| key.starts_with(&agent.state.key))?;
        Some((&self.state.calls[*index].name, agent))
    }

    /// Whether it or a sub-agent is asking for an approval.
    pub(super) fn is_asking(&self) -> bool {
        self.schedule.asking.is_some() || self.schedule.agents.values().any(Self::is_asking)
    }

    /// Whether it or a sub-agent has a call that waits for someone outside the run.
    pub fn is_waiting(&self) -> bool {
        !self.schedule.outside.is_empty()
            || self.open_call(self.schedule.next).is_some_and(|call| call.status == Status::Undecided)
            || self.schedule.agents.values().any(Self::is_waiting)
    }

    /// Starts a call's sub-agent, or goes on with the one that it has. Otherwise says why it cannot.
    pub(super) fn delegate(&mut self, index: usize, depth: usize) -> Result<(), String> {
        let call = self.call(index).ok_or("it has no call")?;
        let runner = self.plan.tools.get(&call.name).and_then(Runner::of_tool);
        let runner = runner.ok_or("a workflow can start only the sub-agents among its runner's own tools")?;
        let (plan, api) = (runner.plan.clone(), runner.model.api());
        let task = call.argument::<String>("task").unwrap_or_default();
        if depth >= MAX_DEPTH {
            return Err(format!("sub-agents may be nested {MAX_DEPTH} deep"));
        } else if task.trim().is_empty() {
            return Err("the task is blank".into());
        }
        match &self.state.calls[index] {
            call if call.agent.is_none() => self.apply(Transition::Delegated { call: index, api, task }),
            call if call.status != Status::Started => self.apply(Transition::Started { call: index }),
            _ => {}
        }
        let state = self.open_call(index).and_then(|call| call.agent.clone()).ok_or("it could not be started")?;
        let agent = Self { id: Some(call.key.as_str().into()), ..Self::new(plan, *state) };
        self.schedule.running.insert(index);
        self.schedule.agents.insert(index, agent);
        self.emit(Event::CallStarted(call));
        Ok(())
    }

    pub(super) fn poll_agents(&mut self, conditions: Conditions) -> Polled {
        let mut blocked = 0;
        if self.schedule.agents.is_empty() {
            return Polled::Waiting { blocked };
        }
        let is_over_budget = self.is_over_budget(conditions);
        let conditions = Conditions { has_steering: false, is_over_budget, depth: conditions.depth + 1, ..conditions };
        for (index, agent) in &mut self.schedule.agents {
            let call = *index;
            let transition = match agent.poll(conditions) {
                None => {
                    blocked += 1;
                    continue;
                }
                Some((_, Action::Wait)) => continue,
                Some((_, Action::Record(transition))) => Transition::Nested { call, transition: Box::new(transition) },
                Some((_, Action::Stop(report))) => {
                    // Like any read that is cancelled, it is answered at once, without the `after` hooks.
                    let is_given_up = matches!(report.end, End::Cancelled) && self.state.calls[call].read_only;
                    let result = StoredOutcome(agent::outcome(report, &agent.plan));
                    self.schedule.agents.remove(&call);
                    if is_given_up {
                        Transition::Answered { call, result }
                    } else {
                        Transition::Supplied { call, result }
                    }
                }
                Some((id, action)) => return Polled::Action(id, action),
            };
            self.apply(transition);
            return Polled::Changed;
        }
        Polled::Waiting { blocked }
    }

    /// Applies the transitions that the sub-agents have not handed out yet.
    pub(super) fn apply_agents_transitions(&mut self) {
        let agents = self.schedule.agents.iter_mut();
        let pending: Vec<_> = agents.map(|(index, agent)| (*index, agent.drain_transitions())).collect();
        for (call, transitions) in pending {
            for transition in transitions {
                self.apply(Transition::Nested { call, transition: Box::new(transition) });
            }
        }
    }
}
