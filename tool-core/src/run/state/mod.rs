//! The state of one run, which changes by applying a [`Transition`].
//!
//! A pause is a snapshot of it, and a journal is a log of its transitions.

mod call;
mod close;
mod repeats;
pub(super) mod stored;
mod transition;
mod waiting;

use serde::{Deserialize, Serialize};

use crate::{Conversation, Error, Usage, json, wire};
pub(super) use call::{CallState, INTERRUPTED, Kind, NOT_STARTED, Status, Traits};
pub(crate) use transition::{Edit, Transition};
pub(super) use transition::{Ending, NewCall, Replied};

/// All that has happened in a run. It does no I/O, reads no clock and shares nothing.
///
/// Pauses store it, so a change to it needs a new version of their format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct State {
    /// The finished turns. The open turn joins it when its last call is answered.
    #[serde(with = "stored::conversation")]
    pub conversation: Conversation,
    /// The start of every call's key.
    pub(super) key: String,
    /// How many replies the model has given, and their tokens with those of the sub-agents that have ended.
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
    /// The limits on the open turn's results together, on one of them, and on the text of a denial.
    pub(super) turn_bytes: usize,
    result_bytes: usize,
    pub(super) error_bytes: usize,
    /// In how many turns a call may give the same result before the run ends, and what the recent calls gave.
    pub(super) max_repeats: u32,
    repeats: repeats::Repeats,
    /// The latest request that the hooks have seen.
    pub(super) prepared: Option<Prepared>,
    /// The faults of each final answer that was sent back to the model.
    pub(super) answer_faults: Vec<String>,
    /// Why the run ends, once a reply or a result has settled that.
    pub(super) ending: Option<Ending>,
    pub is_finished: bool,
    /// Every call before this one is answered.
    #[serde(skip)]
    first_open: usize,
}

/// What the hooks were told of a request, so that they can be asked about it again.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Prepared {
    /// The replies and tokens before it.
    pub turns: u32,
    #[serde(with = "stored::StoredUsage")]
    pub usage: Usage,
    /// Whether they gave it other tools than the runner's.
    pub changes_tools: bool,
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
            // A version 1 pause does not have it.
            result_bytes: crate::Limits::default().result_bytes,
            error_bytes: 0,
            max_repeats: 0,
            repeats: repeats::Repeats::default(),
            prepared: None,
            answer_faults: Vec::new(),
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
            Transition::Edited(edit) if is_between_turns => self.edit(edit)?,
            Transition::Prepared { edit, changes_tools, halted } if is_between_turns => {
                edit.as_ref().map_or(Ok(()), |edit| self.edit(edit))?;
                self.prepared = Some(Prepared { turns: self.turns, usage: self.usage, changes_tools: *changes_tools });
                if let Some(reason) = halted {
                    self.ending = Some(Ending::Halted(reason.clone()));
                }
            }
            Transition::Corrected { edit, faults } if is_between_turns => {
                self.edit(edit)?;
                self.answer_faults.push(faults.clone());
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
    fn apply_to_call(&mut self, transition: &Transition) -> Result<(), String> {
        let call = transition.call().and_then(|index| self.calls.get_mut(index));
        let call = call.ok_or("it does not fit the turn that is open")?;
        call.apply(transition)?;
        if let Some(agent) = call.agent.take_if(|_| call.result.is_some()) {
            self.usage += agent.total_usage();
        }
        match transition {
            Transition::Waiting { error_bytes, .. } | Transition::Requested { error_bytes, .. } => {
                self.error_bytes = *error_bytes
            }
            Transition::Answered { result, .. } if self.ending.is_none() => {
                let (outcome, is_answer) = (&result.0, call.traits.kind == Kind::Answer);
                if outcome.is_fatal() {
                    self.ending = Some(Ending::Fatal(result.clone()));
                } else if is_answer && !outcome.is_error() {
                    (self.ending, self.text) = (Some(Ending::Done), call.arguments.clone());
                } else if outcome.ends_run {
                    (self.ending, self.text) = (Some(Ending::ByTool), outcome.text().into());
                } else if is_answer && let Some(faults) = outcome.text().strip_prefix(crate::tool::INVALID_ARGUMENTS) {
                    self.answer_faults.push(faults.trim_start().into());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn edit(&mut self, edit: &Edit) -> Result<(), String> {
        let (conversation, added) = (&mut self.conversation, json::items(edit.messages.get()));
        if edit.kept > conversation.len() || !edit.messages.get().starts_with('[') {
            return Err("it does not fit the conversation".into());
        }
        let is_appended = edit.kept == conversation.len();
        // An edit is made for the sake of a request, so either way the model is to go on.
        if is_appended {
            conversation.add_stored(&added, true).map_err(|error| error.to_string())?;
        } else {
            let messages: Vec<_> = conversation.messages().take(edit.kept).chain(added).collect();
            let mut edited = Conversation::new(conversation.api());
            edited.add_stored(&messages, true).map_err(|error| error.to_string())?;
            *conversation = edited;
        }
        // A new message gives the model something new to answer, even if it had finished.
        if is_appended && !self.is_finished {
            self.continues = false;
            self.ending.take_if(|ending| matches!(ending, Ending::Done));
        }
        Ok(())
    }

    fn add_reply(&mut self, reply: &Replied) -> Result<(), &'static str> {
        let calls: Vec<_> = reply.calls.iter().map(CallState::new).collect();
        self.check_reply(&reply.messages, &calls, reply.carried.as_ref())?;
        if calls.is_empty() {
            self.conversation.add_turn(&reply.messages, &[], reply.continues);
        } else {
            (self.messages, self.calls) = (reply.messages.clone(), calls);
            (self.turn_bytes, self.result_bytes) = (reply.turn_bytes, reply.result_bytes);
        }
        (self.turns, self.usage, self.text) = (self.turns.saturating_add(1), reply.usage, reply.text.clone());
        (self.carried, self.partial, self.continues) = (reply.carried.clone(), reply.partial.clone(), reply.continues);
        (self.ending, self.max_repeats) = (reply.ending.clone(), reply.max_repeats);
        Ok(())
    }

    /// Checks that the pieces of a reply belong together, since they may come from storage.
    fn check_reply(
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

    /// Whether a transition only starts a call that has started before. A log that has the first needs no other.
    #[cfg(feature = "journal")]
    pub fn is_restart(&self, transition: &Transition) -> bool {
        let Some(call) = transition.call().and_then(|index| self.calls.get(index)) else { return false };
        match transition {
            Transition::Nested { transition, .. } => {
                call.running_agent().is_some_and(|agent| agent.is_restart(transition))
            }
            transition => matches!(transition, Transition::Started { .. }) && call.status == Status::Started,
        }
    }

    /// Checks that the conversation could be sent if the run ended now.
    pub fn check(&self) -> Result<(), Error> {
        self.clone().into_conversation().check()
    }

    /// Checks that a state from storage is one that transitions could have led to.
    pub(super) fn validate(&self) -> Result<(), String> {
        if !self.calls.iter().all(CallState::is_whole) {
            return Err("a call lacks what its state needs".into());
        }
        self.check_reply(&self.messages, &self.calls, self.carried.as_ref())?;
        self.check().map_err(|error| error.to_string())?;
        for call in &self.calls {
            match &call.agent {
                Some(agent) if agent.key != call.key => return Err("a sub-agent is not its call's".into()),
                Some(agent) => agent.validate()?,
                None => {}
            }
        }
        Ok(())
    }

    /// Whether a turn is open whose tools the hooks chose.
    pub(super) fn has_hooked_tools(&self) -> bool {
        !self.calls.is_empty() && self.prepared.is_some_and(|prepared| prepared.changes_tools)
    }

    /// The run's tokens, with those of its sub-agents.
    pub(super) fn total_usage(&self) -> Usage {
        let mut usage = self.usage;
        for agent in self.calls.iter().filter_map(|call| call.agent.as_ref()) {
            usage += agent.total_usage();
        }
        usage
    }

    /// The conversation with the open turn in it, and every call answered.
    pub fn into_conversation(mut self) -> Conversation {
        self.close_turn();
        self.conversation
    }
}
