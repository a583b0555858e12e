//! The state of one run, which changes by applying a [`Transition`].
//!
//! A pause is a snapshot of it, and a journal is a log of its transitions.

mod call;
pub(super) mod stored;
mod transition;

use serde::{Deserialize, Serialize};

use crate::{Call, Conversation, ConversationError, Decision, Error, Outcome, Usage, json, wire};
pub(super) use call::{CallState, INTERRUPTED, NOT_STARTED, Status};
pub(crate) use transition::Transition;
pub(super) use transition::{Ending, NewCall, Replied};

/// All that has happened in a run. It does no I/O, reads no clock and shares nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct State {
    /// The finished turns. The open turn joins it when its last call is answered.
    #[serde(with = "stored::conversation")]
    pub conversation: Conversation,
    /// The start of every call's key.
    pub(super) key: String,
    /// How many replies the model has given, and their tokens.
    pub(super) turns: u32,
    #[serde(with = "stored::StoredUsage")]
    pub(super) usage: Usage,
    /// The text of the last reply.
    pub(super) text: String,
    /// The name and JSON of a field that the provider wants back in the next request.
    pub(super) carried: Option<(String, String)>,
    /// The body of an incomplete reply, which the next one completes.
    pub(super) partial: Option<String>,
    /// Whether the next reply continues the last one, so that their texts are joined.
    pub(super) continues: bool,
    /// The open turn's messages and calls. Both are empty between turns.
    pub(super) messages: wire::Turn,
    pub(super) calls: Vec<CallState>,
    /// The limits on the open turn's results together, and on the text of a denial.
    pub(super) turn_bytes: usize,
    pub(super) error_bytes: usize,
    /// Why the run ends, once a reply or a result has settled that.
    pub(super) ending: Option<Ending>,
    pub is_finished: bool,
    /// Every call before this one is answered.
    #[serde(skip)]
    pub(super) first_open: usize,
}

impl State {
    pub fn new(conversation: Conversation, key: String) -> Self {
        Self {
            conversation,
            key,
            turns: 0,
            usage: Usage::default(),
            text: String::new(),
            carried: None,
            partial: None,
            continues: false,
            messages: wire::Turn::default(),
            calls: Vec::new(),
            turn_bytes: 0,
            error_bytes: 0,
            ending: None,
            is_finished: false,
            first_open: 0,
        }
    }

    /// Applies a transition, or says why it cannot happen now and changes nothing.
    pub fn apply(&mut self, transition: &Transition) -> Result<(), String> {
        let is_between_turns = self.calls.is_empty();
        match transition {
            Transition::Replied(reply) if is_between_turns && !self.is_finished => self.add_reply(reply)?,
            Transition::Edited { messages } if is_between_turns => {
                let api = self.conversation.api();
                self.conversation =
                    Conversation::from_stored(api, messages.get()).map_err(|error| error.to_string())?;
                // An edit is made for the sake of a request, so the model is to go on.
                self.conversation.add_turn(&wire::Turn::default(), &[], true);
            }
            Transition::Ended { ending, .. } if !self.is_finished => {
                self.close_turn();
                (self.ending, self.is_finished) = (ending.clone(), true);
            }
            transition => {
                self.apply_to_call(transition)?;
                self.close_turn_if_answered();
            }
        }
        Ok(())
    }

    /// Applies a transition of one call, and leaves the turn open even if that was its last answer.
    pub(super) fn apply_to_call(&mut self, transition: &Transition) -> Result<(), &'static str> {
        let call = transition.call().and_then(|index| self.calls.get_mut(index));
        call.ok_or("it does not fit the turn that is open")?.apply(transition)?;
        match transition {
            Transition::Waiting { error_bytes, .. } => self.error_bytes = *error_bytes,
            Transition::Answered { result, .. } if result.0.is_fatal() => {
                self.ending.get_or_insert_with(|| Ending::Fatal(result.clone()));
            }
            _ => {}
        }
        Ok(())
    }

    fn add_reply(&mut self, reply: &Replied) -> Result<(), &'static str> {
        let calls: Vec<_> = reply.calls.iter().map(CallState::new).collect();
        self.check_reply(&reply.messages, &calls, reply.carried.as_ref())?;
        if calls.is_empty() {
            self.conversation.add_turn(&reply.messages, &[], reply.continues);
        } else {
            (self.messages, self.calls, self.turn_bytes) = (reply.messages.clone(), calls, reply.turn_bytes);
        }
        (self.turns, self.usage, self.text) = (self.turns.saturating_add(1), reply.usage, reply.text.clone());
        (self.carried, self.partial, self.continues) = (reply.carried.clone(), reply.partial.clone(), reply.continues);
        self.ending = reply.ending.clone();
        Ok(())
    }

    /// Checks that the pieces of a reply belong together, since they may come from storage.
    pub(super) fn check_reply(
        &self,
        messages: &wire::Turn,
        calls: &[CallState],
        carried: Option<&(String, String)>,
    ) -> Result<(), &'static str> {
        if carried.is_some_and(|(_, value)| json::validate(value).is_err()) {
            return Err("`carried` is not JSON");
        }
        let ids = messages.call_ids(self.conversation.api().wire())?;
        if ids.iter().eq(calls.iter().map(|call| &call.id)) {
            Ok(())
        } else {
            Err("its calls are not those of its turn")
        }
    }

    /// Checks that the conversation could be sent if the run ended now.
    pub fn check(&self) -> Result<(), Error> {
        self.clone().into_conversation().check()
    }

    /// The calls that wait for a decision.
    pub fn waiting(&self) -> Vec<Call> {
        self.calls.iter().filter(|call| call.status == Status::Undecided).map(|call| call.to_call(None)).collect()
    }

    /// The transition that decides the waiting call with this key.
    pub fn decision(&self, key: &str, decision: Decision) -> Result<Transition, Error> {
        let index = self.calls.iter().position(|call| call.status == Status::Undecided && call.key == key);
        let index = index.ok_or_else(|| ConversationError::NotWaiting(key.into()))?;
        Ok(self.calls[index].decision(index, decision, self.error_bytes))
    }

    /// The conversation with the open turn in it, and every call answered.
    pub fn into_conversation(mut self) -> Conversation {
        self.close_turn();
        self.conversation
    }

    pub(super) fn close_turn_if_answered(&mut self) {
        self.first_open += self.calls[self.first_open..].iter().take_while(|call| call.is_answered()).count();
        if self.first_open == self.calls.len() {
            self.close_turn();
        }
    }

    /// Moves the open turn into the conversation, with a result for each call, whatever became of it.
    fn close_turn(&mut self) {
        if self.calls.is_empty() {
            return;
        }
        let mut outcomes: Vec<_> = self.calls.drain(..).map(CallState::into_outcome).collect();
        cut_longest(&mut outcomes, self.turn_bytes);
        self.conversation.add_turn(&std::mem::take(&mut self.messages), &outcomes, true);
        self.first_open = 0;
    }
}

/// Cuts the longest results to one length, so that all together fit `bytes`.
fn cut_longest(outcomes: &mut [Outcome], mut bytes: usize) {
    let mut by_length: Vec<_> = outcomes.iter_mut().collect();
    by_length.sort_by_key(|outcome| outcome.text().len());
    let count = by_length.len();
    for (index, outcome) in by_length.into_iter().enumerate() {
        outcome.cut(bytes / (count - index));
        bytes = bytes.saturating_sub(outcome.text().len());
    }
}
