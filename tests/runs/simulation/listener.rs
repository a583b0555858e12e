//! Holds each event against the ledger, and adds what only events show.

use tool_core::Event;

use super::ledger::{AgentId, State, number};
use super::tools::AGENT_TIME;

impl State {
    /// Takes an event of this agent.
    pub fn hear(&mut self, id: AgentId, event: Event) {
        let own = |state: &Self, call: &tool_core::Call| {
            let n = number(call.arguments());
            assert_eq!(state.calls[n].agent, id, "call {n} is marked with the wrong agent");
            n
        };
        match event {
            Event::SubAgent { call, event, .. } => self.hear(Some(own(self, &call)), *event),
            Event::Text(text) => self.agent(id).shown.iter_mut().for_each(|shown| shown.push_str(&text)),
            Event::Usage(usage) => {
                self.heard_tokens =
                    [self.heard_tokens[0] + usage.input_tokens, self.heard_tokens[1] + usage.output_tokens];
                if self.agent(id).shown.is_some() && usage.total() > 0 {
                    self.count("kept tokens");
                }
            }
            Event::Steered(content) => {
                let mark = self.unread.pop_front().expect("a message entered twice");
                assert_eq!((id, content), (None, mark.as_str().into()));
                self.agent(id).marks.push(mark);
                let is_past_end = self.agent(id).fate.take_if(|fate| *fate == "done").is_some();
                self.count(if is_past_end { "steered past the end" } else { "steered" });
            }
            Event::ApprovalNeeded(call) => self.note_wait(own(self, &call)),
            // A resumed run announces its sub-agents and its external calls again.
            Event::ResultNeeded(call) => {
                let n = own(self, &call);
                if self.calls[n].started.is_none() {
                    self.start(n, call.arguments());
                }
                self.note_wait(n);
            }
            Event::CallStarted(call) => {
                let n = own(self, &call);
                if self.calls[n].is_agent() && self.calls[n].started.is_none() {
                    self.start(n, call.arguments());
                }
            }
            Event::CallFinished { call, outcome, .. } => {
                let n = own(self, &call);
                let earlier = self.calls[n].heard.replace((outcome.text().into(), outcome.is_error()));
                assert_eq!(earlier, None, "call {n} finished twice");
                if outcome.text().starts_with("The sub-agent did not finish: it timed out") {
                    self.check_timeout(n);
                }
            }
            _ => {}
        }
    }

    fn note_wait(&mut self, n: usize) {
        for agent in self.lineage(self.calls[n].agent) {
            self.agent(Some(agent)).has_waited = true;
        }
    }

    fn check_timeout(&self, agent: usize) {
        assert!(self.calls[agent].started.unwrap().elapsed() >= AGENT_TIME, "agent {agent} timed out early");
        let is_waiting = self.calls.iter().any(|call| call.is_asked && self.lineage(call.agent).contains(&agent));
        assert!(!is_waiting, "agent {agent} timed out while it waited for the approver");
    }
}
