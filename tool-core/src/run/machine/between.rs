//! What happens between turns: steering, the limits, the hooks, and then the next request or the end.

use std::convert::Infallible;

use super::{Action, Conditions, Machine};
use crate::run::state::{Edit, Ending, Transition};
use crate::tool::Values;
use crate::{Content, ConversationError, End, Error, Event, NextTurn, wire};

impl Machine {
    /// The next action. `None` means that the state has changed, and it is to be asked again.
    pub(super) fn between_turns(&mut self, conditions: Conditions) -> Option<Action> {
        self.start_from_summary();
        let limit = self.reached_limit(conditions);
        let may_go_on = limit.is_none() && !self.is_stopped;
        let has_answered =
            matches!((&self.end, &self.state.ending), (Some(End::Done), Some(Ending::Done))) && !self.state.is_finished;
        // A request that is sent again, or is answered in parts, has to stay the same.
        let is_same_request = self.is_retrying() || self.state.partial.is_some();
        // A message that comes after the hooks waits for the next request, so that none is sent without their seeing it.
        let is_prepared = self.state.prepared.is_some_and(|prepared| prepared.turns == self.state.turns);

        let takes_steering = !is_same_request && !is_prepared && self.state.conversation.takes_user();
        if conditions.has_steering && may_go_on && takes_steering && (self.end.is_none() || has_answered) {
            return Some(Action::Steer);
        } else if has_answered && self.reject_answer(may_go_on) {
            return None;
        } else if let Some(end) = self.end.take().or(limit) {
            if let Some(ending) = Ending::of(&end).filter(|_| !self.state.is_finished) {
                self.apply(Transition::Ended { reason: end.to_string(), ending: Some(ending) });
            }
            return Some(self.report(end));
        }

        let has_run_hooks = self.hooked_at.is_some_and(|turns| turns == self.state.turns || is_same_request);
        let action = if has_run_hooks || self.plan.hooks.is_empty() {
            self.trim();
            Action::Send
        } else {
            Action::RunHooks
        };
        self.is_busy = self.end.is_none();
        self.is_busy.then_some(action)
    }

    fn reached_limit(&self, conditions: Conditions) -> Option<End> {
        if let Some(faults) = self.last_of_too_many_faults() {
            Some(End::InvalidAnswer(faults.into()))
        } else if self.state.turns >= self.plan.max_turns {
            Some(End::TurnLimit)
        } else {
            self.is_over_budget(conditions).then_some(End::TokenBudget)
        }
    }

    pub(super) fn is_over_budget(&self, conditions: Conditions) -> bool {
        conditions.is_over_budget
            || self.plan.token_budget.is_some_and(|budget| self.state.total_usage().total() >= budget)
    }

    /// Adds the user's queued messages, unless the run has been stopped since it asked for them.
    pub fn handle_steering(&mut self, take: impl FnOnce() -> Vec<Content>) {
        let contents = if self.is_stopped { Vec::new() } else { take() };
        if !contents.is_empty() {
            let messages: Vec<_> = contents.iter().map(|content| self.user_message(content)).collect();
            self.end = None;
            self.apply(Transition::Edited(Edit::append(&self.state.conversation, &messages)));
        }
        for content in contents {
            self.emit(Event::Steered(content));
        }
    }

    /// A user's message, with a note in place of any file that the provider does not take.
    pub(super) fn user_message(&self, content: &Content) -> String {
        let wire = self.state.conversation.api().wire();
        let Ok(blocks) = wire::content_blocks(wire, content, |reason| {
            Ok::<_, Infallible>(format!("A file was left out: {reason}."))
        });
        wire.user_message(&blocks)
    }

    /// Runs the hooks, starting from the runner's own settings.
    pub fn run_hooks(&self, values: Values) -> Option<impl Future<Output = Result<NextTurn, Error>> + use<>> {
        let plan = self.own_plan.as_deref().unwrap_or(&self.plan);
        Some(plan.run_hooks(plan.model.clone().filter(|_| self.is_busy)?, &self.state, values))
    }

    /// Takes the turn as the hooks have left it.
    pub fn handle_next_turn(&mut self, next: Result<NextTurn, Error>) {
        if std::mem::take(&mut self.is_busy)
            && let Err(error) = next.and_then(|next| self.adopt(next))
        {
            self.stop(End::Failed(error));
        }
    }

    fn adopt(&mut self, next: NextTurn) -> Result<(), Error> {
        let own = self.own_plan.get_or_insert_with(|| Box::new(self.plan.clone()));
        let changes_tools = !next.tools.is_same(&own.tools);
        // `extract` promises a request without tools.
        if self.plan.output.is_none() {
            (self.plan.tools, self.plan.settings.tool_choice) = (next.tools, next.tool_choice);
        }
        self.plan.settings.system = next.system.filter(|prompt| !prompt.trim().is_empty());
        (self.plan.model, self.listing) = (Some(next.model), None);
        if !self.state.calls.is_empty() {
            self.resume_calls();
            return Ok(());
        }
        self.hooked_at = Some(self.state.turns);
        if next.is_repeat {
            return Ok(());
        }

        let (old, new) = (&self.state.conversation, &next.conversation);
        if new.api() != old.api() {
            return Err(ConversationError::OtherApi { conversation: new.api(), model: old.api() }.into());
        } else if next.stop.is_none() && !new.awaits_model() {
            return Err(ConversationError::NothingToAnswer.into());
        }
        let edit = (new.joined() != old.joined()).then(|| Edit::between(old, new));
        self.apply(Transition::Prepared { edit, changes_tools, halted: next.stop });
        Ok(())
    }
}
