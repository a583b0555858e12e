//! Decides what a run does next. It does no I/O, reads no clock and shares nothing mutable.
//!
//! A driver calls [`Machine::poll_action`], does what it says and reports back, until it says `Stop`:
//!
//! | After | The driver calls |
//! |---|---|
//! | `Steer` | `handle_steering` |
//! | `RunHooks` | `run_hooks`, and then `handle_next_turn` |
//! | `Send` | `request`, and then `handle_reply` |
//! | `Check` | `handle_checked` |
//! | `Ask` | `handle_decision` |
//! | `Run`, `Finish` | `handle_outcome`, or `skip` if the tool never began |
//!
//! It may call `stop` at any time. A report that the machine no longer waits for is ignored.
//!
//! Each sub-agent has a machine of its own, inside its parent's. An action names the one that it is for.

mod agents;
mod answer;
mod between;
mod calls;
mod remedies;
mod reply;
mod request;
mod schedule;
mod suspects;
mod trimming;

use std::collections::VecDeque;
use std::sync::Arc;

use super::plan::Plan;
use super::state::{Edit, Ending, NOT_STARTED, State, Status, Transition};
use super::{End, Event, Pause, Report};
use crate::{Conversation, Error, Outcome};

/// Names a sub-agent by the key of the call that started it. `None` is the run itself.
pub(super) type AgentId = Option<Arc<str>>;

/// What a driver is to do next. A number is a call's place in the open turn.
pub(super) enum Action {
    /// This transition has been applied. A driver that keeps a log adds it there.
    Record(Transition),
    Emit(Event),
    /// Hand over the user's queued messages.
    Steer,
    /// Run the hooks that come before a request.
    RunHooks,
    /// Send a request to the model.
    Send,
    /// Check the call's arguments and run its `before` hooks.
    Check(usize),
    /// Ask the approver for an approval or a result.
    Ask(usize),
    Run(usize),
    /// The call's sub-agent has started. A driver that keeps the time starts its clock.
    Delegate(usize),
    /// Run the `after` hooks on the call's supplied result.
    Finish(usize),
    /// Nothing, until something that is under way ends.
    Wait,
    Stop(Report),
}

/// What a machine cannot know by itself.
#[derive(Clone, Copy, Default)]
pub(super) struct Conditions {
    pub has_approver: bool,
    /// Whether a write is still running whose call has been answered, as after a timeout.
    pub has_background_write: bool,
    pub has_steering: bool,
    /// Whether the approver is being asked for an approval, by any agent of the run.
    pub is_asking: bool,
    /// Whether an agent above this one has spent its token budget.
    pub is_over_budget: bool,
    /// How many agents are above this one.
    pub depth: usize,
}

pub(super) struct Machine {
    id: AgentId,
    /// The plan for the current turn.
    pub plan: Plan,
    /// The runner's own plan, once hooks have replaced it for a turn.
    own_plan: Option<Box<Plan>>,
    /// How many replies there had been when this machine last ran the hooks.
    hooked_at: Option<u32>,
    state: State,
    /// The actions that are decided and not yet handed out.
    actions: VecDeque<Action>,
    /// Why the run is to end, once that is known.
    end: Option<End>,
    /// Whether it was told to stop. A run that has only finished can still be steered on.
    is_stopped: bool,
    /// Whether the hooks or a request are under way.
    is_busy: bool,
    /// Whether the open turn came from storage, and the hooks have yet to give its tools again.
    needs_tools: bool,
    schedule: schedule::Schedule,
    remedies: remedies::Remedies,
    trimming: trimming::Trimming,
    listing: Option<answer::Listing>,
}

impl Machine {
    /// Starts a run, or goes on with one that was stored.
    pub fn new(plan: Plan, mut state: State) -> Self {
        state.close_turn_if_answered();
        let mut machine = Self {
            id: None,
            needs_tools: !plan.hooks.is_empty() && state.has_hooked_tools(),
            plan,
            own_plan: None,
            hooked_at: None,
            state,
            actions: VecDeque::new(),
            end: None,
            is_stopped: false,
            is_busy: false,
            schedule: Default::default(),
            remedies: Default::default(),
            trimming: Default::default(),
            listing: None,
        };
        if !machine.needs_tools {
            machine.resume_calls();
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

    pub fn is_stopping(&self) -> bool {
        self.end.is_some()
    }

    /// Whether it waits for the hooks or for a reply.
    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    /// The next action, and the agent that it is for.
    pub fn poll_action(&mut self, conditions: Conditions) -> (AgentId, Action) {
        let conditions = Conditions { is_asking: self.is_asking(), ..conditions };
        self.poll(conditions).unwrap_or_else(|| (None, self.pause()))
    }

    /// `None` if nothing is under way, and nothing can happen until someone outside the run decides.
    fn poll(&mut self, conditions: Conditions) -> Option<(AgentId, Action)> {
        loop {
            if let Some(action) = self.actions.pop_front() {
                return Some((self.id.clone(), action));
            }
            let action = if self.is_busy {
                Some(Action::Wait)
            } else if self.state.calls.is_empty() {
                self.between_turns(conditions)
            } else if std::mem::take(&mut self.needs_tools) {
                self.is_busy = true;
                Some(Action::RunHooks)
            } else {
                let blocked = match self.poll_agents(conditions) {
                    agents::Polled::Action(agent, action) => return Some((agent, action)),
                    agents::Polled::Changed => continue,
                    agents::Polled::Waiting { blocked } => blocked,
                };
                match self.schedule(conditions) {
                    Some(Action::Wait) if !conditions.has_approver && self.schedule.under_way() == blocked => {
                        return None;
                    }
                    action => action,
                }
            };
            self.actions.extend(action);
        }
    }

    /// Takes the transitions that have not been handed out, for a driver that is about to stop polling.
    pub fn drain_transitions(&mut self) -> Vec<Transition> {
        self.apply_agents_transitions();
        let transitions = self.actions.drain(..).filter_map(|action| match action {
            Action::Record(transition) => Some(transition),
            _ => None,
        });
        transitions.collect()
    }

    fn report(&self, end: End) -> Action {
        let (text, usage) = (self.state.text.clone(), self.state.total_usage());
        Action::Stop(Report { end, text, usage, turns: self.state.turns })
    }

    /// Ends the run with a snapshot of its state. The open turn goes into the pause, and the conversation stays.
    fn pause(&mut self) -> Action {
        let api = self.state.conversation.api();
        let conversation = std::mem::replace(&mut self.state.conversation, Conversation::new(api));
        let action = self.report(End::Paused(Pause::new(&conversation, self.state.clone())));
        (self.state, self.schedule) = (State::new(conversation, String::new()), Default::default());
        action
    }

    /// Ends the run once the calls that are running are answered. The first reason given stands.
    pub fn stop(&mut self, end: End) {
        self.is_stopped = true;
        self.wind_down(end);
    }

    fn stop_if_ending(&mut self) {
        if let Some(ending) = self.state.ending.as_ref().filter(|_| self.end.is_none() && !self.is_busy) {
            self.wind_down(ending.clone().into());
        }
    }

    /// Answers the calls that are not running, and stops the sub-agents.
    fn wind_down(&mut self, end: End) {
        self.end.get_or_insert(end);
        (self.is_busy, self.needs_tools) = (false, false);
        let answer = match self.state.ending {
            Some(Ending::MaxTokens | Ending::ContextFull) => {
                "Not run: the reply was cut off, so this call may be incomplete."
            }
            Some(Ending::Stopped(_)) => "Not run: the provider stopped the reply, so this call may be incomplete.",
            _ => NOT_STARTED,
        };
        for agent in self.schedule.agents.values_mut() {
            agent.stop(End::Cancelled);
        }
        for index in 0..self.state.calls.len() {
            if !self.schedule.running.contains(&index) {
                self.skip(index, Outcome::error(answer));
            }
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
            _ if self.state.calls.is_empty() => self.schedule = Default::default(),
            Some((index, _)) => self.schedule.forget(index),
            None => {}
        }
        if let Transition::Edited(edit) | Transition::Prepared { edit: Some(edit), .. } = &transition {
            self.trimming.forget_after(edit.kept);
        }
        let supplied = transition
            .call()
            .filter(|index| self.open_call(*index).is_some_and(|call| call.status == Status::Supplied));
        self.actions.push_back(Action::Record(transition));
        if let Some(index) = supplied {
            self.finish(index);
        }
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
            self.replace_conversation(&conversation);
        }
        is_changed
    }

    fn replace_conversation(&mut self, new: &Conversation) {
        self.apply(Transition::Edited(Edit::between(&self.state.conversation, new)));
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
