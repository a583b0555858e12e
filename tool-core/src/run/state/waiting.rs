//! The calls that wait for someone outside the run, at any depth of sub-agents.

use super::{State, Transition};
use crate::{Call, ConversationError, Decision, Event};

impl State {
    /// The calls that wait for an approval or a result, in the model's order.
    pub fn waiting(&self) -> Vec<Call> {
        let waiting = self.calls.iter().flat_map(|call| match call.running_agent() {
            Some(agent) => agent.waiting(),
            None => Vec::from_iter(call.is_waiting().then(|| call.to_call(None))),
        });
        waiting.collect()
    }

    /// The transition that decides the waiting call with this key.
    pub fn decision(&self, key: &str, decision: Decision) -> Result<Transition, ConversationError> {
        // The keys of a sub-agent's calls begin with the key of the call that started it.
        for (index, call) in self.calls.iter().enumerate().filter(|(_, call)| key.starts_with(&call.key)) {
            if call.key == key && call.is_waiting() {
                return call.decision(index, decision, self.error_bytes);
            } else if let Some(agent) = call.running_agent() {
                return Ok(Transition::Nested { call: index, transition: Box::new(agent.decision(key, decision)?) });
            }
        }
        Err(ConversationError::NotWaiting(key.into()))
    }

    /// Applies a decision in a pause. No turn is closed, and a denial's event is kept for [`announce`](Self::announce).
    pub(crate) fn apply_while_paused(&mut self, transition: &Transition) -> Result<(), String> {
        if let Transition::Nested { call, transition } = transition
            && let Some(agent) = self.calls.get_mut(*call).and_then(|call| call.agent.as_mut())
        {
            return agent.apply_while_paused(transition);
        }
        self.apply_to_call(transition)?;
        if let Some((index, _)) = transition.answer() {
            self.calls[index].is_unannounced = true;
        }
        Ok(())
    }

    /// Takes the events of the calls that were denied in a pause, and closes the sub-agents' turns that this completed.
    pub(crate) fn announce(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        for call in &mut self.calls {
            if let Some(result) = call.result.as_ref().filter(|_| call.is_unannounced) {
                events.push(Event::CallFinished { call: call.to_call(None), outcome: result.0.clone() });
                call.is_unannounced = false;
            }
            let Some(agent) = &mut call.agent else { continue };
            let nested = agent.announce();
            agent.close_turn_if_answered();
            events.extend(
                nested.into_iter().map(|event| Event::SubAgent { call: call.to_call(None), event: Box::new(event) }),
            );
        }
        events
    }
}
