//! Taking in what a driver reports of a call.

use super::{Action, Machine};
use crate::run::state::stored::StoredOutcome;
use crate::run::state::{CallState, INTERRUPTED, Kind, Status, Traits, Transition};
use crate::tool::INTERNAL_ERROR;
use crate::{Call, Decision, Event, Outcome};

impl Machine {
    /// The call in this place, unless it has its answer.
    pub fn open_call(&self, index: usize) -> Option<&CallState> {
        self.state.calls.get(index).filter(|call| !call.is_answered())
    }

    /// The call in this place as the application sees it, with the arguments that its tool gets.
    pub fn call(&self, index: usize) -> Option<Call> {
        Some(self.state.calls.get(index)?.to_call(self.schedule.checked_arguments(index)))
    }

    /// Takes up the calls of a turn that was stored. The tools may not be the ones that it was stored with.
    pub(super) fn resume_calls(&mut self) {
        for call in self.state.calls.iter_mut().filter(|call| call.traits.kind != Kind::Answer) {
            let tool = self.plan.tools.get(&call.name);
            call.read_only = tool.is_some_and(|tool| tool.is_read_only());
            call.traits = tool.map_or(Traits { has_hooks: call.traits.has_hooks, ..Traits::default() }, Traits::of);
        }
        for index in 0..self.state.calls.len() {
            let Some(call) = self.open_call(index) else { continue };
            let may_go_on = match call.traits.kind {
                Kind::Agent => call.agent.is_some(),
                Kind::External => false,
                Kind::Function | Kind::Answer => call.traits.may_repeat && call.agent.is_none(),
            };
            match call.status {
                Status::Requested => self.await_result(index),
                Status::Supplied => self.finish(index),
                _ if call.attempts > 0 && !may_go_on => self.skip(index, Outcome::error(INTERRUPTED)),
                _ => {}
            }
        }
    }

    /// Takes a call's checked arguments and whether it needs an approval, or else its refusal.
    pub fn handle_checked(&mut self, index: usize, checked: Result<(String, bool), Outcome>) {
        if self.schedule.checking.take_if(|checking| *checking == index).is_none() {
            return;
        }
        let (call, error_bytes) = (&self.state.calls[index], self.plan.tools.current_limits().error_bytes);
        let (arguments, needs_approval) = match checked {
            Ok(checked) => checked,
            Err(_) if self.is_checked_early(index) => return self.schedule.set_checked(index, None),
            Err(mut refusal) => {
                if call.note.is_some() && refusal.text() == INTERNAL_ERROR {
                    refusal.content.text = "The tool did not run: the approver's arguments are not valid.".into();
                }
                return self.skip(index, refusal);
            }
        };
        let is_undecided = call.status == Status::Undecided;
        if is_undecided || (needs_approval && !call.is_approved()) {
            let event = Event::ApprovalNeeded(call.to_call(Some(&arguments)));
            if !is_undecided || call.checked.as_ref() != Some(&arguments) || self.state.error_bytes != error_bytes {
                self.apply(Transition::Waiting { call: index, arguments: arguments.clone(), error_bytes });
            }
            self.emit(event);
        }
        self.schedule.set_checked(index, Some(arguments));
    }

    pub fn handle_decision(&mut self, index: usize, decision: Decision) {
        let is_asked = self.schedule.asking.take_if(|asking| *asking == index).is_some();
        if !is_asked && !self.schedule.outside.contains(&index) {
            return;
        }
        match self.state.calls[index].decision(index, decision, self.state.error_bytes) {
            Ok(transition) => {
                if matches!(transition, Transition::Approved { arguments: Some(_), .. }) {
                    self.schedule.set_checked(index, None);
                }
                self.apply(transition);
            }
            Err(reason) => self.answer(index, Outcome::error(format!("Not run: {reason}."))),
        }
    }

    /// Takes the outcome of a call that ran.
    pub fn handle_outcome(&mut self, index: usize, outcome: Outcome) {
        if self.schedule.running.contains(&index) {
            self.answer(index, outcome);
        }
    }

    /// Answers a call that did not run. If an earlier attempt may have, the answer says that instead.
    pub fn skip(&mut self, index: usize, outcome: Outcome) {
        let Some(call) = self.open_call(index) else { return };
        let may_have_run = call.attempts > u32::from(self.schedule.running.contains(&index));
        let outcome = if may_have_run { Outcome::error(INTERRUPTED) } else { outcome };
        self.answer(index, call.unfinished_outcome().unwrap_or(outcome));
    }

    fn answer(&mut self, index: usize, outcome: Outcome) {
        self.apply(Transition::Answered { call: index, result: StoredOutcome(outcome) });
    }

    /// Starts waiting for the result of a call to an external tool.
    pub(super) fn await_result(&mut self, index: usize) {
        self.schedule.outside.insert(index);
        self.schedule.unasked.push_back(index);
        self.emit(Event::ResultNeeded(self.state.calls[index].to_call(None)));
    }

    /// Has a supplied result passed to the hooks. The call counts as running meanwhile, so a stop waits for it.
    pub(super) fn finish(&mut self, index: usize) {
        self.schedule.outside.remove(&index);
        self.schedule.running.insert(index);
        self.actions.push_back(Action::Finish(index));
    }
}
