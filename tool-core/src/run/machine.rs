//! Decides what a run does next. It does no I/O, reads no clock and shares nothing mutable.
//!
//! A driver calls [`Machine::poll_action`], does what it says and reports back, until it says `Stop`:
//!
//! | After | The driver calls |
//! |---|---|
//! | `Send` | `request`, and then `handle_reply` |
//! | `Check` | `handle_checked` |
//! | `Ask` | `handle_decision` |
//! | `Run` | `handle_outcome`, or `skip` if the tool never began |
//!
//! It may call `stop` at any time. A report that the machine no longer waits for is ignored.

mod remedies;
mod reply;
mod request;
mod schedule;
mod suspects;
mod trimming;

use std::collections::VecDeque;

use super::plan::Plan;
use super::state::stored::StoredOutcome;
use super::state::{CallState, Ending, INTERRUPTED, NOT_STARTED, State, Status, Transition};
use super::{Decision, End, Event, Pause, Report};
use crate::{Call, Conversation, Error, Outcome};

/// What a driver is to do next. A number is a call's place in the open turn.
pub(super) enum Action {
    /// This transition has been applied. A driver that keeps a log adds it there.
    Record(Transition),
    Emit(Event),
    /// Send a request to the model.
    Send,
    /// Check the call's arguments and run its `before` hooks.
    Check(usize),
    /// Ask the approver.
    Ask(usize),
    Run(usize),
    /// Nothing, until something that is under way ends.
    Wait,
    Stop(Report),
}

/// What only a driver knows.
#[derive(Clone, Copy)]
pub(super) struct Conditions {
    pub has_approver: bool,
    /// Whether a write is still running whose call has been answered, as after a timeout.
    pub has_background_write: bool,
}

pub(super) struct Machine {
    pub plan: Plan,
    state: State,
    /// The actions that are decided and not yet handed out.
    actions: VecDeque<Action>,
    /// Why the run is to end, once that is known.
    end: Option<End>,
    awaits_reply: bool,
    schedule: schedule::Schedule,
    remedies: remedies::Remedies,
    trimming: trimming::Trimming,
}

impl Machine {
    /// Starts a run, or goes on with one that was stored.
    pub fn new(plan: Plan, mut state: State) -> Self {
        // The tools may not be the ones that the state was stored with.
        for call in &mut state.calls {
            call.read_only = plan.tools.get(&call.name).is_some_and(|tool| tool.is_read_only());
        }
        state.close_turn_if_answered();
        let (actions, schedule, remedies, trimming) = Default::default();
        let mut machine = Self { plan, state, actions, end: None, awaits_reply: false, schedule, remedies, trimming };
        for index in 0..machine.state.calls.len() {
            if machine.open_call(index).is_some_and(|call| call.attempts > 0 && !machine.may_repeat(call)) {
                machine.skip(index, Outcome::error(INTERRUPTED));
            }
        }
        machine.stop_if_ending();
        machine
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// Takes the conversation out, with the open turn in it and every call answered.
    pub fn take_conversation(&mut self) -> Conversation {
        let empty = State::new(Conversation::new(self.state.conversation.api()), String::new());
        std::mem::replace(&mut self.state, empty).into_conversation()
    }

    /// The call in this place, unless it has its answer.
    pub fn open_call(&self, index: usize) -> Option<&CallState> {
        self.state.calls.get(index).filter(|call| !call.is_answered())
    }

    /// The call in this place as the application sees it, with the arguments that its tool gets.
    pub fn call(&self, index: usize) -> Option<Call> {
        Some(self.state.calls.get(index)?.to_call(self.schedule.checked_arguments(index)))
    }

    /// Whether running a call twice does no more than running it once.
    pub fn may_repeat(&self, call: &CallState) -> bool {
        self.plan.tools.get(&call.name).is_some_and(|tool| tool.is_read_only() || tool.is_idempotent())
    }

    pub fn is_stopping(&self) -> bool {
        self.end.is_some()
    }

    pub fn poll_action(&mut self, conditions: Conditions) -> Action {
        loop {
            if let Some(action) = self.actions.pop_front() {
                return action;
            }
            let action = if self.state.calls.is_empty() { self.between_turns() } else { self.schedule(conditions) };
            self.actions.extend(action);
        }
    }

    /// Takes the transitions that have not been handed out, for a driver that is being dropped.
    pub fn drain_transitions(&mut self) -> impl Iterator<Item = Transition> {
        self.actions.drain(..).filter_map(|action| match action {
            Action::Record(transition) => Some(transition),
            _ => None,
        })
    }

    fn between_turns(&mut self) -> Option<Action> {
        if self.awaits_reply {
            return Some(Action::Wait);
        }
        self.start_from_summary();
        let end = match self.end.take() {
            Some(end) => end,
            None if self.state.turns >= self.plan.max_turns => End::TurnLimit,
            None if self.plan.token_budget.is_some_and(|budget| self.state.usage.total() >= budget) => End::TokenBudget,
            None => {
                self.trim();
                self.awaits_reply = self.end.is_none();
                return self.awaits_reply.then_some(Action::Send);
            }
        };
        if let Some(ending) = Ending::of(&end).filter(|_| !self.state.is_finished) {
            self.apply(Transition::Ended { reason: end.to_string(), ending: Some(ending) });
        }
        Some(self.report(end))
    }

    fn report(&self, end: End) -> Action {
        Action::Stop(Report { end, text: self.state.text.clone(), usage: self.state.usage, turns: self.state.turns })
    }

    /// Ends the run with a snapshot of its state. The open turn goes into the pause, and the conversation stays.
    fn pause(&mut self) -> Action {
        let api = self.state.conversation.api();
        let conversation = std::mem::replace(&mut self.state.conversation, Conversation::new(api));
        let action = self.report(End::Paused(Pause::new(&conversation, self.state.clone())));
        self.state = State::new(conversation, String::new());
        action
    }

    /// Takes a call's checked arguments and whether it needs an approval, or else its refusal.
    pub fn handle_checked(&mut self, index: usize, checked: Result<(String, bool), Outcome>) {
        if self.schedule.checking.take_if(|checking| *checking == index).is_none() {
            return;
        }
        let (arguments, needs_approval) = match checked {
            Ok(checked) => checked,
            Err(_) if self.is_checked_early(index) => return self.schedule.set_checked(index, None),
            Err(refusal) => return self.skip(index, refusal),
        };
        let (call, error_bytes) = (&self.state.calls[index], self.plan.tools.current_limits().error_bytes);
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
        if self.schedule.asking.take_if(|asking| *asking == index).is_some() {
            self.apply(self.state.calls[index].decision(index, decision, self.state.error_bytes));
        }
    }

    /// Takes the outcome of a call that ran.
    pub fn handle_outcome(&mut self, index: usize, outcome: Outcome) {
        if self.schedule.running.contains(&index) {
            self.apply(Transition::Answered { call: index, result: StoredOutcome(outcome) });
        }
    }

    /// Answers a call that did not run. If an earlier attempt may have, the answer says that instead.
    pub fn skip(&mut self, index: usize, outcome: Outcome) {
        let Some(call) = self.open_call(index) else { return };
        let may_have_run = call.attempts > u32::from(self.schedule.running.contains(&index));
        let result = StoredOutcome(if may_have_run { Outcome::error(INTERRUPTED) } else { outcome });
        self.apply(Transition::Answered { call: index, result });
    }

    /// Ends the run once the calls that are running are answered. The first reason given stands.
    pub fn stop(&mut self, end: End) {
        self.end.get_or_insert(end);
        self.awaits_reply = false;
        let answer = match self.state.ending {
            Some(Ending::MaxTokens | Ending::ContextFull) => {
                "Not run: the reply was cut off, so this call may be incomplete."
            }
            Some(Ending::Stopped(_)) => "Not run: the provider stopped the reply, so this call may be incomplete.",
            _ => NOT_STARTED,
        };
        for index in 0..self.state.calls.len() {
            if !self.schedule.running.contains(&index) {
                self.skip(index, Outcome::error(answer));
            }
        }
    }

    fn stop_if_ending(&mut self) {
        if let Some(ending) = self.state.ending.as_ref().filter(|_| self.end.is_none() && !self.awaits_reply) {
            self.stop(ending.clone().into());
        }
    }

    /// The one place where the machine changes the state. The driver is then told of the transition and its event.
    pub fn apply(&mut self, transition: Transition) {
        let answer = transition.answer();
        let finished = answer.and_then(|(index, outcome)| Some((self.call(index)?, outcome.clone())));
        if let Err(reason) = self.state.apply(&transition) {
            return self.stop(End::Failed(Error::Reply(reason)));
        }
        match answer {
            _ if self.state.calls.is_empty() => self.schedule = schedule::Schedule::default(),
            Some((index, _)) => self.schedule.forget(index),
            None => {}
        }
        if matches!(transition, Transition::Edited { .. }) {
            self.trimming.measure_again();
        }
        self.actions.push_back(Action::Record(transition));
        if let Some((call, outcome)) = finished {
            self.emit(Event::CallFinished { call, outcome });
        }
        self.stop_if_ending();
    }

    pub fn emit(&mut self, event: Event) {
        self.actions.push_back(Action::Emit(event));
    }

    /// Tries a change on a copy of the conversation, and keeps it if `change` says that it changed anything.
    fn edit(&mut self, change: impl FnOnce(&mut Conversation) -> bool) -> bool {
        let mut conversation = self.state.conversation.clone();
        let is_changed = change(&mut conversation);
        if is_changed {
            self.apply(Transition::edited(&conversation));
        }
        is_changed
    }
}

/// A machine that runs on the caller's conversation. Dropping it gives that back, with every call answered.
pub(super) struct Lent<'a> {
    pub machine: Machine,
    owner: &'a mut Conversation,
}

impl<'a> Lent<'a> {
    /// `state` makes the run's state around the conversation.
    pub fn new(plan: Plan, owner: &'a mut Conversation, state: impl FnOnce(Conversation) -> State) -> Self {
        let conversation = std::mem::replace(owner, Conversation::new(owner.api()));
        Self { machine: Machine::new(plan, state(conversation)), owner }
    }
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        *self.owner = self.machine.take_conversation();
    }
}
